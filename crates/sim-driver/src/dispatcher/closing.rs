//! The end of a run: what is left unfinished, and the results.

use std::cmp::Reverse;
use std::time::Duration;

use ampgate_dbql::EventKind;

use super::Dispatcher;
use crate::SimError;
use crate::node::Node;
use crate::protocol::{ActiveId, Answer, Message, Report};
use crate::run::{AwtLog, AwtTime, Totals};
use crate::time::Nanos;

impl Dispatcher<'_> {
    pub(super) fn close(mut self) -> Result<Totals, SimError> {
        self.now = self.cluster.nodes().map(Node::now).fold(self.now, Nanos::max);
        let stuck = self.active_by_arrival();
        let stall = self.who_waits_for_whom(&stuck);
        for stuck in &stall {
            self.output.log(
                self.now,
                EventKind::Stall,
                Some(stuck.request),
                format!("waits for {}", stuck.waits_for),
            );
        }
        let cpu_by_node = self
            .cluster
            .nodes()
            .map(|node| Nanos::round(node.cpu_handed_out(self.now)).into())
            .collect();
        let (intervals, nodes): (Vec<_>, _) =
            self.cluster.nodes_mut().map(|node| node.awts.close_log(self.now)).unzip();
        let mut awts = AwtLog {
            interval: intervals[0],
            end: self.now.into(),
            amps_per_node: self.scenario.system.amps_per_node,
            nodes,
            worst_amp: 0,
            time_on_worst_amp: Vec::new(),
        };
        self.empty_the_nodes(&stuck);
        self.find_worst_amp(&mut awts);
        self.leave_unfinished(stuck);
        self.report_progress()?;
        let (awts, awts_close_up) = match self.scenario.system.log_interval {
            interval if interval > awts.interval => (awts.merged(interval), Some(awts)),
            _ => (awts, None),
        };
        Ok(Totals {
            start: self.scenario.start,
            end: self.now.into(),

            awts,
            awts_close_up,

            cpu_by_node,
            stall,
            effort: self.cluster.effort,
        })
    }

    /// Stops what is stuck on the nodes, to learn what it used and for how long it held AWTs.
    fn empty_the_nodes(&mut self, stuck: &[ActiveId]) {
        // Last come, first stopped: a queued task must not get the AWTs that the others give back.
        for &id in stuck.iter().rev() {
            if let Some(run) = &mut self.active[id].run {
                run.stage_awt_wait = run.stage_awt_wait.max(self.network.refused_for(id, self.now));
                self.tell_its_nodes(id, Message::Abort(id));
            }
        }
        let mut answers = Vec::new();
        self.network.flush(self.now, &mut self.cluster, &mut answers);
        for Answer { report, .. } in answers {
            if let Report::Stopped { request, waited, used } = report {
                let run = self.active[request].running();
                run.used.add(used);
                run.stage_awt_wait = run.stage_awt_wait.max(waited);
            }
        }
    }

    /// Logs the stuck requests, and the scripted ones that wait behind them in their sessions.
    fn leave_unfinished(&mut self, mut stuck: Vec<ActiveId>) {
        self.arrivals.release_all(self.now);
        loop {
            let at = self.arrivals.next();
            let Some(incoming) = self.arrivals.pop() else { break };
            stuck.push(self.register_arrival(incoming, at));
        }
        for id in stuck {
            let request = self.active.remove(id).expect("each is there once");
            let outcome = self.take_outcome(&request);
            let record = self.begin_record(&request);
            self.send_record(&request, &outcome, record);
        }
    }

    fn find_worst_amp(&self, log: &mut AwtLog) {
        let workloads = || {
            self.output
                .workloads
                .iter()
                .enumerate()
                .filter_map(|(id, name)| Some((id, name.as_ref()?)))
        };
        let mut held = vec![0; self.scenario.system.amps() as usize];
        for (node, held) in self.cluster.nodes().zip(held.chunks_mut(log.amps_per_node as usize)) {
            for (workload, _) in workloads() {
                held.iter_mut()
                    .zip(node.awts.held.by_amp(workload))
                    .for_each(|(all, own)| *all += own);
            }
        }
        let pressure = |&amp: &u32| {
            let peaks = log.overall(amp).peaks;
            (peaks.least_free, Reverse(peaks.in_use), Reverse(held[amp as usize]))
        };
        log.worst_amp = (0..held.len() as u32).min_by_key(pressure).unwrap_or_default();

        let (node, amp) = (
            (log.worst_amp / log.amps_per_node) as usize,
            (log.worst_amp % log.amps_per_node) as usize,
        );
        let Some(awts) = self.cluster.nodes().nth(node).map(|node| &node.awts) else { return };
        let times = workloads().map(|(id, name)| {
            let [held, blocked] =
                [&awts.held, &awts.blocked].map(|times| times.by_amp(id).nth(amp).unwrap_or(0));
            let (working, blocked) =
                (Duration::from_nanos_u128(held - blocked), Duration::from_nanos_u128(blocked));
            AwtTime { workload: name.clone(), working, blocked }
        });
        log.time_on_worst_amp =
            times.filter(|time| !(time.working + time.blocked).is_zero()).collect();
        log.time_on_worst_amp.sort_by_key(|time| Reverse(time.working + time.blocked));
    }
}

//! The end of a run: what is left unfinished, and the results.

use std::cmp::Reverse;
use std::time::Duration;

use ampgate_dbql::EventKind;

use super::Dispatcher;
use super::ending::Ending;
use crate::SimError;
use crate::protocol::{ActiveId, Answer, Message, Report};
use crate::run::{AwtLog, AwtTime, Totals};
use crate::time::Nanos;

impl Dispatcher<'_> {
    pub(super) fn close(mut self) -> Result<Totals, SimError> {
        self.now = self.cluster.nodes().map(|node| node.now).fold(self.now, Nanos::max);
        let stuck = self.active_by_arrival();
        let stall = self.who_waits_for_whom(&stuck);
        for stuck in &stall {
            let detail = format!("waits for {}", stuck.waits_for);
            self.output.log(self.now, EventKind::Stall, Some(stuck.request), detail);
        }
        let handed_out = self.cluster.nodes().map(|node| node.cpu_handed_out(self.now));
        let cpu_by_node = handed_out.map(|cpu| Nanos::round(cpu).into()).collect();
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
        // The latest is stopped first, so that no queued task gets the AWTs that others give back.
        for &id in stuck.iter().rev() {
            if let Some(run) = &mut self.active[id].run {
                run.stage_awt_wait = run.stage_awt_wait.max(self.network.refused_for(id, self.now));
                self.tell_its_nodes(id, Message::Abort(id));
            }
        }
        let mut answers = Vec::new();
        self.network.flush(self.now, &mut self.cluster, &mut answers);
        for Answer { request, report, .. } in answers {
            if let Report::Stopped { waited, used } = report {
                self.active[request].running().add_report(used, waited);
            }
        }
    }

    /// Logs the stuck requests, and the scheduled ones that wait behind them in their sessions.
    fn leave_unfinished(&mut self, mut stuck: Vec<ActiveId>) {
        self.arrivals.release_all(self.now);
        loop {
            let at = self.arrivals.next();
            let Some(incoming) = self.arrivals.pop() else { break };
            stuck.push(self.register_arrival(incoming, at));
        }
        for id in stuck {
            let request = self.active.remove(id).expect("each is there once");
            self.write_record(&request, Ending::Unfinished);
        }
    }

    fn find_worst_amp(&self, log: &mut AwtLog) {
        let workloads = &self.output.workloads;
        let amps_per_node = log.amps_per_node as usize;
        let mut held = vec![0; self.scenario.system.amps() as usize];
        for (node, held) in self.cluster.nodes().zip(held.chunks_mut(amps_per_node)) {
            for &workload in workloads.keys() {
                for (all, own) in held.iter_mut().zip(node.awts.held.by_amp(workload)) {
                    *all += own;
                }
            }
        }
        let pressure = |&amp: &u32| {
            let peaks = log.overall(amp).peaks;
            (peaks.least_free, Reverse(peaks.in_use), Reverse(held[amp as usize]))
        };
        log.worst_amp = (0..held.len() as u32).min_by_key(pressure).unwrap_or_default();

        let worst = log.worst_amp as usize;
        let Some(node) = self.cluster.nodes().nth(worst / amps_per_node) else { return };
        let times = workloads.iter().map(|(&id, name)| {
            let [held, blocked] = [&node.awts.held, &node.awts.blocked]
                .map(|times| times.by_amp(id).nth(worst % amps_per_node).unwrap_or(0))
                .map(Duration::from_nanos_u128);
            AwtTime { workload: name.clone(), working: held - blocked, blocked }
        });
        log.time_on_worst_amp =
            times.filter(|time| !(time.working + time.blocked).is_zero()).collect();
        log.time_on_worst_amp.sort_by_key(|time| Reverse(time.working + time.blocked));
    }
}

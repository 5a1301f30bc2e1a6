//! The end of a run: who waits for whom in a stall, what is left unfinished, and the totals.

use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ampgate::core::{Claim, CounterStatus};
use ampgate_dbql::EventKind;
use foldhash::HashMap;

use super::Dispatcher;
use super::active_request::ActiveRequest;
use super::ending::Ending;
use super::output::Counter;
use crate::SimError;
use crate::locks::Owner;
use crate::protocol::{ActiveId, Answer, Message, Report};
use crate::run::{AwtLog, AwtTime, FullThrottle, LowPoint, MOST_NAMED, Stuck, Totals, WaitsFor};
use crate::time::Nanos;

/// The replica whose counter it is, if any.
type Replica = Option<Arc<str>>;

/// The requests that hold what the stuck ones wait for.
struct Holders {
    slots: HashMap<(Counter, Replica), Arc<[u64]>>,
    /// Each transaction's present request.
    transactions: HashMap<Owner, u64>,
    lock_waiters: Arc<[u64]>,
}

impl Dispatcher<'_> {
    pub(super) fn close(mut self) -> Result<Totals, SimError> {
        self.catch_up_with_nodes();
        let stuck = self.by_arrival(self.active.keys());
        let stall = self.who_waits_for_whom(&stuck);
        for stuck in &stall {
            let detail = format!("waits for {}", stuck.waits_for);
            self.output.log(self.now, EventKind::Stall, Some(stuck.request), detail);
        }
        let handed_out = self.cluster.cpu_handed_out(self.now).into_iter();
        let cpu_by_node = handed_out.map(|cpu| Nanos::round(cpu).into()).collect();
        let (intervals, nodes): (Vec<_>, _) =
            self.cluster.nodes_mut().map(|node| node.log.close(self.now, &mut node.awts)).unzip();
        let mut awts = AwtLog {
            interval: intervals[0],
            end: self.now.into(),
            amps_per_node: self.scenario.system.amps_per_node,
            nodes,
            worst_amp: 0,
            time_on_worst_amp: Vec::new(),
        };
        let low_points = self.low_points();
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
            low_points,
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
                let refused = self.network.retries.waits.length_by(id, self.now);
                run.note_awt_wait(refused);
                self.tell_its_nodes(id, Message::Abort(id));
            }
        }
        let mut answers = Vec::new();
        self.network.flush(self.now, &mut self.cluster, &mut answers);
        for Answer { request, report, .. } in answers {
            if let Report::Stopped { waited, .. } = report {
                self.active[request].running().note_awt_wait(waited);
                self.read_used(request);
            }
        }
    }

    /// Logs the stuck requests, and the scheduled ones that wait for them.
    fn leave_unfinished(&mut self, mut stuck: Vec<ActiveId>) {
        self.arrivals.stop_waiting(self.now);
        loop {
            let at = self.arrivals.next();
            let Some(incoming) = self.arrivals.pop() else { break };
            stuck.push(self.register_arrival(incoming, at));
        }
        for id in stuck {
            self.write_record(id, Ending::Unfinished);
            self.active.remove(id);
        }
    }

    fn low_points(&self) -> Vec<LowPoint> {
        let found =
            self.cluster.nodes().flat_map(|node| &node.awts.low_points).flat_map(|it| &it.found);
        let named = found.map(|&LowPoint { at, amp, left, ref holders }| {
            let named = |&(id, awts): &(u32, u16)| (self.output.workloads[&id].clone(), awts);
            let mut holders: Vec<_> = holders.iter().map(named).collect();
            holders.sort_by_key(|&(_, awts)| Reverse(awts));
            LowPoint { at, amp, left, holders }
        });
        let mut points: Vec<_> = named.collect();
        points.sort_by_key(|point| point.at);
        points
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

    fn who_waits_for_whom(&self, stuck: &[ActiveId]) -> Vec<Stuck> {
        let stuck = stuck.iter().map(|&id| &self.active[id]);
        let mut slots = HashMap::<_, Vec<u64>>::default();
        let mut transactions = HashMap::default();
        let mut lock_waiters = Vec::new();
        for request in stuck.clone() {
            let id = request.incoming.id;
            transactions.insert(request.transaction, id);
            let (Some(ticket), Some(run)) = (request.ticket, &request.run) else { continue };
            if run.blocked.is_some() {
                lock_waiters.push(id);
            }
            for claim in self.core.claims(ticket) {
                let CounterStatus { rule, key, replica, .. } = claim.counter;
                slots.entry(((rule, key), replica)).or_default().push(id);
            }
        }
        let slots = slots.into_iter().map(|(counter, ids)| (counter, ids.into())).collect();
        let holders = Holders { slots, transactions, lock_waiters: lock_waiters.into() };
        let waits_for = |request| self.waits_for(request, &holders);
        // A call or a load job that has started waits only for its parts, which are listed.
        let is_whole = |id| self.wholes.get(id).is_some_and(|whole| whole.is_waiting);
        let stuck = stuck.filter(|request| !is_whole(&request.incoming.id));
        stuck.map(|one| Stuck { request: one.incoming.id, waits_for: waits_for(one) }).collect()
    }

    fn waits_for(&self, request: &ActiveRequest, holders: &Holders) -> WaitsFor {
        let Some(run) = &request.run else {
            let claims = request.ticket.into_iter().flat_map(|ticket| self.core.claims(ticket));
            let state: Arc<str> = self.core.state().name.to_string().into();
            let mut throttles = Vec::new();
            for Claim { counter, .. } in claims.filter(|claim| claim.is_full) {
                let limit = counter.limit.unwrap_or_default();
                let key = ((counter.rule.clone(), counter.key), counter.replica);
                if counter.per.is_none() {
                    let holders = holders.slots.get(&key).cloned().unwrap_or_default();
                    throttles.push(FullThrottle {
                        rule: counter.rule,
                        limit,
                        state: state.clone(),
                        holders,
                    });
                } else if limit == 0 {
                    return WaitsFor::Meter { rule: counter.rule, state };
                }
            }
            return WaitsFor::Throttles(throttles);
        };
        if run.blocked.is_none() {
            return WaitsFor::Awt { lock_waiters: holders.lock_waiters.clone() };
        }
        let step = &request.incoming.job.stages[run.position.stage].steps[run.position.locked - 1];
        let table = step.lock.as_ref().map(|lock| lock.table.clone()).unwrap_or_default();
        let obstacles = || self.locks.table.obstacles(request.transaction).take(MOST_NAMED);
        let is_held = obstacles().next().is_some_and(|first| first.is_holder);
        let alike = obstacles().filter(|other| other.is_holder == is_held);
        let behind = alike.filter_map(|other| holders.transactions.get(&other.owner).copied());
        WaitsFor::Lock { table, behind: behind.collect(), is_held }
    }
}

//! Telling a stall from a long wait, and finding who waits for whom.

use std::sync::Arc;

use foldhash::HashMap;

use super::Dispatcher;
use super::active_request::ActiveRequest;
use crate::locks::{Obstacle, Owner};
use crate::protocol::ActiveId;
use crate::run::{FullThrottle, MOST_NAMED, Stuck, WaitsFor};

/// A throttle's name and a counter's key.
type Counter = (Arc<str>, Option<Arc<str>>);

/// Who has what the stuck requests wait for.
struct Blockers {
    slots: HashMap<Counter, Arc<[u64]>>,
    /// The request that each transaction is at.
    transactions: HashMap<Owner, u64>,
    lock_waiters: Arc<[u64]>,
}

impl Dispatcher<'_> {
    /// Says whether, with nothing else left to happen, the manager will yet start, reject or abort
    /// a request. Logging a blocker counts too, since that explains the stall that follows.
    pub(super) fn manager_will_unblock(&mut self) -> bool {
        if self.watch.unblock_at.is_none_or(|at| at <= self.now) {
            self.read_amps();
            self.watch.readings.cpu_percent = 0.0;
            self.report_watched();
            let unblocks = self.core.unblocks_at(self.now.into(), &self.watch.readings);
            self.watch.unblock_at =
                unblocks.or_else(|| self.core.blocker_acts_at()).map(Into::into);
        }
        self.watch.unblock_at.is_some()
    }

    pub(super) fn who_waits_for_whom(&self, stuck: &[ActiveId]) -> Vec<Stuck> {
        let stuck = stuck.iter().map(|&id| &self.active[id]);
        let mut slots = HashMap::<Counter, Vec<u64>>::default();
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
                slots.entry((claim.counter.rule, claim.counter.key)).or_default().push(id);
            }
        }
        let slots = slots.into_iter().map(|(counter, ids)| (counter, ids.into())).collect();
        let blockers = Blockers { slots, transactions, lock_waiters: lock_waiters.into() };
        let waits_for = |request| self.waits_for(request, &blockers);
        stuck.map(|one| Stuck { request: one.incoming.id, waits_for: waits_for(one) }).collect()
    }

    fn waits_for(&self, request: &ActiveRequest, blockers: &Blockers) -> WaitsFor {
        let Some(run) = &request.run else {
            let claims = request.ticket.into_iter().flat_map(|ticket| self.core.claims(ticket));
            let full = claims.filter(|claim| claim.is_full).map(|claim| {
                let counter = (claim.counter.rule, claim.counter.key);
                FullThrottle {
                    holders: blockers.slots.get(&counter).cloned().unwrap_or_default(),
                    rule: counter.0,
                    limit: claim.counter.limit.unwrap_or_default(),
                    state: self.core.state().name.to_string().into(),
                }
            });
            return WaitsFor::Throttles(full.collect());
        };
        if run.blocked.is_none() {
            return WaitsFor::Awt { lock_waiters: blockers.lock_waiters.clone() };
        }
        let step = &request.incoming.job.stages[run.position.stage].steps[run.position.locked - 1];
        let table = step.lock.as_ref().map(|lock| lock.table.clone()).unwrap_or_default();
        let obstacles = || self.locking.table.obstacles(request.transaction).take(MOST_NAMED);
        let is_held = matches!(obstacles().next(), Some(Obstacle::Holder(_)));
        let alike = obstacles().filter(|other| matches!(other, Obstacle::Holder(_)) == is_held);
        let behind = alike.filter_map(|other| blockers.transactions.get(&other.owner()).copied());
        WaitsFor::Lock { table, behind: behind.collect(), is_held }
    }
}

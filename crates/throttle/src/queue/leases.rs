//! How the caller reads the demand for leased counters and gives them slots.

use std::hash::Hash;
use std::time::Duration;

use super::DelayQueue;
use crate::counters::{Claim, Counter};
use crate::{Demand, Lease, Need, OverLimit, Which};

impl<K: Hash + Eq + Clone, P: Ord + Copy + Hash, T> DelayQueue<K, P, T> {
    /// Sets the lease of the counter that a need names. It ends no running work, and does nothing
    /// unless the throttle [is leased](crate::Throttle::is_leased).
    pub fn set_lease(&mut self, now: Duration, need: &Need<K>, lease: Lease) {
        if !self.counters.throttles[need.throttle].is_leased {
            return;
        }
        let id = self.counters.id_of(need);
        let before = self.counters[id].capacity();
        self.counters[id].set_lease(lease);
        let capacity = self.counters[id].capacity();
        if capacity != before {
            self.take_up_capacities(now, &[id]);
            let heaviest = self.counters[id].heavy_waiters().next().map_or(0, |it| u64::from(it.0));
            if [before, capacity].iter().any(|capacity| (1..heaviest).contains(capacity)) {
                self.review_turns(now, &[id]);
            }
        }
    }

    /// Takes all slots from a leased counter. One for a key is dropped if no request needs it, and
    /// until this is called it stays even when idle.
    pub fn end_lease(&mut self, now: Duration, need: &Need<K>) {
        self.set_lease(now, need, Lease::FIRST);
        let id = self.counters.id_of(need);
        self.counters.drop_any_if_idle(id);
    }

    /// Makes sure that the next [`take_demands`](Self::take_demands) lists a leased counter.
    pub fn mark(&mut self, need: &Need<K>) {
        if self.counters.throttles[need.throttle].is_leased {
            let id = self.counters.id_of(need);
            self.counters.make_urgent(id).mark();
        }
    }

    /// Calls `visit` with some leased counters, each with its demand since it was last listed.
    pub fn take_demands(&mut self, which: Which, mut visit: impl FnMut(&Counter<K>, Demand)) {
        self.wants_lease = false;
        for (id, demand) in self.counters.take_demands(which) {
            let holds = |claim: &Claim| {
                let other = &self.counters[claim.counter];
                let is_full = other.used + u64::from(claim.weight) > other.expected();
                claim.counter != id && is_full && !other.only_warns()
            };
            let mut heavy = self.counters[id].heavy_waiters();
            let free = heavy.find(|&(_, index)| !self.requests[index].claims.iter().any(holds));
            let heaviest = demand.heaviest.max(free.map_or(0, |(weight, _)| weight));
            visit(&self.counters[id], Demand { heaviest, ..demand });
        }
    }

    /// Whether a request has begun to wait for slots that a lease expects, since the demands were
    /// last taken.
    #[inline]
    pub fn wants_lease(&self) -> bool {
        self.wants_lease
    }

    /// Whether a claim has no room in a lease, but would have in the slots that the lease expects.
    pub(super) fn awaits_slots(&self, claim: &Claim) -> bool {
        let counter = &self.counters[claim.counter];
        counter.expected_places(claim.weight) > 0 && counter.expects_room(claim.weight)
    }

    /// Whether an arrival would start at once if its leases had all that they expect.
    pub(super) fn awaits_only_slots(&self, claims: &[Claim]) -> bool {
        self.counters.has_leases
            && claims.iter().any(|claim| self.awaits_slots(claim))
            && claims.iter().all(|claim| self.counters[claim.counter].expects_room(claim.weight))
    }

    /// Whether a claim has no room in the lease of a throttle that rejects.
    pub(super) fn lacks_lease(&self, claim: &Claim) -> bool {
        let counter = &self.counters[claim.counter];
        let rule = &self.counters.throttles[counter.throttle()];
        rule.is_leased && rule.over_limit == OverLimit::Reject && !counter.has_room(claim.weight)
    }
}

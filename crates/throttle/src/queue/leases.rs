//! How the caller reads the demand for leased counters and gives them slots.

use std::hash::Hash;
use std::time::Duration;

use super::DelayQueue;
use crate::counters::{Claim, Counter};
use crate::{Demand, Lease, Need, OverLimit};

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
            let heaviest = u64::from(self.counters[id].heaviest_waiter());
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
        self.counters.drop_leased_if_idle(id);
    }

    /// Calls `visit` with each leased counter and its demand since the last call. One that had no
    /// demand is left out, unless the counter or its limit is new.
    pub fn take_demands(&mut self, mut visit: impl FnMut(&Counter<K>, Demand)) {
        self.wants_lease = false;
        for counter in self.counters.iter_mut() {
            if let Some(demand) = counter.take_demand() {
                visit(counter, demand);
            }
        }
    }

    /// Whether a request has begun to wait for slots that a lease expects, since the demands were
    /// last taken.
    #[inline]
    pub fn wants_lease(&self) -> bool {
        self.wants_lease
    }

    /// Whether a claim has no room in the lease of a throttle that rejects.
    pub(super) fn lacks_lease(&self, claim: &Claim) -> bool {
        let counter = &self.counters[claim.counter];
        let rule = &self.counters.throttles[counter.throttle()];
        rule.is_leased && rule.over_limit == OverLimit::Reject && !counter.has_room(claim.weight)
    }
}

//! The moments at which something ends for a request.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashSet;

use crate::protocol::ActiveId;
use crate::time::Nanos;

#[derive(Default)]
pub(super) struct Timers {
    /// Ordered by time and then by order of arrival. The first timer is never a cancelled one.
    heap: BinaryHeap<Reverse<(Nanos, usize, ActiveId)>>,
    cancelled: HashSet<ActiveId>,
}

impl Timers {
    pub(super) fn next(&self) -> Nanos {
        self.heap.peek().map_or(Nanos::NEVER, |&Reverse((at, ..))| at)
    }

    pub(super) fn set(&mut self, at: Nanos, arrival_index: usize, request: ActiveId) {
        self.heap.push(Reverse((at, arrival_index, request)));
    }

    #[inline]
    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<ActiveId> {
        let Reverse((.., request)) = (self.next() <= now).then(|| self.heap.pop())??;
        self.skip_cancelled();
        Some(request)
    }

    /// Cancels all the timers of a request, which must not set another.
    pub(super) fn cancel(&mut self, request: ActiveId) {
        self.cancelled.insert(request);
        // Sweeping this seldom costs each cancellation a constant time.
        if self.cancelled.len() > self.heap.len() / 2 {
            let cancelled = std::mem::take(&mut self.cancelled);
            self.heap.retain(|Reverse((.., request))| !cancelled.contains(request));
        }
        self.skip_cancelled();
    }

    fn skip_cancelled(&mut self) {
        while self.heap.peek().is_some_and(|Reverse((.., id))| self.cancelled.contains(id)) {
            self.heap.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use slotmap::SlotMap;

    use super::*;

    #[test]
    fn cancelled_timers_behave_as_if_removed_at_once() {
        let mut random = rand_xoshiro::SplitMix64::seed_from_u64(1);
        let mut ids = SlotMap::<ActiveId, ()>::with_key();
        let mut timers = Timers::default();
        let mut plain = Vec::new();
        for index in 0..3000 {
            let id = ids.insert(());
            for _ in 0..random.random_range(1..3) {
                let at = Nanos(random.random_range(0..500));
                timers.set(at, index, id);
                plain.push((at, index, id));
            }
            plain.sort();
            if random.random() {
                let (.., victim) = plain[random.random_range(0..plain.len())];
                timers.cancel(victim);
                plain.retain(|&(.., id)| id != victim);
            } else {
                assert_eq!(timers.pop_due(Nanos(500)), Some(plain.remove(0).2));
            }
            assert_eq!(timers.next(), plain.first().map_or(Nanos::NEVER, |timer| timer.0));
        }
    }

    /// A sweep empties `cancelled`. Of 1,000 timers the first comes with the 501st cancellation.
    #[test]
    fn a_cancellation_seldom_scans_the_heap() {
        let mut ids = SlotMap::<ActiveId, ()>::with_key();
        let ids: Vec<_> = (0..1000).map(|_| ids.insert(())).collect();
        let mut timers = Timers::default();
        for (index, &id) in ids.iter().enumerate() {
            timers.set(Nanos(1), index, id);
        }
        for &id in &ids[500..] {
            timers.cancel(id);
        }
        assert_eq!(timers.heap.len(), 1000);
        timers.cancel(ids[499]);
        assert_eq!(timers.heap.len(), 499);
    }
}

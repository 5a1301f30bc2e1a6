//! The moments at which things end, in a heap from which they can be cancelled without a search.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use foldhash::HashSet;

use crate::time::Nanos;

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Timer<T> {
    at: Nanos,
    owner: u64,
    item: T,
}

/// Each timer has an owner's number. Of those that end together, the lowest number goes first,
/// and then the lowest item.
#[derive(Debug, Default)]
pub(crate) struct Timers<T: Ord> {
    /// The first timer is never a cancelled one.
    heap: BinaryHeap<Reverse<Timer<T>>>,
    cancelled_owners: HashSet<u64>,
    /// How many timers have been cancelled since the last sweep.
    cancelled: usize,
}

impl<T: Ord> Timers<T> {
    #[inline]
    pub(crate) fn next(&self) -> Nanos {
        self.heap.peek().map_or(Nanos::NEVER, |Reverse(first)| first.at)
    }

    #[inline]
    pub(crate) fn set(&mut self, at: Nanos, owner: u64, item: T) {
        self.heap.push(Reverse(Timer { at, owner, item }));
    }

    #[inline]
    pub(crate) fn pop_due(&mut self, now: Nanos) -> Option<T> {
        let Reverse(first) = (self.next() <= now).then(|| self.heap.pop())??;
        if self.cancelled > 0 {
            self.skip_cancelled();
        }
        Some(first.item)
    }

    /// Cancels all the timers of an owner, which has about `count` and must not set another.
    pub(crate) fn cancel(&mut self, owner: u64, count: usize) {
        self.cancelled_owners.insert(owner);
        self.cancelled += count.max(1);
        // Sweeping this seldom costs each cancelled timer a constant time.
        if self.cancelled > self.heap.len() / 2 {
            let owners = std::mem::take(&mut self.cancelled_owners);
            self.heap.retain(|Reverse(timer)| !owners.contains(&timer.owner));
            self.cancelled = 0;
        }
        self.skip_cancelled();
    }

    fn skip_cancelled(&mut self) {
        let owners = &self.cancelled_owners;
        while self.heap.peek().is_some_and(|Reverse(first)| owners.contains(&first.owner)) {
            self.heap.pop();
        }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use rstest::rstest;

    use super::*;

    #[test]
    fn cancelled_timers_behave_as_if_removed_at_once() {
        let mut random = rand_xoshiro::SplitMix64::seed_from_u64(1);
        let mut timers = Timers::default();
        let mut plain = Vec::new();
        for owner in 0..3000 {
            for _ in 0..random.random_range(1..3) {
                let at = Nanos(random.random_range(0..500));
                timers.set(at, owner, owner);
                plain.push((at, owner));
            }
            plain.sort();
            if random.random() {
                let (_, victim) = plain[random.random_range(0..plain.len())];
                timers.cancel(victim, 1);
                plain.retain(|&(_, owner)| owner != victim);
            } else {
                assert_eq!(timers.pop_due(Nanos(500)), Some(plain.remove(0).1));
            }
            assert_eq!(timers.next(), plain.first().map_or(Nanos::NEVER, |timer| timer.0));
        }
    }

    /// Of 1,000 owners with equally many timers, the 501st to cancel brings the first sweep.
    #[rstest]
    fn a_cancellation_seldom_scans_the_heap(#[values(1, 36)] each: usize) {
        let mut timers = Timers::default();
        for owner in (0..1000).flat_map(|owner| std::iter::repeat_n(owner, each)) {
            timers.set(Nanos(1), owner, ());
        }
        for owner in 500..1000 {
            timers.cancel(owner, each);
        }
        assert_eq!(timers.heap.len(), 1000 * each);
        timers.cancel(499, each);
        assert_eq!(timers.heap.len(), 499 * each);
    }
}

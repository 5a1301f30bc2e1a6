//! Steps that wait for AWTs, kept so that each workload's longest wait is found without a search.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::RangeInclusive;

use crate::protocol::ActiveId;
use crate::time::Nanos;

/// A request, and a number that is higher for each of its later waits.
type Key = (ActiveId, u64);

#[derive(Debug, Default)]
pub(crate) struct AwtWaits {
    /// When each wait began, and the workload for which it counts, if any.
    waits: BTreeMap<Key, (Nanos, Option<u32>)>,
    by_workload: BTreeMap<u32, BTreeSet<(Nanos, Key)>>,
}

fn keys_of(request: ActiveId) -> RangeInclusive<Key> {
    (request, 0)..=(request, u64::MAX)
}

impl AwtWaits {
    pub(crate) fn insert(&mut self, key: Key, since: Nanos, workload: Option<u32>) {
        self.waits.insert(key, (since, workload));
        if let Some(workload) = workload {
            self.by_workload.entry(workload).or_default().insert((since, key));
        }
    }

    /// Ends a wait, if there is one, and returns when it began.
    pub(crate) fn remove(&mut self, key: Key) -> Option<Nanos> {
        let (since, workload) = self.waits.remove(&key)?;
        if let Some(waits) = workload.and_then(|it| self.by_workload.get_mut(&it)) {
            waits.remove(&(since, key));
        }
        Some(since)
    }

    /// Counts a request's waits for another workload, or for none.
    pub(crate) fn reassign(&mut self, request: ActiveId, workload: Option<u32>) {
        for key in Vec::from_iter(self.waits.range(keys_of(request)).map(|(&key, _)| key)) {
            if let Some(since) = self.remove(key) {
                self.insert(key, since, workload);
            }
        }
    }

    /// Returns for how long a request's first wait will have lasted by `then`.
    pub(crate) fn length_by(&self, request: ActiveId, then: Nanos) -> Nanos {
        let first = self.waits.range(keys_of(request)).next();
        first.map_or(Nanos::ZERO, |(_, &(since, _))| then - since.min(then))
    }

    /// Lists the workloads that have a wait, each with the start of its longest.
    pub(crate) fn longest(&self) -> impl Iterator<Item = (u32, Nanos)> {
        self.by_workload.iter().filter_map(|(&workload, waits)| Some((workload, waits.first()?.0)))
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};
    use slotmap::SlotMap;

    use super::*;

    #[test]
    fn the_longest_waits_are_those_that_a_search_finds() {
        let mut random = rand_xoshiro::SplitMix64::seed_from_u64(1);
        let mut ids = SlotMap::<ActiveId, ()>::with_key();
        let ids = [(); 5].map(|()| ids.insert(()));
        let mut waits = AwtWaits::default();
        let mut plain = Vec::<(Key, Nanos, Option<u32>)>::new();
        for number in 0..2000 {
            let request = ids[random.random_range(0..ids.len())];
            let workload = random.random_range(0..4_u32).checked_sub(1);
            match random.random_range(0..3) {
                0 if !plain.is_empty() => {
                    let (key, since, _) = plain.remove(random.random_range(0..plain.len()));
                    assert_eq!(waits.remove(key), Some(since));
                }
                1 => {
                    waits.reassign(request, workload);
                    plain.iter_mut().filter(|it| it.0.0 == request).for_each(|it| it.2 = workload);
                }
                _ => {
                    waits.insert((request, number), Nanos(number), workload);
                    plain.push(((request, number), Nanos(number), workload));
                }
            }
            let first = |own| Some((own, plain.iter().find(|it| it.2 == Some(own))?.1));
            assert!(waits.longest().eq((0..3).filter_map(first)));
        }
    }
}

//! Requests in order of their due times, any of which can be taken out.
//!
//! Seldom do more than a few dozen run on a node, and for so few a sorted array is faster than a
//! heap. Any more go to a tree, so that a long backlog costs only a logarithm.

use std::collections::BTreeSet;

const MOST_SOONEST: usize = 64;

/// A request's place in the list. Of those that are due together, the first to come goes first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Due {
    /// The bits of floats that are not negative sort as the floats do.
    at: u64,
    arrival: u32,
    request: u32,
}

#[derive(Debug, Default)]
pub(super) struct DueList {
    /// The first to be due is at the back. This is empty only if `later` is too.
    soonest: Vec<Due>,
    later: BTreeSet<Due>,
    arrivals: u32,
}

impl DueList {
    #[inline]
    pub(super) fn first(&self) -> Option<(f64, usize)> {
        self.soonest.last().map(|due| (f64::from_bits(due.at), due.request as usize))
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = usize> {
        self.soonest.iter().chain(&self.later).map(|due| due.request as usize)
    }

    #[inline(always)]
    pub(super) fn insert(&mut self, request: usize, at: f64) -> Due {
        self.arrivals = if self.soonest.is_empty() { 0 } else { self.arrivals.wrapping_add(1) };
        let at = if at > 0.0 { at.to_bits() } else { 0 };
        let due = Due { at, arrival: self.arrivals, request: request as u32 };
        if !self.later.is_empty() && at >= self.soonest[0].at {
            self.later.insert(due);
            return due;
        }
        let mut hole = self.soonest.len();
        self.soonest.push(due);
        let soonest = &mut self.soonest[..];
        while hole > 0 && soonest[hole - 1].at <= at {
            soonest[hole] = soonest[hole - 1];
            hole -= 1;
        }
        soonest[hole] = due;
        if soonest.len() > MOST_SOONEST {
            self.later.insert(self.soonest.remove(0));
        }
        due
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, due: Due) {
        if self.soonest.pop_if(|first| first.request == due.request).is_none() {
            self.remove_later_one(due);
        }
        if self.soonest.is_empty() && !self.later.is_empty() {
            self.refill();
        }
    }

    #[inline(never)]
    fn remove_later_one(&mut self, due: Due) {
        match self.soonest.iter().rposition(|other| other.request == due.request) {
            Some(position) => _ = self.soonest.remove(position),
            None => _ = self.later.remove(&due),
        }
    }

    #[cold]
    fn refill(&mut self) {
        self.soonest.extend(std::iter::from_fn(|| self.later.pop_first()).take(MOST_SOONEST / 2));
        self.soonest.reverse();
    }

    /// Makes an empty list like another, whose requests have another index here.
    pub(super) fn copy_from(&mut self, other: &Self, index_of: impl Fn(usize) -> usize) {
        let own = |due: &Due| due.of(index_of(due.request as usize));
        self.soonest.extend(other.soonest.iter().map(own));
        self.later.extend(other.later.iter().map(own));
        self.arrivals = other.arrivals;
    }
}

impl Due {
    /// Returns the same place for a request with another index.
    pub(super) fn of(self, request: usize) -> Self {
        Self { request: request as u32, ..self }
    }
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn keeps_the_order_of_a_stable_sort() {
        let mut random = rand_xoshiro::SplitMix64::seed_from_u64(1);
        let mut list = DueList::default();
        let mut plain = Vec::<(f64, usize, Due)>::new();
        let mut longest = 0;
        for request in 0..6000 {
            // The list grows and shrinks in turn.
            let inserts = if request / 500 % 2 == 0 { 0.8 } else { 0.2 };
            if plain.is_empty() || random.random_bool(inserts) {
                let at = f64::from(random.random_range(0..40));
                plain.push((at, request, list.insert(request, at)));
                plain.sort_by(|a, b| a.0.total_cmp(&b.0));
            } else {
                let any = random.random_range(0..plain.len());
                list.remove(plain.remove(if random.random() { 0 } else { any }).2);
            }
            if request % 100 == 0 {
                let original = std::mem::take(&mut list);
                list.copy_from(&original, |request| request);
            }
            assert_eq!(list.first(), plain.first().map(|&(at, request, _)| (at, request)));
            assert_eq!(list.requests().count(), plain.len());
            longest = longest.max(plain.len());
        }
        assert!(longest > 3 * MOST_SOONEST);
    }
}

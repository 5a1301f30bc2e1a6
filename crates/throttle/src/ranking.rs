//! A priority queue that takes constant time for members that come in order of rank, as most do.

use crate::heap::{Heap, Positions};
use crate::slab::{NONE, Table};

/// Members by rank, the least first. Like a [`Heap`]'s, they can change their rank or leave.
///
/// A member that ranks after all those in a sorted list joins its end. Any other goes into a heap.
#[derive(Debug, Clone)]
pub(crate) struct Ranking<R> {
    head: Option<(R, u32)>,
    tail: u32,
    out_of_order: Heap<R>,
}

/// Where each member is in its ranking. Rankings that have no member in common can share this.
#[derive(Debug, Clone, Default)]
pub(crate) struct Places<R> {
    links: Table<Link<R>>,
    positions: Positions,
}

#[derive(Debug, Clone, Copy, Default)]
struct Link<R> {
    rank: R,
    before: u32,
    after: u32,
    is_listed: bool,
}

impl<R> Default for Ranking<R> {
    fn default() -> Self {
        Self { head: None, tail: NONE, out_of_order: Heap::default() }
    }
}

impl<R: Ord + Copy + Default> Ranking<R> {
    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.tail == NONE && self.out_of_order.len() == 0
    }

    #[inline]
    pub(crate) fn first(&self) -> Option<(R, u32)> {
        match self.out_of_order.first() {
            Some(other) if self.head.is_none_or(|head| other.0 < head.0) => Some(other),
            _ => self.head,
        }
    }

    /// Gives `member` this rank, adding it if need be, or removes it if the rank is `None`.
    #[inline]
    pub(crate) fn set(&mut self, member: u32, rank: Option<R>, places: &mut Places<R>) {
        let Places { links, positions } = places;
        if links.reach(member).is_listed {
            self.unlink(member, links);
        }
        let in_order = rank.filter(|&rank| self.tail == NONE || links[self.tail].rank <= rank);
        let out_of_order = rank.filter(|_| in_order.is_none());
        if out_of_order.is_some() || self.out_of_order.len() > 0 {
            self.out_of_order.set(member, out_of_order, positions);
        }
        if let Some(rank) = in_order {
            links[member] = Link { rank, before: self.tail, after: NONE, is_listed: true };
            match std::mem::replace(&mut self.tail, member) {
                NONE => self.head = Some((rank, member)),
                before => links[before].after = member,
            }
        }
    }

    #[inline]
    fn unlink(&mut self, member: u32, links: &mut Table<Link<R>>) {
        links[member].is_listed = false;
        let Link { before, after, .. } = links[member];
        match before {
            NONE => self.head = (after != NONE).then(|| (links[after].rank, after)),
            _ => links[before].after = after,
        }
        match after {
            NONE => self.tail = before,
            _ => links[after].before = before,
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::vec;
    use proptest::option::weighted;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::{Places, Ranking};

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        /// The ranks drift upwards. Even and odd members are in two rankings that share places.
        #[test]
        fn the_first_is_the_least_that_a_search_finds(
            steps in vec((0..12_u32, weighted(0.6, 0..8_usize)), 0..200),
        ) {
            let mut rankings = [Ranking::default(), Ranking::default()];
            let (mut places, mut ranks) = (Places::default(), [None; 12]);
            for (drift, (member, rank)) in steps.into_iter().enumerate() {
                let (side, rank) = (member % 2, rank.map(|rank| (rank + drift, member)));
                let ranking = &mut rankings[side as usize];
                ranking.set(member, rank, &mut places);
                ranks[member as usize] = rank;
                let least = ranks.into_iter().flatten().filter(|rank| rank.1 % 2 == side).min();
                prop_assert_eq!(ranking.first(), least.map(|rank| (rank, rank.1)));
                prop_assert_eq!(ranking.is_empty(), least.is_none());
            }
        }
    }
}

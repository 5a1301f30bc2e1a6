//! A set of AMPs, as runs of neighbours.

use std::ops::Range;

use smallvec::SmallVec;

/// The runs are in order, and neither overlap nor touch.
#[derive(Debug, Clone, Default)]
pub(crate) struct AmpSet(SmallVec<[Range<u32>; 2]>);

impl AmpSet {
    pub(crate) fn insert(&mut self, mut amps: Range<u32>) {
        let first = self.0.partition_point(|run| run.end < amps.start);
        let end = self.0.partition_point(|run| run.start <= amps.end);
        if first < end {
            amps = self.0[first].start.min(amps.start)..self.0[end - 1].end.max(amps.end);
            self.0.drain(first + 1..end);
            self.0[first] = amps;
        } else {
            self.0.insert(first, amps);
        }
    }

    pub(crate) fn len(&self) -> u32 {
        self.0.iter().map(|run| run.end - run.start).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case::twice(&[(1, 2), (1, 2)], 1)]
    #[case::two_apart(&[(2, 3), (0, 1)], 2)]
    #[case::unordered(&[(9, 10), (1, 2), (3, 5)], 4)]
    #[case::swallowed(&[(9, 10), (5, 6), (13, 14), (4, 11)], 8)]
    fn counts_each_amp_once(#[case] runs: &[(u32, u32)], #[case] amps: u32) {
        let mut set = AmpSet::default();
        for &(start, end) in runs {
            set.insert(start..end);
        }
        assert_eq!(set.len(), amps);
    }
}

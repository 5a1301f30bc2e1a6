//! Concurrency over time: how many intervals overlap at each moment, and for how long.

use std::hint::select_unpredictable;
use std::ops::Range;
use std::time::Duration;

/// Intervals of time that may overlap, in any order. A moment is a `Duration` or a count of ticks.
#[derive(Debug, Default)]
pub(crate) struct Intervals<T> {
    /// The starts and the ends of the intervals that count once, which most do.
    starts: Vec<T>,
    ends: Vec<T>,
    /// The moments at which the other intervals change the level, and by how much.
    steps: Vec<(T, i64)>,
}

impl<T: Copy + Ord + Send> Intervals<T> {
    /// Adds an interval that counts `weight` times. An empty one only divides a level's period.
    pub(crate) fn add(&mut self, interval: Range<T>, weight: u32) {
        let (start, end) = (interval.start, interval.end.max(interval.start));
        if weight == 1 {
            self.starts.push(start);
            self.ends.push(end);
        } else {
            self.steps.extend([(start, i64::from(weight)), (end, -i64::from(weight))]);
        }
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        self.starts.extend(&other.starts);
        self.ends.extend(&other.ends);
        self.steps.extend(&other.steps);
    }

    /// Returns, in order, the period from each start or end to the next, and how many intervals
    /// overlap in it, up to `u32::MAX`. The last period is empty.
    ///
    /// An interval that ends makes room for one that starts at the same moment, as in the manager.
    pub(crate) fn levels(mut self) -> impl Iterator<Item = (Range<T>, u32)> {
        rayon::join(|| self.starts.sort_unstable(), || self.ends.sort_unstable());
        self.steps.sort_unstable();
        let Self { starts, ends, steps } = self;
        let mut next =
            starts.first().into_iter().chain(steps.first().map(|it| &it.0)).min().copied();
        // How many of each have passed, and the sum of those steps.
        let (mut started, mut ended, mut stepped, mut by_steps) = (0, 0, 0, 0);
        std::iter::from_fn(move || {
            let now = next?;
            while next == Some(now) {
                // Whether a start or an end comes next is chance, so no branch depends on it.
                started += usize::from(starts.get(started) == Some(&now));
                ended += usize::from(ends.get(ended) == Some(&now));
                if let Some((_, step)) = steps.get(stepped).filter(|it| it.0 == now) {
                    (stepped, by_steps) = (stepped + 1, by_steps + step);
                }
                next = earlier(starts.get(started).copied(), ends.get(ended).copied());
                next = earlier(next, steps.get(stepped).map(|it| it.0));
            }
            let level = started as i64 - ended as i64 + by_steps;
            Some((now..next.unwrap_or(now), level.try_into().unwrap_or(u32::MAX)))
        })
    }
}

#[inline]
fn earlier<T: Copy + Ord>(one: Option<T>, other: Option<T>) -> Option<T> {
    match (one, other) {
        (Some(one), Some(other)) => Some(select_unpredictable(one < other, one, other)),
        _ => one.or(other),
    }
}

/// Periods that do not overlap, in order of time.
#[derive(Debug, Default)]
pub(crate) struct Periods {
    /// Each period, with the total length of those before it.
    periods: Vec<(Range<Duration>, Duration)>,
}

impl Periods {
    /// Adds a period that starts no earlier than the last one ended.
    pub(crate) fn push(&mut self, period: Range<Duration>) {
        match self.periods.last_mut() {
            Some((last, _)) if last.end == period.start => last.end = period.end,
            _ => self.periods.push((period, self.time_before(Duration::MAX))),
        }
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Range<Duration>> {
        self.periods.iter().map(|(period, _)| period.clone())
    }

    pub(crate) fn time_within(&self, window: &Range<Duration>) -> Duration {
        self.time_before(window.end).saturating_sub(self.time_before(window.start))
    }

    fn time_before(&self, moment: Duration) -> Duration {
        let begun = self.periods.partition_point(|(period, _)| period.start < moment);
        let Some((last, before)) = self.periods[..begun].last() else { return Duration::ZERO };
        *before + (last.end.min(moment) - last.start)
    }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;

    #[test]
    fn a_level_is_the_weight_of_the_intervals_that_cover_its_period() {
        let mut intervals = Intervals::default();
        intervals.add(4..8, 1);
        intervals.add(0..4, 1);
        intervals.add(2..5, 2);
        intervals.add(6..6, 1);
        intervals.add(9..9, 1);
        let levels = [(0..2, 1), (2..4, 3), (4..5, 3), (5..6, 1), (6..8, 1), (8..9, 0), (9..9, 0)];
        assert_eq!(intervals.levels().collect::<Vec<_>>(), levels);
    }

    #[test]
    fn a_weight_takes_no_memory_of_its_own() {
        let mut intervals = Intervals::default();
        intervals.add(0..2, 3_000_000_000);
        intervals.add(1..3, 2_000_000_000);
        let levels = intervals.levels().map(|(_, level)| level).collect_vec();
        assert_eq!(levels, [3_000_000_000, u32::MAX, 2_000_000_000, 0]);
    }
}

//! The AWTs in use on a row of AMPs.
//!
//! Counts are kept column by column, so that a step that starts on many neighbouring AMPs updates
//! them all with a few vector instructions while each AMP is still counted exactly.

use std::iter::zip;
use std::ops::Range;

use crate::{ByWorkType, Limits, WorkType};

/// The AWT pools of several AMPs with the same [`Limits`]. AMPs are numbered from 0.
///
/// # Panics
/// A method panics if it is given an AMP that is not in the row.
#[derive(Debug, Clone)]
pub struct Pools {
    limits: Limits,
    in_use: ByWorkType<Vec<u16>>,
    total: Vec<u16>,
    /// Each AMP's [`Limits::free`], kept up to date.
    free: Vec<i16>,
    most_in_use: ByWorkType<Vec<u16>>,
    most_total: Vec<u16>,
    least_free: Vec<i16>,
}

/// One AMP's extremes since [`Pools::reset_peaks`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Peaks {
    /// The most AWTs in use at once.
    pub in_use: u16,
    /// The most that each work type held.
    pub by_type: ByWorkType<u16>,
    /// The fewest unassigned AWTs that were free.
    pub least_free: u16,
}

impl Peaks {
    /// Returns the least that [`Pools::available`] was.
    pub fn least_available(&self, limits: &Limits) -> u16 {
        limits.available(self.by_type[WorkType::NEW], self.least_free as i16)
    }
}

// These loops are functions so that the compiler knows that their columns do not overlap.

#[inline]
fn count_up(counts: &mut [u16], peaks: &mut [u16]) {
    for (count, peak) in zip(counts, peaks) {
        *count += 1;
        *peak = (*peak).max(*count);
    }
}

#[inline]
fn take_unassigned(free: &mut [i16], least: &mut [i16], in_use: &[u16], reserve: u16) {
    for ((free, least), &in_use) in zip(zip(free, least), in_use) {
        *free -= i16::from(in_use >= reserve);
        *least = (*least).min(*free);
    }
}

impl Pools {
    /// Creates the pools of `amps` idle AMPs.
    pub fn new(limits: Limits, amps: usize) -> Self {
        let in_use = ByWorkType::from_fn(|_| vec![0; amps]);
        let free = vec![limits.free(&ByWorkType::default()); amps];
        Self {
            limits,
            most_in_use: in_use.clone(),
            in_use,
            total: vec![0; amps],
            most_total: vec![0; amps],
            least_free: free.clone(),
            free,
        }
    }

    /// Takes one AWT on each of `amps`, or on none if any of them cannot start this type.
    #[inline]
    pub fn try_take(&mut self, amps: Range<usize>, work_type: WorkType) -> bool {
        if !self.can_start(amps.clone(), work_type) {
            return false;
        }
        let reserve = self.limits.reserve(work_type);
        let in_use = &mut self.in_use[work_type][amps.clone()];
        let (free, least) = (&mut self.free[amps.clone()], &mut self.least_free[amps.clone()]);
        take_unassigned(free, least, in_use, reserve);
        count_up(in_use, &mut self.most_in_use[work_type][amps.clone()]);
        count_up(&mut self.total[amps.clone()], &mut self.most_total[amps]);
        true
    }

    /// Whether every one of `amps` has an AWT for this type.
    #[inline]
    pub fn can_start(&self, amps: Range<usize>, work_type: WorkType) -> bool {
        let limits = &self.limits;
        let pools = zip(&self.in_use[work_type][amps.clone()], &self.free[amps.clone()]);
        // A reserve that grew under running work promises AWTs that are still taken.
        zip(pools, &self.total[amps]).fold(true, |all, ((&in_use, &free), &total)| {
            all & limits.can_start(work_type, in_use, free) & (total < limits.total())
        })
    }

    /// Whether one AMP has an AWT for this type.
    #[inline]
    pub fn has_awt(&self, amp: usize, work_type: WorkType) -> bool {
        self.can_start(amp..amp + 1, work_type)
    }

    /// Gives back one AWT of this type on each of `amps`, which must each hold one.
    #[inline]
    pub fn release(&mut self, amps: Range<usize>, work_type: WorkType) {
        let reserve = self.limits.reserve(work_type);
        let pools = zip(&mut self.in_use[work_type][amps.clone()], &mut self.free[amps.clone()]);
        for ((in_use, free), total) in zip(pools, &mut self.total[amps]) {
            *free += i16::from(*in_use > reserve);
            *in_use -= 1;
            *total -= 1;
        }
    }

    /// Changes the reserves. Running work keeps its AWTs.
    pub fn set_limits(&mut self, limits: Limits) {
        self.limits = limits;
        for amp in 0..self.free.len() {
            self.free[amp] = limits.free(&self.in_use(amp));
            self.least_free[amp] = self.least_free[amp].min(self.free[amp]);
        }
    }

    /// Returns the AWTs that each work type holds on an AMP.
    #[inline]
    pub fn in_use(&self, amp: usize) -> ByWorkType<u16> {
        ByWorkType::from_fn(|work_type| self.in_use[work_type][amp])
    }

    /// Returns the AWTs that one work type holds, AMP by AMP.
    pub fn in_use_by(&self, work_type: WorkType) -> &[u16] {
        &self.in_use[work_type]
    }

    /// Returns an AMP's AWTs that could serve new work. The available-AWT event tests this figure.
    #[inline]
    pub fn available(&self, amp: usize) -> u16 {
        self.limits.available(self.in_use[WorkType::NEW][amp], self.free[amp])
    }

    /// Returns the least that any of `amps` has [`available`](Self::available), and the most AWTs
    /// that one with that few has in use.
    #[inline]
    pub fn lowest(&self, amps: Range<usize>) -> (u16, u16) {
        let (free, new) = (&self.free[amps.clone()], &self.in_use[WorkType::NEW][amps.clone()]);
        let ranks = zip(zip(free, new), &self.total[amps]).map(|((&free, &new), &total)| {
            u32::from(self.limits.available(new, free)) << 16 | u32::from(!total)
        });
        let lowest = ranks.fold(u32::MAX, u32::min);
        ((lowest >> 16) as u16, !(lowest as u16))
    }

    /// Returns an AMP's extremes.
    pub fn peaks(&self, amp: usize) -> Peaks {
        Peaks {
            in_use: self.most_total[amp],
            by_type: ByWorkType::from_fn(|work_type| self.most_in_use[work_type][amp]),
            least_free: self.least_free[amp].max(0) as u16,
        }
    }

    /// Starts a new logging interval: the extremes become the present values.
    pub fn reset_peaks(&mut self) {
        for (most, in_use) in zip(&mut self.most_in_use.0, &self.in_use.0) {
            most.copy_from_slice(in_use);
        }
        self.most_total.copy_from_slice(&self.total);
        self.least_free.copy_from_slice(&self.free);
    }
}

#[cfg(test)]
mod tests {
    use std::cmp::Reverse;

    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use rstest::rstest;

    fn fill(pools: &mut Pools, work_type: WorkType) -> usize {
        std::iter::repeat_with(|| pools.try_take(0..1, work_type))
            .take_while(|&taken| taken)
            .count()
    }

    #[rstest]
    #[case::cap_first(0, 50, 12, 0)]
    #[case::pool_first(9, 39, 3, 9)]
    fn new_work_leaves_the_reserves(
        #[case] reserved: u16,
        #[case] new: usize,
        #[case] spawned: usize,
        #[case] expedited: usize,
    ) {
        let mut pools = Pools::new(Limits::new(80, reserved).unwrap(), 1);
        let taken = [WorkType::NEW, WorkType::NEW.spawned(), WorkType::EXPEDITED]
            .map(|t| fill(&mut pools, t));
        assert_eq!(taken, [new, spawned, expedited]);
    }

    #[test]
    fn a_grown_reserve_never_overdraws_the_pool() {
        let mut pools = Pools::new(Limits::new(80, 0).unwrap(), 1);
        assert_eq!(WorkType::all().map(|t| fill(&mut pools, t)).sum::<usize>(), 80);
        pools.set_limits(Limits::new(80, 9).unwrap());
        assert_eq!(fill(&mut pools, WorkType::EXPEDITED), 0);
        pools.release(0..1, WorkType::NEW);
        assert_eq!(
            (fill(&mut pools, WorkType::NEW), fill(&mut pools, WorkType::EXPEDITED)),
            (0, 1)
        );
    }

    #[test]
    fn peaks_outlast_the_work_until_reset() {
        let mut pools = Pools::new(Limits::new(80, 0).unwrap(), 1);
        fill(&mut pools, WorkType::NEW);
        for _ in 0..45 {
            pools.release(0..1, WorkType::NEW);
        }
        assert_eq!((pools.peaks(0).in_use, pools.peaks(0).least_free), (50, 9));
        pools.reset_peaks();
        assert_eq!((pools.peaks(0).by_type[WorkType::NEW], pools.peaks(0).least_free), (5, 54));
    }

    /// Whether to take or release, the first AMP, the number of AMPs and the work type.
    fn moves() -> impl Strategy<Value = Vec<(bool, usize, usize, usize)>> {
        let number = prop::sample::select(vec![0, 1, 8, 10]);
        prop::collection::vec((prop::bool::weighted(0.7), 0..5usize, 1..6usize, number), 0..200)
    }

    proptest! {
        #![proptest_config(
            ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() }
        )]

        #[test]
        fn running_counts_equal_the_formula(reserved in 0..4u16, moves in moves()) {
            let limits = Limits::new(40, reserved).unwrap();
            let mut pools = Pools::new(limits, 5);
            let mut model = [ByWorkType::<u16>::default(); 5];
            for (take, first, count, number) in moves {
                let amps = first..(first + count).min(5);
                let t = WorkType::all().nth(number).unwrap();
                let touched = &mut model[amps.clone()];
                if take {
                    let fits = touched
                        .iter()
                        .all(|amp| amp[t] < limits.reserve(t) || limits.free(amp) > 0);
                    prop_assert_eq!(pools.try_take(amps, t), fits);
                    touched.iter_mut().for_each(|amp| amp[t] += u16::from(fits));
                } else if touched.iter().all(|amp| amp[t] > 0) {
                    pools.release(amps, t);
                    touched.iter_mut().for_each(|amp| amp[t] -= 1);
                }
                for (amp, in_use) in model.iter().enumerate() {
                    prop_assert_eq!(pools.in_use(amp), *in_use);
                    prop_assert_eq!(pools.free[amp], limits.free(in_use));
                }
                let in_use = |amp: usize| Reverse(model[amp].0.iter().sum());
                let lowest = (first..5).map(|amp| (pools.available(amp), in_use(amp))).min();
                prop_assert_eq!(Some(pools.lowest(first..5)), lowest.map(|it| (it.0, it.1.0)));
            }
        }
    }
}

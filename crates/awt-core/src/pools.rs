//! The AWTs in use on a row of AMPs.
//!
//! Counts are kept column by column, so that a step that starts on many neighbouring AMPs updates
//! them all with a few vector instructions while each AMP is still counted exactly.
//!
//! Most steps use the whole row, and one that ends is soon followed by the next. So an AWT that the
//! whole row gives back stays in the columns as a *spare*. Taking it again can neither fail nor set
//! a peak, and touches no column.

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
    /// How many AWTs of each type the columns count on every AMP, although they are not in use.
    spare: ByWorkType<u16>,
    /// The types that may have spares, as one bit for each.
    spare_types: u16,
    /// Whether an AMP holds more than new limits allow. There are then no spares.
    is_overdrawn: bool,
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

/// Returns how many of the last `count` AWTs that a type has in use are beyond its reserve.
#[inline]
fn unassigned_among(count: u16, in_use: u16, reserve: u16) -> i16 {
    (in_use.saturating_sub(reserve) as i16).min(count as i16)
}

impl Pools {
    /// Creates the pools of `amps` idle AMPs.
    pub fn new(limits: Limits, amps: usize) -> Self {
        let in_use = ByWorkType::from_fn(|_| vec![0; amps]);
        let free = vec![limits.free(&ByWorkType::default()); amps];
        Self {
            limits,
            spare: ByWorkType::default(),
            spare_types: 0,
            is_overdrawn: false,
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
        if self.spare[work_type] > 0 && amps == self.row() {
            self.spare[work_type] -= 1;
            return true;
        }
        self.take_in_columns(amps, work_type)
    }

    fn take_in_columns(&mut self, amps: Range<usize>, work_type: WorkType) -> bool {
        self.drop_spares();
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
        if self.spare_types != 0 || self.is_overdrawn {
            return amps.into_iter().all(|amp| self.has_awt(amp, work_type));
        }
        let pools = zip(&self.in_use[work_type][amps.clone()], &self.free[amps]);
        pools.fold(true, |all, (&in_use, &free)| {
            all & self.limits.can_start(work_type, in_use, free)
        })
    }

    /// Whether one AMP has an AWT for this type.
    #[inline(always)]
    pub fn has_awt(&self, amp: usize, work_type: WorkType) -> bool {
        // A reserve that grew under running work promises AWTs that are still taken.
        let is_full = self.is_overdrawn && self.total[amp] >= self.limits.total();
        !is_full && self.limits.can_start(work_type, self.in_use_by(amp, work_type), self.free(amp))
    }

    /// Gives back one AWT of this type on each of `amps`, which must each hold one.
    #[inline]
    pub fn release(&mut self, amps: Range<usize>, work_type: WorkType) {
        if amps == self.row() && !self.is_overdrawn {
            self.spare[work_type] += 1;
            self.spare_types |= 1 << work_type.number();
            return;
        }
        self.release_in_columns(amps, work_type, 1);
        self.is_overdrawn = self.is_overdrawn && self.passes_limits();
    }

    fn release_in_columns(&mut self, amps: Range<usize>, work_type: WorkType, count: u16) {
        let reserve = self.limits.reserve(work_type);
        let pools = zip(&mut self.in_use[work_type][amps.clone()], &mut self.free[amps.clone()]);
        for ((in_use, free), total) in zip(pools, &mut self.total[amps]) {
            *free += unassigned_among(count, *in_use, reserve);
            *in_use -= count;
            *total -= count;
        }
    }

    /// Takes the spares out of the columns.
    #[inline]
    fn drop_spares(&mut self) {
        for work_type in WorkType::in_bits(std::mem::take(&mut self.spare_types)) {
            let count = std::mem::take(&mut self.spare[work_type]);
            if count > 0 {
                self.release_in_columns(self.row(), work_type, count);
            }
        }
    }

    #[inline]
    fn row(&self) -> Range<usize> {
        0..self.free.len()
    }

    fn passes_limits(&self) -> bool {
        let passes_cap = |it| self.in_use[it].iter().any(|&in_use| in_use > self.limits.cap(it));
        self.free.iter().any(|&free| free < 0) || WorkType::all().any(passes_cap)
    }

    /// Returns an AMP's [`Limits::free`].
    #[inline]
    fn free(&self, amp: usize) -> i16 {
        let mut free = self.free[amp];
        for it in WorkType::in_bits(self.spare_types) {
            free += unassigned_among(self.spare[it], self.in_use[it][amp], self.limits.reserve(it));
        }
        free
    }

    /// Changes the reserves. Running work keeps its AWTs.
    pub fn set_limits(&mut self, limits: Limits) {
        self.drop_spares();
        self.limits = limits;
        for amp in self.row() {
            self.free[amp] = limits.free(&self.in_use(amp));
            self.least_free[amp] = self.least_free[amp].min(self.free[amp]);
        }
        self.is_overdrawn = self.passes_limits();
    }

    /// Returns the AWTs that each work type holds on an AMP.
    #[inline]
    pub fn in_use(&self, amp: usize) -> ByWorkType<u16> {
        ByWorkType::from_fn(|work_type| self.in_use_by(amp, work_type))
    }

    /// Returns the AWTs that one work type holds on an AMP.
    #[inline]
    pub fn in_use_by(&self, amp: usize, work_type: WorkType) -> u16 {
        self.in_use[work_type][amp] - self.spare[work_type]
    }

    /// Returns an AMP's AWTs that could serve new work. The available-AWT event tests this figure.
    #[inline]
    pub fn available(&self, amp: usize) -> u16 {
        self.limits.available(self.in_use_by(amp, WorkType::NEW), self.free(amp))
    }

    /// Returns the least that any of `amps` has [`available`](Self::available), and the most AWTs
    /// that one with that few has in use.
    #[inline]
    pub fn lowest(&mut self, amps: Range<usize>) -> (u16, u16) {
        self.drop_spares();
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
        self.drop_spares();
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

    #[derive(Debug, Clone)]
    enum Move {
        Take(Range<usize>, WorkType),
        Release(Range<usize>, WorkType),
        SetLimits(Limits),
        ResetPeaks,
        FindLowest(Range<usize>),
    }

    fn limits() -> impl Strategy<Value = Limits> {
        let limits = |(reserved, cap)| Limits::new(34, reserved).unwrap().with_expedited_cap(cap);
        (0..4u16, 1..6u16).prop_map(limits)
    }

    /// Most moves concern all five AMPs.
    fn a_move() -> impl Strategy<Value = Move> {
        let some = (0..5usize, 1..6usize).prop_map(|(first, count)| first..(first + count).min(5));
        let amps = prop_oneof![2 => Just(0..5), 1 => some];
        let types = [0, 1, 8, 10].map(|number| WorkType::all().nth(number).unwrap());
        let target = (amps.clone(), prop::sample::select(types.to_vec()));
        prop_oneof![
            20 => target.clone().prop_map(|(amps, t)| Move::Take(amps, t)),
            16 => target.prop_map(|(amps, t)| Move::Release(amps, t)),
            1 => limits().prop_map(Move::SetLimits),
            1 => Just(Move::ResetPeaks),
            1 => amps.prop_map(Move::FindLowest),
        ]
    }

    fn total(in_use: &ByWorkType<u16>) -> u16 {
        in_use.0.iter().sum()
    }

    proptest! {
        #![proptest_config(
            ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), ..Default::default() }
        )]

        #[test]
        fn running_counts_equal_the_formula(
            mut limits in limits(),
            moves in prop::collection::vec(a_move(), 0..300),
        ) {
            let mut pools = Pools::new(limits, 5);
            let mut model = [ByWorkType::<u16>::default(); 5];
            let mut peaks = [Peaks { least_free: limits.unassigned(), ..pools.peaks(0) }; 5];
            for a_move in moves {
                match a_move {
                    Move::Take(amps, t) => {
                        let fits = model[amps.clone()].iter().all(|amp| {
                            let has_room = amp[t] < limits.reserve(t) || limits.free(amp) > 0;
                            has_room && amp[t] < limits.cap(t) && total(amp) < limits.total()
                        });
                        prop_assert_eq!(pools.can_start(amps.clone(), t), fits);
                        prop_assert_eq!(pools.try_take(amps.clone(), t), fits);
                        model[amps].iter_mut().for_each(|amp| amp[t] += u16::from(fits));
                    }
                    Move::Release(amps, t) => {
                        if model[amps.clone()].iter().all(|amp| amp[t] > 0) {
                            pools.release(amps.clone(), t);
                            model[amps].iter_mut().for_each(|amp| amp[t] -= 1);
                        }
                    }
                    Move::SetLimits(new) => {
                        pools.set_limits(new);
                        limits = new;
                    }
                    Move::ResetPeaks => {
                        pools.reset_peaks();
                        let by_type = ByWorkType::default();
                        peaks.fill(Peaks { in_use: 0, by_type, least_free: u16::MAX });
                    }
                    Move::FindLowest(amps) => {
                        let rank = |amp| (pools.available(amp), Reverse(total(&model[amp])));
                        let (left, Reverse(in_use)) = amps.clone().map(rank).min().unwrap();
                        prop_assert_eq!(pools.lowest(amps), (left, in_use));
                    }
                }
                for (amp, (in_use, peaks)) in zip(&model, &mut peaks).enumerate() {
                    *peaks = Peaks {
                        in_use: peaks.in_use.max(total(in_use)),
                        by_type: ByWorkType::from_fn(|t| peaks.by_type[t].max(in_use[t])),
                        least_free: peaks.least_free.min(limits.free(in_use).max(0) as u16),
                    };
                    prop_assert_eq!(pools.in_use(amp), *in_use);
                    prop_assert_eq!(pools.free(amp), limits.free(in_use));
                    prop_assert_eq!(pools.peaks(amp), *peaks);
                }
            }
        }
    }
}

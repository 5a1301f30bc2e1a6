//! The size of an AMP's pool, its reserves and caps, and when a message can start.

use crate::{ByWorkType, WorkType};

const STANDARD_RESERVE: u16 = 3;
const WORK10_RESERVE: u16 = 2;
const NEW_WORK_CAP: u16 = 50;

/// How one AMP's AWTs are divided among the work types.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Limits {
    total: u16,
    unassigned: u16,
    reserve: ByWorkType<u16>,
    new_cap: u16,
    expedited_cap: u16,
}

/// Why a pool cannot exist.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum LimitsError {
    /// The reserves, the standard ones included, need more AWTs than an AMP has.
    #[expect(missing_docs, reason = "the message describes the fields")]
    #[error("the reserves need {needed} AWTs, but an AMP has only {total}")]
    ReservesExceedPool { needed: u32, total: u16 },
    /// The pool is larger than [`Limits::MAX_AWTS`].
    #[error("an AMP can have at most {} AWTs", Limits::MAX_AWTS)]
    TooLarge,
}

impl Limits {
    /// The size of the largest pool.
    pub const MAX_AWTS: u16 = 10_000;

    /// Describes a pool of `total` AWTs that keeps `reserved` of them for expedited work.
    ///
    /// # Errors
    /// Fails if the reserves do not fit in the pool, or if the pool is too large.
    pub fn new(total: u16, reserved: u16) -> Result<Self, LimitsError> {
        if total > Self::MAX_AWTS {
            return Err(LimitsError::TooLarge);
        }
        let reserve = ByWorkType::from_fn(|work_type| match work_type.number() {
            0..=3 | 12..=15 => STANDARD_RESERVE,
            8 | 9 => reserved,
            10 if reserved > 0 => WORK10_RESERVE,
            _ => 0,
        });
        let needed = reserve.0.into_iter().map(u32::from).sum();
        let unassigned = u32::from(total).checked_sub(needed);
        let unassigned = unassigned.ok_or(LimitsError::ReservesExceedPool { needed, total })?;
        let (new_cap, expedited_cap) = (NEW_WORK_CAP, NEW_WORK_CAP);
        Ok(Self { total, unassigned: unassigned as u16, reserve, new_cap, expedited_cap })
    }

    /// Lets new expedited work (`Work08`) hold at most `cap` AWTs, in place of the standard 50.
    #[must_use]
    pub fn with_expedited_cap(self, cap: u16) -> Self {
        Self { expedited_cap: cap, ..self }
    }

    /// Lets new work hold any AWT that another work type does not reserve.
    #[must_use]
    pub fn uncapped(self) -> Self {
        Self { new_cap: self.total, expedited_cap: self.total, ..self }
    }

    /// Returns the number of AWTs on each AMP.
    #[inline]
    pub fn total(&self) -> u16 {
        self.total
    }

    /// Returns the AWTs that no work type reserves.
    pub fn unassigned(&self) -> u16 {
        self.unassigned
    }

    /// Returns the AWTs that only this work type may use.
    #[inline]
    pub fn reserve(&self, work_type: WorkType) -> u16 {
        self.reserve[work_type]
    }

    /// Returns the most AWTs that this work type may hold.
    #[inline]
    pub fn cap(&self, work_type: WorkType) -> u16 {
        match work_type {
            WorkType::NEW => self.new_cap,
            WorkType::EXPEDITED => self.expedited_cap,
            _ => self.total,
        }
    }

    /// Returns the most AWTs that `Work00` and `Work01` can hold together.
    pub fn exhaustion_point(&self) -> u16 {
        self.unassigned + self.reserve(WorkType::NEW) + self.reserve(WorkType::NEW.spawned())
    }

    /// Returns the unassigned AWTs not in use. This is negative only if a reserve has just grown.
    pub fn free(&self, in_use: &ByWorkType<u16>) -> i16 {
        let over_reserve: u16 =
            WorkType::all().map(|t| in_use[t].saturating_sub(self.reserve(t))).sum();
        self.unassigned as i16 - over_reserve as i16
    }

    /// Returns the AWTs that could serve new work on an AMP where that holds `new`.
    #[inline]
    pub(crate) fn available(&self, new: u16, free: i16) -> u16 {
        (free.max(0) as u16).min(self.new_cap.saturating_sub(new))
    }

    /// Whether a message can start on an AMP where its type holds `in_use` AWTs.
    #[inline]
    pub fn can_start(&self, work_type: WorkType, in_use: u16, free: i16) -> bool {
        // There is no short circuit, so that a loop over many AMPs compiles to vector instructions.
        (in_use < self.cap(work_type)) & ((in_use < self.reserve(work_type)) | (free > 0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use rstest::rstest;

    #[rstest]
    #[case(80, 0, 56, 62)]
    #[case(80, 5, 44, 50)]
    #[case(80, 9, 36, 42)]
    #[case(100, 10, 54, 60)]
    fn matches_the_documented_pools(
        #[case] total: u16,
        #[case] reserved: u16,
        #[case] unassigned: u16,
        #[case] exhaustion: u16,
    ) {
        let limits = Limits::new(total, reserved).unwrap();
        assert_eq!((limits.unassigned(), limits.exhaustion_point()), (unassigned, exhaustion));
    }

    #[rstest]
    #[case::inside_the_reserves(3, 3, 56, 47)]
    #[case::two_over(5, 0, 54, 45)]
    #[case::at_the_cap(50, 0, 9, 0)]
    #[case::pool_before_cap(30, 30, 2, 2)]
    fn counts_only_use_beyond_a_reserve(
        #[case] new: u16,
        #[case] spawned: u16,
        #[case] free: i16,
        #[case] available: u16,
    ) {
        let limits = Limits::new(80, 0).unwrap();
        let mut pools = crate::Pools::new(limits, 1);
        for (work_type, count) in [(WorkType::NEW, new), (WorkType::NEW.spawned(), spawned)] {
            assert!((0..count).all(|_| pools.try_take(0..1, work_type)));
        }
        assert_eq!((limits.free(&pools.in_use(0)), pools.available(0)), (free, available));
    }

    #[rstest]
    #[case::expedited(WorkType::EXPEDITED, 4)]
    #[case::other_new_work(WorkType::NEW, 50)]
    fn the_expedited_cap_binds_one_type(#[case] work_type: WorkType, #[case] most: usize) {
        let mut pools = crate::Pools::new(Limits::new(80, 2).unwrap().with_expedited_cap(4), 1);
        assert_eq!((0..80).filter(|_| pools.try_take(0..1, work_type)).count(), most);
    }

    #[rstest]
    #[case(23, 0, LimitsError::ReservesExceedPool { needed: 24, total: 23 })]
    #[case(80, 28, LimitsError::ReservesExceedPool { needed: 82, total: 80 })]
    #[case(80, u16::MAX, LimitsError::ReservesExceedPool { needed: 131_096, total: 80 })]
    #[case(10_001, 0, LimitsError::TooLarge)]
    fn refuses_an_impossible_pool(
        #[case] total: u16,
        #[case] reserved: u16,
        #[case] error: LimitsError,
    ) {
        assert_eq!(Limits::new(total, reserved), Err(error));
    }
}

//! The sixteen work types.

use std::ops::{Index, IndexMut};

/// The class of a message to an AMP, `Work00` to `Work15`. An AMP serves higher types first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WorkType(u8);

impl WorkType {
    /// How many work types there are.
    pub const COUNT: usize = 16;
    /// `Work00`: a new step.
    pub const NEW: Self = Self(0);
    /// `Work08`: a new step of an expedited request.
    pub const EXPEDITED: Self = Self(8);

    /// Lists every type, lowest first.
    pub fn all() -> impl DoubleEndedIterator<Item = Self> {
        (0..Self::COUNT as u8).map(Self)
    }

    /// Lists the types whose bits are set, counting from the lowest bit.
    #[inline]
    pub(crate) fn in_bits(mut bits: u16) -> impl Iterator<Item = Self> {
        std::iter::from_fn(move || {
            let lowest = (bits != 0).then(|| Self(bits.trailing_zeros() as u8));
            bits &= bits.wrapping_sub(1);
            lowest
        })
    }

    /// Returns the type of the work that this one spawns. It is one higher, so it is served first.
    #[must_use]
    #[inline]
    pub fn spawned(self) -> Self {
        Self((self.0 + 1).min(Self::COUNT as u8 - 1))
    }

    /// Returns the number in the type's name.
    #[inline]
    pub fn number(self) -> usize {
        usize::from(self.0) % Self::COUNT
    }
}

/// One value for each work type, `Work00` first.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ByWorkType<T>(pub [T; WorkType::COUNT]);

impl<T> ByWorkType<T> {
    /// Computes the value of each type.
    pub fn from_fn(mut value: impl FnMut(WorkType) -> T) -> Self {
        Self(std::array::from_fn(|number| value(WorkType(number as u8))))
    }
}

impl<T> Index<WorkType> for ByWorkType<T> {
    type Output = T;

    #[inline]
    fn index(&self, work_type: WorkType) -> &T {
        &self.0[work_type.number()]
    }
}

impl<T> IndexMut<WorkType> for ByWorkType<T> {
    #[inline]
    fn index_mut(&mut self, work_type: WorkType) -> &mut T {
        &mut self.0[work_type.number()]
    }
}

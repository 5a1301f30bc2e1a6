//! Bounds on a number, and the one integer scale on which all numbers are compared.

use std::ops::RangeInclusive;
use std::time::Duration;

/// Inclusive bounds, either of which may be left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds<T> {
    /// The least value that is within the bounds.
    pub min: Option<T>,
    /// The greatest value that is within the bounds.
    pub max: Option<T>,
}

impl<T> Bounds<T> {
    /// Returns the bounds that take `min` and everything above it.
    pub fn at_least(min: T) -> Self {
        Self { min: Some(min), max: None }
    }

    /// Returns the bounds that take `max` and everything below it.
    pub fn at_most(max: T) -> Self {
        Self { min: None, max: Some(max) }
    }
}

#[inline]
pub(crate) fn ordinals<T: Ordinal>(bounds: &Bounds<T>) -> RangeInclusive<u64> {
    bounds.min.map_or(0, T::ordinal)..=bounds.max.map_or(u64::MAX, T::ordinal)
}

/// Maps a quantity to an integer and keeps its order, so that all bounds use the same arithmetic.
pub(crate) trait Ordinal: Copy {
    fn ordinal(self) -> u64;
}

impl Ordinal for u32 {
    fn ordinal(self) -> u64 {
        self.into()
    }
}

impl Ordinal for u64 {
    fn ordinal(self) -> u64 {
        self
    }
}

impl Ordinal for Duration {
    #[inline]
    fn ordinal(self) -> u64 {
        self.as_nanos().try_into().unwrap_or(u64::MAX)
    }
}

impl Ordinal for f64 {
    /// Positive floats are ordered as their bits are.
    fn ordinal(self) -> u64 {
        if self > 0.0 { self.to_bits() } else { 0 }
    }
}

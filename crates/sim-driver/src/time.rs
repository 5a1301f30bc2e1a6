//! The engine's clock.

use std::ops::{Add, Sub};
use std::time::Duration;

/// Nanoseconds in a second.
pub(crate) const SECOND: f64 = 1e9;

/// A moment since the run's start, or a length of time, in whole nanoseconds to keep ties exact.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Nanos(pub u64);

impl Nanos {
    pub(crate) const ZERO: Self = Self(0);
    pub(crate) const NEVER: Self = Self(u64::MAX);
    /// A time far past the longest run. Several can be added without reaching [`Self::NEVER`].
    const TOO_LONG: u64 = 1 << 61;

    pub(crate) fn round(nanos: f64) -> Self {
        Self(((nanos + 0.5) as i64).clamp(0, Self::TOO_LONG as i64) as u64)
    }

    pub(crate) fn as_f64(self) -> f64 {
        self.0 as i64 as f64
    }
}

impl From<Duration> for Nanos {
    fn from(duration: Duration) -> Self {
        Self(duration.as_nanos().min(Self::TOO_LONG.into()) as u64)
    }
}

impl From<Nanos> for Duration {
    fn from(nanos: Nanos) -> Self {
        Self::from_nanos(nanos.0)
    }
}

impl Add for Nanos {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl Sub for Nanos {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0 - other.0)
    }
}

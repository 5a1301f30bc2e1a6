//! A number that may be NULL, in half the space of an `Option`.

use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

/// A `u64` or a `Duration` that may be NULL, in eight bytes. The default is NULL.
///
/// Build one with `.into()`, from a value or an `Option`. Durations saturate at about 584 years.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Nullable<T> {
    /// The value plus one, so that zero is free to mean NULL.
    successor: u64,
    unit: PhantomData<T>,
}

impl<T> Nullable<T> {
    /// No value.
    pub const NULL: Self = Self { successor: 0, unit: PhantomData };

    /// Whether there is no value.
    pub fn is_null(&self) -> bool {
        self.successor == 0
    }

    /// The value as a count, or as nanoseconds.
    pub(crate) fn units(&self) -> Option<u64> {
        self.successor.checked_sub(1)
    }

    pub(crate) fn from_units(units: Option<u64>) -> Self {
        Self { successor: units.map_or(0, |units| units.saturating_add(1)), unit: PhantomData }
    }
}

impl Nullable<u64> {
    /// The value, or `None` for NULL.
    pub fn get(self) -> Option<u64> {
        self.units()
    }

    /// The value, or zero for NULL.
    pub fn or_zero(self) -> u64 {
        self.get().unwrap_or_default()
    }
}

impl Nullable<Duration> {
    /// The value, or `None` for NULL.
    pub fn get(self) -> Option<Duration> {
        self.units().map(Duration::from_nanos)
    }

    /// The value, or zero for NULL.
    pub fn or_zero(self) -> Duration {
        self.get().unwrap_or_default()
    }
}

pub(crate) fn saturating_nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

impl<T> Default for Nullable<T> {
    fn default() -> Self {
        Self::NULL
    }
}

impl From<Option<u64>> for Nullable<u64> {
    fn from(value: Option<u64>) -> Self {
        Self::from_units(value)
    }
}

impl From<u64> for Nullable<u64> {
    fn from(value: u64) -> Self {
        Some(value).into()
    }
}

impl From<Option<Duration>> for Nullable<Duration> {
    fn from(value: Option<Duration>) -> Self {
        Self::from_units(value.map(saturating_nanos))
    }
}

impl From<Duration> for Nullable<Duration> {
    fn from(value: Duration) -> Self {
        Some(value).into()
    }
}

impl fmt::Debug for Nullable<u64> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

impl fmt::Debug for Nullable<Duration> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.get().fmt(f)
    }
}

//! A number that may be NULL, in half the space of an `Option`.

use std::convert::identity;
use std::fmt;
use std::marker::PhantomData;
use std::time::Duration;

/// A `u64` or a `Duration` that may be NULL, stored in eight bytes. The default is NULL.
///
/// Build one with `.into()`, from a value or an `Option`. Durations saturate at about 584 years.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Nullable<T> {
    /// The value plus one, so that zero is free to mean NULL.
    successor: u64,
    unit: PhantomData<T>,
}

impl<T> Nullable<T> {
    /// The NULL value.
    pub const NULL: Self = Self { successor: 0, unit: PhantomData };

    /// Returns whether the value is NULL.
    pub fn is_null(&self) -> bool {
        self.successor == 0
    }

    /// Returns the value as a count, or in nanoseconds.
    pub fn units(&self) -> Option<u64> {
        self.successor.checked_sub(1)
    }

    /// Makes a value from what [`Self::units`] returns.
    pub fn from_units(units: Option<u64>) -> Self {
        Self { successor: units.map_or(0, |units| units.saturating_add(1)), unit: PhantomData }
    }
}

/// Implements the methods for a type, given its conversions from and to a count of units.
macro_rules! stored_as_units {
    ($type:ty, $from_units:expr, $to_units:expr) => {
        impl Nullable<$type> {
            /// Returns the value, or `None` for NULL.
            pub fn get(self) -> Option<$type> {
                self.units().map($from_units)
            }

            /// Returns the value, or zero for NULL.
            pub fn or_zero(self) -> $type {
                self.get().unwrap_or_default()
            }
        }

        impl From<Option<$type>> for Nullable<$type> {
            fn from(value: Option<$type>) -> Self {
                Self::from_units(value.map($to_units))
            }
        }

        impl From<$type> for Nullable<$type> {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }

        impl fmt::Debug for Nullable<$type> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                self.get().fmt(f)
            }
        }
    };
}

stored_as_units!(u64, identity, identity);
stored_as_units!(Duration, Duration::from_nanos, saturating_nanos);

/// Returns a time in nanoseconds, as a record stores it. It saturates at about 584 years.
#[inline]
pub fn saturating_nanos(duration: Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}

//! Lengths of time and sizes, and their limits.

use std::time::Duration;

use super::error::ConfigError;

/// A length of time, written like `"1.5s"`, `"20m"`, `"1h30m"`, `"500 ms"` or `"2 days"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeSpan(pub Duration);

impl TimeSpan {
    /// The longest time that is allowed, which is a hundred years.
    pub const MAX: Duration = Duration::from_secs(36_525 * 86_400);

    /// Refuses a time that was set in code and could not be written in a file.
    pub(crate) fn check(key: &str, time: Option<Duration>) -> Result<(), ConfigError> {
        if time > Some(Self::MAX) { Err(ConfigError::over_limit(key, "100 years")) } else { Ok(()) }
    }
}

/// A number of bytes, written like `"200MB"` (powers of ten), `"1.5 GiB"` (of two) or `4096`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

impl Size {
    /// The largest size that is allowed, which is an exabyte.
    pub const MAX: u64 = 1_000_000_000_000_000_000;

    pub(crate) fn check(key: &str, bytes: Option<u64>) -> Result<(), ConfigError> {
        if bytes > Some(Self::MAX) { Err(ConfigError::over_limit(key, "1 EB")) } else { Ok(()) }
    }
}

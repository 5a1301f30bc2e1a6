//! The plain values of a file: lengths of time, sizes, and choices that are written as words.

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

/// A type whose values are written as words.
pub trait Word: Clone + PartialEq + 'static {
    /// The noun for such a word in the message "unknown {WHAT}".
    const WHAT: &'static str;
    /// Each word with its value.
    const WORDS: &'static [(&'static str, Self)];

    /// Returns the first word for this value, or an empty text if it has none.
    fn word(&self) -> &'static str {
        Self::WORDS.iter().find(|pair| pair.1 == *self).map_or("", |pair| pair.0)
    }

    /// Finds a word's value, ignoring letter case, spaces, hyphens and underscores.
    ///
    /// # Errors
    /// Fails if the word is unknown.
    fn from_word(text: &str) -> Result<Self, ConfigError> {
        let unknown = || ConfigError::unknown(Self::WHAT, text, Self::WORDS.iter().map(|p| p.0));
        let found = Self::WORDS.iter().find(|pair| ampgate_classify::same_word(pair.0, text));
        found.map(|pair| pair.1.clone()).ok_or_else(unknown)
    }
}

//! Small checks that name the key at fault. The validator and the file's reader both use them.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::Under;

use super::MAX_TIME;

pub(crate) type Checked<T = ()> = Result<T, ConfigError>;

/// Makes an error at `key`. `problem` completes a sentence that starts with the key's name.
#[cold]
pub(crate) fn invalid(key: &str, problem: impl Display) -> ConfigError {
    ConfigError::new(format!("`{key}` {problem}")).under(key)
}

#[inline]
pub(crate) fn require(is_valid: bool, key: &str, problem: impl Display) -> Checked {
    if is_valid { Ok(()) } else { Err(invalid(key, problem)) }
}

/// Checks that a number is in `range`, which NaN never is.
#[inline]
pub(crate) fn within<T: PartialOrd + Display>(
    key: &str,
    value: T,
    range: RangeInclusive<T>,
) -> Checked {
    let problem = format_args!("must be from {} to {}", range.start(), range.end());
    require(range.contains(&value), key, problem)
}

/// Completes the sentence for a time that is later than [`MAX_TIME`].
pub(crate) const TOO_LATE: &str = "passes the limit of 3653 days of simulated time";

/// Checks that a run can reach `time`.
pub(crate) fn reachable(key: &str, time: Duration) -> Checked {
    require(time <= MAX_TIME, key, TOO_LATE)
}

/// Checks that a length of time is above zero, and fits in a run.
pub(crate) fn interval(key: &str, length: Duration) -> Checked {
    require(!length.is_zero(), key, "must be above zero")?;
    reachable(key, length)
}

/// Visits each item of the list at `key`. An error's path gets the key and the item's index.
pub(crate) fn each<T>(
    key: &str,
    items: impl IntoIterator<Item = T>,
    mut visit: impl FnMut(T) -> Checked,
) -> Checked {
    items.into_iter().enumerate().try_for_each(|(index, item)| visit(item).under(index).under(key))
}

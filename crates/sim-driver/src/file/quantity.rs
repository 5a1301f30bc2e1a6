//! Rates, distributions, and the bounds that every number must keep.

use std::fmt::Display;
use std::ops::RangeInclusive;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{PlainOr, Size, Spanned, Table, TimeSpan};
use serde::Deserialize;

use crate::model::{Amount, MAX_TIME};

/// A lognormal with a larger `sigma` has a mean that no run is long enough to show.
const MAX_SIGMA: f64 = 4.0;

/// A number that must lie in `range`, which NaN never does.
pub(super) fn within<T>(
    key: &str,
    number: &Spanned<T>,
    range: RangeInclusive<T>,
) -> Result<T, ConfigError>
where
    T: Copy + PartialOrd + Display,
{
    if range.contains(number) {
        return Ok(number.value);
    }
    Err(number.error(format!("`{key}` must be from {} to {}", range.start(), range.end())))
}

/// As [`within`], for a key that may be left out.
pub(super) fn within_or<T>(
    key: &str,
    number: &Option<Spanned<T>>,
    range: RangeInclusive<T>,
    default: T,
) -> Result<T, ConfigError>
where
    T: Copy + PartialOrd + Display,
{
    number.as_ref().map_or(Ok(default), |number| within(key, number, range))
}

/// A time that a run can reach; zero if left out.
pub(super) fn time(key: &str, time: Option<&Spanned<TimeSpan>>) -> Result<Duration, ConfigError> {
    match time {
        Some(time) if time.0 > MAX_TIME => Err(time.error(too_late(key))),
        _ => Ok(time.map_or(Duration::ZERO, |time| time.0)),
    }
}

/// As [`time`], and above zero.
pub(super) fn interval(key: &str, length: &Spanned<TimeSpan>) -> Result<Duration, ConfigError> {
    if length.0.is_zero() {
        return Err(length.error(format!("`{key}` must be above zero")));
    }
    time(key, Some(length))
}

pub(super) fn too_late(key: &str) -> String {
    format!("`{key}` passes the limit of {} days of simulated time", MAX_TIME.as_secs() / 86_400)
}

/// So much a second, from text such as `2/s`, `500/h`, `1/5m` or `2GB/s`. `amount` reads what precedes the slash.
pub(super) fn rate(
    key: &str,
    text: &Spanned<String>,
    example: &str,
    amount: impl Fn(&str) -> Option<f64>,
) -> Result<f64, ConfigError> {
    let per_second = text.split_once('/').and_then(|(top, per)| {
        let per = per.trim();
        let one = if per.starts_with(char::is_alphabetic) { "1" } else { "" };
        Some(amount(top.trim())? / format!("{one}{per}").parse::<TimeSpan>().ok()?.0.as_secs_f64())
    });
    per_second.filter(|rate| rate.is_normal() && *rate > 0.0).ok_or_else(|| {
        text.error(format!("`{key}` must be a rate above zero"))
            .with_help(format!("write it like {example}"))
    })
}

/// A time or a size, which the model holds in seconds or bytes.
pub(super) trait Unit: Copy {
    fn number(self) -> f64;
}

impl Unit for TimeSpan {
    fn number(self) -> f64 {
        self.0.as_secs_f64()
    }
}

impl Unit for Size {
    fn number(self) -> f64 {
        self.0 as f64
    }
}

/// A fixed quantity, or the distribution from which it is drawn.
pub(super) type Drawn<T> = Spanned<PlainOr<T, Distribution<T>>>;

/// A distribution: one of these keys.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Distribution<T> {
    /// The mean.
    exponential: Option<T>,
    /// The lower and the upper bound.
    uniform: Option<Vec<T>>,
    /// Mostly small with a long tail, as the cost of queries tends to be.
    lognormal: Option<Table<LogNormal<T>>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct LogNormal<T> {
    /// The mean of the quantity itself.
    mean: T,
    /// The standard deviation of its logarithm.
    sigma: Spanned<f64>,
}

/// Zero if left out.
pub(super) fn amount<T: Unit>(key: &str, drawn: Option<&Drawn<T>>) -> Result<Amount, ConfigError> {
    let Some(drawn) = drawn else { return Ok(Amount::ZERO) };
    let Distribution { exponential, uniform, lognormal } = match &drawn.value {
        PlainOr::Plain(fixed) => return Ok(Amount::Fixed(fixed.number())),
        PlainOr::Table(distribution) => distribution,
    };
    match (exponential, uniform.as_deref(), lognormal) {
        (Some(mean), None, None) => Ok(Amount::Exponential { mean: mean.number() }),
        (None, Some([min, max]), None) if min.number() <= max.number() => {
            Ok(Amount::Uniform { min: min.number(), max: max.number() })
        }
        (None, Some(_), None) => {
            Err(drawn.error(format!("`uniform` in `{key}` takes two bounds, the lower first")))
        }
        (None, None, Some(keys)) => Ok(Amount::LogNormal {
            mean: keys.mean.number(),
            sigma: within("sigma", &keys.sigma, 0.0..=MAX_SIGMA)?,
        }),
        _ => {
            Err(drawn
                .error(format!("`{key}` takes one of `exponential`, `uniform` and `lognormal`")))
        }
    }
}

/// As [`amount`], for time that passes on the clock.
pub(super) fn wait(key: &str, drawn: Option<&Drawn<TimeSpan>>) -> Result<Amount, ConfigError> {
    let wait = amount(key, drawn)?;
    match drawn {
        Some(drawn) if wait.mean() > MAX_TIME.as_secs_f64() => Err(drawn.error(too_late(key))),
        _ => Ok(wait),
    }
}

/// Refuses `key` if it is given. `reason` completes a sentence that starts with its name.
pub(super) fn refuse<T>(
    key: &str,
    value: &Option<Spanned<T>>,
    reason: &str,
) -> Result<(), ConfigError> {
    value.as_ref().map_or(Ok(()), |value| Err(value.error(format!("`{key}` {reason}"))))
}

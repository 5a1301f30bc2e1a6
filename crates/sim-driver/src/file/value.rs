//! The kinds of value that several tables have: names, bands, rates and distributions.

use std::collections::BTreeMap;
use std::str::FromStr;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{KeyPath, OneOrMore, PlainOr, Size, Table, TimeSpan, Under};
use ampgate::ruleset::MAX_NAME_CHARS;
use ampgate_classify::{BandLevels, UnknownKind};
use serde::Deserialize;

use crate::model::Amount;
use crate::model::check::{Checked, invalid, require};

/// The highest `QueryID`, which fills the 18 digits of a log's column.
pub(super) const MAX_ID: u64 = 999_999_999_999_999_999;
const MAX_BAND_BYTES: usize = 4096;

/// A list of tables. Each is boxed, because a table is large and a list has room to spare.
pub(super) type Tables<T> = OneOrMore<Table<Box<T>>>;

/// Refuses `key` if it is given. `reason` completes a sentence that starts with the key's name.
pub(super) fn refuse<T>(key: &str, value: &Option<T>, reason: &str) -> Checked {
    require(value.is_none(), key, reason)
}

pub(super) fn time_or(given: Option<TimeSpan>, default: Duration) -> Duration {
    given.map_or(default, |time| time.0)
}

/// Trims a name and checks its length.
pub(super) fn name(key: &str, name: &str) -> Checked<String> {
    let fits = (1..=MAX_NAME_CHARS).contains(&name.trim().chars().count());
    require(fits, key, format_args!("must have from 1 to {MAX_NAME_CHARS} characters"))?;
    Ok(name.trim().to_owned())
}

pub(super) fn optional_name(key: &str, given: &Option<String>) -> Checked<Option<String>> {
    given.as_ref().map(|given| name(key, given)).transpose()
}

pub(super) fn word<T: FromStr<Err = UnknownKind>>(text: &str) -> Checked<T> {
    Ok(text.parse()?)
}

/// Converts each item of a list, and puts an item's index in the path of its error.
pub(super) fn list<T>(
    key: &str,
    items: &[String],
    convert: impl Fn(&str) -> Checked<T>,
) -> Checked<Vec<T>> {
    let at = |index| move |error: ConfigError| error.with_path(KeyPath::new(key).join(index));
    items.iter().enumerate().map(|(index, item)| convert(item).map_err(at(index))).collect()
}

/// A query band as a log spells it, or as a table of names and values.
pub(super) type Band = PlainOr<String, BTreeMap<String, String>>;

pub(super) fn band(band: &Option<Band>) -> Checked<BandLevels> {
    let text = match band {
        None => return Ok(BandLevels::default()),
        Some(PlainOr::Plain(text)) => text.clone(),
        Some(PlainOr::Table(pairs)) => {
            pairs.iter().map(|(name, value)| format!("{name}={value};")).collect()
        }
    };
    let too_long = format_args!("passes the limit of {MAX_BAND_BYTES} bytes");
    require(text.len() <= MAX_BAND_BYTES, "query_band", too_long)?;
    text.parse().map_err(|error| invalid("query_band", format_args!("is wrong: {error}")))
}

/// Reads a rate such as `1/5m` or `2GB/s`, per second. `number` reads what precedes the slash.
pub(super) fn rate(
    key: &str,
    text: &str,
    example: &str,
    number: fn(&str) -> Option<f64>,
) -> Checked<f64> {
    let per_second = text.split_once('/').and_then(|(amount, per)| {
        let one = if per.trim().starts_with(char::is_alphabetic) { "1" } else { "" };
        let per: TimeSpan = format!("{one}{}", per.trim()).parse().ok()?;
        Some(number(amount.trim())? / per.number())
    });
    per_second
        .ok_or_else(|| invalid(key, "is not a rate").with_help(format!("write it like {example}")))
}

/// A quantity that the model keeps as a plain number of seconds or bytes.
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
pub(super) type Drawn<T> = PlainOr<T, Distribution<T>>;

/// A distribution. Give exactly one of these keys.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct Distribution<T> {
    /// An exponential distribution with this mean.
    exponential: Option<T>,
    /// An even distribution between a lower and an upper bound.
    uniform: Option<Vec<T>>,
    /// A distribution that is mostly small but has a long tail, as the cost of queries does.
    lognormal: Option<Table<LogNormal<T>>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct LogNormal<T> {
    /// The mean of the quantity itself.
    mean: T,
    /// The standard deviation of the quantity's logarithm.
    sigma: f64,
}

/// Converts the quantity at `key`, which is zero if it is left out.
pub(super) fn amount<T: Unit>(key: &str, drawn: &Option<Drawn<T>>) -> Checked<Amount> {
    let Distribution { exponential, uniform, lognormal } = match drawn {
        None => return Ok(Amount::ZERO),
        Some(PlainOr::Plain(fixed)) => return Ok(Amount::Fixed(fixed.number())),
        Some(PlainOr::Table(distribution)) => distribution,
    };
    match (exponential, uniform.as_deref(), lognormal) {
        (Some(mean), None, None) => Ok(Amount::Exponential { mean: mean.number() }),
        (None, Some([min, max]), None) => {
            Ok(Amount::Uniform { min: min.number(), max: max.number() })
        }
        (None, Some(_), None) => Err(invalid("uniform", "takes two bounds")).under(key),
        (None, None, Some(keys)) => {
            Ok(Amount::LogNormal { mean: keys.mean.number(), sigma: keys.sigma })
        }
        _ => Err(invalid(key, "takes one of `exponential`, `uniform` and `lognormal`")),
    }
}

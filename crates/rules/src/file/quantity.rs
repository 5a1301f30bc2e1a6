//! Lengths of time and sizes, with their units.

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::time::Duration;

use serde::de::{self, Deserialize, Deserializer, Visitor};

use super::ConfigError;
use super::error::shortened;

/// A length of time such as `"1.5s"`, `"20m"`, `"1h30m"`, `"500 ms"` or `"2 days"`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TimeSpan(pub Duration);

impl TimeSpan {
    /// The longest: a hundred years.
    pub const MAX: Duration = Duration::from_secs(36_525 * 86_400);
}

impl FromStr for TimeSpan {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let shown = shortened(text);
        // In lower case, "5M" is minutes and not months.
        match humantime::parse_duration(&text.trim().to_lowercase()) {
            Ok(length) if length <= Self::MAX => Ok(Self(length)),
            Ok(_) => Err(ConfigError::new(format!("`{shown}` is over the limit of 100 years"))),
            Err(_) if text.trim().parse().is_ok_and(|n: f64| n > 0.0 && n.is_finite()) => {
                Err(ConfigError::new(format!("the time `{shown}` has no unit"))
                    .with_help(format!("for seconds, write \"{}s\"", shown.trim())))
            }
            Err(_) => Err(ConfigError::new(format!("`{shown}` is not a length of time")).with_help(
                r#"write it like "500ms", "1.5s", "20m", "1h30m" or "2d", with no sign or comma"#,
            )),
        }
    }
}

/// In a form that reads back exactly.
impl fmt::Display for TimeSpan {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        humantime::format_duration(self.0).fmt(f)
    }
}

/// A number of bytes such as `"200MB"` (powers of ten), `"1.5 GiB"` (powers of two) or `4096`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Size(pub u64);

impl Size {
    /// The largest: an exabyte.
    pub const MAX: u64 = 1_000_000_000_000_000_000;
}

impl FromStr for Size {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let shown = shortened(text);
        match text.trim().parse() {
            Ok(bytesize::ByteSize(bytes @ ..=Self::MAX)) => Ok(Self(bytes)),
            Ok(_) => Err(ConfigError::new(format!("`{shown}` is over the limit of 1 EB"))),
            Err(_) => Err(ConfigError::new(format!("`{shown}` is not a size"))
                .with_help(r#"write it like "512KB", "200MB" or "1.5GiB", with no sign or comma"#)),
        }
    }
}

/// Reads text, or a number as its text, so that the type's own message explains a missing unit.
struct QuantityVisitor<T>(&'static str, PhantomData<T>);

impl<T: FromStr<Err = ConfigError>> Visitor<'_> for QuantityVisitor<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        text.parse().map_err(ConfigError::into_serde)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<T, E> {
        self.visit_str(&number.to_string())
    }
}

impl<'de> Deserialize<'de> for TimeSpan {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor(r#"a time such as "90s""#, PhantomData))
    }
}

impl<'de> Deserialize<'de> for Size {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(QuantityVisitor(r#"a size such as "200MB""#, PhantomData))
    }
}

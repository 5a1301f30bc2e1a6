//! A stretch of the day that comes back every week.

use std::time::Duration;

use jiff::civil::{DateTime, Time};

use super::values::each;
use crate::file::{ConfigError, Word};

const DAY: Duration = Duration::from_secs(86_400);

/// Certain hours of certain days.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    /// The days on which the period begins. Bit 0 is Monday.
    days: u8,
    /// When the period begins, counted from midnight.
    from: Duration,
    /// The period lasts at most a day, and may reach into the next day.
    length: Duration,
}

impl Period {
    /// Whether a moment lies in the period, which includes its beginning but not its end.
    pub fn contains(&self, moment: DateTime) -> bool {
        let (time, today) = (since_midnight(moment.time()), moment.weekday());
        [(today, time), (today.previous(), time + DAY)].into_iter().any(|(day, time)| {
            self.days & (1 << day.to_monday_zero_offset()) != 0
                && (self.from..self.from + self.length).contains(&time)
        })
    }

    /// Returns how long after `moment` the result of [`Self::contains`] may next change.
    pub fn until_edge(&self, moment: DateTime) -> Duration {
        let time = since_midnight(moment.time());
        let after = |edge: Duration| match edge {
            edge if edge > time + DAY => edge - time - DAY,
            edge if edge > time => edge - time,
            edge => edge + DAY - time,
        };
        after(self.from).min(after(self.from + self.length))
    }

    pub(super) fn new(
        days: &[String],
        from: Option<Duration>,
        to: Option<Duration>,
    ) -> Result<Self, ConfigError> {
        let days: Vec<Days> = each("days", days, |word| Days::from_word(word))?;
        let days = days.iter().map(|days| days.0).reduce(|all, days| all | days).unwrap_or(0x7f);
        for (key, time) in [("from", from), ("to", to)] {
            if time.is_some_and(|time| time > DAY || time.subsec_nanos() > 0) {
                return Err(ConfigError::for_key(key, "is a whole second from 00:00 to 24:00"));
            }
        }
        let begin = from.unwrap_or(Duration::ZERO);
        let end = to.unwrap_or(DAY);
        if begin == end || begin == DAY {
            return Err(ConfigError::new("the period ends as it begins")
                .with_help(r#"a whole day is from "00:00" to "24:00""#)
                .under(if to.is_some() { "to" } else { "from" }));
        }
        let length = if begin < end { end - begin } else { end + DAY - begin };
        Ok(Self { days, from: begin, length })
    }
}

fn since_midnight(time: Time) -> Duration {
    time.duration_since(Time::midnight()).unsigned_abs()
}

#[derive(Clone, Copy, PartialEq)]
struct Days(u8);

impl Word for Days {
    const WHAT: &str = "day";
    #[rustfmt::skip]
    const WORDS: &[(&str, Self)] = &[
        ("mon", Self(1)), ("tue", Self(2)), ("wed", Self(4)), ("thu", Self(8)),
        ("fri", Self(16)), ("sat", Self(32)), ("sun", Self(64)),
        ("monday", Self(1)), ("tuesday", Self(2)), ("wednesday", Self(4)), ("thursday", Self(8)),
        ("friday", Self(16)), ("saturday", Self(32)), ("sunday", Self(64)),
        ("weekdays", Self(31)), ("weekend", Self(96)),
    ];
}

#[cfg(feature = "serde")]
pub(super) mod written {
    use serde::{Deserializer, Serializer};

    use super::{DAY, Duration, Time, since_midnight};
    use crate::file::ConfigError;
    use crate::file::text::to_serde;
    use crate::form::{Deserialize, PlainOr, Serialize, form};

    #[cfg(feature = "toml")]
    type BareTime = toml::value::Datetime;
    #[cfg(not(feature = "toml"))]
    type BareTime = String;

    /// The time since midnight, written `"06:00"`, `"6:30 pm"`, `"24:00"` or as a TOML time.
    pub(crate) struct TimeOfDay(Duration);

    form!([] TimeOfDay => Duration, Self, |time| time.0);

    impl<'de> Deserialize<'de> for TimeOfDay {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            let written = match PlainOr::<String, BareTime>::deserialize(deserializer)? {
                PlainOr::Plain(text) => text,
                PlainOr::Table(time) => time.to_string(),
            };
            let text = written.replace(' ', "");
            if ["24:00", "24:00:00"].contains(&&*text) {
                return Ok(Self(DAY));
            }
            let forms = ["%H:%M", "%H:%M:%S", "%I%p", "%I:%M%p", "%I:%M:%S%p"];
            let time = forms.iter().find_map(|form| Time::strptime(form, &text).ok());
            time.map(|time| Self(since_midnight(time))).ok_or_else(|| {
                let shown = crate::file::shortened(&written);
                let error = ConfigError::new(format!("`{shown}` is not a time of day"));
                to_serde(error.with_help(r#"write it like "06:00", "18:30:15" or "6:30 pm""#))
            })
        }
    }

    impl Serialize for TimeOfDay {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            let seconds = self.0.as_secs();
            let text =
                format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            serializer.serialize_str(text.strip_suffix(":00").unwrap_or(&text))
        }
    }

    crate::file::shape::inline_schema!([] TimeOfDay, |_| schemars::json_schema!({
        // Some editors accept a bare TOML time only under its format.
        "anyOf": [{ "type": "string" }, { "type": "string", "format": "time-local" }],
        "examples": ["06:00", "18:30"],
    }));
}

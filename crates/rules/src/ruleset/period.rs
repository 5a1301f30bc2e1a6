//! A stretch of the day that comes back every week.

use std::time::Duration;

use jiff::civil::{DateTime, Time};
use serde::de::{Deserialize, Deserializer};

use super::names::{List, values};
use crate::file::{ConfigError, PlainOr, Spanned, Word, shortened};

const DAY: Duration = Duration::from_secs(86_400);

/// Certain hours of certain days.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Period {
    /// The days on which it begins: bit 0 is Monday.
    days: u8,
    /// From midnight.
    from: Duration,
    /// At most a day. It may reach into the next day.
    length: Duration,
}

impl Period {
    /// Whether a moment lies in it. Its beginning does, and its end does not.
    pub fn contains(&self, moment: DateTime) -> bool {
        let (time, today) = (since_midnight(moment.time()), moment.weekday());
        [(today, time), (today.previous(), time + DAY)].into_iter().any(|(day, time)| {
            self.days & (1 << day.to_monday_zero_offset()) != 0
                && (self.from..self.from + self.length).contains(&time)
        })
    }

    /// How long after `moment` [`Self::contains`] may next change.
    pub fn until_edge(&self, moment: DateTime) -> Duration {
        let time = since_midnight(moment.time());
        let after = |edge: Duration| match edge {
            edge if edge > time + DAY => edge - time - DAY,
            edge if edge > time => edge - time,
            edge => edge + DAY - time,
        };
        after(self.from).min(after(self.from + self.length))
    }

    pub(super) fn compile(
        days: Option<&List>,
        from: Option<&Spanned<TimeOfDay>>,
        to: Option<&Spanned<TimeOfDay>>,
    ) -> Result<Self, ConfigError> {
        let named = |word: &Spanned<String>| Days::from_word(word).map_err(|m| m.at(word.span()));
        let days = match days {
            Some(list) => values("days", list, named)?.iter().fold(0, |all, days| all | days.0),
            None => 0x7f,
        };
        let (begin, end) = (from.map_or(Duration::ZERO, |t| t.0), to.map_or(DAY, |t| t.0));
        match to.or(from) {
            Some(written) if begin == end || begin == DAY => Err(written
                .error("the period ends as it begins")
                .with_help(r#"a whole day is from "00:00" to "24:00""#)),
            _ if begin < end => Ok(Self { days, from: begin, length: end - begin }),
            _ => Ok(Self { days, from: begin, length: end + DAY - begin }),
        }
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

/// The time since midnight, written `"06:00"`, `"6:30 pm"`, `"24:00"` or as a TOML time.
#[derive(Debug, Clone, Copy)]
pub(super) struct TimeOfDay(Duration);

impl<'de> Deserialize<'de> for TimeOfDay {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = match PlainOr::<String, toml::value::Datetime>::deserialize(deserializer)? {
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
            ConfigError::new(format!("`{}` is not a time of day", shortened(&written)))
                .with_help(r#"write it like "06:00", "18:30:15" or "6:30 pm""#)
                .into_serde()
        })
    }
}

#[cfg(feature = "schema")]
crate::file::inline_schema!([] TimeOfDay, |_| {
    schemars::json_schema!({
        // Some editors take a bare TOML time only under its format.
        "anyOf": [{ "type": "string" }, { "type": "string", "format": "time-local" }],
        "examples": ["06:00", "18:30"],
    })
});

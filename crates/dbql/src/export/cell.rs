//! Reading a row's cells as text, numbers and times.

mod conventions;
mod moment;
mod number;

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::{Date, Time};

pub(super) use conventions::Conventions;
pub(super) use moment::Moment;
pub(super) use number::Number;

use super::error::{Fault, quote};
use super::file::header::Header;
use crate::text::escape::means_null;
use crate::{Column, Timestamp, from_csv_text};
use conventions::Reading;

/// Timestamps may run backwards by less than this, as those from two nodes' clocks do.
const CLOCK_SKEW: Duration = Duration::from_millis(100);

/// A cell's value, NULL, or why it is neither.
pub(super) type Cell<T> = Result<Option<T>, Fault>;

/// A field without its padding, its quotes, and the padding inside them.
#[inline(always)]
pub(super) fn unquote(field: &[u8]) -> &[u8] {
    match field {
        [] | [b'#'..=b'~'] | [b'#'..=b'<' | b'>'..=b'~', .., b'!'..=b'~'] => field,
        _ => match field.trim_ascii() {
            // `="123"` is how people keep a spreadsheet from rounding an id.
            [b'"', inner @ .., b'"'] | [b'=', b'"', inner @ .., b'"'] => inner.trim_ascii(),
            bare => bare,
        },
    }
}

pub(super) struct Row<'a> {
    pub header: &'a Header,
    pub fields: &'a [&'a [u8]],
    pub line: u64,
    /// What the file has shown so far, this row included.
    pub conventions: Conventions,
    /// The first of its values that still has two readings.
    pub doubt: Option<Fault>,
}

impl<'a> Row<'a> {
    /// The field as it stands in the file: empty if the column is missing.
    #[inline(always)]
    pub(super) fn field(&self, column: Column) -> &'a [u8] {
        self.fields.get(self.header.positions[column as usize]).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn value(&self, column: Column) -> Option<&'a [u8]> {
        let value = unquote(self.fields.get(self.header.positions[column as usize])?);
        (!value.is_empty() && !means_null(value)).then_some(value)
    }

    /// A fault that shows the cell, followed by `problem`.
    #[cold]
    pub(super) fn fault(&self, column: Column, problem: &str) -> Fault {
        Fault::new(column, format!("{} {problem}", quote(unquote(self.field(column)))))
    }

    /// A cell that may not be NULL.
    #[inline(always)]
    pub(super) fn required<T>(
        &mut self,
        column: Column,
        read: impl FnOnce(&mut Self, Column) -> Cell<T>,
    ) -> Result<T, Fault> {
        read(self, column)?.ok_or_else(|| {
            let lack = if self.header.columns.contains(column) {
                "it is NULL"
            } else {
                "the file has no such column"
            };
            Fault::new(column, format!("the row needs a value here, but {lack}"))
        })
    }

    pub(super) fn text(&self, column: Column) -> Cell<Arc<str>> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let not_utf8 = |_| {
            self.fault(
                column,
                "is not UTF-8: name the file's encoding, as in `--encoding windows-1252`",
            )
        };
        // Some fixed-width exports pad with NULs.
        let text = from_csv_text(str::from_utf8(value).map_err(not_utf8)?.trim_end_matches('\0'));
        let quoted = self.field(column).trim_ascii_start().starts_with(b"\"");
        Ok(Some(if quoted && text.contains('"') {
            text.replace("\"\"", "\"").into()
        } else {
            text.into()
        }))
    }

    /// The meaning of the first word that the cell is, in any letter case.
    #[inline(always)]
    pub(super) fn one_of<T: Copy>(
        &self,
        column: Column,
        words: &[(&str, T)],
        otherwise: &str,
    ) -> Cell<T> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let word = words.iter().find(|(word, _)| value.eq_ignore_ascii_case(word.as_bytes()));
        word.map(|&(_, meaning)| Some(meaning)).ok_or_else(|| self.fault(column, otherwise))
    }

    #[inline(always)]
    pub(super) fn flag(&self, column: Column) -> Cell<bool> {
        #[rustfmt::skip]
        const WORDS: [(&str, bool); 10] = [
            ("t", true), ("y", true), ("1", true), ("true", true), ("yes", true),
            ("f", false), ("n", false), ("0", false), ("false", false), ("no", false),
        ];
        self.one_of(column, &WORDS, "is not a flag such as T or F")
    }

    #[inline(always)]
    pub(super) fn number(&mut self, column: Column) -> Cell<Number> {
        self.value(column).map(|value| self.read_number(column, value, false)).transpose()
    }

    #[inline(always)]
    pub(super) fn whole<T: TryFrom<u64>>(&mut self, column: Column) -> Cell<T> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let whole = self
            .read_number(column, value, true)?
            .scaled(0)
            .and_then(|whole| whole.try_into().ok());
        whole.map(Some).ok_or_else(|| self.fault(column, "is too large"))
    }

    /// A whole number of which every digit matters.
    #[inline(always)]
    pub(super) fn id(&mut self, column: Column) -> Cell<u64> {
        let Some(value) = self.value(column) else { return Ok(None) };
        // A leading apostrophe is another way to keep a spreadsheet from rounding it.
        let number = self.read_number(column, value.strip_prefix(b"'").unwrap_or(value), true)?;
        match number.scaled(0) {
            None => Err(self.fault(column, "is too large")),
            Some(id) if id >= 100_000_000_000 && number.is_rounded() => Err(self.fault(
                column,
                "has lost its last digits, as ids do in a spreadsheet: export the column as text, or delete it",
            )),
            id => Ok(id),
        }
    }

    /// A time in units of 10^`power` seconds.
    #[inline(always)]
    pub(super) fn duration(&mut self, column: Column, power: i32) -> Cell<Duration> {
        let Some(number) = self.number(column)? else { return Ok(None) };
        number
            .scaled(9 + power)
            .map(|nanos| Some(Duration::from_nanos(nanos)))
            .ok_or_else(|| self.fault(column, "is too large"))
    }

    #[inline(always)]
    pub(super) fn kibibytes(&mut self, column: Column) -> Cell<u64> {
        let Some(number) = self.number(column)? else { return Ok(None) };
        let fine = number
            .scaled(4)
            .and_then(|fine| fine.checked_mul(1024)?.checked_add(5000))
            .map(|fine| fine / 10_000);
        let bytes = fine.or_else(|| number.times(1024));
        bytes.map(Some).ok_or_else(|| self.fault(column, "is too large"))
    }

    #[inline(always)]
    fn read_number(&mut self, column: Column, value: &[u8], whole: bool) -> Result<Number, Fault> {
        match Number::plain(value) {
            Some((number, false)) => Ok(number),
            Some((number, true)) if !whole && self.conventions.uses_point() => Ok(number),
            _ => self.read_marked_number(column, value, whole),
        }
    }

    fn read_marked_number(
        &mut self,
        column: Column,
        value: &[u8],
        whole: bool,
    ) -> Result<Number, Fault> {
        let readings =
            [(b'.', b','), (b',', b'.')].map(|(mark, group)| Number::parse(value, mark, group));
        match self
            .conventions
            .marks
            .choose(readings.map(|number| number.filter(|number| !whole || number.is_whole())))
        {
            Reading::Sure(number) => Ok(number),
            Reading::Guess(number) if self.conventions.trust_points && !value.contains(&b',') => {
                Ok(number)
            }
            Reading::Guess(number) => {
                let problem = "may have a fraction or group thousands, and no other number in the file tells which: \
                               give `--decimal-mark point` or `--decimal-mark comma`";
                self.doubt = self.doubt.take().or_else(|| Some(self.fault(column, problem)));
                Ok(number)
            }
            Reading::Contrary => {
                Err(self
                    .fault(column, "does not fit the file's decimal mark (see `--decimal-mark`)"))
            }
            Reading::None if readings.iter().any(Option::is_some) => {
                Err(self.fault(column, "is not a whole number"))
            }
            Reading::None if value.starts_with(b"-") => {
                Err(self.fault(column, "is not a number of zero or more"))
            }
            Reading::None => Err(self.fault(column, "is not a number")),
        }
    }

    #[inline(always)]
    pub(super) fn moment(&mut self, column: Column) -> Cell<Moment> {
        let Some(value) = self.value(column) else { return Ok(None) };
        Moment::plain(value).map_or_else(|| self.read_moment(column, value), Ok).map(Some)
    }

    fn read_moment(&mut self, column: Column, value: &[u8]) -> Result<Moment, Fault> {
        let parts = moment::date(value)
            .and_then(|(dates, rest)| Some((dates, moment::time_after_date(rest)?)));
        let (dates, (time, zone)) = parts.ok_or_else(|| {
            self.fault(column, "is not a timestamp such as 2024-01-31 09:30:00.25")
        })?;
        Ok(Moment { local: self.choose_date(column, dates)?.to_datetime(time), zone })
    }

    /// The time from `earlier` to `later`, which is the moment in `column`.
    #[inline(always)]
    pub(super) fn elapsed(
        &self,
        column: Column,
        earlier: Moment,
        later: Moment,
    ) -> Result<Duration, Fault> {
        match later.since(earlier) {
            passed if !passed.is_negative() => Ok(passed.unsigned_abs()),
            passed if passed.unsigned_abs() < CLOCK_SKEW => Ok(Duration::ZERO),
            _ => Err(self.fault(
                column,
                &format!("is before {}, which it should follow", Timestamp(earlier.local)),
            )),
        }
    }

    /// A date, with any time after it ignored.
    pub(super) fn date(&mut self, column: Column) -> Cell<Date> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let dates = moment::date(value)
            .filter(|(_, rest)| rest.is_empty() || moment::time_after_date(rest).is_some());
        let (dates, _) =
            dates.ok_or_else(|| self.fault(column, "is not a date such as 2024-01-31"))?;
        self.choose_date(column, dates).map(Some)
    }

    pub(super) fn time_of_day(&mut self, column: Column) -> Cell<Time> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let time = match moment::time(value) {
            Some((time, _)) => Some(time),
            None => self
                .number(column)
                .ok()
                .flatten()
                .and_then(|number| moment::packed_time(number.scaled(9)?)),
        };
        time.map(Some).ok_or_else(|| self.fault(column, "is not a time such as 09:30:00"))
    }

    fn choose_date(&mut self, column: Column, dates: moment::Dates) -> Result<Date, Fault> {
        let reading = match dates {
            moment::Dates::One(date) => return Ok(date),
            moment::Dates::Dotted([date, ..]) if !self.conventions.orders.is_given() => {
                date.map_or(Reading::None, Reading::Sure)
            }
            moment::Dates::Dotted(dates) | moment::Dates::ByOrder(dates) => {
                self.conventions.orders.choose(dates)
            }
        };
        match reading {
            Reading::Sure(date) => Ok(date),
            Reading::Guess(date) => {
                let problem = "does not tell day from month, and no other date in the file does: \
                               give `--date-order` with `dmy`, `mdy` or `ymd`";
                self.doubt = self.doubt.take().or_else(|| Some(self.fault(column, problem)));
                Ok(date)
            }
            Reading::Contrary => Err(self.fault(
                column,
                "does not fit the file's order of day and month (see `--date-order`)",
            )),
            Reading::None => Err(self.fault(column, "has a date that does not exist")),
        }
    }
}

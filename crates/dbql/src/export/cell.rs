//! Reads a row's cells as text, numbers and times.

mod conventions;
mod moment;
mod number;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;
use jiff::civil::{Date, Time};

pub(super) use conventions::Conventions;
pub(super) use moment::Moment;

use super::error::{Fault, quote};
use super::header::Header;
use super::options::Remedy;
use super::split::unquote;
use crate::text::means_null;
use crate::{Column, Failure, NameAndId, Object, Origin, Statement, Timestamp, from_csv_text};
use conventions::Reading;
use moment::Dates;
use number::Number;

/// Timestamps may run backwards by less than this, because two nodes' clocks differ.
const CLOCK_SKEW: Duration = Duration::from_millis(100);
/// A full cache is emptied, so that a column that never repeats is not kept in memory twice.
const CACHED_VALUES: usize = 1 << 17;

/// The result of reading a cell: a value, `None` for NULL, or a fault.
pub(super) type Cell<T> = Result<Option<T>, Fault>;

/// A row of a text file, whose cells are read by column.
pub(super) struct Row<'a> {
    pub header: &'a Header,
    pub fields: &'a [&'a [u8]],
    pub line: u64,
    /// What the file has shown so far, this row included.
    pub conventions: Conventions,
    /// The first of the row's values that still has two readings.
    pub doubt: Option<Fault>,
}

impl<'a> Row<'a> {
    /// Returns the field as it stands in the file. It is empty if the column is missing.
    #[inline(always)]
    pub(super) fn field(&self, column: Column) -> &'a [u8] {
        self.fields.get(self.header.indexes[column as usize]).copied().unwrap_or_default()
    }

    #[inline(always)]
    fn value(&self, column: Column) -> Option<&'a [u8]> {
        let value = unquote(self.fields.get(self.header.indexes[column as usize])?);
        (!value.is_empty() && !means_null(value)).then_some(value)
    }

    /// Makes a fault that quotes the cell, followed by `problem`.
    #[cold]
    pub(super) fn fault(&self, column: Column, problem: &str) -> Fault {
        Fault::new(column, format!("{} {problem}", quote(unquote(self.field(column)))))
    }

    #[inline(always)]
    pub(super) fn required<T>(
        &mut self,
        column: Column,
        read: impl FnOnce(&mut Self, Column) -> Cell<T>,
    ) -> Result<T, Fault> {
        read(self, column)?.ok_or_else(|| {
            let is_null = self.header.columns.contains(column);
            let lack = if is_null { "it is NULL" } else { "the file has no such column" };
            Fault::new(column, format!("the row needs a value here, but {lack}"))
        })
    }

    #[inline(always)]
    fn or_too_large<T>(&self, column: Column, value: Option<T>) -> Cell<T> {
        value.map(Some).ok_or_else(|| self.fault(column, "is too large"))
    }

    /// Remembers that a cell has two readings, unless an earlier cell of the row has too.
    fn doubt(&mut self, column: Column, problem: &str, remedy: Remedy) {
        if self.doubt.is_none() {
            self.doubt = Some(self.fault(column, problem).with_remedy(remedy));
        }
    }

    pub(super) fn text(&mut self, column: Column) -> Cell<Arc<str>> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let not_utf8 = |_| self.fault(column, "is not UTF-8").with_remedy(Remedy::Encoding);
        // Some fixed-width exports pad with NULs.
        let text = from_csv_text(str::from_utf8(value).map_err(not_utf8)?.trim_end_matches('\0'));
        if self.field(column).trim_ascii_start().starts_with(b"\"") && text.contains('"') {
            return Ok(Some(text.replace("\"\"", "\"").into()));
        }
        Ok(Some(text.into()))
    }

    /// Returns the meaning of the word that the cell contains, in any letter case.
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
        let whole = self.read_number(column, value, true)?.scaled(0);
        self.or_too_large(column, whole.and_then(|whole| whole.try_into().ok()))
    }

    /// Reads a whole number of which every digit matters.
    #[inline(always)]
    pub(super) fn id(&mut self, column: Column) -> Cell<u64> {
        let Some(value) = self.value(column) else { return Ok(None) };
        // A leading apostrophe is another way to keep a spreadsheet from rounding it.
        let number = self.read_number(column, value.strip_prefix(b"'").unwrap_or(value), true)?;
        let id = self.or_too_large(column, number.scaled(0))?;
        if id >= Some(100_000_000_000) && number.is_rounded() {
            let problem = "has lost its last digits, as ids do in a spreadsheet; export the column \
                           as text, or delete it";
            return Err(self.fault(column, problem));
        }
        Ok(id)
    }

    /// Reads a time in units of 10^`power` seconds.
    #[inline(always)]
    pub(super) fn duration(&mut self, column: Column, power: i32) -> Cell<Duration> {
        let Some(number) = self.number(column)? else { return Ok(None) };
        self.or_too_large(column, number.scaled(9 + power).map(Duration::from_nanos))
    }

    /// Reads a size in KiB, and returns it in bytes.
    #[inline(always)]
    pub(super) fn kibibytes(&mut self, column: Column) -> Cell<u64> {
        let Some(number) = self.number(column)? else { return Ok(None) };
        let fine = number.scaled(4).and_then(|fine| fine.checked_mul(1024)?.checked_add(5000));
        let coarse = || u64::try_from((number.to_float() * 1024.0).round() as u128).ok();
        self.or_too_large(column, fine.map(|fine| fine / 10_000).or_else(coarse))
    }

    #[inline(always)]
    fn read_number(&mut self, column: Column, value: &[u8], whole: bool) -> Result<Number, Fault> {
        match Number::plain(value) {
            Some((number, false)) => Ok(number),
            Some((number, true)) if !whole && self.conventions.uses_point() => Ok(number),
            _ => self.read_marked(column, value, whole),
        }
    }

    /// Reads a number whose meaning may depend on the file's decimal mark.
    fn read_marked(&mut self, column: Column, value: &[u8], whole: bool) -> Result<Number, Fault> {
        let readings = [Number::parse(value, b'.', b','), Number::parse(value, b',', b'.')];
        let allowed = readings.map(|number| number.filter(|number| !whole || number.is_whole()));
        let problem = match self.conventions.marks.choose(allowed) {
            Reading::Sure(number) => return Ok(number),
            Reading::Guess(number) => {
                if !self.conventions.trust_points || value.contains(&b',') {
                    let problem = "may have a fraction or group thousands, and no other number in \
                                   the file tells which";
                    self.doubt(column, problem, Remedy::DecimalMark);
                }
                return Ok(number);
            }
            Reading::Contrary => {
                let fault = self.fault(column, "does not fit the file's decimal mark");
                return Err(fault.with_remedy(Remedy::DecimalMark));
            }
            Reading::None if readings.iter().any(Option::is_some) => "is not a whole number",
            Reading::None if value.starts_with(b"-") => "is not a number of zero or more",
            Reading::None => "is not a number",
        };
        Err(self.fault(column, problem))
    }

    #[inline(always)]
    pub(super) fn moment(&mut self, column: Column) -> Cell<Moment> {
        let Some(value) = self.value(column) else { return Ok(None) };
        Moment::plain(value).map_or_else(|| self.read_moment(column, value), Ok).map(Some)
    }

    fn read_moment(&mut self, column: Column, value: &[u8]) -> Result<Moment, Fault> {
        let invalid = || self.fault(column, "is not a timestamp such as 2024-01-31 09:30:00.25");
        let (dates, rest) = moment::date(value).ok_or_else(invalid)?;
        let (time, zone) = moment::time_after_date(rest).ok_or_else(invalid)?;
        Ok(Moment { local: self.choose_date(column, dates)?.to_datetime(time), zone })
    }

    /// Returns the length of a span of time, whose end is the moment in `column`.
    #[inline(always)]
    pub(super) fn elapsed(&self, column: Column, span: Range<Moment>) -> Result<Duration, Fault> {
        match span.end.since(span.start) {
            passed if !passed.is_negative() => Ok(passed.unsigned_abs()),
            passed if passed.unsigned_abs() < CLOCK_SKEW => Ok(Duration::ZERO),
            _ => {
                let start = Timestamp(span.start.local);
                Err(self.fault(column, &format!("is before {start}, which it should follow")))
            }
        }
    }

    /// Reads a date, and ignores any time after it.
    pub(super) fn date(&mut self, column: Column) -> Cell<Date> {
        let Some(value) = self.value(column) else { return Ok(None) };
        match moment::date(value) {
            Some((dates, rest)) if rest.is_empty() || moment::time_after_date(rest).is_some() => {
                self.choose_date(column, dates).map(Some)
            }
            _ => Err(self.fault(column, "is not a date such as 2024-01-31")),
        }
    }

    pub(super) fn time_of_day(&mut self, column: Column) -> Cell<Time> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let packed = || moment::packed_time(self.number(column).ok()??.scaled(9)?);
        let time = moment::time(value).map(|(time, _)| time).or_else(packed);
        time.map(Some).ok_or_else(|| self.fault(column, "is not a time such as 09:30:00"))
    }

    fn choose_date(&mut self, column: Column, dates: Dates) -> Result<Date, Fault> {
        let reading = match dates {
            Dates::One(date) => return Ok(date),
            Dates::Dotted([date, ..]) if !self.conventions.orders.is_given => {
                date.map_or(Reading::None, Reading::Sure)
            }
            Dates::Dotted(dates) | Dates::ByOrder(dates) => self.conventions.orders.choose(dates),
        };
        match reading {
            Reading::Sure(date) => Ok(date),
            Reading::Guess(date) => {
                let problem = "does not tell day from month, and no other date in the file does";
                self.doubt(column, problem, Remedy::DateOrder);
                Ok(date)
            }
            Reading::Contrary => {
                let fault = self.fault(column, "does not fit the file's order of day and month");
                Err(fault.with_remedy(Remedy::DateOrder))
            }
            Reading::None => Err(self.fault(column, "has a date that does not exist")),
        }
    }
}

/// What a thread remembers from row to row, so that it reads and stores a repeated value once.
#[derive(Default)]
pub(super) struct Cache {
    pub origins: ValueCache<Arc<Origin>>,
    /// Query bands, or the names of steps.
    pub texts: ValueCache<Option<Arc<str>>>,
    pub statements: ValueCache<Option<Arc<Statement>>>,
    pub workloads: ValueCache<[Option<Arc<NameAndId>>; 3]>,
    pub failures: ValueCache<Option<Arc<Failure>>>,
    pub objects: ValueCache<Option<Object>>,
}

/// Values that were read from earlier rows, keyed by the bytes of their fields.
#[derive(Default)]
pub(super) struct ValueCache<T> {
    values: HashMap<Box<[u8]>, T>,
    key: Vec<u8>,
}

impl<T: Clone> ValueCache<T> {
    /// Returns what `read` gives for the row. Its result may depend only on these `columns`.
    #[inline]
    pub(super) fn get(
        &mut self,
        row: &mut Row<'_>,
        columns: &[Column],
        read: impl FnOnce(&mut Row<'_>) -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        self.key.clear();
        // Some C libraries compare empty, unallocated slices a hundred times more slowly.
        self.key.push(0);
        for &column in columns {
            let field = row.field(column);
            if !field.is_empty() {
                let tag = (field.len() as u32) << 7 | column as u32;
                self.key.extend_from_slice(&tag.to_le_bytes());
                self.key.extend_from_slice(field);
            }
        }
        if let Some(value) = self.values.get(&self.key[..]) {
            return Ok(value.clone());
        }
        let value = read(row)?;
        if self.values.len() == CACHED_VALUES {
            self.values.clear();
        }
        if row.doubt.is_none() {
            self.values.insert(self.key[..].into(), value.clone());
        }
        Ok(value)
    }
}

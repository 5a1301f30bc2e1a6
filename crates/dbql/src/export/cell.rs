//! Reads a row's cells as text, numbers and times.

mod cache;
mod conventions;
mod moment;
mod number;
mod times;
mod written_time;
mod zone;

use std::sync::Arc;
use std::time::Duration;

use jiff::SignedDuration;

pub(super) use cache::{Cache, ROWS_AHEAD};
pub(super) use conventions::Conventions;
pub(super) use moment::Moment;
pub use written_time::WrittenTime;
pub(super) use zone::{SharedName, minutes};

use super::error::{Fault, quote};
use super::header::Header;
use super::json;
use super::map::Unit;
use super::note::Flaw;
use super::options::Remedy;
use super::split::unquote;
use super::unique::id_for_text;
use crate::text::means_null;
use crate::{Column, from_csv_text};
use conventions::Reading;
use number::Number;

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
    /// The cells that were not taken as they stand.
    pub flaws: Vec<(Column, Flaw)>,
}

/// The id of a request or a session.
pub(super) enum Id {
    Number(u64),
    Text(Arc<str>),
}

impl<'a> Row<'a> {
    #[inline(always)]
    pub(super) fn new(
        header: &'a Header,
        fields: &'a [&'a [u8]],
        line: u64,
        conventions: Conventions,
    ) -> Self {
        Self { header, fields, line, conventions, doubt: None, flaws: Vec::new() }
    }

    /// Returns the field as it stands in the file. It is empty if the column is missing.
    #[inline(always)]
    pub(super) fn field(&self, column: Column) -> &'a [u8] {
        self.header.field(self.fields, column)
    }

    #[inline(always)]
    pub(super) fn value(&self, column: Column) -> Option<&'a [u8]> {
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
            let lack = match self.value(column) {
                Some(_) => "it was too wide for its format",
                None if self.header.columns.contains(column) => "it is NULL",
                None => "the file has no such column",
            };
            Fault::new(column, format!("the row needs a value here, but {lack}"))
        })
    }

    #[inline(always)]
    fn or_too_large<T>(&self, column: Column, value: Option<T>) -> Cell<T> {
        value.map(Some).ok_or_else(|| self.fault(column, "is too large"))
    }

    /// Notes that a cell counts as NULL.
    #[cold]
    pub(super) fn lose<T>(&mut self, column: Column, flaw: Flaw) -> Option<T> {
        self.flaws.push((column, flaw));
        None
    }

    /// Reads a measurement for which Teradata's counters sometimes give nonsense. A number that is
    /// negative or too large then costs only its cell.
    #[inline(always)]
    pub(super) fn measured<T>(
        &mut self,
        column: Column,
        read: impl FnOnce(&mut Self, Column) -> Cell<T>,
    ) -> Cell<T> {
        if self.field(column).is_empty() {
            return Ok(None);
        }
        match read(self, column) {
            Err(fault) if self.is_out_of_range(column, &fault) => {
                Ok(self.lose(column, Flaw::Absurd))
            }
            read => read,
        }
    }

    /// Returns whether a cell that has this fault is a number all the same.
    #[cold]
    fn is_out_of_range(&self, column: Column, fault: &Fault) -> bool {
        let value = self.value(column).unwrap_or_default();
        let digits = value.strip_prefix(b"-").unwrap_or(value);
        Number::readings(digits).iter().any(Option::is_some) && !fault.has_remedy()
    }

    /// Remembers that a cell has two readings, unless an earlier cell of the row has too.
    fn doubt(&mut self, column: Column, problem: &str, remedy: Remedy) {
        if self.doubt.is_none() {
            self.doubt = Some(self.fault(column, problem).with_remedy(remedy));
        }
    }

    pub(super) fn text(&mut self, column: Column) -> Cell<Arc<str>> {
        let field = self.field(column).trim_ascii();
        if self.header.syntax.is_typed()
            && let Some(text) = json::text(field)
        {
            // Another database may pad its names.
            let text = if self.header.mapping().is_some() { text.trim() } else { &text };
            return Ok((!text.is_empty()).then(|| text.into()));
        }
        let Some(value) = self.value(column) else { return Ok(None) };
        let not_utf8 = |_| self.fault(column, "is not UTF-8").with_remedy(Remedy::Encoding);
        // Some fixed-width exports pad with NULs.
        let text = from_csv_text(str::from_utf8(value).map_err(not_utf8)?.trim_end_matches('\0'));
        if !field.starts_with(b"\"") || !text.contains(['"', '\\']) {
            return Ok(Some(text.into()));
        }
        if self.conventions.backslashes {
            return Ok(Some(without_backslashes(text).into()));
        }
        if !self.conventions.is_settled && (text.contains("\\\\") || text.contains("\\\"")) {
            // A later row may show that these are escapes. No error ever shows this doubt.
            self.doubt.get_or_insert_with(|| "".into());
        }
        Ok(Some(text.replace("\"\"", "\"").into()))
    }

    /// Returns the meaning of the word that the cell contains, in any letter case.
    #[inline(always)]
    pub(super) fn one_of<T: Copy>(
        &self,
        column: Column,
        words: &[(impl AsRef<str>, T)],
        otherwise: &str,
    ) -> Cell<T> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let word =
            words.iter().find(|(word, _)| value.eq_ignore_ascii_case(word.as_ref().as_bytes()));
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
        let Some(value) = self.value(column) else { return Ok(None) };
        self.number_or_asterisks(column, value, false)
    }

    #[inline(always)]
    pub(super) fn whole<T: TryFrom<u64>>(&mut self, column: Column) -> Cell<T> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let Some(number) = self.number_or_asterisks(column, value, true)? else { return Ok(None) };
        self.or_too_large(column, number.scaled(0).and_then(|whole| whole.try_into().ok()))
    }

    /// Reads an id as a number, of which every digit matters, or else as text.
    #[inline(always)]
    pub(super) fn number_or_text(&mut self, column: Column) -> Cell<Id> {
        let Some(value) = self.value(column) else { return Ok(None) };
        match Number::plain(value) {
            Some((number, false)) => Ok(number.scaled(0).map(Id::Number)),
            _ => self.read_id(column, value),
        }
    }

    fn read_id(&mut self, column: Column, value: &[u8]) -> Cell<Id> {
        // A leading apostrophe is another way to keep a spreadsheet from rounding it.
        let value = value.strip_prefix(b"'").unwrap_or(value);
        // Only a mark or a sign tells `3.07E+17` from a hexadecimal id such as `307e17`.
        let is_word = value.iter().all(u8::is_ascii_alphanumeric);
        if is_word && value.iter().any(u8::is_ascii_alphabetic) {
            return Ok(self.text(column)?.map(Id::Text));
        }
        let before = self.conventions;
        let number = self.number_or_asterisks(column, value, true);
        match number.map(|number| number.map(|number| (number, number.scaled(0)))) {
            Ok(None) => Ok(None),
            Ok(Some((number, Some(100_000_000_000..)))) if number.is_rounded() => {
                let problem = "has lost its last digits, as ids do in a spreadsheet; export the \
                               column as text, or delete it";
                Err(self.fault(column, problem))
            }
            Ok(Some((_, Some(id)))) => Ok(Some(Id::Number(id))),
            Ok(Some((_, None))) | Err(_) => {
                self.conventions = before;
                Ok(self.text(column)?.map(Id::Text))
            }
        }
    }

    /// Reads an id. One that is text gives the number that stands for that text.
    #[inline(always)]
    pub(super) fn id(&mut self, column: Column) -> Cell<u64> {
        Ok(self.number_or_text(column)?.map(|id| match id {
            Id::Number(number) => number,
            Id::Text(text) => id_for_text(&text),
        }))
    }

    /// Reads a time in units of 10^`power` seconds, unless a column map gives another unit.
    #[inline(always)]
    pub(super) fn duration(&mut self, column: Column, power: i32) -> Cell<Duration> {
        let Some(nanos) = self.nanos(column, power)? else { return Ok(None) };
        self.or_too_large(column, nanos.map(Duration::from_nanos))
    }

    /// Works like [`duration`](Self::duration). The inner `None` means a time that is too large.
    #[inline(always)]
    pub(super) fn nanos(&mut self, column: Column, power: i32) -> Cell<Option<u64>> {
        let Some(value) = self.value(column) else { return Ok(None) };
        let Some(Unit::Time { power, factor }) = self.header.units[column as usize] else {
            let number = self.number_or_asterisks(column, value, false)?;
            return Ok(number.map(|number| number.scaled(9 + power)));
        };
        match self.number_or_asterisks(column, value, false) {
            Ok(number) => {
                let nanos = |number: Number| number.scaled(9 + i32::from(power));
                Ok(number.map(|number| nanos(number)?.checked_mul(factor.into())))
            }
            // A time such as `PT1.5S` or `250ms` has its own unit.
            Err(fault) => match str::from_utf8(value).map(str::parse::<SignedDuration>) {
                Ok(Ok(time)) if !time.is_negative() => Ok(Some(time.as_nanos().try_into().ok())),
                _ => Err(fault),
            },
        }
    }

    /// Reads a size in units of 2^`power` bytes, unless a column map gives another unit.
    #[inline(always)]
    pub(super) fn bytes(&mut self, column: Column, power: u8) -> Cell<u64> {
        let unit = match self.header.units[column as usize] {
            Some(Unit::Size { power }) => 1 << power,
            None if power == 0 => return self.whole(column),
            _ => 1 << power,
        };
        let Some(number) = self.number(column)? else { return Ok(None) };
        let fine = number.scaled(4).and_then(|fine| fine.checked_mul(unit)?.checked_add(5000));
        let coarse = || u64::try_from((number.to_float() * unit as f64).round() as u128).ok();
        self.or_too_large(column, fine.map(|fine| fine / 10_000).or_else(coarse))
    }

    /// Reads a size in KiB, and returns it in bytes.
    #[inline(always)]
    pub(super) fn kibibytes(&mut self, column: Column) -> Cell<u64> {
        self.measured(column, |row, column| row.bytes(column, 10))
    }

    /// Reads a CPU time.
    #[inline(always)]
    pub(super) fn seconds_used(&mut self, column: Column) -> Cell<Duration> {
        self.measured(column, |row, column| row.duration(column, 0))
    }

    /// Reads `SpoolUsage`, in bytes.
    #[inline(always)]
    pub(super) fn spool(&mut self) -> Cell<u64> {
        self.measured(Column::SpoolUsage, |row, column| row.bytes(column, 0))
    }

    /// Teradata prints asterisks for a number that is too wide for its column's format.
    #[inline(always)]
    fn number_or_asterisks(&mut self, column: Column, value: &[u8], whole: bool) -> Cell<Number> {
        match self.read_number(column, value, whole) {
            Ok(number) => Ok(Some(number)),
            Err(_) if value.iter().all(|&byte| byte == b'*') => {
                Ok(self.lose(column, Flaw::TooWide))
            }
            Err(fault) => Err(fault),
        }
    }

    #[inline(always)]
    fn read_number(&mut self, column: Column, value: &[u8], whole: bool) -> Result<Number, Fault> {
        match Number::plain(value) {
            Some((number, false)) => {
                if !whole && !self.conventions.uses_point() && value != b"0" {
                    self.conventions.unmarked |= column;
                }
                Ok(number)
            }
            Some((number, true)) if !whole && self.conventions.uses_point() => Ok(number),
            _ => self.read_marked(column, value, whole),
        }
    }

    /// Reads a number whose meaning may depend on the file's decimal mark.
    fn read_marked(&mut self, column: Column, value: &[u8], whole: bool) -> Result<Number, Fault> {
        let readings = Number::readings(value);
        let allowed = readings.map(|number| number.filter(|number| !whole || number.is_whole()));
        let problem = match self.conventions.marks.choose(allowed) {
            Reading::Sure(number) => return Ok(number),
            Reading::Guess(number) => {
                let unit = self.header.units[column as usize];
                let usually_whole = matches!(unit, Some(Unit::Time { power: ..0, .. }));
                if !self.conventions.trusts_points(column, usually_whole) || value.contains(&b',') {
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
}

/// Takes away each backslash that escapes a quote or another backslash.
fn without_backslashes(text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    let mut letters = text.chars().peekable();
    while let Some(letter) = letters.next() {
        let escaped = letters.next_if(|next| letter == '\\' && matches!(next, '"' | '\\'));
        plain.push(escaped.unwrap_or(letter));
    }
    plain
}

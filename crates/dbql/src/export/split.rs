//! Cuts text into rows, and rows into fields.
//!
//! A CSV library does not fit here. Rows must be found without reading their fields, so that
//! threads can share a file, and real exports put padding outside their quotes.

mod aligned;
mod blocks;

use std::ops::Range;

use foldhash::HashMap;
use memchr::{memchr, memchr_iter, memmem, memrchr};

use super::header::fold;
use super::json;
use super::report::has_time_of_day;

/// How a file marks its rows and fields.
#[derive(Debug, Clone)]
pub(super) struct Syntax {
    /// This is `\n`, or `\r` in a file without `\n`. A `\r` before `\n` counts as padding.
    pub newline: u8,
    pub fields: Fields,
    /// The number of fields in the header, or 0 while that is not known.
    pub width: usize,
}

#[derive(Debug, Clone)]
pub(super) enum Fields {
    Delimited(u8),
    /// In a BTEQ report, each field lies within the span of the dashes under its name.
    Fixed(Vec<Range<usize>>),
    /// In psql's table, bars stand at these positions, where the line under the header has a `+`.
    Aligned(Vec<usize>),
    /// Each line is a JSON object. This gives the index of the field for each folded key.
    Json(HashMap<Vec<u8>, usize>),
    /// Each line has JSON values between tabs. Parquet's rows are handed over in this form.
    #[cfg(feature = "parquet")]
    Values,
}

/// The extent of the first row in some text, and any flaw in its layout.
pub(super) struct Split {
    /// The row's length, including its line break.
    pub length: usize,
    /// The number of line breaks inside the row's quotes.
    pub inner_lines: u64,
    pub flaw: Option<&'static str>,
    pub quotes: Quotes,
}

/// What a row's quotes have shown.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Quotes {
    /// Every quoted field ends at its closing quote, or the row has none.
    Sound,
    /// Some field goes on after its closing quote.
    Loose,
    /// The row is sound only if a backslash escapes the character after it.
    Backslashed,
}

impl Syntax {
    /// Returns whether the fields are JSON values, whose text and numbers have only one form.
    pub(super) fn is_typed(&self) -> bool {
        !matches!(self.fields, Fields::Delimited(_) | Fields::Fixed(_) | Fields::Aligned(_))
    }

    /// Returns the length of the whole rows that `text` starts with.
    pub(super) fn whole_rows(&self, text: &[u8]) -> usize {
        match self.fields {
            Fields::Delimited(delimiter) if memchr(b'"', text).is_some() => {
                if has_backslashed_quote(text) {
                    self.whole_rows_by_splitting(text, delimiter)
                } else {
                    let regular = blocks::whole_rows(text, delimiter, self.newline);
                    regular.unwrap_or_else(|| self.whole_quoted_rows(text, delimiter))
                }
            }
            Fields::Aligned(_) => aligned::whole_rows(text, self.newline),
            _ => memrchr(self.newline, text).map_or(0, |at| at + 1),
        }
    }

    fn whole_quoted_rows(&self, text: &[u8], delimiter: u8) -> usize {
        let mut whole = 0;
        let mut marks = Marks::new(text, [b'"', self.newline]);
        while let Some(at) = marks.next() {
            let before = || text[whole..at].iter().rfind(|&&byte| byte != b' ');
            if text[at] == self.newline {
                whole = at + 1;
            } else if before().is_none_or(|&byte| byte == delimiter) {
                marks.closing_quote::<false>();
            }
        }
        whole
    }

    /// Only a row's fields tell what its backslashes mean, so each row must be split.
    fn whole_rows_by_splitting(&self, text: &[u8], delimiter: u8) -> usize {
        let mut fields = Vec::new();
        let mut whole = 0;
        loop {
            let rest = &text[whole..];
            let split = self.split(rest, &mut fields);
            let end = whole + split.length;
            // A row that seems broken may only be cut short, if its backslashes are escapes.
            let is_broken = split.quotes == Quotes::Loose || fields.len() != self.width;
            let mut escaped =
                || split_delimited::<true>(rest, delimiter, self.newline, &mut fields);
            if end == text.len() || is_broken && escaped().length == rest.len() {
                return whole;
            }
            whole = end;
        }
    }

    /// Puts the fields of the first row in `fields`, with their padding and quotes.
    pub(super) fn split<'a>(&self, text: &'a [u8], fields: &mut Vec<&'a [u8]>) -> Split {
        const OUT_OF_LINE: &str = "its values do not line up with the dashes under the header";
        let line = || &text[..memchr(self.newline, text).unwrap_or(text.len())];
        let (row, flaw) = match &self.fields {
            &Fields::Delimited(delimiter) => return self.split_quoted(text, delimiter, fields),
            Fields::Fixed(spans) => {
                (line(), (!split_fixed(line(), spans, fields)).then_some(OUT_OF_LINE))
            }
            Fields::Aligned(bars) => {
                let (row, fits) = aligned::split(text, self.newline, bars, fields);
                (row, (!fits).then_some(OUT_OF_LINE))
            }
            Fields::Json(indexes) => {
                let sound = split_json(line(), indexes, fields);
                (line(), (!sound).then_some("it is not one whole JSON object"))
            }
            #[cfg(feature = "parquet")]
            Fields::Values => {
                fields.clear();
                fields.extend(line().split(|&byte| byte == b'\t'));
                (line(), None)
            }
        };
        let inner_lines = memchr_iter(self.newline, row).count() as u64;
        Split { length: text.len().min(row.len() + 1), inner_lines, flaw, quotes: Quotes::Sound }
    }

    /// Reads quotes as doubled, unless that breaks the row and reading them as escaped does not.
    #[inline]
    fn split_quoted<'a>(&self, text: &'a [u8], delimiter: u8, fields: &mut Vec<&'a [u8]>) -> Split {
        let is_sound = |split: &Split, count| split.quotes == Quotes::Sound && count == self.width;
        if let Some(length) = blocks::split(text, delimiter, self.newline, fields)
            && fields.len() == self.width
        {
            return Split { length, inner_lines: 0, flaw: None, quotes: Quotes::Sound };
        }
        let doubled = split_delimited::<false>(text, delimiter, self.newline, fields);
        if doubled.inner_lines > 0
            && let Some(line) = self.line_with_stray_quote(text, delimiter)
        {
            fields.clear();
            fields.extend(line.split(|&byte| byte == delimiter));
            let length = line.len() + 1;
            return Split { length, inner_lines: 0, flaw: None, quotes: Quotes::Sound };
        }
        if is_sound(&doubled, fields.len()) || !has_backslashed_quote(&text[..doubled.length]) {
            return doubled;
        }
        let mut others = Vec::new();
        let escaped = split_delimited::<true>(text, delimiter, self.newline, &mut others);
        if !is_sound(&escaped, others.len()) {
            return doubled;
        }
        *fields = others;
        Split { quotes: Quotes::Backslashed, ..escaped }
    }

    /// Returns the first line, if it and the next are whole rows once their quotes are ignored.
    ///
    /// BTEQ and ClickHouse's tab-separated formats never quote, so a text of theirs may start with
    /// a quote that opens nothing. A file with commas has to quote.
    #[cold]
    fn line_with_stray_quote<'a>(&self, text: &'a [u8], delimiter: u8) -> Option<&'a [u8]> {
        let is_row = |line: &&[u8]| {
            memchr_iter(delimiter, line).count() + 1 == self.width && has_time_of_day(line)
        };
        let mut lines = text.split(|&byte| byte == self.newline);
        let first = lines.next().filter(|_| delimiter != b',').filter(is_row)?;
        lines.next().filter(is_row).map(|_| first)
    }
}

fn has_backslashed_quote(text: &[u8]) -> bool {
    memmem::find(text, b"\\\"").is_some()
}

/// Puts each member of an object in its field, and returns whether the line is one object.
fn split_json<'a>(
    line: &'a [u8],
    indexes: &HashMap<Vec<u8>, usize>,
    fields: &mut Vec<&'a [u8]>,
) -> bool {
    fields.clear();
    fields.resize(indexes.len(), b"");
    let mut folded = Vec::new();
    json::members(line, |key, value| {
        folded.clear();
        folded.extend(fold(key.as_bytes()));
        if let Some(&index) = indexes.get(&folded).filter(|&&index| fields[index].is_empty()) {
            fields[index] = value;
        }
    })
}

/// Finds the `wanted` bytes in a text, 64 bytes at a time. Fields are too short for `memchr`.
struct Marks<'a, const N: usize> {
    text: &'a [u8],
    wanted: [u8; N],
    /// The start of the current block.
    block: usize,
    /// A bit for each of the block's marks that has not been returned yet.
    bits: u64,
}

impl<'a, const N: usize> Marks<'a, N> {
    fn new(text: &'a [u8], wanted: [u8; N]) -> Self {
        Self { text, wanted, block: 0, bits: Self::block_bits(text, wanted) }
    }

    fn block_bits(text: &[u8], wanted: [u8; N]) -> u64 {
        blocks::positions(text, wanted).iter().fold(0, |all, bits| all | bits)
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.block += blocks::BLOCK;
            self.bits = Self::block_bits(self.text.get(self.block..)?, self.wanted);
        }
        let at = self.block + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(at)
    }

    /// Advances to the first quote that is neither doubled nor, if `BACKSLASHES`, escaped.
    #[inline(always)]
    fn closing_quote<const BACKSLASHES: bool>(&mut self) -> Option<usize> {
        loop {
            let at = self.next()?;
            let run = || self.text[..at].iter().rev().take_while(|&&byte| byte == b'\\').count();
            match self.text[at..] {
                [b'"', ..] if BACKSLASHES && run() % 2 == 1 => {}
                [b'"', b'"', ..] => _ = self.next(),
                [b'"', ..] => return Some(at),
                _ => {}
            }
        }
    }
}

/// Splits the first row at its delimiters. A quote has a meaning only where it opens a field.
fn split_delimited<'a, const BACKSLASHES: bool>(
    text: &'a [u8],
    delimiter: u8,
    newline: u8,
    fields: &mut Vec<&'a [u8]>,
) -> Split {
    fields.clear();
    let mut marks = Marks::new(text, [delimiter, b'"', newline]);
    let mut start = 0;
    let mut has_quotes = false;
    let mut unclosed = false;
    let mut quotes = Quotes::Sound;
    let end = loop {
        let Some(at) = marks.next() else { break text.len() };
        if text[at] == delimiter {
            fields.push(&text[start..at]);
            start = at + 1;
        } else if text[at] == newline {
            break at;
        } else if text[start..at].iter().all(|&byte| byte == b' ') {
            has_quotes = true;
            // A stray quote must not swallow the rows up to some other field's opening quote.
            let ends_field = |close: usize| {
                let after = text[close + 1..].iter().find(|&&byte| byte != b' ');
                after.is_none_or(|&byte| byte == delimiter || byte == b'\r' || byte == b'\n')
            };
            let close = marks.closing_quote::<BACKSLASHES>();
            if !close.is_some_and(ends_field) {
                quotes = Quotes::Loose;
                unclosed |= close.is_none_or(|close| text[at..close].contains(&newline));
            }
        }
    };
    fields.push(&text[start..end]);
    let length = text.len().min(end + 1);
    let inner_lines =
        if has_quotes { memchr_iter(newline, &text[..length - 1]).count() as u64 } else { 0 };
    let flaw = unclosed.then_some("it opens a quote that is not closed");
    Split { length, inner_lines, flaw, quotes }
}

/// Cuts a line at the spans, and returns whether it is blank between them. A report may be padded
/// by characters or by bytes, so both are tried.
fn split_fixed<'a>(line: &'a [u8], spans: &[Range<usize>], fields: &mut Vec<&'a [u8]>) -> bool {
    let mut cut = |offset: &dyn Fn(usize) -> usize| {
        fields.clear();
        let mut fits = true;
        let mut done = 0;
        for (index, span) in spans.iter().enumerate() {
            let start = offset(span.start);
            let end = if index + 1 == spans.len() { line.len() } else { offset(span.end) };
            fits &= line[done..start].trim_ascii().is_empty();
            fields.push(&line[start..end]);
            done = end;
        }
        fits
    };
    if let Some(text) = (!line.is_ascii()).then(|| str::from_utf8(line).ok()).flatten() {
        let starts: Vec<usize> = text.char_indices().map(|(start, _)| start).collect();
        if cut(&|position| starts.get(position).copied().unwrap_or(line.len())) {
            return true;
        }
    }
    cut(&|position| position.min(line.len()))
}

/// Returns a field without its padding, its quotes, and the padding inside them.
#[inline(always)]
pub(super) fn unquote(field: &[u8]) -> &[u8] {
    match field {
        [] | [b'#'..=b'~'] | [b'#'..=b'<' | b'>'..=b'~', .., b'!'..=b'~'] => field,
        [b'"', inner @ .., b'"'] => inner.trim_ascii(),
        _ => match field.trim_ascii() {
            // `="123"` is how people keep a spreadsheet from rounding an id.
            [b'"', inner @ .., b'"'] | [b'=', b'"', inner @ .., b'"'] => inner.trim_ascii(),
            bare => bare,
        },
    }
}

pub(super) fn starts_with_any_case(text: &[u8], word: &[u8]) -> bool {
    text.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    const FIELD: &str = r#"[ab ]{0,40}|"([ab, ]|""){0,30}"|"[a,\n]{0,3}"\r?"#;

    /// Rows of regular fields, in which one byte may have been changed.
    fn texts() -> impl Strategy<Value = (Vec<u8>, bool)> {
        let rows = proptest::string::string_regex(&format!("(({FIELD})[,,,\n]){{1,12}}")).unwrap();
        let change = (any::<prop::sample::Index>(), prop::sample::select(&b"\" a,\n"[..]));
        (rows, prop::option::of(change)).prop_map(|(rows, change)| {
            let mut text = rows.into_bytes();
            change.inspect(|(at, byte)| *at.get_mut(&mut text) = *byte);
            (text, change.is_none())
        })
    }

    proptest! {
        #[test]
        fn blocks_agree_with_reading_quote_by_quote((text, is_regular) in texts()) {
            let syntax = Syntax { newline: b'\n', fields: Fields::Delimited(b','), width: 0 };
            if let Some(whole) = blocks::whole_rows(&text, b',', b'\n') {
                prop_assert_eq!(whole, syntax.whole_quoted_rows(&text, b','));
            } else {
                prop_assert!(!is_regular);
            }
            let (mut quick, mut plain) = (Vec::new(), Vec::new());
            let split = split_delimited::<false>(&text, b',', b'\n', &mut plain);
            if let Some(length) = blocks::split(&text, b',', b'\n', &mut quick) {
                prop_assert_eq!((length, quick, 0), (split.length, plain, split.inner_lines));
                prop_assert!(split.quotes == Quotes::Sound && split.flaw.is_none());
            } else {
                let is_one_line = split.inner_lines == 0 && text[split.length - 1] == b'\n';
                prop_assert!(!(is_regular && is_one_line));
            }
        }
    }
}

//! Cuts text into rows, and rows into fields.
//!
//! A CSV library does not fit here. Rows must be found without reading their fields, so that
//! threads can share a file, and real exports put padding outside their quotes.

use std::ops::Range;

use memchr::{memchr, memchr_iter, memrchr};

/// How a file marks its rows and fields.
#[derive(Debug, Clone)]
pub(super) struct Syntax {
    /// This is `\n`, or `\r` in a file without `\n`. A `\r` before `\n` counts as padding.
    pub newline: u8,
    pub fields: Fields,
}

#[derive(Debug, Clone)]
pub(super) enum Fields {
    Delimited(u8),
    /// In a BTEQ report, each field lies within the span of the dashes under its name.
    Fixed(Vec<Range<usize>>),
}

/// The extent of the first row in some text, and any flaw in its layout.
pub(super) struct Split {
    /// The row's length, including its line break.
    pub length: usize,
    /// The number of line breaks inside the row's quotes.
    pub inner_lines: u64,
    pub flaw: Option<&'static str>,
}

impl Syntax {
    /// Returns the length of the whole rows that `text` starts with.
    pub(super) fn whole_rows(&self, text: &[u8]) -> usize {
        let after_last_line = || memrchr(self.newline, text).map_or(0, |at| at + 1);
        let Fields::Delimited(delimiter) = self.fields else { return after_last_line() };
        if memchr(b'"', text).is_none() {
            return after_last_line();
        }
        let mut whole = 0;
        let mut marks = Marks::new(text, [b'"', self.newline]);
        while let Some(at) = marks.next() {
            let before = || text[whole..at].iter().rfind(|&&byte| byte != b' ');
            if text[at] == self.newline {
                whole = at + 1;
            } else if before().is_none_or(|&byte| byte == delimiter) {
                marks.closing_quote();
            }
        }
        whole
    }

    /// Puts the fields of the first row in `fields`, with their padding and quotes.
    pub(super) fn split<'a>(&self, text: &'a [u8], fields: &mut Vec<&'a [u8]>) -> Split {
        fields.clear();
        match &self.fields {
            &Fields::Delimited(delimiter) => split_delimited(text, delimiter, self.newline, fields),
            Fields::Fixed(spans) => {
                let end = memchr(self.newline, text).unwrap_or(text.len());
                let fits = split_fixed(&text[..end], spans, fields);
                let flaw =
                    (!fits).then_some("its values do not line up with the dashes under the header");
                Split { length: text.len().min(end + 1), inner_lines: 0, flaw }
            }
        }
    }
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
        let is_wanted =
            |byte: u8| wanted.iter().fold(0, |found, &one| found | u8::from(one == byte));
        let Some(block) = text.first_chunk::<64>() else {
            return text.iter().rfold(0, |bits, &byte| bits << 1 | u64::from(is_wanted(byte)));
        };
        let mut flags = [0; 64];
        for (flag, &byte) in flags.iter_mut().zip(block) {
            *flag = is_wanted(byte);
        }
        // The product gathers eight flags, a byte each, in its top eight bits.
        let pack =
            |eight: &[u8; 8]| u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56;
        flags.as_chunks().0.iter().rfold(0, |bits, eight| bits << 8 | pack(eight))
    }

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        while self.bits == 0 {
            self.block += 64;
            self.bits = Self::block_bits(self.text.get(self.block..)?, self.wanted);
        }
        let at = self.block + self.bits.trailing_zeros() as usize;
        self.bits &= self.bits - 1;
        Some(at)
    }

    /// Advances to the first quote that is not doubled.
    #[inline(always)]
    fn closing_quote(&mut self) -> Option<usize> {
        loop {
            let at = self.next()?;
            match self.text[at..] {
                [b'"', b'"', ..] => _ = self.next(),
                [b'"', ..] => return Some(at),
                _ => {}
            }
        }
    }
}

/// Splits the first row at its delimiters. A quote has a meaning only where it opens a field.
fn split_delimited<'a>(
    text: &'a [u8],
    delimiter: u8,
    newline: u8,
    fields: &mut Vec<&'a [u8]>,
) -> Split {
    let mut marks = Marks::new(text, [delimiter, b'"', newline]);
    let mut start = 0;
    let mut has_quotes = false;
    let mut unclosed = false;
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
            unclosed |= marks
                .closing_quote()
                .is_none_or(|close| !ends_field(close) && text[at..close].contains(&newline));
        }
    };
    fields.push(&text[start..end]);
    let length = text.len().min(end + 1);
    let inner_lines =
        if has_quotes { memchr_iter(newline, &text[..length - 1]).count() as u64 } else { 0 };
    Split { length, inner_lines, flaw: unclosed.then_some("it opens a quote that is not closed") }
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

//! Cutting text into rows, and rows into fields.
//!
//! A CSV library does not do here: rows must be found without reading their fields, so that threads can
//! share a file, and real exports pad outside their quotes.

use std::ops::Range;

use memchr::{memchr, memchr2, memrchr};

/// How a file marks its rows and fields.
#[derive(Debug, Clone)]
pub(super) struct Syntax {
    /// `\n`, or `\r` in a file that has no other. A `\r` before `\n` goes with the last field's padding.
    pub newline: u8,
    pub fields: Fields,
}

#[derive(Debug, Clone)]
pub(super) enum Fields {
    Delimited(u8),
    /// The positions of a BTEQ report's dashes.
    Fixed(Vec<Range<usize>>),
}

/// One row, found at the start of some text.
pub(super) struct Split {
    /// Its length with its line end.
    pub length: usize,
    /// The line breaks inside its quotes.
    pub inner_lines: u64,
    pub flaw: Option<&'static str>,
}

impl Syntax {
    /// The length of the whole rows that `text` starts with.
    pub(super) fn whole_rows(&self, text: &[u8]) -> usize {
        let after_last_line = || memrchr(self.newline, text).map_or(0, |at| at + 1);
        let Fields::Delimited(delimiter) = self.fields else { return after_last_line() };
        if memchr(b'"', text).is_none() {
            return after_last_line();
        }
        let (mut whole, mut next) = (0, 0);
        while let Some(at) = memchr2(b'"', self.newline, &text[next..]).map(|found| next + found) {
            next = at + 1;
            if text[at] == self.newline {
                whole = next;
            } else if text[whole..at]
                .iter()
                .rfind(|&&byte| byte != b' ')
                .is_none_or(|&byte| byte == delimiter)
            {
                let Some(close) = closing_quote(text, next) else { break };
                next = close + 1;
            }
        }
        whole
    }

    /// Puts the fields of the first row in `fields`, with their padding and quotes.
    pub(super) fn split<'a>(&self, text: &'a [u8], fields: &mut Vec<&'a [u8]>) -> Split {
        fields.clear();
        let plain =
            |end: usize, flaw| Split { length: text.len().min(end + 1), inner_lines: 0, flaw };
        match &self.fields {
            Fields::Fixed(spans) => {
                let end = memchr(self.newline, text).unwrap_or(text.len());
                let fits = split_fixed(&text[..end], spans, fields);
                plain(
                    end,
                    (!fits).then_some("its values do not line up with the dashes under the header"),
                )
            }
            &Fields::Delimited(delimiter) => match memchr2(b'"', self.newline, text) {
                Some(at) if text[at] == b'"' => split_quoted(text, delimiter, self.newline, fields),
                end => {
                    let end = end.unwrap_or(text.len());
                    split_plain(&text[..end], delimiter, fields);
                    plain(end, None)
                }
            },
        }
    }
}

/// Looks at eight bytes at a time, since fields are too short for `memchr` to pay.
fn split_plain<'a>(line: &'a [u8], delimiter: u8, fields: &mut Vec<&'a [u8]>) {
    const LOW_BITS: u64 = u64::from_ne_bytes([0x7f; 8]);
    let (words, rest) = line.as_chunks::<8>();
    let mut last = [0; 8];
    last[..rest.len()].copy_from_slice(rest);
    let mut start = 0;
    for (index, word) in words.iter().chain([&last]).enumerate() {
        let differences = u64::from_le_bytes(*word) ^ u64::from_ne_bytes([delimiter; 8]);
        let mut matches = !(((differences & LOW_BITS) + LOW_BITS) | differences | LOW_BITS);
        while matches != 0 {
            let end = 8 * index + matches.trailing_zeros() as usize / 8;
            fields.push(&line[start..end]);
            start = end + 1;
            matches &= matches - 1;
        }
    }
    fields.push(&line[start..]);
}

/// A quote has a meaning only where it opens a field.
fn split_quoted<'a>(
    text: &'a [u8],
    delimiter: u8,
    newline: u8,
    fields: &mut Vec<&'a [u8]>,
) -> Split {
    let field_end = |from: usize| {
        text[from..]
            .iter()
            .position(|&byte| byte == delimiter || byte == newline)
            .map_or(text.len(), |at| from + at)
    };
    let (mut start, mut runs_on) = (0, false);
    let (length, closed) = loop {
        let first = start + text[start..].iter().take_while(|&&byte| byte == b' ').count();
        let end = if text.get(first) == Some(&b'"') {
            let Some(close) = closing_quote(text, first + 1) else { break (text.len(), false) };
            let end = field_end(close + 1);
            runs_on |= !text[close + 1..end].trim_ascii().is_empty()
                && text[first..close].contains(&newline);
            end
        } else {
            field_end(first)
        };
        fields.push(&text[start..end]);
        if text.get(end) != Some(&delimiter) {
            break (text.len().min(end + 1), true);
        }
        start = end + 1;
    };
    let inner_lines = memchr::memchr_iter(newline, &text[..length - 1]).count() as u64;
    Split {
        length,
        inner_lines,
        flaw: (runs_on || !closed).then_some("it opens a quote that is not closed"),
    }
}

/// The first quote from `from` on that is not doubled.
fn closing_quote(text: &[u8], mut from: usize) -> Option<usize> {
    loop {
        let at = from + memchr(b'"', &text[from..])?;
        if text.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        from = at + 2;
    }
}

/// Tells whether the line is blank between the columns. Widths count characters or, failing that, bytes:
/// a report may be padded either way.
fn split_fixed<'a>(line: &'a [u8], spans: &[Range<usize>], fields: &mut Vec<&'a [u8]>) -> bool {
    let mut cut = |offset: &dyn Fn(usize) -> usize| {
        fields.clear();
        let (mut fits, mut done) = (true, 0);
        for (index, span) in spans.iter().enumerate() {
            let (start, end) = (
                offset(span.start),
                if index + 1 == spans.len() { line.len() } else { offset(span.end) },
            );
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

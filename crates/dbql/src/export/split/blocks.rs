//! Finds the marks of delimited text 64 bytes at a time, with a bit for each byte.
//!
//! Text is regular if its quotes stand right at the edges of their fields, or are doubled inside
//! them. Nearly all text is, and its fields then follow from the bits alone.

use wide::u8x16;

pub(super) const BLOCK: usize = 64;

/// Returns, for each `wanted` byte, where it stands in the first block of some text.
#[inline(always)]
pub(super) fn positions<const N: usize>(text: &[u8], wanted: [u8; N]) -> [u64; N] {
    let Some(block) = text.first_chunk::<BLOCK>() else { return positions_in_end(text, wanted) };
    let mut all = [0; N];
    for (index, &part) in block.as_chunks::<16>().0.iter().enumerate() {
        for (bits, byte) in all.iter_mut().zip(wanted) {
            let found = u8x16::from(part).simd_eq(u8x16::splat(byte)).to_bitmask();
            *bits |= u64::from(found) << (16 * index);
        }
    }
    all
}

#[cold]
fn positions_in_end<const N: usize>(text: &[u8], wanted: [u8; N]) -> [u64; N] {
    wanted.map(|wanted| text.iter().rfold(0, |bits, &byte| bits << 1 | u64::from(byte == wanted)))
}

#[inline(always)]
fn first_bits(count: usize) -> u64 {
    if count < BLOCK { (1 << count) - 1 } else { u64::MAX }
}

/// The marks of one block.
struct Marks {
    /// The delimiters and the line breaks that are outside quotes.
    delimiters: u64,
    newlines: u64,
    /// The line breaks that are inside quotes.
    inner_newlines: u64,
    /// The bytes at which the text is not regular. From the first on, the other bits mean nothing.
    irregular: u64,
}

/// Follows the quotes through the blocks of some text, which starts with a row.
struct Scanner {
    wanted: [u8; 3],
    /// Each is 1 if the last byte so far is inside quotes, may precede a quote, or closes quotes.
    is_inside: u64,
    is_edge: u64,
    closes: u64,
}

impl Scanner {
    #[inline(always)]
    fn new(delimiter: u8, newline: u8) -> Self {
        Self { wanted: [delimiter, newline, b'"'], is_inside: 0, is_edge: 1, closes: 0 }
    }

    /// Returns the marks of the next block, with which the `rest` of the text starts.
    #[inline(always)]
    fn next(&mut self, rest: &[u8]) -> Marks {
        let [delimiters, newlines, quotes] = positions(rest, self.wanted);
        let edges = delimiters | newlines | quotes;
        let after_edges = edges << 1 | std::mem::replace(&mut self.is_edge, edges >> 63);
        if quotes | self.is_inside | self.closes == 0 {
            return Marks { delimiters, newlines, inner_newlines: 0, irregular: 0 };
        }
        // Each bit becomes the parity of the quotes up to it.
        let parity = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, by| bits ^ bits << by);
        let inside = parity ^ self.is_inside.wrapping_neg();
        let (opening, closing) = (quotes & inside, quotes & !inside);
        let [returns] = positions(rest, [b'\r']);
        let goes_on = (closing << 1 | self.closes) & !(edges | returns) & first_bits(rest.len());
        (self.is_inside, self.closes) = (inside >> 63, closing >> 63);
        Marks {
            delimiters: delimiters & !inside,
            newlines: newlines & !inside,
            inner_newlines: newlines & inside,
            irregular: goes_on | opening & !after_edges,
        }
    }
}

/// Returns the length of the whole rows that some text starts with, if it is regular.
pub(super) fn whole_rows(text: &[u8], delimiter: u8, newline: u8) -> Option<usize> {
    let mut scanner = Scanner::new(delimiter, newline);
    (0..text.len()).step_by(BLOCK).try_fold(0, |whole, start| {
        let marks = scanner.next(&text[start..]);
        let last = marks.newlines.checked_ilog2().map(|last| start + last as usize + 1);
        (marks.irregular == 0).then_some(last.unwrap_or(whole))
    })
}

/// Puts the first row in `fields` and returns its length, if it is one whole and regular line.
#[inline]
pub(super) fn split<'a>(
    text: &'a [u8],
    delimiter: u8,
    newline: u8,
    fields: &mut Vec<&'a [u8]>,
) -> Option<usize> {
    let mut scanner = Scanner::new(delimiter, newline);
    // A list of its own stays in registers while it grows.
    let (mut found, mut field) = (std::mem::take(fields), 0);
    found.clear();
    for start in (0..text.len()).step_by(BLOCK) {
        let marks = scanner.next(&text[start..]);
        // These are the bits up to the first line break, or all if there is none.
        let in_row = marks.newlines ^ marks.newlines.wrapping_sub(1);
        if (marks.irregular | marks.inner_newlines) & in_row != 0 {
            return None;
        }
        let mut ends = (marks.delimiters | marks.newlines) & in_row;
        while ends != 0 {
            let end = start + ends.trailing_zeros() as usize;
            found.push(&text[field..end]);
            (field, ends) = (end + 1, ends & (ends - 1));
        }
        if marks.newlines != 0 {
            *fields = found;
            return Some(field);
        }
    }
    None
}

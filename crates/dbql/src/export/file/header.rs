//! Finding the header under any title or banner, and what it says about the rows below.

use std::ops::Range;

use strum::VariantArray;

use super::split::{Fields, Syntax};
use crate::export::cell::unquote;
use crate::export::error::{Fault, quote};
use crate::export::kind::Kind;
use crate::export::{MAX_COLUMNS, MAX_TITLE_LINES};
use crate::{Column, Columns};

const DELIMITERS: [u8; 4] = *b",|\t;";

pub(in crate::export) struct Header {
    pub kind: Kind,
    pub columns: Columns,
    /// Columns that stand more than once. The first is read.
    pub repeated: Columns,
    /// For each column, its field's position, or a position that no row has.
    pub positions: [usize; Column::VARIANTS.len()],
    pub(super) syntax: Syntax,
    /// Each field's name, folded. Unnamed fields at the end are left off.
    names: Vec<Vec<u8>>,
    /// How many fields it has, named or not.
    width: usize,
    /// The field of SQL text, whose unquoted `|` and `;` are no delimiters.
    sql_text: Option<usize>,
}

/// Where the header was found.
pub(super) struct HeaderPosition {
    pub header: Header,
    /// The bytes and the lines up to its end.
    pub bytes: usize,
    pub lines: u64,
}

/// Looks for the header in a file's first lines.
pub(super) fn find(start: &[u8]) -> Result<HeaderPosition, String> {
    if start.iter().take(8).any(|&byte| byte == 0) {
        return Err("this is not text, gzip, .xlsx or a binary log; \
                    if it is UTF-16 with no mark, give `--encoding utf-16le`"
            .into());
    }
    let first_break = start.iter().position(|&byte| byte == b'\n' || byte == b'\r');
    let bare_return = first_break
        .is_some_and(|at| start[at..].iter().find(|&&byte| byte != b'\r') != Some(&b'\n'));
    let newline = if bare_return { b'\r' } else { b'\n' };
    let lines: Vec<&[u8]> =
        start.split_inclusive(|&byte| byte == newline).take(MAX_TITLE_LINES + 1).collect();
    // BTEQ echoes the SELECT before its banner, and that names the columns too.
    let banner = lines
        .iter()
        .position(|line| line.trim_ascii_start().starts_with(b"*** Query completed"))
        .unwrap_or(0);
    let mut nearest = (0, Columns::default());
    for index in [0].into_iter().chain(banner.max(1)..lines.len().min(MAX_TITLE_LINES)) {
        let Some(line) = lines.get(index).filter(|line| !is_select(line)) else { continue };
        let dashes = lines.get(index + 1).and_then(|next| dash_spans(next));
        let choices =
            DELIMITERS.map(Fields::Delimited).into_iter().chain(dashes.map(Fields::Fixed));
        // Of equally good choices the last is taken, and a report with a separator is best read by that.
        let choices =
            choices.rev().map(|fields| HeaderCandidate::of(line, Syntax { newline, fields }));
        let Some(names) = choices.max_by_key(|names| names.columns.iter().count()) else {
            continue;
        };
        if let Some(kind) = Kind::of(names.columns) {
            let bytes = lines[..=index].iter().map(|line| line.len()).sum();
            return Ok(HeaderPosition {
                header: Header::new(kind, names)?,
                bytes,
                lines: index as u64 + 1,
            });
        } else if names.columns.iter().count() > nearest.1.iter().count() {
            nearest = (index, names.columns);
        }
    }
    Err(why_no_header(start, nearest))
}

fn why_no_header(start: &[u8], (index, columns): (usize, Columns)) -> String {
    if start.trim_ascii().is_empty() {
        "the file is empty".into()
    } else if columns != Columns::default() {
        let (kind, missing) = Kind::nearest(columns);
        format!(
            "the header on line {} has no `{missing}` column, which {} needs",
            index + 1,
            kind.name()
        )
    } else {
        format!(
            "no header with a `StartTime` column is in its first {MAX_TITLE_LINES} lines, split by comma, pipe, tab or \
             semicolon or above BTEQ's dashes; the file starts with {}",
            quote(start.trim_ascii_start())
        )
    }
}

fn is_select(line: &[u8]) -> bool {
    let word = line.trim_ascii_start().split(u8::is_ascii_whitespace).next().unwrap_or_default();
    word.eq_ignore_ascii_case(b"select") || word.eq_ignore_ascii_case(b"sel")
}

/// The runs of dashes in a line that holds nothing else.
fn dash_spans(line: &[u8]) -> Option<Vec<Range<usize>>> {
    let (mut spans, mut at) = (Vec::new(), 0);
    for run in line.trim_ascii_end().chunk_by(|a, b| a == b) {
        match run[0] {
            b'-' => spans.push(at..at + run.len()),
            b' ' => {}
            _ => return None,
        }
        at += run.len();
    }
    (!spans.is_empty()).then_some(spans)
}

/// A line read as a header.
struct HeaderCandidate {
    syntax: Syntax,
    folded: Vec<Vec<u8>>,
    known: Vec<Option<Column>>,
    columns: Columns,
}

impl HeaderCandidate {
    fn of(line: &[u8], syntax: Syntax) -> Self {
        let mut fields = Vec::new();
        syntax.split(line, &mut fields);
        let folded: Vec<_> = fields.into_iter().take(MAX_COLUMNS + 1).map(fold).collect();
        let column = |name: &Vec<u8>| {
            Column::VARIANTS
                .iter()
                .copied()
                .find(|c| name.eq_ignore_ascii_case(c.name().as_bytes()))
        };
        let known: Vec<_> = folded.iter().map(column).collect();
        Self { syntax, columns: known.iter().flatten().copied().collect(), folded, known }
    }
}

/// A field's name in lower case, without a table's name in front, spaces or punctuation.
fn fold(field: &[u8]) -> Vec<u8> {
    let name = unquote(field)
        .rsplit(|&byte| byte == b'.')
        .find(|part| !part.is_empty())
        .unwrap_or_default();
    name.iter().filter(|byte| byte.is_ascii_alphanumeric()).map(u8::to_ascii_lowercase).collect()
}

impl Header {
    fn new(
        kind: Kind,
        HeaderCandidate { syntax, mut folded, known, columns }: HeaderCandidate,
    ) -> Result<Self, String> {
        if folded.len() > MAX_COLUMNS {
            return Err(format!("the header passes the limit of {MAX_COLUMNS} columns"));
        }
        let mut positions = [usize::MAX; Column::VARIANTS.len()];
        let mut repeated = Vec::new();
        for (position, column) in
            known.into_iter().enumerate().filter_map(|(at, column)| Some((at, column?)))
        {
            match &mut positions[column as usize] {
                unset @ &mut usize::MAX => *unset = position,
                _ => repeated.push(column),
            }
        }
        let width = folded.len();
        while folded.pop_if(|name| name.is_empty()).is_some() {}
        // A surplus comma may as well be a number's, so there it stays an error.
        let sql_text =
            folded.iter().position(|name| name == b"querytext" || name == b"sqltextinfo");
        let sql_text = sql_text.filter(|_| !matches!(syntax.fields, Fields::Delimited(b',')));
        Ok(Self {
            kind,
            columns,
            repeated: repeated.into_iter().collect(),
            positions,
            syntax,
            names: folded,
            width,
            sql_text,
        })
    }

    /// Makes a row's fields match the header's, or says why they cannot.
    pub(super) fn fit(&self, fields: &mut Vec<&[u8]>) -> Result<(), Fault> {
        let (found, expected) = (fields.len(), self.names.len());
        if found == expected {
            return Ok(());
        }
        match self.sql_text {
            Some(text) if found > self.width => {
                fields.drain(text..text + found - self.width);
                Ok(())
            }
            _ if (expected..=self.width).contains(&found) => Ok(()),
            _ => {
                let first_missing = Column::VARIANTS
                    .iter()
                    .copied()
                    .find(|&column| self.positions[column as usize] == found);
                Err(Fault::new(
                    first_missing.filter(|_| found > 1),
                    format!("the header has {expected} fields, but the row has {found}"),
                ))
            }
        }
    }

    /// Whether a row that cannot be read was never meant as one: a blank, a rule, the header again, or BTEQ's talk.
    pub(super) fn is_non_data_row(&self, row: &[u8], fields: &[&[u8]]) -> bool {
        const BTEQ_TALK: [&[u8]; 6] =
            [b"***", b"BTEQ --", b"Teradata BTEQ", b".QUIT", b".LOGOFF", b".EX"];
        // These say that rows are missing, and so must not pass in silence.
        const BTEQ_ALARMS: [&[u8]; 3] = [b"*** Failure", b"*** Error", b"*** Warning"];
        let row = row.trim_ascii();
        let starts = |word: &&[u8]| {
            row.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word))
        };
        let page_heading =
            row.rsplit(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).nth(1);
        row.iter().all(|byte| b"-+=\" \r".contains(byte) || DELIMITERS.contains(byte))
            || fields.len() >= self.names.len()
                && fields.iter().zip(&self.names).all(|(field, name)| fold(field) == *name)
            || BTEQ_TALK.iter().any(starts) && !BTEQ_ALARMS.iter().any(starts)
            || page_heading == Some(b"Page") && row.last().is_some_and(u8::is_ascii_digit)
    }
}

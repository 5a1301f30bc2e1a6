//! Why a log cannot be read.

use std::fmt;
use std::sync::Arc;

use crate::Column;

/// Why a log cannot be read. Messages name the command's option that would help.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file as a whole cannot be used.
    #[error("{file}: {problem}")]
    File {
        /// Its path, and in a workbook its sheet.
        file: Arc<str>,
        /// What is wrong with it.
        problem: String,
    },
    /// A row cannot be read. [`Options::skip_bad_rows`](super::Options::skip_bad_rows) would pass over it.
    #[error("{0}")]
    BadRow(BadRow),
    /// A value has two readings, and nothing in its file says which is meant.
    #[error("{0}")]
    Ambiguous(BadRow),
    /// No file has requests in it.
    #[error(
        "no file has a `StartTime` column: step, object and LogOnOff exports only add to a query log"
    )]
    NoQueryLog,
}

impl Error {
    pub(super) fn file(file: &Arc<str>, problem: impl ToString) -> Self {
        Self::File { file: Arc::clone(file), problem: problem.to_string() }
    }
}

/// A row that cannot be read, and its place.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct BadRow {
    /// The file's path, and in a workbook its sheet.
    pub file: Arc<str>,
    /// The line on which the row starts, from 1. In a binary log, the record's number.
    pub line: u64,
    /// The column at fault, unless the row as a whole is.
    pub column: Option<Column>,
    /// What is wrong.
    pub problem: String,
}

impl fmt::Display for BadRow {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, line {}", self.file, self.line)?;
        if let Some(column) = self.column {
            write!(f, ", column {column}")?;
        }
        write!(f, ": {}", self.problem)
    }
}

/// A [`BadRow`] before its place is added. Boxed, to keep the result of reading a cell small.
pub(super) struct Fault(Box<(Option<Column>, String)>);

impl Fault {
    #[cold]
    pub(super) fn new(column: impl Into<Option<Column>>, problem: impl Into<String>) -> Self {
        Self(Box::new((column.into(), problem.into())))
    }

    pub(super) fn at(self, file: &Arc<str>, line: u64) -> BadRow {
        let (column, problem) = *self.0;
        BadRow { file: Arc::clone(file), line, column, problem }
    }
}

/// The start of some input, quoted and safe to print.
pub(super) fn quote(input: &[u8]) -> String {
    const SHOWN: usize = 60;
    let more = if input.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", String::from_utf8_lossy(&input[..input.len().min(SHOWN)]))
}

//! Reads DBQL exports as people really save them, and our own CSV and binary logs.
//!
//! A file is known by its content, never by its name: first its packing (`file`), then its header,
//! which says whether it holds requests, steps, objects or logons (`kind`). Cells are read by column
//! name (`cell`). What all files gave is then joined into one [`Log`] (`assemble`).
//!
//! ```
//! use ampgate_dbql::export::{self, Options};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("monday.txt");
//! std::fs::write(&path, "username|starttime|ampcputime|delaytime\nann|29.01.2024 09:00:00,25|1.204,5|?\n")?;
//!
//! let log = export::read(&[path], &Options::default())?;
//! assert_eq!(log.records[0].cpu.or_zero().as_secs_f64(), 1204.5);
//! assert!(!log.records[0].delay.waited());
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assemble;
mod cell;
mod error;
mod file;
mod kind;
mod options;

use std::path::Path;

pub use error::{BadRow, Error};
pub use kind::steps::{Step, Steps};
pub use options::{DateOrder, DecimalMark, Encoding, EstimateUnit, Options};

use crate::{Columns, Record};

/// The longest row, with any line breaks inside its quotes.
pub const MAX_ROW_BYTES: usize = 16 << 20;
/// The header must come within this many lines.
pub const MAX_TITLE_LINES: usize = 1000;
/// The most fields in a header.
pub const MAX_COLUMNS: usize = 16_384;
/// The most rows of one kind, over all files.
pub const MAX_ROWS: usize = 50_000_000;
/// The most bad rows that may be skipped in a file.
pub const MAX_SKIPPED_ROWS: usize = 1_000_000;
/// The largest that a gzip file may unpack to.
pub const MAX_UNPACKED_BYTES: u64 = 64 << 30;
/// The largest that a workbook, which is held in memory, may unpack to.
pub const MAX_WORKBOOK_BYTES: u64 = 2 << 30;
/// Once past 16 MiB, a packed file may unpack to at most this many times its size.
pub const MAX_PACKING_RATIO: u64 = 500;

/// What some files hold together.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Log {
    /// One for each request, each with an id of its own.
    pub records: Vec<Record>,
    /// The columns of [`Column::WRITTEN`](crate::Column::WRITTEN) that are known for all requests.
    ///
    /// One filled from another counts, as `TDWMEstTotalTime` from `EstProcTime`, or `Objects` from an
    /// object export. A measurement that is NULL throughout does not.
    pub columns: Columns,
    /// The rows of any step export.
    pub steps: Steps,
    /// The rows left out under [`Options::skip_bad_rows`], in the order of the files.
    pub skipped: Vec<BadRow>,
    /// Whatever else the user should know about the reading, a sentence each.
    pub notes: Vec<String>,
}

/// Reads files as one log, with its records in order of arrival and then of id.
pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Log, Error> {
    let mut log = read_unsorted(paths, options)?;
    assemble::sort_by_arrival(&mut log.records);
    Ok(log)
}

/// As [`read`], but spares the sort: the records come in no promised order.
pub fn read_unsorted(paths: &[impl AsRef<Path>], options: &Options) -> Result<Log, Error> {
    let mut parts = assemble::Parts::new(options);
    for path in paths {
        file::for_each_table(path.as_ref(), options, |name, table| parts.add(name, table))?;
    }
    parts.into_log()
}

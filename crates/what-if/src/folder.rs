//! Stores a run in an output folder, and reads it back. `docs/output.md` describes the files.

pub mod ledger;
mod tables;

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::ruleset::MAX_BYTES;
use ampgate_dbql::{Event, Record, binary};
use ampgate_rules::tidy::{Comments, to_toml};
use ampgate_sim_driver::run::{LimitChange, SlotUse};
use itertools::Itertools;
use serde::Serialize;

use self::tables::Reading;
use crate::reader::{AwtLogRow, PackedRun, ReadError, Rows, RunReader};
use crate::summary::Summary;

/// The name of the page that the command adds to the files of [`contents`].
pub const REPORT: &str = "report.html";
const DBQL_CSV: &str = "dbql.csv";
/// The name of the binary log.
pub const DBQL_BINARY: &str = "dbql.bin";
const AWT: &str = "awt.csv";
const EVENTS: &str = "events.csv";
const SLOTS: &str = "slots.csv";
const LIMITS: &str = "limits.csv";
const SUMMARY: &str = "summary.json";
const RULES: &str = "rules-used.toml";

/// The names of all the files in a run's folder.
pub const FILES: [&str; 9] =
    [DBQL_CSV, DBQL_BINARY, AWT, EVENTS, SLOTS, LIMITS, SUMMARY, RULES, REPORT];

/// The reason why a folder cannot be opened.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum FolderError {
    #[error(transparent)]
    Read(#[from] ReadError),
    #[error("{0} is not the output of a run")]
    NoRun(PathBuf),
    #[error("{0} has files of two runs, because the later run was interrupted; run it again")]
    Mixed(PathBuf),
}

type Writer<'a> = dyn FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'a;

/// A file's name and the function that writes it.
pub struct Content<'a> {
    /// The file's name in its folder.
    pub name: &'a str,
    /// Writes the whole file. Give it a buffered writer.
    pub write: Box<Writer<'a>>,
}

impl<'a> Content<'a> {
    /// Makes a file from a function, which may be called on another thread.
    pub fn new(
        name: &'a str,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()> + Send + 'a,
    ) -> Self {
        Self { name, write: Box::new(write) }
    }

    /// Makes a file that contains `value` as indented JSON.
    pub fn json(name: &'a str, value: &'a (impl Serialize + Sync)) -> Self {
        Self::new(name, move |out| {
            serde_json::to_writer_pretty(&mut *out, value)?;
            writeln!(out)
        })
    }
}

/// Returns the files of a run that started under `rules`, except for its report.
///
/// `summary` is a [`Summary`], perhaps with more keys beside its own. The run must have been made
/// with [`Options::trace_slots`](ampgate_sim_driver::Options), or `slots.csv` will have no rows.
pub fn contents<'a>(
    run: &'a PackedRun,
    rules: &'a Ruleset,
    summary: &'a (impl Serialize + Sync),
) -> Vec<Content<'a>> {
    vec![
        Content::new(DBQL_CSV, |out| ampgate_dbql::write_csv(out, run.records())),
        Content::new(AWT, |out| tables::write_awts(out, &run.totals.awts, run.totals.start)),
        Content::new(DBQL_BINARY, |out| write_records(out, run.records())),
        Content::new(EVENTS, |out| {
            tables::write_events(out, &run.results.events, run.totals.start)
        }),
        Content::new(SLOTS, |out| tables::write_slots(out, run.slots())),
        Content::new(LIMITS, |out| tables::write_limits(out, &run.results.limits)),
        Content::json(SUMMARY, summary),
        Content::new(RULES, |out| {
            out.write_all(to_toml(rules.spec(), Comments::default()).as_bytes())
        }),
    ]
}

fn write_records(out: &mut dyn Write, mut records: impl Iterator<Item = Record>) -> io::Result<()> {
    let mut log = binary::Writer::new(out)?;
    records.try_for_each(|record| log.write(&record))?;
    log.finish().map(drop)
}

/// Reads the binary log a block at a time. A damaged log ends with an error.
fn read_records(file: File) -> Reading<Record> {
    let mut log = Some(binary::Reader::new(BufReader::new(file)).map_err(io::Error::other)?);
    let blocks = std::iter::from_fn(move || match log.as_mut()?.next_block() {
        Ok(Some(records)) => Some(Ok(records)),
        Ok(None) => log.take()?.loss().map(|_| Err(io::Error::other("it is damaged or cut short"))),
        Err(error) => log.take().map(|_| Err(error)),
    });
    Ok(Box::new(blocks.flatten_ok()))
}

/// The stored output of an earlier run. Read it through [`RunReader`].
#[derive(Debug, Clone)]
pub struct Folder {
    path: PathBuf,
    summary: Summary,
    records: Option<Vec<Record>>,
}

impl Folder {
    /// Opens a folder and reads its summary.
    ///
    /// # Errors
    /// Fails if the summary is missing or unreadable, or if the folder was only partly written.
    pub fn open(path: &Path) -> Result<Self, FolderError> {
        let unreadable = |source| ReadError { path: path.join(ledger::NAME), source };
        if ledger::was_interrupted(path).map_err(unreadable)? {
            return Err(FolderError::Mixed(path.to_owned()));
        }
        let file = path.join(SUMMARY);
        if !file.is_file() {
            return Err(FolderError::NoRun(path.to_owned()));
        }
        let read = || Ok(serde_json::from_reader(BufReader::new(File::open(&file)?))?);
        let summary = read().map_err(|source| ReadError { path: file.clone(), source })?;
        Ok(Self { path: path.to_owned(), summary, records: None })
    }

    /// Reads the ruleset under which the run started. Release 0.1.0 kept none.
    ///
    /// # Errors
    /// Fails if the ruleset's file is there, but cannot be read or is not valid.
    pub fn rules(&self) -> Result<Option<Arc<Ruleset>>, ReadError> {
        let path = self.path.join(RULES);
        let read = || {
            let text = io::read_to_string(File::open(&path)?.take(MAX_BYTES as u64 + 1))?;
            Ruleset::from_toml(&text).map(Arc::new).map_err(io::Error::other)
        };
        path.is_file().then(read).transpose().map_err(|source| ReadError { path, source })
    }

    /// Reads the records into memory, for a caller that goes through them more than once.
    ///
    /// # Errors
    /// Fails if the binary log is missing or damaged.
    pub fn with_records_loaded(self) -> Result<Self, ReadError> {
        let records = self.records().load()?.into_owned();
        Ok(Self { records: Some(records), ..self })
    }

    /// Opens the file `name`, and puts its path into every error.
    fn rows<T: 'static>(&self, name: &str, read: impl FnOnce(File) -> Reading<T>) -> Rows<'_, T> {
        let path = self.path.join(name);
        let rows = File::open(&path).and_then(read);
        let rows = rows.unwrap_or_else(|error| Box::new(std::iter::once(Err(error))));
        let failed = move |source| ReadError { path: path.clone(), source };
        Rows::Streamed(Box::new(rows.map(move |row| row.map_err(&failed))))
    }
}

impl RunReader for Folder {
    fn summary(&self) -> &Summary {
        &self.summary
    }

    fn records(&self) -> Rows<'_, Record> {
        self.records.as_deref().map_or_else(|| self.rows(DBQL_BINARY, read_records), Rows::Borrowed)
    }

    fn events(&self) -> Rows<'_, Event> {
        self.rows(EVENTS, |file| tables::read_events(file, self.summary.start))
    }

    fn slots(&self) -> Rows<'_, SlotUse> {
        self.rows(SLOTS, tables::read_slots)
    }

    fn limits(&self) -> Rows<'_, LimitChange> {
        self.rows(LIMITS, tables::read_limits)
    }

    fn awts(&self) -> Rows<'_, AwtLogRow> {
        self.rows(AWT, |file| tables::read_awts(file, self.summary.start))
    }
}

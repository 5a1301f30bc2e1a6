//! A run's output folder: writing it, and reading it back. `docs/output.md` describes the files.

mod awt_csv;
mod content;
pub mod ledger;
mod tables;

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use ampgate_dbql::Event;
use ampgate_dbql::{Record, binary};
use ampgate_sim_driver::Run;
use ampgate_sim_driver::run::{AmpInterval, LimitChange, SlotUse};
use serde::Serialize;

pub use content::Content;

use crate::Summary;

/// The page that the command adds to the files of [`contents`].
pub const REPORT: &str = "report.html";
const DBQL_CSV: &str = "dbql.csv";
/// The binary log.
pub const DBQL_BINARY: &str = "dbql.bin";
const AWT: &str = "awt.csv";
const EVENTS: &str = "events.csv";
const SLOTS: &str = "slots.csv";
const LIMITS: &str = "limits.csv";
const SUMMARY: &str = "summary.json";

/// Every file of a run's folder.
pub const FILES: [&str; 8] = [DBQL_CSV, DBQL_BINARY, AWT, EVENTS, SLOTS, LIMITS, SUMMARY, REPORT];

/// Why a folder cannot be read.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum FolderError {
    /// Reading failed.
    #[error("cannot read {path}")]
    Read {
        /// The file.
        path: PathBuf,
        /// The cause.
        source: io::Error,
    },
    /// The folder has no summary.
    #[error(
        "{0} is not the output of a run; make one with `ampgate run --out` or `ampgate replay --out`"
    )]
    NoRun(PathBuf),
    /// A run was killed between replacing one file and the next.
    #[error("{0} holds files of two runs, because the later was interrupted; run it again")]
    Mixed(PathBuf),
}

/// The files of a run, but for its report. `summary` is a [`Summary`], perhaps with more keys beside its own.
///
/// The run must have been made with [`Options::trace_slots`](ampgate_sim_driver::Options).
pub fn contents<'a>(run: &'a Run, summary: &'a (impl Serialize + Sync)) -> Vec<Content<'a>> {
    vec![
        Content::new(DBQL_CSV, |out| ampgate_dbql::write_csv(out, &run.records)),
        Content::new(AWT, |out| awt_csv::write(out, run)),
        Content::new(DBQL_BINARY, |out| write_binary(out, &run.records)),
        Content::new(EVENTS, |out| tables::write_events(out, run)),
        Content::new(SLOTS, |out| tables::write_slots(out, &run.slots)),
        Content::new(LIMITS, |out| tables::write_limits(out, &run.limits)),
        Content::json(SUMMARY, summary),
    ]
}

fn write_binary(out: &mut dyn Write, records: &[Record]) -> io::Result<()> {
    let mut log = binary::Writer::new(out)?;
    records.iter().try_for_each(|record| log.write(record))?;
    log.finish().map(drop)
}

/// The output of an earlier run.
#[derive(Debug, Clone)]
pub struct Folder {
    path: PathBuf,
    summary: Summary,
}

impl Folder {
    /// Opens a folder and reads its summary.
    pub fn open(path: &Path) -> Result<Self, FolderError> {
        if ledger::was_interrupted(path) {
            return Err(FolderError::Mixed(path.to_owned()));
        }
        let file = path.join(SUMMARY);
        if !file.is_file() {
            return Err(FolderError::NoRun(path.to_owned()));
        }
        let read = || Ok(serde_json::from_reader(BufReader::new(File::open(&file)?))?);
        let summary = read().map_err(|source| FolderError::Read { path: file.clone(), source })?;
        Ok(Self { path: path.to_owned(), summary })
    }

    /// Where it is.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The run's summary.
    pub fn summary(&self) -> &Summary {
        &self.summary
    }

    /// Every request, in order of arrival, read a block at a time. A damaged log ends with an error.
    pub fn records(
        &self,
    ) -> Result<impl Iterator<Item = Result<Record, FolderError>> + use<>, FolderError> {
        self.read(DBQL_BINARY, |file| {
            let mut log =
                Some(binary::Reader::new(BufReader::new(file)).map_err(io::Error::other)?);
            let mut block = Vec::new().into_iter();
            Ok(std::iter::from_fn(move || {
                loop {
                    if let Some(record) = block.next() {
                        return Some(Ok(record));
                    }
                    match log.as_mut()?.next_block() {
                        Ok(Some(records)) => block = records.into_iter(),
                        Ok(None) => {
                            return log
                                .take()?
                                .loss()
                                .map(|_| Err(io::Error::other("it is damaged or cut short")));
                        }
                        Err(error) => return log.take().map(|_| Err(error)),
                    }
                }
            }))
        })
    }

    /// What the rules, the locks and the DBA did, in order of time.
    pub fn events(
        &self,
    ) -> Result<impl Iterator<Item = Result<Event, FolderError>> + use<>, FolderError> {
        let start = self.summary.start;
        self.read(EVENTS, move |file| tables::read_events(file, start))
    }

    /// Who waited for and held each throttle's slots.
    pub fn slots(
        &self,
    ) -> Result<impl Iterator<Item = Result<SlotUse, FolderError>> + use<>, FolderError> {
        self.read(SLOTS, tables::read_slots)
    }

    /// The AWT log, by time and then by AMP: each interval's end, an AMP's number and its figures.
    pub fn awts(
        &self,
    ) -> Result<
        impl Iterator<Item = Result<(Duration, u32, AmpInterval), FolderError>> + use<>,
        FolderError,
    > {
        let start = self.summary.start;
        self.read(AWT, move |file| Ok(awt_csv::read(file, start)))
    }

    /// Each throttle's limit at the start and whenever it changed.
    pub fn limits(
        &self,
    ) -> Result<impl Iterator<Item = Result<LimitChange, FolderError>> + use<>, FolderError> {
        self.read(LIMITS, tables::read_limits)
    }

    /// Names the file in each error of `rows`.
    fn read<T, I, F>(
        &self,
        name: &str,
        rows: F,
    ) -> Result<impl Iterator<Item = Result<T, FolderError>> + use<T, I, F>, FolderError>
    where
        I: Iterator<Item = io::Result<T>>,
        F: FnOnce(File) -> io::Result<I>,
    {
        let path = self.path.join(name);
        let rows = File::open(&path).and_then(rows);
        let failed = move |source| FolderError::Read { path: path.clone(), source };
        Ok(rows.map_err(&failed)?.map(move |row| row.map_err(&failed)))
    }
}

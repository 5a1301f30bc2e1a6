//! One way to read a run, whether it is in memory, was stored in a folder, or is a real log.

mod calls;
mod packed_run;
mod real_log;

use std::borrow::Cow;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use ampgate_dbql::export::Log;
use ampgate_dbql::{Event, Record};
use ampgate_sim_driver::run::{AmpInterval, LimitChange, LowPoint, SlotUse};

pub use calls::separate_calls;
pub(crate) use calls::{is_idle_call, is_statement_of};
pub use packed_run::PackedRun;
pub use real_log::{RealLog, assign_workloads};

use crate::summary::Summary;

/// A row of the AWT log: an interval's end, an AMP and its figures.
pub type AwtLogRow = (Duration, u32, AmpInterval);

/// A finished run: a [`RunInMemory`], a [`Folder`](crate::folder::Folder) or a [`RealLog`].
pub trait RunReader: Sync {
    /// Returns the run's summary.
    fn summary(&self) -> &Summary;
    /// Returns every request, in order of arrival.
    fn records(&self) -> Rows<'_, Record>;
    /// Returns what the rules, the locks and the administrator did, in order of time.
    fn events(&self) -> Rows<'_, Event>;
    /// Returns the claims that requests had on the throttles' slots.
    fn slots(&self) -> Rows<'_, SlotUse>;
    /// Returns each throttle's limit at the start and whenever it changed, in order of time.
    fn limits(&self) -> Rows<'_, LimitChange>;
    /// Returns the AWT log by time and then by AMP.
    fn awts(&self) -> Rows<'_, AwtLogRow>;
    /// Returns who held the AWTs when few were left. Only a run in memory has this.
    fn low_points(&self) -> &[LowPoint] {
        &[]
    }
    /// Returns the log, if the run is a real one that was not simulated.
    fn real_log(&self) -> Option<&Log> {
        None
    }
}

/// A file of a stored run could not be read.
#[derive(Debug, thiserror::Error)]
#[error("cannot read {path}")]
pub struct ReadError {
    /// The file.
    pub path: PathBuf,
    /// The cause.
    pub source: io::Error,
}

/// The rows of one of a run's tables. Iterate over them, or [`load`](Self::load) them all.
pub enum Rows<'a, T> {
    /// Rows that are in memory.
    Borrowed(&'a [T]),
    /// Rows that are read one at a time. A missing or damaged file gives an error.
    Streamed(Box<dyn Iterator<Item = Result<T, ReadError>> + 'a>),
}

impl<'a, T: Clone> Rows<'a, T> {
    /// Returns all the rows, without copying those that are in memory.
    ///
    /// # Errors
    /// Fails if their file is missing or damaged.
    pub fn load(self) -> Result<Cow<'a, [T]>, ReadError> {
        match self {
            Self::Borrowed(rows) => Ok(rows.into()),
            Self::Streamed(rows) => rows.collect(),
        }
    }
}

impl<'a, T: Clone> Iterator for Rows<'a, T> {
    type Item = Result<Cow<'a, T>, ReadError>;

    fn next(&mut self) -> Option<Self::Item> {
        match self {
            Self::Borrowed(rows) => Some(Ok(Cow::Borrowed(rows.split_off_first()?))),
            Self::Streamed(rows) => Some(rows.next()?.map(Cow::Owned)),
        }
    }
}

/// A run that was just simulated, with its summary.
#[derive(Debug, Clone, Copy)]
pub struct RunInMemory<'a> {
    /// The run. It has slots only if it was made with `Options::trace_slots`.
    pub run: &'a PackedRun,
    /// The run's summary.
    pub summary: &'a Summary,
}

impl RunReader for RunInMemory<'_> {
    fn summary(&self) -> &Summary {
        self.summary
    }

    fn records(&self) -> Rows<'_, Record> {
        Rows::Streamed(Box::new(self.run.records().map(Ok)))
    }

    fn events(&self) -> Rows<'_, Event> {
        Rows::Borrowed(&self.run.results.events)
    }

    fn slots(&self) -> Rows<'_, SlotUse> {
        Rows::Streamed(Box::new(self.run.slots().map(Ok)))
    }

    fn limits(&self) -> Rows<'_, LimitChange> {
        Rows::Borrowed(&self.run.results.limits)
    }

    fn low_points(&self) -> &[LowPoint] {
        &self.run.totals.low_points
    }

    /// A short run gives the finer intervals of its close-up, which a folder does not store.
    fn awts(&self) -> Rows<'_, AwtLogRow> {
        let log = self.run.totals.awts_close_up.as_ref().unwrap_or(&self.run.totals.awts);
        Rows::Streamed(Box::new(log.rows().map(|row| Ok((row.at, row.amp, *row.interval)))))
    }
}

//! What a simulation gives back.

mod awt_log;
mod slot;

use std::time::Duration;

use ampgate_dbql::{Event, Record};
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

pub(crate) use awt_log::IntervalRun;
pub use awt_log::{AmpInterval, AwtLog, AwtRow, AwtTime};
pub use slot::{LimitChange, SlotUse};

/// The result of one simulation. All but `effort` is the same on any number of threads.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Run {
    /// The scenario's start. Every `Duration` here that names a moment counts from it.
    pub start: DateTime,
    /// When the last thing happened.
    pub end: Duration,
    /// One for each request, in order of arrival.
    pub records: Vec<Record>,
    /// What the rules, the locks and the DBA did, in order of time.
    pub events: Vec<Event>,
    /// Each AMP's use of its worker tasks.
    pub awts: AwtLog,
    /// For a run of few intervals, the same in up to 60 shorter ones. `None` without [`Options::trace_slots`](crate::Options).
    pub awts_close_up: Option<AwtLog>,
    /// Who waited for and held each throttle's slots. Empty without [`Options::trace_slots`](crate::Options).
    pub slots: Vec<SlotUse>,
    /// Each throttle's limit at the start and whenever it changed, in order of time.
    pub limits: Vec<LimitChange>,
    /// The CPU time that each node handed out.
    pub cpu_by_node: Vec<Duration>,
    /// If nothing could ever move again, who waits for whom. The run then ended there.
    pub stall: Vec<Stuck>,
    /// What the simulation itself did.
    pub effort: Effort,
}

/// A request that can never go on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stuck {
    /// Its `QueryID`.
    pub request: u64,
    /// What it waits for and who has that, as a phrase that follows "waits for".
    pub waits_for: String,
}

/// The work of the simulation itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effort {
    /// Steps times the AMPs that each ran on.
    pub amp_tasks: u64,
    /// Spans of time that the nodes ran without talking.
    pub windows: u64,
    /// Batches of nodes that a worker thread ran through a window.
    pub worker_batches: u64,
}

//! The results of a simulation.

mod awt_log;
mod stall;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Event, Record};
use educe::Educe;
use jiff::civil::DateTime;

pub(crate) use awt_log::IntervalRun;
pub use awt_log::{AmpInterval, AwtLog, AwtRow, AwtTime, LowPoint};
pub(crate) use stall::MOST_NAMED;
pub use stall::{FullThrottle, Stuck, WaitsFor};

/// All the results of one simulation. It dereferences to its [`Totals`].
#[derive(Debug, Clone, Educe)]
#[educe(Deref)]
#[non_exhaustive]
pub struct Run {
    /// One log record for each request, in order of arrival.
    pub records: Vec<Record>,
    /// The [`put_off`](crate::Arrival::put_off) of each request that has one, by record index.
    pub put_off: BTreeMap<usize, Duration>,
    /// What the rules, the locks and the administrator did, in order of time.
    pub events: Vec<Event>,
    /// Who waited for and held each throttle's slots, if [`trace_slots`](crate::Options) was set.
    pub slots: Vec<SlotUse>,
    /// Each throttle's limit at the start and whenever it changed, in order of time.
    pub limits: Vec<LimitChange>,
    /// The results that concern the run as a whole.
    #[educe(Deref)]
    pub totals: Totals,
}

/// The results that are known only when a simulation is over.
/// All but `effort` are the same on any number of threads.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Totals {
    /// The scenario's start. Every `Duration` in the results that names a moment counts from it.
    pub start: DateTime,
    /// When the last thing happened.
    pub end: Duration,
    /// Each AMP's use of its worker tasks.
    pub awts: AwtLog,
    /// The same log in up to 60 shorter intervals, if the run has few intervals and
    /// [`awt_close_up`](crate::Options) was set.
    pub awts_close_up: Option<AwtLog>,
    /// For each node and interval of that log in which new work had ten AWTs left or fewer, the
    /// worst moment. They are in order of time, and noted only if `awt_close_up` was set.
    pub low_points: Vec<LowPoint>,
    /// The CPU time that each node handed out.
    pub cpu_by_node: Vec<Duration>,
    /// Who waits for whom, if the run ended because nothing could ever move again.
    pub stall: Vec<Stuck>,
    /// How much work the simulation itself did.
    pub effort: Effort,
}

/// The work of the simulation itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Effort {
    /// The number of tasks: each step counts once for each AMP that it ran on.
    pub amp_tasks: u64,
    /// The number of windows, which are the stretches of time that the nodes run without talking.
    pub windows: u64,
    /// How often a worker thread ran a batch of nodes through a window.
    pub worker_batches: u64,
}

/// One request's claim on one counter. A move or a new ruleset ends a claim and begins another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SlotUse {
    /// The request's `QueryID`.
    pub request: u64,
    /// The throttle's name. A workload's own limit has the workload's name.
    pub rule: Arc<str>,
    /// The user, account, profile or object, if the throttle has a counter for each.
    pub key: Option<Arc<str>>,
    /// In a replay of several replicas, the one whose counter it is, unless they share it.
    pub replica: Option<Arc<str>>,
    /// How much of the limit the claim takes. This is 1, except under the utilities' AWT limit.
    pub weight: u32,
    /// When the claim began.
    pub from: Duration,
    /// When the request got the slot, if it did. It waited until then.
    pub granted: Option<Duration>,
    /// When the claim ended.
    pub until: Duration,
}

/// A throttle's limit from some moment on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LimitChange {
    /// When the limit took effect.
    pub at: Duration,
    /// The throttle's name, as in [`SlotUse::rule`].
    pub rule: Arc<str>,
    /// The key, as in [`SlotUse::key`], if this is the limit of one counter. From its first change
    /// on, that counter goes by its own changes alone.
    pub key: Option<Arc<str>>,
    /// The new limit, or `None` if the throttle is now unlimited or was removed.
    pub limit: Option<u32>,
}

impl LimitChange {
    /// Picks the changes that set the limit of one counter, from all of a run's in order of time.
    pub fn of_counter<'a>(
        all: &'a [Self],
        rule: &str,
        key: Option<&str>,
    ) -> impl Iterator<Item = &'a Self> {
        let mut has_own = false;
        all.iter().filter(move |change| *change.rule == *rule).filter(move |change| {
            let is_own = change.key.as_deref() == key;
            has_own |= is_own;
            is_own || (change.key.is_none() && !has_own)
        })
    }
}

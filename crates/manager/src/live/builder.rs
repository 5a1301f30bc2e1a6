//! The options of a manager, and its start.

use std::fmt;
use std::sync::Arc;

use jiff::tz::TimeZone;

use super::backlog::Backlog;
use super::clock::{Calendar, Stopwatch};
use super::logger::Logger;
use super::shared::Shared;
use super::state::State;
use super::threads::Threads;
use super::{Clock, Manager, Sink};
use crate::record::Recorder;
use crate::ruleset::Dialect;
use crate::sharing::{Sharing, Terms, check_unshared};
use crate::{ConfigError, Ruleset};

/// The default for [`Builder::backlog`].
pub const DEFAULT_BACKLOG: usize = 1_000_000;

/// The default for [`Builder::backlog_bytes`]. A record with short names counts as about 1 KiB.
pub const DEFAULT_BACKLOG_BYTES: usize = 64 << 20;

/// Starts a [`Manager`] with a log, metrics, a store, or another clock or time zone.
#[must_use]
pub struct Builder {
    rules: Arc<Ruleset>,
    sink: Option<Box<dyn Sink>>,
    backlog: usize,
    backlog_bytes: usize,
    replica: Option<Arc<str>>,
    zone: Option<TimeZone>,
    clock: Option<Box<dyn Clock>>,
    has_metrics: bool,
    sharing: Option<Sharing>,
}

impl Builder {
    pub(super) fn new(rules: Arc<Ruleset>) -> Self {
        Self {
            rules,
            sink: None,
            backlog: DEFAULT_BACKLOG,
            backlog_bytes: DEFAULT_BACKLOG_BYTES,
            replica: None,
            zone: None,
            clock: None,
            has_metrics: false,
            sharing: None,
        }
    }

    /// Sends a record of every request and of every refused logon to `sink`.
    pub fn log(self, sink: impl Sink) -> Self {
        Self { sink: Some(Box::new(sink)), ..self }
    }

    /// Sets how many records and events may wait for the sink. Admission never waits for the sink,
    /// so entries that do not fit are lost. The loss is counted and reported.
    pub fn backlog(self, entries: usize) -> Self {
        Self { backlog: entries, ..self }
    }

    /// Sets how much memory those entries may take. Both bounds apply.
    pub fn backlog_bytes(self, bytes: usize) -> Self {
        Self { backlog_bytes: bytes, ..self }
    }

    /// Names this copy of the service in the log's `Replica` column.
    pub fn replica(self, name: impl Into<Arc<str>>) -> Self {
        Self { replica: Some(name.into()), ..self }
    }

    /// Makes the limits that have `shared = true` hold for all the managers that use one store.
    pub fn share(self, sharing: Sharing) -> Self {
        Self { sharing: Some(sharing), ..self }
    }

    /// Sets the zone of the ruleset's periods and the log's timestamps, instead of the system's.
    pub fn time_zone(self, zone: TimeZone) -> Self {
        Self { zone: Some(zone), ..self }
    }

    /// Takes the time from `clock`, which also wakes the manager at its deadlines. Only the
    /// patience of [`admit_within`](super::Session::admit_within) stays in real time.
    pub fn clock(self, clock: impl Clock) -> Self {
        Self { clock: Some(Box::new(clock)), ..self }
    }

    /// Counts each request and measures its delay through the `metrics` crate. This needs no sink.
    ///
    /// Install the recorder before [`start`](Self::start), so that it gets the descriptions.
    #[cfg(feature = "metrics")]
    pub fn metrics(self) -> Self {
        Self { has_metrics: true, ..self }
    }

    /// Puts the ruleset in force. If it names no dialect, it gets the dialect `service`.
    ///
    /// # Panics
    /// Panics where [`try_start`](Self::try_start) would fail or panic.
    pub fn start(self) -> Manager {
        self.try_start().unwrap_or_else(|error| panic!("{error}"))
    }

    /// Works like [`start`](Self::start), for rules that may have a shared limit. It does not wait
    /// for the store, and a store that cannot be reached is no error.
    ///
    /// # Errors
    /// Fails if the rules have a shared limit and there is no store, or if the settings of the
    /// [`Sharing`] are out of range.
    ///
    /// # Panics
    /// Panics if the operating system cannot start a thread.
    pub fn try_start(mut self) -> Result<Manager, ConfigError> {
        let (store, terms) = self.sharing.take().map(|it| (it.store, it.terms)).unzip();
        terms.map_or_else(|| check_unshared(&self.rules), |terms| terms.check())?;
        let (shared, logger) = self.build(terms);
        Ok(Manager { threads: Arc::new(Threads::start(shared.clone(), logger, store)), shared })
    }

    /// Makes all of a manager but its threads.
    pub(super) fn build(self, terms: Option<Terms>) -> (Arc<Shared>, Option<Logger>) {
        #[cfg(feature = "metrics")]
        if self.has_metrics {
            super::measure::describe();
        }
        let clock = Stopwatch::start(self.clock);
        let zone = self.zone.unwrap_or_else(TimeZone::system);
        let calendar = Calendar { zone, origin: clock.origin() };
        let backlog = self.sink.is_some().then(|| Backlog::new(self.backlog, self.backlog_bytes));
        let rules = for_service(self.rules);
        let state = State::new(rules, &calendar, backlog, self.has_metrics, terms);
        let recorder = Recorder::of_replica(self.replica);
        (
            Shared::new(state, clock, calendar).into(),
            self.sink.map(|sink| Logger { sink, recorder }),
        )
    }
}

/// Gives rules the dialect `service`, unless they name one.
pub(super) fn for_service(rules: Arc<Ruleset>) -> Arc<Ruleset> {
    match rules.settings().dialect {
        Some(_) => rules,
        None => Arc::unwrap_or_clone(rules).or_dialect(Dialect::Service).into(),
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("backlog", &self.backlog).finish_non_exhaustive()
    }
}

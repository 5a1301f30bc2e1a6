//! The manager's handle: its start, logons and an administrator's commands.

use std::fmt;
use std::sync::Arc;

use ampgate_classify::Source;
use ampgate_rules::{ConfigError, Ruleset};
use jiff::tz::TimeZone;

use super::backlog::{Backlog, LogError};
use super::handle::{Logon, Threads, spawn};
use super::session::{Locks, Session};
use super::shared::Shared;
use super::sink::Sink;
use super::{logger, timer};
use crate::core::{CommandError, Readings, Refusal, RequestId};

/// The default number of records and events that may wait for a slow sink. Each takes about half a
/// kilobyte. [`Builder::backlog`] sets another number.
pub const DEFAULT_BACKLOG: usize = 1_000_000;

/// Applies a ruleset to the requests of a service. Clones are cheap and share one manager.
///
/// One thread keeps time, and another writes the log if there is a sink. Both stop when the last
/// handle, session and permit are gone. That last drop waits until the sink has everything.
#[derive(Clone)]
pub struct Manager {
    pub(super) shared: Arc<Shared>,
    pub(super) threads: Arc<Threads>,
}

/// Starts a [`Manager`] with a log or another time zone.
#[must_use]
pub struct Builder {
    rules: Arc<Ruleset>,
    sink: Option<Box<dyn Sink>>,
    backlog: usize,
    zone: Option<TimeZone>,
}

impl Builder {
    /// Sends a record of every request to `sink`.
    pub fn log(self, sink: impl Sink) -> Self {
        Self { sink: Some(Box::new(sink)), ..self }
    }

    /// Sets how many records and events may wait for the sink. Admission never waits for the sink,
    /// so entries that do not fit are lost. The loss is counted and reported.
    pub fn backlog(self, entries: usize) -> Self {
        Self { backlog: entries, ..self }
    }

    /// Sets the zone of the ruleset's periods and the log's timestamps, in place of the system's.
    pub fn time_zone(self, zone: TimeZone) -> Self {
        Self { zone: Some(zone), ..self }
    }

    /// Puts the ruleset in force.
    ///
    /// # Panics
    /// Panics if the operating system cannot start a thread.
    pub fn start(self) -> Manager {
        let backlog = self.sink.is_some().then(|| Backlog::new(self.backlog));
        let zone = self.zone.unwrap_or_else(TimeZone::system);
        let shared = Arc::new(Shared::new(self.rules, zone, backlog));
        let timer = Some(spawn("ampgate-timer", &shared, timer::run));
        let logger = self.sink.map(|sink| spawn("ampgate-log", &shared, |s| logger::run(s, sink)));
        let threads = Arc::new(Threads { shared: shared.clone(), timer, logger: logger.into() });
        Manager { shared, threads }
    }
}

impl Manager {
    /// Puts a ruleset in force, with no log.
    ///
    /// # Panics
    /// Panics if the operating system cannot start a thread.
    pub fn new(rules: impl Into<Arc<Ruleset>>) -> Self {
        Self::builder(rules).start()
    }

    /// Returns a builder, for a manager with a log or another time zone.
    pub fn builder(rules: impl Into<Arc<Ruleset>>) -> Builder {
        Builder { rules: rules.into(), sink: None, backlog: DEFAULT_BACKLOG, zone: None }
    }

    /// Opens a session. Everything that depends on who asks is worked out here, so keep a session
    /// for many requests.
    ///
    /// # Errors
    /// Fails if a filter or a session limit refuses the logon.
    pub fn log_on(&self, source: impl Into<Arc<Source>>) -> Result<Session, Refusal> {
        let source = source.into();
        let id = self.shared.state.lock().log_on(source.clone());
        #[cfg(feature = "tracing")]
        if let Err(refusal) = &id {
            super::trace::refused_logon(&source.user, refusal);
        }
        let Self { shared, threads } = self.clone();
        let locks = (Locks::None as u8).into();
        Ok(Session(Arc::new(Logon { shared, id: id?, source, locks, _threads: threads })))
    }

    /// Returns the ruleset in force.
    pub fn rules(&self) -> Arc<Ruleset> {
        self.shared.state.lock().core.rules().clone()
    }

    /// Replaces the ruleset. Sessions and running requests go on, and count against the new limits.
    /// Waiters are classified again, and keep their order in the queue and their waiting time.
    pub fn activate(&self, rules: impl Into<Arc<Ruleset>>) {
        let rules = rules.into();
        self.shared.change(|state, now| state.core.activate(now, rules));
    }

    /// Changes the limit of one workload, throttle, utility limit or session limit, and starts the
    /// waiters that then fit. A `limit` of `None` is unlimited.
    ///
    /// `rule` and `state` are those of [`RulesetSpec::set_limit`](crate::RulesetSpec::set_limit).
    /// The changed ruleset is [activated](Self::activate). Concurrent changes are never lost.
    ///
    /// # Errors
    /// Fails and changes nothing if the rule or the state is unknown, or the limit is too large.
    pub fn set_limit(
        &self,
        rule: &str,
        state: Option<&str>,
        limit: Option<u32>,
    ) -> Result<(), ConfigError> {
        // Compiling happens outside the lock, so it is repeated if another change came first.
        loop {
            let old = self.rules();
            let mut spec = old.spec().clone();
            spec.set_limit(rule, state, limit)?;
            let new = Arc::new(Ruleset::compile(spec)?);
            let is_done = self.shared.change(|live, now| {
                let is_current = Arc::ptr_eq(live.core.rules(), &old);
                if is_current {
                    live.core.activate(now, new);
                }
                is_current
            });
            if is_done {
                return Ok(());
            }
        }
    }

    /// Starts a waiter, whatever the limits.
    ///
    /// # Errors
    /// Fails if the request is running or has ended.
    pub fn release(&self, request: RequestId) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.release(now, request))
    }

    /// Refuses a waiter, or tells a running request's [`Permit`](super::Permit) to stop.
    ///
    /// # Errors
    /// Fails if the request has ended or is already being aborted.
    pub fn abort(&self, request: RequestId) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.abort(now, request))
    }

    /// Moves a request to another workload. A running one takes slots there, whatever the limits.
    ///
    /// # Errors
    /// Fails if the request has ended, or if the ruleset has no workload of that name.
    pub fn move_to(&self, request: RequestId, workload: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.move_to(now, request, workload))
    }

    /// Makes a user-defined event true.
    ///
    /// # Errors
    /// Fails if the ruleset has no event of that name with `when = "raised"`.
    pub fn raise(&self, event: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.set_event(now, event, true))
    }

    /// Makes a user-defined event false.
    ///
    /// # Errors
    /// Fails as [`raise`](Self::raise) does.
    pub fn lower(&self, event: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.set_event(now, event, false))
    }

    /// Says how busy the system is, for events on CPU use, AWTs and flow control. Every sample uses
    /// the latest readings. Until the first call, the system counts as idle.
    pub fn set_readings(&self, readings: Readings) {
        self.shared.change(|state, now| {
            state.readings = readings;
            state.core.readings_changed(now);
        });
    }

    /// Ends the log, and blocks until the sink has all of it. Call this before the process exits.
    ///
    /// Requests that have not ended are logged as unfinished. They go on, and so does admission,
    /// but nothing more is logged.
    ///
    /// # Errors
    /// Fails if any record or event was lost, or if the sink returned an error.
    pub fn close_log(&self) -> Result<(), LogError> {
        self.threads.close_log();
        logger::verdict(&self.shared)
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager").finish_non_exhaustive()
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("backlog", &self.backlog).finish_non_exhaustive()
    }
}

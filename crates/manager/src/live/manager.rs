//! The handle: starting and stopping, logons, and an administrator's commands.

use std::fmt;
use std::sync::Arc;
use std::thread::{self, JoinHandle};

use jiff::tz::TimeZone;

use super::log::{self, Backlog};
use super::shared::Shared;
use super::{LogError, Session, Sink, timer};
use crate::core::{CommandError, Readings, Refusal, RequestId};
use crate::{Ruleset, Source};

/// How many records and events may wait for a slow sink, unless [`Builder::backlog`] says otherwise.
/// Each takes about half a kilobyte.
pub const DEFAULT_BACKLOG: usize = 1_000_000;

/// A ruleset in force. Clones are cheap, and all stand for the same manager.
///
/// It has a thread that keeps time, and one for the log if there is a sink. Both stop when the last
/// handle, session and permit are gone, and that last drop waits until the sink has everything.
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

pub(super) struct Threads {
    pub(super) shared: Arc<Shared>,
    pub(super) timer: Option<JoinHandle<()>>,
    pub(super) logger: parking_lot::Mutex<Option<JoinHandle<()>>>,
}

impl Builder {
    /// Sends a record of every request to `sink`.
    pub fn log(self, sink: impl Sink) -> Self {
        Self { sink: Some(Box::new(sink)), ..self }
    }

    /// Sets how many records and events may wait for the sink. Admission never waits for it: what
    /// does not fit is lost, counted and reported.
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
    /// If the system will not start a thread.
    pub fn start(self) -> Manager {
        let backlog = self.sink.is_some().then(|| Backlog::new(self.backlog));
        let zone = self.zone.unwrap_or_else(TimeZone::system);
        let shared = Arc::new(Shared::new(self.rules, zone, backlog));
        let timer = Some(spawn("ampgate-timer", &shared, timer::run));
        let logger = self.sink.map(|sink| spawn("ampgate-log", &shared, |s| log::run(s, sink)));
        let threads = Arc::new(Threads { shared: shared.clone(), timer, logger: logger.into() });
        Manager { shared, threads }
    }
}

impl Manager {
    /// Puts a ruleset in force, with no log.
    ///
    /// # Panics
    /// If the system will not start a thread.
    pub fn new(rules: impl Into<Arc<Ruleset>>) -> Self {
        Self::builder(rules).start()
    }

    /// For a manager with a log or another time zone.
    pub fn builder(rules: impl Into<Arc<Ruleset>>) -> Builder {
        Builder { rules: rules.into(), sink: None, backlog: DEFAULT_BACKLOG, zone: None }
    }

    /// Opens a session, unless a filter or a session limit refuses it.
    ///
    /// All that depends on who asks is worked out here, once. Keep a session for many requests.
    pub fn log_on(&self, source: impl Into<Arc<Source>>) -> Result<Session, Refusal> {
        let source = source.into();
        let id = self.shared.state.lock().log_on(source.clone());
        #[cfg(feature = "tracing")]
        if let Err(refusal) = &id {
            super::trace::refused_logon(&source.user, refusal);
        }
        Ok(Session::new(self.clone(), id?, source))
    }

    /// The ruleset in force.
    pub fn rules(&self) -> Arc<Ruleset> {
        self.shared.state.lock().core.rules().clone()
    }

    /// Replaces the ruleset. Sessions and running requests go on, and count against the new limits.
    /// Waiters are classified again, and keep their place and their waiting time.
    pub fn activate(&self, rules: impl Into<Arc<Ruleset>>) {
        let rules = rules.into();
        self.shared.change(|state, now| state.core.activate(now, rules));
    }

    /// Starts a waiter, whatever the limits.
    pub fn release(&self, request: RequestId) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.release(now, request))
    }

    /// Refuses a waiter, or tells a running request's [`Permit`](super::Permit) to stop.
    pub fn abort(&self, request: RequestId) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.abort(now, request))
    }

    /// Moves a request to another workload. A running one takes its slots there, whatever the limits.
    pub fn move_to(&self, request: RequestId, workload: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.move_to(now, request, workload))
    }

    /// Makes an event with `when = "raised"` true.
    pub fn raise(&self, event: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.set_event(now, event, true))
    }

    /// Makes an event with `when = "raised"` false.
    pub fn lower(&self, event: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.set_event(now, event, false))
    }

    /// Says how busy the system is, for events on CPU use, AWTs and flow control. Every sample uses
    /// the latest readings. Until the first, the system counts as idle.
    pub fn set_readings(&self, readings: Readings) {
        self.shared.change(|state, now| {
            state.readings = readings;
            state.core.readings_changed(now);
        });
    }

    /// Ends the log, and blocks until the sink has all of it. Call this before the process exits.
    ///
    /// Requests that have not ended are logged as unfinished. They go on, as does admission, unlogged.
    pub fn close_log(&self) -> Result<(), LogError> {
        self.threads.close_log();
        log::verdict(&self.shared)
    }
}

impl Threads {
    /// Returns whether the log was still open.
    fn close_log(&self) -> bool {
        // Held throughout, so that a second caller also waits for the sink.
        let mut logger = self.logger.lock();
        let Some(thread) = logger.take() else { return false };
        self.shared.change(|state, _| state.close_log());
        join(thread);
        true
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        if let Some(timer) = self.timer.take() {
            self.shared.state.lock().is_stopping = true;
            self.shared.wake_timer.notify_one();
            join(timer);
        }
        if self.close_log()
            && let Err(error) = log::verdict(&self.shared)
        {
            log::complain(&error);
        }
    }
}

fn spawn(
    name: &str,
    shared: &Arc<Shared>,
    run: impl FnOnce(&Shared) + Send + 'static,
) -> JoinHandle<()> {
    let shared = shared.clone();
    let thread = thread::Builder::new().name(name.into()).spawn(move || run(&shared));
    thread.expect("the system starts a thread")
}

/// A waker or a sink can drop the last handle on one of the manager's own threads.
fn join(thread: JoinHandle<()>) {
    if thread.thread().id() != thread::current().id() {
        // The panic hook has already reported a panic.
        let _ = thread.join();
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

//! The way from a request's end to the sink: a backlog behind the lock, and a thread that empties it.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{fmt, io, mem};

use ampgate_dbql::{Failure, Outcome, Record};

use super::clock::Calendar;
use super::shared::Shared;
use super::{Event, Sink, sync};
use crate::core::{NameTable, RequestOutcome, Usage};
use crate::record::Recorder;
use crate::{Query, Source};

/// How long a record waits for others, so that a busy service wakes the logger seldom.
const LINGER: Duration = Duration::from_millis(20);
/// The most records that the sink gets at once. So many in the backlog also end the lingering.
const BATCH: usize = 4096;

/// The `ErrorCode` of a request whose caller stopped waiting for it.
pub(super) const CANCELLED: u32 = 9110;

/// A request's record in the making. The session starts it before it takes the lock.
pub(super) struct Draft {
    source: Arc<Source>,
    query: Arc<Query>,
    pub(super) query_id: u64,
    pub(super) session_id: Option<u64>,
    pub(super) arrived: Duration,
    pub(super) ended: Duration,
    pub(super) usage: Option<Usage>,
    pub(super) blocked: Duration,
    pub(super) failure: Option<Arc<Failure>>,
}

impl Draft {
    pub(super) fn new(source: &Arc<Source>, query: &Arc<Query>) -> Box<Self> {
        Box::new(Self {
            source: source.clone(),
            query: query.clone(),
            query_id: 0,
            session_id: None,
            arrived: Duration::ZERO,
            ended: Duration::ZERO,
            usage: None,
            blocked: Duration::ZERO,
            failure: None,
        })
    }
}

/// How a request ended for its owner. If the manager stopped it, the account says so and prevails.
pub(super) enum Ending {
    Ran,
    Refused,
    Cancelled,
    Unfinished,
}

pub(super) struct Ended {
    pub(super) draft: Box<Draft>,
    pub(super) outcome: RequestOutcome,
    pub(super) ending: Ending,
}

impl Ended {
    fn record(&self, recorder: &mut Recorder, names: &NameTable, calendar: &Calendar) -> Record {
        let Draft { query_id, session_id, arrived, ended, usage, blocked, .. } = *self.draft;
        let (outcome, error) = match self.ending {
            Ending::Ran if self.draft.failure.is_none() => (Outcome::Completed, None),
            Ending::Ran => (Outcome::Aborted, self.draft.failure.clone()),
            Ending::Refused => (Outcome::Rejected, None),
            Ending::Unfinished => (Outcome::Unfinished, None),
            Ending::Cancelled => {
                let text = "cancelled: the caller stopped waiting".into();
                (Outcome::Aborted, Some(Arc::new(Failure { code: CANCELLED, text })))
            }
        };
        let mut record = Record {
            session_id: session_id.into(),
            first_step: self.outcome.started.then_some(self.outcome.delay).into(),
            response: (outcome != Outcome::Unfinished).then_some(ended - arrived).into(),
            lock_wait: blocked.into(),
            cpu: usage.map(|usage| usage.cpu).into(),
            max_amp_cpu: usage.map(|usage| usage.max_amp_cpu).into(),
            active_amps: usage.map(|usage| usage.amps),
            io_bytes: usage.map(|usage| usage.io_bytes).into(),
            spool_bytes: usage.map(|usage| usage.spool_bytes).into(),
            outcome,
            error,
            ..recorder.begin(
                query_id,
                calendar.local(arrived),
                &self.draft.source,
                &self.draft.query,
            )
        };
        self.outcome.fill(names, &mut record);
        record
    }
}

/// How the sink is keeping up.
#[derive(Debug, Clone, Default)]
#[non_exhaustive]
pub struct LogStatus {
    /// The records and events that it has yet to take.
    pub backlog: usize,
    /// Those that did not fit in the backlog, or were in a call of the sink that failed.
    pub lost: u64,
    /// The sink's first error.
    pub error: Option<Arc<io::Error>>,
}

/// The log is not whole.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub struct LogError {
    /// As in [`LogStatus::lost`].
    pub lost: u64,
    /// The sink's first error. Without one, the sink was too slow.
    pub error: Option<Arc<io::Error>>,
}

impl fmt::Display for LogError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the query log is not whole (entries lost: {}): ", self.lost)?;
        match &self.error {
            Some(error) => write!(f, "its sink failed: {error}"),
            None => f.write_str("its sink fell behind by more than the backlog holds"),
        }
    }
}

/// What the logger takes at one time.
#[derive(Default)]
pub(super) struct LogBatch {
    pub(super) requests: Vec<Ended>,
    events: Vec<Event>,
    lost_requests: u64,
}

impl LogBatch {
    fn len(&self) -> usize {
        self.requests.len() + self.events.len()
    }

    fn is_empty(&self) -> bool {
        self.len() == 0 && self.lost_requests == 0
    }
}

pub(super) struct Backlog {
    capacity: usize,
    pub(super) load: LogBatch,
    /// Its backlog also counts what the logger has in hand.
    pub(super) status: LogStatus,
    is_closed: bool,
}

impl Backlog {
    pub(super) fn new(capacity: usize) -> Self {
        Self { capacity, load: LogBatch::default(), status: LogStatus::default(), is_closed: false }
    }

    /// Returns whether to wake the logger.
    pub(super) fn push_request(
        &mut self,
        draft: Box<Draft>,
        outcome: RequestOutcome,
        ending: Ending,
    ) -> bool {
        self.push(|load, has_room| match has_room {
            true => load.requests.push(Ended { draft, outcome, ending }),
            false => load.lost_requests += 1,
        })
    }

    /// Returns whether to wake the logger.
    pub(super) fn push_event(&mut self, event: Event) -> bool {
        self.push(|load, has_room| load.events.extend(has_room.then_some(event)))
    }

    pub(super) fn close(&mut self) {
        self.is_closed = true;
    }

    fn push(&mut self, push: impl FnOnce(&mut LogBatch, bool)) -> bool {
        if self.is_closed {
            return false;
        }
        let (was_empty, has_room) = (self.load.is_empty(), self.status.backlog < self.capacity);
        push(&mut self.load, has_room);
        self.status.backlog += usize::from(has_room);
        self.status.lost += u64::from(!has_room);
        was_empty || (has_room && self.is_pressing())
    }

    /// Whether the logger should linger no more.
    fn is_pressing(&self) -> bool {
        self.is_closed || self.load.len() >= BATCH.min(self.capacity / 2)
    }
}

/// The logger's thread. It ends once the backlog is closed and empty.
pub(super) fn run(shared: &Shared, mut sink: Box<dyn Sink>) {
    let (mut recorder, mut calendar) = (Recorder::default(), shared.calendar.clone());
    let (mut load, mut records, mut has_warned) = (LogBatch::default(), Vec::new(), false);
    while let Some(names) = take_load(shared, &mut load) {
        calendar.resync(&shared.clock);
        for batch in load.requests.chunks(BATCH) {
            records.clear();
            records
                .extend(batch.iter().map(|ended| ended.record(&mut recorder, &names, &calendar)));
            deliver(shared, batch.len(), || sink.write(&records));
        }
        for event in &load.events {
            deliver(shared, 1, || sink.event(calendar.local(event.at), event));
        }
        if load.lost_requests > 0 {
            deliver(shared, 0, || sink.lost(load.lost_requests));
        }
        load.requests.clear();
        load.events.clear();
        load.lost_requests = 0;
        warn_of_loss(shared, &mut has_warned);
    }
    deliver(shared, 0, || sink.close());
}

/// Waits for something to log, and exchanges it for the empty `load`. `None` when nothing more will come.
fn take_load(shared: &Shared, load: &mut LogBatch) -> Option<NameTable> {
    let mut state = shared.state.lock();
    let mut has_lingered = false;
    while let Some(backlog) = &mut state.backlog {
        let is_empty = backlog.load.is_empty();
        if backlog.is_closed || (!is_empty && (has_lingered || backlog.is_pressing())) {
            mem::swap(load, &mut backlog.load);
            break;
        }
        has_lingered = !is_empty;
        state = sync::wait(&shared.wake_logger, state, has_lingered.then_some(LINGER));
    }
    (!load.is_empty()).then(|| state.core.names())
}

/// Calls the sink with `entries` of the backlog, and counts them as delivered or as lost.
fn deliver(shared: &Shared, entries: usize, call: impl FnOnce() -> io::Result<()>) {
    let result = catch_unwind(AssertUnwindSafe(call));
    let result = result.unwrap_or_else(|_| Err(io::Error::other("it panicked")));
    let error = result.err().map(Arc::new);
    if let Some(Backlog { status, .. }) = &mut shared.state.lock().backlog {
        status.backlog -= entries;
        if let Some(error) = &error {
            status.lost += entries as u64;
            status.error.get_or_insert_with(|| error.clone());
        }
    }
}

/// Says once that the log has begun to lose entries, as a service may never ask and never close it.
fn warn_of_loss(shared: &Shared, has_warned: &mut bool) {
    if !*has_warned && let Err(error) = verdict(shared) {
        *has_warned = true;
        complain(&error);
    }
}

pub(super) fn verdict(shared: &Shared) -> Result<(), LogError> {
    match shared.state.lock().backlog.as_ref().map(|backlog| backlog.status.clone()) {
        Some(LogStatus { lost, error, .. }) if lost > 0 || error.is_some() => {
            Err(LogError { lost, error })
        }
        _ => Ok(()),
    }
}

/// For when there is no caller to return the error to.
pub(super) fn complain(error: &LogError) {
    #[cfg(feature = "tracing")]
    if super::trace::log_error(error) {
        return;
    }
    // Unlike `eprintln!`, this does not panic if standard error is closed.
    let _ = io::Write::write_fmt(&mut io::stderr(), format_args!("ampgate: {error}\n"));
}

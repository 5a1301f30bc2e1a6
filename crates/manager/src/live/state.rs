//! All that is behind the lock: the core, and what each request's owner has yet to learn.

mod progress;

use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use ampgate_dbql::Failure;
use foldhash::HashMap;
use slotmap::{Key, KeyData, SecondaryMap, SlotMap};
use smallvec::SmallVec;

use super::clock::Calendar;
use super::log::{Backlog, Draft, Ending};
#[cfg(feature = "tracing")]
use super::trace::Trace;
use super::{Event, Locks};
use crate::core::{
    Admission, Notice, Readings, Refusal, RequestId, RequestOutcome, SessionId, Submission,
};
use crate::{Core, Query, Ruleset, Source, SystemInfo};
use progress::Progress;

slotmap::new_key_type! {
    /// A request's place in [`State::entries`]. The core knows it as the request's tag.
    pub(super) struct EntryId;
}

impl EntryId {
    pub(super) fn tagged(tag: u64) -> Self {
        KeyData::from_ffi(tag).into()
    }
}

pub(super) struct State {
    pub(super) core: Core,
    /// One for each permit and each unanswered admission.
    pub(super) entries: SlotMap<EntryId, Entry>,
    pub(super) logons: SecondaryMap<SessionId, Logon>,
    /// For each session in the way of running requests, how many of them it blocks.
    blockers: HashMap<SessionId, u32>,
    pub(super) readings: Readings,
    /// The latest time that the core has been told.
    pub(super) now: Duration,
    /// When the timer will wake by itself.
    pub(super) alarm: Duration,
    pub(super) is_stopping: bool,
    pub(super) backlog: Option<Backlog>,
    pub(super) effects: Effects,
    last_query: u64,
    last_session: u64,
    last_listener: u64,
}

pub(super) struct Logon {
    pub(super) source: Arc<Source>,
    /// Its `SessionID`.
    pub(super) number: u64,
    /// Its waiters, for the blocker. Those that wait no more are weeded out by later ones, so that
    /// a release need not touch this.
    waiters: Vec<RequestId>,
}

pub(super) struct Entry {
    pub(super) query_id: u64,
    pub(super) session: SessionId,
    pub(super) arrived: Duration,
    stage: Stage,
    /// Made when first needed, as many requests report nothing.
    progress: Option<Box<Progress>>,
    /// Its log record so far, if there is a sink.
    draft: Option<Box<Draft>>,
}

impl Entry {
    /// Has the log show it as aborted. The first failure stays.
    pub(super) fn fail(&mut self, failure: Arc<Failure>) {
        if let Some(draft) = &mut self.draft {
            draft.failure.get_or_insert(failure);
        }
    }
}

enum Stage {
    Waiting(Waker),
    /// It holds its slots, and its owner has yet to learn so.
    Granted,
    Running,
    /// The core has ended it, and its owner has yet to learn so.
    Refused(Box<Refusal>),
}

/// What must be done once the lock is released.
#[derive(Default)]
pub(super) struct Effects {
    /// Whether there is anything at all.
    pub(super) is_due: bool,
    /// Dropping a waker can drop a task and its permits, so even those no longer needed end here.
    pub(super) wakers: SmallVec<[Waker; 2]>,
    pub(super) wake_timer: bool,
    pub(super) wake_logger: bool,
    #[cfg(feature = "tracing")]
    pub(super) traces: Vec<Trace>,
}

impl Effects {
    /// For adding one.
    #[inline]
    pub(super) fn add(&mut self) -> &mut Self {
        self.is_due = true;
        self
    }
}

/// A request that the core has taken in.
pub(super) struct Accepted {
    pub(super) id: RequestId,
    pub(super) entry: EntryId,
    pub(super) query_id: u64,
    pub(super) waits: bool,
}

/// A request as its session hands it over.
pub(super) struct Arrival<'a> {
    pub(super) session: SessionId,
    pub(super) locks: Locks,
    pub(super) draft: Option<Box<Draft>>,
    /// Whom to wake if it is delayed.
    pub(super) waker: &'a Waker,
}

impl State {
    pub(super) fn new(rules: Arc<Ruleset>, calendar: &Calendar, backlog: Option<Backlog>) -> Self {
        let system_info =
            SystemInfo { start: calendar.local(Duration::ZERO), ..SystemInfo::default() };
        Self {
            core: Core::new(rules, system_info),
            entries: SlotMap::default(),
            logons: SecondaryMap::default(),
            blockers: HashMap::default(),
            readings: Readings::default(),
            now: Duration::ZERO,
            alarm: Duration::ZERO,
            is_stopping: false,
            backlog,
            effects: Effects::default(),
            last_query: calendar.first_number(),
            last_session: calendar.first_number(),
            last_listener: 0,
        }
    }

    /// Threads can take the lock in another order than they read the clock, and time must not go back.
    #[inline]
    pub(super) fn advance(&mut self, now: Duration) -> Duration {
        self.now = self.now.max(now);
        self.now
    }

    pub(super) fn log_on(&mut self, source: Arc<Source>) -> Result<SessionId, Refusal> {
        let id = self.core.log_on(source.clone())?;
        self.last_session += 1;
        self.logons.insert(id, Logon { source, number: self.last_session, waiters: Vec::new() });
        Ok(id)
    }

    pub(super) fn log_off(&mut self, id: SessionId) {
        self.core.log_off(id);
        self.logons.remove(id);
    }

    #[inline]
    pub(super) fn submit(
        &mut self,
        query: Arc<Query>,
        arrival: Arrival<'_>,
    ) -> Result<Accepted, Refusal> {
        let Arrival { session, locks, draft, waker } = arrival;
        self.last_query += 1;
        let (query_id, arrived) = (self.last_query, self.now);
        let stage = Stage::Running;
        let entry =
            self.entries.insert(Entry { query_id, session, arrived, stage, progress: None, draft });
        let submission = Submission {
            holds_locks: locks != Locks::None,
            has_written: locks == Locks::Write,
            ..Submission::tagged(entry.data().as_ffi())
        };
        match self.core.submit(arrived, session, query, submission) {
            Admission::Started(id) => Ok(Accepted { id, entry, query_id, waits: false }),
            Admission::Delayed(id) => {
                self.delay(id, entry, waker);
                Ok(Accepted { id, entry, query_id, waits: true })
            }
            Admission::Rejected(outcome) => {
                let refusal = self.refuse(&outcome);
                self.entries.remove(entry);
                Err(refusal)
            }
        }
    }

    /// Whether a delayed request may run, has been refused, or must wait on.
    pub(super) fn poll_start(
        &mut self,
        entry: EntryId,
        waker: &Waker,
    ) -> Poll<Result<(), Refusal>> {
        let entry = &mut self.entries[entry];
        match &mut entry.stage {
            Stage::Waiting(known) => {
                if !known.will_wake(waker) {
                    self.effects.add().wakers.push(std::mem::replace(known, waker.clone()));
                }
                Poll::Pending
            }
            Stage::Refused(refusal) => Poll::Ready(Err((**refusal).clone())),
            Stage::Granted | Stage::Running => match entry.abort() {
                Some(refusal) => Poll::Ready(Err(refusal.clone())),
                None => {
                    entry.stage = Stage::Running;
                    Poll::Ready(Ok(()))
                }
            },
        }
    }

    /// Whether [`Self::end`] looks at the time. If not, the clock need not be read for it.
    #[inline]
    pub(super) fn times_endings(&self) -> bool {
        self.backlog.is_some() || self.core.has_waiters()
    }

    /// Ends a request at whatever stage it is, because its owner has let go of it.
    #[inline]
    pub(super) fn end(&mut self, id: RequestId, key: EntryId) {
        let outcome = self.core.finish(self.now, id);
        let entry = &self.entries[key];
        if entry.draft.is_some()
            && let Some(outcome) = outcome
        {
            let ending = match entry.stage {
                Stage::Running => Ending::Ran,
                _ => Ending::Cancelled,
            };
            self.record(&outcome, ending);
        }
        let entry = self.entries.remove(key).expect("a request ends once");
        if let Stage::Waiting(waker) = entry.stage {
            self.effects.add().wakers.push(waker);
        }
        if let Some(progress) = entry.progress {
            self.forget(*progress);
        }
    }

    /// Brings the entries, the log and the timer in line with what the core has decided.
    #[inline]
    pub(super) fn settle(&mut self) {
        self.core.admit_waiters(self.now);
        while self.core.has_notices() {
            self.take_notice();
        }
        if let Some(deadline) = self.core.next_deadline().filter(|&at| at < self.alarm) {
            self.alarm = deadline;
            self.effects.add().wake_timer = true;
        }
    }

    /// Logs every request that has not ended as unfinished, and takes no more records.
    pub(super) fn close_log(&mut self) {
        for (id, _) in self.core.requests().collect::<Vec<_>>() {
            let outcome = self.core.outcome(self.now, id).expect("the request has not ended");
            self.record(&outcome, Ending::Unfinished);
        }
        if let Some(backlog) = &mut self.backlog {
            backlog.close();
            self.effects.add().wake_logger = true;
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.core.is_empty()
            && self.entries.is_empty()
            && self.logons.is_empty()
            && self.blockers.is_empty()
    }

    #[inline(never)]
    fn delay(&mut self, id: RequestId, key: EntryId, waker: &Waker) {
        let entry = &mut self.entries[key];
        entry.stage = Stage::Waiting(waker.clone());
        let waiters = &mut self.logons[entry.session].waiters;
        if waiters.len() == waiters.capacity() {
            waiters.retain(|&id| self.core.is_waiting(id));
            waiters.reserve(waiters.len());
        }
        waiters.push(id);
        if self.blockers.contains_key(&entry.session) {
            self.core.set_blocking(self.now, id, true);
        }
        #[cfg(feature = "tracing")]
        if Trace::follows_waiters() {
            let held_by = self.core.claims(id).filter(|claim| claim.is_full);
            let held_by = held_by.map(|claim| claim.counter.rule).collect();
            self.effects.add().traces.push(Trace::Delayed { query_id: entry.query_id, held_by });
        }
    }

    /// Logs a request that the core has ended before it ran.
    #[cold]
    fn refuse(&mut self, outcome: &RequestOutcome) -> Refusal {
        let refusal = self.core.refusal(outcome).expect("the core says why it ends a request");
        self.record(outcome, Ending::Refused);
        #[cfg(feature = "tracing")]
        {
            let query_id = self.entries[EntryId::tagged(outcome.tag)].query_id;
            self.effects.add().traces.push(Trace::Refused { query_id, refusal: refusal.clone() });
        }
        refusal
    }

    #[inline(never)]
    fn take_notice(&mut self) {
        let Some(notice) = self.core.poll() else { return };
        match notice {
            Notice::Started { id, tag } => {
                self.answer(EntryId::tagged(tag), Stage::Granted);
                self.trace_start(id);
            }
            Notice::Dropped { outcome, .. } => {
                let refusal = self.refuse(&outcome);
                self.answer(EntryId::tagged(outcome.tag), Stage::Refused(refusal.into()));
            }
            Notice::Abort { tag, refusal, .. } => self.note_abort(EntryId::tagged(tag), refusal),
            Notice::Moved { id, tag } => self.note_move(id, EntryId::tagged(tag)),
            Notice::PrioritiesChanged => self.report_all_again(),
            Notice::Log(entry) => self.log_event(entry),
        }
    }

    #[inline]
    fn answer(&mut self, key: EntryId, answer: Stage) {
        if let Stage::Waiting(waker) = std::mem::replace(&mut self.entries[key].stage, answer) {
            self.effects.add().wakers.push(waker);
        }
    }

    #[cfg(not(feature = "tracing"))]
    fn trace_start(&mut self, _: RequestId) {}

    #[cfg(feature = "tracing")]
    fn trace_start(&mut self, id: RequestId) {
        if Trace::follows_waiters()
            && let Some(RequestOutcome { tag, delay, .. }) = self.core.outcome(self.now, id)
        {
            let query_id = self.entries[EntryId::tagged(tag)].query_id;
            self.effects.add().traces.push(Trace::Started { query_id, delay });
        }
    }

    #[cold]
    fn log_event(&mut self, event: Event) {
        let query_id = event.query_id.map(|tag| self.entries[EntryId::tagged(tag)].query_id);
        let event = Event { query_id, ..event };
        #[cfg(feature = "tracing")]
        self.effects.add().traces.push(Trace::Event(event.clone()));
        if self.backlog.as_mut().is_some_and(|backlog| backlog.push_event(event)) {
            self.effects.add().wake_logger = true;
        }
    }

    fn record(&mut self, outcome: &RequestOutcome, ending: Ending) {
        let entry = &mut self.entries[EntryId::tagged(outcome.tag)];
        let (Some(mut draft), Some(backlog)) = (entry.draft.take(), &mut self.backlog) else {
            return;
        };
        draft.query_id = entry.query_id;
        draft.session_id = self.logons.get(entry.session).map(|logon| logon.number);
        (draft.arrived, draft.ended) = (entry.arrived, self.now);
        if let Some(progress) = &entry.progress {
            (draft.usage, draft.blocked) = (progress.reported, progress.blocked(self.now));
        }
        if backlog.push_request(draft, *outcome, ending) {
            self.effects.add().wake_logger = true;
        }
    }
}

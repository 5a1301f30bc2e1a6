//! What is behind the lock, and how the core's decisions reach each request's owner.

use std::collections::BTreeMap;
use std::mem::{self, Discriminant};
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::time::Duration;

use ampgate_dbql::Outcome;
use foldhash::HashMap;
use jiff::civil::DateTime;
use slotmap::{Key, SecondaryMap, SlotMap};

use super::Locks;
use super::backlog::Backlog;
use super::clock::Calendar;
use super::draft::Draft;
use super::drain::Closing;
use super::entry::{Entry, EntryId, SessionEntry, Stage, Verdict};
use super::express::Express;
use super::leasing::Leasing;
use super::shared::Effects;
#[cfg(feature = "tracing")]
use super::trace::Trace;
use super::warning::Warning;
use crate::core::{Admission, Notice, RequestOutcome, Role, Submission};
use crate::sharing::{Terms, check_unshared};
use crate::{
    ConfigError, Core, Query, Readings, Refusal, RequestId, Ruleset, SessionId, Source, SystemInfo,
};

/// The core, and what each request's owner has yet to learn.
pub(super) struct State {
    pub(super) core: Core,
    pub(super) entries: SlotMap<EntryId, Entry>,
    /// The latest request of each seat that has been used since the core last heard of them.
    pub(super) express: Vec<Express>,
    pub(super) sessions: SecondaryMap<SessionId, SessionEntry>,
    /// How many running requests each session blocks, if it blocks any.
    pub(super) blockers: HashMap<SessionId, u32>,
    pub(super) readings: Readings,
    /// The tasks that hold an answer, by the end of the hold and then by `QueryID`.
    pub(super) holds: BTreeMap<(Duration, u64), Waker>,
    #[cfg(feature = "http")]
    pub(super) run_times: super::http::RunTimes,
    /// Whether a file that was reloaded has ended with the mark of a whole one.
    #[cfg(feature = "toml")]
    pub(super) wants_end_mark: bool,
    warned_of: Vec<Discriminant<Warning>>,
    /// The latest time that the core has been told.
    pub(super) now: Duration,
    /// The local time at time zero, as the core knows it.
    pub(super) local_start: DateTime,
    /// When the timer will wake by itself.
    pub(super) alarm: Duration,
    pub(super) leasing: Option<Box<Leasing>>,
    /// When the shared limits must stop admitting, unless the lease is renewed first.
    pub(super) lease_end: Duration,
    pub(super) is_stopping: bool,
    pub(super) closing: Option<Closing>,
    pub(super) backlog: Option<Backlog>,
    #[cfg(feature = "metrics")]
    pub(super) metrics: Option<super::measure::Metrics>,
    /// Whether a sink or the metrics want to know of each request's end.
    pub(super) is_observed: bool,
    pub(super) effects: Effects,
    pub(super) last_query: u64,
    last_session: u64,
}

pub(super) struct Accepted {
    pub(super) entry: EntryId,
    pub(super) query_id: u64,
    /// Its seat, if it is an express request.
    pub(super) seat: Option<u8>,
    pub(super) waits: bool,
}

impl State {
    pub(super) fn new(
        rules: Arc<Ruleset>,
        calendar: &Calendar,
        backlog: Option<Backlog>,
        has_metrics: bool,
        terms: Option<Terms>,
    ) -> Self {
        let local_start = calendar.local(Duration::ZERO);
        let system = SystemInfo { start: local_start, ..SystemInfo::default() };
        Self {
            core: Core::with_role(rules, system, Role::Replica),
            entries: SlotMap::default(),
            express: Vec::new(),
            sessions: SecondaryMap::default(),
            blockers: HashMap::default(),
            readings: Readings::default(),
            holds: BTreeMap::new(),
            #[cfg(feature = "http")]
            run_times: Default::default(),
            #[cfg(feature = "toml")]
            wants_end_mark: false,
            warned_of: Vec::new(),
            local_start,
            now: Duration::ZERO,
            alarm: Duration::ZERO,
            leasing: terms.map(Leasing::new),
            lease_end: Duration::MAX,
            is_stopping: false,
            closing: None,
            is_observed: backlog.is_some() || has_metrics,
            backlog,
            #[cfg(feature = "metrics")]
            metrics: has_metrics.then(Default::default),
            effects: Effects::default(),
            last_query: calendar.first_number(),
            last_session: calendar.first_number(),
        }
    }

    /// Moves the time forward, never back: a thread that read the clock first may lock second.
    #[inline]
    pub(super) fn advance(&mut self, now: Duration) -> Duration {
        self.now = self.now.max(now);
        // After a pause of the whole process, a request can come before the timer wakes.
        if self.lease_end <= self.now {
            self.review_leases();
        }
        self.now
    }

    /// Replaces the ruleset. The shared counters that it still has keep their leases.
    pub(super) fn activate(&mut self, rules: Arc<Ruleset>) -> Result<(), ConfigError> {
        if self.leasing.is_none() {
            check_unshared(&rules)?;
        }
        let is_empty = |rules: &Ruleset| rules.spec().rules().next().is_none();
        if is_empty(&rules) && !is_empty(self.core.rules()) {
            self.warn_once(Warning::NoRules);
        }
        self.core.activate(self.now, rules);
        if let Some(leasing) = &mut self.leasing {
            leasing.replica.follow_rules(self.now, &mut self.core);
        }
        self.review_leases();
        Ok(())
    }

    /// Activates a ruleset that differs from the present one only in its limits.
    pub(super) fn change_limits(&mut self, rules: Arc<Ruleset>) -> Result<(), ConfigError> {
        // A workload or a partition that gets its first limit gains a throttle.
        if rules.throttles().len() != self.core.rules().throttles().len() {
            return self.activate(rules);
        }
        self.core.change_limits(self.now, rules);
        self.review_leases();
        Ok(())
    }

    /// Opens a session, or returns the outcome to give to [`refuse_logon`](Self::refuse_logon).
    pub(super) fn log_on(&mut self, source: &Arc<Source>) -> Result<SessionId, RequestOutcome> {
        let (query, submission) = (&Query::default(), Submission::default());
        if self.closing.is_some() {
            return Err(self.core.turn_away(source.clone(), query, submission));
        }
        let id = self.core.log_on_for(source.clone(), query, submission)?;
        self.last_session += 1;
        let (source, number) = (source.clone(), self.last_session);
        self.sessions.insert(id, SessionEntry { source, number, waiters: Vec::new() });
        Ok(id)
    }

    /// Records a refused logon as a rejected request that has no session.
    #[cold]
    pub(super) fn refuse_logon(
        &mut self,
        source: &Arc<Source>,
        mut outcome: RequestOutcome,
    ) -> Refusal {
        let draft = self.backlog.is_some().then(|| Draft::new(source, &Arc::default()));
        let entry = self.add_entry(SessionId::null(), draft);
        outcome.tag = entry.data().as_ffi();
        self.record(&outcome, Outcome::Rejected);
        self.entries.remove(entry);
        self.core.refusal(&outcome).expect("the core says why it refuses a logon")
    }

    #[inline]
    pub(super) fn add_entry(&mut self, session: SessionId, draft: Option<Box<Draft>>) -> EntryId {
        self.last_query += 1;
        // The closure builds the entry in its place. Copying it there would stall the processor.
        self.entries.insert_with_key(|_| Entry {
            id: None,
            query_id: self.last_query,
            session,
            arrived: self.now,
            stage: Stage::Running,
            verdict: Verdict::Open,
            progress: None,
            draft,
        })
    }

    /// Hands an arrival to the core. If it must wait and has no waker, it gives up at once.
    #[inline]
    pub(super) fn submit(
        &mut self,
        session: SessionId,
        query: Arc<Query>,
        locks: Locks,
        draft: Option<Box<Draft>>,
        waker: Option<&Waker>,
    ) -> Result<Accepted, Refusal> {
        let entry = self.add_entry(session, draft);
        let accepted = Accepted { entry, query_id: self.last_query, seat: None, waits: false };
        let submission = locks.submission(entry.data().as_ffi());
        if self.closing.is_some() {
            return Err(self.turn_away(session, query, submission));
        }
        match self.core.submit(self.now, session, query, submission) {
            Admission::Started(id) => {
                self.entries[entry].id = Some(id);
                Ok(accepted)
            }
            Admission::Delayed(id) => {
                self.delay(id, entry, waker.unwrap_or(Waker::noop()));
                if waker.is_none() {
                    self.core.give_up(self.now, id);
                }
                Ok(Accepted { waits: true, ..accepted })
            }
            Admission::Rejected(outcome) => {
                let refusal = self.refuse(&outcome);
                // A meter may have warned of it, and that notice needs the entry.
                self.take_notices();
                self.entries.remove(entry);
                Err(refusal)
            }
        }
    }

    /// Tells whether a delayed request may run, has been refused or must go on waiting.
    pub(super) fn poll_start(&mut self, key: EntryId, waker: &Waker) -> Poll<Result<(), Refusal>> {
        let entry = &mut self.entries[key];
        match &mut entry.stage {
            Stage::Waiting(known) => {
                self.effects.update_waker(known, waker);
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

    /// Ends a request at any stage, because its owner has let go of it.
    #[inline]
    pub(super) fn end(&mut self, key: EntryId) {
        if self.core.times_completions()
            && !std::thread::panicking()
            && !self.complete(key).is_zero()
        {
            self.warn_once(Warning::NotHeld);
        }
        let outcome = self.core.finish(self.now, self.entries[key].id());
        if self.is_observed
            && let Some(outcome) = outcome
        {
            let ending = match self.entries[key].stage {
                Stage::Running => Outcome::Completed,
                _ => Outcome::Aborted,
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
        self.take_notices();
        if self.closing.is_some() {
            self.settle_drain();
        }
        if self.core.wants_lease() {
            self.wake_timer_for_review();
        }
        if let Some(deadline) = self.core.next_deadline() {
            self.wake_timer_by(deadline);
        }
    }

    #[cold]
    pub(super) fn warn_once(&mut self, warning: Warning) {
        if !self.warned_of.contains(&mem::discriminant(&warning)) {
            self.warned_of.push(mem::discriminant(&warning));
            self.effects.add().warnings.push(warning);
        }
    }

    /// Rejects an arrival because the manager is closed.
    #[cold]
    fn turn_away(
        &mut self,
        session: SessionId,
        query: Arc<Query>,
        submission: Submission<'_>,
    ) -> Refusal {
        let source = self.sessions[session].source.clone();
        let refusal = self.refuse(&self.core.turn_away(source, &query, submission));
        self.entries.remove(EntryId::from_tag(submission.tag));
        refusal
    }

    #[inline(never)]
    fn delay(&mut self, id: RequestId, key: EntryId, waker: &Waker) {
        let entry = &mut self.entries[key];
        (entry.id, entry.stage) = (Some(id), Stage::Waiting(waker.clone()));
        let waiters = &mut self.sessions[entry.session].waiters;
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
        self.record(outcome, Outcome::Rejected);
        #[cfg(feature = "tracing")]
        {
            let query_id = self.entries[EntryId::from_tag(outcome.tag)].query_id;
            self.effects.add().traces.push(Trace::Refused { query_id, refusal: refusal.clone() });
        }
        refusal
    }

    #[inline]
    pub(super) fn take_notices(&mut self) {
        while self.core.has_notices() {
            self.take_notice();
        }
    }

    #[inline(never)]
    fn take_notice(&mut self) {
        let Some(notice) = self.core.poll() else { return };
        #[cfg(feature = "tracing")]
        if let Notice::Started { id, .. } = notice
            && Trace::follows_waiters()
            && let Some(RequestOutcome { tag, delay, .. }) = self.core.outcome(self.now, id)
        {
            let query_id = self.entries[EntryId::from_tag(tag)].query_id;
            self.effects.add().traces.push(Trace::Started { query_id, delay });
        }
        match notice {
            Notice::Started { tag, .. } => self.answer(EntryId::from_tag(tag), Stage::Granted),
            Notice::Dropped { outcome, .. } => {
                let refusal = self.refuse(&outcome);
                self.answer(EntryId::from_tag(outcome.tag), Stage::Refused(refusal.into()));
            }
            Notice::Abort { tag, refusal, .. } => {
                self.tell(EntryId::from_tag(tag), |progress| progress.abort = Some(refusal));
            }
            Notice::Moved { tag, .. } => self.note_move(EntryId::from_tag(tag)),
            Notice::Queued { .. } => {}
            Notice::PrioritiesChanged => self.report_all_again(),
            Notice::Log(event) => self.log_event(event),
        }
    }

    #[inline]
    fn answer(&mut self, key: EntryId, answer: Stage) {
        if let Stage::Waiting(waker) = mem::replace(&mut self.entries[key].stage, answer) {
            self.effects.add().wakers.push(waker);
        }
    }
}

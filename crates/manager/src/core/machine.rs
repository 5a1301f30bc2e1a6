//! The manager as a whole, and a request's ordinary life from logon to end.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{FilterAction, Query, Source};
use ampgate_dbql::{Event, EventKind};
use ampgate_rules::ruleset::{Id, RuleKind, Ruleset, StateId, WorkloadId};
use ampgate_throttle::{self as throttle, DelayQueue, Wait};

use super::active_rules::{ActiveRules, Role};
use super::checks::Blocker;
use super::flex::Flex;
use super::keys::Key;
use super::meters::Meters;
use super::names::NameInterner;
use super::request::{Context, Request};
use super::sessions::Sessions;
use super::states::States;
use super::timer::Timer;
use super::watch_list::Watches;
use super::workloads::{self, Workloads};
use super::{
    Admission, Notice, Reason, Refusal, RequestId, RequestOutcome, SessionId, Submission,
    SystemInfo,
};

/// Decides who may log on, who runs, who waits and who is stopped.
///
/// Time is an argument. It counts from [`SystemInfo::start`] and must not go back. Within one
/// instant, call [`finish`](Self::finish) for what has ended, then [`tick`](Self::tick), any
/// administrator's commands, [`admit_waiters`](Self::admit_waiters), and [`submit`](Self::submit)
/// for what arrives. Then call [`poll`](Self::poll) until it returns `None`, and come back by
/// [`next_deadline`](Self::next_deadline).
///
/// Each request yields one [`RequestOutcome`]: in [`Admission::Rejected`], in [`Notice::Dropped`]
/// or from `finish`. After that its id means nothing, and no later request gets the same id.
///
/// `Q` is the form in which the manager keeps each [`Query`], to classify it under a new ruleset.
///
/// ```
/// use std::time::Duration;
/// use ampgate::core::{Admission, Notice, Submission};
/// use ampgate::{Core, Query, Ruleset, SystemInfo, Source};
///
/// let rules = Ruleset::from_toml(r#"throttle = [{ name = "One", limit = 1 }]"#)?;
/// let mut core = Core::new(rules.into(), SystemInfo::default());
/// let session = core.log_on(Source::user("ann").into())?;
/// let at = Duration::from_secs;
///
/// let first = core.submit(at(0), session, Query::default(), Submission::default());
/// let second = core.submit(at(2), session, Query::default(), Submission::default());
/// let (Admission::Started(first), Admission::Delayed(second)) = (first, second) else {
///     unreachable!("the limit is 1");
/// };
///
/// core.finish(at(10), first);
/// core.admit_waiters(at(10));
/// assert_eq!(core.poll(), Some(Notice::Started { id: second, tag: 0 }));
/// assert_eq!(core.finish(at(15), second).unwrap().delay, at(8));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Core<Q = Arc<Query>> {
    pub(super) system: SystemInfo,
    pub(super) active: ActiveRules,
    pub(super) workloads: Workloads,
    pub(super) names: NameInterner,
    pub(super) sessions: Sessions,
    /// The delay queue, which is also the table of running and deferred requests.
    pub(super) queue: DelayQueue<Key, Reverse<u8>, Request<Q>>,
    pub(super) meters: Meters,
    pub(super) flex: Flex,
    pub(super) states: States,
    /// The percentage by which the least busy node's CPU use falls short of the busiest one's.
    pub(super) cpu_skew_percent: f64,
    pub(super) watches: Watches,
    /// In a service, when each watched request passes a threshold on elapsed or blocked time.
    pub(super) timeouts: BTreeSet<(Duration, RequestId)>,
    pub(super) blocker: Blocker,
    pub(super) timer: Timer,
    pub(super) notices: VecDeque<Notice>,
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Creates a manager with no sessions. Periods that include the start are already in force.
    ///
    /// It takes itself to see every request, so it admits up to the whole of a shared limit.
    pub fn new(rules: Arc<Ruleset>, system: SystemInfo) -> Self {
        Self::with_role(rules, system, Role::Whole)
    }

    pub(crate) fn with_role(rules: Arc<Ruleset>, system: SystemInfo, role: Role) -> Self {
        let mut names = NameInterner::default();
        let active = ActiveRules::new(rules, &system, role, &mut names);
        let mut core = Self {
            system,
            workloads: workloads::idle(&active.rules, &mut names),
            queue: DelayQueue::with_policy(active.for_queue(StateId::BASE), active.policy()),
            meters: Meters::new(&active, Duration::ZERO),
            flex: Flex::default(),
            states: States::new(&active.rules),
            timer: Timer::new(&active.rules),
            active,
            names,
            sessions: Sessions::default(),
            cpu_skew_percent: 0.0,
            watches: Watches::default(),
            timeouts: BTreeSet::new(),
            blocker: Blocker::default(),
            notices: VecDeque::new(),
        };
        core.sample(Duration::ZERO, None, |_| true);
        core
    }

    /// Opens a session.
    ///
    /// # Errors
    /// Fails if a filter or a session limit refuses the logon.
    pub fn log_on(&mut self, source: Arc<Source>) -> Result<SessionId, Refusal> {
        let result = self.sessions.log_on(source, &self.active, self.states.state);
        result.map_err(|(reason, rule)| Refusal::new(reason, Some(rule), &self.names.table))
    }

    /// Closes a session. Any requests that it still has go on until they are finished.
    pub fn log_off(&mut self, id: SessionId) {
        self.sessions.log_off(id);
    }

    /// Classifies an arrival, and starts, defers, delays or rejects it. In a fair queue that is
    /// full, an arrival may take another waiter's place, which a [`Notice::Dropped`] then reports.
    ///
    /// # Panics
    /// Panics if the session has logged off.
    #[inline]
    pub fn submit(
        &mut self,
        now: Duration,
        session: SessionId,
        query: Q,
        submission: Submission<'_>,
    ) -> Admission {
        self.admit_fitting(now);
        self.timer.note_work(now);
        let rules = &*self.active.rules;
        let mut logon = self.sessions.logged_on(session);
        let choice = submission.choose_workload(rules, &logon.prepared, query.borrow());
        let filter = rules.route(&logon.prepared, query.borrow()).acting_filter(self.states.state);
        let context = Context::new(logon.workload, &self.workloads, &self.states);
        let mut request =
            Request::new(now, session, query, &submission, choice, &self.workloads, context);
        let workload = request.workload;
        self.workloads[workload].tally.arrivals += 1;
        if let Some(filter) = filter {
            request.rule = Some(self.active.rule_name(RuleKind::Filter, filter.index()));
            if rules.filters()[filter].rule.action == FilterAction::Reject {
                let outcome = request.outcome(&self.workloads, false, Wait::default());
                return Admission::Rejected(outcome.stopped_by(Reason::Filter, None));
            }
            request.warned = true;
        }
        if !self.meters.is_empty() {
            if !self.pass_open_meters(now, &mut request) {
                return self.defer(now, request);
            }
            logon = &mut self.sessions.table[session];
        }
        let precedence = logon.precedence(&self.active, &self.workloads, &request);
        let needs = logon.needs(&self.active, &request);
        if request.skips_queue(&self.active.rules) {
            std::hint::cold_path();
            let (id, excesses) = self.queue.submit_forced(now, needs, precedence.flow, request);
            self.request_mut(id).throttle_bypassed = !excesses.is_empty();
            self.log_excesses(now, Some(submission.tag), "mid-transaction bypass", excesses);
            self.sessions.add_request(session);
            self.enter_running(now, id, workload);
            return Admission::Started(id);
        }
        // The outcome is made now because the queue keeps nothing of a request that it refuses.
        let outcome = request.outcome(&self.workloads, false, Wait::default());
        match self.queue.submit(now, needs, precedence, request) {
            throttle::Admission::Started(id) => {
                self.sessions.add_request(session);
                self.enter_running(now, id, workload);
                Admission::Started(id)
            }
            throttle::Admission::Delayed { ticket: id, throttle } => {
                self.sessions.add_request(session);
                self.enter_waiting(now, id, workload, throttle);
                self.make_way(now);
                Admission::Delayed(id)
            }
            throttle::Admission::Rejected(refusal) => {
                Admission::Rejected(self.refused(outcome, refusal))
            }
        }
    }

    /// Ends a running or waiting request and frees its slots. Returns `None` if it had ended.
    #[inline(always)]
    pub fn finish(&mut self, now: Duration, id: RequestId) -> Option<RequestOutcome> {
        let finished = self.queue.finish(now, id)?;
        Some(self.close(id, finished))
    }

    /// Takes the oldest notice that the caller has yet to act on or log.
    #[inline]
    pub fn poll(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// Whether [`poll`](Self::poll) would return a notice.
    #[inline]
    pub fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    pub(super) fn request(&self, id: RequestId) -> &Request<Q> {
        self.queue.get(id).expect("the request has not ended")
    }

    pub(super) fn request_mut(&mut self, id: RequestId) -> &mut Request<Q> {
        self.queue.get_mut(id).expect("the request has not ended")
    }

    pub(super) fn log(
        &mut self,
        at: Duration,
        kind: EventKind,
        tag: Option<u64>,
        rule: Option<Arc<str>>,
        detail: String,
    ) {
        self.notices.push_back(Notice::Log(Event { at, kind, query_id: tag, rule, detail }));
    }

    #[inline]
    pub(super) fn enter_running(&mut self, now: Duration, id: RequestId, workload: WorkloadId) {
        self.workloads[workload].running += 1;
        if !self.active.exceptions[workload].is_empty() {
            self.update_watch(now, id);
        }
        if self.active.has_warnings {
            self.warn_of_excesses(now, id);
        }
    }

    #[inline]
    pub(super) fn refused(
        &self,
        outcome: RequestOutcome,
        refusal: throttle::Refusal,
    ) -> RequestOutcome {
        let reason = match (refusal.reason, refusal.throttle) {
            (_, Some(index)) if self.active.meter_at(index).is_some() => Reason::Meter,
            (throttle::Reason::Full, _) => Reason::Throttle,
            (throttle::Reason::MaxQueued, Some(_)) => Reason::MaxQueued,
            (throttle::Reason::MaxQueued, None) => Reason::QueueFull,
            (throttle::Reason::MaxWait, _) => Reason::MaxWait,
            (throttle::Reason::Shed, _) => Reason::Shed,
            (throttle::Reason::TooHeavy, _) => Reason::TooCostly,
        };
        let rule = refusal.throttle.map(|index| self.active.rule_of(index));
        RequestOutcome { stopped: Some(reason), rule, ..outcome }
    }

    /// Takes a request that has left the queue out of every other table.
    #[inline(always)]
    pub(super) fn close(
        &mut self,
        id: RequestId,
        finished: throttle::Finished<Request<Q>>,
    ) -> RequestOutcome {
        let throttle::Finished { payload: request, wait, started } = finished;
        if started {
            self.workloads[request.workload].running -= 1;
        } else {
            self.workloads[request.workload].remove_waiter(id, request.is_deferred);
            self.blocker.waiters.remove(&id);
        }
        if let Some(watch) = request.watch {
            self.unwatch(watch);
        }
        self.sessions.remove_request(request.session);
        request.outcome(&self.workloads, started, wait)
    }
}

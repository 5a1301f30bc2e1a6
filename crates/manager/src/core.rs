//! The manager as a state machine: no clock, thread or lock.
//!
//! This file has a request's ordinary life. The methods are sorted by who calls them: `sessions`
//! for logons, `watch` for what running requests report, `timer` and `sampling` for what time does,
//! `commands` for what a DBA does, and `inspect` and `forecast` for questions. `states`, `exceptions`
//! and `blocker` are the decisions themselves, and know nothing of the queue.

mod blocker;
mod commands;
mod exceptions;
mod forecast;
mod inspect;
mod keys;
mod labels;
mod notice;
mod outcome;
mod record;
mod request;
mod routing;
mod sampling;
mod sessions;
mod states;
mod timer;
mod watch;

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_throttle::{self as throttle, Cause, DelayQueue, Need};
use jiff::civil::DateTime;

pub use commands::CommandError;
pub use exceptions::Usage;
pub use inspect::{Claim, CounterStatus, Demotion, ServiceClass, WorkloadStatus};
pub use labels::NameId;
pub(crate) use labels::NameTable;
pub use notice::Notice;
pub use outcome::{Reason, Refusal, RequestOutcome};
pub use request::{Admission, RequestId, Submission};
pub use sessions::SessionId;
pub use states::{AmpReading, Readings};

use crate::ruleset::{Ruleset, StateId, WorkloadId};
use blocker::Blocker;
use keys::Key;
use labels::NameInterner;
use request::Request;
use routing::Routing;
use sessions::Sessions;
use states::States;
use timer::Timer;
use watch::Watches;

/// What the manager must know of the system that it manages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SystemInfo {
    /// The local date and time at time zero, which periods go by.
    pub start: DateTime,
    /// The node count, by which tactical thresholds are multiplied.
    pub nodes: u32,
    /// The size of each AMP's pool, of which utilities get a part.
    pub awts_per_amp: u16,
}

/// One node with 80 AWTs on each AMP, starting on a Monday at midnight.
impl Default for SystemInfo {
    fn default() -> Self {
        Self { start: jiff::civil::datetime(2024, 1, 1, 0, 0, 0, 0), nodes: 1, awts_per_amp: 80 }
    }
}

/// Decides who may log on, who runs, who waits and who is stopped.
///
/// Time is an argument, counted from [`SystemInfo::start`], and must not go back. Within one instant, call
/// [`finish`](Self::finish) for what has ended, then [`tick`](Self::tick), a DBA's commands,
/// [`admit_waiters`](Self::admit_waiters), and [`submit`](Self::submit) for what arrives. Then
/// [`poll`](Self::poll) until it is empty, and come back by [`next_deadline`](Self::next_deadline).
///
/// Each request yields one [`RequestOutcome`]: in [`Admission::Rejected`], in [`Notice::Dropped`], or from
/// `finish`. Its id then means nothing, and no later request gets it.
///
/// `Q` is how it keeps a request's [`Query`], which a new ruleset must see again.
///
/// ```
/// use std::time::Duration;
/// use ampgate::core::{Admission, Notice, Submission};
/// use ampgate::{Core, Query, Ruleset, SystemInfo, Source};
///
/// let rules = Ruleset::from_toml(
///     r#"
///     [[workload]]
///     name = "Reports"
///     match = { user = "report_*" }
///     limit = 1
///     "#,
/// )?;
/// let mut core = Core::new(rules.into(), SystemInfo::default());
/// let session = core.log_on(Source::user("report_7").into())?;
/// let at = Duration::from_secs;
///
/// let first = core.submit(at(0), session, Query::default(), Submission::tagged(1));
/// let second = core.submit(at(2), session, Query::default(), Submission::tagged(2));
/// let (Admission::Started(first), Admission::Delayed(second)) = (first, second) else {
///     unreachable!("the limit is 1");
/// };
///
/// core.finish(at(10), first);
/// core.admit_waiters(at(10));
/// assert_eq!(core.poll(), Some(Notice::Started { id: second, tag: 2 }));
/// assert_eq!(core.finish(at(15), second).unwrap().delay, at(8));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Clone)]
pub struct Core<Q = Arc<Query>> {
    system_info: SystemInfo,
    routing: Routing,
    labels: NameInterner,
    sessions: Sessions,
    /// Also the table of running requests.
    queue: DelayQueue<Key, Reverse<u8>, Request<Q>>,
    states: States,
    watches: Watches,
    blocker: Blocker,
    timer: Timer,
    notices: VecDeque<Notice>,
    /// Kept for its memory.
    needs: Vec<Need<Key>>,
}

impl<Q: Borrow<Query>> Core<Q> {
    /// A manager with no sessions. Periods that hold at the start are already in force.
    pub fn new(rules: Arc<Ruleset>, system_info: SystemInfo) -> Self {
        let mut labels = NameInterner::default();
        let routing = Routing::new(rules, &system_info, &mut labels);
        let mut core = Self {
            system_info,
            queue: DelayQueue::new(routing.throttles_in(StateId::BASE)),
            states: States::new(&routing.rules),
            timer: Timer::new(&routing.rules),
            routing,
            labels,
            sessions: Sessions::default(),
            watches: Watches::default(),
            blocker: Blocker::default(),
            notices: VecDeque::new(),
            needs: Vec::new(),
        };
        core.sample(Duration::ZERO, None, |_| true);
        core
    }

    /// Classifies an arrival, and starts, delays or rejects it.
    ///
    /// # Panics
    /// If the session has logged off.
    #[inline]
    pub fn submit(
        &mut self,
        now: Duration,
        session: SessionId,
        query: Q,
        submission: Submission<'_>,
    ) -> Admission {
        if self.queue.may_admit() {
            self.start_waiters(now);
        }
        self.timer.note_work(now);
        let logon = self.sessions.logged_on(session);
        let mut request = self.routing.classify(now, session, logon, query, &submission);
        if let Some(filter) = self.routing.filter(self.states.state, logon, &mut request) {
            return Admission::Rejected(
                request.outcome(&self.routing).stopped_by(Reason::Filter, Some(filter)),
            );
        }
        if request.holds_locks && self.routing.rules.settings().prevent_mid_transaction_delays {
            return self.start_in_mid_transaction(now, request);
        }
        // The queue keeps nothing of a request that it refuses.
        let (workload, outcome) = (request.workload, request.outcome(&self.routing));
        let index = self.routing.workload_states[workload].queue_rank;
        let needs = self.routing.needs_of_arrival(logon, &request);
        match self.queue.submit(now, needs, index, request) {
            throttle::Admission::Started(id) => {
                self.sessions.add_request(session);
                self.enter_running(now, id, workload);
                Admission::Started(id)
            }
            throttle::Admission::Delayed { ticket: id, throttle } => {
                self.sessions.add_request(session);
                self.routing.workload_states[workload].add_waiter(id);
                let holder = self.routing.throttles[throttle].label;
                self.request_mut(id).rule.get_or_insert(holder);
                Admission::Delayed(id)
            }
            throttle::Admission::Rejected(refusal) => {
                let rule = self.routing.throttles[refusal.throttle].label;
                Admission::Rejected(outcome.stopped_by(refusal.reason.into(), Some(rule)))
            }
        }
    }

    /// Ends a request, running or waiting, and frees what it holds. `None` if it has ended before.
    #[inline(always)]
    pub fn finish(&mut self, now: Duration, id: RequestId) -> Option<RequestOutcome> {
        let finished = self.queue.finish(now, id)?;
        Some(self.close(id, finished))
    }

    /// Starts the waiters that fit, in queue order. Then rejects those left that have reached `max_wait`.
    #[inline]
    pub fn admit_waiters(&mut self, now: Duration) {
        if self.queue.may_admit() {
            self.start_waiters(now);
        }
        if self.queue.next_deadline().is_some_and(|deadline| deadline <= now) {
            self.reject_overdue(now);
        }
    }

    /// The next thing that the caller must act on or log, oldest first.
    #[inline]
    pub fn poll(&mut self) -> Option<Notice> {
        self.notices.pop_front()
    }

    /// Whether [`poll`](Self::poll) has anything.
    #[inline]
    pub(crate) fn has_notices(&self) -> bool {
        !self.notices.is_empty()
    }

    fn request_mut(&mut self, id: RequestId) -> &mut Request<Q> {
        self.queue.get_mut(id).expect("the request has not ended")
    }

    fn request(&self, id: RequestId) -> &Request<Q> {
        self.queue.get(id).expect("the request has not ended")
    }

    fn start_waiters(&mut self, now: Duration) {
        while let Some(id) = self.queue.admit_next(now) {
            self.waiter_started(now, id);
        }
    }

    #[cold]
    fn reject_overdue(&mut self, now: Duration) {
        while let Some((id, refusal, finished)) = self.queue.expire_next(now) {
            let rule = self.routing.throttles[refusal.throttle].label;
            let outcome = self.close(id, finished).stopped_by(refusal.reason.into(), Some(rule));
            self.notices.push_back(Notice::Dropped { id, outcome });
        }
    }

    fn waiter_started(&mut self, now: Duration, id: RequestId) {
        let &Request { tag, workload, .. } = self.request(id);
        self.request_mut(id).first_workload = self.routing.workload_states[workload].label;
        self.leave_waiting(id, workload);
        self.enter_running(now, id, workload);
        self.notices.push_back(Notice::Started { id, tag });
    }

    #[cold]
    fn start_in_mid_transaction(&mut self, now: Duration, request: Request<Q>) -> Admission {
        let Request { tag, session, workload, .. } = request;
        let cause = Cause::MidTransactionBypass;
        self.routing.needs(&self.sessions[session], &request, &mut self.needs);
        let (id, excesses) = self.queue.submit_forced(now, &self.needs, request, cause);
        self.request_mut(id).throttle_bypassed = !excesses.is_empty();
        self.log_excesses(now, Some(tag), excesses);
        self.sessions.add_request(session);
        self.enter_running(now, id, workload);
        Admission::Started(id)
    }

    #[inline]
    fn enter_running(&mut self, now: Duration, id: RequestId, workload: WorkloadId) {
        let workload_state = &mut self.routing.workload_states[workload];
        workload_state.running += 1;
        if !workload_state.exceptions.is_empty() {
            self.update_watch(now, id);
        }
    }

    fn leave_waiting(&mut self, id: RequestId, workload: WorkloadId) {
        self.routing.workload_states[workload].remove_waiter(id);
        self.blocker.forget(id);
    }

    /// Takes a request that has left the queue out of every other table.
    #[inline(always)]
    fn close(&mut self, id: RequestId, finished: throttle::Finished<Request<Q>>) -> RequestOutcome {
        let throttle::Finished { payload: request, wait, started } = finished;
        if started {
            self.routing.workload_states[request.workload].running -= 1;
        } else {
            self.leave_waiting(id, request.workload);
        }
        if let Some(watch) = request.watch {
            self.watches.remove(watch);
        }
        self.sessions.remove_request(request.session);
        let outcome = request.outcome(&self.routing);
        RequestOutcome { started, delay: wait.total, workload_delay: wait.timed, ..outcome }
    }
}

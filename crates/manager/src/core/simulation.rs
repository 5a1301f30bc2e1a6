//! The methods that only a simulation needs: logons that a logged request implies, ways to skip
//! measurements that nobody reads, and a forecast that tells a long wait from a stall.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Query, Source};
use ampgate_rules::ruleset::{BlockAction, Condition, ExceptionAction, Ruleset, WorkloadTest};
use ampgate_throttle::Wait;

use super::request::Request;
use super::timer::{earlier, round_up};
use super::{Core, Notice, Readings, RequestOutcome, SessionId, Submission};

/// Periods repeat every week, so two weeks show every state that they can bring.
const FORTNIGHT: Duration = Duration::from_secs(14 * 86_400);

impl<Q: Borrow<Query>> Core<Q> {
    /// Opens a session on behalf of its first request.
    ///
    /// # Errors
    /// If the logon is refused, returns the outcome of that request, which counts as rejected.
    pub fn log_on_for(
        &mut self,
        source: Arc<Source>,
        query: &Query,
        submission: Submission<'_>,
    ) -> Result<SessionId, RequestOutcome> {
        let result = self.sessions.log_on(source.clone(), &self.active, self.states.state);
        result.map_err(|(reason, rule)| {
            self.outcome_unsubmitted(source, query, submission).stopped_by(reason, Some(rule))
        })
    }

    /// Classifies a request that ends unsubmitted, and returns its outcome. Nothing is counted.
    pub fn outcome_unsubmitted(
        &self,
        source: Arc<Source>,
        query: &Query,
        submission: Submission<'_>,
    ) -> RequestOutcome {
        let choice = submission.choose_workload(self.rules(), &self.rules().prepare(source), query);
        let nobody = SessionId::default();
        let request =
            Request::new(Duration::ZERO, nobody, query, &submission, choice, &self.workloads);
        request.outcome(&self.workloads, false, Wait::default())
    }

    /// Gives a session another source, as after a change of account or query band, and returns its
    /// new id. This is not a logon, so no rule refuses it.
    pub fn change_source(&mut self, id: SessionId, source: Arc<Source>) -> SessionId {
        self.log_off(id);
        let session = self.sessions.prepare(source, &self.active);
        self.sessions.open(session)
    }

    /// Whether a tick at `now` will look at its readings.
    #[inline]
    pub fn needs_readings(&self, now: Duration) -> bool {
        self.timer.needs_readings && self.timer.is_sample_due(now)
    }

    /// Whether a tick at `now` will look at the usage of the [`watched`](Self::watched) requests.
    #[inline]
    pub fn needs_usage(&self, now: Duration) -> bool {
        !self.watches.is_empty() && self.timer.next_check.is_some_and(|due| due <= now)
    }

    /// Returns a moment by which time alone will have started, rejected or aborted a request, if
    /// the readings and all usage stay as they are. If there is no such moment and nothing else can
    /// move, the system has stalled.
    ///
    /// Unless a `max_wait`, the blocker or an abort settles it, this runs a copy of `self` ahead.
    pub fn unblocks_at(&self, mut now: Duration, readings: &Readings) -> Option<Duration>
    where
        Q: Clone,
    {
        if let Some(sure) = self.queue.next_deadline().or_else(|| self.next_forceful_check()) {
            return Some(sure.max(now));
        }
        let mut future = self.clone();
        future.notices.clear();
        let patience = longest_reaction(self.rules());
        let mut horizon = now + patience;
        let ends_a_wait = |notice| {
            matches!(notice, Notice::Started { .. } | Notice::Dropped { .. } | Notice::Abort { .. })
        };
        loop {
            future.admit_waiters(now);
            if future.notices.drain(..).any(ends_a_wait) {
                return Some(now);
            }
            future.skip_fruitless_checks();
            let once = earlier(future.next_check(), future.queue.next_deadline());
            horizon = horizon.max(once.map_or(horizon, |at| at + patience));
            now = future.next_deadline().filter(|&at| at <= horizon)?.max(now);
            if future.timer.is_sample_due(now) {
                future.sample_on_schedule(now, readings);
                future.timer.next_sample = future.next_sample_by_time(now);
            }
            if future.next_check().is_some_and(|due| due <= now) {
                future.check_on_schedule(now);
                future.timer.want_sample(now);
            }
        }
    }

    /// Returns when the blocker will next log, release or abort a request, if all go on blocking.
    pub fn blocker_acts_at(&self) -> Option<Duration> {
        self.check_after(self.blocker.next_due(self.active.rules.settings())?)
    }

    /// Returns the time of a check that is sure to release or abort a request.
    fn next_forceful_check(&self) -> Option<Duration> {
        let is_forceful = self.active.rules.settings().block_action != BlockAction::Log;
        self.blocker_acts_at().filter(|_| is_forceful).or_else(|| {
            let (id, at) = self.firing_times().min_by_key(|due| due.1)?;
            self.check_after(at).filter(|&check| {
                matches!(self.verdict(check, id).1, Some((_, ExceptionAction::Abort)))
            })
        })
    }

    /// Returns the time of the first check at or after `at`, if checks are being made.
    fn check_after(&self, at: Duration) -> Option<Duration> {
        Some(round_up(at, self.timer.check_interval).max(self.next_check()?))
    }

    fn skip_fruitless_checks(&mut self) {
        let settings = self.active.rules.settings();
        let first =
            earlier(self.firing_times().map(|due| due.1).min(), self.blocker.next_due(settings));
        let first = first.map(|at| round_up(at, settings.exception_interval));
        self.timer.next_check = first.map(|at| self.timer.next_check.unwrap_or_default().max(at));
    }
}

/// Returns the longest time that the state can take to react to a change.
fn longest_reaction(rules: &Ruleset) -> Duration {
    let events = rules.events().iter().map(|event| match event.when {
        Condition::Workload(_, WorkloadTest::QueueTime(wait)) => wait + event.qualify,
        _ => event.qualify,
    });
    let kept = rules.health().iter().map(|health| health.min_duration).max();
    events.max().unwrap_or_default() + kept.unwrap_or_default() + FORTNIGHT
}

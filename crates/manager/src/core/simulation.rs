//! The methods that only a simulation needs: logons that a logged request implies, ways to skip
//! measurements that nobody reads, and a forecast that tells a long wait from a stall.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Query, Source};
use ampgate_rules::ruleset::{
    BlockAction, Condition, EnvironmentId, ExceptionAction, Ruleset, WorkloadTest,
};
use ampgate_throttle::Wait;

use super::request::{Context, Request};
use super::timer::{earlier, multiple_after, round_up};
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
        let (rules, workloads) = (self.rules(), &self.workloads);
        let prepared = rules.prepare(source);
        let choice = submission.choose_workload(rules, &prepared, query);
        let context = Context::new(rules.session_workload(&prepared), workloads, &self.states);
        let nobody = SessionId::default();
        let request =
            Request::new(Duration::ZERO, nobody, query, &submission, choice, workloads, context);
        request.outcome(workloads, false, Wait::default())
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

    /// Lists the watched requests that have started, been moved or reported on, or come under other
    /// exceptions since the last check. Any other needs a report only if it has used more since.
    pub fn unchecked(&self) -> impl Iterator<Item = (RequestId, u64)> {
        self.watches.changed().map(|watch| self.tagged(watch))
    }

    /// Returns a moment by which time alone will have started, rejected or aborted a request, if
    /// the readings and all usage stay as they are, and steps that wait for AWTs go on waiting. If
    /// there is no such moment and nothing else can move, the system has stalled.
    ///
    /// While requests are deferred, the moment may only be one at which to ask again. Unless a
    /// `max_wait`, a meter, the blocker or an abort settles it, this runs a copy of `self` ahead.
    pub fn unblocks_at(&self, now: Duration, readings: &Readings) -> Option<Duration>
    where
        Q: Clone,
    {
        self.unblocks_or_enters_at(now, readings, |_| false)
    }

    /// Works like [`unblocks_at`](Self::unblocks_at), but a change to a `wanted` environment also
    /// ends the wait, as when that environment reserves fewer AWTs.
    pub fn unblocks_or_enters_at(
        &self,
        now: Duration,
        readings: &Readings,
        wanted: impl Fn(EnvironmentId) -> bool,
    ) -> Option<Duration>
    where
        Q: Clone,
    {
        let has_deferred = self.workloads.iter().any(|workload| workload.deferred > 0);
        let by_meters = self.meters.next_expiry().filter(|_| has_deferred);
        // A state in which a throttle only warns takes that throttle's deadlines away.
        let deadline = self.queue.next_deadline().filter(|_| !self.active.has_warnings);
        let by_waiters = earlier(deadline, by_meters);
        match by_waiters.or_else(|| self.next_forceful_check()) {
            Some(sure) => Some(sure.max(now)),
            None => self.clone().run_ahead(now, readings, wanted),
        }
    }

    /// Lets time pass until a wait ends, and skips the samples and checks that can change nothing.
    fn run_ahead(
        mut self,
        mut now: Duration,
        readings: &Readings,
        wanted: impl Fn(EnvironmentId) -> bool,
    ) -> Option<Duration> {
        self.notices.clear();
        for workload in self.workloads.iter_mut().filter(|it| !it.reading.awt_wait.is_zero()) {
            workload.awt_wait_grows_from = Some(now);
        }
        let patience = longest_reaction(self.rules());
        let mut horizon = now + patience;
        let mut first_unchecked = self.timer.next_check.unwrap_or_default();
        loop {
            self.admit_waiters(now);
            while let Some(notice) = self.poll() {
                match notice {
                    Notice::Started { .. } | Notice::Dropped { .. } | Notice::Abort { .. } => {
                        return Some(now);
                    }
                    Notice::PrioritiesChanged if wanted(self.environment()) => return Some(now),
                    Notice::Queued { .. } | Notice::Moved { .. } => {
                        self.timer.want_sample(now);
                        horizon = horizon.max(now + patience);
                    }
                    Notice::PrioritiesChanged | Notice::Log(_) => {}
                }
            }
            let fruitful = self.skip_fruitless_checks(first_unchecked);
            let once = earlier(fruitful, self.queue.next_deadline());
            horizon = horizon.max(once.map_or(horizon, |at| at + patience));
            now = self.next_deadline().filter(|&at| at <= horizon)?.max(now);
            if self.timer.is_sample_due(now) {
                self.sample_on_schedule(now, readings);
                self.timer.next_sample = self.next_sample_by_time(now);
            }
            // The sample may have brought an environment with other exceptions.
            self.skip_fruitless_checks(
                first_unchecked.max(round_up(now, self.timer.check_interval)),
            );
            if self.next_check().is_some_and(|due| due <= now) {
                self.check_on_schedule(now);
            }
            self.fire_timeouts(now);
            first_unchecked = multiple_after(now, self.timer.check_interval);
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
            // Before the check, a timeout may act, or another environment bring other exceptions.
            if self.exceptions_vary() || !self.timeouts.is_empty() {
                return None;
            }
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

    /// Schedules the first check from `earliest` on that would act. Returns since when it would.
    fn skip_fruitless_checks(&mut self, earliest: Duration) -> Option<Duration> {
        let settings = self.active.rules.settings();
        let has_news = |id| self.watches[id].skew.has_news(&self.watches[id].usage);
        let first = match self.active.tests_skew && self.watches.changed().any(has_news) {
            true => Some(earliest),
            false => {
                earlier(self.firing_times().map(|due| due.1).min(), self.blocker.next_due(settings))
            }
        };
        self.timer.next_check =
            first.map(|at| round_up(at, settings.exception_interval).max(earliest));
        first
    }
}

/// Returns the longest time that the state can take to react to a change.
fn longest_reaction(rules: &Ruleset) -> Duration {
    let events = rules.events().iter().map(|event| match event.when {
        Condition::Workload(_, WorkloadTest::QueueTime(wait) | WorkloadTest::AwtWait(wait)) => {
            wait + event.average + event.qualify
        }
        _ => event.average + event.qualify,
    });
    let kept = rules.health().iter().map(|health| health.min_duration).max();
    // A combination begins to qualify only when its operands have.
    events.sum::<Duration>() + kept.unwrap_or_default() + FORTNIGHT
}

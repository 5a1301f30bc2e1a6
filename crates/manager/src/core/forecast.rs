//! The forecast by which a simulation tells a long wait from a stall.

use std::borrow::Borrow;
use std::mem::{replace, take};
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_rules::ruleset::{
    BlockAction, Condition, EnvironmentId, ExceptionAction, OverLimit, Ruleset, StateId,
    WorkloadTest,
};
use ampgate_throttle::{DelayQueue, Throttle};

use super::timer::{earlier, multiple_after, round_up};
use super::{Core, Notice, Readings, RequestId};

/// Periods repeat every week, so two weeks show every state that they can bring.
const FORTNIGHT: Duration = Duration::from_secs(14 * 86_400);

impl<Q: Borrow<Query>> Core<Q> {
    /// Returns a moment by which time alone will have started, rejected or aborted a request, if
    /// the readings and all usage stay as they are, and steps that wait for AWTs go on waiting. If
    /// there is no such moment and nothing else can move, the system has stalled.
    ///
    /// While requests are deferred, the moment may only be one at which to ask again. Unless a
    /// `max_wait`, a meter, the blocker or an abort settles it, this runs a copy of `self` ahead.
    /// While a state to come has room for a waiter that it has noted, the copy has no requests.
    pub fn unblocks_at(&mut self, now: Duration, readings: &Readings) -> Option<Duration>
    where
        Q: Clone,
    {
        self.unblocks_or_enters_at(now, readings, |_| false)
    }

    /// Works like [`unblocks_at`](Self::unblocks_at), but a change to a `wanted` environment also
    /// ends the wait, as when that environment reserves fewer AWTs.
    pub fn unblocks_or_enters_at(
        &mut self,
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
        if let Some(sure) = by_waiters.or_else(|| self.next_forceful_check()) {
            return Some(sure.max(now));
        }
        let present = self.environment();
        let enters = |copy: &Self| copy.environment() != present && wanted(copy.environment());
        if let Some(witness) = self.timer.witness.filter(|&id| self.can_be_witness(id))
            && let Some(at) = self.without_requests().run_ahead(now, readings, |copy| {
                enters(copy) || self.has_room_in(copy.states.state)(witness)
            })
        {
            return Some(at);
        }
        let mut copy = self.clone();
        let at = copy.run_ahead(now, readings, enters)?;
        // The last in the queue stays there longest, and so saves the most copies.
        let has_room = self.has_room_in(copy.states.state);
        let witness = self.queue.waiters().into_iter().rfind(|&id| has_room(id));
        drop(has_room);
        self.timer.witness = witness;
        Some(at)
    }

    /// Whether some wait is sure to have ended once the state has room for this request.
    fn can_be_witness(&self, id: RequestId) -> bool {
        // A move takes slots and changes what the events count.
        let can_move = self.workloads.entries().any(|(id, workload)| {
            let mut actions = self.active.exceptions[id].iter().map(|rule| rule.action);
            workload.running > 0 && actions.any(|it| matches!(it, ExceptionAction::MoveTo(_)))
        });
        // A fair queue can keep the room for another waiter, and has meters passed one by one.
        let can_be_kept_back =
            self.active.policy().is_fair && (self.queue.running() > 0 || self.is_deferred(id));
        self.queue.is_waiting(id) && !can_move && !can_be_kept_back
    }

    /// Returns a test of whether a state has room for a waiter beside the requests that run now.
    fn has_room_in(&self, state: StateId) -> impl Fn(RequestId) -> bool {
        let throttles = Vec::from_iter(self.active.throttles_in(state));
        move |id| {
            self.queue.claims(id).all(|(counter, weight)| {
                if let Some(meter) = self.active.meter_at(counter.throttle()) {
                    return self.rules().meters()[meter].limit.in_state(state) != Some(0);
                }
                let Throttle { limit, over_limit, .. } = throttles[counter.throttle()];
                over_limit == OverLimit::Warn
                    || limit.is_none_or(|limit| counter.used + u64::from(weight) <= limit.into())
            })
        }
    }

    /// Returns a copy that has the workloads' counts and no request, and so passes through the same
    /// states until a request starts, ends or moves.
    fn without_requests(&mut self) -> Self
    where
        Q: Clone,
    {
        let throttles = self.active.for_queue(self.states.state);
        let empty = DelayQueue::with_policy(throttles, self.active.policy());
        let Self { queue, sessions, watches, timeouts, blocker, .. } = self;
        let kept =
            (replace(queue, empty), take(sessions), take(watches), take(timeouts), take(blocker));
        let copy = self.clone();
        (self.queue, self.sessions, self.watches, self.timeouts, self.blocker) = kept;
        copy
    }

    /// Lets time pass until a wait ends or `is_far_enough` says so, and skips the samples and
    /// checks that can change nothing.
    fn run_ahead(
        &mut self,
        mut now: Duration,
        readings: &Readings,
        is_far_enough: impl Fn(&Self) -> bool,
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
                    Notice::Queued { .. } | Notice::Moved { .. } => {
                        self.timer.want_sample(now);
                        horizon = horizon.max(now + patience);
                    }
                    Notice::PrioritiesChanged | Notice::Log(_) => {}
                }
            }
            if is_far_enough(self) {
                return Some(now);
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

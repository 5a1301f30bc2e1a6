//! Telling a long wait from a stall.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;

use super::exceptions::ExceptionEffect;
use super::timer::{earlier, multiple_from};
use super::{Core, Notice, Readings};
use crate::ruleset::{BlockAction, Condition, Ruleset, WorkloadTest};

/// Periods repeat every week, so two show every state that they can bring.
const FORTNIGHT: Duration = Duration::from_secs(14 * 86_400);

impl<Q: Borrow<Query>> Core<Q> {
    /// A moment by which time alone will have started, rejected or aborted a request, if the readings and
    /// all usage stay as they are. If there is none and nothing else can move, the system has stalled.
    ///
    /// Unless a `max_wait`, the blocker or an abort settles it, this tries the future on a copy of the manager.
    pub fn unblocks_at(&self, now: Duration, readings: &Readings) -> Option<Duration>
    where
        Q: Clone,
    {
        if let Some(sure) = self.queue.next_deadline().or_else(|| self.next_forceful_check()) {
            return Some(sure.max(now));
        }
        let mut future = self.clone();
        future.notices.clear();
        let patience = longest_reaction(&self.routing.rules);
        let (mut now, mut horizon) = (now, now + patience);
        loop {
            future.admit_waiters(now);
            let ends_a_wait = |notice: Notice| {
                matches!(
                    notice,
                    Notice::Started { .. } | Notice::Dropped { .. } | Notice::Abort { .. }
                )
            };
            if future.notices.drain(..).any(ends_a_wait) {
                return Some(now);
            }
            future.skip_fruitless_checks();
            let once = earlier(future.next_check(), future.queue.next_deadline());
            horizon = horizon.max(once.map_or(horizon, |at| at + patience));
            now = future.next_deadline().filter(|&at| at <= horizon)?.max(now);
            if future.timer.next_sample.is_some_and(|due| due <= now) {
                future.sample_on_schedule(now, readings);
                future.timer.next_sample = future.next_sample_by_time(now);
            }
            if future.next_check().is_some_and(|due| due <= now) {
                future.check_on_schedule(now);
                future.timer.want_sample(now);
            }
        }
    }

    /// The check at which the blocker next logs, releases or aborts a request, if all go on blocking.
    pub fn blocker_acts_at(&self) -> Option<Duration> {
        self.check_after(self.blocker.next_due(self.routing.rules.settings())?)
    }

    /// A check that is sure to release or abort a request.
    fn next_forceful_check(&self) -> Option<Duration> {
        let is_forceful = self.routing.rules.settings().block_action != BlockAction::Log;
        self.blocker_acts_at().filter(|_| is_forceful).or_else(|| {
            let (id, at) = self.firing_times().min_by_key(|due| due.1)?;
            self.check_after(at).filter(|&check| {
                matches!(self.verdict(check, id).1, Some((_, ExceptionEffect::Abort)))
            })
        })
    }

    fn check_after(&self, at: Duration) -> Option<Duration> {
        let interval = self.routing.rules.settings().exception_interval;
        Some(multiple_from(at, interval).max(self.next_check()?))
    }

    fn skip_fruitless_checks(&mut self) {
        let settings = self.routing.rules.settings();
        let first =
            earlier(self.firing_times().map(|due| due.1).min(), self.blocker.next_due(settings));
        let first = first.map(|at| multiple_from(at, settings.exception_interval));
        self.timer.next_check = first.map(|at| self.timer.next_check.unwrap_or_default().max(at));
    }
}

/// How long after the last thing that happens only once a state can still be new.
fn longest_reaction(rules: &Ruleset) -> Duration {
    let events = rules.events().iter().map(|event| match event.when {
        Condition::Workload(_, WorkloadTest::QueueTime(wait)) => wait + event.qualify,
        _ => event.qualify,
    });
    let held = rules.health().iter().map(|health| health.min_duration).max();
    events.max().unwrap_or_default() + held.unwrap_or_default() + FORTNIGHT
}

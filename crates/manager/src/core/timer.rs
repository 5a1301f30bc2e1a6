//! What time does: samples, periodic checks, and knowing when neither is needed.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;

use super::{Core, Readings};
use crate::ruleset::{Condition, Ruleset};

#[derive(Debug, Clone)]
pub(super) struct Timer {
    pub(super) event_interval: Duration,
    pub(super) next_sample: Option<Duration>,
    pub(super) next_check: Option<Duration>,
    needs_readings: bool,
    /// Whether some event depends on the work, and not on time and a DBA alone.
    follows_work: bool,
    /// Whether there has been no work since the last sample. Once a whole interval has been so,
    /// further samples would only repeat it, and are skipped.
    is_idle: bool,
}

impl Timer {
    pub(super) fn new(rules: &Ruleset) -> Self {
        let conditions = || rules.events().iter().map(|event| event.when);
        let needs_readings = conditions()
            .any(|when| matches!(when, Condition::Amps { .. } | Condition::CpuPercent(_)));
        Self {
            event_interval: rules.settings().event_interval,
            next_sample: conditions().next().map(|_| Duration::ZERO),
            next_check: None,
            needs_readings,
            follows_work: needs_readings
                || conditions().any(|w| matches!(w, Condition::Workload(..))),
            is_idle: false,
        }
    }

    /// For a ruleset activated at `now`.
    pub(super) fn restarted(rules: &Ruleset, now: Duration) -> Self {
        let new = Self::new(rules);
        Self {
            next_sample: new.next_sample.map(|_| multiple_after(now, new.event_interval)),
            next_check: Some(multiple_after(now, rules.settings().exception_interval)),
            ..new
        }
    }

    #[inline]
    pub(super) fn note_work(&mut self, now: Duration) {
        if self.is_idle {
            self.want_sample(now);
        }
    }

    #[cold]
    pub(super) fn want_sample(&mut self, now: Duration) {
        self.is_idle = false;
        self.next_sample =
            earlier(self.next_sample, Some(multiple_after(now, self.event_interval)));
    }
}

pub(super) fn multiple_until(time: Duration, interval: Duration) -> Duration {
    time - Duration::from_nanos((time.as_nanos() % interval.as_nanos()) as u64)
}

fn multiple_after(time: Duration, interval: Duration) -> Duration {
    multiple_until(time, interval) + interval
}

pub(super) fn multiple_from(time: Duration, interval: Duration) -> Duration {
    multiple_until(time + interval - Duration::from_nanos(1), interval)
}

#[inline]
pub(super) fn earlier(a: Option<Duration>, b: Option<Duration>) -> Option<Duration> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

impl<Q: Borrow<Query>> Core<Q> {
    /// When to call [`tick`](Self::tick) and [`admit_waiters`](Self::admit_waiters) at the latest.
    /// `None` if time alone can change nothing.
    #[inline]
    pub fn next_deadline(&self) -> Option<Duration> {
        earlier(earlier(self.timer.next_sample, self.next_check()), self.queue.next_deadline())
    }

    /// Whether a tick at `now` will look at its readings.
    #[inline]
    pub fn needs_readings(&self, now: Duration) -> bool {
        self.timer.needs_readings && self.timer.next_sample.is_some_and(|due| due <= now)
    }

    /// Whether a tick at `now` will look at the usage of the [`watched`](Self::watched) requests.
    #[inline]
    pub fn needs_usage(&self, now: Duration) -> bool {
        !self.watches.is_empty() && self.timer.next_check.is_some_and(|due| due <= now)
    }

    /// Samples events and changes the state, then checks exceptions and the blocker, each if it is due.
    #[inline]
    pub fn tick(&mut self, now: Duration, readings: &Readings) {
        if self.timer.next_sample.is_some_and(|due| due <= now) {
            self.sample_on_schedule(now, readings);
        }
        if self.next_check().is_some_and(|due| due <= now) {
            self.check_on_schedule(now);
        }
    }

    /// Says that the readings have changed for some other cause than this manager's requests.
    /// While it has none, it otherwise takes them to stay as they were.
    pub fn readings_changed(&mut self, now: Duration) {
        self.timer.note_work(now);
    }

    /// Sets the local date and time that periods go by, as when summer time begins.
    pub fn set_clock(&mut self, now: Duration, clock: jiff::civil::DateTime) {
        self.system_info.start = clock.saturating_sub(now);
        if !self.routing.rules.events().is_empty() {
            self.timer.want_sample(now);
        }
    }

    #[inline]
    pub(super) fn next_check(&self) -> Option<Duration> {
        self.timer.next_check.filter(|_| !self.watches.is_empty() || !self.blocker.is_empty())
    }

    /// Makes sure of a check at the next multiple of the interval.
    #[inline]
    pub(super) fn want_check(&mut self, now: Duration) {
        let is_to_come = self.timer.next_check.is_some_and(|due| due > now);
        if !is_to_come && self.next_check().is_none() {
            let interval = self.routing.rules.settings().exception_interval;
            self.timer.next_check = Some(multiple_after(now, interval));
        }
    }

    pub(super) fn check_on_schedule(&mut self, now: Duration) {
        let interval = self.routing.rules.settings().exception_interval;
        self.check(now, multiple_until(now, interval));
        let blocks = self.blocker.next_due(self.routing.rules.settings()).is_some();
        self.timer.next_check =
            (blocks || !self.watches.is_empty()).then(|| multiple_after(now, interval));
    }

    pub(super) fn sample_on_schedule(&mut self, now: Duration, readings: &Readings) {
        self.sample(now, Some(readings), |_| true);
        let has_work = self.queue.running() + self.queue.waiting() > 0;
        let timer = &self.timer;
        self.timer.next_sample = match timer.follows_work && !timer.is_idle {
            true => Some(multiple_after(now, timer.event_interval)),
            false => self.next_sample_by_time(now),
        };
        self.timer.is_idle = self.timer.follows_work && !has_work;
    }

    pub(super) fn next_sample_by_time(&mut self, now: Duration) -> Option<Duration> {
        let interval = self.timer.event_interval;
        let next =
            self.with_sample(multiple_until(now, interval), None, |states, rules, sample| {
                states.next_change(rules, sample)
            })?;
        Some(multiple_from(next, interval))
    }
}

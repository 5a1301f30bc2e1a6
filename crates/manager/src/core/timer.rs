//! What time does: samples, periodic checks, and knowing when neither is needed.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_throttle::Cause;

use super::exceptions::Sanction;
use super::states::{Load, Sample, States};
use super::{Core, LogKind, Notice, Readings};
use crate::ruleset::{BlockAction, Condition, Ruleset, WorkloadTest};

/// Periods repeat every week, so two show every state that they can bring.
const FORTNIGHT: Duration = Duration::from_secs(14 * 86_400);

#[derive(Debug, Clone)]
pub(super) struct Timer {
    event_interval: Duration,
    next_sample: Option<Duration>,
    next_check: Option<Duration>,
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

fn multiple_until(time: Duration, interval: Duration) -> Duration {
    time - Duration::from_nanos((time.as_nanos() % interval.as_nanos()) as u64)
}

fn multiple_after(time: Duration, interval: Duration) -> Duration {
    multiple_until(time, interval) + interval
}

fn multiple_from(time: Duration, interval: Duration) -> Duration {
    multiple_until(time + interval - Duration::from_nanos(1), interval)
}

#[inline]
fn earlier(a: Option<Duration>, b: Option<Duration>) -> Option<Duration> {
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
        self.site.start = clock.saturating_sub(now);
        if !self.routing.rules.events().is_empty() {
            self.timer.want_sample(now);
        }
    }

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

    /// A check that is sure to release or abort a request.
    fn next_forceful_check(&self) -> Option<Duration> {
        let settings = self.routing.rules.settings();
        let check_after =
            |at| Some(multiple_from(at, settings.exception_interval).max(self.next_check()?));
        if settings.block_action != BlockAction::Log
            && let Some(due) = self.blocker.next_due(settings)
        {
            return check_after(due);
        }
        let (id, at) = self.firing_times().min_by_key(|due| due.1)?;
        check_after(at)
            .filter(|&check| matches!(self.verdict(check, id).1, Some((_, Sanction::Abort))))
    }

    fn skip_fruitless_checks(&mut self) {
        let settings = self.routing.rules.settings();
        let first =
            earlier(self.firing_times().map(|due| due.1).min(), self.blocker.next_due(settings));
        let first = first.map(|at| multiple_from(at, settings.exception_interval));
        self.timer.next_check = first.map(|at| self.timer.next_check.unwrap_or_default().max(at));
    }

    #[inline]
    fn next_check(&self) -> Option<Duration> {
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

    fn check_on_schedule(&mut self, now: Duration) {
        let interval = self.routing.rules.settings().exception_interval;
        self.check(now, multiple_until(now, interval));
        let blocks = self.blocker.next_due(self.routing.rules.settings()).is_some();
        self.timer.next_check =
            (blocks || !self.watches.is_empty()).then(|| multiple_after(now, interval));
    }

    fn sample_on_schedule(&mut self, now: Duration, readings: &Readings) {
        self.sample(now, Some(readings), |_| true);
        let has_work = self.queue.running() + self.queue.waiting() > 0;
        let timer = &self.timer;
        self.timer.next_sample = match timer.follows_work && !timer.is_idle {
            true => Some(multiple_after(now, timer.event_interval)),
            false => self.next_sample_by_time(now),
        };
        self.timer.is_idle = self.timer.follows_work && !has_work;
    }

    fn next_sample_by_time(&mut self, now: Duration) -> Option<Duration> {
        let interval = self.timer.event_interval;
        let next =
            self.with_sample(multiple_until(now, interval), None, |states, rules, sample| {
                states.next_change(rules, sample)
            })?;
        Some(multiple_from(next, interval))
    }

    fn with_sample<T>(
        &mut self,
        now: Duration,
        readings: Option<&Readings>,
        use_it: impl FnOnce(&mut States, &Ruleset, &Sample<'_>) -> T,
    ) -> T {
        let load = |workload: usize| {
            let lane = &self.routing.lanes[workload];
            let longest = lane.oldest_waiter().and_then(|id| self.queue.wait(now, id));
            Load {
                running: lane.running,
                waiting: lane.waiting,
                longest_wait: longest.map(|w| w.total),
            }
        };
        let sample =
            Sample { now, clock: self.site.start.saturating_add(now), readings, load: &load };
        use_it(&mut self.states, &self.routing.rules, &sample)
    }

    /// Samples some events, and puts into effect the state that results.
    pub(super) fn sample(
        &mut self,
        now: Duration,
        readings: Option<&Readings>,
        wanted: impl Fn(usize) -> bool,
    ) {
        let States { state, environment, .. } = self.states;
        // A real clock's tick comes a little late, which must not cost an event a whole interval.
        let moment = readings.map_or(now, |_| multiple_until(now, self.timer.event_interval));
        self.sample_events(moment, readings, wanted);
        if self.states.state != state {
            self.log_state_change();
            let limits: Vec<_> =
                self.routing.throttles_in(self.states.state).map(|t| t.limit).collect();
            for (throttle, limit) in limits.into_iter().enumerate() {
                let excesses = self.queue.set_limit(now, throttle, limit);
                self.log_excesses(None, excesses);
            }
        }
        if self.states.environment != environment {
            self.change_priorities(now);
        }
    }

    pub(super) fn sample_events(
        &mut self,
        now: Duration,
        readings: Option<&Readings>,
        wanted: impl Fn(usize) -> bool,
    ) {
        let changes = self.with_sample(now, readings, |states, rules, sample| {
            states.sample(rules, sample, wanted)
        });
        for (event, in_force) in changes {
            let kind = if in_force { LogKind::EventFired } else { LogKind::EventCleared };
            let name = self.routing.rules.events()[event].name.text.clone();
            self.log(kind, None, Some(name), String::new());
        }
    }

    pub(super) fn log_state_change(&mut self) {
        let (environment, health) = (&self.environment().name, &self.health().name);
        let detail = format!("environment {environment}, health {health}");
        self.log(LogKind::StateChange, None, Some(self.state().name.text.clone()), detail);
    }

    fn change_priorities(&mut self, now: Duration) {
        let changed = self.routing.set_environment(self.states.environment, &mut self.labels);
        if changed.is_empty() {
            return;
        }
        self.notices.push_back(Notice::PrioritiesChanged);
        if changed.iter().any(|&workload| self.routing.lanes[workload].waiting > 0) {
            for id in self.queue.waiters() {
                if changed.binary_search(&self.request(id).workload).is_ok() {
                    self.reassign(now, id, Cause::StateChange);
                }
            }
        }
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

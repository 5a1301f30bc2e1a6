//! What the passing of time does: it brings samples, which select the state, and periodic checks.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_dbql::EventKind;
use ampgate_rules::ruleset::{EventId, WorkloadId};
use jiff::civil::DateTime;

use super::sample::{Moment, Sample};
use super::states::States;
use super::timer::{earlier, multiple_after, round_down, round_up};
use super::workloads::WorkloadClass;
use super::{Core, Notice, Readings};

impl<Q: Borrow<Query>> Core<Q> {
    /// Returns the latest time at which to call [`tick`](Self::tick) and
    /// [`admit_waiters`](Self::admit_waiters), or `None` if time alone can change nothing.
    #[inline(always)]
    pub fn next_deadline(&self) -> Option<Duration> {
        let mut next = self.timer.next_sample;
        // Branching on each is quicker than comparing them all, because most are usually `None`.
        let mut consider = |deadline: Option<Duration>| {
            if deadline.is_some() {
                std::hint::cold_path();
                next = earlier(next, deadline);
            }
        };
        consider(self.next_check());
        consider(self.timeouts.first().map(|&(at, _)| at));
        consider(self.queue.next_deadline());
        consider(self.meters.due);
        next
    }

    /// Does what is due: samples events and selects the state, then checks exceptions and blockers.
    #[inline]
    pub fn tick(&mut self, now: Duration, readings: &Readings) {
        if self.timer.is_sample_due(now) {
            self.sample_on_schedule(now, readings);
        }
        if self.next_check().is_some_and(|due| due <= now) {
            self.check_on_schedule(now);
        }
        self.fire_timeouts(now);
    }

    /// Says that something other than this manager's requests has changed the readings. A manager
    /// with no requests otherwise assumes that they stay as they were.
    pub fn readings_changed(&mut self, now: Duration) {
        self.timer.note_work(now);
    }

    /// Sets the local date and time that periods go by, as when summer time begins.
    pub fn set_clock(&mut self, now: Duration, clock: DateTime) {
        self.system.start = clock.saturating_sub(now);
        if !self.rules().events().is_empty() {
            self.timer.want_sample(now);
        }
    }

    #[inline]
    pub(super) fn next_check(&self) -> Option<Duration> {
        self.timer
            .next_check
            .filter(|_| !self.watches.is_empty() || !self.blocker.waiters.is_empty())
    }

    /// Makes sure that a check comes at the next multiple of the interval.
    #[inline]
    pub(super) fn want_check(&mut self, now: Duration) {
        let is_to_come = self.timer.next_check.is_some_and(|due| due > now);
        if !is_to_come && self.next_check().is_none() {
            self.timer.next_check = Some(multiple_after(now, self.timer.check_interval));
        }
    }

    pub(super) fn check_on_schedule(&mut self, now: Duration) {
        let interval = self.timer.check_interval;
        self.check(now, round_down(now, interval));
        let blocks = self.blocker.next_due(self.rules().settings()).is_some();
        self.timer.next_check =
            (blocks || !self.watches.is_empty()).then(|| multiple_after(now, interval));
    }

    pub(super) fn sample_on_schedule(&mut self, now: Duration, readings: &Readings) {
        self.sample(now, Some(readings), |_| true);
        self.sample_flex(round_down(now, self.timer.sample_interval), readings);
        if self.active.keeps_tallies {
            self.workloads.iter_mut().for_each(|workload| workload.tally.clear());
            self.timer.has_whole_tallies = true;
        }
        let has_work = self.queue.running() + self.queue.waiting() > 0;
        self.timer.next_sample = match self.timer.follows_work && !self.timer.is_idle {
            true => Some(multiple_after(now, self.timer.sample_interval)),
            false => self.next_sample_by_time(now),
        };
        self.timer.is_idle = self.timer.follows_work && !has_work;
    }

    /// Returns when time alone could next make a sample differ from the last one.
    pub(super) fn next_sample_by_time(&self, now: Duration) -> Option<Duration> {
        let at = round_down(now, self.timer.sample_interval);
        let (rules, workloads) = (&**self.rules(), &self.workloads);
        let sample = Sample { moment: self.moment(at), readings: None, rules, workloads };
        let by_events = self.states.next_change(&sample);
        let next = earlier(by_events, self.next_flex_release().filter(|&next| next > at))?;
        Some(round_up(next, self.timer.sample_interval))
    }

    /// Samples the `wanted` events, and puts the state and the priorities that result into effect.
    pub(super) fn sample(
        &mut self,
        now: Duration,
        readings: Option<&Readings>,
        wanted: impl Fn(EventId) -> bool,
    ) {
        let States { state, environment, .. } = self.states;
        self.sample_events(now, readings, wanted);
        if self.states.state != state {
            self.log_state_change(now);
            self.apply_limits(now, "state change");
        }
        if self.states.environment != environment {
            self.change_priorities(now);
        }
    }

    /// Puts the limits of the present state into effect. `cause` is in the words of the log.
    pub(super) fn apply_limits(&mut self, now: Duration, cause: &str) {
        let throttles = self.active.throttles_in(self.states.state);
        let excesses = self.queue.change_limits(now, throttles.enumerate());
        self.log_excesses(now, None, cause, excesses);
        self.meters.make_due(now);
    }

    pub(super) fn sample_events(
        &mut self,
        now: Duration,
        readings: Option<&Readings>,
        wanted: impl Fn(EventId) -> bool,
    ) {
        // A real clock's tick comes a little late, which must not cost an event a whole interval.
        let at = readings.map_or(now, |_| round_down(now, self.timer.sample_interval));
        let (rules, workloads) = (&*self.active.rules, &self.workloads);
        let sample = Sample { moment: self.moment(at), readings, rules, workloads };
        for (event, in_force) in self.states.sample(&sample, wanted) {
            let kind = if in_force { EventKind::EventFired } else { EventKind::EventCleared };
            let name = self.rules().events()[event].name.clone();
            self.log(now, kind, None, Some(name), String::new());
        }
    }

    fn moment(&self, at: Duration) -> Moment {
        // A real clock's tick can be so late that the tallies cover several intervals.
        let late = self.timer.next_sample.map_or(Duration::ZERO, |due| at.saturating_sub(due));
        let intervals = 1 + (late.as_nanos() / self.timer.sample_interval.as_nanos()) as u64;
        Moment {
            at,
            clock: self.system.start.saturating_add(at),
            cpu_skew_percent: self.cpu_skew_percent,
            tallied: if self.timer.has_whole_tallies { intervals } else { 0 },
            environment: self.environment(),
        }
    }

    pub(super) fn log_state_change(&mut self, now: Duration) {
        let environment = &self.rules().environments()[self.states.environment].name;
        let health = &self.rules().health()[self.states.health].name;
        let detail = format!("environment {environment}, health {health}");
        self.log(now, EventKind::StateChange, None, Some(self.state().name.clone()), detail);
    }

    /// Gives each workload its priority and its exceptions in the present environment, and lists
    /// those whose rank or weight in the queue changed.
    pub(super) fn apply_environment(&mut self) -> Vec<WorkloadId> {
        let (rules, environment) = (&self.active.rules, self.states.environment);
        let is_fair = self.active.policy().is_fair;
        let mut changed = Vec::new();
        for id in rules.workloads().ids() {
            self.active.exceptions[id].iter_mut().for_each(|it| it.enter(environment, rules));
            let class = &mut self.workloads[id].class;
            if rules.priority(id, environment) != class.priority {
                let new = WorkloadClass::new(rules, id, environment, &mut self.names);
                let old = std::mem::replace(class, new);
                if old.queue_rank != new.queue_rank || (is_fair && old.weight != new.weight) {
                    changed.push(id);
                }
            }
        }
        changed
    }

    fn change_priorities(&mut self, now: Duration) {
        let changed = self.apply_environment();
        self.notices.push_back(Notice::PrioritiesChanged);
        if self.exceptions_vary() {
            for watch in Vec::from_iter(self.watches.ids()) {
                self.review_watch(now, watch);
            }
        }
        let has_waiters =
            |&it: &WorkloadId| self.workloads[it].waiting + self.workloads[it].deferred > 0;
        if changed.iter().any(has_waiters) {
            for id in self.queue.waiters() {
                if changed.binary_search(&self.request(id).workload).is_ok() {
                    self.reassign(now, id, "state change");
                }
            }
        }
    }
}

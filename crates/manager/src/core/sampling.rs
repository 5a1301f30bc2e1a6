//! Taking a sample, and putting into effect the state and the priorities that it selects.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_throttle::Cause;

use ampgate_dbql::EventKind;

use super::states::{Sample, States, WorkloadLoad};
use super::timer::multiple_until;
use super::{Core, Notice, Readings};
use crate::ruleset::{EventId, Ruleset, WorkloadId};

impl<Q: Borrow<Query>> Core<Q> {
    pub(super) fn with_sample<T>(
        &mut self,
        now: Duration,
        readings: Option<&Readings>,
        use_it: impl FnOnce(&mut States, &Ruleset, &Sample<'_>) -> T,
    ) -> T {
        let load = |workload: WorkloadId| {
            let workload_state = &self.routing.workload_states[workload];
            let longest = workload_state.oldest_waiter().and_then(|id| self.queue.wait(now, id));
            WorkloadLoad {
                running: workload_state.running,
                waiting: workload_state.waiting,
                longest_wait: longest.map(|w| w.total),
            }
        };
        let sample = Sample {
            now,
            clock: self.system_info.start.saturating_add(now),
            readings,
            load: &load,
        };
        use_it(&mut self.states, &self.routing.rules, &sample)
    }

    /// Samples some events, and puts into effect the state that results.
    pub(super) fn sample(
        &mut self,
        now: Duration,
        readings: Option<&Readings>,
        wanted: impl Fn(EventId) -> bool,
    ) {
        let States { state, environment, .. } = self.states;
        // A real clock's tick comes a little late, which must not cost an event a whole interval.
        let moment = readings.map_or(now, |_| multiple_until(now, self.timer.event_interval));
        self.sample_events(moment, readings, wanted);
        if self.states.state != state {
            self.log_state_change(now);
            let limits: Vec<_> =
                self.routing.throttles_in(self.states.state).map(|t| t.limit).collect();
            for (throttle, limit) in limits.into_iter().enumerate() {
                let excesses = self.queue.set_limit(now, throttle, limit);
                self.log_excesses(now, None, excesses);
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
        wanted: impl Fn(EventId) -> bool,
    ) {
        let changes = self.with_sample(now, readings, |states, rules, sample| {
            states.sample(rules, sample, wanted)
        });
        for (event, in_force) in changes {
            let kind = if in_force { EventKind::EventFired } else { EventKind::EventCleared };
            let name = self.routing.rules.events()[event].name.text.clone();
            self.log(now, kind, None, Some(name), String::new());
        }
    }

    pub(super) fn log_state_change(&mut self, now: Duration) {
        let (environment, health) = (&self.environment().name, &self.health().name);
        let detail = format!("environment {environment}, health {health}");
        self.log(now, EventKind::StateChange, None, Some(self.state().name.text.clone()), detail);
    }

    fn change_priorities(&mut self, now: Duration) {
        let changed = self.routing.set_environment(self.states.environment, &mut self.labels);
        if changed.is_empty() {
            return;
        }
        self.notices.push_back(Notice::PrioritiesChanged);
        if changed.iter().any(|&workload| self.routing.workload_states[workload].waiting > 0) {
            for id in self.queue.waiters() {
                if changed.binary_search(&self.request(id).workload).is_ok() {
                    self.reassign(now, id, Cause::StateChange);
                }
            }
        }
    }
}

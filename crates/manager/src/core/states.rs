//! Samples the events, which select a health condition and an environment, and so the state.

use std::num::NonZeroU32;
use std::time::Duration;

use ampgate_classify::fold;
use ampgate_rules::ruleset::{
    Condition, EnvironmentId, EventId, HealthId, Id, IdVec, Ruleset, StateId, WorkloadTest,
};

use super::events::EventTrack;
use super::names::by_name;
use super::sample::Sample;

/// The log's `OpEnvID` and `SysConID`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct StateIds {
    pub(super) environment: Option<NonZeroU32>,
    pub(super) health: Option<NonZeroU32>,
}

/// The events, health condition, environment and state that are in force.
#[derive(Debug, Clone)]
pub(super) struct States {
    pub(super) events: IdVec<EventId, EventTrack>,
    /// When each health condition that is in force came into force.
    entered: IdVec<HealthId, Option<Duration>>,
    pub(super) health: HealthId,
    pub(super) environment: EnvironmentId,
    pub(super) state: StateId,
    pub(super) ids: StateIds,
    logs_ids: bool,
}

impl States {
    pub(super) fn new(rules: &Ruleset) -> Self {
        Self {
            events: rules.events().map(|_| EventTrack::default()),
            entered: rules.health().map(|_| None),
            health: HealthId::NORMAL,
            environment: EnvironmentId::ALWAYS,
            state: StateId::BASE,
            ids: StateIds::default(),
            logs_ids: logs_ids(rules),
        }
    }

    /// Carries the events over to a new ruleset, with nothing selected yet. An event that is
    /// defined as before goes on as it was, and a health condition keeps its time of entry.
    pub(super) fn carried_over(&self, old: &Ruleset, new: &Ruleset) -> Self {
        let mut carried = Self::new(new);
        let events = by_name(old.events(), |event| &event.name);
        for (id, event) in new.events().entries() {
            let named = events.get(&fold(&event.name)).copied();
            if let Some(was) = named.filter(|&was| is_same_test((old, was), (new, id))) {
                carried.events[id] = self.events[was].clone();
            }
            if old.settings().event_interval != new.settings().event_interval {
                carried.events[id].averages.clear();
            }
        }
        let conditions = by_name(old.health(), |health| &health.name);
        for (entered, health) in carried.entered.iter_mut().zip(new.health()) {
            *entered = conditions.get(&fold(&health.name)).and_then(|&same| self.entered[same]);
        }
        carried
    }

    /// Samples the `wanted` events and the combinations of those that change, and selects the
    /// state. Lists which events fired (`true`) or cleared.
    pub(super) fn sample(
        &mut self,
        sample: &Sample<'_>,
        wanted: impl Fn(EventId) -> bool,
    ) -> Vec<(EventId, bool)> {
        let rules = sample.rules;
        let mut changes: Vec<(EventId, bool)> = Vec::new();
        for (id, event) in rules.events().entries() {
            let was_in_force = self.events[id].in_force;
            if let Condition::Combination(combination) = &event.when {
                let has_changed = |it: &EventId| changes.iter().any(|change| change.0 == *it);
                if wanted(id) || combination.events().iter().any(has_changed) {
                    let is_true = combination.is_true(&|operand| self.events[operand].in_force);
                    self.events[id].qualify(event, sample.moment.at, &[is_true], 1);
                }
            } else if wanted(id) {
                self.events[id].sample(event, sample);
            }
            if self.events[id].in_force != was_in_force {
                changes.push((id, !was_in_force));
            }
        }
        self.select(rules, sample.moment.at);
        changes
    }

    fn select(&mut self, rules: &Ruleset, now: Duration) {
        let any_in_force =
            |events: &[EventId]| events.iter().any(|&event| self.events[event].in_force);
        for (entered, health) in self.entered.iter_mut().zip(rules.health()) {
            *entered = match any_in_force(&health.events) {
                true => entered.or(Some(now)),
                false => entered.filter(|&since| now < since + health.min_duration),
            };
        }
        self.health = self.entered.last_id(Option::is_some).unwrap_or(HealthId::NORMAL);
        self.environment = rules
            .environments()
            .last_id(|e| any_in_force(&e.events))
            .unwrap_or(EnvironmentId::ALWAYS);
        self.state = rules.select_state(self.environment, self.health);
        if self.logs_ids {
            let id = |given: Option<u32>, index| NonZeroU32::new(given.unwrap_or(index as u32 + 1));
            self.ids = StateIds {
                environment: id(
                    rules.environments()[self.environment].id,
                    self.environment.index(),
                ),
                health: id(rules.health()[self.health].id, self.health.index()),
            };
        }
    }

    /// Returns the next moment after `sample` at which time alone could give another result.
    pub(super) fn next_change(&self, sample: &Sample<'_>) -> Option<Duration> {
        let (now, rules) = (sample.moment.at, sample.rules);
        let tracks = self.events.iter().zip(rules.events());
        let by_events = tracks.flat_map(|(track, event)| track.changes(event, sample));
        let entered = self.entered.iter().zip(rules.health());
        let by_health = entered.filter_map(|(&since, health)| Some(since? + health.min_duration));
        by_events.chain(by_health).filter(|&moment| moment > now).min()
    }
}

/// Whether the log needs the ids of environments and health conditions: to be read beside a real
/// system's, or to be judged by a goal for some environments.
fn logs_ids(rules: &Ruleset) -> bool {
    let mut goals = rules.workloads().iter().flat_map(|workload| &workload.goals);
    rules.spec().environments.iter().any(|environment| environment.id.is_some())
        || rules.spec().health.iter().any(|health| health.id.is_some())
        || goals.any(|goal| !goal.scope.environment.is_empty())
}

/// Whether two events, each in its own ruleset, measure and test the same.
fn is_same_test((old, was): (&Ruleset, EventId), (new, is): (&Ruleset, EventId)) -> bool {
    let (before, after) = (&old.events()[was], &new.events()[is]);
    let is_same_condition = match (&before.when, &after.when) {
        (&Condition::Workload(was, old_test), &Condition::Workload(is, new_test)) => {
            let (was, is) = (&old.workloads()[was], &new.workloads()[is]);
            let tests_goals = matches!(new_test, WorkloadTest::MissedGoal(_));
            old_test == new_test
                && fold(&was.name) == fold(&is.name)
                && (!tests_goals || was.goals == is.goals)
        }
        // The specs name the operands, whose ids may have changed.
        (Condition::Combination(_), Condition::Combination(_)) => {
            old.spec().events[was.index()].when == new.spec().events[is.index()].when
        }
        (before, after) => before == after,
    };
    is_same_condition && (before.at_most, before.average) == (after.at_most, after.average)
}

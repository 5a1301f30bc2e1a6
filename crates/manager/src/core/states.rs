//! From samples to events, from events to a health condition and an environment, and so to a state.

use std::time::Duration;

use jiff::civil::DateTime;

use crate::ruleset::{
    AmpTest, Condition, EnvironmentId, Event, EventId, HealthId, IdVec, Ruleset, StateId,
    WorkloadId, WorkloadTest,
};

/// What events need to know of the system at a sample.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Readings {
    /// One for each AMP, always in the same order.
    pub amps: Vec<AmpReading>,
    /// The part of all cores that was in use over the last event interval, from 0 to 100.
    pub cpu_percent: f64,
}

/// One AMP at a sample.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct AmpReading {
    /// The AWTs that could serve new work.
    pub available_awts: u16,
    /// The AWTs that `Work00` and `Work01` hold.
    pub awts_in_use: u16,
    /// Whether it refuses messages of some work type.
    pub flow_control: bool,
}

impl AmpReading {
    fn meets(self, test: AmpTest) -> bool {
        match test {
            AmpTest::AvailableAwts(most) => self.available_awts <= most,
            AmpTest::AwtsInUse(least) => self.awts_in_use >= least,
            AmpTest::FlowControl => self.flow_control,
        }
    }
}

/// A workload's requests at a sample.
#[derive(Debug, Clone, Copy)]
pub(super) struct WorkloadLoad {
    pub(super) running: u32,
    pub(super) waiting: u32,
    pub(super) longest_wait: Option<Duration>,
}

/// Everything that conditions are tested on.
pub(super) struct Sample<'a> {
    pub(super) now: Duration,
    pub(super) clock: DateTime,
    /// Without them, the events that need them stay as they are.
    pub(super) readings: Option<&'a Readings>,
    pub(super) load: &'a dyn Fn(WorkloadId) -> WorkloadLoad,
}

#[derive(Debug, Clone, Default)]
struct EventTrack {
    /// When the present run of true samples began: for each AMP if each must qualify, or else just one.
    true_since: Vec<Option<Duration>>,
    is_raised: bool,
    in_force: bool,
}

impl EventTrack {
    fn sample(&mut self, event: &Event, sample: &Sample<'_>) {
        let is_true = match (event.when, sample.readings) {
            (Condition::Amps { .. } | Condition::CpuPercent(_), None) => return,
            (Condition::Amps { test, amps, same_amps }, Some(readings)) => {
                let truths = readings.amps.iter().map(|amp| amp.meets(test));
                if same_amps {
                    return self.qualify(event, sample.now, truths, amps);
                }
                truths.filter(|&holds| holds).count() >= amps as usize
            }
            (Condition::CpuPercent(least), Some(readings)) => readings.cpu_percent >= least,
            (Condition::Period(period), _) => period.contains(sample.clock),
            (Condition::Raised, _) => self.is_raised,
            (Condition::Workload(workload, test), _) => match (test, (sample.load)(workload)) {
                (WorkloadTest::Active(least), load) => load.running >= least,
                (WorkloadTest::QueueDepth(least), load) => load.waiting >= least,
                (WorkloadTest::QueueTime(least), load) => load.longest_wait >= Some(least),
            },
        };
        self.qualify(event, sample.now, [is_true].into_iter(), 1);
    }

    /// The event is in force if `needed` of the runs have lasted long enough.
    fn qualify(
        &mut self,
        event: &Event,
        now: Duration,
        truths: impl ExactSizeIterator<Item = bool>,
        needed: u32,
    ) {
        self.true_since.resize(truths.len(), None);
        let mut qualified = 0;
        for (since, is_true) in self.true_since.iter_mut().zip(truths) {
            *since = is_true.then(|| since.unwrap_or(now));
            qualified += u32::from(since.is_some_and(|since| since + event.qualify <= now));
        }
        self.in_force = qualified >= needed;
    }
}

/// What is in force. All numbers are places in the ruleset's lists.
#[derive(Debug, Clone)]
pub(super) struct States {
    events: IdVec<EventId, EventTrack>,
    /// For each health condition in force, since when.
    entered: IdVec<HealthId, Option<Duration>>,
    pub(super) health: HealthId,
    pub(super) environment: EnvironmentId,
    pub(super) state: StateId,
}

impl States {
    pub(super) fn new(rules: &Ruleset) -> Self {
        Self {
            events: rules.events().map(|_| EventTrack::default()),
            entered: rules.health().map(|_| None),
            health: HealthId::NORMAL,
            environment: EnvironmentId::ALWAYS,
            state: StateId::BASE,
        }
    }

    /// For a new ruleset, with nothing selected yet. An event that is defined as before goes on as it
    /// was, and a health condition keeps its time of entry.
    pub(super) fn carried_over(&self, old: &Ruleset, new: &Ruleset) -> Self {
        let same_test = |before: &Event, after: &Event| match (before.when, after.when) {
            (Condition::Workload(was, old_test), Condition::Workload(is, new_test)) => {
                old_test == new_test && old.workloads()[was].name.is(&new.workloads()[is].name)
            }
            (before, after) => before == after,
        };
        let mut carried = Self::new(new);
        for (track, event) in carried.events.iter_mut().zip(new.events()) {
            let same = old.events().first_id(|e| e.name.is(&event.name) && same_test(e, event));
            *track = same.map(|index| self.events[index].clone()).unwrap_or_default();
        }
        for (entered, health) in carried.entered.iter_mut().zip(new.health()) {
            let same = old.health().first_id(|before| before.name.is(&health.name));
            *entered = same.and_then(|index| self.entered[index]);
        }
        carried
    }

    pub(super) fn set_raised(&mut self, event: EventId, is_raised: bool) {
        self.events[event].is_raised = is_raised;
    }

    /// Samples the events that are `wanted`, and selects the state. Returns the events that fired or
    /// cleared, each with whether it is now in force.
    pub(super) fn sample(
        &mut self,
        rules: &Ruleset,
        sample: &Sample<'_>,
        wanted: impl Fn(EventId) -> bool,
    ) -> Vec<(EventId, bool)> {
        let mut changes = Vec::new();
        for (index, track) in
            self.events.ids().zip(self.events.iter_mut()).filter(|(index, _)| wanted(*index))
        {
            let was_in_force = track.in_force;
            track.sample(&rules.events()[index], sample);
            if track.in_force != was_in_force {
                changes.push((index, track.in_force));
            }
        }
        self.select(rules, sample.now);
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
    }

    /// After a sample: the next moment at which time alone could give another result.
    pub(super) fn next_change(&self, rules: &Ruleset, sample: &Sample<'_>) -> Option<Duration> {
        let now = sample.now;
        let by_events = self.events.iter().zip(rules.events()).flat_map(|(track, event)| {
            let until_true = match event.when {
                Condition::Period(period) => Some(period.until_edge(sample.clock)),
                Condition::Workload(workload, WorkloadTest::QueueTime(least)) => {
                    (sample.load)(workload).longest_wait.map(|wait| least.saturating_sub(wait))
                }
                _ => None,
            };
            let qualified = track.true_since.iter().flatten().map(|&since| since + event.qualify);
            qualified.chain(until_true.map(|wait| now + wait))
        });
        let held = self.entered.iter().zip(rules.health());
        let by_health = held.filter_map(|(&entered, health)| Some(entered? + health.min_duration));
        by_events.chain(by_health).filter(|&moment| moment > now).min()
    }
}

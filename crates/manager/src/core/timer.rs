//! When the next sample and the next periodic check are due, if either is needed at all.

use std::time::Duration;

use ampgate_rules::ruleset::{Condition, Ruleset, WorkloadTest};

use super::RequestId;
use super::sample::is_tallied;

#[derive(Debug, Clone)]
pub(super) struct Timer {
    pub(super) sample_interval: Duration,
    pub(super) check_interval: Duration,
    pub(super) next_sample: Option<Duration>,
    pub(super) next_check: Option<Duration>,
    pub(super) needs_readings: bool,
    /// Whether some event depends on the work, and not on time and commands alone.
    pub(super) follows_work: bool,
    /// Whether the workloads' tallies were emptied at the last sample.
    pub(super) has_whole_tallies: bool,
    /// Whether there has been no work since the last sample. After a whole idle interval,
    /// further samples would give the same result, so they are skipped.
    pub(super) is_idle: bool,
    /// A waiter for which an earlier forecast found room in a state to come.
    pub(super) witness: Option<RequestId>,
}

impl Timer {
    pub(super) fn new(rules: &Ruleset) -> Self {
        let conditions = || rules.events().iter().map(|event| &event.when);
        let needs_readings = rules.settings().flex.is_some() || conditions().any(needs_readings);
        let follows_work =
            needs_readings || conditions().any(|when| matches!(when, Condition::Workload(..)));
        Self {
            sample_interval: rules.settings().event_interval,
            check_interval: rules.settings().exception_interval,
            next_sample: (follows_work || !rules.events().is_empty()).then_some(Duration::ZERO),
            next_check: None,
            needs_readings,
            follows_work,
            has_whole_tallies: false,
            is_idle: false,
            witness: None,
        }
    }

    pub(super) fn restart(&mut self, rules: &Ruleset, now: Duration) {
        let is_same_interval = self.sample_interval == rules.settings().event_interval;
        let has_whole_tallies =
            self.has_whole_tallies && is_same_interval && rules.events().iter().any(is_tallied);
        *self = Self { has_whole_tallies, ..Self::new(rules) };
        self.next_sample = self.next_sample.map(|_| multiple_after(now, self.sample_interval));
        self.next_check = Some(multiple_after(now, self.check_interval));
    }

    #[inline]
    pub(super) fn is_sample_due(&self, now: Duration) -> bool {
        self.next_sample.is_some_and(|due| due <= now)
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
            earlier(self.next_sample, Some(multiple_after(now, self.sample_interval)));
    }
}

fn needs_readings(condition: &Condition) -> bool {
    match condition {
        Condition::Amps { .. } | Condition::CpuPercent(_) | Condition::CpuSkew(_) => true,
        Condition::Workload(_, test) => {
            matches!(test, WorkloadTest::CpuPercent(_) | WorkloadTest::AwtWait(_))
        }
        Condition::Period(_) | Condition::Raised | Condition::Combination(_) => false,
    }
}

pub(super) fn round_down(time: Duration, interval: Duration) -> Duration {
    time - Duration::from_nanos((time.as_nanos() % interval.as_nanos()) as u64)
}

pub(super) fn multiple_after(time: Duration, interval: Duration) -> Duration {
    round_down(time, interval) + interval
}

pub(super) fn round_up(time: Duration, interval: Duration) -> Duration {
    round_down(time + interval - Duration::from_nanos(1), interval)
}

#[inline]
pub(super) fn earlier(a: Option<Duration>, b: Option<Duration>) -> Option<Duration> {
    match (a, b) {
        (Some(a), Some(b)) => Some(a.min(b)),
        _ => a.or(b),
    }
}

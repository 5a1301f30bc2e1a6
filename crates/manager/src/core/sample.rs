//! What a sample measures for each kind of event, and how that is compared with a threshold.

use std::time::Duration;

use ampgate_dbql::saturating_nanos;
use ampgate_rules::ruleset::{
    AmpTest, Condition, EnvironmentId, Event, MissedGoal, Rate, Ruleset, Target, WorkloadId,
    WorkloadTest,
};
use jiff::civil::DateTime;

use super::Readings;
use super::average::{Measure, Total};
use super::workloads::Workloads;

/// Percentages and counts of requests are measured in billionths.
const BILLION: u64 = 1_000_000_000;

/// Everything that the conditions of events are tested on.
pub(super) struct Sample<'a> {
    pub(super) moment: Moment,
    /// Only a scheduled sample has readings. Any other leaves the measured events as they are.
    pub(super) readings: Option<&'a Readings>,
    pub(super) workloads: &'a Workloads,
    pub(super) rules: &'a Ruleset,
}

/// When a sample is taken, and what holds for the whole system then.
pub(super) struct Moment {
    pub(super) at: Duration,
    pub(super) clock: DateTime,
    pub(super) cpu_skew_percent: f64,
    /// How many event intervals the workloads' tallies cover, or 0 if they began within one.
    pub(super) tallied: u64,
    pub(super) environment: EnvironmentId,
}

impl Sample<'_> {
    pub(super) fn interval(&self) -> Duration {
        self.rules.settings().event_interval
    }

    /// Returns a measure for each AMP, for each goal, or else one alone. Returns `None` if there is
    /// nothing to measure yet.
    pub(super) fn measure(&self, condition: &Condition) -> Option<Vec<Measure>> {
        let readings = self.readings?;
        let single = |value| Some(vec![[value, 0]]);
        // At time zero no interval has passed, so a reading of zero says nothing.
        let over_interval =
            |value| single(value).filter(|_| value > 0 || !self.moment.at.is_zero());
        match *condition {
            Condition::Period(_) | Condition::Raised | Condition::Combination(_) => None,
            Condition::Amps { test, .. } => {
                let values = readings.amps.iter().map(|amp| match test {
                    AmpTest::AvailableAwts(_) => amp.available_awts,
                    AmpTest::AwtsInUse(_) => amp.awts_in_use,
                    AmpTest::FlowControl => amp.flow_control.into(),
                });
                Some(values.map(|value| [value.into(), 0]).collect())
            }
            Condition::CpuPercent(_) => over_interval(billionths(readings.cpu_percent)),
            Condition::CpuSkew(_) => over_interval(billionths(self.moment.cpu_skew_percent)),
            Condition::Workload(id, test) => {
                let load = &self.workloads[id];
                match test {
                    WorkloadTest::Active(_) => single(load.running.into()),
                    WorkloadTest::QueueDepth(_) => single(load.waiting.into()),
                    WorkloadTest::QueueTime(_) => {
                        let wait = load.longest_wait(self.moment.at);
                        Some(vec![[wait.map_or(0, saturating_nanos), wait.is_some().into()]])
                    }
                    WorkloadTest::Arrivals(_) => single(self.per_interval(load.tally.arrivals)?),
                    WorkloadTest::CpuPercent(_) => {
                        over_interval(billionths(load.reading.cpu_percent))
                    }
                    WorkloadTest::AwtWait(_) => over_interval(saturating_nanos(
                        load.growing_awt_wait(self.moment.at).unwrap_or(load.reading.awt_wait),
                    )),
                    WorkloadTest::MissedGoal(kind) => self.measure_goals(id, kind),
                }
            }
        }
    }

    /// Whether the mean of some samples meets an event's condition. `index` is that of the measure.
    pub(super) fn passes(&self, event: &Event, index: usize, total: Total) -> bool {
        let Total { sums: [sum, second], samples } = total;
        let meets = |sum, bound| if event.at_most { sum <= bound } else { sum >= bound };
        let reaches = |threshold: u64| meets(sum, u128::from(threshold) * samples);
        // These two put a sum of counts and a rate on one scale.
        let scaled = |sum: u128, rate: Rate| sum * rate.unit.duration().as_nanos();
        let expected = |rate: Rate| {
            u128::from(rate.count) * u128::from(BILLION) * self.interval().as_nanos() * samples
        };
        match event.when {
            Condition::Period(_) | Condition::Raised | Condition::Combination(_) => false,
            Condition::Amps { test, .. } => match test {
                AmpTest::AvailableAwts(most) => sum <= u128::from(most) * samples,
                AmpTest::AwtsInUse(least) => reaches(least.into()),
                AmpTest::FlowControl => sum > 0,
            },
            Condition::CpuPercent(percent) | Condition::CpuSkew(percent) => {
                reaches(billionths(percent))
            }
            Condition::Workload(id, test) => match test {
                WorkloadTest::Active(n) | WorkloadTest::QueueDepth(n) => reaches(n.into()),
                WorkloadTest::QueueTime(wait) => {
                    reaches(saturating_nanos(wait)) && (second > 0 || event.at_most)
                }
                WorkloadTest::AwtWait(wait) => reaches(saturating_nanos(wait)),
                WorkloadTest::CpuPercent(percent) => reaches(billionths(percent)),
                WorkloadTest::Arrivals(rate) => meets(scaled(sum, rate), expected(rate)),
                WorkloadTest::MissedGoal(kind) => {
                    let goal = &self.rules.workloads()[id].goals[index];
                    match (kind, goal.target) {
                        (MissedGoal::Response, Target::Response { percent, .. }) => {
                            100 * u128::from(BILLION) * sum
                                < u128::from(billionths(percent)) * second
                        }
                        (MissedGoal::Throughput, Target::Throughput(rate)) => {
                            scaled(sum, rate) < expected(rate)
                                && scaled(second, rate) > expected(rate)
                                && goal.applies(self.moment.clock, self.moment.environment)
                        }
                        _ => false,
                    }
                }
            },
        }
    }

    /// Measures the completions in time and all completions for a response goal, and completions
    /// and arrivals for a throughput goal.
    fn measure_goals(&self, id: WorkloadId, kind: MissedGoal) -> Option<Vec<Measure>> {
        let tally = &self.workloads[id].tally;
        let measures = tally.by_goal.iter().map(|&(in_time, judged)| {
            let [first, second] = match kind {
                MissedGoal::Response => [in_time, judged],
                MissedGoal::Throughput => [tally.completions, tally.arrivals],
            };
            Some([self.per_interval(first)?, self.per_interval(second)?])
        });
        measures.collect()
    }

    fn per_interval(&self, count: u64) -> Option<u64> {
        count.saturating_mul(BILLION).checked_div(self.moment.tallied)
    }
}

/// Whether an event's samples go by the workloads' tallies, which each sample empties.
pub(super) fn is_tallied(event: &Event) -> bool {
    matches!(
        event.when,
        Condition::Workload(_, WorkloadTest::Arrivals(_) | WorkloadTest::MissedGoal(_))
    )
}

fn billionths(percent: f64) -> u64 {
    (percent * BILLION as f64) as u64
}

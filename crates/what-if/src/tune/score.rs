//! How good a ruleset is in one trial, and which of two is better.

use std::time::Duration;

use ampgate_dbql::{Outcome, Record};
use foldhash::HashMap;
use jiff::civil::DateTime;

use crate::summary::{Tally, workload_of};
use crate::words;

/// Distances from the goals are ranked in steps of this size, so that noise never pays for a larger change.
const STEP: f64 = 0.01;
/// A goal that lost requests put out of reach counts as missed by this factor.
const FARTHEST: f64 = 1e4;

/// What a search asks of a ruleset beyond its goals. Both are fractions.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Tolerances {
    /// How far under its goal's time a workload should be. Room beyond that is not worth a larger change.
    pub margin: f64,
    /// How much of a workload's work may be put off, compared with the starting ruleset.
    pub postponed: f64,
}

impl Default for Tolerances {
    fn default() -> Self {
        Self { margin: 0.1, postponed: 0.1 }
    }
}

/// Shortcomings, in order of weight. Each is zero at best.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(super) struct Score {
    /// The parts of workloads that are dropped or postponed beyond what is allowed.
    pub work_lost: f64,
    /// How far goals are missed.
    pub missed: f64,
    /// How far goals are from the margin.
    pub margin_shortfall: f64,
    /// The largest ratio of a response to its goal.
    pub nearest: f64,
}

/// Less is better: shirked, missed, thin, the size of the change, and nearest.
pub(super) type Rank = [u64; 5];

impl Score {
    pub(super) fn worst(self, other: Self) -> Self {
        Self {
            work_lost: self.work_lost.max(other.work_lost),
            missed: self.missed.max(other.missed),
            margin_shortfall: self.margin_shortfall.max(other.margin_shortfall),
            nearest: self.nearest.max(other.nearest),
        }
    }

    pub(super) fn passes(self) -> bool {
        self.work_lost == 0.0 && self.missed == 0.0
    }

    pub(super) fn is_comfortable(self) -> bool {
        self.passes() && self.margin_shortfall == 0.0
    }

    pub(super) fn rank(self, change: u64) -> Rank {
        let steps = |distance: f64| (distance / STEP).ceil() as u64;
        [
            steps(self.work_lost),
            steps(self.missed),
            steps(self.margin_shortfall),
            change,
            (self.nearest * 1e6) as u64,
        ]
    }
}

/// When each workload's requests were answered, in order.
#[derive(Debug)]
pub(super) struct Completions(HashMap<String, Vec<Duration>>);

impl Completions {
    pub(super) fn of(records: &[Record], start: DateTime) -> Self {
        let mut times: HashMap<&str, Vec<Duration>> = HashMap::default();
        for record in records.iter().filter(|record| record.outcome == Outcome::Completed) {
            let end = record.start.duration_since(start).unsigned_abs() + record.response.or_zero();
            times.entry(workload_of(record)).or_default().push(end);
        }
        times.values_mut().for_each(|times| times.sort_unstable());
        Self(times.into_iter().map(|(name, times)| (name.to_owned(), times)).collect())
    }

    fn times(&self, workload: &str) -> &[Duration] {
        self.0.get(workload).map_or(&[], Vec::as_slice)
    }
}

/// How the starting ruleset did in a trial. No candidate may do less of the work.
#[derive(Debug)]
pub(super) struct Baseline {
    pub tallies: Vec<Tally>,
    pub completions: Completions,
    /// The length of the run.
    pub span: Duration,
}

/// How a candidate did in a trial.
#[derive(Debug, Clone)]
pub(super) struct Scorecard {
    pub tallies: Vec<Tally>,
    pub score: Score,
    /// The first way in which it shirks, as a phrase with the candidate as its subject.
    pub loses_work: Option<String>,
}

impl Baseline {
    pub(super) fn judge(
        &self,
        tallies: Vec<Tally>,
        completions: &Completions,
        stalled: bool,
        standards: Tolerances,
    ) -> Scorecard {
        let mut score = Score { missed: f64::from(u8::from(stalled)), ..Score::default() };
        for goal in tallies.iter().filter_map(|tally| tally.goal) {
            let ratio =
                (goal.achieved_response / goal.response.max(f64::MIN_POSITIVE)).min(FARTHEST);
            if !goal.met {
                // The percentage still gives a direction where the ratio is at its cap.
                score.missed += ratio.ln().max(f64::EPSILON)
                    + (goal.percent - goal.achieved_percent).max(0.0) / 100.0;
            }
            score.margin_shortfall += (ratio.min(1.0) - (1.0 - standards.margin)).max(0.0);
            score.nearest = score.nearest.max(ratio);
        }
        let dropped = tallies.iter().filter_map(|tally| self.dropped(tally));
        let postponed =
            self.tallies.iter().filter_map(|before| self.postponed(before, completions, standards));
        let faults: Vec<_> = dropped.chain(postponed).collect();
        score.work_lost = faults.iter().fold(0.0, |sum, (excess, _)| sum + excess);
        Scorecard {
            tallies,
            score,
            loses_work: faults.into_iter().next().map(|(_, phrase)| phrase),
        }
    }

    fn dropped(&self, after: &Tally) -> Option<(f64, String)> {
        let before = self.tallies.iter().find(|before| before.name == after.name);
        let lost = before.map_or(0.0, |before| before.lost() as f64);
        let requests = after.requests as f64;
        // Sessions that are served sooner send more, and those requests meet the same filters and exceptions. Their
        // number varies by chance, within about two standard deviations.
        let more_sent = (requests - before.map_or(0.0, |before| before.requests as f64)).max(0.0);
        let expected = more_sent * lost / (requests - more_sent).max(1.0);
        let excess = after.lost() as f64 - lost - expected - 2.0 * expected.sqrt();
        (excess > 0.0).then(|| {
            let (lost, after_lost) =
                (words::count(lost as u64), words::counted(after.lost(), "request"));
            (
                excess / requests,
                format!(
                    "loses {after_lost} of {} where the starting ruleset loses {lost}",
                    after.name
                ),
            )
        })
    }

    /// Counts completions and not responses, because a session that is held sends nothing: one slow answer can hide
    /// hours of work that was put off.
    fn postponed(
        &self,
        before: &Tally,
        completions: &Completions,
        standards: Tolerances,
    ) -> Option<(f64, String)> {
        let (grace, allowed) = match before.goal {
            Some(goal) => (
                Duration::from_secs_f64(goal.response),
                standards.postponed.max(1.0 - goal.percent / 100.0),
            ),
            None => (self.span.mul_f64(standards.postponed), standards.postponed),
        };
        let behind = furthest_behind(
            self.completions.times(&before.name),
            completions.times(&before.name),
            grace,
        );
        let part = behind as f64 / before.requests.max(1) as f64;
        (part > allowed + 1e-9).then(|| {
            let (part_shown, grace) = (words::percent(100.0 * part), words::duration(grace));
            (
                part - allowed,
                format!("puts off {part_shown} of {} by more than {grace}", before.name),
            )
        })
    }
}

/// The most by which the count of `after`, given `grace` longer, ever trails the count of `before`.
fn furthest_behind(before: &[Duration], after: &[Duration], grace: Duration) -> usize {
    let behind = |(index, &time): (usize, &Duration)| {
        (index + 1).saturating_sub(after.partition_point(|&end| end <= time + grace))
    };
    before.iter().enumerate().map(behind).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case::the_same(&[1, 2, 3, 4], 0, 0)]
    #[case::late_within_the_grace(&[3, 4, 5, 6], 2, 0)]
    #[case::late_beyond_it(&[3, 4, 5, 6], 1, 1)]
    #[case::held_and_then_caught_up(&[4, 4, 4, 4], 0, 3)]
    #[case::never_sent(&[1], 100, 3)]
    fn behind_one_a_second(#[case] after: &[u64], #[case] grace: u64, #[case] behind: usize) {
        let times =
            |seconds: &[u64]| seconds.iter().copied().map(Duration::from_secs).collect::<Vec<_>>();
        assert_eq!(
            furthest_behind(&times(&[1, 2, 3, 4]), &times(after), Duration::from_secs(grace)),
            behind
        );
    }
}

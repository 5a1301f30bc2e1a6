//! Scores a ruleset in one trial, and says which of two scores is better.

use itertools::Itertools;

use super::measure::Measured;
use super::space::Change;
use super::work_loss::{WorkLoss, losses};
use crate::summary::{GoalResult, Tally};

/// Distances are ranked in steps of this size, so that noise never pays for a larger change.
const STEP: f64 = 0.01;
/// A goal that is out of reach because requests were lost counts as missed by this factor.
const FARTHEST: f64 = 1e4;

/// A ruleset's shortcomings, with the weightiest first. Each is zero at best.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Score {
    /// The fractions of workloads that are dropped or postponed beyond what is allowed.
    pub work_lost: f64,
    pub missed: f64,
    margin_shortfall: f64,
    /// For each goal of each workload in turn, the part of what it allows that was used.
    ratios: Vec<f64>,
    /// The fraction that each goal should have to spare.
    margin: f64,
}

/// A score together with the change that it takes. Less is better.
pub(super) type Rank = [u64; 6];

impl Score {
    /// Scores a ruleset that loses no work.
    pub(super) fn new(ratios: Vec<f64>, margin: f64) -> Self {
        let over = ratios.iter().filter(|&&ratio| ratio > 1.0);
        Self {
            work_lost: 0.0,
            missed: over.map(|ratio| ratio.ln().max(f64::EPSILON)).sum(),
            margin_shortfall: ratios.iter().map(|it| (it.min(1.0) - (1.0 - margin)).max(0.0)).sum(),
            ratios,
            margin,
        }
    }

    /// Scores values that make no valid ruleset, which is worse than any that is valid.
    pub(super) fn of_no_ruleset() -> Self {
        Self { work_lost: f64::INFINITY, missed: f64::INFINITY, ..Self::default() }
    }

    /// Returns the worst of each figure in the scores of one ruleset.
    pub(super) fn worst(scores: &[Self]) -> Self {
        let most = |figure: &dyn Fn(&Self) -> f64| scores.iter().map(figure).fold(0.0, f64::max);
        let goals = scores.first().map_or(0, |score| score.ratios.len());
        Self {
            work_lost: most(&|score| score.work_lost),
            missed: most(&|score| score.missed),
            margin_shortfall: most(&|score| score.margin_shortfall),
            ratios: (0..goals).map(|goal| most(&|score| score.ratio(goal))).collect(),
            margin: most(&|score| score.margin),
        }
    }

    /// Returns the index of the score that ranks last.
    pub(super) fn hardest(scores: &[Self]) -> usize {
        scores.iter().position_max_by_key(|score| score.rank(Change::default())).unwrap_or(0)
    }

    pub(super) fn ratio(&self, goal: usize) -> f64 {
        self.ratios.get(goal).copied().unwrap_or(FARTHEST)
    }

    /// Returns the largest ratio.
    pub(super) fn nearest(&self) -> f64 {
        self.ratios.iter().copied().fold(0.0, f64::max)
    }

    /// Returns the goals that are missed, with the worst first.
    pub(super) fn missed_goals(&self) -> impl ExactSizeIterator<Item = usize> + use<> {
        let missed = self.ratios.iter().positions(|&ratio| ratio > 1.0);
        missed.sorted_by(|&a, &b| self.ratios[b].total_cmp(&self.ratios[a]))
    }

    pub(super) fn passes(&self) -> bool {
        self.work_lost == 0.0 && self.missed == 0.0
    }

    pub(super) fn has_margin(&self) -> bool {
        self.passes() && self.margin_shortfall == 0.0
    }

    /// Returns whether this exact score keeps what the `sketched` one promised.
    pub(super) fn bears_out(&self, sketched: &Self) -> bool {
        let promises = |score: &Self| [score.work_lost == 0.0, score.passes(), score.has_margin()];
        promises(self) >= promises(sketched)
    }

    pub(super) fn has_margin_in(&self, goal: usize) -> bool {
        self.ratio(goal) <= 1.0 - self.margin
    }

    /// Returns whether more work is lost than `before`, or some goal is missed by more.
    pub(super) fn harms(&self, before: &Self) -> bool {
        let is_worse = |goal| {
            let was = before.ratio(goal);
            was <= 1.0 || self.ratio(goal) > was * (1.0 + self.margin.max(STEP))
        };
        self.work_lost > before.work_lost || self.missed_goals().any(is_worse)
    }

    /// Compares two scores without regard to the changes that they take.
    pub(super) fn is_better_than(&self, other: &Self) -> bool {
        self.rank(Change::default())[..4] < other.rank(Change::default())[..4]
    }

    pub(super) fn rank(&self, Change { count, size }: Change) -> Rank {
        let steps = |distance: f64| (distance / STEP).ceil() as u64;
        let [lost, missed, shortfall] =
            [self.work_lost, self.missed, self.margin_shortfall].map(steps);
        [lost, missed, count, shortfall, size, (self.nearest() * 1e6) as u64]
    }
}

/// What was simulated for a scorecard. The greater is the more exact.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Detail {
    /// The [sketch](super::sketch) of a log.
    Sketch,
    /// The whole log or scenario.
    Exact,
}

/// How a ruleset did in a trial, compared with the starting ruleset.
#[derive(Debug)]
pub(super) struct Scorecard {
    pub run: Measured,
    pub detail: Detail,
    /// The fractions of workloads that it drops or postpones beyond what is allowed.
    work_lost: f64,
    /// The first way in which it loses work.
    pub loss: Option<WorkLoss>,
}

impl Scorecard {
    /// Holds a run against that of the starting ruleset in the same detail, which is `None` if it
    /// is that run. The last two arguments are those of [`losses`].
    pub(super) fn new(
        start: Option<&Measured>,
        mut run: Measured,
        detail: Detail,
        tolerance: f64,
        reclassifies: bool,
    ) -> Self {
        let Some(start) = start else { return Self { run, detail, work_lost: 0.0, loss: None } };
        let losses = losses(start, &run, tolerance, reclassifies);
        // Only the starting ruleset's times are needed again.
        run.ends.clear();
        let work_lost = losses.iter().map(|(excess, _)| excess).sum();
        Self { run, detail, work_lost, loss: losses.into_iter().next().map(|(_, how)| how) }
    }

    /// Scores the run. `wanted` gives the ratio that a goal must achieve, from the goal's index. It
    /// should have the fraction `margin` of that to spare.
    pub(super) fn score(&self, margin: f64, wanted: impl Fn(usize) -> f64) -> Score {
        let goals = goals(&self.run.tallies).map(|(_, goal)| goal).collect_vec();
        let ratio = |goal| (self.ratio(goal) / wanted(goal).max(f64::MIN_POSITIVE)).min(FARTHEST);
        let mut score = Score::new((0..goals.len()).map(ratio).collect(), margin);
        // The percentage still gives a direction where the ratio is at its cap.
        let short =
            |index: usize| (goals[index].percent() - goals[index].achieved_percent).max(0.0);
        score.missed += score.missed_goals().map(short).sum::<f64>() / 100.0;
        score.missed += f64::from(self.run.stalled);
        Score { work_lost: self.work_lost, ..score }
    }

    /// Returns the ratio of the goal that has this index.
    pub(super) fn ratio(&self, goal: usize) -> f64 {
        self.run.ratios.get(goal).copied().unwrap_or(0.0)
    }
}

/// Returns each goal with its workload, in the order of a score.
pub(super) fn goals(tallies: &[Tally]) -> impl Iterator<Item = (&Tally, &GoalResult)> {
    tallies.iter().flat_map(|tally| tally.goals.iter().map(move |goal| (tally, goal)))
}

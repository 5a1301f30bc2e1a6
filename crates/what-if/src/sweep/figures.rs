//! One configuration's figures over several seeds.

use serde::Serialize;

use super::mean_with_ci::MeanWithCi;
use crate::summary::Tally;

/// The figures of one workload over the runs of one configuration. Times are in seconds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkloadFigures {
    /// The workload's name.
    pub name: String,
    /// How many requests arrived.
    pub requests: MeanWithCi,
    /// How many were rejected, aborted or left unfinished.
    pub lost: MeanWithCi,
    /// How many completed in an hour.
    pub per_hour: MeanWithCi,
    /// The mean time in the delay queue, over all requests.
    pub delay: MeanWithCi,
    /// The mean response of the completed requests, or infinite if none. Read it beside `lost`.
    pub mean: MeanWithCi,
    /// The 95th percentile of response, in which a lost request counts as infinite.
    pub p95: MeanWithCi,
    /// The change in `mean` from the reference configuration, taken seed by seed. It is `None` for
    /// the reference itself, and where the mean fell but more requests were lost.
    pub change: Option<MeanWithCi>,
    /// The workload's goal and its results.
    pub goal: Option<GoalFigures>,
}

/// A goal and its results over several runs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GoalFigures {
    /// The goal asks for an answer within this many seconds.
    pub response: f64,
    /// The goal applies to this percentage of the requests.
    pub percent: f64,
    /// The percentage that was answered in time.
    pub achieved_percent: MeanWithCi,
    /// The time within which `percent` of the requests were answered.
    pub achieved_response: MeanWithCi,
    /// How many runs met the goal.
    pub runs_met: usize,
    /// Whether every run met the goal.
    pub met: bool,
}

/// The tallies of each run of a configuration, in order of seed.
pub(crate) type Runs<'a> = [&'a [Tally]];

impl WorkloadFigures {
    /// Returns the figures of each workload in `names`.
    pub(crate) fn all(names: &[String], runs: &Runs, reference: Option<&Runs>) -> Vec<Self> {
        names.iter().map(|name| Self::new(name, runs, reference)).collect()
    }

    fn new(name: &str, runs: &Runs, reference: Option<&Runs>) -> Self {
        let own = |runs: &Runs| -> Vec<Tally> {
            let found = runs.iter().map(|run| run.iter().find(|tally| tally.name == name));
            found.map(|tally| tally.cloned().unwrap_or_default()).collect()
        };
        let tallies = own(runs);
        let counts = |figure: fn(&Tally) -> f64| MeanWithCi::new(tallies.iter().map(figure));
        // A run without a request has no times, so it must not count as a time of zero.
        let times = |figure: fn(&Tally) -> f64| {
            MeanWithCi::new(tallies.iter().filter(|tally| tally.requests > 0).map(figure))
        };
        let goals: Vec<_> =
            tallies.iter().filter_map(|tally| Some((tally.goal?, tally.requests))).collect();
        let tested = || goals.iter().filter(|(_, requests)| *requests > 0).map(|(goal, _)| goal);
        let runs_met = goals.iter().filter(|(goal, _)| goal.met).count();
        Self {
            name: name.to_owned(),
            requests: counts(|tally| tally.requests as f64),
            lost: counts(|tally| tally.lost() as f64),
            per_hour: counts(|tally| tally.per_hour),
            delay: times(|tally| tally.delay.mean),
            mean: times(completed_mean),
            p95: times(|tally| tally.response.p95),
            change: reference.and_then(|reference| paired_change(&own(reference), &tallies)),
            goal: goals.first().map(|(goal, _)| GoalFigures {
                response: goal.response,
                percent: goal.percent,
                achieved_percent: MeanWithCi::new(tested().map(|goal| goal.achieved_percent)),
                achieved_response: MeanWithCi::new(tested().map(|goal| goal.achieved_response)),
                runs_met,
                met: runs_met == goals.len(),
            }),
        }
    }
}

/// Returns the name of every workload in any of the runs, in order of first occurrence.
pub(crate) fn workload_names<'a>(runs: impl IntoIterator<Item = &'a [Tally]>) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    let firsts = runs.into_iter().flatten().filter(|tally| seen.insert(&tally.name));
    firsts.map(|tally| tally.name.clone()).collect()
}

fn completed_mean(tally: &Tally) -> f64 {
    if tally.completed > 0 { tally.completed_mean } else { f64::INFINITY }
}

fn paired_change(before: &[Tally], after: &[Tally]) -> Option<MeanWithCi> {
    let pairs = before.iter().zip(after).filter(|(old, new)| old.requests > 0 && new.requests > 0);
    let mut changes = pairs.map(|(old, new)| completed_mean(new) - completed_mean(old)).peekable();
    changes.peek()?;
    let change = MeanWithCi::new(changes);
    let lost = |tallies: &[Tally]| {
        tallies.iter().map(|tally| tally.lost() as f64 / tally.requests.max(1) as f64).sum::<f64>()
    };
    let is_false_gain = change.mean < 0.0 && lost(after) > lost(before);
    (change.mean.is_finite() && !is_false_gain).then_some(change)
}

//! One configuration's figures over several seeds.

use serde::Serialize;

use super::MeanWithCi;
use crate::summary::Tally;

/// One workload over the runs of one configuration. Times are in seconds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkloadFigures {
    /// Its name.
    pub name: String,
    /// How many requests arrived.
    pub requests: MeanWithCi,
    /// How many were rejected, aborted or left unfinished.
    pub lost: MeanWithCi,
    /// Completions an hour.
    pub per_hour: MeanWithCi,
    /// The mean time in the delay queue.
    pub delay: MeanWithCi,
    /// The mean response of the requests that completed: read it beside `lost`. Infinite if none of them did.
    pub mean: MeanWithCi,
    /// The 95th percentile of response, in which a lost request counts as infinite.
    pub p95: MeanWithCi,
    /// `mean` less that of the reference configuration, seed by seed. `None` for the reference itself, and where
    /// dropped work would look like a gain: the mean fell, but more requests were lost.
    pub change: Option<MeanWithCi>,
    /// Its goal and how it fared.
    pub goal: Option<GoalFigures>,
}

/// A goal over several runs.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct GoalFigures {
    /// The goal: an answer within this many seconds...
    pub response: f64,
    /// ...for this percentage of the requests.
    pub percent: f64,
    /// The percentage that was answered in time.
    pub achieved_percent: MeanWithCi,
    /// The time within which `percent` of the requests were answered.
    pub achieved_response: MeanWithCi,
    /// In how many runs it held.
    pub runs_met: usize,
    /// Whether it held in all.
    pub met: bool,
}

/// The tallies of each run of a configuration, in order of seed.
pub(crate) type Runs<'a> = [&'a [Tally]];

impl WorkloadFigures {
    /// The figures of each of `names`.
    pub(crate) fn all(names: &[String], runs: &Runs, reference: Option<&Runs>) -> Vec<Self> {
        names.iter().map(|name| Self::of(name, runs, reference)).collect()
    }

    fn of(name: &str, runs: &Runs, reference: Option<&Runs>) -> Self {
        let absent = Tally::default();
        let own = |runs: &Runs| -> Vec<Tally> {
            runs.iter()
                .map(|run| run.iter().find(|tally| tally.name == name).unwrap_or(&absent).clone())
                .collect()
        };
        let tallies = own(runs);
        let counts = |figure: fn(&Tally) -> f64| MeanWithCi::of(tallies.iter().map(figure));
        // A run without a request has no times, which is not a time of zero.
        let times = |figure: fn(&Tally) -> f64| {
            MeanWithCi::of(tallies.iter().filter(|tally| tally.requests > 0).map(figure))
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
                achieved_percent: MeanWithCi::of(tested().map(|goal| goal.achieved_percent)),
                achieved_response: MeanWithCi::of(tested().map(|goal| goal.achieved_response)),
                runs_met,
                met: runs_met == goals.len(),
            }),
        }
    }
}

/// The workloads of any of the runs, in order of first occurrence.
pub(crate) fn workload_names<'a>(runs: impl IntoIterator<Item = &'a [Tally]>) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    runs.into_iter()
        .flatten()
        .filter(|tally| seen.insert(&tally.name))
        .map(|tally| tally.name.clone())
        .collect()
}

fn completed_mean(tally: &Tally) -> f64 {
    if tally.completed > 0 { tally.completed_mean } else { f64::INFINITY }
}

fn paired_change(before: &[Tally], after: &[Tally]) -> Option<MeanWithCi> {
    let pairs = || {
        before.iter().zip(after).filter(|(before, after)| before.requests > 0 && after.requests > 0)
    };
    pairs().next()?;
    let change = MeanWithCi::of(
        pairs().map(|(before, after)| completed_mean(after) - completed_mean(before)),
    );
    let lost = |tallies: &[Tally]| {
        tallies.iter().map(|tally| tally.lost() as f64 / tally.requests.max(1) as f64).sum::<f64>()
    };
    (change.mean.is_finite() && (change.mean >= 0.0 || lost(after) <= lost(before)))
        .then_some(change)
}

//! A sweep's result.

use serde::Serialize;

use super::figures::workload_names;
use super::setting::label;
use super::{Axis, MeanWithCi, Plan, Setting, Value, WorkloadFigures};
use crate::{Summary, words};

/// A workload is said to get less done when it completes less than this part of its most at the same load.
const FULL_THROUGHPUT: f64 = 0.9;
/// The most configurations that a sentence names.
const MOST_NAMED: usize = 5;

/// What a sweep found. Times are in seconds, and each figure is a mean over the seeds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    /// What was varied.
    pub axes: Vec<Axis>,
    /// Every configuration ran once with each of these.
    pub seeds: Vec<u64>,
    /// Every combination of the axes' values. The last axis changes fastest.
    pub points: Vec<Point>,
    /// The index of the point that changes are measured from: the present configuration, or else the first.
    pub reference: usize,
    /// The answer, in sentences.
    pub findings: Vec<String>,
    /// What the figures rest on, in sentences.
    pub caveats: Vec<String>,
}

/// One configuration.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// A value for each axis.
    pub values: Vec<Value>,
    /// The same in words: `Adhoc=4 nodes=2`.
    pub label: String,
    /// Whether it is the configuration that the input has now.
    pub present: bool,
    /// Whether every goal held, and nothing stalled, in every run.
    pub goals_met: bool,
    /// In how many runs nothing could move again.
    pub stalls: usize,
    /// The most AWTs in use on the worst AMP.
    pub peak_awts: MeanWithCi,
    /// How many AWTs new and spawned work can take. `None` if no step ran on an AMP.
    pub exhaustion_point: Option<u16>,
    /// How much of all cores' time was used.
    pub cpu_percent: MeanWithCi,
    /// The workloads that complete under 90% as many requests as at their best point with the same load.
    pub less_done: Vec<String>,
    /// The same workloads in the same order at every point.
    pub workloads: Vec<WorkloadFigures>,
}

impl Sweep {
    /// `summaries` has every run of `plan`, in order.
    pub(super) fn of(plan: Plan, summaries: &[Summary]) -> Self {
        let by_point: Vec<_> = summaries.chunks(plan.seeds.len()).collect();
        let names = workload_names(summaries.iter().map(|summary| &summary.workloads[..]));
        let values = |point: usize| -> Vec<_> {
            plan.settings(point).into_iter().map(|(_, value)| value).collect()
        };
        let reference =
            (0..by_point.len()).find(|&point| values(point) == plan.present).unwrap_or(0);
        let tallies = |point: usize| -> Vec<_> {
            by_point[point].iter().map(|summary| &summary.workloads[..]).collect()
        };
        let reference_tallies = tallies(reference);
        let point = |(index, runs): (usize, &&[Summary])| {
            let stalls = runs.iter().filter(|run| !run.stall.is_empty()).count();
            Point {
                values: values(index),
                label: label(plan.settings(index)),
                present: values(index) == plan.present,
                goals_met: stalls == 0
                    && runs.iter().all(|run| run.missed_goals().next().is_none()),
                stalls,
                peak_awts: MeanWithCi::of(
                    runs.iter()
                        .map(|run| run.awts.as_ref().map_or(0.0, |awts| awts.most_in_use.into())),
                ),
                exhaustion_point: runs
                    .iter()
                    .find_map(|run| Some(run.awts.as_ref()?.exhaustion_point)),
                cpu_percent: MeanWithCi::of(runs.iter().map(|run| run.cpu_percent)),
                less_done: Vec::new(),
                workloads: WorkloadFigures::all(
                    &names,
                    &tallies(index),
                    (index != reference).then_some(&reference_tallies),
                ),
            }
        };
        let points = by_point.iter().enumerate().map(point).collect();
        let mut sweep = Self {
            axes: plan.axes,
            seeds: plan.seeds,
            points,
            reference,
            findings: Vec::new(),
            caveats: plan.caveats,
        };
        sweep.mark_less_done();
        sweep.findings =
            sweep.goal_findings().into_iter().chain(sweep.trouble_findings()).collect();
        sweep
    }

    /// The workloads' names, in the order that every point has them.
    pub fn workloads(&self) -> impl Iterator<Item = &str> {
        self.points[self.reference].workloads.iter().map(|workload| &*workload.name)
    }

    /// Whether any workload has a goal.
    pub fn has_goals(&self) -> bool {
        self.points[self.reference].workloads.iter().any(|workload| workload.goal.is_some())
    }

    fn mark_less_done(&mut self) {
        let scale = self.axes.iter().position(|axis| axis.setting == Setting::Scale);
        let done = |figures: &WorkloadFigures| figures.requests.mean - figures.lost.mean;
        let load = |point: &Point| scale.map(|axis| point.values[axis].number().to_bits());
        for workload in 0..self.workloads().count() {
            let mut most = foldhash::HashMap::<_, f64>::default();
            for point in &self.points {
                let most = most.entry(load(point)).or_default();
                *most = most.max(done(&point.workloads[workload]));
            }
            for point in &mut self.points {
                let figures = &point.workloads[workload];
                if done(figures) < FULL_THROUGHPUT * most[&load(point)] {
                    point.less_done.push(figures.name.clone());
                }
            }
        }
    }

    fn goal_findings(&self) -> Vec<String> {
        if !self.has_goals() {
            return vec!["No workload has a goal, so no configuration is judged.".into()];
        }
        let every_seed = if self.seeds.len() > 1 { " on every seed" } else { "" };
        let mut findings = Vec::new();
        findings.extend(
            self.at(|point| point.goals_met && point.less_done.is_empty())
                .map(|at| format!("Every goal is met{every_seed} {at}.")),
        );
        findings.extend(self.at(|point| point.goals_met && !point.less_done.is_empty()).map(
            |at| format!("Every goal is met{every_seed}, but some workload gets less done, {at}."),
        ));
        if findings.is_empty() {
            findings.push(format!("No configuration meets every goal{every_seed}."));
            for (index, name) in self.workloads().enumerate() {
                let goal = |point: &Point| point.workloads[index].goal;
                if goal(&self.points[0]).is_some() {
                    let at = self.at(|point| goal(point).is_some_and(|goal| goal.met));
                    findings.push(format!(
                        "{name} meets its goal {}.",
                        at.as_deref().unwrap_or("in none")
                    ));
                }
            }
        } else if let Some(present) =
            self.points.iter().find(|point| point.present && !point.goals_met)
        {
            findings.push(format!("The present configuration, {}, does not.", present.label));
        }
        findings
    }

    fn trouble_findings(&self) -> impl Iterator<Item = String> {
        let stalls = self.at(|point| point.stalls > 0).map(|at| format!("The run stalls {at}."));
        let is_exhausted = |point: &Point| {
            point.exhaustion_point.is_some_and(|most| point.peak_awts.mean >= most.into())
        };
        stalls.into_iter().chain(
            self.at(is_exhausted).map(|at| format!("AWT use reaches the exhaustion point {at}.")),
        )
    }

    /// `in 2 of 9 configurations: A=1; A=2`, if `test` holds anywhere.
    fn at(&self, test: impl Fn(&Point) -> bool) -> Option<String> {
        let labels: Vec<_> =
            self.points.iter().filter(|point| test(point)).map(|point| &*point.label).collect();
        let all = words::counted(self.points.len() as u64, "configuration");
        match labels.len() {
            0 => None,
            count if count == self.points.len() => Some("in every configuration".into()),
            count @ ..=MOST_NAMED => Some(format!("in {count} of {all}: {}", labels.join("; "))),
            count => Some(format!(
                "in {} of {all}, such as {}",
                words::count(count as u64),
                labels[..MOST_NAMED].join("; ")
            )),
        }
    }
}

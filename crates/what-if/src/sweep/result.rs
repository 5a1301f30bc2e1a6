//! The result of a sweep, and its conclusions.

use std::fmt;

use itertools::Itertools;
use serde::Serialize;

use super::figures::{MeanWithCi, WorkloadFigures, workload_names};
use super::grid::Plan;
use super::setting::{Axis, Setting, Value, label};
use super::subject::Caveat;
use crate::Summary;
use crate::summary::Tally;

/// What a sweep found. Times are in seconds, and each figure is a mean over the seeds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sweep {
    /// The settings that were varied, with their values.
    pub axes: Vec<Axis>,
    /// Every configuration ran once on each of these seeds.
    pub seeds: Vec<u64>,
    /// Every combination of the axes' values. The last axis changes fastest.
    pub points: Vec<Point>,
    /// Changes are measured from the point at this index: the present one, or else the first.
    pub reference: usize,
    /// The conclusions, with the main one first. They are not serialized.
    #[serde(skip)]
    pub findings: Vec<Finding>,
    /// The assumptions behind the figures. They are not serialized.
    #[serde(skip)]
    pub caveats: Vec<Caveat>,
}

/// One configuration of a sweep, with its figures.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Point {
    /// Its value on each axis.
    pub values: Vec<Value>,
    /// The same values as text, such as `Adhoc=4 nodes=2`.
    pub label: String,
    /// Whether the subject has this configuration now.
    pub present: bool,
    /// Whether every run met every goal and did not stall.
    pub goals_met: bool,
    /// How many of its runs stalled.
    pub stalls: usize,
    /// The most AWTs in use on the worst AMP.
    pub peak_awts: MeanWithCi,
    /// How many AWTs new and spawned work can take, or `None` if no step ran on an AMP.
    pub exhaustion_point: Option<u16>,
    /// The percentage of all cores' time that was used.
    pub cpu_percent: MeanWithCi,
    /// The workloads that complete too few requests here: see [`Self::LESS_DONE_BELOW`].
    pub less_done: Vec<String>,
    /// The figures of each workload. Every point lists the same workloads in the same order.
    pub workloads: Vec<WorkloadFigures>,
}

impl Point {
    /// A workload gets less done where it completes under this fraction of the requests that it
    /// completes at its best point with the same load. How long the run takes does not matter.
    pub const LESS_DONE_BELOW: f64 = 0.9;
}

impl Sweep {
    /// Sums up `summaries`, which has every run of `grid` in order.
    pub(super) fn new(grid: Plan, summaries: &[Summary]) -> Self {
        let by_point: Vec<_> = summaries.chunks(grid.seeds.len()).collect();
        let names = workload_names(tallies(summaries));
        let values = |index| Vec::from_iter(grid.settings(index).iter().map(|&(_, value)| value));
        let present = (0..by_point.len()).find(|&index| values(index) == grid.present);
        let reference = present.unwrap_or(0);
        let reference_tallies = tallies(by_point[reference]);
        let mut points = Vec::new();
        for (index, runs) in by_point.into_iter().enumerate() {
            let stalls = runs.iter().filter(|run| !run.stall.is_empty()).count();
            let awts = || runs.iter().map(|run| run.awts.as_ref());
            let peaks = awts().map(|awts| awts.map_or(0.0, |awts| awts.most_in_use.into()));
            let before = (index != reference).then_some(&reference_tallies[..]);
            points.push(Point {
                values: values(index),
                label: label(grid.settings(index)),
                present: present == Some(index),
                goals_met: stalls == 0 && runs.iter().all(|run| run.missed_goals().count() == 0),
                stalls,
                peak_awts: MeanWithCi::new(peaks),
                exhaustion_point: awts().flatten().next().map(|awts| awts.exhaustion_point),
                cpu_percent: MeanWithCi::new(runs.iter().map(|run| run.cpu_percent)),
                less_done: Vec::new(),
                workloads: WorkloadFigures::all(&names, &tallies(runs), before),
            });
        }
        let Plan { axes, seeds, mut caveats, notes, .. } = grid;
        caveats.extend(notes.into_iter().map(Caveat::Note));
        let mut sweep = Self { axes, seeds, points, reference, findings: Vec::new(), caveats };
        sweep.mark_less_done();
        sweep.findings = sweep.conclude();
        sweep
    }

    /// Returns the workloads of the reference point. Every point has them in this order.
    pub fn workloads(&self) -> &[WorkloadFigures] {
        &self.points[self.reference].workloads
    }

    fn mark_less_done(&mut self) {
        let scale = self.axes.iter().position(|axis| axis.setting == Setting::Scale);
        let load = |point: &Point| scale.map(|axis| point.values[axis].number().to_bits());
        let completed = |figures: &WorkloadFigures| figures.requests.mean - figures.lost.mean;
        for index in 0..self.workloads().len() {
            let all = self.points.iter().map(|at| (load(at), completed(&at.workloads[index])));
            let most = all.into_grouping_map().fold(0.0, |most: f64, _, done| most.max(done));
            for point in &mut self.points {
                let figures = &point.workloads[index];
                if completed(figures) < Point::LESS_DONE_BELOW * most[&load(point)] {
                    point.less_done.push(figures.name.clone());
                }
            }
        }
    }

    fn conclude(&self) -> Vec<Finding> {
        let select = |test: &dyn Fn(&Point) -> bool| {
            let labels = self.points.iter().filter(|at| test(at)).map(|at| at.label.clone());
            let (out_of, seeds) = (self.points.len(), self.seeds.len());
            Configurations { labels: labels.collect(), out_of, seeds }
        };
        let any = |test: fn(&Point) -> bool| Some(select(&test)).filter(|at| !at.labels.is_empty());
        let mut findings = Vec::new();
        if self.workloads().iter().all(|workload| workload.goal.is_none()) {
            findings.push(Finding::NoGoals);
        } else if self.points.iter().any(|point| point.goals_met) {
            let in_full = any(|point| point.goals_met && point.less_done.is_empty());
            findings.extend(in_full.map(Finding::GoalsMet));
            let with_less = any(|point| point.goals_met && !point.less_done.is_empty());
            findings.extend(with_less.map(Finding::GoalsMetWithLessDone));
            let present = self.points.iter().find(|point| point.present && !point.goals_met);
            findings.extend(present.map(|point| Finding::PresentMissesGoal(point.label.clone())));
        } else {
            findings.push(Finding::GoalsMet(select(&|_| false)));
            for (index, workload) in self.workloads().iter().enumerate() {
                if workload.goal.is_some() {
                    let met = select(&|at| at.workloads[index].goal.is_some_and(|goal| goal.met));
                    findings.push(Finding::WorkloadMeetsGoal(workload.name.clone(), met));
                }
            }
        }
        findings.extend(any(|point| point.stalls > 0).map(Finding::Stalls));
        let exhausted =
            any(|at| at.exhaustion_point.is_some_and(|most| at.peak_awts.mean >= most.into()));
        findings.extend(exhausted.map(Finding::AwtsExhausted));
        findings
    }
}

fn tallies(summaries: &[Summary]) -> Vec<&[Tally]> {
    summaries.iter().map(|summary| &summary.workloads[..]).collect()
}

const MOST_NAMED: usize = 5;

/// One conclusion of a sweep. It displays as a sentence, and compares equal to that sentence.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Finding {
    /// No workload has a goal.
    NoGoals,
    /// These configurations, of which there may be none, meet every goal.
    GoalsMet(Configurations),
    /// These configurations meet every goal, but some workload gets less done in each.
    GoalsMetWithLessDone(Configurations),
    /// No configuration meets every goal, but the named workload meets its own in these.
    WorkloadMeetsGoal(String, Configurations),
    /// The present configuration, which has this label, misses a goal that others meet.
    PresentMissesGoal(String),
    /// These configurations stall on at least one seed.
    Stalls(Configurations),
    /// In these configurations the mean peak of AWTs in use reaches the exhaustion point.
    AwtsExhausted(Configurations),
}

/// The configurations to which a finding applies.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Configurations {
    /// Their labels, in the sweep's order.
    pub labels: Vec<String>,
    /// How many configurations the sweep has.
    pub out_of: usize,
    /// On how many seeds each of them ran.
    pub seeds: usize,
}

impl fmt::Display for Finding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let seeds = |at: &Configurations| if at.seeds > 1 { " on every seed" } else { "" };
        match self {
            Self::NoGoals => write!(f, "No workload has a goal, so no configuration is judged."),
            Self::GoalsMet(at) if at.labels.is_empty() => {
                write!(f, "No configuration meets every goal{}.", seeds(at))
            }
            Self::GoalsMet(at) => write!(f, "Every goal is met{} {at}.", seeds(at)),
            Self::GoalsMetWithLessDone(at) => {
                write!(f, "Every goal is met{}, but some workload gets less done, {at}.", seeds(at))
            }
            Self::WorkloadMeetsGoal(name, at) => write!(f, "{name} meets its goal {at}."),
            Self::PresentMissesGoal(label) => {
                write!(f, "The present configuration, {label}, does not meet every goal.")
            }
            Self::Stalls(at) => write!(f, "The run stalls {at}."),
            Self::AwtsExhausted(at) => write!(f, "AWT use reaches the exhaustion point {at}."),
        }
    }
}

impl PartialEq<&str> for Finding {
    fn eq(&self, sentence: &&str) -> bool {
        self.to_string().as_str() == *sentence
    }
}

/// Writes a phrase such as `in 2 of 9 configurations: A=1; A=2`.
impl fmt::Display for Configurations {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (count, all) = (self.labels.len(), self.out_of);
        let named = self.labels[..count.min(MOST_NAMED)].join("; ");
        match count {
            0 => write!(f, "in no configuration"),
            _ if count == all => write!(f, "in every configuration"),
            1..=MOST_NAMED => write!(f, "in {count} of {all} configurations: {named}"),
            _ => write!(f, "in {count} of {all} configurations, such as {named}"),
        }
    }
}

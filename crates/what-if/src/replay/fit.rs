//! Finding from a log what it does not state: how much CPU and I/O its requests could get, and their priorities.
//!
//! True hold does not depend on how busy the system was. If the model has too much CPU, or ranks a workload too high,
//! the time that it leaves unexplained rises and falls with the load. So the best model is the one under which the
//! unexplained times of each kind of request scatter least.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use ampgate::ruleset::{DEFAULT_WORKLOAD, Level, Priority};
use ampgate_classify::fold;
use ampgate_sim_driver::Options;
use ampgate_sim_driver::model::{Amps, Request, System};
use rayon::prelude::*;

use super::row::Row;
use super::trial::{self, Model, Observation, Trial};
use super::workloads::PrioritySource;
use super::{ReplayError, inference};

/// The fit looks at this many consecutive requests, in the log's busiest stretch...
const SAMPLE: RangeInclusive<usize> = 300..=3000;
/// ...as many as have about this many steps, each counted once for every node that it runs on.
const NODE_STEPS: usize = 300_000;
/// Contention below this part of the requests' time is none.
const LEAST_CONTENTION: f64 = 0.02;
/// A kind with fewer requests in the sample says nothing.
const FEWEST_OF_A_KIND: usize = 10;
/// A change must make the log this much likelier, in natural logarithms, or it is put down to chance.
const SIGNIFICANT: f64 = 8.0;
/// Scatter below this many seconds a request is the rounding of timestamps.
const LEAST_SCATTER: f64 = 1e-3;
/// The priorities of this many workloads are fitted: those with the most run time.
const MOST_WORKLOADS: usize = 8;
/// Each narrows a range to 62%.
const NARROWINGS: usize = 10;

const PRIORITIES: [Priority; 5] = [
    Priority::Tactical,
    Priority::Timeshare(Level::Top),
    Priority::Timeshare(Level::High),
    Priority::Timeshare(Level::Medium),
    Priority::Timeshare(Level::Low),
];

/// What a node may have had. An empty range leaves the model's value as it is.
#[derive(Debug, Clone, Default)]
pub(super) struct FitRanges {
    /// The cores that requests had the use of.
    pub cores: Range<f64>,
    pub io_per_node: Range<f64>,
}

type Setter = fn(&System, f64) -> System;

enum FitParameter<'a> {
    Hardware(&'a Range<f64>, Setter),
    /// Of the logged workload at this place.
    Priority(usize),
}

/// A model, and how well it explains the sample.
#[derive(Debug)]
struct ScoredModel {
    model: Model,
    /// The negative log-likelihood of the unexplained times, as Laplace noise.
    misfit: f64,
    /// Whether requests got in each other's way. If not, the sample says nothing of priorities or of a full node.
    is_contended: bool,
}

/// The busiest stretch of a log.
#[derive(Debug)]
pub(super) struct Sample<'a> {
    trial: Trial<'a>,
    /// The rows whose whole run lies in the stretch, in order. The others only provide contention.
    judged: Vec<u32>,
    /// The places of the logged workloads that have enough of those, the most run time first.
    workloads: Vec<usize>,
}

impl<'a> Sample<'a> {
    pub(super) fn new(requests: &[Request], rows: &'a [Row], model: &Model) -> Self {
        let size = sample_size(requests, &model.system);
        let first = busiest(requests, rows, size);
        let from = requests[first].at;
        let until = requests.get(first + size).map_or(Duration::MAX, |next| next.at);
        let running = |index: usize| trial::running(&requests[index], &rows[index]);
        let overlaps =
            |index| running(index).is_some_and(|run| run.start < until && run.end >= from);
        let within =
            |index: &usize| running(*index).is_some_and(|run| run.start >= from && run.end < until);
        let judged: Vec<usize> = (0..rows.len()).filter(within).collect();

        let mut totals = vec![(Duration::ZERO, 0); model.workloads.all.len()];
        for row in judged.iter().map(|&index| &rows[index]) {
            if let Some((time, count)) = row.ran_in.map(|index| &mut totals[index as usize]) {
                (*time, *count) = (*time + row.run_time().unwrap_or_default(), *count + 1);
            }
        }
        let mut largest: Vec<usize> =
            (0..totals.len()).filter(|&index| totals[index].1 >= FEWEST_OF_A_KIND).collect();
        largest.sort_by_key(|&index| std::cmp::Reverse(totals[index]));
        Self {
            trial: Trial::new(requests, rows, model, overlaps),
            judged: judged.into_iter().map(|index| index as u32).collect(),
            workloads: largest,
        }
    }

    /// Improves what is `open` and the priorities that are guesses, as far as the log bears it out.
    pub(super) fn improve(
        &self,
        model: Model,
        open: &FitRanges,
        options: &Options,
    ) -> Result<Model, ReplayError> {
        let guessed =
            self.workloads.iter().filter(|&&index| model.workloads.all[index].evidence.is_guess());
        // A lone workload has the same share at any priority.
        let guessed = guessed.take(if model.workloads.all.len() > 1 { MOST_WORKLOADS } else { 0 });
        let hardware =
            |range, set| (!Range::is_empty(range)).then_some(FitParameter::Hardware(range, set));
        // Cores come last: under wrong priorities, a system with no contention at all would fit best.
        let unknowns: Vec<_> = (hardware(&open.io_per_node, with_io as Setter).into_iter())
            .chain(guessed.map(|&index| FitParameter::Priority(index)))
            .chain(hardware(&open.cores, with_cores))
            .collect();
        if self.judged.len() < FEWEST_OF_A_KIND || unknowns.is_empty() {
            return Ok(model);
        }
        let mut best = self.judge(model)?;
        // Each choice depends on the others, so go round again until none has changed, but not for ever.
        let mut settled = 0;
        for unknown in unknowns.iter().cycle().take(2 * unknowns.len()) {
            let tried = match *unknown {
                FitParameter::Hardware(range, set) => {
                    Some(self.best_within(&best.model, range, set)?)
                }
                FitParameter::Priority(_) if !best.is_contended => None,
                FitParameter::Priority(index) => {
                    Some(self.best_priority(&best.model, index, options)?)
                }
            };
            match tried.filter(|tried| tried.beats(&best)) {
                Some(better) => (best, settled) = (better, 1),
                None => settled += 1,
            }
            if settled == unknowns.len() {
                break;
            }
        }
        Ok(best.model)
    }

    fn best_priority(
        &self,
        model: &Model,
        index: usize,
        options: &Options,
    ) -> Result<ScoredModel, ReplayError> {
        let workload = &model.workloads.all[index];
        // Demoted requests go to the default workload, so it cannot be tactical.
        let possible = |priority| {
            priority != Priority::Tactical || fold(&workload.name) != fold(DEFAULT_WORKLOAD)
        };
        let others = PRIORITIES
            .par_iter()
            .with_min_len(
                options.threads.map_or(1, |threads| PRIORITIES.len().div_ceil(threads.get())),
            )
            .filter(|&&priority| priority != workload.priority && possible(priority));
        let judged = others.map(|&priority| {
            let mut model = model.clone();
            let workload = &mut model.workloads.all[index];
            (workload.priority, workload.evidence) = (priority, PrioritySource::Fitted);
            self.judge(model)
        });
        let judged: Vec<_> = judged.collect::<Result<_, _>>()?;
        Ok(judged
            .into_iter()
            .min_by(|a, b| a.misfit.total_cmp(&b.misfit))
            .expect("there are other priorities"))
    }

    /// A golden-section search. Near saturation a percent matters, so it runs over logarithms.
    fn best_within(
        &self,
        model: &Model,
        range: &Range<f64>,
        set: Setter,
    ) -> Result<ScoredModel, ReplayError> {
        const SMALLER_PART: f64 = 0.381_966;
        let judge = |logarithm: f64| {
            self.judge(Model { system: set(&model.system, logarithm.exp()), ..model.clone() })
        };
        let (mut near, mut far) = (range.start.ln(), range.end.ln());
        let mut point = near + SMALLER_PART * (far - near);
        let mut best = judge(point)?;
        for _ in 0..NARROWINGS {
            let next = point + SMALLER_PART * (far - point);
            match judge(next)? {
                judged if judged.misfit < best.misfit => {
                    (near, point, best) = (point, next, judged)
                }
                _ => (near, far) = (next, near),
            }
        }
        Ok(best)
    }

    fn judge(&self, model: Model) -> Result<ScoredModel, ReplayError> {
        let mut seen = self.trial.run(&model, &Options::LEAN)?;
        seen.retain(|seen| self.judged.binary_search(&seen.row).is_ok());
        seen.sort_by_key(|seen| seen.kind);
        let kinds =
            seen.chunk_by(|a, b| a.kind == b.kind).filter(|kind| kind.len() >= FEWEST_OF_A_KIND);
        let misfit =
            kinds.map(|kind| kind.len() as f64 * scatter(kind).max(LEAST_SCATTER).ln()).sum();
        let sum = |of: fn(&Observation) -> f64| seen.iter().map(of).sum::<f64>();
        let is_contended = sum(|seen| seen.contention) > LEAST_CONTENTION * sum(|seen| seen.alone);
        Ok(ScoredModel { model, misfit, is_contended })
    }
}

impl ScoredModel {
    fn beats(&self, other: &Self) -> bool {
        (self.is_contended || other.is_contended) && self.misfit < other.misfit - SIGNIFICANT
    }
}

fn with_cores(system: &System, cores: f64) -> System {
    let cores_per_node = system.cores_per_node.max(cores.ceil() as u32);
    let usable_cpu = (1000.0 * cores / f64::from(cores_per_node)).ceil() / 1000.0;
    System { cores_per_node, usable_cpu, ..system.clone() }
}

fn with_io(system: &System, rate: f64) -> System {
    System { io_per_node: inference::round_up(rate), ..system.clone() }
}

/// The mean distance of the unexplained times from their straight line against size, since hold may grow with size.
fn scatter(kind: &[Observation]) -> f64 {
    let mean =
        |of: &dyn Fn(&Observation) -> f64| kind.iter().map(of).sum::<f64>() / kind.len() as f64;
    let (size, time) = (mean(&|seen| seen.alone), mean(&|seen| seen.unexplained));
    let variance = mean(&|seen| (seen.alone - size).powi(2)).max(1e-12);
    let slope = mean(&|seen| (seen.alone - size) * (seen.unexplained - time)) / variance;
    mean(&|seen| (seen.unexplained - time - slope * (seen.alone - size)).abs())
}

fn sample_size(requests: &[Request], system: &System) -> usize {
    let stages = requests.iter().flat_map(|request| &request.job.stages);
    let steps =
        stages.flat_map(|stage| stage.steps.iter().map(|step| (step.amps, stage.times as usize)));
    let node_steps: usize = steps
        .map(|(amps, times)| times * if amps == Amps::All { system.nodes as usize } else { 1 })
        .sum();
    (NODE_STEPS * requests.len() / node_steps.max(1)).clamp(*SAMPLE.start(), *SAMPLE.end())
}

/// The place of the first of the `size` consecutive requests that bring the most CPU a second.
fn busiest(requests: &[Request], rows: &[Row], size: usize) -> usize {
    let rate = |&first: &usize| {
        let cpu: f64 =
            rows[first..first + size].iter().map(|row| row.cpu.or_zero().as_secs_f64()).sum();
        cpu / (1.0 + (requests[first + size - 1].at - requests[first].at).as_secs_f64())
    };
    let firsts = (0..(rows.len() + 1).saturating_sub(size)).step_by(size / 4);
    firsts.max_by(|a, b| rate(a).total_cmp(&rate(b))).unwrap_or(0)
}

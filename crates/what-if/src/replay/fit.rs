//! Finding from a log what it does not state: how much CPU its requests could get, and their priorities.
//!
//! True hold does not depend on how busy the system was. If the model has too much CPU, or ranks a workload too high,
//! the time that it leaves unexplained rises and falls with the load. So the best model is the one under which the
//! unexplained times of each kind of request scatter least.

use std::ops::RangeInclusive;
use std::time::Duration;

use ampgate::ruleset::{DEFAULT_WORKLOAD, Level, Priority};
use ampgate_classify::fold;
use ampgate_sim_driver::Options;
use ampgate_sim_driver::model::{Request, System};
use rayon::prelude::*;

use super::ReplayError;
use super::row::Row;
use super::trial::{self, Observation, Trial};
use super::workloads::{Evidence, LoggedWorkloads};

/// The fit looks at this many consecutive requests, in the log's busiest stretch.
const SAMPLE: usize = 3000;
/// A kind with fewer requests in the sample says nothing.
const FEWEST_OF_A_KIND: usize = 10;
/// A change must make the log this much likelier, in natural logarithms, or it is put down to chance.
const SIGNIFICANT: f64 = 8.0;
/// Scatter below this many seconds a request is the rounding of timestamps.
const LEAST_SCATTER: f64 = 1e-3;
/// The priorities of this many workloads are fitted: those with the most run time.
const MOST_WORKLOADS: usize = 8;
/// Each narrows the range of cores to 62%.
const NARROWINGS: usize = 10;

const PRIORITIES: [Priority; 5] = [
    Priority::Tactical,
    Priority::Timeshare(Level::Top),
    Priority::Timeshare(Level::High),
    Priority::Timeshare(Level::Medium),
    Priority::Timeshare(Level::Low),
];

/// What is being fitted.
#[derive(Debug, Clone)]
pub(super) struct Model {
    pub system: System,
    pub workloads: LoggedWorkloads,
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
    pub(super) fn new(requests: &[Request], rows: &'a [Row], workloads: &LoggedWorkloads) -> Self {
        let first = busiest(requests, rows);
        let from = requests[first].at;
        let until = requests.get(first + SAMPLE).map_or(Duration::MAX, |next| next.at);
        let running = |place: usize| trial::running(&requests[place], &rows[place]);
        let overlaps =
            |place| running(place).is_some_and(|run| run.start < until && run.end >= from);
        let within =
            |place: &usize| running(*place).is_some_and(|run| run.start >= from && run.end < until);
        let judged: Vec<usize> = (0..rows.len()).filter(within).collect();

        let mut totals = vec![(Duration::ZERO, 0); workloads.all.len()];
        for row in judged.iter().map(|&place| &rows[place]) {
            if let Some((time, count)) = row.ran_in.map(|place| &mut totals[place as usize]) {
                (*time, *count) = (*time + row.run_time().unwrap_or_default(), *count + 1);
            }
        }
        let mut largest: Vec<usize> =
            (0..totals.len()).filter(|&place| totals[place].1 >= FEWEST_OF_A_KIND).collect();
        largest.sort_by_key(|&place| std::cmp::Reverse(totals[place]));
        Self {
            trial: Trial::new(requests, rows, workloads, overlaps),
            judged: judged.into_iter().map(|place| place as u32).collect(),
            workloads: largest,
        }
    }

    /// Improves the priorities that are guesses, and the cores a node within `cores`, as far as the log bears it out.
    pub(super) fn improve(
        &self,
        model: Model,
        cores: RangeInclusive<f64>,
    ) -> Result<Model, ReplayError> {
        if self.judged.len() < FEWEST_OF_A_KIND {
            return Ok(model);
        }
        let mut best = self.judge(model)?;
        // One workload's best priority depends on the others', so a second round can still gain.
        for _ in 0..2 {
            let before = best.0;
            let guessed = self
                .workloads
                .iter()
                .filter(|&&place| best.1.workloads.all[place].evidence.is_guess());
            for place in guessed.take(MOST_WORKLOADS).copied().collect::<Vec<_>>() {
                best = better(self.best_priority(&best.1, place)?, best);
            }
            if best.0 == before {
                break;
            }
        }
        if cores.start() < cores.end() {
            best = better(self.best_cores(&best.1, cores)?, best);
        }
        Ok(best.1)
    }

    fn best_priority(&self, model: &Model, place: usize) -> Result<(f64, Model), ReplayError> {
        let workload = &model.workloads.all[place];
        // Demoted requests go to the default workload, so it cannot be tactical.
        let possible = |priority| {
            priority != Priority::Tactical || fold(&workload.name) != fold(DEFAULT_WORKLOAD)
        };
        let others = PRIORITIES
            .par_iter()
            .filter(|&&priority| priority != workload.priority && possible(priority));
        let judged = others.map(|&priority| {
            let mut model = model.clone();
            let workload = &mut model.workloads.all[place];
            (workload.priority, workload.evidence) = (priority, Evidence::Fitted);
            self.judge(model)
        });
        let judged: Vec<_> = judged.collect::<Result<_, _>>()?;
        Ok(judged
            .into_iter()
            .min_by(|a, b| a.0.total_cmp(&b.0))
            .expect("there are other priorities"))
    }

    /// A golden-section search. Near saturation a percent matters, so it runs over logarithms.
    fn best_cores(
        &self,
        model: &Model,
        cores: RangeInclusive<f64>,
    ) -> Result<(f64, Model), ReplayError> {
        const SMALLER_PART: f64 = 0.381_966;
        let judge = |log_cores: f64| {
            let cores = log_cores.exp();
            let cores_per_node = model.system.cores_per_node.max(cores.ceil() as u32);
            let usable_cpu = (1000.0 * cores / f64::from(cores_per_node)).ceil() / 1000.0;
            self.judge(Model {
                system: System { cores_per_node, usable_cpu, ..model.system.clone() },
                ..model.clone()
            })
        };
        let (mut near, mut far) = (cores.start().ln(), cores.end().ln());
        let mut point = near + SMALLER_PART * (far - near);
        let mut best = judge(point)?;
        for _ in 0..NARROWINGS {
            let next = point + SMALLER_PART * (far - point);
            match judge(next)? {
                judged if judged.0 < best.0 => (near, point, best) = (point, next, judged),
                _ => (near, far) = (next, near),
            }
        }
        Ok(best)
    }

    /// The model with its misfit: the negative log-likelihood of the unexplained times, as Laplace noise.
    fn judge(&self, model: Model) -> Result<(f64, Model), ReplayError> {
        let mut seen = self.trial.run(&model.system, model.workloads.rules()?, &Options::LEAN)?;
        seen.retain(|seen| self.judged.binary_search(&seen.row).is_ok());
        seen.sort_by_key(|seen| seen.kind);
        let kinds =
            seen.chunk_by(|a, b| a.kind == b.kind).filter(|kind| kind.len() >= FEWEST_OF_A_KIND);
        let misfit =
            kinds.map(|kind| kind.len() as f64 * scatter(kind).max(LEAST_SCATTER).ln()).sum();
        Ok((misfit, model))
    }
}

fn better(new: (f64, Model), old: (f64, Model)) -> (f64, Model) {
    if new.0 < old.0 - SIGNIFICANT { new } else { old }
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

/// The place of the first of the [`SAMPLE`] consecutive requests that bring the most CPU a second.
fn busiest(requests: &[Request], rows: &[Row]) -> usize {
    let rate = |&first: &usize| {
        let cpu: f64 =
            rows[first..first + SAMPLE].iter().map(|row| row.cpu.or_zero().as_secs_f64()).sum();
        cpu / (1.0 + (requests[first + SAMPLE - 1].at - requests[first].at).as_secs_f64())
    };
    let firsts = (0..(rows.len() + 1).saturating_sub(SAMPLE)).step_by(SAMPLE / 4);
    firsts.max_by(|a, b| rate(a).total_cmp(&rate(b))).unwrap_or(0)
}

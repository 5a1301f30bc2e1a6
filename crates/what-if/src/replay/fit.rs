//! Fitting what a log does not state: the CPU and I/O available to its requests, and priorities.
//!
//! Time that a request really spent on something other than CPU and I/O does not depend on how busy
//! the system was. If the model has too much CPU, or ranks a workload too high, the time that it
//! leaves unexplained rises and falls with the load. So the best model is the one under which the
//! unexplained times of each kind of request scatter least.

use std::cmp::Reverse;
use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use ampgate::ruleset::{DEFAULT_WORKLOAD, Level, Priority};
use ampgate_classify::fold;
use ampgate_sim_driver::Options;
use ampgate_sim_driver::model::{Amps, Requests, Step, System};
use itertools::Itertools;
use rayon::prelude::*;

use super::Watcher;
use super::error::Result;
use super::inference::{self, CapacityFloor};
use super::requests::LoggedRequests;
use super::residuals::Line;
use super::row::Row;
use super::settings::Settings;
use super::trial::{Model, Observation, Trial};
use super::workloads::PrioritySource;
use crate::packed::Packed;

/// The fit looks at this many consecutive requests, from the log's busiest period.
const SAMPLE: RangeInclusive<usize> = 300..=3000;
/// Within that range, the sample has about this many steps, counting each once for every node.
const NODE_STEPS: usize = 300_000;
/// Contention counts only if it adds more than this fraction to the requests' time.
const LEAST_CONTENTION: f64 = 0.02;
const FEWEST_OF_A_KIND: usize = 10;
/// A change is accepted only if it raises the log-likelihood by this much. Less could be chance.
const SIGNIFICANT: f64 = 8.0;
/// Scatter below this many seconds a request is only the rounding of timestamps.
const LEAST_SCATTER: f64 = 1e-3;
/// The fit finds the priorities of this many workloads, taking those with the most run time.
const MOST_WORKLOADS: usize = 8;
/// The search of a range takes this many steps, and each step narrows the range to 62%.
const NARROWINGS: usize = 10;
/// The fit gives requests at least this fraction of a given system's cores.
const LEAST_USABLE_CPU: f64 = 0.5;
/// The fit gives an inferred system at most this many times the I/O rate that the log proves.
const MOST_SPARE_IO: f64 = 32.0;

const PRIORITIES: [Priority; 5] = [
    Priority::Tactical,
    Priority::Timeshare(Level::Top),
    Priority::Timeshare(Level::High),
    Priority::Timeshare(Level::Medium),
    Priority::Timeshare(Level::Low),
];

/// A setting of the model that the log does not state.
enum Unknown {
    /// A figure of the hardware: the range in which it lies, and how to set it.
    Hardware(Range<f64>, Setter),
    /// The priority of the logged workload with this index.
    Priority(usize),
    /// Whether the partitions, limits and decay of the rules to try were in force.
    Division,
}

/// The best of the models that were tried for one unknown.
type Tried = Result<Option<ScoredModel>>;
type Setter = fn(&System, f64) -> System;

struct ScoredModel {
    model: Model,
    /// The negative log-likelihood of the unexplained times, taken as Laplace noise.
    misfit: f64,
    /// Whether requests slowed each other. If not, the sample cannot show priorities or capacity.
    is_contended: bool,
}

/// The busiest period of a log.
struct Sample<'a> {
    requests: Requests,
    rows: &'a Packed<Row>,
    trial: Trial,
    /// The rows whose whole run lies in the period, in order. The others only provide contention.
    judged: Vec<u32>,
    /// The indexes of the logged workloads that have enough judged rows, by falling run time.
    workloads: Vec<usize>,
}

/// Improves the model's hardware and its guessed priorities, as far as the log supports a change.
pub(super) fn improve(model: Model, all: &LoggedRequests, settings: &Settings) -> Result<Model> {
    let sample = Sample::new(all.requests.list(), &all.rows, &model);
    let unknowns = sample.unknowns(&model, all.assumptions.floor, settings);
    if sample.judged.len() < FEWEST_OF_A_KIND || unknowns.is_empty() {
        return Ok(model);
    }
    let mut best = sample.judge(model)?;
    // Each choice depends on the others, so go round until none has changed, but at most twice.
    let mut settled = 0;
    for unknown in unknowns.iter().cycle().take(2 * unknowns.len()) {
        let tried = match unknown {
            Unknown::Hardware(range, set) => sample.best_within(&best.model, range, *set)?,
            Unknown::Division => {
                let divides_resources = !best.model.divides_resources;
                Some(sample.judge(Model { divides_resources, ..best.model.clone() })?)
            }
            Unknown::Priority(_) if !best.is_contended => None,
            Unknown::Priority(index) => sample.best_priority(&best.model, *index, settings)?,
        };
        if let Some(better) = tried
            && (better.is_contended || best.is_contended)
            && better.misfit < best.misfit - SIGNIFICANT
        {
            best = better;
            settled = 0;
        }
        settled += 1;
        if settled == unknowns.len() {
            break;
        }
    }
    Ok(best.model)
}

impl<'a> Sample<'a> {
    fn new(requests: Requests, rows: &'a Packed<Row>, model: &Model) -> Self {
        let size = sample_size(&requests, &model.system);
        let first = busiest(rows, size);
        let from = rows.get(first).at;
        let until =
            if first + size < rows.len() { rows.get(first + size).at } else { Duration::MAX };
        let overlaps =
            |row: &Row| row.running().is_some_and(|it| it.start < until && it.end >= from);
        let within = |row: &Row| row.running().is_some_and(|it| it.start >= from && it.end < until);
        let judged: Vec<usize> = rows.iter().positions(|row| within(&row)).collect();

        let mut totals = vec![(Duration::ZERO, 0); model.workloads.all.len()];
        for row in judged.iter().map(|&index| rows.get(index)) {
            if let Some((time, count)) =
                row.workloads.map(|pair| &mut totals[model.workloads.in_trial(pair)])
            {
                *time += row.run_time().unwrap_or_default();
                *count += 1;
            }
        }
        let workloads = (0..totals.len()).filter(|&index| totals[index].1 >= FEWEST_OF_A_KIND);
        Self {
            trial: Trial::new(&requests, rows, model, overlaps),
            requests,
            rows,
            judged: judged.into_iter().map(|index| index as u32).collect(),
            workloads: workloads.sorted_by_key(|&index| Reverse(totals[index])).collect(),
        }
    }

    /// Lists what is to be fitted. A given system is a ceiling on the CPU, and an inferred system
    /// is a floor under both the CPU and the I/O rate.
    fn unknowns(&self, model: &Model, floor: CapacityFloor, settings: &Settings) -> Vec<Unknown> {
        let Model { system, workloads, .. } = model;
        let is_inferred = settings.system.is_none();
        let mut unknowns = Vec::new();
        if is_inferred && floor.io > 0.0 {
            let range = system.io_per_node..system.io_per_node * MOST_SPARE_IO;
            unknowns.push(Unknown::Hardware(range, with_io));
        }
        if settings.logged_rules.is_none() && model.can_divide_resources() {
            unknowns.push(Unknown::Division);
        }
        // A lone workload gets the same CPU at any priority.
        if workloads.all.len() > 1 {
            let guessed = self.workloads.iter().filter(|&&at| workloads.all[at].source.is_guess());
            unknowns.extend(guessed.take(MOST_WORKLOADS).copied().map(Unknown::Priority));
        }
        // Cores come last, because under wrong priorities a system with no contention fits best.
        let cores = f64::from(system.cores_per_node);
        let least = floor.cores.max(LEAST_USABLE_CPU * cores);
        let most =
            (2 * system.cores_per_node).clamp(system.amps_per_node, System::MAX_CORES_PER_NODE);
        let most = if is_inferred { f64::from(most) } else { cores };
        if settings.usable_cpu.is_none() && system.usable_cpu == 1.0 && least < most {
            unknowns.push(Unknown::Hardware(least..most, with_cores));
        }
        unknowns
    }

    fn best_priority(&self, model: &Model, index: usize, settings: &Settings) -> Tried {
        let workload = &model.workloads.all[index];
        // Demoted requests go to the default workload, so the fit does not make that one tactical.
        let is_default = fold(&workload.name) == fold(DEFAULT_WORKLOAD);
        let threads = settings.options.threads;
        let others = PRIORITIES
            .par_iter()
            .with_min_len(threads.map_or(1, |threads| PRIORITIES.len().div_ceil(threads.get())))
            .filter(|&&other| other != workload.priority)
            .filter(|&&other| !(is_default && other == Priority::Tactical));
        let judged = others.map(|&priority| {
            let mut model = model.clone();
            model.workloads.all[index].priority = priority;
            model.workloads.all[index].source = PrioritySource::Fitted;
            self.judge(model)
        });
        let judged: Vec<_> = judged.collect::<Result<_>>()?;
        Ok(judged.into_iter().min_by(|a, b| a.misfit.total_cmp(&b.misfit)))
    }

    /// Searches by golden sections, over logarithms, because near saturation every percent matters.
    fn best_within(&self, model: &Model, range: &Range<f64>, set: Setter) -> Tried {
        const SMALLER_SECTION: f64 = 0.381_966;
        let judge = |logarithm: f64| {
            self.judge(Model { system: set(&model.system, logarithm.exp()), ..model.clone() })
        };
        let (mut near, mut far) = (range.start.ln(), range.end.ln());
        let mut point = near + SMALLER_SECTION * (far - near);
        let mut best = judge(point)?;
        for _ in 0..NARROWINGS {
            let next = point + SMALLER_SECTION * (far - point);
            let judged = judge(next)?;
            if judged.misfit < best.misfit {
                near = point;
                point = next;
                best = judged;
            } else {
                far = near;
                near = next;
            }
        }
        Ok(Some(best))
    }

    fn judge(&self, model: Model) -> Result<ScoredModel> {
        let Self { requests, rows, trial, .. } = self;
        let mut seen = trial.run(requests, rows, &model, &Options::LEAN, &Watcher::default())?;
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

fn with_cores(system: &System, cores: f64) -> System {
    let cores_per_node = system.cores_per_node.max(cores.ceil() as u32);
    let usable_cpu = (1000.0 * cores / f64::from(cores_per_node)).ceil() / 1000.0;
    System { cores_per_node, usable_cpu, ..system.clone() }
}

fn with_io(system: &System, rate: f64) -> System {
    System { io_per_node: inference::round_up(rate), ..system.clone() }
}

/// Returns the mean distance of the unexplained times from their regression line against the
/// requests' size. The line allows for residuals that grow with size.
fn scatter(kind: &[Observation]) -> f64 {
    let line = Line::fit(kind, |_| 1.0);
    let distance = |seen: &Observation| (seen.unexplained - line.at(seen)).abs();
    kind.iter().map(distance).sum::<f64>() / kind.len() as f64
}

fn sample_size(requests: &Requests, system: &System) -> usize {
    let nodes = |step: &Step| if step.amps == Amps::All { system.nodes.into() } else { 1.0 };
    let node_steps = requests.jobs().map(|job| job.total(nodes)).sum::<f64>() as usize;
    (NODE_STEPS * requests.len() / node_steps.max(1)).clamp(*SAMPLE.start(), *SAMPLE.end())
}

/// Returns where the `size` consecutive requests begin that bring the most CPU a second.
fn busiest(rows: &Packed<Row>, size: usize) -> usize {
    let cpu: Vec<f64> = rows.iter().map(|row| row.timing.cpu.or_zero().as_secs_f64()).collect();
    let with_rate = |first: usize| {
        let length = rows.get(first + size - 1).at - rows.get(first).at;
        (first, cpu[first..first + size].iter().sum::<f64>() / (1.0 + length.as_secs_f64()))
    };
    let firsts = (0..(rows.len() + 1).saturating_sub(size)).step_by(size / 4);
    firsts.map(with_rate).max_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(first, _)| first)
}

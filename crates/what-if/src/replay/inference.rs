//! The slowest system that could have written a log.

use std::time::Duration;

use ampgate_dbql::Record;
use ampgate_sim_driver::model::System;

use super::demand::{self, Bottleneck, CLOCK_ERROR};
use super::row;

/// A log does not say how its AMPs are divided among nodes. Real nodes have about this many.
const USUAL_AMPS_PER_NODE: std::ops::RangeInclusive<u32> = 8..=48;
/// The part of all run time by which requests, each alone on the inferred system, may overrun their logged times.
/// Without it, one row with a rounded timestamp would set the I/O rate.
const OVERRUN: f64 = 0.001;

/// A system that is at least as fast, in CPU and in I/O, as `records` prove, and little faster.
///
/// The AMPs are those of the widest request. Their division among nodes is a guess.
pub fn infer_system(records: &[Record]) -> System {
    let amps = records.iter().map(least_amps).max().unwrap_or(1).clamp(1, System::MAX_AMPS);
    let one_node = amps.min(System::MAX_AMPS_PER_NODE);
    let amps_per_node = USUAL_AMPS_PER_NODE.rev().find(|each| amps % each == 0).unwrap_or(one_node);
    let mut system =
        System { nodes: amps.div_ceil(amps_per_node), amps_per_node, ..System::default() };

    let proof = CapacityFloor::of(records, &system);
    system.cores_per_node = (proof.cores.ceil() as u32).clamp(1, System::MAX_CORES_PER_NODE);
    let alone = || bottlenecks(records, &system);
    let allowed = OVERRUN * alone().map(|(_, run_time)| run_time).sum::<f64>();

    // In the model a task's messages, CPU and I/O come one after another, and all must fit in the logged time.
    let instant = System { latency: Duration::ZERO, ..system.clone() };
    let messages =
        alone().map(|(most, run_time)| (most.messages, run_time - most.without_io(&instant)));
    let latency =
        Duration::from_micros((1e6 / least_rate(messages, allowed)) as u64).min(system.latency);
    let system = System { latency, ..system.clone() };
    let io = bottlenecks(records, &system)
        .map(|(most, run_time)| (most.node_io, run_time - most.without_io(&system)));
    match least_rate(io, allowed).max(proof.io) {
        0.0 => system,
        rate => System { io_per_node: round_up(rate.clamp(1e6, 1e15)), ..system },
    }
}

/// `system` as a file that `--system` reads. The timers that a log says nothing of are left out.
pub fn system_file(system: &System) -> String {
    let System { nodes, amps_per_node, cores_per_node, awts_per_amp, .. } = system;
    let usable = match system.usable_cpu {
        1.0 => String::new(),
        part => format!("usable_cpu = {:.1}\n", 100.0 * part),
    };
    format!(
        "[system]\nnodes = {nodes}\namps_per_node = {amps_per_node}\ncores_per_node = {cores_per_node}\n{usable}\
         awts_per_amp = {awts_per_amp}\nio_per_node = \"{}MB/s\"\nlatency = \"{}\"\n",
        system.io_per_node / 1e6,
        ampgate::file::TimeSpan(system.latency),
    )
}

/// What each node of a system must have had.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct CapacityFloor {
    pub cores: f64,
    /// Bytes a second.
    pub io: f64,
}

impl CapacityFloor {
    /// The most that one request used in its own time, or that all requests within some period used together.
    pub(super) fn of(records: &[Record], system: &System) -> Self {
        let mut proof = Self::default();
        for (most, run_time) in bottlenecks(records, system) {
            // A request that began and ended on one timestamp may have taken up to a second.
            proof.raise(most.node_cpu, most.node_io, if run_time > 0.0 { run_time } else { 1.0 });
        }
        let Some(origin) = records.iter().map(|record| record.start).min() else { return proof };
        let run = |record: &Record| {
            let arrival = record.start.duration_since(origin).as_secs_f64();
            let (from, until) = (row::first_step(record)?, record.response.get()?);
            let used = (record.cpu.or_zero().as_secs_f64(), record.io_bytes.or_zero() as f64);
            Some((arrival + from.as_secs_f64(), arrival + until.max(from).as_secs_f64(), used))
        };
        let mut runs: Vec<_> = records.iter().filter_map(run).collect();
        runs.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
        let span = runs.iter().map(|run| run.1).fold(0.0, f64::max);
        let nodes = f64::from(system.nodes);
        for width in
            std::iter::successors(Some(1.0), |width| (*width <= span).then_some(width * 2.0))
        {
            for offset in [0.0, 0.5] {
                let mut rest = &runs[..];
                while let Some(&(from, ..)) = rest.first() {
                    let end = ((from / width + offset).floor() + 1.0 - offset) * width;
                    let begun = 1 + rest[1..].iter().take_while(|run| run.0 < end).count();
                    let within = rest[..begun].iter().filter(|run| run.1 <= end);
                    let (cpu, io, until) = within
                        .fold((0.0, 0.0, from), |(cpu, io, until), run| {
                            (cpu + run.2.0, io + run.2.1, run.1.max(until))
                        });
                    proof.raise(cpu / nodes, io / nodes, (until - from).max(1.0));
                    rest = &rest[begun..];
                }
            }
        }
        proof
    }

    fn raise(&mut self, cpu: f64, io: f64, seconds: f64) {
        self.cores = self.cores.max(cpu / (seconds + CLOCK_ERROR));
        self.io = self.io.max(io / (seconds + CLOCK_ERROR));
    }
}

/// The AMPs that a request is logged to have used, or else the fewest that explain its CPU.
fn least_amps(record: &Record) -> u32 {
    record.active_amps.unwrap_or_else(|| {
        let per_amp =
            record.max_amp_cpu.get().or(row::run_time(record)).unwrap_or_default().as_secs_f64();
        if per_amp > 0.0 {
            (record.cpu.or_zero().as_secs_f64() / (per_amp + CLOCK_ERROR)).ceil() as u32
        } else {
            1
        }
    })
}

/// For each request that ran to an end, its bottleneck and its logged seconds.
fn bottlenecks(records: &[Record], system: &System) -> impl Iterator<Item = (Bottleneck, f64)> {
    records.iter().filter_map(|record| {
        let run_time = row::run_time(record)?.as_secs_f64();
        Some((Bottleneck::of(&demand::equal_steps(record, system.amps()), system), run_time))
    })
}

/// The least rate at which some amounts, each with the seconds that it has, overrun by at most `allowed` in sum.
fn least_rate(amounts: impl Iterator<Item = (f64, f64)>, allowed: f64) -> f64 {
    let amounts = amounts.filter(|&(amount, _)| amount > 0.0);
    let mut tightest: Vec<_> =
        amounts.map(|(amount, seconds)| (seconds.max(0.0) / amount, amount)).collect();
    tightest.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    // Whichever of them overrun, their amounts must fit in their seconds and the allowance.
    let sums =
        tightest.iter().scan((0.0, allowed.max(1e-6)), |(total, seconds), (pace, amount)| {
            (*total, *seconds) = (*total + amount, *seconds + pace * amount);
            Some(*total / *seconds)
        });
    sums.fold(0.0, f64::max)
}

/// To three digits, so that the printed system is the one that is used.
pub(super) fn round_up(rate: f64) -> f64 {
    let unit = 10f64.powi(rate.log10().floor() as i32 - 2);
    (rate / unit).ceil() * unit
}

//! The range of each predicted figure, which is meant to hold the truth nine times in ten.
//!
//! A range spans the predictions under every reading of the log. It is then widened by how much the
//! figure moves on slightly slower hardware and with other stand-ins for rejected requests, by how
//! far the baseline misses the log, and by how much the cost of a request varies. Those four count
//! as far as the change touches the workload.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::{Pool, Scheduled};
use foldhash::{HashMap, HashSet};

use super::baseline::Misfit;
use super::fewer_nodes::{FewerNodes, Loads};
use super::log_rows::LogRows;
use super::times::Times;
use super::work::OTHER_DRAWS;
use crate::by_name::ByName;
use crate::packed::Packed;
use crate::summary::{Achieved, Ranges, Summary, Tally};

/// Nine in ten normal errors lie within this many standard deviations.
const NINE_IN_TEN: f64 = 1.645;
/// The same for a deviation that is estimated from [`OTHER_DRAWS`] samples, by Student's t.
const NINE_IN_TEN_BY_DRAWS: f64 = 2.132;
/// Beside other work, the same request costs more or less CPU, because caches are shared. This is
/// the standard deviation of the error that follows, as measured on a real system.
const COST_DEVIATION: f64 = 0.045;
/// Neighbouring requests meet the same load, so the misfits of this many count as one error.
const BLOCK: u64 = 32;
/// A workload is in full doubt once a change moves its requests by this fraction of their time.
/// One that the change does not touch is known from the log.
const FULL_CHANGE: f64 = 0.2;

/// Only ratios are taken from the alternatives, so dropping nodes may add this much load.
const CROWDING: f64 = 0.02;

/// Another way in which the log can be read.
#[derive(Debug)]
pub(super) enum Alternative {
    /// The rows that have a change, at their index, are tied to the others differently.
    Reading { changes: Arc<Packed<Option<Scheduled>>>, pools: Vec<Pool> },
    /// The CPU and the disks are slower by this fraction, and other AMPs are hot where the log does
    /// not name them. Hardware that is faster by as much is taken to do the opposite.
    Slower(f64),
    /// These rejected requests have the demand of other completed ones. Both are given by id.
    StandIns(HashMap<u64, u64>),
}

/// Returns a scenario on as few nodes as can show how its figures move, if that is fewer.
pub(crate) fn on_fewer_nodes(scenario: &Scenario) -> Option<Scenario> {
    let mut spec = scenario.rules.spec().clone();
    let mut loads = Loads::new(&scenario.system);
    scenario.requests.jobs().for_each(|job| loads.add(&job));
    let fewer = FewerNodes::new(&loads, &spec, CROWDING);
    if fewer.nodes == scenario.system.nodes {
        return None;
    }
    fewer.narrow_rules(&mut spec);
    let mut narrow = Scenario { rules: Arc::new(Ruleset::compile(spec).ok()?), ..scenario.clone() };
    narrow.system.nodes = fewer.nodes;
    narrow.requests = Arc::new(scenario.requests.with_jobs(move |_, job| fewer.narrow(job)));
    Some(narrow)
}

/// The predictions from which the ranges follow.
#[derive(Debug, Default)]
pub(super) struct Others<'a> {
    /// The likely reading on the fewer nodes on which the alternatives ran, if they did.
    pub reference: Option<Summary>,
    pub alternatives: Vec<(&'a Alternative, Summary)>,
}

impl Alternative {
    pub(super) fn apply_to(&self, scenario: &Scenario, log: &LogRows) -> Scenario {
        let mut scenario = scenario.clone();
        match self {
            Self::Reading { changes, pools } => {
                let (all, changes) = (scenario.requests.clone(), changes.clone());
                let rows = all.schedule().map(|it| log.index_of(it.id).map(|row| row as u32));
                let rows: Vec<_> = rows.collect();
                scenario.requests = Arc::new(scenario.requests.with_schedule(move |index| {
                    let change = rows[index].and_then(|row| changes.get(row as usize));
                    change.unwrap_or_else(|| all.scheduled(index))
                }));
                scenario.pools.clone_from(pools);
            }
            Self::Slower(fraction) => {
                let system = &mut scenario.system;
                system.usable_cpu = (system.usable_cpu * (1.0 - fraction)).max(0.02);
                system.io_per_node *= 1.0 - fraction;
                scenario.seed = scenario.seed.wrapping_add(1);
            }
            Self::StandIns(draw) => {
                let all = scenario.requests.clone();
                let ids = || all.schedule().map(|request| request.id).zip(0..);
                let drawn: HashSet<u64> = draw.values().copied().collect();
                let indexes: HashMap<_, _> = ids().filter(|(id, _)| drawn.contains(id)).collect();
                let stand_in = |(id, index)| Some((index, *indexes.get(draw.get(&id)?)?));
                let stand_ins: HashMap<usize, usize> = ids().filter_map(stand_in).collect();
                scenario.requests = Arc::new(scenario.requests.with_jobs(move |index, job| {
                    if let Some(&other) = stand_ins.get(&index) {
                        Arc::make_mut(job).stages.clone_from(&all.job(other).stages);
                    }
                }));
            }
        }
        scenario
    }
}

/// How far the baseline misses some requests, and how far a change moves them. Sums are in seconds.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Doubt {
    requests: u64,
    logged: f64,
    /// The sum of the distances from the log to the prediction.
    moved: f64,
    misfit: Misfit,
    /// The baseline's excess over the log in the present block, and its squares in past ones.
    block_excess: f64,
    block_squares: f64,
}

impl Doubt {
    /// Counts a request. A time is `None` if the request did not run there, or is only a copy.
    pub(super) fn add(&mut self, [logged, baseline, predicted]: [Option<Times>; 3]) {
        let response = |times: Option<Times>| times.map_or(0.0, Times::response);
        self.requests += 1;
        self.logged += response(logged);
        self.moved += (response(predicted) - response(logged)).abs();
        let excess = logged.zip(baseline).map_or(0.0, |(log, own)| own.response() - log.response());
        self.misfit.add(excess);
        self.block_excess += excess;
        if self.requests.is_multiple_of(BLOCK) {
            self.block_squares += std::mem::take(&mut self.block_excess).powi(2);
        }
    }

    fn of_logged(&self, seconds: f64) -> f64 {
        if seconds == 0.0 { 0.0 } else { (seconds / self.logged).min(10.0) }
    }

    /// Returns the relative error of a mean that the baseline's misfit suggests.
    fn in_mean(&self) -> f64 {
        let noise = NINE_IN_TEN * (self.block_squares + self.block_excess.powi(2)).sqrt();
        self.of_logged(self.misfit.net.hypot(noise))
    }

    /// Returns the same for a percentile. It rests on the few slow requests beyond it, whose misfit
    /// is about twice the mean.
    fn in_percentile(&self, percent: f64) -> f64 {
        let beyond = (self.requests as f64 * (1.0 - percent / 100.0)).max(1.0);
        self.in_mean().hypot(2.0 * NINE_IN_TEN * self.of_logged(self.misfit.gross) / beyond.sqrt())
    }
}

/// The doubts of each workload, and of all requests together.
#[derive(Debug, Clone, Default)]
pub(super) struct Doubts {
    workloads: ByName<Doubt>,
    total: Doubt,
}

impl Doubts {
    pub(super) fn add(&mut self, workload: &str, times: [Option<Times>; 3]) {
        self.workloads.get_or_insert_with(workload, Doubt::default).add(times);
        self.total.add(times);
    }

    /// Sets every range of a summary.
    pub(super) fn set_ranges(mut self, summary: &mut Summary, others: &Others<'_>) {
        for tally in &mut summary.workloads {
            let name = tally.name.clone();
            let doubt = self.workloads.get_or_insert_with(&name, Doubt::default);
            set_ranges(tally, doubt, others, &|other| other.workload(&name));
        }
        set_ranges(&mut summary.total, &self.total, others, &|other| Some(&other.total));
    }
}

/// Sets a tally's ranges. `same` finds the tally of the same requests in another prediction.
fn set_ranges(
    tally: &mut Tally,
    doubt: &Doubt,
    others: &Others<'_>,
    same: &dyn Fn(&Summary) -> Option<&Tally>,
) {
    let touched = (doubt.of_logged(doubt.moved) / FULL_CHANGE).min(1.0).sqrt();
    let reference = others.reference.as_ref().and_then(same).unwrap_or(tally);
    let in_cost = if tally.cpu > 0.0 { NINE_IN_TEN * COST_DEVIATION } else { 0.0 };
    let range = |figure: &dyn Fn(&Tally) -> f64, mut error: f64| {
        let own = figure(tally);
        let (mut low, mut high) = (own, own);
        for (alternative, other) in &others.alternatives {
            let Some(other) = same(other).map(figure) else { continue };
            let ratio = other / figure(reference);
            match alternative {
                Alternative::Slower(_) if ratio.is_normal() => error = error.hypot(ratio.ln()),
                Alternative::StandIns(_) if ratio.is_normal() => {
                    let share = NINE_IN_TEN_BY_DRAWS / (OTHER_DRAWS as f64).sqrt();
                    error = error.hypot(share * ratio.ln());
                }
                _ => {
                    let other =
                        if ratio.is_normal() && own.is_normal() { own * ratio } else { other };
                    (low, high) = (low.min(other), high.max(other));
                }
            }
        }
        // Independent errors add up as squares. The range still reaches every reading.
        let widened = |bound: f64, direction: f64| match (bound / own).ln() {
            apart if apart.is_finite() => own * (direction * apart.hypot(touched * error)).exp(),
            _ => bound,
        };
        [widened(low, -1.0), widened(high, 1.0)]
    };
    let in_mean = doubt.in_mean().hypot(in_cost);
    let in_percentile = |percent| doubt.in_percentile(percent).hypot(in_cost);
    // The end is as uncertain as the time that the last request took and was pushed back for.
    let pushed = tally.completed_mean + tally.postponed / tally.requests.max(1) as f64;
    let in_end = |after: f64| in_mean * (pushed / after).min(1.0);
    let ranges = Ranges {
        mean: range(&|tally| tally.completed_mean, in_mean),
        p95: range(&|tally| tally.response.p95, in_percentile(95.0)),
        last_end: range(&|tally| tally.last_end, in_end(tally.last_end)),
    };
    let ratios = tally.goals.iter().enumerate().map(|(index, goal)| {
        let error = match goal.achieved {
            Achieved::Response { .. } => in_percentile(goal.percent()),
            Achieved::End { seconds_late, seconds_allowed, .. } => {
                in_end(seconds_allowed + seconds_late)
            }
            Achieved::Throughput { .. } => in_mean,
        };
        let [low, high] = range(&|tally| tally.goals.get(index).map_or(0.0, |it| it.ratio), error);
        // Where a pool falls behind only in bursts, the log cannot tell callers who wait for it
        // from workers who fetch their next task, and who are not kept waiting.
        let alone = goal.without_put_off.map(|alone| alone * (low / goal.ratio));
        [alone.map_or(low, |alone| low.min(alone)), high]
    });
    let ratios: Vec<_> = ratios.collect();
    tally.set_ranges(ranges, &ratios);
}

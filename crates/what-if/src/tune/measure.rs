//! Measures a run as a whole, and in the two halves on which an answer is searched and tested.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use ampgate::ruleset::Target;
use ampgate_dbql::{Event, Outcome, Record};
use ampgate_sim_driver::model::Scheduled;
use ampgate_sim_driver::{Arrival, Observer, Options, Scenario, SimError, check_memory};
use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use super::causes::{Causes, Notes};
use super::score::goals;
use crate::by_name::ByName;
use crate::replay::{Estimate, Witness};
use crate::summary::{Lateness, Tally, Verdict, WorkloadTallies, time_between, workload_of};
use crate::sweep::{Monitor, Subject, simulate};

/// A short run is cut into this many blocks.
const LEAST_BLOCKS: u32 = 8;
/// A run's causes are found for this many goals, which are those that fare worst.
const EXPLAINED_GOALS: usize = 8;
const HOUR: Duration = Duration::from_secs(3600);

/// Blocks of time, which are dealt to the two halves in turn, from the busiest down.
///
/// Both halves therefore get peaks. Dealing by the clock would put a job that runs every two hours
/// wholly in one half.
pub(super) struct Blocks {
    /// The length of a block: an hour, or less for a short run.
    pub length: Duration,
    /// Whether each scheduled request, by its id, is held out. It stays in its half however early
    /// or late it comes to arrive.
    held_out: HashMap<u64, bool>,
    /// Whether the halves change places, because only the held-out one has a miss to mend. The
    /// first run settles this, and it is that of the starting ruleset.
    is_swapped: OnceLock<bool>,
}

impl Blocks {
    pub(super) fn new(scenario: &Scenario) -> Self {
        let arrivals = scenario.requests.schedule().map(|request| request.at);
        let end = arrivals.chain(scenario.streams.iter().filter_map(|stream| stream.until)).max();
        let length =
            end.filter(|end| !end.is_zero()).map_or(HOUR, |end| HOUR.min(end / LEAST_BLOCKS));

        let mut work = BTreeMap::<_, f64>::new();
        for request in scenario.requests.iter() {
            *work.entry(block(request.at, length)).or_default() += request.job.seconds_of_work();
        }
        let busiest = work.into_iter().sorted_by(|a, b| b.1.total_cmp(&a.1));
        let blocks: HashSet<_> = busiest.skip(1).step_by(2).map(|(block, _)| block).collect();
        let half = |request: Scheduled| (request.id, blocks.contains(&block(request.at, length)));
        let held_out = scenario.requests.schedule().map(half).collect();
        Self { length, held_out, is_swapped: OnceLock::new() }
    }

    fn half(&self, request: u64, arrived: Duration) -> Hours {
        // A stream with nothing random is as busy in one block as in the next.
        let of_stream = || block(arrived, self.length) % 2 == 1;
        let is_held_out = self.held_out.get(&request).copied().unwrap_or_else(of_stream);
        if is_held_out { Hours::HeldOut } else { Hours::Searched }
    }
}

fn block(at: Duration, length: Duration) -> u128 {
    at.as_nanos() / length.as_nanos().max(1)
}

/// The hours whose requests are scored. The whole run is simulated in any case, so each hour
/// meets the queue that the one before it left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hours {
    All,
    Searched,
    HeldOut,
}

/// What one ruleset did with the requests of some hours.
#[derive(Debug)]
pub(super) struct Measured {
    pub tallies: Vec<Tally>,
    /// The ratio of each of their goals, in the order of a score.
    pub ratios: Vec<f64>,
    /// The causes of some goals' slow requests, by the same index. Only a whole run has them.
    pub causes: BTreeMap<usize, Causes>,
    /// The times at which each workload's requests completed, in order.
    pub ends: HashMap<Arc<str>, Vec<Duration>>,
    pub length: Duration,
    pub stalled: bool,
    /// What a prediction of the run starts from. Only the whole run of a log has it.
    pub estimate: Option<Estimate>,
}

impl Measured {
    /// Simulates a scenario, and measures the whole run and, if there are blocks, each half.
    pub(super) fn all(
        subject: &Subject,
        scenario: &Scenario,
        blocks: Option<&Blocks>,
        monitor: &dyn Monitor,
    ) -> Result<Vec<(Hours, Self)>, SimError> {
        let part =
            |_| (WorkloadTallies::new(scenario.start, &[&scenario.rules]), ByName::default());
        let notes = Notes::new(&scenario.rules);
        let mut gauge = Gauge { scenario, blocks, parts: std::array::from_fn(part), notes };
        let Some(anchor) = subject.anchor() else {
            let totals = simulate(scenario, &mut gauge, monitor)?;
            return Ok(gauge.finish(totals.end, !totals.stall.is_empty(), None));
        };
        let progress = |progress| monitor.progress(progress);
        let estimate = anchor.simulate(scenario, &Options::LEAN, progress, &mut gauge)?;
        monitor.simulation_done();
        let (length, stalled) = (estimate.summary.length, !estimate.summary.stall.is_empty());
        Ok(gauge.finish(length, stalled, Some(estimate)))
    }

    /// Corrects the ratios of a sketch by how it misses the `exact` run of the starting ruleset.
    pub(super) fn correct(&mut self, sketched: &Self, exact: &Self) {
        let starts = sketched.ratios.iter().zip(&exact.ratios);
        for (ratio, (sketched, exact)) in self.ratios.iter_mut().zip(starts) {
            *ratio *= Some(exact / sketched).filter(|factor| factor.is_normal()).unwrap_or(1.0);
        }
    }
}

/// The observer that measures a run.
struct Gauge<'a> {
    scenario: &'a Scenario,
    blocks: Option<&'a Blocks>,
    /// The tallies and the times of completion, indexed by [`Hours`].
    parts: [(WorkloadTallies, ByName<Vec<Duration>>); 3],
    notes: Notes<'a>,
}

impl Gauge<'_> {
    fn finish(
        mut self,
        length: Duration,
        stalled: bool,
        estimate: Option<Estimate>,
    ) -> Vec<(Hours, Measured)> {
        let [mut all, mut searched, mut held_out] = self.parts.map(|(tallies, mut ends)| {
            for (_, times) in &mut ends.entries {
                times.sort_unstable();
            }
            let (tallies, _) = tallies.finish(length);
            let (ends, ratios) = (HashMap::from_iter(ends.entries), Vec::new());
            Measured {
                tallies,
                ratios,
                causes: BTreeMap::new(),
                ends,
                length,
                stalled,
                estimate: None,
            }
        });
        all.estimate = estimate;
        let judged = goals(&all.tallies).enumerate().filter(|(_, (_, goal))| goal.is_tested());
        let worst = judged.sorted_by(|(_, a), (_, b)| b.1.ratio.total_cmp(&a.1.ratio));
        for (index, (tally, goal)) in worst.take(EXPLAINED_GOALS) {
            // Under a response goal only the slowest count, and under any other all requests do.
            let slow = goal.response().map_or(0.0, |wanted| wanted * goal.ratio.min(1.0));
            all.causes.insert(index, self.notes.causes(&tally.name, slow, length.as_secs_f64()));
        }
        let misses = |half: &Measured| goals(&half.tallies).any(|(_, goal)| goal.ratio > 1.0);
        let should_swap = || misses(&held_out) && !misses(&searched);
        if self.blocks.is_some_and(|blocks| *blocks.is_swapped.get_or_init(should_swap)) {
            std::mem::swap(&mut searched, &mut held_out);
        }
        give_back(&all, &mut searched, &mut held_out);
        let halves = self.blocks.map(|_| [(Hours::Searched, searched), (Hours::HeldOut, held_out)]);
        let runs = [(Hours::All, all)].into_iter().chain(halves.into_iter().flatten());
        let with_ratios = runs.map(|(hours, run)| {
            let ratios = goals(&run.tallies).map(|(_, goal)| goal.ratio).collect();
            (hours, Measured { ratios, ..run })
        });
        with_ratios.collect()
    }
}

/// Gives the searched half what it would otherwise ignore: a workload or a goal that has only
/// held-out requests, and a goal of throughput, which half of the requests cannot show.
fn give_back(all: &Measured, searched: &mut Measured, held_out: &mut Measured) {
    for mut tally in std::mem::take(&mut held_out.tallies) {
        let other = searched.tallies.iter_mut().find(|other| other.name == tally.name);
        if other.as_ref().is_none_or(|other| other.requests == 0) {
            searched.ends.extend(held_out.ends.remove_entry(&*tally.name));
            let Some(empty) = other else {
                searched.tallies.push(tally);
                continue;
            };
            std::mem::swap(empty, &mut tally);
        }
        held_out.tallies.push(tally);
    }
    let [searched, held_out] =
        [searched, held_out].map(|half| half.tallies.iter_mut().flat_map(|it| &mut it.goals));
    for ((_, whole), searched, held_out) in
        itertools::izip!(goals(&all.tallies), searched, held_out)
    {
        if !searched.is_tested() || matches!(whole.target, Target::Throughput(_)) {
            searched.clone_from(whole);
            (held_out.verdict, held_out.met, held_out.ratio) = (Verdict::NoRequests, false, 0.0);
        }
    }
}

impl Witness for Gauge<'_> {
    fn saw_record(&mut self, record: &Record, lateness: Lateness) {
        let arrived = time_between(self.scenario.start, record.start);
        self.notes.record(record, arrived, lateness);
        let half = self.blocks.map(|blocks| blocks.half(record.query_id, arrived));
        for hours in [Hours::All].into_iter().chain(half) {
            let (tallies, ends) = &mut self.parts[hours as usize];
            tallies.add(arrived, record, lateness);
            if record.outcome == Outcome::Completed {
                let times = ends.get_or_insert_with(workload_of(record), Vec::new);
                times.push(arrived + record.response.or_zero());
            }
        }
    }

    fn saw_event(&mut self, event: &Event) {
        self.notes.event(event);
    }
}

impl Observer for Gauge<'_> {
    fn wants_records_in_order(&self) -> bool {
        true
    }

    fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        check_memory(requests)
    }

    fn record(&mut self, arrival: Arrival, record: Record) {
        let arrived = time_between(self.scenario.start, record.start);
        self.saw_record(&record, Lateness::of_scheduled(arrived, arrival.scheduled));
    }

    fn event(&mut self, event: Event) {
        self.saw_event(&event);
    }
}

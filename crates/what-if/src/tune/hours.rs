//! Splits a log's hours into those that a search sees and those that test its answer.

use std::collections::BTreeMap;
use std::time::Duration;

use ampgate_dbql::Record;
use ampgate_sim_driver::model::Request;
use ampgate_sim_driver::{Run, Scenario};
use foldhash::{HashMap, HashSet};

/// A short log is cut into this many blocks.
const LEAST_BLOCKS: u32 = 8;
const HOUR: Duration = Duration::from_secs(3600);

/// Blocks of time, dealt to the two halves in turn from the busiest down. So both halves get peaks, where dealing
/// by the clock would put a job that runs every two hours wholly in one.
pub(super) struct Blocks {
    /// An hour, or less for a short log.
    pub length: Duration,
    /// By `QueryID`. A request stays in the half that it was planned for, however late its session sends it.
    is_held_out: HashMap<u64, bool>,
}

impl Blocks {
    pub(super) fn of(scenario: &Scenario) -> Self {
        let arrivals = scenario.requests.iter().map(|request| request.at);
        let end = arrivals.chain(scenario.streams.iter().filter_map(|stream| stream.until)).max();
        let length =
            end.filter(|end| !end.is_zero()).map_or(HOUR, |end| HOUR.min(end / LEAST_BLOCKS));

        let mut work = BTreeMap::<_, f64>::new();
        for request in scenario.requests.iter() {
            *work.entry(block(request.at, length)).or_default() += request.job.seconds_of_work();
        }
        let mut busiest: Vec<_> = work.into_iter().collect();
        busiest.sort_by(|a, b| b.1.total_cmp(&a.1));
        let held_out: HashSet<_> =
            busiest.into_iter().skip(1).step_by(2).map(|(block, _)| block).collect();
        let half = |request: &Request| (request.id, held_out.contains(&block(request.at, length)));
        Self { length, is_held_out: scenario.requests.iter().map(half).collect() }
    }

    /// Takes the held-out requests from a run. A workload that has no others stays, or the search would ignore it.
    pub(super) fn hold_out(&self, run: &mut Run) -> Vec<Record> {
        // A stream with nothing random is as busy in one block as in the next.
        let by_clock = |record: &Record| {
            block(record.start.duration_since(run.totals.start).unsigned_abs(), self.length) % 2
                == 1
        };
        let is_held_out = |record: &Record| {
            self.is_held_out.get(&record.query_id).copied().unwrap_or_else(|| by_clock(record))
        };
        let searched: HashSet<_> = run
            .records
            .iter()
            .filter(|record| !is_held_out(record))
            .map(|record| record.workload.clone())
            .collect();
        run.records
            .extract_if(.., |record| is_held_out(record) && searched.contains(&record.workload))
            .collect()
    }
}

fn block(at: Duration, length: Duration) -> u128 {
    at.as_nanos() / length.as_nanos().max(1)
}

//! Splits a run's hours into those that a search sees and those that test its answer.

use std::collections::BTreeMap;
use std::time::Duration;

use ampgate_sim_driver::Scenario;
use foldhash::HashSet;

/// A short run is cut into this many blocks.
const LEAST_BLOCKS: u32 = 8;
const HOUR: Duration = Duration::from_secs(3600);

/// Blocks of time, which are dealt to the two halves in turn, from the busiest down.
///
/// Both halves therefore get peaks. Dealing by the clock would put a job that runs every two hours
/// wholly in one half.
pub(super) struct Blocks {
    /// The length of a block: an hour, or less for a short run.
    pub length: Duration,
    held_out: HashSet<u128>,
}

impl Blocks {
    pub(super) fn new(scenario: &Scenario) -> Self {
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
        let held_out = busiest.into_iter().skip(1).step_by(2).map(|(block, _)| block).collect();
        Self { length, held_out }
    }

    /// Returns whether a request belongs to the held-out half.
    pub(super) fn is_held_out(&self, scheduled: Option<Duration>, arrived: Duration) -> bool {
        match scheduled {
            // The request stays in its half however late its session sends it.
            Some(at) => self.held_out.contains(&block(at, self.length)),
            // A stream with nothing random is as busy in one block as in the next.
            None => block(arrived, self.length) % 2 == 1,
        }
    }
}

fn block(at: Duration, length: Duration) -> u128 {
    at.as_nanos() / length.as_nanos().max(1)
}

//! Measures what a ruleset does with the requests of each trial, while they are simulated.

use std::time::Duration;

use ampgate_dbql::{Outcome, Record};
use ampgate_sim_driver::{Arrival, Observer, Scenario, Totals};
use foldhash::HashMap;
use jiff::civil::DateTime;

use super::hours::Blocks;
use crate::summary::{Tally, WorkloadTallies, workload_of};

/// The hours whose requests are scored. The whole run is simulated in any case, so each hour
/// meets the queue that the one before it left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hours {
    All,
    Searched,
    HeldOut,
}

/// What one ruleset did with the requests of some hours.
#[derive(Debug, Default)]
pub(super) struct Measured {
    pub tallies: Vec<Tally>,
    /// The times at which each workload's requests completed, in order.
    pub ends: HashMap<String, Vec<Duration>>,
    /// The length of the run.
    pub length: Duration,
    pub stalled: bool,
}

/// The observer that measures a whole run and, if there are blocks, each of its halves.
pub(super) struct Meter<'a> {
    start: DateTime,
    blocks: Option<&'a Blocks>,
    /// These are indexed by [`Hours`].
    parts: [(WorkloadTallies, Measured); 3],
}

impl<'a> Meter<'a> {
    pub(super) fn new(scenario: &Scenario, blocks: Option<&'a Blocks>) -> Self {
        let part =
            |_| (WorkloadTallies::new(scenario.start, [&*scenario.rules]), Measured::default());
        Self { start: scenario.start, blocks, parts: std::array::from_fn(part) }
    }

    pub(super) fn finish(self, totals: &Totals) -> impl Iterator<Item = (Hours, Measured)> {
        let [all, mut searched, mut held_out] =
            self.parts.map(|(tallies, Measured { mut ends, .. })| {
                for times in ends.values_mut() {
                    times.sort_unstable();
                }
                let (tallies, _) = tallies.finish(totals.end);
                Measured { tallies, ends, length: totals.end, stalled: !totals.stall.is_empty() }
            });
        // The search would ignore a workload with only held-out requests, so it gets them back.
        for mut tally in std::mem::take(&mut held_out.tallies) {
            let other = searched.tallies.iter_mut().find(|other| other.name == tally.name);
            if other.as_ref().is_none_or(|other| other.requests == 0) {
                searched.ends.extend(held_out.ends.remove_entry(&tally.name));
                let Some(empty) = other else {
                    searched.tallies.push(tally);
                    continue;
                };
                std::mem::swap(empty, &mut tally);
            }
            held_out.tallies.push(tally);
        }
        let halves = self.blocks.map(|_| [(Hours::Searched, searched), (Hours::HeldOut, held_out)]);
        [(Hours::All, all)].into_iter().chain(halves.into_iter().flatten())
    }
}

impl Observer for Meter<'_> {
    fn record(&mut self, arrival: Arrival, record: Record) {
        let arrived = record.start.duration_since(self.start).unsigned_abs();
        let half = self.blocks.map(|blocks| match blocks.is_held_out(arrival.scheduled, arrived) {
            true => Hours::HeldOut,
            false => Hours::Searched,
        });
        for hours in [Hours::All].into_iter().chain(half) {
            let (tallies, Measured { ends, .. }) = &mut self.parts[hours as usize];
            tallies.add(&record);
            if record.outcome == Outcome::Completed {
                let end = arrived + record.response.or_zero();
                match ends.get_mut(workload_of(&record)) {
                    Some(times) => times.push(end),
                    None => _ = ends.insert(workload_of(&record).to_owned(), vec![end]),
                }
            }
        }
    }
}

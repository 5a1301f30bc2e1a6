//! Running a large trial as two halves, side by side.
//!
//! Nothing waits for a rule or a session in a trial, so it soon forgets how it began. Each half
//! therefore runs a little into the other, and the halves count only if they agree where they meet.

use std::ops::Range;
use std::time::Duration;

use super::{Observation, Observed, Part};

/// A trial of fewer requests takes only a moment.
const FEWEST_REQUESTS: usize = 50_000;
/// The halves are compared on this many requests before the middle.
const COMPARED: usize = 500;
/// They agree if the times of those requests differ by at most this fraction.
const TOLERANCE: f64 = 0.001;
/// A half that needs more than this fraction of all requests saves too little.
const LARGEST_HALF: f64 = 0.7;

/// Where a trial is divided. Each number is an index among its requests.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Halves {
    second_begins: usize,
    middle: usize,
    first_ends: usize,
    count: usize,
}

impl Halves {
    /// Takes when each request arrived and ended in the log, in order of arrival.
    pub(super) fn new(lives: &[Range<Duration>]) -> Option<Self> {
        let count = Some(lives.len()).filter(|&count| count >= FEWEST_REQUESTS)?;
        let middle = count / 2;
        // The second half needs all that runs beside the compared requests, and all beside that.
        let oldest_beside = |index: usize| {
            let is_beside = |life: &Range<Duration>| life.end > lives[index].start;
            lives[..index].iter().position(is_beside).unwrap_or(index).saturating_sub(COMPARED)
        };
        let second_begins = oldest_beside(oldest_beside(middle - COMPARED));
        // A request may take longer than in the log, so the first half allows twice its time.
        let with_slack = |life: &Range<Duration>| life.end.saturating_add(life.end - life.start);
        let last_end = lives[..middle].iter().map(with_slack).max()?;
        let first_ends =
            lives.partition_point(|life| life.start <= last_end).max(middle) + COMPARED;
        let largest = first_ends.max(count - second_begins) as f64;
        let halves = Self { second_begins, middle, first_ends, count };
        (largest <= LARGEST_HALF * count as f64).then_some(halves)
    }

    pub(super) fn parts(self) -> [Part; 2] {
        let Self { second_begins, middle, first_ends, count } = self;
        [
            Part { runs: 0..first_ends, shows: 0..middle },
            Part { runs: second_begins..count, shows: middle - COMPARED..count },
        ]
    }

    /// Returns the observations of the whole trial, unless the halves cannot stand for it.
    pub(super) fn join(first: Observed, second: Observed) -> Option<Vec<Observation>> {
        let (mut all, later) = (first.all, second.all);
        let last_row = all.last()?.row;
        let (again, rest) = later.split_at(later.partition_point(|seen| seen.row <= last_row));
        let pairs = all.iter().rev().zip(again.iter().rev());
        let apart: f64 =
            pairs.map(|(one, other)| (one.unexplained - other.unexplained).abs()).sum();
        let time: f64 = again.iter().map(|seen| seen.alone + seen.contention).sum();
        if first.outlasts_arrivals || apart > TOLERANCE * time {
            return None;
        }
        all.extend_from_slice(rest);
        Some(all)
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use ampgate_dbql::export::Log;
    use ampgate_dbql::{Column, Outcome, Record};
    use ampgate_sim_driver::model::System;
    use ampgate_sim_driver::{Options, Scenario};
    use rstest::rstest;

    use super::*;
    use crate::replay::requests::LoggedRequests;
    use crate::replay::trial::{Model, Trial};
    use crate::replay::{Settings, Watcher};

    const COUNT: usize = FEWEST_REQUESTS;

    fn seconds(count: usize) -> Duration {
        Duration::from_secs(count as u64)
    }

    /// A request arrives each second. All take a moment, except one that takes 1,000.
    #[rstest]
    #[case::far_from_the_middle(0, [23_500, 25_500])]
    #[case::beside_the_compared(24_000, [23_000, 26_501])]
    #[case::beside_what_runs_beside_them(23_200, [22_700, 25_701])]
    fn the_halves_reach_over_a_long_request(#[case] long: usize, #[case] bounds: [usize; 2]) {
        let mut lives =
            Vec::from_iter((0..COUNT).map(|at| seconds(at)..seconds(at) + seconds(1) / 4));
        lives[long].end = seconds(long + 1000);
        let Halves { second_begins, first_ends, .. } = Halves::new(&lives).unwrap();
        assert_eq!([second_begins, first_ends], bounds);

        lives[long].end = Duration::MAX;
        assert_eq!(Halves::new(&lives), None);
    }

    /// A request arrives each second on one core, and is logged to take 9 s.
    #[rstest]
    #[case::the_core_keeps_up(0.9, true)]
    #[case::a_backlog_grows_all_day(1.2, false)]
    fn halves_give_what_the_whole_does(#[case] mean_cpu: f64, #[case] agree: bool) {
        let start = Scenario::DEFAULT_START;
        let record = |index: usize| Record {
            response: seconds(9).into(),
            cpu: Duration::from_secs_f64(mean_cpu * (index % 7) as f64 / 3.0).into(),
            outcome: Outcome::Completed,
            ..Record::new(index as u64, start + seconds(index), Arc::default())
        };
        let records = (0..COUNT).map(record).collect();
        let log = Log { records, columns: Column::AMPCPUTime.into(), ..Log::default() };
        let system = System { nodes: 1, amps_per_node: 1, cores_per_node: 1, ..System::default() };
        let (workloads, in_force) = Default::default();
        let mut model =
            Model { system, workloads, start, rules: None, in_force, divides_resources: false };
        let all = LoggedRequests::new(log, &mut model, &Settings::default(), &[]).unwrap();
        let (requests, rows) = (&all.requests.list(), &all.rows);

        let trial = Trial::new(requests, rows, &model, |_| true);
        let run = |part| {
            trial.run_part(part, requests, rows, &model, &Options::LEAN, &Watcher::default())
        };
        let [first, second] = trial.halves.unwrap().parts().map(|part| run(part).unwrap());
        let joined = Halves::join(first, second);
        assert_eq!(joined.is_some(), agree);
        if let Some(joined) = joined {
            let figures = |all: Vec<Observation>| {
                Vec::from_iter(all.iter().map(|it| (it.row, it.unexplained)))
            };
            assert!(
                figures(joined)
                    == figures(run(Part { runs: 0..COUNT, shows: 0..COUNT }).unwrap().all)
            );
        }
    }
}

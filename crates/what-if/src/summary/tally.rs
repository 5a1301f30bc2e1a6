//! The figures of a set of requests, and the accumulators that compute them.

use std::ops::Range;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate::ruleset::Goal;
use ampgate_dbql::{Outcome, Record};
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::percentiles::{self, Percentiles, Times};
use super::request::{TimeSpent, Timing, time_between, workload_of};
use crate::by_name::ByName;

/// The figures of a set of requests. Times are in seconds, because some can be infinite.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The workload's name.
    pub name: String,
    /// The number of requests that arrived.
    pub requests: u64,
    /// The number that ran to their end.
    pub completed: u64,
    /// The number that were refused.
    pub rejected: u64,
    /// The number that were stopped.
    pub aborted: u64,
    /// The number that never ended.
    pub unfinished: u64,
    /// The number that waited in the delay queue.
    pub delayed: u64,
    /// The number that ended in another workload.
    pub moved: u64,
    /// The number that passed a tactical threshold on some node.
    pub demoted: u64,
    /// The time in the delay queue, over all requests, delayed or not.
    pub delay: Percentiles,
    /// The time from arrival to answer, over all requests. It is infinite for a lost request.
    pub response: Percentiles,
    /// The mean response of the completed requests. Losing work lowers it, so rank no runs by it.
    pub completed_mean: f64,
    /// The total time by which requests arrived late because their sessions were still busy.
    pub postponed: f64,
    /// The time from the run's start to the end of the last request.
    pub last_end: f64,
    /// The number of completions an hour, over the whole run.
    pub per_hour: f64,
    /// The CPU time, summed over all AMPs.
    pub cpu: f64,
    /// Where the time went, summed over the requests.
    pub time: TimeSpent,
    /// The workload's goal, and how near the requests came to it.
    pub goal: Option<GoalResult>,
}

impl Tally {
    /// Returns the number of requests that were rejected, aborted or left unfinished.
    pub fn lost(&self) -> u64 {
        self.requests - self.completed
    }

    /// Returns whether the workload has a goal and missed it.
    pub fn missed_goal(&self) -> bool {
        self.goal.is_some_and(|goal| !goal.met)
    }
}

/// A goal, and how near the requests came to it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GoalResult {
    /// The number of seconds within which the goal wants an answer.
    pub response: f64,
    /// The percentage of requests that the goal wants answered in that time.
    pub percent: f64,
    /// The percentage that was answered in that time.
    pub achieved_percent: f64,
    /// The time within which `percent` of the requests were answered.
    #[serde(deserialize_with = "percentiles::null_as_infinite")]
    pub achieved_response: f64,
    /// Whether the goal was met. A workload with no requests meets its goal.
    pub met: bool,
}

/// Adds up the requests of a run or of a log into a [`Tally`].
///
/// The sums are floating point, so their last digits depend on the order of the requests.
#[derive(Debug, Clone, Default)]
pub(crate) struct TallyBuilder {
    start: DateTime,
    pub(super) length: Duration,
    /// The counts and the sums. The other figures are filled in by [`Self::finish`].
    pub sums: Tally,
    pub delays: Times,
    /// The responses of the completed requests only. [`Tally::response`] adds the lost ones.
    pub completed_responses: Times,
}

impl TallyBuilder {
    /// Starts a tally of the requests in a `period`. Its end matters only for `per_hour`, and for
    /// the `time` of requests that have no end of their own.
    pub(crate) fn new(period: Range<DateTime>) -> Self {
        let Range { start, end } = period;
        Self { start, length: time_between(start, end), ..Self::default() }
    }

    pub(crate) fn add(&mut self, record: &Record) {
        self.add_timing(time_between(self.start, record.start), &Timing::new(record));
        let last = record.final_workload_name();
        self.sums.moved += u64::from(last.is_some() && last != record.workload_name());
        self.sums.demoted +=
            u64::from(record.tactical_cpu_exceptions > 0 || record.tactical_io_exceptions > 0);
    }

    /// Counts a request whose record was not kept. Its `arrival` counts from the period's start.
    pub(crate) fn add_timing(&mut self, arrival: Duration, timing: &Timing) {
        self.add_undated(timing);
        let total = timing.response.get().unwrap_or_else(|| self.length.saturating_sub(arrival));
        let parts = TimeSpent::from_timing(timing, total).parts();
        self.sums.time.add(parts.map(|part| part.as_secs_f64()));
        if let Some(response) = timing.response.get() {
            self.sums.last_end = self.sums.last_end.max((arrival + response).as_secs_f64());
        }
    }

    /// Counts a request in every figure but `time` and `last_end`, for a caller that needs neither.
    pub(crate) fn add_undated(&mut self, timing: &Timing) {
        self.sums.requests += 1;
        match timing.outcome {
            Outcome::Completed => self.sums.completed += 1,
            Outcome::Rejected => self.sums.rejected += 1,
            Outcome::Aborted => self.sums.aborted += 1,
            Outcome::Unfinished => self.sums.unfinished += 1,
        }
        self.sums.delayed += u64::from(timing.delay.waited());
        self.sums.cpu += timing.cpu.or_zero().as_secs_f64();
        self.delays.add(timing.delay.duration().as_secs_f64());
        if let Some(response) = timing.completed_response() {
            self.completed_responses.add(response.as_secs_f64());
        }
    }

    /// Counts all the requests of another tally of the same period.
    pub(crate) fn merge(&mut self, other: &Self) {
        let (sums, more) = (&mut self.sums, &other.sums);
        sums.requests += more.requests;
        sums.completed += more.completed;
        sums.rejected += more.rejected;
        sums.aborted += more.aborted;
        sums.unfinished += more.unfinished;
        sums.delayed += more.delayed;
        sums.moved += more.moved;
        sums.demoted += more.demoted;
        sums.postponed += more.postponed;
        sums.last_end = sums.last_end.max(more.last_end);
        sums.cpu += more.cpu;
        sums.time.add(more.time.parts());
        self.delays.merge(&other.delays);
        self.completed_responses.merge(&other.completed_responses);
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sums.requests == 0
    }

    /// Returns the figures under a `name`, with the result of the workload's `goal`.
    pub(crate) fn finish(mut self, name: &str, goal: Option<Goal>) -> Tally {
        let responses = &mut self.completed_responses;
        let unanswered = self.sums.requests - responses.count();
        let goal = goal.map(|Goal { response, percent }| {
            let response = response.as_secs_f64();
            let late = responses.count_over(response) + unanswered;
            let [achieved_response] = responses.at([percent], unanswered);
            let achieved_percent = 100.0 - 100.0 * late as f64 / self.sums.requests.max(1) as f64;
            let met = achieved_response <= response;
            GoalResult { response, percent, achieved_percent, achieved_response, met }
        });
        let hours = self.length.as_secs_f64() / 3600.0;
        Tally {
            name: name.to_owned(),
            delay: self.delays.percentiles(0),
            response: responses.percentiles(unanswered),
            completed_mean: responses.mean(),
            per_hour: if hours > 0.0 { self.sums.completed as f64 / hours } else { 0.0 },
            goal,
            ..self.sums
        }
    }
}

/// Adds up a run's requests by workload and in total, while the run is still going on.
#[derive(Debug, Clone)]
pub(crate) struct WorkloadTallies {
    start: DateTime,
    workloads: ByName<(TallyBuilder, Option<Goal>)>,
    total: TallyBuilder,
    /// An unfinished request's time lasts until the end of the run, so it cannot be counted
    /// before then. The requests after it wait too, so that the sums keep their order.
    uncounted: Vec<Record>,
}

impl WorkloadTallies {
    /// Starts the tallies of a run. The first of `rulesets` that defines a workload gives it its
    /// position and its goal, and the workloads that none defines come last.
    pub(crate) fn new(start: DateTime, rulesets: &[&Ruleset]) -> Self {
        let total = TallyBuilder::new(start..start);
        let mut workloads = ByName::default();
        for workload in rulesets.iter().flat_map(|rules| rules.workloads().iter()) {
            workloads.get_or_insert_with(&workload.name, || (total.clone(), workload.goal));
        }
        Self { start, workloads, total, uncounted: Vec::new() }
    }

    /// Counts a request under the workload in which it started.
    pub(crate) fn add(&mut self, record: &Record) {
        let must_wait = record.response.is_null() || !self.uncounted.is_empty();
        let workload = self.workload(record);
        if must_wait {
            self.uncounted.push(record.clone());
        } else {
            workload.add(record);
            self.total.add(record);
        }
    }

    /// Counts the `time` by which a request's session sent it later than it was scheduled.
    pub(super) fn add_postponed(&mut self, record: &Record, time: Duration) {
        self.workload(record).sums.postponed += time.as_secs_f64();
        self.total.sums.postponed += time.as_secs_f64();
    }

    /// Returns a tally for each workload that has a request or a goal, and the total.
    pub(crate) fn finish(mut self, length: Duration) -> (Vec<Tally>, Tally) {
        self.total.length = length;
        for (_, (builder, _)) in &mut self.workloads.entries {
            builder.length = length;
        }
        for record in std::mem::take(&mut self.uncounted) {
            self.workload(&record).add(&record);
            self.total.add(&record);
        }
        let workloads = (self.workloads.entries.into_iter())
            .filter(|(_, (builder, goal))| goal.is_some() || !builder.is_empty())
            .map(|(name, (builder, goal))| builder.finish(&name, goal));
        (workloads.collect(), self.total.finish("All", None))
    }

    /// Finds or adds the tally of a request's workload. Its length is set when the run is over.
    fn workload(&mut self, record: &Record) -> &mut TallyBuilder {
        let new = || (TallyBuilder::new(self.start..self.start), None);
        &mut self.workloads.get_or_insert_with(workload_of(record), new).0
    }
}

#[cfg(test)]
mod tests {
    use ampgate_dbql::NameAndId;
    use jiff::civil::datetime;

    use super::*;

    const START: DateTime = datetime(2024, 1, 1, 0, 0, 0, 0);

    /// Request `n` arrives at `n` seconds, is delayed for `n` and runs for 4. One in four has each
    /// outcome, and the odd ones are demoted and moved.
    fn record(n: u64) -> Record {
        let seconds = Duration::from_secs;
        let outcome = Outcome::ALL[n as usize % 4];
        let moved_to = NameAndId { id: None, name: "Low".into(), priority: None };
        Record {
            delay: seconds(n).into(),
            first_step: seconds(n).into(),
            response: (outcome != Outcome::Unfinished).then_some(seconds(n + 4)).into(),
            cpu: seconds(2).into(),
            final_workload: (n % 2 == 1).then(|| moved_to.into()),
            tactical_cpu_exceptions: n as u32 % 2,
            outcome,
            ..Record::new(n, START + seconds(n), Default::default())
        }
    }

    fn builder(requests: std::ops::Range<u64>) -> TallyBuilder {
        let mut builder = TallyBuilder::new(START..START + Duration::from_secs(1800));
        for n in requests {
            builder.add(&record(n));
        }
        builder
    }

    #[test]
    fn lost_requests_are_infinite_in_one_distribution_and_absent_from_the_other() {
        // Only requests 0 and 4 complete, in 4 and 8 seconds.
        let mut builder = builder(0..8);
        let completed = builder.completed_responses.percentiles(0);
        let tally = builder.finish("All", None);
        assert_eq!([completed.mean, completed.max, tally.completed_mean], [6.0, 8.0, 6.0]);
        assert_eq!([tally.response.p50, tally.delay.mean], [f64::INFINITY, 3.5]);
        assert_eq!((tally.lost(), tally.per_hour), (6, 4.0));
    }

    #[test]
    fn merged_halves_equal_the_whole() {
        let mut merged = builder(0..5);
        merged.merge(&builder(5..12));
        assert_eq!(merged.finish("All", None), builder(0..12).finish("All", None));
    }
}

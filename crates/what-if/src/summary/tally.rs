//! The figures of a set of requests, and the accumulator that computes them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate::ruleset::{Goal, Target};
use ampgate_dbql::{Outcome, Record};
use jiff::civil::DateTime;
use serde::{Deserialize, Deserializer, Serialize};

use super::goal::{GoalResult, Judge, Verdict, rescaled, spanning};
use super::percentiles::{Percentiles, Times};
use super::request::{Contribution, Lateness, TimeSpent, Timing, time_between};
use crate::serde_as::bounds;

/// A workload that loses more than this fraction of its requests is not well, whatever its goal.
pub const MUCH_LOST: f64 = 0.05;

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
    /// The number that a meter deferred.
    #[serde(default)]
    pub deferred: u64,
    /// The number that were released past their workload's limit, to use spare capacity.
    #[serde(default)]
    pub flex_released: u64,
    /// The number whose answers were held, to make up a minimum response time.
    #[serde(default)]
    pub held: u64,
    /// The number that ended in another workload.
    pub moved: u64,
    /// The number that passed a tactical threshold on some node.
    pub demoted: u64,
    /// The time in the delay queue, over all requests, delayed or not.
    pub delay: Percentiles,
    /// The time from arrival to answer, over all requests. It includes any deferral, delay and
    /// hold, and is infinite for a lost request.
    pub response: Percentiles,
    /// The mean response of the completed requests. Losing work lowers it, so rank no runs by it.
    pub completed_mean: f64,
    /// The total time by which requests arrived late because their sessions were still busy.
    pub postponed: f64,
    /// In a prediction, the total time for which requests waited for a session or a pooled
    /// connection before they could arrive. It counts against the goal, but not in `response`.
    #[serde(default)]
    pub put_off: f64,
    /// The time from the run's start to the end of the last request.
    pub last_end: f64,
    /// The number of completions an hour, over the whole run.
    pub per_hour: f64,
    /// The CPU time, summed over all AMPs.
    pub cpu: f64,
    /// Where the time went, summed over the requests.
    pub time: TimeSpent,
    /// The workload's goals, and how near the requests came to each. JSON has the worst as `goal`,
    /// and has `goals` too if there are several.
    #[serde(flatten, with = "super::goal::stored")]
    pub goals: Vec<GoalResult>,
    /// In a prediction, how far the main figures can be trusted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub range: Option<Ranges>,
}

/// The low and the high bound of a prediction's figures, in seconds. Each range is meant to hold
/// the truth nine times in ten. A bound may be infinite, which is `null` in JSON.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Ranges {
    /// The range of [`Tally::completed_mean`], which is also `response.mean` if nothing is lost.
    #[serde(deserialize_with = "bounds")]
    pub mean: [f64; 2],
    /// The range of the response's 95th percentile.
    #[serde(deserialize_with = "bounds")]
    pub p95: [f64; 2],
    /// The range of [`Tally::last_end`].
    #[serde(deserialize_with = "bounds")]
    pub last_end: [f64; 2],
}

impl Ranges {
    /// Returns the least ranges that hold both these and the `other` ones.
    pub(crate) fn spanning(self, other: Self) -> Self {
        Self {
            mean: spanning(self.mean, other.mean),
            p95: spanning(self.p95, other.p95),
            last_end: spanning(self.last_end, other.last_end),
        }
    }
}

impl Tally {
    /// Returns the number of requests that were rejected, aborted or left unfinished.
    pub fn lost(&self) -> u64 {
        self.requests - self.completed
    }

    /// Returns whether more than [`MUCH_LOST`] of the requests are lost.
    pub fn loses_much(&self) -> bool {
        self.lost() as f64 > MUCH_LOST * self.requests as f64
    }

    /// Returns the [worst](GoalResult::worst) of the workload's goals, if it has any.
    pub fn goal(&self) -> Option<&GoalResult> {
        GoalResult::worst(&self.goals)
    }

    /// Returns the verdict on the worst of the workload's goals, if it has any.
    pub fn verdict(&self) -> Option<Verdict> {
        self.goal().map(|goal| goal.verdict)
    }

    /// Returns whether the workload has a goal and surely missed it.
    pub fn missed_goal(&self) -> bool {
        self.verdict() == Some(Verdict::Missed)
    }

    /// Sets the log's worst day beside each goal, given the log's results for the same goals.
    pub(crate) fn set_logged_goals(&mut self, logged: &[GoalResult]) {
        for (index, goal) in self.goals.iter_mut().enumerate() {
            goal.logged = logged.get(index).and_then(GoalResult::worst_day).copied();
        }
    }

    /// Gives a prediction its ranges, and judges each goal by the range of its `ratio`.
    /// Each range is widened as far as it takes to hold the predicted figure.
    pub fn set_ranges(&mut self, ranges: Ranges, ratios: &[[f64; 2]]) {
        let around = |range, figure| spanning(range, [figure; 2]);
        self.range = Some(Ranges {
            mean: around(ranges.mean, self.completed_mean),
            p95: around(ranges.p95, self.response.p95),
            last_end: around(ranges.last_end, self.last_end),
        });
        for (index, goal) in self.goals.iter_mut().enumerate() {
            goal.set_range(ratios.get(index).copied());
        }
    }

    /// Gives some of a prediction's requests ranges that are as wide in proportion as those of the
    /// `sources`, which are the workloads that they come from.
    pub(crate) fn borrow_ranges<'a>(&mut self, sources: impl IntoIterator<Item = &'a Self>) {
        let borrowed = sources.into_iter().filter_map(|source| {
            let range = source.range?;
            let ranges = Ranges {
                mean: rescaled(range.mean, source.completed_mean, self.completed_mean),
                p95: rescaled(range.p95, source.response.p95, self.response.p95),
                last_end: rescaled(range.last_end, source.last_end, self.last_end),
            };
            let ratios = self.goals.iter().map(|goal| {
                let mut alike = source.goals.iter().filter(|it| it.is_like(goal));
                let own = alike.find_map(|it| Some((it.ratio_range?, it.ratio)));
                let (range, from) = own.unwrap_or(match goal.target {
                    Target::Response { .. } => (range.p95, source.response.p95),
                    Target::FinishBy(_) => (range.last_end, source.last_end),
                    Target::Throughput(_) => (range.mean, source.completed_mean),
                });
                rescaled(range, from, goal.ratio)
            });
            Some((ranges, ratios.collect::<Vec<_>>()))
        });
        let widest = borrowed.reduce(|(ranges, ratios), (more, others)| {
            let ratios = ratios.into_iter().zip(others).map(|(a, b)| spanning(a, b));
            (ranges.spanning(more), ratios.collect())
        });
        if let Some((ranges, ratios)) = widest {
            self.set_ranges(ranges, &ratios);
        }
    }
}

/// Reads stored tallies, and works out the verdicts, which those of release 0.1.0 lack.
pub(super) fn judged<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Tally>, D::Error> {
    let mut tallies = Vec::<Tally>::deserialize(input)?;
    for Tally { goals, requests, .. } in &mut tallies {
        goals.iter_mut().for_each(|goal| goal.restore(*requests));
    }
    Ok(tallies)
}

/// Adds up the requests of a run or of a log into a [`Tally`].
///
/// The sums are floating point, so their last digits depend on the order of the requests.
#[derive(Debug, Clone, Default)]
pub(crate) struct TallyBuilder {
    pub start: DateTime,
    pub(super) length: Duration,
    /// The time since the start in which the requests arrive, unless that is the whole `length`.
    pub(super) counted: Option<Range<Duration>>,
    /// The counts and the sums. The other figures are filled in by [`Self::finish`].
    pub sums: Tally,
    pub delays: Times,
    /// The responses of the completed requests only. [`Tally::response`] adds the lost ones.
    pub completed_responses: Times,
    pub(super) judge: Option<Judge>,
}

impl TallyBuilder {
    /// Starts a tally of the requests in a `period`. Its end matters only for `per_hour`, and for
    /// the `time` of requests that have no end of their own.
    pub(crate) fn new(period: Range<DateTime>) -> Self {
        let Range { start, end } = period;
        Self { start, length: time_between(start, end), ..Self::default() }
    }

    /// Notes that only the requests of a `part` of the period are added, which is given as times
    /// since the start. `per_hour` is then a rate within that part.
    pub(crate) fn within(self, part: Range<Duration>) -> Self {
        Self { counted: Some(part), ..self }
    }

    /// Has the requests judged by some `goals` of the `rules`. Call it before any is added.
    pub(crate) fn with_goals(self, goals: &[Goal], rules: &Arc<Ruleset>) -> Self {
        Self { judge: Judge::new(goals, rules, self.start), ..self }
    }

    pub(crate) fn add(&mut self, record: &Record, lateness: Lateness) {
        let arrival = time_between(self.start, record.start);
        self.count(&Contribution::of_record(arrival, record, lateness, self.length));
    }

    /// Counts a request whose record was not kept. Its `arrival` counts from the period's start.
    pub(crate) fn add_timing(&mut self, arrival: Duration, timing: &Timing, lateness: Lateness) {
        self.count(&Contribution::new(arrival, *timing, lateness, self.length));
    }

    #[inline]
    pub(super) fn count(&mut self, request: &Contribution) {
        self.add_undated(&request.timing);
        if let Some(judge) = &mut self.judge {
            judge.add(request.arrival, &request.timing, request.lateness);
        }
        self.sums.postponed += request.lateness.postponed.as_secs_f64();
        self.sums.put_off += request.lateness.put_off.as_secs_f64();
        self.sums.time.add(request.time);
        self.sums.last_end = self.sums.last_end.max(request.end);
        self.sums.moved += u64::from(request.was_moved);
        self.sums.demoted += u64::from(request.was_demoted);
    }

    /// Counts a request in the figures that do not depend on when it arrived.
    pub(crate) fn add_undated(&mut self, timing: &Timing) {
        self.sums.requests += 1;
        match timing.outcome {
            Outcome::Completed => self.sums.completed += 1,
            Outcome::Rejected => self.sums.rejected += 1,
            Outcome::Aborted => self.sums.aborted += 1,
            Outcome::Unfinished => self.sums.unfinished += 1,
        }
        self.sums.delayed += u64::from(timing.delay.waited());
        self.sums.deferred += u64::from(!timing.defer.or_zero().is_zero());
        self.sums.flex_released += u64::from(timing.flex_released);
        self.sums.held += u64::from(!timing.response_hold.or_zero().is_zero());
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
        sums.deferred += more.deferred;
        sums.flex_released += more.flex_released;
        sums.held += more.held;
        sums.moved += more.moved;
        sums.demoted += more.demoted;
        sums.postponed += more.postponed;
        sums.put_off += more.put_off;
        sums.last_end = sums.last_end.max(more.last_end);
        sums.cpu += more.cpu;
        sums.time.add(more.time.parts());
        self.delays.merge(&other.delays);
        self.completed_responses.merge(&other.completed_responses);
        if let (Some(judge), Some(more)) = (&mut self.judge, &other.judge) {
            judge.merge(more);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.sums.requests == 0
    }

    /// Returns the figures under a `name`.
    pub(crate) fn finish(mut self, name: &str) -> Tally {
        let responses = &mut self.completed_responses;
        let unanswered = self.sums.requests - responses.count();
        let Range { start, end } = self.counted.unwrap_or(Duration::ZERO..self.length);
        let hours = end.min(self.length).saturating_sub(start).as_secs_f64() / 3600.0;
        Tally {
            name: name.to_owned(),
            per_hour: if hours > 0.0 { self.sums.completed as f64 / hours } else { 0.0 },
            delay: self.delays.percentiles(0),
            response: responses.percentiles(unanswered),
            completed_mean: responses.mean(),
            goals: self.judge.map(|judge| judge.finish(self.length)).unwrap_or_default(),
            ..self.sums
        }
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
            builder.add(&record(n), Lateness::default());
        }
        builder
    }

    #[test]
    fn lost_requests_are_infinite_in_one_distribution_and_absent_from_the_other() {
        // Only requests 0 and 4 complete, in 4 and 8 seconds.
        let mut builder = builder(0..8);
        let completed = builder.completed_responses.percentiles(0);
        let tally = builder.finish("All");
        assert_eq!([completed.mean, completed.max, tally.completed_mean], [6.0, 8.0, 6.0]);
        assert_eq!([tally.response.p50, tally.delay.mean], [f64::INFINITY, 3.5]);
        assert_eq!((tally.lost(), tally.per_hour), (6, 4.0));
    }

    #[test]
    fn time_put_off_counts_against_the_goal_but_not_in_the_response() {
        let seconds = Duration::from_secs;
        let goal = Target::Response { within: seconds(5), percent: 100.0 }.into();
        let mut builder = builder(0..0).with_goals(&[goal], &Arc::default());
        builder.add(
            &record(0),
            Lateness { postponed: seconds(7), put_off: seconds(2), ..Lateness::default() },
        );
        let tally = builder.finish("All");
        assert_eq!([tally.response.max, tally.postponed, tally.put_off], [4.0, 7.0, 2.0]);
        assert!(tally.missed_goal());
        assert_eq!(tally.goals[0].achieved.figure(), 6.0);
    }

    #[test]
    fn a_deferral_and_a_held_answer_are_parts_of_the_response() {
        let seconds = Duration::from_secs;
        let goal = Target::response(seconds(19)).into();
        let mut builder = builder(0..0).with_goals(&[goal], &Arc::default());
        // It is deferred for 3 s, delayed for 4, runs for 4, and its answer is held for 9.
        let mut record =
            Record { first_step: seconds(7).into(), response: seconds(11).into(), ..record(4) };
        let done = record.interventions_mut();
        (done.defer, done.response_hold, done.flex_released) = (seconds(3), seconds(9), true);
        builder.add(&record, Lateness::default());
        let tally = builder.finish("All");
        assert_eq!(tally.time.parts(), [0.0, 3.0, 4.0, 0.0, 0.0, 4.0, 9.0]);
        assert_eq!([tally.response.max, tally.last_end], [20.0, 24.0]);
        assert_eq!([tally.deferred, tally.flex_released, tally.held], [1, 1, 1]);
        assert!(tally.missed_goal());
    }

    #[test]
    fn merged_halves_equal_the_whole() {
        let mut merged = builder(0..5);
        merged.merge(&builder(5..12));
        assert_eq!(merged.finish("All"), builder(0..12).finish("All"));
    }
}

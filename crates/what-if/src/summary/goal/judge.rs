//! Collects a workload's requests, and judges them by each of its goals.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate::ruleset::{EnvironmentId, Goal, Id, Target};
use itertools::Itertools;
use jiff::civil::DateTime;
use jiff::{SignedDuration, ToSpan};

use super::days::Calendar;
use super::{Achieved, DayResult, GoalResult, deadline, response, throughput};
use crate::environment;
use crate::packed::{Packed, pack_fields};
use crate::summary::request::{Lateness, Timing, time_between};

/// Collects the times that count against a workload's goals.
#[derive(Debug, Clone)]
pub(crate) struct Judge {
    goals: Vec<Goal>,
    /// The rules that say which environment is in force.
    rules: Arc<Ruleset>,
    /// The midnight before the run, from which all moments count, and the time until its start.
    midnight: DateTime,
    start: Duration,
    requests: Packed<Counted>,
    /// How many of them were put off.
    put_off: usize,
    /// Whether some goal needs more of a request than when it was due and how long it took.
    needs_moments: bool,
    /// The moments between which every request that ends is among them.
    complete: Range<f64>,
}

/// One request. Its times are in seconds, and its moments count from the midnight before the run.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Counted {
    /// When it was logged or planned to arrive.
    pub due: f64,
    /// When its sender had it ready, and when meters and throttles let it start.
    pub offered: f64,
    pub started: f64,
    /// When it ended, in whatever way. This is infinite for an unfinished request.
    pub end: f64,
    /// The time that counts against a response goal, which is infinite for a lost request.
    pub time: f64,
    /// The part of `time` for which it was put off.
    put_off: f64,
    environment_id: Option<NonZeroU32>,
}

pack_fields!(Counted { due, offered, started, end, time, put_off, environment_id });

/// The figures of a day, whose `date` counts from the one on which the run starts.
pub(super) struct Day {
    pub date: i64,
    pub requests: u64,
    pub achieved_percent: f64,
    pub achieved: Achieved,
}

impl Counted {
    pub(super) fn is_lost(&self) -> bool {
        self.time.is_infinite()
    }
}

impl Judge {
    /// Prepares to judge a run that begins at `start`. There is no judge without `goals`.
    pub(crate) fn new(goals: &[Goal], rules: &Arc<Ruleset>, start: DateTime) -> Option<Self> {
        let midnight = start.start_of_day();
        (!goals.is_empty()).then(|| Self {
            goals: goals.to_vec(),
            rules: rules.clone(),
            midnight,
            start: time_between(midnight, start),
            requests: Packed::default(),
            put_off: 0,
            needs_moments: goals.iter().any(|it| !matches!(it.target, Target::Response { .. })),
            complete: 0.0..f64::INFINITY,
        })
    }

    /// Notes that some of the requests which end outside a period are not counted, so that
    /// throughput can be judged only within it.
    pub(crate) fn sees_only(&mut self, period: &Range<DateTime>) {
        let seconds = |moment: DateTime| moment.duration_since(self.midnight).as_secs_f64();
        self.complete = seconds(period.start)..seconds(period.end);
    }

    /// Counts a request whose `arrival` came so long after the start.
    pub(crate) fn add(&mut self, arrival: Duration, timing: &Timing, lateness: Lateness) {
        let arrival = self.start + arrival;
        let due = match lateness.after_due {
            late if late.is_positive() => arrival.saturating_sub(late.unsigned_abs()),
            early => arrival + early.unsigned_abs(),
        };
        let seconds = |time: Option<Duration>| time.map_or(f64::INFINITY, |it| it.as_secs_f64());
        let mut request = Counted {
            due: due.max(self.start).as_secs_f64(),
            time: seconds(timing.completed_response().map(|time| time + lateness.put_off)),
            put_off: lateness.put_off.as_secs_f64(),
            environment_id: timing.environment_id,
            ..Counted::default()
        };
        if self.needs_moments {
            let queued = timing.defer.or_zero() + timing.delay.duration();
            request.offered = arrival.saturating_sub(lateness.put_off).as_secs_f64();
            request.started = (arrival + queued).as_secs_f64();
            request.end = seconds(timing.answered().map(|response| arrival + response));
        }
        self.put_off += usize::from(request.put_off > 0.0);
        self.requests.push(&request);
    }

    pub(crate) fn merge(&mut self, other: &Self) {
        other.requests.iter().for_each(|request| self.requests.push(&request));
        self.put_off += other.put_off;
    }

    /// Judges the requests of a run that had this `length`.
    pub(crate) fn finish(mut self, length: Duration) -> Vec<GoalResult> {
        let run = self.start.as_secs_f64()..(self.start + length).as_secs_f64();
        let mut results = self.goals.iter().map(|goal| self.judge(goal, &run)).collect_vec();
        if self.put_off > 0 && 2 * self.put_off < self.requests.len() {
            self.requests.change_all(|_, request| request.time -= request.put_off);
            for (goal, result) in self.goals.iter().zip(&mut results) {
                result.without_put_off = Some(self.judge(goal, &run).ratio);
            }
        }
        results
    }

    fn judge(&self, goal: &Goal, run: &Range<f64>) -> GoalResult {
        let is_always = goal.scope.is_always();
        let applies = |moment: f64, id| is_always || self.applies(goal, moment, id);
        let covered = self.requests.iter().filter(|it| applies(it.due, it.environment_id));
        let calendar = Calendar::new(run.clone(), &goal.scope);
        let days = match goal.target {
            Target::Response { within, percent } => {
                response::days(covered, &calendar, within.as_secs_f64(), percent)
            }
            Target::FinishBy(time) => deadline::days(covered, self.midnight, time),
            Target::Throughput(rate) => {
                let all = self.requests.iter().sorted_by(|a, b| a.due.total_cmp(&b.due));
                let all = all.as_slice();
                let applies_at = |moment| {
                    // The latest request to arrive is the best witness of the environment.
                    let arrived = all.partition_point(|request| request.due <= moment);
                    applies(moment, all[arrived.saturating_sub(1)].environment_id)
                };
                throughput::days(all, &calendar, rate, |window| {
                    self.complete.start <= window.start
                        && window.end <= self.complete.end
                        && window.start <= run.end
                        && applies_at(window.start)
                        && applies_at(window.end - 1e-3)
                })
            }
        };
        let dated = |Day { date, requests, achieved_percent, achieved }| DayResult {
            date: self.midnight.date().saturating_add(date.clamp(-1, 7_000_000).days()),
            requests,
            achieved_percent,
            achieved,
            ratio: achieved.ratio(goal.target),
        };
        GoalResult::new(goal.target, goal.scope.clone(), days.into_iter().map(dated).collect())
    }

    fn applies(&self, goal: &Goal, seconds: f64, id: Option<NonZeroU32>) -> bool {
        let since = SignedDuration::try_from_secs_f64(seconds).unwrap_or(SignedDuration::MAX);
        let moment = self.midnight.saturating_add(since);
        let environment = match goal.scope.environment[..] {
            [] => EnvironmentId::from_index(0),
            _ => environment::in_force(&self.rules, moment, id),
        };
        goal.applies(moment, environment)
    }
}

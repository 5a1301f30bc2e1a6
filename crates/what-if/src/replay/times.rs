//! The times of a request that anchoring corrects.

use std::time::Duration;

use ampgate_dbql::{Interventions, Record};
use jiff::civil::DateTime;

use super::row::Row;
use crate::summary::time_between;

/// A request whose times change by fewer seconds than this counts as untouched.
const UNTOUCHED: f64 = 1e-6;

/// The respects in which a baseline misses a whole workload in one direction.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Bias {
    pub in_delay: bool,
    pub in_run: bool,
    pub in_outcome: bool,
}

/// The times of a request that ran and ended, in seconds.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Times {
    /// Its arrival, from the start of the run.
    pub at: f64,
    /// The time from its arrival to its first step that is not parsing. Meters and throttles
    /// both add to it.
    pub delay: f64,
    /// The time from its first step to its answer.
    pub run: f64,
}

impl From<[Duration; 3]> for Times {
    fn from(times: [Duration; 3]) -> Self {
        let [at, delay, run] = times.map(|time| time.as_secs_f64());
        Self { at, delay, run }
    }
}

impl Times {
    pub(super) fn logged(row: &Row) -> Option<Self> {
        Some(Self {
            at: row.at.as_secs_f64(),
            delay: row.timing.first_step.get()?.saturating_sub(row.parse).as_secs_f64(),
            run: row.run_time()?.as_secs_f64(),
        })
    }

    pub(super) fn simulated(record: &Record, start: DateTime) -> Option<Self> {
        Self::of_record(record, start).map(Self::from)
    }

    /// Returns the exact times of a simulated request, in the order of the fields.
    pub(super) fn of_record(record: &Record, start: DateTime) -> Option<[Duration; 3]> {
        let run = record.response.get()?.saturating_sub(record.first_step.get()?);
        Some([time_between(start, record.start), record.queued(), run])
    }

    pub(super) fn response(self) -> f64 {
        self.delay + self.run
    }

    /// Corrects these simulated times by how the `baseline` misses the `logged` ones.
    ///
    /// A misfit that the request's whole workload shares has a lasting cause, so it is corrected in
    /// full. Any other comes from the moment and from the work that ran beside the request. It
    /// fades as the change outweighs it, and never makes or removes a wait. A request that the
    /// change does not touch gets its logged times.
    pub(super) fn anchored(self, logged: Self, baseline: Self, bias: Bias) -> Self {
        let change = self.distance(baseline);
        if change <= UNTOUCHED {
            return logged;
        }
        let misfit = logged.distance(baseline);
        let weight = misfit / (misfit + change);
        let part = |of: fn(Self) -> f64, weight: f64| {
            let [new, logged, baseline] = [self, logged, baseline].map(of);
            // What the change adds is added, and what it takes away is taken in proportion.
            let corrected =
                if new < baseline { logged * (new / baseline) } else { logged + (new - baseline) };
            new + weight * (corrected - new)
        };
        let all_wait = logged.delay > 0.0 && baseline.delay > 0.0 && self.delay > 0.0;
        Self {
            at: (self.at + weight * (logged.at - baseline.at)).max(0.0),
            delay: part(
                |it| it.delay,
                if bias.in_delay {
                    1.0
                } else if all_wait {
                    weight
                } else {
                    0.0
                },
            ),
            run: part(|it| it.run, if bias.in_run { 1.0 } else { weight }),
        }
    }

    fn distance(self, other: Self) -> f64 {
        (self.at - other.at).abs() + (self.delay - other.delay).abs() + (self.run - other.run).abs()
    }

    /// Gives a simulated record these times, and holds its answer until `minimum` has passed. Its
    /// parsing takes as long as before, and a meter has the given fraction of the delay.
    pub(super) fn write_to(
        self,
        record: &mut Record,
        start: DateTime,
        deferred: f64,
        minimum: Duration,
    ) {
        let time = |seconds: f64| Duration::from_nanos((1e9 * seconds).round() as u64);
        let parse = parse_time(record);
        let own = fraction(record.workload_delay.duration(), record.delay.duration());
        let (queued, defer) = (time(self.delay), time(self.delay * deferred));
        let response = parse + queued + time(self.run);
        record.start = start.saturating_add(time(self.at));
        record.first_step = (parse + queued).into();
        record.response = response.into();
        record.delay = (queued - defer).into();
        record.workload_delay = time(self.delay * (1.0 - deferred) * own).into();
        set_defer_and_hold(record, defer, minimum.saturating_sub(response));
    }
}

/// Returns how long a simulated request was parsed.
pub(super) fn parse_time(record: &Record) -> Duration {
    record.first_step.or_zero().saturating_sub(record.queued())
}

/// Returns the fraction of `whole` that `part` is, which is 0 if there is no part.
pub(super) fn fraction(part: Duration, whole: Duration) -> f64 {
    if part.is_zero() { 0.0 } else { part.div_duration_f64(whole).min(1.0) }
}

pub(super) fn set_defer_and_hold(record: &mut Record, defer: Duration, response_hold: Duration) {
    if (record.defer(), record.response_hold()) != (defer, response_hold) {
        let simulated = record.interventions.take().unwrap_or_default();
        let defer_rule = simulated.defer_rule.filter(|_| !defer.is_zero());
        record.interventions =
            Interventions { defer, defer_rule, response_hold, ..*simulated }.boxed();
    }
}

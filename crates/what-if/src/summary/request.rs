//! How one request counts in every figure, and where its time went.

use std::num::NonZeroU32;
use std::time::Duration;

use ampgate_dbql::{Delay, Nullable, Outcome, Record};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use crate::packed::pack_fields;

/// The name under which requests without a workload are counted.
pub const NO_WORKLOAD: &str = "(no workload)";

/// Returns the workload under which a request counts, which is the one in which it started.
pub fn workload_of(record: &Record) -> &str {
    record.workload_name().unwrap_or(NO_WORKLOAD)
}

/// Returns the time from one moment to a later one, or zero if it is not later.
pub(crate) fn time_between(from: DateTime, to: DateTime) -> Duration {
    to.duration_since(from).try_into().unwrap_or_default()
}

/// The time that a request lost before it arrived, which its record does not show.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Lateness {
    /// How much later than scheduled it arrived, for any reason.
    pub postponed: Duration,
    /// How long it waited for a session or a pooled connection. This counts against its goal.
    pub put_off: Duration,
    /// How long after its logged or planned arrival it came, which is negative if it came sooner.
    pub after_due: SignedDuration,
}

impl Lateness {
    /// Returns the lateness that a stored record tells. Only that of a prediction tells any.
    pub(crate) fn of_record(record: &Record) -> Self {
        let Some(logged) = &record.logged else { return Self::default() };
        Self {
            postponed: time_between(logged.start, record.start),
            put_off: logged.put_off,
            after_due: record.start.duration_since(logged.start),
        }
    }

    /// Returns the lateness of a scenario's request, which is never put off.
    pub(crate) fn of_scheduled(arrival: Duration, scheduled: Option<Duration>) -> Self {
        let postponed = arrival.saturating_sub(scheduled.unwrap_or(arrival));
        Self { postponed, after_due: postponed.try_into().unwrap_or_default(), ..Self::default() }
    }
}

/// The times and the outcome of a request. The fields are those of a [`Record`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub first_step: Nullable<Duration>,
    pub response: Nullable<Duration>,
    pub defer: Nullable<Duration>,
    pub delay: Delay,
    pub response_hold: Nullable<Duration>,
    pub flex_released: bool,
    pub awt_wait: Nullable<Duration>,
    pub lock_wait: Nullable<Duration>,
    pub cpu: Nullable<Duration>,
    pub outcome: Outcome,
    pub environment_id: Option<NonZeroU32>,
}

pack_fields!(Timing {
    first_step,
    response,
    defer,
    delay,
    response_hold,
    flex_released,
    awt_wait,
    lock_wait,
    cpu,
    outcome,
    environment_id
});

impl Timing {
    pub(crate) fn new(record: &Record) -> Self {
        let Record { first_step, response, delay, awt_wait, lock_wait, cpu, outcome, .. } = *record;
        let unless_zero = |time: Duration| (!time.is_zero()).then_some(time).into();
        Self {
            first_step,
            response,
            defer: unless_zero(record.defer()),
            delay,
            response_hold: unless_zero(record.response_hold()),
            flex_released: record.interventions.as_ref().is_some_and(|it| it.flex_released),
            awt_wait,
            lock_wait,
            cpu,
            outcome,
            environment_id: record.environment_id,
        }
    }

    /// Returns the response that the user saw, which includes any hold on the answer.
    pub(crate) fn answered(&self) -> Option<Duration> {
        Some(self.response.get()?.saturating_add(self.response_hold.or_zero()))
    }

    /// Returns [`Self::answered`], if the request completed.
    pub(crate) fn completed_response(&self) -> Option<Duration> {
        self.answered().filter(|_| self.outcome == Outcome::Completed)
    }
}

/// What one request adds to a tally. It is worked out once, however many tallies count it.
pub(super) struct Contribution {
    /// This counts from the start of the period.
    pub arrival: Duration,
    pub timing: Timing,
    pub lateness: Lateness,
    /// The seconds of each of the [`TimeSpent::parts`].
    pub time: [f64; 7],
    /// The seconds from the start of the period to its answer, or zero if it has none.
    pub end: f64,
    pub was_moved: bool,
    pub was_demoted: bool,
}

impl Contribution {
    /// A request that has no response lasts until the end of a period of this `length`.
    #[inline]
    pub(super) fn new(
        arrival: Duration,
        timing: Timing,
        lateness: Lateness,
        length: Duration,
    ) -> Self {
        let total = timing.response.get().unwrap_or_else(|| length.saturating_sub(arrival));
        let time = TimeSpent::from_timing(&timing, total).parts().map(|part| part.as_secs_f64());
        let end = timing.answered().map_or(0.0, |response| (arrival + response).as_secs_f64());
        Self { arrival, timing, lateness, time, end, was_moved: false, was_demoted: false }
    }

    #[inline]
    pub(super) fn of_record(
        arrival: Duration,
        record: &Record,
        lateness: Lateness,
        length: Duration,
    ) -> Self {
        let last = record.final_workload_name();
        Self {
            was_moved: last.is_some() && last != record.workload_name(),
            was_demoted: record.tactical_cpu_exceptions > 0 || record.tactical_io_exceptions > 0,
            ..Self::new(arrival, Timing::new(record), lateness, length)
        }
    }
}

/// The parts of a response time: as `Duration`s for one request, or summed in seconds for many.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeSpent<T = f64> {
    /// The time before the request met the rules.
    pub parsing: T,
    /// The time for which a meter deferred it.
    #[serde(default)]
    pub defer: T,
    /// The time in the delay queue.
    pub throttle: T,
    /// The time spent waiting for AMP worker tasks.
    pub awt_wait: T,
    /// The time spent waiting for locks.
    pub lock_wait: T,
    /// The remaining time, which was spent using or waiting for CPU and I/O.
    pub running: T,
    /// The time for which the answer was then held, to make up a minimum response time.
    #[serde(default)]
    pub hold: T,
}

impl<T: Copy + std::iter::Sum> TimeSpent<T> {
    /// Returns the parts in the order of the fields, which is that of a request's life.
    pub fn parts(&self) -> [T; 7] {
        let Self { parsing, defer, throttle, awt_wait, lock_wait, running, hold } = *self;
        [parsing, defer, throttle, awt_wait, lock_wait, running, hold]
    }

    /// Returns the sum of the parts.
    pub fn total(&self) -> T {
        self.parts().into_iter().sum()
    }
}

/// Returns the time until a request's end, before any hold, or until `end` if it has none.
pub(crate) fn time_in_system(record: &Record, end: DateTime) -> Duration {
    record.response.get().unwrap_or_else(|| time_between(record.start, end))
}

impl TimeSpent<Duration> {
    /// Divides a request's response time, or the time until `end` of one that has no response.
    pub fn new(record: &Record, end: DateTime) -> Self {
        Self::from_timing(&Timing::new(record), time_in_system(record, end))
    }

    #[inline]
    fn from_timing(timing: &Timing, total: Duration) -> Self {
        let before = timing.first_step.get().map_or(total, |first| first.min(total));
        let throttle = timing.delay.duration().min(before);
        // Waits are summed over steps, so those of parallel steps can exceed the run time.
        let lock_wait = timing.lock_wait.or_zero().min(total - before);
        let awt_wait = timing.awt_wait.or_zero().min(total - before - lock_wait);
        let running = total - before - lock_wait - awt_wait;
        let defer = timing.defer.or_zero().min(before - throttle);
        let (parsing, hold) = (before - throttle - defer, timing.response_hold.or_zero());
        Self { parsing, defer, throttle, awt_wait, lock_wait, running, hold }
    }
}

impl TimeSpent {
    /// Adds the seconds of each part, in the order of [`Self::parts`].
    pub(super) fn add(&mut self, parts: [f64; 7]) {
        let [parsing, defer, throttle, awt_wait, lock_wait, running, hold] = parts;
        self.parsing += parsing;
        self.defer += defer;
        self.throttle += throttle;
        self.awt_wait += awt_wait;
        self.lock_wait += lock_wait;
        self.running += running;
        self.hold += hold;
    }
}

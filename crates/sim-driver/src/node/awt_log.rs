//! A node's part of the AWT log, written as time passes.

use std::time::Duration;

use super::awts::Awts;
use crate::model::System;
use crate::run::{AwtLog, IntervalRun};
use crate::time::Nanos;

/// A close-up that has this many intervals merges them into longer ones.
const MOST_INTERVALS: u64 = 60;
/// How many intervals each merge joins. They grow through 1 s, 5 s, 10 s, 30 s, 1 m, 5 m and 10 m.
const MERGES: [u64; 6] = [5, 2, 3, 2, 5, 2];

#[derive(Debug)]
pub(crate) struct AwtLogWriter {
    interval: Nanos,
    interval_end: Nanos,
    /// The merges still to come before `interval` is the system's own.
    merges: &'static [u64],
    /// After those merges, the interval doubles whenever there are this many. The number is even.
    most_intervals: u64,
    runs: Vec<IntervalRun>,
}

impl AwtLogWriter {
    /// A close-up starts with the shortest intervals that divide the system's evenly.
    pub(super) fn new(system: &System, close_up: bool) -> Self {
        let mut interval = Nanos::from(system.log_interval);
        let mut first = MERGES.len();
        while close_up && first > 0 && interval.0.is_multiple_of(MERGES[first - 1]) {
            first -= 1;
            interval.0 /= MERGES[first];
        }
        let merges = &MERGES[first..];
        let most_intervals = AwtLog::MAX_ROWS / u64::from(system.amps()) / 2 * 2;
        Self { interval, interval_end: interval, merges, most_intervals, runs: Vec::new() }
    }

    /// What happens at the very end of an interval still belongs to it.
    pub(super) fn is_due(&self, now: Nanos) -> bool {
        now > self.interval_end
    }

    /// Logs the intervals that ended before `now`.
    #[cold]
    pub(super) fn catch_up(&mut self, now: Nanos, awts: &mut Awts) {
        loop {
            let (most, merge, later) = match self.merges {
                [merge, later @ ..] => (MOST_INTERVALS, *merge, later),
                none => (self.most_intervals, 2, none),
            };
            if now.0 <= self.interval.0.saturating_mul(most) {
                break;
            }
            self.log_until(most, awts);
            self.runs = IntervalRun::merged(&self.runs, merge);
            self.interval.0 *= merge;
            self.merges = later;
            self.interval_end = Nanos(self.interval.0.saturating_mul(most / merge + 1));
        }
        if self.is_due(now) {
            self.log_until((now.0 - 1) / self.interval.0, awts);
        }
    }

    /// Closes the log of a run that ends at `end`, and gives the length of its intervals.
    pub(crate) fn close(&mut self, end: Nanos, awts: &mut Awts) -> (Duration, Vec<IntervalRun>) {
        self.catch_up(end, awts);
        self.log_until(end.0.div_ceil(self.interval.0).max(1), awts);
        (self.interval.into(), std::mem::take(&mut self.runs))
    }

    /// Logs the present interval, and the idle ones that follow it before interval `until`.
    fn log_until(&mut self, until: u64, awts: &mut Awts) {
        let present = self.interval_end.0 / self.interval.0;
        self.runs.push(IntervalRun { until: present, amps: awts.take_figures() });
        if until > present {
            self.runs.push(IntervalRun { until, amps: awts.take_figures() });
        }
        self.interval_end = Nanos(self.interval.0.saturating_mul(until + 1));
    }
}

//! A node's part of the AWT log, written as time passes.

use std::time::Duration;

use crate::run::{AmpInterval, AwtLog, IntervalRun};
use crate::time::Nanos;

/// A close-up that has this many intervals merges them into longer ones.
const MOST_INTERVALS: u64 = 60;
/// How many intervals each merge joins. They grow through 1 s, 5 s, 10 s, 30 s, 1 m, 5 m and 10 m.
const MERGES: [u64; 6] = [5, 2, 3, 2, 5, 2];

/// In its methods, `figures` gives each AMP's figures since the last call.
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

/// A writer that is never due, which stands in for one that is in use or has been closed.
impl Default for AwtLogWriter {
    fn default() -> Self {
        Self::new(Duration::MAX, 1)
    }
}

impl AwtLogWriter {
    /// `amps` counts those of the whole system.
    pub(super) fn new(interval: Duration, amps: u32) -> Self {
        Self {
            interval: interval.into(),
            interval_end: interval.into(),
            merges: &[],
            most_intervals: AwtLog::MAX_ROWS / u64::from(amps) / 2 * 2,
            runs: Vec::new(),
        }
    }

    /// Starts the log with the shortest intervals that divide the system's evenly.
    pub(crate) fn zoom_in(&mut self) {
        for (index, merge) in MERGES.iter().enumerate().rev() {
            if !self.interval.0.is_multiple_of(*merge) {
                break;
            }
            self.interval.0 /= merge;
            self.interval_end = self.interval;
            self.merges = &MERGES[index..];
        }
    }

    /// What happens at the very end of an interval still belongs to it.
    pub(super) fn is_due(&self, now: Nanos) -> bool {
        now > self.interval_end
    }

    /// Logs the intervals that ended before `now`.
    #[cold]
    pub(super) fn catch_up(&mut self, now: Nanos, mut figures: impl FnMut() -> Box<[AmpInterval]>) {
        loop {
            let (most, merge, later) = match self.merges {
                [merge, later @ ..] => (MOST_INTERVALS, *merge, later),
                none => (self.most_intervals, 2, none),
            };
            if now.0 <= self.interval.0.saturating_mul(most) {
                break;
            }
            self.log_until(most, &mut figures);
            self.runs = IntervalRun::merged(&self.runs, merge);
            self.interval.0 *= merge;
            self.merges = later;
            self.interval_end = Nanos(self.interval.0.saturating_mul(most / merge + 1));
        }
        if self.is_due(now) {
            self.log_until((now.0 - 1) / self.interval.0, figures);
        }
    }

    /// Closes the log of a run that ends at `end`, and gives the length of its intervals.
    pub(super) fn close(
        mut self,
        end: Nanos,
        mut figures: impl FnMut() -> Box<[AmpInterval]>,
    ) -> (Duration, Vec<IntervalRun>) {
        self.catch_up(end, &mut figures);
        self.log_until(end.0.div_ceil(self.interval.0).max(1), figures);
        (self.interval.into(), self.runs)
    }

    /// Logs the present interval, and the idle ones that follow it before interval `until`.
    fn log_until(&mut self, until: u64, mut figures: impl FnMut() -> Box<[AmpInterval]>) {
        let present = self.interval_end.0 / self.interval.0;
        self.runs.push(IntervalRun { until: present, amps: figures() });
        if until > present {
            self.runs.push(IntervalRun { until, amps: figures() });
        }
        self.interval_end = Nanos(self.interval.0.saturating_mul(until + 1));
    }
}

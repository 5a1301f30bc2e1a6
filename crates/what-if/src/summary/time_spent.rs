//! Where requests' time went.

use std::time::Duration;

use ampgate_dbql::Record;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::time_in_system;

/// The parts of a response time: as `Duration`s for one request, or in seconds for many.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct TimeSpent<T = f64> {
    /// Before it met the rules.
    pub parsing: T,
    /// In the delay queue.
    pub throttle: T,
    /// Waiting for AMP worker tasks.
    pub awt_wait: T,
    /// Waiting for locks.
    pub lock_wait: T,
    /// The rest: using or waiting for CPU and I/O.
    pub running: T,
}

impl<T: Copy> TimeSpent<T> {
    /// Each part with its name, in the order of a request's life.
    pub fn parts(&self) -> [(&'static str, T); 5] {
        [
            ("parsing", self.parsing),
            ("throttle", self.throttle),
            ("AWT wait", self.awt_wait),
            ("lock wait", self.lock_wait),
            ("running", self.running),
        ]
    }
}

impl TimeSpent<Duration> {
    /// The parts add up to the response time, or for an unfinished request to its time until `end`.
    pub fn of(record: &Record, end: DateTime) -> Self {
        let total = time_in_system(record, end);
        let before = record.first_step.get().map_or(total, |first| first.min(total));
        let throttle = record.delay.duration().min(before);
        // Waits are summed over steps, so those of parallel steps can overlap.
        let lock_wait = record.lock_wait.or_zero().min(total - before);
        let awt_wait = record.awt_wait.or_zero().min(total - before - lock_wait);
        let running = total - before - lock_wait - awt_wait;
        Self { parsing: before - throttle, throttle, awt_wait, lock_wait, running }
    }
}

impl TimeSpent {
    /// All the parts together.
    pub fn total(&self) -> f64 {
        self.parts().iter().map(|part| part.1).sum()
    }

    pub(super) fn add(&mut self, one: TimeSpent<Duration>) {
        self.parsing += one.parsing.as_secs_f64();
        self.throttle += one.throttle.as_secs_f64();
        self.awt_wait += one.awt_wait.as_secs_f64();
        self.lock_wait += one.lock_wait.as_secs_f64();
        self.running += one.running.as_secs_f64();
    }
}

//! What a replay remembers of a logged request, in a quarter of a record's memory.

use std::ops::Range;
use std::time::Duration;

use ampgate_dbql::Record;

use crate::summary::Timing;

#[derive(Debug, Clone)]
pub(super) struct Row {
    /// The request's times. It has a `first_step` exactly if it ran.
    pub timing: Timing,
    /// The index of the logged workload whose priority the request had for most of its run.
    pub ran_in: Option<u32>,
}

impl Row {
    pub(super) fn new(record: &Record, ran_in: Option<u32>) -> Self {
        let timing = Timing { first_step: record.run_start().into(), ..Timing::new(record) };
        Self { timing, ran_in }
    }

    pub(super) fn run_time(&self) -> Option<Duration> {
        Some(self.timing.response.get()?.saturating_sub(self.timing.first_step.get()?))
    }

    /// Returns when the request was at work, which is after any wait for its locks.
    pub(super) fn running(&self, arrival: Duration) -> Option<Range<Duration>> {
        let Timing { first_step, response, lock_wait, .. } = self.timing;
        let locked = lock_wait.or_zero().min(self.run_time().unwrap_or_default());
        let end = response.get().map_or(Duration::MAX, |response| arrival + response);
        Some(arrival + first_step.get()? + locked..end)
    }
}

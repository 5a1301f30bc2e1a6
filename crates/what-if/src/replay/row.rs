//! What a replay remembers of a logged request, in a quarter of a record's memory.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Delay, Nullable, Origin, Outcome, Record};
use jiff::civil::DateTime;

/// Times count from the request's arrival.
#[derive(Debug, Clone)]
pub(super) struct Row {
    pub first_step: Nullable<Duration>,
    pub response: Nullable<Duration>,
    pub delay: Delay,
    pub awt_wait: Nullable<Duration>,
    pub lock_wait: Nullable<Duration>,
    pub cpu: Nullable<Duration>,
    pub outcome: Outcome,
    /// The place of the logged workload whose priority it had for most of its run.
    pub ran_in: Option<u32>,
}

impl Row {
    pub(super) fn new(record: &Record, ran_in: Option<u32>) -> Self {
        Self {
            first_step: record.run_start().into(),
            response: record.response,
            delay: record.delay,
            awt_wait: record.awt_wait,
            lock_wait: record.lock_wait,
            cpu: record.cpu,
            outcome: record.outcome,
            ran_in,
        }
    }

    /// From its first step to its end.
    pub(super) fn run_time(&self) -> Option<Duration> {
        Some(self.response.get()?.saturating_sub(self.first_step.get()?))
    }

    /// A record with its times and outcome.
    pub(super) fn record(&self, id: u64, start: DateTime, origin: Arc<Origin>) -> Record {
        Record {
            first_step: self.first_step,
            response: self.response,
            delay: self.delay,
            awt_wait: self.awt_wait,
            lock_wait: self.lock_wait,
            cpu: self.cpu,
            outcome: self.outcome,
            ..Record::new(id, start, origin)
        }
    }
}

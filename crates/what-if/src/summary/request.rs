//! How one request counts in every figure.

use std::time::Duration;

use ampgate_dbql::{Delay, Nullable, Outcome, Record};
use jiff::civil::DateTime;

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

/// The times and the outcome of a request. The fields are those of a [`Record`].
#[derive(Debug, Clone, Copy)]
pub(crate) struct Timing {
    pub first_step: Nullable<Duration>,
    pub response: Nullable<Duration>,
    pub delay: Delay,
    pub awt_wait: Nullable<Duration>,
    pub lock_wait: Nullable<Duration>,
    pub cpu: Nullable<Duration>,
    pub outcome: Outcome,
}

impl Timing {
    pub(crate) fn new(record: &Record) -> Self {
        let Record { first_step, response, delay, awt_wait, lock_wait, cpu, outcome, .. } = *record;
        Self { first_step, response, delay, awt_wait, lock_wait, cpu, outcome }
    }

    /// Returns the response time, if the request completed.
    pub(crate) fn completed_response(&self) -> Option<Duration> {
        self.response.get().filter(|_| self.outcome == Outcome::Completed)
    }
}

//! How one request counts, in every figure.

use std::time::Duration;

use ampgate_dbql::{Outcome, Record};
use jiff::civil::DateTime;

/// The name under which requests without a workload are counted.
pub const NO_WORKLOAD: &str = "(no workload)";

/// The workload under which a request counts: the one in which it started.
pub fn workload_of(record: &Record) -> &str {
    record.workload_name().unwrap_or(NO_WORKLOAD)
}

/// Its response time in seconds, which is infinite unless it completed.
pub(crate) fn response_of(record: &Record) -> f64 {
    let answer = record.response.get().filter(|_| record.outcome == Outcome::Completed);
    answer.map_or(f64::INFINITY, |time| time.as_secs_f64())
}

/// From its arrival to its end, or to the run's `end` if it has none. One that a stall kept from arriving has no time.
pub(crate) fn time_in_system(record: &Record, end: DateTime) -> Duration {
    let until_end = || end.duration_since(record.start).try_into().unwrap_or_default();
    record.response.get().unwrap_or_else(until_end)
}

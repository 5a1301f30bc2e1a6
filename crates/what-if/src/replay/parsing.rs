//! Telling parsing from delay in the gap between `StartTime` and `FirstStepTime`.

use std::time::Duration;

use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};

const SECOND: Duration = Duration::from_secs(1);

/// What a log says of the time that parsing takes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Parsing {
    /// The median gap of the requests that were not delayed.
    usual: Duration,
    /// Whether the log says which requests were delayed.
    has_delays: bool,
}

impl Parsing {
    pub(super) fn new(log: &Log) -> Self {
        let undelayed = log.records.iter().filter(|record| !record.delay.waited());
        let mut gaps: Vec<Duration> = undelayed.filter_map(Record::run_start).collect();
        let middle = gaps.len().saturating_sub(1) / 2;
        let usual =
            if gaps.is_empty() { Duration::ZERO } else { *gaps.select_nth_unstable(middle).1 };
        let has_delays = !log.columns.is_disjoint(Column::DelayTime | Column::DelaySeconds);
        Self { usual, has_delays }
    }

    /// Returns the part of a request's gap that was parsing.
    pub(super) fn time(self, record: &Record) -> Duration {
        let rest = gap(record).saturating_sub(record.delay.duration());
        match (self.has_delays, record.delay.is_cut()) {
            (true, false) => rest,
            // A delay that was cut to whole seconds hides up to a second in the rest.
            (true, true) => self.usual.clamp(rest.saturating_sub(SECOND), rest),
            (false, _) if rest < SECOND => rest,
            (false, _) => self.usual.min(SECOND),
        }
    }

    /// Whether part of the request's gap is assumed to be a delay that the log does not give.
    pub(super) fn assumes_delay(self, record: &Record) -> bool {
        !self.has_delays && self.time(record) < gap(record).saturating_sub(record.delay.duration())
    }
}

/// Returns the time from a request's arrival until it ran, or until its answer if it never ran.
fn gap(record: &Record) -> Duration {
    record.run_start().or(record.response.get()).unwrap_or_default()
}

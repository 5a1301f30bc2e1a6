//! Telling parsing from delay in the gap between `StartTime` and `FirstStepTime`.

use std::time::Duration;

use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};

use super::row;

const SECOND: Duration = Duration::from_secs(1);

/// What a log says of the time that parsing takes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Parsing {
    /// The median gap of the requests that did not wait.
    usual: Duration,
    /// Whether the log says who waited.
    has_delays: bool,
}

impl Parsing {
    pub(super) fn of(log: &Log) -> Self {
        let undelayed = log.records.iter().filter(|record| !record.delay.waited());
        let mut gaps: Vec<Duration> = undelayed.filter_map(row::first_step).collect();
        let middle = gaps.len().saturating_sub(1) / 2;
        Self {
            usual: if gaps.is_empty() {
                Duration::ZERO
            } else {
                *gaps.select_nth_unstable(middle).1
            },
            has_delays: [Column::DelayTime, Column::DelaySeconds]
                .into_iter()
                .any(|column| log.columns.contains(column)),
        }
    }

    /// The part of a request's gap that was parsing. For one that never ran, the gap lasts until its answer.
    pub(super) fn time(self, record: &Record) -> Duration {
        let rest = gap(record).saturating_sub(record.delay.duration());
        match (self.has_delays, record.delay.is_cut()) {
            (true, false) => rest,
            // Up to a second of the rest is delay that the cut hid.
            (true, true) => self.usual.clamp(rest.saturating_sub(SECOND), rest),
            (false, _) if rest < SECOND => rest,
            (false, _) => self.usual.min(SECOND),
        }
    }

    /// Whether a delay that the log does not give is assumed in the request's gap.
    pub(super) fn assumes_delay(self, record: &Record) -> bool {
        !self.has_delays && self.time(record) < gap(record).saturating_sub(record.delay.duration())
    }
}

fn gap(record: &Record) -> Duration {
    row::first_step(record).or(record.response.get()).unwrap_or_default()
}

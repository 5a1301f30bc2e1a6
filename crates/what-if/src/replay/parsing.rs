//! How much of the time before a logged request's first step was parsing.

use std::time::Duration;

use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};

const SECOND: Duration = Duration::from_secs(1);
/// The nanoseconds to which logs round their timestamps, with the coarsest first.
const TICKS: [u32; 3] = [10_000_000, 1_000_000, 1000];

/// What a log says of the time that parsing takes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Parsing {
    /// The median gap of the requests that were not delayed.
    usual: Duration,
    /// Whether the log says which requests were delayed.
    has_delays: bool,
    /// The nanoseconds of which every timestamp is a multiple.
    tick: u32,
}

impl Parsing {
    pub(super) fn new(log: &Log) -> Self {
        let undelayed = log.records.iter().filter(|record| !record.was_queued());
        let mut gaps: Vec<Duration> = undelayed.filter_map(Record::run_start).collect();
        let middle = gaps.len().saturating_sub(1) / 2;
        let usual =
            if gaps.is_empty() { Duration::ZERO } else { *gaps.select_nth_unstable(middle).1 };
        let has_delays = !log.columns.is_disjoint(Column::DelayTime | Column::DelaySeconds);
        let is_tick = |&tick: &u32| {
            let mut steps = log.records.iter().filter_map(|record| record.first_step.get());
            steps.all(|time| time.subsec_nanos().is_multiple_of(tick))
        };
        Self { usual, has_delays, tick: TICKS.into_iter().find(is_tick).unwrap_or(1) }
    }

    pub(super) fn time(self, record: &Record) -> Duration {
        let rest = gap(record).saturating_sub(record.queued());
        match (self.has_delays, record.delay.is_cut()) {
            // The timestamps' rounding would otherwise reorder requests that arrived together.
            (true, false) if self.is_rounding(record, rest) => self.usual.min(gap(record)),
            (true, false) => rest,
            // A delay that was cut to whole seconds hides up to a second in the rest.
            (true, true) => self.usual.clamp(rest.saturating_sub(SECOND), rest),
            (false, _) if rest < SECOND => rest,
            (false, _) => self.usual.min(SECOND),
        }
    }

    /// Whether part of the request's gap is assumed to be a delay that the log does not give.
    pub(super) fn assumes_delay(self, record: &Record) -> bool {
        !self.has_delays && self.time(record) < gap(record).saturating_sub(record.queued())
    }

    /// Whether a request's wait is finer than the timestamps, and the `rest` of its gap differs
    /// from the usual one by less than they can show.
    fn is_rounding(self, record: &Record, rest: Duration) -> bool {
        !record.queued().subsec_nanos().is_multiple_of(self.tick)
            && rest.abs_diff(self.usual) < Duration::from_nanos(self.tick.into())
    }
}

/// Returns the time from a request's arrival until it ran, or until its answer if it never ran.
fn gap(record: &Record) -> Duration {
    record.run_start().or(record.response.get()).unwrap_or_default()
}

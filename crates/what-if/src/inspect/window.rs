//! A stretch of a log's time, and the part of each request that falls in it.

use std::ops::{Range, RangeInclusive};
use std::time::Duration;

use ampgate_dbql::export::{Log, SummaryRow};
use ampgate_dbql::{Outcome, Record};
use jiff::civil::DateTime;
use rayon::prelude::*;

use super::{Options, Scope};
use crate::reader::is_idle_call;

/// A moment or a length of time in microseconds, which is as fine as an export's clock. Moments
/// count from the year 0, because the rows may come in any order.
pub(super) type Micros = u64;

pub(super) const SECOND: Micros = 1_000_000;

#[inline]
pub(super) fn micros(time: Duration) -> Micros {
    time.as_secs() * SECOND + Micros::from(time.subsec_micros())
}

/// Counts the days itself, because this runs several times for each of millions of records.
#[inline]
pub(super) fn moment(time: DateTime) -> Micros {
    const DAYS_BEFORE_MONTH: [u64; 12] = [0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334];
    let Ok(year) = u64::try_from(time.year()) else { return 0 };
    let years = year + u64::from(time.month() > 2);
    let leap_days = years.div_ceil(4) - years.div_ceil(100) + years.div_ceil(400);
    let [month, day, hour, minute, second] =
        [time.month() - 1, time.day() - 1, time.hour(), time.minute(), time.second()]
            .map(|it| it as u64);
    let days = 365 * year + leap_days + DAYS_BEFORE_MONTH[month as usize] + day;
    (((days * 24 + hour) * 60 + minute) * 60 + second) * SECOND
        + time.subsec_nanosecond() as u64 / 1000
}

/// Returns the moment that comes a `time` after a request's `arrival`. It is cut to a microsecond
/// only once, or a request could seem to start before the end of the one that it waited for.
#[inline]
pub(super) fn moment_after(record: &Record, arrival: Micros, time: Duration) -> Micros {
    let nanos = u32::from(record.start.nanosecond().unsigned_abs()) + time.subsec_nanos() % 1000;
    arrival + micros(time) + Micros::from(nanos / 1000)
}

pub(super) fn date_time(moment: Micros) -> DateTime {
    DateTime::ZERO.saturating_add(Duration::from_micros(moment))
}

pub(super) fn seconds(time: Micros) -> f64 {
    time as f64 / SECOND as f64
}

/// Returns the length of time that two periods have in common.
#[inline]
pub(super) fn overlap(one: &Range<Micros>, other: &Range<Micros>) -> Micros {
    one.end.min(other.end).saturating_sub(one.start.max(other.start))
}

/// A stretch of time. A request counts in it if it ran or waited in it. The default is all time.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Window {
    /// Its first moment, or `None` for the start of the log.
    pub from: Option<DateTime>,
    /// The first moment after it, or `None` for the end of the log.
    pub to: Option<DateTime>,
}

impl Window {
    /// Removes the requests that do not count in the window.
    pub fn trim(self, log: &mut Log) {
        if self != Self::default() {
            let scope = Scope::new(log, &Options { window: self, ..Options::default() });
            log.records.retain(|record| scope.life(record).touches(&scope.period));
        }
    }

    /// Returns the first and the last moment of a log, unless it is empty.
    pub fn span_of(log: &Log) -> Option<RangeInclusive<DateTime>> {
        span(log).map(|span| date_time(span.start)..=date_time(span.end))
    }

    /// Returns the window's moments, with any open end taken from the `span` of a log.
    pub(super) fn within(self, span: &Range<Micros>) -> Range<Micros> {
        self.from.map_or(span.start, moment)..self.to.map_or(span.end + 1, moment)
    }
}

/// Returns the time from a log's first arrival to its last arrival, first step or answer.
pub(super) fn span(log: &Log) -> Option<Range<Micros>> {
    let lives = log.records.par_iter().map(|record| {
        let arrival = moment(record.start);
        let last = record.response.or_zero().max(record.first_step.or_zero());
        arrival..moment_after(record, arrival, last)
    });
    let summarized = log.summaries.par_iter().map(|row| Summarized::new(row).period);
    lives.chain(summarized).reduce_with(|a, b| a.start.min(b.start)..a.end.max(b.end))
}

/// The requests of a summary row, which are taken to be spread evenly over its period.
pub(super) struct Summarized<'a> {
    pub row: &'a SummaryRow,
    pub period: Range<Micros>,
}

impl<'a> Summarized<'a> {
    pub(super) fn new(row: &'a SummaryRow) -> Self {
        let end = moment(row.collected);
        Self { row, period: end.saturating_sub(micros(SummaryRow::PERIOD))..end }
    }

    /// Returns the number of requests in a period, with their seconds of CPU and of run time.
    pub(super) fn part_in(&self, period: &Range<Micros>) -> (u64, [f64; 2]) {
        let passed = |moment| seconds(overlap(&self.period, &(0..moment)));
        let [before, by_end] =
            [period.start, period.end].map(|it| passed(it) / SummaryRow::PERIOD.as_secs_f64());
        // Rounding at the edges makes the counts of neighbouring periods add up.
        let count = |fraction: f64| (fraction * self.row.requests as f64).round() as u64;
        let part = |time: Duration| time.as_secs_f64() * (by_end - before).max(0.0);
        let requests = count(by_end).saturating_sub(count(before));
        (requests, [self.row.cpu.or_zero(), self.row.elapsed].map(part))
    }
}

/// When a logged request arrived, waited and ran.
#[derive(Debug, Clone)]
pub(super) struct Life {
    pub arrival: Micros,
    /// When meters and throttles kept it waiting.
    pub wait: Range<Micros>,
    /// When it ran. For a request that never ran, this is the empty period at its end.
    pub run: Range<Micros>,
    /// Whether it is a call, whose statements ran in its place.
    is_idle: bool,
}

impl Life {
    /// An unfinished request is taken to go on until `log_end`, if that is known.
    #[inline]
    pub(super) fn new(record: &Record, log_end: Option<Micros>) -> Self {
        let arrival = moment(record.start);
        let began = record.run_start().map(|after| moment_after(record, arrival, after));
        let end = match record.response.get() {
            Some(response) => moment_after(record, arrival, response),
            None => match log_end {
                Some(end) if record.outcome == Outcome::Unfinished => end.max(arrival),
                _ => began.unwrap_or(arrival),
            },
        };
        let began = began.map_or(end, |began| began.min(end));
        let queued = began.saturating_sub(micros(record.queued())).max(arrival);
        Self { arrival, wait: queued..began, run: began..end, is_idle: is_idle_call(record) }
    }

    /// Returns for how long the request counts as running in a period.
    #[inline]
    pub(super) fn run_in(&self, period: &Range<Micros>) -> Micros {
        if self.is_idle { 0 } else { overlap(&self.run, period) }
    }

    #[inline]
    pub(super) fn touches(&self, period: &Range<Micros>) -> bool {
        period.contains(&self.arrival) || overlap(&(self.arrival..self.run.end), period) > 0
    }

    /// Returns the fraction of the request's CPU that falls in a period. A log does not say when
    /// the CPU was used, so it is spread evenly over the run.
    #[inline]
    pub(super) fn fraction_in(&self, period: &Range<Micros>) -> f64 {
        match self.run.end - self.run.start {
            0 => f64::from(period.contains(&self.run.start)),
            _ if period.start <= self.run.start && self.run.end <= period.end => 1.0,
            length => overlap(&self.run, period) as f64 / length as f64,
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::ToSpan;
    use jiff::civil::datetime;

    use super::*;
    use crate::summary::time_between;

    #[test]
    fn a_moment_is_the_time_since_the_year_0() {
        for year in [-1, 0, 99, 399, 1899, 1999, 2023, 9997] {
            for time in datetime(year, 1, 1, 23, 58, 7, 6_005_999).series(1.day()).take(800) {
                assert_eq!(moment(time), micros(time_between(DateTime::ZERO, time)), "{time}");
            }
        }
    }
}

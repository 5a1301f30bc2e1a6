//! A run's time, cut into the columns of its charts.

use std::ops::Range;
use std::time::Duration;

use crate::words;
use jiff::civil::DateTime;

use super::chart::{Point, Scale};

/// The width of a chart over time, in pixels.
pub(super) const WIDTH: u32 = 920;

const MOST_COLUMNS: f64 = 420.0;
const MOST_MARKS: f64 = 10.0;
const DAY: f64 = 86_400.0;

/// The least of the lengths of time that people count in that is at least `seconds`.
pub(super) fn round_length(seconds: f64) -> f64 {
    let fractions = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
    let sixtieths = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0];
    let hours = [1.0, 2.0, 3.0, 6.0, 12.0, 24.0, 48.0, 168.0].map(|hours| hours * 3600.0);
    let mut lengths = fractions
        .into_iter()
        .chain(sixtieths)
        .chain(sixtieths.map(|minutes| minutes * 60.0))
        .chain(hours);
    lengths.find(|&length| length >= seconds).unwrap_or((seconds / DAY).ceil() * DAY)
}

/// A round length of time without its zeros: `5s`, `10m`, `1m 30s`.
pub(super) fn length(seconds: f64) -> String {
    let text = words::seconds(seconds);
    let text =
        [" 00s", " 00m", " 00h"].iter().fold(&*text, |text, zeros| text.trim_end_matches(zeros));
    text.replace(".00", "").replace(".0s", "s").replace(".0m", "m")
}

/// Moments count from the run's start.
#[derive(Debug, Clone, Copy)]
pub(super) struct TimeAxis {
    pub start: DateTime,
    pub end: Duration,
    column_nanos: u64,
}

impl TimeAxis {
    pub(super) fn new(start: DateTime, seconds: f64) -> Self {
        // Even a run that took no time needs a width.
        let end = Duration::from_secs_f64(seconds.max(0.001));
        Self {
            start,
            end,
            column_nanos: (round_length(end.as_secs_f64() / MOST_COLUMNS) * 1e9).round() as u64,
        }
    }

    pub(super) fn columns(&self) -> usize {
        (self.end.as_nanos() as u64).div_ceil(self.column_nanos) as usize
    }

    /// The length of every column but the last, in seconds.
    pub(super) fn column_seconds(&self) -> f64 {
        self.column_nanos as f64 / 1e9
    }

    /// The seconds at which a column begins and ends.
    pub(super) fn bounds(&self, column: usize) -> Range<f64> {
        let edge =
            |column: usize| (column as f64 * self.column_seconds()).min(self.end.as_secs_f64());
        edge(column)..edge(column + 1)
    }

    /// The columns that a span of nanoseconds touches.
    pub(super) fn touched(&self, span: Range<u64>) -> Range<usize> {
        let last = (span.end.div_ceil(self.column_nanos) as usize).min(self.columns());
        if span.is_empty() {
            0..0
        } else {
            ((span.start / self.column_nanos) as usize).min(last)..last
        }
    }

    /// Nanoseconds from the run's start.
    pub(super) fn nanos(&self, at: DateTime) -> u64 {
        at.duration_since(self.start).as_nanos().try_into().unwrap_or(0)
    }

    /// The corners of a staircase with a step for each column from `first` on.
    pub(super) fn staircase(
        &self,
        first: usize,
        heights: impl IntoIterator<Item = f64>,
    ) -> Vec<Point> {
        let mut corners: Vec<Point> = Vec::new();
        for (column, height) in (first..).zip(heights) {
            let bounds = self.bounds(column);
            match corners.last_mut() {
                Some(corner) if corner.1 == height => corner.0 = bounds.end,
                _ => corners.extend([(bounds.start, height), (bounds.end, height)]),
            }
        }
        corners
    }

    /// The outline of the area between zero and a height for each column.
    pub(super) fn skyline(&self, heights: impl IntoIterator<Item = f64>) -> Vec<Point> {
        let mut outline = self.staircase(0, heights);
        outline.extend([(self.end.as_secs_f64(), 0.0), (0.0, 0.0)]);
        outline
    }

    /// Seconds, marked at round times of the clock.
    pub(super) fn scale(&self) -> Scale {
        let end = self.end.as_secs_f64();
        let step = round_length(end / MOST_MARKS);
        let format = match step {
            ..1.0 => "%H:%M:%S%.3f",
            ..300.0 => "%H:%M:%S",
            ..DAY if end <= 1.25 * DAY => "%H:%M",
            ..DAY => "%a %H:%M",
            _ if end <= 366.0 * DAY => "%b %-d",
            _ => "%b %Y",
        };
        let since_midnight =
            self.start.time().duration_since(jiff::civil::Time::midnight()).as_secs_f64();
        let first = (-since_midnight).rem_euclid(step.min(DAY));
        let marks = (0..).map(|index| first + step * f64::from(index)).take_while(|&at| at <= end);
        let label = |at: f64| {
            self.date(Duration::from_millis((at * 1e3).round() as u64)).strftime(format).to_string()
        };
        Scale { range: 0.0..end, marks: marks.map(|at| (at, label(at))).collect() }
    }

    /// A moment, as exactly as the run's length calls for.
    pub(super) fn moment(&self, at: Duration) -> String {
        let format = match self.end.as_secs_f64() {
            ..60.0 => "%H:%M:%S%.3f",
            _ if self.date(self.end).date() == self.start.date() => "%H:%M:%S",
            _ => "%b %-d %H:%M:%S",
        };
        self.date(at).strftime(format).to_string()
    }

    fn date(&self, at: Duration) -> DateTime {
        self.start.saturating_add(at)
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::datetime;
    use rstest::rstest;

    use super::*;

    fn axis(seconds: f64) -> TimeAxis {
        TimeAxis::new(datetime(2024, 1, 1, 8, 47, 13, 0), seconds)
    }

    #[rstest]
    #[case(40.0, "08:47:15", "08:47:20")]
    #[case(3600.0, "08:50", "09:00")]
    #[case(DAY, "09:00", "12:00")]
    #[case(3.0 * DAY, "Mon 12:00", "Tue 00:00")]
    #[case(30.0 * DAY, "Jan 2", "Jan 9")]
    fn marks_fall_on_round_times_of_the_clock(
        #[case] seconds: f64,
        #[case] first: &str,
        #[case] second: &str,
    ) {
        let marks = axis(seconds).scale().marks;
        assert_eq!([&marks[0].1, &marks[1].1], [first, second]);
    }

    #[rstest]
    #[case(0.0, 1)]
    #[case(DAY, 288)]
    #[case(DAY + 1.0, 289)]
    #[case(3653.0 * DAY, 406)]
    fn columns_have_a_round_length(#[case] seconds: f64, #[case] columns: usize) {
        assert_eq!(axis(seconds).columns(), columns);
    }

    #[rstest]
    #[case(0.002, "2ms")]
    #[case(0.02, "20ms")]
    #[case(1.5, "1.50s")]
    #[case(10.0, "10s")]
    #[case(90.0, "1m 30s")]
    #[case(7200.0, "2h")]
    fn lengths(#[case] seconds: f64, #[case] text: &str) {
        assert_eq!(length(seconds), text);
    }
}

//! Divides a run's time into columns of a round length.

use std::ops::Range;
use std::time::Duration;

use ampgate_dbql::saturating_nanos;
use jiff::civil::DateTime;

const MOST_COLUMNS: f64 = 420.0;
const DAY: f64 = 86_400.0;

/// Rounds seconds up to a length of time that people count in, such as 5 s, 15 min or 6 h.
pub fn round_length(seconds: f64) -> f64 {
    let fractions = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
    let sixtieths = [1.0, 2.0, 5.0, 10.0, 15.0, 30.0];
    let minutes = sixtieths.map(|minutes| minutes * 60.0);
    let hours = [1.0, 2.0, 3.0, 6.0, 12.0, 24.0, 48.0, 168.0].map(|hours| hours * 3600.0);
    let mut lengths = fractions.into_iter().chain(sixtieths).chain(minutes).chain(hours);
    lengths.find(|&length| length >= seconds).unwrap_or((seconds / DAY).ceil() * DAY)
}

/// At most 420 columns of time. All but the last have the same length.
#[derive(Debug, Clone, Copy)]
pub struct TimeGrid {
    /// The date and time at which the first column begins.
    pub start: DateTime,
    /// The time from then until the last column ends.
    pub end: Duration,
    column_nanos: u64,
}

impl TimeGrid {
    /// Divides `length` into columns. Even a run that took no time gets one.
    pub fn new(start: DateTime, length: Duration) -> Self {
        let end = length.max(Duration::from_millis(1));
        let column = round_length(end.as_secs_f64() / MOST_COLUMNS);
        Self { start, end, column_nanos: (column * 1e9).round() as u64 }
    }

    /// Returns the number of columns.
    pub fn columns(&self) -> usize {
        saturating_nanos(self.end).div_ceil(self.column_nanos) as usize
    }

    /// Returns the length of every column but the last, in seconds.
    pub fn column_seconds(&self) -> f64 {
        self.column_nanos as f64 / 1e9
    }

    /// Returns the seconds at which a column begins and ends.
    pub fn bounds(&self, column: usize) -> Range<f64> {
        let edge = |column| (column as f64 * self.column_seconds()).min(self.end.as_secs_f64());
        edge(column)..edge(column + 1)
    }

    /// Returns the columns that a period touches.
    pub fn touched(&self, period: Range<Duration>) -> Range<usize> {
        if period.is_empty() {
            return 0..0;
        }
        let end = saturating_nanos(period.end.min(self.end)).div_ceil(self.column_nanos) as usize;
        end.min((saturating_nanos(period.start) / self.column_nanos) as usize)..end
    }
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::*;

    #[rstest]
    #[case(0, 1)]
    #[case(86_400, 288)]
    #[case(86_401, 289)]
    #[case(3653 * 86_400, 406)]
    fn columns_have_a_round_length(#[case] seconds: u64, #[case] columns: usize) {
        assert_eq!(TimeGrid::new(DateTime::ZERO, Duration::from_secs(seconds)).columns(), columns);
    }
}

//! Timestamps in the log's format.

use std::fmt;
use std::time::Duration;

use jiff::civil::DateTime;

/// Shows a moment as `2024-01-01 00:00:09.600000`, to the nearest microsecond.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Timestamp(pub DateTime);

impl Timestamp {
    /// Formats by hand. A row has three timestamps, and `strftime` would take most of its time.
    pub(super) fn bytes(self) -> [u8; 26] {
        let mut time = self.0;
        let mut micros = (time.subsec_nanosecond() + 500) / 1000;
        if micros == 1_000_000 {
            time = time.saturating_add(Duration::from_nanos(500));
            micros = time.subsec_nanosecond() / 1000;
        }
        let mut text = *b"0000-00-00 00:00:00.000000";
        let mut put = |digits: std::ops::Range<usize>, value: i32| {
            let mut rest = value.unsigned_abs();
            for digit in text[digits].iter_mut().rev() {
                *digit += (rest % 10) as u8;
                rest /= 10;
            }
        };
        put(0..4, time.year().into());
        put(5..7, time.month().into());
        put(8..10, time.day().into());
        put(11..13, time.hour().into());
        put(14..16, time.minute().into());
        put(17..19, time.second().into());
        put(20..26, micros);
        text
    }
}

impl fmt::Display for Timestamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(str::from_utf8(&self.bytes()).map_err(|_| fmt::Error)?)
    }
}

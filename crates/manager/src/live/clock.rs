//! Time since the manager started, and its relation to the local date and time.

use std::time::Duration;

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};

#[cfg(test)]
pub(super) use by_hand::Clock;

/// The least jump of the system's clock that counts. Less is noise from reading two clocks in turn.
const LEAST_STEP: SignedDuration = SignedDuration::from_secs(1);

#[cfg(not(test))]
pub(super) struct Clock(std::time::Instant);

#[cfg(not(test))]
impl Clock {
    pub(super) fn start() -> Self {
        Self(std::time::Instant::now())
    }

    #[inline]
    pub(super) fn now(&self) -> Duration {
        self.0.elapsed()
    }

    /// Returns when this clock started, according to the system's clock as it is set now.
    pub(super) fn origin(&self) -> Timestamp {
        Timestamp::now() - self.now()
    }
}

/// Turns the manager's time into local time, across changes of summer time or the system's clock.
#[derive(Clone)]
pub(super) struct Calendar {
    pub(super) zone: TimeZone,
    pub(super) origin: Timestamp,
}

impl Calendar {
    /// Follows the system's clock if it has been set or the machine has slept.
    pub(super) fn resync(&mut self, clock: &Clock) {
        let origin = clock.origin();
        if origin.duration_since(self.origin).abs() >= LEAST_STEP {
            self.origin = origin;
        }
    }

    pub(super) fn local(&self, time: Duration) -> DateTime {
        self.zone.to_datetime(self.origin + time)
    }

    /// Returns the first `QueryID` and `SessionID`. This grows by 100 million a second, which no
    /// service outruns, so the logs of successive runs can be read as one.
    pub(super) fn first_number(&self) -> u64 {
        self.origin.as_microsecond().unsigned_abs() * 100
    }
}

#[cfg(test)]
mod by_hand {
    use super::{Duration, Timestamp};

    /// Starts on 31 March 2024 at midnight UTC, an hour before Europe's summer time.
    pub(crate) struct Clock(pub(crate) parking_lot::Mutex<Duration>);

    impl Clock {
        pub(crate) fn start() -> Self {
            Self(Duration::ZERO.into())
        }

        pub(crate) fn now(&self) -> Duration {
            *self.0.lock()
        }

        pub(crate) fn origin(&self) -> Timestamp {
            Timestamp::constant(1_711_843_200, 0)
        }
    }
}

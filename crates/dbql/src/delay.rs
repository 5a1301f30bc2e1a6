//! Time in the delay queue, where NULL and 0 mean different things.

use std::fmt;
use std::time::Duration;

use crate::nullable::saturating_nanos;

/// A wait in the delay queue, which is either measured exactly or cut to seconds by a log.
///
/// ```
/// use std::time::Duration;
/// use ampgate_dbql::Delay;
///
/// let logged = |millis| Delay::from(Duration::from_millis(millis)).delay_time();
/// assert_eq!([0, 9, 400, 7900].map(logged), [None, None, Some(0), Some(7)]);
/// ```
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Delay(u64);

/// This bit is set if the request waited, even where the logged time is 0.
const WAITED: u64 = 1 << 63;
/// This bit is set if the time was cut to whole seconds.
const CUT: u64 = 1 << 62;
const NANOS: u64 = CUT - 1;

impl Delay {
    /// The request did not wait.
    pub const NONE: Self = Self(0);

    /// Makes a delay from a `DelayTime` with a fraction. Even zero means that the request waited.
    pub fn logged(time: Duration) -> Self {
        Self(WAITED | saturating_nanos(time).min(NANOS))
    }

    /// Makes a delay from a `DelayTime` in whole seconds. The wait was up to a second longer.
    pub fn whole_seconds(seconds: u64) -> Self {
        Self(Self::logged(Duration::from_secs(seconds.min(NANOS / 1_000_000_000))).0 | CUT)
    }

    /// Returns whether the request waited at all.
    pub fn waited(self) -> bool {
        self.0 & WAITED != 0
    }

    /// Returns whether [`duration`](Self::duration) was cut to whole seconds.
    pub fn is_cut(self) -> bool {
        self.0 & CUT != 0
    }

    /// Returns how long the request is known to have waited, which is zero if it did not wait.
    pub fn duration(self) -> Duration {
        Duration::from_nanos(self.0 & NANOS)
    }

    /// Returns the `DelayTime` column. It is NULL under 0.01 s, and otherwise cut to whole seconds.
    pub fn delay_time(self) -> Option<u64> {
        let duration = self.duration();
        let logged_as_zero = self.waited() && duration.is_zero();
        (logged_as_zero || duration >= Duration::from_millis(10)).then_some(duration.as_secs())
    }
}

/// Makes a delay from an exact measurement, in which zero means no wait.
impl From<Duration> for Delay {
    fn from(time: Duration) -> Self {
        if time.is_zero() { Self::NONE } else { Self::logged(time) }
    }
}

impl fmt::Debug for Delay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.waited(), self.is_cut()) {
            (false, _) => f.write_str("none"),
            (true, false) => write!(f, "{:?}", self.duration()),
            (true, true) => write!(f, "{:?} and a fraction", self.duration()),
        }
    }
}

//! Limits, and what a request asks of them.

use std::time::Duration;

/// A limit on concurrent work. Throttles are numbered in the order in which a queue is given them.
///
/// The default has no limit, and only counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Throttle {
    /// The most weight that each of its counters holds. Zero admits nothing; `None` is no limit.
    pub limit: Option<u32>,
    /// What happens to an arrival that finds no room.
    pub over_limit: OverLimit,
    /// The longest that a request which needs this throttle may wait, whichever throttle holds it.
    pub max_wait: Option<Duration>,
    /// The most waiters that may need one of its counters, whichever throttle holds them.
    pub max_queued: Option<u32>,
}

impl Throttle {
    /// A throttle that makes arrivals over `limit` wait.
    pub fn delaying(limit: u32) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }

    /// A throttle that refuses arrivals over `limit`.
    pub fn rejecting(limit: u32) -> Self {
        Self { over_limit: OverLimit::Reject, ..Self::delaying(limit) }
    }
}

/// What a full throttle does with an arrival.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OverLimit {
    /// The request waits in the delay queue.
    #[default]
    Delay,
    /// The request is refused. One that already waits for another throttle goes on waiting.
    Reject,
}

/// A counter that a request must take to start. One that is named twice counts once, as first named.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Need<K> {
    /// The throttle's number.
    pub throttle: usize,
    /// Which of the throttle's counters, such as a user's. `None` is its one shared counter.
    pub key: Option<K>,
    /// How much of the limit the request takes.
    pub weight: u32,
    /// Whether [`Wait::timed`](crate::Wait::timed) follows this counter. Only the first such need does.
    pub timed: bool,
}

impl<K> Need<K> {
    /// One slot of the throttle's shared counter.
    pub fn shared(throttle: usize) -> Self {
        Self { throttle, key: None, weight: 1, timed: false }
    }

    /// One slot of the counter that the throttle keeps for `key`.
    pub fn keyed(throttle: usize, key: K) -> Self {
        Self { throttle, key: Some(key), weight: 1, timed: false }
    }

    /// The same need with another weight.
    pub fn weighing(self, weight: u32) -> Self {
        Self { weight, ..self }
    }

    /// The same need, marked as the one whose full time is measured.
    pub fn timed(self) -> Self {
        Self { timed: true, ..self }
    }
}

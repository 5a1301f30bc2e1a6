//! Throttles, and what a request needs from them.

use std::time::Duration;

/// A limit on concurrent work. A queue knows each throttle by its index, counted from 0.
///
/// The default throttle has no limit and only counts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Throttle {
    /// The most weight that each counter admits. Zero admits nothing, and `None` is no limit.
    pub limit: Option<u32>,
    /// What happens to an arrival that finds no room.
    pub over_limit: OverLimit,
    /// How long a request that needs this throttle may wait, whichever throttle delays it.
    pub max_wait: Option<Duration>,
    /// The most waiters that may need one of its counters, whichever throttle delays them.
    pub max_queued: Option<u32>,
}

impl Throttle {
    /// Returns a throttle that makes arrivals over `limit` wait.
    pub fn delaying(limit: u32) -> Self {
        Self { limit: Some(limit), ..Self::default() }
    }
}

/// What a full throttle does with an arrival.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OverLimit {
    /// The request waits in the delay queue.
    #[default]
    Delay,
    /// The request is refused. A request that is already in the queue goes on waiting.
    Reject,
}

/// A counter that a request must take to start. If a counter is named twice, the first need counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Need<K> {
    /// The throttle's index.
    pub throttle: usize,
    /// The key of the counter, such as a user. `None` selects the throttle's shared counter.
    pub key: Option<K>,
    /// How much of the limit the request takes.
    pub weight: u32,
    /// Whether [`Wait::timed`](crate::Wait::timed) measures this counter. Only the first counts.
    pub timed: bool,
}

impl<K> Need<K> {
    /// Returns a need for one slot of the throttle's shared counter.
    pub fn shared(throttle: usize) -> Self {
        Self { throttle, key: None, weight: 1, timed: false }
    }

    /// Returns a need for one slot of the counter that the throttle keeps for `key`.
    pub fn keyed(throttle: usize, key: K) -> Self {
        Self { throttle, key: Some(key), weight: 1, timed: false }
    }
}

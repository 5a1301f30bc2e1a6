//! What the delay queue answers.

use std::time::Duration;

/// Names one request from its arrival to its end, and never another after that.
///
/// Tickets of one queue sort in arrival order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket {
    pub(crate) generation: u64,
    pub(crate) slot: u32,
}

/// What became of an arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// It holds all its counters.
    Started(Ticket),
    /// It waits, and holds nothing.
    Delayed {
        /// The waiter.
        ticket: Ticket,
        /// The first of its throttles that had no room.
        throttle: usize,
    },
    /// It was refused, and the queue keeps nothing of it.
    Rejected(Refusal),
}

impl Admission {
    /// The request's ticket, unless it was rejected.
    pub fn ticket(self) -> Option<Ticket> {
        match self {
            Self::Started(ticket) | Self::Delayed { ticket, .. } => Some(ticket),
            Self::Rejected(_) => None,
        }
    }
}

/// Which throttle refused a request, and why.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Refusal {
    /// The throttle's number.
    pub throttle: usize,
    /// Which of its settings applied.
    pub reason: Reason,
}

/// Why a throttle refused a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// It rejects, and had no room.
    Full,
    /// The request would have had to wait, and `max_queued` others already did.
    MaxQueued,
    /// The request waited for `max_wait`.
    MaxWait,
}

/// How long a request has waited.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Wait {
    /// All its time in the queue.
    pub total: Duration,
    /// The part of it during which its [timed](crate::Need::timed) counter was at or over its limit.
    pub timed: Duration,
}

/// A request that has left.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished<T> {
    /// The caller's own value.
    pub payload: T,
    /// How long it waited.
    pub wait: Wait,
    /// Whether it ran, as opposed to leaving while it waited.
    pub started: bool,
}

/// A counter that an operation has put past its limit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Excess<K> {
    /// The throttle's number.
    pub throttle: usize,
    /// Which of its counters.
    pub key: Option<K>,
    /// The weight that the counter now holds.
    pub used: u64,
    /// Its limit.
    pub limit: u32,
}

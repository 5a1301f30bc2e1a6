//! The delay queue's answers.

use std::time::Duration;

/// Identifies one request from its arrival to its end. No later request gets the same ticket.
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
    /// The request holds all its counters.
    Started(Ticket),
    /// The request waits and holds nothing.
    Delayed {
        /// The waiter.
        ticket: Ticket,
        /// The first of its throttles that had no room.
        throttle: usize,
    },
    /// The request was refused, and the queue keeps nothing of it.
    Rejected(Refusal),
}

impl Admission {
    /// Returns the request's ticket, unless it was rejected.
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
    /// The throttle's index.
    pub throttle: usize,
    /// Which of its settings applied.
    pub reason: Reason,
}

/// Why a throttle refused a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Reason {
    /// The throttle had no room and is set to reject.
    Full,
    /// The request would have had to wait, and `max_queued` others were waiting already.
    MaxQueued,
    /// The request waited for `max_wait`.
    MaxWait,
}

/// How long a request has waited.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Wait {
    /// The whole time that the request has spent in the queue.
    pub total: Duration,
    /// The part of `total` during which its [timed](crate::Need::timed) counter was full.
    pub timed: Duration,
}

/// A request that has ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Finished<T> {
    /// The caller's own value.
    pub payload: T,
    /// How long it waited.
    pub wait: Wait,
    /// Whether it ran, as opposed to leaving while it waited.
    pub started: bool,
}

//! Throttles, what a request needs from them, and the delay queue's answers.

use std::num::NonZeroU32;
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
    /// A request that finds no room is refused if it weighs more than this. Give the highest limit
    /// that the throttle will have. A lighter request that is over the present limit waits for a
    /// higher one, and holds nobody up.
    pub max_weight: Option<u32>,
    /// Whether each counter serves one flow. The fair order then keeps no other throttle's slots
    /// for a request that waits for this one.
    pub is_per_flow: bool,
    /// Whether each counter admits only as much of the limit as its [`Lease`](crate::Lease) gives,
    /// which is nothing at first. With no limit, the lease has no effect.
    pub is_leased: bool,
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
    /// The request starts and is counted, as if there were room.
    Warn,
}

/// The settings of the whole queue. The default is the order of priority and time, with no bound.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Policy {
    /// Whether each counter serves the [`Flow`]s that wait for it by their weights. Priorities are
    /// then ignored, slots are kept for a waiter that has lost a turn or needs many, and a full
    /// queue sheds from the flow that has the most waiters for its weight.
    pub is_fair: bool,
    /// The most requests of one [group](Flow::group) that may wait.
    pub max_queued: Option<u32>,
}

/// The requests that the fair order treats as one, such as a tenant's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Flow {
    /// Tells flows of one weight apart.
    pub id: u64,
    /// Flows that wait for a counter hold its slots in proportion to their weights.
    pub weight: NonZeroU32,
    /// The flows of one group share the [`Policy`]'s bound on waiters. Number the groups from 0.
    pub group: u32,
}

impl Default for Flow {
    fn default() -> Self {
        Self { id: 0, weight: NonZeroU32::MIN, group: 0 }
    }
}

/// What decides a request's turn. A bare priority converts to this, with the default flow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Precedence<P> {
    /// Unless the order is fair, the greatest priority goes first.
    pub priority: P,
    /// The flow that is charged for the request under the fair order.
    pub flow: Flow,
}

impl<P> From<P> for Precedence<P> {
    #[inline]
    fn from(priority: P) -> Self {
        Self { priority, flow: Flow::default() }
    }
}

/// A counter that a request must take to start. If a counter is named twice, the first need counts.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Need<K> {
    /// The throttle's index.
    pub throttle: usize,
    /// The key of the counter, such as a user. `None` selects the throttle's common counter.
    pub key: Option<K>,
    /// How much of the limit the request takes.
    pub weight: u32,
    /// [`Wait::timed`](crate::Wait::timed) measures the first counter whose need has this set.
    pub timed: bool,
}

impl<K> Need<K> {
    /// Returns a need for one slot of the throttle's common counter.
    pub fn shared(throttle: usize) -> Self {
        Self { throttle, key: None, weight: 1, timed: false }
    }

    /// Returns a need for one slot of the counter that the throttle keeps for `key`.
    pub fn keyed(throttle: usize, key: K) -> Self {
        Self { throttle, key: Some(key), weight: 1, timed: false }
    }
}

/// Identifies one request from its arrival to its end. No later request gets the same ticket.
///
/// Tickets of one queue sort in the order in which they were given out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Ticket {
    pub(crate) generation: u64,
    pub(crate) index: u32,
}

/// What became of an arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Admission {
    /// The request holds all its counters.
    Started(Ticket),
    /// The request waits and holds nothing. `throttle` is the first of its own that had no room.
    #[expect(missing_docs, reason = "the variant's comment describes the fields")]
    Delayed { ticket: Ticket, throttle: usize },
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
    /// The throttle's index, or `None` if the bound of the whole queue applied.
    pub throttle: Option<usize>,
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
    /// The request waited in a full queue, and an arrival of another flow took its place.
    Shed,
    /// The request weighs more than the throttle's `max_weight`.
    TooHeavy,
}

/// A waiter that the queue has ended: its ticket, why, and what is left of it.
pub type Ended<T> = (Ticket, Refusal, Finished<T>);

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

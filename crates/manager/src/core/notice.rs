//! What the manager tells its caller.

use ampgate_dbql::Event;
use ampgate_throttle::Ticket as RequestId;

use super::outcome::{Refusal, RequestOutcome};

/// Something that the caller must act on or log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// A waiter may run now.
    Started {
        /// The request.
        id: RequestId,
        /// The caller's own id for the request.
        tag: u64,
    },
    /// A waiter was rejected or aborted, and has ended.
    Dropped {
        /// The request.
        id: RequestId,
        /// The request's outcome, which has its tag and the reason.
        outcome: RequestOutcome,
    },
    /// A running request must be stopped. It keeps its slots until the caller finishes it.
    Abort {
        /// The request.
        id: RequestId,
        /// The caller's own id for the request.
        tag: u64,
        /// Why the request must stop.
        refusal: Refusal,
    },
    /// A request is in another workload, so it has another service class and other claims.
    Moved {
        /// The request.
        id: RequestId,
        /// The caller's own id for the request.
        tag: u64,
    },
    /// An environment or a new ruleset may have changed the service class of any request.
    PrioritiesChanged,
    /// An entry for the event log. Its `query_id` is the request's tag.
    Log(Event),
}

/// Why a counter was allowed past its limit, in the words of the event log.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Cause(pub(super) &'static str);

impl Cause {
    pub(super) const EXCEPTION_MOVE: Self = Self("exception move");
    pub(super) const MANUAL_MOVE: Self = Self("manual move");
    pub(super) const MANUAL_RELEASE: Self = Self("manual release");
    pub(super) const STATE_CHANGE: Self = Self("state change");
    pub(super) const BLOCKER_RELEASE: Self = Self("blocker release");
    pub(super) const RULESET_CHANGE: Self = Self("ruleset change");
    pub(super) const MID_TRANSACTION_BYPASS: Self = Self("mid-transaction bypass");
    pub(super) const WEIGHT_CHANGE: Self = Self("weight change");
}

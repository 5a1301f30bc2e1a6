//! Why a scenario cannot be simulated.

use std::time::Duration;

use ampgate::ConfigError;

use crate::model::{MAX_INTERVALS, MAX_REQUESTS, MAX_STEPS, MAX_TIME};

/// Why a scenario cannot run to its end. A [stall](crate::Totals::stall) is not an error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// A value is out of range, or contradicts another.
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    /// A source gave a request that is scheduled before the one that it gave last.
    #[error("the source is out of order: request {request} at {at:?} follows one at {previous:?}")]
    OutOfOrder {
        /// The request's `QueryID`.
        request: u64,
        /// The request's scheduled time.
        at: Duration,
        /// The scheduled time of the request before it.
        previous: Duration,
    },
    /// A source gave a request with a higher session number than it had declared.
    #[error("request {request} has a session above the source's highest, {highest_session}")]
    SessionTooHigh {
        /// The request's `QueryID`.
        request: u64,
        /// The highest number that was declared.
        highest_session: u64,
    },
    /// The observer stopped the run.
    #[error("the run was cancelled")]
    Cancelled,
    /// The run would go on past [`MAX_TIME`].
    #[error("the run passes the limit of {} days of simulated time", MAX_TIME.as_secs() / 86_400)]
    TooLong,
    /// More than [`MAX_REQUESTS`] requests would arrive.
    #[error("the run passes the limit of {MAX_REQUESTS} `requests`")]
    TooManyRequests,
    /// The requests have more than [`MAX_STEPS`] between them.
    #[error("the run passes the limit of {MAX_STEPS} `steps`, counting every request and `repeat`")]
    TooManySteps,
    /// The run would go on past [`MAX_INTERVALS`] of the interval with this key.
    #[error("the run passes the limit of {MAX_INTERVALS} times `{0}`; lengthen that interval")]
    TooManyIntervals(&'static str),
    /// The process cannot get the memory that the run needs.
    #[error("there is not enough memory for {requests} `requests`")]
    OutOfMemory {
        /// How many requests were asked for, or had arrived.
        requests: u64,
    },
}

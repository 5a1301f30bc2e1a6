//! Why a scenario cannot be simulated.

use ampgate::ConfigError;

use crate::model::{MAX_INTERVALS, MAX_REQUESTS, MAX_STEPS, MAX_TIME};

/// Why a scenario cannot run to its end. A [stall](crate::Totals::stall) is not an error.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// A value is out of range, or contradicts another.
    #[error(transparent)]
    Invalid(#[from] ConfigError),
    /// The [progress callback](crate::Simulation::with_progress) stopped the run.
    #[error("the run was cancelled")]
    Cancelled,
    /// The run would go on past [`MAX_TIME`].
    #[error("the run passes the limit of {} days of simulated time", MAX_TIME.as_secs() / 86_400)]
    TooLong,
    /// More than [`MAX_REQUESTS`] requests would arrive.
    #[error("the run passes the limit of {MAX_REQUESTS} `requests`")]
    TooManyRequests,
    /// The requests have more than [`MAX_STEPS`] steps in all.
    #[error("the run passes the limit of {MAX_STEPS} `steps`, counting every request and `repeat`")]
    TooManySteps,
    /// The run would last for more than [`MAX_INTERVALS`] times the interval that has this key.
    #[error("the run passes the limit of {MAX_INTERVALS} times `{0}`; lengthen that interval")]
    TooManyIntervals(&'static str),
    /// The process cannot get the memory that the run needs.
    #[error("there is not enough memory for {requests} `requests`")]
    OutOfMemory {
        /// How many requests were asked for, or had arrived.
        requests: u64,
    },
}

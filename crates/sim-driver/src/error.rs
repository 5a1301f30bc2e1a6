//! Why a scenario cannot be simulated.

use crate::model::{MAX_REQUESTS, MAX_TIME};

/// A scenario that cannot run to its end. A stall is no error: see [`Run::stall`](crate::Run::stall).
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SimError {
    /// A value is out of range.
    #[error("`{key}` {problem}")]
    Invalid {
        /// The value's key in a scenario file.
        key: &'static str,
        /// What is wrong with it.
        problem: String,
    },
    /// The run would go on past [`MAX_TIME`].
    #[error("the run passes the limit of {} days of simulated time", MAX_TIME.as_secs() / 86_400)]
    TooLong,
    /// The streams send more than [`MAX_REQUESTS`].
    #[error("the run passes the limit of {MAX_REQUESTS} `requests`")]
    TooManyRequests,
}

//! What a DBA does while work runs.

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;

/// A command and its time. One that finds nothing to act on is logged as `action-ignored`.
#[derive(Debug, Clone)]
pub struct Action {
    /// When.
    pub at: Duration,
    /// What.
    pub command: Command,
}

/// One thing that a DBA can do. Requests are named by `QueryID`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Command {
    /// Starts a delayed request, whatever the limits.
    Release(u64),
    /// Aborts a request.
    Abort(u64),
    /// Moves a request to another workload.
    Move {
        /// The request.
        request: u64,
        /// The workload's name.
        to: String,
    },
    /// Raises a user-defined event.
    Raise(String),
    /// Lowers a user-defined event.
    Lower(String),
    /// Replaces the ruleset.
    Activate(Arc<Ruleset>),
    /// Changes a user's spool limit.
    Spool {
        /// The user's name, in any letter case.
        user: String,
        /// Bytes over the whole system.
        limit: u64,
    },
}

//! What an administrator does while work runs.

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;

/// A command and its time. If it finds nothing to act on, it is logged as `action-ignored`.
#[derive(Debug, Clone)]
pub struct Action {
    /// The time at which the command is given.
    pub at: Duration,
    /// The command to carry out.
    pub command: Command,
}

/// One thing that an administrator can do. A request is named by its `QueryID`.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub enum Command {
    /// Starts a delayed request, whatever the limits.
    Release(u64),
    /// Aborts a request.
    Abort(u64),
    /// Moves a request to another workload.
    Move {
        /// The request's `QueryID`.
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
        /// The new limit, in bytes over the whole system.
        limit: u64,
    },
}

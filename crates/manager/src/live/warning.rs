//! What the manager must tell the service's operator, because no caller would hear of it.

use std::io;

use super::LogError;

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Warning {
    #[error(
        "an answer was not held for its workload's `min_response`: end requests with \
         `Permit::complete`, and wait for what it returns"
    )]
    NotHeld,
    #[error(
        "flex throttles release nothing until `Manager::set_readings` gives the reading of an AMP"
    )]
    NoReadings,
    #[error(
        "an empty ruleset was activated, so no limit is in force: read a file with \
         `Manager::reload`, which refuses one that is empty or cut short"
    )]
    NoRules,
    #[error("the query log's sink has been stuck for {seconds} s (entries waiting: {backlog})")]
    Stuck { seconds: u64, backlog: usize },
    #[error("the lease on the shared limits has ended, so they admit nothing until it is renewed")]
    LeaseEnded,
    #[error(
        "the store of the shared limits is new or has lost its data, so this replica keeps to its \
         fallback share for one lease"
    )]
    EmptyStore,
    #[error(
        "the store of the shared limits cannot be used, so this replica keeps to its fallback \
         share: {error}"
    )]
    CutOff { error: String },
    #[error(transparent)]
    Loss(LogError),
}

impl Warning {
    /// Emits a `tracing` event if a subscriber wants it, and otherwise writes to standard error.
    pub(super) fn report(&self) {
        #[cfg(feature = "tracing")]
        if self.trace() {
            return;
        }
        // Unlike `eprintln!`, this does not panic if standard error is closed.
        let _ = io::Write::write_fmt(&mut io::stderr(), format_args!("ampgate: {self}\n"));
    }

    #[cfg(feature = "tracing")]
    fn trace(&self) -> bool {
        use tracing::{Level, event_enabled};
        if let Self::Loss(error) = self {
            tracing::error!(target: "ampgate", lost = error.lost, "{self}");
            return event_enabled!(target: "ampgate", Level::ERROR);
        }
        tracing::warn!(target: "ampgate", "{self}");
        event_enabled!(target: "ampgate", Level::WARN)
    }
}

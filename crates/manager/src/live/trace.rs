//! Events for `tracing`, noted under the lock and emitted after it.

use std::sync::Arc;
use std::time::Duration;

use tracing::Level;

use super::{Event, LogError};
use crate::core::Refusal;
use ampgate_dbql::EventKind;

pub(super) enum Trace {
    Delayed { query_id: u64, held_by: Vec<Arc<str>> },
    Started { query_id: u64, delay: Duration },
    Refused { query_id: u64, refusal: Refusal },
    Event(Event),
}

impl Trace {
    /// Whether anyone may want the events of each waiter. This calls no subscriber.
    #[inline]
    pub(super) fn follows_waiters() -> bool {
        tracing::level_filters::LevelFilter::current() >= Level::DEBUG
    }

    pub(super) fn emit(&self) {
        match self {
            Self::Delayed { query_id, held_by } => {
                tracing::debug!(target: "ampgate", query_id, ?held_by, "delayed");
            }
            Self::Started { query_id, delay } => {
                tracing::debug!(target: "ampgate", query_id, ?delay, "started");
            }
            Self::Refused { query_id, refusal } => {
                let (rule, reason) = (refusal.rule.as_deref(), refusal.reason);
                tracing::info!(target: "ampgate", query_id, rule, ?reason, "refused");
            }
            Self::Event(Event { kind, query_id, rule, detail, .. }) => {
                let (rule, name) = (rule.as_deref(), <&str>::from(kind));
                match kind {
                    EventKind::Exception
                    | EventKind::OverLimit
                    | EventKind::BlockerLog
                    | EventKind::BlockerRelease
                    | EventKind::BlockerAbort => {
                        tracing::warn!(target: "ampgate", query_id, rule, detail, "{name}");
                    }
                    _ => tracing::info!(target: "ampgate", query_id, rule, detail, "{name}"),
                }
            }
        }
    }
}

pub(super) fn refused_logon(user: &str, refusal: &Refusal) {
    let (rule, reason) = (refusal.rule.as_deref(), refusal.reason);
    tracing::info!(target: "ampgate", user, rule, ?reason, "logon refused");
}

/// Returns whether a subscriber took it.
pub(super) fn log_error(error: &LogError) -> bool {
    tracing::error!(target: "ampgate", lost = error.lost, "{error}");
    tracing::event_enabled!(target: "ampgate", Level::ERROR)
}

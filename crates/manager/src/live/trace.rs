//! Events for `tracing`, which are noted under the lock and emitted after its release.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Event, EventKind};
use tracing::Level;

use crate::Refusal;

pub(super) enum Trace {
    Delayed { query_id: u64, held_by: Vec<Arc<str>> },
    Started { query_id: u64, delay: Duration },
    Refused { query_id: u64, refusal: Refusal },
    Event(Event),
    Leasing,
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
            Self::Refused { query_id, refusal: Refusal { reason, rule } } => {
                let rule = rule.as_deref();
                tracing::info!(target: "ampgate", query_id, rule, ?reason, "refused");
            }
            Self::Leasing => {
                tracing::info!(target: "ampgate", "shared limits are leased by demand")
            }
            Self::Event(Event { kind, query_id, rule, detail, .. }) => {
                let rule = rule.as_deref();
                match kind {
                    EventKind::Exception
                    | EventKind::MeterWarning
                    | EventKind::OverLimit
                    | EventKind::BlockerLog
                    | EventKind::BlockerRelease
                    | EventKind::BlockerAbort => {
                        tracing::warn!(target: "ampgate", query_id, rule, detail, "{kind}");
                    }
                    _ => tracing::info!(target: "ampgate", query_id, rule, detail, "{kind}"),
                }
            }
        }
    }
}

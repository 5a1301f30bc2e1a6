//! What the live manager keeps about each request and session, besides what the core keeps.

use std::sync::Arc;
use std::task::Waker;
use std::time::Duration;

use ampgate_dbql::codes;

use super::draft::Draft;
use crate::{Refusal, RequestId, SessionId, Source, Usage};

slotmap::new_key_type! {
    /// Identifies an [`Entry`]. The core knows it as the request's tag.
    pub(super) struct EntryId;
}

impl EntryId {
    pub(super) fn from_tag(tag: u64) -> Self {
        slotmap::KeyData::from_ffi(tag).into()
    }
}

pub(super) struct SessionEntry {
    pub(super) source: Arc<Source>,
    /// The log's `SessionID`.
    pub(super) number: u64,
    /// The session's waiters, for the blocker. To keep a release fast, a request that stops
    /// waiting stays listed until the list is full.
    pub(super) waiters: Vec<RequestId>,
}

/// The record of one permit, or of one admission that has not been answered.
pub(super) struct Entry {
    /// The core's id for the request, once the core has accepted it.
    pub(super) id: Option<RequestId>,
    pub(super) query_id: u64,
    pub(super) session: SessionId,
    pub(super) arrived: Duration,
    pub(super) stage: Stage,
    pub(super) verdict: Verdict,
    /// This is made only when it is needed, because many requests report nothing.
    pub(super) progress: Option<Box<Progress>>,
    /// The request's log record so far, if there is a sink.
    pub(super) draft: Option<Box<Draft>>,
}

pub(super) enum Stage {
    Waiting(Waker),
    /// The request holds its slots, but its owner does not know that yet.
    Granted,
    Running,
    /// The core has ended the request, but its owner does not know that yet.
    Refused(Box<Refusal>),
}

/// What the request's owner has said of it, ahead of its end.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Open,
    Completed,
    Failed,
    Cancelled,
    Panicked,
}

impl Verdict {
    /// Takes a failure with this `ErrorCode`, unless there has been one already.
    pub(super) fn fail(&mut self, code: u32) {
        if matches!(self, Self::Open | Self::Completed) {
            *self = match code {
                codes::CANCELLED => Self::Cancelled,
                codes::PANICKED => Self::Panicked,
                _ => Self::Failed,
            };
        }
    }
}

/// What has passed between the manager and a running request.
#[derive(Default)]
pub(super) struct Progress {
    pub(super) reported: Option<Usage>,
    pub(super) reported_at: Duration,
    /// The total length of the lock waits that have ended.
    pub(super) blocked_for: Duration,
    pub(super) blocked_since: Option<Duration>,
    pub(super) blocked_by: Vec<SessionId>,
    pub(super) abort: Option<Refusal>,
    pub(super) has_unseen_move: bool,
    /// The futures that wait for an abort or a move, each under a number of its own.
    pub(super) listeners: Vec<(u64, Waker)>,
    pub(super) last_listener: u64,
}

impl Progress {
    /// Adds up the lock waits that the manager has timed and those that were reported.
    pub(super) fn blocked(&self, now: Duration) -> Duration {
        let timed = self.blocked_for + self.blocked_since.map_or(Duration::ZERO, |at| now - at);
        let Some(usage) = self.reported else { return timed };
        let growth = if usage.is_blocked { now - self.reported_at } else { Duration::ZERO };
        timed.saturating_add(usage.blocked).saturating_add(growth)
    }
}

impl Entry {
    #[inline]
    pub(super) fn id(&self) -> RequestId {
        self.id.expect("the core has accepted the request")
    }

    pub(super) fn abort(&self) -> Option<&Refusal> {
        self.progress.as_ref()?.abort.as_ref()
    }
}

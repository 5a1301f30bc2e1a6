//! What the manager tells its caller.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_dbql::{Event, EventKind};
use ampgate_throttle::{Cause, Excess};

use super::keys::Key;
use super::{Core, Refusal, RequestId, RequestOutcome};

/// Something that the caller must act on or log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Notice {
    /// A waiter may run now.
    Started {
        /// The request.
        id: RequestId,
        /// The caller's own id for it.
        tag: u64,
    },
    /// A waiter was rejected or aborted, and has ended.
    Dropped {
        /// The request.
        id: RequestId,
        /// It has the tag and the reason.
        outcome: RequestOutcome,
    },
    /// A running request must be stopped. It keeps its slots until [`Core::finish`].
    Abort {
        /// The request.
        id: RequestId,
        /// The caller's own id for it.
        tag: u64,
        /// Why.
        refusal: Refusal,
    },
    /// A request is in another workload, so it has another [`Core::service_class`] and other claims.
    Moved {
        /// The request.
        id: RequestId,
        /// The caller's own id for it.
        tag: u64,
    },
    /// An environment or a new ruleset may have changed any request's [`Core::service_class`].
    PrioritiesChanged,
    /// Something for the event log. Its `query_id` is the request's tag.
    Log(Event),
}

fn in_words(cause: Cause) -> &'static str {
    match cause {
        Cause::ExceptionMove => "exception move",
        Cause::ManualMove => "manual move",
        Cause::ManualRelease => "manual release",
        Cause::StateChange => "state change",
        Cause::BlockerRelease => "blocker release",
        Cause::RulesetChange => "ruleset change",
        Cause::MidTransactionBypass => "mid-transaction bypass",
        Cause::WeightChange => "weight change",
    }
}

impl<Q: Borrow<Query>> Core<Q> {
    pub(super) fn log(
        &mut self,
        at: Duration,
        kind: EventKind,
        tag: Option<u64>,
        rule: Option<Arc<str>>,
        detail: String,
    ) {
        self.notices.push_back(Notice::Log(Event { at, kind, query_id: tag, rule, detail }));
    }

    pub(super) fn log_excesses(
        &mut self,
        now: Duration,
        tag: Option<u64>,
        excesses: Vec<Excess<Key>>,
    ) {
        for Excess { throttle, key, used, limit, cause } in excesses {
            let whose = key.map(|key| format!(" for {}", self.sessions.names.text(&key)));
            let (how, whose) = (in_words(cause), whose.unwrap_or_default());
            let detail = format!("{how}: {used} against a limit of {limit}{whose}");
            let rule = self.routing.throttles[throttle].rule.label.clone();
            self.log(now, EventKind::OverLimit, tag, Some(rule), detail);
        }
    }
}

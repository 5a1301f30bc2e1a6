//! What the manager tells its caller.

use std::borrow::Borrow;
use std::sync::Arc;

use ampgate_classify::Query;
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
    /// Something for the event log.
    Log(LogEntry),
}

/// A row of the event log, less its time.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct LogEntry {
    /// What happened.
    pub kind: LogKind,
    /// The caller's own id for the request that it concerns.
    pub tag: Option<u64>,
    /// The rule that acted or was passed, or the new state.
    pub rule: Option<Arc<str>>,
    /// The particulars, in words.
    pub detail: String,
}

/// The kinds of [`LogEntry`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum LogKind {
    /// An event came into force.
    EventFired,
    /// An event ended.
    EventCleared,
    /// Another state holds, and with it other limits.
    StateChange,
    /// An exception fired.
    Exception,
    /// A counter was put past its limit.
    OverLimit(Cause),
    /// The blocker found a delayed request in the way of running work, and left it.
    BlockerLog,
    /// It released one.
    BlockerRelease,
    /// It aborted one.
    BlockerAbort,
    /// A DBA released a waiter.
    Release,
    /// A DBA aborted a request.
    Abort,
    /// A DBA moved a request.
    Move,
    /// A DBA activated a ruleset.
    Activate,
}

impl LogKind {
    /// Its name in the event log.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::EventFired => "event-fired",
            Self::EventCleared => "event-cleared",
            Self::StateChange => "state-change",
            Self::Exception => "exception",
            Self::OverLimit(_) => "over-limit",
            Self::BlockerLog => "blocker-log",
            Self::BlockerRelease => "blocker-release",
            Self::BlockerAbort => "blocker-abort",
            Self::Release => "release",
            Self::Abort => "abort",
            Self::Move => "move",
            Self::Activate => "activate",
        }
    }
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
        kind: LogKind,
        tag: Option<u64>,
        rule: Option<Arc<str>>,
        detail: String,
    ) {
        self.notices.push_back(Notice::Log(LogEntry { kind, tag, rule, detail }));
    }

    pub(super) fn log_excesses(&mut self, tag: Option<u64>, excesses: Vec<Excess<Key>>) {
        for Excess { throttle, key, used, limit, cause } in excesses {
            let whose = key.map(|key| format!(" for {}", self.sessions.names.text(&key)));
            let (how, whose) = (in_words(cause), whose.unwrap_or_default());
            let detail = format!("{how}: {used} against a limit of {limit}{whose}");
            let rule = self.routing.throttles[throttle].rule.label.clone();
            self.log(LogKind::OverLimit(cause), tag, Some(rule), detail);
        }
    }
}

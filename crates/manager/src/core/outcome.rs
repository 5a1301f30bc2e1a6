//! What the manager has to say of a request that has ended.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Field;

use super::NameId;

/// The manager's part of a request's log row. [`Core::label`](super::Core::label) gives the names.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct RequestOutcome {
    /// The caller's own id for the request.
    pub tag: u64,
    /// Whether it ever ran.
    pub started: bool,
    /// Why the manager rejected or aborted it, if it did.
    pub stopped: Option<Reason>,
    /// The workload in which it started, or would have.
    pub workload: NameId,
    /// The workload in which it ended.
    pub final_workload: NameId,
    /// The rule that stopped it, or else the filter that warned of it, or else the first throttle
    /// that held it.
    pub rule: Option<NameId>,
    /// All its time in the delay queue.
    pub delay: Duration,
    /// The part of `delay` during which its workload's own throttle was full.
    pub workload_delay: Duration,
    /// Whether a filter warned of it.
    pub warned: bool,
    /// Whether it passed a limit because its transaction held locks.
    pub throttle_bypassed: bool,
    /// A bit for each kind of threshold in the exceptions that fired: `ExceptionValue`.
    pub exception_value: u32,
    /// An unknown field on which its workload depended.
    pub undecided: Option<Field>,
}

impl RequestOutcome {
    pub(super) fn stopped_by(self, reason: Reason, rule: Option<NameId>) -> Self {
        Self { stopped: Some(reason), rule: rule.or(self.rule), ..self }
    }
}

/// Why the manager rejected or aborted a request, or refused a logon.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Reason {
    /// A filter rejected the request or its logon.
    Filter,
    /// A session limit refused the logon.
    SessionLimit,
    /// A throttle that rejects was full.
    Throttle,
    /// It would have had to wait, and `max_queued` others did.
    MaxQueued,
    /// It waited for `max_wait`.
    MaxWait,
    /// An exception aborted it.
    Exception,
    /// It was delayed while running work waited for its locks, and the blocker aborted it.
    Blocker,
    /// A DBA aborted it.
    Administrator,
}

impl Reason {
    /// Whether the request counts as aborted. If not, it counts as rejected.
    pub fn is_abort(self) -> bool {
        matches!(self, Self::Exception | Self::Blocker | Self::Administrator)
    }

    /// The log's `ErrorCode`. Those under 9000 are Teradata's.
    pub fn code(self) -> u32 {
        match self {
            Self::Filter => 3149,
            Self::Throttle | Self::MaxQueued | Self::MaxWait => 3151,
            Self::Exception | Self::Blocker => 3156,
            Self::SessionLimit => 9101,
            Self::Administrator => 9102,
        }
    }
}

impl From<ampgate_throttle::Reason> for Reason {
    fn from(reason: ampgate_throttle::Reason) -> Self {
        match reason {
            ampgate_throttle::Reason::Full => Self::Throttle,
            ampgate_throttle::Reason::MaxQueued => Self::MaxQueued,
            ampgate_throttle::Reason::MaxWait => Self::MaxWait,
        }
    }
}

/// A [`Reason`] with the name of its rule. It reads as the log's `ErrorText`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Refusal {
    /// What happened.
    pub reason: Reason,
    /// The rule's name. The blocker and a DBA have none.
    pub rule: Option<Arc<str>>,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.rule.as_deref().unwrap_or_default();
        match self.reason {
            Reason::Filter => write!(f, "rejected by filter {rule}"),
            Reason::SessionLimit => write!(f, "logon refused: session limit {rule} is reached"),
            Reason::Throttle => write!(f, "rejected: throttle {rule} is full"),
            Reason::MaxQueued => write!(f, "rejected: too many wait for throttle {rule}"),
            Reason::MaxWait => write!(f, "rejected: waited as long as throttle {rule} allows"),
            Reason::Exception => write!(f, "aborted by exception {rule}"),
            Reason::Blocker => f.write_str("aborted: delayed while running work needed its locks"),
            Reason::Administrator => f.write_str("aborted by an administrator"),
        }
    }
}

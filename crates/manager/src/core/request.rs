//! A request, as it is submitted and as the manager keeps it.

use std::time::Duration;

use ampgate_classify::Field;

use super::routing::Routing;
use super::watch::WatchId;
use super::{NameId, Reason, RequestOutcome, SessionId};
use crate::ruleset::WorkloadId;

/// Names one request from its arrival to its end, and never another. Ids sort in arrival order.
pub type RequestId = ampgate_throttle::Ticket;

/// What the manager needs to know of an arrival, besides its session and its query.
#[derive(Debug, Clone, Copy, Default)]
pub struct Submission<'a> {
    /// The caller's own id for it, which notices repeat.
    pub tag: u64,
    /// When it arrived, if that was earlier, as when it took time to parse. Elapsed time counts from then.
    pub arrived: Option<Duration>,
    /// Whether its transaction already holds a lock stronger than ACCESS.
    pub holds_locks: bool,
    /// Whether its transaction has changed rows, which `abort-selects` would have to roll back.
    pub has_written: bool,
    /// Puts it in this workload whatever the criteria say, if the ruleset has one of that name.
    pub workload: Option<&'a str>,
    /// Likewise, but only where an unknown field leaves its workload undecided.
    pub fallback_workload: Option<&'a str>,
}

impl Submission<'_> {
    /// A request with nothing special about it.
    pub fn tagged(tag: u64) -> Self {
        Self { tag, ..Self::default() }
    }
}

/// What became of an arrival.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[must_use = "a request that is never finished keeps its slots"]
pub enum Admission {
    /// It may run now.
    Started(RequestId),
    /// It waits, until a [`Notice`](super::Notice) starts or drops it.
    Delayed(RequestId),
    /// It has ended.
    Rejected(RequestOutcome),
}

#[derive(Debug, Clone)]
pub(super) struct Request<Q> {
    pub(super) tag: u64,
    pub(super) session: SessionId,
    pub(super) query: Q,
    pub(super) arrived: Duration,
    /// Its place in the active ruleset.
    pub(super) workload: WorkloadId,
    /// Until it starts, this follows `workload`.
    pub(super) first_workload: NameId,
    /// Whether it was put in its workload by name or by a move, so that criteria no longer decide.
    pub(super) pinned: bool,
    pub(super) holds_locks: bool,
    pub(super) has_written: bool,
    /// For a utility job.
    pub(super) phase: u8,
    pub(super) watch: Option<WatchId>,
    /// The exceptions that have fired.
    pub(super) fired: Option<Box<[NameId]>>,

    // These become the account's fields of the same names.
    pub(super) stopped: Option<Reason>,
    pub(super) rule: Option<NameId>,
    pub(super) warned: bool,
    pub(super) throttle_bypassed: bool,
    pub(super) exception_value: u32,
    pub(super) undecided: Option<Field>,
}

impl<Q> Request<Q> {
    /// The account of a request that neither ran nor waited.
    #[inline]
    pub(super) fn outcome(&self, routing: &Routing) -> RequestOutcome {
        RequestOutcome {
            tag: self.tag,
            started: false,
            stopped: self.stopped,
            workload: self.first_workload,
            final_workload: routing.workload_states[self.workload].label,
            rule: self.rule,
            delay: Duration::ZERO,
            workload_delay: Duration::ZERO,
            warned: self.warned,
            throttle_bypassed: self.throttle_bypassed,
            exception_value: self.exception_value,
            undecided: self.undecided,
        }
    }

    pub(super) fn fired(&self) -> &[NameId] {
        self.fired.as_deref().unwrap_or_default()
    }
}

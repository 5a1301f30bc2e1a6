//! The history of the throttles, which tells who kept whom waiting.

use std::sync::Arc;
use std::time::Duration;

/// One request's claim on one counter. A move or a new ruleset ends a claim and begins another.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SlotUse {
    /// The request's `QueryID`.
    pub request: u64,
    /// The throttle's name. A workload's own limit has the workload's name.
    pub rule: Arc<str>,
    /// The user, account, profile or object, if the throttle has a counter for each.
    pub key: Option<Arc<str>>,
    /// How much of the limit the claim takes. This is 1, except under the utilities' AWT limit.
    pub weight: u32,
    /// When the claim began.
    pub from: Duration,
    /// When the request got the slot, if it did. It waited until then.
    pub granted: Option<Duration>,
    /// When the claim ended.
    pub until: Duration,
}

/// A throttle's limit from some moment on.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LimitChange {
    /// When the limit took effect.
    pub at: Duration,
    /// The throttle's name, as in [`SlotUse::rule`].
    pub rule: Arc<str>,
    /// The new limit, or `None` if the throttle is now unlimited or was removed.
    pub limit: Option<u32>,
}

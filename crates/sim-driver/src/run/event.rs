//! A row of the event log.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

/// Something that the rules, the locks or a DBA did.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Event {
    /// When.
    pub at: Duration,
    /// Its name in the log, such as `state-change`, `over-limit` or `deadlock`.
    pub kind: Cow<'static, str>,
    /// The `QueryID` that it concerns.
    pub request: Option<u64>,
    /// The rule that acted, or the new state.
    pub rule: Option<Arc<str>>,
    /// The particulars, in words.
    pub detail: String,
}

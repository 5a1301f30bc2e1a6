//! Metrics, which are noted under the lock and emitted after its release.
//!
//! Every label is a name from the ruleset or a fixed word, so no client can add a series.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::Outcome;
use metrics::{Label, SharedString, Unit, counter, gauge, histogram};

use super::entry::Verdict;
use crate::Core;
use crate::core::RequestOutcome;
use crate::sharing::Mode;

const REQUESTS: &str = "ampgate_requests_total";
const DELAY: &str = "ampgate_delay_seconds";
const RUN_TIME: &str = "ampgate_run_seconds";
const FALLBACK: &str = "ampgate_store_fallback";
const STORE_FAILURES: &str = "ampgate_store_failures_total";

pub(super) fn describe() {
    metrics::describe_counter!(REQUESTS, Unit::Count, "Requests that ended, and refused logons");
    metrics::describe_histogram!(DELAY, Unit::Seconds, "The wait for meters and throttles");
    metrics::describe_histogram!(RUN_TIME, Unit::Seconds, "How long a request held its slots");
    metrics::describe_gauge!(FALLBACK, "1 while shared limits are not leased by demand, else 0");
    metrics::describe_counter!(STORE_FAILURES, Unit::Count, "Failed exchanges with the store");
}

pub(super) fn report_store(mode: Mode, failures: u64) {
    gauge!(target: "ampgate", FALLBACK).set(u8::from(mode != Mode::Leasing));
    counter!(target: "ampgate", STORE_FAILURES).increment(failures);
}

/// The end of one request.
pub(super) struct Measurement {
    workload: Arc<str>,
    outcome: Outcome,
    rule: Option<Arc<str>>,
    reason: &'static str,
    delay: Duration,
    run_time: Option<Duration>,
}

impl Measurement {
    /// `age` is the time since the request arrived.
    pub(super) fn new(
        core: &Core,
        ended: &RequestOutcome,
        verdict: Verdict,
        age: Duration,
    ) -> Self {
        let (outcome, reason) = match (ended.stopped_as().zip(ended.stopped), verdict) {
            (Some((outcome, reason)), _) => (outcome, reason.name()),
            (None, Verdict::Cancelled) => (Outcome::Aborted, "cancelled"),
            (None, Verdict::Panicked) => (Outcome::Aborted, "panicked"),
            (None, Verdict::Failed) => (Outcome::Aborted, "failed"),
            (None, _) if ended.warned => (Outcome::Completed, "warned"),
            (None, _) => (Outcome::Completed, "none"),
        };
        let delay = ended.defer + ended.delay;
        Self {
            workload: core.name(ended.workload).name.clone(),
            outcome,
            rule: ended.rule.or(ended.defer_rule).map(|rule| core.name(rule).name.clone()),
            reason,
            delay,
            run_time: ended.started.then(|| age.saturating_sub(delay)),
        }
    }

    pub(super) fn emit(self) {
        let workload = Label::new("workload", self.workload);
        let labels = vec![
            workload.clone(),
            Label::from_static_parts("outcome", self.outcome.into()),
            Label::new("rule", self.rule.map_or(SharedString::const_str(""), Into::into)),
            Label::from_static_parts("reason", self.reason),
        ];
        counter!(target: "ampgate", REQUESTS, labels.clone()).increment(1);
        histogram!(target: "ampgate", DELAY, labels).record(self.delay);
        if let Some(run_time) = self.run_time {
            histogram!(target: "ampgate", RUN_TIME, vec![workload]).record(run_time);
        }
    }
}

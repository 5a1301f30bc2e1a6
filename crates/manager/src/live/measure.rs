//! Metrics, which are noted under the lock and emitted after its release.
//!
//! Every label is a name from the ruleset or a fixed word, so no client can add a series.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::Outcome;
use foldhash::HashMap;
use metrics::{Key, Label, Level, Metadata, SharedString, Unit, counter, gauge};

use super::entry::Verdict;
use crate::Core;
use crate::core::{NameId, RequestOutcome};
use crate::sharing::Mode;

const REQUESTS: &str = "ampgate_requests_total";
const DELAY: &str = "ampgate_delay_seconds";
const RUN_TIME: &str = "ampgate_run_seconds";
const FALLBACK: &str = "ampgate_store_fallback";
const STORE_FAILURES: &str = "ampgate_store_failures_total";

static METADATA: Metadata<'_> = Metadata::new("ampgate", Level::INFO, Some(module_path!()));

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

/// The keys for each set of labels that has occurred, since making them takes longer than using
/// them. A recorder's handles are not kept, because it may drop a series that has been idle.
#[derive(Default)]
pub(super) struct Metrics(HashMap<Labels, Arc<Keys>>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Labels {
    workload: NameId,
    outcome: Outcome,
    rule: Option<NameId>,
    reason: &'static str,
}

struct Keys {
    requests: Key,
    delay: Key,
    run_time: Key,
}

/// The end of one request.
pub(super) struct Measurement {
    keys: Arc<Keys>,
    delay: Duration,
    run_time: Option<Duration>,
}

impl Metrics {
    /// `age` is the time since the request arrived.
    pub(super) fn measure(
        &mut self,
        core: &Core,
        ended: &RequestOutcome,
        verdict: Verdict,
        age: Duration,
    ) -> Measurement {
        let (outcome, reason) = match (ended.stopped_as().zip(ended.stopped), verdict) {
            (Some((outcome, reason)), _) => (outcome, reason.name()),
            (None, Verdict::Cancelled) => (Outcome::Aborted, "cancelled"),
            (None, Verdict::Panicked) => (Outcome::Aborted, "panicked"),
            (None, Verdict::Failed) => (Outcome::Aborted, "failed"),
            (None, _) if ended.warned => (Outcome::Completed, "warned"),
            (None, _) => (Outcome::Completed, "none"),
        };
        let rule = ended.rule.or(ended.defer_rule);
        let labels = Labels { workload: ended.workload, outcome, rule, reason };
        let keys = self.0.entry(labels).or_insert_with(|| Keys::new(core, labels).into()).clone();
        let delay = ended.defer + ended.delay;
        Measurement { keys, delay, run_time: ended.started.then(|| age.saturating_sub(delay)) }
    }
}

impl Keys {
    fn new(core: &Core, Labels { workload, outcome, rule, reason }: Labels) -> Self {
        let name = |id| SharedString::from(core.name(id).name.clone());
        let labels: Arc<[Label]> = Arc::new([
            Label::new("workload", name(workload)),
            Label::from_static_parts("outcome", outcome.into()),
            Label::new("rule", rule.map_or(SharedString::const_str(""), name)),
            Label::from_static_parts("reason", reason),
        ]);
        Self {
            run_time: Key::from_shared_labels(RUN_TIME, labels[..1].into()),
            requests: Key::from_shared_labels(REQUESTS, labels.clone()),
            delay: Key::from_shared_labels(DELAY, labels),
        }
    }
}

impl Measurement {
    pub(super) fn emit(self) {
        metrics::with_recorder(|recorder| {
            recorder.register_counter(&self.keys.requests, &METADATA).increment(1);
            recorder.register_histogram(&self.keys.delay, &METADATA).record(self.delay);
            if let Some(run_time) = self.run_time {
                recorder.register_histogram(&self.keys.run_time, &METADATA).record(run_time);
            }
        });
    }
}

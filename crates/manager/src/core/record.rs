//! The manager's columns of a log record.

use std::borrow::Borrow;
use std::sync::Arc;

use ampgate_classify::Query;
use ampgate_dbql::{Failure, Outcome, Record};

use super::{Core, NameTable, RequestOutcome};

impl<Q: Borrow<Query>> Core<Q> {
    /// Writes the manager's columns: workloads, rule, delays and flags. If the manager rejected or
    /// aborted the request, also the outcome and the error; otherwise those are left as they are.
    pub fn fill(&self, outcome: &RequestOutcome, record: &mut Record) {
        self.labels.names.fill(outcome, record);
    }
}

impl NameTable {
    /// See [`Core::fill`].
    pub(crate) fn fill(&self, outcome: &RequestOutcome, record: &mut Record) {
        record.workload = Some(self[outcome.workload].clone());
        record.final_workload = Some(self[outcome.final_workload].clone());
        record.rule = outcome.rule.map(|rule| self[rule].clone());
        record.delay = outcome.delay.into();
        record.workload_delay = outcome.workload_delay.into();
        record.exception_value = outcome.exception_value;
        record.throttle_bypassed = outcome.throttle_bypassed;
        record.warning_only = outcome.warned;
        if let Some(refusal) = self.refusal(outcome) {
            let (reason, text) = (refusal.reason, refusal.to_string().into());
            record.outcome = if reason.is_abort() { Outcome::Aborted } else { Outcome::Rejected };
            record.error = Some(Arc::new(Failure { code: reason.code(), text }));
        }
    }
}

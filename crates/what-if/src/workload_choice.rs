//! The workload that a ruleset gives a request, with no manager running.

use ampgate::ruleset::{Id, Ruleset, WorkloadId};
use ampgate_classify::{Choice, Field, Query, Shortlist, Source};

/// The place of a request's workload, or the workload and the unknown field that leave it open.
pub(crate) fn workload(
    rules: &Ruleset,
    shortlist: &Shortlist,
    source: &Source,
    query: &Query,
) -> Result<WorkloadId, (WorkloadId, Field)> {
    match rules.workload_classifier().first(shortlist, source, query) {
        Choice::Rule(index) => Ok(WorkloadId::from_index(index)),
        Choice::NoMatch => Ok(rules.default_workload()),
        Choice::Undecided { rule, field } => Err((WorkloadId::from_index(rule), field)),
    }
}

/// As [`workload`], for a source that is met once.
pub(crate) fn workload_of(
    rules: &Ruleset,
    source: &Source,
    query: &Query,
) -> Result<WorkloadId, (WorkloadId, Field)> {
    workload(rules, &rules.workload_classifier().shortlist(source), source, query)
}

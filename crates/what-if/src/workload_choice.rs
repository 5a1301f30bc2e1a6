//! The workload that a ruleset gives a request, with no manager running.

use ampgate::Ruleset;
use ampgate_classify::{Choice, Field, Query, Shortlist, Source};

/// The place of a request's workload, or the workload and the unknown field that leave it open.
pub(crate) fn workload(
    rules: &Ruleset,
    shortlist: &Shortlist,
    source: &Source,
    query: &Query,
) -> Result<usize, (usize, Field)> {
    match rules.workload_classifier().first(shortlist, source, query) {
        Choice::Rule(index) => Ok(index),
        Choice::NoMatch => Ok(rules.default_workload()),
        Choice::Undecided { rule, field } => Err((rule, field)),
    }
}

/// As [`workload`], for a source that is met once.
pub(crate) fn workload_of(
    rules: &Ruleset,
    source: &Source,
    query: &Query,
) -> Result<usize, (usize, Field)> {
    workload(rules, &rules.workload_classifier().shortlist(source), source, query)
}

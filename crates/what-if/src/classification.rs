//! Where a ruleset sends requests, without simulating: one request with its reasons, a scenario's
//! requests, or a whole log against the workloads that it records.

mod reasons;
mod routes;
mod shifts;

use ampgate::Ruleset;
use ampgate_classify::{Choice, Field, Query, Shortlist, Source};

pub use reasons::{Applied, Counted, PassedOver, Reasons};
pub use routes::{Route, routes};
pub use shifts::{Filtered, Share, Shift, Shifts};

/// The place of a request's workload, or the workload and the unknown field that leave it open.
fn workload(
    rules: &Ruleset,
    shortlist: &Shortlist,
    source: &Source,
    query: &Query,
) -> Result<usize, (usize, Field)> {
    match rules.workload_classifier().first(shortlist, source, query) {
        Choice::Rule(place) => Ok(place),
        Choice::NoMatch => Ok(rules.default_workload()),
        Choice::Undecided { rule, field } => Err((rule, field)),
    }
}

/// As [`workload`], for a source that is met once.
fn workload_of(rules: &Ruleset, source: &Source, query: &Query) -> Result<usize, (usize, Field)> {
    workload(rules, &rules.workload_classifier().shortlist(source), source, query)
}

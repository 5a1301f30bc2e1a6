//! A replay's prediction beside what the log shows.

use ampgate_what_if::Summary;
use ampgate_what_if::compare::is_notable;
use ampgate_what_if::summary::Tally;

use super::tables::{self, Workload};
use crate::document::html::name;
use crate::document::{Cell, Section};
use crate::words::{list, seconds};

/// Returns each workload's logged and predicted figures. Only a replay has any.
fn pairs(summary: &Summary) -> impl Iterator<Item = [&Tally; 2]> {
    summary.logged.iter().filter_map(|logged| Some([logged, summary.workload(&logged.name)?]))
}

/// Says who is answered sooner than in the log, and who later. The largest changes come first.
pub(super) fn findings(summary: &Summary) -> Vec<String> {
    let has_changed = |[logged, predicted]: &[&Tally; 2]| {
        logged.completed.min(predicted.completed) > 0
            && is_notable(logged.completed_mean, predicted.completed_mean)
    };
    let change =
        |[logged, predicted]: &[&Tally; 2]| (predicted.completed_mean / logged.completed_mean).ln();
    let describe = |[logged, predicted]: [&Tally; 2]| {
        let [from, to] = [logged, predicted].map(|tally| seconds(tally.completed_mean));
        let loss = if predicted.lost() > logged.lost() { ", with more requests lost" } else { "" };
        format!("{} ({from} to {to}{loss})", name(&predicted.name))
    };
    let mut changed: Vec<_> = pairs(summary).filter(has_changed).collect();
    changed.sort_by(|one, other| change(other).abs().total_cmp(&change(one).abs()));
    let (slower, faster): (Vec<_>, _) = changed.into_iter().partition(|pair| change(pair) > 0.0);

    let mut findings = Vec::new();
    for (verb, pairs) in [("falls", faster), ("rises", slower)] {
        if !pairs.is_empty() {
            let workloads = list(pairs.into_iter().map(describe));
            findings.push(format!("Against the log, mean response {verb} for {workloads}."));
        }
    }
    findings
}

/// Returns `None` unless the run is a replay.
pub(super) fn section(summary: &Summary) -> Option<Section> {
    summary.logged.first()?;
    let workloads: Vec<Workload> = pairs(summary)
        .map(|[logged, predicted]| vec![("logged", logged), ("predicted", predicted)])
        .collect();
    let guide = "These are the same requests as the log recorded them and as they would run under \
                 these rules. The mean response is of those that completed, and each workload's \
                 bars have their own scale. The other sections are predictions.";
    let table =
        tables::paired(&workloads).figure("p95", |row| Cell::seconds(row.tally.response.p95));
    Some(Section::new("Logged and predicted", guide).with(table))
}

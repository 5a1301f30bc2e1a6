//! A replay's prediction beside what the log shows.

use crate::words;
use ampgate_what_if::Summary;
use ampgate_what_if::summary::Tally;

use super::page::{Finding, Section, Tone, list, name};
use super::response::{self, Workload};

/// A mean response has changed if one is more than this many times the other.
const NOTABLE_RATIO: f64 = 1.05;

fn pairs(summary: &Summary) -> impl Iterator<Item = [&Tally; 2]> {
    summary.logged.iter().filter_map(|logged| Some([logged, summary.workload(&logged.name)?]))
}

/// Who is answered sooner than in the log, and who later. There is none unless the run is a replay.
pub(super) fn findings(summary: &Summary) -> Vec<Finding> {
    let ratio =
        |[logged, predicted]: &[&Tally; 2]| predicted.completed_mean / logged.completed_mean;
    let mut changed: Vec<_> = pairs(summary)
        .filter(|pair| {
            pair.iter().all(|tally| tally.completed > 0)
                && ratio(pair).ln().abs() > NOTABLE_RATIO.ln()
        })
        .collect();
    changed.sort_by(|one, other| ratio(other).ln().abs().total_cmp(&ratio(one).ln().abs()));
    let (slower, faster): (Vec<_>, Vec<_>) =
        changed.into_iter().partition(|pair| ratio(pair) > 1.0);
    let told = |[logged, predicted]: [&Tally; 2]| {
        let [from, to] = [logged, predicted].map(|tally| words::seconds(tally.completed_mean));
        let loss = if predicted.lost() > logged.lost() { ", with more requests lost" } else { "" };
        format!("{} ({from} to {to}{loss})", name(&predicted.name))
    };
    let changes =
        [("falls", faster), ("rises", slower)].into_iter().filter(|(_, pairs)| !pairs.is_empty());
    changes
        .map(|(verb, pairs)| {
            (
                Tone::Plain,
                format!(
                    "Against the log, mean response {verb} for {}.",
                    list(pairs.into_iter().map(told))
                ),
            )
        })
        .collect()
}

/// `None` unless the run is a replay.
pub(super) fn section(summary: &Summary) -> Option<Section> {
    summary.logged.first()?;
    let workloads: Vec<Workload> = pairs(summary)
        .map(|pair| ["logged", "predicted"].into_iter().zip(pair).collect())
        .collect();
    let guide = "The same requests as the log recorded them and as they would run under these rules. The mean is of \
                 those that completed, and each workload's bars have their own scale. The other sections are predictions.";
    Some(Section {
        title: "Logged and predicted",
        guide: guide.into(),
        body: response::pairs(&workloads, |_| maud::html! {}),
    })
}

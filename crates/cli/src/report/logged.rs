//! A replay's prediction beside what the log shows.

use ampgate_what_if::Summary;
use maud::html;

use super::page::{Section, count, name, pair_of_bars, table, time};

/// `None` unless the run is a replay.
pub(super) fn section(summary: &Summary) -> Option<Section> {
    summary.logged.first()?;
    let pairs: Vec<_> = summary
        .logged
        .iter()
        .filter_map(|logged| Some((logged, summary.workload(&logged.name)?)))
        .collect();
    let headings = [
        "Workload",
        ">Delayed\nlogged",
        ">\npredicted",
        ">Mean delay\nlogged",
        ">\npredicted",
        ">p95 response\nlogged",
        ">\npredicted",
        ">Mean response\nlogged",
        ">\npredicted",
        "",
    ];
    let body = table(&headings, &pairs, ("workload", "summary.json"), |&(logged, predicted)| {
        let both = [logged, predicted];
        html! { tr {
            th { (name(&predicted.name)) }
            @for tally in both { td.n { (count(tally.delayed)) } }
            @for tally in both { td.n { (time(tally.delay.mean)) } }
            @for tally in both { td.n { (time(tally.response.p95)) } }
            @for tally in both { td.n { (time(tally.completed_mean)) } }
            (pair_of_bars(both.map(|tally| tally.completed_mean)))
        } }
    });
    let guide = "The same requests as the log recorded them and as they would run under these rules. The bars are the \
                 mean response of those that completed: grey as logged, blue as predicted. All below is predicted.";
    Some(Section { title: "Logged and predicted", guide: guide.into(), body })
}

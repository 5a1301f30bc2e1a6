//! Response times against their goals, and where the time went.

use crate::words;
use ampgate_what_if::summary::{GoalResult, Tally};
use maud::{Markup, html};

use super::page::{OPEN_ROWS, Section, bar, count, key, name, table, time};
use super::time_axis::length;

/// The style of each of [`TimeSpent::parts`](ampgate_what_if::summary::TimeSpent::parts).
const PARTS: [&str; 5] = ["parsing", "throttle", "awt-wait", "lock-wait", "running"];

/// One workload: its figures in each run on the page, with that run's label.
pub(super) type Workload<'a> = Vec<(&'a str, &'a Tally)>;

/// A table with a row for each workload in each run. `cells` gets the run's place, its figures and all runs'.
pub(super) fn by_workload(
    headings: &[&str],
    workloads: &[Workload],
    cells: impl Fn(usize, &Tally, &Workload) -> Markup,
) -> Markup {
    table(headings, workloads, ("workload", "summary.json"), |workload| {
        html! {
            @for (run, (label, tally)) in workload.iter().enumerate() {
                tr.joined[run > 0] {
                    th { @if !label.is_empty() { span.tag { (label) } } @if run == 0 { (name(&tally.name)) } }
                    (cells(run, tally, workload))
                }
            }
        }
    })
}

/// Two runs' main figures. `remark` is what to say of a workload, by its name.
pub(super) fn pairs(workloads: &[Workload], remark: impl Fn(&str) -> Markup) -> Markup {
    let headings = [
        "Workload",
        ">Completed",
        ">Lost",
        ">Delayed",
        ">Mean delay",
        ">p95 response",
        ">Mean response",
        "",
        "",
    ];
    by_workload(&headings, workloads, |run, tally, both| {
        let longest = both.iter().map(|(_, tally)| tally.completed_mean).fold(0.0, f64::max);
        html! {
            @for requests in [tally.completed, tally.lost(), tally.delayed] { td.n { (count(requests)) } }
            @for seconds in [tally.delay.mean, tally.response.p95, tally.completed_mean] { td.n { (time(seconds)) } }
            td.bar.half { div { (bar(if run == 0 { "earlier" } else { "running" }, tally.completed_mean / longest)) } }
            @if run == 0 { td rowspan="2" { (remark(&tally.name)) } }
        }
    })
}

pub(super) fn against_goal(workloads: &[Workload]) -> Section {
    // In a long table, what is wrong must not be folded away.
    let mut workloads = workloads.to_vec();
    if workloads.len() > OPEN_ROWS {
        workloads.sort_by_key(|runs| {
            !runs.iter().any(|(_, tally)| tally.goal.is_some_and(|goal| !goal.met))
        });
    }
    let tallies = || workloads.iter().flatten().map(|(_, tally)| tally);
    let has_goals = tallies().any(|tally| tally.goal.is_some());
    let mut headings =
        vec!["Workload", ">Requests", ">Delayed", ">Lost", ">Median", ">p95", ">Longest"];
    let mut guide = "Response time runs from arrival to answer, delay included. A lost request was rejected, aborted \
                     or left unfinished: it is never answered."
        .to_owned();
    if has_goals {
        headings.extend(["Goal", ">In time", "", "Response at the goal's percentile"]);
        guide += " The upright line is the goal, and a bar is cut at three times that.";
    } else {
        guide += " No workload has a goal; give one as goal = { response = \"5s\", percent = 95 }.";
    }
    let body = by_workload(&headings, &workloads, |_, tally, _| {
        html! {
            td.n { (count(tally.requests)) }
            td.n { (count(tally.delayed)) }
            td.n { (count(tally.lost())) }
            @for seconds in [tally.response.p50, tally.response.p95, tally.response.max] { td.n { (time(seconds)) } }
            @match tally.goal {
                Some(goal) if tally.requests > 0 => (goal_cells(&goal)),
                Some(goal) => { td.goal { (goal_text(goal.percent, goal.response)) } td.faint colspan="3" { "no request" } }
                None => @if has_goals { td.faint colspan="4" { "none" } },
            }
        }
    });
    Section { title: "Response against goal", guide, body }
}

/// `95% in 2s`.
pub(super) fn goal_text(percent: f64, seconds: f64) -> String {
    format!("{percent}% in {}", length(seconds))
}

/// Whether a goal holds, in a word.
pub(super) fn verdict(met: bool) -> Markup {
    html! { @if met { span.verdict.good { "met" } } @else { span.verdict.bad { "missed" } } }
}

fn goal_cells(goal: &GoalResult) -> Markup {
    html! {
        td.goal { (goal_text(goal.percent, goal.response)) }
        td.n { (words::percent(goal.achieved_percent)) }
        td { (verdict(goal.met)) }
        td.bar.against {
            span { (words::seconds(goal.achieved_response)) }
            div { (bar(if goal.met { "good" } else { "bad" }, goal.achieved_response / (3.0 * goal.response))) }
        }
    }
}

pub(super) fn time_spent(workloads: &[Workload]) -> Section {
    let busy = |runs: &&Workload| runs.iter().any(|(_, tally)| tally.requests > 0);
    let mut workloads: Vec<_> = workloads.iter().filter(busy).cloned().collect();
    let mean = |seconds: f64, tally: &Tally| seconds / tally.requests.max(1) as f64;
    let longest = |runs: &Workload| {
        runs.iter().map(|(_, tally)| mean(tally.time.total(), tally)).fold(0.0, f64::max)
    };
    if workloads.len() > OPEN_ROWS {
        workloads.sort_by(|one, other| longest(other).total_cmp(&longest(one)));
    }
    let headings = [
        "Workload",
        ">Parsing",
        ">Delay queue",
        ">AWT wait",
        ">Lock wait",
        ">Running",
        ">Total",
        "",
    ];
    let table = by_workload(&headings, &workloads, |_, tally, workload| {
        let parts = tally.time.parts().map(|seconds| mean(seconds, tally));
        html! {
            @for seconds in parts { td.n { (time(seconds)) } }
            td.n { b { (time(parts.iter().sum())) } }
            td.bar { div { @for (class, seconds) in PARTS.iter().zip(parts) { (bar(class, seconds / longest(workload))) } } }
        }
    });
    let guide = "The mean time of a request, until its answer or until it was lost. Running includes waiting for CPU \
                 and I/O. Each workload's bar has its own scale.";
    let body = html! {
        p.legend { @for (class, heading) in PARTS.iter().zip(&headings[1..]) { (key(class, &heading[1..])) } }
        (table)
    };
    Section { title: "Where the time went", guide: guide.into(), body }
}

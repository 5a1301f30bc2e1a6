//! CPU by workload.

use crate::words;
use maud::{Markup, html};

use super::chart::{self, Colour, OTHERS, SERIES, Scale, chart};
use super::course::RunTimeline;
use super::page::{Section, bar, name, time};
use super::response::{Workload, by_workload};
use super::time_axis::{TimeAxis, WIDTH, length};

/// `None` if no request used any.
pub(super) fn section(
    axis: &TimeAxis,
    runs: &[RunTimeline],
    workloads: &[Workload],
) -> Option<Section> {
    let most =
        |workload: &Workload| workload.iter().map(|(_, tally)| tally.cpu).fold(0.0, f64::max);
    let mut users: Vec<_> =
        workloads.iter().filter(|workload| most(workload) > 0.0).cloned().collect();
    users.sort_by(|one, other| most(other).total_cmp(&most(one)));
    let longest = most(users.first()?);
    let named: Vec<_> =
        users.iter().take(SERIES.len()).map(|workload| &*workload[0].1.name).collect();
    let guide = format!(
        "The use of all cores, averaged over each {}. A request's CPU is spread evenly over its run, so the totals \
         are exact but a column is an estimate, and can pass 100%.",
        length(axis.column_seconds()),
    );
    let body = html! {
        p.legend {
            @for (workload, colour) in named.iter().zip(SERIES) { (chart::key(colour, &name(workload))) }
            @if users.len() > named.len() { (chart::key(OTHERS, &words::counted((users.len() - named.len()) as u64, "other"))) }
        }
        @for run in runs {
            div.lane.group {
                div {
                    b { "CPU busy" } (run.tag())
                    small { (words::percent(run.summary.cpu_percent)) " of " (words::counted(cores(run), "core")) " over the run" }
                }
                (stacked(axis, layers(axis, run, &named)))
            }
        }
        (by_workload(&["Workload", ">CPU", ">Per request", ">Share", ""], &users, |run, tally, _| html! {
            td.n { (time(tally.cpu)) }
            td.n { (time(tally.cpu / tally.requests.max(1) as f64)) }
            td.n { (words::percent_of(tally.cpu, runs[run].summary.total.cpu)) }
            td.bar { div { (bar("running", tally.cpu / longest)) } }
        }))
    };
    Some(Section { title: "CPU by workload", guide, body })
}

fn cores(run: &RunTimeline) -> u64 {
    u64::from(run.summary.system.nodes) * u64::from(run.summary.system.cores_per_node)
}

/// For each of `named` and then for all others, its percent of the cores with that of all before it.
fn layers(axis: &TimeAxis, run: &RunTimeline, named: &[&str]) -> Vec<(Colour, Vec<f64>)> {
    let mut percents = vec![0.0; axis.columns()];
    let colours = SERIES.into_iter().zip(named.iter().map(Some)).chain([(OTHERS, None)]);
    let layer = |(colour, workload)| {
        for lane in run
            .lanes
            .iter()
            .filter(|lane| named.iter().find(|&&name| *name == *lane.name) == workload)
        {
            for (column, (percent, cpu)) in percents.iter_mut().zip(&lane.cpu).enumerate() {
                let bounds = axis.bounds(column);
                *percent +=
                    100.0 * cpu / (cores(run) as f64 * (bounds.end - bounds.start).max(1e-9));
            }
        }
        (colour, percents.clone())
    };
    let mut layers: Vec<_> = colours.map(layer).collect();
    layers.dedup_by(|above, below| above.1 == below.1);
    layers
}

fn stacked(axis: &TimeAxis, layers: Vec<(Colour, Vec<f64>)>) -> Markup {
    let most = layers.iter().flat_map(|layer| &layer.1).copied().fold(0.0, f64::max);
    let label = |percent: f64| format!("{}%", (percent * 100.0).round() / 100.0);
    let scale = match most {
        20.0..=150.0 => {
            Scale { range: 0.0..most.max(100.0), ..Scale::in_steps(100.0, 25.0, label) }
        }
        _ => Scale::up_to(most, 0.01, label),
    };
    chart((WIDTH, 150), axis.scale(), scale, |plot| {
        layers
            .into_iter()
            .rev()
            .for_each(|(colour, percents)| plot.area(axis.skyline(percents), colour));
    })
}

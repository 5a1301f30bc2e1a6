//! Running and delayed requests over time, with the limits and the states.

use std::cmp::Reverse;

use crate::words;
use maud::{Markup, html};

use super::activity::{Lane, nanos};
use super::chart::{self, DELAYED, GRID, INK, RUNNING, SERIES, Scale, chart};
use super::course::RunTimeline;
use super::page::{self, Section, left_off, name};
use super::time_axis::{TimeAxis, WIDTH, length};

/// The lanes that are in sight before the rest are unfolded.
const OPEN_LANES: usize = 12;
/// The most lanes on a page.
const MOST_LANES: usize = 100;

/// The lanes of `runs`, those of one name together and on one scale.
pub(super) fn section(axis: &TimeAxis, runs: &[RunTimeline]) -> Section {
    let mut groups: Vec<Vec<(&RunTimeline, &Lane)>> = Vec::new();
    let mut indexes = foldhash::HashMap::default();
    for (run, lane) in runs.iter().flat_map(|run| run.lanes.iter().map(move |lane| (run, lane))) {
        let index = *indexes.entry(&lane.name).or_insert(groups.len());
        groups.resize(groups.len().max(index + 1), Vec::new());
        groups[index].push((run, lane));
    }
    // A throttle that was never full held no one, though requests that it counts may have waited for another.
    let is_slack = |group: &Vec<(&RunTimeline, &Lane)>| {
        group.iter().all(|(_, lane)| !lane.is_workload && !lane.was_full)
    };
    let (mut groups, slack): (Vec<_>, Vec<_>) =
        groups.into_iter().partition(|group| !is_slack(group));
    let is_long = groups.len() > OPEN_LANES;
    if is_long {
        let sum = |counts: &[u32]| counts.iter().map(|&count| u64::from(count)).sum::<u64>();
        groups.sort_by_cached_key(|group| {
            Reverse(group.iter().map(|(_, lane)| (sum(&lane.delayed), sum(&lane.running))).max())
        });
    }
    let most = MOST_LANES / runs.len();
    let shown = &groups[..groups.len().min(most)];
    let (open, folded) = shown.split_at(shown.len().min(OPEN_LANES));
    let shown_slack = &slack[..slack.len().min(most - shown.len())];
    let fold = |groups: &[Vec<_>], noun: &str, remark: &str| {
        html! {
            @if !groups.is_empty() {
                details {
                    summary { (words::counted(groups.len() as u64, noun)) (remark) }
                    @for group in groups { (lanes(axis, group)) }
                }
            }
        }
    };
    let guide = format!(
        "The most requests at once in each {}. Running and delayed requests have separate scales. A request is \
         delayed while any throttle that counts it is full, so it can wait while its workload is under its limit.{}",
        length(axis.column_seconds()),
        if is_long { " Those with the longest queues come first." } else { "" },
    );
    let body = html! {
        p.legend { (chart::key(RUNNING, "running")) (chart::key(DELAYED, "delayed")) (page::key("limit", "limit")) }
        div.lanes {
            div.heading {
                @for run in runs.iter().filter(|run| !run.time_in_states().is_empty()) { (states(axis, run)) }
                div.lane { div {} (chart((WIDTH, 1), axis.scale(), Scale { range: 0.0..1.0, marks: Vec::new() }, |_| ())) }
            }
            @for group in open { (lanes(axis, group)) }
            (fold(folded, "more chart", ""))
            (fold(shown_slack, "throttle", " that never reached the limit"))
        }
        (left_off(groups.len() + slack.len() - shown.len() - shown_slack.len(), "quieter chart", "dbql.csv with slots.csv"))
    };
    Section { title: "Who ran and who waited", guide, body }
}

fn peak(counts: &[u32]) -> u32 {
    counts.iter().copied().max().unwrap_or(0)
}

fn lanes(axis: &TimeAxis, group: &[(&RunTimeline, &Lane)]) -> Markup {
    let most = |counts: fn(&Lane) -> &[u32]| {
        group.iter().map(|(_, lane)| peak(counts(lane))).max().unwrap_or(0)
    };
    let (running, delayed) = (most(|lane| &lane.running), most(|lane| &lane.delayed));
    // A limit far above the traffic would flatten it.
    let limits = group.iter().flat_map(|(_, lane)| lane.limit.iter().flatten().copied());
    let top = limits
        .filter(|&limit| limit <= running.saturating_mul(4).max(10))
        .fold(running.max(1), u32::max);
    html! {
        div.group {
            @for (run, lane) in group {
                div.lane {
                    div {
                        b { (name(&lane.name)) } (run.tag())
                        @for fact in facts(lane, top) { small { (fact) } }
                    }
                    (lane_chart(axis, lane, top, delayed))
                }
            }
        }
    }
}

fn facts(lane: &Lane, top: u32) -> Vec<String> {
    let count = |count: u32| words::count(count.into());
    let limits = || lane.limit.iter().flatten().copied();
    let limit = match limits().min().zip(limits().max()) {
        None => "no limit".to_owned(),
        Some((least, most)) => {
            let from = if least < most { format!("{} to ", count(least)) } else { String::new() };
            let at_times = if lane.limit.contains(&None) { ", at times none" } else { "" };
            format!(
                "limit {from}{}{at_times}{}",
                count(most),
                if most > top { " (above the chart)" } else { "" }
            )
        }
    };
    let peaks = match (peak(&lane.running), peak(&lane.delayed)) {
        (running, 0) => format!("peak {} running", count(running)),
        (running, delayed) => {
            format!("peak {} running, {} delayed", count(running), count(delayed))
        }
    };
    match (lane.is_workload, lane.is_keyed) {
        (true, _) => vec![limit, peaks],
        (false, false) => vec![format!("throttle, {limit}"), peaks],
        (false, true) => {
            vec![format!("throttle, {limit} each"), format!("{peaks}; shows its fullest counter")]
        }
    }
}

/// Running requests rise from the middle line up to `top`, and delayed ones hang from it down to `bottom`.
fn lane_chart(axis: &TimeAxis, lane: &Lane, top: u32, bottom: u32) -> Markup {
    const ABOVE: f64 = 50.0;
    let below = if bottom > 0 { 34.0 } else { 0.0 };
    let mut marks = vec![(0.0, "0".to_owned()), (ABOVE, words::count(top.into()))];
    marks.extend((bottom > 0).then(|| (-below, words::count(bottom.into()))));
    // In whole pixels, and at least two, so that one request shows beside thousands.
    let pixels = |count: u32, most: u32, room: f64| match count {
        0 => 0.0,
        _ => (room * f64::from(count) / f64::from(most)).round().max(2.0),
    };
    let scale = Scale { range: -below..ABOVE, marks };
    chart((WIDTH, (ABOVE + below) as u32), axis.scale().unlabelled(), scale, |plot| {
        plot.area(
            axis.skyline(lane.running.iter().map(|&count| pixels(count, top, ABOVE))),
            RUNNING,
        );
        plot.area(
            axis.skyline(lane.delayed.iter().map(|&count| -pixels(count, bottom, below))),
            DELAYED,
        );
        let limits: Vec<_> =
            lane.limit.iter().map(|limit| limit.filter(|&limit| limit <= top)).collect();
        let mut first = 0;
        for stretch in limits.split(Option::is_none) {
            if !stretch.is_empty() {
                plot.line(
                    axis.staircase(
                        first,
                        stretch.iter().flatten().map(|&limit| pixels(limit, top, ABOVE)),
                    ),
                    INK,
                    1,
                );
            }
            first += stretch.len() + 1;
        }
    })
}

fn states(axis: &TimeAxis, run: &RunTimeline) -> Markup {
    let totals = run.time_in_states();
    // Of the states in one column the rarest is shown, so that a short emergency is never hidden.
    let mut ranks = vec![0; axis.touched(0..(run.summary.seconds * 1e9) as u64).end];
    for (state, span) in run.stays() {
        let rank = totals.iter().position(|total| total.0 == state).unwrap_or(0);
        let columns = axis.touched(nanos(span.start)..nanos(span.end));
        ranks
            .iter_mut()
            .take(columns.end)
            .skip(columns.start)
            .for_each(|shown| *shown = rank.max(*shown));
    }
    let colour = |rank: usize| {
        rank.checked_sub(1).map_or(GRID, |rank| chart::pale(SERIES[(rank + 2) % SERIES.len()]))
    };
    let unmarked = |range| Scale { range, marks: Vec::new() };
    let ribbon = chart((WIDTH, 20), unmarked(axis.scale().range), unmarked(0.0..1.0), |plot| {
        let mut first = 0;
        for stay in ranks.chunk_by(PartialEq::eq) {
            let (from, until) = (axis.bounds(first).start, axis.bounds(first + stay.len() - 1).end);
            plot.rectangle([(from, 1.0), (until, 0.0)], colour(stay[0]));
            let label = name(totals[stay[0]].0);
            if label.chars().count() * 8 * axis.columns() < stay.len() * WIDTH as usize {
                plot.label((from.midpoint(until), 0.5), label, INK);
            }
            first += stay.len();
        }
    });
    html! {
        div.lane.states {
            div {
                b { "State" } (run.tag())
            }
            div {
                p.legend {
                    @for (rank, (state, time)) in totals.iter().enumerate().take(SERIES.len() + 1) {
                        (chart::key(colour(rank), &format!("{} {}", name(state), length(time.as_secs_f64()))))
                    }
                    @if totals.len() > SERIES.len() + 1 { "and " (totals.len() - SERIES.len() - 1) " more in the same colours" }
                }
                (ribbon)
            }
        }
    }
}

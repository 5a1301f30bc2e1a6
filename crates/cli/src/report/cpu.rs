//! The chart and the table of CPU use by workload.

use std::iter::zip;
use std::ops::Range;

use ampgate_what_if::Summary;
use itertools::Itertools;
use maud::{Markup, html};

use super::chart::{self, Colour, OTHERS, SERIES, Scale, chart};
use super::tables::{Workload, by_workload};
use super::time_axis::{RunView, TimeAxis};
use crate::document::html::name;
use crate::document::{Cell, Section};
use crate::words::{self, counted};

/// Returns `None` if no request used any CPU.
pub(super) fn section(axis: &TimeAxis, runs: &[RunView], all: &[Workload]) -> Option<Section> {
    let most = |workload: &Workload| workload.iter().map(|run| run.1.cpu).fold(0.0, f64::max);
    let is_total = |workload: &Workload| std::ptr::eq(workload[0].1, &runs[0].summary.total);
    let mut users: Vec<_> = all.iter().filter(|one| most(one) > 0.0 && !is_total(one)).collect();
    users.sort_by(|one, other| most(other).total_cmp(&most(one)));
    let longest = most(users.first()?);
    let named: Vec<_> = users.iter().take(SERIES.len()).map(|runs| &*runs[0].1.name).collect();
    let guide = format!(
        "The chart shows the use of CPU, averaged over each {}. A request's CPU is spread \
         evenly over its run, so the totals are exact, but a column is approximate and can pass \
         what the system has.",
        words::round_seconds(axis.0.column_seconds()),
    );
    let charts = html! {
        p.legend {
            @for (workload, colour) in named.iter().zip(SERIES) {
                (chart::key(colour, &name(workload)))
            }
            @if users.len() > named.len() {
                (chart::key(OTHERS, &counted((users.len() - named.len()) as u64, "other")))
            }
        }
        @for run in runs {
            div.track.group {
                div {
                    @if let Some(cores) = cores(run.summary) {
                        b { "CPU busy" } (run.tag())
                        @let busy = words::percent(run.summary.cpu_percent);
                        @let time = if run.summary.period.is_some() { "period" } else { "run" };
                        small { (busy) " of " (counted(cores, "core")) " over the " (time) }
                    } @else {
                        b { "Cores busy" } (run.tag())
                        small { "CPU seconds in each second" }
                    }
                }
                (stacked(axis, run, &layers(axis, run, &named)))
            }
        }
    };
    let table = by_workload(users)
        .cpu(|row| Some(row.tally.cpu), |row| capacity(runs[row.run].summary))
        .figure("Seconds a request", |row| {
            Cell::cpu(row.tally.cpu / row.tally.requests.max(1) as f64)
        })
        .figure("Of CPU used", |row| {
            Cell::percent_of(row.tally.cpu, runs[row.run].summary.total.cpu)
        })
        .bars(|row| vec![("running", row.tally.cpu / longest)]);
    Some(Section::new("CPU by workload", guide).with(charts).with(table))
}

/// Returns the number of cores, if the user gave it and the requests used any.
pub(super) fn cores(summary: &Summary) -> Option<u64> {
    let cores = u64::from(summary.system.nodes) * u64::from(summary.system.cores_per_node);
    (cores > 0 && !summary.system.inferred && summary.total.cpu > 0.0).then_some(cores)
}

/// Returns the CPU seconds that the system had in the time that the summary's figures cover.
pub(super) fn capacity(summary: &Summary) -> Option<f64> {
    Some(cores(summary)? as f64 * summary.covered_length().as_secs_f64())
}

/// The CPU seconds of a workload, or of all others, in each column.
type Layer<'a> = (Colour, &'a str, Vec<f64>);

/// Returns a layer for each of the `named` workloads, and one for all others.
fn layers<'a>(axis: &TimeAxis, run: &RunView, named: &[&'a str]) -> Vec<Layer<'a>> {
    let empty = |(colour, &name)| (colour, name, vec![0.0; axis.0.columns()]);
    let all = SERIES.into_iter().zip(named).chain([(OTHERS, &"others")]);
    let mut layers: Vec<Layer> = all.map(empty).collect();
    for activity in &run.timeline.activity {
        let place = named.iter().position(|&name| *name == *activity.name).unwrap_or(named.len());
        zip(&mut layers[place].2, &activity.cpu).for_each(|(sum, cpu)| *sum += cpu);
    }
    layers.retain(|(.., cpu)| cpu.iter().any(|&seconds| seconds > 0.0));
    layers
}

/// Stacks the layers as percentages of the run's cores or, if those are not known, as cores.
fn stacked(axis: &TimeAxis, run: &RunView, layers: &[Layer]) -> Markup {
    let cores = cores(run.summary);
    let level = |cpu: &[f64], columns: Range<usize>| {
        let seconds = axis.0.bounds(columns.end).start - axis.0.bounds(columns.start).start;
        let busy = cpu[columns].iter().sum::<f64>() / seconds.max(1e-9);
        cores.map_or(busy, |cores| 100.0 * busy / cores as f64)
    };
    let write = |level| {
        if cores.is_some() { words::percent(level) } else { words::figure(level) + " cores" }
    };
    let mut total = vec![0.0; axis.0.columns()];
    let mut stack = Vec::new();
    for (colour, _, cpu) in layers {
        zip(&mut total, cpu).for_each(|(sum, cpu)| *sum += cpu);
        stack.push((*colour, (0..total.len()).map(|at| level(&total, at..at + 1)).collect_vec()));
    }
    let tops = stack.last().map_or(&[][..], |(_, levels)| levels);
    let peak = tops.iter().copied().position_max_by(f64::total_cmp);
    let (most, busiest) = peak.map_or((0.0, 0), |column| (tops[column], column));
    let unit = if cores.is_some() { "%" } else { "" };
    let label = |level: f64| format!("{}{unit}", (level * 100.0).round() / 100.0);
    let scale = match (cores, most) {
        (Some(_), 20.0..=150.0) => {
            Scale { range: 0.0..most.max(100.0), ..Scale::in_steps(100.0, 25.0, label) }
        }
        _ => Scale::up_to(most, 0.01, label),
    };
    let description = format!(
        "{}: at most {}, from {}.",
        run.subject("CPU use by workload over time"),
        write(most),
        axis.span(axis.0.bounds(busiest)),
    );
    chart(&description, 150, [axis.scale(), scale], |plot| {
        for (colour, levels) in stack.into_iter().rev() {
            plot.area(axis.skyline(levels), colour);
        }
        axis.tips(plot, |columns| {
            let own = layers.iter().map(|(_, name, cpu)| (name, level(cpu, columns.clone())));
            let own = own.filter(|own| own.1 > 0.0).sorted_by(|a, b| b.1.total_cmp(&a.1));
            let own =
                own.map(|(workload, level)| format!("\n{}: {}", name(workload), write(level)));
            format!("{} busy{}", write(level(&total, columns.clone())), own.format(""))
        });
    })
}

/// Writes `88.0% in the peak hour (Tue 07:00)`, if the run is longer than an hour.
pub(super) fn in_peak_hour(summary: &Summary) -> Option<String> {
    let peak = summary.peak_hour.filter(|_| summary.covered_length().as_secs() > 3600)?;
    let (busy, hour) = (words::percent(peak.cpu_percent), crate::text::sweep::hour(peak));
    Some(format!("{busy} in the peak hour ({hour})"))
}

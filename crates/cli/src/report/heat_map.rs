//! Each AMP's worker tasks over time, against the exhaustion point.

use crate::words;
use ampgate_what_if::summary::AwtUse;
use maud::{Markup, html};
use plotters::style::RGBColor;

use super::chart::{self, BAD, Colour, DELAYED, RUNNING, Scale, chart};
use super::course::RunTimeline;
use super::page::{self, Section, bar, name, table, time};
use super::pressure::{HeatMap, PARTS, Pressure};
use super::time_axis::{TimeAxis, WIDTH, length};

fn colour(pressure: Pressure) -> Colour {
    const IN_USE: [Colour; PARTS] = [
        RGBColor(0xdd, 0xe9, 0xf6),
        RGBColor(0xb0, 0xcd, 0xeb),
        RGBColor(0x7c, 0xac, 0xdc),
        RGBColor(0x47, 0x85, 0xc4),
        RGBColor(0x1f, 0x58, 0x99),
    ];
    match pressure {
        Pressure::Idle => RGBColor(0xf6, 0xf7, 0xf9),
        Pressure::InUse(part) => IN_USE[part],
        Pressure::Capped => DELAYED,
        Pressure::Exhausted => BAD,
        Pressure::FlowControl => RGBColor(0x4d, 0x0f, 0x2e),
    }
}

/// `None` if no step of any run ran on an AMP.
pub(super) fn section(axis: &TimeAxis, runs: &[RunTimeline]) -> Option<Section> {
    let runs: Vec<_> = runs
        .iter()
        .filter_map(|run| Some((run, run.heat_map.as_ref()?, run.summary.awts.as_ref()?)))
        .collect();
    let mut guide = "Every step needs an AMP worker task (AWT) on each of its AMPs. At the exhaustion point only the \
                     reserves are left, and ordinary work waits."
        .to_owned();
    if runs.iter().map(|(_, map, _)| map.most_in_use.len()).max()? <= 12 && runs.len() > 1 {
        guide += " Each run's own report shows this in finer columns.";
    }
    let body = html! {
        @for (run, map, _) in &runs {
            div.group {
                div.lane {
                    div {
                        b { "Most in use" } (run.tag())
                        small { "on any AMP, of its " (run.summary.system.awts_per_amp) }
                        small { (page::key("limit bad", "exhaustion point")) }
                    }
                    (peak_chart(axis, run, map))
                }
                div.lane {
                    div {
                        b { "In use, by AMP" } (run.tag())
                        small { "the worst in each " (length(map.column.as_secs_f64())) }
                        @if map.amps_per_row > 1 { small { "of the " (map.amps_per_row) " AMPs of a row" } }
                    }
                    div { (cell_chart(axis, run, map)) (legend(map)) }
                }
            }
        }
        @for (run, _, worst) in &runs {
            h3 { "Who held the AWTs of the worst AMP, number " (worst.amp) (run.tag()) }
            (holders(worst))
        }
    };
    Some(Section { title: "AMP worker tasks", guide, body })
}

/// The second at which a column begins.
fn edge(run: &RunTimeline, map: &HeatMap, column: usize) -> f64 {
    (column as f64 * map.column.as_secs_f64()).min(run.summary.seconds)
}

fn peak_chart(axis: &TimeAxis, run: &RunTimeline, map: &HeatMap) -> Markup {
    let marks = [0, map.exhaustion_point].map(|count| (count.into(), count.to_string()));
    let scale = Scale { range: 0.0..run.summary.system.awts_per_amp.into(), marks: marks.into() };
    chart((WIDTH, 64), axis.scale().unlabelled(), scale, |plot| {
        let steps = map.most_in_use.iter().enumerate();
        let steps = steps.flat_map(|(column, &most)| {
            [column, column + 1].map(|column| (edge(run, map, column), most.into()))
        });
        plot.area(steps.chain([(run.summary.seconds, 0.0), (0.0, 0.0)]).collect(), RUNNING);
        plot.line(
            [0.0, run.summary.seconds].map(|at| (at, map.exhaustion_point.into())).into(),
            BAD,
            1,
        );
    })
}

fn cell_chart(axis: &TimeAxis, run: &RunTimeline, map: &HeatMap) -> Markup {
    let rows = map.cells.len() as u32;
    let row_height = (if map.most_in_use.len() > 3 { 220 } else { 90 } / rows).clamp(3, 48);
    let labelled = (0..rows).step_by(22_u32.div_ceil(row_height) as usize);
    let marks =
        labelled.map(|row| (-0.5 - f64::from(row), format!("AMP {}", row * map.amps_per_row)));
    let scale = Scale { range: -f64::from(rows)..0.0, marks: marks.collect() };
    chart((WIDTH, rows * row_height), axis.scale(), scale, |plot| {
        for (row, cells) in (0..).zip(&map.cells) {
            let mut first = 0;
            for equal in cells.chunk_by(PartialEq::eq) {
                let corner = |column: usize, row: u32| (edge(run, map, column), -f64::from(row));
                plot.rectangle(
                    [corner(first, row), corner(first + equal.len(), row + 1)],
                    colour(equal[0]),
                );
                first += equal.len();
            }
        }
    })
}

fn legend(map: &HeatMap) -> Markup {
    let counts: Vec<_> = (1..map.exhaustion_point).collect();
    let parts = counts.chunk_by(|&one, &other| map.part(one) == map.part(other));
    html! {
        p.legend.below {
            (chart::key(colour(Pressure::Idle), "idle"))
            @for counts in parts {
                @let (least, most) = (counts[0], counts[counts.len() - 1]);
                @let range = if most + 1 < map.exhaustion_point { format!("{least}–{most}") } else { format!("{least}+") };
                (chart::key(colour(Pressure::InUse(map.part(least))), &range))
            }
            (chart::key(colour(Pressure::Capped), &format!("new work at its cap of {}", map.new_work_cap)))
            (chart::key(colour(Pressure::Exhausted), "exhausted"))
            (chart::key(colour(Pressure::FlowControl), "in flow control"))
        }
    }
}

fn holders(worst: &AwtUse) -> Markup {
    let totals = || worst.time.iter().map(|held| held.working + held.blocked);
    let (longest, all) = (totals().fold(0.0, f64::max), totals().sum());
    let rows = table(
        &["Workload", ">Working", ">Blocked", ">Share", ""],
        &worst.time,
        ("workload", "summary.json"),
        |held| {
            html! { tr {
                th { (name(&held.workload)) }
                td.n { (time(held.working)) }
                td.n { (time(held.blocked)) }
                td.n { (words::percent_of(held.working + held.blocked, all)) }
                td.bar { div { (bar("running", held.working / longest)) (bar("lock-wait", held.blocked / longest)) } }
            } }
        },
    );
    html! {
        p.legend {
            (page::key("running", "working"))
            (page::key("lock-wait", "blocked: waiting for a lock, a second AWT or a fallback copy"))
            span.faint { "Times are summed over the AWTs." }
        }
        (rows)
    }
}

//! The report of a sweep.

use std::io::{self, Write};

use crate::words::{self, counted};
use ampgate_what_if::sweep::{MeanWithCi, Point, Sweep, WorkloadFigures};
use maud::{Markup, html};

use super::curves::{Curves, Unit, heading};
use super::page::{MOST_ROWS, OPEN_ROWS, Page, Section, Tone, left_off, list, name, table};
use super::response::{goal_text, verdict};
use crate::answer;

/// The most workloads whose goals get a column each.
const MOST_COLUMNS: usize = 4;
/// The workloads that are in sight before the rest are unfolded.
const OPEN_WORKLOADS: usize = 8;
/// The most points and rows of all workloads' charts and tables together, with the fixed cost of each workload.
const MOST_MARKS: usize = 9000;

/// Writes the report of a sweep of `subject`.
pub(crate) fn sweep(out: &mut dyn Write, subject: &str, sweep: &Sweep) -> io::Result<()> {
    let curves = Curves::of(sweep);
    let mut sections = vec![configurations(sweep), workloads(sweep, curves.as_ref())];
    sections.extend(
        curves
            .filter(|_| sweep.points.iter().any(|point| point.exhaustion_point.is_some()))
            .map(|curves| system(&curves)),
    );
    let tone = match sweep.points.iter().any(|point| point.goals_met) {
        _ if !sweep.has_goals() => Tone::Plain,
        true => Tone::Good,
        false => Tone::Bad,
    };
    let tones = std::iter::once(tone).chain(std::iter::repeat(Tone::Plain));
    let setting = format!(
        "{}, varying {} · each on {}",
        counted(sweep.points.len() as u64, "configuration"),
        list(sweep.axes.iter().map(|axis| heading(&axis.setting))),
        counted(sweep.seeds.len() as u64, "seed"),
    );
    let findings = tones.zip(sweep.findings.iter().cloned()).collect();
    Page {
        kind: "Sweep",
        subject,
        setting: vec![setting],
        findings,
        caveats: &sweep.caveats,
        sections,
    }
    .write(out)
}

/// The workloads by place: those that miss a goal somewhere, those that have one, and then the others.
fn by_concern(sweep: &Sweep) -> Vec<usize> {
    let mut indexes: Vec<_> = (0..sweep.workloads().count()).collect();
    if indexes.len() > MOST_COLUMNS {
        let goals =
            |index: usize| sweep.points.iter().filter_map(move |point| point.workloads[index].goal);
        indexes.sort_by_cached_key(|&index| {
            (goals(index).all(|goal| goal.met), goals(index).next().is_none())
        });
    }
    indexes
}

/// A table with a row for each configuration, which begins with its values.
fn by_configuration(
    sweep: &Sweep,
    headings: &[String],
    cells: impl Fn(&Point) -> Markup,
) -> Markup {
    let mut points: Vec<_> = sweep.points.iter().collect();
    // In a long table, the answer must not be folded away.
    if points.len() > OPEN_ROWS {
        points.sort_by_key(|point| (!point.present, !point.goals_met, point.less_done.len()));
    }
    let settings: Vec<_> = sweep.axes.iter().map(|axis| heading(&axis.setting)).collect();
    let headings: Vec<_> = settings.iter().chain(headings).map(String::as_str).collect();
    table(&headings, &points, ("configuration", "sweep.json"), |point| {
        html! { tr.present[point.present] {
            @for (index, value) in point.values.iter().enumerate() {
                td.short { b { (value) } @if point.present && index == 0 { " " span.tag { "now" } } }
            }
            (cells(point))
        } }
    })
}

fn configurations(sweep: &Sweep) -> Section {
    let first = &sweep.points[0].workloads;
    let with_goals: Vec<_> = by_concern(sweep)
        .into_iter()
        .filter_map(|index| Some((index, first[index].goal?)))
        .collect();
    let shown = &with_goals[..with_goals.len().min(MOST_COLUMNS)];
    let mut headings = vec![if sweep.has_goals() { "Goals" } else { "" }.to_owned()];
    headings.extend(shown.iter().map(|(index, goal)| {
        format!(">{}\n{}", name(&first[*index].name), goal_text(goal.percent, goal.response))
    }));
    headings.extend([">Peak AWTs", ">CPU busy", "Gets less done"].map(String::from));
    let rows = by_configuration(sweep, &headings, |point| {
        html! {
            td { @if point.stalls > 0 { span.verdict.bad { "stalls" } } @else if sweep.has_goals() { (verdict(point.goals_met)) } }
            @for (index, _) in shown { (goal_cell(&point.workloads[*index])) }
            td.n { @if let Some(most) = point.exhaustion_point { (point.peak_awts.show(answer::number)) span.faint { " of " (most) } } }
            td.n { (words::percent(point.cpu_percent.mean)) }
            td { (list(point.less_done.iter().map(|workload| name(workload)))) }
        }
    });
    let mut guide =
        "A workload gets less done where it completes under 90% as much an hour as at its best."
            .to_owned();
    if sweep.has_goals() {
        guide.insert_str(0, "Under a workload is its response at its goal's percentile, marked ✗ if the goal was missed on any seed. ");
    }
    if sweep.seeds.len() > 1 {
        guide += " Figures are means over the seeds, ± a 95% confidence interval.";
    }
    let body =
        html! { (rows) (left_off(with_goals.len() - shown.len(), "more goal", "sweep.json")) };
    Section { title: "Configurations", guide, body }
}

fn goal_cell(workload: &WorkloadFigures) -> Markup {
    html! {
        @match workload.goal {
            Some(goal) => td.n.bad[!goal.met] { @if !goal.met { "✗ " } (answer::time(workload, goal.achieved_response)) },
            None => td {},
        }
    }
}

fn workloads(sweep: &Sweep, curves: Option<&Curves>) -> Section {
    let indexes = by_concern(sweep);
    let marks = 70 + 2 * curves.map_or(0, Curves::points) + sweep.points.len().min(MOST_ROWS);
    let shown = &indexes[..indexes.len().min(MOST_MARKS / marks)];
    let (open, folded) = shown.split_at(shown.len().min(OPEN_WORKLOADS));
    let mut guide =
        "A request that was rejected, aborted or left unfinished is never answered.".to_owned();
    if curves.is_some() && sweep.seeds.len() > 1 {
        guide += " An upright stroke is a 95% confidence interval.";
    }
    let body = html! {
        @if let Some(curves) = curves { (curves.legend("goal")) }
        @for &index in open { (workload(sweep, curves, index)) }
        @if !folded.is_empty() {
            details {
                summary { (counted(folded.len() as u64, "more workload")) }
                @for &index in folded { (workload(sweep, curves, index)) }
            }
        }
        (left_off(indexes.len() - shown.len(), "more workload", "sweep.json"))
    };
    Section { title: "Response and throughput", guide, body }
}

fn workload(sweep: &Sweep, curves: Option<&Curves>, index: usize) -> Markup {
    let WorkloadFigures { name: workload, goal, .. } = &sweep.points[0].workloads[index];
    let of = |figure: fn(&WorkloadFigures) -> MeanWithCi| {
        move |point: &Point| figure(&point.workloads[index])
    };
    let response = format!("Response, p{}", goal.map_or(95.0, |goal| goal.percent));
    let at_goal = of(|workload| workload.goal.map_or(workload.p95, |goal| goal.achieved_response));
    let headings =
        [">Mean", ">Change in mean", ">p95", ">Mean delay", ">Completed an hour", ">Lost"]
            .map(String::from);
    let figures = by_configuration(sweep, &headings, |point| {
        let workload = &point.workloads[index];
        html! {
            td.n { (answer::time(workload, workload.mean)) }
            td.n { @if let Some(change) = workload.change { @if change.mean > 0.0 { "+" } (change.show(words::seconds)) } }
            td.n { (answer::time(workload, workload.p95)) }
            td.n { (answer::time(workload, workload.delay)) }
            td.n { (workload.per_hour.show(words::figure)) }
            td.n { (answer::number(workload.lost.mean)) }
        }
    });
    html! {
        div.group {
            h3 { (name(workload)) @if let Some(goal) = goal { " " span.tag { "goal: " (goal_text(goal.percent, goal.response)) } } }
            @if let Some(curves) = curves {
                div.plots {
                    (curves.chart((&response, Unit::Seconds), at_goal, |_| goal.map(|goal| goal.response)))
                    (curves.chart(("Mean time in the delay queue", Unit::Seconds), of(|workload| workload.delay), |_| None))
                    (curves.chart(("Completed an hour", Unit::Count), of(|workload| workload.per_hour), |_| None))
                }
            }
            details open[curves.is_none()] { summary { "Figures" } (figures) }
        }
    }
}

fn system(curves: &Curves) -> Section {
    let body = html! {
        (curves.legend("exhaustion point"))
        div.plots {
            (curves.chart(("Peak AWTs", Unit::Count), |point| point.peak_awts, |point| point.exhaustion_point.map(f64::from)))
            (curves.chart(("CPU busy", Unit::Percent), |point| point.cpu_percent, |_| None))
        }
    };
    let guide = "The most AMP worker tasks (AWTs) in use on the worst AMP, and the use of all cores over the run.";
    Section { title: "Worker tasks and CPU", guide: guide.into(), body }
}

//! The document of a sweep.

use ampgate_what_if::sweep::{Finding, MeanWithCi, Point, Sweep, WorkloadFigures};
use maud::html;

use super::chart::Scale;
use super::curves::{Curves, count_scale, heading, time_scale};
use crate::document::html::{MOST_ROWS, OPEN_ROWS, left_off};
use crate::document::{Block, Cell, Document, Section, Table, Tone};
use crate::text::sweep::{caveats, goal_result, lost, time};
use crate::words::{self, counted, list};

/// The most workloads whose goals get a column each.
const MOST_COLUMNS: usize = 4;
const OPEN_WORKLOADS: usize = 8;
/// The most dots and rows in all workloads' charts and tables together.
const MOST_MARKS: usize = 9000;
/// The frames and labels of one workload's charts take as much room as this many marks.
const MARKS_OF_FRAMES: usize = 70;

/// Describes a sweep for the terminal or, given a title, for a page.
///
/// The terminal lists everything in the sweep's order. A page adds charts, and it folds and cuts
/// long lists, so there the rows that matter most come first.
pub(crate) fn sweep(sweep: &Sweep, page_title: Option<String>) -> Document {
    let is_page = page_title.is_some();
    let mut points: Vec<_> = sweep.points.iter().collect();
    if is_page && points.len() > OPEN_ROWS {
        points.sort_by_key(|point| (!point.present, !point.goals_met, point.less_done.len()));
    }
    let mut workloads: Vec<_> = sweep.workloads().iter().enumerate().collect();
    if is_page && workloads.len() > MOST_COLUMNS {
        workloads.sort_by_cached_key(|&(index, workload)| {
            let mut goals = points.iter().filter_map(|point| point.workloads[index].goal);
            (goals.all(|goal| goal.met), workload.goal.is_none())
        });
    }
    let curves = Curves::new(sweep).filter(|_| is_page);
    let layout = Layout { sweep, is_page, points, workloads, curves };
    let setting = format!(
        "{}, varying {} · each on {}",
        counted(sweep.points.len() as u64, "configuration"),
        list(sweep.axes.iter().map(|axis| heading(&axis.setting))),
        counted(sweep.seeds.len() as u64, "seed"),
    );
    let sections = [layout.configurations(), layout.workloads()];
    Document {
        kind: "Sweep",
        title: page_title.unwrap_or_default(),
        setting: vec![setting],
        findings: sweep.findings.iter().map(|one| (tone(one), one.to_string())).collect(),
        sections: sections.into_iter().chain(layout.system()).collect(),
        notes: caveats(&sweep.caveats),
    }
}

fn tone(finding: &Finding) -> Tone {
    match finding {
        Finding::GoalsMet(at) if at.labels.is_empty() => Tone::Bad,
        Finding::GoalsMet(_) | Finding::GoalsMetWithLessDone(_) => Tone::Good,
        _ => Tone::Plain,
    }
}

/// A sweep's points and workloads, in the order in which they are shown.
struct Layout<'a> {
    sweep: &'a Sweep,
    is_page: bool,
    points: Vec<&'a Point>,
    /// Each workload comes with its index in [`Point::workloads`].
    workloads: Vec<(usize, &'a WorkloadFigures)>,
    curves: Option<Curves<'a>>,
}

impl<'a> Layout<'a> {
    /// Starts a table that has a row for each configuration and a column for each setting.
    fn table(&self) -> Table<&'a Point> {
        let mut table = Table::new(self.points.clone()).rows_of("configuration", "sweep.json");
        for (index, axis) in self.sweep.axes.iter().enumerate() {
            let name = if self.is_page { heading(&axis.setting) } else { axis.setting.to_string() };
            let mark = |point: &Point| if point.present && index == 0 { "*" } else { "" };
            table = table.figure(&name, |point| format!("{}{}", mark(point), point.values[index]));
        }
        table
    }

    fn configurations(&self) -> Section {
        let mut table = self.table().text("Goals", goals).optional();
        let mut with_goals =
            self.workloads.iter().filter_map(|&(i, one)| Some((i, one, one.goal?)));
        for (index, workload, goal) in with_goals.by_ref().take(MOST_COLUMNS) {
            let heading =
                format!("{}: {}", workload.name, words::goal(goal.percent, goal.response));
            table = table.figure(&heading, |at| goal_response(&at.workloads[index])).page_only();
        }
        let decimals = usize::from(self.sweep.seeds.len() > 1);
        let peak = |at: &Point| with_margin(at.peak_awts, |awts| format!("{awts:.decimals$}"));
        if self.uses_amps() {
            table = table
                .figure("Peak AWTs", peak)
                .figure("Exhaustion", |point| point.exhaustion_point.map(|most| most.to_string()))
                .figure("CPU busy", |point| words::percent(point.cpu_percent.mean));
        }
        let table = table
            .figure("Stalls", |point| Cell::count(point.stalls as u64))
            .optional()
            .text("Less done", |point| list(&point.less_done))
            .optional();
        let guide = format!(
            "A column with a goal shows that workload's response at the goal's percentile, marked \
             ✗ if the goal was missed on any seed. A workload gets less done where it completes \
             under {}% as many requests as at its best with the same load.",
            100.0 * Point::LESS_DONE_BELOW
        );
        let more_goals = left_off(with_goals.count(), "more goal", "sweep.json");
        Section::new("Configurations", guide).with(table).with(more_goals).with(self.legend())
    }

    fn legend(&self) -> String {
        let Point { present, label, .. } = &self.sweep.points[self.sweep.reference];
        let mut text = String::new();
        if *present {
            text += "* marks the present configuration. ";
        }
        if let seeds @ 2.. = self.sweep.seeds.len() {
            text += &format!("Figures are means over {seeds} seeds, ± a 95% confidence interval. ");
        }
        if self.points.len() > 1 {
            text += &format!("Change is in the mean response from {label}, seed by seed.");
        }
        text
    }

    fn workloads(&self) -> Section {
        let dots = self.curves.as_ref().map_or(0, Curves::points);
        let marks = MARKS_OF_FRAMES + 2 * dots + self.points.len().min(MOST_ROWS);
        let all = self.workloads.len();
        let shown = if self.is_page { all.min(MOST_MARKS / marks) } else { all };
        let (open, folded) = self.workloads[..shown].split_at(shown.min(OPEN_WORKLOADS));
        let blocks = |some: &[_]| some.iter().flat_map(|&one| self.workload(one)).collect();
        let mut section = Section::new(
            "Response and throughput",
            "A request that was rejected, aborted or left unfinished is never answered. With \
             several seeds, an upright stroke in a chart is a 95% confidence interval.",
        );
        section.blocks = blocks(open);
        if let Some(curves) = &self.curves {
            section.blocks.insert(0, curves.legend("goal").into());
        }
        if !folded.is_empty() {
            let label = counted(folded.len() as u64, "more workload");
            section.blocks.push(Block::Folded(label, blocks(folded)));
        }
        section.with(left_off(all - shown, "more workload", "sweep.json"))
    }

    fn workload(&self, (index, workload): (usize, &WorkloadFigures)) -> Vec<Block> {
        let seeds = self.sweep.seeds.len();
        let per_hour = |figure: MeanWithCi| {
            let margin = figure.margin.filter(|_| self.is_page);
            with_margin(MeanWithCi { margin, ..figure }, words::figure)
        };
        let own = |point: &'a Point| &point.workloads[index];
        let table = (self.table())
            .figure("Mean response", |at| time(own(at), own(at).mean))
            .figure("Change", |at| own(at).change.map(change))
            .optional()
            .figure("p95", |at| time(own(at), own(at).p95))
            .figure("Mean delay", |at| time(own(at), own(at).delay))
            .page_only()
            .figure("Per hour", |at| per_hour(own(at).per_hour))
            .figure("Lost", |at| lost(own(at)))
            .optional()
            .text("Result", |at| goal_result(own(at), seeds))
            .optional();
        let WorkloadFigures { name, goal, .. } = workload;
        let heading = Block::Heading(match goal.map(|it| words::goal(it.percent, it.response)) {
            Some(goal) => format!("{name}, with a goal of {goal}"),
            None => name.clone(),
        });
        let Some(curves) = &self.curves else { return vec![heading, table.into()] };
        let title = format!("Response, p{}", goal.map_or(95.0, |goal| goal.percent));
        let response = |at| own(at).goal.map_or(own(at).p95, |goal| goal.achieved_response);
        let charts = html! { div.plots {
            (curves.chart(&title, time_scale, response, |_| goal.map(|goal| goal.response)))
            (curves.chart("Mean delay", time_scale, |at| own(at).delay, |_| None))
            (curves.chart("Completed per hour", count_scale, |at| own(at).per_hour, |_| None))
        } };
        vec![heading, charts.into(), Block::Folded("Figures".into(), vec![table.into()])]
    }

    fn system(&self) -> Option<Section> {
        let curves = self.curves.as_ref().filter(|_| self.uses_amps())?;
        let percent_scale = |_| Scale::in_steps(100.0, 25.0, |percent| format!("{percent}%"));
        let exhaustion = |point: &Point| point.exhaustion_point.map(f64::from);
        let charts = html! { (curves.legend("exhaustion point")) div.plots {
            (curves.chart("Peak AWTs", count_scale, |point| point.peak_awts, exhaustion))
            (curves.chart("CPU busy", percent_scale, |point| point.cpu_percent, |_| None))
        } };
        let guide = "The charts show the most AMP worker tasks (AWTs) in use on the worst AMP, and \
                     how busy all cores were over the run.";
        Some(Section::new("Worker tasks and CPU", guide).with(charts))
    }

    fn uses_amps(&self) -> bool {
        self.points.iter().any(|point| point.exhaustion_point.is_some())
    }
}

/// Names the goals that a configuration misses. The cell is empty if there is no goal.
fn goals(point: &Point) -> Option<Cell> {
    point.workloads.iter().find(|workload| workload.goal.is_some())?;
    let missed = point.workloads.iter().filter(|one| one.goal.is_some_and(|goal| !goal.met));
    Some(match list(missed.map(|workload| &workload.name)) {
        missed if !missed.is_empty() => Cell::Verdict(Tone::Bad, format!("missed: {missed}")),
        _ if point.stalls > 0 => Cell::Verdict(Tone::Bad, "stalls".into()),
        _ => Cell::Verdict(Tone::Good, "all met".into()),
    })
}

fn goal_response(workload: &WorkloadFigures) -> Option<Cell> {
    let goal = workload.goal?;
    let text = time(workload, goal.achieved_response);
    Some(if goal.met { text.into() } else { Cell::Verdict(Tone::Bad, format!("✗ {text}")) })
}

/// Writes a change of time with its sign. A long margin is rounded up to minutes, to save room.
fn change(MeanWithCi { mean, margin }: MeanWithCi) -> String {
    let margin = margin.map(|it| if it < 60.0 { it } else { (it / 60.0).ceil() * 60.0 });
    let sign = if mean > 0.0 { "+" } else { "" };
    format!("{sign}{}", with_margin(MeanWithCi { mean, margin }, words::round_seconds))
}

/// Writes a figure as `12.5s ±1.20s`, with each number written by `write`.
fn with_margin(figure: MeanWithCi, write: impl Fn(f64) -> String) -> String {
    match figure.margin {
        Some(margin) if margin > 0.0 => format!("{} ±{}", write(figure.mean), write(margin)),
        _ => write(figure.mean),
    }
}

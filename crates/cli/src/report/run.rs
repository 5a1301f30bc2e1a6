//! The document of one run or replay, and the sections that a comparison shares with it.

use ampgate_what_if::Summary;
use ampgate_what_if::timeline::Timeline;
use itertools::Itertools;

use super::tables::{self, Workload};
use super::time_axis::{RunView, TimeAxis};
use super::{activity, cpu, events, fidelity, findings, goals, heat_map, order, prediction};
use crate::document::html::OPEN_ROWS;
use crate::document::{Document, Section, Tone};
use crate::text;
use crate::words::{self, Estimate, counted};

/// Builds the document of a run. A timeline adds the findings, the charts and the events.
pub(crate) fn run(title: &str, summary: &Summary, timeline: Option<&Timeline>) -> Document {
    let mut document = Document {
        kind: if summary.is_prediction() { "Replay" } else { "Run" },
        title: title.to_owned(),
        setting: vec![setting(summary)],
        findings: vec![(Tone::Plain, overview(title, summary))],
        sections: Vec::new(),
        notes: summary.caveats.clone(),
    };
    let workloads = workloads(summary);
    let mut fit = fidelity::section(summary.fidelity.as_ref(), timeline.is_some());
    // A poor fit comes before the figures that rest on it.
    let is_poor = text::fidelity::warning(summary.fidelity.as_ref()).is_some();
    document.sections.extend(fit.take_if(|_| is_poor));
    let predicted = [goals::predicted(&workloads), prediction::logged(summary)];
    document.sections.extend(predicted.into_iter().chain([prediction::ends(summary)]).flatten());
    if let Some(timeline) = timeline {
        let run = RunView { label: "", summary, timeline };
        document.findings = findings::all(run);
        document.sections.extend(run_sections(&[run], &workloads));
        document.sections.extend(goals::by_day(&summary.workloads));
        document.sections.push(events::section(run));
        document.sections.extend(fit);
    } else {
        let has_goal = summary.workloads.iter().any(|tally| tally.goal().is_some());
        if has_goal && summary.is_prediction() && summary.stall.is_empty() {
            document.findings.push(text::goals::headline(summary));
        }
        text::fidelity::add_to(&mut document.findings, summary.fidelity.as_ref());
        document.sections.extend(tables::sections(&[summary], &workloads));
        document.sections.extend(goals::by_day_in_brief(&summary.workloads));
        if let Some(awts) = summary.notable_awts() {
            let blocks = tables::worst_amp("", awts).into();
            document.sections.push(Section { blocks, ..Section::default() });
        }
    }
    document
}

/// Returns a run's workloads with the worst first, and their total.
pub(super) fn workloads(summary: &Summary) -> Vec<Workload<'_>> {
    let mut all = order::worst_first(&summary.workloads);
    match all.len() {
        1 => {}
        // The page folds the end of a long table away.
        OPEN_ROWS.. => all.insert(0, &summary.total),
        _ => all.push(&summary.total),
    }
    all.into_iter().map(|tally| vec![("", tally)]).collect()
}

/// Returns the charts and tables of one run, or of several side by side. The runs' timelines must
/// be equally long, and the last run's clock labels the charts.
pub(super) fn run_sections(runs: &[RunView], workloads: &[Workload]) -> Vec<Section> {
    if runs.iter().all(|run| run.summary.total.requests == 0) {
        return Vec::new();
    }
    let axis = &TimeAxis(runs[runs.len() - 1].timeline.grid);
    let mut sections = vec![activity::section(axis, runs, workloads)];
    sections.extend(heat_map::section(axis, runs));
    sections.extend(cpu::section(axis, runs, workloads));
    sections.extend(tables::sections(&runs.iter().map(|run| run.summary).collect_vec(), workloads));
    sections
}

/// Returns the time that the figures cover. That of a whole predicted run has a range.
fn length(summary: &Summary) -> Estimate {
    let range = summary.total.range.filter(|_| summary.period.is_none());
    Estimate::new(summary.covered_length().as_secs_f64(), range.map(|range| range.last_end))
}

fn overview(title: &str, summary: &Summary) -> String {
    let requests = counted(summary.total.requests, "request");
    let mut text = format!("{title}: {requests} in {}", length(summary).figure());
    if let Some(cores) = cpu::cores(summary) {
        let size = match summary.is_of_service {
            true => counted(cores, "core"),
            false => counted(summary.system.amps(), "AMP"),
        };
        text += &format!(" on {size}, CPU {} busy", words::percent(summary.cpu_percent));
        text.extend(cpu::in_peak_hour(summary).map(|peak| format!(", {peak}")));
    }
    text
}

/// Says what ran when. It names only hardware that the user gave.
pub(super) fn setting(summary: &Summary) -> String {
    let system = summary.system;
    let mut text = format!(
        "{} in {} from {}",
        counted(summary.total.requests, "request"),
        match summary.total.range {
            Some(_) => length(summary).figure(),
            None => words::round_seconds(summary.length.as_secs_f64()),
        },
        summary.covered_from().strftime("%a %-d %b %Y, %H:%M"),
    );
    if system.inferred {
        text += " · no system was given";
    } else if summary.is_of_service {
        text.extend(cpu::cores(summary).map(|cores| format!(" · {}", counted(cores, "core"))));
    } else if system.nodes > 0 {
        text += &format!(
            " · {} on {} of {}",
            counted(system.amps(), "AMP"),
            counted(system.nodes.into(), "node"),
            counted(system.cores_per_node.into(), "core"),
        );
    }
    if summary.awts.is_some() && !summary.is_prediction() {
        text += &format!(" · seed {}", summary.seed);
    }
    text
}

//! The document of one run or replay, and the sections that a comparison shares with it.

use ampgate_what_if::Summary;
use ampgate_what_if::timeline::Timeline;
use itertools::Itertools;

use super::tables::{self, Workload};
use super::time_axis::{RunView, TimeAxis};
use super::{activity, cpu, events, findings, heat_map};
use crate::document::{Document, Section, Tone};
use crate::words::{self, counted};

/// Builds the document of a run. A timeline adds the findings, the charts and the events.
pub(crate) fn run(title: &str, summary: &Summary, timeline: Option<&Timeline>) -> Document {
    let mut document = Document {
        kind: if summary.logged.is_empty() { "Run" } else { "Replay" },
        title: title.to_owned(),
        setting: vec![setting(summary)],
        findings: vec![(Tone::Plain, overview(title, summary))],
        sections: Vec::from_iter(tables::logged(summary)),
        notes: summary.caveats.clone(),
    };
    let total = (summary.workloads.len() != 1).then_some(&summary.total);
    let workloads = summary.workloads.iter().chain(total).map(|it| vec![("", it)]).collect_vec();
    if let Some(timeline) = timeline {
        let run = RunView { label: "", summary, timeline };
        document.findings = findings::all(run);
        document.sections.extend(run_sections(&[run], &workloads));
        document.sections.push(events::section(run));
    } else {
        document.sections.extend(tables::sections(&workloads));
        if let Some(awts) = &summary.awts {
            let blocks = tables::worst_amp("", awts).into();
            document.sections.push(Section { blocks, ..Section::default() });
        }
    }
    document
}

/// Returns the charts and tables of one run, or of several side by side. The runs' timelines must
/// be equally long, and the last run's clock labels the charts.
pub(super) fn run_sections(runs: &[RunView], workloads: &[Workload]) -> Vec<Section> {
    if runs.iter().all(|run| run.summary.total.requests == 0) {
        return Vec::new();
    }
    let axis = &TimeAxis(runs[runs.len() - 1].timeline.grid);
    let mut sections = vec![activity::section(axis, runs)];
    sections.extend(heat_map::section(axis, runs));
    sections.extend(cpu::section(axis, runs, workloads));
    sections.extend(tables::sections(workloads));
    sections
}

fn overview(title: &str, summary: &Summary) -> String {
    let requests = counted(summary.total.requests, "request");
    let mut text = format!("{title}: {requests} in {}", words::duration(summary.length));
    if summary.awts.is_some() {
        let amps = counted(summary.system.amps(), "AMP");
        text += &format!(" on {amps}, CPU {} busy", words::percent(summary.cpu_percent));
    }
    text
}

pub(super) fn setting(summary: &Summary) -> String {
    let system = summary.system;
    format!(
        "{} in {} from {} · {} on {} of {} · seed {}",
        counted(summary.total.requests, "request"),
        words::round_seconds(summary.length.as_secs_f64()),
        summary.start.strftime("%a %-d %b %Y, %H:%M"),
        counted(system.amps(), "AMP"),
        counted(system.nodes.into(), "node"),
        counted(system.cores_per_node.into(), "core"),
        summary.seed,
    )
}

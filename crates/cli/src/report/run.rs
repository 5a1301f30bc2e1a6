//! The report of one run.

use std::convert::Infallible;
use std::io::{self, Write};

use crate::words::counted;
use ampgate_sim_driver::Run;
use ampgate_what_if::Summary;

use super::activity::RunBounds;
use super::course::{self, RunTimeline};
use super::page::{Page, Section};
use super::pressure::HeatMap;
use super::response::Workload;
use super::time_axis::{TimeAxis, length};
use super::{activity, cpu, events, findings, heat_map, logged, response, timeline};

/// Writes the report of a run of `subject`, which was made with its slots traced.
pub(crate) fn run(
    out: &mut dyn Write,
    subject: &str,
    run: &Run,
    summary: &Summary,
) -> io::Result<()> {
    let axis = &TimeAxis::new(run.start, course::seconds_shown(summary));
    let Ok(heat_map) = HeatMap::of::<Infallible>(
        summary,
        run.awts_close_up
            .as_ref()
            .unwrap_or(&run.awts)
            .rows()
            .map(|row| Ok((row.at, row.amp, *row.interval))),
    );
    let course = RunTimeline {
        label: "",
        summary,
        lanes: activity::lanes(
            axis,
            &RunBounds::of(summary),
            &run.records,
            &run.slots,
            &run.limits,
        ),
        states: course::states(&run.events),
        heat_map,
    };
    let losses = events::losses(&run.records);
    let findings = findings::of(axis, &course, run, &losses);
    let workloads: Vec<_> = summary.workloads.iter().map(|tally| vec![("", tally)]).collect();

    let mut sections = Vec::from_iter(logged::section(summary));
    sections.extend(figures(axis, &[course], &workloads));
    sections.push(events::section(axis, &run.events, &losses));
    Page {
        kind: if summary.logged.is_empty() { "Run" } else { "Replay" },
        subject,
        setting: vec![setting(summary)],
        findings,
        caveats: &summary.caveats,
        sections,
    }
    .write(out)
}

/// The sections that show one run, or several side by side. There are none without a request.
pub(super) fn figures(
    axis: &TimeAxis,
    runs: &[RunTimeline],
    workloads: &[Workload],
) -> Vec<Section> {
    if runs.iter().all(|run| run.summary.total.requests == 0) {
        return Vec::new();
    }
    let mut sections = vec![timeline::section(axis, runs)];
    sections.extend(heat_map::section(axis, runs));
    sections.extend(cpu::section(axis, runs, workloads));
    sections.extend([response::against_goal(workloads), response::time_spent(workloads)]);
    sections
}

/// What was simulated, in a line.
pub(super) fn setting(summary: &Summary) -> String {
    let system = summary.system;
    format!(
        "{} in {} from {} · {} on {} of {} · seed {}",
        counted(summary.total.requests, "request"),
        length(summary.seconds),
        summary.start.strftime("%a %-d %b %Y, %H:%M"),
        counted(system.amps(), "AMP"),
        counted(system.nodes.into(), "node"),
        counted(system.cores_per_node.into(), "core"),
        summary.seed,
    )
}

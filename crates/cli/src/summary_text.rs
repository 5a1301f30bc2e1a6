//! A run's summary for the terminal: tables that each fit 80 columns.

use crate::words::{count, counted, figure, percent, percent_of, seconds};
use ampgate_what_if::Summary;
use ampgate_what_if::summary::{AwtUse, Tally};

use crate::table::Table;
use crate::{answer, terminal};

/// The most waits of a stall that are spelled out. `events.csv` and the JSON have all.
const MAX_STUCK_SHOWN: usize = 20;

/// A heading, the text of its cells, and whether it is worth showing.
pub(crate) type Column = (&'static str, fn(&Tally) -> String, bool);

pub(crate) fn format(subject: &str, summary: &Summary, extra: &str) -> String {
    let blocks = [
        heading(subject, summary),
        outcomes(summary).to_string(),
        responses(summary).to_string(),
        time_spent(summary).to_string(),
        summary.awts.as_ref().map(worst_amp).unwrap_or_default(),
        extra.trim_end().to_owned(),
        answer::notes(&summary.caveats),
    ];
    answer::joined(blocks)
}

/// Who waits for whom.
pub(crate) fn stall(summary: &Summary) -> String {
    let mut lines = vec![format!(
        "The run stalled after {}: nothing can ever move again.",
        seconds(summary.seconds)
    )];
    let shown = summary.stall.iter().take(MAX_STUCK_SHOWN);
    lines.extend(shown.map(|stuck| {
        format!("  request {} waits for {}", stuck.request, terminal::name(&stuck.waits_for))
    }));
    if let more @ 1.. = summary.stall.len().saturating_sub(MAX_STUCK_SHOWN) {
        lines.push(format!("  and {} more", count(more as u64)));
    }
    lines.join("\n")
}

fn heading(subject: &str, summary: &Summary) -> String {
    let mut heading = format!(
        "{subject}: {} in {}",
        counted(summary.total.requests, "request"),
        seconds(summary.seconds)
    );
    if summary.awts.is_some() {
        let amps = summary.system.amps();
        heading +=
            &format!(" on {}, CPU {} busy", counted(amps, "AMP"), percent(summary.cpu_percent));
    }
    terminal::wrap(&heading)
}

fn table(summary: &Summary, columns: &[Column]) -> Table {
    let columns: Vec<_> = columns.iter().filter(|(_, _, shown)| *shown).collect();
    let mut table = Table::new(columns.iter().map(|(heading, ..)| heading));
    for tally in rows(summary) {
        table.row(columns.iter().map(|(_, cell, _)| cell(tally)));
    }
    table
}

fn rows(summary: &Summary) -> impl Iterator<Item = &Tally> {
    summary.workloads.iter().chain(Some(&summary.total).filter(|_| summary.workloads.len() != 1))
}

fn outcomes(summary: &Summary) -> Table {
    let total = &summary.total;
    let columns: [Column; _] = [
        ("Workload", |tally| tally.name.clone(), true),
        (">Requests", |tally| count(tally.requests), true),
        (">Completed", |tally| count(tally.completed), true),
        (">Rejected", |tally| count(tally.rejected), total.rejected > 0),
        (">Aborted", |tally| count(tally.aborted), total.aborted > 0),
        (">Unfinished", |tally| count(tally.unfinished), total.unfinished > 0),
        (">Moved", |tally| count(tally.moved), total.moved > 0),
        (">Per hour", |tally| figure(tally.per_hour), true),
        (">CPU", |tally| seconds(tally.cpu), total.cpu > 0.0),
    ];
    table(summary, &columns)
}

fn responses(summary: &Summary) -> Table {
    let has_goals = summary.workloads.iter().any(|tally| tally.goal.is_some());
    let columns: [Column; _] = [
        ("Response", |tally| tally.name.clone(), true),
        (">Median", |tally| seconds(tally.response.p50), true),
        (">p95", |tally| seconds(tally.response.p95), true),
        (">Longest", |tally| seconds(tally.response.max), true),
        ("Goal", goal, has_goals),
        ("Result", verdict, has_goals),
    ];
    table(summary, &columns)
}

fn goal(tally: &Tally) -> String {
    tally.goal.map(|goal| answer::goal_text(goal.percent, goal.response)).unwrap_or_default()
}

pub(crate) fn verdict(tally: &Tally) -> String {
    match tally.goal {
        None => String::new(),
        Some(_) if tally.requests == 0 => "no requests".into(),
        Some(goal) => format!(
            "{} ({})",
            if goal.met { "met" } else { "MISSED" },
            percent(goal.achieved_percent)
        ),
    }
}

fn time_spent(summary: &Summary) -> Table {
    let (total, time) = (&summary.total, summary.total.time);
    let columns: [Column; _] = [
        ("Time spent", |tally| tally.name.clone(), true),
        (
            ">Parsing",
            |tally| percent_of(tally.time.parsing, tally.time.total()),
            time.parsing > 0.0,
        ),
        (">Throttle", |tally| percent_of(tally.time.throttle, tally.time.total()), true),
        (">AWTs", |tally| percent_of(tally.time.awt_wait, tally.time.total()), time.awt_wait > 0.0),
        (
            ">Locks",
            |tally| percent_of(tally.time.lock_wait, tally.time.total()),
            time.lock_wait > 0.0,
        ),
        (">Running", |tally| percent_of(tally.time.running, tally.time.total()), true),
        (">Delayed", |tally| count(tally.delayed), true),
        (">Mean delay", |tally| seconds(tally.delay.mean), total.delayed > 0),
        (">Postponed", |tally| seconds(tally.postponed), total.postponed > 0.0),
    ];
    table(summary, &columns)
}

fn worst_amp(awts: &AwtUse) -> String {
    let mut text = format!(
        "Worst AMP: number {}, with up to {} in use (exhaustion is at {}) and as few as {} free.",
        awts.amp,
        counted(awts.most_in_use.into(), "AWT"),
        awts.exhaustion_point,
        awts.least_free,
    );
    if awts.flow_control_entries > 0 {
        text += &format!(
            " It entered flow control {}.",
            counted(awts.flow_control_entries.into(), "time")
        );
    }
    let mut table = Table::new(["Its AWT time", ">Working", ">Blocked"]);
    for time in &awts.time {
        table.row([time.workload.clone(), seconds(time.working), seconds(time.blocked)]);
    }
    format!("{}\n\n{table}", terminal::wrap(&text))
}

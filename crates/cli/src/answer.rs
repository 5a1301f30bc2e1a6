//! The form in which commands answer: findings, then tables, then what they rest on.

use crate::words::{count, figure, percent, seconds};
use ampgate_what_if::sweep::{MeanWithCi, WorkloadFigures};

use crate::terminal;

/// Prints the parts that are not empty.
pub(crate) fn print(
    findings: &[String],
    tables: impl IntoIterator<Item = String>,
    caveats: &[String],
) -> miette::Result<()> {
    let blocks = [sentences("", findings)].into_iter().chain(tables).chain([notes(caveats)]);
    terminal::print(joined(blocks))
}

/// The blocks that are not empty, with a blank line between them.
pub(crate) fn joined(blocks: impl IntoIterator<Item = String>) -> String {
    blocks.into_iter().filter(|block| !block.is_empty()).collect::<Vec<_>>().join("\n\n")
}

/// What some figures rest on.
pub(crate) fn notes(caveats: &[String]) -> String {
    sentences("Note: ", caveats)
}

fn sentences(prefix: &str, sentences: &[String]) -> String {
    let lines = sentences.iter().map(|sentence| terminal::wrap(&format!("{prefix}{sentence}")));
    lines.collect::<Vec<_>>().join("\n")
}

/// One of a workload's times, as `12.5s ±4%`, or a dash if it had no request.
pub(crate) fn time(workload: &WorkloadFigures, time: MeanWithCi) -> String {
    match time.margin {
        _ if workload.requests.mean == 0.0 => "-".into(),
        Some(margin) if margin > 0.0 => {
            format!("{} ±{}%", seconds(time.mean), (100.0 * margin / time.mean).ceil())
        }
        _ => seconds(time.mean),
    }
}

/// A mean of counts.
pub(crate) fn number(mean: f64) -> String {
    if mean.fract() == 0.0 { count(mean as u64) } else { figure(mean) }
}

/// `95% in 30.0s`.
pub(crate) fn goal_text(percent: f64, response: f64) -> String {
    format!("{percent}% in {}", seconds(response))
}

/// A workload's goal, if it has one.
pub(crate) fn goal(workload: &WorkloadFigures) -> Option<String> {
    workload.goal.map(|goal| goal_text(goal.percent, goal.response))
}

/// `met (97.1%)`, `MISSED (80.0%)` or `met 3/5 (94.8%)`, for figures over `runs` runs.
pub(crate) fn result(workload: &WorkloadFigures, runs: usize) -> String {
    let Some(goal) = workload.goal else { return String::new() };
    let achieved = percent(goal.achieved_percent.mean);
    match goal.runs_met {
        _ if workload.requests.mean == 0.0 => "no requests".into(),
        _ if goal.met => format!("met ({achieved})"),
        0 => format!("MISSED ({achieved})"),
        met => format!("met {met}/{runs} ({achieved})"),
    }
}

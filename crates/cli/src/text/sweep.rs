//! The wording that `sweep` and `tune` share: caveats, errors and figures over several seeds.

use ampgate_what_if::sweep::{Caveat, MeanWithCi, SweepError, WorkloadFigures};
use miette::miette;
use serde::Serialize;

use crate::document::Cell;
use crate::{input, words};

/// A result as JSON has it: the library's facts, followed by the sentences.
#[derive(Serialize)]
pub(crate) struct Json<'a, T> {
    #[serde(flatten)]
    pub facts: &'a T,
    pub findings: Vec<String>,
    pub caveats: Vec<String>,
}

pub(crate) fn caveats(caveats: &[Caveat]) -> Vec<String> {
    let sentences = |caveat: &Caveat| match caveat {
        Caveat::Replayed(assumptions) => assumptions.iter().map(super::replay::caveat).collect(),
        Caveat::LaterRuleset(at) => vec![format!(
            "The scenario activates another ruleset after {}, and that ruleset is not varied.",
            words::duration(*at)
        )],
        Caveat::NothingDrawn => {
            vec!["Nothing in this work is random, so every seed gives the same figures.".into()]
        }
        Caveat::OnlyAmpsDrawn => vec![
            "Every seed replays the same requests and changes only the AMPs on which they run, so \
             the intervals say nothing about another day."
                .into(),
        ],
        Caveat::Note(sentence) => vec![sentence.clone()],
    };
    caveats.iter().flat_map(sentences).collect()
}

pub(crate) fn error(error: SweepError) -> miette::Report {
    let help = match error {
        SweepError::Rules(error) => return input::error(error),
        SweepError::NothingToSearch => "name a workload or a throttle with --limit",
        SweepError::NoGoals => r#"add one, such as goal = { response = "10s", percent = 95 }"#,
        _ => return miette!("{error}"),
    };
    miette!(help = help, "{error}")
}

/// Writes one of a workload's times as `12.5s ±4%`, or a dash if the workload had no request.
pub(crate) fn time(workload: &WorkloadFigures, time: MeanWithCi) -> String {
    let mean = words::seconds(time.mean);
    match time.margin.filter(|&margin| margin > 0.0) {
        _ if workload.requests.mean == 0.0 => "-".into(),
        Some(margin) => format!("{mean} ±{}%", (100.0 * margin / time.mean).ceil()),
        None => mean,
    }
}

pub(crate) fn lost(workload: &WorkloadFigures) -> Cell {
    let mean = workload.lost.mean;
    if mean.fract() == 0.0 { Cell::count(mean as u64) } else { words::figure(mean).into() }
}

pub(crate) fn goal_result(workload: &WorkloadFigures, runs: usize) -> Option<Cell> {
    let goal = workload.goal?;
    let in_time = (workload.requests.mean > 0.0).then_some(goal.achieved_percent.mean);
    Some(Cell::goal(goal.runs_met, runs, in_time))
}

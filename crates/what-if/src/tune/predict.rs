//! Searches a log, and judges each answer by the full ranges of its prediction.
//!
//! The search itself sees only estimates, which take one simulation each. If the range of its
//! answer reaches past a goal, the search is made again, and such a change must leave more room.

use std::time::Duration;

use itertools::Itertools;

use super::confirm::{Answer, Evidence, on_hours};
use super::measure::Hours;
use super::score::{Detail, Score, goals};
use super::trials::{Trial, Trials};
use crate::Summary;
use crate::fidelity::FidelityVerdict;
use crate::summary::{GoalResult, Tally, Verdict};
use crate::sweep::Result;

/// The most times that a search is made.
const ROUNDS: usize = 6;
/// One round asks a workload to be at most this much faster, even if its range has no end.
const MOST_TIGHTENING: f64 = 0.5;

pub(super) fn on_log(trials: &mut Trials, block: Duration) -> Result<Answer> {
    let start = trials.space.start();
    // An interrupted search has the starting ruleset to show from here on.
    trials.begin_round(&[Trial { seed: trials.subject.scenario.seed, hours: Hours::All }])?;
    let before = trials.predict(&start)?;

    // If the simulation cannot be trusted, a goal that the log met and that is now merely in doubt
    // is no reason to change the rules. It counts as having its margin until it gets worse.
    let is_trusted = before.fidelity.as_ref().is_some_and(|it| it.verdict == FidelityVerdict::Good);
    let mut left_alone = Vec::new();
    for (index, (_, goal)) in goals(&before.workloads).enumerate() {
        let was_met = goal.logged.is_some_and(|day| day.is_met());
        if goal.verdict == Verdict::TooClose && was_met && !is_trusted {
            let estimate = trials.achieved(&start, index)?;
            let with_margin = estimate / (1.0 - trials.search.margin) * (1.0 + 1e-9);
            trials.wanted.insert(trials.space, &start, index, with_margin.max(1.0));
            left_alone.push(index);
        }
    }
    let failures = |run: &Summary| (misses(run), open(&run.workloads, &left_alone).count());

    let mut answers = Vec::new();
    for _ in 0..ROUNDS {
        let (found, evidence, _) = on_hours(trials, block)?;
        let after = trials.predict(&found.point)?;
        let mut is_last = true;
        for (index, goal) in open(&after.workloads, &left_alone) {
            let estimate = trials.achieved(&found.point, index)?;
            let ratio = estimate * goal.highest_ratio().recip().max(MOST_TIGHTENING);
            trials.wanted.insert(trials.space, &found.point, index, ratio);
            is_last = !found.score.passes();
        }
        answers.push((found, evidence, after));
        if is_last {
            break;
        }
    }
    // Of equally good answers the first is the smallest change.
    let best = answers.into_iter().min_by_key(|(.., after)| failures(after));
    let (mut found, mut evidence, mut after) = best.expect("there is at least one round");
    if misses(&before) == 0 && failures(&before) <= failures(&after) {
        (found.point, after) = (start, before.clone());
    }
    found.score = score(&after, trials.search.margin);
    if failures(&after) != (0, 0)
        && let Some((sketched, _)) = trials.false_gain(Detail::Sketch)
    {
        // This ruleset's loss is reported, so it must be exact.
        trials.card(&sketched.clone(), Hours::All)?;
    }

    let mut held_out = None;
    if let Evidence::HeldOutHours { .. } = evidence {
        let mut tallies = trials.card(&found.point, Hours::HeldOut)?.run.tallies.clone();
        for tally in &mut tallies {
            let source = after.workload(&tally.name);
            tally.borrow_ranges(source);
        }
        if open(&tallies, &left_alone).next().is_some() {
            evidence = Evidence::WholeRun;
        } else {
            held_out = Some(tallies);
        }
    }
    let workloads = goals(&before.workloads).map(|(tally, _)| &tally.name).collect_vec();
    let left_alone = left_alone.iter().map(|&goal| workloads[goal].clone()).dedup().collect();
    Ok(Answer {
        found,
        evidence,
        seeds: vec![before.seed],
        before: vec![before.workloads],
        after: vec![after.workloads],
        held_out,
        logged: before.logged,
        fidelity: before.fidelity,
        left_alone,
    })
}

/// Scores a prediction. It passes unless it surely misses a goal, and its margin is what the high
/// ends of its ranges leave.
fn score(run: &Summary, margin: f64) -> Score {
    let ratios = goals(&run.workloads).map(|(_, goal)| goal.highest_ratio());
    let mut score = Score::new(ratios.collect(), margin);
    score.missed = misses(run) as f64;
    score
}

fn misses(run: &Summary) -> usize {
    run.missed_goals().count() + usize::from(!run.stall.is_empty())
}

/// Returns the goals that are missed, or in doubt and not left alone, with their indexes.
fn open<'a>(
    tallies: &'a [Tally],
    left_alone: &'a [usize],
) -> impl Iterator<Item = (usize, &'a GoalResult)> {
    goals(tallies).map(|(_, goal)| goal).enumerate().filter(|(index, goal)| match goal.verdict {
        Verdict::Missed => true,
        Verdict::TooClose => !left_alone.contains(index),
        Verdict::Met | Verdict::NoRequests => false,
    })
}

//! Decides whether a workload gains or pays.

use serde::Serialize;

use crate::summary::Tally;

/// A time has changed notably only if it differs by more than this fraction of itself.
pub const NOTABLE_FRACTION: f64 = 0.05;
/// It must also differ by more than this many seconds.
const NOTABLE_SECONDS: f64 = 0.001;
/// The number of completions has changed if it differs by more than this fraction of itself.
const NOTABLE_WORK: f64 = 0.01;

/// What a change does to a workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Effect {
    /// Something is better and nothing is worse.
    Gains,
    /// Something is worse and nothing is better. Lost or undone work outweighs any improvement.
    Pays,
    /// Something is better and something is worse.
    Mixed,
    /// Nothing differs by much.
    Same,
}

/// One way in which a workload differs between two runs. Its two tallies have the figures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Difference {
    /// More requests are rejected, aborted or left unfinished.
    MoreLost,
    /// More or fewer requests complete.
    Completed,
    /// The mean response of the completed requests rises or falls.
    MeanResponse,
    /// The 95th percentile of the response rises or falls.
    P95Response,
    /// The answers come later by the clock, because sessions send their requests late.
    AnsweredLater,
    /// The goal is met in only one of the runs.
    Goal,
}

/// Returns whether a time of `before` seconds that becomes `after` has changed enough to mention.
pub fn is_notable(before: f64, after: f64) -> bool {
    (after - before).abs() > NOTABLE_SECONDS.max(NOTABLE_FRACTION * before)
}

/// Returns the effect and its reasons. `later` is how much later the answers came by the clock.
pub(super) fn judge(before: &Tally, after: &Tally, later: f64) -> (Effect, Vec<Difference>) {
    let (mut better, mut worse) = (Vec::new(), Vec::new());

    // Both the count and the fraction must rise, since sessions that are served sooner send more.
    let loses_more = |a: &Tally, b: &Tally| {
        a.lost() > b.lost() && a.lost() * b.requests >= b.lost() * a.requests
    };
    let more_work =
        (after.completed as f64 - before.completed as f64) / before.completed.max(1) as f64;
    if loses_more(after, before) {
        worse.push(Difference::MoreLost);
    } else if more_work < -NOTABLE_WORK {
        worse.push(Difference::Completed);
    } else if more_work > NOTABLE_WORK || (more_work > 0.0 && loses_more(before, after)) {
        better.push(Difference::Completed);
    }
    let sheds_work = !worse.is_empty();

    let both_complete = before.completed > 0 && after.completed > 0;
    for (difference, old, new) in [
        (Difference::MeanResponse, before.completed_mean, after.completed_mean),
        (Difference::P95Response, before.response.p95, after.response.p95),
    ] {
        if both_complete && (old + new).is_finite() && is_notable(old, new) {
            if new < old { &mut better } else { &mut worse }.push(difference);
        }
    }
    // A session that is delayed sends its next requests late, and each of those can look quick.
    let mean = before.completed_mean;
    if worse.is_empty() && later > 0.0 && is_notable(mean, mean + later) {
        worse.push(Difference::AnsweredLater);
    }
    match (before.missed_goal(), after.missed_goal()) {
        (true, false) => better.push(Difference::Goal),
        (false, true) => worse.push(Difference::Goal),
        _ => {}
    }

    match (better.is_empty() || sheds_work, worse.is_empty()) {
        (true, true) => (Effect::Same, worse),
        (true, false) => (Effect::Pays, worse),
        (false, true) => (Effect::Gains, better),
        (false, false) => (Effect::Mixed, [better, worse].concat()),
    }
}

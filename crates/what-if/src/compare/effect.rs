//! Whether a workload gains or pays, and how that is said.

use std::fmt;

use serde::Serialize;

use super::WorkloadChange;
use crate::summary::Tally;
use crate::{Summary, words};

/// A time has changed if it differs by this part of itself...
const NOTABLE_PART: f64 = 0.05;
/// ...and by this many seconds.
const NOTABLE_SECONDS: f64 = 0.001;
/// The number of completions has changed if it differs by this part of itself.
const NOTABLE_WORK: f64 = 0.01;

/// What a change does to a workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Effect {
    /// Something is better and nothing is worse.
    Gains,
    /// Work is lost or left undone, however fast the rest is; or something is worse and nothing is better.
    Pays,
    /// Something is better and something is worse.
    Mixed,
    /// Nothing differs by much.
    Same,
}

impl Effect {
    /// With its reasons. `later` is how much later the answers came by the clock.
    pub(super) fn of(before: &Tally, after: &Tally, later: f64) -> (Self, Vec<String>) {
        let from_to = |what: &str, before: u64, after: u64| {
            format!("{what} from {} to {}", words::count(before), words::count(after))
        };
        let (mut better, mut worse) = (Vec::new(), Vec::new());

        // By count and by part, since sessions that are served sooner send more of everything.
        let loses_more = |a: &Tally, b: &Tally| {
            a.lost() > b.lost() && a.lost() * b.requests >= b.lost() * a.requests
        };
        let more_work =
            (after.completed as f64 - before.completed as f64) / before.completed.max(1) as f64;
        if loses_more(after, before) {
            worse.push(from_to(
                "rejected, aborted or unfinished requests rise",
                before.lost(),
                after.lost(),
            ));
        } else if more_work < -NOTABLE_WORK {
            worse.push(from_to("completed requests fall", before.completed, after.completed));
        } else if more_work > NOTABLE_WORK || (more_work > 0.0 && loses_more(before, after)) {
            better.push(from_to("completed requests rise", before.completed, after.completed));
        }
        let sheds_work = !worse.is_empty();

        let times = [
            ("mean response", before.completed_mean, after.completed_mean),
            ("p95", before.response.p95, after.response.p95),
        ];
        for (what, old, new) in times {
            if before.completed > 0
                && after.completed > 0
                && (old + new).is_finite()
                && is_notable(new - old, old)
            {
                let (list, verb) =
                    if new < old { (&mut better, "falls") } else { (&mut worse, "rises") };
                list.push(format!(
                    "{what} {verb} from {} to {}",
                    words::seconds(old),
                    words::seconds(new)
                ));
            }
        }
        // A session that is held sends its next requests late, and each of those can look quick.
        if worse.is_empty() && later > 0.0 && is_notable(later, before.completed_mean) {
            worse.push(format!(
                "answers come {} later on average, because sessions send late",
                words::seconds(later)
            ));
        }
        match before.goal.zip(after.goal).map(|(before, after)| (before.met, after.met)) {
            Some((false, true)) => better.push("its goal is now met".into()),
            Some((true, false)) => worse.push("its goal is no longer met".into()),
            _ => {}
        }

        match (better.is_empty() || sheds_work, worse.is_empty()) {
            (true, true) => (Self::Same, worse),
            (true, false) => (Self::Pays, worse),
            (false, true) => (Self::Gains, better),
            (false, false) => (Self::Mixed, [better, worse].concat()),
        }
    }
}

fn is_notable(difference: f64, of: f64) -> bool {
    difference.abs() > NOTABLE_SECONDS.max(NOTABLE_PART * of)
}

impl fmt::Display for Effect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gains => "gains",
            Self::Pays => "pays",
            Self::Mixed => "mixed",
            Self::Same => "same",
        })
    }
}

pub(super) fn findings(
    workloads: &[WorkloadChange],
    before: &Summary,
    after: &Summary,
) -> Vec<String> {
    let runs = [("first", before), ("second", after)];
    let stalled = runs.iter().filter(|(_, summary)| !summary.stall.is_empty());
    let mut findings: Vec<_> =
        stalled.map(|(which, _)| format!("The {which} run stalled.")).collect();
    for (effect, verb) in
        [(Effect::Gains, "gains"), (Effect::Pays, "pays"), (Effect::Mixed, "gains and pays")]
    {
        let affected = workloads.iter().filter(|workload| workload.effect == effect);
        findings.extend(
            affected.map(|workload| {
                format!("{} {verb}: {}.", workload.name, workload.reasons.join("; "))
            }),
        );
    }
    if workloads.iter().all(|workload| workload.effect == Effect::Same) {
        findings.push(format!(
            "No workload's response changes by more than {}%.",
            100.0 * NOTABLE_PART
        ));
    }
    let missing: Vec<_> = workloads
        .iter()
        .filter(|workload| {
            [&workload.before, &workload.after]
                .iter()
                .all(|tally| tally.goal.is_some_and(|goal| !goal.met))
        })
        .map(|workload| &*workload.name)
        .collect();
    if !missing.is_empty() {
        findings.push(format!("Goals missed in both runs: {}.", missing.join(", ")));
    }
    let reclassified: u64 = workloads.iter().map(|workload| workload.reclassified).sum();
    if reclassified > 0 {
        findings.push(format!(
            "{} changed workload. Each counts under its new one on both sides.",
            words::counted(reclassified, "request")
        ));
    }
    if let Some((old, new)) = before
        .awts
        .as_ref()
        .zip(after.awts.as_ref())
        .filter(|(old, new)| old.most_in_use != new.most_in_use)
    {
        findings.push(format!(
            "The worst AMP's peak goes from {} to {} AWTs; exhaustion is at {}.",
            old.most_in_use, new.most_in_use, new.exhaustion_point,
        ));
    }
    findings
}

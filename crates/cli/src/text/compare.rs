//! The sentences of a comparison of two runs.

use ampgate_what_if::compare::{
    Caveat, Comparison, Difference, Effect, Finding, NOTABLE_FRACTION, WorkloadChange,
};

use crate::words::{count, counted, seconds};

/// Words a comparison's findings.
pub(crate) fn findings(comparison: &Comparison) -> Vec<String> {
    let sentence = |finding| match finding {
        Finding::Unrelated => "The runs share no request, so they are not of the same work.".into(),
        Finding::FirstStalled => "The first run stalled.".into(),
        Finding::SecondStalled => "The second run stalled.".into(),
        Finding::Changed(workload @ WorkloadChange { name, effect, .. }) => {
            let reasons = reasons(workload).join("; ");
            match effect {
                Effect::Mixed => format!("{name} gains and pays: {reasons}."),
                _ => format!("{name} {effect}: {reasons}."),
            }
        }
        Finding::NoChange => {
            format!("No workload's response changes by more than {}%.", 100.0 * NOTABLE_FRACTION)
        }
        Finding::MissedInBoth(names) => format!("Goals missed in both runs: {}.", names.join(", ")),
        Finding::Reclassified(requests) => format!(
            "{} changed workload. Each counts under its new workload on both sides.",
            counted(requests, "request")
        ),
        Finding::AwtPeak(old, new) => format!(
            "The worst AMP's peak goes from {} to {} AWTs. They run out at {}.",
            old.most_in_use, new.most_in_use, new.exhaustion_point,
        ),
    };
    comparison.findings().into_iter().map(sentence).collect()
}

/// Words each reason why a workload gains or pays, as a phrase.
pub(crate) fn reasons(workload: &WorkloadChange) -> Vec<String> {
    let WorkloadChange { before, after, .. } = workload;
    let requests = |which: &str, old: u64, new: u64| {
        let verb = if new < old { "fall" } else { "rise" };
        format!("{which} requests {verb} from {} to {}", count(old), count(new))
    };
    let time = |which: &str, old: f64, new: f64| {
        let verb = if new < old { "falls" } else { "rises" };
        format!("{which} {verb} from {} to {}", seconds(old), seconds(new))
    };
    let phrase = |reason: &Difference| match reason {
        Difference::MoreLost => requests("lost", before.lost(), after.lost()),
        Difference::Completed => requests("completed", before.completed, after.completed),
        Difference::MeanResponse => {
            time("mean response", before.completed_mean, after.completed_mean)
        }
        Difference::P95Response => time("p95", before.response.p95, after.response.p95),
        Difference::AnsweredLater => format!(
            "answers come {} later on average, because sessions send their requests late",
            seconds(workload.later)
        ),
        Difference::Goal if after.missed_goal() => "its goal is no longer met".into(),
        Difference::Goal => "its goal is now met".into(),
    };
    workload.reasons.iter().map(phrase).collect()
}

/// Words what a comparison's figures rest on.
pub(crate) fn caveats(comparison: &Comparison) -> Vec<String> {
    let sentence = |caveat| match caveat {
        Caveat::Seeds(first, second) => format!(
            "The runs have different seeds, {first} and {second}, so part of any difference may be \
             chance."
        ),
        Caveat::Unpaired(first, second) => format!(
            "The runs share {}. Another {} are only in the first run, and {} only in the second.",
            counted(comparison.paired, "request"),
            count(first),
            count(second),
        ),
        Caveat::Stored(text) => text.to_owned(),
    };
    comparison.caveats().into_iter().map(sentence).collect()
}

//! Words the result of a search.

use ampgate_what_if::sweep::WorkloadFigures;
use ampgate_what_if::tune::{Choice, Evidence, Tuning, Verdict, WorkLoss};
use itertools::Itertools;

use crate::words::{count, counted, duration, percent, seconds};

pub(crate) fn findings(tuning: &Tuning) -> Vec<String> {
    let mut findings = vec![verdict(tuning)];
    if tuning.verdict == Verdict::NotFound {
        findings.extend(tuning.after.iter().filter_map(|after| miss(after, tuning.seeds.len())));
        findings.extend(tuning.false_gain.as_ref().map(|(label, loss)| false_gain(label, loss)));
    }
    if let Some(spare) = tuning.thin_margin.map(|fraction| percent(100.0 * fraction)) {
        findings.push(format!("The margin is thin: one workload was only {spare} under its goal."));
    }
    if tuning.verdict != Verdict::AlreadyMet {
        let rest = match tuning.exhaustive {
            true if tuning.candidates as u64 == tuning.space => "",
            true => " Each of the others is a larger change.",
            false => " It stopped at its budget.",
        };
        let (tried, space) = (count(tuning.candidates as u64), counted(tuning.space, "ruleset"));
        let simulations = counted(tuning.simulations as u64, "simulation");
        findings.push(format!("The search tried {tried} of {space} in {simulations}.{rest}"));
    }
    if let Some(tried) = tuning.wider_candidates.map(|tried| counted(tried as u64, "ruleset")) {
        findings.push(format!(
            "A second search also limited the other workloads. It tried {tried}, and none met the \
             goals."
        ));
    }
    findings
}

fn verdict(tuning: &Tuning) -> String {
    let change = |it: &Choice| format!("{} from {} to {}", it.setting, it.from, it.to);
    let ruleset = match tuning.changes().map(change).join(" and ") {
        changes if changes.is_empty() => "the starting ruleset".to_owned(),
        changes => format!("a change of {changes}"),
    };
    let meets = format!("meets every goal {}", evidence(tuning));
    match tuning.verdict {
        Verdict::AlreadyMet => {
            format!("Nothing to change: {ruleset} {meets}. To ask for more, tighten a `goal`.")
        }
        Verdict::Confirmed => format!("Confirmed: {ruleset} {meets}."),
        Verdict::Unconfirmed => format!("Not confirmed: {ruleset} {meets}."),
        Verdict::NotFound => {
            format!("No ruleset that was tried {meets}. The nearest is {ruleset}.")
        }
    }
}

/// Returns the words that follow "meets every goal".
fn evidence(tuning: &Tuning) -> String {
    match &tuning.evidence {
        &Evidence::Seeds { searched, failed } => {
            let fresh = tuning.seeds.len();
            let seeds = format!("on the {} searched", counted(searched as u64, "seed"));
            match tuning.verdict {
                Verdict::AlreadyMet => format!("on each of {} seeds", searched + fresh),
                Verdict::Confirmed => format!("{seeds}, and on {fresh} fresh ones"),
                Verdict::Unconfirmed => {
                    format!("{seeds}, but not on {failed} of {fresh} fresh ones")
                }
                Verdict::NotFound => seeds,
            }
        }
        Evidence::HeldOutHours { block, untested } => {
            let mut text = format!(
                "in the half of the run that was searched, and in the half that was held out to \
                 test it. The halves are made of blocks of {}",
                duration(*block)
            );
            if !untested.is_empty() {
                text += &format!(". No request of {} could be held out", untested.join(" or "));
            }
            text
        }
        _ if tuning.verdict != Verdict::Unconfirmed => "over the whole run".into(),
        Evidence::WholeRun => "over the whole run, but no part of the run was left over to test \
                               it. Try it on another day's work"
            .into(),
        Evidence::NothingToHoldOut => "over the whole run, but the requests come too close \
                                       together to hold any out as a test. Try it on other work"
            .into(),
    }
}

fn miss(workload: &WorkloadFigures, seeds: usize) -> Option<String> {
    let goal = workload.goal.filter(|goal| !goal.met)?;
    let how = match (goal.achieved_response.mean, goal.runs_met) {
        (f64::INFINITY, _) => "too many of its requests are rejected, aborted or unfinished".into(),
        (time, 0) => {
            let [time, wanted] = [time, goal.response].map(seconds);
            format!("{}% of its requests take up to {time}, not {wanted}", goal.percent)
        }
        (_, met) => format!("the goal is met on only {met} of {seeds} fresh seeds"),
    };
    Some(format!("{} still misses its goal: {how}.", workload.name))
}

fn false_gain(label: &str, loss: &WorkLoss) -> String {
    let how = match loss {
        WorkLoss::Dropped(name, lost, before) => {
            let (lost, before) = (counted(*lost, "request"), count(*before));
            format!("loses {lost} of {name} where the starting ruleset loses {before}")
        }
        WorkLoss::Postponed(name, fraction, by) => {
            format!("postpones {} of {name} by over {}", percent(100.0 * fraction), duration(*by))
        }
    };
    format!("{label} met the goals where it was tried, but it {how}. That is no gain.")
}

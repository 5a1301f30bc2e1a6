//! Words the result of a search.

use ampgate_what_if::summary;
use ampgate_what_if::sweep::{GoalFigures, Setting, label};
use ampgate_what_if::tune::{Choice, Ending, Evidence, Tuning, Verdict, WorkLoss};
use itertools::Itertools;

use super::sweep::{heading, response, room};
use super::{fidelity, goals};
use crate::document::{Finding, Tone};
use crate::words::{count, counted, duration, list, percent, round_seconds};

/// Writes the best ruleset so far, briefly enough for a line of progress.
pub(crate) fn best_so_far(changes: &[Choice], least_room: f64) -> String {
    let ruleset = match changes {
        [] => "no change".into(),
        _ => label(changes.iter().map(|change| (&change.setting, change.to))),
    };
    format!("best so far ({}): {ruleset}", room(least_room))
}

pub(crate) fn findings(tuning: &Tuning) -> Vec<Finding> {
    let mut findings = Vec::new();
    if tuning.verdict >= Verdict::TooClose {
        let unmet = tuning.unmet().flat_map(|it| it.goals.iter().map(|goal| (&it.name, goal)));
        let unmet = unmet.sorted_by(|a, b| b.1.ratio.mean.total_cmp(&a.1.ratio.mean));
        findings.extend(unmet.filter_map(|(name, goal)| miss(name, goal, tuning.seeds.len())));
        findings.extend(tuning.false_gain.as_ref().map(|(label, loss)| false_gain(label, loss)));
    }
    findings.extend(against_the_log(tuning));
    let untested =
        tuning.after.iter().filter(|it| it.verdict() == Some(summary::Verdict::NoRequests));
    let untested = list(untested.map(|workload| &workload.name));
    if !untested.is_empty() {
        findings.push(goals::no_requests(&untested));
    }
    if !tuning.traded.is_empty() {
        findings.push(format!(
            "The change moves requests between workloads, so {} do not have the same requests \
             before and after. To pair the requests, compare the output of both rulesets.",
            list(&tuning.traded)
        ));
    }
    if let Some(spare) = tuning.thin_margin.map(|fraction| percent(100.0 * fraction)) {
        findings.push(format!("The margin is thin: one workload was only {spare} under its goal."));
    }
    if tuning.candidates > 1 || tuning.verdict == Verdict::NotFound {
        findings.push(effort(tuning));
    }
    findings
        .extend(tuning.invalid.as_ref().map(|why| format!("Not every ruleset is valid: {why}.")));
    let tone = match tuning.verdict {
        Verdict::AlreadyMet | Verdict::Confirmed => Tone::Good,
        Verdict::Unconfirmed | Verdict::NoRequests | Verdict::TooClose => Tone::Warning,
        Verdict::NotFound => Tone::Bad,
    };
    let others = findings.into_iter().map(|text| (Tone::Plain, text));
    let mut findings = [(tone, verdict(tuning))].into_iter().chain(others).collect();
    fidelity::add_to(&mut findings, tuning.fidelity.as_ref());
    findings
}

/// Says how much was tried, and why no more.
fn effort(tuning: &Tuning) -> String {
    let tried = match tuning.ending {
        Ending::Exhausted => {
            format!("{} of {}", count(tuning.candidates as u64), counted(tuning.space, "ruleset"))
        }
        _ => counted(tuning.candidates as u64, "ruleset"),
    };
    let settings = counted(tuning.settings.len() as u64, "setting");
    let mut simulations = counted(tuning.simulations as u64, "simulation");
    if tuning.sketches > 0 {
        let sketches = count(tuning.sketches as u64);
        simulations += &format!(", {sketches} of them on a smaller sketch of the log");
    }
    let rest = match tuning.ending {
        Ending::Exhausted if tuning.candidates as u64 == tuning.space => "",
        Ending::Exhausted => " None of the others can be better.",
        Ending::Found | Ending::Interrupted => "",
        Ending::NoGain => {
            " It stopped when the settings that bear on the misses gave no more gain."
        }
        Ending::Budget => " It stopped at its budget.",
    };
    format!("Among {settings}, the search tried {tried} in {simulations}.{rest}")
}

/// Says which of the goals that the starting ruleset does not meet were met in the log.
fn against_the_log(tuning: &Tuning) -> Vec<String> {
    let mut sentences = Vec::new();
    if !tuning.left_alone.is_empty() {
        sentences.push(format!(
            "Nothing was changed for {}: the log meets the goal, and the doubt comes from a \
             simulation whose fidelity is not known to be good.",
            list(&tuning.left_alone)
        ));
    }
    let only_predicted = tuning.before.iter().filter(|workload| {
        workload.goals.iter().any(|goal| {
            let was_met = goal.logged.is_some_and(|day| day.is_met());
            was_met && goal.verdict >= summary::Verdict::TooClose
        }) && !tuning.left_alone.contains(&workload.name)
    });
    let names = list(only_predicted.map(|workload| &workload.name));
    if !names.is_empty() {
        sentences.push(format!(
            "The log itself meets the goal of {names}. That the starting ruleset may not is a \
             prediction, so check that these are the rules, the system and the load that you mean."
        ));
    }
    sentences
}

fn verdict(tuning: &Tuning) -> String {
    let change = |Choice { setting, from, to, .. }: &Choice| match setting {
        Setting::Limit { .. } | Setting::Reserve => format!("{setting} from {from} to {to}"),
        _ => format!("the {} from {from} to {to}", heading(setting)),
    };
    let ruleset = match list(tuning.changes().map(change)) {
        changes if changes.is_empty() => "the starting ruleset".to_owned(),
        changes => format!("a change of {changes}"),
    };
    let sureness = tuning.evidence.verdict(tuning.changes().next().is_some());
    let is_found = tuning.verdict < Verdict::TooClose;
    let evidence = evidence(tuning, if is_found { sureness } else { Verdict::NotFound });
    let meets = format!("meets every goal {evidence}");
    let sentences = match tuning.verdict {
        _ if tuning.interrupted => {
            let result = if is_found {
                "meets the goals where it was tried"
            } else {
                "does not meet every goal"
            };
            format!("Interrupted, and not confirmed: the best so far is {ruleset}, which {result}.")
        }
        Verdict::AlreadyMet => {
            format!("Nothing to change: {ruleset} {meets}. To ask for more, tighten a `goal`.")
        }
        Verdict::Confirmed => format!("Confirmed: {ruleset} {meets}."),
        Verdict::Unconfirmed => format!("Not confirmed: {ruleset} {meets}."),
        Verdict::NoRequests
            if tuning.after.iter().flat_map(|it| &it.goals).all(|it| it.room().is_none()) =>
        {
            "No goal is tested, so there is nothing to search for.".into()
        }
        Verdict::NoRequests => {
            format!("Not every goal is tested. As for the others, {ruleset} {meets}.")
        }
        Verdict::TooClose => {
            format!("Too close to call: {ruleset} may or may not meet every goal.")
        }
        Verdict::NotFound => {
            format!("No ruleset that was tried {meets}. The nearest is {ruleset}.")
        }
    };
    let losing = tuning.after.iter().filter(|workload| workload.loses_much());
    match goals::lost_parts(losing.map(|it| (&*it.name, it.lost.mean, it.requests.mean))) {
        Some(losses) if is_found => format!("{sentences} But {losses}."),
        _ => sentences,
    }
}

/// Returns the words that follow "meets every goal".
fn evidence(tuning: &Tuning, verdict: Verdict) -> String {
    match &tuning.evidence {
        &Evidence::Seeds { searched, failed } => {
            let fresh = tuning.seeds.len();
            let seeds = format!("on the {} searched", counted(searched as u64, "seed"));
            match verdict {
                Verdict::AlreadyMet => format!("on each of {} seeds", searched + fresh),
                Verdict::Confirmed => format!("{seeds}, and on {fresh} fresh ones"),
                Verdict::Unconfirmed => {
                    format!("{seeds}, but not on {failed} of {fresh} fresh ones")
                }
                Verdict::NoRequests | Verdict::TooClose | Verdict::NotFound => seeds,
            }
        }
        Evidence::HeldOutHours { block, untested, had_misses } => {
            let blocks = match block.as_secs() {
                3600 => "hours".into(),
                _ => format!("blocks of {}", duration(*block)),
            };
            let mut text = format!(
                "over the whole run, and in the {blocks} that were held out from the search as a \
                 test"
            );
            if !had_misses {
                text += ". The starting ruleset misses no goal in those, so they show only that \
                         the change does no harm";
            }
            if !untested.is_empty() {
                let names = untested.join(" and one of ");
                text += &format!(". A goal of {names} could not be tested there");
            }
            text
        }
        Evidence::Interrupted => "where it was tried".into(),
        _ if verdict != Verdict::Unconfirmed => "over the whole run".into(),
        Evidence::WholeRun => "over the whole run, but no part of the run was left over to test \
                               it. Try it on another day's work"
            .into(),
        Evidence::NothingToHoldOut => "over the whole run, but the run has no second part that \
                                       can test what it mends. Try it on other work"
            .into(),
    }
}

fn miss(workload: &str, goal: &GoalFigures, seeds: usize) -> Option<String> {
    let misses = match goal.verdict {
        summary::Verdict::Missed => "still misses",
        summary::Verdict::TooClose => "may miss",
        summary::Verdict::Met | summary::Verdict::NoRequests => return None,
    };
    let how = match (response(goal).zip(goal.response), goal.runs_met) {
        (_, met @ 1..) => format!("the goal is met on only {met} of {seeds} seeds."),
        (None, _) => goals::sentence("it", &goal.worst_run),
        _ if goal.ratio.mean.is_infinite() => {
            "too many of its requests are rejected, aborted or unfinished.".into()
        }
        (Some((achieved, wanted)), _) => {
            let (percent, wanted) = (goal.percent, round_seconds(wanted));
            format!("{percent}% of its requests take up to {achieved}, against a goal of {wanted}.")
        }
    };
    Some(format!("{workload} {misses} its goal: {how}"))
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
        WorkLoss::GoalEmptied(name) => format!("leaves no request to a goal of {name}"),
    };
    format!("{label} met the goals where it was tried, but it {how}. That is no gain.")
}

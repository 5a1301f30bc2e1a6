//! A search's answer in sentences.

use super::confirm::TestedAnswer;
use super::{Tuning, Verdict};
use crate::words;

/// `shirker` is a candidate that met the goals by dropping or postponing work, and how it did.
pub(super) fn of(
    tuning: &Tuning,
    tested: &TestedAnswer,
    work_loser: Option<(String, &str)>,
) -> Vec<String> {
    let changed = tuning.settings.iter().filter(|choice| choice.from != choice.to);
    let changes: Vec<_> = changed
        .map(|choice| format!("{} from {} to {}", choice.setting, choice.from, choice.to))
        .collect();
    let ruleset = match changes.is_empty() {
        true => "the starting ruleset".to_owned(),
        false => format!("a change of {}", changes.join(" and ")),
    };
    let evidence = &tested.evidence;
    let mut findings = vec![match tuning.verdict {
        Verdict::AlreadyMet => format!(
            "Nothing to change: {ruleset} meets every goal {evidence}. To ask for more, tighten a `goal`."
        ),
        Verdict::Confirmed => format!("Confirmed: {ruleset} meets every goal {evidence}."),
        Verdict::Unconfirmed => format!("Not confirmed: {ruleset} meets every goal {evidence}."),
        Verdict::NotFound => format!(
            "No ruleset that was tried meets every goal {evidence}. The nearest is {ruleset}."
        ),
    }];
    if tuning.verdict == Verdict::NotFound {
        findings.extend(misses(tuning));
        findings.extend(work_loser.map(|(settings, how)| {
            format!("{settings} met the goals where it was tried, but it {how}. That is no gain.")
        }));
    } else if !tested.found.score.is_comfortable() {
        let room = words::percent(100.0 * (1.0 - tested.found.score.nearest));
        findings.push(format!(
            "The margin is thin: at its closest, a workload was {room} under its goal's time."
        ));
    }
    if tuning.verdict != Verdict::AlreadyMet {
        let (tried, space) =
            (words::count(tuning.candidates as u64), words::counted(tuning.space, "ruleset"));
        let rest = match tuning.exhaustive {
            true if tuning.candidates as u64 == tuning.space => "",
            true => " Each of the others is a larger change.",
            false => " The budget ended the search.",
        };
        findings.push(format!(
            "Tried {tried} of {space} in {}.{rest}",
            words::counted(tuning.simulations as u64, "simulation")
        ));
    }
    findings
}

/// On a second search that added the limits which the ruleset lacks, and also found nothing.
pub(super) fn wider_search(wide: &Tuning) -> String {
    format!(
        "A search that also limited the other workloads tried {}, and none met the goals.",
        words::counted(wide.candidates as u64, "ruleset")
    )
}

fn misses(tuning: &Tuning) -> impl Iterator<Item = String> {
    tuning.after.iter().filter_map(|workload| {
        let goal = workload.goal.filter(|goal| !goal.met)?;
        let how = match (goal.achieved_response.mean, goal.runs_met) {
            (f64::INFINITY, _) => {
                "too many of its requests are rejected, aborted or left unfinished".into()
            }
            (time, 0) => format!(
                "{}% of it takes up to {}, not {}",
                goal.percent,
                words::seconds(time),
                words::seconds(goal.response)
            ),
            (_, met) => format!("it holds on only {met} of {} fresh seeds", tuning.seeds.len()),
        };
        Some(format!("{} still misses its goal: {how}.", workload.name))
    })
}

//! A scenario's own log, replayed under other rules, against the scenario run under those rules.

use ampgate_dbql::{Delay, Nullable};
use ampgate_what_if::Summary;
use rstest::rstest;

use super::*;

pub(super) const PLAIN: &str = include_str!("scenarios/plain.toml");
const SKEWED: &str = include_str!("scenarios/skewed.toml");
pub(super) const HELD: &str = include_str!("scenarios/held.toml");
const OPEN: &str = include_str!("scenarios/open.toml");

/// The priority and the limit of the reports, then of the batch.
pub(super) type Choice = [(&'static str, u32); 2];

pub(super) const LOOSE: Choice = [("medium", 8), ("medium", 6)];
const TIGHT: Choice = [("medium", 4), ("medium", 2)];
pub(super) const RANKED: Choice = [("high", 6), ("low", 4)];

pub(super) fn ruleset([reports, batch]: Choice) -> String {
    let workload = |name: &str, (priority, limit): (&str, u32)| {
        format!(
            "[[workload]]\nname = '{name}'\nmatch = {{ user = ['{name}'] }}\n\
             priority = '{priority}'\nlimit = {limit}\n"
        )
    };
    workload("web", ("tactical", 100)) + &workload("report", reports) + &workload("batch", batch)
}

/// How much of the truth the replay is given.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Given {
    /// The run's own `dbql.csv`, and its system.
    OwnLog,
    /// The system, and only what DBQL has. That is no priorities or AWT waits, times in hundredths
    /// and delays in whole seconds.
    Dbql,
    /// Only what DBQL has, and no system.
    NoSystem,
}

pub(super) fn as_dbql(mut log: Log) -> Log {
    let hundredths = |time: jiff::civil::DateTime| {
        time - Duration::from_nanos(time.subsec_nanosecond() as u64 % 10_000_000)
    };
    for record in &mut log.records {
        let start = hundredths(record.start);
        let since_start = |time| hundredths(time).duration_since(start).unsigned_abs();
        let (first_step, response) = (
            record.first_step_time().map(since_start),
            record.first_response_time().map(since_start),
        );
        (record.start, record.first_step, record.response) =
            (start, first_step.into(), response.into());
        record.delay = record.delay.delay_time().map_or(Delay::NONE, Delay::whole_seconds);
        record.awt_wait = Nullable::NULL;
        for workload in record.workload.iter_mut().chain(&mut record.final_workload) {
            Arc::make_mut(workload).priority = None;
        }
    }
    log
}

/// Returns the relative errors of each workload's predicted and logged mean response.
fn errors(text: &str, seed: u64, old: Choice, new: Choice, given: Given) -> Vec<(f64, f64)> {
    let means = |scenario: &Scenario, run: &Run| -> Vec<f64> {
        Summary::new(scenario, run).workloads.iter().map(|tally| tally.response.mean).collect()
    };
    let (before, after) =
        (scenario(text, &ruleset(old), seed), scenario(text, &ruleset(new), seed));
    let logged = run(&before);
    let log = if given == Given::OwnLog { log_of(&logged) } else { as_dbql(log_of(&logged)) };
    let settings = Settings {
        system: (given != Given::NoSystem).then(|| before.system.clone()),
        similar_rules: Some(after.rules.clone()),
        ..node(1, 1)
    };
    let replayed = under(&Replay::prepare(log, &settings).unwrap(), &ruleset(new)).scenario;
    let (predicted, truth) = (means(&replayed, &run(&replayed)), means(&after, &run(&after)));
    assert_eq!([predicted.len(), truth.len()], [3, 3]);
    let unchanged = means(&before, &logged);
    (0..3).map(|at| (predicted[at] / truth[at] - 1.0, unchanged[at] / truth[at] - 1.0)).collect()
}

#[rstest]
#[case::plain_tightened(PLAIN, 2, LOOSE, TIGHT)]
#[case::skewed_ranked(SKEWED, 3, TIGHT, RANKED)]
#[case::held_levelled(HELD, 4, RANKED, LOOSE)]
#[case::open_tightened(OPEN, 5, LOOSE, TIGHT)]
fn mean_responses_are_within_five_percent(
    #[case] text: &str,
    #[case] seed: u64,
    #[case] old: Choice,
    #[case] new: Choice,
) {
    let errors = errors(text, seed, old, new, Given::OwnLog);
    assert!(errors.iter().all(|(predicted, _)| predicted.abs() < 0.05), "{errors:?}");
    assert!(
        errors.iter().any(|(_, unchanged)| unchanged.abs() > 0.15),
        "the new rules change too little: {errors:?}"
    );
}

/// In the first case the disks were never full, so the rate that the log proves is far too low. In
/// the second, the new priorities are a wrong guess at the old ones.
#[rstest]
#[case(SKEWED, TIGHT)]
#[case(HELD, RANKED)]
fn an_inferred_system_is_fitted(#[case] text: &str, #[case] new: Choice) {
    let errors = errors(text, 4, LOOSE, new, Given::NoSystem);
    assert!(errors.iter().all(|(predicted, _)| predicted.abs() < 0.15), "{errors:?}");
}

/// Prints the table in `docs/replay.md`.
#[rstest]
#[ignore = "120 predictions each"]
fn survey(#[values(Given::OwnLog, Given::Dbql, Given::NoSystem)] given: Given) {
    let choices = [LOOSE, TIGHT, RANKED];
    let (mut predicted, mut unchanged) = (Vec::new(), Vec::new());
    for text in [PLAIN, SKEWED, HELD, OPEN] {
        let changes = choices
            .into_iter()
            .flat_map(|old| choices.map(|new| (old, new)))
            .filter(|(old, new)| old != new);
        for (ours, none) in changes
            .flat_map(|(old, new)| (2..7).flat_map(move |seed| errors(text, seed, old, new, given)))
        {
            predicted.push(100.0 * ours.abs());
            unchanged.push(100.0 * none.abs());
        }
    }
    let [ours, none] =
        [(format!("{given:?}"), predicted), ("assuming no change".into(), unchanged)].map(
            |(name, mut errors)| {
                errors.sort_by(f64::total_cmp);
                let (count, within) = (errors.len(), errors.partition_point(|&error| error < 5.0));
                println!(
                    "{name}: {within} of {count} within 5%, median {:.1}%, worst {:.1}%",
                    errors[count / 2],
                    errors[count - 1]
                );
                within
            },
        );
    assert!(ours > none);
}

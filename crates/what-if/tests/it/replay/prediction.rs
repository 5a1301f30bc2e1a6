//! A scenario's own log, replayed under other rules, against the scenario run under those rules.

use ampgate_dbql::{Delay, Nullable};
use rstest::rstest;

use super::accuracy::{Accuracy, Figure};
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

/// Returns each workload's mean response as predicted, logged and true.
fn figures(text: &str, seed: u64, old: Choice, new: Choice, given: Given) -> Vec<Figure> {
    let (before, after) =
        (scenario(text, &ruleset(old), seed), scenario(text, &ruleset(new), seed));
    let logged = run(&before);
    let log = if given == Given::OwnLog { log_of(&logged) } else { as_dbql(log_of(&logged)) };
    let settings = Settings {
        system: (given != Given::NoSystem).then(|| before.system.clone()),
        similar_rules: Some(after.rules.clone()),
        ..node(1, 1)
    };
    let replayed = under(&Replay::prepare(log, &settings).unwrap(), &ruleset(new));
    let predicted = replayed.anchor.predict(&replayed.scenario, &Options::LEAN).unwrap();
    let (logged, truth) = (Summary::new(&before, &logged), Summary::new(&after, &run(&after)));
    assert_eq!([predicted.workloads.len(), truth.workloads.len()], [3, 3]);
    // A workload that no change touches has a range of no width, and the log is rounded.
    let rounded = |[low, high]: [f64; 2]| [low - 0.001, high + 0.001];
    let figure = |at: usize| Figure {
        predicted: predicted.workloads[at].response.mean,
        range: rounded(predicted.workloads[at].range.unwrap().mean),
        logged: logged.workloads[at].response.mean,
        truth: truth.workloads[at].response.mean,
    };
    (0..3).map(figure).collect()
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
    let all = figures(text, seed, old, new, Given::OwnLog);
    assert!(all.iter().all(|figure| figure.error() < 0.05), "{all:?}");
    assert!(all.iter().any(|figure| figure.change() > 0.15), "too little changes: {all:?}");
}

/// In the first case the disks were never full, so the rate that the log proves is far too low. In
/// the second, the new priorities are a wrong guess at the old ones.
#[rstest]
#[case(SKEWED, TIGHT)]
#[case(HELD, RANKED)]
fn an_inferred_system_is_fitted(#[case] text: &str, #[case] new: Choice) {
    let all = figures(text, 4, LOOSE, new, Given::NoSystem);
    assert!(all.iter().all(|figure| figure.error() < 0.15), "{all:?}");
}

/// Prints the table in `docs/accuracy.md`, and fails if a figure of that table gets worse by more
/// than other seeds can make it.
#[rstest]
#[case(Given::OwnLog, 0.0035, 0.0205)]
#[case(Given::Dbql, 0.0055, 0.0205)]
#[case(Given::NoSystem, 0.0055, 0.0315)]
#[ignore = "120 predictions each"]
fn survey(#[case] given: Given, #[case] median: f64, #[case] ninth_decile: f64) {
    let choices = [LOOSE, TIGHT, RANKED];
    let changes = choices.into_iter().flat_map(|old| choices.map(|new| (old, new)));
    let mut all = Vec::new();
    for (old, new) in changes.filter(|(old, new)| old != new) {
        for text in [PLAIN, SKEWED, HELD, OPEN] {
            all.extend((2..7).flat_map(|seed| figures(text, seed, old, new, given)));
        }
    }
    let accuracy = Accuracy::new(&all);
    println!("{given:?}: {accuracy}");
    assert!(accuracy.median <= median && accuracy.ninth_decile <= ninth_decile);
    assert!(accuracy.held >= 0.98);
}

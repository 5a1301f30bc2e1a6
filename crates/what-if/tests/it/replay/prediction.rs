//! A scenario's own log, replayed under other rules, against the scenario run under those rules.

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
            "[[workload]]\nname = '{name}'\nmatch = {{ user = ['{name}'] }}\npriority = '{priority}'\nlimit = {limit}\n"
        )
    };
    workload("web", ("tactical", 100)) + &workload("report", reports) + &workload("batch", batch)
}

/// For each workload, by what part the predicted mean response is off, and by what part the logged one is.
fn errors(text: &str, seed: u64, old: Choice, new: Choice) -> Vec<(f64, f64)> {
    let means = |scenario: &Scenario, run: &Run| -> Vec<f64> {
        Summary::of(scenario, run).workloads.iter().map(|tally| tally.response.mean).collect()
    };
    let (before, after) =
        (scenario(text, &ruleset(old), seed), scenario(text, &ruleset(new), seed));
    let logged = run(&before);
    let replay = Replay::prepare(log_of(&logged), &on(before.system.clone())).unwrap();
    let replayed = under(&replay, &ruleset(new)).scenario;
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
    let errors = errors(text, seed, old, new);
    assert!(errors.iter().all(|(predicted, _)| predicted.abs() < 0.05), "{errors:?}");
    assert!(
        errors.iter().any(|(_, unchanged)| unchanged.abs() > 0.15),
        "the new rules change too little: {errors:?}"
    );
}

/// The table in `docs/replay.md`.
#[test]
#[ignore = "a survey of 120 predictions"]
fn survey() {
    let choices = [LOOSE, TIGHT, RANKED];
    for (name, text) in [("plain", PLAIN), ("skewed", SKEWED), ("held", HELD), ("open", OPEN)] {
        let changes = choices
            .into_iter()
            .flat_map(|old| choices.map(|new| (old, new)))
            .filter(|(old, new)| old != new);
        let all = changes
            .flat_map(|(old, new)| (2..7).flat_map(move |seed| errors(text, seed, old, new)));
        let (mut predicted, mut unchanged): (Vec<_>, Vec<_>) =
            all.map(|(a, b)| (100.0 * a.abs(), 100.0 * b.abs())).unzip();
        predicted.sort_by(f64::total_cmp);
        unchanged.sort_by(f64::total_cmp);
        let (count, within) = (predicted.len(), predicted.partition_point(|&error| error < 5.0));
        let (median, worst) = (predicted[count / 2], predicted[count - 1]);
        println!(
            "{name}: {within} of {count} within 5%, median {median:.1}%, worst {worst:.1}%; assuming no change, worst {:.0}%",
            unchanged[count - 1]
        );
        assert!(median < 5.0);
    }
}

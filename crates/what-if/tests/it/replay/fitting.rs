//! What a log does not state: the priorities in force, and the CPU that went elsewhere.

use ampgate_what_if::replay::PrioritySource::{self, Column, LoggedRules, SameName};
use rstest::rstest;

use super::prediction::{HELD, LOOSE, PLAIN, RANKED, as_dbql, ruleset};
use super::*;

const TACTICAL_A: &str =
    "[[workload]]\nname = 'A'\npriority = 'tactical'\nmatch = { user = ['a'] }";

/// On one core, tactical `a` took its 1 s at once and `b` waited for it. As equals, each of them
/// would have taken 2 s.
#[rstest]
#[case::column("WDName,WDPriority", ["A,tactical", "B,medium"], None, None, Column)]
#[case::old_rules("WDName", ["A", "B"], Some(TACTICAL_A), None, LoggedRules)]
#[case::old_rules_classify("UserName", ["a", "b"], Some(TACTICAL_A), None, LoggedRules)]
#[case::new_rules("WDName", ["A", "B"], None, Some(TACTICAL_A), SameName)]
fn the_logged_priority_explains_the_run_time(
    #[case] columns: &str,
    #[case] cells: [&str; 2],
    #[case] logged: Option<&str>,
    #[case] similar: Option<&str>,
    #[case] source: PrioritySource,
) {
    let [a, b] = cells;
    let text = format!(
        "{TIMES},AMPCPUTime,NumOfActiveAMPs,{columns}\n@0,@0,@1.5,1,1,{a}\n@0,@0,@2,1,1,{b}"
    );
    let settings = Settings {
        logged_rules: logged.map(rules),
        similar_rules: similar.map(rules),
        ..node(1, 1)
    };
    let replay = Replay::prepare(log(&[&text]), &settings).unwrap();
    assert_eq!(replay.assumptions().priorities[0].source, source);
    // Only at that priority does `a` have a residual of 0.5 s.
    assert_eq!(responses(&predict(&replay, ONE_AT_A_TIME)), [1.5, 2.5]);
}

#[test]
fn priorities_are_found_from_run_times() {
    let logged = scenario(PLAIN, &ruleset(RANKED), 2);
    let log = as_dbql(log_of(&run(&logged)));
    let settings = Settings { similar_rules: Some(rules(&ruleset(LOOSE))), ..on(logged.system) };
    let replay = Replay::prepare(log, &settings).unwrap();
    let weight = |name: &str| {
        let found =
            replay.assumptions().priorities.iter().find(|logged| logged.workload == name).unwrap();
        ["low", "medium", "high", "top"]
            .iter()
            .position(|&level| level == found.priority.to_string())
            .map(|index| 1 << index)
    };
    assert_eq!(weight("report"), weight("batch").map(|batch| 4 * batch));
    assert!(replay.assumptions().residual_percent < 3.0, "{:?}", replay.assumptions());
    assert!(has!(under(&replay, ""), Caveat::PrioritiesGuessed(_)));
}

#[rstest]
#[case::found(0.8, None, 0.8)]
#[case::a_residual_is_not_taken_for_it(1.0, None, 1.0)]
#[case::given(0.8, Some(0.9), 0.9)]
fn unlogged_cpu_is_told_from_a_residual(
    #[case] real: f64,
    #[case] given: Option<f64>,
    #[case] expected: f64,
) {
    let mut logged = scenario(HELD, &ruleset(LOOSE), 3);
    let settings = Settings { usable_cpu: given, ..on(logged.system.clone()) };
    logged.system.usable_cpu = real;
    let replay = Replay::prepare(log_of(&run(&logged)), &settings).unwrap();
    assert!((replay.system().usable_cpu - expected).abs() < 0.02, "{:?}", replay.system());
    assert_eq!(
        replay.assumptions().fitted_usable_cpu_percent.is_some(),
        given.is_none() && real < 1.0
    );
}

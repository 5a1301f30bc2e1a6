//! What a log does not state: the priorities in force, and the CPU that went elsewhere.

use ampgate_what_if::replay::PrioritySource::{self, Column, LoggedRules, SameName};
use rstest::rstest;

use super::prediction::{HELD, LOOSE, PLAIN, RANKED, as_dbql, ruleset};
use super::*;

const TACTICAL_A: &str =
    "[[workload]]\nname = 'A'\npriority = 'tactical'\nmatch = { user = ['a'] }";

const LOW: &str = "[[workload]]\nname = 'Low'\npriority = 'low'";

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
    assert_eq!(replay.assumptions.priorities[0].source, source);
    // Only at that priority does `a` have a residual of 0.5 s.
    assert_eq!(responses(&predict(&replay, ONE_AT_A_TIME)), [1.5, 2.5]);
}

/// A was first logged with 70% of tier 1, and B with 70% of it under another environment.
#[test]
fn shares_that_pass_a_whole_tier_are_scaled_down() {
    let text = format!(
        "{TIMES},AMPCPUTime,WDName,WDPriority
         @0,@0,@1,1,A,SHARE\n@5,@5,@6,1,B,SHARE\n@9,@9,@10,1,C,SHARE"
    );
    let mut log = log(&[&text]);
    for (record, tier) in log.records.iter_mut().zip([1, 1, 2]) {
        let workload = Arc::make_mut(record.workload.as_mut().unwrap());
        workload.priority = Some(format!("tier {tier}, 70%").into());
    }
    let replay = Replay::prepare(log, &node(1, 1)).unwrap();
    let priorities = replay.assumptions.priorities.iter().map(|own| own.priority.to_string());
    assert_eq!(Vec::from_iter(priorities), ["tier 1, 50%", "tier 1, 50%", "tier 2, 70%"]);
    let replayed = replay.under_logged_rules(Classification::AsLogged).unwrap();
    assert_has(&replayed, Caveat::SharesScaled(1));
    assert_eq!(responses(&run(&replayed.scenario).records), [1.0; 3]);
}

/// The request's 3 s of CPU pass the default threshold of 2 s, if the log says that it was demoted.
#[rstest]
fn the_default_workload_may_be_tactical(#[values(0, 1)] demotions: u32) {
    let text = format!(
        "{TIMES},AMPCPUTime,NumOfActiveAMPs,WDName,WDPriority,TacticalCPUException
         @0,@0,@3,3,1,WD-Default,tactical,{demotions}"
    );
    let replay = Replay::prepare(log(&[&text]), &node(1, 1)).unwrap();
    let records =
        run(&replay.under_logged_rules(Classification::AsLogged).unwrap().scenario).records;
    assert_eq!((responses(&records), records[0].tactical_cpu_exceptions), (vec![3.0], demotions));
}

/// A and B each use 240 s of CPU on every core, and have no fixed time. So if the trial schedules
/// them as the logged rules did, it explains their whole run time.
#[rstest]
#[case::total_cpu(1, "demote_after = { cpu = '30s', cpu_per_node = '1h' }", "")]
#[case::total_on_many_nodes(8, "demote_after = { cpu = '240s', cpu_per_node = '1h' }", "")]
#[case::total_io(1, "demote_after = { io = '1MB', cpu_per_node = '1h' }", "{ io = '80MB' },")]
#[case::unlogged_target(1, "demote_after = { cpu = '1h', cpu_per_node = '1s' }", "")]
fn the_trial_demotes_as_the_logged_rules_did(
    #[case] nodes: u32,
    #[case] thresholds: &str,
    #[case] io: &str,
) {
    let ruleset = format!("{TACTICAL_A}\ndemote_to = 'Low'\n{thresholds}\n{LOW}");
    let request =
        |user| format!("{{ user = '{user}', steps = [{io}{{ cpu = '{}s' }}] }}", 240 * nodes);
    let text = format!(
        "system = {{ nodes = {nodes}, amps_per_node = 1, cores_per_node = 1, latency = '0s' }}
         request = [{}, {}]",
        request("a"),
        request("b")
    );
    let logged = scenario(&text, &ruleset, 1);
    let settings =
        Settings { logged_rules: Some(logged.rules.clone()), ..on(logged.system.clone()) };
    let logged = run(&logged);
    assert!(logged.records[0].response.or_zero().as_secs_f64() > 420.0, "A is demoted below B");
    let replay = Replay::prepare(log_of(&logged), &settings).unwrap();
    assert!(replay.assumptions.residual_percent < 0.1, "{:?}", replay.assumptions);
}

/// Fifty requests of 1 s of CPU take all the AWTs for ordinary new work. An expedited request does
/// not wait for them, so its logged time is that of its CPU, and the trial must agree.
#[test]
fn the_trial_expedites_as_the_logged_rules_did() {
    let ruleset = "[[workload]]\nname = 'A'\nmatch.user = 'a'\nexpedite = true
                   priority = { tier = 1, share = 100 }";
    let text = "
        system = { amps_per_node = 1, cores_per_node = 1, latency = '0s' }
        request = [
            { user = 'b', count = 50, steps = [{ cpu = '1s' }] },
            { user = 'a', at = '1s', steps = [{ cpu = '1s', hold = '3s' }] },
        ]";
    let logged = scenario(text, ruleset, 1);
    let settings = Settings { logged_rules: Some(rules(ruleset)), ..on(logged.system.clone()) };
    let replay = Replay::prepare(as_dbql(log_of(&run(&logged))), &settings).unwrap();
    let replayed = under(&replay, "");
    let residual = replayed.scenario.requests.job(50).stages[0].steps[0].fixed_time.mean();
    assert!((residual - 3.0).abs() < 0.1, "{residual}");
}

#[test]
fn priorities_are_found_from_run_times() {
    let logged = scenario(PLAIN, &ruleset(RANKED), 2);
    let log = as_dbql(log_of(&run(&logged)));
    let settings = Settings { similar_rules: Some(rules(&ruleset(LOOSE))), ..on(logged.system) };
    let replay = Replay::prepare(log, &settings).unwrap();
    let weight = |name: &str| {
        let found =
            replay.assumptions.priorities.iter().find(|logged| &*logged.name == name).unwrap();
        ["low", "medium", "high", "top"]
            .iter()
            .position(|&level| level == found.priority.to_string())
            .map(|index| 1 << index)
    };
    assert_eq!(weight("report"), weight("batch").map(|batch| 4 * batch));
    assert!(replay.assumptions.residual_percent < 3.0, "{:?}", replay.assumptions);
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
    let system = under(&replay, "").scenario.system;
    assert!((system.usable_cpu - expected).abs() < 0.02, "{system:?}");
    assert_eq!(
        replay.assumptions.fitted_usable_cpu_percent.is_some(),
        given.is_none() && real < 1.0
    );
}

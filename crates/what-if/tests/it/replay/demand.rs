//! From columns to demand, with answers worked by hand.

use ampgate_dbql::Outcome;
use ampgate_what_if::replay::infer_system;
use rstest::rstest;

use super::*;

const USE: &str = "AMPCPUTime,MaxAMPCPUTime,NumOfActiveAMPs";

fn prepare(columns: &str, rows: &str, settings: &Settings) -> Replay {
    Replay::prepare(log(&[&format!("{TIMES},{columns}\n{rows}")]), settings).unwrap()
}

#[test]
fn without_cpu_run_times_are_fixed() {
    let replay = prepare("DelayTime", "@0,@0,@10,\n@1,@3.5,@7.5,2.5", &Settings::default());
    assert_eq!(responses(&predict(&replay, "")), [10.0, 4.0]);
    assert_eq!(responses(&predict(&replay, ONE_AT_A_TIME)), [10.0, 13.0]);
    let replayed = under(&replay, "");
    assert_eq!(run(&replayed.scenario).effort.amp_tasks, 0);
    assert_has(&replayed, Caveat::RunTimesFixed);
}

/// Two requests of 10 s of CPU share one core for 20 s, and the second then takes 5 s more.
#[test]
fn old_contention_is_taken_out_and_the_rest_is_residual() {
    let replay = prepare(USE, "@0,@0,@20,10,10,1\n@0,@0,@25,10,10,1", &node(1, 1));
    assert_eq!(responses(&predict(&replay, ONE_AT_A_TIME)), [10.0, 25.0]);
    assert!((replay.assumptions.residual_percent - 100.0 * 5.0 / 45.0).abs() < 1e-3);
    assert_has(&under(&replay, ""), Caveat::Residual(replay.assumptions.residual_percent));
}

#[test]
fn a_wait_for_locks_stays_and_one_for_awts_does_not() {
    let replay = prepare(
        &format!("{USE},LockWaitSeconds,AwtWaitSeconds"),
        "@0,@0,@20,10,10,1,6,3",
        &node(1, 1),
    );
    assert_eq!(responses(&predict(&replay, "")), [17.0]);
    assert_eq!(anchored(&replay, under(&replay, "")).0.total.time.lock_wait, 6.0);
    assert_has(&under(&replay, ""), Caveat::LockWaitsKept(6.0));
}

#[rstest]
#[case::skewed("40,25,4", 25.0, 4)]
#[case::one_amp("8,8,1", 8.0, 1)]
#[case::few_amps("8,4,2", 4.0, 2)]
fn totals_and_shape_survive(#[case] used: &str, #[case] busiest: f64, #[case] amps: u32) {
    let replay = prepare(
        &format!("{USE},NumSteps,ReqPhysIOKB,SpoolUsage"),
        &format!("@0,@0,@30,{used},5,1000,5000"),
        &node(4, 4),
    );
    let record = &predict(&replay, "")[0];
    assert_eq!(
        (rounded(record.max_amp_cpu.or_zero()), record.active_amps, record.steps),
        (busiest, Some(amps), Some(5))
    );
    assert_eq!((record.io_bytes.get(), record.spool_bytes.get()), (Some(1_024_000), Some(5000)));
    assert_eq!(rounded(record.response.or_zero()), 30.0);
    assert!(
        (replay.assumptions.run_seconds * replay.assumptions.residual_percent / 100.0
            - (30.0 - busiest))
            .abs()
            < 0.01
    );
}

/// The log contradicts itself: one AMP used far more CPU than all of them together.
#[test]
fn the_hot_amp_gets_at_most_all_the_work() {
    let record = &predict(&prepare(USE, "@0,@0,@1000,0.01,900,4", &node(4, 4)), "")[0];
    assert_eq!([record.cpu, record.max_amp_cpu].map(|cpu| rounded(cpu.or_zero())), [0.01; 2]);
}

#[test]
fn more_cpu_on_an_amp_than_run_time_means_parallel_steps() {
    let replay = prepare(USE, "@0,@0,@10,20,20,1", &node(1, 2));
    assert_eq!(responses(&predict(&replay, "")), [10.0]);
}

#[test]
fn a_row_with_no_active_amp_takes_its_time_and_no_awt() {
    let replay = prepare(USE, "@0,@0,@2,0,0,0", &node(4, 4));
    let run = run(&under(&replay, "").scenario);
    assert_eq!((responses(&run.records), run.effort.amp_tasks), (vec![2.0], 0));
}

/// The first row shows that parsing takes 0.1 s.
#[rstest]
#[case::exact("@100,@103.5,@104.5,3.25", 0.25)]
#[case::cut("@100,@103.9,@104.9,3", 0.1)]
#[case::cut_to_zero("@100,@100.7,@101.7,0", 0.1)]
#[case::no_more_than_the_gap("@100,@103.05,@104.05,3", 0.05)]
#[case::more_than_the_cut_can_hide("@100,@105.5,@106.5,3", 1.5)]
#[case::undelayed("@100,@102,@103,", 2.0)]
fn the_gap_is_delay_and_parsing(#[case] row: &str, #[case] parsing: f64) {
    let replay = prepare("DelayTime", &format!("@0,@0.1,@1.1,\n{row}"), &Settings::default());
    assert_eq!(each(&predict(&replay, ""), |record| record.first_step.or_zero()), [0.1, parsing]);
}

#[test]
fn without_delay_time_a_long_gap_is_delay() {
    let replay =
        prepare("UserName", "@0,@0.1,@1,a\n@5,@5.1,@6,a\n@10,@70,@71,a", &Settings::default());
    assert_eq!(responses(&predict(&replay, "")), [1.0, 1.0, 1.1]);
    assert_has(&under(&replay, ""), Caveat::DelayAssumed(1));
}

#[test]
fn failed_rows_carry_what_they_used_and_fail_again() {
    let rows = "@0,,@0,0,0,0,3706\n@1,@1,@4,3,3,1,3156\n@5,@5,,2,2,1,0\n@20,@20,@21,1,1,1,0";
    let replay = prepare(&format!("{USE},ErrorCode"), rows, &node(1, 1));
    let records = predict(&replay, "");
    let outcomes: Vec<_> = records.iter().map(|record| record.outcome).collect();
    assert_eq!(
        outcomes,
        [Outcome::Rejected, Outcome::Aborted, Outcome::Aborted, Outcome::Completed]
    );
    assert_eq!(each(&records, |record| record.cpu.or_zero()), [0.0, 3.0, 2.0, 1.0]);
    assert_eq!(records[0].error.as_ref().unwrap().code, 3706);
    for caveat in [Caveat::NeverRan(1), Caveat::Aborted(1), Caveat::Unfinished(1)] {
        assert_has(&under(&replay, ""), caveat);
    }
}

/// A join beside a retrieve holds three AWTs. The last step is 4 s of fixed time.
#[rstest]
#[case(&["JIN"], 3)]
#[case(&[], 2)]
fn step_rows_give_the_shape(#[case] redistributing: &[&str], #[case] most_awts: u16) {
    let requests = format!("QueryID,{TIMES},{USE}\n7,@0,@0,@10,16,8,2");
    let steps = "QueryID,StepLev1Num,StepLev2Num,StepName,StepStartTime,StepStopTime,\
        CPUTime,MaxAmpCPUTime,NumOfActiveAMPs
        7,1,1,JIN,@0,@6,12,6,2
        7,1,2,RET,@0,@2,4,2,2
        7,2,0,Edt,@6,@10,0,0,2";
    let settings = Settings {
        redistributing: redistributing.iter().map(|&name| name.into()).collect(),
        ..node(2, 4)
    };
    let replay = Replay::prepare(log(&[&requests, steps]), &settings).unwrap();
    let replayed = under(&replay, "");
    let fixed_times: Vec<_> = replayed
        .scenario
        .requests
        .job(0)
        .stages
        .iter()
        .map(|stage| stage.steps[0].fixed_time.mean().round())
        .collect();
    assert_eq!(fixed_times, [0.0, 4.0]);
    let run = run(&replayed.scenario);
    assert_eq!(
        (responses(&run.records), run.awts.overall(0).peaks.in_use),
        (vec![10.0], most_awts)
    );
    assert!(!has!(replayed, Caveat::NoStepRows(_)));
    assert_has(&replayed, Caveat::RedistributionAssumed(settings.redistributing));
}

#[test]
fn the_log_of_a_run_in_which_nothing_ended_is_replayed() {
    let nobody_runs = "[[throttle]]\nname = 'None'\nlimit = 0";
    let stalled = run(&scenario("request = [{ steps = [{ cpu = '1s' }] }]", nobody_runs, 1));
    let replay = Replay::prepare(log_of(&stalled), &Settings::default()).unwrap();
    assert_has(&under(&replay, ""), Caveat::NeverRan(1));
    assert_eq!(predict(&replay, "").len(), 1);
}

#[test]
fn without_step_rows_awts_are_a_lower_bound() {
    assert_has(&under(&prepare(USE, "@0,@0,@1,1,1,1", &node(1, 1)), ""), Caveat::NoStepRows(1));
}

#[rstest]
#[case::one_request("@0,@0,@10,30,7.5,4", (1, 4, 3))]
#[case::requests_together("@0,@0,@10,9,9,1\n@1,@1,@10,8,8,1\n@2,@2,@9,7,7,1", (1, 1, 3))]
#[case::many_nodes("@0,@0,@10,2100,2.1,1008", (21, 48, 10))]
#[case::a_prime_number_of_amps("@0,@0,@10,5,0.1,53", (1, 53, 1))]
fn the_inferred_system_has_the_cores_that_the_log_proves(
    #[case] rows: &str,
    #[case] expected: (u32, u32, u32),
) {
    let system = infer_system(&log(&[&format!("{TIMES},{USE}\n{rows}")]));
    assert_eq!((system.nodes, system.amps_per_node, system.cores_per_node), expected);
}

/// 10 GiB in the 2 s that CPU leaves is far more than the default rate.
#[test]
fn the_inferred_system_does_the_logged_io_in_the_logged_time() {
    let replay =
        prepare(&format!("{USE},ReqPhysIOKB"), "@0,@0,@10,8,8,1,10485760", &Settings::default());
    let system = under(&replay, "").scenario.system;
    assert!((5.3e9..5.5e9).contains(&system.io_per_node), "{system:?}");
    assert!((responses(&predict(&replay, ""))[0] - 10.0).abs() < 0.02);
    assert_has(&under(&replay, ""), Caveat::SystemInferred(system));
}

#[test]
fn a_system_that_contradicts_the_log_is_named() {
    let replayed = under(&prepare(USE, "@0,@0,@10,40,5,8", &node(4, 2)), "");
    assert!(has!(replayed, Caveat::TooFewCores(3.99..4.0)), "40 s of CPU took 10 s");
    assert_has(&replayed, Caveat::TooFewAmps { logged: 8, given: 4 });
    assert!(has!(replayed, Caveat::ModelTooSlow(_)));
}

/// The requests arrive at 0, 20 and 30 s and take 10, 1 and 1 s, whichever the log lists first.
#[rstest]
fn a_log_may_be_in_any_order(#[values([0, 1, 2], [1, 0, 2], [2, 1, 0])] order: [usize; 3]) {
    let mut log = log(&[&format!("{TIMES}\n@0,@0,@10\n@20,@20,@21\n@30,@30,@31")]);
    log.records = order.map(|index| log.records[index].clone()).into();
    let records = predict(&Replay::prepare(log, &Settings::default()).unwrap(), "");
    assert_eq!(arrivals(&records), [0.0, 20.0, 30.0]);
    assert_eq!(responses(&records), [10.0, 1.0, 1.0]);
}

//! Chains of requests, and logons.

use rstest::rstest;

use super::*;

/// Session 2 sends three requests, with gaps of 2 s and 7 s. When requests run one at a time, the
/// first of them waits 19 s for session 1's request.
const CHAIN: &str = "QueryID,SessionID,StartTime,FirstStepTime,FirstRespTime
    1,1,@0,@0,@20
    2,2,@1,@1,@4
    3,2,@6,@6,@8
    4,2,@15,@15,@16";

#[rstest]
#[case::by_default(Chaining::ByEvidence, [0.0, 1.0, 25.0, 27.0], 1, 19.0)]
#[case::a_longer_gap(Chaining::Within(Duration::from_secs(7)), [0.0, 1.0, 25.0, 34.0], 2, 19.0)]
#[case::off(Chaining::Off, [0.0, 1.0, 23.0, 25.0], 0, 0.0)]
fn a_delay_pushes_back_its_successors(
    #[case] chaining: Chaining,
    #[case] expected: [f64; 4],
    #[case] chained: u64,
    #[case] lateness: f64,
) {
    let settings = Settings { chaining, ..Settings::default() };
    let replay = Replay::prepare(log(&[CHAIN]), &settings).unwrap();
    let mut replayed = under(&replay, ONE_AT_A_TIME);
    let Prediction { run, chains, .. } = replay.predict(&mut replayed, observed).unwrap();
    assert_eq!(arrivals(&Vec::from_iter(run.records())), expected);
    assert_eq!(
        (chains.requests, chains.mean_lateness, chains.max_lateness),
        (chained, lateness, lateness)
    );
}

#[test]
fn a_chain_that_no_longer_waits_comes_forward() {
    let text =
        format!("SessionID,{TIMES},DelayTime\n1,@0,@10.5,@12,10.5\n1,@13,@13,@14,\n1,@30,@30,@31,");
    let replay = Replay::prepare(log(&[&text]), &Settings::default()).unwrap();
    assert_eq!(arrivals(&predict(&replay, "")), [0.0, 2.5, 30.0]);
}

#[test]
fn without_session_ids_nothing_is_chained() {
    let replay =
        Replay::prepare(log(&[&CHAIN.replace("SessionID", "Other")]), &Settings::default())
            .unwrap();
    assert_eq!(arrivals(&predict(&replay, ONE_AT_A_TIME)), [0.0, 1.0, 6.0, 15.0]);
}

#[test]
fn a_request_inside_another_of_its_session_does_not_wait_for_it() {
    let text = format!("SessionID,{TIMES}\n1,@0,@0,@10\n1,@2,@2,@3\n1,@11,@11,@12");
    let replay = Replay::prepare(log(&[&text]), &Settings::default()).unwrap();
    assert_eq!(arrivals(&predict(&replay, "")), [0.0, 2.0, 11.0]);
    assert_has(&under(&replay, ""), Caveat::Overlapping(1));
}

#[test]
fn a_session_can_change_its_band() {
    let text = format!("SessionID,{TIMES},QueryBand\n1,@0,@0,@1,=S> job=a;\n1,@2,@2,@3,=S> job=b;");
    let replay = Replay::prepare(log(&[&text]), &Settings::default()).unwrap();
    let records =
        predict(&replay, "[[workload]]\nname = 'B'\nmatch = { query_band = { job = ['b'] } }");
    assert_eq!(
        records.iter().map(|record| record.workload_name().unwrap()).collect::<Vec<_>>(),
        ["WD-Default", "B"]
    );
}

/// The second load's logon took the 60 s for which the first one ran.
#[rstest]
#[case(1, [60.0, 90.0])]
#[case(2, [60.0, 30.0])]
fn a_utility_arrives_when_it_asked_to_log_on(#[case] limit: u32, #[case] expected: [f64; 2]) {
    let requests = format!(
        "QueryID,SessionID,AppID,LSN,{TIMES}\n1,5,FASTLOAD,8,@0,@0,@60\n2,6,FASTLOAD,9,@60,@60,@90"
    );
    let logons = "SessionNo,Event,LogonDate,LogonTime,LogDate,LogTime\n\
                  6,Logon,2024-01-01,00:00:00,2024-01-01,00:01:00";
    let replay = Replay::prepare(log(&[&requests, logons]), &Settings::default()).unwrap();
    assert_eq!(
        responses(&predict(
            &replay,
            &format!("[[utility_limit]]\nname = 'Loads'\nlimit = {limit}")
        )),
        expected
    );
}

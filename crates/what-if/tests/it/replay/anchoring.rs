//! Predictions as the log plus what a change does, their ranges, and the baseline's fidelity.

use std::fmt::Write;

use ampgate_what_if::compare::{Compared, Comparison};
use ampgate_what_if::fidelity::{Cause, FidelityVerdict};
use ampgate_what_if::growth::Growth;
use ampgate_what_if::reader::{RealLog, RunInMemory};
use ampgate_what_if::summary::Verdict;
use rstest::rstest;

use super::prediction::{HELD, LOOSE, RANKED, as_dbql, ruleset};
use super::*;

fn limit(slots: u32) -> String {
    format!("workload = [{{ name = 'A', match.user = 'a', limit = {slots} }}]")
}

/// The model is wrong on purpose: it has fewer cores than the system that wrote the log.
#[test]
fn under_the_logged_rules_the_prediction_is_the_log() {
    let written = scenario(HELD, &ruleset(RANKED), 1);
    let log = as_dbql(log_of(&run(&written)));
    let system = System { cores_per_node: written.system.cores_per_node - 1, ..written.system };
    let replay = Replay::prepare(log.clone(), &with_logged(&ruleset(RANKED), on(system))).unwrap();
    let (summary, records) = anchored(&replay, under(&replay, &(ruleset(RANKED) + "goal = '1s'")));
    let mut logged = log.records;
    logged.sort_by_key(|record| record.query_id);
    assert_eq!((arrivals(&records), ends(&records)), (arrivals(&logged), ends(&logged)));
    assert_eq!(delays(&records), delays(&logged));
    for (tally, logged) in summary.workloads.iter().zip(&summary.logged) {
        assert_eq!(tally.response.p95, logged.response.p95);
        assert_eq!(tally.range.unwrap().p95, [logged.response.p95; 2]);
    }

    // Under other rules, the summary is that of the records, which keep their logged times.
    let (summary, records) = anchored(&replay, under(&replay, &ruleset(LOOSE)));
    let mean = responses(&records).iter().sum::<f64>() / records.len() as f64;
    assert!((summary.total.response.mean - mean).abs() < 1e-3);
    for (record, logged) in records.iter().zip(&logged) {
        let times = record.logged.as_ref().unwrap();
        assert_eq!((times.start, times.response), (logged.start, logged.response));
    }
}

/// Both requests waited for 60 s, for no reason that the logged rules give. With one slot the
/// second also waits for the 8 s that the first still needs.
#[test]
fn a_wait_that_the_rules_do_not_explain_stays() {
    let table = format!("UserName,{TIMES},DelayTime\na,@0,@60,@70,60.0\na,@2,@62,@72,60.0");
    let replay = prepared(&table, &with_logged(&limit(5), Settings::default()));
    assert_eq!(delays(&anchored(&replay, under(&replay, &limit(1))).1), [60.0, 68.0]);
}

/// As above, but no request that runs can have waited for 68 s.
#[rstest]
#[case::of_a_workload(limit(1).replace("limit", "max_wait = '65s', limit"), 65.0)]
#[case::of_a_throttle("throttle = [{ name = 'T', limit = 1, max_wait = '65s' }]".into(), 65.0)]
#[case::not_reached(limit(1).replace("limit", "max_wait = '70s', limit"), 68.0)]
fn a_corrected_wait_stays_within_max_wait(#[case] rules: String, #[case] second: f64) {
    let table = format!("UserName,{TIMES},DelayTime\na,@0,@60,@70,60.0\na,@2,@62,@72,60.0");
    let replay = prepared(&table, &with_logged(&limit(5), Settings::default()));
    assert_eq!(delays(&anchored(&replay, under(&replay, &rules)).1), [60.0, second]);
}

/// Each hour one request runs and one is rejected. The log does not say how long the rejected ones
/// would run, unless all the others take the same time.
#[rstest]
#[case::alike([10, 10], false)]
#[case::unlike([2, 18], true)]
fn the_range_covers_the_choice_of_stand_ins(#[case] seconds: [u32; 2], #[case] is_wide: bool) {
    let mut table = "UserName,StartTime,FirstRespTime,ErrorCode".to_owned();
    for (at, length) in (0..10).map(|hour| 3600 * hour).zip(seconds.into_iter().cycle()) {
        write!(table, "\na,@{at},@{},0\na,@{next},@{next},3151", at + length, next = at + 1)
            .unwrap();
    }
    let old = limit(1).replace("limit", "over_limit = 'reject', limit");
    let replay = prepared(&table, &with_logged(&old, Settings::default()));
    let total = anchored(&replay, under(&replay, &limit(2))).0.total;
    let [low, high] = total.range.unwrap().mean;
    assert_eq!(total.rejected, 0);
    assert!(low < 10.001 && 9.999 < high, "{low} to {high}");
    assert_eq!(high - low > 0.5, is_wide, "{low} to {high}");
}

/// The logged rules lack the rule that rejected a request, or reject one that the log completed.
#[rstest]
#[case::unexplained(3151, "", 1)]
#[case::not_in_the_log(0, "over_limit = 'reject', ", 0)]
fn outcomes_that_the_change_leaves_be_stay_as_logged(
    #[case] code: u32,
    #[case] key: &str,
    #[case] rejected: u64,
) {
    let table = format!("UserName,StartTime,FirstRespTime,ErrorCode\na,@0,@10,0\na,@1,@1,{code}");
    let old = limit(1).replace("limit", &format!("{key}limit"));
    let replay = prepared(&table, &with_logged(&old, Settings::default()));
    let total = |rules: &str| anchored(&replay, under(&replay, rules)).0.total;
    assert_eq!(total(&(old + "\nthrottle = [{ name = 'Idle', limit = 50 }]")).rejected, rejected);
}

/// Calls of two statements meet other work, on a system that the model has wrong.
#[test]
fn anchored_statements_stay_within_their_calls_and_in_turn() {
    let (mut draw, mut table) =
        (draws(1), format!("QueryID,SessionID,UserName,StatementType,{TIMES},AMPCPUTime"));
    for call in 0..30 {
        let at = f64::from(call) * 8.0;
        let [second, end] = [at + 2.0 + 3.0 * draw(), at + 30.0];
        let rows = [
            ("Call", at, end, 0.0),
            ("Insert", at, second, 4.0),
            ("Update", second, end, 20.0 * draw()),
        ];
        for ((kind, from, to, cpu), id) in rows.into_iter().zip(3 * call..) {
            write!(table, "\n{id},{call},a,{kind},@{from},@{from},@{to},{cpu:.3}").unwrap();
        }
    }
    let replay = prepared(&table, &with_logged(&limit(50), node(4, 2)));
    let (_, records) = anchored(&replay, under(&replay, &limit(2)));
    let (arrivals, ends) = (arrivals(&records), ends(&records));
    for call in (0..90).step_by(3) {
        assert!((ends[call] - ends[call + 2]).abs() < 0.002, "{call}");
        assert!((arrivals[call + 2] - ends[call + 1]).abs() < 0.002, "{call}");
    }
}

/// The log's requests ran twice as fast as the given core can, so they do so under a change too.
#[test]
fn a_model_that_is_too_slow_is_corrected_in_proportion() {
    let table =
        "UserName,StartTime,FirstRespTime,AMPCPUTime,NumOfActiveAMPs\na,@0,@10,10,1\na,@0,@10,10,1";
    let replay = prepared(table, &with_logged(&limit(5), node(1, 1)));
    let (summary, records) = anchored(&replay, under(&replay, &limit(1)));
    assert_eq!(each(&records, |record| record.run_time().unwrap()), [5.0, 5.0]);
    assert_eq!(summary.fidelity.unwrap().cause, Some(Cause::SystemTooSlow));
}

/// Three requests arrive together under a limit of one. The second's delay is finer than the
/// timestamps, and must not put it behind the third.
#[rstest]
#[case::microseconds("10.000001", "10.0000006")]
#[case::milliseconds("10.001", "10.0006")]
#[case::hundredths("10.01", "10.006")]
fn rounded_timestamps_do_not_reorder_a_queue(#[case] second_runs: &str, #[case] delay: &str) {
    let table = format!(
        "QueryID,UserName,{TIMES},DelayTime
         1,a,@0,@0,@{second_runs},
         2,a,@0,@{second_runs},@110,{delay}
         3,a,@0,@110,@120,110.0"
    );
    let replay = prepared(&table, &Settings::default());
    let waits = predict(&replay, &limit(1)).into_iter().map(|it| it.delay.duration().as_secs());
    assert_eq!(Vec::from_iter(waits), [0, 10, 110]);
}

/// On one core, a request of the margin uses 600 s of CPU within the second hour, and the two that
/// arrive in that hour use 1,200 s. The fourth hour is busier.
#[test]
fn the_rates_and_the_cpu_are_those_of_the_period() {
    let table = "UserName,StartTime,FirstRespTime,AMPCPUTime,NumOfActiveAMPs
         a,@0,@10,10,1
         a,@3000,@4200,1200,1
         a,@4500,@5100,600,1
         a,@6000,@6600,600,1
         a,@10800,@14400,3600,1";
    let [from, to] = [3600, 7200].map(|at| Some(Scenario::DEFAULT_START + Duration::from_secs(at)));
    let replay = prepared(table, &with_logged(&limit(5), Settings { from, to, ..node(1, 1) }));
    let (summary, _) = anchored(&replay, under(&replay, &limit(5)));
    assert_eq!([summary.total.per_hour, summary.logged[0].per_hour], [2.0, 2.0]);
    let peak = summary.peak_hour.unwrap();
    assert_eq!((summary.cpu_percent, peak.cpu_percent, Some(peak.from)), (50.0, 50.0, from));
}

/// From 10 minutes on, the log completes two requests in 40 minutes, and a limit of one in 80.
#[test]
fn a_log_and_its_replay_each_have_their_own_rate_in_an_open_period() {
    let table = "UserName,StartTime,FirstRespTime\na,@0,@1800\na,@600,@2400\na,@1200,@3000";
    let from = Some(Scenario::DEFAULT_START + Duration::from_secs(600));
    let replay = prepared(table, &Settings { from, ..Settings::default() });
    let mut replayed = under(&replay, "throttle = { name = 'One', limit = 1 }");
    let Prediction { run, summary, .. } = replay.predict(&mut replayed, observed).unwrap();
    let (logged, predicted) =
        (RealLog::new(log(&[table]), None), RunInMemory { run: &run, summary: &summary });
    let side = |run| Compared { run, rules: None };
    let comparison = Comparison::new(side(&logged), side(&predicted), 0).unwrap();
    let change = comparison.workloads.iter().find(|it| it.after.requests > 0).unwrap();
    assert_eq!([change.before.per_hour, change.after.per_hour], [3.0, 1.5]);
}

/// Ten times, an hour apart, two requests of 10 s arrive together. The log is of this limit.
fn pairs(slots: u32) -> String {
    let mut text = format!("UserName,WDName,{TIMES},DelayTime");
    for at in (0..10).map(|hour| 3600 * hour) {
        let wait = if slots == 1 { 10 } else { 0 };
        write!(
            text,
            "\na,A,@{at},@{at},@{},\na,A,@{at},@{},@{},{wait}.0",
            at + 10,
            at + wait,
            at + wait + 10
        )
        .unwrap();
    }
    text.replace(",0.0", ",")
}

fn a() -> String {
    "A".into()
}

#[rstest]
#[case::right(1, limit(1), None)]
#[case::a_limit_is_missing(1, limit(2), Some(Cause::UnexplainedDelay { workload: a() }))]
#[case::too_tight(2, limit(1), Some(Cause::DelayNotInLog { workload: a(), rule: Some(a()) }))]
#[case::criteria(2, limit(2).replace("'a'", "'b'"), Some(Cause::OtherWorkloads { requests: 20 }))]
#[case::rejecting(
    2,
    limit(1).replace("limit", "over_limit = 'reject', limit"),
    Some(Cause::OtherOutcomes { workload: a() })
)]
fn fidelity_names_the_likeliest_cause(
    #[case] real: u32,
    #[case] logged: String,
    #[case] cause: Option<Cause>,
) {
    let replay = prepared(&pairs(real), &with_logged(&logged, Settings::default()));
    let replayed = under(&replay, "");
    let fidelity = replayed.anchor.fidelity().unwrap();
    let verdict = if cause.is_some() { FidelityVerdict::Poor } else { FidelityVerdict::Good };
    assert_eq!((fidelity.verdict, &fidelity.cause), (verdict, &cause));
}

#[test]
fn fidelity_has_each_hour_before_anchoring() {
    let replay = prepared(&pairs(1), &with_logged(&limit(2), Settings::default()));
    let (summary, _) = anchored(&replay, under(&replay, &limit(2)));
    assert_eq!(summary.total.delay.mean, 5.0);
    let hours = &summary.fidelity.unwrap().workloads[0].hours;
    let (hour, fit) = hours[3];
    assert_eq!((hours.len(), hour.hour(), fit.requests), (10, 3, 2));
    assert_eq!([fit.logged_delay, fit.simulated_delay], [5.0, 0.0]);
    assert_eq!([fit.logged_response, fit.simulated_response], [15.0, 10.0]);
}

#[rstest]
#[case::not_given(None)]
#[case::not_decidable(Some("throttle = [{ name = 'T', per = 'profile', limit = 1 }]"))]
fn without_logged_rules_fidelity_is_unknown(#[case] logged: Option<&str>) {
    let replay =
        prepared(&pairs(1), &Settings { logged_rules: logged.map(rules), ..Settings::default() });
    let replayed = under(&replay, "");
    assert_eq!(replayed.anchor.fidelity().unwrap().verdict, FidelityVerdict::Unknown);
    assert_eq!(has!(replayed, Caveat::LoggedRulesUndecided(_)), logged.is_some());
    assert_eq!(anchored(&replay, replayed).0.total.response.max, 10.0);
}

/// One at a time, the second of two requests of 10 s of CPU takes 20 s. Nothing changes for `b`.
#[rstest]
#[case("15s", Verdict::Missed)]
#[case("20.5s", Verdict::TooClose)]
#[case("25s", Verdict::Met)]
fn only_what_a_change_touches_is_in_doubt(#[case] goal: &str, #[case] verdict: Verdict) {
    let table = "UserName,StartTime,FirstRespTime,AMPCPUTime,NumOfActiveAMPs,MaxCPUAmpNumber
        a,@0,@10,10,1,0\na,@0,@10,10,1,1\nb,@100,@110,10,1,0";
    let replay = prepared(table, &with_logged(&limit(5), node(2, 2)));
    let rules = limit(1).replace("limit", &format!("goal = '{goal}', limit"));
    let (summary, _) = anchored(&replay, under(&replay, &rules));
    assert_eq!(summary.workloads[0].verdict(), Some(verdict));
    assert_eq!(summary.workloads[1].range.unwrap().mean, [10.0; 2]);
}

#[test]
fn a_guessed_system_or_a_misfit_widens_the_range() {
    let written = scenario(HELD, &ruleset(LOOSE), 1);
    let log = log_of(&run(&written));
    let width = |system: Option<System>, logged| {
        let settings = with_logged(&ruleset(logged), Settings { system, ..node(1, 1) });
        let replay = Replay::prepare(log.clone(), &settings).unwrap();
        let (summary, _) = anchored(&replay, under(&replay, &ruleset(RANKED)));
        let [low, high] = summary.workload("batch").unwrap().range.unwrap().mean;
        (high / low).ln()
    };
    let known = width(Some(written.system.clone()), LOOSE);
    assert!(width(None, LOOSE) > 1.5 * known);
    assert!(width(Some(written.system.clone()), [("medium", 8), ("medium", 1)]) > 1.5 * known);
}

/// Each wide request takes 1 s, and 1.5 times its CPU on each AMP.
const SIZED: &str = "StartTime,FirstRespTime,AMPCPUTime,NumOfActiveAMPs
    @0,@4,4,2\n@100,@107,8,2\n@200,@213,16,2";

#[rstest]
#[case::more_data(2.0, 1, [7.0, 13.0, 25.0])]
#[case::more_nodes(1.0, 2, [2.5, 4.0, 7.0])]
#[case::both(2.0, 2, [4.0, 7.0, 13.0])]
fn work_and_the_residual_that_goes_with_it_grow_and_shrink(
    #[case] factor: f64,
    #[case] nodes: u32,
    #[case] expected: [f64; 3],
) {
    let mut replayed = under(&prepared(SIZED, &node(2, 2)), "");
    replayed.grow(Growth { workloads: Vec::new(), factor }).unwrap();
    replayed.scenario.system.nodes = nodes;
    assert_eq!(responses(&run(&replayed.scenario).records), expected);
}

#[test]
fn a_request_on_one_amp_does_not_grow() {
    let table = "StartTime,FirstRespTime,AMPCPUTime,NumOfActiveAMPs\n@0,@3,2,1";
    let mut replayed = under(&prepared(table, &node(2, 2)), "");
    replayed.grow(Growth { workloads: Vec::new(), factor: 2.0 }).unwrap();
    assert_eq!(responses(&run(&replayed.scenario).records), [3.0]);
    assert!(matches!(replayed.caveats.last(), Some(Caveat::Grown(grown)) if !grown.has_effect));
}

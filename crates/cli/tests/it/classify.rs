//! The command `classify`.

use rstest::rstest;
use serde_json::{Value, json};

use crate::dir::{TestDir, run_with};

const RULES: &str = "
    event = [{ name = 'Late', when.from = '22:00' }]
    environment = [{ name = 'Dark', events = 'Late' }]
    state = [{ name = 'Night', environment = 'Dark' }]
    workload = [
        { name = 'Web', match.user = 'web*', exclude.query_band.job = 'bulk' },
        { name = 'Short', match.estimated_time.max = '0.15s' },
        { name = 'Long', match.user = '*', priority = 'low', limit = { default = 4, Night = 9 } },
    ]
    throttle = [{ name = 'Each', per = 'user', limit = 1 }]
    session_limit = [{ name = 'Logons', per = 'user', limit = 7 }]
    filter = [{ name = 'NoAnn', match.user = ['ann', 'dbc'], states = 'Night' }]
";

const PLAN: &str = "
    1) First, we execute the following steps in parallel.
         1) We do a single-AMP RETRIEVE step from s.a.
            The estimated time for this step is 0.10 seconds.
         2) We do a single-AMP RETRIEVE step from s.b.
            The estimated time for this step is 0.08 seconds.
    -> The total estimated time is 0.10 seconds.";

const LOG: &str = "\
QueryID,UserName,WDName,TDWMEstTotalTime,AMPCPUTime,QueryBand,StartTime,FirstRespTime
1,web1,Web,10,1,,2024-01-01 09:00:00,2024-01-01 09:00:01
2,web1,WEB,10,2,=S> job=bulk;,2024-01-01 09:00:02,2024-01-01 09:00:03
3,ann,Long,150,4,,2024-01-01 09:00:04,2024-01-01 09:00:05
4,ann,Long,151,8,,2024-01-01 09:00:06,2024-01-01 09:00:07
5,dbc,long,9000,16,,2024-01-01 09:00:08,2024-01-01 09:00:09
";

const SCENARIO: &str = "
    rules.workload = [{ name = 'All', match = {} }]
    request = [{ id = 7, count = 2, user = 'ann', steps = [{ cpu = '1s', estimate = '1s' }] }]
    stream = [{ user = ['web1', 'bob'], rate = '1/s', requests = 5, steps = [{ cpu = '1s' }] }]
";

fn classify(arguments: &str) -> (i32, String, String) {
    let no_estimate = LOG.replace("TDWMEstTotalTime", "Other");
    let files = [
        ("r.toml", RULES),
        ("s.toml", SCENARIO),
        ("plan.txt", PLAN),
        ("log.csv", LOG),
        ("no-estimate.csv", &no_estimate),
        ("no-workload.csv", &LOG.replace("WDName", "Another")),
        ("neither.csv", &no_estimate.replace("WDName", "Another")),
    ];
    run_with(&files, &["classify"].into_iter().chain(arguments.split(' ')).collect::<Vec<_>>())
}

fn answer(arguments: &str) -> Value {
    let (status, out, errors) = classify(&format!("{arguments} --json"));
    assert_eq!(status, 0, "{errors}");
    serde_json::from_str(&out).unwrap()
}

#[test]
fn a_plan_is_classified_by_all_its_steps_with_reasons() {
    let (_, out, _) = classify("r.toml --user Ann --plan plan.txt");
    for part in [
        "0.18 seconds over every step",
        "EXPLAIN's total is 0.1 seconds",
        "Workload Long (low)",
        "only if user is web* (here: Ann)",
        "only if estimated_time is at most 0.15s (here: 0.18s)",
        "rejects in Night",
        "limit 7, for ann; rejects",
        "limit 4, 9 in Night; delays",
        "limit 1, for ann; delays",
    ] {
        assert!(out.contains(part), "{part} in {out}");
    }
}

#[rstest]
#[case("r.toml --user web1", json!("Web"))]
#[case("r.toml --user web1 --query-band job=bulk", json!("Short"))]
#[case("--rules r.toml --plan plan.txt --estimated-time 0.1s", json!("Short"))]
#[case("--plan plan.txt", json!("WD-Default"))]
#[case("r.toml log.csv --id 4", json!("Long"))]
#[case("r.toml no-estimate.csv --id 4", Value::Null)]
#[case("s.toml --id 8", json!("All"))]
#[case("s.toml --id 8 --rules r.toml", json!("Long"))]
fn one_request(#[case] arguments: &str, #[case] workload: Value) {
    assert_eq!(answer(arguments)["workload"], workload);
}

#[rstest]
#[case("account = 'a'", "--account a")]
#[case("profile = 'a'", "--profile a")]
#[case("application = 'a'", "--application a")]
#[case("client_id = 'a'", "--client-id a")]
#[case("ip = '10.0.0.0/8'", "--ip 10.1.2.3")]
#[case("database = 'd'", "--database c,d")]
#[case("table = 'd.t'", "--table d.t")]
#[case("view = 'v'", "--view d.v")]
#[case("macro = 'm'", "--macro m")]
#[case("function = 'f'", "--function f")]
#[case("procedure = 'p'", "--procedure p")]
#[case("statement = 'dml'", "--statement update")]
#[case("all_amp = true, amps = 4", "--all-amp")]
#[case("amps = 2", "--amps 2")]
#[case("final_rows.min = 9", "--final-rows 9")]
#[case("step_rows.min = 9", "--step-rows 9")]
#[case("join = 'product'", "--join unconstrained-product")]
#[case("full_scan = true", "--full-scan")]
#[case("table_percent.min = 50", "--table-percent 50")]
#[case("utility = 'fastload'", "--utility FastLoad")]
fn each_flag_meets_its_criterion(#[case] criterion: &str, #[case] flags: &str) {
    let rules = format!("workload = [{{ name = 'Hit', match = {{ {criterion} }} }}]");
    for (flags, workload) in [(flags, "Workload Hit"), ("--user nobody", "Workload WD-Default")] {
        let arguments: Vec<_> =
            ["classify", "r.toml"].into_iter().chain(flags.split(' ')).collect();
        let (_, out, errors) = run_with(&[("r.toml", &rules)], &arguments);
        assert!(out.contains(workload), "{out}{errors}");
    }
}

#[test]
fn a_bypass_user_meets_only_the_workloads_throttle() {
    let answer = answer("r.toml --user DBC --estimated-time 1m");
    assert_eq!((&answer["filters"], &answer["session_limits"]), (&json!([]), &json!([])));
    let throttles = answer["throttles"].as_array().unwrap();
    assert_eq!(throttles.iter().map(|t| &t["name"]).collect::<Vec<_>>(), ["Long"]);
}

/// An IPv4 address that is mapped into IPv6 uses the same counter as the plain address.
#[test]
fn a_session_limit_shows_the_key_that_the_manager_counts_by() {
    let rules = "session_limit = [{ name = 'Each', per = 'ip', limit = 1 }]";
    let answer = TestDir::with(&[("r.toml", rules)]).json("classify r.toml --ip ::ffff:10.1.2.3");
    assert_eq!(answer["session_limits"][0]["key"], "10.1.2.3");
}

#[test]
fn a_log_is_tabled_by_old_and_new_workload() {
    let shift =
        |old, new, n, cpu| json!({ "old": old, "new": new, "requests": n, "cpu_seconds": cpu });
    let answer = answer("log.csv --rules r.toml");
    let expected = [
        shift("Web", "Web", 1, 1.0),
        shift("Long", "Short", 1, 4.0),
        shift("WEB", "Short", 1, 2.0),
        shift("Long", "Long", 2, 24.0),
    ];
    assert_eq!(answer["shifts"], json!(expected));
    assert_eq!(answer["changed"], json!({ "requests": 2, "cpu_seconds": 6.0 }));
    assert_eq!(answer["filters"][0]["cpu_seconds"], 12.0);
    assert!(classify("r.toml log.csv").1.contains("2 of 5 requests, with 19.4% of the CPU"));
}

#[test]
fn a_missing_column_keeps_the_logged_workload() {
    let answer = answer("r.toml no-estimate.csv");
    assert_eq!(
        (&answer["kept_logged_workload"], &answer["unused"]),
        (&json!(4), &json!(["Short"]))
    );
}

#[test]
fn the_old_rules_stand_in_for_a_workload_column() {
    assert_eq!(answer("r.toml no-workload.csv")["shifts"][0]["old"], Value::Null);
    assert_eq!(answer("r.toml no-workload.csv --logged-rules r.toml")["shifts"][0]["old"], "Web");
}

#[test]
fn a_scenario_is_tabled_by_request_and_stream() {
    fn route(stream: Value, ids: &[u64], user: &str, new: &str) -> Value {
        json!({ "stream": stream, "requests": ids, "users": [user], "old": "All", "new": new })
    }
    let expected = [
        route(Value::Null, &[7, 8], "ann", "Long"),
        route(json!(1), &[], "web1", "Web"),
        route(json!(1), &[], "bob", "Short"),
    ];
    assert_eq!(answer("s.toml --rules r.toml")["routes"], json!(expected));
}

#[rstest]
#[case("r.toml neither.csv", "TDWMEstTotalTime")]
#[case("r.toml", "nothing to classify")]
#[case("log.csv", "no ruleset")]
#[case("r.toml log.csv --user ann", "not both")]
#[case("r.toml log.csv --id 9", "no QueryID 9")]
#[case("r.toml log.csv --id 1 --user ann", "cannot be used with")]
#[case("r.toml --plan log.csv", "not Teradata EXPLAIN")]
#[case("r.toml --statement selct", "select, insert")]
fn bad_input_is_named(#[case] arguments: &str, #[case] says: &str) {
    let (status, _, errors) = classify(arguments);
    assert!(status == 2 && errors.contains(says), "{errors}");
}

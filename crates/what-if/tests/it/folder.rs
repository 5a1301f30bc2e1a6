//! Tests that a folder which release 0.1.0 wrote opens whole, and that its tables keep their form.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use ampgate_dbql::EventKind;
use ampgate_sim_driver::{Options, Simulation};
use ampgate_what_if::Summary;
use ampgate_what_if::explain::{Explanation, RequestChoice};
use ampgate_what_if::folder::{self, Folder};
use ampgate_what_if::reader::RunReader;
use ampgate_what_if::summary::{Note, Ranges, Verdict, Warning};
use rstest::rstest;

use crate::scenarios::{load, run};

/// Requests 1 and 2 run for 10 s each, in turn. Request 3 arrives at 5 s and never starts.
const SCENARIO: &str = include_str!("folder-0.1.0/scenario.toml");

fn released() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/it/folder-0.1.0")
}

#[test]
fn a_released_folder_opens_with_all_its_rows_and_sentences() {
    let folder = Folder::open(&released()).unwrap();
    let (mut summary, run) = run(SCENARIO);
    // The release did not store this figure.
    summary.awts.as_mut().unwrap().least_for_new_work = None;
    let stored = folder.summary();
    assert_eq!(stored.length, Duration::from_secs(20));
    assert_eq!((&stored.workloads, &stored.awts), (&summary.workloads, &summary.awts));
    let warning = "1 action found nothing to act on, first at 15.0s: the request has ended";
    assert_eq!(stored.warnings, [Note::Stored(warning.into())]);
    let ignored = Warning::IgnoredActions {
        count: 1,
        first_at: Duration::from_secs(15),
        first_detail: run.events[0].detail.clone(),
    };
    assert_eq!(summary.warnings, [Note::Fact(ignored)]);

    let ids: Vec<_> = folder.records().map(|record| record.unwrap().query_id).collect();
    assert_eq!(ids, [1, 2, 3]);
    assert_eq!(folder.slots().load().unwrap(), run.slots);
    assert_eq!(folder.limits().load().unwrap(), run.limits);
    let awts: Vec<_> = run.awts.rows().map(|row| (row.at, row.amp, *row.interval)).collect();
    assert_eq!(folder.awts().load().unwrap(), awts);
    let events = folder.events().load().unwrap();
    let events: Vec<_> = events.iter().map(|event| (event.at.as_secs(), event.kind)).collect();
    assert_eq!(events, [(15, EventKind::ActionIgnored), (20, EventKind::Stall)]);

    let request = Explanation::new(&folder, RequestChoice::Id(3), 1).unwrap().unwrap();
    let waits_for = "throttle Shut, whose limit is 0 in state Base";
    assert_eq!(request.stuck.unwrap().waits_for, Note::Stored(waits_for.into()));
}

#[test]
fn facts_that_were_not_put_into_words_survive_json() {
    let (summary, _) = run(SCENARIO);
    let json = serde_json::to_string(&summary).unwrap();
    assert_eq!(serde_json::from_str::<Summary>(&json).unwrap(), summary);
}

#[rstest]
fn a_table_has_its_released_bytes(#[values("slots.csv", "limits.csv", "awt.csv")] name: &str) {
    let (summary, run) = run(SCENARIO);
    let (run, rules) = ((&run).into(), Default::default());
    let file = folder::contents(&run, &rules, &summary)
        .into_iter()
        .find(|file| file.name == name)
        .unwrap();
    let mut bytes = Vec::new();
    (file.write)(&mut bytes).unwrap();
    assert_eq!(
        String::from_utf8(bytes).unwrap(),
        fs::read_to_string(released().join(name)).unwrap()
    );
}

#[rstest]
#[case("Seconds,Name,Limit\n", "its header is not Seconds,Rule,Limit")]
#[case("Seconds,Rule,Limit\n0.000000000,A,1\n0.5,A,2\n", "line 3 is not")]
#[case("Seconds,Rule,Limit\n0.000000000,,1\n", "line 2 is not")]
fn an_edited_table_is_an_error_that_names_the_file(#[case] text: &str, #[case] problem: &str) {
    let path = tempfile::tempdir().unwrap();
    fs::copy(released().join("summary.json"), path.path().join("summary.json")).unwrap();
    fs::write(path.path().join("limits.csv"), text).unwrap();
    let error = Folder::open(path.path()).unwrap().limits().load().unwrap_err();
    assert!(error.path.ends_with("limits.csv"));
    assert!(error.source.to_string().starts_with(problem), "{error:?}");
}

#[test]
fn a_summary_that_keeps_no_records_equals_one_of_the_whole_run() {
    // Request 2 stays unfinished while later ones end, and request 4 is sent 2 s late.
    let text = r#"
        system.latency = "0s"
        rules.throttle = [{ name = "Shut", match = { user = "bob" }, limit = 0 }]
        request = [
            { id = 1, steps = [{ hold = "30s" }] },
            { id = 2, at = "1s", user = "bob", steps = [{ hold = "1s" }] },
            { id = 3, at = "2s", session = 9, steps = [{ hold = "3s" }] },
            { id = 4, at = "3s", session = 9, steps = [{ hold = "1s" }] },
        ]
        action = [{ at = "20s", release = 3 }]"#;
    let scenario = load(text);
    let mut observer = Summary::observer(&scenario);
    let totals = Simulation::new(&scenario, &Options::LEAN).run(&mut observer).unwrap();
    let summary = observer.finish(&totals);
    assert_eq!(summary, run(text).0);
    let total = &summary.total;
    assert_eq!([total.time.throttle, total.time.running, total.postponed], [29.0, 34.0, 2.0]);
}

#[rstest]
#[case(5, 2.0, Verdict::Met)]
#[case(5, f64::INFINITY, Verdict::Missed)]
#[case(0, 0.0, Verdict::NoRequests)]
fn a_released_goal_gets_its_verdict(
    #[case] requests: u64,
    #[case] achieved: f64,
    #[case] verdict: Verdict,
) {
    let text = fs::read_to_string(released().join("summary.json")).unwrap();
    let mut json: serde_json::Value = serde_json::from_str(&text).unwrap();
    json["workloads"][0]["requests"] = requests.into();
    json["workloads"][0]["goal"] = serde_json::json!({
        "response": 3.0, "percent": 95.0, "achieved_percent": 100.0,
        "achieved_response": achieved, "met": achieved <= 3.0,
    });
    let summary: Summary = serde_json::from_value(json).unwrap();
    let goal = summary.workloads[0].goal().unwrap();
    assert_eq!((goal.verdict, goal.met), (verdict, verdict == Verdict::Met));
}

#[test]
fn a_range_without_end_survives_json() {
    let (mut summary, _) = run("
        rules.workload = [{ name = 'A', match.user = '*', goal = '2s' }]
        request = [{ steps = [{ hold = '1s' }] }]");
    let open = [0.5, f64::INFINITY];
    summary.workloads[0].set_ranges(Ranges { mean: open, p95: open, last_end: open }, &[open]);
    let json = serde_json::to_string(&summary).unwrap();
    assert!(json.contains(r#""verdict":"too-close","range":[1.0,null]"#), "{json}");
    assert_eq!(serde_json::from_str::<Summary>(&json).unwrap(), summary);
}

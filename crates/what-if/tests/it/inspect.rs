//! A log's figures, and the ruleset read off it.

use std::time::Duration;

use ampgate::Ruleset;
use ampgate::record::RecordDecoder;
use ampgate_classify::Choice;
use ampgate_dbql::export::{self, Log};
use ampgate_what_if::inspect::{Bounds, Grouping, Inspection, starting_rules};
use proptest::prelude::*;
use rstest::rstest;

/// A log of rows whose first three cells are the seconds at which a request arrived, began and ended.
fn log(columns: &str, rows: &[impl AsRef<str>]) -> Log {
    let mut text = format!("StartTime,FirstStepTime,FirstRespTime,{columns}\n");
    for row in rows {
        let cells: Vec<_> = row.as_ref().splitn(4, ',').collect();
        for second in &cells[..3] {
            text += &if second.is_empty() {
                ",".into()
            } else {
                format!("2024-01-31 09:00:{second:0>2},")
            };
        }
        text += &format!("{}\n", cells[3]);
    }
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("log.csv"), text).unwrap();
    export::read(&[folder.path().join("log.csv")], &Default::default()).unwrap()
}

fn busy_morning() -> Log {
    log(
        "WDName,UserName,DelayTime,WDDelayTime,AMPCPUTime,ErrorCode",
        &[
            "0,0,10,Reports,ann,,,4.5,0",
            "1,1,20,REPORTS,bob,,,1.25,0",
            "4,10,30,Reports,ann,6,2,2,2646",
            "5,,5,Reports,ann,,,0,3149",
            "12,12,13,Web,app,0,,0.25,0",
        ],
    )
}

#[test]
fn figures_by_workload() {
    let inspection = Inspection::new(&busy_morning());
    let all = &inspection.all;
    assert_eq!(
        (all.requests, all.delayed, all.cpu_seconds, all.peak_concurrency),
        (5, 2, Some(8.0), Some(3))
    );
    assert_eq!(inspection.to, Some(jiff::civil::datetime(2024, 1, 31, 9, 0, 30, 0)));
    assert_eq!(inspection.workloads.len(), 2, "letter case makes no other workload");

    let reports = &inspection.workloads[0].figures;
    assert_eq!(
        (reports.completed, reports.rejected, reports.aborted, reports.peak_concurrency),
        (2, 1, 1, Some(2))
    );
    assert_eq!(
        reports.completed_response.map(|response| (response.mean, response.max)),
        Some((14.5, 19.0))
    );
    assert_eq!(reports.system_delay_seconds, Some(Bounds { min: 4.0, max: 6.0 }));
}

#[test]
fn what_a_log_lacks_is_named_and_never_shown_as_zero() {
    let inspection = Inspection::new(&log("UserName,DelayTime", &["0,2,3,ann,2"]));
    assert_eq!((inspection.all.cpu_seconds, inspection.all.system_delay_seconds), (None, None));
    assert_eq!(
        (inspection.grouped_by, inspection.workloads[0].name.as_deref()),
        (Grouping::User, Some("ann"))
    );
    let missing: Vec<_> = inspection.missing.iter().flat_map(|gap| &gap.columns).collect();
    assert!(
        missing.contains(&&"AMPCPUTime")
            && missing.contains(&&"AppID")
            && !missing.contains(&&"UserName")
    );
}

fn rules(log: &Log) -> Ruleset {
    let text = starting_rules(log, &Inspection::new(log));
    Ruleset::from_toml(&text).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The workload that the real classifier gives each request.
fn classified(log: &Log) -> Vec<String> {
    let (rules, mut subjects) = (rules(log), RecordDecoder::new(log));
    let classifier = rules.workload_classifier();
    let name = |record| {
        let (source, query) = subjects.decode(record);
        let place = match classifier.first(&classifier.shortlist(&source), &source, &query) {
            Choice::Rule(place) => ampgate::ruleset::Id::from_index(place),
            _ => rules.default_workload(),
        };
        rules.workloads()[place].name.to_string()
    };
    log.records.iter().map(name).collect()
}

#[test]
fn the_starting_rules_classify_as_the_log_did() {
    let rows = [
        "Long,ann,BTEQ,90000",
        "Short,ann,BTEQ,800",
        "Short,bob,BTEQ,20",
        "Long,BOB,BTEQ,5000",
        "Loads,ann,FASTLOAD,0",
        "Loads,etl,FASTLOAD,10",
        "WD-Default,zoe,ODBC,30",
    ];
    let log =
        log("WDName,UserName,AppID,TDWMEstTotalTime", &rows.map(|row| format!("0,0,1,{row}")));
    assert_eq!(classified(&log), rows.map(|row| row.split(',').next().unwrap()));
}

#[test]
fn a_delayed_workload_starts_with_its_peak_as_the_limit_and_its_response_as_the_goal() {
    let log = busy_morning();
    let text = starting_rules(&log, &Inspection::new(&log));
    assert_eq!(
        text.lines().filter(|line| line.starts_with("limit")).collect::<Vec<_>>(),
        ["limit = 2 # the most that ran at once"]
    );
    assert!(text.contains("# [[throttle]]"), "{text}");
    let rules = rules(&log);
    let goal = rules.workloads()[rules.find_workload("Reports").unwrap()].goal.unwrap();
    assert_eq!((goal.response, goal.percent), (Duration::from_secs(20), 95.0));
}

#[rstest]
#[case("\"a\"\"]\n[[filter]]\nname = 'x\"", "a\"]_[[filter]]_name = 'x")]
#[case("corp\\tom # '''", "corp\\tom # '''")]
fn a_name_stays_a_name(#[case] cell: &str, #[case] name: &str) {
    let log = log("WDName,UserName,AppID", &[format!("0,0,1,{cell},{cell},app")]);
    assert!(rules(&log).filters().is_empty());
    assert_eq!(classified(&log), [name]);
}

#[rstest]
#[case::no_rows("UserName", &[])]
#[case::no_names("AMPCPUTime", &["0,0,1,1"])]
#[case::nothing_to_match("WDName", &["0,0,1,A", "0,,,B"])]
#[case::names_that_clean_up_alike("WDName,UserName", &["0,0,1,a\x01,*", "0,0,1,a\x02,b"])]
#[case::shares_that_changed("WDName,WDPriority", &["0,0,1,A,tier 1 share 80", "0,0,1,B,tier 1 share 70", "0,0,1,C,tactical"])]
fn any_log_gives_valid_rules(#[case] columns: &str, #[case] rows: &[&str]) {
    let log = log(columns, rows);
    assert_eq!(
        rules(&log).workloads().len(),
        1 + if columns.starts_with("WDName") { rows.len() } else { 0 }
    );
}

#[test]
fn a_slot_handed_over_on_two_clocks_does_not_raise_the_limit() {
    let log = log("UserName,DelayTime", &["0,0,20.01,ann,", "0,20,40,ann,20"]);
    let inspection = Inspection::new(&log);
    assert_eq!(inspection.all.peak_concurrency, Some(2));
    assert!(starting_rules(&log, &inspection).contains("\nlimit = 1 "));
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn the_peak_is_the_most_running_in_any_second(runs in prop::collection::vec((0..30_u32, 1..20_u32), 1..40)) {
        let rows: Vec<_> = runs.iter().map(|(from, length)| format!("0,{from},{},ann", from + length)).collect();
        let running = |second| runs.iter().filter(|&&(from, length)| (from..from + length).contains(&second)).count() as u64;
        prop_assert_eq!(Inspection::new(&log("UserName", &rows)).all.peak_concurrency, (0..50).map(running).max());
    }
}

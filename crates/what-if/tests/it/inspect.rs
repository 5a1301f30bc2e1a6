//! Tests the figures of a log.

mod starting_rules;
mod window;

use ampgate_dbql::export::{self, Log};
use ampgate_what_if::inspect::starting_rules::StartingRules;
use ampgate_what_if::inspect::{Bounds, Grouping, Inspection};
use proptest::prelude::*;

/// Reads a log. A row's first three cells are the seconds of its arrival, first step and end.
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
    let inspection = Inspection::new(&busy_morning(), &Default::default());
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
    assert_eq!(reports.mean_delay(), 6.0 / 4.0, "one of its four requests waited 6 s");
    assert_eq!(reports.system_delay_seconds, Some(Bounds { min: 4.0, max: 6.0 }));
}

#[test]
fn what_a_log_lacks_is_never_shown_as_zero() {
    let inspection =
        Inspection::new(&log("UserName,DelayTime", &["0,2,3,ann,2"]), &Default::default());
    assert_eq!((inspection.all.cpu_seconds, inspection.all.system_delay_seconds), (None, None));
    assert_eq!(
        (inspection.grouped_by, inspection.workloads[0].name.as_deref()),
        (Grouping::User, Some("ann"))
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 64,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_peak_is_the_most_running_in_any_second(
        runs in prop::collection::vec((0..30_u32, 1..20_u32), 1..40)
    ) {
        let runs: Vec<_> = runs.into_iter().map(|(from, length)| from..from + length).collect();
        let rows: Vec<_> =
            runs.iter().map(|run| format!("0,{},{},a", run.start, run.end)).collect();
        let running = |second| runs.iter().filter(|run| run.contains(&second)).count() as u64;
        let inspection = Inspection::new(&log("UserName", &rows), &Default::default());
        let peak = inspection.all.peak_concurrency;
        prop_assert_eq!(peak, (0..50).map(running).max());
    }
}

#[test]
fn requests_that_use_no_amp_are_not_in_the_peak() {
    let rows = [
        "0,0,30,etl,Call,0,0",
        "1,1,20,etl,Insert,4,2",
        "2,2,3,etl,Help,0,0",
        "2,2,3,etl,Select,0,0",
    ];
    let log = log("UserName,StatementType,NumOfActiveAMPs,AMPCPUTime", &rows);
    let all = Inspection::new(&log, &Default::default()).all;
    assert_eq!((all.requests, all.peak_concurrency), (4, Some(1)));
}

#[test]
fn a_load_job_counts_once_from_its_first_row_to_its_last() {
    // The rows of job 7 overlap each other. Job 8 runs in its gap, and job 9 waits for one of them.
    let rows = [
        "0,0,5,Loads,FASTLOAD,7,",
        "1,1,5,Loads,FASTLOAD,7,",
        "2,2,5,Loads,FASTLOAD,7,",
        "40,40,50,Loads,FASTLOAD,7,",
        "10,10,20,Loads,FASTLOAD,8,",
        "11,20,30,Loads,FASTLOAD,9,9",
    ];
    let log = log("WDName,AppID,LSN,DelayTime", &rows);
    let inspection = Inspection::new(&log, &Default::default());
    assert_eq!(inspection.all.peak_concurrency, Some(2));
    assert_eq!(StartingRules::new(&log).spec.workloads[0].limit, Some(2.into()));
}

#[test]
fn only_a_whole_verb_keeps_a_request_out_of_the_peak() {
    let verbs = ["Show Table", "HELP", "Caller", "Showé", "Set", "Sélect"];
    let log = log("StatementType", &verbs.map(|verb| format!("0,0,9,{verb}")));
    assert_eq!(Inspection::new(&log, &Default::default()).all.peak_concurrency, Some(4));
}

#[test]
fn without_lsn_a_load_job_is_found_among_plain_rows_that_share_its_user_or_its_band() {
    // Sessions 2 and 3 each hold one slot from their first row to their last, while 4 runs.
    let rows = [
        "0,0,1,1,BTEQ,job=a;",
        "10,10,11,2,FASTLOAD,job=a;",
        "49,49,50,2,FASTLOAD,job=a;",
        "12,12,13,3,BTEQ,UtilityName=TPTLOAD;",
        "47,47,48,3,BTEQ,UtilityName=TPTLOAD;",
        "30,30,31,4,BTEQ,job=a;",
    ];
    let log = log("SessionID,AppID,QueryBand", &rows);
    assert_eq!(Inspection::new(&log, &Default::default()).all.peak_concurrency, Some(3));
}

#[test]
fn a_completed_request_without_a_first_step_still_ran() {
    let inspection =
        Inspection::new(&log("UserName", &["0,0,10,ann", "2,,8,ann"]), &Default::default());
    assert_eq!(inspection.all.peak_concurrency, Some(2));
}

//! `ampgate run` and `ampgate init`: the summary, the folder and the exit status.

use std::fs;
use std::time::Duration;

use ampgate_what_if::folder::{FILES, Folder};
use ampgate_what_if::reader::RunReader;
use ampgate_what_if::summary::TimeSpent;
use rstest::rstest;
use tempfile::tempdir;

use crate::ampgate;
use crate::expect::Ran;

/// Four requests of 10 s pass one at a time, and are answered after 10, 20, 30 and 40 s.
const QUEUE: &str = r#"
system.latency = "0s"
rules.workload = [
  { name = "A", match.user = "*", limit = 1, goal = { response = "30s", percent = 75 } },
]
request = [{ user = "ann", count = 4, steps = [{ cpu = "20s", hold = "5s" }] }]
"#;

fn stderr_of(command: &mut assert_cmd::Command, status: i32) -> String {
    String::from_utf8(command.assert().code(status).get_output().stderr.clone()).unwrap()
}

#[test]
fn the_summary_is_as_arithmetic_says() {
    let ran = Ran::from_text(QUEUE, &["--require-goals"], 0);
    let (summary, tally) = (&ran.summary, &ran.summary.workloads[0]);
    assert_eq!((summary.length.as_secs_f64(), summary.cpu_percent), (40.0, 50.0));
    assert_eq!(
        (tally.completed, tally.delayed, tally.cpu, tally.per_hour, tally.last_end),
        (4, 3, 80.0, 360.0, 40.0)
    );
    assert_eq!(
        (tally.response.mean, tally.response.p50, tally.response.p95, tally.delay.mean),
        (25.0, 20.0, 40.0, 15.0)
    );
    assert_eq!(tally.time, TimeSpent { throttle: 60.0, running: 40.0, ..TimeSpent::default() });
    let awts = summary.awts.as_ref().unwrap();
    assert_eq!(
        (
            awts.most_in_use,
            awts.exhaustion_point,
            awts.time[0].working.as_secs_f64(),
            awts.time[0].blocked.as_secs_f64()
        ),
        (1, 62, 40.0, 0.0)
    );
    assert!(
        ran.stdout.contains("met (75.0%)")
            && ran.stdout.lines().all(|line| line.chars().count() <= 120)
    );
    assert!(ran.stderr.contains("16 AMP tasks") && !ran.stdout.contains("AMP tasks"));
}

#[rstest]
#[case::throttled("limit = 1,", "limit = 1, over_limit = 'reject',")]
#[case::filtered(
    "request =",
    "rules.filter = [{ name = 'F', match = { all_amp = true } }]\nrequest ="
)]
#[case::refused_at_logon(
    "request =",
    "rules.filter = [{ name = 'F', match = { user = ['ann'] } }]\nrequest ="
)]
#[case::out_of_sessions(
    "request =",
    "rules.session_limit = [{ name = 'S', limit = 1 }]\nrequest ="
)]
#[case::aborted(
    "request =",
    "action = [{ at = '1s', abort = 2 }, { at = '1s', abort = 3 }]\nrequest ="
)]
#[case::stalled("limit = 1,", "limit = 0,")]
fn dropping_work_misses_the_goal(#[case] from: &str, #[case] to: &str) {
    let ran = Ran::from_text(&QUEUE.replace(from, to), &["--require-goals"], 1);
    let tally = ran.summary.workload("A").unwrap();
    assert_eq!(
        (tally.requests, tally.response.mean, tally.response.p95),
        (4, f64::INFINITY, f64::INFINITY)
    );
    assert!(
        ran.stderr.contains("A missed its goal") && ran.stdout.contains("never"),
        "{}",
        ran.stdout
    );
}

#[test]
fn a_missed_goal_fails_only_on_request() {
    assert!(Ran::from_text(&QUEUE.replace("75", "76"), &[], 0).stdout.contains("MISSED"));
}

#[test]
fn work_held_back_in_its_session_is_shown_as_postponed() {
    let ran = Ran::from_text(&QUEUE.replace("count = 4", "count = 4, session = 1"), &[], 0);
    assert_eq!((ran.summary.total.response.max, ran.summary.total.postponed), (10.0, 60.0));
    assert!(ran.stdout.contains("Postponed"));
}

#[test]
fn a_stall_says_who_waits_for_whom() {
    let ran = Ran::new("tests/cases/rules-blocker-off-stalls.toml", &[], 1);
    assert!(
        ran.stderr.contains("Request 2 waits for") && ran.stderr.contains("Request 3 waits for"),
        "{}",
        ran.stderr
    );
}

#[test]
fn an_action_that_finds_nothing_is_warned_of() {
    let ran = Ran::from_text(&format!("{QUEUE}action = [{{ at = '15s', release = 1 }}]"), &[], 0);
    assert!(ran.stderr.contains("warning: 1 action found nothing to act on"), "{}", ran.stderr);
}

#[test]
fn the_seed_and_nothing_else_changes_the_files() {
    let files = |flags| {
        let ran = Ran::new("starter", flags, 0);
        let compared =
            FILES.iter().filter(|name| name.ends_with(".csv") || name.ends_with(".json"));
        compared.map(|name| fs::read(ran.folder.path().join(name)).unwrap()).collect::<Vec<_>>()
    };
    let first = files(&["--threads", "1"]);
    assert!(
        first == files(&["--threads", "7"])
            && first == files(&[])
            && first != files(&["--seed", "2"])
    );
}

#[test]
fn json_prints_the_summary_file() {
    let ran = Ran::from_text(QUEUE, &["--json"], 0);
    assert_eq!(ran.stdout, fs::read_to_string(ran.folder.path().join("summary.json")).unwrap());
}

#[test]
fn a_mistake_that_check_would_find_is_warned_of() {
    let ran = Ran::from_text(
        &QUEUE.replace("]\nrequest", "{ name = 'B', match = { user = 'ann' } }]\nrequest"),
        &[],
        0,
    );
    assert!(ran.stderr.contains("warning:") && ran.stderr.contains("`B`"), "{}", ran.stderr);
}

#[test]
fn a_control_character_in_a_name_does_not_reach_the_terminal() {
    let case = fs::read_to_string("tests/cases/rules-blocker-off-stalls.toml").unwrap();
    let ran = Ran::from_text(&case.replace("db.t", r"db.\u001b[2J"), &[], 1);
    assert!(
        ran.stderr.contains(r"db.\u{1b}[2") && !ran.stderr.contains('\u{1b}'),
        "{}",
        ran.stderr
    );
}

#[test]
fn a_name_like_a_formula_stays_text_and_reads_back() {
    let name = "=A1,\"";
    let text =
        QUEUE.replace("\"A\"", &format!("'{name}'")) + "action = [{ at = '1s', release = 4 }]";
    let ran = Ran::from_text(&text, &[], 0);
    for (file, column) in [
        ("dbql.csv", "WDName"),
        ("events.csv", "Rule"),
        ("slots.csv", "Rule"),
        ("limits.csv", "Rule"),
    ] {
        assert!(ran.rows(file).iter().any(|row| row[column] == format!("'{name}")), "{file}");
    }

    let folder = Folder::open(ran.folder.path()).unwrap();
    assert!(
        folder.records().map(Result::unwrap).filter(|r| r.workload_name() == Some(name)).count()
            == 4
    );
    assert!(
        folder
            .limits()
            .map(Result::unwrap)
            .any(|change| &*change.rule == name && change.limit == Some(1))
    );
    let event = folder
        .events()
        .map(Result::unwrap)
        .find(|event| event.kind == ampgate_dbql::EventKind::OverLimit)
        .unwrap();
    assert_eq!(
        (event.at, event.query_id, event.rule.as_deref()),
        (Duration::from_secs(1), Some(4), Some(name))
    );
    let slot = folder.slots().map(Result::unwrap).find(|slot| slot.request == 4).unwrap();
    assert_eq!(
        (&*slot.rule, slot.from, slot.granted),
        (name, Duration::ZERO, Some(Duration::from_secs(1)))
    );
}

#[test]
fn a_cut_log_in_a_folder_is_an_error() {
    let ran = Ran::from_text(QUEUE, &[], 0);
    let log = fs::File::options().write(true).open(ran.folder.path().join("dbql.bin")).unwrap();
    log.set_len(log.metadata().unwrap().len() - 1).unwrap();
    assert!(Folder::open(ran.folder.path()).unwrap().records().last().unwrap().is_err());
}

#[test]
fn a_run_keeps_a_file_that_is_not_its_own() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("dbql.csv"), "an export").unwrap();
    let error = stderr_of(ampgate().args(["run", "blocker", "--out"]).arg(folder.path()), 2);
    assert!(error.contains("dbql.csv would be overwritten"), "{error}");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
    assert_eq!(fs::read(folder.path().join("dbql.csv")).unwrap(), b"an export");
}

#[test]
fn a_log_of_too_many_intervals_is_warned_of_by_its_key() {
    let scenario = "system.log_interval = '1ms'
request = [{ steps = [{ hold = '1000d' }] }]";
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("s.toml"), scenario).unwrap();
    let warning = stderr_of(ampgate().current_dir(&folder).args(["run", "s.toml"]), 0);
    assert!(warning.contains("`log_interval`"), "{warning}");
}

#[test]
fn rules_replace_the_scenarios_own_and_are_pointed_at() {
    let folder = tempdir().unwrap();
    let rules = folder.path().join("other.toml");
    fs::write(&rules, "[[throttle]]\nname = 'Two'\nlimit = 2").unwrap();
    assert_eq!(
        Ran::from_text(QUEUE, &["--rules", rules.to_str().unwrap()], 0).summary.total.delayed,
        2
    );

    for (text, place) in [
        ("[[throttle]]\nname = 'Two'\nlimt = 2", ":3:1"),
        ("\nsettings.reserved_awts = 40", ":2:26"),
    ] {
        fs::write(&rules, text).unwrap();
        let error = stderr_of(ampgate().args(["run", "blocker", "--rules"]).arg(&rules), 2);
        assert!(error.contains(&format!("other.toml{place}")), "{error}");
    }
}

#[rstest]
#[case::with_a_mark(format!("\u{feff}{}", QUEUE.replace('\n', "\r\n")).into_bytes())]
#[case::utf_16(format!("\u{feff}{QUEUE}").encode_utf16().flat_map(u16::to_le_bytes).collect())]
fn a_file_saved_by_windows_runs(#[case] bytes: Vec<u8>) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("s.toml"), bytes).unwrap();
    assert_eq!(
        Ran::new(folder.path().join("s.toml"), &[], 0).summary.length,
        Duration::from_secs(40)
    );
}

#[test]
fn a_misspelled_name_gets_the_nearest() {
    assert!(stderr_of(ampgate().args(["run", "bloker"]), 2).contains("did you mean `blocker`?"));
}

#[test]
fn init_writes_a_starter_that_runs_and_overwrites_nothing() {
    let folder = tempdir().unwrap();
    let run = |arguments: &[&str], status| {
        stderr_of(ampgate().current_dir(&folder).args(arguments), status)
    };
    run(&["init", "trial"], 0);
    run(&["run", "trial/starter.toml", "--require-goals"], 0);
    fs::write(folder.path().join("trial/rules/starter.toml"), "# mine").unwrap();
    fs::remove_file(folder.path().join("trial/starter.toml")).unwrap();
    assert!(run(&["init", "trial"], 2).contains("exists already"));
    assert_eq!(fs::read(folder.path().join("trial/rules/starter.toml")).unwrap(), b"# mine");
}

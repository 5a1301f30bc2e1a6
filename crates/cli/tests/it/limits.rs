//! Running out of memory or disk, and signals in mid-write.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs;
use std::io::Write;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

use rstest::rstest;
use tempfile::tempdir;

use crate::ampgate;

/// Runs the command in `folder` under a `ulimit`, and gives the message with which it exits 2.
fn refusal(folder: &Path, limit: &str, arguments: &str) -> String {
    let script = format!(r#"ulimit {limit}; exec "$0" {arguments}"#);
    let mut shell = assert_cmd::Command::new("sh");
    shell.args(["-c", &script, env!("CARGO_BIN_EXE_ampgate")]).current_dir(folder);
    String::from_utf8_lossy(&shell.assert().code(2).get_output().stderr).into_owned()
}

fn files(folder: &Path) -> BTreeMap<OsString, Vec<u8>> {
    let entries = fs::read_dir(folder).unwrap().map(Result::unwrap);
    entries.map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap())).collect()
}

#[rstest]
#[case::copies("request = [{ count = 50_000_000, steps = [] }]", "not enough memory")]
#[case::stream(
    r#"stream = [{ rate = "99/s", requests = 50_000_000, steps = [] }]"#,
    "not enough memory"
)]
#[case::bands(
    &format!(
        r#"request = [{{ user = "a", users = 100_000, query_band = "{}", steps = [] }}]"#,
        "a=b;".repeat(1000)
    ),
    "`query_band`, pass the limit"
)]
fn more_than_memory_holds_is_refused(#[case] scenario: &str, #[case] message: &str) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("s.toml"), scenario).unwrap();
    assert!(refusal(folder.path(), "-v 2097152", "run s.toml").contains(message));
}

#[rstest]
#[case("run over-limit --out .")]
#[case("export dbql.bin --out events.csv --force")]
fn a_write_that_fails_leaves_the_earlier_files(#[case] arguments: &str) {
    let folder = tempdir().unwrap();
    ampgate().args(["run", "blocker", "--out"]).arg(folder.path()).assert().success();
    let before = files(folder.path());
    assert!(refusal(folder.path(), "-f 1", arguments).contains("cannot write"));
    assert!(files(folder.path()) == before);
}

/// Sends `signal` to an export that is writing `log.csv` in `folder`, and waits for its end.
fn signal_an_export(folder: &Path, signal: i32) {
    let before = files(folder).len();
    let mut export = Command::new(env!("CARGO_BIN_EXE_ampgate"))
        .args(["export", "/dev/stdin", "--out", "log.csv", "--force"])
        .current_dir(folder)
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    // The command gets the log's header and then nothing, so its draft stays open.
    let mut log = export.stdin.take().unwrap();
    log.write_all(b"\x01AMPGLOG").unwrap();
    while files(folder).len() == before && export.try_wait().unwrap().is_none() {
        std::thread::sleep(Duration::from_millis(5));
    }
    Command::new("sh").arg("-c").arg(format!("kill -{signal} {}", export.id())).status().unwrap();
    assert_eq!(export.wait().unwrap().signal(), Some(signal));
}

#[rstest]
fn a_signal_in_mid_write_leaves_no_draft(#[values(2, 15)] signal: i32) {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("log.csv"), "earlier").unwrap();
    let before = files(folder.path());
    signal_an_export(folder.path(), signal);
    assert_eq!(files(folder.path()), before);
}

#[test]
fn the_next_export_removes_the_draft_of_a_killed_one() {
    let (folder, run) = (tempdir().unwrap(), tempdir().unwrap());
    ampgate().args(["run", "blocker", "--out"]).arg(run.path()).assert().success();
    signal_an_export(folder.path(), 9);
    assert_eq!(files(folder.path()).len(), 1);
    let mut export = ampgate();
    export.arg("export").arg(run.path()).args(["--out", "log.csv"]).current_dir(&folder);
    export.assert().success();
    assert!(files(folder.path()).keys().eq(["log.csv"]));
}

#[test]
fn an_init_that_fails_leaves_no_part_of_its_files() {
    let folder = tempdir().unwrap();
    fs::write(folder.path().join("rules"), "in the way of a folder").unwrap();
    let before = files(folder.path());
    ampgate().arg("init").arg(folder.path()).assert().code(2);
    assert_eq!(files(folder.path()), before);
}

/// Detecting the kind of the file must not parse it either.
#[rstest]
fn too_many_tables_are_refused_before_any_is_built(#[values("run", "check")] command: &str) {
    let folder = tempdir().unwrap();
    let text = format!("request = [{}]", "{a.a.a.a.a.a.a.a.a=1},".repeat(250_000));
    fs::write(folder.path().join("s.toml"), text).unwrap();
    let message = refusal(folder.path(), "-v 1000000", &format!("{command} s.toml"));
    assert!(message.contains("tables pass the limit"), "{message}");
}

/// The second folder's summary says how many requests it has, so its records are never read.
#[rstest]
fn folders_that_do_not_fit_in_memory_are_not_compared() {
    let folder = tempdir().unwrap();
    for name in ["a", "b"] {
        ampgate()
            .args(["run", "over-limit", "--out", name])
            .current_dir(&folder)
            .assert()
            .success();
    }
    let path = folder.path().join("b/summary.json");
    let mut summary: serde_json::Value = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
    summary["total"]["requests"] = 5_000_000.into();
    fs::write(path, summary.to_string()).unwrap();
    assert!(refusal(folder.path(), "-v 2097152", "compare a b").contains("not enough memory"));
}

/// The log is 34 MB, and `--scale` keeps every pair of its bands, each of which is parsed.
#[rstest]
fn a_log_that_fits_in_memory_but_whose_replay_does_not_is_refused() {
    let folder = tempdir().unwrap();
    let pairs = String::from_iter((0..500).map(|name| format!("n{name}=1;")));
    let row = |id| format!("{id},2024-01-01 09:00:00,2024-01-01 09:00:01,id={id};{pairs}\n");
    let rows = String::from_iter((0..10_000).map(row));
    let log = format!("QueryID,StartTime,FirstRespTime,QueryBand\n{rows}");
    fs::write(folder.path().join("log.csv"), log).unwrap();
    let error = refusal(folder.path(), "-v 1048576", "replay log.csv --scale 1.1");
    assert!(error.contains("not enough memory for 10000"), "{error}");
}

/// The records of these rows would take more memory than the command may have.
#[rstest]
fn a_log_that_does_not_fit_in_memory_is_refused_while_it_is_read() {
    let folder = tempdir().unwrap();
    let rows = "2024-01-01 09:00:00,2024-01-01 09:00:01\n".repeat(3_000_000);
    fs::write(folder.path().join("log.csv"), format!("StartTime,FirstRespTime\n{rows}")).unwrap();
    let error = refusal(folder.path(), "-v 524288", "inspect log.csv");
    assert!(error.contains("not enough memory for more than"), "{error}");
}

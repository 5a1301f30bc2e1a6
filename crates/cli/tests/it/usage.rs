//! What holds for every command.

use std::process::{Command, Stdio};

use crate::ampgate;

#[test]
fn a_usage_error_exits_2_and_prints_no_result() {
    ampgate().arg("--no-such-flag").assert().code(2).stdout("");
}

#[test]
fn a_usage_error_escapes_the_argument_that_it_quotes() {
    let refusal = ampgate().args(["run", "--seed", "a\u{9b}b"]).assert().code(2);
    assert!(String::from_utf8_lossy(&refusal.get_output().stderr).contains(r"'a\u{9b}b'"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = Command::new(env!("CARGO_BIN_EXE_ampgate"));
    let output = command
        .args(["completions", "bash"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .output()
        .unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), vec![]));
}

//! The `ampgate` command, run as a user runs it.

mod cases;
mod change_request;
mod check;
mod classify;
mod classify_docs;
mod damaged_log;
mod dir;
mod expect;
mod first_use;
mod frozen;
mod goals;
mod import;
mod inspect;
#[cfg(target_os = "linux")]
mod limits;
mod live_log;
mod logs;
mod plans;
mod questions;
mod replay;
mod replicas;
mod report;
mod run;
mod scenario_docs;
mod service;
mod stories;
mod tuning;
mod tutorial;
mod usage;

use assert_cmd::Command;

/// The built command.
fn ampgate() -> Command {
    Command::new(env!("CARGO_BIN_EXE_ampgate"))
}

//! The `ampgate` command, run as a user runs it.

mod check;
mod report;
mod usage;

use assert_cmd::Command;

/// The built command.
fn ampgate() -> Command {
    Command::new(env!("CARGO_BIN_EXE_ampgate"))
}

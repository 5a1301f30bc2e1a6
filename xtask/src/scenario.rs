//! `cargo xtask scenario`.

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use crate::workspace;

const DEFAULT: &str = "day";

/// Run a scenario in a release build; the default is a realistic day
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A name from scenarios/ or a path, then any flags of `ampgate run`; --list gives the names
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, value_name = "NAME | PATH | FLAG")]
    arguments: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> anyhow::Result<ExitCode> {
    let mut command = Command::new(workspace::build_ampgate("quick")?);
    command.arg("run").args(needs_default(&args.arguments).then_some(DEFAULT)).args(args.arguments);
    Ok(command.status()?.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// Returns whether the arguments are only flags and their values.
fn needs_default(arguments: &[OsString]) -> bool {
    let mut arguments = arguments.iter().map(|argument| argument.to_string_lossy());
    while let Some(argument) = arguments.next() {
        match &*argument {
            "--rules" | "--seed" | "--threads" | "--out" => _ = arguments.next(),
            flag if flag.starts_with('-') && flag != "--list" => {}
            _ => return false,
        }
    }
    true
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case("", true)]
    #[case("--seed 2 --json --out=here", true)]
    #[case("--out here blocker", false)]
    #[case("my.toml --json", false)]
    #[case("--list", false)]
    fn the_day_runs_unless_another_is_named(#[case] line: &str, #[case] day: bool) {
        let arguments: Vec<_> = line.split_whitespace().map(Into::into).collect();
        assert_eq!(super::needs_default(&arguments), day);
    }
}

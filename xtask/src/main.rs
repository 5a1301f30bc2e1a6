//! Project tasks, run as `cargo xtask TASK`.

mod bench;
mod dist;
mod scenario;
mod workspace;

use std::process::{Command, ExitCode};

use clap::Parser;

#[derive(Debug, Parser)]
#[command(bin_name = "cargo xtask", about = "Ampgate's project tasks")]
enum Task {
    Scenario(scenario::Args),
    Bench(bench::Args),
    /// Build an archive in target/dist with the command, completions, manual pages and schemas
    Dist,
    /// Run every check that a change must pass
    Ci,
}

fn main() -> anyhow::Result<ExitCode> {
    match Task::parse() {
        Task::Scenario(args) => return scenario::run(args),
        Task::Bench(args) => bench::run(args)?,
        Task::Dist => dist::run()?,
        Task::Ci => workspace::run(&mut Command::new(workspace::root().join(".ci/run")))?,
    }
    Ok(ExitCode::SUCCESS)
}

//! `ampgate schema`.

use crate::status::Status;
use crate::terminal;

/// Print the JSON Schema of a file, for an editor to check and complete it
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The kind of file
    kind: Kind,
}

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Kind {
    Ruleset,
    Scenario,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    terminal::print_json(&match args.kind {
        Kind::Ruleset => schemars::schema_for!(ampgate::ruleset::RulesetSpec),
        Kind::Scenario => ampgate_sim_driver::file::schema(),
    })?;
    Ok(Status::Done)
}

//! `ampgate run`.

use std::path::PathBuf;

use miette::IntoDiagnostic;

use crate::document::{Document, Table};
use crate::finish::{Flags, Results};
use crate::input::{TextFile, built_in};
use crate::status::Status;

/// Simulate a scenario, and show who waited and which goals were met
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// A scenario file, or a built-in name from --list
    #[arg(required_unless_present = "list")]
    scenario: Option<PathBuf>,
    /// List the built-in scenarios
    #[arg(long, exclusive = true)]
    list: bool,
    /// The ruleset to use [default: the scenario's]
    #[arg(long, value_name = "FILE")]
    rules: Option<PathBuf>,
    /// The seed of the random draws [default: the scenario's]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    flags: Flags,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let Some(argument) = &args.scenario else { return list() };
    let file = TextFile::open(argument)?;
    let rules = args.rules.as_deref().map(TextFile::read).transpose()?;
    let loaded = file.scenario(rules, args.seed)?;
    let scenario = &loaded.scenario;

    let finish = args.flags.begin(&loaded.paths())?;
    let (summary, run) = finish.summarize(scenario).into_diagnostic()?;
    finish.end(&Results {
        title: &loaded.files[0].path.file_stem().unwrap_or_default().to_string_lossy(),
        scenario,
        run: run.as_ref(),
        summary: &summary,
        extra_json: (),
        appendix: None,
    })
}

fn list() -> miette::Result<Status> {
    let table = Table::new(built_in::scenarios())
        .text("Scenario", |(name, _)| name)
        .text("What it shows", |(_, story)| story);
    Document::new(Vec::new(), vec![table.into()], Vec::new()).print()?;
    Ok(Status::Done)
}

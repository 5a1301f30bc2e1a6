//! `ampgate init`.

use std::path::PathBuf;

use ampgate_sim_driver::file::Overrides;
use miette::bail;

use crate::input::{ScenarioFile, built_in};
use crate::output::{self, Draft};
use crate::status::Status;
use crate::terminal;

/// Write a commented scenario and ruleset to start from
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The folder to write them to [default: this one]
    dir: Option<PathBuf>,
    /// The built-in scenario to copy; `ampgate run --list` names them
    #[arg(long, value_name = "NAME", default_value = "starter")]
    from: String,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let scenario = ScenarioFile::built_in(&args.from)?;
    let (_, mut files) = scenario.compile(&Overrides::default())?;
    files.dedup();
    let dir = args.dir.unwrap_or_default();
    if let Some(taken) =
        files.iter().map(|file| dir.join(file)).find(|path| path.symlink_metadata().is_ok())
    {
        bail!(
            help = "name another folder, as in `ampgate init trial`",
            "{} exists already",
            taken.display()
        );
    }
    // Half a set would not run and would block the next try, so all are committed together.
    let mut drafts = Vec::new();
    for file in &files {
        let path = dir.join(file);
        output::create_folder(path.parent().unwrap_or(&dir))?;
        drafts.push(Draft::write(&path, |out| out.write_all(built_in::read(file)?.as_bytes()))?);
    }
    Draft::commit(drafts)?;
    files.iter().try_for_each(|file| terminal::print(dir.join(file).display()))?;
    let path = dir.join(&scenario.document.path);
    terminal::note(format_args!("Next: ampgate run {} --out results", path.display()));
    Ok(Status::Done)
}

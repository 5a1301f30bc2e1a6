//! `ampgate init`.

use std::fs;
use std::path::PathBuf;

use ampgate_sim_driver::file::Overrides;
use miette::{IntoDiagnostic, WrapErr, bail};

use crate::input::{ScenarioFile, built_in};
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
    for (index, file) in files.iter().enumerate() {
        let path = dir.join(file);
        let write = || {
            fs::create_dir_all(path.parent().unwrap_or(&dir))?;
            ampgate_dbql::write_whole(&path, |out| out.write_all(built_in::read(file)?.as_bytes()))
        };
        // Half a set would not run, and would stand in the way of the next try.
        let undo =
            |_: &_| files[..index].iter().for_each(|file| _ = fs::remove_file(dir.join(file)));
        write()
            .inspect_err(undo)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot write {}", path.display()))?;
    }
    files.iter().try_for_each(|file| terminal::print(dir.join(file).display()))?;
    let path = dir.join(&scenario.document.path);
    terminal::note(format_args!("Next: ampgate run {} --out results", path.display()));
    Ok(Status::Done)
}

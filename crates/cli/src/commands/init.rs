//! `ampgate init`.

use std::path::PathBuf;

use miette::bail;

use crate::input::TextFile;
use crate::output::{self, Draft};
use crate::status::Status;
use crate::terminal;

/// Write a commented scenario and ruleset to start from
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The folder to write them to [default: the current folder]
    dir: Option<PathBuf>,
    /// The built-in scenario to copy; `ampgate run --list` names them
    #[arg(long, value_name = "NAME", default_value = "starter")]
    from: String,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let files = TextFile::built_in(&args.from)?.scenario(None, None)?.files;
    let dir = args.dir.unwrap_or_default();
    let paths: Vec<_> = files.iter().map(|file| dir.join(&file.path)).collect();
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        let help = "name another folder, as in `ampgate init trial`";
        bail!(help = help, "{} exists already", taken.display());
    }
    // Half a set would not run and would block the next try, so all are committed together.
    let mut drafts = Vec::new();
    for (file, path) in files.iter().zip(&paths) {
        output::create_folder(path.parent().unwrap_or(&dir))?;
        drafts.push(Draft::write(path, |out| out.write_all(file.text.as_bytes()))?);
    }
    Draft::commit(drafts)?;
    for path in &paths {
        terminal::print(path.display())?;
    }
    terminal::note(format_args!("Next: ampgate run {} --out results", paths[0].display()));
    Ok(Status::Done)
}

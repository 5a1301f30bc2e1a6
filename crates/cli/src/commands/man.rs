//! `ampgate man`.

use std::path::PathBuf;

use clap::CommandFactory;
use miette::{IntoDiagnostic, WrapErr};

use crate::Cli;
use crate::status::Status;

/// Write the manual pages, for those who package the command
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The folder to write them to
    dir: PathBuf,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let mut command = Cli::command().disable_help_subcommand(true);
    command.build();
    let shown = command.get_subcommands().filter(|command| !command.is_hide_set());
    let mut pages = shown.chain([&command]).cloned().map(clap_mangen::Man::new);
    let written = std::fs::create_dir_all(&args.dir).and_then(|()| {
        pages.try_for_each(|page| {
            ampgate_dbql::write_whole(&args.dir.join(page.get_filename()), |out| page.render(out))
        })
    });
    written
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot write to {}", args.dir.display()))?;
    Ok(Status::Done)
}

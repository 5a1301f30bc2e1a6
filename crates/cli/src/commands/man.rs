//! `ampgate man`.

use std::path::PathBuf;

use clap::CommandFactory;

use crate::status::Status;
use crate::{Cli, output};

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
    output::create_folder(&args.dir)?;
    for page in shown.chain([&command]).cloned().map(clap_mangen::Man::new) {
        output::write_file(&args.dir.join(page.get_filename()), |out| page.render(out))?;
    }
    Ok(Status::Done)
}

//! `ampgate completions`.

use clap::CommandFactory;

use crate::status::Status;
use crate::{Cli, terminal};

/// Print a shell's completion script
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The shell that the script is for
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: Args) -> miette::Result<Status> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "ampgate", &mut script);
    terminal::stream(|out| out.write_all(&script))?;
    Ok(Status::Done)
}

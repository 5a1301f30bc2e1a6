//! The subcommands. Each module has its `Args` and a `run` that takes them.

mod completions;

use crate::status::Status;

#[derive(Debug, clap::Subcommand)]
pub(crate) enum Command {
    Completions(completions::Args),
}

impl Command {
    pub(crate) fn run(self) -> miette::Result<Status> {
        match self {
            Self::Completions(args) => completions::run(args),
        }
    }
}

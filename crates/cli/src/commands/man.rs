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
    let written = std::fs::create_dir_all(&args.dir)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &args.dir));
    written
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot write to {}", args.dir.display()))?;
    Ok(Status::Done)
}

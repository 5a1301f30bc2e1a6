//! Times `ampgate` beside the same model on NeXosim and on SimPy, and beside itself on one thread.

mod model;
mod nexosim_peer;
mod processor;
mod programs;
mod rows;
mod timing;

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::{Parser, Subcommand, ValueEnum};

use crate::rows::{Bench, Row};

/// Times whole processes side by side, and fails if their answers differ. A ratio is their time
/// over ours.
#[derive(Parser)]
#[command(args_conflicts_with_subcommands = true)]
struct Args {
    /// The comparisons to make [default: all]
    rows: Vec<Row>,
    /// How often to run each side; the median counts
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Time this program, in place of a fresh release build
    #[arg(long, value_name = "FILE")]
    ampgate: Option<PathBuf>,
    #[command(subcommand)]
    peer: Option<RunPeer>,
}

#[derive(Subcommand)]
enum RunPeer {
    /// Run one scenario on NeXosim and print its answer
    Nexosim { scenario: PathBuf, threads: usize },
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(RunPeer::Nexosim { scenario, threads }) = args.peer {
        let answer = nexosim_peer::simulate(programs::model(&scenario)?, threads)
            .map_err(|error| anyhow!("{error}"))?;
        println!("{}", serde_json::to_string(&answer)?);
        return Ok(());
    }
    let bench =
        Bench::new(args.ampgate.map_or_else(programs::build_ampgate, Ok)?, args.runs.get())?;
    let rows = if args.rows.is_empty() { Row::value_variants() } else { &args.rows };
    rows::print_heading();
    rows.iter().try_for_each(|&row| bench.run(row))
}

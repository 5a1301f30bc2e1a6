//! Times `ampgate` as a whole process on each case, at a usual size and at ten times that.

mod case;
mod folder;
mod growth;
mod import;
mod logs;
mod measure;
mod replay;
mod table;

use std::num::NonZeroUsize;
use std::path::{self, Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use clap::{Parser, Subcommand, ValueEnum};

use crate::case::Case;
use crate::folder::Folder;
use crate::measure::Build;
use crate::table::Row;

/// Times each command on inputs of two sizes, and fails if a command does not do its work.
#[derive(Parser)]
#[command(bin_name = "cargo xtask bench commands", args_conflicts_with_subcommands = true)]
struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// Run only the cases whose name contains this text
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    only: String,
    /// Multiply every size: 0.1 makes a smoke run
    #[arg(long, value_name = "FACTOR", default_value_t = 1.0)]
    scale: f64,
    /// How often to run each command; the median counts
    #[arg(long, default_value = "3")]
    runs: NonZeroUsize,
    /// Time this program, in place of a fresh release build
    #[arg(long, value_name = "FILE")]
    ampgate: Option<PathBuf>,
    /// Also time this other build on the same inputs. The ratio is its time over ours
    #[arg(long, value_name = "FILE")]
    against: Option<PathBuf>,
    /// Stop the other build when one command has taken this long
    #[arg(long, value_name = "SECONDS", default_value_t = 120, requires = "against")]
    time_limit: u64,
    /// Leave the inputs, and the last output for each size, in the temporary folder
    #[arg(long)]
    keep: bool,
    #[command(subcommand)]
    internal: Option<Internal>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Part {
    /// The replay of a million requests on 1,008 AMPs
    Replay,
    /// Every command that reads a log or a run, on one day and on ten
    Logs,
    /// Long queues, large rulesets and overload
    Growth,
    /// The import of a ruleset with a thousand workloads
    Import,
}

#[derive(Subcommand)]
enum Internal {
    #[command(hide = true)]
    Measure(measure::Args),
}

fn main() -> Result<()> {
    let args = Args::parse();
    if let Some(Internal::Measure(args)) = &args.internal {
        return measure::serve(args);
    }
    let ours = build("ours", &args.ampgate.map_or_else(compile, Ok)?, None)?;
    let other =
        args.against.map(|path| build("other", &path, Some(args.time_limit))).transpose()?;
    let root = tempfile::Builder::new().disable_cleanup(args.keep).tempdir()?;
    if args.keep {
        eprintln!("The files are in {}.", root.path().display());
    }
    let parts = if args.parts.is_empty() { Part::value_variants() } else { &args.parts };
    let cases = parts.iter().flat_map(|part| part.cases());
    let cases = Vec::from_iter(cases.filter(|case| case.name.contains(&args.only)));
    ensure!(!cases.is_empty(), "no case has `{}` in its name", args.only);

    table::print_heading(other.is_some());
    let mut failures = 0;
    for case in cases {
        let usual = ((case.size as f64 * args.scale) as usize).max(1);
        match time(case, usual, args.runs, root.path(), &ours, other.as_ref()) {
            Ok(row) => row.print(),
            Err(error) => {
                eprintln!("{}: {error:#}", case.name);
                failures += 1;
            }
        }
    }
    ensure!(failures == 0, "{failures} of the cases failed");
    Ok(())
}

/// Runs a case at the `usual` size and at ten times that. Only the other build may fail.
fn time<'a>(
    case: &'a Case,
    usual: usize,
    runs: NonZeroUsize,
    root: &Path,
    ours: &Build,
    other: Option<&Build>,
) -> Result<Row<'a>> {
    let mut row = Row::new(case);
    for size in [usual, 10 * usual] {
        let folder = Folder::new(root, case.input.name, size, ours)?;
        row.count = (case.input.write)(&folder, size)?;
        let median = |build| {
            let all = (0..runs.get()).map(|_| case.run(build, &folder, row.count));
            let mut all = all.collect::<Result<Vec<_>>>()?;
            all.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
            Ok(all.swap_remove(all.len() / 2))
        };
        row.ours.push(median(ours).context(format!("at size {size}"))?);
        row.theirs.extend(other.map(median));
    }
    if let Some(Err(error)) = row.theirs.last() {
        let reason = error.to_string();
        eprintln!("The other build: {}", reason.trim().lines().next().unwrap_or_default());
    }
    Ok(row)
}

impl Part {
    fn cases(self) -> &'static [Case] {
        match self {
            Self::Replay => replay::CASES,
            Self::Logs => logs::CASES,
            Self::Growth => growth::CASES,
            Self::Import => import::CASES,
        }
    }
}

fn build(name: &'static str, program: &Path, time_limit: Option<u64>) -> Result<Build> {
    ensure!(program.is_file(), "there is no file {}", program.display());
    Ok(Build { name, program: path::absolute(program)?, time_limit })
}

/// Builds `ampgate` for release, and returns its path.
fn compile() -> Result<PathBuf> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
    let build = ["build", "--release", "--package=ampgate-cli", "--target-dir=target"];
    let status = Command::new(env!("CARGO")).args(build).current_dir(&root).status()?;
    ensure!(status.success(), "cannot build ampgate");
    Ok(root.join("target/release/ampgate"))
}

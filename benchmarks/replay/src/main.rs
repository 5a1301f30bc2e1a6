//! Times `ampgate replay --out` on a million requests, and on a tenth of them.

mod log;

use std::env;
use std::fs::File;
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::Parser;
use nix::sys::resource::{UsageWho, getrusage};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// Times the replay of a log of 1,008 AMPs, and of a tenth of it.
#[derive(Parser)]
struct Args {
    /// The number of requests in the larger log
    #[arg(long, default_value_t = 1_000_000)]
    requests: usize,
    /// Time this program, in place of a fresh release build
    #[arg(long, value_name = "FILE")]
    ampgate: Option<PathBuf>,
    /// Only print the larger log
    #[arg(long)]
    print_log: bool,
}

fn main() -> Result<()> {
    let args = Args::parse();
    if args.print_log {
        return Ok(log::write(&mut BufWriter::new(io::stdout().lock()), args.requests)?);
    }
    let Some(ampgate) = args.ampgate else { return build_and_start_again() };
    println!("{:>10} {:>9} {:>9}", "requests", "seconds", "peak MiB");
    // The smaller log goes first, as the peak memory is that of the largest child so far.
    let tenth = replay(&ampgate, args.requests / 10)?;
    let whole = replay(&ampgate, args.requests)?;
    println!("ten times the requests: {:.1} times the time", whole / tenth);
    Ok(())
}

/// Builds the command and starts a new process for the timing, because this process would count the
/// compiler's memory among its children's.
fn build_and_start_again() -> Result<()> {
    let root = Path::new(PACKAGE).join("../..");
    let build = ["build", "--release", "--package=ampgate-cli", "--target-dir=target"];
    ensure!(
        Command::new(env!("CARGO")).args(build).current_dir(&root).status()?.success(),
        "cannot build ampgate"
    );
    let mut again = Command::new(env::current_exe()?);
    again.args(env::args_os().skip(1)).arg("--ampgate").arg(root.join("target/release/ampgate"));
    ensure!(again.status()?.success(), "the benchmark failed");
    Ok(())
}

/// Prints a row of the table, and returns the seconds that the replay took.
fn replay(ampgate: &Path, requests: usize) -> Result<f64> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("log.csv");
    log::write(&mut BufWriter::new(File::create(&path)?), requests)?;

    let mut command = Command::new(ampgate);
    command.arg("replay").arg(path).arg("--json").arg("--out").arg(folder.path().join("out"));
    for name in ["rules", "system"] {
        command.arg(format!("--{name}")).arg(format!("{PACKAGE}/{name}.toml"));
    }
    let start = Instant::now();
    let output = command.output().with_context(|| format!("cannot start {command:?}"))?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(
        output.status.success(),
        "{command:?} failed:\n{}",
        String::from_utf8_lossy(&output.stderr)
    );
    let summary: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    ensure!(
        summary["total"]["completed"] == requests,
        "not every request completed: {}",
        summary["total"]
    );

    let unit = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    println!(
        "{requests:>10} {seconds:>9.2} {:>9}",
        getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / unit
    );
    Ok(seconds)
}

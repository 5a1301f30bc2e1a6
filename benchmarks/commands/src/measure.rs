//! Measures the time and the peak memory of one command.
//!
//! The system gives only the highest peak among all of a process's children, and a child's peak
//! starts at its parent's. Each command is therefore started by a fresh copy of this program.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::{Duration, Instant};
use std::{env, fmt};

use anyhow::{Result, bail, ensure};
use nix::sys::resource::{UsageWho, getrusage};
use wait_timeout::ChildExt;

/// The file that takes the command's standard output.
const PRINTED: &str = "printed.json";

/// A build of `ampgate`.
pub struct Build {
    /// The name of the folder that holds the runs which it makes as inputs.
    pub name: &'static str,
    pub program: PathBuf,
    /// The seconds after which a command is stopped.
    pub time_limit: Option<u64>,
}

/// What one command took.
pub struct Usage {
    pub seconds: f64,
    pub peak_mib: u64,
}

/// The error of a command that was stopped after this many seconds.
#[derive(Debug)]
pub struct TimedOut(u64);

impl fmt::Display for TimedOut {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "over {} s", self.0)
    }
}

/// The arguments of the fresh copy.
#[derive(clap::Args)]
pub struct Args {
    program: PathBuf,
    arguments: String,
    time_limit: Option<u64>,
}

/// Runs a command that must succeed, and returns what it took and what it printed.
pub fn run(build: &Build, arguments: &str, folder: &Path) -> Result<(Usage, String)> {
    let Build { program, time_limit, .. } = build;
    let mut copy = Command::new(env::current_exe()?);
    copy.arg("measure").arg(program).arg(arguments).args(time_limit.map(|it| it.to_string()));
    let output = copy.current_dir(folder).output()?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim_end());
    let Some((seconds, peak_mib)) = serde_json::from_slice(&output.stdout)? else {
        bail!(TimedOut(time_limit.unwrap_or_default()));
    };
    Ok((Usage { seconds, peak_mib }, fs::read_to_string(folder.join(PRINTED))?))
}

/// Does the work of the fresh copy. It prints the seconds and the MiB, or null at the time limit.
pub fn serve(Args { program, arguments, time_limit }: &Args) -> Result<()> {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).stdout(File::create(PRINTED)?);
    let start = Instant::now();
    let mut child = command.spawn()?;
    if let Some(seconds) = *time_limit
        && child.wait_timeout(Duration::from_secs(seconds))?.is_none()
    {
        child.kill()?;
        child.wait()?;
        println!("null");
        return Ok(());
    }
    let status = child.wait()?;
    let seconds = start.elapsed().as_secs_f64();
    ensure!(status.success(), "`ampgate {arguments}` ended with {status}");
    let unit = if cfg!(target_os = "macos") { 1 << 20 } else { 1 << 10 };
    println!("[{seconds}, {}]", getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() / unit);
    Ok(())
}

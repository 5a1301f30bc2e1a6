//! `cargo xtask bench`.

use std::ffi::OsString;
use std::process::Command;

use clap::ValueEnum;

use crate::workspace;

/// Time Ampgate beside its peers, which only this task compiles
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The benchmark to run [default: all]
    benchmark: Option<Benchmark>,
    /// The benchmark's own arguments; `-- --help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, requires = "benchmark")]
    arguments: Vec<OsString>,
}

/// Each benchmark is in the folder of its name under `benchmarks/`.
#[derive(Debug, Clone, Copy, ValueEnum)]
enum Benchmark {
    /// The simulation, beside NeXosim and SimPy
    Simulation,
    /// The live manager, beside tokio's semaphores and globset
    Admission,
    /// Shared limits, beside a semaphore in Redis; needs redis-server
    Sharing,
    /// `inspect`, beside DuckDB
    Inspect,
    /// Each command, on inputs of two sizes
    Commands,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let chosen = args.benchmark.as_ref().map_or(Benchmark::value_variants(), std::slice::from_ref);
    for benchmark in chosen {
        let mut command = match benchmark {
            Benchmark::Simulation => package("simulation"),
            Benchmark::Admission => package("admission"),
            Benchmark::Sharing => package("sharing"),
            Benchmark::Inspect => script("inspect")?,
            Benchmark::Commands => package("commands"),
        };
        workspace::run(command.args(&args.arguments))?;
    }
    Ok(())
}

/// Prepares a benchmark that is a package of the benchmarks' own workspace.
fn package(name: &str) -> Command {
    let mut cargo = workspace::cargo();
    cargo.args(["run", "--release", "--manifest-path=benchmarks/Cargo.toml"]);
    cargo.args(["--package", name, "--"]);
    cargo
}

/// Prepares a benchmark in Python, and installs its requirements under `benchmarks/target`.
fn script(name: &str) -> anyhow::Result<Command> {
    let benchmarks = workspace::root().join("benchmarks");
    let folder = benchmarks.join(name);
    let environment = benchmarks.join("target/python");
    let python = || Command::new(environment.join("bin/python"));
    workspace::run(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
    let install =
        ["-m", "pip", "install", "--quiet", "--disable-pip-version-check", "--requirement"];
    workspace::run(python().args(install).arg(folder.join("requirements.txt")))?;
    let mut command = python();
    command.arg(folder.join("bench.py")).arg("--ampgate").arg(workspace::build_ampgate("release")?);
    Ok(command)
}

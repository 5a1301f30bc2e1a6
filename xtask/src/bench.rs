//! `cargo xtask bench`.

use std::ffi::OsString;

use clap::ValueEnum;

use crate::workspace;

/// Time Ampgate beside its peers, which only this task compiles
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// Which benchmark [default: all]
    benchmark: Option<Benchmark>,
    /// The benchmark's own arguments; `-- --help` lists them
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, requires = "benchmark")]
    arguments: Vec<OsString>,
}

/// Each is the package of that name under `benchmarks/`.
#[derive(Debug, Clone, Copy, ValueEnum)]
enum Benchmark {
    /// The simulation, beside NeXosim and SimPy
    Simulation,
    /// The live manager, beside tokio's semaphores and globset
    Admission,
}

pub(crate) fn run(args: Args) -> anyhow::Result<()> {
    let chosen = args.benchmark.as_ref().map_or(Benchmark::value_variants(), std::slice::from_ref);
    for package in chosen.iter().filter_map(Benchmark::to_possible_value) {
        let mut cargo = workspace::cargo();
        cargo.args(["run", "--release", "--manifest-path=benchmarks/Cargo.toml", "--package"]);
        workspace::run(cargo.args([package.get_name(), "--"]).args(&args.arguments))?;
    }
    Ok(())
}

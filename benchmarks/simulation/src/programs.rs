//! The three simulators, as commands.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::model::Model;
use crate::timing::{output, race};

const PACKAGE: &str = env!("CARGO_MANIFEST_DIR");

/// A simulator to compare with.
#[derive(Clone, Copy)]
pub enum Peer {
    Nexosim { threads: usize },
    Simpy,
}

impl Peer {
    /// Picks NeXosim on one thread or on two, whichever runs `sample` sooner.
    pub fn fastest_nexosim(sample: &Path) -> Result<Self> {
        let [one, two] = [1, 2].map(|threads| Self::Nexosim { threads });
        let [on_one, on_two] = race([one.command(sample)?, two.command(sample)?], 1)?;
        Ok(if on_two.seconds < on_one.seconds { two } else { one })
    }

    pub fn name(self) -> String {
        match self {
            Self::Nexosim { threads: 1 } => "NeXosim, 1 thread".into(),
            Self::Nexosim { threads } => format!("NeXosim, {threads} threads"),
            Self::Simpy => "SimPy".into(),
        }
    }

    /// The command that runs `scenario` and prints an [`Answer`](crate::model::Answer).
    pub fn command(self, scenario: &Path) -> Result<Command> {
        let mut command;
        match self {
            Self::Nexosim { threads } => {
                command = Command::new(env::current_exe()?);
                command.arg("nexosim").arg(scenario).arg(threads.to_string());
            }
            Self::Simpy => {
                command = Command::new(python()?);
                command.arg("-O").arg(Path::new(PACKAGE).join("simpy/peer.py"));
                command.arg(serde_json::to_string(&model(scenario)?)?);
            }
        }
        Ok(command)
    }
}

pub fn model(scenario: &Path) -> Result<Model> {
    toml::from_str(&fs::read_to_string(scenario)?)
        .with_context(|| format!("no peer can run {}", scenario.display()))
}

/// The path of one of the benchmark's scenarios.
pub fn scenario(name: &str) -> PathBuf {
    Path::new(PACKAGE).join(format!("scenarios/{name}.toml"))
}

/// The path of one of the project's own scenarios.
pub fn built_in(name: &str) -> PathBuf {
    Path::new(PACKAGE).join(format!("../../scenarios/{name}.toml"))
}

/// Builds `ampgate` for release, and gives its path.
pub fn build_ampgate() -> Result<PathBuf> {
    let root = Path::new(PACKAGE).join("../..");
    let mut build = Command::new(env!("CARGO"));
    build
        .args(["build", "--release", "--package", "ampgate-cli", "--target-dir", "target"])
        .current_dir(&root);
    ensure!(build.status()?.success(), "cannot build ampgate");
    Ok(root.join("target/release/ampgate"))
}

/// Returns a Python that has SimPy, in an environment under `target`.
fn python() -> Result<PathBuf> {
    let environment = Path::new(PACKAGE).join("../target/python");
    let python = environment.join("bin/python");
    if output(Command::new(&python).args(["-c", "import simpy"])).is_err() {
        output(Command::new("python3").args(["-m", "venv"]).arg(&environment))?;
        let requirements = Path::new(PACKAGE).join("simpy/requirements.txt");
        output(
            Command::new(&python).args(["-m", "pip", "install", "--requirement"]).arg(requirements),
        )?;
    }
    Ok(python)
}

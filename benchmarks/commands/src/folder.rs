//! The folder in which an input is made.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::measure::{self, Build};

/// The folder of one input at one size.
pub struct Folder<'a> {
    pub path: PathBuf,
    pub size: usize,
    /// The build that is being timed.
    pub ours: &'a Build,
}

impl<'a> Folder<'a> {
    pub fn new(root: &Path, input: &str, size: usize, ours: &'a Build) -> Result<Self> {
        let path = root.join(format!("{input}-{size}"));
        fs::create_dir_all(&path)?;
        Ok(Self { path, size, ours })
    }

    pub fn read(&self, name: &str) -> Result<String> {
        Ok(fs::read_to_string(self.path.join(name))?)
    }

    pub fn save(&self, name: &str, text: &str) -> Result<()> {
        Ok(fs::write(self.path.join(name), text)?)
    }

    /// Writes a large file, unless an earlier case has.
    pub fn write_once(
        &self,
        name: &str,
        write: impl FnOnce(&mut BufWriter<File>) -> Result<()>,
    ) -> Result<()> {
        let path = self.path.join(name);
        if !path.exists() {
            let mut out = BufWriter::new(File::create(path)?);
            write(&mut out)?;
            out.flush()?;
        }
        Ok(())
    }

    /// Has a build simulate `scenario.toml` under the ruleset of this name, unless it has for an
    /// earlier case. Returns the name of the run's folder.
    pub fn simulate_once(&self, build: &Build, rules: &str) -> Result<String> {
        let run = format!("{}/{rules}", build.name);
        if !self.path.join(&run).exists() {
            let arguments = format!("run scenario.toml --rules {rules}.toml --out {run}");
            measure::run(build, &arguments, &self.path)?;
        }
        Ok(run)
    }
}

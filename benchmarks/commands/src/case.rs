//! What a case is, and how it is run and checked.

use std::fs;

use anyhow::{Result, ensure};
use serde_json::Value;

use crate::folder::Folder;
use crate::measure::{self, Build, Usage};

/// One command on one input.
pub struct Case {
    pub name: &'static str,
    /// The usual size, which is passed to the input's `write`.
    pub size: usize,
    pub input: Input,
    /// The arguments, separated by spaces. Whatever the command writes must be named `out`.
    ///
    /// `run:NAME` stands for the folder of a run of `scenario.toml` under `NAME.toml`. Each build
    /// makes its own, since one may not read another's binary log.
    pub arguments: &'static str,
    pub checks: &'static [Check],
}

/// Some files that can be made at any size.
pub struct Input {
    /// What the input has many of.
    pub unit: &'static str,
    /// The name of its folder. Cases with the same name and size share their files.
    pub name: &'static str,
    /// Writes the files at a size, and returns the count of the unit.
    pub write: fn(&Folder, usize) -> Result<usize>,
}

/// Evidence that a command did its work. Each text is a pointer into the JSON that it printed.
///
/// An input below the usual size may be too small to fill a queue or to miss a goal, so `Any` is
/// not checked there.
pub enum Check {
    /// The value is the input's count.
    All(&'static str),
    /// The value is this number.
    Is(&'static str, u64),
    /// There is a value, and it is not null or zero.
    Any(&'static str),
    /// The file `out` has a line for each of the input's count, after this many lines of heading.
    Lines(usize),
}

impl Case {
    /// Runs a build in a folder that has the input, and fails unless it did the work.
    pub fn run(&self, build: &Build, folder: &Folder, count: usize) -> Result<Usage> {
        let words = self.arguments.split_whitespace().map(|word| match word.strip_prefix("run:") {
            Some(rules) => folder.simulate_once(build, rules),
            None => Ok(word.into()),
        });
        let arguments = words.collect::<Result<Vec<_>>>()?.join(" ");
        let out = folder.path.join("out");
        if out.exists() {
            if out.is_dir() { fs::remove_dir_all(&out) } else { fs::remove_file(&out) }?;
        }
        let (usage, printed) = measure::run(build, &arguments, &folder.path)?;
        let json: Value = serde_json::from_str(&printed).unwrap_or_default();
        let at = |pointer| json.pointer(pointer).unwrap_or(&Value::Null);
        for check in self.checks {
            match *check {
                Check::All(key) => ensure!(at(key) == count, "{key} is {}, not {count}", at(key)),
                Check::Is(key, n) => ensure!(at(key) == n, "{key} is {}, not {n}", at(key)),
                Check::Any(_) if folder.size < self.size => {}
                Check::Any(key) => ensure!(!at(key).is_null() && at(key) != 0, "{key} is empty"),
                Check::Lines(heading) => {
                    let lines = fs::read_to_string(&out)?.lines().count();
                    ensure!(lines == heading + count, "{count} records took {lines} lines");
                }
            }
        }
        Ok(usage)
    }
}

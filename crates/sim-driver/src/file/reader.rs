//! Reads the files that a scenario names, and keeps track of which file an error is in.

use std::collections::HashMap;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ampgate::file::PlainOr;
use ampgate::ruleset::RulesetSpec;
use ampgate::{ConfigError, Ruleset};
use ampgate_classify::Plan;

use super::plan::load_plan;
use crate::model::System;
use crate::model::check::Checked;

/// The size of the largest scenario, ruleset or plan.
pub const MAX_FILE_BYTES: u64 = 16_000_000;

/// The most tables in a scenario. Parsing takes a few kilobytes for each, however short it is.
const MAX_TABLES: usize = 600_000;

/// A ruleset's path, relative to the scenario, or the ruleset itself.
pub(super) type Rules = PlainOr<String, RulesetSpec>;

/// Reads a text file that is in UTF-8, or in UTF-16 with a byte order mark.
///
/// # Errors
/// Fails if the file cannot be read, is larger than [`MAX_FILE_BYTES`], or has another encoding.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        let megabytes = MAX_FILE_BYTES / 1_000_000;
        return Err(io::Error::other(format!("it is over the limit of {megabytes} MB")));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let good = text.lines().take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER));
        let line = good.count() + 1;
        return Err(io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8")));
    }
    Ok(text.into_owned())
}

/// Checks, without parsing it, that a TOML text is small enough to parse.
///
/// # Errors
/// Fails if the text has more tables than can be expected to fit in memory.
pub fn check_size(text: &str) -> Result<(), ConfigError> {
    let Some(extra) = ampgate::file::table_past(MAX_TABLES, text) else { return Ok(()) };
    let message = format!("`request`, `steps` and the other tables pass the limit of {MAX_TABLES}");
    let help = "write requests that are alike once, with `count` or as a stream, or use a log";
    Err(ConfigError::new(message).at(extra).with_help(help))
}

/// An error in a scenario, or in a file that the scenario names.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub struct FileError {
    /// The file that has the error.
    pub path: PathBuf,
    /// The file's text, to which the error's span refers.
    pub text: String,
    /// What is wrong.
    pub cause: Box<ConfigError>,
}

impl FileError {
    pub(super) fn new(path: &Path, text: &str, error: ConfigError) -> Self {
        Self { path: path.to_owned(), text: text.to_owned(), cause: Box::new(error.locate(text)) }
    }
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause.line(&self.text) {
            Some(line) => write!(f, "{}:{line}: {}", self.path.display(), self.cause),
            None => write!(f, "{}: {}", self.path.display(), self.cause),
        }
    }
}

/// Returns the path of a file that `scenario` names. A name with backslashes works on any system.
pub fn beside(scenario: &Path, name: &str) -> PathBuf {
    scenario.parent().unwrap_or(Path::new("")).join(name.replace('\\', "/"))
}

/// Fetches the files that a scenario names, and reads each only once.
pub(super) struct Reader<'a> {
    scenario: &'a Path,
    read: &'a dyn Fn(&Path) -> io::Result<String>,
    rulesets: HashMap<String, Arc<Ruleset>>,
    plans: HashMap<String, Plan>,
    /// The error that stopped the compilation, if it is in a named file and not in the scenario.
    pub failure: Option<FileError>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(scenario: &'a Path, read: &'a dyn Fn(&Path) -> io::Result<String>) -> Self {
        Self { scenario, read, rulesets: HashMap::new(), plans: HashMap::new(), failure: None }
    }

    fn parse<T>(&mut self, name: &str, parse: impl FnOnce(&str) -> Checked<T>) -> Checked<T> {
        let path = beside(self.scenario, name);
        let text = (self.read)(&path).map_err(|error| {
            ConfigError::new(format!("cannot read {}: {error}", path.display()))
        })?;
        parse(&text)
            .inspect_err(|error| self.failure = Some(FileError::new(&path, &text, error.clone())))
    }

    pub(super) fn plan(&mut self, name: &str) -> Checked<&Plan> {
        if !self.plans.contains_key(name) {
            let plan = self.parse(name, load_plan)?;
            self.plans.insert(name.to_owned(), plan);
        }
        Ok(&self.plans[name])
    }

    /// Compiles a ruleset, and checks that `system` has the AWTs that it reserves.
    pub(super) fn ruleset(&mut self, rules: Rules, system: &System) -> Checked<Arc<Ruleset>> {
        let fit = |rules: Ruleset| rules.awt_limits(system.awts_per_amp).map(|_| Arc::new(rules));
        let name = match rules {
            PlainOr::Table(spec) => return fit(Ruleset::compile(spec)?),
            PlainOr::Plain(name) => name,
        };
        if let Some(known) = self.rulesets.get(&name) {
            return Ok(Arc::clone(known));
        }
        let rules = self.parse(&name, |text| fit(Ruleset::from_toml(text)?))?;
        self.rulesets.insert(name, Arc::clone(&rules));
        Ok(rules)
    }
}

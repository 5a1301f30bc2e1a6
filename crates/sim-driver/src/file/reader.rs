//! Files: their text, the others that they name, and which of them a mistake is in.

use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ampgate::file::{PlainOr, Span};
use ampgate::{ConfigError, Ruleset};
use foldhash::HashMap;

use super::Rules;
use crate::model::System;

/// The largest scenario, ruleset or plan.
pub const MAX_FILE_BYTES: u64 = 16_000_000;

/// The most tables in a scenario. While it is parsed each takes a few kilobytes, however briefly it is written.
const MAX_TABLES: usize = 600_000;

/// Reads a text file: UTF-8, or UTF-16 by its mark.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!(
            "it is over the limit of {} MB",
            MAX_FILE_BYTES / 1_000_000
        )));
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(text.into_owned()),
        (text, _, true) => {
            let line = 1 + text
                .lines()
                .take_while(|line| !line.contains(char::REPLACEMENT_CHARACTER))
                .count();
            Err(io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8")))
        }
    }
}

/// Refuses more tables than memory can be expected to hold, before any is built.
pub fn check_size(text: &str) -> Result<(), ConfigError> {
    let Some(extra) = ampgate::file::table_past(MAX_TABLES, text) else { return Ok(()) };
    let message = format!("`request`, `steps` and the other tables pass the limit of {MAX_TABLES}");
    let help = "write requests that are alike once, with `count` or as a stream, or replay them from a log";
    Err(ConfigError::new(message).at(extra).with_help(help))
}

/// A mistake in a scenario, or in a file that it names.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub struct FileError {
    /// The file that has the mistake.
    pub path: PathBuf,
    /// Its content, to which the mistake's span refers.
    pub text: String,
    /// What is wrong.
    pub cause: Box<ConfigError>,
}

impl FileError {
    pub(super) fn new(path: &Path, text: &str, error: ConfigError) -> Self {
        Self { path: path.to_owned(), text: text.to_owned(), cause: Box::new(error) }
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

/// Where a mistake is.
pub(super) enum Fault {
    Here(ConfigError),
    Elsewhere(FileError),
}

impl From<ConfigError> for Fault {
    fn from(error: ConfigError) -> Self {
        Self::Here(error)
    }
}

/// The path of a file that `scenario` names. One written on Windows works anywhere.
pub(super) fn beside(scenario: &Path, name: &str) -> PathBuf {
    scenario.parent().unwrap_or(Path::new("")).join(name.replace('\\', "/"))
}

/// Fetches the files that a scenario names.
pub(super) struct Reader<'a> {
    scenario: &'a Path,
    read: &'a dyn Fn(&Path) -> io::Result<String>,
    /// By file name, since a scenario may activate the same one many times.
    rulesets: RefCell<HashMap<String, Arc<Ruleset>>>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(scenario: &'a Path, read: &'a dyn Fn(&Path) -> io::Result<String>) -> Self {
        Self { scenario, read, rulesets: RefCell::default() }
    }

    /// Parses the file whose `name` stands at `span`.
    pub(super) fn parse<T>(
        &self,
        name: &str,
        span: Span,
        parse: impl FnOnce(&str) -> Result<T, ConfigError>,
    ) -> Result<T, Fault> {
        let path = beside(self.scenario, name);
        let unreadable =
            |error| ConfigError::new(format!("cannot read {}: {error}", path.display())).at(span);
        let text = (self.read)(&path).map_err(unreadable)?;
        parse(&text).map_err(|error| Fault::Elsewhere(FileError::new(&path, &text, error)))
    }

    /// A ruleset that `system` can run.
    pub(super) fn ruleset(&self, rules: Rules, system: &System) -> Result<Arc<Ruleset>, Fault> {
        let span = rules.span();
        let fit = |rules: Ruleset| rules.awt_limits(system.awts_per_amp).map(|_| Arc::new(rules));
        match rules.value {
            PlainOr::Plain(name) => match self.rulesets.borrow_mut().entry(name) {
                Entry::Occupied(known) => Ok(known.get().clone()),
                Entry::Vacant(new) => {
                    let rules =
                        self.parse(new.key(), span, |text| fit(Ruleset::from_toml(text)?))?;
                    Ok(new.insert(rules).clone())
                }
            },
            PlainOr::Table(inline) => Ok(fit(inline.compile()?)?),
        }
    }
}

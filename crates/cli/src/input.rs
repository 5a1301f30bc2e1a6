//! What commands read: rulesets, systems and scenarios here, and logs in [`reading`] and [`replaying`].

pub(crate) mod built_in;
mod kind;
mod located;
pub(crate) mod reading;
pub(crate) mod replaying;
mod rules_argument;
pub(crate) mod subject;

use std::cell::RefCell;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::words::counted;
use ampgate::{ConfigError, Ruleset};
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::file::{self, Overrides};
use ampgate_sim_driver::model::System;
use miette::{IntoDiagnostic, WrapErr};

pub(crate) use kind::Kind;
pub(crate) use located::Located;
pub(crate) use rules_argument::RulesArgument;

/// A text file and where it came from.
#[derive(Debug, Clone)]
pub(crate) struct Document {
    pub(crate) path: PathBuf,
    pub(crate) text: String,
}

impl Document {
    pub(crate) fn read(path: &Path) -> miette::Result<Self> {
        let texts = [Kind::Ruleset, Kind::Scenario, Kind::System];
        Self::read_with(path, file::read_text).map_err(|error| {
            Kind::mistaken(path, "a ruleset, a scenario or a system", &texts).unwrap_or(error)
        })
    }

    fn read_with(path: &Path, read: fn(&Path) -> io::Result<String>) -> miette::Result<Self> {
        let text = read(path)
            .into_diagnostic()
            .wrap_err_with(|| format!("cannot read {}", path.display()))?;
        Ok(Self { path: path.to_owned(), text })
    }

    /// An error that shows the line of a mistake in this file.
    pub(crate) fn error(&self, error: ConfigError) -> miette::Report {
        Located::of(&self.path, &self.text, error).into()
    }

    /// As [`Self::error`], unless the file is clearly of none of the `fitting` kinds.
    pub(crate) fn error_as(
        &self,
        wanted: &str,
        fitting: &[Kind],
        error: ConfigError,
    ) -> miette::Report {
        Kind::mistaken(&self.path, wanted, fitting).unwrap_or_else(|| self.error(error))
    }

    /// Compiles it as a system.
    pub(crate) fn system(&self) -> miette::Result<System> {
        file::load_system(&self.text)
            .map_err(|error| self.error_as("a system", &[Kind::System, Kind::Scenario], error))
    }

    /// Compiles it as a ruleset.
    pub(crate) fn ruleset(&self) -> miette::Result<Arc<Ruleset>> {
        Ruleset::from_toml(&self.text)
            .map(Arc::new)
            .map_err(|error| self.error_as("a ruleset", &[Kind::Ruleset], error))
    }
}

/// An error for a mistake that is in no file.
pub(crate) fn error(ConfigError { message, help, .. }: ConfigError) -> miette::Report {
    miette::MietteDiagnostic { help, ..miette::MietteDiagnostic::new(message) }.into()
}

/// What a report calls its input: the first file, and how many more there are.
pub(crate) fn title(paths: &[PathBuf]) -> String {
    let first = paths[0].file_name().unwrap_or_default().to_string_lossy();
    match paths.len() as u64 - 1 {
        0 => first.into_owned(),
        more => format!("{first} and {}", counted(more, "more file")),
    }
}

/// Reads a `--rules` file.
pub(crate) fn rules(path: &Path) -> miette::Result<Arc<Ruleset>> {
    Document::read(path)?.ruleset()
}

/// Reads a `--system` file.
pub(crate) fn system(path: &Path) -> miette::Result<System> {
    Document::read(path)?.system()
}

/// A scenario's file, on disk or built in.
#[derive(Debug, Clone)]
pub(crate) struct ScenarioFile {
    pub(crate) document: Document,
    pub(crate) is_built_in: bool,
}

impl ScenarioFile {
    /// Whether an argument names a built-in scenario. A file of that name comes first.
    pub(crate) fn names_built_in(argument: &Path) -> bool {
        (argument.is_dir() || !argument.exists())
            && built_in::path(&argument.to_string_lossy()).is_some()
    }

    /// Opens a path, or a built-in scenario by its name.
    pub(crate) fn open(argument: &Path) -> miette::Result<Self> {
        let is_bare_name = argument.extension().is_none() && argument.components().count() == 1;
        if Self::names_built_in(argument) || (is_bare_name && !argument.exists()) {
            return Self::built_in(&argument.to_string_lossy());
        }
        Ok(Self { document: Document::read(argument)?, is_built_in: false })
    }

    pub(crate) fn built_in(name: &str) -> miette::Result<Self> {
        let Some(path) = built_in::path(name) else {
            let unknown =
                ConfigError::unknown("scenario", name, built_in::scenarios().map(|(name, _)| name));
            return Err(error(unknown));
        };
        Ok(Self { document: Document::read_with(&path, built_in::read)?, is_built_in: true })
    }

    /// Reads the files that it names.
    pub(crate) fn reader(&self) -> fn(&Path) -> io::Result<String> {
        if self.is_built_in { built_in::read } else { file::read_text }
    }

    /// The file of its ruleset, unless its rules are written in it or it has none.
    pub(crate) fn rules_file(&self) -> miette::Result<Option<Document>> {
        let path = file::rules_path(&self.document.path, &self.document.text);
        path.map(|path| Document::read_with(&path, self.reader())).transpose()
    }

    /// As [`Self::compile`], with `--rules` and `--seed`. A reserve that the system cannot hold is shown in `rules`.
    pub(crate) fn compile_under(
        &self,
        rules: Option<&Document>,
        seed: Option<u64>,
    ) -> miette::Result<(Scenario, Vec<PathBuf>)> {
        let overrides = Overrides { rules: rules.map(Document::ruleset).transpose()?, seed };
        let (scenario, mut paths) = self.compile(&overrides)?;
        if let Some(rules) = rules {
            scenario
                .rules
                .awt_limits(scenario.system.awts_per_amp)
                .map_err(|error| rules.error(error))?;
            paths.push(rules.path.clone());
        }
        Ok((scenario, paths))
    }

    /// The scenario, and the paths of all the files that it was made from.
    pub(crate) fn compile(
        &self,
        overrides: &Overrides,
    ) -> miette::Result<(Scenario, Vec<PathBuf>)> {
        let Document { path, text } = &self.document;
        let paths = RefCell::new(vec![path.clone()]);
        let read = |path: &Path| {
            paths.borrow_mut().push(path.to_owned());
            self.reader()(path)
        };
        let scenario = file::load(path, text, &read, overrides).map_err(|error| {
            Kind::mistaken(path, "a scenario", &[Kind::Scenario])
                .unwrap_or_else(|| Located::from(error).into())
        })?;
        Ok((scenario, paths.into_inner()))
    }
}

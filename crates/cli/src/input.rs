//! What commands read.
//!
//! [`Input::open`] tells a text file from a log, for an argument that may be either. A [`TextFile`]
//! is read once and compiled as a ruleset, a system or a scenario. [`reading`] reads logs.

pub(crate) mod built_in;
mod file;
mod kind;
mod located;
pub(crate) mod notes;
pub(crate) mod reading;
pub(crate) mod replaying;
mod rules_argument;
pub(crate) mod subject;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_sim_driver::model::System;

pub(crate) use file::{Input, TextFile};
pub(crate) use kind::has_extension;
pub(crate) use located::{error, located};
pub(crate) use rules_argument::RulesArgument;

use crate::words::counted;

/// Returns what a report calls its input: the first file, and how many more there are.
pub(crate) fn title(paths: &[PathBuf]) -> String {
    let first = paths[0].file_name().unwrap_or_default().to_string_lossy();
    match paths.len() as u64 - 1 {
        0 => first.into_owned(),
        more => format!("{first} and {}", counted(more, "more file")),
    }
}

pub(crate) fn rules(path: &Path) -> miette::Result<Arc<Ruleset>> {
    TextFile::read(path)?.ruleset()
}

pub(crate) fn system(path: &Path) -> miette::Result<System> {
    TextFile::read(path)?.system()
}

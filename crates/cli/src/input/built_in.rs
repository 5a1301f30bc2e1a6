//! The scenarios that come with the command.

use std::io;
use std::path::{Path, PathBuf};

/// The path and the text of each file in `scenarios/`. Files in subfolders are rulesets and plans.
const FILES: &[(&str, &str)] = include!(concat!(env!("OUT_DIR"), "/built_in.rs"));

/// Returns each scenario's name, and the first line of its opening comment.
pub(crate) fn scenarios() -> impl Iterator<Item = (&'static str, &'static str)> {
    let at_top = FILES.iter().filter(|(path, _)| Path::new(path).components().count() == 1);
    at_top.filter_map(|(path, text)| {
        Some((path.strip_suffix(".toml")?, text.lines().next()?.trim_start_matches(['#', ' '])))
    })
}

/// Returns the path at which [`read`] finds the scenario with this name.
pub(crate) fn path(name: &str) -> Option<PathBuf> {
    let (name, _) = scenarios().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(format!("{name}.toml").into())
}

pub(crate) fn read(path: &Path) -> io::Result<String> {
    let found = FILES.iter().find(|(known, _)| Path::new(known) == path);
    found.map(|&(_, text)| text.to_owned()).ok_or_else(|| io::ErrorKind::NotFound.into())
}

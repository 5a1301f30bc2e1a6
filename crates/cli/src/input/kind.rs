//! Says what a file is when it was given in the place of another kind.

use std::collections::BTreeMap;
use std::path::Path;

use ampgate::RulesetFile;
use ampgate_sim_driver::file;
use ampgate_what_if::folder;
use miette::{Report, miette};
use serde::de::IgnoredAny;

use super::ScenarioFile;

const LOG_EXTENSIONS: [&str; 5] = ["csv", "tsv", "xlsx", "gz", "bin"];

/// What a path on the command line can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Ruleset,
    Scenario,
    System,
    Log,
    Results,
}

impl Kind {
    /// For a `path` that failed to open as `wanted`. If it is clearly of a kind that does not fit there, the error
    /// says where that kind goes.
    pub(crate) fn mistaken(path: &Path, wanted: &str, fitting: &[Self]) -> Option<Report> {
        let (found, place) = Self::of(path).filter(|kind| !fitting.contains(kind))?.words();
        Some(miette!(help = place, "{} is {found}, not {wanted}", path.display()))
    }

    fn of(path: &Path) -> Option<Self> {
        let has =
            |extension| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(extension));
        if ScenarioFile::names_built_in(path) && !path.exists() {
            Some(Self::Scenario)
        } else if path.join(folder::DBQL_BINARY).is_file() {
            Some(Self::Results)
        } else if !path.is_file() {
            None
        } else if has("toml") {
            Self::of_toml(&file::read_text(path).ok()?)
        } else {
            LOG_EXTENSIONS.into_iter().any(has).then_some(Self::Log)
        }
    }

    fn of_toml(text: &str) -> Option<Self> {
        file::check_size(text).ok()?;
        let keys: BTreeMap<String, IgnoredAny> = ampgate::file::parse(text).ok()?;
        if keys.contains_key("request") || keys.contains_key("stream") {
            Some(Self::Scenario)
        } else if keys.keys().eq(["system"]) {
            Some(Self::System)
        } else {
            let is_ruleset = !keys.is_empty() && ampgate::file::parse::<RulesetFile>(text).is_ok();
            is_ruleset.then_some(Self::Ruleset)
        }
    }

    /// Its name, and where it goes.
    fn words(self) -> (&'static str, &'static str) {
        match self {
            Self::Ruleset => (
                "a ruleset",
                "give it after --rules, as in `ampgate replay LOG --rules FILE` or `ampgate run SCENARIO --rules FILE`",
            ),
            Self::Scenario => ("a scenario", "`ampgate run` simulates one"),
            Self::System => ("a system", "give it after --system"),
            Self::Log => (
                "a query log",
                "`ampgate replay LOG` simulates one, and `ampgate inspect LOG --write-rules FILE` makes a ruleset from it",
            ),
            Self::Results => (
                "the output of a run",
                "open its report.html, or give it to `ampgate explain`, `compare` or `replay`",
            ),
        }
    }
}

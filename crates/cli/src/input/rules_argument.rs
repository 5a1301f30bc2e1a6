//! An argument that may name a ruleset, or a scenario that has one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::file::Overrides;
use miette::bail;
use serde::de::IgnoredAny;

use super::{Document, Kind, ScenarioFile};

/// Every scenario has one of these keys, and no ruleset does.
const SCENARIO_KEYS: [&str; 3] = ["rules", "request", "stream"];

#[derive(Debug)]
pub(crate) struct RulesArgument {
    pub(crate) rules: Arc<Ruleset>,
    /// The text that the rules' spans point into.
    pub(crate) document: Document,
    pub(crate) scenario: Option<Scenario>,
}

impl RulesArgument {
    /// Opens the argument, or `--rules`, or a scenario under `--rules`. `None` if neither is given.
    pub(crate) fn open_with(
        argument: Option<&Path>,
        rules: Option<&Path>,
    ) -> miette::Result<Option<Self>> {
        let opened = argument.map(Self::open).transpose()?;
        let Some(path) = rules else { return Ok(opened) };
        let scenario = match opened {
            Some(Self { scenario: None, .. }) => bail!("give the ruleset once"),
            opened => opened.and_then(|opened| opened.scenario),
        };
        let document = Document::read(path)?;
        Ok(Some(Self { rules: document.ruleset()?, document, scenario }))
    }

    fn open(argument: &Path) -> miette::Result<Self> {
        let file = ScenarioFile::open(argument)?;
        ampgate_sim_driver::file::check_size(&file.document.text)
            .map_err(|error| file.document.error(error))?;
        let keys: BTreeMap<String, IgnoredAny> = ampgate::file::parse(&file.document.text)
            .map_err(|error| {
                file.document.error_as("a ruleset", &[Kind::Ruleset, Kind::Scenario], error)
            })?;
        if !SCENARIO_KEYS.iter().any(|&key| keys.contains_key(key)) {
            let rules = file.document.ruleset()?;
            return Ok(Self { rules, document: file.document, scenario: None });
        }
        let (scenario, _) = file.compile(&Overrides::default())?;
        let document = file.rules_file()?.unwrap_or(file.document);
        Ok(Self { rules: scenario.rules.clone(), document, scenario: Some(scenario) })
    }
}

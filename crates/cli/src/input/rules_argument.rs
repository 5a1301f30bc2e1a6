//! An argument that may name a ruleset, or a scenario that has one.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::file::Overrides;
use serde::de::IgnoredAny;

use super::{Document, ScenarioFile};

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
    pub(crate) fn open(argument: &Path) -> miette::Result<Self> {
        let file = ScenarioFile::open(argument)?;
        let keys: BTreeMap<String, IgnoredAny> = ampgate::file::parse(&file.document.text)
            .map_err(|mistake| file.document.error(mistake))?;
        if !SCENARIO_KEYS.iter().any(|&key| keys.contains_key(key)) {
            let rules = file.document.ruleset()?;
            return Ok(Self { rules, document: file.document, scenario: None });
        }
        let (scenario, _) = file.compile(&Overrides::default())?;
        let document = file.rules_file()?.unwrap_or(file.document);
        Ok(Self { rules: scenario.rules.clone(), document, scenario: Some(scenario) })
    }
}

//! An argument that may name a ruleset, or a scenario that has one.

use std::path::Path;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_sim_driver::Scenario;
use miette::bail;

use super::file::TextFile;

/// A ruleset, and the scenario that it is for, if one was given.
#[derive(Debug)]
pub(crate) struct RulesArgument {
    pub(crate) rules: Arc<Ruleset>,
    /// The file in which the rules are written, which may be the scenario's.
    pub(crate) file: TextFile,
    pub(crate) scenario: Option<Scenario>,
}

impl RulesArgument {
    /// Compiles a ruleset or scenario given as the `argument`, and a ruleset given after `--rules`,
    /// which replaces a scenario's own. Returns `None` if neither is given.
    pub(crate) fn new(
        argument: Option<TextFile>,
        rules: Option<&Path>,
    ) -> miette::Result<Option<Self>> {
        let opened = argument.map(Self::from_file).transpose()?;
        let Some(path) = rules else { return Ok(opened) };
        let scenario = match opened {
            Some(Self { scenario: None, .. }) => bail!("give the ruleset once"),
            opened => opened.and_then(|opened| opened.scenario),
        };
        let file = TextFile::read(path)?;
        Ok(Some(Self { rules: file.ruleset()?, file, scenario }))
    }

    fn from_file(file: TextFile) -> miette::Result<Self> {
        if !file.is_scenario()? {
            return Ok(Self { rules: file.ruleset()?, file, scenario: None });
        }
        let loaded = file.scenario(None, None)?;
        let file = loaded.rules_file().unwrap_or(&loaded.files[0]).clone();
        Ok(Self { rules: loaded.scenario.rules.clone(), file, scenario: Some(loaded.scenario) })
    }
}

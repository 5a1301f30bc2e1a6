//! A log as a scenario under one ruleset.

use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::System;

use super::caveat::Caveat;
use super::chains::Chains;
use crate::compare::is_notable;
use crate::scale::{ScaleError, scale};
use crate::summary::{Summary, Tally};

/// A log's requests under one ruleset, ready to simulate.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Replayed {
    /// The scenario to simulate. It stays valid when its limits or its node count are changed.
    pub scenario: Scenario,
    /// What the log shows for the requests that each of the ruleset's workloads takes.
    pub logged: Vec<Tally>,
    /// How many requests kept their logged workload because the log lacks what the rules test.
    pub kept_logged_workload: u64,
    /// The guesses and omissions that the scenario's results rest on.
    pub caveats: Vec<Caveat>,
}

impl Replayed {
    /// Moves the requests to other hardware. They get the same fraction of its cores as they got
    /// of the logged system's, unless `system` gives a fraction below 1.
    pub fn move_to(&mut self, mut system: System) {
        if system.usable_cpu >= 1.0 {
            system.usable_cpu = self.scenario.system.usable_cpu;
        }
        self.scenario.system = system;
    }

    /// Multiplies the load by `factor`, and adds a caveat that says so.
    ///
    /// # Errors
    ///
    /// Fails as [`scale`] does.
    pub fn scale(&mut self, factor: f64) -> Result<(), ScaleError> {
        if factor != 1.0 {
            let logged = self.scenario.requests.len() as u64;
            self.scenario = scale(&self.scenario, factor)?;
            let requests = self.scenario.requests.len() as u64;
            self.caveats.push(Caveat::Scaled { factor, requests, logged });
        }
        Ok(())
    }

    /// Adds the caveats that only a run of the scenario can show, given its summary and its chains.
    pub fn add_caveats_of_run(&mut self, summary: &Summary, chains: Chains) {
        let is_scaled = self.caveats.iter().any(|caveat| matches!(caveat, Caveat::Scaled { .. }));
        let is_matched = |logged: &Tally| {
            let predicted = summary.workload(&logged.name);
            predicted.is_some_and(|own| !is_notable(logged.completed_mean, own.completed_mean))
        };
        if !is_scaled && self.logged.iter().all(is_matched) {
            self.caveats.push(Caveat::MatchesLog);
        }
        if chains.requests > 0 {
            self.caveats.push(Caveat::Chained(chains));
        }
    }
}

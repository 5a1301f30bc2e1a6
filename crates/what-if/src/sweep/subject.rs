//! The scenario that a sweep or a search varies, and the assumptions behind it.

use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Command, Randomness};
use ampgate_sim_driver::{Scenario, SimError};

use super::error::SweepError;
use super::limits;
use super::rules_text::RulesText;
use super::setting::{Axis, Setting, Value, label};
use crate::{replay, scale};

/// The scenario that a sweep or a search varies.
#[derive(Debug, Clone)]
pub struct Subject {
    /// The scenario, which comes from a file or from a log.
    pub scenario: Scenario,
    /// The text of `scenario.rules`. No simulation reads it: it is for [`Self::rewrite`].
    pub rules: RulesText,
    /// The assumptions behind any result. A replayed log must have a [`Caveat::Replayed`].
    pub caveats: Vec<Caveat>,
}

/// An assumption behind the figures of a sweep or a search.
#[derive(Debug, Clone, PartialEq)]
pub enum Caveat {
    /// The work is a replayed log, under these assumptions. Other seeds replay the same day, so by
    /// default a sweep runs on one seed, and a search is tested on held-out hours.
    Replayed(Vec<replay::Caveat>),
    /// The scenario activates another ruleset at this time, and that one is not varied.
    LaterRuleset(Duration),
    /// Several seeds were run, but nothing in the work is drawn at random.
    NothingDrawn,
    /// Several seeds of a log were run. They differ only in the AMPs on which requests run.
    OnlyAmpsDrawn,
    /// A sentence of the caller's own, or one that was stored with a shard.
    Note(String),
}

impl Subject {
    /// Returns the text of the rules with `settings` written into it.
    ///
    /// # Errors
    /// Fails if a setting names no rule or state, or if the new text would not give exactly the
    /// ruleset that is simulated for these settings.
    pub fn rewrite(&self, settings: &[(&Setting, Value)]) -> Result<String, SweepError> {
        self.rules.with(limits::change(&self.scenario.rules, settings)?.spec())
    }

    /// Returns the scenario's seed and those after it.
    pub(crate) fn seeds(&self) -> impl Iterator<Item = u64> + use<> {
        std::iter::successors(Some(self.scenario.seed), |seed| Some(seed.wrapping_add(1)))
    }

    /// Says why other seeds would bring no other work. This is `None` for a random scenario.
    pub(crate) fn same_work_on_every_seed(&self, axes: &[Axis]) -> Option<Caveat> {
        // A step that needs all AMPs of a small system may have a choice on a larger one.
        let nodes = axes.iter().filter(|axis| axis.setting == Setting::Nodes);
        let most = nodes.flat_map(|axis| &axis.values).map(|value| value.number() as u32).max();
        let mut largest = self.scenario.clone();
        largest.system.nodes = most.unwrap_or(largest.system.nodes);
        let is_log = self.caveats.iter().any(|caveat| matches!(caveat, Caveat::Replayed(_)));
        match largest.randomness() {
            Randomness::None => Some(Caveat::NothingDrawn),
            Randomness::Placement if is_log => Some(Caveat::OnlyAmpsDrawn),
            Randomness::Placement | Randomness::Demand => None,
        }
    }

    /// Returns the present value of each axis's setting. It refuses unknown and repeated names.
    pub(crate) fn present_values(&self, axes: &[Axis]) -> Result<Vec<Value>, SweepError> {
        let Scenario { rules, system, .. } = &self.scenario;
        let mut seen = foldhash::HashSet::default();
        let present = |Axis { setting, .. }: &Axis| {
            let name = ampgate_classify::fold(&setting.to_string()).to_string();
            if !seen.insert((std::mem::discriminant(setting), name)) {
                return Err(SweepError::NamedTwice(setting.clone()));
            }
            Ok(match setting {
                Setting::Limit { rule, state } => {
                    let limit = rules.spec().limit(rule, state.as_deref())?;
                    // The state's name is checked only if its limit changes.
                    limits::change(rules, &[(setting, Value::Count(u32::from(limit != Some(1))))])?;
                    limit.map_or(Value::Unlimited, Value::Count)
                }
                Setting::Reserve => Value::Count(rules.settings().reserved_awts.into()),
                Setting::Nodes => Value::Count(system.nodes),
                Setting::Scale => Value::Factor(1.0),
            })
        };
        axes.iter().map(present).collect()
    }

    /// Returns the caveats of a result that varies `axes`.
    pub(crate) fn caveats_for(&self, axes: &[Axis]) -> Vec<Caveat> {
        let mut caveats = self.caveats.clone();
        if axes.iter().any(|axis| axis.setting.is_rule()) {
            let actions = self.scenario.actions.iter();
            let activations = actions.filter(|it| matches!(it.command, Command::Activate(_)));
            caveats.extend(activations.map(|action| action.at).min().map(Caveat::LaterRuleset));
        }
        caveats
    }

    /// Calls `simulate` with the scenario of one configuration, and names that in any error.
    pub(crate) fn run<T>(
        &self,
        settings: &[(&Setting, Value)],
        seed: u64,
        simulate: impl FnOnce(&Scenario) -> Result<T, SimError>,
    ) -> Result<T, SweepError> {
        let result = self.configure(settings, seed).and_then(|scenario| Ok(simulate(&scenario)?));
        result.map_err(|error| match error {
            SweepError::Simulation(SimError::Cancelled) => SweepError::Cancelled,
            _ => SweepError::Configuration(label(settings.iter().copied()), Box::new(error)),
        })
    }

    fn configure(&self, settings: &[(&Setting, Value)], seed: u64) -> Result<Scenario, SweepError> {
        let mut scenario = Scenario { seed, ..self.scenario.clone() };
        if settings.iter().any(|(setting, _)| setting.is_rule()) {
            scenario.rules = Arc::new(limits::change(&scenario.rules, settings)?);
        }
        for setting in settings {
            match *setting {
                (Setting::Nodes, Value::Count(nodes)) => scenario.system.nodes = nodes,
                (Setting::Scale, Value::Factor(by)) => scenario = scale::scale(&scenario, by)?,
                _ => {}
            }
        }
        Ok(scenario)
    }
}

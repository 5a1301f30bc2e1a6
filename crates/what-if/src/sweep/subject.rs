//! The scenario that a sweep or a search varies.

use std::sync::Arc;

use ampgate::ConfigError;
use ampgate_sim_driver::model::{Amount, Arrivals, Command, Job};
use ampgate_sim_driver::{Options, Run, Scenario, simulate};

use super::setting::label;
use super::{Axis, RulesText, Setting, Value};
use crate::{scale, words};

/// A scenario, with the text from which its rules came.
#[derive(Debug, Clone)]
pub struct Subject {
    /// From a scenario file or from a log.
    pub scenario: Scenario,
    /// The text of `scenario.rules`. It is read only to vary a limit or the reserve.
    pub rules: RulesText,
    /// What any result rests on, as sentences: a replay's guesses.
    pub caveats: Vec<String>,
}

impl Subject {
    /// Whether another seed gives other arrivals or other amounts of work.
    pub(crate) fn is_random(&self) -> bool {
        let is_drawn = |amount: Amount| !matches!(amount, Amount::Fixed(_));
        let draws = |job: &Arc<Job>| {
            let mut steps = job.stages.iter().flat_map(|stage| &stage.steps);
            steps.any(|step| [step.cpu, step.io, step.fixed_time].into_iter().any(is_drawn))
        };
        let in_streams = self.scenario.streams.iter().any(|stream| match stream.arrivals {
            Arrivals::Poisson { .. } => true,
            Arrivals::Sessions { think, .. } => is_drawn(think) || stream.jobs.iter().any(draws),
        });
        in_streams || self.scenario.requests.iter().any(|request| draws(&request.job))
    }

    /// The scenario's seed and those after it.
    pub(crate) fn seed(&self, index: usize) -> u64 {
        self.scenario.seed.wrapping_add(index as u64)
    }

    /// What a setting is before any change.
    pub(crate) fn present(&self, setting: &Setting) -> Result<Value, ConfigError> {
        Ok(match (self.rules.present(setting)?, setting) {
            (Some(value), _) => value,
            (None, Setting::Nodes) => Value::Count(self.scenario.system.nodes),
            (None, _) => Value::Factor(1.0),
        })
    }

    /// Refuses unknown names and a setting named twice, before anything is simulated.
    pub(crate) fn check(&self, axes: &[Axis]) -> Result<(), ConfigError> {
        let key = |setting: &Setting| {
            (
                std::mem::discriminant(setting),
                ampgate_classify::fold(&setting.to_string()).to_string(),
            )
        };
        for (index, Axis { setting, .. }) in axes.iter().enumerate() {
            if axes[..index].iter().any(|earlier| key(&earlier.setting) == key(setting)) {
                return Err(ConfigError::new(format!("`{setting}` is named twice"))
                    .with_help("list its values once, like 2,4,8"));
            }
            if let Setting::Limit { .. } = setting {
                // A state's name reaches the text only with a value that differs from the present one.
                let other =
                    Value::Count(if self.present(setting)? == Value::Count(1) { 2 } else { 1 });
                self.rules.compile(&[(setting, other)])?;
            }
        }
        Ok(())
    }

    /// The caveats of a result that varies `axes`.
    pub(crate) fn caveats_for(&self, axes: &[Axis]) -> Vec<String> {
        let varies_rules = axes.iter().any(|axis| axis.setting.is_rule());
        let activations = self
            .scenario
            .actions
            .iter()
            .filter(|action| matches!(action.command, Command::Activate(_)));
        let replaced =
            activations.map(|action| action.at).min().filter(|_| varies_rules).map(|at| {
                format!(
                    "The scenario activates another ruleset after {}. That one is left as it is.",
                    words::duration(at)
                )
            });
        self.caveats.iter().cloned().chain(replaced).collect()
    }

    /// One simulation, on one thread, with `settings` changed.
    pub(crate) fn run(
        &self,
        settings: &[(&Setting, Value)],
        seed: u64,
    ) -> Result<(Scenario, Run), ConfigError> {
        let at_fault = |error: &dyn std::fmt::Display| {
            ConfigError::new(format!("with {}: {error}", label(settings.iter().copied())))
        };
        let mut scenario = Scenario { seed, ..self.scenario.clone() };
        if settings.iter().any(|(setting, _)| setting.is_rule()) {
            scenario.rules =
                Arc::new(self.rules.compile(settings).map_err(|error| at_fault(&error))?);
        }
        for setting in settings {
            match *setting {
                (Setting::Nodes, Value::Count(nodes)) => scenario.system.nodes = nodes,
                (Setting::Scale, Value::Factor(factor)) => {
                    scenario = scale::scale(&scenario, factor).map_err(|error| at_fault(&error))?
                }
                _ => {}
            }
        }
        let run = simulate(&scenario, &Options::LEAN).map_err(|error| at_fault(&error))?;
        Ok((scenario, run))
    }
}

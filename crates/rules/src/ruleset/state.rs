//! The `[[health]]`, `[[environment]]` and `[[state]]` tables.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use super::id::{EnvironmentId, EventId, HealthId, Id, IdVec, StateId, WorkloadId};
use super::limit::is_other_states;
use super::names::{ALWAYS, BASE, NORMAL, Names};
use super::priority::Priority;
#[cfg(feature = "serde")]
use super::priority::written::PriorityForm;
use super::values::each;
use super::workload::Workload;
use crate::file::{ConfigError, Step, TimeSpan, Under};
#[cfg(feature = "serde")]
use crate::form::{As, Deserialize, OneOrMore, OrDefault, Serialize, Texts};

type Workloads = IdVec<WorkloadId, Workload>;
#[cfg(feature = "serde")]
type Priorities = OrDefault<BTreeMap<String, PriorityForm>>;

/// A health condition, which says how well the system is doing.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct HealthSpec {
    /// The name by which states list the condition.
    pub name: String,
    /// The condition is in force while any of these events is.
    #[cfg_attr(feature = "serde", serde(with = "As::<OneOrMore<String>>"))]
    pub events: Vec<String>,
    /// The condition stays in force at least this long. Default: `0s`.
    #[cfg_attr(feature = "serde", serde(default, with = "OrDefault::<TimeSpan>"))]
    pub min_duration: Duration,
}

/// A planned environment, which says what the system is meant to be doing.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EnvironmentSpec {
    /// The name by which states list the environment.
    pub name: String,
    /// The environment is in force while any of these events is.
    #[cfg_attr(feature = "serde", serde(with = "As::<OneOrMore<String>>"))]
    pub events: Vec<String>,
    /// Gives workloads, by name, another timeshare level or another share of the same tier.
    #[cfg_attr(feature = "serde", serde(default, with = "Priorities"))]
    pub priority: BTreeMap<String, Priority>,
}

/// A state, which chooses limits and filters. The environment and the health condition select it.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct StateSpec {
    /// The name by which limits and filters list the state.
    pub name: String,
    /// The environments in which the state can be selected. Default: all.
    #[cfg_attr(feature = "serde", serde(default, with = "Texts"))]
    pub environment: Vec<String>,
    /// The health conditions in which the state can be selected. Default: all.
    #[cfg_attr(feature = "serde", serde(default, with = "Texts"))]
    pub health: Vec<String>,
}

/// A compiled [`HealthSpec`].
#[derive(Debug, Clone, PartialEq)]
pub struct Health {
    /// The name by which states list the condition.
    pub name: Arc<str>,
    /// The condition is in force while any of these events is.
    pub events: Vec<EventId>,
    /// The condition stays in force at least this long.
    pub min_duration: Duration,
}

/// A compiled [`EnvironmentSpec`].
#[derive(Debug, Clone, PartialEq)]
pub struct Environment {
    /// The name by which states list the environment.
    pub name: Arc<str>,
    /// The environment is in force while any of these events is.
    pub events: Vec<EventId>,
    /// The workloads whose level or share the environment changes.
    pub priorities: BTreeMap<WorkloadId, Priority>,
}

/// A compiled [`StateSpec`].
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    /// The name by which limits and filters list the state.
    pub name: Arc<str>,
    /// The environments in which the state can be selected. `None` means all.
    pub environments: Option<Vec<EnvironmentId>>,
    /// The health conditions in which the state can be selected. `None` means all.
    pub health: Option<Vec<HealthId>>,
}

impl State {
    pub(crate) fn matches(&self, environment: EnvironmentId, health: HealthId) -> bool {
        self.environments.as_ref().is_none_or(|listed| listed.contains(&environment))
            && self.health.as_ref().is_none_or(|listed| listed.contains(&health))
    }
}

pub(super) fn health(
    specs: &[HealthSpec],
    names: &Names,
) -> Result<IdVec<HealthId, Health>, ConfigError> {
    let mut all: Vec<_> = each("health", specs, |spec| {
        TimeSpan::check("min_duration", Some(spec.min_duration))?;
        let events = names.events.resolve_all("events", &spec.events)?;
        Ok(Health { name: spec.name.trim().into(), events, min_duration: spec.min_duration })
    })?;
    let name = NORMAL.into();
    all.insert(0, Health { name, events: Vec::new(), min_duration: Duration::ZERO });
    Ok(all.into())
}

pub(super) fn environments(
    specs: &[EnvironmentSpec],
    workloads: &Workloads,
    names: &Names,
) -> Result<IdVec<EnvironmentId, Environment>, ConfigError> {
    let name = ALWAYS.into();
    let always = Environment { name, events: Vec::new(), priorities: BTreeMap::new() };
    if let Some((workload, error)) = always.overfull_tier(workloads) {
        return Err(error.under("priority").under(workload.index()).under("workload"));
    }
    let mut all: Vec<_> = each("environment", specs, |spec| {
        let environment = Environment {
            name: spec.name.trim().into(),
            priorities: spec.priorities(workloads, names).under("priority")?,
            events: names.events.resolve_all("events", &spec.events)?,
        };
        match environment.overfull_tier(workloads) {
            Some((_, error)) => Err(error.under("name")),
            None => Ok(environment),
        }
    })?;
    all.insert(0, always);
    Ok(all.into())
}

impl EnvironmentSpec {
    fn priorities(
        &self,
        workloads: &Workloads,
        names: &Names,
    ) -> Result<BTreeMap<WorkloadId, Priority>, ConfigError> {
        let mut priorities = BTreeMap::new();
        for (name, new) in &self.priority {
            let id = names.workloads.resolve(name).under(Step::Name(name.clone()))?;
            let new = new.checked().under(&**name)?;
            let old = workloads[id].priority;
            let is_timeshare =
                matches!([old, new], [Priority::Timeshare(_), Priority::Timeshare(_)]);
            if !is_timeshare && old.rank() != new.rank() {
                let message = format!("an environment cannot take `{name}` from {old} to {new}");
                let help = "it can change a timeshare level, or a share within the same tier";
                return Err(ConfigError::new(message).with_help(help).under(&**name));
            }
            if priorities.insert(id, new).is_some() {
                let error = ConfigError::new(format!("`priority` gives `{name}` twice"));
                return Err(error.under(Step::Name(name.clone())));
            }
        }
        Ok(priorities)
    }
}

impl Environment {
    pub(super) fn priority_of(&self, workload: WorkloadId, workloads: &Workloads) -> Priority {
        self.priorities.get(&workload).copied().unwrap_or(workloads[workload].priority)
    }

    /// Finds the first workload with which the shares of a tier add up to more than 100%.
    fn overfull_tier(&self, workloads: &Workloads) -> Option<(WorkloadId, ConfigError)> {
        // Shares such as 33.3, 33.3 and 33.4 may add up to a hair over 100.
        const ALL: f64 = 100.0 + 1e-9;
        let mut sums = BTreeMap::new();
        for (id, workload) in workloads.entries() {
            let Priority::Slg { tier, share } = self.priority_of(id, workloads) else { continue };
            let sum = sums.entry(tier).or_insert(0.0);
            *sum += share;
            if *sum > ALL {
                let message = format!(
                    "with `{}`, the shares of tier {tier} pass 100% in the environment `{}`",
                    workload.name, self.name
                );
                let help = "lower a `share`, or move a workload to another tier";
                return Some((id, ConfigError::new(message).with_help(help)));
            }
        }
        None
    }
}

pub(super) fn states(
    specs: &[StateSpec],
    names: &Names,
) -> Result<IdVec<StateId, State>, ConfigError> {
    let mut all: Vec<_> = each("state", specs, |spec| {
        if is_other_states(&spec.name) {
            return Err(ConfigError::new("a state cannot be named `default`")
                .with_help("in a `limit` table, that word stands for all other states")
                .under("name"));
        }
        Ok(State {
            name: spec.name.trim().into(),
            environments: names.environments.resolve_optional("environment", &spec.environment)?,
            health: names.health.resolve_optional("health", &spec.health)?,
        })
    })?;
    all.insert(0, State { name: BASE.into(), environments: None, health: None });
    Ok(all.into())
}

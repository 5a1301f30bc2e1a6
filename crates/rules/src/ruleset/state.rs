//! The `[[health]]`, `[[environment]]` and `[[state]]` tables.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use super::limit::OTHER_STATES;
use super::names::{ALWAYS, BASE, List, NORMAL, Name, Names};
use super::priority::{self, Priority, PriorityFile};
use super::{EnvironmentId, EventId, HealthId, IdVec, Rules, Workload, WorkloadId, each};
use crate::file::{ConfigError, Spanned, TimeSpan};

/// A health condition: how well the system is doing.
#[derive(Debug, Clone, PartialEq)]
pub struct Health {
    /// The name by which states list it.
    pub name: Name,
    /// It is in force while any of these events is.
    pub events: Vec<EventId>,
    /// It stays in force at least this long.
    pub min_duration: Duration,
}

/// A planned environment: what the system is meant to be doing.
#[derive(Debug, Clone, PartialEq)]
pub struct Environment {
    /// The name by which states list it.
    pub name: Name,
    /// It is in force while any of these events is.
    pub events: Vec<EventId>,
    /// The workloads whose level or share it changes.
    pub priorities: BTreeMap<WorkloadId, Priority>,
}

/// A set of limits and filters, chosen by the environment and the health condition.
#[derive(Debug, Clone, PartialEq)]
pub struct State {
    /// The name by which limits and filters list it.
    pub name: Name,
    /// The environments in which it can hold. `None` is all.
    pub environments: Option<Vec<EnvironmentId>>,
    /// The health conditions in which it can hold. `None` is all.
    pub health: Option<Vec<HealthId>>,
}

impl State {
    pub(crate) fn matches(&self, environment: EnvironmentId, health: HealthId) -> bool {
        self.environments.as_ref().is_none_or(|listed| listed.contains(&environment))
            && self.health.as_ref().is_none_or(|listed| listed.contains(&health))
    }
}

impl Environment {
    pub(super) fn priority_of(
        &self,
        workload: WorkloadId,
        workloads: &IdVec<WorkloadId, Workload>,
    ) -> Priority {
        self.priorities.get(&workload).copied().unwrap_or(workloads[workload].priority)
    }

    fn refuse_overfull_tiers(
        &self,
        workloads: &IdVec<WorkloadId, Workload>,
    ) -> Result<(), ConfigError> {
        // Shares such as 33.3, 33.3 and 33.4 may add up to a hair over 100.
        const ALL: f64 = 100.0 + 1e-9;
        let mut sums = BTreeMap::new();
        for (index, workload) in workloads.entries() {
            let Priority::Slg { tier, share } = self.priority_of(index, workloads) else {
                continue;
            };
            let sum = sums.entry(tier).or_insert(0.0);
            *sum += share;
            if *sum > ALL {
                return Err(ConfigError {
                    message: format!(
                        "with `{}`, the shares of tier {tier} pass 100% in the environment `{}`",
                        workload.name, self.name
                    ),
                    path: Default::default(),
                    span: self.name.span.clone().or(workload.priority_span.clone()),
                    help: Some("lower a `share`, or move a workload to another tier".into()),
                });
            }
        }
        Ok(())
    }
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct HealthFile {
    /// The name by which states list it.
    pub(super) name: Spanned<String>,
    /// It is in force while any of these is.
    events: List,
    /// It stays in force at least this long. Default: `0s`.
    min_duration: Option<TimeSpan>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct EnvironmentFile {
    /// The name by which states list it.
    pub(super) name: Spanned<String>,
    /// It is in force while any of these is.
    events: List,
    /// By workload: another timeshare level, or another share of the same tier.
    priority: Option<BTreeMap<Spanned<String>, PriorityFile>>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct StateFile {
    /// The name by which limits and filters list it.
    pub(super) name: Spanned<String>,
    /// The environments in which it can hold. Default: all.
    environment: Option<List>,
    /// The health conditions in which it can hold. Default: all.
    health: Option<List>,
}

pub(super) fn health(
    written: &Rules<HealthFile>,
    names: &Names,
) -> Result<Vec<Health>, ConfigError> {
    let mut all = each(written, |file| {
        Ok(Health {
            name: Name::written(&file.name),
            events: names.events.resolve_all("events", &file.events)?,
            min_duration: file.min_duration.unwrap_or_default().0,
        })
    })?;
    let name = Name::built_in(NORMAL);
    all.insert(0, Health { name, events: Vec::new(), min_duration: Duration::ZERO });
    Ok(all)
}

pub(super) fn environments(
    written: &Rules<EnvironmentFile>,
    workloads: &IdVec<WorkloadId, Workload>,
    names: &Names,
) -> Result<Vec<Environment>, ConfigError> {
    let mut all = each(written, |file| {
        let mut priorities = BTreeMap::new();
        for (name, written) in file.priority.iter().flatten() {
            let workload = names.workloads.resolve(name)?;
            if priorities.insert(workload, changed(&workloads[workload], written)?).is_some() {
                return Err(name.error(format!("`priority` gives `{}` twice", name.value)));
            }
        }
        let events = names.events.resolve_all("events", &file.events)?;
        Ok(Environment { name: Name::written(&file.name), events, priorities })
    })?;
    let name = Name::built_in(ALWAYS);
    all.insert(0, Environment { name, events: Vec::new(), priorities: BTreeMap::new() });
    all.iter().try_for_each(|environment| environment.refuse_overfull_tiers(workloads))?;
    Ok(all)
}

fn changed(workload: &Workload, written: &PriorityFile) -> Result<Priority, ConfigError> {
    match (workload.priority, priority::compile(written)?) {
        (Priority::Timeshare(_), new @ Priority::Timeshare(_)) => Ok(new),
        (old, new) if old.rank() == new.rank() => Ok(new),
        (old, new) => Err(written
            .error(format!("an environment cannot take `{}` from {old} to {new}", workload.name))
            .with_help("it can change a timeshare level, or a share within the same tier")),
    }
}

pub(super) fn states(written: &Rules<StateFile>, names: &Names) -> Result<Vec<State>, ConfigError> {
    let mut all = each(written, |file| {
        if file.name.trim().eq_ignore_ascii_case(OTHER_STATES) {
            let help = "in a `limit` table, that word stands for all other states";
            return Err(file.name.error("a state cannot be named `default`").with_help(help));
        }
        let environments = (file.environment.as_ref())
            .map(|list| names.environments.resolve_all("environment", list));
        let health = file.health.as_ref().map(|list| names.health.resolve_all("health", list));
        Ok(State {
            name: Name::written(&file.name),
            environments: environments.transpose()?,
            health: health.transpose()?,
        })
    })?;
    all.insert(0, State { name: Name::built_in(BASE), environments: None, health: None });
    Ok(all)
}

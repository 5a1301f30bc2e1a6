//! A whole ruleset as plain data, and changes to its limits.

use ampgate_classify::fold;

use super::event::EventSpec;
use super::exception::ExceptionSpec;
use super::filter::FilterSpec;
use super::kind::RuleKind;
use super::limit::{LimitSpec, OTHER_STATES};
use super::names::{BASE, DEFAULT_WORKLOAD};
use super::session_limit::SessionLimitSpec;
use super::settings::Settings;
use super::state::{EnvironmentSpec, HealthSpec, StateSpec};
use super::throttle::ThrottleSpec;
use super::workload::WorkloadSpec;
use crate::file::{ConfigError, KeyPath};
#[cfg(feature = "serde")]
use crate::form::{Deserialize, OrDefault, Rules, Serialize, Table};

/// The rules for admitting and watching requests, as they are written. Rules refer to each other
/// by name, and nothing is checked until they are compiled.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(default, expecting = "a ruleset"))]
pub struct RulesetSpec {
    /// The settings that apply to the whole ruleset.
    #[cfg_attr(feature = "serde", serde(with = "OrDefault::<Table<Settings>>"))]
    pub settings: Settings,
    /// The workloads, in evaluation order. A request goes to the first that matches.
    #[cfg_attr(feature = "serde", serde(rename = "workload", with = "Rules::<WorkloadSpec>"))]
    pub workloads: Vec<WorkloadSpec>,
    /// The limits on the requests that match some criteria, or on a group of workloads.
    #[cfg_attr(feature = "serde", serde(rename = "throttle", with = "Rules::<ThrottleSpec>"))]
    pub throttles: Vec<ThrottleSpec>,
    /// The limits on load and export jobs.
    #[cfg_attr(feature = "serde", serde(rename = "utility_limit", with = "Rules::<ThrottleSpec>"))]
    pub utility_limits: Vec<ThrottleSpec>,
    /// The limits on sessions. A logon that would pass one is refused.
    #[cfg_attr(feature = "serde", serde(rename = "session_limit"))]
    #[cfg_attr(feature = "serde", serde(with = "Rules::<SessionLimitSpec>"))]
    pub session_limits: Vec<SessionLimitSpec>,
    /// The rules that reject requests and logons, or warn of them.
    #[cfg_attr(feature = "serde", serde(rename = "filter", with = "Rules::<FilterSpec>"))]
    pub filters: Vec<FilterSpec>,
    /// The rules that act on a running request which has used too much.
    #[cfg_attr(feature = "serde", serde(rename = "exception", with = "Rules::<ExceptionSpec>"))]
    pub exceptions: Vec<ExceptionSpec>,
    /// The things to watch for, which bring health conditions and environments into force.
    #[cfg_attr(feature = "serde", serde(rename = "event", with = "Rules::<EventSpec>"))]
    pub events: Vec<EventSpec>,
    /// The health conditions. Of those in force, the last wins.
    #[cfg_attr(feature = "serde", serde(with = "Rules::<HealthSpec>"))]
    pub health: Vec<HealthSpec>,
    /// The planned environments. Of those in force, the last wins.
    #[cfg_attr(
        feature = "serde",
        serde(rename = "environment", with = "Rules::<EnvironmentSpec>")
    )]
    pub environments: Vec<EnvironmentSpec>,
    /// The states, which choose limits and filters. Of those that match, the last wins.
    #[cfg_attr(feature = "serde", serde(rename = "state", with = "Rules::<StateSpec>"))]
    pub states: Vec<StateSpec>,
}

/// What the rules of every kind have in common in a [`RulesetSpec`].
#[derive(Debug, Clone, Copy)]
pub struct RuleSpec<'a> {
    /// The rule's kind.
    pub kind: RuleKind,
    /// The rule's index in the spec's list of that kind.
    pub index: usize,
    /// The rule's name.
    pub name: &'a str,
    /// The rule's limit, if it has one.
    pub limit: Option<&'a LimitSpec>,
}

impl RuleSpec<'_> {
    /// Returns the key path of the rule.
    pub fn path(&self) -> KeyPath {
        self.kind.path(self.index)
    }

    fn takes_limit(&self) -> bool {
        self.limit.is_some() || self.kind == RuleKind::Workload
    }
}

impl RulesetSpec {
    /// Iterates over all rules, kind by kind.
    pub fn rules(&self) -> impl Iterator<Item = RuleSpec<'_>> {
        fn list<'a, T>(
            kind: RuleKind,
            rules: &'a [T],
            parts: fn(&'a T) -> (&'a str, Option<&'a LimitSpec>),
        ) -> impl Iterator<Item = RuleSpec<'a>> {
            let rules = rules.iter().map(parts).enumerate();
            rules.map(move |(index, (name, limit))| RuleSpec { kind, index, name, limit })
        }
        // Every field is named, so that the compiler points here when a kind is added.
        let Self {
            settings: _,
            workloads,
            throttles,
            utility_limits,
            session_limits,
            filters,
            exceptions,
            events,
            health,
            environments,
            states,
        } = self;
        list(RuleKind::Workload, workloads, |r| (&r.name, r.limit.as_ref()))
            .chain(list(RuleKind::Throttle, throttles, |r| (&r.name, Some(&r.limit))))
            .chain(list(RuleKind::UtilityLimit, utility_limits, |r| (&r.name, Some(&r.limit))))
            .chain(list(RuleKind::SessionLimit, session_limits, |r| (&r.name, Some(&r.limit))))
            .chain(list(RuleKind::Filter, filters, |r| (&r.name, None)))
            .chain(list(RuleKind::Exception, exceptions, |r| (&r.name, None)))
            .chain(list(RuleKind::Event, events, |r| (&r.name, None)))
            .chain(list(RuleKind::Health, health, |r| (&r.name, None)))
            .chain(list(RuleKind::Environment, environments, |r| (&r.name, None)))
            .chain(list(RuleKind::State, states, |r| (&r.name, None)))
    }

    /// Finds a workload, throttle, utility limit or session limit by its name, in any letter case.
    ///
    /// The name may follow its kind, as in `throttle:Loads`. If `WD-Default` is left out, it is
    /// found at the index that it would get at the end of the workloads.
    ///
    /// # Errors
    /// Fails if no such rule has the name, or if rules of two kinds have it.
    pub fn find_limited(&self, name: &str) -> Result<RuleSpec<'_>, ConfigError> {
        let mut rules: Vec<_> = self.rules().filter(RuleSpec::takes_limit).collect();
        let is_default = |rule: &RuleSpec<'_>| fold(rule.name) == fold(DEFAULT_WORKLOAD);
        if !rules.iter().any(is_default) {
            let index = self.workloads.len();
            let kind = RuleKind::Workload;
            rules.push(RuleSpec { kind, index, name: DEFAULT_WORKLOAD, limit: None });
        }
        let mut name = name;
        if let Some((key, rest)) = name.split_once(':')
            && rules.iter().any(|rule| rule.kind.key() == key)
        {
            rules.retain(|rule| rule.kind.key() == key);
            name = rest;
        }
        let mut found = rules.iter().filter(|rule| fold(rule.name) == fold(name));
        match (found.next(), found.next()) {
            (Some(&rule), None) => Ok(rule),
            (Some(first), Some(second)) => {
                let [first, second] = [first, second].map(|rule| rule.kind.key());
                let help = format!("put its kind first, as in {first}:{name} or {second}:{name}");
                Err(ConfigError::new(format!("two rules are named `{name}`")).with_help(help))
            }
            (None, _) => {
                let known = rules.iter().map(|rule| rule.name);
                Err(ConfigError::unknown("workload or throttle", name, known))
            }
        }
    }

    /// Returns a rule's limit in a state, or its default limit. `Ok(None)` means unlimited.
    ///
    /// # Errors
    /// Fails if [`Self::find_limited`] does not find the rule.
    pub fn limit(&self, rule: &str, state: Option<&str>) -> Result<Option<u32>, ConfigError> {
        Ok(self.find_limited(rule)?.limit.and_then(|limit| limit.get(state)))
    }

    /// Sets a rule's limit in a state, or its default limit. A `limit` of `None` is unlimited.
    ///
    /// Nothing changes if the limit has that value already. So a state that follows the default
    /// goes on following it, and you should set a default before any state.
    ///
    /// # Errors
    /// Fails if [`Self::find_limited`] does not find the rule. The state's name and the number are
    /// checked when the spec is compiled.
    pub fn set_limit(
        &mut self,
        rule: &str,
        state: Option<&str>,
        limit: Option<u32>,
    ) -> Result<(), ConfigError> {
        let RuleSpec { kind, index, limit: old, .. } = self.find_limited(rule)?;
        // An unknown state is always written down, so that compiling reports it.
        let mut known = self.states.iter().map(|state| &*state.name).chain([BASE, OTHER_STATES]);
        let is_known = state.is_none_or(|state| known.any(|name| fold(name) == fold(state)));
        if is_known && old.and_then(|old| old.get(state)) == limit {
            return Ok(());
        }
        let spec = match kind {
            RuleKind::Workload => {
                if index == self.workloads.len() {
                    self.workloads.push(WorkloadSpec::new(DEFAULT_WORKLOAD));
                }
                self.workloads[index].limit.get_or_insert_default()
            }
            RuleKind::Throttle => &mut self.throttles[index].limit,
            RuleKind::UtilityLimit => &mut self.utility_limits[index].limit,
            RuleKind::SessionLimit => &mut self.session_limits[index].limit,
            RuleKind::Filter
            | RuleKind::Exception
            | RuleKind::Event
            | RuleKind::Health
            | RuleKind::Environment
            | RuleKind::State => unreachable!("these kinds take no limit"),
        };
        spec.set(state, limit);
        Ok(())
    }
}

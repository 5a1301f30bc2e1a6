//! The rules, both as they are written and as they are compiled.
//!
//! A [`RulesetSpec`] is plain data, which you build in code or read from a file. Compiling it
//! checks every name and value and gives a [`Ruleset`], in which rules refer to each other by typed
//! ids such as [`WorkloadId`]. `docs/ruleset.md` is the reference.

mod criteria;
mod event;
mod exception;
mod filter;
mod id;
mod kind;
mod limit;
mod names;
mod period;
mod priority;
mod session_limit;
mod settings;
mod spec;
mod state;
mod throttle;
#[cfg(feature = "toml")]
mod toml_text;
mod values;
mod workload;

use ampgate_awt_core::Limits;
use ampgate_classify::{Classifier, Criteria, Filters, Pattern};

pub use ampgate_throttle::OverLimit;
pub use criteria::MatchSpec;
pub use event::{AmpTest, Condition, ConditionSpec, Event, EventSpec, WorkloadTest};
#[cfg(feature = "advice")]
pub(crate) use exception::moves;
pub use exception::{Exception, ExceptionAction, ExceptionSpec, Thresholds};
pub use filter::{Filter, FilterSpec};
pub use id::{
    EnvironmentId, EventId, FilterId, HealthId, Id, IdVec, SessionLimitId, StateId, ThrottleId,
    WorkloadId,
};
pub use kind::RuleKind;
pub use limit::{Limit, LimitSpec, OTHER_STATES};
pub use names::{DEFAULT_WORKLOAD, Name};
pub use period::Period;
pub use priority::{Level, Priority};
pub use session_limit::{SessionLimit, SessionLimitSpec};
#[cfg(feature = "advice")]
pub(crate) use settings::JOBS;
pub use settings::{BlockAction, QueueOrder, Settings, UtilityAwts};
pub use spec::{RuleSpec, RulesetSpec};
pub use state::{Environment, EnvironmentSpec, Health, HealthSpec, State, StateSpec};
pub(crate) use throttle::dedup_labels;
pub use throttle::{Per, Throttle, ThrottleScope, ThrottleSpec};
#[cfg(feature = "toml")]
pub use toml_text::{MAX_BYTES, MAX_TABLES};
pub use values::{MAX_NAME_CHARS, MAX_RULES, MAX_VALUES};
pub use workload::{DemoteAfter, Goal, Tactical, Workload, WorkloadSpec};

use crate::file::{ConfigError, KeyPath, Under};
use names::{Names, Namespace};
use values::each;

/// Rules that have been checked. The default has only `WD-Default`, and limits only utilities.
#[derive(Debug, Clone)]
pub struct Ruleset {
    spec: RulesetSpec,
    bypass_users: Vec<Pattern>,
    workloads: IdVec<WorkloadId, Workload>,
    throttles: IdVec<ThrottleId, Throttle>,
    session_limits: IdVec<SessionLimitId, SessionLimit>,
    filters: IdVec<FilterId, Filter>,
    exceptions: Vec<Exception>,
    events: IdVec<EventId, Event>,
    health: IdVec<HealthId, Health>,
    environments: IdVec<EnvironmentId, Environment>,
    states: IdVec<StateId, State>,
    default_workload: WorkloadId,
    workload_names: Namespace<WorkloadId>,
    workload_classifier: Classifier,
    throttle_classifier: Classifier,
    filter_classifier: Filters,
}

/// What the rules of every kind have in common in a [`Ruleset`].
#[derive(Debug, Clone)]
pub struct Rule<'a> {
    /// The rule's kind.
    pub kind: RuleKind,
    /// The rule's name.
    pub name: &'a Name,
    /// The keys that lead to the rule in the spec.
    pub path: KeyPath,
    /// The requests or sessions that the rule applies to, if it chooses them by criteria.
    pub criteria: Option<&'a Criteria>,
    /// The workloads that the rule applies to, if it chooses requests by workload.
    pub workloads: &'a [WorkloadId],
    /// The rule keeps a separate counter for each value of this property.
    pub per: Option<Per>,
    /// The rule's limit, if it has one.
    pub limit: Option<&'a Limit>,
    /// The throttle that enforces the limit on requests, if there is one.
    pub throttle: Option<&'a Throttle>,
}

impl Default for Ruleset {
    fn default() -> Self {
        Self::compile(RulesetSpec::default()).expect("an empty ruleset is valid")
    }
}

impl Ruleset {
    /// Checks every name and value of a spec, and prepares its rules for use.
    ///
    /// # Errors
    /// Fails on an unknown or repeated name, a value out of range, keys that contradict each other,
    /// or moves that form a cycle. The error has the key path of the value at fault.
    pub fn compile(spec: RulesetSpec) -> Result<Self, ConfigError> {
        let names = spec.rules().map(|rule| (rule.kind, rule.index, rule.name));
        let names = Names::new(&names.collect::<Vec<_>>())?;
        let mut workloads = workload::compile(&spec.workloads, &names)?;
        let own: Vec<_> = each("workload", &spec.workloads, |rule| rule.own_throttle(&names))?;
        let general: Vec<_> = each("throttle", &spec.throttles, |rule| rule.compile(&names))?;
        let for_utilities: Vec<_> =
            each("utility_limit", &spec.utility_limits, |rule| rule.compile_for_utilities(&names))?;
        let mut throttles: IdVec<_, _> =
            own.into_iter().flatten().chain(general).chain(for_utilities).collect();
        dedup_labels(&mut throttles, workloads.iter().map(|workload| &workload.name));
        for (id, throttle) in throttles.entries() {
            for &workload in throttle.workloads() {
                workloads[workload].throttles.push(id);
            }
        }
        let filters: IdVec<_, _> = each("filter", &spec.filters, |rule| rule.compile(&names))?;
        let exceptions: Vec<_> = each("exception", &spec.exceptions, |rule| rule.compile(&names))?;
        exception::refuse_cycles(&workloads, &exceptions)?;
        let criteria_of = |rule: &Throttle| rule.criteria().cloned().unwrap_or(Criteria::nothing());
        Ok(Self {
            environments: state::environments(&spec.environments, &workloads, &names)?,
            bypass_users: spec.settings.compile().under("settings")?,
            session_limits: each("session_limit", &spec.session_limits, |r| r.compile(&names))?,
            events: each("event", &spec.events, |rule| rule.compile(&names))?,
            health: state::health(&spec.health, &names)?,
            states: state::states(&spec.states, &names)?,
            default_workload: names.default_workload,
            workload_names: names.workloads,
            workload_classifier: Classifier::new(workloads.iter().map(|w| w.criteria.clone())),
            throttle_classifier: Classifier::new(throttles.iter().map(criteria_of)),
            filter_classifier: Filters::new(filters.iter().map(|f| f.rule.clone()).collect()),
            spec,
            workloads,
            throttles,
            filters,
            exceptions,
        })
    }

    /// Reads and compiles a ruleset file.
    ///
    /// # Errors
    /// Fails if [`RulesetSpec::from_toml`] or [`Self::compile`] does. The span is in `text`.
    #[cfg(feature = "toml")]
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        Self::compile(RulesetSpec::from_toml(text)?).map_err(|error| error.locate(text))
    }

    /// Returns the spec that was compiled.
    pub fn spec(&self) -> &RulesetSpec {
        &self.spec
    }

    /// Iterates over the rules of the spec, kind by kind. Built-in rules are left out.
    pub fn rules(&self) -> impl Iterator<Item = Rule<'_>> {
        self.spec.rules().map(|spec| self.rule(spec))
    }

    fn rule(&self, spec: RuleSpec<'_>) -> Rule<'_> {
        fn at<I: Id, T>(list: &IdVec<I, T>, index: usize) -> &T {
            &list[I::from_index(index)]
        }
        let RuleSpec { kind, index, .. } = spec;
        let plain = |name, criteria| Rule {
            kind,
            name,
            path: spec.path(),
            criteria,
            workloads: &[],
            per: None,
            limit: None,
            throttle: None,
        };
        let throttle = |index| {
            let rule = at(&self.throttles, index);
            Rule {
                workloads: rule.workloads(),
                per: rule.per,
                limit: Some(&rule.limit),
                throttle: Some(rule),
                ..plain(&rule.name, rule.criteria())
            }
        };
        let first_utility_limit = self.throttles.len() - self.spec.utility_limits.len();
        match kind {
            RuleKind::Workload => {
                let rule = at(&self.workloads, index);
                let first = rule.throttles.first().map(|&id| &self.throttles[id]);
                let throttle = first.filter(|own| matches!(own.scope, ThrottleScope::Workload(_)));
                let limit = throttle.map(|throttle| &throttle.limit);
                Rule { limit, throttle, ..plain(&rule.name, Some(&rule.criteria)) }
            }
            RuleKind::Throttle => throttle(first_utility_limit - self.spec.throttles.len() + index),
            RuleKind::UtilityLimit => throttle(first_utility_limit + index),
            RuleKind::SessionLimit => {
                let SessionLimit { name, criteria, per, limit } = at(&self.session_limits, index);
                Rule { per: *per, limit: Some(limit), ..plain(name, Some(criteria)) }
            }
            RuleKind::Filter => {
                let Filter { name, rule } = at(&self.filters, index);
                plain(name, Some(&rule.criteria))
            }
            RuleKind::Exception => {
                let rule = &self.exceptions[index];
                Rule { workloads: &rule.workloads, ..plain(&rule.name, None) }
            }
            RuleKind::Event => plain(&at(&self.events, index).name, None),
            // Each of these lists begins with a built-in rule.
            RuleKind::Health => plain(&at(&self.health, index + 1).name, None),
            RuleKind::Environment => plain(&at(&self.environments, index + 1).name, None),
            RuleKind::State => plain(&at(&self.states, index + 1).name, None),
        }
    }

    /// Returns the limits of an AMP's pool of AWTs under these rules.
    ///
    /// # Errors
    /// Fails if `reserved_awts` does not fit in the pool.
    pub fn awt_limits(&self, awts_per_amp: u16) -> Result<Limits, ConfigError> {
        let reserved = self.settings().reserved_awts;
        Limits::new(awts_per_amp, reserved).map_err(|error| {
            ConfigError::new(format!("with `reserved_awts` = {reserved}, {error}"))
                .with_help("lower `reserved_awts`, or raise the system's `awts_per_amp`")
                .with_path(KeyPath::new("settings").join("reserved_awts"))
        })
    }

    /// Returns the settings that apply to the whole ruleset.
    pub fn settings(&self) -> &Settings {
        &self.spec.settings
    }

    /// Whether a user skips filters, session limits and system throttles.
    pub fn bypasses(&self, user: &str) -> bool {
        self.bypass_users.iter().any(|pattern| pattern.matches(user))
    }

    /// Returns the workloads in evaluation order. `WD-Default` is last unless the spec places it.
    pub fn workloads(&self) -> &IdVec<WorkloadId, Workload> {
        &self.workloads
    }

    /// Returns the id of `WD-Default`.
    pub fn default_workload(&self) -> WorkloadId {
        self.default_workload
    }

    /// Finds the workload with this name, in any letter case.
    pub fn find_workload(&self, name: &str) -> Option<WorkloadId> {
        self.workload_names.find(name)
    }

    /// Returns the workloads' own throttles, then the spec's throttles, then its utility limits.
    pub fn throttles(&self) -> &IdVec<ThrottleId, Throttle> {
        &self.throttles
    }

    /// Returns the limits on sessions.
    pub fn session_limits(&self) -> &IdVec<SessionLimitId, SessionLimit> {
        &self.session_limits
    }

    /// Returns the filters.
    pub fn filters(&self) -> &IdVec<FilterId, Filter> {
        &self.filters
    }

    /// Returns the spec's exceptions. The tactical ones are in [`Workload::tactical`].
    pub fn exceptions(&self) -> &[Exception] {
        &self.exceptions
    }

    /// Returns the events.
    pub fn events(&self) -> &IdVec<EventId, Event> {
        &self.events
    }

    /// Returns the health conditions, with `Normal` first.
    pub fn health(&self) -> &IdVec<HealthId, Health> {
        &self.health
    }

    /// Returns the planned environments, with `Always` first.
    pub fn environments(&self) -> &IdVec<EnvironmentId, Environment> {
        &self.environments
    }

    /// Returns the states, with `Base` first.
    pub fn states(&self) -> &IdVec<StateId, State> {
        &self.states
    }

    /// Returns the state that an environment and a health condition select.
    pub fn select_state(&self, environment: EnvironmentId, health: HealthId) -> StateId {
        self.states.last_id(|state| state.matches(environment, health)).unwrap_or(StateId::BASE)
    }

    /// Returns a workload's priority in an environment.
    ///
    /// # Panics
    /// May panic if an id comes from another ruleset.
    pub fn priority(&self, workload: WorkloadId, environment: EnvironmentId) -> Priority {
        self.environments[environment].priority_of(workload, &self.workloads)
    }

    /// Returns the criteria of [`Self::workloads`]. `WD-Default` takes what matches none.
    pub fn workload_classifier(&self) -> &Classifier {
        &self.workload_classifier
    }

    /// Returns the criteria of [`Self::throttles`]. Those that count by workload match nothing.
    pub fn throttle_classifier(&self) -> &Classifier {
        &self.throttle_classifier
    }

    /// Returns the criteria of [`Self::filters`].
    pub fn filter_classifier(&self) -> &Filters {
        &self.filter_classifier
    }
}

//! The rules: as a file gives them, and compiled.
//!
//! A [`RulesetFile`] is what was written. Compiling it checks every name and value and gives a
//! [`Ruleset`], in which rules refer to each other by typed ids such as [`WorkloadId`]. Each file here
//! has one kind of rule in both forms. `docs/ruleset.md` is the reference.

mod criteria;
mod event;
mod exception;
mod filter;
mod id;
mod limit;
mod names;
mod period;
mod priority;
mod settings;
mod state;
mod throttle;
mod workload;

use ampgate_awt_core::Limits;
use ampgate_classify::{Classifier, Criteria, Filters};
use serde::Deserialize;

pub use event::{AmpTest, Condition, Event, WorkloadTest};
pub use exception::{Exception, ExceptionAction, Thresholds};
pub use filter::Filter;
pub use id::{
    EnvironmentId, EventId, FilterId, HealthId, Id, IdVec, SessionLimitId, StateId, ThrottleId,
    WorkloadId,
};
pub use limit::Limit;
pub use names::Name;
pub use period::Period;
pub use priority::{Level, Priority};
pub(crate) use settings::JOBS;
pub use settings::{BlockAction, QueueOrder, Settings};
pub use state::{Environment, Health, State};
pub use throttle::dedup_labels;
pub use throttle::{OverLimit, Per, SessionLimit, Throttle, ThrottleScope};
pub use workload::{Goal, Tactical, Workload};

use crate::file::{self, ConfigError, OneOrMany, Table};
use names::Names;

/// The longest text that [`Ruleset::from_toml`] reads.
pub const MAX_BYTES: usize = 4 << 20;
/// The most TOML tables in that text.
pub const MAX_TABLES: usize = 100_000;
/// The most rules of one kind, and the most `match` tables in one rule.
pub const MAX_RULES: usize = 1000;
/// The most values in one list.
pub const MAX_VALUES: usize = 10_000;
/// The most characters in a name or a pattern.
pub const MAX_NAME_CHARS: usize = 256;

/// The workload that takes every request that no other does.
pub const DEFAULT_WORKLOAD: &str = "WD-Default";

type Rules<T> = OneOrMany<Table<T>>;

/// Rules for admitting and watching requests.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields, expecting = "a ruleset")]
pub struct RulesetFile {
    /// What holds for the whole ruleset.
    #[serde(default)]
    settings: Table<settings::SettingsFile>,
    /// Workloads, in evaluation order: a request goes to the first that matches.
    #[serde(default)]
    workload: Rules<workload::WorkloadFile>,
    /// Limits on the requests that match, or on a group of workloads.
    #[serde(default)]
    throttle: Rules<throttle::ThrottleFile>,
    /// Limits on load and export jobs.
    #[serde(default)]
    utility_limit: Rules<throttle::ThrottleFile>,
    /// Limits on sessions. A logon over one is refused.
    #[serde(default)]
    session_limit: Rules<throttle::SessionLimitFile>,
    /// Rules that reject requests and logons, or warn of them.
    #[serde(default)]
    filter: Rules<filter::FilterFile>,
    /// What to do when a running request has used too much.
    #[serde(default)]
    exception: Rules<exception::ExceptionFile>,
    /// Things to watch for, which bring health conditions and environments into force.
    #[serde(default)]
    event: Rules<event::EventFile>,
    /// Health conditions. Of those in force, the last wins.
    #[serde(default)]
    health: Rules<state::HealthFile>,
    /// Planned environments. Of those in force, the last wins.
    #[serde(default)]
    environment: Rules<state::EnvironmentFile>,
    /// States, which choose limits and filters. Of those that match, the last wins.
    #[serde(default)]
    state: Rules<state::StateFile>,
}

impl RulesetFile {
    /// Checks every name and value. A mistake's span is in the text that this was read from.
    pub fn compile(&self) -> Result<Ruleset, ConfigError> {
        let names = Names::of(self)?;
        let (mut workloads, mut throttles) = workload::compile(&self.workload, &names)?;
        throttles.extend(each(&self.throttle, |rule| rule.compile(&names))?);
        throttles.extend(each(&self.utility_limit, |rule| rule.compile_for_utilities(&names))?);
        throttle::dedup_labels(&mut throttles);
        for (index, throttle) in throttles.iter().enumerate() {
            for &workload in throttle.workloads() {
                workloads[workload].throttles.push(ThrottleId::from_index(index));
            }
        }
        let filters = each(&self.filter, |rule| rule.compile(&names))?;
        let exceptions = each(&self.exception, |rule| rule.compile(&names))?;
        exception::refuse_cycles(&workloads, &exceptions)?;
        let environments = state::environments(&self.environment, &workloads, &names)?;
        let criteria_of = |rule: &Throttle| rule.criteria().cloned().unwrap_or(Criteria::nothing());
        Ok(Ruleset {
            settings: self.settings.compile()?,
            session_limits: each(&self.session_limit, |rule| rule.compile(&names))?.into(),
            events: each(&self.event, |rule| rule.compile(&names))?.into(),
            health: state::health(&self.health, &names)?.into(),
            states: state::states(&self.state, &names)?.into(),
            default_workload: names.workloads.find_default(),
            workload_classifier: Classifier::new(workloads.iter().map(|w| w.criteria.clone())),
            throttle_classifier: Classifier::new(throttles.iter().map(criteria_of)),
            filter_classifier: Filters::new(filters.iter().map(|f| f.rule.clone()).collect()),
            workloads,
            throttles: throttles.into(),
            filters: filters.into(),
            exceptions,
            environments: environments.into(),
        })
    }
}

fn each<F, R>(
    written: &Rules<F>,
    compile: impl Fn(&F) -> Result<R, ConfigError>,
) -> Result<Vec<R>, ConfigError> {
    written.iter().map(|rule| compile(rule)).collect()
}

/// Validated rules. The default has only `WD-Default` and limits nothing but utilities.
#[derive(Debug, Clone)]
pub struct Ruleset {
    settings: Settings,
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
    workload_classifier: Classifier,
    throttle_classifier: Classifier,
    filter_classifier: Filters,
}

impl Default for Ruleset {
    fn default() -> Self {
        RulesetFile::default().compile().expect("an empty ruleset is valid")
    }
}

impl Ruleset {
    /// Reads and compiles a ruleset file.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        if text.len() > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(ConfigError::new(format!("the ruleset is over the limit of {limit} MiB")));
        }
        if let Some(extra) = file::table_past(MAX_TABLES, text) {
            let message = format!("the ruleset is over the limit of {MAX_TABLES} tables");
            return Err(ConfigError::new(message).at(extra));
        }
        file::parse::<RulesetFile>(text)?.compile()
    }

    /// An AMP's pool under these rules, unless `reserved_awts` does not fit in it.
    pub fn awt_limits(&self, awts_per_amp: u16) -> Result<Limits, ConfigError> {
        let reserved = self.settings.reserved_awts;
        Limits::new(awts_per_amp, reserved).map_err(|error| ConfigError {
            message: format!("with `reserved_awts` = {reserved}, {error}"),
            path: file::KeyPath::new("settings").join("reserved_awts"),
            span: self.settings.span_of("reserved_awts"),
            help: Some("lower `reserved_awts`, or raise the system's `awts_per_amp`".into()),
        })
    }

    /// What holds for the whole ruleset.
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// In evaluation order. `WD-Default` is last unless the file puts it elsewhere.
    pub fn workloads(&self) -> &IdVec<WorkloadId, Workload> {
        &self.workloads
    }

    /// The id of `WD-Default` among the workloads.
    pub fn default_workload(&self) -> WorkloadId {
        self.default_workload
    }

    /// The id of the workload with this name, in any letter case.
    pub fn find_workload(&self, name: &str) -> Option<WorkloadId> {
        self.workloads.first_id(|workload| workload.name.is(name))
    }

    /// The workloads' own throttles, then each `[[throttle]]`, then each `[[utility_limit]]`.
    pub fn throttles(&self) -> &IdVec<ThrottleId, Throttle> {
        &self.throttles
    }

    /// The limits on sessions.
    pub fn session_limits(&self) -> &IdVec<SessionLimitId, SessionLimit> {
        &self.session_limits
    }

    /// The filters.
    pub fn filters(&self) -> &IdVec<FilterId, Filter> {
        &self.filters
    }

    /// Each `[[exception]]`. The tactical ones are in [`Workload::tactical`].
    pub fn exceptions(&self) -> &[Exception] {
        &self.exceptions
    }

    /// The events.
    pub fn events(&self) -> &IdVec<EventId, Event> {
        &self.events
    }

    /// The health conditions, with `Normal` first.
    pub fn health(&self) -> &IdVec<HealthId, Health> {
        &self.health
    }

    /// The planned environments, with `Always` first.
    pub fn environments(&self) -> &IdVec<EnvironmentId, Environment> {
        &self.environments
    }

    /// The states, with `Base` first.
    pub fn states(&self) -> &IdVec<StateId, State> {
        &self.states
    }

    /// The state that an environment and a health condition select.
    pub fn select_state(&self, environment: EnvironmentId, health: HealthId) -> StateId {
        self.states.last_id(|state| state.matches(environment, health)).unwrap_or(StateId::BASE)
    }

    /// A workload's priority in an environment.
    pub fn priority(&self, workload: WorkloadId, environment: EnvironmentId) -> Priority {
        self.environments[environment].priority_of(workload, &self.workloads)
    }

    /// The criteria of [`Self::workloads`]. What matches none goes to `WD-Default`.
    pub fn workload_classifier(&self) -> &Classifier {
        &self.workload_classifier
    }

    /// The criteria of [`Self::throttles`]. Those that go by workload match nothing here.
    pub fn throttle_classifier(&self) -> &Classifier {
        &self.throttle_classifier
    }

    /// The criteria of [`Self::filters`].
    pub fn filter_classifier(&self) -> &Filters {
        &self.filter_classifier
    }
}

//! The `[[throttle]]` and `[[utility_limit]]` tables.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Criteria, Criterion, Field, Utility};
use ampgate_throttle::OverLimit;

#[cfg(feature = "serde")]
use super::criteria::written::Matches;
use super::criteria::{self, MatchSpec};
use super::id::WorkloadId;
use super::key;
#[cfg(feature = "serde")]
use super::limit::written::{LimitForm, NamedLimits};
use super::limit::{self, Limit, LimitSpec};
use super::names::Names;
use super::per::{self, Per};
use super::settings::Settings;
use super::utility::count_mloadx_as_multiload;
#[cfg(feature = "serde")]
use super::varying::written::Varies;
use super::varying::{ByState, VaryingSpec};
use crate::file::{ConfigError, KeyPath, TimeSpan, Word};
#[cfg(feature = "serde")]
use crate::form::{AnyCase, As, Choice, Deserialize, List, OrDefault, Serialize, Texts, Time};

/// A limit on how many requests, or how many utility jobs, run at once.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ThrottleSpec {
    /// The throttle's name in the log.
    pub name: String,
    /// The throttle counts a request that matches any of these tables. Default: every request.
    #[cfg_attr(feature = "serde", serde(default, rename = "match", with = "Matches"))]
    pub matching: Vec<MatchSpec>,
    /// A request is left out if any one of these criteria is true.
    #[cfg_attr(feature = "serde", serde(default, with = "Matches"))]
    pub exclude: Vec<MatchSpec>,
    /// A group of workloads that share the limit. Give either this or criteria.
    #[cfg_attr(feature = "serde", serde(default, with = "Texts"))]
    pub workloads: Vec<String>,
    /// Keeps a separate counter for each user, `query_band.NAME` or the like, or for each
    /// combination of several. Default: one counter for all.
    #[cfg_attr(feature = "serde", serde(default, with = "List::<Per>"))]
    pub per: Vec<Per>,
    /// What the limit is a number of: `requests`, their `cost`, or for a utility limit the `awts`
    /// that jobs hold on each AMP. Default: `requests`.
    #[cfg_attr(feature = "serde", serde(default, with = "Choice::<Counts>"))]
    pub counts: Counts,
    /// How many may run at once: a number, `unlimited`, or a table by state.
    #[cfg_attr(feature = "serde", serde(with = "As::<LimitForm>"))]
    pub limit: LimitSpec,
    /// The keys of `per` that have a limit of their own. A key of several fields is like `a/b`.
    #[cfg_attr(feature = "serde", serde(default, with = "NamedLimits"))]
    pub limit_for: BTreeMap<String, LimitSpec>,
    /// What happens to a request over the limit, perhaps by state. Default: `delay`.
    #[cfg_attr(feature = "serde", serde(default, with = "Varies::<AnyCase<OverLimit>>"))]
    pub over_limit: VaryingSpec<OverLimit>,
    /// A request that has been delayed this long is rejected.
    #[cfg_attr(feature = "serde", serde(default, with = "Time"))]
    pub max_wait: Option<Duration>,
    /// A request that would have to wait behind this many others is rejected.
    pub max_queued: Option<u32>,
    /// Whether an administrator may release or abort a request that waits. Default: true.
    pub manual_release: Option<bool>,
    /// Whether the limit holds for all the replicas of a service together. Default: false.
    #[cfg_attr(feature = "serde", serde(default, with = "OrDefault::<bool>"))]
    pub shared: bool,
}

impl ThrottleSpec {
    /// Makes a throttle that counts every request and delays those over the limit.
    pub fn new(name: impl Into<String>, limit: impl Into<LimitSpec>) -> Self {
        Self { name: name.into(), limit: limit.into(), ..Self::default() }
    }

    pub(super) fn compile(&self, names: &Names) -> Result<Throttle, ConfigError> {
        if self.counts == Counts::Awts {
            return Err(ConfigError::new("only a utility limit can count AWTs")
                .with_help("use a `[[utility_limit]]`")
                .under("counts"));
        }
        if self.workloads.is_empty() {
            let criteria = criteria::compile(&self.matching, &self.exclude, names.case)?;
            return self.with_scope(ThrottleScope::System(criteria), names);
        }
        let group = names.workloads.resolve_all("workloads", &self.workloads)?;
        for (key, tables) in [("match", &self.matching), ("exclude", &self.exclude)] {
            if !tables.is_empty() {
                let message = "a throttle takes `workloads` or criteria, not both";
                return Err(ConfigError::new(message).under(key));
            }
        }
        self.with_scope(ThrottleScope::Group(group), names)
    }

    pub(super) fn compile_for_utilities(
        &self,
        settings: &Settings,
        names: &Names,
    ) -> Result<Throttle, ConfigError> {
        if !self.workloads.is_empty() {
            return Err(ConfigError::new("a utility limit takes no `workloads`")
                .with_help("for a group of workloads, use a `[[throttle]]`")
                .under("workloads"));
        }
        let mut criteria = criteria::compile(&self.matching, &self.exclude, names.case)?;
        if !settings.high_mloadx_limit {
            count_mloadx_as_multiload(&mut criteria);
        }
        for table in criteria.any_of.iter_mut().filter(|table| !tests(table, Field::Utility)) {
            table.push(Criterion::utilities(Utility::JOBS));
        }
        self.with_scope(ThrottleScope::Utility(criteria), names)
    }

    pub(super) fn with_scope(
        &self,
        scope: ThrottleScope,
        names: &Names,
    ) -> Result<Throttle, ConfigError> {
        let Self { counts, max_wait, max_queued, shared, .. } = *self;
        per::check("per", &self.per)?;
        TimeSpan::check("max_wait", max_wait)?;
        let limit = limit::compile(&self.limit, names)?;
        let plain = Throttle::new(self.name.trim().into(), scope, limit);
        let names_objects = |c: &Criteria| c.any_of.iter().all(|t| tests(t, Field::Targets));
        if self.per.contains(&Per::Object) && !plain.criteria().is_some_and(names_objects) {
            let message = "a throttle per object needs objects in each `match` table";
            let help = r#"to count every table, add `match = { table = "*" }`"#;
            return Err(ConfigError::new(message).with_help(help).under("per"));
        }
        Ok(Throttle {
            per: self.per.clone(),
            counts,
            limit_for: key::named_limits(&self.limit_for, &self.per, names)?,
            over_limit: self.over_limit.resolve("over_limit", &names.states)?,
            max_wait,
            max_queued,
            manual_release: self.manual_release.unwrap_or(true),
            shared,
            ..plain
        })
    }
}

fn tests(table: &[Criterion], field: Field) -> bool {
    table.iter().any(|criterion| criterion.field() == field)
}

/// A compiled [`ThrottleSpec`], or the limit of a workload or a partition.
#[derive(Debug, Clone, PartialEq)]
pub struct Throttle {
    /// The throttle's name. A workload's own throttle has the workload's name.
    pub name: Arc<str>,
    /// The name in logs. It is numbered if a workload or an earlier throttle has the same name.
    pub label: Arc<str>,
    /// The keys that lead to the throttle's rule in the spec. A built-in throttle has none.
    pub path: KeyPath,
    /// The requests that the throttle counts.
    pub scope: ThrottleScope,
    /// Keeps a separate counter for each user, account or the like. If empty, all share one.
    pub per: Vec<Per>,
    /// What the limit is a number of.
    pub counts: Counts,
    /// The limit of each counter that `limit_for` does not name.
    pub limit: Limit,
    /// The limits of named counters, by [key](crate::route::PreparedSource::key).
    pub limit_for: BTreeMap<Arc<str>, Limit>,
    /// What happens to a request that finds its counter full.
    pub over_limit: ByState<OverLimit>,
    /// Whether a flex action may release requests past the limit. Only a workload's own can flex.
    pub flex: ByState<bool>,
    /// A request that the throttle counts is rejected after this long in the delay queue.
    pub max_wait: Option<Duration>,
    /// A request that would have to wait is rejected if this many wait on its counter.
    pub max_queued: Option<u32>,
    /// Whether an administrator may release or abort a request that the throttle holds.
    pub manual_release: bool,
    /// Whether the replicas of a service share each counter. Otherwise each has its own.
    pub shared: bool,
    /// Whether the throttle is worth listing while it counts nothing. The built-in limits on
    /// backups and MLOADX are not, since most systems never meet them.
    pub is_listed_when_idle: bool,
}

impl Throttle {
    /// Makes a throttle that has one counter and delays the requests over its limit.
    pub fn new(name: Arc<str>, scope: ThrottleScope, limit: Limit) -> Self {
        Self {
            label: name.clone(),
            name,
            path: KeyPath::default(),
            scope,
            per: Vec::new(),
            limit,
            limit_for: BTreeMap::new(),
            counts: Counts::Requests,
            over_limit: OverLimit::Delay.into(),
            flex: false.into(),
            manual_release: true,
            shared: false,
            is_listed_when_idle: true,
            max_wait: None,
            max_queued: None,
        }
    }

    /// Returns the limit of the counter that has this key.
    #[inline]
    pub fn limit_of(&self, key: Option<&str>) -> &Limit {
        key.and_then(|key| self.limit_for.get(key)).unwrap_or(&self.limit)
    }

    /// Returns the throttle's criteria, or `None` if it counts by workload.
    pub fn criteria(&self) -> Option<&Criteria> {
        match &self.scope {
            ThrottleScope::System(criteria) | ThrottleScope::Utility(criteria) => Some(criteria),
            ThrottleScope::Workload(_) | ThrottleScope::Group(_) | ThrottleScope::Partition(_) => {
                None
            }
        }
    }

    /// Returns the workloads that the throttle counts, or none if it counts by criteria.
    pub fn workloads(&self) -> &[WorkloadId] {
        match &self.scope {
            ThrottleScope::Workload(workload) => std::slice::from_ref(workload),
            ThrottleScope::Group(workloads) | ThrottleScope::Partition(workloads) => workloads,
            ThrottleScope::System(_) | ThrottleScope::Utility(_) => &[],
        }
    }

    /// Whether the throttle counts utility jobs alone, and no SQL request.
    pub fn counts_only_jobs(&self) -> bool {
        matches!(self.scope, ThrottleScope::Utility(_))
    }

    /// Whether the bypass users skip the throttle, as they do a system's or a partition's.
    #[inline]
    pub(crate) fn can_be_bypassed(&self) -> bool {
        match self.scope {
            ThrottleScope::System(_) | ThrottleScope::Partition(_) => true,
            ThrottleScope::Workload(_) | ThrottleScope::Group(_) | ThrottleScope::Utility(_) => {
                false
            }
        }
    }
}

/// The requests that a throttle counts.
#[derive(Debug, Clone, PartialEq)]
pub enum ThrottleScope {
    /// The requests that match, except those of bypass users.
    System(Criteria),
    /// The requests of this workload.
    Workload(WorkloadId),
    /// The requests of any of these workloads.
    Group(Vec<WorkloadId>),
    /// The requests of a partition's workloads, which are listed without the tactical ones. Those
    /// of bypass users are left out too.
    Partition(Vec<WorkloadId>),
    /// The utility jobs that match. Each table of the criteria names its utilities.
    Utility(Criteria),
}

/// What a throttle's limit is a number of.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Counts {
    /// Each request or job counts as one.
    #[default]
    Requests,
    /// Each request counts as its [cost](ampgate_classify::Query::cost).
    Cost,
    /// Each utility job counts as the AWTs that it holds on one AMP in its present phase.
    Awts,
}

impl Word for Counts {
    const WHAT: &str = "thing to count";
    const WORDS: &[(&str, Self)] =
        &[("requests", Self::Requests), ("cost", Self::Cost), ("awts", Self::Awts)];
}

impl Word for OverLimit {
    const WHAT: &str = "choice";
    const WORDS: &[(&str, Self)] =
        &[("delay", Self::Delay), ("reject", Self::Reject), ("warn", Self::Warn)];
}

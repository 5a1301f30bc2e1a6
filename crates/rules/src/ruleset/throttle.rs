//! The `[[throttle]]`, `[[utility_limit]]` and `[[session_limit]]` tables.

use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Criteria, Criterion, Field};
use serde::Deserialize;

use super::WorkloadId;
use super::criteria::{self, Tables};
use super::limit::{self, Limit, LimitFile};
use super::names::{List, Name, Names};
use super::settings::JOBS;
use crate::file::{AnyCase, ConfigError, Span, Spanned, TimeSpan, Word};

/// A limit on how many requests run at once.
#[derive(Debug, Clone, PartialEq)]
pub struct Throttle {
    /// For a workload's own throttle, the workload's.
    pub name: Name,
    /// Its name in logs, which no other throttle has: `name`, numbered if another kind has it too.
    pub label: Arc<str>,
    /// The requests that it counts.
    pub scope: ThrottleScope,
    /// Where `match` or `workloads` is written.
    pub match_span: Option<Span>,
    /// What has a counter each. `None` is one counter for all.
    pub per: Option<Per>,
    /// The limit of each counter.
    pub limit: Limit,
    /// What happens to a request that finds its counter full.
    pub over_limit: OverLimit,
    /// A request that it counts is rejected after this long in the delay queue.
    pub max_wait: Option<Duration>,
    /// A request that would have to wait is rejected if this many wait on its counter.
    pub max_queued: Option<u32>,
}

impl Throttle {
    /// A throttle with one counter, which delays.
    pub fn new(name: Name, scope: ThrottleScope, limit: Limit) -> Self {
        Self {
            label: name.text.clone(),
            name,
            scope,
            match_span: None,
            per: None,
            limit,
            over_limit: OverLimit::Delay,
            max_wait: None,
            max_queued: None,
        }
    }

    /// Its criteria, unless it goes by workload.
    pub fn criteria(&self) -> Option<&Criteria> {
        match &self.scope {
            ThrottleScope::System(criteria) | ThrottleScope::Utility(criteria) => Some(criteria),
            ThrottleScope::Workload(_) | ThrottleScope::Group(_) => None,
        }
    }

    /// The workloads that it counts; none if it goes by criteria.
    pub fn workloads(&self) -> &[WorkloadId] {
        match &self.scope {
            ThrottleScope::Workload(workload) => std::slice::from_ref(workload),
            ThrottleScope::Group(workloads) => workloads,
            ThrottleScope::System(_) | ThrottleScope::Utility(_) => &[],
        }
    }
}

/// The requests that a throttle counts.
#[derive(Debug, Clone, PartialEq)]
pub enum ThrottleScope {
    /// Those that match, except bypass users'.
    System(Criteria),
    /// Those of this workload.
    Workload(WorkloadId),
    /// Those of any of these workloads.
    Group(Vec<WorkloadId>),
    /// The utility jobs that match. Each table of the criteria names its utilities.
    Utility(Criteria),
}

/// What has a counter each.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Per {
    /// Each user.
    User,
    /// Each account string.
    Account,
    /// Each profile.
    Profile,
    /// Each client program.
    Application,
    /// Each client address.
    Ip,
    /// Each database object that the rule's `match` names.
    Object,
}

impl Word for Per {
    const WHAT: &str = "thing to count by";
    const WORDS: &[(&str, Self)] = &[
        ("user", Self::User),
        ("account", Self::Account),
        ("profile", Self::Profile),
        ("application", Self::Application),
        ("ip", Self::Ip),
        ("object", Self::Object),
    ];
}

impl Per {
    /// Those that stay the same for a session, in the order of their discriminants.
    pub const OF_SOURCE: [Self; 5] =
        [Self::User, Self::Account, Self::Profile, Self::Application, Self::Ip];

    /// The fact about a request that chooses its counter.
    pub fn field(self) -> Field {
        match self {
            Self::User => Field::User,
            Self::Account => Field::Account,
            Self::Profile => Field::Profile,
            Self::Application => Field::Application,
            Self::Ip => Field::Ip,
            Self::Object => Field::Targets,
        }
    }
}

/// What happens to a request that finds a counter full.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum OverLimit {
    /// It waits in the delay queue.
    #[default]
    Delay,
    /// It is rejected.
    Reject,
}

impl Word for OverLimit {
    const WHAT: &str = "choice";
    const WORDS: &[(&str, Self)] = &[("delay", Self::Delay), ("reject", Self::Reject)];
}

/// A limit on how many sessions are logged on at once.
#[derive(Debug, Clone, PartialEq)]
pub struct SessionLimit {
    /// Its name in a refusal.
    pub name: Name,
    /// The sessions that it counts, by source alone.
    pub criteria: Criteria,
    /// What has a counter each, which is never an object. `None` is one counter for all.
    pub per: Option<Per>,
    /// The limit of each counter.
    pub limit: Limit,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ThrottleFile {
    /// Its name in the log.
    pub(super) name: Spanned<String>,
    /// The requests that it counts. Default: all.
    r#match: Tables,
    /// Any one of these criteria keeps a request out.
    exclude: Tables,
    /// In place of `match`: a group of workloads that share the limit.
    workloads: Option<List>,
    /// What has a counter each. Default: one counter for all.
    per: Option<Spanned<AnyCase<Per>>>,
    /// How many may run at once: a number, `unlimited`, or a table by state.
    limit: LimitFile,
    /// What happens to a request over the limit. Default: `delay`.
    #[serde(default)]
    over_limit: AnyCase<OverLimit>,
    /// A request that has been delayed this long is rejected.
    max_wait: Option<TimeSpan>,
    /// A request that would have to wait behind this many is rejected.
    max_queued: Option<u32>,
}

impl ThrottleFile {
    pub(super) fn compile(&self, names: &Names) -> Result<Throttle, ConfigError> {
        let scope = match (&self.workloads, self.r#match.as_ref().or(self.exclude.as_ref())) {
            (None, _) => ThrottleScope::System(criteria::compile(&self.r#match, &self.exclude)?),
            (Some(group), None) => {
                ThrottleScope::Group(names.workloads.resolve_all("workloads", group)?)
            }
            (Some(_), Some(criteria)) => {
                return Err(criteria.error("a throttle takes `workloads` or criteria, not both"));
            }
        };
        self.with_scope(scope, names)
    }

    pub(super) fn compile_for_utilities(&self, names: &Names) -> Result<Throttle, ConfigError> {
        if let Some(group) = &self.workloads {
            let help = "for a group of workloads, use a `[[throttle]]`";
            return Err(group.error("a utility limit takes no `workloads`").with_help(help));
        }
        let mut criteria = criteria::compile(&self.r#match, &self.exclude)?;
        for table in criteria.any_of.iter_mut().filter(|table| !tests(table, Field::Utility)) {
            table.push(Criterion::Utility(JOBS.to_vec()));
        }
        self.with_scope(ThrottleScope::Utility(criteria), names)
    }

    fn with_scope(&self, scope: ThrottleScope, names: &Names) -> Result<Throttle, ConfigError> {
        let limit = limit::compile(&self.limit, names)?;
        let throttle = Throttle {
            match_span: (self.r#match.as_ref().map(Spanned::span))
                .or(self.workloads.as_ref().map(Spanned::span)),
            per: self.per.as_ref().map(|per| per.0),
            over_limit: self.over_limit.0,
            max_wait: self.max_wait.map(|time| time.0),
            max_queued: self.max_queued,
            ..Throttle::new(Name::written(&self.name), scope, limit)
        };
        let names_objects = |c: &Criteria| c.any_of.iter().all(|t| tests(t, Field::Targets));
        match &self.per {
            Some(per)
                if per.0 == Per::Object && !throttle.criteria().is_some_and(names_objects) =>
            {
                Err(per
                    .error("a throttle per object needs objects in each `match` table")
                    .with_help(r#"to count every table, add `match = { table = "*" }`"#))
            }
            _ => Ok(throttle),
        }
    }
}

fn tests(table: &[Criterion], field: Field) -> bool {
    table.iter().any(|criterion| criterion.field() == field)
}

/// Gives each throttle a label of its own.
pub fn dedup_labels(throttles: &mut [Throttle]) {
    let mut taken = foldhash::HashSet::default();
    for throttle in throttles {
        let mut number = 1;
        while !taken.insert(throttle.label.clone()) {
            number += 1;
            throttle.label = format!("{} ({number})", throttle.name).into();
        }
    }
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct SessionLimitFile {
    /// Its name in the log.
    pub(super) name: Spanned<String>,
    /// The sessions that it counts, by source criteria. Default: all.
    r#match: Tables,
    /// Any one of these criteria keeps a session out.
    exclude: Tables,
    /// What has a counter each. Default: one counter for all.
    per: Option<Spanned<AnyCase<Per>>>,
    /// How many may be logged on at once: a number, `unlimited`, or a table by state.
    limit: LimitFile,
}

impl SessionLimitFile {
    pub(super) fn compile(&self, names: &Names) -> Result<SessionLimit, ConfigError> {
        let criteria = criteria::compile(&self.r#match, &self.exclude)?;
        let too_early = |field: Field| format!("a session limit cannot know `{field}` at logon");
        let help = "use user, account, profile, application, client_id, ip or query_band";
        for (written, used) in
            [(&self.r#match, &criteria.any_of.concat()), (&self.exclude, &criteria.exclude)]
        {
            let of_query = used.iter().map(Criterion::field).find(|field| !field.is_source());
            if let (Some(written), Some(field)) = (written, of_query) {
                return Err(written.error(too_early(field)).with_help(help));
            }
        }
        if let Some(per) = self.per.as_ref().filter(|per| per.0 == Per::Object) {
            return Err(per.error("a session limit cannot count per object"));
        }
        Ok(SessionLimit {
            name: Name::written(&self.name),
            criteria,
            per: self.per.as_ref().map(|per| per.0),
            limit: limit::compile(&self.limit, names)?,
        })
    }
}

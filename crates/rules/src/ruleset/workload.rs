//! The `[[workload]]` tables.

use std::time::Duration;

use ampgate_classify::Criteria;
use serde::Deserialize;

use super::criteria::{self, Tables};
use super::limit::{self, LimitFile};
use super::names::{Name, Names};
use super::priority::{self, Priority, PriorityFile, percent};
use super::throttle::{OverLimit, Throttle, ThrottleScope};
use super::{DEFAULT_WORKLOAD, Id, IdVec, Limit, Rules, ThrottleId, WorkloadId};
use crate::file::{AnyCase, ConfigError, PlainOr, Size, Span, Spanned, Table, TimeSpan};

/// A class of requests that share a priority, a limit and a goal.
#[derive(Debug, Clone, PartialEq)]
pub struct Workload {
    /// The log's `WDName`.
    pub name: Name,
    /// The requests that it takes, unless an earlier workload does. With no `match`, none.
    pub criteria: Criteria,
    /// Where `match` is written.
    pub match_span: Option<Span>,
    /// Its priority, unless an environment changes it.
    pub priority: Priority,
    /// Where `priority` is written.
    pub(crate) priority_span: Option<Span>,
    /// Whether its steps use the expedited work types.
    pub expedited: bool,
    /// The throttles that count its requests: its own, and then those of its groups.
    pub throttles: Vec<ThrottleId>,
    /// Its built-in exceptions, if it is tactical.
    pub tactical: Option<Tactical>,
    /// Its service goal.
    pub goal: Option<Goal>,
}

/// How much a tactical request may use before it is demoted.
#[derive(Debug, Clone, PartialEq)]
pub struct Tactical {
    /// Past this, it is demoted on that node.
    pub cpu_per_node: Duration,
    /// Past this many bytes, it is demoted on that node.
    pub io_per_node: u64,
    /// The workload to which it is demoted, which is never tactical.
    pub demote_to: WorkloadId,
    /// Where the thresholds are written.
    pub span: Option<Span>,
    cpu_sum: Option<Duration>,
    io_sum: Option<u64>,
}

impl Tactical {
    /// The documented default.
    pub const CPU_PER_NODE: Duration = Duration::from_secs(2);
    /// The documented default.
    pub const IO_PER_NODE: u64 = 200_000_000;

    /// Past this over all nodes, the request is moved.
    pub fn cpu_sum(&self, nodes: u32) -> Duration {
        self.cpu_sum.unwrap_or(self.cpu_per_node.saturating_mul(nodes))
    }

    /// Past this many bytes over all nodes, the request is moved.
    pub fn io_sum(&self, nodes: u32) -> u64 {
        self.io_sum.unwrap_or(self.io_per_node.saturating_mul(nodes.into()))
    }
}

/// A service goal: `percent` of the requests complete within `response` of their arrival.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Goal {
    /// The longest response that meets it.
    pub response: Duration,
    /// Above 0, up to 100.
    pub percent: f64,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct WorkloadFile {
    /// Its name in the log. `WD-Default` takes the requests that match no workload.
    pub(super) name: Spanned<String>,
    /// A level, or a share of an SLG tier. Default: `medium`.
    priority: Option<PriorityFile>,
    /// Whether an SLG tier 1 workload is expedited, as tactical ones always are.
    expedite: Option<Spanned<bool>>,
    /// The requests that it takes. Left out, it only receives moved requests.
    r#match: Tables,
    /// Any one of these criteria keeps a request out.
    exclude: Tables,
    /// How many of its requests may run at once: a number, `unlimited`, or a table by state.
    limit: Option<LimitFile>,
    /// What happens to a request over the limit. Default: `delay`.
    #[serde(default)]
    over_limit: AnyCase<OverLimit>,
    /// A request that has been delayed this long is rejected.
    max_wait: Option<TimeSpan>,
    /// A request that would have to wait behind this many is rejected.
    max_queued: Option<u32>,
    /// Where a tactical request goes when it passes a threshold. Default: `WD-Default`.
    demote_to: Option<Spanned<String>>,
    /// A tactical workload's thresholds.
    demote_after: Option<Spanned<Table<DemoteAfterFile>>>,
    /// Its service goal. A time alone is the `response`.
    goal: Option<PlainOr<TimeSpan, GoalFile>>,
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct DemoteAfterFile {
    /// Default: `2s`.
    cpu_per_node: Option<TimeSpan>,
    /// Default: `200MB`.
    io_per_node: Option<Size>,
    /// Over all nodes. Default: `cpu_per_node` times the node count.
    cpu: Option<TimeSpan>,
    /// Over all nodes. Default: `io_per_node` times the node count.
    io: Option<Size>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct GoalFile {
    /// The longest response that meets it, delay included.
    response: TimeSpan,
    /// The part of the requests that must meet it. Default: 95.
    percent: Option<Spanned<f64>>,
}

/// The workloads, and their own throttles.
pub(super) fn compile(
    written: &Rules<WorkloadFile>,
    names: &Names,
) -> Result<(IdVec<WorkloadId, Workload>, Vec<Throttle>), ConfigError> {
    let (mut workloads, mut throttles) = (IdVec::from(Vec::new()), Vec::new());
    for (index, file) in written.iter().enumerate() {
        let own = file.throttle(WorkloadId::from_index(index), names)?;
        workloads.push(file.compile(names)?);
        throttles.extend(own);
    }
    if workloads.len() < names.workloads.len() {
        workloads.push(Workload {
            name: Name::built_in(DEFAULT_WORKLOAD),
            criteria: Criteria::nothing(),
            match_span: None,
            priority: Priority::default(),
            priority_span: None,
            expedited: false,
            throttles: Vec::new(),
            tactical: None,
            goal: None,
        });
    }
    for (file, workload) in written.iter().zip(&workloads) {
        let target = workload.tactical.as_ref().map(|tactical| &workloads[tactical.demote_to]);
        if let Some(target) = target.filter(|target| target.tactical.is_some()) {
            let message = format!("`{}` demotes to the tactical `{}`", workload.name, target.name);
            let help = "set `demote_to` to a workload that is not tactical";
            return Err(file
                .demote_to
                .as_ref()
                .unwrap_or(&file.name)
                .error(message)
                .with_help(help));
        }
    }
    Ok((workloads, throttles))
}

impl WorkloadFile {
    fn compile(&self, names: &Names) -> Result<Workload, ConfigError> {
        let priority =
            self.priority.as_ref().map(priority::compile).transpose()?.unwrap_or_default();
        Ok(Workload {
            name: Name::written(&self.name),
            criteria: match (&self.r#match, &self.exclude) {
                (None, None) => Criteria::nothing(),
                (None, Some(exclude)) => {
                    return Err(exclude
                        .error("a workload with no `match` takes no request to exclude")
                        .with_help("to take all other requests, add `match = {}`"));
                }
                (matching, exclude) => criteria::compile(matching, exclude)?,
            },
            match_span: self.r#match.as_ref().map(Spanned::span),
            priority,
            priority_span: self.priority.as_ref().map(Spanned::span),
            expedited: self.expedited(priority)?,
            throttles: Vec::new(),
            tactical: self.tactical(priority, names)?,
            goal: self.goal.as_ref().map(goal).transpose()?,
        })
    }

    fn throttle(&self, id: WorkloadId, names: &Names) -> Result<Option<Throttle>, ConfigError> {
        let limit = match &self.limit {
            Some(written) => limit::compile(written, names)?,
            None if self.max_wait.is_some() || self.max_queued.is_some() => Limit::default(),
            None => return Ok(None),
        };
        Ok(Some(Throttle {
            over_limit: self.over_limit.0,
            max_wait: self.max_wait.map(|time| time.0),
            max_queued: self.max_queued,
            ..Throttle::new(Name::written(&self.name), ThrottleScope::Workload(id), limit)
        }))
    }

    fn expedited(&self, priority: Priority) -> Result<bool, ConfigError> {
        let by_default = priority == Priority::Tactical;
        match (&self.expedite, priority) {
            (Some(asked), Priority::Slg { tier: 1, .. }) => Ok(asked.value),
            (Some(asked), _) if asked.value != by_default => Err(asked
                .error("only a workload in SLG tier 1 can choose to `expedite`")
                .with_help("tactical work is always expedited, and lower work never")),
            _ => Ok(by_default),
        }
    }

    fn tactical(&self, priority: Priority, names: &Names) -> Result<Option<Tactical>, ConfigError> {
        let span = self.demote_after.as_ref().map(Spanned::span);
        if priority != Priority::Tactical {
            return match self.demote_to.as_ref().map(Spanned::span).or(span) {
                None => Ok(None),
                Some(span) => Err(ConfigError::new("only a tactical workload is demoted")
                    .at(span)
                    .with_help("to move other requests, use an `[[exception]]` with `move_to`")),
            };
        }
        let after = self.demote_after.as_ref().map(|written| written.0).unwrap_or_default();
        Ok(Some(Tactical {
            cpu_per_node: after.cpu_per_node.map_or(Tactical::CPU_PER_NODE, |time| time.0),
            io_per_node: after.io_per_node.map_or(Tactical::IO_PER_NODE, |size| size.0),
            demote_to: match &self.demote_to {
                Some(name) => names.workloads.resolve(name)?,
                None => names.workloads.find_default(),
            },
            span,
            cpu_sum: after.cpu.map(|time| time.0),
            io_sum: after.io.map(|size| size.0),
        }))
    }
}

fn goal(written: &PlainOr<TimeSpan, GoalFile>) -> Result<Goal, ConfigError> {
    let (response, set) = match written {
        PlainOr::Plain(response) => (response, None),
        PlainOr::Table(table) => (&table.response, table.percent.as_ref()),
    };
    let percent = set.map_or(Ok(95.0), |set| percent("percent", set))?;
    Ok(Goal { response: response.0, percent })
}

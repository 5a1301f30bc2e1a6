//! The `[[exception]]` tables.

use std::time::Duration;

use serde::Deserialize;

use super::names::{List, Name, Names};
use super::{Id, IdVec, Workload, WorkloadId};
use crate::file::{AnyCase, ConfigError, PlainOr, Size, Span, Spanned, Table, TimeSpan, Word};

/// What to do when a running request has used too much.
#[derive(Debug, Clone, PartialEq)]
pub struct Exception {
    /// Its name in the log.
    pub name: Name,
    /// The workloads that it watches.
    pub workloads: Vec<WorkloadId>,
    /// It fires when the request has passed all of these.
    pub when: Thresholds,
    /// What it then does.
    pub action: ExceptionAction,
    /// Where `action` is written.
    pub action_span: Option<Span>,
}

/// Amounts that a request may reach but not pass.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Thresholds {
    /// CPU over all AMPs.
    pub cpu: Option<Duration>,
    /// Physical bytes over all AMPs.
    pub io: Option<u64>,
    /// Time since its arrival, delay included.
    pub elapsed: Option<Duration>,
    /// Time spent waiting for locks.
    pub blocked: Option<Duration>,
    /// Bytes of spool.
    pub spool: Option<u64>,
    /// By what percent the mean AMP's CPU falls short of the busiest one's.
    pub cpu_skew: Option<f64>,
}

/// What an exception does, besides being logged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ExceptionAction {
    /// Nothing more.
    Log,
    /// Moves the request to this workload.
    MoveTo(WorkloadId),
    /// Aborts the request.
    Abort,
    /// Aborts the request if it is a SELECT whose transaction has written nothing.
    AbortSelects,
}

impl Word for ExceptionAction {
    const WHAT: &str = "exception action";
    const WORDS: &[(&str, Self)] =
        &[("log", Self::Log), ("abort", Self::Abort), ("abort-selects", Self::AbortSelects)];
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ExceptionFile {
    /// Its name in the log.
    pub(super) name: Spanned<String>,
    /// The workloads that it watches. Default: all, except one that it moves requests to.
    workloads: Option<List>,
    /// It fires when a request has passed all of these.
    when: Spanned<Table<ThresholdsFile>>,
    /// Default: `log`.
    action: Option<Spanned<PlainOr<AnyCase<ExceptionAction>, MoveFile>>>,
}

#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ThresholdsFile {
    /// CPU over all AMPs.
    cpu: Option<TimeSpan>,
    /// Physical bytes over all AMPs.
    io: Option<Size>,
    /// Time since the request's arrival, delay included.
    elapsed: Option<TimeSpan>,
    /// Time spent waiting for locks.
    blocked: Option<TimeSpan>,
    /// The size of its spool.
    spool: Option<Size>,
    /// By what percent the mean AMP's CPU falls short of the busiest one's.
    cpu_skew_percent: Option<f64>,
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct MoveFile {
    /// The workload to move the request to.
    move_to: Spanned<String>,
}

impl ExceptionFile {
    pub(super) fn compile(&self, names: &Names) -> Result<Exception, ConfigError> {
        let action = match self.action.as_deref() {
            None => ExceptionAction::Log,
            Some(PlainOr::Plain(word)) => word.0,
            Some(PlainOr::Table(MoveFile { move_to })) => {
                ExceptionAction::MoveTo(names.workloads.resolve(move_to)?)
            }
        };
        let workloads = match &self.workloads {
            Some(list) => names.workloads.resolve_all("workloads", list)?,
            None => (0..names.workloads.len())
                .map(WorkloadId::from_index)
                .filter(|&workload| action != ExceptionAction::MoveTo(workload))
                .collect(),
        };
        Ok(Exception {
            name: Name::written(&self.name),
            workloads,
            when: self.thresholds()?,
            action,
            action_span: self.action.as_ref().map(Spanned::span),
        })
    }

    fn thresholds(&self) -> Result<Thresholds, ConfigError> {
        let ThresholdsFile { cpu, io, elapsed, blocked, spool, cpu_skew_percent } = self.when.0;
        let thresholds = Thresholds {
            cpu: cpu.map(|time| time.0),
            io: io.map(|size| size.0),
            elapsed: elapsed.map(|time| time.0),
            blocked: blocked.map(|time| time.0),
            spool: spool.map(|size| size.0),
            cpu_skew: cpu_skew_percent,
        };
        if thresholds == Thresholds::default() {
            let help = "give one or more of cpu, io, elapsed, blocked, spool and cpu_skew_percent";
            return Err(self.when.error("`when` has no threshold").with_help(help));
        }
        if cpu_skew_percent.is_some_and(|percent| !(0.0..100.0).contains(&percent)) {
            return Err(self.when.error("`cpu_skew_percent` is from 0 to below 100"));
        }
        Ok(thresholds)
    }
}

/// Refuses moves and demotions that could bring a request back to a workload that it has left.
pub(super) fn refuse_cycles(
    workloads: &IdVec<WorkloadId, Workload>,
    exceptions: &[Exception],
) -> Result<(), ConfigError> {
    let demotion = |workload: &Workload| workload.tactical.as_ref().map(|t| (t.demote_to, None));
    let mut moves: IdVec<_, Vec<Move>> =
        workloads.iter().map(demotion).map(Vec::from_iter).collect();
    for exception in exceptions {
        if let ExceptionAction::MoveTo(to) = exception.action {
            // One that watches its destination among others only leaves those requests where they are.
            let sources = exception
                .workloads
                .iter()
                .filter(|&&from| from != to || exception.workloads == [to]);
            sources.for_each(|&from| moves[from].push((to, Some(exception))));
        }
    }
    let (mut path, mut cleared) = (Vec::new(), workloads.map(|_| false));
    let starts = &mut workloads.ids();
    if !starts.any(|start| comes_back((start, None), &moves, &mut path, &mut cleared)) {
        return Ok(());
    }
    let again = path[path.len() - 1].0;
    let cycle = &path[path.iter().take_while(|step| step.0 != again).count()..];
    let route: Vec<&str> = cycle.iter().map(|step| &*workloads[step.0].name).collect();
    Err(ConfigError {
        message: format!("requests can be moved in a cycle: {}", route.join(" to ")),
        path: Default::default(),
        span: cycle.iter().rev().find_map(|step| step.1?.action_span.clone()),
        help: Some("move requests one way only, towards lower priority".into()),
    })
}

/// A destination, and the exception that leads there unless it is a tactical demotion.
type Move<'a> = (WorkloadId, Option<&'a Exception>);

/// Searches depth first. On success, `path` ends with a workload that it holds twice.
fn comes_back<'a>(
    step: Move<'a>,
    moves: &IdVec<WorkloadId, Vec<Move<'a>>>,
    path: &mut Vec<Move<'a>>,
    cleared: &mut IdVec<WorkloadId, bool>,
) -> bool {
    if cleared[step.0] {
        return false;
    }
    let visited = path.iter().any(|earlier| earlier.0 == step.0);
    path.push(step);
    if visited || moves[step.0].iter().any(|&next| comes_back(next, moves, path, cleared)) {
        return true;
    }
    path.pop();
    cleared[step.0] = true;
    false
}

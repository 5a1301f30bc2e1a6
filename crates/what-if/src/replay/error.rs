//! Why a log cannot be replayed.

use std::sync::Arc;

use ampgate::file::ConfigError;
use ampgate::record::column_of;
use ampgate::ruleset::RuleKind;
use ampgate_classify::Field;
use ampgate_sim_driver::SimError;
use ampgate_sim_driver::model::MAX_TIME;
use jiff::civil::DateTime;

/// Why a log cannot be replayed at all, or cannot be replayed under some ruleset.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum ReplayError {
    #[error("the log has no requests")]
    Empty,
    #[error("no request in the log has a FirstRespTime, so no run time is known")]
    NoRunTimes,
    #[error(
        "the log runs from {first} to {last}, which passes the limit of {} days; check the \
         StartTime and FirstRespTime of request {request} and of the first request",
        MAX_TIME.as_secs() / 86_400
    )]
    TooLong { first: DateTime, last: DateTime, request: u64 },
    #[error("the log's workloads make no valid ruleset: {}", .0.message)]
    LoggedWorkloads(ConfigError),
    #[error(
        "workload `{workload}` tests `{field}`, but the log has no {} for request {request}, \
         and {}",
        column_of(*field),
        match logged {
            Some(name) => format!("the ruleset lacks its logged workload, `{name}`"),
            None => "no WDName to fall back on".into(),
        }
    )]
    UndecidedWorkload { workload: Arc<str>, field: Field, request: u64, logged: Option<Arc<str>> },
    #[error(
        "{kind} `{rule}` depends on `{field}`, but the log has no {} for request {request}",
        column_of(*field)
    )]
    UndecidedRule { kind: RuleKind, rule: Arc<str>, field: Field, request: u64 },
    #[error(
        "`bypass` depends on `{field}`, but the log has no {} for request {request}",
        column_of(*field)
    )]
    UndecidedBypass { field: Field, request: u64 },
    #[error("the rules test the query band name `{0}`, which the settings said that none would")]
    BandLeftOut(String),
    #[error("throttle `{throttle}` counts cost, but the log has no Cost column")]
    NoCosts { throttle: Arc<str> },
    #[error("{}", match has_column {
        true => format!("no request in the log has `{band}` in its query band"),
        false => format!("the log has no QueryBand column in which to find `{band}`"),
    })]
    NoJobs { band: String, has_column: bool },
    #[error("no request arrived in the given period; the log runs from {first} to {last}")]
    EmptyPeriod { first: DateTime, last: DateTime },
    #[error(transparent)]
    Simulation(#[from] SimError),
}

pub(crate) type Result<T, E = ReplayError> = std::result::Result<T, E>;

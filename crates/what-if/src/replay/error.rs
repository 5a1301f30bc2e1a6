//! Why a log cannot be replayed.

use std::sync::Arc;

use ampgate_classify::Field;
use ampgate_dbql::Column;
use ampgate_sim_driver::SimError;
use ampgate_sim_driver::model::{MAX_REQUESTS, MAX_TIME};
use jiff::civil::DateTime;

use super::MAX_SCALE;

/// Why a log cannot be replayed, or not under some rules.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum ReplayError {
    #[error("the log has no requests")]
    Empty,
    #[error("no request in the log has a FirstRespTime, so no run time is known")]
    NoRunTimes,
    #[error(
        "the log runs from {first} to {last}, which passes the limit of {} days; check the StartTime and FirstRespTime \
         of request {request} and of the first",
        MAX_TIME.as_secs() / 86_400
    )]
    TooLong { first: DateTime, last: DateTime, request: u64 },
    #[error("the log's workloads make no valid ruleset: {0}")]
    LoggedWorkloads(String),
    #[error(
        "workload `{workload}` tests `{field}`, but the log has no {column} for request {request}, and {}",
        match logged {
            Some(name) => format!("the ruleset lacks its logged workload, `{name}`"),
            None => "no WDName to fall back on".into(),
        }
    )]
    UnknownWorkload {
        workload: Arc<str>,
        field: Field,
        column: Column,
        request: u64,
        logged: Option<Arc<str>>,
    },
    #[error(
        "{kind} `{rule}` depends on `{field}`, but the log has no {column} for request {request}"
    )]
    UnknownCriterion {
        kind: &'static str,
        rule: Arc<str>,
        field: Field,
        column: Column,
        request: u64,
    },
    #[error("`scale` must be above 0 and at most {MAX_SCALE}, not {0}")]
    Scale(f64),
    #[error("a `scale` of {0} passes the limit of {MAX_REQUESTS} requests")]
    ScaledTooFar(f64),
    #[error(
        "`scale` needs new numbers for its copies, and the largest QueryID or SessionID leaves none"
    )]
    NoIdsLeft,
    #[error(transparent)]
    Simulation(#[from] SimError),
}

impl ReplayError {
    /// What to do about it.
    pub fn help(&self) -> Option<String> {
        match self {
            Self::UnknownWorkload { field, column, .. } | Self::UnknownCriterion { field, column, .. } => {
                Some(match field {
                    Field::Targets => "add an export of DBQLObjTbl to the log's files, or take the objects out of the rule".into(),
                    Field::Join | Field::FullScan | Field::TablePercent => {
                        format!("DBQL does not log this; take `{field}` out of the rule")
                    }
                    Field::Utility => format!("export {column} or AppID as well, or take the rule out"),
                    _ => format!("export {column} as well, or take `{field}` out of the rule"),
                })
            }
            _ => None,
        }
    }
}

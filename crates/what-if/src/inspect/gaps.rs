//! What a log lacks, and what that rules out.

use ampgate_dbql::Column::{self, *};
use ampgate_dbql::export::Log;
use serde::Serialize;

/// Columns that a log lacks.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// Their names, or the name of a table that was not exported.
    pub columns: Vec<&'static str>,
    /// What cannot be done without them.
    pub rules_out: String,
}

/// The gravest first.
const USES: [(Column, &str); 15] = [
    (FirstRespTime, "Replay, response times and concurrency"),
    (AMPCPUTime, "CPU sharing and priorities: replay keeps the logged run times"),
    (FirstStepTime, "Telling parsing from running"),
    (DelayTime, "Telling delay from parsing: no request counts as delayed"),
    (WDName, "Figures and starting rules by workload, and falling back on the logged workload"),
    (SessionID, "Session chains and session limits: each request is a session of its own"),
    (QueryID, "Joining steps and objects: requests are numbered in order of arrival"),
    (NumOfActiveAMPs, "Knowing the system's size and each request's AMPs"),
    (MaxAMPCPUTime, "Skew"),
    (NumSteps, "The number of each request's steps"),
    (ReqPhysIOKB, "I/O sharing and I/O exceptions"),
    (WDDelayTime, "Telling workload throttles from system throttles"),
    (ErrorCode, "Telling rejected and aborted requests from completed ones"),
    (SpoolUsage, "Spool exceptions"),
    (LockWaitSeconds, "Taking lock waits out of run times"),
];

/// Each with its key in a ruleset.
const CRITERIA: [(Column, &str); 11] = [
    (UserName, "user"),
    (AcctString, "account"),
    (ProfileName, "profile"),
    (AppID, "application"),
    (ClientID, "client_id"),
    (ClientAddr, "ip"),
    (QueryBand, "query_band"),
    (StatementType, "statement"),
    (TDWMEstTotalTime, "estimated_time"),
    (TDWMEstLastRows, "final_rows"),
    (TDWMEstMaxRows, "step_rows"),
];

pub(super) fn of(log: &Log) -> Vec<Gap> {
    let gap = |name, rules_out: &str| Gap { columns: vec![name], rules_out: rules_out.into() };
    let lacks = |&(column, _): &(Column, &str)| !log.columns.contains(column);
    let name_in_export =
        |column: Column| if column == LockWaitSeconds { LockDelay } else { column }.name();
    let mut gaps: Vec<_> = USES
        .into_iter()
        .filter(lacks)
        .map(|(column, used)| gap(name_in_export(column), used))
        .collect();

    let (columns, keys): (Vec<_>, Vec<_>) =
        CRITERIA.into_iter().filter(lacks).map(|(column, key)| (column.name(), key)).unzip();
    gaps.extend(
        (!keys.is_empty())
            .then(|| Gap { columns, rules_out: format!("Rules that test {}", keys.join(", ")) }),
    );
    gaps.extend(
        (!log.columns.contains(Objects))
            .then(|| gap("DBQLObjTbl", "Rules that test databases, tables and other targets")),
    );
    gaps.extend(
        log.steps
            .is_empty()
            .then(|| gap("DBQLStepTbl", "Real step shapes: AWT figures are a lower bound")),
    );
    gaps
}

//! One request's row in the query log.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::DateTime;

use crate::{Delay, Nullable};

/// One request, from arrival to end. Each field names its column.
///
/// A run keeps millions, so whatever repeats is behind an `Arc`: build each [`Origin`], [`Statement`],
/// [`NameAndId`] and [`Failure`] once and clone the pointer.
#[derive(Debug, Clone, PartialEq)]
pub struct Record {
    /// `QueryID`.
    pub query_id: u64,
    /// `SessionID`.
    pub session_id: Nullable<u64>,
    /// Who sent it.
    pub origin: Arc<Origin>,
    /// `QueryBand`, as logs spell it: `=T> a=1; =S> b=2;`.
    pub query_band: Option<Arc<str>>,
    /// What kind of request it is and what it touches.
    pub statement: Option<Arc<Statement>>,

    /// `StartTime`: its arrival.
    pub start: DateTime,
    /// From `start` to `FirstStepTime`, when its first step was sent. NULL if none was.
    pub first_step: Nullable<Duration>,
    /// From `start` to `FirstRespTime`, its end whatever the outcome. NULL if unfinished.
    pub response: Nullable<Duration>,
    /// `DelayTime` and `DelaySeconds`: all its time in the delay queue.
    pub delay: Delay,
    /// `WDDelayTime` and `WDDelaySeconds`: the part of `delay` while its workload's own throttle was full.
    pub workload_delay: Delay,
    /// `AwtWaitSeconds`: per step the longest wait for an AWT on any AMP, summed over steps.
    pub awt_wait: Nullable<Duration>,
    /// `LockWaitSeconds`, or an export's `LockDelay`.
    pub lock_wait: Nullable<Duration>,

    /// `WDID` and `WDName`: the workload in which it started.
    pub workload: Option<Arc<NameAndId>>,
    /// `FinalWDID` and `FinalWDName`: the workload in which it ended.
    pub final_workload: Option<Arc<NameAndId>>,
    /// `TDWMRuleID` and `RuleName`: the rule that held, refused or warned of it.
    pub rule: Option<Arc<NameAndId>>,

    /// `TDWMEstTotalTime`: the optimizer's time, with every step added.
    pub estimated_time: Nullable<Duration>,
    /// `TDWMEstLastRows`: the optimizer's count of result rows.
    pub estimated_final_rows: Nullable<u64>,
    /// `TDWMEstMaxRows`: the optimizer's largest count of rows in any step.
    pub estimated_step_rows: Nullable<u64>,
    /// `TDWMAllAmpFlag`: whether its plan has an all-AMP step.
    pub all_amp: Option<bool>,

    /// `AMPCPUTime`: CPU over all AMPs.
    pub cpu: Nullable<Duration>,
    /// `MaxAMPCPUTime`: CPU on its busiest AMP.
    pub max_amp_cpu: Nullable<Duration>,
    /// `NumOfActiveAMPs`.
    pub active_amps: Option<u32>,
    /// `NumSteps`.
    pub steps: Option<u32>,
    /// `ReqPhysIOKB`, here in bytes.
    pub io_bytes: Nullable<u64>,
    /// `SpoolUsage`: its peak spool in bytes.
    pub spool_bytes: Nullable<u64>,

    /// `TacticalCPUException`: the nodes on which it passed the tactical CPU threshold. Zero is logged as NULL.
    pub tactical_cpu_exceptions: u32,
    /// `TacticalIOException`: the same for I/O.
    pub tactical_io_exceptions: u32,
    /// `ExceptionValue`: a bit for each kind of criterion that fired. Zero is logged as NULL.
    pub exception_value: u32,
    /// `ThrottleBypassed`: it passed a limit because its transaction held locks.
    pub throttle_bypassed: bool,
    /// `WarningOnly`: a rule in warning mode matched it.
    pub warning_only: bool,
    /// `ErrorCode` and `ErrorText`.
    pub error: Option<Arc<Failure>>,
    /// `Outcome`.
    pub outcome: Outcome,
}

impl Record {
    /// A request that has arrived and of which nothing more is known, so it is unfinished.
    pub fn new(query_id: u64, start: DateTime, origin: Arc<Origin>) -> Self {
        Self {
            query_id,
            session_id: Nullable::NULL,
            origin,
            query_band: None,
            statement: None,
            start,
            first_step: Nullable::NULL,
            response: Nullable::NULL,
            delay: Delay::NONE,
            workload_delay: Delay::NONE,
            awt_wait: Nullable::NULL,
            lock_wait: Nullable::NULL,
            workload: None,
            final_workload: None,
            rule: None,
            estimated_time: Nullable::NULL,
            estimated_final_rows: Nullable::NULL,
            estimated_step_rows: Nullable::NULL,
            all_amp: None,
            cpu: Nullable::NULL,
            max_amp_cpu: Nullable::NULL,
            active_amps: None,
            steps: None,
            io_bytes: Nullable::NULL,
            spool_bytes: Nullable::NULL,
            tactical_cpu_exceptions: 0,
            tactical_io_exceptions: 0,
            exception_value: 0,
            throttle_bypassed: false,
            warning_only: false,
            error: None,
            outcome: Outcome::Unfinished,
        }
    }

    /// `FirstStepTime`.
    pub fn first_step_time(&self) -> Option<DateTime> {
        self.first_step.get().map(|after| self.start.saturating_add(after))
    }

    /// `FirstRespTime`.
    pub fn first_response_time(&self) -> Option<DateTime> {
        self.response.get().map(|after| self.start.saturating_add(after))
    }

    /// Returns how long after its arrival the request began to run, or `None` if it never ran.
    ///
    /// Prefer this to [`first_step`](Self::first_step) for a log from elsewhere. Real logs stamp a
    /// `FirstStepTime` on some rejected requests, and some exports have no such column. A request
    /// that ran with no `FirstStepTime` is taken to have begun when its delay ended.
    pub fn run_start(&self) -> Option<Duration> {
        let used_something = !self.cpu.or_zero().is_zero() || self.io_bytes.or_zero() > 0;
        let ran = match self.outcome {
            Outcome::Completed => true,
            Outcome::Rejected => used_something,
            Outcome::Aborted | Outcome::Unfinished => used_something || !self.first_step.is_null(),
        };
        let after_delay =
            || self.delay.duration().min(self.response.get().unwrap_or(Duration::MAX));
        ran.then(|| self.first_step.get().unwrap_or_else(after_delay))
    }

    /// Returns the time from [`run_start`](Self::run_start) to the end, if the request has both.
    pub fn run_time(&self) -> Option<Duration> {
        Some(self.response.get()?.saturating_sub(self.run_start()?))
    }

    /// `UserName`.
    pub fn user(&self) -> Option<&str> {
        self.origin.user.as_deref()
    }

    /// `WDName`.
    pub fn workload_name(&self) -> Option<&str> {
        self.workload.as_ref().map(|workload| &*workload.name)
    }

    /// `FinalWDName`.
    pub fn final_workload_name(&self) -> Option<&str> {
        self.final_workload.as_ref().map(|workload| &*workload.name)
    }
}

/// Who sent a request.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Origin {
    /// `UserName`.
    pub user: Option<Arc<str>>,
    /// `AcctString`.
    pub account: Option<Arc<str>>,
    /// `ProfileName`.
    pub profile: Option<Arc<str>>,
    /// `AppID`.
    pub application: Option<Arc<str>>,
    /// `ClientID`.
    pub client_id: Option<Arc<str>>,
    /// `ClientAddr`.
    pub client_address: Option<Arc<str>>,
    /// `LSN`: the number that ties a utility job's sessions together. Zero is logged as NULL.
    pub lsn: u32,
}

/// What kind of request it is and what it touches.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Statement {
    /// `StatementType`, such as `Select` or `Create Table`.
    pub kind: Option<Arc<str>>,
    /// `UtilityName`, such as `fastload`.
    pub utility: Option<Arc<str>>,
    /// `Objects`: the databases, tables and so on that it names.
    pub objects: Vec<Object>,
    /// `JoinTypes`: the kinds of join in its plan, each a word such as `product`.
    pub joins: Vec<Arc<str>>,
    /// `FullScan`: whether its plan reads a whole table.
    pub full_scan: bool,
    /// `TablePercent`: the largest part of a table that its plan reads.
    pub table_percent: Option<f64>,
}

/// A database, or something in one.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Object {
    /// What it is.
    pub kind: ObjectKind,
    /// `sales` for a database, and `sales.orders` for what is in one.
    pub name: Arc<str>,
}

/// The kinds of object that a rule can name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum ObjectKind {
    Database,
    Table,
    View,
    Macro,
    Function,
    Procedure,
}

impl ObjectKind {
    /// Every kind.
    pub const ALL: [Self; 6] =
        [Self::Database, Self::Table, Self::View, Self::Macro, Self::Function, Self::Procedure];

    /// Its name in lower case.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Database => "database",
            Self::Table => "table",
            Self::View => "view",
            Self::Macro => "macro",
            Self::Function => "function",
            Self::Procedure => "procedure",
        }
    }
}

/// A workload or a rule.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct NameAndId {
    /// Its number, if the log has one.
    pub id: Option<u32>,
    /// Its name. Where an export has only the number, the reader makes a name from it.
    pub name: Arc<str>,
    /// `WDPriority` or `FinalWDPriority`: a workload's priority at the time, such as `tactical` or `low`.
    pub priority: Option<Arc<str>>,
}

/// Why a request was rejected or aborted.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Failure {
    /// `ErrorCode`.
    pub code: u32,
    /// `ErrorText`. May be empty.
    pub text: Arc<str>,
}

/// How a request ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Outcome {
    /// It ran to its end.
    Completed,
    /// It was refused and never ran.
    Rejected,
    /// It was stopped, while running or while waiting.
    Aborted,
    /// It had not ended when the log did.
    Unfinished,
}

impl Outcome {
    /// Every outcome, in the order of their discriminants.
    pub const ALL: [Self; 4] = [Self::Completed, Self::Rejected, Self::Aborted, Self::Unfinished];

    /// Its name in lower case, as the `Outcome` column has it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Completed => "completed",
            Self::Rejected => "rejected",
            Self::Aborted => "aborted",
            Self::Unfinished => "unfinished",
        }
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}

//! What a replay had to guess or leave out, as facts for the caller to word.

use std::sync::Arc;

use ampgate::ruleset::RuleKind;
use ampgate_classify::{Field, Fields};
use ampgate_dbql::Column;
use ampgate_sim_driver::model::System;

use super::chains::Chains;
use super::workloads::LoggedWorkload;

/// One thing that a reader must know before trusting a replay's figures.
#[derive(Debug, Clone, PartialEq)]
#[expect(missing_docs, reason = "each variant's comment says what its fields are")]
pub enum Caveat {
    /// No ruleset was given to try, so the logged ruleset applies.
    LoggedRulesApply,
    /// No ruleset is known, so requests stay in their logged workloads and nothing is throttled.
    NothingThrottled,
    /// This many rows could not be read, and are missing from the load.
    SkippedRows(u64),
    /// The log has no CPU column, so only the rules are simulated.
    RunTimesFixed,
    /// No system was given, so this one was inferred from the log.
    SystemInferred(System),
    /// The log proves that a node had this many cores, and the given system has fewer.
    TooFewCores(f64),
    /// The log proves that a node moved this many bytes a second, and the given system is slower.
    TooSlowIo(f64),
    /// A `logged` request used more AMPs than the `given` system has.
    TooFewAmps { logged: u32, given: u32 },
    /// The fit found that requests got only this percentage of the cores.
    UsableCpuFitted(f64),
    /// This percentage of the logged run time is unexplained, and is replayed as fixed time.
    Residual(f64),
    /// At the logged start times, the model runs this many percent longer than the log.
    ModelTooSlow(f64),
    /// Neither the log nor a logged ruleset gives these priorities, so they are guesses.
    PrioritiesGuessed(Vec<LoggedWorkload>),
    /// The logged shares of this SLG tier add up to more than 100%, so they were scaled down.
    SharesScaled(u8),
    /// The log does not count each request's AMPs, so requests are taken to use all of them.
    AllAmpsAssumed,
    /// This many requests have no step rows, so the AWT figures are a lower bound.
    NoStepRows(u64),
    /// The steps with these names are assumed to redistribute rows.
    RedistributionAssumed(Vec<String>),
    /// This many seconds of logged waits for locks are left out of the prediction.
    LockWaitsLeftOut(f64),
    /// This many requests never ran, and fail again as they did in the log.
    NeverRan(u64),
    /// This many requests were aborted while running, and are aborted again.
    Aborted(u64),
    /// This many requests were still running when the log ended, and count as aborted.
    Unfinished(u64),
    /// This many requests began before their session's previous answer, and get their own sessions.
    Overlapping(u64),
    /// The log gives no delays, so the slow start of this many requests is taken to be delay.
    DelayAssumed(u64),
    /// Some `requests`, out of a `total`, kept their logged workload because `fields` are unknown.
    KeptLoggedWorkload { requests: u64, total: u64, fields: Fields },
    /// The named filter cannot warn of some requests, because this field of theirs is unknown.
    FilterCannotWarn(Arc<str>, Field),
    /// The named exception or event never fires in this replay.
    CannotFire(RuleKind, Arc<str>, Obstacle),
    /// The log has no session ids, so session limits count each request as a session.
    NoSessionIds,
    /// This many requests could not keep their logged workload, as the ruleset does not name it.
    ClassifiedByCriteria(u64),
    /// The load was multiplied by `factor`, which made `requests` out of the `logged` number.
    Scaled { factor: f64, requests: u64, logged: u64 },
    /// The prediction matches the log. That proves nothing, because it was fitted to that log.
    MatchesLog,
    /// Some requests stayed chained to their session's previous answer.
    Chained(Chains),
}

/// Why an exception or an event cannot fire in a replay.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Obstacle {
    /// It tests a measurement that would come from this column, which the log lacks.
    MissingColumn(Column),
    /// It tests blocked time, and a replay takes no locks.
    NoLocks,
    /// It has to be raised by hand.
    NeverRaised,
}

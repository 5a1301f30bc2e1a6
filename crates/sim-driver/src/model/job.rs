//! What a request is and what it asks of the AMPs.

use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{LockMode, Query, Source};
use ampgate_dbql::Failure;
use smallvec::{SmallVec, smallvec};

use super::Amount;

/// A request without its time and its session. Many requests may have the same job.
#[derive(Debug, Clone)]
pub struct Job {
    /// Who sends the request.
    pub source: Arc<Source>,
    /// What the rules see of the request. The engine derives none of this from the stages.
    pub query: Arc<Query>,
    /// The workload to use if the choice depends on a field that is unknown.
    pub logged_workload: Option<Arc<str>>,
    /// The time from the request's arrival until the rules are applied to it.
    pub parse: Duration,
    /// The stages, which run one after another. A utility's stages are its phases.
    pub stages: Vec<Stage>,
    /// The error with which a replayed request ends, as it did in the log. It is aborted after its
    /// last stage, or rejected if it has no stage.
    pub failure: Option<Arc<Failure>>,
}

impl Job {
    /// Returns a job that takes no time to parse and succeeds.
    pub fn new(source: Arc<Source>, query: Arc<Query>, stages: Vec<Stage>) -> Self {
        Self { source, query, logged_workload: None, parse: Duration::ZERO, stages, failure: None }
    }
}

/// Steps that run side by side. Their locks are taken first, in order.
#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    /// One step, or several parallel ones.
    pub steps: SmallVec<[Step; 1]>,
    /// How many times the stage runs in turn, each time with fresh draws. It must be at least 1.
    pub times: u32,
}

impl Stage {
    /// Returns a stage in which these steps run side by side, once.
    pub fn parallel(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), times: 1 }
    }
}

impl From<Step> for Stage {
    fn from(step: Step) -> Self {
        Self { steps: smallvec![step], times: 1 }
    }
}

/// One task on each of some AMPs. A task uses its CPU time, then its I/O, then its fixed time. It
/// keeps its AWT throughout.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Step {
    /// The AMPs on which the step runs.
    pub amps: Amps,
    /// Seconds of CPU, in total over its AMPs.
    pub cpu: Amount,
    /// Physical bytes, in total over its AMPs.
    pub io: Amount,
    /// The seconds that pass on each AMP with no use of CPU or I/O.
    pub fixed_time: Amount,
    /// How CPU, I/O and spool are divided among the AMPs.
    pub split: Split,
    /// Whether each task needs a second, spawned AWT.
    pub redistribute: bool,
    /// Whether each task is repeated on its fallback AMP before it ends.
    pub fallback: bool,
    /// The lock that the step needs before it starts.
    pub lock: Option<Box<Lock>>,
    /// The spool that the step writes.
    pub spool: Option<Box<Spool>>,
}

/// The AMPs of a step.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub enum Amps {
    /// Every AMP.
    #[default]
    All,
    /// The AMP with this number.
    One(u32),
    /// This many neighbouring AMPs, or all if the system has no more. They are drawn for each
    /// request and step, and a stage that repeats keeps them.
    Any(u32),
    /// The one AMP that the session's number picks.
    BySession,
    /// No AMP. The step lasts for its fixed time, with no AWT and no latency.
    None,
}

impl Amps {
    /// Counts these AMPs on a system that has `all`.
    pub fn count(self, all: u32) -> u32 {
        match self {
            Self::All => all,
            Self::Any(count) => count.min(all),
            Self::One(_) | Self::BySession => 1,
            Self::None => 0,
        }
    }
}

/// How a step's totals are divided among its AMPs.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Split {
    /// Each AMP gets the same amount.
    #[default]
    Even,
    /// The AMPs get different amounts, at random.
    Uneven {
        /// One AMP, drawn for each request, gets this multiple of the mean, or at most everything.
        /// The total stays the same.
        skew: f64,
        /// Each AMP's part is then multiplied by a uniform draw from 1 ± `spread` (at most 1).
        spread: f64,
    },
    /// Each AMP gets a given fraction.
    Listed {
        /// One fraction for each of the step's AMPs. They add up to 1.
        fractions: Arc<[f64]>,
        /// The same as in [`Self::Uneven`].
        spread: f64,
    },
}

/// A lock, which is held until the transaction ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lock {
    /// The table's name, in any letter case.
    pub table: Arc<str>,
    /// How strong the lock is.
    pub mode: LockMode,
    /// The row to lock, for a step on one AMP. `None` locks the whole table.
    pub row: Option<u64>,
}

/// A step's intermediate result.
#[derive(Debug, Clone, PartialEq)]
pub struct Spool {
    /// Bytes, in total over the step's AMPs.
    pub bytes: Amount,
    /// The number of equal pieces, at least 1. One is written after each equal part of the work.
    pub writes: u16,
    /// Whether the spool stays until the request ends, instead of until the next stage ends.
    pub keep: bool,
}

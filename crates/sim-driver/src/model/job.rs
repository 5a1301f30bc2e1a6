//! What a request is and what it asks of the AMPs.

use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{LockMode, Query, Source};
use ampgate_dbql::Failure;
use smallvec::{SmallVec, smallvec};

use super::Amount;

/// A request apart from its time and its session. Many requests may share one.
#[derive(Debug, Clone)]
pub struct Job {
    /// Who sends it.
    pub source: Arc<Source>,
    /// What the rules see of it. The engine derives none of this from the stages.
    pub query: Arc<Query>,
    /// The workload to use where a criterion that `source` or `query` leaves unknown would decide.
    pub logged_workload: Option<Arc<str>>,
    /// The time between its arrival and its meeting the rules.
    pub parse: Duration,
    /// Run one after another. A utility's stages are its phases.
    pub stages: Vec<Stage>,
    /// The error with which it ends after its last stage, as a logged request did: aborted, or rejected if it has no stage.
    pub failure: Option<Arc<Failure>>,
}

impl Job {
    /// A job that takes no time to parse and succeeds.
    pub fn new(source: Arc<Source>, query: Arc<Query>, stages: Vec<Stage>) -> Self {
        Self { source, query, logged_workload: None, parse: Duration::ZERO, stages, failure: None }
    }
}

/// Steps that run side by side. Their locks are taken first, in order.
#[derive(Debug, Clone, PartialEq)]
pub struct Stage {
    /// One step, or several parallel ones.
    pub steps: SmallVec<[Step; 1]>,
    /// How many times the stage runs, one after another, with fresh draws. At least 1.
    pub times: u32,
}

impl Stage {
    /// Steps that run side by side, once.
    pub fn parallel(steps: impl IntoIterator<Item = Step>) -> Self {
        Self { steps: steps.into_iter().collect(), times: 1 }
    }
}

impl From<Step> for Stage {
    fn from(step: Step) -> Self {
        Self { steps: smallvec![step], times: 1 }
    }
}

/// One task on each of some AMPs. A task uses CPU, then I/O, then its fixed time, and keeps its AWT throughout.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Step {
    /// Where it runs.
    pub amps: Amps,
    /// Seconds of CPU, in total over its AMPs.
    pub cpu: Amount,
    /// Physical bytes, in total over its AMPs.
    pub io: Amount,
    /// Seconds on each AMP with no CPU or I/O.
    pub fixed_time: Amount,
    /// How CPU, I/O and spool are divided among the AMPs.
    pub split: Split,
    /// Whether each task needs a second, spawned AWT.
    pub redistribute: bool,
    /// Whether each task is repeated on its fallback AMP before it ends.
    pub fallback: bool,
    /// The lock that it needs before it starts.
    pub lock: Option<Box<Lock>>,
    /// The spool that it writes.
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
    /// This many neighbouring AMPs (all, if there are no more), from a position drawn for each request and step.
    /// A stage that runs several `times` stays there.
    Any(u32),
    /// The one AMP that the session's number picks.
    BySession,
    /// No AMP: the step lasts its `hold`, and takes no AWT and no latency.
    None,
}

impl Amps {
    /// How many they are on a system that has `all`.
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
    /// Equally.
    #[default]
    Even,
    /// Unequally, at random.
    Uneven {
        /// One AMP, drawn per request, gets this multiple of the mean (at most everything); the total stays.
        skew: f64,
        /// Each AMP's share is then multiplied by a uniform draw from 1 ± `spread`, which is at most 1.
        spread: f64,
    },
    /// As listed.
    Listed {
        /// One for each of the step's AMPs. They add up to 1.
        fractions: Arc<[f64]>,
        /// As for [`Self::Uneven`].
        spread: f64,
    },
}

/// A lock, held until the transaction ends.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lock {
    /// The table's name, in any letter case.
    pub table: Arc<str>,
    /// How strong it is.
    pub mode: LockMode,
    /// A row on the step's first AMP, or the whole table.
    pub row: Option<u64>,
}

/// A step's intermediate result.
#[derive(Debug, Clone, PartialEq)]
pub struct Spool {
    /// Bytes, in total over the step's AMPs.
    pub bytes: Amount,
    /// It is written in this many equal pieces, one after each equal part of the work. At least 1.
    pub writes: u16,
    /// Whether it stays until the request ends, instead of until the following stage ends.
    pub keep: bool,
}

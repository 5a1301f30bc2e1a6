//! What is simulated: a system, a ruleset and the work that arrives.
//!
//! These are plain values. The scenario file builds them, and so does the replay of a log.

mod action;
mod amount;
mod arrival;
pub(crate) mod check;
mod job;
mod randomness;
mod size;
mod system;
mod validate;

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use jiff::civil::DateTime;

pub use action::{Action, Command};
pub use amount::Amount;
pub use ampgate_classify::LockMode;
pub use arrival::{Arrivals, Request, Stream, TransactionMark};
pub use job::{Amps, Job, Lock, Split, Spool, Stage, Step};
pub use randomness::Randomness;
pub use system::System;

/// The latest moment that a run may reach: ten years.
pub const MAX_TIME: Duration = Duration::from_secs(3653 * 86_400);

/// The most requests in one run.
pub const MAX_REQUESTS: u64 = 50_000_000;

/// The most steps in one run, with each repeat counted.
pub const MAX_STEPS: u64 = 5_000_000_000;

/// The most exception or event intervals in a run that has to stop at each. One second fits [`MAX_TIME`].
pub const MAX_INTERVALS: u32 = 500_000_000;

/// Everything that decides a run's result. Cloning it shares the requests.
#[derive(Debug, Clone)]
pub struct Scenario {
    /// The hardware.
    pub system: System,
    /// The rules in force at the start.
    pub rules: Arc<Ruleset>,
    /// The date and time at which the run starts. All other times count from it.
    pub start: DateTime,
    /// Picks every random draw.
    pub seed: u64,
    /// Whether [`Job::logged_workload`] always holds, whatever the rules' criteria say.
    pub keep_workloads: bool,
    /// Spool limits at the start: a user's name, in any letter case, and bytes over the whole system.
    pub spool_limits: Vec<(String, u64)>,
    /// Requests known in advance. Those due at one instant arrive in this order.
    pub requests: Arc<Vec<Request>>,
    /// Requests drawn as the run goes.
    pub streams: Vec<Stream>,
    /// What a DBA does. Those due at one instant happen in this order.
    pub actions: Vec<Action>,
}

impl Scenario {
    /// The default start, a Monday at midnight.
    pub const DEFAULT_START: DateTime = jiff::civil::datetime(2024, 1, 1, 0, 0, 0, 0);

    /// A scenario in which nothing arrives yet.
    pub fn new(system: System, rules: Arc<Ruleset>) -> Self {
        Self {
            system,
            rules,
            start: Self::DEFAULT_START,
            seed: 1,
            keep_workloads: false,
            spool_limits: Vec::new(),
            requests: Arc::default(),
            streams: Vec::new(),
            actions: Vec::new(),
        }
    }
}

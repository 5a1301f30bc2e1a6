//! What is simulated: a system, a ruleset and the work that arrives.
//!
//! These are plain values. A scenario file compiles to them, and so does the replay of a log.
//! [`Scenario::validate`] checks them, however they were made.

mod arrival;
pub(crate) mod check;
mod job;
mod links;
mod randomness;
mod requests;
mod system;
mod validate;

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use jiff::civil::DateTime;

pub use ampgate::core::Counted;
pub use ampgate_classify::LockMode;
pub(crate) use arrival::STREAM_BLOCK;
pub use arrival::{Arrivals, Request, Scheduled, Stream, TransactionMark};
pub use job::{Amount, Amps, Job, Lock, Split, Spool, Stage, Step};
pub use links::{Links, Milestone, Pool};
pub use randomness::Randomness;
pub use requests::Requests;
pub use system::System;

/// The latest moment that a run may reach: ten years.
pub const MAX_TIME: Duration = Duration::from_secs(3653 * 86_400);

/// The most requests in one run.
pub const MAX_REQUESTS: u64 = 50_000_000;

/// The most steps in one run, with each repeat counted.
pub const MAX_STEPS: u64 = 5_000_000_000;

/// The most exception or event intervals at which a run can stop: over one a second in ten years.
pub const MAX_INTERVALS: u32 = 500_000_000;

/// Everything that decides a run's result. A clone does not copy the requests.
#[derive(Debug, Clone)]
pub struct Scenario {
    /// The hardware.
    pub system: System,
    /// The rules in force at the start.
    pub rules: Arc<Ruleset>,
    /// The date and time at which the run starts. All other times count from it.
    pub start: DateTime,
    /// The seed, which decides every random draw.
    pub seed: u64,
    /// Whether each request gets its [`Job::logged_workload`], whatever the rules' criteria say.
    pub keep_workloads: bool,
    /// Each user's spool limit at the start, in bytes over all AMPs. A name's case is ignored.
    pub spool_limits: Vec<(String, u64)>,
    /// The scheduled requests. Those that are due at one instant arrive in this order.
    pub requests: Arc<Requests>,
    /// The connection pools that the requests' [`Links`] name.
    pub pools: Vec<Pool>,
    /// The streams, whose requests are made as the run goes.
    pub streams: Vec<Stream>,
    /// The administrator's actions. Those that are due at one instant happen in this order.
    pub actions: Vec<Action>,
}

impl Scenario {
    /// The default start, which is midnight at the beginning of a Monday.
    pub const DEFAULT_START: DateTime = jiff::civil::datetime(2024, 1, 1, 0, 0, 0, 0);

    /// Returns a scenario in which nothing arrives yet.
    pub fn new(system: System, rules: Arc<Ruleset>) -> Self {
        Self {
            system,
            rules,
            start: Self::DEFAULT_START,
            seed: 1,
            keep_workloads: false,
            spool_limits: Vec::new(),
            requests: Arc::default(),
            pools: Vec::new(),
            streams: Vec::new(),
            actions: Vec::new(),
        }
    }

    /// Returns the rules in force at the start, and those that the actions activate.
    pub fn rulesets(&self) -> impl Iterator<Item = &Arc<Ruleset>> {
        let activated = self.actions.iter().filter_map(|action| match &action.command {
            Command::Activate(rules) => Some(rules),
            _ => None,
        });
        std::iter::once(&self.rules).chain(activated)
    }

    /// Returns about how many requests arrive, however slowly they are answered.
    pub(crate) fn least_requests(&self) -> u64 {
        let drawn: f64 = self.streams.iter().map(Stream::least_requests).sum();
        (self.requests.len() as u64).saturating_add(drawn as u64)
    }

    /// Returns about how many steps the streams' requests have, with each repeat counted.
    pub(crate) fn least_steps_of_streams(&self) -> f64 {
        let of_stream = |stream: &Stream| {
            let steps: f64 = stream.jobs.iter().map(|job| job.steps()).sum();
            steps / stream.jobs.len() as f64 * stream.least_requests()
        };
        self.streams.iter().map(of_stream).sum()
    }
}

/// A command and its time. If it finds nothing to act on, it is logged as `action-ignored`.
#[derive(Debug, Clone)]
pub struct Action {
    /// The time at which the command is given.
    pub at: Duration,
    /// The command to carry out.
    pub command: Command,
}

/// One thing that an administrator can do. A request is named by its `QueryID`.
#[derive(Debug, Clone)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each variant's comment describes its fields")]
pub enum Command {
    /// Starts a delayed request, whatever the limits.
    Release(u64),
    /// Aborts a request.
    Abort(u64),
    /// Moves a request to the workload that has the name `to`.
    Move { request: u64, to: String },
    /// Raises a user-defined event.
    Raise(String),
    /// Lowers a user-defined event.
    Lower(String),
    /// Replaces the ruleset.
    Activate(Arc<Ruleset>),
    /// Sets a user's spool limit, in bytes over the whole system. The name's case is ignored.
    Spool { user: String, limit: u64 },
}

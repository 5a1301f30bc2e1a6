//! What a run comes to: the figures per workload, the worst AMP, and what a reader must be told.
//!
//! Times are in seconds. A request that was rejected, aborted or left unfinished never got its answer, so its
//! response time counts as infinite (`null` in JSON) and it misses its goal.

mod awts;
mod percentiles;
mod request;
mod tally;
mod time_spent;

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_dbql::Record;
use ampgate_sim_driver::model::Command;
use ampgate_sim_driver::run::{AwtLog, Stuck};
use ampgate_sim_driver::{Run, Scenario};
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use crate::words;

pub use awts::{AwtTime, AwtUse};
pub use percentiles::Percentiles;
pub use request::{NO_WORKLOAD, workload_of};
pub(crate) use request::{response_of, time_in_system};
pub(crate) use tally::TallyBuilder;
pub use tally::{GoalResult, Tally};
pub use time_spent::TimeSpent;

/// A tactical workload is warned of when more than this part of its requests is demoted.
const FREQUENT_DEMOTION_PERCENT: f64 = 1.0;

/// The content of `summary.json`. It is the same on every run of the same input.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// When the run started.
    pub start: DateTime,
    /// From then until the last thing happened.
    pub seconds: f64,
    /// The seed of its random draws.
    pub seed: u64,
    /// What it ran on.
    pub system: Hardware,
    /// Every workload that has a request or a goal, in the ruleset's order. A request counts where it started.
    pub workloads: Vec<Tally>,
    /// All requests together.
    pub total: Tally,
    /// In a replay, what the log shows for the requests of each of `workloads`, by the same names.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub logged: Vec<Tally>,
    /// How much of all cores' time was used.
    pub cpu_percent: f64,
    /// The worst AMP's worker tasks. `None` if no step ran on an AMP.
    pub awts: Option<AwtUse>,
    /// If nothing could ever move again, who waits for whom.
    pub stall: Vec<Stuck>,
    /// What went badly and no figure shows, as sentences.
    pub warnings: Vec<String>,
    /// What the figures rest on, as sentences. A replay adds its guesses here.
    pub caveats: Vec<String>,
}

/// The size of the simulated system.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hardware {
    /// How many nodes.
    pub nodes: u32,
    /// The AMPs on each.
    pub amps_per_node: u32,
    /// The cores of each.
    pub cores_per_node: u32,
    /// The worker tasks of each AMP.
    pub awts_per_amp: u16,
}

impl Hardware {
    /// The AMPs of all nodes.
    pub fn amps(self) -> u64 {
        u64::from(self.nodes) * u64::from(self.amps_per_node)
    }
}

impl Summary {
    /// Sums up a run of `scenario`.
    pub fn of(scenario: &Scenario, run: &Run) -> Self {
        let system = &scenario.system;
        let builder =
            TallyBuilder::new(run.start..run.start.saturating_add(run.end)).planned(scenario);
        let workloads = builder.by_workload(&run.records, rulesets(scenario).map(|rules| &**rules));
        let core_seconds =
            run.end.as_secs_f64() * f64::from(system.nodes) * f64::from(system.cores_per_node);
        let cpu_seconds: f64 = run.cpu_by_node.iter().map(|cpu| cpu.as_secs_f64()).sum();
        Self {
            start: run.start,
            seconds: run.end.as_secs_f64(),
            seed: scenario.seed,
            system: Hardware {
                nodes: system.nodes,
                amps_per_node: system.amps_per_node,
                cores_per_node: system.cores_per_node,
                awts_per_amp: system.awts_per_amp,
            },
            total: builder.tally("All", None, &run.records),
            cpu_percent: percent(cpu_seconds, core_seconds),
            awts: AwtUse::of(scenario, run),
            stall: run.stall.clone(),
            warnings: workloads
                .iter()
                .filter_map(demotion_warning)
                .chain(ignored_actions(run))
                .chain(coarser_awt_log(scenario, run))
                .collect(),
            caveats: Vec::new(),
            logged: Vec::new(),
            workloads,
        }
    }

    /// When the last thing happened.
    pub(crate) fn end(&self) -> DateTime {
        self.start.saturating_add(Duration::try_from_secs_f64(self.seconds).unwrap_or_default())
    }

    /// From the run's start to a request's arrival.
    pub(crate) fn since_start(&self, record: &Record) -> Duration {
        record.start.duration_since(self.start).unsigned_abs()
    }

    /// A workload's figures, by its name in any letter case.
    pub fn workload(&self, name: &str) -> Option<&Tally> {
        self.workloads
            .iter()
            .find(|tally| ampgate_classify::fold(&tally.name) == ampgate_classify::fold(name))
    }

    /// The workloads that missed their goals.
    pub fn missed_goals(&self) -> impl Iterator<Item = &Tally> {
        self.workloads.iter().filter(|tally| tally.goal.is_some_and(|goal| !goal.met))
    }
}

/// The ruleset at the start, then those that actions activate.
fn rulesets(scenario: &Scenario) -> impl Iterator<Item = &Arc<Ruleset>> {
    let later = scenario.actions.iter().filter_map(|action| match &action.command {
        Command::Activate(rules) => Some(rules),
        _ => None,
    });
    std::iter::once(&scenario.rules).chain(later)
}

fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { 100.0 * part / whole } else { 0.0 }
}

fn demotion_warning(tally: &Tally) -> Option<String> {
    let part = percent(tally.demoted as f64, tally.requests as f64);
    (part > FREQUENT_DEMOTION_PERCENT).then(|| {
        format!(
            "{} of {} in {} ({}) passed a tactical threshold. A demoted step keeps its expedited AWT, so frequent \
             demotions drain the reserve. Narrow the workload's criteria.",
            words::count(tally.demoted),
            words::counted(tally.requests, "request"),
            tally.name,
            words::percent(part),
        )
    })
}

fn ignored_actions(run: &Run) -> Option<String> {
    let mut ignored =
        run.events.iter().filter(|event| event.kind == ampgate_dbql::EventKind::ActionIgnored);
    let first = ignored.next()?;
    let count = words::counted(1 + ignored.count() as u64, "action");
    Some(format!(
        "{count} found nothing to act on, first at {}: {}",
        words::duration(first.at),
        first.detail
    ))
}

fn coarser_awt_log(scenario: &Scenario, run: &Run) -> Option<String> {
    (run.awts.interval() > scenario.system.log_interval).then(|| {
        format!(
            "at its `log_interval` the AWT log would pass the limit of {} rows, so its intervals are {} long",
            words::count(AwtLog::MAX_ROWS),
            words::duration(run.awts.interval())
        )
    })
}

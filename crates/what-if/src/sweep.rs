//! Runs every combination of some settings, on all cores or over several machines.
//!
//! Every configuration meets the same seeds, and so the same requests. That makes differences between
//! configurations far less noisy than the figures themselves.

mod figures;
mod mean_with_ci;
mod rules_text;
mod setting;
mod shard;
mod subject;
mod table;

use ampgate::ConfigError;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub(crate) use figures::workload_names;
pub use figures::{GoalFigures, WorkloadFigures};
pub use mean_with_ci::MeanWithCi;
pub use rules_text::RulesText;
pub(crate) use setting::label;
pub use setting::{Axis, MAX_VALUES, Setting, Value};
pub use shard::{Shard, ShardIndex};
pub use subject::Subject;
pub use table::{Point, Sweep};

use crate::Summary;

/// The most simulations in one sweep.
pub const MAX_RUNS: usize = 100_000;

/// The seeds of a random scenario, unless told.
const DEFAULT_SEEDS: usize = 5;

/// The simulations of a sweep: each configuration with each seed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    axes: Vec<Axis>,
    seeds: Vec<u64>,
    /// Each axis's value in the input.
    present: Vec<Value>,
    caveats: Vec<String>,
}

impl Plan {
    /// Without a number of `seeds`, a random subject gets five and any other one.
    pub fn new(
        subject: &Subject,
        axes: Vec<Axis>,
        seeds: Option<usize>,
    ) -> Result<Self, ConfigError> {
        subject.check(&axes)?;
        if let Some(Axis { setting, .. }) = axes.iter().find(|axis| axis.values.is_empty()) {
            return Err(ConfigError::new(format!("`{setting}` has no values"))
                .with_help(format!("write {setting}=2,4,8 or {setting}=1..6")));
        }
        let is_random = subject.is_random();
        let seeds = seeds.unwrap_or(if is_random { DEFAULT_SEEDS } else { 1 });
        let mut caveats = subject.caveats_for(&axes);
        if seeds > 1 && !is_random {
            caveats.push("Arrivals and demand are the same on every seed, so the intervals say nothing about another day.".into());
        }
        let plan = Self {
            present: axes
                .iter()
                .map(|axis| subject.present(&axis.setting))
                .collect::<Result<_, _>>()?,
            seeds: (0..seeds.min(MAX_RUNS + 1)).map(|index| subject.seed(index)).collect(),
            axes,
            caveats,
        };
        plan.checked_runs().map(|_| plan)
    }

    /// How many simulations there are.
    pub fn runs(&self) -> usize {
        self.axes.iter().fold(self.seeds.len(), |runs, axis| runs.saturating_mul(axis.values.len()))
    }

    /// Runs them all on rayon's threads, calling `done` after each.
    pub fn run(self, subject: &Subject, done: impl Fn() + Sync) -> Result<Sweep, ConfigError> {
        let summaries = self.summaries(subject, ShardIndex::ALL, done)?;
        Ok(Sweep::of(self, &summaries))
    }

    fn checked_runs(&self) -> Result<usize, ConfigError> {
        match self.runs() {
            runs @ 1..=MAX_RUNS => Ok(runs),
            _ => Err(ConfigError::new(format!(
                "the values times the `seeds` must come to between 1 and {MAX_RUNS} simulations"
            ))),
        }
    }

    fn summaries(
        &self,
        subject: &Subject,
        share: ShardIndex,
        done: impl Fn() + Sync,
    ) -> Result<Vec<Summary>, ConfigError> {
        let summary = |run: usize| {
            let (scenario, run) = subject
                .run(&self.settings(run / self.seeds.len()), self.seeds[run % self.seeds.len()])?;
            let mut summary = Summary::of(&scenario, &run);
            // A stall can name a million requests, and a sweep only counts stalls.
            summary.stall = summary.stall.into_iter().take(1).collect();
            done();
            Ok(summary)
        };
        // Simulations differ widely in cost, so each is a task of its own.
        share
            .runs(self.runs())
            .collect::<Vec<_>>()
            .into_par_iter()
            .with_max_len(1)
            .map(summary)
            .collect()
    }

    /// The settings of configuration `point`.
    fn settings(&self, mut point: usize) -> Vec<(&Setting, Value)> {
        let mut settings = Vec::new();
        for axis in self.axes.iter().rev() {
            settings.insert(0, (&axis.setting, axis.values[point % axis.values.len()]));
            point /= axis.values.len();
        }
        settings
    }
}

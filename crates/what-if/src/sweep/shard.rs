//! One machine's share of a sweep, and the merging of shares.

use std::fmt::{self, Write};
use std::str::FromStr;

use ampgate::{ConfigError, Ruleset};
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::Command;
use serde::{Deserialize, Serialize};

use super::{MAX_RUNS, Plan, Subject, Sweep};
use crate::Summary;

/// Share `index` of `count`, from 1. It takes every `count`th run, so that costly neighbours are spread out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ShardIndex {
    index: usize,
    count: usize,
}

impl ShardIndex {
    /// The whole sweep.
    pub const ALL: Self = Self { index: 1, count: 1 };

    /// The numbers of its runs, out of `total`.
    pub fn runs(self, total: usize) -> impl ExactSizeIterator<Item = usize> {
        (self.index - 1..total).step_by(self.count)
    }

    /// The name of its file: `shard-2-of-8.json`.
    pub fn file_name(self) -> String {
        format!("shard-{}-of-{}.json", self.index, self.count)
    }

    /// Whether a file is named like a shard's.
    pub fn is_file_name(name: &str) -> bool {
        name.starts_with("shard-") && name.ends_with(".json")
    }
}

impl FromStr for ShardIndex {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let numbers = text.split_once('/').and_then(|(index, count)| {
            Some((index.trim().parse().ok()?, count.trim().parse().ok()?))
        });
        match numbers {
            Some((index, count @ ..=MAX_RUNS)) if (1..=count).contains(&index) => {
                Ok(Self { index, count })
            }
            _ => Err(ConfigError::new(format!(
                "expected I/N, such as 2/8, with I from 1 to N and N up to {MAX_RUNS}"
            ))),
        }
    }
}

impl TryFrom<String> for ShardIndex {
    type Error = ConfigError;

    fn try_from(text: String) -> Result<Self, ConfigError> {
        text.parse()
    }
}

impl From<ShardIndex> for String {
    fn from(share: ShardIndex) -> Self {
        share.to_string()
    }
}

impl fmt::Display for ShardIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// The runs of one share, with enough of the sweep to tell it from any other. It is stored as JSON.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    /// The release that ran it.
    ampgate: String,
    share: ShardIndex,
    /// A checksum of the system, the rules and the work.
    input: u32,
    plan: Plan,
    runs: Vec<Summary>,
}

impl Shard {
    /// Runs a share of `plan`, calling `done` after each simulation.
    pub fn run(
        subject: &Subject,
        plan: Plan,
        share: ShardIndex,
        done: impl Fn() + Sync,
    ) -> Result<Self, ConfigError> {
        let runs = plan.summaries(subject, share, done)?;
        Ok(Self {
            ampgate: env!("CARGO_PKG_VERSION").into(),
            share,
            input: checksum(&subject.scenario),
            plan,
            runs,
        })
    }

    /// The sweep that one machine would have found. Each shard comes with a name for messages, such as its file's.
    pub fn merge(mut shards: Vec<(String, Self)>) -> Result<Sweep, ConfigError> {
        let (first_name, first) =
            shards.first().ok_or_else(|| ConfigError::new("there is no shard to merge"))?;
        let (plan, count) = (first.plan.clone(), first.share.count);
        let total = plan.checked_runs()?;
        for (name, shard) in &shards {
            if let Some(difference) = shard.difference_from(first) {
                return Err(ConfigError::new(format!(
                    "{name} is from another sweep than {first_name}: {difference}"
                )));
            }
            if shard.runs.len() != shard.share.runs(total).len() {
                return Err(ConfigError::new(format!(
                    "{name} does not hold the runs of shard {}",
                    shard.share
                )));
            }
        }
        shards.sort_by_key(|(_, shard)| shard.share.index);
        if let Some([(a, shard), (b, _)]) =
            shards.array_windows().find(|[(_, a), (_, b)]| a.share == b.share)
        {
            return Err(ConfigError::new(format!(
                "shard {} is given twice: {a} and {b}",
                shard.share
            )));
        }
        let is_missing = |index: &usize| {
            shards.binary_search_by_key(index, |(_, shard)| shard.share.index).is_err()
        };
        let missing: Vec<_> =
            (1..=count).filter(is_missing).map(|index| index.to_string()).collect();
        if !missing.is_empty() {
            return Err(ConfigError::new(format!(
                "missing from the {count} shards: {}",
                missing.join(",")
            ))
            .with_help("run those, then merge again"));
        }
        let mut shares: Vec<_> =
            shards.into_iter().map(|(_, shard)| shard.runs.into_iter()).collect();
        let summaries: Vec<_> = (0..total).filter_map(|run| shares[run % count].next()).collect();
        Ok(Sweep::of(plan, &summaries))
    }

    fn difference_from(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.ampgate != other.ampgate, "another release ran it"),
            (self.share.count != other.share.count, "it was split into another number of shards"),
            (self.plan.axes != other.plan.axes, "it varies other settings or values"),
            (self.plan.seeds != other.plan.seeds, "it has other seeds"),
            (
                self.input != other.input || self.plan != other.plan,
                "its scenario, log, system or rules differ",
            ),
        ];
        differences.into_iter().find_map(|(differs, how)| differs.then_some(how))
    }
}

/// Of what was loaded and not of the files, so that their names and places do not matter.
fn checksum(scenario: &Scenario) -> u32 {
    struct Checksum(crc32fast::Hasher);
    impl Write for Checksum {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.update(text.as_bytes());
            Ok(())
        }
    }
    let mut sum = Checksum(crc32fast::Hasher::new());
    // Writing to a checksum cannot fail.
    let mut add = |part: &dyn fmt::Debug| _ = write!(sum, "{part:?}");
    add(&(
        &scenario.system,
        scenario.start,
        &scenario.spool_limits,
        &scenario.requests,
        &scenario.streams,
    ));
    add(&written(&scenario.rules));
    for action in &scenario.actions {
        match &action.command {
            Command::Activate(rules) => add(&(action.at, written(rules))),
            _ => add(action),
        }
    }
    sum.0.finalize()
}

/// All of a ruleset but its indexes, which are in no fixed order.
fn written(rules: &Ruleset) -> impl fmt::Debug {
    let limits = (rules.settings(), rules.workloads(), rules.throttles(), rules.session_limits());
    let states = (rules.events(), rules.health(), rules.environments(), rules.states());
    (limits, rules.filters(), rules.exceptions(), states)
}

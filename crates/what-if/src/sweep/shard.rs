//! Runs one machine's part of a sweep, and merges the parts.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use ampgate::Ruleset;
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::{Action, Command};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::error::{MAX_RUNS, Result};
use super::grid::Plan;
use super::result::Sweep;
use super::subject::{Monitor, Subject};
use crate::Summary;

/// Goes up when fingerprints change. A shard of release 0.1.0 names none, and is read as 0.
const FORMAT: u32 = 1;

/// Says which shard of how many this is. It is written `2/8`, counting from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ShardIndex {
    index: usize,
    count: usize,
}

impl ShardIndex {
    /// Returns the indexes of its runs out of `total`. They are interleaved with those of the other
    /// shards, so that costly neighbours are spread out.
    pub fn runs(self, total: usize) -> impl ExactSizeIterator<Item = usize> {
        (self.index - 1..total).step_by(self.count)
    }
}

impl FromStr for ShardIndex {
    type Err = ShardError;

    fn from_str(text: &str) -> Result<Self, ShardError> {
        let (index, count) = text.split_once('/').ok_or(ShardError::Index)?;
        let [index, count] = [index, count].map(|number| number.trim().parse().unwrap_or(0));
        let is_valid = (1..=count).contains(&index) && count <= MAX_RUNS;
        if is_valid { Ok(Self { index, count }) } else { Err(ShardError::Index) }
    }
}

impl fmt::Display for ShardIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// Why shards cannot be named or merged. The strings are the names given to [`Shard::merge`].
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[expect(missing_docs, reason = "each message says what its variant means")]
pub enum ShardError {
    #[error("expected I/N, such as 2/8, with I from 1 to N and N up to {MAX_RUNS}")]
    Index,
    #[error("there is no shard to merge")]
    Empty,
    #[error("{0} and {1} were written by different releases; run all shards with the same one")]
    OtherRelease(String, String),
    #[error("{0} is from another sweep than {1}: it was split into another number of shards")]
    OtherCount(String, String),
    #[error("{0} is from another sweep than {1}: it varies other settings or values")]
    OtherAxes(String, String),
    #[error("{0} is from another sweep than {1}: it has other seeds")]
    OtherSeeds(String, String),
    #[error("{0} is from another sweep than {1}: its scenario, log, system or rules differ")]
    OtherSubject(String, String),
    #[error("{0} is damaged: it does not have the runs of shard {1}")]
    Damaged(String, ShardIndex),
    #[error("shard {0} is given twice: {1} and {2}")]
    Twice(ShardIndex, String, String),
    #[error("missing from the {} shards: {}; run those, then merge again", .0, .1.iter().join(","))]
    Missing(usize, Vec<usize>),
}

/// The runs of one shard, with enough about its sweep to tell that from any other.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Shard {
    #[serde(rename = "ampgate")]
    release: String,
    #[serde(default)]
    format: u32,
    #[serde(rename = "share")]
    index: String,
    #[serde(rename = "input")]
    fingerprint: u32,
    #[serde(rename = "plan")]
    grid: Plan,
    /// The summary of each of the shard's simulations.
    pub runs: Vec<Summary>,
}

impl Shard {
    /// Runs the simulations of `grid` that belong to the shard `index`. The grid's caveats are not
    /// serialized with the shard, but its [`notes`](Plan::notes) are.
    ///
    /// # Errors
    /// Fails as [`Plan::run`] does.
    pub fn run(
        subject: &Subject,
        grid: Plan,
        index: ShardIndex,
        monitor: impl Monitor,
    ) -> Result<Self> {
        let runs = grid.simulate(subject, index.runs(grid.runs()), &monitor)?;
        let release = env!("CARGO_PKG_VERSION").into();
        let fingerprint = fingerprint(subject);
        Ok(Self { release, format: FORMAT, index: index.to_string(), fingerprint, grid, runs })
    }

    /// Returns the sweep that one machine would have found. Each shard comes with a name for
    /// messages, such as that of its file.
    ///
    /// # Errors
    /// Fails unless these are all the shards of one sweep, each given once.
    pub fn merge(shards: Vec<(String, Self)>) -> Result<Sweep, ShardError> {
        let (first_name, first) = shards.first().ok_or(ShardError::Empty)?.clone();
        let count = first.index.parse::<ShardIndex>()?.count;
        let total = first.grid.runs();
        let mut by_index = BTreeMap::new();
        for (name, Self { release, format, index, fingerprint, grid, runs }) in shards {
            let index: ShardIndex = index.parse()?;
            if release != first.release || format != first.format {
                return Err(ShardError::OtherRelease(name, first_name));
            } else if index.count != count {
                return Err(ShardError::OtherCount(name, first_name));
            } else if grid.axes != first.grid.axes {
                return Err(ShardError::OtherAxes(name, first_name));
            } else if grid.seeds != first.grid.seeds {
                return Err(ShardError::OtherSeeds(name, first_name));
            } else if fingerprint != first.fingerprint {
                return Err(ShardError::OtherSubject(name, first_name));
            } else if !(1..=MAX_RUNS).contains(&total) || runs.len() != index.runs(total).len() {
                return Err(ShardError::Damaged(name, index));
            }
            if let Some((other, _)) = by_index.insert(index.index, (name.clone(), runs)) {
                return Err(ShardError::Twice(index, other, name));
            }
        }
        let missing: Vec<_> = (1..=count).filter(|index| !by_index.contains_key(index)).collect();
        if !missing.is_empty() {
            return Err(ShardError::Missing(count, missing));
        }
        let mut runs: Vec<_> = by_index.into_values().map(|(_, runs)| runs.into_iter()).collect();
        let summaries: Vec<_> = (0..total).filter_map(|run| runs[run % count].next()).collect();
        Ok(Sweep::new(first.grid, &summaries))
    }
}

/// Returns a checksum of all that decides a subject's results. It covers what was loaded, so the
/// names, layout and comments of the files do not matter.
fn fingerprint(subject: &Subject) -> u32 {
    // Every field is named, so that a new one does not compile until it is added here.
    let Scenario {
        system,
        rules,
        start,
        seed,
        keep_workloads,
        spool_limits,
        requests,
        pools,
        streams,
        actions,
    } = &subject.scenario;
    let mut sum = crc32fast::Hasher::new();
    let mut add = |part: &dyn fmt::Debug| sum.update(format!("{part:?}").as_bytes());
    let spec = |rules: &Ruleset| serde_json::to_string(rules.spec()).expect("a spec is plain data");
    add(&(system, spec(rules), start, seed, keep_workloads, spool_limits, pools, streams));
    for request in requests.iter() {
        add(&request);
    }
    for Action { at, command } in actions {
        match command {
            Command::Activate(rules) => add(&(at, spec(rules))),
            _ => add(&(at, command)),
        }
    }
    if let Some(anchor) = subject.anchor() {
        anchor.fingerprint(&mut add);
    }
    sum.finalize()
}

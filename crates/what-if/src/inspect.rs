//! What a log holds, what it lacks, and a ruleset to start from.
//!
//! Everything here is read off the log; nothing is simulated. Times are in seconds.

mod criteria;
mod figures;
mod gaps;
mod starting_rules;

use ampgate_classify::fold;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record, Timestamp};
use foldhash::HashMap;
use rayon::prelude::*;
use serde::Serialize;

pub use figures::{Bounds, Figures};
pub use gaps::Gap;
pub use starting_rules::starting_rules;

use figures::Sample;

/// What a log holds.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The figures of all its requests.
    #[serde(flatten)]
    pub all: Figures,
    /// The first arrival.
    pub from: Option<String>,
    /// The last arrival or answer.
    pub to: Option<String>,
    /// What [`workloads`](Self::workloads) are.
    pub grouped_by: Grouping,
    /// The figures of each group, by the most requests first.
    pub workloads: Vec<Group>,
    /// How many rows a step export added.
    pub step_rows: usize,
    /// What the log lacks.
    pub missing: Vec<Gap>,
}

/// What a log's requests are grouped by.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    /// The workload in which each started.
    Workload,
    /// Their user, because the log names no workloads.
    User,
}

/// The requests of one workload or user.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// Its name. `None` is the requests that have none.
    pub name: Option<String>,
    /// Its figures.
    #[serde(flatten)]
    pub figures: Figures,
}

impl Grouping {
    fn name(self, record: &Record) -> Option<&str> {
        match self {
            Self::Workload => record.workload_name(),
            Self::User => record.user(),
        }
    }
}

impl Inspection {
    /// Sums up a log, whose records may be in any order.
    pub fn of(log: &Log) -> Self {
        let by_user = log.records.iter().all(|record| record.workload.is_none());
        let grouped_by = if by_user && log.columns.contains(Column::UserName) {
            Grouping::User
        } else {
            Grouping::Workload
        };
        let samples = samples(log, grouped_by);
        let whole = Sample::joined(samples.iter().flat_map(|(_, parts)| parts));
        let [from, to] = whole.period().map(|time| time.map(|time| Timestamp(time).to_string()));
        let group = |(name, parts): (Option<&str>, Vec<Sample>)| Group {
            name: name.map(str::to_owned),
            figures: Sample::joined(parts.iter()).figures(log.columns),
        };
        let (all, mut workloads): (_, Vec<_>) = rayon::join(
            || whole.figures(log.columns),
            || samples.into_par_iter().map(group).collect(),
        );
        workloads.sort_by(|a, b| (b.figures.requests, &a.name).cmp(&(a.figures.requests, &b.name)));
        Self {
            all,
            from,
            to,
            grouped_by,
            workloads,
            step_rows: log.steps.len(),
            missing: gaps::of(log),
        }
    }
}

/// Each group's name and the parts of its sample. Names that differ only in letter case are one group.
fn samples(log: &Log, grouping: Grouping) -> Vec<(Option<&str>, Vec<Sample>)> {
    const RECORDS_PER_TASK: usize = 1 << 17;
    let by_spelling = log.records.par_chunks(RECORDS_PER_TASK).map(|records| {
        let mut samples = HashMap::<_, Sample>::default();
        for record in records {
            samples.entry(grouping.name(record)).or_default().add(record, log.columns);
        }
        samples
    });
    let mut groups = HashMap::default();
    for (name, sample) in by_spelling.collect::<Vec<_>>().into_iter().flatten() {
        let (spelling, parts) = groups.entry(name.map(fold)).or_insert((name, Vec::new()));
        *spelling = name.min(*spelling);
        parts.push(sample);
    }
    groups.into_values().collect()
}

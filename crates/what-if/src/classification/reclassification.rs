//! A log's requests and CPU, by old and new workload.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate::record::RecordDecoder;
use ampgate::ruleset::{FilterId, Id, Ruleset, WorkloadId};
use ampgate_classify::{Classifier, Truth, fold};
use ampgate_dbql::Column;
use ampgate_dbql::export::Log;
use foldhash::HashMap;
use serde::Serialize;

use super::Applied;
use crate::replay::ReplayError;
use crate::workload_choice::{workload, workload_of};

/// What a ruleset would do with the requests of a log.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Reclassification {
    /// The whole log.
    pub total: LogPortion,
    /// The requests that have an old workload and would get another.
    pub changed: LogPortion,
    /// In the order of the new workloads, and within each by falling CPU and then requests.
    pub shifts: Vec<Shift>,
    /// The workloads with a `match` that no request goes to.
    pub unused: Vec<String>,
    /// The requests that keep their old workload only because the log lacks a column.
    pub kept_logged_workload: u64,
    /// Each filter, with the requests that match it, whatever the state was.
    pub filters: Vec<Filtered>,
}

/// A part of a log.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LogPortion {
    /// How many requests.
    pub requests: u64,
    /// Their CPU, unless the log has none.
    pub cpu_seconds: Option<f64>,
}

/// The requests of one old workload that go to one new.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shift {
    /// The workload in which they started, if that is known.
    pub old: Option<String>,
    /// Their workload under the ruleset.
    pub new: String,
    /// How much they are.
    #[serde(flatten)]
    pub share: LogPortion,
}

/// The requests that a filter matches.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Filtered {
    /// The filter.
    #[serde(flatten)]
    pub filter: Applied,
    /// How much they are.
    #[serde(flatten)]
    pub share: LogPortion,
    /// How many more it may match, for all that the log says.
    pub undecided: u64,
}

impl Shift {
    /// Whether the old workload is known and is not the new one.
    pub fn is_change(&self) -> bool {
        self.old.as_deref().is_some_and(|old| fold(old) != fold(&self.new))
    }
}

/// Exact while it is added up.
#[derive(Debug, Clone, Copy, Default)]
struct Sum(u64, Duration);

impl Sum {
    fn add(&mut self, other: Self) {
        *self = Self(self.0 + other.0, self.1.saturating_add(other.1));
    }

    fn share(self, log: &Log) -> LogPortion {
        let cpu_seconds = log.columns.contains(Column::AMPCPUTime).then_some(self.1.as_secs_f64());
        LogPortion { requests: self.0, cpu_seconds }
    }
}

#[derive(Default)]
struct Sums<'a> {
    /// By the new workload's place and the old one's name.
    moves: HashMap<(WorkloadId, Option<&'a str>), Sum>,
    /// For each filter: what it matches, and how many it may.
    filters: Vec<(Sum, u64)>,
    kept: u64,
}

impl Reclassification {
    /// `logged_rules` give the old workload of a request whose row names none.
    pub fn of(
        log: &Log,
        rules: &Ruleset,
        logged_rules: Option<&Ruleset>,
    ) -> Result<Self, ReplayError> {
        let sums = add_up(log, rules, logged_rules)?;
        let workloads = rules.workloads();

        // Old names that differ only in case are one workload, shown in its least spelling.
        let mut moves = BTreeMap::new();
        for (&(new, old), &sum) in &sums.moves {
            let entry = moves.entry((new, old.map(fold))).or_insert((old, Sum::default()));
            entry.0 = entry.0.min(old);
            entry.1.add(sum);
        }
        let mut moves: Vec<_> =
            moves.into_iter().map(|((new, _), (old, sum))| (new, old, sum)).collect();
        moves.sort_by_key(|&(new, _, sum)| (new, std::cmp::Reverse((sum.1, sum.0))));

        let (mut total, mut changed, mut shifts) = (Sum::default(), Sum::default(), Vec::new());
        let mut is_unused = workloads.map(|w| !w.criteria.any_of.is_empty());
        for (new, old, sum) in moves {
            is_unused[new] = false;
            let new = workloads[new].name.to_string();
            let shift = Shift { old: old.map(str::to_owned), new, share: sum.share(log) };
            total.add(sum);
            if shift.is_change() {
                changed.add(sum);
            }
            shifts.push(shift);
        }
        let unused = workloads.iter().zip(&is_unused).filter(|&(_, &is_unused)| is_unused);
        let filters = sums.filters.iter().enumerate().map(|(index, &(sum, undecided))| Filtered {
            filter: Applied::new(rules, FilterId::from_index(index)),
            share: sum.share(log),
            undecided,
        });
        Ok(Self {
            total: total.share(log),
            changed: changed.share(log),
            shifts,
            unused: unused.map(|(workload, _)| workload.name.to_string()).collect(),
            kept_logged_workload: sums.kept,
            filters: filters.collect(),
        })
    }
}

fn add_up<'a>(
    log: &'a Log,
    rules: &Ruleset,
    logged_rules: Option<&'a Ruleset>,
) -> Result<Sums<'a>, ReplayError> {
    let filters =
        Classifier::new(rules.filters().iter().map(|filter| filter.rule.criteria.clone()));
    let mut sums =
        Sums { filters: vec![Default::default(); rules.filters().len()], ..Sums::default() };
    let mut subjects = RecordDecoder::new(log);
    // `subjects` keeps every source alive, so an address stands for one.
    let mut shortlists = HashMap::default();
    for record in &log.records {
        let (source, query) = subjects.decode(record);
        let (of_workloads, of_filters) =
            shortlists.entry(Arc::as_ptr(&source)).or_insert_with(|| {
                let is_filtered = !rules.settings().bypasses(&source.user);
                let of_filters = is_filtered.then(|| filters.shortlist(&source));
                (rules.workload_classifier().shortlist(&source), of_filters)
            });
        let old = record.workload_name().or_else(|| {
            let index = workload_of(logged_rules?, &source, &query).ok()?;
            Some(&*logged_rules?.workloads()[index].name)
        });
        let new = workload(rules, of_workloads, &source, &query).or_else(|(index, field)| {
            sums.kept += 1;
            old.and_then(|old| rules.find_workload(old)).ok_or_else(|| {
                ReplayError::UndecidedWorkload {
                    workload: rules.workloads()[index].name.text.clone(),
                    field,
                    request: record.query_id,
                    logged: old.map(Arc::from),
                }
            })
        })?;
        let own = Sum(1, record.cpu.or_zero());
        sums.moves.entry((new, old)).or_default().add(own);
        for (index, truth) in of_filters.iter().flat_map(|s| filters.matches(s, &source, &query)) {
            match truth {
                Truth::Yes => sums.filters[index].0.add(own),
                _ => sums.filters[index].1 += 1,
            }
        }
    }
    Ok(sums)
}

//! Compares two runs: who gains, who pays, and which requests changed most.
//!
//! Requests are paired by `QueryID` and user. A pair counts under its workload in the second run,
//! so both sides of a row are the same requests, even if the rules classify them differently.
//! Times are in seconds, because a lost request's response is infinite.

mod effect;

use std::sync::Arc;
use std::time::Duration;

use ampgate::ruleset::Goal;
use ampgate_classify::fold;
use ampgate_dbql::{Outcome, Record};
use foldhash::HashMap;
use serde::Serialize;

pub use effect::{Difference, Effect, NOTABLE_FRACTION, is_notable};

use crate::by_name::ByName;
use crate::reader::{ReadError, RunReader};
use crate::summary::{AwtUse, Summary, Tally, TallyBuilder, Timing, workload_of};

/// How the second of two runs differs from the first.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Comparison {
    /// Each workload of the second run, then those that have requests only in the first.
    pub workloads: Vec<WorkloadChange>,
    /// The requests that paid most, starting with those that no longer complete.
    pub paid_most: Vec<RequestChange>,
    /// The requests that gained most, starting with those that now complete.
    pub gained_most: Vec<RequestChange>,
    /// The number of requests that are in both runs.
    pub paired: u64,
    /// The first run's own summary.
    pub before: Summary,
    /// The second run's own summary.
    pub after: Summary,
}

/// One workload in both runs. Both sides are judged by its goal in the second run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkloadChange {
    /// The workload's name.
    pub name: String,
    /// Whether it gains or pays.
    pub effect: Effect,
    /// The differences that decide `effect`, with the improvements first.
    #[serde(skip)]
    pub reasons: Vec<Difference>,
    /// Its requests in the first run.
    pub before: Tally,
    /// Its requests in the second run.
    pub after: Tally,
    /// The number of its requests that were in another workload in the first run.
    pub reclassified: u64,
    /// How much later its answers came by the clock, on average. Unlike a response time, this
    /// includes the wait of a request that its session could not send yet.
    pub later: f64,
}

/// One request in both runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RequestChange {
    /// The request's `QueryID`.
    pub query_id: u64,
    /// The user who sent it.
    pub user: Option<Arc<str>>,
    /// Its result in the first run.
    pub before: RequestResult,
    /// Its result in the second run.
    pub after: RequestResult,
}

/// What became of a request in one run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RequestResult {
    /// The workload in which it started.
    pub workload: String,
    /// How it ended.
    #[serde(serialize_with = "crate::serde_as::text")]
    pub outcome: Outcome,
    /// Its response time, which is infinite (`null` in JSON) unless it completed.
    pub response: f64,
    /// Its time in the delay queue.
    pub delay: f64,
}

/// A conclusion of a comparison.
#[derive(Debug, Clone, PartialEq)]
pub enum Finding<'a> {
    /// The runs have no request in common, so they are not of the same work.
    Unrelated,
    /// The first run ended in a stall.
    FirstStalled,
    /// The second run ended in a stall.
    SecondStalled,
    /// This workload gains, pays or does both.
    Changed(&'a WorkloadChange),
    /// No workload gains or pays.
    NoChange,
    /// These workloads missed their goals in both runs.
    MissedInBoth(Vec<&'a str>),
    /// This many requests changed workload.
    Reclassified(u64),
    /// The most AWTs in use on the worst AMP differ between the first run and the second.
    AwtPeak(&'a AwtUse, &'a AwtUse),
}

/// Something that a comparison's figures rest on.
#[derive(Debug, Clone, PartialEq)]
pub enum Caveat<'a> {
    /// The runs have these different seeds, so part of any difference may be chance.
    Seeds(u64, u64),
    /// So many requests are only in the first run, and so many only in the second.
    Unpaired(u64, u64),
    /// One of the [`Summary::caveats`] of either run.
    Stored(&'a str),
}

/// The requests that count under one workload.
struct Group {
    goal: Option<Goal>,
    before: TallyBuilder,
    after: TallyBuilder,
    reclassified: u64,
    /// The requests that completed in both runs, and how much later their answers came in sum.
    completed_in_both: u64,
    later: f64,
}

impl Comparison {
    /// Compares two runs, and lists up to `most_requests` that gained and as many that paid.
    ///
    /// # Errors
    /// Fails if the records of a stored run cannot be read.
    pub fn new(
        before: &dyn RunReader,
        after: &dyn RunReader,
        most_requests: usize,
    ) -> Result<Self, ReadError> {
        let (old_records, new_records) = (before.records().load()?, after.records().load()?);
        let (before, after) = (before.summary(), after.summary());
        let new_group = || Group {
            goal: None,
            before: TallyBuilder::new(before.start..before.end()),
            after: TallyBuilder::new(after.start..after.end()),
            reclassified: 0,
            completed_in_both: 0,
            later: 0.0,
        };
        let mut groups = ByName::new();
        for tally in after.workloads.iter().chain(&before.workloads) {
            let group = groups.get_or_insert_with(&tally.name, new_group);
            group.goal = group.goal.or_else(|| goal(tally));
        }
        for new in new_records.iter() {
            groups.get_or_insert_with(workload_of(new), new_group).after.add(new);
        }

        let mut unpaired: HashMap<_, _> =
            new_records.iter().map(|record| (record.query_id, record)).collect();
        let mut paired = 0;
        let (mut paid, mut gained) = (Vec::new(), Vec::new());
        for old in old_records.iter() {
            let new = unpaired.remove(&old.query_id).filter(|new| new.user() == old.user());
            let (old_name, name) = (workload_of(old), workload_of(new.unwrap_or(old)));
            let group = groups.get_or_insert_with(name, new_group);
            group.before.add(old);
            let Some(new) = new else { continue };
            paired += 1;
            group.reclassified += u64::from(old_name != name && fold(old_name) != fold(name));
            // Both differences are NaN if the request was lost in both runs, which is no change.
            let slower = response(new) - response(old);
            let later = answered_at(new, after) - answered_at(old, before);
            if later.is_finite() {
                group.completed_in_both += 1;
                group.later += later;
            }
            if slower > 0.0 {
                paid.push((slower, old, new));
            } else if slower < 0.0 && later < 0.0 {
                gained.push((-slower, old, new));
            }
        }
        groups.entries.retain(|(_, group)| !group.before.is_empty() || !group.after.is_empty());
        Ok(Self {
            workloads: groups.entries.into_iter().map(WorkloadChange::new).collect(),
            paid_most: largest(paid, most_requests),
            gained_most: largest(gained, most_requests),
            paired,
            before: before.clone(),
            after: after.clone(),
        })
    }

    /// Returns the workloads on which the change has this `effect`.
    pub fn affected(&self, effect: Effect) -> impl Iterator<Item = &WorkloadChange> {
        self.workloads.iter().filter(move |workload| workload.effect == effect)
    }

    /// Returns the conclusions, with the most important first.
    pub fn findings(&self) -> Vec<Finding<'_>> {
        let mut findings = Vec::new();
        if self.paired == 0 {
            findings.push(Finding::Unrelated);
        }
        if !self.before.stall.is_empty() {
            findings.push(Finding::FirstStalled);
        }
        if !self.after.stall.is_empty() {
            findings.push(Finding::SecondStalled);
        }
        for effect in [Effect::Gains, Effect::Pays, Effect::Mixed] {
            findings.extend(self.affected(effect).map(Finding::Changed));
        }
        if self.workloads.iter().all(|workload| workload.effect == Effect::Same) {
            findings.push(Finding::NoChange);
        }
        let missed: Vec<_> = (self.workloads.iter())
            .filter(|workload| workload.before.missed_goal() && workload.after.missed_goal())
            .map(|workload| &*workload.name)
            .collect();
        if !missed.is_empty() {
            findings.push(Finding::MissedInBoth(missed));
        }
        let reclassified = self.workloads.iter().map(|workload| workload.reclassified).sum();
        if reclassified > 0 {
            findings.push(Finding::Reclassified(reclassified));
        }
        if let (Some(old), Some(new)) = (&self.before.awts, &self.after.awts)
            && old.most_in_use != new.most_in_use
        {
            findings.push(Finding::AwtPeak(old, new));
        }
        findings
    }

    /// Returns what the figures rest on, including the caveats that the runs themselves have.
    pub fn caveats(&self) -> Vec<Caveat<'_>> {
        let Self { before, after, paired, .. } = self;
        let mut caveats = Vec::new();
        if before.seed != after.seed {
            caveats.push(Caveat::Seeds(before.seed, after.seed));
        }
        let [first, second] = [before, after].map(|run| run.total.requests.saturating_sub(*paired));
        if *paired > 0 && first + second > 0 {
            caveats.push(Caveat::Unpaired(first, second));
        }
        let only_after = after.caveats.iter().filter(|caveat| !before.caveats.contains(caveat));
        caveats.extend(before.caveats.iter().chain(only_after).map(|text| Caveat::Stored(text)));
        caveats
    }
}

impl WorkloadChange {
    fn new((name, group): (Arc<str>, Group)) -> Self {
        let before = group.before.finish(&name, group.goal);
        let after = group.after.finish(&name, group.goal);
        let later = group.later / group.completed_in_both.max(1) as f64;
        let (effect, reasons) = effect::judge(&before, &after, later);
        let reclassified = group.reclassified;
        Self { name: name.to_string(), effect, reasons, before, after, reclassified, later }
    }
}

fn goal(tally: &Tally) -> Option<Goal> {
    let goal = tally.goal?;
    Some(Goal { response: Duration::try_from_secs_f64(goal.response).ok()?, percent: goal.percent })
}

fn response(record: &Record) -> f64 {
    Timing::new(record).completed_response().map_or(f64::INFINITY, |time| time.as_secs_f64())
}

/// Returns the seconds from the start of the run to a request's answer.
fn answered_at(record: &Record, run: &Summary) -> f64 {
    run.arrival(record).as_secs_f64() + response(record)
}

/// Keeps the `most` pairs of an old and a new record that have the largest change.
fn largest(mut changes: Vec<(f64, &Record, &Record)>, most: usize) -> Vec<RequestChange> {
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let result = |record| RequestResult {
        workload: workload_of(record).to_owned(),
        outcome: record.outcome,
        response: response(record),
        delay: record.delay.duration().as_secs_f64(),
    };
    let changes = changes.into_iter().take(most).map(|(_, old, new)| RequestChange {
        query_id: new.query_id,
        user: new.origin.user.clone(),
        before: result(old),
        after: result(new),
    });
    changes.collect()
}

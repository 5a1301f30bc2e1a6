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
use crate::summary::{Summary, Tally, TallyBuilder, Timing, workload_of};

/// How the second of two runs differs from the first. Serializing it leaves out `workloads`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// Each workload of the second run, then those that have requests only in the first.
    #[serde(skip)]
    pub workloads: Vec<WorkloadChange>,
    /// The requests that paid most, starting with those that no longer complete.
    pub paid_most: Vec<RequestChange>,
    /// The requests that gained most, starting with those that now complete.
    pub gained_most: Vec<RequestChange>,
    /// The number of requests that are in both runs. If it is 0, they are not of the same work.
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

/// The requests that count under one workload.
#[derive(Default)]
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
            before: TallyBuilder::new(before.start..before.end()),
            after: TallyBuilder::new(after.start..after.end()),
            ..Group::default()
        };
        let mut groups = ByName::default();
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

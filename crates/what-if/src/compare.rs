//! Compares two runs or logs: how their rules differ, who gains, who pays, and which requests
//! changed most.
//!
//! Requests are paired by `QueryID` and user. A pair counts under its workload in the second run,
//! so both sides of a row are the same requests, even if the rules classify them differently.
//! Times are in seconds, because a lost request's response is infinite.

mod chance;
mod demand;
mod effect;
mod side;

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_classify::fold;
use ampgate_dbql::{Outcome, Record};
use ampgate_rules::diff::{RuleChange, diff};
use foldhash::HashMap;
use jiff::civil::DateTime;
use serde::Serialize;

use self::chance::Chance;
pub use self::demand::UserDemand;
use self::effect::Work;
pub use self::effect::{Difference, Effect, NOTABLE_FRACTION, WorkloadChange, is_notable};
use self::side::{Goals, Side};
use crate::by_name::{ByName, case_of};
use crate::reader::{ReadError, RunReader};
use crate::summary::{Summary, Timing, workload_of};

/// One of the two things that are compared.
#[derive(Clone, Copy)]
pub struct Compared<'a> {
    /// A run or a real log.
    pub run: &'a dyn RunReader,
    /// The rules under which it ran, if they are known.
    pub rules: Option<&'a Arc<Ruleset>>,
}

/// What one side of a comparison is.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A run or a replay.
    Run,
    /// A run or a replay whose ruleset was not kept.
    RunWithoutRules,
    /// A real log.
    Log,
}

/// How the second of two runs differs from the first. Serializing it leaves out `workloads`.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// What the first and the second side are.
    #[serde(skip)]
    pub sources: [Source; 2],
    /// Every difference between the two rulesets, if both are known.
    pub rule_changes: Option<Vec<RuleChange>>,
    /// Each workload of the second run, then those that have requests only in the first.
    #[serde(skip)]
    pub workloads: Vec<WorkloadChange>,
    /// The requests that paid most, starting with those that no longer complete.
    pub paid_most: Vec<RequestChange>,
    /// The requests that gained most, starting with those that now complete.
    pub gained_most: Vec<RequestChange>,
    /// The number of requests that are in both runs. If it is 0, they are not of the same work.
    pub paired: u64,
    /// If they are not of the same work, the users whose CPU differs most.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub users: Vec<UserDemand>,
    /// The first run's own summary.
    pub before: Summary,
    /// The second run's own summary.
    pub after: Summary,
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
    before: Side,
    after: Side,
    reclassified: u64,
    /// The requests that completed in both runs, and how much later their answers came in sum.
    completed_in_both: u64,
    later: f64,
    /// If no request is paired, the response times of each run's completed requests.
    responses: [Vec<f64>; 2],
}

impl Comparison {
    /// Compares two runs, and lists up to `most` requests that gained and as many that paid. If no
    /// request can be paired, it lists as many users.
    ///
    /// # Errors
    /// Fails if the records of a stored run cannot be read.
    pub fn new(first: Compared<'_>, second: Compared<'_>, most: usize) -> Result<Self, ReadError> {
        let sources = [first, second].map(Compared::source);
        let (old_records, new_records) =
            (first.run.records().load()?, second.run.records().load()?);
        let (before, after) = (first.run.summary(), second.run.summary());
        let counting = [first.counted_by(after), second.counted_by(before)];
        let old_records = old_records.iter().filter(|record| counting[0].counts(record));
        let new_records = new_records.iter().filter(|record| counting[1].counts(record));
        let group = |goals: Goals| Group {
            before: Side::new(before, counting[0].period.as_ref(), goals.clone()),
            after: Side::new(after, counting[1].period.as_ref(), goals),
            ..Group::default()
        };
        let no_goals = Goals::default();
        let new_group = || group(no_goals.clone());
        let mut groups = ByName::default();
        for tally in after.workloads.iter().chain(&before.workloads) {
            let judged = |(run, rules): (&Summary, _)| Goals::of(run.workload(&tally.name)?, rules);
            let runs = [(after, second.rules.or(first.rules)), (before, first.rules)];
            let goals = || runs.into_iter().find_map(judged).unwrap_or_else(|| no_goals.clone());
            groups.get_or_insert_with(&tally.name, || group(goals()));
        }
        for new in new_records.clone() {
            groups.get_or_insert_with(workload_of(new), new_group).after.add(new);
        }

        let pairable = new_records.clone().filter(|_| sources != [Source::Log; 2]);
        let mut unpaired: HashMap<_, _> =
            pairable.map(|record| (record.query_id, record)).collect();
        // A few requests in common, such as those around midnight, do not make two days the same.
        let has_pair = |old: &&Record| {
            unpaired.get(&old.query_id).is_some_and(|new| is_same([old, new], sources))
        };
        let fewer = old_records.clone().count().min(unpaired.len());
        if 2 * old_records.clone().filter(has_pair).count() < fewer {
            unpaired.clear();
        }
        // Two runs are compared from their starts, but a log and its replay by the clock.
        let new_start = if sources.contains(&Source::Log) { before.start } else { after.start };
        let mut paired = 0;
        let (mut paid, mut gained) = (Vec::new(), Vec::new());
        for old in old_records.clone() {
            let new = unpaired.remove(&old.query_id).filter(|new| is_same([old, new], sources));
            let (old_name, name) = (workload_of(old), workload_of(new.unwrap_or(old)));
            let group = groups.get_or_insert_with(name, new_group);
            group.before.add(old);
            let Some(new) = new else { continue };
            paired += 1;
            group.reclassified += u64::from(old_name != name && fold(old_name) != fold(name));
            // Both differences are NaN if the request was lost in both runs, which is no change.
            let slower = response(new) - response(old);
            let later = answered_at(new, new_start) - answered_at(old, before.start);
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
        if paired == 0 {
            let first = old_records.clone().map(|record| (0, record));
            for (side, record) in first.chain(new_records.clone().map(|record| (1, record))) {
                let group = groups.get_or_insert_with(workload_of(record), new_group);
                group.responses[side].extend(Some(response(record)).filter(|it| it.is_finite()));
            }
        }
        groups.entries.retain(|(name, group)| {
            let has_goal = after.workload(name).is_some_and(|tally| !tally.goals.is_empty());
            has_goal || !group.before.is_empty() || !group.after.is_empty()
        });
        let change = |(name, group): (Arc<str>, Group)| {
            let later = group.later / group.completed_in_both.max(1) as f64;
            let work = match paired {
                0 => Work::Different(Chance::between(group.responses)),
                _ => Work::Same { later },
            };
            let (old, new) = (group.before.finish(&name, before), group.after.finish(&name, after));
            WorkloadChange {
                reclassified: group.reclassified,
                ..WorkloadChange::new(old, new, work)
            }
        };
        let rules = first.rules.zip(second.rules);
        Ok(Self {
            sources,
            rule_changes: rules.map(|(old, new)| diff(old.spec(), new.spec())),
            workloads: groups.entries.into_iter().map(change).collect(),
            paid_most: largest(paid, most),
            gained_most: largest(gained, most),
            paired,
            users: if paired > 0 {
                Vec::new()
            } else {
                demand::users(old_records, new_records, case_of(before.is_of_service), most)
            },
            before: before.clone(),
            after: after.clone(),
        })
    }

    /// Returns the workloads on which the change has this `effect`, with the largest change first.
    pub fn affected(&self, effect: Effect) -> impl Iterator<Item = &WorkloadChange> {
        let workloads = WorkloadChange::worst_first(&self.workloads).into_iter();
        workloads.filter(move |workload| workload.effect == effect)
    }
}

impl<'a> Compared<'a> {
    fn source(self) -> Source {
        match (self.run.real_log(), self.rules) {
            (Some(_), _) => Source::Log,
            (None, Some(_)) => Source::Run,
            (None, None) => Source::RunWithoutRules,
        }
    }

    /// Returns the summary whose period decides which records count. A log leaves out the margins
    /// that the `other` side does, if that is a replay of the same time.
    fn counted_by(self, other: &'a Summary) -> &'a Summary {
        let own = self.run.summary();
        let middle = own.start.saturating_add(own.length / 2);
        let is_replayed = other.period.as_ref().is_some_and(|period| period.contains(&middle));
        if self.source() == Source::Log && is_replayed { other } else { own }
    }
}

/// Returns whether two records with one `QueryID` are of one request. Two logs may well number
/// their rows alike, so a logged request must also have arrived at the same time.
fn is_same(records: [&Record; 2], sources: [Source; 2]) -> bool {
    let logged_start = [0, 1].map(|side| match &records[side].logged {
        Some(logged) => Some(logged.start),
        None => (sources[side] == Source::Log).then_some(records[side].start),
    });
    let [old, new] = [0, 1].map(|side| logged_start[side].unwrap_or(records[side].start));
    let is_logged = sources.contains(&Source::Log) || logged_start.iter().all(Option::is_some);
    records[0].user() == records[1].user() && (!is_logged || old.duration_since(new).as_secs() == 0)
}

fn response(record: &Record) -> f64 {
    Timing::new(record).completed_response().map_or(f64::INFINITY, |time| time.as_secs_f64())
}

/// Returns the seconds from `start` to a request's answer.
fn answered_at(record: &Record, start: DateTime) -> f64 {
    record.start.duration_since(start).as_secs_f64() + response(record)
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

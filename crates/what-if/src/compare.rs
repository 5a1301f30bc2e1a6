//! Two runs side by side: who gains, who pays, and the requests that changed most.
//!
//! Requests are paired by `QueryID` and user. A pair counts under its workload in the second run, so both sides of
//! a row are the same requests even where the rules classify them differently. Times are in seconds.

mod effect;

use std::sync::Arc;
use std::time::Duration;

use ampgate::ruleset::Goal;
use ampgate_classify::fold;
use ampgate_dbql::Record;
use foldhash::HashMap;
use serde::Serialize;

pub use effect::Effect;

use crate::by_name::ByName;
use crate::summary::{Tally, TallyBuilder, response_of, workload_of};
use crate::{Summary, words};

/// One of the two runs.
#[derive(Debug, Clone, Copy)]
pub struct Side<'a> {
    /// What it came to.
    pub summary: &'a Summary,
    /// Its query log.
    pub records: &'a [Record],
}

/// How the second run differs from the first.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Comparison {
    /// The answer, in sentences.
    pub findings: Vec<String>,
    /// Each workload of the second run, then those that only the first has requests for.
    pub workloads: Vec<WorkloadChange>,
    /// The requests that paid most: first those that no longer complete.
    pub paid_most: Vec<RequestChange>,
    /// The requests that gained most: first those that now complete.
    pub gained_most: Vec<RequestChange>,
    /// How many requests both runs have.
    pub paired: u64,
    /// The first run's own summary.
    pub before: Summary,
    /// The second run's own summary.
    pub after: Summary,
    /// What the figures rest on, in sentences.
    pub caveats: Vec<String>,
}

/// One workload in both runs. Both sides are held to its goal in the second.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct WorkloadChange {
    /// Its name.
    pub name: String,
    /// Whether it gains or pays.
    pub effect: Effect,
    /// What changed for it, as phrases.
    pub reasons: Vec<String>,
    /// Its requests in the first run.
    pub before: Tally,
    /// Its requests in the second run.
    pub after: Tally,
    /// How many of them were in another workload in the first run.
    pub reclassified: u64,
    /// How much later its answers came by the clock, on average. Unlike a response time, this includes the wait
    /// of a request that its session could not send yet.
    pub later: f64,
}

/// One request in both runs.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RequestChange {
    /// Its `QueryID`.
    pub query_id: u64,
    /// Who sent it.
    pub user: Option<Arc<str>>,
    /// In the first run.
    pub before: RequestResult,
    /// In the second run.
    pub after: RequestResult,
}

/// What became of a request in one run.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RequestResult {
    /// The workload in which it started.
    pub workload: String,
    /// How it ended, as the `Outcome` column has it.
    pub outcome: &'static str,
    /// Its response time. Infinite (`null` in JSON) unless it completed.
    pub response: f64,
    /// Its time in the delay queue.
    pub delay: f64,
}

/// The requests that count under one workload.
#[derive(Default)]
struct Group<'a> {
    name: &'a str,
    goal: Option<Goal>,
    before: Vec<&'a Record>,
    after: Vec<&'a Record>,
    reclassified: u64,
    /// For each request that completed in both runs, how much later.
    later: Vec<f64>,
}

impl Comparison {
    /// Compares two runs, listing up to `most_requests` that gained and as many that paid.
    pub fn of(before: Side, after: Side, most_requests: usize) -> Self {
        let mut groups = Groups::of([after.summary, before.summary]);
        let mut unpaired: HashMap<u64, &Record> =
            after.records.iter().map(|record| (record.query_id, record)).collect();
        after.records.iter().for_each(|record| groups.of_record(record).after.push(record));
        let (mut paired, mut paid, mut gained) = (0, Vec::new(), Vec::new());
        for old in before.records {
            let Some(new) = unpaired.remove(&old.query_id).filter(|new| new.user() == old.user())
            else {
                groups.of_record(old).before.push(old);
                continue;
            };
            paired += 1;
            let group = groups.of_record(new);
            group.before.push(old);
            group.reclassified += u64::from(
                workload_of(old) != workload_of(new)
                    && fold(workload_of(old)) != fold(workload_of(new)),
            );
            // Not a number if the request was lost in both runs, which is no change.
            let (slower, later) =
                (response_of(new) - response_of(old), after.answered(new) - before.answered(old));
            group.later.extend(later.is_finite().then_some(later));
            if slower > 0.0 {
                paid.push((slower, old, new));
            } else if slower < 0.0 && later < 0.0 {
                gained.push((-slower, old, new));
            }
        }
        let builders = [before.builder(), after.builder()];
        let in_use = groups
            .0
            .groups
            .into_iter()
            .filter(|group| !(group.before.is_empty() && group.after.is_empty()));
        let workloads: Vec<_> = in_use.map(|group| WorkloadChange::of(group, &builders)).collect();
        let unrelated = (paired == 0)
            .then(|| "The runs share no request, so they are not of the same work.".to_owned());
        let findings = effect::findings(&workloads, before.summary, after.summary);
        Self {
            findings: unrelated.into_iter().chain(findings).collect(),
            workloads,
            paid_most: largest(paid, most_requests),
            gained_most: largest(gained, most_requests),
            paired,
            before: before.summary.clone(),
            after: after.summary.clone(),
            caveats: caveats(before, after, paired),
        }
    }
}

impl Side<'_> {
    fn builder(&self) -> TallyBuilder {
        TallyBuilder::new(self.summary.start..self.summary.end())
    }

    /// From the run's start to a request's answer.
    fn answered(&self, record: &Record) -> f64 {
        self.summary.since_start(record).as_secs_f64() + response_of(record)
    }
}

/// The groups, found by a workload's name in any letter case.
struct Groups<'a>(ByName<'a, Group<'a>>);

impl<'a> Groups<'a> {
    fn of(summaries: [&'a Summary; 2]) -> Self {
        let mut groups = Self(ByName::new());
        for tally in summaries.into_iter().flat_map(|summary| &summary.workloads) {
            let goal = tally.goal.and_then(|goal| {
                Some(Goal {
                    response: Duration::try_from_secs_f64(goal.response).ok()?,
                    percent: goal.percent,
                })
            });
            let group = groups.named(&tally.name);
            group.goal = group.goal.or(goal);
        }
        groups
    }

    fn of_record(&mut self, record: &'a Record) -> &mut Group<'a> {
        self.named(workload_of(record))
    }

    fn named(&mut self, name: &'a str) -> &mut Group<'a> {
        self.0.get_or_insert_with(name, || Group { name, ..Group::default() })
    }
}

impl WorkloadChange {
    fn of(group: Group, [first, second]: &[TallyBuilder; 2]) -> Self {
        let before = first.tally(group.name, group.goal, group.before);
        let after = second.tally(group.name, group.goal, group.after);
        let later = group.later.iter().fold(0.0, |sum, later| sum + later)
            / group.later.len().max(1) as f64;
        let (effect, reasons) = Effect::of(&before, &after, later);
        Self {
            name: group.name.to_owned(),
            effect,
            reasons,
            before,
            after,
            reclassified: group.reclassified,
            later,
        }
    }
}

impl RequestResult {
    fn of(record: &Record) -> Self {
        Self {
            workload: workload_of(record).to_owned(),
            outcome: record.outcome.as_str(),
            response: response_of(record),
            delay: record.delay.duration().as_secs_f64(),
        }
    }
}

fn largest(mut changes: Vec<(f64, &Record, &Record)>, most: usize) -> Vec<RequestChange> {
    changes.sort_by(|a, b| b.0.total_cmp(&a.0));
    let change = |(_, old, new): (f64, &Record, &Record)| RequestChange {
        query_id: new.query_id,
        user: new.origin.user.clone(),
        before: RequestResult::of(old),
        after: RequestResult::of(new),
    };
    changes.into_iter().take(most).map(change).collect()
}

fn caveats(before: Side, after: Side, paired: u64) -> Vec<String> {
    let mut caveats = Vec::new();
    let (first, second) = (before.summary, after.summary);
    if first.seed != second.seed {
        caveats.push(format!(
            "The runs have different seeds, {} and {}, so part of any difference may be chance.",
            first.seed, second.seed
        ));
    }
    let [only_first, only_second] = [before, after].map(|side| side.records.len() as u64 - paired);
    if paired > 0 && only_first + only_second > 0 {
        caveats.push(format!(
            "Both runs have {}; {} are only in the first and {} only in the second.",
            words::counted(paired, "request"),
            words::count(only_first),
            words::count(only_second),
        ));
    }
    caveats.extend(first.caveats.iter().cloned());
    caveats.extend(second.caveats.iter().filter(|caveat| !first.caveats.contains(caveat)).cloned());
    caveats
}

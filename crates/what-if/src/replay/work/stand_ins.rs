//! Giving a demand to the requests that a rule rejected, so that other rules can admit them.

use std::ops::Range;
use std::sync::Arc;

use ampgate_classify::{Query, Statement, Utility};
use ampgate_dbql::Failure;
use ampgate_dbql::codes::{LOGON_REFUSED, REJECTED_BY_FILTER, REJECTED_BY_THROTTLE};
use ampgate_sim_driver::model::{Counted, Job, Requests, Scheduled, Stage};
use foldhash::HashMap;
use itertools::Itertools;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::packed::{Packed, PackedRequests};
use crate::replay::demand;
use crate::replay::row::Row;

/// Rejected requests take turns among this many of the completed ones that are most like them.
const NEIGHBOURS: usize = 16;
/// This many other draws of the stand-ins show how much a prediction depends on them.
pub(in crate::replay) const OTHER_DRAWS: usize = 4;
/// Each draw costs a simulation, so none is made unless one request in this many has a stand-in.
const RARE: usize = 100;

/// The completed requests whose demand the rejected ones got.
#[derive(Default)]
pub(in crate::replay) struct StandIns {
    /// How many rejected requests have one.
    pub count: u64,
    /// Each draw gives the id of a stand-in that is as likely, by the id of the rejected request.
    pub other_draws: Vec<HashMap<u64, u64>>,
}

/// Gives each request that a rule rejected the stages of a similar one that completed. It is
/// `all_amp_is_logged` if the log says so of requests that never ran.
pub(in crate::replay) fn give_demand(
    packed: &mut PackedRequests,
    rows: &Packed<Row>,
    all_amp_is_logged: bool,
) -> StandIns {
    let requests = packed.list();
    let refused = rows.iter().positions(|row| row.failure.as_deref().is_some_and(is_by_rule));
    let rejected: Vec<_> = refused.filter(|&index| requests.job(index).stages.is_empty()).collect();
    if rejected.is_empty() {
        return StandIns::default();
    }
    // Within a kind, the most similar requests have the nearest estimate, and then arrival.
    let position = |index: usize, job: &Job| (job.query.estimated_time, index);
    let mut completed: HashMap<_, Vec<_>> = HashMap::default();
    for &index in &rejected {
        completed.extend(kinds(&requests.job(index)).map(|kind| (kind, Vec::new())));
    }
    for (index, job) in requests.jobs().enumerate() {
        if job.failure.is_none() && job.counted == Counted::Everywhere {
            for kind in kinds(&job) {
                completed.entry(kind).and_modify(|all| all.push(position(index, &job)));
            }
        }
    }
    for all in completed.values_mut() {
        all.sort_unstable();
    }
    let parts = requests.schedule().zip(0..).filter_map(|(it, index)| Some((it.part_of()?, index)));
    let parts = parts.into_group_map();
    let draws = if rejected.len() * RARE >= requests.len() { OTHER_DRAWS } else { 0 };
    let mut other_draws = vec![HashMap::default(); draws];
    let mut random = Xoshiro256PlusPlus::seed_from_u64(0);
    let similar = rejected.iter().enumerate().filter_map(|(turn, &index)| {
        let job = requests.job(index);
        let kinds = kinds(&job);
        let all = kinds.iter().map(|kind| &completed[kind]).find(|all| !all.is_empty())?;
        let own = position(index, &job);
        let (from, to) =
            (all.partition_point(|it| it.0 < own.0), all.partition_point(|it| it.0 <= own.0));
        let neighbours = |among: Range<usize>| {
            let count = NEIGHBOURS.min(among.len());
            let first = all.partition_point(|&it| it < own).saturating_sub(count / 2);
            &all[first.clamp(among.start, among.end - count)..][..count]
        };
        let near = neighbours(if from < to { from..to } else { 0..all.len() });
        for draw in &mut other_draws {
            let other = packed.id(near[random.random_range(..near.len())].1);
            // The demand of a load job is spread over its rows, so it is not drawn again.
            if !parts.contains_key(&other) {
                draw.insert(packed.id(index), other);
            }
        }
        let chosen = if from < to {
            near[turn % near.len()]
        } else {
            let around = from.saturating_sub(1)..all.len().min(from + 1);
            *all[around].iter().min_by_key(|near| near.0.abs_diff(own.0))?
        };
        Some((index, requests.job(chosen.1), all_stages(&requests, chosen.1, &parts)))
    });
    let similar: Vec<_> = similar.collect();
    drop(requests);
    let count = similar.len() as u64;
    for (index, model, stages) in similar {
        packed.change_job(index, |job| {
            (job.stages, job.hot_amp, job.failure) = (stages, model.hot_amp, None);
            let all_amp = if all_amp_is_logged { job.query.all_amp } else { model.query.all_amp };
            job.query = Arc::new(Query { all_amp, amps: model.query.amps, ..(*job.query).clone() });
        });
    }
    StandIns { count, other_draws }
}

/// Whether a request with this error was rejected by a filter, a throttle or a session limit.
pub(super) fn is_by_rule(failure: &Failure) -> bool {
    matches!(failure.code, REJECTED_BY_FILTER | REJECTED_BY_THROTTLE | LOGON_REFUSED)
}

/// Returns a request's stages. For a load job, those of the rows that led to its last one follow,
/// with the pauses between them.
fn all_stages(
    requests: &Requests,
    index: usize,
    parts: &std::collections::HashMap<u64, Vec<usize>>,
) -> Vec<Stage> {
    let mut stages = Vec::new();
    let mut wanted = None;
    for &part in parts.get(&requests.scheduled(index).id).into_iter().flatten().rev() {
        let Scheduled { id, links, .. } = requests.scheduled(part);
        let Some(links) = links.filter(|_| wanted.is_none_or(|wanted| wanted == id)) else {
            continue;
        };
        wanted = links.after.first().map(|milestone| milestone.request());
        let job = requests.job(part);
        stages.extend(job.stages.iter().rev().cloned());
        stages.extend(demand::fixed(links.lag + job.parse, false));
    }
    requests.job(index).stages.iter().cloned().chain(stages.into_iter().rev()).collect()
}

/// A logged workload, a user and a type of statement. Where one is `None`, any will do.
type Kind =
    (Option<Option<Arc<str>>>, Option<Arc<str>>, Option<(Option<Statement>, Option<Utility>)>);

/// Returns the kinds that a request is of, from the narrowest to the one that has all requests.
fn kinds(job: &Job) -> [Kind; 5] {
    let (workload, user) = (job.logged_workload.clone(), Some(Arc::from(&*job.source.user)));
    let statement = Some((job.query.statement, job.query.utility));
    [
        (Some(workload.clone()), user.clone(), statement),
        (None, user.clone(), statement),
        (None, user, None),
        (workload.map(Some), None, None),
        (None, None, None),
    ]
}

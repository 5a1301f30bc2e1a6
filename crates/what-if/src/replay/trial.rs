//! Running requests at their logged start times, to see what contention does to them.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Request, System};
use ampgate_sim_driver::{Options, Scenario, simulate};
use foldhash::HashMap;

use super::demand;
use super::error::ReplayError;
use super::fewer_nodes::FewerNodes;
use super::row::Row;
use super::workloads::LoggedWorkloads;

/// What a log was taken on.
#[derive(Debug, Clone)]
pub(super) struct Model {
    pub system: System,
    pub workloads: LoggedWorkloads,
}

/// Some of a log's requests, each to start when it did, with no rule or session in its way.
#[derive(Debug)]
pub(super) struct Trial<'a> {
    rows: &'a [Row],
    /// How many nodes stand for the system's.
    nodes: u32,
    requests: Arc<Vec<Request>>,
    /// For each of `requests`, the place of its row, and its kind.
    decoder: Vec<(u32, u32)>,
}

/// One request in a trial. Times are in seconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Observation {
    /// The place of its row.
    pub row: u32,
    /// Requests of one workload, or else of one user, have the same number.
    pub kind: u32,
    /// What it would take on an idle system.
    pub alone: f64,
    /// What the other requests added to that in the trial.
    pub contention: f64,
    /// Its logged run time, less the waits that the log records and its time in the trial. It may be negative.
    pub unexplained: f64,
}

impl<'a> Trial<'a> {
    /// Of those requests that ran, the ones that `wanted` takes by the place of their row.
    pub(super) fn new(
        requests: &[Request],
        rows: &'a [Row],
        Model { system, workloads }: &Model,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let ran = (0..rows.len()).filter(|&index| wanted(index));
        let mut order: Vec<_> = ran
            .filter_map(|index| {
                let start = running(&requests[index], &rows[index])?.start;
                Some((start.saturating_sub(requests[index].job.parse), index))
            })
            .collect();
        order.sort_unstable();
        let fewer = FewerNodes::new(order.iter().map(|&(_, index)| &requests[index]), system);

        let mut kinds = HashMap::default();
        let entries = order.into_iter().map(|(at, index)| {
            let (Request { id, job, .. }, ran_in) = (&requests[index], rows[index].ran_in);
            let next = kinds.len() as u32;
            let kind = *kinds.entry(ran_in.ok_or(&job.source.user)).or_insert(next);
            let workload = ran_in.map(|index| &workloads.all[index as usize].name);
            let mut job = job.clone();
            if job.logged_workload.as_ref() != workload {
                Arc::make_mut(&mut job).logged_workload = workload.cloned();
            }
            fewer.narrow(&mut job);
            (Request::new(*id, at, job), (index as u32, kind))
        });
        let (requests, decoder) = entries.unzip();
        Self { rows, nodes: fewer.nodes, requests: Arc::new(requests), decoder }
    }

    /// An observation for each request that the log shows to its end.
    pub(super) fn run(
        &self,
        model: &Model,
        options: &Options,
    ) -> Result<Vec<Observation>, ReplayError> {
        let system = &System { nodes: self.nodes, ..model.system.clone() };
        let scenario = Scenario {
            requests: self.requests.clone(),
            keep_workloads: true,
            ..Scenario::new(system.clone(), model.workloads.rules()?)
        };
        // Records come in order of arrival, which is the order of `requests`.
        let records = simulate(&scenario, options)?.records;
        let all = records.iter().zip(self.requests.iter()).zip(&self.decoder);
        let observations = all.filter_map(|((record, request), &(index, kind))| {
            debug_assert_eq!(record.query_id, request.id);
            let row = &self.rows[index as usize];
            let mut logged = row.run_time()?.saturating_sub(row.lock_wait.or_zero());
            let mut simulated = record.run_time().unwrap_or_default();
            if let Some(awt_wait) = row.awt_wait.get() {
                logged = logged.saturating_sub(awt_wait);
                simulated = simulated.saturating_sub(record.awt_wait.or_zero());
            }
            let alone =
                request.job.stages.iter().map(|stage| demand::time_alone(stage, system)).sum();
            Some(Observation {
                row: index,
                kind,
                alone,
                contention: (simulated.as_secs_f64() - alone).max(0.0),
                unexplained: logged.as_secs_f64() - simulated.as_secs_f64(),
            })
        });
        Ok(observations.collect())
    }
}

/// When a request was logged to be at work. Locks are taken first, so the wait for them comes before.
pub(super) fn running(request: &Request, row: &Row) -> Option<Range<Duration>> {
    let start = request.at
        + row.first_step.get()?
        + row.lock_wait.or_zero().min(row.run_time().unwrap_or_default());
    Some(start..row.response.get().map_or(Duration::MAX, |response| request.at + response))
}

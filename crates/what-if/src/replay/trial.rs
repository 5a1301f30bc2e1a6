//! Running requests at their logged start times, to see what contention does to them.

use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Request, System};
use ampgate_sim_driver::{Arrival, Observer, Options, Record, Scenario, Simulation};
use foldhash::HashMap;

use super::demand;
use super::error::ReplayError;
use super::fewer_nodes::FewerNodes;
use super::row::Row;
use super::workloads::LoggedWorkloads;

/// The system and the priorities under which a log is assumed to have been taken.
#[derive(Debug, Clone)]
pub(super) struct Model {
    pub system: System,
    pub workloads: LoggedWorkloads,
}

/// Some of a log's requests, each to start when it did, with no rule or session in its way.
#[derive(Debug)]
pub(super) struct Trial<'a> {
    rows: &'a [Row],
    /// How many nodes stand in for the whole system.
    nodes: u32,
    requests: Arc<Vec<Request>>,
    /// For each of `requests`, the index of its row, and its kind.
    origins: Vec<(u32, u32)>,
}

/// What a trial shows of one request. Times are in seconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Observation {
    /// The index of the request's row.
    pub row: u32,
    /// A number shared by the requests of one workload or, if they have none, of one user.
    pub kind: u32,
    /// The time that the request would take on an idle system.
    pub alone: f64,
    /// The time that the other requests added to that in the trial.
    pub contention: f64,
    /// The logged run time, less the logged waits and the time in the trial. It may be negative.
    pub unexplained: f64,
}

/// The run time and the wait for AWTs of each request in a trial, in order of arrival.
struct TrialTimes(Vec<(Duration, Duration)>);

impl Observer for TrialTimes {
    fn record(&mut self, arrival: Arrival, record: Record) {
        self.0[arrival.index] = (record.run_time().unwrap_or_default(), record.awt_wait.or_zero());
    }
}

impl<'a> Trial<'a> {
    /// Takes the requests that ran and whose index `wanted` accepts.
    pub(super) fn new(
        requests: &[Request],
        rows: &'a [Row],
        Model { system, workloads }: &Model,
        wanted: impl Fn(usize) -> bool,
    ) -> Self {
        let ran = (0..rows.len()).filter(|&index| wanted(index));
        let mut order: Vec<_> = ran
            .filter_map(|index| {
                let start = rows[index].running(requests[index].at)?.start;
                Some((start.saturating_sub(requests[index].job.parse), index))
            })
            .collect();
        order.sort_unstable();
        let included = order.iter().map(|&(_, index)| &requests[index]);
        // Dropping nodes would change the totals by which such requests are demoted.
        let fewer = (!workloads.demote_by_total()).then(|| FewerNodes::new(included, system));

        let mut kinds = HashMap::default();
        let entries = order.into_iter().map(|(at, index)| {
            let Request { id, job, .. } = &requests[index];
            let ran_in = rows[index].ran_in;
            let next = kinds.len() as u32;
            let kind = *kinds.entry(ran_in.ok_or(&job.source.user)).or_insert(next);
            let workload = ran_in.map(|index| &workloads.all[index as usize].name);
            let mut job = job.clone();
            if job.logged_workload.as_ref() != workload {
                Arc::make_mut(&mut job).logged_workload = workload.cloned();
            }
            if let Some(fewer) = &fewer {
                fewer.narrow(&mut job);
            }
            (Request::new(*id, at, job), (index as u32, kind))
        });
        let (requests, origins) = entries.unzip();
        let nodes = fewer.map_or(system.nodes, |fewer| fewer.nodes);
        Self { rows, nodes, requests: Arc::new(requests), origins }
    }

    /// Returns an observation for each request that the log shows to its end.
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
        let mut times = TrialTimes(vec![Default::default(); self.requests.len()]);
        Simulation::new(&scenario, options).run(&mut times)?;
        let all = times.0.into_iter().zip(self.requests.iter()).zip(&self.origins);
        let observations =
            all.filter_map(|(((mut simulated, own_wait), request), &(index, kind))| {
                let row = &self.rows[index as usize];
                let mut logged = row.run_time()?.saturating_sub(row.timing.lock_wait.or_zero());
                if let Some(awt_wait) = row.timing.awt_wait.get() {
                    logged = logged.saturating_sub(awt_wait);
                    simulated = simulated.saturating_sub(own_wait);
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

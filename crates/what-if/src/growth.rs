//! Making the same requests cost more, as they do when the data grows.

use std::sync::Arc;

use ampgate::ConfigError;
use ampgate::ruleset::WorkloadId;
use ampgate_classify::Field;
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::{Counted, Job, Step};
use itertools::Itertools;
use serde::Serialize;

use crate::replay::Router;

/// More data for some workloads' requests to work on, or less.
///
/// A step on several AMPs uses `factor` times as much CPU, I/O and spool, and a utility waits that
/// much longer for its data. A step on one AMP finds its rows by an index, and stays as it is. If
/// no request of the scenario uses CPU or I/O, their run times are all that is known of their
/// cost, so those grow. Estimates stay the same, so every request stays in its workload.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Growth {
    /// The workloads whose requests grow. An empty list stands for all workloads.
    pub workloads: Vec<String>,
    /// The factor on the data: 1.15 is 15% more.
    pub factor: f64,
}

/// A growth that has been applied to a scenario.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Grown {
    /// What was asked for.
    pub growth: Growth,
    /// Whether any of those workloads' requests is of a kind that grows.
    pub has_effect: bool,
}

impl Growth {
    /// Reads the names of workloads, which commas separate.
    pub fn workloads_in(list: &str) -> Vec<String> {
        list.split(',').map(|name| name.trim().into()).collect()
    }

    /// Grows the requests of a scenario.
    ///
    /// # Errors
    /// Fails if the scenario's ruleset lacks one of the workloads.
    pub fn apply(self, scenario: &mut Scenario) -> Result<Grown, ConfigError> {
        let rules = scenario.rules.clone();
        let find = |name: &String| {
            let known = rules.workloads().iter().map(|workload| &*workload.name);
            rules.find_workload(name).ok_or_else(|| ConfigError::unknown("workload", name, known))
        };
        let chosen: Vec<WorkloadId> = self.workloads.iter().map(find).try_collect()?;
        let mut router = Router::new(&rules);
        let mut is_chosen = |job: &Job| {
            let logged = job.logged_workload.as_deref();
            let kept = logged.filter(|_| scenario.keep_workloads);
            let workload = kept.and_then(|name| rules.find_workload(name)).unwrap_or_else(|| {
                rules.route(router.prepare(&job.source), &job.query).workload(logged).workload
            });
            chosen.contains(&workload)
        };
        let uses_nothing = |job: &Job| job.total(|step| step.cpu.mean() + step.io.mean()) == 0.0;
        let has_only_times = jobs(scenario).all(|job| uses_nothing(&job));
        let grows = |job: Arc<Job>| {
            can_grow(&job, has_only_times) && (chosen.is_empty() || is_chosen(&job))
        };
        let grows: Vec<bool> = jobs(scenario).map(grows).collect();
        let (has_effect, factor) = (grows.contains(&true), self.factor);
        if factor != 1.0 && has_effect {
            let grow_if_due = move |index: usize, job: &mut Arc<Job>| {
                if grows[index] {
                    grow(Arc::make_mut(job), factor, has_only_times);
                }
            };
            let of_streams = scenario.streams.iter_mut().flat_map(|stream| &mut stream.jobs);
            for (index, job) in (scenario.requests.len()..).zip(of_streams) {
                grow_if_due(index, job);
            }
            scenario.requests = Arc::new(scenario.requests.with_jobs(grow_if_due));
        }
        Ok(Grown { growth: self, has_effect })
    }
}

fn is_wide(step: &Step) -> bool {
    step.amps.count(u32::MAX) > 1
}

/// Whether the fixed times of a job's steps grow.
fn time_grows(job: &Job, has_only_times: bool) -> bool {
    let may_scan = job.query.all_amp || job.query.unknown.contains(Field::AllAmp);
    // A call lasts as long as its statements, which grow by themselves.
    let may_scan = may_scan && job.counted != Counted::ByProcedure;
    job.query.utility.is_some() || (has_only_times && may_scan)
}

fn can_grow(job: &Job, has_only_times: bool) -> bool {
    time_grows(job, has_only_times) || job.stages.iter().flat_map(|it| &it.steps).any(is_wide)
}

fn grow(job: &mut Job, factor: f64, has_only_times: bool) {
    let time_grows = time_grows(job, has_only_times);
    for step in job.stages.iter_mut().flat_map(|stage| &mut stage.steps) {
        if time_grows {
            step.fixed_time = step.fixed_time.scaled(factor);
        }
        if is_wide(step) {
            (step.cpu, step.io) = (step.cpu.scaled(factor), step.io.scaled(factor));
            step.divided_time *= factor;
            if let Some(spool) = &mut step.spool {
                spool.bytes = spool.bytes.scaled(factor);
            }
        }
    }
}

/// Returns the job of each of a scenario's requests, and then the jobs of its streams.
pub(crate) fn jobs(scenario: &Scenario) -> impl Iterator<Item = Arc<Job>> {
    let of_streams = scenario.streams.iter().flat_map(|stream| &stream.jobs);
    scenario.requests.jobs().chain(of_streams.cloned())
}

/// Returns the months until data has grown by `factor`, if it grows by the fraction `monthly` of
/// itself each month.
pub fn months_to_grow(factor: f64, monthly: f64) -> f64 {
    (factor.ln() / monthly.ln_1p()).max(0.0)
}

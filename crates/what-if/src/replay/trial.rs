//! Running requests at their logged start times, to see what contention does to them. What
//! that leaves unexplained of a logged run time is the request's residual.

mod halves;

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate::ruleset::{Ruleset, RulesetSpec};
use ampgate_sim_driver::model::{Counted, Request, Requests, System};
use ampgate_sim_driver::{Arrival, Observer, Options, Record, Scenario, Simulation};
use foldhash::{HashMap, HashSet};
use jiff::civil::DateTime;

use super::demand;
use super::error::{ReplayError, Result};
use super::fewer_nodes::{FewerNodes, Loads};
use super::in_force::InForce;
use super::row::Row;
use super::trial_rules;
use super::workloads::LoggedWorkloads;
use super::{Watcher, side_by_side};
use crate::packed::{Packed, pack_fields};
use halves::Halves;

/// Dropping nodes may add this fraction to the load of those that are left.
const CROWDING: f64 = 0.005;

/// The system and the priorities under which a log is assumed to have been taken.
#[derive(Debug, Clone)]
pub(super) struct Model {
    pub system: System,
    pub workloads: LoggedWorkloads,
    pub start: DateTime,
    /// The rules whose environments and moves applied.
    pub rules: Option<Arc<Ruleset>>,
    pub in_force: Arc<InForce>,
    /// Whether the partitions, the limits on CPU and I/O, and the decay of those rules applied too.
    pub divides_resources: bool,
}

impl Model {
    /// Returns a scenario without requests, whose rules limit nothing and give each workload the
    /// priority that it had at each moment.
    pub(super) fn scenario(&self) -> Result<Scenario> {
        self.scenario_with(self.spec())
    }

    /// Whether [`Self::divides_resources`] changes anything.
    pub(super) fn can_divide_resources(&self) -> bool {
        let [with, without] = [true, false].map(|divides| self.spec_with(divides));
        with != without
    }

    fn spec(&self) -> RulesetSpec {
        self.spec_with(self.divides_resources)
    }

    fn spec_with(&self, divides_resources: bool) -> RulesetSpec {
        trial_rules::spec(&self.workloads, self.rules.as_deref(), divides_resources)
    }

    fn scenario_with(&self, mut spec: RulesetSpec) -> Result<Scenario> {
        let actions = self.in_force.force_environments(&mut spec);
        let rules = Ruleset::compile(spec).map_err(ReplayError::LoggedWorkloads)?;
        let empty = Scenario::new(self.system.clone(), Arc::new(rules));
        Ok(Scenario { start: self.start, keep_workloads: true, actions, ..empty })
    }
}

/// Some of a log's requests, each to start when it did, with no rule or session in its way.
pub(super) struct Trial {
    fewer: FewerNodes,
    entries: Arc<Packed<Entry>>,
    halves: Option<Halves>,
}

/// One request of a trial.
struct Entry {
    id: u64,
    at: Duration,
    /// The time from its arrival until it was at work.
    wait: Duration,
    /// The index of its row.
    row: usize,
    /// The index of the logged workload in which it starts.
    workload: Option<usize>,
    kind: u32,
}

pack_fields!(Entry { id, at, wait, row, workload, kind });

/// What a trial shows of one request. Times are in seconds.
#[derive(Debug, Clone, Copy)]
pub(super) struct Observation {
    /// The index of the request's row.
    pub row: u32,
    /// A number shared by the requests of one type in one workload or, without one, of one user.
    pub kind: u32,
    /// The time that the request would take on an idle system.
    pub alone: f64,
    /// The time that the other requests added to that in the trial.
    pub contention: f64,
    /// The logged run time, less the logged waits and the time for CPU and I/O in the trial. It may
    /// be negative.
    pub unexplained: f64,
}

impl Trial {
    /// Takes the requests that ran and whose row `wanted` accepts.
    pub(super) fn new(
        requests: &Requests,
        rows: &Packed<Row>,
        model: &Model,
        wanted: impl Fn(&Row) -> bool,
    ) -> Self {
        let calls: HashSet<u64> = requests.schedule().filter_map(|it| it.part_of()).collect();
        let mut loads = Loads::new(&model.system);
        let (mut kinds, mut lives) = (HashMap::default(), Vec::new());
        let entry = |(index, row): (usize, Row)| {
            let wait = row.running().filter(|_| wanted(&row))?.start - row.at;
            let (id, job) = (requests.scheduled(index).id, requests.job(index));
            // A call's time is that of its statements.
            if job.counted == Counted::ByProcedure && calls.contains(&id) {
                return None;
            }
            loads.add(&job);
            lives.push(row.at..row.end());
            let workload = row.workloads.map(|pair| model.workloads.in_trial(pair));
            let sender = workload.ok_or_else(|| job.source.user.clone());
            let next = kinds.len() as u32;
            let kind = *kinds.entry((sender, job.query.statement, job.first_phase)).or_insert(next);
            Some(Entry { id, at: row.at, wait, row: index, workload, kind })
        };
        let entries = Arc::new(rows.iter().enumerate().filter_map(entry).collect());
        let fewer = FewerNodes::new(&loads, &model.spec(), CROWDING);
        Self { fewer, entries, halves: Halves::new(&lives) }
    }

    /// Runs the trial with the jobs that the log's `requests` have now. Returns an observation for
    /// each request that the log shows to its end, in the order of the rows.
    pub(super) fn run(
        &self,
        requests: &Requests,
        rows: &Packed<Row>,
        model: &Model,
        options: &Options,
        watcher: &Watcher,
    ) -> Result<Vec<Observation>> {
        let run = |part, options| self.run_part(part, requests, rows, model, options, watcher);
        if let Some([first, second]) = self.halves.map(Halves::parts) {
            let (first, second) = (|| run(first, &Options::LEAN), || run(second, &Options::LEAN));
            let (first, second) = side_by_side(options, first, second);
            if let Some(all) = Halves::join(first?, second?) {
                return Ok(all);
            }
        }
        let count = self.entries.len();
        Ok(run(Part { runs: 0..count, shows: 0..count }, options)?.all)
    }

    fn run_part(
        &self,
        part: Part,
        requests: &Requests,
        rows: &Packed<Row>,
        model: &Model,
        options: &Options,
        watcher: &Watcher,
    ) -> Result<Observed> {
        let system = System { nodes: self.fewer.nodes, ..model.system.clone() };
        let mut spec = model.spec();
        self.fewer.narrow_rules(&mut spec);
        let requests = Arc::new(self.requests(part.runs.clone(), requests, model));
        let scenario = &Scenario { system, requests, ..model.scenario_with(spec)? };
        let observed =
            Observed { all: Vec::with_capacity(part.shows.len()), outlasts_arrivals: false };
        let left_out =
            (part.runs.end < self.entries.len()).then(|| self.entries.get(part.runs.end).at);
        let mut observations =
            Observations { trial: self, rows, scenario, part, left_out, observed };
        watcher.plan(1);
        Simulation::new(scenario, options)
            .with_progress(watcher.follow(scenario))
            .run(&mut observations)?;
        observations.observed.all.sort_unstable_by_key(|seen| seen.row);
        Ok(observations.observed)
    }

    fn requests(&self, indexes: Range<usize>, all: &Requests, model: &Model) -> Requests {
        let names: Vec<_> = model.workloads.all.iter().map(|it| it.name.clone()).collect();
        let (all, fewer, first) = (all.clone(), self.fewer, indexes.start);
        let (schedule, entries) = (self.entries.clone(), self.entries.clone());
        let scheduled = move |index| {
            let Entry { id, at, .. } = schedule.get(first + index);
            Request::new(id, at, ())
        };
        let job = move |index| {
            let Entry { wait, row, workload, .. } = entries.get(first + index);
            let mut job = all.job(row);
            let own = Arc::make_mut(&mut job);
            own.parse = wait;
            // Only the built-in limits on utilities could delay a request here.
            if own.query.utility.is_some() {
                own.counted = Counted::Nowhere;
            }
            own.logged_workload = workload.map(|index| names[index].clone());
            fewer.narrow(&mut job);
            job
        };
        Requests::from_fn(indexes.len(), scheduled, job)
    }
}

/// Some of a trial's requests, by their indexes. Those that it does not show are only load.
struct Part {
    runs: Range<usize>,
    shows: Range<usize>,
}

/// What a part of a trial shows.
struct Observed {
    all: Vec<Observation>,
    /// Whether a request that it shows was still running when one that it lacks would have arrived.
    outlasts_arrivals: bool,
}

struct Observations<'a> {
    trial: &'a Trial,
    rows: &'a Packed<Row>,
    scenario: &'a Scenario,
    part: Part,
    /// When the first of the later requests would have arrived.
    left_out: Option<Duration>,
    observed: Observed,
}

impl Observer for Observations<'_> {
    fn record(&mut self, arrival: Arrival, record: Record) {
        let position = self.part.runs.start + arrival.index;
        if !self.part.shows.contains(&position) {
            return;
        }
        let Entry { at, row: index, kind, .. } = self.trial.entries.get(position);
        let end = at + record.response.or_zero();
        self.observed.outlasts_arrivals |= self.left_out.is_some_and(|next| end > next);
        let row = self.rows.get(index);
        let Some(run_time) = row.run_time() else { return };
        let mut logged = run_time.saturating_sub(row.timing.lock_wait.or_zero());
        let mut simulated = record.run_time().unwrap_or_default();
        if let Some(awt_wait) = row.timing.awt_wait.get() {
            logged = logged.saturating_sub(awt_wait);
            simulated = simulated.saturating_sub(record.awt_wait.or_zero());
        }
        let Scenario { system, requests, .. } = self.scenario;
        let job = requests.job(arrival.index);
        let residual: f64 = job.stages.iter().map(|it| demand::residual_in(it, system)).sum();
        let alone: f64 = job.stages.iter().map(|it| demand::time_alone(it, system)).sum();
        let contention = (simulated.as_secs_f64() - residual - alone).max(0.0);
        let unexplained = logged.as_secs_f64() - simulated.as_secs_f64() + residual;
        self.observed.all.push(Observation {
            row: index as u32,
            kind,
            alone,
            contention,
            unexplained,
        });
    }
}

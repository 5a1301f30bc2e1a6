//! The simulation under the logged rules, and how far it misses the log.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_dbql::{NameAndId, Outcome, Record};
use ampgate_sim_driver::{Arrival, Observer, Options, Scenario, SimError, Simulation};

use super::log_rows::LogRows;
use super::row::Row;
use super::times::{Bias, Times};
use crate::packed::{Packed, pack_fields};

/// A baseline is biased if more than this fraction of its misfits is left when they are summed.
const ONE_SIDED: f64 = 0.6;

/// What the baseline gives for each of the log's rows, by its index.
#[derive(Debug)]
pub(super) struct Baseline {
    source: Source,
    /// The bias for each logged workload, by its index. `None` is for rows without a workload.
    biases: BTreeMap<Option<u16>, Bias>,
}

#[derive(Debug)]
enum Source {
    /// A simulation of this scenario, which is under the logged rules.
    Simulation(Box<Scenario>, Packed<Treatment>),
    /// A trial, in which each request starts when it did. It gives the seconds by which each row
    /// ran longer in the log, or nothing if the run times are fixed.
    Trial(Arc<[f64]>),
}

/// What the logged rules do with one request.
#[derive(Debug, Clone, Default)]
pub(super) struct Treatment {
    times: Option<[Duration; 3]>,
    is_completed: bool,
    pub workload: Option<Arc<NameAndId>>,
    pub rule: Option<Arc<NameAndId>>,
}

pack_fields!(Treatment { times, is_completed, workload, rule });

impl Treatment {
    /// Returns the request's times, if it runs, and whether it completes.
    pub(super) fn result(&self) -> (Option<Times>, bool) {
        (self.times.map(Times::from), self.is_completed)
    }
}

/// By how much a baseline exceeds the log in some figure of several requests.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Misfit {
    /// The sum, in which one request's excess offsets another's lack.
    pub net: f64,
    /// The sum of their sizes.
    pub gross: f64,
}

impl Misfit {
    pub(super) fn add(&mut self, excess: f64) {
        self.net += excess;
        self.gross += excess.abs();
    }

    /// Whether it has a lasting cause. Who comes first in a queue is chance, and goes both ways.
    pub(super) fn is_one_sided(self) -> bool {
        self.net.abs() > ONE_SIDED * self.gross
    }
}

impl Baseline {
    /// Simulates the log under the logged rules.
    pub(super) fn simulate(
        scenario: Scenario,
        log: &LogRows,
        options: &Options,
    ) -> Result<Self, SimError> {
        let mut notes = Notes { log, rows: Packed::default() };
        Simulation::new(&scenario, options).run(&mut notes)?;
        Ok(Self::new(Source::Simulation(Box::new(scenario), notes.rows), log))
    }

    /// Takes the seconds by which each request ran longer in the log than in a trial.
    pub(super) fn from_trial(log: &LogRows, shortfalls: Arc<[f64]>) -> Self {
        Self::new(Source::Trial(shortfalls), log)
    }

    fn new(source: Source, log: &LogRows) -> Self {
        let baseline = Self { source, biases: BTreeMap::new() };
        let mut misfits = BTreeMap::<_, [Misfit; 3]>::new();
        for (index, row) in log.rows.iter().enumerate() {
            let (own, is_completed) = baseline.result(index, &row);
            let [delay, run, outcome] =
                misfits.entry(row.workloads.map(|[first, _]| first)).or_default();
            outcome.add(f64::from(
                i8::from(is_completed) - i8::from(row.timing.outcome == Outcome::Completed),
            ));
            if let Some((logged, own)) = Times::logged(&row).zip(own) {
                delay.add(own.delay - logged.delay);
                run.add(own.run - logged.run);
            }
        }
        let bias = |misfits: [Misfit; 3]| {
            let [in_delay, in_run, in_outcome] = misfits.map(Misfit::is_one_sided);
            Bias { in_delay, in_run, in_outcome }
        };
        let biases = misfits.into_iter().map(|(workload, own)| (workload, bias(own))).collect();
        Self { biases, ..baseline }
    }

    /// Returns the times of the row at an index, if its request runs, and whether it completes.
    pub(super) fn result(&self, index: usize, row: &Row) -> (Option<Times>, bool) {
        match &self.source {
            Source::Simulation(_, rows) => rows.get(index).result(),
            Source::Trial(shortfalls) => {
                let shortfall = shortfalls.get(index).copied().unwrap_or(0.0);
                let shorter = |it: Times| Times { run: (it.run - shortfall).max(0.0), ..it };
                (Times::logged(row).map(shorter), row.timing.outcome == Outcome::Completed)
            }
        }
    }

    /// Returns the workload and the rule that the simulation gives the row at an index.
    pub(super) fn treatment(&self, index: usize) -> Treatment {
        match &self.source {
            Source::Simulation(_, rows) => rows.get(index),
            Source::Trial(_) => Treatment::default(),
        }
    }

    fn scenario(&self) -> Option<&Scenario> {
        match &self.source {
            Source::Simulation(scenario, _) => Some(scenario),
            Source::Trial(_) => None,
        }
    }

    /// Returns the logged rules, if the baseline was simulated under them.
    pub(super) fn rules(&self) -> Option<&Ruleset> {
        self.scenario().map(|scenario| &*scenario.rules)
    }

    pub(super) fn bias_for(&self, row: &Row) -> Bias {
        self.biases.get(&row.workloads.map(|[started, _]| started)).copied().unwrap_or_default()
    }

    /// Whether a scenario changes nothing but goals, so that its prediction is the log itself.
    pub(super) fn is_of(&self, scenario: &Scenario) -> bool {
        let without_goals = |scenario: &Scenario| {
            let mut spec = scenario.rules.spec().clone();
            for workload in &mut spec.workloads {
                workload.goals.clear();
            }
            spec
        };
        self.scenario().is_some_and(|own| {
            Arc::ptr_eq(&own.requests, &scenario.requests)
                && own.system == scenario.system
                && without_goals(own) == without_goals(scenario)
        })
    }
}

struct Notes<'a> {
    log: &'a LogRows,
    rows: Packed<Treatment>,
}

impl Observer for Notes<'_> {
    fn record(&mut self, _: Arrival, record: Record) {
        let Some(index) = self.log.index_of(record.query_id) else { return };
        let times = Times::of_record(&record, self.log.start);
        let is_completed = record.outcome == Outcome::Completed;
        let Record { workload, rule, .. } = record;
        self.rows.set(index, &Treatment { times, is_completed, workload, rule });
    }
}

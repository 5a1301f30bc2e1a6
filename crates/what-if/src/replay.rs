//! Turning a query log into a scenario, to predict what other rules or more load would do.
//!
//! [`Replay::prepare`] does the costly part once: it derives each request's demand and takes the
//! old contention out of its run time. [`Replay::under`] then gives a [`Scenario`] for any ruleset,
//! with the [`Caveat`]s that go with it. `docs/replay.md` explains the method and its accuracy.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ampgate::ruleset::{Id, Ruleset, WorkloadId};
//! use ampgate_dbql::export;
//! use ampgate_sim_driver::{Options, simulate};
//! use ampgate_what_if::replay::{Classification, Replay, Settings};
//!
//! let folder = tempfile::tempdir()?;
//! let path = folder.path().join("log.csv");
//! std::fs::write(&path, "\
//!     UserName,StartTime,FirstStepTime,FirstRespTime\n\
//!     ann,2024-01-01 09:00:00,2024-01-01 09:00:00,2024-01-01 09:00:10\n\
//!     bob,2024-01-01 09:00:04,2024-01-01 09:00:04,2024-01-01 09:00:07\n")?;
//! let log = export::read(&[path], &Default::default())?;
//! let replay = Replay::prepare(log, &Settings::default())?;
//!
//! let one_at_a_time = Ruleset::from_toml("[[throttle]]\nname = 'One'\nlimit = 1")?;
//! let experiment = replay.under(Arc::new(one_at_a_time), Classification::ByCriteria)?;
//! let run = simulate(&experiment.scenario, &Options::default())?;
//! assert_eq!(run.records[1].delay.duration().as_secs(), 6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assumptions;
mod caveat;
mod chains;
mod demand;
mod error;
mod fewer_nodes;
mod fit;
mod inference;
mod parsing;
mod placement;
mod replayed;
mod requests;
mod residual;
mod router;
mod row;
mod sessions;
mod settings;
mod trial;
mod workloads;

use std::sync::Arc;
use std::time::Duration;

use ampgate::ruleset::{Id, Ruleset, WorkloadId};
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};
use ampgate_sim_driver::model::System;
use ampgate_sim_driver::{Options, Run, Scenario};
use jiff::civil::DateTime;

pub use assumptions::Assumptions;
pub use caveat::{Caveat, Obstacle};
pub use chains::Chains;
pub use error::ReplayError;
pub use inference::infer_system;
pub use replayed::Replayed;
pub(crate) use router::Router;
pub use settings::{Classification, Settings};
pub(crate) use workloads::allowed_name;
pub use workloads::{LoggedWorkload, PrioritySource};

use crate::summary::{Tally, TallyBuilder};
use inference::CapacityFloor;
use placement::Placement;
use requests::Requests;
use row::Row;
use trial::{Model, Trial};

/// The demand of a log's requests, ready to be run under any ruleset.
#[derive(Debug)]
pub struct Replay {
    /// The requests under the logged workloads and priorities, with no limits.
    scenario: Scenario,
    /// What the log shows for each of the scenario's requests.
    rows: Vec<Row>,
    assumptions: Assumptions,
    settings: Settings,
}

impl Replay {
    /// Derives the demand of every request, by simulating the log at its logged start times.
    /// The log's records may be in any order.
    ///
    /// # Errors
    ///
    /// Fails if the log has no run times, or is too long or too large to simulate.
    pub fn prepare(mut log: Log, settings: &Settings) -> Result<Self, ReplayError> {
        ampgate_sim_driver::check_memory(log.records.len() as u64)?;
        let arrival = |record: &Record| (record.start, record.query_id);
        if !log.records.is_sorted_by_key(arrival) {
            log.records.sort_by_cached_key(arrival);
        }
        let start = start_of_run(&log).ok_or(ReplayError::Empty)?;
        // Ampgate's own log can say that nothing ended. Any other log has just lost that column.
        let says_outcomes = log.columns.contains(Column::Outcome);
        if !says_outcomes && log.records.iter().all(|record| record.response.is_null()) {
            return Err(ReplayError::NoRunTimes);
        }
        let mut system = settings.system.clone().unwrap_or_else(|| infer_system(&log.records));
        system.usable_cpu = settings.usable_cpu.unwrap_or(system.usable_cpu);
        let mut assumptions = Assumptions {
            run_times_fixed: !log.columns.contains(Column::AMPCPUTime) && log.steps.is_empty(),
            system_inferred: settings.system.is_none(),
            columns: log.columns,
            floor: CapacityFloor::new(&log.records, &system),
            has_step_rows: !log.steps.is_empty(),
            skipped_rows: log.skipped.len() as u64,
            ..Assumptions::default()
        };
        let (mut all, mut workloads) =
            Requests::new(&log, start, system.amps(), settings, &mut assumptions)?;
        drop(log);
        assumptions.scaled_tiers = workloads.finish(settings);

        let mut model = Model { system, workloads: workloads };
        if assumptions.run_times_fixed {
            assumptions.residual_percent = 100.0;
        } else {
            let given = model.system.usable_cpu;
            model = fit::improve(model, &all.requests, &all.rows, assumptions.floor, settings)?;
            assumptions.fitted_usable_cpu_percent =
                (model.system.usable_cpu != given).then_some(100.0 * model.system.usable_cpu);
            add_residuals(&mut all, &model, &settings.options, &mut assumptions)?;
        }
        assumptions.priorities = model.workloads.all.clone();
        let scenario = Scenario {
            start,
            requests: Arc::new(all.requests),
            ..Scenario::new(model.system, model.workloads.rules()?)
        };
        Ok(Self { scenario, rows: all.rows, assumptions, settings: settings.clone() })
    }

    /// Returns the figures on how the demand was derived.
    pub fn assumptions(&self) -> &Assumptions {
        &self.assumptions
    }

    /// Returns the system that wrote the log, as it was given or inferred and then fitted.
    pub fn system(&self) -> &System {
        &self.scenario.system
    }

    /// Returns the log's requests as a scenario under `rules`.
    ///
    /// # Errors
    ///
    /// Fails if what the rules do to some request depends on a column that the log lacks.
    pub fn under(
        &self,
        rules: Arc<Ruleset>,
        classification: Classification,
    ) -> Result<Replayed, ReplayError> {
        let placement =
            Placement::new(&self.scenario.requests, &rules, classification, &self.assumptions)?;
        let mut caveats = self.assumptions.caveats(self.system(), &self.settings);
        caveats.extend(placement.caveats);
        let keep_workloads = classification == Classification::AsLogged;
        Ok(Replayed {
            logged: self.logged(&rules, &placement.workloads),
            kept_logged_workload: placement.kept,
            caveats,
            scenario: Scenario { rules, keep_workloads, ..self.scenario.clone() },
        })
    }

    /// Returns the log's requests under [`Settings::logged_rules`]. Without those, each request
    /// stays in its logged workload, at its logged priority, and nothing is throttled.
    ///
    /// # Errors
    ///
    /// Fails as [`under`](Self::under) does.
    pub fn under_logged_rules(&self, how: Classification) -> Result<Replayed, ReplayError> {
        let (rules, how, caveat) = match &self.settings.logged_rules {
            Some(rules) => (rules, how, Caveat::LoggedRulesApply),
            None => (&self.scenario.rules, Classification::AsLogged, Caveat::NothingThrottled),
        };
        let mut replayed = self.under(rules.clone(), how)?;
        if caveat == Caveat::NothingThrottled {
            // These rules name every logged workload, and have no criteria to speak of.
            replayed.caveats.retain(|other| !matches!(other, Caveat::ClassifiedByCriteria(_)));
        }
        replayed.caveats.insert(0, caveat);
        Ok(replayed)
    }

    /// Says how the log's chained requests fared in a run of one of its scenarios.
    pub fn chains(&self, run: &Run) -> Chains {
        let longest_gap = self.settings.chain_gap.unwrap_or(Duration::ZERO);
        Chains::new(&self.scenario.requests, &self.rows, run, longest_gap)
    }

    /// Tallies what the log shows, by the new workload of each request.
    fn logged(&self, rules: &Ruleset, workloads: &[WorkloadId]) -> Vec<Tally> {
        let Scenario { start, requests, .. } = &self.scenario;
        let all = || requests.iter().map(|request| request.at).zip(&self.rows);
        let length = all().map(|(at, row)| at + row.timing.response.or_zero()).max();
        let empty = TallyBuilder::new(*start..start.saturating_add(length.unwrap_or_default()));
        let mut builders = rules.workloads().map(|_| empty.clone()).to_vec();
        for ((at, row), workload) in all().zip(workloads) {
            builders[workload.index()].add_timing(at, &row.timing);
        }
        let taken = builders.into_iter().zip(rules.workloads()).filter(|(own, _)| !own.is_empty());
        taken.map(|(builder, workload)| builder.finish(&workload.name, workload.goal)).collect()
    }
}

/// Starts the run on the minute before the first arrival, because the rules' periodic checks count
/// from the start and real ones fall on the minute. A short log starts at its first arrival
/// instead, since the idle seconds would dilute its rates.
fn start_of_run(log: &Log) -> Option<DateTime> {
    let first = log.records.first()?.start;
    let minute = first.date().at(first.hour(), first.minute(), 0, 0);
    let length = log.records.last()?.start.duration_since(first);
    Some(if first.duration_since(minute) <= length / 100 { minute } else { first })
}

/// Runs every request at its logged start time, and adds its residual to it as fixed time.
fn add_residuals(
    all: &mut Requests,
    model: &Model,
    options: &Options,
    assumptions: &mut Assumptions,
) -> Result<(), ReplayError> {
    let mut observed = Trial::new(&all.requests, &all.rows, model, |_| true).run(model, options)?;
    let unexplained: f64 = observed.iter().map(|seen| seen.unexplained).sum();
    let mut total = 0.0;
    for (index, seconds) in residual::residuals(&mut observed) {
        let logged = all.stage_seconds.get(&index).map_or(&[][..], Vec::as_slice);
        let job = Arc::make_mut(&mut all.requests[index].job);
        demand::set_fixed_time(&mut job.stages, seconds, logged, &model.system);
        total += seconds;
    }
    if assumptions.run_seconds > 0.0 {
        let excess = (total - unexplained).max(0.0);
        assumptions.residual_percent = 100.0 * total / assumptions.run_seconds;
        assumptions.excess_percent = 100.0 * excess / assumptions.run_seconds;
    }
    Ok(())
}

//! Turning a query log into a scenario, to predict what other rules or more load would do.
//!
//! [`Replay::prepare`] does the costly part once: it derives each request's demand and takes the old contention out
//! of its run time. [`Replay::under`] then gives a [`Scenario`] for any ruleset, whose load [`scale`] varies.
//! `docs/replay.md` explains the method and gives its accuracy.
//!
//! ```
//! use std::sync::Arc;
//!
//! use ampgate::Ruleset;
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
//! let replay = Replay::prepare(export::read(&[path], &Default::default())?, &Settings::default())?;
//!
//! let one_at_a_time = Ruleset::from_toml("[[throttle]]\nname = 'One'\nlimit = 1")?;
//! let experiment = replay.under(Arc::new(one_at_a_time), Classification::ByCriteria)?;
//! let run = simulate(&experiment.scenario, &Options::default())?;
//! assert_eq!(run.records[1].delay.duration().as_secs(), 6);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assumptions;
mod decoder;
mod demand;
mod error;
mod fewer_nodes;
mod fit;
mod inference;
mod lateness;
mod load;
mod parsing;
mod placement;
mod requests;
mod residual;
mod row;
mod sessions;
mod trial;
mod workloads;

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Origin};
use ampgate_sim_driver::model::System;
use ampgate_sim_driver::{Options, Run, Scenario};
use jiff::civil::DateTime;

pub use assumptions::{Assumptions, LoggedPriority};
pub use decoder::RecordDecoder;
pub(crate) use decoder::column_of;
pub use error::ReplayError;
pub use inference::{infer_system, system_file};
pub use lateness::Chains;
pub use load::{MAX_SCALE, scale};
pub use workloads::PrioritySource;

use crate::summary::{Tally, TallyBuilder};
use crate::words::counted;
use fit::{FitRanges, Sample};
use inference::CapacityFloor;
use placement::Placement;
use requests::Requests;
use row::Row;
use trial::{Model, Trial};

/// A fit never leaves requests less than this part of a given system's cores.
const LEAST_USABLE_CPU: f64 = 0.5;
/// A fit gives an inferred system at most this many times the I/O rate that the log proves.
const MOST_SPARE_IO: f64 = 32.0;

/// What is known of a log beyond its rows, and what is assumed.
#[derive(Debug, Clone)]
pub struct Settings {
    /// The system that wrote the log. `None` infers one.
    pub system: Option<System>,
    /// The part of its cores that requests got. `None` fits it to the log, unless `system` has one below 1.
    pub usable_cpu: Option<f64>,
    /// The ruleset that was in force. Only its workloads count.
    pub logged_rules: Option<Arc<Ruleset>>,
    /// A ruleset whose workloads are likely to have the logged ones' priorities: the first guess, if one is needed.
    pub similar_rules: Option<Arc<Ruleset>>,
    /// A request that followed its session's previous answer within this keeps that gap. `None` chains nothing.
    pub chain_gap: Option<Duration>,
    /// The `StepName`s of the steps that are taken to redistribute.
    pub redistributing: Vec<String>,
    /// How to run the simulation at the logged start times.
    pub options: Options,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            system: None,
            usable_cpu: None,
            logged_rules: None,
            similar_rules: None,
            chain_gap: Some(Duration::from_secs(5)),
            redistributing: vec!["JIN".into(), "SUM".into()],
            options: Options::default(),
        }
    }
}

/// How requests get their workloads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Classification {
    /// By the ruleset's criteria. Where the log lacks what would decide, the logged workload stands.
    ByCriteria,
    /// Each stays in its logged workload, if the ruleset has one of that name.
    AsLogged,
}

/// A log as demand, ready to meet any ruleset.
#[derive(Debug)]
pub struct Replay {
    /// Under the logged workloads and priorities, with no limits.
    scenario: Scenario,
    /// One for each of the scenario's requests.
    rows: Vec<Row>,
    basis: Assumptions,
}

/// A log under one ruleset.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Replayed {
    /// What to simulate. It stays valid when its limits or its node count are changed.
    pub scenario: Scenario,
    /// What the log shows for the requests that each of the ruleset's workloads takes.
    pub logged: Vec<Tally>,
    /// How many requests kept their logged workload because the log lacks what the rules test.
    pub kept_logged_workload: u64,
    /// What its results rest on, as sentences.
    pub caveats: Vec<String>,
}

impl Replay {
    /// Derives the demand of every request, simulating the log once at its logged start times.
    pub fn prepare(log: Log, settings: &Settings) -> Result<Self, ReplayError> {
        ampgate_sim_driver::check_memory(log.records.len() as u64)?;
        let first = log.records.first().ok_or(ReplayError::Empty)?.start;
        if log.records.iter().all(|record| record.response.is_null()) {
            return Err(ReplayError::NoRunTimes);
        }
        let start = start_of_run(first, &log);
        let mut system = settings.system.clone().unwrap_or_else(|| infer_system(&log.records));
        system.usable_cpu = settings.usable_cpu.unwrap_or(system.usable_cpu);
        let mut basis = Assumptions {
            run_times_fixed: !log.columns.contains(Column::AMPCPUTime) && log.steps.is_empty(),
            system_inferred: settings.system.is_none(),
            columns: log.columns,
            proof: CapacityFloor::of(&log.records, &system),
            widest: log.records.iter().filter_map(|record| record.active_amps).max().unwrap_or(0),
            redistributing: (!log.steps.is_empty()).then(|| settings.redistributing.join(" or ")),
            ..Assumptions::default()
        };
        let mut all = Requests::of(&log, start, system.amps(), settings, &mut basis)?;
        drop(log);

        let mut model = Model { system, workloads: std::mem::take(&mut all.workloads) };
        if basis.run_times_fixed {
            basis.hold_percent = 100.0;
        } else {
            let open = open(&model.system, &basis, settings);
            let given = model.system.usable_cpu;
            model = Sample::new(&all.requests, &all.rows, &model).improve(
                model,
                &open,
                &settings.options,
            )?;
            basis.fitted_usable_cpu_percent =
                (model.system.usable_cpu != given).then_some(100.0 * model.system.usable_cpu);
            add_residuals(&mut all, &model, &settings.options, &mut basis)?;
        }
        basis.priorities = (model.workloads.all.iter())
            .map(|logged| LoggedPriority {
                workload: logged.name.to_string(),
                priority: logged.priority.to_string(),
                evidence: logged.evidence,
            })
            .collect();
        let scenario = Scenario {
            start,
            requests: Arc::new(all.requests),
            ..Scenario::new(model.system, model.workloads.rules()?)
        };
        Ok(Self { scenario, rows: all.rows, basis })
    }

    /// How the demand was derived.
    pub fn basis(&self) -> &Assumptions {
        &self.basis
    }

    /// The system that wrote the log: as given or inferred, with what was fitted.
    pub fn system(&self) -> &System {
        &self.scenario.system
    }

    /// The logged workloads with their priorities, and no limits. They need [`Classification::AsLogged`].
    pub fn logged_workloads(&self) -> Arc<Ruleset> {
        self.scenario.rules.clone()
    }

    /// The log under `rules`, unless they depend on a column that it lacks.
    pub fn under(
        &self,
        rules: Arc<Ruleset>,
        classification: Classification,
    ) -> Result<Replayed, ReplayError> {
        let placement = Placement::new(&self.scenario.requests, &rules, classification)?;
        let mut caveats = self.basis.caveats(self.system());
        caveats.extend(self.basis.caveats_under(&rules, &placement));
        if placement.classified_anyway > 0 && !Arc::ptr_eq(&rules, &self.scenario.rules) {
            caveats.push(format!(
                "{} had no logged workload that the ruleset names, and went by its criteria.",
                counted(placement.classified_anyway, "request")
            ));
        }
        Ok(Replayed {
            logged: self.logged(&rules, &placement),
            kept_logged_workload: placement.fell_back,
            caveats,
            scenario: Scenario {
                rules,
                keep_workloads: classification == Classification::AsLogged,
                ..self.scenario.clone()
            },
        })
    }

    /// How the log's chained requests fared in a run of one of its scenarios.
    pub fn chains(&self, run: &Run) -> Chains {
        Chains::of(&self.scenario.requests, &self.rows, run)
    }

    fn logged(&self, rules: &Ruleset, placement: &Placement) -> Vec<Tally> {
        let Scenario { start, requests, .. } = &self.scenario;
        let ends = requests
            .iter()
            .zip(&self.rows)
            .map(|(request, row)| request.at + row.response.or_zero());
        let builder =
            TallyBuilder::new(*start..start.saturating_add(ends.max().unwrap_or_default()));
        let mut members = rules.workloads().map(|_| Vec::new());
        (0..)
            .zip(&placement.workloads)
            .for_each(|(index, &workload)| members[workload].push(index));
        let nobody = Arc::new(Origin::default());
        let record = |index: usize| {
            self.rows[index].record(
                requests[index].id,
                start.saturating_add(requests[index].at),
                nobody.clone(),
            )
        };
        let taken =
            rules.workloads().iter().zip(&members).filter(|(_, members)| !members.is_empty());
        taken
            .map(|(workload, members)| {
                builder.tally(&workload.name, workload.goal, members.iter().copied().map(record))
            })
            .collect()
    }
}

/// The rules' periodic checks count from the start, and real ones fall on the minute. But before a short log, the
/// idle seconds would dilute its rates.
fn start_of_run(first: DateTime, log: &Log) -> DateTime {
    let minute = first.date().at(first.hour(), first.minute(), 0, 0);
    let span = log.records.last().map_or(first, |last| last.start).duration_since(first);
    if first.duration_since(minute) <= span / 100 { minute } else { first }
}

/// What is left to fit. A given system only sets a ceiling on the CPU, and an inferred one only a floor.
fn open(system: &System, basis: &Assumptions, settings: &Settings) -> FitRanges {
    let cores = f64::from(system.cores_per_node);
    let least = basis.proof.cores.max(LEAST_USABLE_CPU * cores);
    let io_is_open = basis.system_inferred && basis.proof.io > 0.0;
    FitRanges {
        cores: match settings.usable_cpu {
            None if basis.system_inferred => {
                least..f64::from(system.amps_per_node).max(2.0 * cores)
            }
            None if system.usable_cpu == 1.0 => least..cores,
            _ => cores..cores,
        },
        io_per_node: system.io_per_node
            ..system.io_per_node * if io_is_open { MOST_SPARE_IO } else { 1.0 },
    }
}

/// Runs every request at its logged start time, and gives it the time that this leaves unexplained.
fn add_residuals(
    all: &mut Requests,
    model: &Model,
    options: &Options,
    basis: &mut Assumptions,
) -> Result<(), ReplayError> {
    let trial = Trial::new(&all.requests, &all.rows, model, |_| true);
    let mut observations = trial.run(model, options)?;
    drop(trial);
    let unexplained: f64 = observations.iter().map(|seen| seen.unexplained).sum();
    let mut held = 0.0;
    for (index, seconds) in residual::holds(&mut observations) {
        let logged = all.stage_seconds.get(&index).map_or(&[][..], Vec::as_slice);
        demand::set_fixed_time(
            &mut Arc::make_mut(&mut all.requests[index].job).stages,
            seconds,
            logged,
            &model.system,
        );
        held += seconds;
    }
    let percent = |seconds: f64| {
        if basis.run_seconds > 0.0 { 100.0 * seconds / basis.run_seconds } else { 0.0 }
    };
    (basis.hold_percent, basis.excess_percent) =
        (percent(held), percent((held - unexplained).max(0.0)));
    Ok(())
}

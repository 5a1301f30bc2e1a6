//! Turning a query log into a scenario, to predict what other rules or more load would do.
//!
//! [`Replay::prepare`] does the costly part once: it rebuilds the work behind the rows, derives
//! each request's demand and takes the old contention out of its run time. [`Replay::under`] then
//! gives a [`Scenario`] for any ruleset, with its [`Caveat`]s and the [`Anchor`] that makes a
//! prediction of it. `docs/replay.md` and `docs/prediction.md` explain the method.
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

mod anchor;
mod anchoring;
mod assumptions;
mod bands;
mod baseline;
mod chains;
mod demand;
mod diagnosis;
mod error;
mod fewer_nodes;
mod fit;
mod holds;
mod in_force;
mod inference;
mod log_rows;
mod max_waits;
mod parsing;
mod placement;
mod ranges;
mod requests;
mod residuals;
mod row;
mod settings;
mod times;
mod trial;
mod trial_rules;
mod watcher;
mod work;
mod workloads;

use std::num::NonZeroUsize;
use std::sync::Arc;

use ampgate::ConfigError;
use ampgate::ruleset::{Counts, Dialect, Id, Ruleset, WorkloadId};
use ampgate_awt_core::Limits;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};
use ampgate_sim_driver::model::System;
use ampgate_sim_driver::{Observer, Options, Scenario, SimError, Totals};

pub use anchor::Anchor;
pub(crate) use anchor::Estimate;
pub(crate) use anchoring::Witness;
pub use assumptions::{Assumptions, Caveat, Obstacle};
pub use chains::Chains;
pub use error::ReplayError;
pub use inference::infer_system;
pub(crate) use log_rows::LogRows;
pub(crate) use placement::Router;
pub(crate) use ranges::on_fewer_nodes;
pub use settings::{Chaining, Classification, Settings};
pub use watcher::Watcher;
pub(crate) use work::SlotHolders;
pub use work::{Coverage, FoundPool, Jobs, Rebuilt};
pub(crate) use workloads::allowed_name;
pub use workloads::{LoggedWorkload, PrioritySource};

use crate::compare::is_notable;
use crate::growth::Growth;
use crate::reader::PackedRun;
use crate::scale::{ScaleError, scale};
use crate::summary::{Lateness, Summary, Tally, TallyBuilder};
use crate::workload_ids::name_workloads;
use bands::KeptNames;
use diagnosis::LazyBaseline;
use in_force::InForce;
use ranges::Alternative;
use requests::LoggedRequests;
use trial::Model;
use work::{LoadJob, Work};
use workloads::LoggedWorkloads;

/// The demand of a log's requests, ready to be run under any ruleset.
#[derive(Debug)]
pub struct Replay {
    /// How the demand was derived.
    pub assumptions: Assumptions,
    /// The requests under the logged workloads and priorities, with no limits.
    scenario: Scenario,
    /// What the log shows for each of the scenario's requests.
    log: Arc<LogRows>,
    in_force: Arc<InForce>,
    alternatives: Arc<[Alternative]>,
    /// The seconds by which each row ran longer than the last trial and its residual explain.
    shortfalls: Arc<[f64]>,
    settings: Settings,
    is_of_service: bool,
}

impl Replay {
    /// Derives the demand of every request, by simulating the log at its logged start times.
    /// The log's records may be in any order.
    ///
    /// # Errors
    /// Fails if the log has no run times, or is too long or too large to simulate.
    pub fn prepare(mut log: Log, settings: &Settings) -> Result<Self, ReplayError> {
        let is_of_service = log.is_of_service();
        let for_log = |rules: &Option<_>| Some(in_dialect(rules.clone()?, is_of_service));
        let [logged_rules, similar_rules] =
            [&settings.logged_rules, &settings.similar_rules].map(for_log);
        let settings = &Settings { logged_rules, similar_rules, ..settings.clone() };
        if let Some(rules) = settings.scheduling_rules() {
            name_workloads(&mut log.records, rules);
        }
        let is_whole = log.is_own();
        let summarized = work::add_summarized(&mut log)?;
        let arrival = |record: &Record| (record.start, record.query_id);
        if !log.records.is_sorted_by_key(arrival) {
            log.records.sort_by_cached_key(arrival);
        }
        // Ampgate's own log can say that nothing ended. Any other log has just lost that column.
        let says_outcomes = log.columns.contains(Column::Outcome);
        let none_ended = log.records.iter().all(|record| record.response.is_null());
        if none_ended && !says_outcomes && !log.records.is_empty() {
            return Err(ReplayError::NoRunTimes);
        }
        let mut system = settings.system.clone().unwrap_or_else(|| infer_system(&log));
        if is_of_service {
            system.awts_per_amp = Limits::MAX_AWTS;
        }
        system.usable_cpu = settings.usable_cpu.unwrap_or(system.usable_cpu);
        let start = requests::start_of_run(&log).ok_or(ReplayError::Empty)?;
        let in_force =
            settings.logged_rules.as_ref().map(|rules| InForce::new(start, &log.records, rules));
        let in_force = Arc::new(in_force.unwrap_or_default());
        let workloads = LoggedWorkloads::default();
        let mut model = Model {
            system,
            workloads,
            start,
            rules: settings.scheduling_rules().cloned(),
            in_force,
            divides_resources: settings.logged_rules.is_some(),
        };
        requests::check_memory(&log, settings)?;
        requests::part_sessions_of_replicas(&mut log.records);
        let load_jobs = LoadJob::all(&log);
        let mut all = LoggedRequests::new(log, &mut model, settings, &load_jobs)?;
        let work = Work::new(&mut all, &load_jobs, settings)?;
        let (pools, mut alternatives) = work.tie(&mut all.requests, settings);
        if all.assumptions.run_times_fixed {
            all.assumptions.residual_percent = 100.0;
        } else {
            let given = model.system.usable_cpu;
            model = fit::improve(model, &all, settings)?;
            all.assumptions.fitted_usable_cpu_percent =
                (model.system.usable_cpu != given).then_some(100.0 * model.system.usable_cpu);
            let is_guess = settings.logged_rules.is_none() && model.can_divide_resources();
            all.assumptions.resources_were_divided = is_guess.then_some(model.divides_resources);
            all.add_residuals(&model, settings)?;
            all.add_lock_waits();
        }
        let LoggedRequests { mut requests, rows, labels, mut assumptions, shortfalls, .. } = all;
        assumptions.coverage = Coverage::new(start, &rows, is_whole, settings);
        if assumptions.coverage.left_out == rows.len() as u64 {
            let last = start.saturating_add(rows.get(rows.len() - 1).at);
            return Err(ReplayError::EmptyPeriod { first: start, last });
        }
        let all_amp_is_logged = assumptions.columns.contains(Column::TDWMAllAmpFlag);
        let stand_ins = work::give_demand(&mut requests, &rows, all_amp_is_logged);
        assumptions.given_demand = stand_ins.count;
        assumptions.never_ran -= assumptions.given_demand;
        assumptions.summarized = summarized;

        alternatives.extend(stand_ins.other_draws.into_iter().map(Alternative::StandIns));
        if !assumptions.run_times_fixed {
            alternatives.push(Alternative::Slower(assumptions.doubt_in_speed()));
        }
        let scenario = Scenario { requests: Arc::new(requests.list()), pools, ..model.scenario()? };
        let ids = scenario.requests.schedule().map(|request| request.id);
        let log =
            Arc::new(LogRows::new(start, assumptions.coverage.period(start), rows, labels, ids));
        assumptions.priorities = model.workloads.all;
        Ok(Self {
            assumptions,
            scenario,
            log,
            in_force: model.in_force,
            alternatives: alternatives.into(),
            shortfalls: shortfalls.into(),
            settings: Settings { watcher: Watcher::default(), ..settings.clone() },
            is_of_service,
        })
    }

    /// Returns the log's requests as a scenario under `rules`. For a log of the live manager, rules
    /// that name no dialect are a service's.
    ///
    /// # Errors
    /// Fails if what the rules do to some request depends on a column that the log lacks.
    pub fn under(&self, rules: Arc<Ruleset>, how: Classification) -> Result<Replayed, ReplayError> {
        let rules = in_dialect(rules, self.is_of_service);
        if !self.assumptions.columns.contains(Column::Cost)
            && let Some(throttle) = rules.throttles().iter().find(|it| it.counts == Counts::Cost)
        {
            return Err(ReplayError::NoCosts { throttle: throttle.name.clone() });
        }
        if let Some(name) = KeptNames::new(&self.settings).and_then(|it| it.lacking(&rules)) {
            return Err(ReplayError::BandLeftOut(name.into()));
        }
        let Scenario { system, requests, .. } = &self.scenario;
        let mut caveats = self.assumptions.caveats(system, &self.settings);
        let (workloads, kept) = placement::assign(requests, &rules, how, &mut caveats)?;
        let scenario = self.scenario_under(rules, how);
        caveats.extend(self.in_force.caveats.iter().cloned());
        caveats.extend(self.assumptions.caveats_under(&scenario.rules, &scenario.actions));
        if scenario.rules.dialect() == Dialect::Service {
            caveats = caveats.into_iter().filter_map(Caveat::for_service).collect();
        }
        let logged = self.logged(&scenario.rules, &workloads);
        let baseline = self.baseline(how, &mut caveats);
        let anchor = Arc::new(Anchor {
            log: self.log.clone(),
            baseline,
            alternatives: self.alternatives.clone(),
            logged: logged.clone(),
        });
        Ok(Replayed {
            scenario,
            anchor,
            logged,
            kept_logged_workload: kept,
            caveats,
            watcher: Watcher::default(),
        })
    }

    /// Returns the log's requests under [`Settings::logged_rules`]. Without those, each request
    /// stays in its logged workload, at its logged priority, and nothing is throttled.
    ///
    /// # Errors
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

    /// Has `simulate` run the scenario of `replayed` with the given observer, anchors that run to
    /// the log, and sums it up with its ranges. The caveats that only the run can show are added to
    /// `replayed`.
    ///
    /// # Errors
    /// Fails if `simulate` does, or a simulation for the baseline or the ranges.
    pub fn predict(
        &self,
        replayed: &mut Replayed,
        simulate: impl FnOnce(&Scenario, &mut dyn Observer) -> Result<Totals, SimError> + Send,
    ) -> Result<Prediction, SimError> {
        let Replayed { scenario, anchor, logged, caveats, watcher, .. } = replayed;
        let prediction =
            anchor.predict_from(scenario, &self.settings.options, watcher, simulate)?;
        let is_scaled = caveats.iter().any(|caveat| matches!(caveat, Caveat::Scaled { .. }));
        let is_matched = |logged: &Tally| {
            let predicted = prediction.summary.workload(&logged.name);
            predicted.is_some_and(|own| {
                own.lost() == logged.lost()
                    && !is_notable(logged.completed_mean, own.completed_mean)
            })
        };
        if !is_scaled && logged.iter().all(is_matched) {
            caveats.push(Caveat::MatchesLog);
        }
        if prediction.chains.requests > 0 {
            caveats.push(Caveat::Chained(prediction.chains));
        }
        Ok(prediction)
    }

    fn scenario_under(&self, rules: Arc<Ruleset>, how: Classification) -> Scenario {
        let actions = self.in_force.actions(&rules);
        let keep_workloads = how == Classification::AsLogged;
        Scenario { rules, keep_workloads, actions, ..self.scenario.clone() }
    }

    /// Returns the simulation under the logged rules or, if those cannot be used, the last trial.
    fn baseline(&self, how: Classification, caveats: &mut Vec<Caveat>) -> LazyBaseline {
        let untested = || LazyBaseline::from_trial(&self.log, self.shortfalls.clone());
        let Some(rules) = &self.settings.logged_rules else { return untested() };
        if let Err(error) = placement::assign(&self.scenario.requests, rules, how, &mut Vec::new())
        {
            caveats.push(Caveat::LoggedRulesUndecided(Box::new(error)));
            return untested();
        }
        let scenario = self.scenario_under(rules.clone(), how);
        LazyBaseline::new(
            scenario,
            self.log.clone(),
            self.assumptions.clone(),
            self.settings.options,
        )
    }

    /// Tallies what the log shows, by the new workload of each request.
    fn logged(&self, rules: &Arc<Ruleset>, workloads: &[WorkloadId]) -> Vec<Tally> {
        let LogRows { start, period, rows, .. } = &*self.log;
        let length = rows.iter().map(|row| row.at + row.timing.response.or_zero()).max();
        let length = length.unwrap_or_default();
        let empty = TallyBuilder::new(*start..start.saturating_add(length)).within(period.clone());
        let mut builders =
            rules.workloads().map(|it| empty.clone().with_goals(&it.goals, rules)).to_vec();
        for (row, workload) in rows.iter().zip(workloads).filter(|(it, _)| period.contains(&it.at))
        {
            builders[workload.index()].add_timing(row.at, &row.timing, Lateness::default());
        }
        let taken = builders.into_iter().zip(rules.workloads()).filter(|(own, _)| !own.is_empty());
        taken.map(|(builder, workload)| builder.finish(&workload.name)).collect()
    }
}

/// Does two things at once, unless the options allow only one thread.
fn side_by_side<A: Send, B: Send>(
    options: &Options,
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    match options.threads {
        Some(NonZeroUsize::MIN) => (first(), second()),
        _ => rayon::join(first, second),
    }
}

fn in_dialect(rules: Arc<Ruleset>, is_of_service: bool) -> Arc<Ruleset> {
    if !is_of_service || rules.settings().dialect.is_some() {
        return rules;
    }
    Arc::new(Arc::unwrap_or_clone(rules).or_dialect(Dialect::Service))
}

/// What a replay predicts.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Prediction {
    /// The run. Its records are anchored to the log, and have their logged times too.
    pub run: PackedRun,
    /// Its figures, with their ranges and with the log's.
    pub summary: Summary,
    /// How the chained requests fared.
    pub chains: Chains,
}

/// A log's requests under one ruleset, ready to simulate.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Replayed {
    /// The scenario to simulate. It stays valid when its limits or its node count are changed.
    pub scenario: Scenario,
    /// Turns simulations of the scenario, changed or not, into predictions.
    pub anchor: Arc<Anchor>,
    /// What the log shows for the requests that each of the ruleset's workloads takes.
    pub logged: Vec<Tally>,
    /// How many requests kept their logged workload because the log lacks what the rules test.
    pub kept_logged_workload: u64,
    /// The guesses and omissions that the scenario's results rest on.
    pub caveats: Vec<Caveat>,
    /// Follows the simulations that [`Replay::predict`] makes for the ranges.
    pub watcher: Watcher,
}

impl Replayed {
    /// Moves the requests to other hardware. They get the same fraction of its cores as they got
    /// of the logged system's, unless `system` gives a fraction below 1. A service keeps its AWTs.
    pub fn move_to(&mut self, mut system: System) {
        if system.usable_cpu >= 1.0 {
            system.usable_cpu = self.scenario.system.usable_cpu;
        }
        if self.scenario.rules.dialect() == Dialect::Service {
            system.awts_per_amp = self.scenario.system.awts_per_amp;
        }
        self.scenario.system = system;
    }

    /// Makes the same requests cost more, and adds a caveat that says so.
    ///
    /// # Errors
    /// Fails as [`Growth::apply`] does.
    pub fn grow(&mut self, growth: Growth) -> Result<(), ConfigError> {
        self.caveats.push(Caveat::Grown(growth.apply(&mut self.scenario)?));
        Ok(())
    }

    /// Multiplies the load by `factor`, and adds a caveat that says so.
    ///
    /// # Errors
    /// Fails as [`scale`] does.
    pub fn scale(&mut self, factor: f64) -> Result<(), ScaleError> {
        if factor != 1.0 {
            let logged = self.scenario.requests.len() as u64;
            self.scenario = scale(&self.scenario, factor)?;
            let requests = self.scenario.requests.len() as u64;
            self.caveats.push(Caveat::Scaled { factor, requests, logged });
        }
        Ok(())
    }
}

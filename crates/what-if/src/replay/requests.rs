//! Turning a log's records into requests to simulate.

use std::sync::Arc;

use ampgate::record::RecordDecoder;
use ampgate_classify::Utility;
use ampgate_dbql::export::{Log, Step as StepRow};
use ampgate_dbql::{Column, Failure, Outcome, Record, codes};
use ampgate_sim_driver::model::{Counted, Job, MAX_TIME, Request, Stage, System};
use ampgate_sim_driver::{SimError, check_memory_with};
use foldhash::{HashMap, HashSet};
use jiff::civil::DateTime;

use super::assumptions::Assumptions;
use super::bands::KeptNames;
use super::demand;
use super::error::{ReplayError, Result};
use super::inference::CapacityFloor;
use super::parsing::Parsing;
use super::placement::Router;
use super::residuals;
use super::row::{Labels, Row};
use super::settings::Settings;
use super::trial::{Model, Trial};
use super::work::{LoadJob, SlotRules};
use crate::packed::{Estimates, Packed, PackedRequests};

/// Residuals or contention below this fraction of all run time are not worth a second trial.
const NOTABLE: f64 = 0.02;

/// A request and a row for each of a log's records, in the log's order.
pub(super) struct LoggedRequests {
    pub requests: PackedRequests,
    pub rows: Packed<Row>,
    /// The labels of the rows, as far as the last one that has any.
    pub labels: Packed<Labels>,
    pub assumptions: Assumptions,
    /// The seconds by which each row ran longer than a trial and its residual explain.
    pub shortfalls: Vec<f64>,
    /// The logged seconds of each stage, by the index of a request that has step rows.
    stage_seconds: HashMap<usize, Vec<f64>>,
}

impl LoggedRequests {
    /// Converts a sorted log, and adds its workloads to the model.
    pub(super) fn new(
        mut log: Log,
        model: &mut Model,
        settings: &Settings,
        load_jobs: &[LoadJob],
    ) -> Result<Self> {
        let start = model.start;
        let mut decoder = RecordDecoder::new(&log);
        let mut all = Self {
            requests: PackedRequests::default(),
            rows: Packed::default(),
            labels: Packed::default(),
            assumptions: Assumptions {
                run_times_fixed: !log.columns.contains(Column::AMPCPUTime) && log.steps.is_empty(),
                system_inferred: settings.system.is_none(),
                columns: log.columns,
                floor: CapacityFloor::new(&log.records, &model.system),
                has_step_rows: !log.steps.is_empty(),
                skipped_rows: log.skipped.len() as u64,
                replicas: decoder.replicas() as u64,
                ..Assumptions::default()
            },
            shortfalls: Vec::new(),
            stage_seconds: HashMap::default(),
        };
        let parsing = Parsing::new(&log);
        let mut router = settings.logged_rules.as_deref().map(Router::new);
        let mut kept_names = KeptNames::new(settings);
        let in_jobs: HashSet<usize> = load_jobs.iter().flat_map(|job| job.rows.clone()).collect();
        let slots = SlotRules::new(&log);
        let text = "It did not complete in the replayed log.".into();
        let no_code = Arc::new(Failure { code: codes::NO_CODE_LOGGED, text });
        for (index, mut record) in freeing(std::mem::take(&mut log.records)).enumerate() {
            let id = record.query_id;
            let at = record.start.duration_since(start).unsigned_abs();
            let lasted = record.response.or_zero().max(record.first_step.or_zero());
            if at + lasted > MAX_TIME {
                let last = record.start.saturating_add(lasted);
                return Err(ReplayError::TooLong { first: start, last, request: id });
            }
            let whole_band = kept_names.as_mut().and_then(|it| it.narrow(&mut record.query_band));
            all.add_labels(index, &Labels { text_id: record.text_id.take(), whole_band });

            let estimates = Estimates::take_from(&mut record);
            let (source, query) = decoder.decode(&record);
            let classify = || router.as_mut()?.decide(&source, &estimates.given_to(&query));
            let workloads = model.workloads.add(&record, classify, settings);
            let failure = (record.outcome != Outcome::Completed)
                .then(|| record.error.as_ref().unwrap_or(&no_code).clone());
            let row = Row::new(&record, at, parsing.time(&record), workloads, failure);

            // The stages of a job that has one row are its two phases, which step rows do not show.
            let is_utility = query.utility.is_some_and(Utility::is_job);
            let has_phases = is_utility && !in_jobs.contains(&index);
            let steps = if is_utility { &[] } else { log.steps_of(id) };
            let stages = all.stages((&record, steps), has_phases, &model.system, settings);
            let name = |[first, _]: [u16; 2]| model.workloads.all[usize::from(first)].name.clone();
            let job = Job {
                logged_workload: workloads.map(name),
                counted: slots.counted(&record),
                hot_amp: record.hot_amp,
                parse: row.parse,
                failure: row.failure.clone(),
                ..Job::new(source, query, stages)
            };
            all.assumptions.assumed_delayed += u64::from(parsing.assumes_delay(&record));
            all.assumptions.rebuilt.without_slot += u64::from(job.counted == Counted::Nowhere);
            let request = Request { session: record.session_id.get(), ..Request::new(id, at, ()) };
            all.requests.push(&request, job, estimates);
            all.add_row(&row);
        }
        all.assumptions.scaled_tiers = model.workloads.finish(settings);
        Ok(all)
    }

    fn add_labels(&mut self, index: usize, labels: &Labels) {
        if *labels != Labels::default() {
            (self.labels.len()..index).for_each(|_| self.labels.push(&Labels::default()));
            self.labels.push(labels);
        }
    }

    /// Returns the stages of the next row, given its record and its step rows.
    fn stages(
        &mut self,
        (record, steps): (&Record, &[StepRow]),
        has_phases: bool,
        system: &System,
        settings: &Settings,
    ) -> Vec<Stage> {
        if record.run_start().is_none() {
            return Vec::new();
        } else if self.assumptions.run_times_fixed {
            return demand::fixed(record.run_time().unwrap_or_default(), has_phases);
        }
        match demand::from_steps(record, steps, system.amps(), &settings.redistributing) {
            Some((stages, seconds)) => {
                self.stage_seconds.insert(self.rows.len(), seconds);
                stages
            }
            None => {
                self.assumptions.without_steps += 1;
                demand::from_totals(record, has_phases, system.amps())
            }
        }
    }

    fn add_row(&mut self, row: &Row) {
        let assumptions = &mut self.assumptions;
        assumptions.run_seconds += row.run_time().unwrap_or_default().as_secs_f64();
        assumptions.lock_wait_seconds += row.timing.lock_wait.or_zero().as_secs_f64();
        match row.timing.outcome {
            Outcome::Completed => {}
            _ if row.timing.first_step.is_null() => assumptions.never_ran += 1,
            Outcome::Unfinished => assumptions.unfinished += 1,
            Outcome::Rejected | Outcome::Aborted => assumptions.aborted += 1,
        }
        self.rows.push(row);
    }

    /// Gives each request its logged wait for locks as fixed time, in which it holds its slots.
    pub(super) fn add_lock_waits(&mut self) {
        if self.assumptions.lock_wait_seconds == 0.0 {
            return;
        }
        self.requests.change_jobs(|index, job| {
            let wait = self.rows.get(index).lock_wait();
            if !wait.is_zero() && job.counted != Counted::ByProcedure {
                demand::wait_first(job, wait);
            }
        });
    }

    /// Gives each request its residual as fixed time. A request does not compete during that time,
    /// so a first trial has too much contention. Where that matters, a second corrects it.
    pub(super) fn add_residuals(&mut self, model: &Model, settings: &Settings) -> Result<()> {
        let trial = Trial::new(&self.requests.list(), &self.rows, model, |_| true);
        if self.set_residuals(&trial, model, settings)? {
            self.set_residuals(&trial, model, settings)?;
        }
        Ok(())
    }

    /// Runs every request at its logged start time, and sets its residual anew. Returns whether
    /// both the residuals and the contention are a notable part of the run time.
    fn set_residuals(&mut self, trial: &Trial, model: &Model, settings: &Settings) -> Result<bool> {
        let Self { requests, rows, assumptions, shortfalls, stage_seconds, .. } = self;
        let mut observed =
            trial.run(&requests.list(), rows, model, &settings.options, &settings.watcher)?;
        let unexplained: f64 = observed.iter().map(|seen| seen.unexplained).sum();
        let mut total = 0.0;
        let estimates = residuals::estimate(&mut observed);
        shortfalls.resize(rows.len(), 0.0);
        let mut by_row = vec![None; rows.len()];
        for (seen, residual) in observed.iter().zip(estimates) {
            by_row[seen.row as usize] = Some(residual);
            shortfalls[seen.row as usize] = seen.unexplained - residual.seconds;
            total += residual.seconds;
        }
        requests.change_jobs(|index, job| {
            let Some(residual) = by_row[index] else { return };
            let logged = stage_seconds.get(&index).map_or(&[][..], Vec::as_slice);
            demand::set_residual(&mut job.stages, residual, logged, &model.system);
        });
        if assumptions.run_seconds > 0.0 {
            let excess = (total - unexplained).max(0.0);
            assumptions.residual_percent = 100.0 * total / assumptions.run_seconds;
            assumptions.excess_percent = 100.0 * excess / assumptions.run_seconds;
        }
        let contention: f64 = observed.iter().map(|seen| seen.contention).sum();
        Ok(total.min(contention) > NOTABLE * assumptions.run_seconds)
    }
}

/// Iterates over the records, and gives their memory back as it goes.
fn freeing(mut records: Vec<Record>) -> impl Iterator<Item = Record> {
    records.reverse();
    std::iter::from_fn(move || {
        if records.len() < records.capacity() - records.capacity() / 16 {
            records.shrink_to_fit();
        }
        records.pop()
    })
}

/// Refuses a log whose replay would run out of memory, which would abort the process much later.
pub(super) fn check_memory(log: &Log, settings: &Settings) -> Result<(), SimError> {
    // A replay takes about this much more than the log itself, whose records it frees.
    const BYTES_PER_ROW: usize = 256;
    // A band is kept as text, unless all its pairs are simulated. One that rows share counts once.
    let per_byte_of_band = if settings.tests_no_other_bands { 1 } else { 32 };
    let bands = log.records.iter().filter_map(|record| record.query_band.as_ref());
    let of_bands: usize =
        bands.map(|band| per_byte_of_band * band.len() / Arc::strong_count(band)).sum();
    check_memory_with(log.records.len() as u64, BYTES_PER_ROW, of_bands)
}

/// Starts the run on the minute before the first arrival, because the rules' periodic checks count
/// from the start and real ones fall on the minute. A short log starts at its first arrival
/// instead, since the idle seconds would dilute its rates.
pub(super) fn start_of_run(log: &Log) -> Option<DateTime> {
    let first = log.records.first()?.start;
    let minute = first.date().at(first.hour(), first.minute(), 0, 0);
    let length = log.records.last()?.start.duration_since(first);
    Some(if first.duration_since(minute) <= length / 100 { minute } else { first })
}

/// Gives a session a number above the highest, if another replica has used its `SessionID` first.
pub(super) fn part_sessions_of_replicas(records: &mut [Record]) {
    if records.iter().all(|record| record.origin.replica == records[0].origin.replica) {
        return;
    }
    let mut highest = records.iter().filter_map(|it| it.session_id.get()).max().unwrap_or(0);
    let (mut taken, mut numbers) = (HashSet::default(), HashMap::default());
    for record in records {
        let Some(id) = record.session_id.get() else { continue };
        let number = numbers.entry((record.origin.replica.clone(), id)).or_insert_with(|| {
            if taken.insert(id) {
                return id;
            }
            highest = highest.wrapping_add(1);
            highest
        });
        record.session_id = Some(*number).into();
    }
}

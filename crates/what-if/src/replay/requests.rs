//! Turning a log's records into requests to simulate.

use std::sync::Arc;
use std::time::Duration;

use ampgate::record::RecordDecoder;
use ampgate_classify::Query;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Failure, Outcome, Record, codes};
use ampgate_sim_driver::model::{Job, MAX_TIME, Request, Stage};
use foldhash::HashMap;
use jiff::civil::DateTime;

use super::assumptions::Assumptions;
use super::demand;
use super::error::ReplayError;
use super::parsing::Parsing;
use super::router::Router;
use super::row::Row;
use super::sessions::{Link, Sessions};
use super::settings::Settings;
use super::workloads::LoggedWorkloads;

/// A request and a row for each of a log's records, in the log's order.
#[derive(Debug, Default)]
pub(super) struct Requests {
    pub requests: Vec<Request>,
    pub rows: Vec<Row>,
    /// The logged seconds of each stage, by the index of a request that has step rows.
    pub stage_seconds: HashMap<usize, Vec<f64>>,
}

impl Requests {
    /// Converts a sorted log, and adds what it finds to `assumptions`. Times count from `start`,
    /// and a request that used `all_amps` AMPs is an all-AMP request.
    pub(super) fn new(
        log: &Log,
        start: DateTime,
        all_amps: u32,
        settings: &Settings,
        assumptions: &mut Assumptions,
    ) -> Result<(Self, LoggedWorkloads), ReplayError> {
        let parsing = Parsing::new(log);
        let mut decoder = RecordDecoder::new(log);
        let mut router = settings.logged_rules.as_deref().map(Router::new);
        let mut sessions = Sessions::new(settings.chain_gap);
        let no_code = Arc::new(Failure {
            code: codes::NO_CODE_LOGGED,
            text: "It did not complete in the replayed log.".into(),
        });
        let count = log.records.len();
        let mut all = Self {
            requests: Vec::with_capacity(count),
            rows: Vec::with_capacity(count),
            ..Self::default()
        };
        let mut workloads = LoggedWorkloads::new();
        for record in &log.records {
            let at = arrival(record, start)?;
            let (source, query) = decoder.decode(record);
            let classify = || router.as_mut()?.decide(&source, &query);
            let (logged_workload, ran_in) = workloads.add(record, classify, settings).unzip();
            let row = Row::new(record, ran_in);
            let stages = match row.timing.first_step.get() {
                None => Vec::new(),
                Some(_) if assumptions.run_times_fixed => {
                    demand::fixed(row.run_time().unwrap_or_default(), &query)
                }
                Some(_) => {
                    all.stages(log, record, &query, all_amps, settings).unwrap_or_else(|| {
                        assumptions.without_steps += 1;
                        demand::from_totals(record, &query, all_amps)
                    })
                }
            };
            let job = Job {
                logged_workload,
                parse: parsing.time(record),
                failure: (row.timing.outcome != Outcome::Completed)
                    .then(|| record.error.as_ref().unwrap_or(&no_code).clone()),
                ..Job::new(source, query, stages)
            };
            let mut request = Request::new(record.query_id, at, Arc::new(job));
            if let Some(session) = record.session_id.get() {
                let link = sessions.link(session, at, row.timing.response.get());
                assumptions.overlapping += u64::from(link == Link::Overlaps);
                request.session = (link != Link::Overlaps).then_some(session);
                if let Link::Follows(gap) = link {
                    request.follows = Some(gap);
                }
            }
            assumptions.assumed_delayed += u64::from(parsing.assumes_delay(record));
            count_row(&row, assumptions);
            all.requests.push(request);
            all.rows.push(row);
        }
        Ok((all, workloads))
    }

    /// Returns the stages of the next request, if it has step rows.
    fn stages(
        &mut self,
        log: &Log,
        record: &Record,
        query: &Query,
        all_amps: u32,
        settings: &Settings,
    ) -> Option<Vec<Stage>> {
        // A utility's stages are its two phases, and its step rows do not show those.
        let steps = Some(log.steps.of(record.query_id)).filter(|_| !demand::has_phases(query))?;
        let (stages, seconds) =
            demand::from_steps(record, steps, all_amps, &settings.redistributing)?;
        self.stage_seconds.insert(self.requests.len(), seconds);
        Some(stages)
    }
}

fn arrival(record: &Record, start: DateTime) -> Result<Duration, ReplayError> {
    let at = record.start.duration_since(start).unsigned_abs();
    let lasted = record.response.or_zero().max(record.first_step.or_zero());
    if at + lasted > MAX_TIME {
        let last = record.start.saturating_add(lasted);
        return Err(ReplayError::TooLong { first: start, last, request: record.query_id });
    }
    Ok(at)
}

fn count_row(row: &Row, assumptions: &mut Assumptions) {
    assumptions.run_seconds += row.run_time().unwrap_or_default().as_secs_f64();
    assumptions.lock_wait_seconds += row.timing.lock_wait.or_zero().as_secs_f64();
    match row.timing.outcome {
        Outcome::Completed => {}
        _ if row.timing.first_step.is_null() => assumptions.never_ran += 1,
        Outcome::Unfinished => assumptions.unfinished += 1,
        Outcome::Rejected | Outcome::Aborted => assumptions.aborted += 1,
    }
}

//! All the rows of a replayed log, found by their ids.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Failure, Record};
use ampgate_sim_driver::model::Request;
use foldhash::HashMap;
use jiff::civil::DateTime;

use super::row::Row;
use super::times::set_defer_and_hold;
use crate::summary::Timing;

#[derive(Debug)]
pub(super) struct LogRows {
    /// The moment from which the rows' times count.
    pub start: DateTime,
    /// The arrivals that the figures count.
    pub period: Range<Duration>,
    /// The rows in order of arrival.
    pub rows: Vec<Row>,
    /// The id that a log of another database gives each row. It is empty for DBQL.
    pub text_ids: Vec<Option<Arc<String>>>,
    /// The query band of each row that is simulated with fewer pairs. It is empty if none is.
    pub whole_bands: Vec<Option<Arc<str>>>,
    indexes: HashMap<u64, u32>,
    /// The error of each row that did not complete, by its index.
    failures: HashMap<usize, Arc<Failure>>,
}

impl LogRows {
    /// Takes a request for each row, before any is given a demand in place of its failure.
    pub(super) fn new(
        start: DateTime,
        period: Range<Duration>,
        rows: Vec<Row>,
        text_ids: Vec<Option<Arc<String>>>,
        whole_bands: Vec<Option<Arc<str>>>,
        requests: &[Request],
    ) -> Self {
        let indexes = requests.iter().map(|request| request.id).zip(0..).collect();
        let failures = requests.iter().enumerate();
        let failures = failures.filter_map(|(n, it)| Some((n, it.job.failure.clone()?))).collect();
        Self { start, period, rows, text_ids, whole_bands, indexes, failures }
    }

    pub(super) fn index_of(&self, query_id: u64) -> Option<usize> {
        self.indexes.get(&query_id).map(|&index| index as usize)
    }

    /// Gives a record the session, the state, the times and the outcome of a row.
    pub(super) fn copy_row(&self, index: usize, record: &mut Record) {
        let row = &self.rows[index];
        let Timing { first_step, response, defer, delay, response_hold, cpu, outcome, .. } =
            row.timing;
        record.start = self.start.saturating_add(row.at);
        record.session_id = row.session.get().or(record.session_id.get()).into();
        (record.first_step, record.response, record.delay) = (first_step, response, delay);
        set_defer_and_hold(record, defer.or_zero(), response_hold.or_zero());
        if row.timing.flex_released {
            record.interventions_mut().flex_released = true;
        } else if let Some(simulated) = &mut record.interventions {
            simulated.flex_released = false;
        }
        record.environment_id = row.timing.environment_id.or(record.environment_id);
        record.health_id = row.health_id.or(record.health_id);
        if record.workload_delay.duration() > delay.duration() {
            record.workload_delay = delay;
        }
        if record.outcome != outcome {
            (record.outcome, record.error) = (outcome, self.failures.get(&index).cloned());
            record.cpu = cpu;
        }
    }
}

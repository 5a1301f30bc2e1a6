//! All the rows of a replayed log, found by their ids.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{LoggedTimes, Origin, Record};
use jiff::civil::DateTime;

use super::row::{Labels, Row};
use super::times::set_defer_and_hold;
use crate::packed::Packed;
use crate::summary::Timing;

#[derive(Debug)]
pub(crate) struct LogRows {
    /// The moment from which the rows' times count.
    pub(super) start: DateTime,
    /// The arrivals that the figures count.
    pub(super) period: Range<Duration>,
    /// The rows in order of arrival.
    pub(super) rows: Packed<Row>,
    /// The labels of the rows, as far as the last one that has any.
    labels: Packed<Labels>,
    /// All ids in rising order, and the index of each one's row.
    ids: Vec<u64>,
    indexes: Vec<u32>,
}

impl LogRows {
    /// Takes the id of each row.
    pub(super) fn new(
        start: DateTime,
        period: Range<Duration>,
        rows: Packed<Row>,
        labels: Packed<Labels>,
        ids: impl Iterator<Item = u64>,
    ) -> Self {
        let mut by_id: Vec<(u64, u32)> = ids.zip(0..).collect();
        by_id.sort_unstable();
        let (ids, indexes) = by_id.into_iter().unzip();
        Self { start, period, rows, labels, ids, indexes }
    }

    pub(super) fn index_of(&self, query_id: u64) -> Option<usize> {
        self.ids.binary_search(&query_id).ok().map(|place| self.indexes[place] as usize)
    }

    /// Gives a record the session, the state, the times and the outcome of a row.
    pub(super) fn copy_row(&self, row: &Row, record: &mut Record) {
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
            (record.outcome, record.error) = (outcome, row.failure.clone());
            record.cpu = cpu;
        }
    }

    /// Gives a predicted record what only the log knows of its request, unless it is a copy.
    pub(crate) fn restore(&self, record: &mut Record, put_off: Duration) {
        let Some(index) = self.index_of(record.query_id) else { return };
        let Row { at, timing, health_id, lsn, .. } = self.rows.get(index);
        record.logged = Some(Box::new(LoggedTimes {
            start: self.start.saturating_add(at),
            first_step: timing.first_step,
            response: timing.response,
            delay: timing.delay,
            outcome: timing.outcome,
            response_hold: timing.response_hold.or_zero(),
            put_off,
        }));
        if index < self.labels.len() {
            let Labels { text_id, whole_band } = self.labels.get(index);
            record.text_id = text_id;
            record.query_band = whole_band.or(record.query_band.take());
        }
        record.environment_id = record.environment_id.or(timing.environment_id);
        record.health_id = record.health_id.or(health_id);
        if lsn != 0 {
            record.origin = Arc::new(Origin { lsn, ..Origin::clone(&record.origin) });
        }
    }
}

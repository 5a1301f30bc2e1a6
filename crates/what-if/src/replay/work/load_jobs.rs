//! Load and export jobs, which DBQL logs as many rows.

use std::sync::Arc;

use ampgate::record::RecordDecoder;
use ampgate_classify::Utility;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};
use ampgate_sim_driver::model::Counted;
use foldhash::{HashMap, HashSet};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use rayon::prelude::*;

use super::stand_ins::is_by_rule;
use super::ties::{Unit, tie_parts};
use crate::packed::{Packed, PackedRequests};
use crate::replay::row::Row;

/// An `LSN` or a session number that returns after a longer pause belongs to another job.
const LONGEST_PAUSE: SignedDuration = SignedDuration::from_hours(12);
/// The same for an `LSN` that returns in a new session, since a job logs on only at its start.
const LONGEST_LOGON: SignedDuration = SignedDuration::from_mins(1);

/// The statements of which a job has one.
const OPENINGS: [&str; 3] = ["Begin Loading", "Begin MLoad", "Begin Export"];
/// The statements with which a job's second phase begins.
const SECOND_PHASE: [&str; 4] = ["End Loading", "Exec MLoad", "End MLoad", "End Export"];

/// A thread filters at least this many rows, so that it meets most of their values many times.
const ROWS_PER_FILTER: usize = 1 << 18;

/// Finds the utilities of rows, without reading again the values that are known to show none.
struct UtilityFilter {
    decoder: RecordDecoder,
    /// The addresses of the origins, bands and statements of rows that were plain SQL.
    plain: HashSet<usize>,
}

impl UtilityFilter {
    fn utility(&mut self, record: &Record) -> Option<Utility> {
        let addresses = [
            Arc::as_ptr(&record.origin).addr(),
            record.query_band.as_ref().map_or(0, |band| Arc::as_ptr(band).addr()),
            record.statement.as_ref().map_or(0, |statement| Arc::as_ptr(statement).addr()),
        ];
        if addresses.iter().all(|address| self.plain.contains(address)) {
            return None;
        }
        let utility = self.decoder.utility(record);
        if utility.is_none() && self.plain.len() < ROWS_PER_FILTER / 2 {
            self.plain.extend(addresses);
        }
        utility
    }
}

/// The rows of one utility job, which holds one slot from its first row to its last.
#[derive(Debug)]
pub(in crate::replay) struct LoadJob {
    /// The indexes of two or more records, in order of arrival.
    pub rows: Vec<usize>,
    /// The position among those of the row that asked for the job's slot. That is the first row,
    /// unless the log shows a later one to have been delayed or rejected by a rule.
    head: usize,
    /// The position of the row with which the second phase begins.
    second_phase: usize,
}

impl LoadJob {
    /// Groups the rows by `LSN` or, in a log that lacks that column, by session.
    pub(in crate::replay) fn all(log: &Log) -> Vec<Self> {
        let has_lsn = log.columns.contains(Column::LSN);
        let names_tools =
            !log.columns.is_disjoint(Column::AppID | Column::QueryBand | Column::UtilityName);
        let may_have_jobs = match has_lsn {
            true => log.records.par_iter().any(|record| record.origin.lsn != 0),
            false => names_tools && log.columns.contains(Column::SessionID),
        };
        if !may_have_jobs {
            return Vec::new();
        }
        // A decoder needs the other rows only to find the utility of an `LSN`.
        let without_rows = Log { columns: log.columns, ..Log::default() };
        let (to_decode, least_rows) =
            if has_lsn { (log, usize::MAX) } else { (&without_rows, ROWS_PER_FILTER) };
        let new_filter =
            || UtilityFilter { decoder: RecordDecoder::new(to_decode), plain: HashSet::default() };
        let rows = log.records.par_iter().enumerate().with_min_len(least_rows);
        let in_jobs = rows.map_init(new_filter, |filter, (index, record)| {
            let number = match record.origin.lsn {
                0 => record.session_id.get().filter(|_| !has_lsn),
                lsn => Some(lsn.into()),
            }?;
            filter.utility(record)?.is_job().then(|| ((number, record.user()), index))
        });
        let mut by_job = HashMap::<_, Vec<usize>>::default();
        for (job, index) in in_jobs.flatten_iter().collect::<Vec<_>>() {
            by_job.entry(job).or_default().push(index);
        }
        let mut jobs = Vec::new();
        for mut rows in by_job.into_values() {
            rows.sort_by_key(|&row| (log.records[row].start, log.records[row].query_id));
            let own = Self::divide(rows, &log.records).into_iter().filter(|rows| rows.len() > 1);
            jobs.extend(own.map(|rows| Self::new(rows, &log.records)));
        }
        jobs.sort_unstable_by_key(|job| job.rows[0]);
        jobs
    }

    fn new(rows: Vec<usize>, records: &[Record]) -> Self {
        let own = || rows.iter().map(|&row| &records[row]);
        let met_a_rule =
            |it: &Record| it.was_queued() || it.error.as_deref().is_some_and(is_by_rule);
        let head = own().position(met_a_rule).unwrap_or(0);
        let second_phase = own().take_while(|it| !is_one_of(it, &SECOND_PHASE)).count();
        Self { rows, head, second_phase }
    }

    /// Divides the rows that have one number, and are in order of arrival, into their jobs.
    fn divide(rows: Vec<usize>, records: &[Record]) -> Vec<Vec<usize>> {
        let mut jobs: Vec<Vec<usize>> = Vec::new();
        let mut sessions = HashSet::default();
        let (mut end, mut is_ending) = (DateTime::MIN, false);
        for row in rows {
            let record = &records[row];
            let is_known = record.session_id.get().is_none_or(|id| sessions.contains(&id));
            let longest = if is_known { LONGEST_PAUSE } else { LONGEST_LOGON };
            let begins_again = is_ending && is_one_of(record, &OPENINGS);
            match jobs.last_mut() {
                Some(job) if !begins_again && record.start.duration_since(end) <= longest => {
                    job.push(row)
                }
                _ => {
                    jobs.push(vec![row]);
                    sessions.clear();
                    (end, is_ending) = (record.start, false);
                }
            }
            sessions.extend(record.session_id.get());
            end = end.max(record.first_response_time().unwrap_or(DateTime::MAX));
            is_ending |= is_one_of(record, &SECOND_PHASE);
        }
        jobs
    }

    /// Returns the index of the row that holds the job's slot.
    pub(super) fn head(&self) -> usize {
        self.rows[self.head]
    }

    /// Makes one row hold the slot until the last has ended. Returns the indexes of those rows. The
    /// first comes with the unit that they make together.
    pub(super) fn tie(
        &self,
        requests: &mut PackedRequests,
        rows: &Packed<Row>,
    ) -> Vec<(usize, Option<Unit>)> {
        let head = self.head();
        for (position, &row) in self.rows.iter().enumerate() {
            requests.change_job(row, |job| {
                job.first_phase = (position >= self.second_phase).into();
                job.counted = if row == head { Counted::Everywhere } else { Counted::Nowhere };
            });
        }
        let unit = |&row: &usize| Unit::new(row, &rows.get(row));
        let parts: Vec<Unit> = self.rows[self.head + 1..].iter().map(unit).collect();
        tie_parts(head, true, &parts, requests, rows);
        let mut whole = unit(&head);
        if let Some(last) = parts.iter().max_by_key(|part| part.end)
            && last.end >= whole.end
        {
            (whole.last, whole.end) = (last.last, last.end);
        }
        let joined = parts.iter().map(|part| (part.first as usize, None));
        [(head, Some(whole))].into_iter().chain(joined).collect()
    }
}

fn is_one_of(record: &Record, statement_types: &[&str]) -> bool {
    let kind = record.statement.as_ref().and_then(|statement| statement.kind.as_deref());
    kind.is_some_and(|kind| statement_types.iter().any(|name| kind.eq_ignore_ascii_case(name)))
}

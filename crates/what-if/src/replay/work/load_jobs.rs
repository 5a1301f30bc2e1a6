//! Load and export jobs, which DBQL logs as many rows.

use std::sync::Arc;

use ampgate::record::RecordDecoder;
use ampgate_classify::Utility;
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Record};
use ampgate_sim_driver::model::{Counted, Request};
use foldhash::{HashMap, HashSet};
use jiff::SignedDuration;
use jiff::civil::DateTime;
use rayon::prelude::*;

use super::stand_ins::is_by_rule;
use super::ties::{Unit, links_in, tie_parts};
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
struct UtilityFilter<'a> {
    decoder: RecordDecoder<'a>,
    /// The addresses of the origins, bands and statements of rows that were plain SQL.
    plain: HashSet<usize>,
}

impl UtilityFilter<'_> {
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
            jobs.extend(
                Self::divide(rows, &log.records).into_iter().filter(|job| job.rows.len() > 1),
            );
        }
        jobs.sort_unstable_by_key(|job| job.rows[0]);
        jobs
    }

    /// Divides the rows that have one number, and are in order of arrival, into their jobs.
    fn divide(rows: Vec<usize>, records: &[Record]) -> Vec<Self> {
        let mut jobs: Vec<Self> = Vec::new();
        let mut sessions = HashSet::default();
        let (mut end, mut is_ending) = (DateTime::MIN, false);
        for row in rows {
            let record = &records[row];
            let is_known = record.session_id.get().is_none_or(|id| sessions.contains(&id));
            let longest = if is_known { LONGEST_PAUSE } else { LONGEST_LOGON };
            let begins_again = is_ending && is_one_of(record, &OPENINGS);
            match jobs.last_mut() {
                Some(job) if !begins_again && record.start.duration_since(end) <= longest => {
                    job.rows.push(row)
                }
                _ => {
                    jobs.push(Self { rows: vec![row] });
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

    /// Returns the rows from the one that asked for the job's slot. That is the first row, unless
    /// the log shows a later one to have been delayed or rejected by a rule.
    pub(super) fn holding(&self, records: &[Record]) -> &[usize] {
        let delayed = self.rows.iter().position(|&row| {
            records[row].was_queued() || records[row].error.as_deref().is_some_and(is_by_rule)
        });
        &self.rows[delayed.unwrap_or(0)..]
    }

    /// Makes one row hold the slot until the last has ended, and joins those rows into one unit.
    pub(super) fn tie(
        &self,
        records: &[Record],
        requests: &mut [Request],
        rows: &[Row],
        units: &mut [Option<Unit>],
    ) {
        let holding = self.holding(records);
        let head = holding[0];
        let mut phase = 0;
        for &row in &self.rows {
            phase = phase.max(is_one_of(&records[row], &SECOND_PHASE).into());
            let job = Arc::make_mut(&mut requests[row].job);
            job.first_phase = phase;
            job.counted = if row == head { Counted::Everywhere } else { Counted::Nowhere };
        }
        links_in(&mut requests[head].links).leads_its_parts = true;
        let parts: Vec<Unit> = holding[1..].iter().filter_map(|&row| units[row].take()).collect();
        tie_parts(head, &parts, requests, rows);
        if let Some(whole) = &mut units[head]
            && let Some(last) = parts.iter().max_by_key(|part| part.end)
            && last.end >= whole.end
        {
            (whole.last, whole.end) = (last.last, last.end);
        }
    }
}

fn is_one_of(record: &Record, statement_types: &[&str]) -> bool {
    let kind = record.statement.as_ref().and_then(|statement| statement.kind.as_deref());
    kind.is_some_and(|kind| statement_types.iter().any(|name| kind.eq_ignore_ascii_case(name)))
}

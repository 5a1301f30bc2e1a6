//! Makes one record of each request, and gives each an id of its own.

use std::sync::Arc;

use super::error::{BadRow, Fault};
use super::header::Kind;
use super::note::{Note, add_count};
use super::requests::Requests;
use crate::{Column, Columns, Record};

/// Drops repeated records and numbers the others. Returns the rows that contradict an earlier row.
///
/// Rows with the same id, start and session are one request, as in a log joined to its SQL text or
/// in files that overlap. The same id at another time is another request, as in the logs of two
/// runs, and it gets a new id above the highest.
pub(super) fn make_unique(
    Requests { records, sources, .. }: &mut Requests,
    tables: &[(Arc<str>, Columns)],
    notes: &mut Vec<Note>,
) -> Vec<BadRow> {
    let (with_id, mut unnumbered): (Vec<_>, Vec<_>) =
        (0..records.len()).partition(|&row| sources[row].has_id);
    let mut ids: Vec<_> = with_id.into_iter().map(|row| (records[row].query_id, row)).collect();
    ids.sort_unstable_by_key(|&(id, _)| id);
    let identity = |record: &Record| (record.start, record.session_id.get());
    let position = |row: usize| (sources[row].table, sources[row].line);
    let file = |row: usize| &tables[sources[row].table as usize].0;

    let without_id = unnumbered.len();
    let mut dropped = Vec::new();
    let mut conflicts = Vec::new();
    for group in ids.chunk_by_mut(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
        group.sort_unstable_by_key(|&(_, row)| (identity(&records[row]), position(row)));
        let mut kept = group[0].1;
        for &(id, row) in &group[1..] {
            if identity(&records[kept]) != identity(&records[row]) {
                unnumbered.push(row);
                kept = row;
                continue;
            }
            dropped.push(row);
            if let Some(column) = contradiction(&records[kept], &records[row]) {
                let there = format!("line {} of {}", sources[kept].line, file(kept));
                let problem = format!("QueryID {id} is also on {there}, with another value here");
                conflicts.push(Fault::new(column, problem).at(file(row), sources[row].line));
            } else if measurements(&records[row]) > measurements(&records[kept]) {
                records.swap(kept, row);
            }
        }
    }
    add_count(notes, dropped.len() - conflicts.len(), |rows| Note::Repeated(Kind::Requests, rows));
    let highest = ids.last().map_or(0, |&(id, _)| id);
    add_count(notes, unnumbered.len() - without_id, |rows| Note::ReusedIds(rows, highest));

    unnumbered.sort_unstable_by_key(|&row| (records[row].start, position(row)));
    let is_free = |id: &u64| ids.binary_search_by_key(id, |&(id, _)| id).is_err();
    let fresh = (1..).map(|step| highest.wrapping_add(step)).filter(is_free);
    for (row, id) in unnumbered.into_iter().zip(fresh) {
        records[row].query_id = id;
    }
    if !dropped.is_empty() {
        let mut keep = vec![true; records.len()];
        for row in dropped {
            keep[row] = false;
        }
        let mut keep = keep.into_iter();
        records.retain(|_| keep.next() == Some(true));
    }
    conflicts
}

/// Returns a column in which the two rows have different values, neither of them NULL.
fn contradiction(a: &Record, b: &Record) -> Option<Column> {
    fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_some_and(|(a, b)| a != b)
    }
    let checks = [
        (Column::UserName, differ(a.user(), b.user())),
        (Column::FirstStepTime, differ(a.first_step.get(), b.first_step.get())),
        (Column::FirstRespTime, differ(a.response.get(), b.response.get())),
        (Column::DelayTime, differ(a.delay.delay_time(), b.delay.delay_time())),
        (Column::AMPCPUTime, differ(a.cpu.get(), b.cpu.get())),
    ];
    checks.into_iter().find_map(|(column, differs)| differs.then_some(column))
}

/// Counts a record's main measurements. Of two rows for one request, the one with more is kept.
fn measurements(record: &Record) -> usize {
    [record.first_step, record.response, record.cpu].iter().filter(|time| !time.is_null()).count()
        + usize::from(record.delay.waited())
}

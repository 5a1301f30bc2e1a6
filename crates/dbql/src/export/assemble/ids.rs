//! Making one record of each request, each with an id of its own.

use std::sync::Arc;

use crate::export::error::Fault;
use crate::export::kind::requests::Requests;
use crate::export::{Error, Log, Options};
use crate::{Column, Record};

/// Puts the requests in `log`.
///
/// Rows with one id and one start are one request, as in a log joined to its SQL text or in files that
/// overlap. The same id at another time is another request, as in the logs of two runs, and gets a new id.
pub(super) fn make_unique(
    requests: Requests,
    tables: &[Arc<str>],
    options: &Options,
    log: &mut Log,
) -> Result<(), Error> {
    let Requests { mut records, sources, .. } = requests;
    let (with_id, mut unnumbered): (Vec<usize>, Vec<usize>) =
        (0..records.len()).partition(|&row| sources[row].has_id);
    let mut ids: Vec<(u64, usize)> =
        with_id.into_iter().map(|row| (records[row].query_id, row)).collect();
    ids.sort_unstable_by_key(|&(id, _)| id);
    let order = |record: &Record, row: usize| (record.start, sources[row].table, sources[row].line);

    let (mut dropped, mut repeats, mut reused) = (Vec::new(), 0, 0);
    for group in ids.chunk_by_mut(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
        group.sort_unstable_by_key(|&(_, row)| {
            (records[row].start, records[row].session_id.get(), order(&records[row], row))
        });
        let mut kept = group[0].1;
        for &(id, row) in &group[1..] {
            let (first, other) = (&records[kept], &records[row]);
            if (first.start, first.session_id) != (other.start, other.session_id) {
                unnumbered.push(row);
                (kept, reused) = (row, reused + 1);
                continue;
            }
            dropped.push(row);
            if let Some(column) = contradiction(first, other) {
                let (there, here) = (sources[kept], sources[row]);
                let file = &tables[there.table as usize];
                let problem = format!(
                    "QueryID {id} is also on line {} of {file}, with another value here",
                    there.line
                );
                let bad = Fault::new(column, problem).at(&tables[here.table as usize], here.line);
                if !options.skip_bad_rows {
                    return Err(Error::BadRow(bad));
                }
                log.skipped.push(bad);
            } else {
                repeats += 1;
                if measurements(other) > measurements(first) {
                    records.swap(kept, row);
                }
            }
        }
    }

    unnumbered.sort_unstable_by_key(|&row| order(&records[row], row));
    let highest = ids.last().map_or(0, |&(id, _)| id);
    let fresh = (1..)
        .map(|step| highest.wrapping_add(step))
        .filter(|id| ids.binary_search_by_key(id, |&(id, _)| id).is_err());
    for (row, id) in unnumbered.into_iter().zip(fresh) {
        records[row].query_id = id;
    }
    if !dropped.is_empty() {
        let mut keep = vec![true; records.len()];
        dropped.into_iter().for_each(|row| keep[row] = false);
        let mut keep = keep.into_iter();
        records.retain(|_| keep.next() == Some(true));
    }

    log.notes.extend(
        (repeats > 0)
            .then(|| format!("Rows that repeat a request's QueryID, and count once: {repeats}.")),
    );
    log.notes.extend((reused > 0).then(|| {
        format!("Requests that share a QueryID with one of another time or session, kept under new ids above {highest}: {reused}.")
    }));
    log.records = records;
    Ok(())
}

/// A column in which both rows have a value, and not the same.
fn contradiction(a: &Record, b: &Record) -> Option<Column> {
    fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_some_and(|(a, b)| a != b)
    }
    let delay = |record: &Record| record.delay.delay_time();
    [
        (Column::UserName, differ(a.user(), b.user())),
        (Column::FirstStepTime, differ(a.first_step.get(), b.first_step.get())),
        (Column::FirstRespTime, differ(a.response.get(), b.response.get())),
        (Column::DelayTime, differ(delay(a), delay(b))),
        (Column::AMPCPUTime, differ(a.cpu.get(), b.cpu.get())),
    ]
    .into_iter()
    .find_map(|(column, differs)| differs.then_some(column))
}

/// Of two rows for one request, the one that says more is kept.
fn measurements(record: &Record) -> usize {
    [record.first_step, record.response, record.cpu].iter().filter(|time| !time.is_null()).count()
        + usize::from(record.delay.waited())
}

//! Leaves one record for each request, and gives each its own number.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashSet};
use jiff::civil::DateTime;

use super::companions::Step;
use super::error::{BadRow, Fault};
use super::kind::Kind;
use super::note::{Note, add_count};
use super::requests::{Requests, RowInfo};
use crate::{Column, Columns, Outcome, Record};

/// Returns the number that stands for an id that is text. It is the same in every file and run.
///
/// This is the FNV-1a hash, folded into the 16-digit numbers that a JSON reader does not round.
pub(super) fn id_for_text(text: &str) -> u64 {
    let step = |hash: u64, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3);
    let hash = text.bytes().fold(0xcbf2_9ce4_8422_2325, step);
    1 << 52 | (hash ^ hash >> 52) & ((1 << 52) - 1)
}

fn has_id_for_text(record: &Record) -> bool {
    record.text_id.as_ref().is_some_and(|text| id_for_text(text) == record.query_id)
}

/// Numbers the requests whose ids are text from 1, in order of arrival, and their steps with them.
pub(super) fn number_text_ids(records: &mut [Record], steps: &mut [Step]) {
    let (mut texts, others): (Vec<_>, Vec<_>) =
        records.iter_mut().partition(|record| has_id_for_text(record));
    let taken: HashSet<u64> = others.iter().map(|record| record.query_id).collect();
    texts.sort_by(|a, b| (a.start, &a.text_id).cmp(&(b.start, &b.text_id)));
    let mut numbers = HashMap::default();
    for (record, number) in texts.into_iter().zip((1..).filter(|id| !taken.contains(id))) {
        if !steps.is_empty() {
            numbers.entry(record.query_id).or_insert(number);
        }
        record.query_id = number;
    }
    for step in &mut *steps {
        step.query_id = numbers.get(&step.query_id).copied().unwrap_or(step.query_id);
    }
    steps.sort_by_key(|step| step.query_id);
}

/// Drops repeated records and numbers the others. Returns the rows that contradict an earlier row.
///
/// Rows with the same id, start, session and replica are one request, as in a log joined to its SQL
/// text or in files that overlap. The same id at another time is another request, as in the logs of
/// two runs, and it gets a new id above the highest.
pub(super) fn make_unique(
    Requests { records, infos, .. }: &mut Requests,
    tables: &[(Arc<str>, Columns)],
    notes: &mut Vec<Note>,
) -> Vec<BadRow> {
    if infos.iter().all(|info| info.has_id) && have_distinct_ids(records) {
        return Vec::new();
    }
    let (with_id, mut unnumbered): (Vec<_>, Vec<_>) =
        (0..records.len()).partition(|&row| infos[row].has_id);
    let mut dropped = take_overlaps(records, infos, &mut unnumbered);
    let mut ids: Vec<_> = with_id.into_iter().map(|row| (records[row].query_id, row)).collect();
    ids.sort_unstable_by_key(|&(id, _)| id);
    let identity =
        |record: &Record| (record.start, record.session_id.get(), record.origin.replica.clone());
    let position = |row: usize| (infos[row].table, infos[row].line);
    let file = |row: usize| &tables[infos[row].table as usize].0;

    let without_id = unnumbered.len();
    let mut conflicts = Vec::new();
    for group in ids.chunk_by_mut(|a, b| a.0 == b.0).filter(|group| group.len() > 1) {
        group.sort_unstable_by_key(|&(_, row)| (identity(&records[row]), position(row)));
        let mut kept = group[0].1;
        for &(id, row) in &group[1..] {
            if identity(&records[kept]) != identity(&records[row]) {
                // A request whose id is text gets its number later.
                unnumbered.extend((!has_id_for_text(&records[row])).then_some(row));
                kept = row;
                continue;
            }
            dropped.push(row);
            if let Some(column) = contradiction(&records[kept], &records[row]) {
                let there = format!("line {} of {}", infos[kept].line, file(kept));
                let id = records[row].text_id.as_deref().cloned().unwrap_or(id.to_string());
                let problem = format!("QueryID {id} is also on {there}, with another value here");
                conflicts.push(Fault::new(column, problem).at(file(row), infos[row].line));
            } else if progress(&records[row]) > progress(&records[kept]) {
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

fn have_distinct_ids(records: &[Record]) -> bool {
    let mut ids: Vec<_> = records.iter().map(|record| record.query_id).collect();
    ids.sort_unstable();
    ids.is_sorted_by(|a, b| a < b)
}

/// Takes out of `rows`, which have no ids, those that an earlier file has too.
///
/// Equal rows may be different requests, as in the logs of two servers. So they count once only if
/// every row of the later file is repeated, for as long as the earlier file runs.
fn take_overlaps(records: &[Record], infos: &[RowInfo], rows: &mut Vec<usize>) -> Vec<usize> {
    let table = |row: usize| infos[row].table;
    if rows.iter().all(|&row| table(row) == table(rows[0])) {
        return Vec::new();
    }
    let values = |row: usize| {
        let record = &records[row];
        let times = [record.first_step, record.response, record.cpu].map(|time| time.get());
        (record.session_id.get(), record.user(), record.workload_name(), times)
    };
    let compare = |&a: &usize, &b: &usize| {
        records[a].start.cmp(&records[b].start).then_with(|| values(a).cmp(&values(b)))
    };
    rows.sort_by(compare);
    // Each file's first and last start, and the starts of the rows that no earlier file has.
    let mut spans: HashMap<u32, (DateTime, DateTime)> = HashMap::default();
    let mut own: HashMap<u32, Vec<DateTime>> = HashMap::default();
    let (mut twins, mut firsts) = (Vec::new(), Vec::new());
    for equal in rows.chunk_by(|a, b| compare(a, b).is_eq()) {
        let start = records[equal[0]].start;
        firsts.clear();
        for in_file in equal.chunk_by(|&a, &b| table(a) == table(b)) {
            let file = table(in_file[0]);
            spans.entry(file).or_insert((start, start)).1 = start;
            twins.extend(in_file.iter().copied().zip(firsts.iter().copied()));
            if in_file.len() > firsts.len() {
                firsts.resize(in_file.len(), file);
                own.entry(file).or_default().push(start);
            }
        }
    }
    // A log may have been split into files in the middle of an instant, so the ends show nothing.
    let is_inside = |file: u32, start: DateTime| spans[&file].0 < start && start < spans[&file].1;
    let overlaps = |&&(row, earlier): &&(usize, u32)| {
        let starts = own.get(&table(row)).map_or(&[][..], Vec::as_slice);
        let next = starts.get(starts.partition_point(|&start| start <= spans[&earlier].0));
        is_inside(earlier, records[row].start) && next.is_none_or(|&own| !is_inside(earlier, own))
    };
    let files = |&(row, earlier): &(usize, u32)| (table(row), earlier);
    let overlapping: HashSet<_> = twins.iter().filter(overlaps).map(files).collect();
    twins.retain(|twin| overlapping.contains(&files(twin)));
    let mut repeated: Vec<_> = twins.into_iter().map(|(row, _)| row).collect();
    repeated.sort_unstable();
    rows.retain(|row| repeated.binary_search(row).is_err());
    repeated
}

/// Returns a column in which the two rows have different values, neither of them NULL.
fn contradiction(a: &Record, b: &Record) -> Option<Column> {
    fn differ<T: PartialEq>(a: Option<T>, b: Option<T>) -> bool {
        a.zip(b).is_some_and(|(a, b)| a != b)
    }
    // A request that has not ended may still wait and work.
    let both_ended = a.outcome != Outcome::Unfinished && b.outcome != Outcome::Unfinished;
    let checks = [
        (Column::UserName, differ(a.user(), b.user())),
        (Column::FirstStepTime, differ(a.first_step.get(), b.first_step.get())),
        (Column::FirstRespTime, differ(a.response.get(), b.response.get())),
        (Column::DelayTime, both_ended && differ(a.delay.delay_time(), b.delay.delay_time())),
        (Column::AMPCPUTime, both_ended && differ(a.cpu.get(), b.cpu.get())),
    ];
    checks.into_iter().find_map(|(column, differs)| differs.then_some(column))
}

/// Says how much a record knows. Of two rows for one request, the one that knows more is kept.
fn progress(record: &Record) -> (bool, usize, Duration) {
    let times = [record.first_step, record.response, record.cpu];
    let known = times.iter().filter(|time| !time.is_null()).count();
    let has_ended = record.outcome != Outcome::Unfinished;
    (has_ended, known + usize::from(record.delay.waited()), record.delay.duration())
}

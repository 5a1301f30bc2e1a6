//! Reads each file, and joins their rows into one log.

use std::io::Cursor;
use std::path::Path;
use std::sync::Arc;

use jiff::SignedDuration;

use super::error::{BadRow, Error, Fault};
use super::header::Kind;
use super::note::{FileNote, Note};
use super::options::Options;
use super::requests::{Requests, Source, is_own};
use super::rows::{self, Rows};
use super::steps::Steps;
use super::table::TextTable;
use super::unpack::{self, Format, Input};
use super::{ids, workbook};
use crate::{Column, Columns, Record, binary};

/// The content of one or more files, taken together.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Log {
    /// A record for each request. No two have the same id.
    pub records: Vec<Record>,
    /// The columns of [`Column::WRITTEN`] that are known for all requests.
    ///
    /// A column that is filled from another counts as known, as when `EstProcTime` fills
    /// `TDWMEstTotalTime`, or an object export fills `Objects`. A measurement that is NULL in every
    /// row does not count.
    pub columns: Columns,
    /// The rows of any step export.
    pub steps: Steps,
    /// The rows left out under [`Options::skip_bad_rows`], in the order of the files.
    pub skipped: Vec<BadRow>,
    /// Whatever else the user should know about the reading.
    pub notes: Vec<Note>,
}

/// Reads files as one log, with its records in order of arrival and then of id.
///
/// # Errors
/// Fails if a file or a row cannot be read, if a value is ambiguous, or if no file has requests.
pub fn read(paths: &[impl AsRef<Path>], options: &Options) -> Result<Log, Error> {
    let mut log = read_unsorted(paths, options)?;
    let key = |record: &Record| (record.start, record.query_id);
    if !log.records.is_sorted_by_key(key) {
        // This sorts the keys alone, so that each large record moves only once.
        log.records.sort_by_cached_key(key);
    }
    Ok(log)
}

/// Works like [`read`], but saves the time of sorting. The records come in no promised order.
///
/// # Errors
/// Fails as [`read`] does.
pub fn read_unsorted(paths: &[impl AsRef<Path>], options: &Options) -> Result<Log, Error> {
    let mut builder = LogBuilder { options: options.clone(), ..LogBuilder::default() };
    for path in paths {
        builder.add_file(path.as_ref())?;
    }
    builder.finish()
}

#[derive(Default)]
struct LogBuilder {
    options: Options,
    log: Log,
    rows: Rows,
    /// The name and the columns of each table of requests.
    tables: Vec<(Arc<str>, Columns)>,
    /// The kind of each table that was read as text.
    kinds: Vec<Kind>,
}

impl LogBuilder {
    fn note(&mut self, name: &Arc<str>, note: FileNote) {
        self.log.notes.push(Note::File(Arc::clone(name), note));
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Error> {
        let name = path.display().to_string().into();
        let failed = |fault: Fault| fault.in_file(&name);
        match unpack::open(path, self.options.encoding).map_err(failed)? {
            Format::Text(input) => self.add_text(&name, TextTable::open(input).map_err(failed)?),
            Format::Binary(input) => self.add_binary(&name, input).map_err(failed),
            Format::Workbook(input) => self.add_workbook(&name, input),
        }
    }

    /// Leaves out the sheets that have no header, unless no sheet has one.
    fn add_workbook(&mut self, file: &Arc<str>, input: Input) -> Result<(), Error> {
        let failed = |fault: Fault| fault.in_file(file);
        let tables_before = self.kinds.len();
        let mut first_error = None;
        for sheet in workbook::sheets(input).map_err(failed)? {
            let (sheet, text) = sheet.map_err(failed)?;
            if text.is_empty() {
                continue;
            }
            let name = format!("{file}, sheet {sheet:?}").into();
            match TextTable::open(Box::new(Cursor::new(text))) {
                Ok(table) => self.add_text(&name, table)?,
                Err(fault) => {
                    first_error.get_or_insert(fault.in_file(&name));
                    self.note(&name, FileNote::NoHeader);
                }
            }
        }
        if self.kinds.len() == tables_before {
            return Err(first_error.unwrap_or_else(|| failed("the workbook is empty".into())));
        }
        Ok(())
    }

    fn add_text(&mut self, name: &Arc<str>, table: TextTable) -> Result<(), Error> {
        let (kind, columns) = (table.header.kind, table.header.columns);
        self.kinds.push(kind);
        for column in table.header.repeated {
            self.note(name, FileNote::RepeatedColumn(column));
        }
        for other in Kind::all_in(columns).skip(1) {
            self.note(name, FileNote::TwoKinds(kind, other));
        }
        let mut rows = table.read(name, &self.options, &mut self.log.skipped)?;
        let added = if kind == Kind::Requests {
            rows.requests.settle(name, columns, &self.options)?;
            self.add_requests(name, columns, rows)
        } else {
            self.rows.append(&mut rows)
        };
        added.map_err(|fault| fault.in_file(name))
    }

    fn add_binary(&mut self, name: &Arc<str>, input: Input) -> Result<(), Fault> {
        let mut reader = binary::Reader::new(input)?;
        let mut rows = Rows::default();
        while let Some(mut block) = reader.next_block()? {
            rows::append(&mut rows.requests.records, &mut block)?;
        }
        let count = rows.requests.records.len();
        let source = |line| Source { line, has_id: true, ..Source::default() };
        rows.requests.sources = (1..=count as u64).map(source).collect();
        if let Some(loss) = reader.loss() {
            self.note(name, FileNote::Damaged(loss, count));
        }
        self.add_requests(name, Column::WRITTEN.iter().copied().collect(), rows)
    }

    fn add_requests(
        &mut self,
        name: &Arc<str>,
        header: Columns,
        mut new: Rows,
    ) -> Result<(), Fault> {
        if self.tables.iter().any(|(earlier, _)| earlier == name) {
            self.note(name, FileNote::GivenTwice);
            return Ok(());
        }
        let Requests { records, sources, units } = &mut new.requests;
        if units.overlong_delays > 0 {
            self.note(name, FileNote::OverlongDelays(units.overlong_delays));
        }
        let on_the_minute =
            |record: &Record| record.start.second() == 0 && record.start.subsec_nanosecond() == 0;
        if records.len() >= 20 && !is_own(header) && records.iter().all(on_the_minute) {
            self.note(name, FileNote::NoSeconds);
        }
        for source in sources {
            source.table = self.tables.len() as u32;
        }
        let filled: Columns = header.iter().map(filled_from).collect();
        self.tables.push((Arc::clone(name), header | filled));
        self.rows.append(&mut new)
    }

    fn finish(mut self) -> Result<Log, Error> {
        if self.tables.is_empty() {
            return Err(Error::NoQueryLog);
        }
        self.find_common_columns();
        let Self { options, mut log, mut rows, tables, kinds } = self;
        align_zones(&mut rows.requests, &mut log.notes);
        let conflicts = ids::make_unique(&mut rows.requests, &tables, &mut log.notes);
        if let (Some(first), false) = (conflicts.first(), options.skip_bad_rows) {
            return Err(Error::BadRow(first.clone()));
        }
        log.skipped.extend(conflicts);
        log.records = rows.requests.records;
        log.steps = Steps::new(rows.steps, &log.records, &mut log.notes);
        if kinds.contains(&Kind::Objects) {
            rows.objects.attach_to(&mut log.records, &mut log.notes);
            log.columns.insert(Column::Objects);
        }
        if kinds.contains(&Kind::Logons) {
            let threshold = options.logon_threshold;
            rows.logons.apply_to(&mut log.records, log.columns, threshold, &mut log.notes);
        }
        Ok(log)
    }

    /// Finds the columns that every table has, less the measurements that are NULL in every row.
    fn find_common_columns(&mut self) {
        let all_own = self.tables.iter().all(|&(_, columns)| is_own(columns));
        let in_any: Columns = self.tables.iter().flat_map(|&(_, columns)| columns).collect();
        for &column in Column::WRITTEN.iter().filter(|&&column| in_any.contains(column)) {
            let lacking = self.tables.iter().find(|(_, columns)| !columns.contains(column));
            if let Some((name, _)) = lacking.cloned() {
                self.note(&name, FileNote::MissingColumn(column));
            } else if is_measured(column, &self.rows.requests.records, all_own) {
                self.log.columns.insert(column);
            }
        }
    }
}

/// Puts all rows with a zone on the earliest row's clock, so that a change of clocks is no gap.
fn align_zones(Requests { records, sources, .. }: &mut Requests, notes: &mut Vec<Note>) {
    let mut zones = sources.iter().filter_map(|source| source.zone);
    let Some(first) = zones.next() else { return };
    if sources.iter().any(|source| source.zone.is_none()) {
        notes.push(Note::PartlyZoned);
    }
    if zones.all(|zone| zone == first) {
        return;
    }
    let shifted = |record: &Record, minutes: i16| {
        record.start.saturating_add(SignedDuration::from_mins(minutes.into()))
    };
    let zoned = records.iter().zip(&*sources).filter_map(|(row, source)| Some((row, source.zone?)));
    let earliest = zoned.map(|(record, zone)| (shifted(record, -zone), zone)).min();
    let target = earliest.map_or(first, |(_, zone)| zone);
    for (record, source) in records.iter_mut().zip(sources) {
        record.start = shifted(record, target - source.zone.unwrap_or(target));
    }
    notes.push(Note::SeveralZones(target));
}

/// Returns the column that the reader fills from this one, which is usually the column itself.
fn filled_from(column: Column) -> Column {
    use Column::*;
    match column {
        WDID => WDName,
        FinalWDID => FinalWDName,
        DelaySeconds => DelayTime,
        WDDelaySeconds => WDDelayTime,
        LockDelay => LockWaitSeconds,
        EstProcTime => TDWMEstTotalTime,
        EstResultRows => TDWMEstLastRows,
        EstMaxRowCount => TDWMEstMaxRows,
        other => other,
    }
}

/// Returns false for a measurement that no record has.
///
/// In Ampgate's `own` logs an estimate always counts. There a NULL means that the rules saw no
/// estimate, not that it was left out of the log.
fn is_measured(column: Column, records: &[Record], own: bool) -> bool {
    use Column::*;
    let has: fn(&Record) -> bool = match column {
        SessionID => |record| !record.session_id.is_null(),
        WDID | WDName => |record| record.workload.is_some(),
        AMPCPUTime => |record| !record.cpu.is_null(),
        MaxAMPCPUTime => |record| !record.max_amp_cpu.is_null(),
        NumOfActiveAMPs => |record| record.active_amps.is_some(),
        NumSteps => |record| record.steps.is_some(),
        ReqPhysIOKB => |record| !record.io_bytes.is_null(),
        TDWMAllAmpFlag => |record| record.all_amp.is_some(),
        TDWMEstTotalTime if !own => |record| !record.estimated_time.is_null(),
        TDWMEstLastRows if !own => |record| !record.estimated_final_rows.is_null(),
        TDWMEstMaxRows if !own => |record| !record.estimated_step_rows.is_null(),
        _ => return true,
    };
    records.is_empty() || records.iter().any(has)
}

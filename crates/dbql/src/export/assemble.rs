//! Joining what the files gave into one log.

mod ids;

use std::io::Read;
use std::mem;
use std::sync::Arc;

use jiff::SignedDuration;

use super::error::Fault;
use super::file::Table;
use super::file::table::TextTable;
use super::kind::logons::Logons;
use super::kind::objects::Uses;
use super::kind::requests::{Requests, Source};
use super::kind::{self, Kind, Rows};
use super::{Error, Log, MAX_ROWS, Options};
use crate::{Column, Columns, Record, binary};

/// The tables read so far.
pub(super) struct Parts<'a> {
    options: &'a Options,
    log: Log,
    /// The name and the columns of each table of requests.
    tables: Vec<(Arc<str>, Columns)>,
    requests: Requests,
    objects: Option<Uses>,
    logons: Option<Logons>,
}

impl<'a> Parts<'a> {
    pub(super) fn new(options: &'a Options) -> Self {
        Self {
            options,
            log: Log::default(),
            tables: Vec::new(),
            requests: Requests::default(),
            objects: None,
            logons: None,
        }
    }

    pub(super) fn add(&mut self, name: &Arc<str>, table: Table) -> Result<(), Error> {
        match table {
            Table::Text(table) => self.add_text(name, *table),
            Table::Binary(reader) => self.add_binary(name, reader),
            Table::Unknown => {
                self.log
                    .notes
                    .push(format!("{name} has no header of a query log, and is left out."));
                Ok(())
            }
        }
    }

    fn add_text(&mut self, name: &Arc<str>, table: TextTable) -> Result<(), Error> {
        let (kind, columns) = (table.header.kind, table.header.columns);
        for column in table.header.repeated.iter() {
            self.log
                .notes
                .push(format!("{name} has more than one `{column}` column; the first is read."));
        }
        for other in Kind::all_in(columns).skip(1) {
            let (kind, other) = (kind.name(), other.name());
            self.log.notes.push(format!("{name} is read as {kind} only; to use its columns of {other}, give that as a file of its own."));
        }
        let (options, skipped) = (self.options, &mut self.log.skipped);
        match kind {
            Kind::Steps => gather(&mut self.log.steps, table.read(name, options, skipped)?, name),
            Kind::Objects => gather(
                self.objects.get_or_insert_default(),
                table.read(name, options, skipped)?,
                name,
            ),
            Kind::Logons => gather(
                self.logons.get_or_insert_default(),
                table.read(name, options, skipped)?,
                name,
            ),
            Kind::Requests => {
                let mut requests: Requests = table.read(name, options, skipped)?;
                requests.settle(columns, options).map_err(|line| {
                    let problem = "this is in milliseconds in DBQLogTbl but in seconds in QryLogTDWM, and the file has \
                                   no EstProcTime to tell which: give `--estimate-unit ms` or `--estimate-unit s`";
                    Error::Ambiguous(Fault::new(Column::TDWMEstTotalTime, problem).at(name, line))
                })?;
                self.add_requests(name, columns, requests)
            }
        }
    }

    fn add_binary(
        &mut self,
        name: &Arc<str>,
        mut reader: binary::Reader<impl Read>,
    ) -> Result<(), Error> {
        let mut requests = Requests::default();
        while requests.count() <= MAX_ROWS
            && let Some(mut block) =
                reader.next_block().map_err(|error| Error::file(name, error))?
        {
            kind::append(&mut requests.records, &mut block)
                .map_err(|full| Error::file(name, full))?;
        }
        requests.sources = (1..=requests.count() as u64).map(Source::of_binary_record).collect();
        let read = requests.count();
        self.log.notes.extend(
            reader
                .loss()
                .map(|loss| format!("{name}: {loss}. Records read from its whole blocks: {read}.")),
        );
        self.add_requests(name, Column::WRITTEN.iter().copied().collect(), requests)
    }

    fn add_requests(
        &mut self,
        name: &Arc<str>,
        header: Columns,
        mut requests: Requests,
    ) -> Result<(), Error> {
        if self.tables.iter().any(|(earlier, _)| earlier == name) {
            self.log.notes.push(format!("{name} is given twice, and counts once."));
            return Ok(());
        }
        if requests.overlong_delays > 0 {
            self.log.notes.push(format!(
 "{name}: rows whose DelayTime, read as seconds, is longer than their timestamps allow: {}.", requests.overlong_delays));
        }
        let on_the_minute =
            |record: &Record| record.start.second() == 0 && record.start.subsec_nanosecond() == 0;
        if requests.count() >= 20
            && !header.contains(Column::DelaySeconds)
            && requests.records.iter().all(on_the_minute)
        {
            self.log.notes.push(format!("{name}: no StartTime has seconds. If a spreadsheet cut them off, export the log again."));
        }
        requests.sources.iter_mut().for_each(|source| source.table = self.tables.len() as u32);
        self.tables.push((Arc::clone(name), known_columns(header)));
        gather(&mut self.requests, requests, name)
    }

    pub(super) fn into_log(mut self) -> Result<Log, Error> {
        if self.tables.is_empty() {
            return Err(Error::NoQueryLog);
        }
        let columns = self.common_columns();
        self.align_zones();
        let names: Vec<_> = self.tables.iter().map(|(name, _)| Arc::clone(name)).collect();
        let mut log = self.log;
        ids::make_unique(self.requests, &names, self.options, &mut log)?;
        log.steps.keep_for(&log.records, &mut log.notes);
        let targets =
            self.objects.map(|objects| objects.attach_to(&mut log.records, &mut log.notes));
        log.columns = columns.iter().chain(targets.map(|()| Column::Objects)).collect();
        if let Some(logons) = self.logons {
            let others = logons.other_events;
            log.notes.extend((others > 0).then(|| {
                format!(
                    "LogOnOff rows whose Event is neither Logon nor Logoff, left out: {others}."
                )
            }));
            let delayed = logons.apply_to(&mut log.records, self.options.logon_threshold);
            log.notes.push(match [Column::SessionID, Column::LSN].into_iter().find(|&column| !columns.contains(column)) {
                Some(missing) => format!("The LogOnOff export is of no use without `{missing}` in the query log."),
                None => format!("Utility jobs that LogOnOff shows to have waited at logon, counted as delayed: {delayed}."),
            });
        }
        Ok(log)
    }

    /// The columns that every table has, less the measurements that are NULL throughout.
    fn common_columns(&mut self) -> Columns {
        let records = &self.requests.records;
        let own = self.tables.iter().all(|(_, columns)| columns.contains(Column::DelaySeconds));
        let mut common = Vec::new();
        for &column in Column::WRITTEN {
            match self.tables.iter().find(|(_, columns)| !columns.contains(column)) {
                None => common.extend(is_measured(column, records, own).then_some(column)),
                Some((name, _))
                    if self.tables.iter().any(|(_, columns)| columns.contains(column)) =>
                {
                    self.log.notes.push(format!(
                        "{name} has no `{column}`, so the log as a whole counts as lacking it."
                    ));
                }
                Some(_) => {}
            }
        }
        common.into_iter().collect()
    }

    /// Puts every row that has a zone on the clock of the earliest, so that a change of clocks is no gap.
    fn align_zones(&mut self) {
        let Requests { records, sources, .. } = &mut self.requests;
        let mut zones = sources.iter().filter_map(|source| source.zone);
        let Some(first) = zones.next() else { return };
        let differ = zones.any(|zone| zone != first);
        if sources.iter().any(|source| source.zone.is_none()) {
            self.log.notes.push(
                "Only some timestamps have a zone; the others are taken to be on the same clock."
                    .into(),
            );
        }
        if !differ {
            return;
        }
        let shifted = |record: &Record, minutes: i16| {
            record.start.saturating_add(SignedDuration::from_mins(minutes.into()))
        };
        let zoned = records
            .iter()
            .zip(&*sources)
            .filter_map(|(record, source)| Some((record, source.zone?)));
        let target = zoned
            .map(|(record, zone)| (shifted(record, -zone), zone))
            .min()
            .map_or(first, |(_, zone)| zone);
        for (record, source) in records.iter_mut().zip(sources) {
            record.start = shifted(record, target - source.zone.unwrap_or(target));
        }
        let (sign, hours, minutes) =
            (if target < 0 { '-' } else { '+' }, target.abs() / 60, target.abs() % 60);
        self.log.notes.push(format!("The log has several zones; all times are given at {sign}{hours:02}:{minutes:02}, the earliest row's."));
    }
}

fn gather<R: Rows>(all: &mut R, mut more: R, name: &Arc<str>) -> Result<(), Error> {
    if all.count() == 0 {
        mem::swap(all, &mut more);
    }
    all.append(&mut more).map_err(|full| Error::file(name, full))?;
    if all.count() > MAX_ROWS {
        Err(Error::file(name, format!("the log passes the limit of {MAX_ROWS} rows")))
    } else {
        Ok(())
    }
}

/// A header's columns, with those that the reader fills from them.
fn known_columns(header: Columns) -> Columns {
    use Column::*;
    let stands_for = |column| match column {
        WDID => Some(WDName),
        FinalWDID => Some(FinalWDName),
        DelaySeconds => Some(DelayTime),
        WDDelaySeconds => Some(WDDelayTime),
        LockDelay => Some(LockWaitSeconds),
        EstProcTime => Some(TDWMEstTotalTime),
        EstResultRows => Some(TDWMEstLastRows),
        EstMaxRowCount => Some(TDWMEstMaxRows),
        _ => None,
    };
    header.iter().chain(header.iter().filter_map(stands_for)).collect()
}

/// False for a measurement that no record has. Our `own` logs saw the rules, so there no estimate is a fact.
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

pub(super) fn sort_by_arrival(records: &mut [Record]) {
    let key = |record: &Record| (record.start, record.query_id);
    if !records.is_sorted_by_key(key) {
        // Sorts the keys apart, so that each large record moves once.
        records.sort_by_cached_key(key);
    }
}

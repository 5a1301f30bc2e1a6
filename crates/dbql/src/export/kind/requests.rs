//! Rows of `DBQLogTbl` and its views, and of our own `dbql.csv`.

use std::sync::Arc;
use std::time::Duration;

use super::{Rows, ValueCache};
use crate::Column::{self, *};
use crate::codes::{ABORTED_BY_RULE, EXCEPTION_NOTICE, REJECTED_BY_FILTER, REJECTED_BY_THROTTLE};
use crate::export::cell::{Cell, Moment, Row};
use crate::export::error::Fault;
use crate::export::{EstimateUnit, Options};
use crate::{
    Columns, Delay, Failure, NameAndId, Object, ObjectKind, Origin, Outcome, Record, Statement,
};

#[derive(Default)]
pub(in crate::export) struct Requests {
    pub records: Vec<Record>,
    /// One for each record.
    pub sources: Vec<Source>,
    /// Rows that waited more than a second longer than their timestamps allow, which hints at another unit.
    pub overlong_delays: usize,
    units: UnitEvidence,
}

/// What is known of a record's row that the record does not keep.
#[derive(Debug, Clone, Copy, Default)]
pub(in crate::export) struct Source {
    pub table: u32,
    pub line: u64,
    /// Its `StartTime`'s minutes east of UTC.
    pub zone: Option<i16>,
    pub has_id: bool,
    has_tdwm_estimate: bool,
}

impl Source {
    pub(in crate::export) fn of_binary_record(number: u64) -> Self {
        Self { line: number, has_id: true, ..Self::default() }
    }
}

/// What only a whole file can tell about its units.
#[derive(Default)]
struct UnitEvidence {
    fractional_delay: bool,
    /// The first line whose `TDWMEstTotalTime` has a fraction.
    fractional_estimate: Option<u64>,
    /// Rows whose `TDWMEstTotalTime` agrees with `EstProcTime` in milliseconds, less those that agree in seconds.
    votes_for_milliseconds: i64,
}

#[derive(Default)]
pub(in crate::export) struct Cache {
    origins: ValueCache<Arc<Origin>>,
    bands: ValueCache<Option<Arc<str>>>,
    statements: ValueCache<Option<Arc<Statement>>>,
    workloads: ValueCache<[Option<Arc<NameAndId>>; 3]>,
    failures: ValueCache<Option<Arc<Failure>>>,
}

impl Rows for Requests {
    type Cache = Cache;

    fn push(&mut self, row: &mut Row<'_>, cache: &mut Cache) -> Result<(), Fault> {
        const ORIGIN: [Column; 7] =
            [UserName, AcctString, ProfileName, AppID, ClientID, ClientAddr, LSN];
        const STATEMENT: [Column; 6] =
            [StatementType, UtilityName, Objects, JoinTypes, FullScan, TablePercent];
        const NAMES: [Column; 8] = [
            WDID,
            WDName,
            WDPriority,
            FinalWDID,
            FinalWDName,
            FinalWDPriority,
            TDWMRuleID,
            RuleName,
        ];

        let start = row.required(StartTime, Row::moment)?;
        let has_id = row.header.columns.contains(QueryID);
        let (first_step, response) = timeline(row, start)?;
        let [workload, final_workload, rule] = cache.workloads.get(row, &NAMES, names)?;
        let workload_delay = self.delay(row, WDDelaySeconds, WDDelayTime)?;
        // Before release 13.10, `DelayTime` left out the workload's throttle.
        let delay = Some(self.delay(row, DelaySeconds, DelayTime)?)
            .filter(|delay| delay.waited() && delay.duration() >= workload_delay.duration())
            .unwrap_or(workload_delay);
        let (estimated_time, has_tdwm_estimate) = self.estimated_time(row)?;
        let mut record = Record {
            query_id: if has_id { row.required(QueryID, Row::id)? } else { 0 },
            session_id: row.id(SessionID)?.into(),
            origin: cache.origins.get(row, &ORIGIN, origin)?,
            query_band: cache.bands.get(row, &[QueryBand], |row| row.text(QueryBand))?,
            statement: cache.statements.get(row, &STATEMENT, statement)?,
            start: start.local,
            first_step: first_step.into(),
            response: response.into(),
            delay,
            workload_delay,
            awt_wait: row.duration(AwtWaitSeconds, 0)?.into(),
            lock_wait: row.duration(LockWaitSeconds, 0)?.or(row.duration(LockDelay, -2)?).into(),
            workload,
            final_workload,
            rule,
            estimated_time: estimated_time.into(),
            estimated_final_rows: estimate(row, TDWMEstLastRows, 0)?
                .or(estimate(row, EstResultRows, 0)?)
                .into(),
            estimated_step_rows: estimate(row, TDWMEstMaxRows, 0)?
                .or(estimate(row, EstMaxRowCount, 0)?)
                .into(),
            all_amp: row.flag(TDWMAllAmpFlag)?,
            cpu: row.duration(AMPCPUTime, 0)?.into(),
            max_amp_cpu: row.duration(MaxAMPCPUTime, 0)?.into(),
            active_amps: row.whole(NumOfActiveAMPs)?,
            steps: row.whole(NumSteps)?,
            io_bytes: row.kibibytes(ReqPhysIOKB)?.into(),
            spool_bytes: row.whole::<u64>(SpoolUsage)?.into(),
            tactical_cpu_exceptions: row.whole(TacticalCPUException)?.unwrap_or(0),
            tactical_io_exceptions: row.whole(TacticalIOException)?.unwrap_or(0),
            exception_value: row.whole(ExceptionValue)?.unwrap_or(0),
            throttle_bypassed: row.flag(ThrottleBypassed)? == Some(true),
            warning_only: row.flag(WarningOnly)? == Some(true),
            error: cache.failures.get(row, &[ErrorCode, ErrorText], failure)?,
            outcome: Outcome::Unfinished,
        };
        record.outcome = outcome(row, &record)?;
        let room = first_step.or(response).map(|time| time + Duration::from_secs(1));
        self.overlong_delays += usize::from(room.is_some_and(|room| delay.duration() > room));
        self.records.push(record);
        self.sources.push(Source {
            table: 0,
            line: row.line,
            zone: start.zone,
            has_id,
            has_tdwm_estimate,
        });
        Ok(())
    }

    fn append(&mut self, other: &mut Self) -> Result<(), super::OutOfMemory> {
        super::append(&mut self.records, &mut other.records)?;
        super::append(&mut self.sources, &mut other.sources)?;
        self.overlong_delays += std::mem::take(&mut other.overlong_delays);
        let (units, more) = (&mut self.units, std::mem::take(&mut other.units));
        units.fractional_delay |= more.fractional_delay;
        units.fractional_estimate =
            units.fractional_estimate.into_iter().chain(more.fractional_estimate).min();
        units.votes_for_milliseconds += more.votes_for_milliseconds;
        Ok(())
    }

    fn count(&self) -> usize {
        self.records.len()
    }
}

impl Requests {
    /// Takes a whole number to be cut to seconds, until [`settle`](Self::settle) knows better.
    #[inline]
    fn delay(&mut self, row: &mut Row<'_>, exact: Column, logged: Column) -> Result<Delay, Fault> {
        let (exact, logged) = (row.duration(exact, 0)?, row.duration(logged, 0)?);
        Ok(match (exact, logged) {
            (Some(exact), Some(_)) => Delay::logged(exact),
            (Some(exact), None) => exact.into(),
            (None, Some(logged)) if logged.subsec_nanos() == 0 => {
                Delay::whole_seconds(logged.as_secs())
            }
            (None, Some(logged)) => {
                self.units.fractional_delay = true;
                Delay::logged(logged)
            }
            (None, None) => Delay::NONE,
        })
    }

    /// The estimate, and whether it is `TDWMEstTotalTime`, which is taken as milliseconds for now.
    #[inline]
    fn estimated_time(&mut self, row: &mut Row<'_>) -> Result<(Option<Duration>, bool), Fault> {
        let (tdwm, plain) = (estimate(row, TDWMEstTotalTime, 6)?, estimate(row, EstProcTime, 9)?);
        if tdwm.is_some_and(|nanos| nanos % 1_000_000 != 0 && nanos != u64::MAX) {
            self.units.fractional_estimate.get_or_insert(row.line);
        }
        if let (Some(tdwm @ 1..), Some(plain @ 1..)) = (tdwm, plain) {
            // The two differ a little by design, and by a thousand if the unit is wrong.
            self.units.votes_for_milliseconds += if plain / tdwm < 100 { 1 } else { -1 };
        }
        Ok((tdwm.or(plain).map(Duration::from_nanos), tdwm.is_some()))
    }

    /// Applies what the whole file has shown. Fails with the line of an estimate whose unit nothing shows.
    pub(in crate::export) fn settle(
        &mut self,
        columns: Columns,
        options: &Options,
    ) -> Result<(), u64> {
        if columns.contains(WDName) && columns.contains(FinalWDID) && !columns.contains(FinalWDName)
        {
            name_final_workloads(&mut self.records);
        }
        let units = std::mem::take(&mut self.units);
        if units.fractional_delay {
            for delay in self
                .records
                .iter_mut()
                .flat_map(|record| [&mut record.delay, &mut record.workload_delay])
            {
                *delay = if delay.is_cut() { Delay::logged(delay.duration()) } else { *delay };
            }
        }
        let unit = match (
            options.estimate_unit,
            units.votes_for_milliseconds,
            units.fractional_estimate,
        ) {
            _ if columns.contains(DelaySeconds) => EstimateUnit::Milliseconds,
            (Some(unit), ..) => unit,
            (None, ..0, _) => EstimateUnit::Seconds,
            (None, 1.., _) | (None, 0, None) => EstimateUnit::Milliseconds,
            (None, 0, Some(line)) => return Err(line),
        };
        if unit == EstimateUnit::Seconds {
            for (record, _) in self
                .records
                .iter_mut()
                .zip(&self.sources)
                .filter(|(_, source)| source.has_tdwm_estimate)
            {
                record.estimated_time = record.estimated_time.or_zero().saturating_mul(1000).into();
            }
        }
        Ok(())
    }
}

/// `QryLogV` has `FinalWDID` but no `FinalWDName`. This finds each name where the number is a `WDID`.
fn name_final_workloads(records: &mut [Record]) {
    let mut by_id = foldhash::HashMap::default();
    for workload in records.iter().filter_map(|record| record.workload.as_ref()) {
        by_id.entry(workload.id).or_insert_with(|| Arc::clone(workload));
    }
    for Record { workload, final_workload, .. } in records {
        let Some(last) = final_workload else { continue };
        if let Some(named) =
            workload.as_ref().filter(|first| first.id == last.id).or_else(|| by_id.get(&last.id))
        {
            *last = Arc::clone(named);
        }
    }
}

/// The times from the start to the first step and to the end.
#[inline]
fn timeline(
    row: &mut Row<'_>,
    start: Moment,
) -> Result<(Option<Duration>, Option<Duration>), Fault> {
    let (first_step, end) = (row.moment(FirstStepTime)?, row.moment(FirstRespTime)?);
    let waited =
        first_step.map(|first_step| row.elapsed(FirstStepTime, start, first_step)).transpose()?;
    let Some(end) = end else { return Ok((waited, None)) };
    let response = row.elapsed(FirstRespTime, start, end)?;
    if let Some(first_step) = first_step.filter(|_| waited > Some(response)) {
        row.elapsed(FirstRespTime, first_step, end)?;
    }
    Ok((waited.min(Some(response)), Some(response)))
}

/// A number × 10^`power`. It saturates, because a product join's estimates have no bound.
#[inline]
fn estimate(row: &mut Row<'_>, column: Column, power: i32) -> Cell<u64> {
    Ok(row.number(column)?.map(|number| number.scaled(power).unwrap_or(u64::MAX)))
}

fn origin(row: &mut Row<'_>) -> Result<Arc<Origin>, Fault> {
    Ok(Arc::new(Origin {
        user: row.text(UserName)?,
        account: row.text(AcctString)?,
        profile: row.text(ProfileName)?,
        application: row.text(AppID)?,
        client_id: row.text(ClientID)?,
        client_address: row.text(ClientAddr)?,
        lsn: row.whole(LSN)?.unwrap_or(0),
    }))
}

fn statement(row: &mut Row<'_>) -> Cell<Arc<Statement>> {
    let object = |item: Arc<str>| {
        let (kind, name) = item.split_once(' ')?;
        Some(Object {
            kind: ObjectKind::ALL.into_iter().find(|known| known.as_str() == kind)?,
            name: name.into(),
        })
    };
    let objects = list(row.text(Objects)?).into_iter().map(object).collect::<Option<_>>();
    let statement = Statement {
        kind: row.text(StatementType)?,
        utility: row.text(UtilityName)?,
        objects: objects.ok_or_else(|| {
            row.fault(Objects, "is not a list such as `table sales.orders;view sales.open`")
        })?,
        joins: list(row.text(JoinTypes)?),
        full_scan: row.flag(FullScan)? == Some(true),
        table_percent: row.number(TablePercent)?.map(|percent| percent.to_float()),
    };
    Ok((statement != Statement::default()).then(|| Arc::new(statement)))
}

/// Items with semicolons between them, where a backslash takes the next letter as it is.
fn list(text: Option<Arc<str>>) -> Vec<Arc<str>> {
    let Some(text) = text else { return Vec::new() };
    let (mut items, mut item, mut letters) = (Vec::new(), String::new(), text.chars());
    while let Some(letter) = letters.next() {
        match letter {
            ';' => items.push(std::mem::take(&mut item).into()),
            '\\' => item.extend(letters.next()),
            _ => item.push(letter),
        }
    }
    items.push(item.into());
    items
}

/// The first workload, the last one and the rule.
fn names(row: &mut Row<'_>) -> Result<[Option<Arc<NameAndId>>; 3], Fault> {
    let mut named = |id, name, priority: Option<Column>, prefix: &str| -> Cell<Arc<NameAndId>> {
        let id = row.whole(id)?;
        let name = row
            .text(name)?
            .or_else(|| id.filter(|&id| id != 0).map(|id| format!("{prefix}-{id}").into()));
        let priority = priority.map(|column| row.text(column)).transpose()?.flatten();
        Ok(name.map(|name| Arc::new(NameAndId { id, name, priority })))
    };
    let first = named(WDID, WDName, Some(WDPriority), "WD")?;
    let last = named(FinalWDID, FinalWDName, Some(FinalWDPriority), "WD")?;
    let rule = named(TDWMRuleID, RuleName, None, "Rule")?;
    Ok([first, last, rule])
}

fn failure(row: &mut Row<'_>) -> Cell<Arc<Failure>> {
    let Some(code) = row.whole(ErrorCode)?.filter(|&code| code != 0) else { return Ok(None) };
    Ok(Some(Arc::new(Failure { code, text: row.text(ErrorText)?.unwrap_or_default() })))
}

#[inline]
fn outcome(row: &Row<'_>, record: &Record) -> Result<Outcome, Fault> {
    let words = Outcome::ALL.map(|outcome| (outcome.as_str(), outcome));
    if let Some(stated) =
        row.one_of(Column::Outcome, &words, "is not completed, rejected, aborted or unfinished")?
    {
        return Ok(stated);
    }
    let has = |column| row.header.columns.contains(column);
    let never_ran = has(FirstStepTime) && record.first_step.is_null()
        || record.active_amps == Some(0) && record.cpu.or_zero().is_zero();
    let aborted = row.flag(AbortFlag)? == Some(true);
    Ok(match record.error.as_ref().map(|error| error.code) {
        Some(REJECTED_BY_FILTER | REJECTED_BY_THROTTLE) if !record.warning_only => {
            Outcome::Rejected
        }
        _ if aborted => Outcome::Aborted,
        None | Some(REJECTED_BY_FILTER | REJECTED_BY_THROTTLE | EXCEPTION_NOTICE) => {
            if has(FirstRespTime) && record.response.is_null() {
                Outcome::Unfinished
            } else {
                Outcome::Completed
            }
        }
        Some(code) if never_ran && code != ABORTED_BY_RULE => Outcome::Rejected,
        Some(_) => Outcome::Aborted,
    })
}

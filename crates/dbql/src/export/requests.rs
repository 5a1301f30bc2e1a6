//! Reads `DBQLogTbl` and its views, Ampgate's own logs, and any log that a column map fits.

mod timeline;
mod units;

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use super::cell::{Cache, Cell, Id, Row};
use super::clock::HOUR;
use super::error::Fault;
use super::header::Header;
use super::note::Flaw;
use super::unique::id_for_text;
use crate::Column::{self, *};
use crate::codes::{ABORTED_BY_RULE, EXCEPTION_NOTICE, REJECTED_BY_FILTER, REJECTED_BY_THROTTLE};
use crate::record::{
    Failure, LoggedTimes, NameAndId, Object, Origin, Outcome, Record, Statement, is_offset,
};
use crate::{Columns, Interventions, Nullable};
use timeline::Timeline;
use units::UnitEvidence;

pub(super) const ORIGIN: [Column; 8] =
    [UserName, AcctString, ProfileName, AppID, ClientID, ClientAddr, LSN, Replica];
const STATEMENT: [Column; 6] =
    [StatementType, UtilityName, Objects, JoinTypes, FullScan, TablePercent];
const NAMES: [Column; 8] =
    [WDID, WDName, WDPriority, FinalWDID, FinalWDName, FinalWDPriority, TDWMRuleID, RuleName];
const INTERVENTIONS: Columns = enumset::enum_set!(
    DeferTime
        | DeferRuleID
        | DeferRuleName
        | FlexThrottle
        | MinRespHoldTime
        | CPUDecayLevel
        | IODecayLevel
);

#[derive(Default)]
pub(super) struct Requests {
    pub records: Vec<Record>,
    /// What is known of each record's row, under the record's index.
    pub infos: Vec<RowInfo>,
    pub units: UnitEvidence,
    /// Whether some id is text. This and the next field each save a pass over all records.
    pub has_text_id: bool,
    /// Whether some request took an hour or more.
    pub has_long_request: bool,
}

/// The facts about a record's row that the record does not keep.
#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RowInfo {
    /// The index of the file or the sheet, among those that have requests.
    pub table: u32,
    pub line: u64,
    /// The zone of `StartTime`, in minutes east of UTC.
    pub zone: Option<i16>,
    pub has_id: bool,
    pub has_tdwm_estimate: bool,
}

/// Returns whether a table with these columns was written by Ampgate.
pub(super) fn is_own(columns: Columns) -> bool {
    columns.contains(DelaySeconds)
}

impl Requests {
    pub(super) fn push(&mut self, row: &mut Row<'_>, cache: &mut Cache) -> Result<(), Fault> {
        let id = match row.number_or_text(QueryID)? {
            None if row.header.columns.contains(QueryID) && row.value(QueryID).is_none() => {
                Some(row.required(QueryID, Row::number_or_text)?)
            }
            id => id,
        };
        let has_id = id.is_some();
        let (query_id, text_id) = match id {
            Some(Id::Text(text)) => (id_for_text(&text), Some(text)),
            Some(Id::Number(number)) if row.field(TextID).is_empty() => (number, None),
            Some(Id::Number(number)) => (number, row.text(TextID)?),
            None => (0, row.text(TextID)?),
        };
        // A row that fails adds no evidence, so that skipping it is the same as deleting it.
        let mut units = UnitEvidence::default();
        let stated = stated_outcome(row, Column::Outcome)?;
        let [delay, workload_delay] = units.delays(row)?;
        let Timeline { start, first_step, response } = Timeline::read(row, delay, stated)?;
        let [workload, final_workload, rule] = cache.workloads.get(row, &NAMES, names)?;
        let ran = response.map(|end| end.saturating_sub(first_step.unwrap_or(delay.duration())));
        let (estimated_time, has_tdwm_estimate) = units.estimated_time(row, ran)?;
        let mut record = Record {
            query_id,
            text_id: text_id.map(|id| Arc::new(id.to_string())),
            session_id: row.id(SessionID)?.into(),
            origin: cache.origins.get(row, &ORIGIN, origin)?,
            query_band: cache.texts.get(row, &[QueryBand], |row| row.text(QueryBand))?,
            statement: cache.statements.get(row, &STATEMENT, statement)?,
            start: start.local,
            utc_offset: utc_offset(row)?,
            first_step: first_step.into(),
            response: response.into(),
            delay,
            workload_delay,
            awt_wait: row.duration(AwtWaitSeconds, 0)?.into(),
            lock_wait: row.duration(LockWaitSeconds, 0)?.or(row.duration(LockDelay, -2)?).into(),
            workload,
            final_workload,
            rule,
            environment_id: row.measured(OpEnvID, Row::whole)?.and_then(NonZeroU32::new),
            health_id: row.measured(SysConID, Row::whole)?.and_then(NonZeroU32::new),
            session_workload_id: row.measured(SessionWDID, Row::whole)?.and_then(NonZeroU32::new),
            estimated_time: estimated_time.into(),
            estimated_final_rows: estimated_rows(row, TDWMEstLastRows, EstResultRows)?.into(),
            estimated_step_rows: estimated_rows(row, TDWMEstMaxRows, EstMaxRowCount)?.into(),
            all_amp: row.flag(TDWMAllAmpFlag)?,
            cost: row.measured(Cost, Row::whole)?.unwrap_or(1),
            cpu: row.seconds_used(AMPCPUTime)?.into(),
            max_amp_cpu: row.seconds_used(MaxAMPCPUTime)?.into(),
            hot_amp: row.measured(MaxCPUAmpNumber, Row::whole)?,
            active_amps: row.whole(NumOfActiveAMPs)?,
            steps: row.whole(NumSteps)?,
            io_bytes: row.kibibytes(ReqPhysIOKB)?.into(),
            spool_bytes: row.spool()?.into(),
            tactical_cpu_exceptions: row.whole(TacticalCPUException)?.unwrap_or(0),
            tactical_io_exceptions: row.whole(TacticalIOException)?.unwrap_or(0),
            exception_value: row.whole(ExceptionValue)?.unwrap_or(0),
            throttle_bypassed: row.flag(ThrottleBypassed)? == Some(true),
            warning_only: row.flag(WarningOnly)? == Some(true),
            interventions: interventions(row)?,
            error: cache.failures.get(row, &[ErrorCode, ErrorText], failure)?,
            outcome: Outcome::Unfinished,
            logged: logged(row)?,
        };
        if !is_own(row.header.columns) {
            let cpu = [(AMPCPUTime, &mut record.cpu), (MaxAMPCPUTime, &mut record.max_amp_cpu)];
            drop_absurd(row, response, cpu, (ReqPhysIOKB, &mut record.io_bytes));
        }
        record.outcome = stated.map_or_else(|| inferred_outcome(row, &record), Ok)?;
        let room = first_step.or(response).map(|time| time + Duration::from_secs(1));
        let waited = delay.duration().max(workload_delay.duration());
        units.overlong_delays = usize::from(room.is_some_and(|room| waited > room));
        self.units.add(units);
        self.has_text_id |= record.text_id.is_some();
        self.has_long_request |= response >= Some(HOUR);
        let zone = record.utc_offset.or(start.zone);
        self.records.push(record);
        self.infos.push(RowInfo { table: 0, line: row.line, zone, has_id, has_tdwm_estimate });
        Ok(())
    }
}

/// Brings the origins and the bands of some `rows` near the core. A log may have so many of them
/// that each row would otherwise wait for memory several times, one after another.
pub(super) fn fetch_ahead(header: &Header, rows: &[Vec<&[u8]>], cache: &mut Cache) {
    cache.origins.fetch(header, rows, &ORIGIN, Arc::strong_count);
    cache
        .texts
        .fetch(header, rows, &[QueryBand], |band| band.as_ref().map_or(0, Arc::strong_count));
}

#[inline]
fn utc_offset(row: &Row<'_>) -> Cell<i16> {
    let Some(value) = row.value(UtcOffsetMinutes) else { return Ok(None) };
    let minutes = str::from_utf8(value).ok().and_then(|text| text.parse().ok());
    let problem = "is not a number of minutes from -1559 to 1559";
    minutes.filter(is_offset).map(Some).ok_or_else(|| row.fault(UtcOffsetMinutes, problem))
}

#[inline]
fn interventions(row: &mut Row<'_>) -> Cell<Box<Interventions>> {
    if row.header.columns.is_disjoint(INTERVENTIONS) {
        return Ok(None);
    }
    let found = Interventions {
        defer: row.duration(DeferTime, 0)?.unwrap_or_default(),
        defer_rule: named(row, DeferRuleID, DeferRuleName, None, "Rule")?,
        flex_released: row.flag(FlexThrottle)? == Some(true),
        response_hold: row.duration(MinRespHoldTime, 0)?.unwrap_or_default(),
        cpu_decay_level: row.measured(CPUDecayLevel, Row::whole)?.unwrap_or(0),
        io_decay_level: row.measured(IODecayLevel, Row::whole)?.unwrap_or(0),
    };
    Ok(found.boxed())
}

/// Reads what the real log showed, from a replay's own log.
#[inline]
fn logged(row: &mut Row<'_>) -> Cell<Box<LoggedTimes>> {
    let Some(start) = row.moment(LoggedStartTime)? else { return Ok(None) };
    let times = Timeline::from_stamps(row, start, [LoggedFirstStepTime, LoggedFirstRespTime])?;
    Ok(Some(Box::new(LoggedTimes {
        start: start.local,
        first_step: times.first_step.into(),
        response: times.response.into(),
        delay: units::delay(row, LoggedDelaySeconds, LoggedDelayTime)?,
        outcome: row.required(LoggedOutcome, |row, column| stated_outcome(row, column))?,
        response_hold: row.duration(LoggedMinRespHoldTime, 0)?.unwrap_or_default(),
        put_off: row.duration(PutOffSeconds, 0)?.unwrap_or_default(),
    })))
}

/// Makes NULL of CPU or I/O that is more than any system could do in the time that it took.
#[inline]
pub(super) fn drop_absurd(
    row: &mut Row<'_>,
    took: Option<Duration>,
    cpu: [(Column, &mut Nullable<Duration>); 2],
    (io_column, io): (Column, &mut Nullable<u64>),
) {
    const MOST_CORES: u64 = 1_000_000;
    const MOST_BYTES_PER_SECOND: u64 = 1 << 40;
    // Where the time is not known, an hour leaves room for all that is real.
    let seconds = took.map_or(3600, |took| took.as_secs() + 1);
    for (column, time) in cpu {
        if time.units() > Some(seconds.saturating_mul(MOST_CORES * 1_000_000_000)) {
            *time = row.lose::<Duration>(column, Flaw::Absurd).into();
        }
    }
    if io.or_zero() > seconds.saturating_mul(MOST_BYTES_PER_SECOND) {
        *io = row.lose::<u64>(io_column, Flaw::Absurd).into();
    }
}

/// Reads an estimate of rows. It saturates, because a product join's estimates have no bound.
#[inline]
fn estimated_rows(row: &mut Row<'_>, column: Column, stand_in: Column) -> Cell<u64> {
    let rows = row.number(column)?.or(row.number(stand_in)?);
    Ok(rows.map(|number| number.scaled(0).unwrap_or(u64::MAX)))
}

pub(super) fn origin(row: &mut Row<'_>) -> Result<Arc<Origin>, Fault> {
    Ok(Arc::new(Origin {
        user: row.text(UserName)?,
        account: row.text(AcctString)?,
        profile: row.text(ProfileName)?,
        application: row.text(AppID)?,
        client_id: row.text(ClientID)?,
        client_address: row.text(ClientAddr)?,
        lsn: row.whole(LSN)?.unwrap_or(0),
        replica: row.text(Replica)?,
    }))
}

fn statement(row: &mut Row<'_>) -> Cell<Arc<Statement>> {
    let object = |item: Arc<str>| {
        let (kind, name) = item.split_once(' ')?;
        Some(Object { kind: kind.parse().ok()?, name: name.into() })
    };
    let objects = list(row.text(Objects)?).into_iter().map(object).collect::<Option<_>>();
    let problem = "is not a list such as `table sales.orders;view sales.open`";
    let statement = Statement {
        kind: row.text(StatementType)?,
        utility: row.text(UtilityName)?,
        objects: objects.ok_or_else(|| row.fault(Objects, problem))?,
        joins: list(row.text(JoinTypes)?),
        full_scan: row.flag(FullScan)? == Some(true),
        table_percent: row.number(TablePercent)?.map(|percent| percent.to_float()),
    };
    Ok((statement != Statement::default()).then(|| Arc::new(statement)))
}

/// Splits a list at its semicolons. A backslash escapes the character after it.
fn list(text: Option<Arc<str>>) -> Vec<Arc<str>> {
    let Some(text) = text else { return Vec::new() };
    let mut items = Vec::new();
    let mut item = String::new();
    let mut letters = text.chars();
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

/// Reads the first workload, the final workload and the rule.
fn names(row: &mut Row<'_>) -> Result<[Option<Arc<NameAndId>>; 3], Fault> {
    let first = named(row, WDID, WDName, Some(WDPriority), "WD")?;
    let mut last = named(row, FinalWDID, FinalWDName, Some(FinalWDPriority), "WD")?;
    if units::lacks_final_names(row.header.columns) && row.header.late.is_empty() {
        let own = first.as_ref().filter(|first| last.as_ref().is_some_and(|it| it.id == first.id));
        last = own.cloned().or(last);
    }
    let rule = named(row, TDWMRuleID, RuleName, None, "Rule")?;
    Ok([first, last, rule])
}

/// Reads a workload or a rule. One that has only a number is named by `prefix` and that number.
fn named(
    row: &mut Row<'_>,
    id: Column,
    name: Column,
    priority: Option<Column>,
    prefix: &str,
) -> Cell<Arc<NameAndId>> {
    let id = row.whole(id)?;
    let from_id = || id.filter(|&id| id != 0).map(|id| format!("{prefix}-{id}").into());
    let name = row.text(name)?.or_else(from_id);
    let priority = priority.map(|column| row.text(column)).transpose()?.flatten();
    Ok(name.map(|name| Arc::new(NameAndId { id, name, priority })))
}

fn failure(row: &mut Row<'_>) -> Cell<Arc<Failure>> {
    let Some(code) = row.whole(ErrorCode)?.filter(|&code| code != 0) else { return Ok(None) };
    Ok(Some(Arc::new(Failure { code, text: row.text(ErrorText)?.unwrap_or_default() })))
}

#[inline]
fn stated_outcome(row: &Row<'_>, column: Column) -> Cell<Outcome> {
    if row.field(column).is_empty() {
        return Ok(None);
    }
    let theirs = row.header.mapping().map_or(&[][..], |mapping| &mapping.map.outcomes);
    if column == Column::Outcome && !theirs.is_empty() {
        return row.one_of(column, theirs, "is none of the outcomes that the column map lists");
    }
    let words: [(&str, _); 4] = Outcome::ALL.map(|outcome| (outcome.into(), outcome));
    row.one_of(column, &words, "is not completed, rejected, aborted or unfinished")
}

/// Infers the outcome from the error code, for a row that states none.
#[inline]
fn inferred_outcome(row: &Row<'_>, record: &Record) -> Result<Outcome, Fault> {
    let has = |column| row.header.columns.contains(column);
    let never_ran =
        has(FirstStepTime) && record.first_step.is_null() && row.value(FirstStepTime).is_none()
            || record.active_amps == Some(0) && record.cpu.or_zero().is_zero();
    let aborted = row.flag(AbortFlag)? == Some(true);
    let has_no_end = has(FirstRespTime) && record.response.is_null();
    let code = record.error.as_ref().map(|error| error.code);
    let is_refusal = matches!(code, Some(REJECTED_BY_FILTER | REJECTED_BY_THROTTLE));
    let went_on = is_refusal || matches!(code, None | Some(EXCEPTION_NOTICE));
    Ok(match code {
        _ if is_refusal && !record.warning_only => Outcome::Rejected,
        _ if aborted => Outcome::Aborted,
        _ if went_on && has_no_end => Outcome::Unfinished,
        _ if went_on => Outcome::Completed,
        Some(code) if never_ran && code != ABORTED_BY_RULE => Outcome::Rejected,
        _ => Outcome::Aborted,
    })
}

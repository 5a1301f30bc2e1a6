//! What a record has in each column.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use jiff::civil::DateTime;

use crate::nullable::saturating_nanos;
use crate::{Column, Delay, NameAndId, Record};

/// One value, in the unit of its column.
pub(super) enum Cell<'a> {
    Null,
    Id(u64),
    /// `units` ÷ 10^`places`.
    Decimal {
        units: u64,
        places: u8,
    },
    Float(f64),
    Time(DateTime),
    Flag(bool),
    Text(Cow<'a, str>),
}

impl<'a> Cell<'a> {
    #[inline]
    pub(super) fn of(record: &'a Record, column: Column) -> Self {
        use Column::*;
        let (origin, statement) = (&*record.origin, record.statement.as_deref());
        let id = |named: &Option<Arc<NameAndId>>| count(named.as_ref()?.id);
        let name = |named: &'a Option<Arc<NameAndId>>| {
            Some(Self::Text(Cow::Borrowed(&named.as_ref()?.name)))
        };
        let priority = |named: &'a Option<Arc<NameAndId>>| text(&named.as_ref()?.priority);
        let cell = match column {
            QueryID => Some(Self::Id(record.query_id)),
            SessionID => count(record.session_id.get()),
            UserName => text(&origin.user),
            StartTime => Some(Self::Time(record.start)),
            FirstStepTime => record.first_step_time().map(Self::Time),
            FirstRespTime => record.first_response_time().map(Self::Time),
            DelayTime => count(record.delay.delay_time()),
            WDDelayTime => count(record.workload_delay.delay_time()),
            WDID => id(&record.workload),
            WDName => name(&record.workload),
            FinalWDID => id(&record.final_workload),
            FinalWDName => name(&record.final_workload),
            TDWMRuleID => id(&record.rule),
            TDWMEstTotalTime => {
                record.estimated_time.units().map(|units| Self::Decimal { units, places: 6 })
            }
            AMPCPUTime => record.cpu.get().map(seconds),
            MaxAMPCPUTime => record.max_amp_cpu.get().map(seconds),
            NumOfActiveAMPs => count(record.active_amps),
            TacticalCPUException => nonzero(record.tactical_cpu_exceptions),
            TacticalIOException => nonzero(record.tactical_io_exceptions),
            ExceptionValue => nonzero(record.exception_value),
            ThrottleBypassed => flag(record.throttle_bypassed),
            WarningOnly => flag(record.warning_only),
            ErrorCode => count(record.error.as_ref().map(|error| error.code)),
            ErrorText => record.error.as_ref().map(|error| Self::Text(Cow::Borrowed(&error.text))),
            AcctString => text(&origin.account),
            ProfileName => text(&origin.profile),
            AppID => text(&origin.application),
            ClientID => text(&origin.client_id),
            ClientAddr => text(&origin.client_address),
            LSN => nonzero(origin.lsn),
            QueryBand => text(&record.query_band),
            StatementType => statement.and_then(|statement| text(&statement.kind)),
            UtilityName => statement.and_then(|statement| text(&statement.utility)),
            NumSteps => count(record.steps),
            ReqPhysIOKB => record.io_bytes.get().map(kibibytes),
            SpoolUsage => count(record.spool_bytes.get()),
            TDWMEstLastRows => count(record.estimated_final_rows.get()),
            TDWMEstMaxRows => count(record.estimated_step_rows.get()),
            TDWMAllAmpFlag => record.all_amp.map(Self::Flag),
            DelaySeconds => exact(record.delay),
            WDDelaySeconds => exact(record.workload_delay),
            AwtWaitSeconds => Some(seconds(record.awt_wait.or_zero())),
            LockWaitSeconds => Some(seconds(record.lock_wait.or_zero())),
            Outcome => Some(Self::Text(record.outcome.as_str().into())),
            WDPriority => priority(&record.workload),
            FinalWDPriority => priority(&record.final_workload),
            RuleName => name(&record.rule),
            Objects => statement.and_then(|statement| {
                list(
                    statement
                        .objects
                        .iter()
                        .map(|object| format!("{} {}", object.kind.as_str(), object.name)),
                )
            }),
            JoinTypes => statement.and_then(|statement| list(statement.joins.iter())),
            FullScan => statement.and_then(|statement| flag(statement.full_scan)),
            TablePercent => {
                statement.and_then(|statement| statement.table_percent).map(Self::Float)
            }
            _ => None,
        };
        cell.unwrap_or(Self::Null)
    }
}

fn count(value: Option<impl Into<u64>>) -> Option<Cell<'static>> {
    value.map(|value| Cell::Decimal { units: value.into(), places: 0 })
}

fn nonzero(value: u32) -> Option<Cell<'static>> {
    count((value != 0).then_some(value))
}

fn flag(set: bool) -> Option<Cell<'static>> {
    set.then_some(Cell::Flag(true))
}

fn text(value: &Option<Arc<str>>) -> Option<Cell<'_>> {
    value.as_deref().map(|value| Cell::Text(value.into()))
}

fn seconds(time: Duration) -> Cell<'static> {
    Cell::Decimal { units: saturating_nanos(time), places: 9 }
}

/// NULL where a log gave only whole seconds.
fn exact(delay: Delay) -> Option<Cell<'static>> {
    (!delay.is_cut()).then(|| seconds(delay.duration()))
}

/// Four places are enough to get the same bytes back.
fn kibibytes(bytes: u64) -> Cell<'static> {
    match u64::try_from((u128::from(bytes) * 10_000 + 512) / 1024) {
        Ok(units) => Cell::Decimal { units, places: 4 },
        Err(_) => Cell::Decimal { units: bytes / 1024, places: 0 },
    }
}

/// Items with semicolons between them. A backslash goes before an item's own semicolon or backslash.
fn list(items: impl Iterator<Item = impl AsRef<str>>) -> Option<Cell<'static>> {
    let mut joined = String::new();
    for item in items {
        joined.extend((!joined.is_empty()).then_some(';'));
        for letter in item.as_ref().chars() {
            joined.extend(matches!(letter, ';' | '\\').then_some('\\'));
            joined.push(letter);
        }
    }
    (!joined.is_empty()).then(|| Cell::Text(joined.into()))
}

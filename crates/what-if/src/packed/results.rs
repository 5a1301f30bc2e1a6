//! How a simulation's records and claims on slots are packed.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{
    Delay, Failure, Interventions, LoggedTimes, NameAndId, Nullable, Origin, Outcome, Record,
    Statement,
};
use ampgate_sim_driver::Arrival;
use ampgate_sim_driver::run::SlotUse;
use jiff::civil::{DateTime, datetime};

use super::fields::{pack_as, pack_cases, pack_shared};
use super::{Pack, Packer, Unpacker, pack_fields};

pack_shared!(Origin, Statement, NameAndId, Failure);
pack_cases!(Outcome { 0 => Completed, 1 => Rejected, 2 => Aborted, 3 => Unfinished });
pack_as!(Nullable<u64> => u64, zero_for_null, null_for_zero);
pack_as!(Nullable<Duration> => u64, zero_for_null, null_for_zero);

fn zero_for_null<T>(value: &Nullable<T>) -> u64 {
    value.units().map_or(0, |units| units + 1)
}

fn null_for_zero<T>(number: u64) -> Nullable<T> {
    Nullable::from_units(number.checked_sub(1))
}

pack_as!(Delay => Option<(Duration, bool)>,
    |delay| delay.waited().then(|| (delay.duration(), delay.is_cut())),
    |waited| match waited {
        None => Self::NONE,
        Some((time, false)) => Self::logged(time),
        Some((time, true)) => Self::whole_seconds(time.as_secs()),
    }
);

pack_as!(DateTime => (i16, u32, u32),
    |it| {
        let parts = [it.month(), it.day(), it.hour(), it.minute(), it.second()];
        let in_year = parts.into_iter().fold(0, |bits, part| bits << 6 | part as u32);
        (it.year(), in_year, it.subsec_nanosecond() as u32)
    },
    |(year, in_year, nanos)| {
        let part = |place: u32| (in_year >> (6 * place) & 63) as i8;
        datetime(year, part(4), part(3), part(2), part(1), part(0), nanos as i32)
    }
);

pack_fields!(Record {
    query_id,
    text_id,
    session_id,
    origin,
    query_band,
    statement,
    start,
    utc_offset,
    first_step,
    response,
    delay,
    workload_delay,
    awt_wait,
    lock_wait,
    workload,
    final_workload,
    rule,
    environment_id,
    health_id,
    session_workload_id,
    estimated_time,
    estimated_final_rows,
    estimated_step_rows,
    all_amp,
    cost,
    cpu,
    max_amp_cpu,
    hot_amp,
    active_amps,
    steps,
    io_bytes,
    spool_bytes,
    tactical_cpu_exceptions,
    tactical_io_exceptions,
    exception_value,
    throttle_bypassed,
    warning_only,
    interventions,
    error,
    outcome,
    logged
});
pack_fields!(Interventions {
    defer,
    defer_rule,
    flex_released,
    response_hold,
    cpu_decay_level,
    io_decay_level
});
pack_fields!(LoggedTimes { start, first_step, response, delay, outcome, response_hold, put_off });
pack_fields!(Arrival { index, scheduled, put_off, follows });
pack_fields!(SlotUse { request, rule, key, replica, weight, from, granted, until });

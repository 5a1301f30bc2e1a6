//! Procedure calls, whose rows span the rows of their statements.

use ampgate_classify::Statement;
use ampgate_dbql::Record;
use ampgate_sim_driver::model::Counted;

use super::ties::{ROUNDING, Unit, tie_parts};
use crate::packed::{Packed, PackedRequests};
use crate::replay::demand;
use crate::replay::row::Row;

/// A call, which runs its statements in turn and ends with the last.
pub(super) struct Call {
    unit: Unit,
    /// Its own statements, among which may be other calls.
    statements: Vec<Unit>,
}

impl Call {
    /// Takes the statements of calls out of one session's units, and returns those calls.
    pub(super) fn take_from(units: &mut Vec<Unit>) -> Vec<Self> {
        let is_call = |unit: &Unit| unit.first == unit.last && unit.may_call;
        if !units.iter().any(is_call) {
            return Vec::new();
        }
        // A call and its first statement can have the same timestamp.
        units.sort_by_key(|unit| (unit.at, !is_call(unit)));
        let mut calls = Vec::new();
        let mut open: Vec<Self> = Vec::new();
        units.retain(|unit| {
            let spans = |call: &Unit| {
                (unit.at < call.end || unit.end == call.end && !is_call(unit))
                    && unit.end <= call.end.saturating_add(ROUNDING)
            };
            while let Some(ended) = open.pop_if(|call| !spans(&call.unit)) {
                calls.push(ended);
            }
            let caller = open.last_mut().map(|call| call.statements.push(*unit));
            if is_call(unit) {
                open.push(Self { unit: *unit, statements: Vec::new() });
            }
            caller.is_none()
        });
        calls.append(&mut open);
        calls.retain(|call| !call.statements.is_empty());
        calls
    }

    /// Makes the statements parts of the call, and leaves the call only the time after the last.
    pub(super) fn tie(&self, requests: &mut PackedRequests, rows: &Packed<Row>) {
        let call = self.unit.first as usize;
        tie_parts(call, false, &self.statements, requests, rows);
        let last_end = self.statements.iter().map(|it| it.end).max().unwrap_or(self.unit.end);
        let row = rows.get(call);
        let tail = row.timing.response.get().map(|_| row.end().saturating_sub(last_end));
        requests.change_job(call, |job| {
            job.counted = Counted::ByProcedure;
            job.stages = demand::fixed(tail.unwrap_or_default(), false);
        });
    }
}

/// Whether a row is a `CALL`. Where the log gives no type, any row that used no CPU may be one.
pub(in crate::replay) fn may_call(record: &Record) -> bool {
    match record.statement.as_ref().and_then(|statement| statement.kind.as_deref()) {
        Some(kind) => Statement::from_log(kind) == Statement::Call,
        None => record.cpu.get().is_some_and(|cpu| cpu.is_zero()) && record.run_start().is_some(),
    }
}

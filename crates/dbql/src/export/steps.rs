//! Reads `DBQLStepTbl`, which has a row for each step of a request.

use std::sync::Arc;
use std::time::Duration;

use super::cache::Cache;
use super::cell::Row;
use super::error::Fault;
use super::header::Kind;
use super::note::{Note, add_count};
use crate::Column::*;
use crate::{Nullable, Record};

/// One step of a request, as it ran.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// `QueryID`.
    pub query_id: u64,
    /// `StepLev1Num`: the step's number in the plan.
    pub number: u32,
    /// `StepLev2Num`: its number among the steps that ran in parallel, or 0 if it ran alone.
    pub parallel: u32,
    /// `StepName`, such as `RET` or `JIN`.
    pub name: Option<Arc<str>>,
    /// `CPUTime`: the CPU time summed over all AMPs.
    pub cpu: Nullable<Duration>,
    /// `MaxAmpCPUTime`: the CPU time on the busiest AMP.
    pub max_amp_cpu: Nullable<Duration>,
    /// `NumOfActiveAMPs`.
    pub active_amps: Option<u32>,
    /// `PhysIOKB`, here in bytes.
    pub io_bytes: Nullable<u64>,
    /// `SpoolUsage`.
    pub spool_bytes: Nullable<u64>,
    /// The time from `StepStartTime` to `StepStopTime`.
    pub elapsed: Nullable<Duration>,
}

impl Step {
    pub(super) fn read(row: &mut Row<'_>, cache: &mut Cache) -> Result<Self, Fault> {
        let times = row.moment(StepStartTime)?.zip(row.moment(StepStopTime)?);
        let elapsed = times.map(|(start, stop)| row.elapsed(StepStopTime, start..stop));
        Ok(Self {
            query_id: row.required(QueryID, Row::id)?,
            number: row.required(StepLev1Num, Row::whole)?,
            parallel: row.whole(StepLev2Num)?.unwrap_or(0),
            name: cache.texts.get(row, &[StepName], |row| row.text(StepName))?,
            cpu: row.duration(CPUTime, 0)?.into(),
            max_amp_cpu: row.duration(MaxAMPCPUTime, 0)?.into(),
            active_amps: row.whole(NumOfActiveAMPs)?,
            io_bytes: row.kibibytes(PhysIOKB)?.into(),
            spool_bytes: row.whole::<u64>(SpoolUsage)?.into(),
            elapsed: elapsed.transpose()?.into(),
        })
    }
}

/// The steps of a log's requests, in order of `QueryID`.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Steps(Vec<Step>);

impl Steps {
    /// Sorts the steps, and drops the repeated ones and those that belong to none of the `records`.
    pub(super) fn new(mut steps: Vec<Step>, records: &[Record], notes: &mut Vec<Note>) -> Self {
        if steps.is_empty() {
            return Self::default();
        }
        steps.sort_by_key(|step| (step.query_id, step.number, step.parallel));
        let read = steps.len();
        steps.dedup();
        let distinct = steps.len();
        let ids: foldhash::HashSet<u64> = records.iter().map(|record| record.query_id).collect();
        steps.retain(|step| ids.contains(&step.query_id));
        add_count(notes, read - distinct, |rows| Note::Repeated(Kind::Steps, rows));
        add_count(notes, distinct - steps.len(), |rows| Note::Unmatched(Kind::Steps, rows));
        Self(steps)
    }

    /// Returns the steps of a request in the order of its plan, or none if the export has none.
    pub fn of(&self, query_id: u64) -> &[Step] {
        let from = &self.0[self.0.partition_point(|step| step.query_id < query_id)..];
        &from[..from.iter().take_while(|step| step.query_id == query_id).count()]
    }
}

impl std::ops::Deref for Steps {
    type Target = [Step];

    fn deref(&self) -> &[Step] {
        &self.0
    }
}

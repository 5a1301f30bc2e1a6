//! Rows of `DBQLStepTbl`.

use std::sync::Arc;
use std::time::Duration;

use super::{Rows, ValueCache};
use crate::Column::*;
use crate::export::cell::Row;
use crate::export::error::Fault;
use crate::{Nullable, Record};

/// One step of a request, as it ran.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Step {
    /// `QueryID`.
    pub query_id: u64,
    /// `StepLev1Num`: its place in the plan.
    pub number: u32,
    /// `StepLev2Num`: its place among the parallel steps of that number, or 0 if it ran alone.
    pub parallel: u32,
    /// `StepName`, such as `RET` or `JIN`.
    pub name: Option<Arc<str>>,
    /// `CPUTime`: CPU over all AMPs.
    pub cpu: Nullable<Duration>,
    /// `MaxAmpCPUTime`.
    pub max_amp_cpu: Nullable<Duration>,
    /// `NumOfActiveAMPs`.
    pub active_amps: Option<u32>,
    /// `PhysIOKB`, here in bytes.
    pub io_bytes: Nullable<u64>,
    /// `SpoolUsage`.
    pub spool_bytes: Nullable<u64>,
    /// From `StepStartTime` to `StepStopTime`.
    pub elapsed: Nullable<Duration>,
}

/// The steps of a log's requests.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Steps(Vec<Step>);

impl Steps {
    /// A request's steps in the order of its plan: none if the export has none for it.
    pub fn of(&self, query_id: u64) -> &[Step] {
        let from = &self.0[self.0.partition_point(|step| step.query_id < query_id)..];
        &from[..from.iter().take_while(|step| step.query_id == query_id).count()]
    }

    /// How many steps there are in all.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether there are no steps at all.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sorts the steps, and drops those that two files both have and those of no request in the log.
    pub(in crate::export) fn keep_for(&mut self, records: &[Record], notes: &mut Vec<String>) {
        if self.is_empty() {
            return;
        }
        self.0.sort_by_key(|step| (step.query_id, step.number, step.parallel));
        let read = self.len();
        self.0.dedup();
        let distinct = self.len();
        let ids: foldhash::HashSet<u64> = records.iter().map(|record| record.query_id).collect();
        self.0.retain(|step| ids.contains(&step.query_id));
        notes.extend((distinct < read).then(|| {
            format!("Step rows that repeat another, and count once: {}.", read - distinct)
        }));
        let strays = distinct - self.len();
        notes.extend((strays > 0).then(|| {
            format!("Step rows whose QueryID is not in the query log, left out: {strays}.")
        }));
    }
}

impl Rows for Steps {
    type Cache = ValueCache<Option<Arc<str>>>;

    fn push(&mut self, row: &mut Row<'_>, names: &mut Self::Cache) -> Result<(), Fault> {
        let times = row.moment(StepStartTime)?.zip(row.moment(StepStopTime)?);
        self.0.push(Step {
            query_id: row.required(QueryID, Row::id)?,
            number: row.required(StepLev1Num, Row::whole)?,
            parallel: row.whole(StepLev2Num)?.unwrap_or(0),
            name: names.get(row, &[StepName], |row| row.text(StepName))?,
            cpu: row.duration(CPUTime, 0)?.into(),
            max_amp_cpu: row.duration(MaxAMPCPUTime, 0)?.into(),
            active_amps: row.whole(NumOfActiveAMPs)?,
            io_bytes: row.kibibytes(PhysIOKB)?.into(),
            spool_bytes: row.whole::<u64>(SpoolUsage)?.into(),
            elapsed: times
                .map(|(start, stop)| row.elapsed(StepStopTime, start, stop))
                .transpose()?
                .into(),
        });
        Ok(())
    }

    fn append(&mut self, other: &mut Self) -> Result<(), super::OutOfMemory> {
        super::append(&mut self.0, &mut other.0)
    }

    fn count(&self) -> usize {
        self.0.len()
    }
}

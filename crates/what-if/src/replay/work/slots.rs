//! Which of a log's rows held a throttle's slot.

use std::time::Duration;

use ampgate_dbql::export::{Log, Note};
use ampgate_dbql::{Column, Outcome, Record};
use ampgate_sim_driver::model::Counted;
use foldhash::HashMap;

use super::load_jobs::LoadJob;
use crate::summary::time_between;

/// Tells from a row alone whether throttles count it.
#[derive(Debug, Clone, Copy)]
pub(in crate::replay) struct SlotRules {
    /// Whether the log is Teradata's. Ampgate and other databases count every request.
    is_dbql: bool,
    /// Whether some row used an AMP, so that a zero in `NumOfActiveAMPs` means something.
    counts_amps: bool,
}

impl SlotRules {
    pub(in crate::replay) fn new(log: &Log) -> Self {
        let is_foreign = |note: &Note| matches!(note, Note::Recognized(_));
        Self {
            is_dbql: !log.is_own() && !log.notes.iter().any(is_foreign),
            counts_amps: log.columns.contains(Column::NumOfActiveAMPs)
                && log.records.iter().any(|record| record.active_amps > Some(0)),
        }
    }

    pub(in crate::replay) fn counted(self, record: &Record) -> Counted {
        if !self.is_dbql {
            return Counted::Everywhere;
        }
        let kind = record.statement.as_ref().and_then(|statement| statement.kind.as_deref());
        // Each verb that matters has four letters.
        let verb = kind.and_then(|kind| kind.trim_start().split_at_checked(4));
        let verb = verb.filter(|(_, rest)| rest.chars().next().is_none_or(char::is_whitespace));
        let is = |word: &str| verb.is_some_and(|(verb, _)| verb.eq_ignore_ascii_case(word));
        let used_no_amp = self.counts_amps
            && record.outcome == Outcome::Completed
            && record.active_amps == Some(0)
            && record.cpu.or_zero().is_zero();
        if is("call") {
            Counted::ByProcedure
        } else if (used_no_amp || is("help") || is("show")) && !record.was_queued() {
            Counted::Nowhere
        } else {
            Counted::Everywhere
        }
    }
}

/// The rows that held a slot of a throttle on all requests. A load job's slot is held by one row.
pub(crate) struct SlotHolders {
    rules: SlotRules,
    /// For each row of a load job, by `QueryID`: the time to the job's end if it holds the slot.
    in_jobs: HashMap<u64, Option<Option<Duration>>>,
}

impl SlotHolders {
    pub(crate) fn new(log: &Log) -> Self {
        let mut in_jobs = HashMap::default();
        for job in LoadJob::all(log) {
            let records = job.rows.iter().map(|&row| &log.records[row]);
            in_jobs.extend(records.clone().map(|record| (record.query_id, None)));
            let ends: Option<Vec<_>> = records.map(Record::first_response_time).collect();
            let head = &log.records[job.head()];
            let end = ends.and_then(|ends| ends.into_iter().max());
            in_jobs.insert(head.query_id, Some(end.map(|end| time_between(head.start, end))));
        }
        Self { rules: SlotRules::new(log), in_jobs }
    }

    /// Returns `None` for a row that takes no slot. For any other, returns how long after its
    /// arrival it gave its slot back, which is `None` if the log ended first.
    pub(crate) fn held_for(&self, record: &Record) -> Option<Option<Duration>> {
        self.in_jobs.get(&record.query_id).copied().unwrap_or_else(|| {
            let counted = self.rules.counted(record);
            (counted == Counted::Everywhere).then(|| record.response.get())
        })
    }
}

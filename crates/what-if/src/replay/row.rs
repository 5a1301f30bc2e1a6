//! What a replay remembers of a logged request.

use std::num::NonZeroU32;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Failure, Nullable, Record};

use super::work::may_call;
use crate::packed::pack_fields;
use crate::summary::Timing;

#[derive(Debug, Clone)]
pub(super) struct Row {
    /// The request's arrival, counted from the start of the run.
    pub at: Duration,
    /// The request's times. It has a `first_step` exactly if it ran.
    pub timing: Timing,
    /// The part of the time before its first step that is taken to be parsing.
    pub parse: Duration,
    /// The indexes of the logged workloads in which the request started and ended.
    pub workloads: Option<[u16; 2]>,
    /// These go back into the request's predicted record.
    pub session: Nullable<u64>,
    pub lsn: u32,
    pub health_id: Option<NonZeroU32>,
    /// The error of a request that did not complete.
    pub failure: Option<Arc<Failure>>,
    /// Whether the request may be a `CALL`.
    pub may_call: bool,
}

/// The text that a predicted record has from the log alone.
#[derive(Debug, Clone, Default, PartialEq)]
pub(super) struct Labels {
    /// The request's id in a log of another database.
    pub text_id: Option<Arc<String>>,
    /// Its query band, if it is simulated with fewer pairs.
    pub whole_band: Option<Arc<str>>,
}

pack_fields!(Row { at, timing, parse, workloads, session, lsn, health_id, failure, may_call });
pack_fields!(Labels { text_id, whole_band });

impl Row {
    pub(super) fn new(
        record: &Record,
        at: Duration,
        parse: Duration,
        workloads: Option<[u16; 2]>,
        failure: Option<Arc<Failure>>,
    ) -> Self {
        let timing = Timing { first_step: record.run_start().into(), ..Timing::new(record) };
        let Record { session_id: session, health_id, .. } = *record;
        let (lsn, may_call) = (record.origin.lsn, may_call(record));
        Self { at, timing, parse, workloads, session, lsn, health_id, failure, may_call }
    }

    pub(super) fn run_time(&self) -> Option<Duration> {
        Some(self.timing.response.get()?.saturating_sub(self.timing.first_step.get()?))
    }

    /// Returns when the request began to run. If it never did, that is when it ended.
    pub(super) fn started(&self) -> Duration {
        self.timing.first_step.get().map_or(self.end(), |first_step| self.at + first_step)
    }

    /// Returns when the request ended and gave back its slots, or `Duration::MAX` if it never did.
    pub(super) fn end(&self) -> Duration {
        self.timing.response.get().map_or(Duration::MAX, |response| self.at + response)
    }

    /// Returns when the client got its answer, which is after any hold.
    pub(super) fn answered(&self) -> Duration {
        self.end().saturating_add(self.timing.response_hold.or_zero())
    }

    /// Returns the part of its run time in which the request waited for locks.
    pub(super) fn lock_wait(&self) -> Duration {
        self.timing.lock_wait.or_zero().min(self.run_time().unwrap_or_default())
    }

    /// Returns when the request was at work, which is after any wait for its locks.
    pub(super) fn running(&self) -> Option<Range<Duration>> {
        Some(self.at + self.timing.first_step.get()? + self.lock_wait()..self.end())
    }
}

//! Reports progress, and enforces the limits that only show while a run goes on.

use super::Dispatcher;
use crate::model::{MAX_INTERVALS, MAX_REQUESTS, MAX_TIME};
use crate::observer::Progress;
use crate::{SimError, memory};

const PASSES_BETWEEN_REPORTS: u64 = 1 << 8;
const ARRIVALS_BETWEEN_CHECKS: usize = 1 << 13;
const TICKS_BETWEEN_CHECKS: u64 = 1 << 16;

/// This leaves room for the tables of waiting requests to double.
const SPARE_BYTES_PER_ACTIVE_REQUEST: usize = 1536;

impl Dispatcher<'_> {
    #[inline]
    pub(super) fn count_pass(&mut self) -> Result<(), SimError> {
        self.passes += 1;
        let is_due = self.passes % PASSES_BETWEEN_REPORTS == 1;
        if is_due { self.report_progress() } else { Ok(()) }
    }

    #[cold]
    pub(super) fn report_progress(&mut self) -> Result<(), SimError> {
        let arrived = self.arrived as u64;
        let ended = arrived - self.active.len() as u64;
        let flow = (self.output.progress)(Progress { now: self.now.into(), arrived, ended });
        flow.continue_value().ok_or(SimError::Cancelled)
    }

    #[cold]
    fn has_spare_memory(&self) -> bool {
        let of_active = self.active.len() * SPARE_BYTES_PER_ACTIVE_REQUEST;
        memory::has_memory(of_active + self.output.spare_bytes(self.arrived))
    }

    /// Checks that the run can take one more request.
    #[inline]
    pub(super) fn check_room(&mut self) -> Result<(), SimError> {
        let arrived = self.arrived;
        if arrived as u64 == MAX_REQUESTS {
            Err(SimError::TooManyRequests)
        } else if arrived.is_multiple_of(ARRIVALS_BETWEEN_CHECKS) && !self.has_spare_memory() {
            Err(SimError::OutOfMemory { requests: arrived as u64 })
        } else if arrived as u64 == self.output.room {
            // Doubling would ask for far more than most runs use.
            self.output.make_room(self.output.room + self.output.room / 8 + 64)
        } else {
            Ok(())
        }
    }

    /// Refuses a run that must stop at too many intervals before anything else can happen.
    pub(super) fn count_tick(&mut self) -> Result<(), SimError> {
        self.ticks += 1;
        if !self.ticks.is_multiple_of(TICKS_BETWEEN_CHECKS) {
            return Ok(());
        }
        let settings = self.core.rules().settings();
        let samples = !self.core.rules().events().is_empty() || settings.flex.is_some();
        let (interval, key) =
            match samples && settings.event_interval <= settings.exception_interval {
                true => (settings.event_interval, "event_interval"),
                false => (settings.exception_interval, "exception_interval"),
            };
        let certain = self.next_certain().min(MAX_TIME.into());
        let ahead = self.unblock_at.map_or(certain, |at| at.min(certain));
        if ahead > interval.saturating_mul(MAX_INTERVALS).into() {
            return Err(SimError::TooManyIntervals(key));
        }
        Ok(())
    }
}

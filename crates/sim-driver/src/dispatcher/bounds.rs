//! The limits that only show while a run goes on.

use ampgate_dbql::Record;

use super::Dispatcher;
use crate::model::{MAX_INTERVALS, MAX_REQUESTS, MAX_TIME, Scenario};
use crate::time::Nanos;
use crate::{SimError, memory};

const ARRIVALS_BETWEEN_LOOKS: usize = 1 << 13;
const TICKS_BETWEEN_LOOKS: u64 = 1 << 16;

/// Room for the tables of waiting requests to double, and for the run to be summed up.
const SPARE_BYTES_PER_ACTIVE_REQUEST: usize = 1536;
const SPARE_BYTES_PER_RECORD: usize = 64;

pub(super) fn room_for_records(scenario: &Scenario) -> Result<Vec<Record>, SimError> {
    let (mut records, requests) = (Vec::new(), scenario.least_requests());
    records.try_reserve_exact(requests as usize).map_err(|_| SimError::OutOfMemory { requests })?;
    Ok(records)
}

impl Dispatcher<'_> {
    /// For one more request.
    #[inline]
    pub(super) fn make_room(&mut self) -> Result<(), SimError> {
        let arrived = self.records.len();
        if arrived as u64 == MAX_REQUESTS {
            return Err(SimError::TooManyRequests);
        }
        // By an eighth, since doubling would ask for far more than most runs go on to use.
        let has_room = arrived < self.records.capacity()
            || self.records.try_reserve_exact(arrived / 8 + 64).is_ok();
        let spare = || {
            self.active.len() * SPARE_BYTES_PER_ACTIVE_REQUEST + arrived * SPARE_BYTES_PER_RECORD
        };
        if has_room
            && (!arrived.is_multiple_of(ARRIVALS_BETWEEN_LOOKS) || memory::is_available(spare()))
        {
            return Ok(());
        }
        Err(SimError::OutOfMemory { requests: arrived as u64 })
    }

    /// Refuses a run that is ticking its way towards a moment too many intervals off.
    pub(super) fn count_tick(&mut self) -> Result<(), SimError> {
        self.ticks += 1;
        if !self.ticks.is_multiple_of(TICKS_BETWEEN_LOOKS) {
            return Ok(());
        }
        let settings = self.core.rules().settings();
        let (interval, key) = match self.core.rules().events().first() {
            Some(_) if settings.event_interval <= settings.exception_interval => {
                (settings.event_interval, "event_interval")
            }
            _ => (settings.exception_interval, "exception_interval"),
        };
        let ahead =
            self.unblock_at.unwrap_or(Nanos::NEVER).min(self.next_certain()).min(MAX_TIME.into());
        if ahead > interval.saturating_mul(MAX_INTERVALS).into() {
            return Err(SimError::TooManyIntervals(key));
        }
        Ok(())
    }
}

//! What a simulation reports while it runs.

use std::collections::VecDeque;
use std::time::Duration;

use ampgate_dbql::{Event, Record};

use crate::SimError;
use crate::run::{LimitChange, SlotUse};

/// Receives a simulation's results as they come about. Each method does nothing by default.
#[expect(unused_variables, reason = "the names document the parameters")]
pub trait Observer {
    /// Receives the log record of a request that has ended, or that a stall left unfinished.
    fn record(&mut self, arrival: Arrival, record: Record) {}

    /// Receives something that the rules, the locks or the administrator did, in order of time.
    fn event(&mut self, event: Event) {}

    /// Receives a claim on a throttle when it ends, if [`trace_slots`](crate::Options) is set.
    /// `index` counts the claims from 0 in the order in which they began.
    fn slot(&mut self, index: usize, slot: SlotUse) {}

    /// Receives each throttle's limit at the start and whenever it changes, in order of time.
    fn limit(&mut self, change: LimitChange) {}

    /// Says whether records must come in order of arrival, and not as their requests end. Each is
    /// then kept until all earlier ones have ended, so one long request makes the run keep many.
    fn wants_records_in_order(&self) -> bool {
        false
    }

    /// Prepares for this many requests in all. It is called at the start and as the run grows.
    ///
    /// # Errors
    /// An error ends the run. [`check_memory`](crate::check_memory) gives a suitable one.
    fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        Ok(())
    }
}

/// The facts about a request's arrival that its log record lacks.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Arrival {
    /// How many requests arrived before this one.
    pub index: usize,
    /// The request's [`at`](crate::model::Request::at). A request of a stream has none.
    pub scheduled: Option<Duration>,
    /// How long the request was due before it got its session or a pooled connection.
    pub put_off: Duration,
    /// Whether the request [`follows`](crate::model::Request::follows) its session's last answer.
    pub follows: bool,
}

/// How far a simulation has come. No field ever decreases.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// The simulated time since the start.
    pub now: Duration,
    /// How many requests have arrived.
    pub arrived: u64,
    /// How many requests have ended.
    pub ended: u64,
}

/// Stores `item` at `index`, and leaves a gap for each earlier item that has not come yet.
pub(crate) fn put<T>(items: &mut VecDeque<Option<T>>, index: usize, item: T) {
    items.resize_with(items.len().max(index + 1), || None);
    items[index] = Some(item);
}

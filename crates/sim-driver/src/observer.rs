//! What a simulation reports while it runs.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::time::Duration;

use ampgate_dbql::{Event, Record};

use crate::run::{LimitChange, SlotUse};

/// Receives a simulation's results as they come about. Each method does nothing by default.
///
/// A pair of observers is an observer. Wrap one in [`InOrder`] if the order of records matters.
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

    /// Is called about every thousand events, and once at the end. Returning `Break` stops the
    /// run with [`SimError::Cancelled`](crate::SimError::Cancelled).
    fn progress(&mut self, progress: Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

/// The facts about a request's arrival that its log record lacks.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Arrival {
    /// How many requests arrived before this one.
    pub index: usize,
    /// The request's [`at`](crate::model::Request::at). A request of a stream has none.
    pub scheduled: Option<Duration>,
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

impl<A: Observer, B: Observer> Observer for (A, B) {
    fn record(&mut self, arrival: Arrival, record: Record) {
        self.0.record(arrival, record.clone());
        self.1.record(arrival, record);
    }

    fn event(&mut self, event: Event) {
        self.0.event(event.clone());
        self.1.event(event);
    }

    fn slot(&mut self, index: usize, slot: SlotUse) {
        self.0.slot(index, slot.clone());
        self.1.slot(index, slot);
    }

    fn limit(&mut self, change: LimitChange) {
        self.0.limit(change.clone());
        self.1.limit(change);
    }

    fn progress(&mut self, progress: Progress) -> ControlFlow<()> {
        self.0.progress(progress)?;
        self.1.progress(progress)
    }
}

/// Passes records on in order of arrival, and claims on throttles in the order in which they began.
///
/// It keeps each one until all earlier ones have ended, so a long request makes it keep many.
#[derive(Debug)]
pub struct InOrder<O> {
    /// The observer that receives everything.
    pub inner: O,
    records: Reorder<(Arrival, Record)>,
    slots: Reorder<SlotUse>,
}

impl<O> InOrder<O> {
    /// Wraps an observer for one run.
    pub fn new(inner: O) -> Self {
        Self { inner, records: Reorder::new(), slots: Reorder::new() }
    }
}

impl<O: Observer> Observer for InOrder<O> {
    fn record(&mut self, arrival: Arrival, record: Record) {
        let pass_on = |_, (arrival, record)| self.inner.record(arrival, record);
        self.records.add(arrival.index, (arrival, record), pass_on);
    }

    fn event(&mut self, event: Event) {
        self.inner.event(event);
    }

    fn slot(&mut self, index: usize, slot: SlotUse) {
        self.slots.add(index, slot, |index, slot| self.inner.slot(index, slot));
    }

    fn limit(&mut self, change: LimitChange) {
        self.inner.limit(change);
    }

    fn progress(&mut self, progress: Progress) -> ControlFlow<()> {
        self.inner.progress(progress)
    }
}

/// The items from index `next` on, with a gap for each that has not come yet.
#[derive(Debug)]
struct Reorder<T> {
    next: usize,
    items: VecDeque<Option<T>>,
}

impl<T> Reorder<T> {
    fn new() -> Self {
        Self { next: 0, items: VecDeque::new() }
    }

    fn add(&mut self, index: usize, item: T, mut pass_on: impl FnMut(usize, T)) {
        let offset = index - self.next;
        self.items.resize_with(self.items.len().max(offset + 1), || None);
        self.items[offset] = Some(item);
        while let Some(item) = self.items.front_mut().and_then(Option::take) {
            self.items.pop_front();
            pass_on(self.next, item);
            self.next += 1;
        }
    }
}

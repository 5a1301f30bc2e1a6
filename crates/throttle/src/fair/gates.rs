//! What the fair order keeps for each counter, and which counters it must look at next.

use std::cmp::Reverse;

use crate::counters::{Counter, Counters};
use crate::heap::{Heap, Positions};

/// Orders counters from narrow to wide. A limit of zero is the narrowest. Then come a flow's own
/// counters, other keyed ones and common ones, each by their limits.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Width {
    admits_some: bool,
    is_per_flow: Reverse<bool>,
    is_shared: bool,
    capacity: u64,
    /// This breaks ties, and does not change while a request waits for the counter.
    period: u64,
}

impl Width {
    pub(super) fn new<K>(id: u32, period: u64, counters: &Counters<K>) -> Self {
        let counter = &counters[id];
        Self {
            admits_some: counter.capacity() > 0,
            is_per_flow: Reverse(counters.throttles[counter.throttle()].is_per_flow),
            is_shared: counter.key.is_none(),
            capacity: counter.capacity(),
            period,
        }
    }

    /// Returns the width after a change of the counter's capacity.
    pub(super) fn updated<K>(self, id: u32, counters: &Counters<K>) -> Self {
        Self::new(id, self.period, counters)
    }
}

/// What the fair order keeps for one counter, besides its accounts.
#[derive(Debug, Clone, Default)]
pub(super) struct Gate {
    /// How many lines wait here.
    pub(super) lines: u32,
    /// The line whose turn has come, and for which the free slots are still too few.
    pub(super) called: Option<u32>,
    /// The weight that is kept for waiters that have passed this counter.
    pub(super) kept: u64,
    /// This is up to date only while some request waits for the counter.
    pub(super) width: Width,
}

impl Gate {
    /// Whether the counter has this much more room, besides what is kept.
    #[inline]
    pub(super) fn fits<K>(&self, counter: &Counter<K>, weight: u32) -> bool {
        counter.used + self.kept + u64::from(weight) <= counter.capacity()
    }
}

/// The counters at which a line may be able to go on, the narrowest first.
#[derive(Debug, Clone, Default)]
pub(super) struct Stirred {
    counters: Heap<Width>,
    positions: Positions,
}

impl Stirred {
    #[inline]
    pub(super) fn first(&self) -> Option<u32> {
        self.counters.first().map(|(_, counter)| counter)
    }

    /// Has a counter's lines looked at again, unless it has none or no room for any.
    #[inline]
    pub(super) fn stir<K>(&mut self, id: u32, gate: &Gate, counters: &Counters<K>) {
        let counter = &counters[id];
        let least_weight = if counter.uneven_waiting > 0 { 0 } else { 1 };
        match gate.lines > 0 && gate.fits(counter, least_weight) {
            true => self.counters.set(id, Some(gate.width), &mut self.positions),
            false => self.remove(id),
        }
    }

    #[inline]
    pub(super) fn remove(&mut self, id: u32) {
        if self.counters.len() > 0 {
            self.counters.set(id, None, &mut self.positions);
        }
    }
}

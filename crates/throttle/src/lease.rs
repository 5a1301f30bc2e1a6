//! Counters that may use only a part of their limit, which the caller leases to them.

use std::collections::BTreeSet;
use std::time::Duration;

/// How long a throttle that rejects lets an arrival wait for slots that its [`Lease`] expects.
pub const LEASE_WAIT: Duration = Duration::from_millis(250);

/// The part of its limit that a counter of a [leased](crate::Throttle::is_leased) throttle may use.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Lease {
    /// The most weight that the counter admits now.
    pub slots: u32,
    /// The slots that the caller expects to lease if they are needed. An arrival that would fit in
    /// them waits, whatever the throttle's `over_limit` and `max_queued` say. A throttle that only
    /// warns takes this as its limit.
    pub expected: u32,
}

impl Lease {
    /// The lease with which a counter begins. It has no slots, and expects the whole limit.
    pub const FIRST: Self = Self { slots: 0, expected: u32::MAX };
}

/// What requests have asked of a leased counter since the caller last took its demand.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Demand {
    /// The weight that running requests hold now.
    pub used: u64,
    /// The most weight that they have held.
    pub peak: u64,
    /// The weight that runs and waits now and that was refused or gave up, and at least `peak`.
    pub wanted: u64,
    /// The weight of the heaviest request that waits, was refused or gave up, or else zero. A
    /// waiter that another counter's limit now holds counts as 1, since it could not use more.
    pub heaviest: u32,
    /// Whether some request has started.
    pub has_started: bool,
}

/// Says which leased counters to take the demand of.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Which {
    /// Those for which a request waits or was refused, and those that are new, have a new
    /// limit or were [marked](crate::DelayQueue::mark).
    Urgent,
    /// Those, and also any in which a request has run.
    Used,
}

/// What a leased counter keeps besides its counts.
#[derive(Debug, Clone, Default)]
pub(crate) struct Leased {
    pub(crate) lease: Lease,
    /// The weight of the waiters.
    pub(crate) waiting: u64,
    /// The weights and the indexes of the waiters that weigh more than 1.
    pub(crate) heavy: BTreeSet<(u32, u32)>,
    /// The weight of the requests that were refused or gave up, and that of the heaviest of them.
    refused: u64,
    heaviest_refused: u32,
    /// What was used when the demand was last taken.
    used_before: u64,
    /// Whether the counter has been made, given another limit or marked since then.
    pub(crate) is_marked: bool,
}

impl Leased {
    pub(crate) fn new() -> Self {
        Self { lease: Lease::FIRST, is_marked: true, ..Self::default() }
    }

    pub(crate) fn add_waiter(&mut self, weight: u32, index: u32) {
        self.waiting += u64::from(weight);
        self.heavy.extend((weight > 1).then_some((weight, index)));
    }

    pub(crate) fn remove_waiter(&mut self, weight: u32, index: u32) {
        self.waiting -= u64::from(weight);
        self.heavy.remove(&(weight, index));
    }

    pub(crate) fn add_refusal(&mut self, weight: u32) {
        self.refused += u64::from(weight);
        self.heaviest_refused = self.heaviest_refused.max(weight);
    }

    pub(crate) fn is_urgent(&self) -> bool {
        self.is_marked || self.refused > 0 || self.waiting > 0
    }

    /// Ends a period. `started_to` is the most that a start has raised `used` to within it. Each
    /// waiter counts as 1 here. Returns `None` if there is nothing to tell.
    pub(crate) fn take_demand(&mut self, used: u64, started_to: u64) -> Option<Demand> {
        let peak = started_to.max(self.used_before);
        let wanted = peak.max(used + self.waiting + self.refused);
        let heaviest = self.heaviest_refused.max((self.waiting > 0).into());
        (self.used_before, self.refused, self.heaviest_refused) = (used, 0, 0);
        let demand = Demand { used, peak, wanted, heaviest, has_started: started_to > 0 };
        (std::mem::take(&mut self.is_marked) || demand != Demand::default()).then_some(demand)
    }
}

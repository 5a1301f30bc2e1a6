//! The counters of shared limits: what requests ask of them, and the slots that they are leased.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_rules::ruleset::OverLimit;
use ampgate_throttle::{Counter, Demand, Lease, Need, Which};

use super::Core;
use super::active_rules::ActiveRules;
use super::keys::{Key, ReplicaId};
use super::meters::TrackId;
use crate::sharing::CounterName;

/// A counter of a shared throttle, or a shared meter. A meter's slots are the places in its window.
#[derive(Debug, Clone)]
pub(crate) struct SharedCounter {
    pub(crate) name: CounterName,
    /// Whether it is one of the counters that a rule keeps for each key.
    pub(crate) is_keyed: bool,
    /// The limit in the present state.
    pub(crate) limit: Option<u32>,
    pub(crate) only_warns: bool,
    pub(crate) demand: Demand,
    /// The index by which the delay queue knows the limit. Another ruleset makes it meaningless.
    index: usize,
}

impl SharedCounter {
    fn of_throttle(active: &ActiveRules, counter: &Counter<Key>, demand: Demand) -> Option<Self> {
        let index = counter.throttle();
        let key = match &counter.key {
            Some(Key::Text(text)) => Some(text.clone()),
            // A key that has its own limit uses only its own counter.
            _ if index >= active.throttles.len() => return None,
            _ => None,
        };
        Some(Self {
            name: CounterName { rule: active.shared_name(index)?.clone(), key },
            is_keyed: !active.throttle_at(index)?.per.is_empty(),
            limit: counter.limit(),
            only_warns: counter.only_warns(),
            demand,
            index,
        })
    }

    fn need(&self) -> Need<Key> {
        Need { key: self.name.key.clone().map(Key::Text), ..Need::shared(self.index) }
    }
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Lists some counters of shared throttles and all shared meters, each with its demand since it
    /// was last listed.
    pub(crate) fn take_demands(&mut self, now: Duration, which: Which) -> Vec<SharedCounter> {
        let Self { queue, active, meters, .. } = self;
        let (mut all, mut at_gates) =
            (Vec::new(), active.rules.meters().map(|_| Demand::default()));
        queue.take_demands(which, |counter, demand| match active.meter_at(counter.throttle()) {
            Some(meter) => at_gates[meter] = demand,
            None => all.extend(SharedCounter::of_throttle(active, counter, demand)),
        });
        for (meter, &at_gate) in at_gates.entries() {
            let index = active.index_of(meter);
            let Some(rule) = active.shared_name(index).cloned() else { continue };
            let track = &mut meters[TrackId { meter, replica: ReplicaId::NONE }];
            all.push(SharedCounter {
                name: CounterName { rule, key: None },
                is_keyed: false,
                limit: track.limit,
                only_warns: track.action == OverLimit::Warn,
                demand: track.take_demand(now, at_gate),
                index,
            });
        }
        all
    }

    /// Makes sure that the next demands list a counter.
    pub(crate) fn mark(&mut self, counter: &SharedCounter) {
        self.queue.mark(&counter.need());
    }

    /// Sets what a counter may admit. The waiters that then fit start with the next operation.
    pub(crate) fn set_lease(&mut self, now: Duration, counter: &SharedCounter, lease: Lease) {
        let Some(meter) = self.active.meter_at(counter.index) else {
            return self.queue.set_lease(now, &counter.need(), lease);
        };
        let id = TrackId { meter, replica: ReplicaId::NONE };
        if self.meters[id].lease.replace(lease) != Some(lease) {
            self.meters.make_due(now);
        }
    }

    /// Takes all slots from a throttle's counter, and forgets it if it is idle and has a key.
    pub(crate) fn end_lease(&mut self, now: Duration, counter: &SharedCounter) {
        self.queue.end_lease(now, &counter.need());
    }

    pub(crate) fn has_shared_limits(&self) -> bool {
        self.active.has_shared_names
    }

    /// Whether a request has begun to wait for a lease since the demands were last taken.
    #[inline]
    pub(crate) fn wants_lease(&self) -> bool {
        self.queue.wants_lease()
    }
}

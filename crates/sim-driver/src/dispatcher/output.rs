//! Everything that goes to the observer, and the history of the throttles that is kept for it.

use std::collections::BTreeMap;
use std::sync::Arc;

use ampgate::core::{Claim, CounterStatus};
use ampgate::record::Recorder;
use ampgate_dbql::{Event, EventKind};
use slotmap::SecondaryMap;

use super::active_request::{ActiveRequest, Manager};
use crate::observer::Observer;
use crate::protocol::ActiveId;
use crate::run::{LimitChange, SlotUse};
use crate::time::Nanos;

pub(super) struct Output<'s> {
    pub observer: &'s mut dyn Observer,
    pub recorder: Recorder,
    /// The names of the workloads that have run, by `WDID`.
    pub workloads: BTreeMap<u32, Arc<str>>,
    trace_slots: bool,
    /// Each request's claims that have not ended, with their indexes among all claims.
    claims: SecondaryMap<ActiveId, Vec<(usize, SlotUse)>>,
    claims_begun: usize,
    /// The limits that the observer last heard of.
    limits: BTreeMap<Arc<str>, Option<u32>>,
}

impl<'s> Output<'s> {
    pub(super) fn new(observer: &'s mut dyn Observer, trace_slots: bool) -> Self {
        Self {
            observer,
            recorder: Recorder::default(),
            workloads: BTreeMap::new(),
            trace_slots,
            claims: SecondaryMap::new(),
            claims_begun: 0,
            limits: BTreeMap::new(),
        }
    }

    pub(super) fn log(&mut self, now: Nanos, kind: EventKind, query: Option<u64>, detail: String) {
        self.observer.event(Event { at: now.into(), kind, query_id: query, rule: None, detail });
    }

    /// Reports the limits that have changed since the last call.
    pub(super) fn note_limits(&mut self, now: Nanos, core: &Manager) {
        let at = now.into();
        let mut before = std::mem::take(&mut self.limits);
        for (rule, limit) in core.limits() {
            if before.remove(rule) != Some(limit) {
                self.observer.limit(LimitChange { at, rule: rule.clone(), limit });
            }
            self.limits.insert(rule.clone(), limit);
        }
        for removed in before.into_keys() {
            self.observer.limit(LimitChange { at, rule: removed, limit: None });
        }
    }

    /// Brings a request's claims up to date with what the manager says now.
    #[inline]
    pub(super) fn note_claims(&mut self, now: Nanos, request: &ActiveRequest, core: &Manager) {
        let Some(ticket) = request.ticket.filter(|_| self.trace_slots) else { return };
        let granted = (!core.is_waiting(ticket)).then_some(now.into());
        let mut open = Vec::new();
        for claim in core.claims(ticket) {
            let Claim { counter: CounterStatus { rule, key, .. }, weight, .. } = claim;
            let is_same = |(_, slot): &mut (usize, SlotUse)| {
                slot.rule == rule && slot.key == key && slot.weight == weight
            };
            let before = self.claims.get_mut(request.id);
            let kept = before.and_then(|before| before.extract_if(.., is_same).next());
            let (index, slot) = kept.unwrap_or_else(|| {
                let request = request.incoming.id;
                let from = now.into();
                let slot = SlotUse { request, rule, key, weight, from, granted, until: from };
                self.claims_begun += 1;
                (self.claims_begun - 1, slot)
            });
            // A million requests may wait, so no list has room to spare.
            open.reserve_exact(1);
            open.push((index, SlotUse { granted: slot.granted.or(granted), ..slot }));
        }
        self.end_claims(now, request.id);
        self.claims.insert(request.id, open);
    }

    #[inline]
    pub(super) fn end_claims(&mut self, now: Nanos, request: ActiveId) {
        for (index, slot) in self.claims.remove(request).into_iter().flatten() {
            self.observer.slot(index, SlotUse { until: now.into(), ..slot });
        }
    }
}

//! Keeps the history of the throttles: their limits, and who waited for and held their slots.

use std::collections::BTreeMap;
use std::sync::Arc;

use ampgate::{Core, Query};
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::active_request::ActiveRequest;
use crate::protocol::ActiveId;
use crate::run::{LimitChange, SlotUse};
use crate::time::Nanos;

#[derive(Default)]
pub(super) struct SlotTrace {
    traces_claims: bool,
    pub uses: Vec<SlotUse>,
    /// Each flight's claims that have not ended, as places in `uses`.
    open: SecondaryMap<ActiveId, SmallVec<[u32; 4]>>,
    pub changes: Vec<LimitChange>,
    limits: BTreeMap<Arc<str>, Option<u32>>,
}

impl SlotTrace {
    pub(super) fn new(traces_claims: bool) -> Self {
        Self { traces_claims, ..Self::default() }
    }

    pub(super) fn note_limits(&mut self, now: Nanos, core: &Core<&Query>) {
        let mut before = std::mem::take(&mut self.limits);
        let change =
            |rule: &Arc<str>, limit| LimitChange { at: now.into(), rule: rule.clone(), limit };
        for (rule, limit) in core.limits() {
            self.changes.extend((before.remove(rule) != Some(limit)).then(|| change(rule, limit)));
            self.limits.insert(rule.clone(), limit);
        }
        self.changes.extend(before.keys().map(|removed| change(removed, None)));
    }

    /// Brings a request's claims up to date with what the manager says now.
    #[inline]
    pub(super) fn note_claims(&mut self, now: Nanos, request: &ActiveRequest, core: &Core<&Query>) {
        let Some(ticket) = request.ticket.filter(|_| self.traces_claims) else { return };
        let (now, mut before) = (now.into(), self.open.remove(request.id).unwrap_or_default());
        let granted = (!core.is_waiting(ticket)).then_some(now);
        let open = core.claims(ticket).map(|claim| {
            let (rule, key, weight) = (claim.counter.rule, claim.counter.key, claim.weight);
            let same =
                |slot: &SlotUse| slot.rule == rule && slot.key == key && slot.weight == weight;
            if let Some(kept) = before.iter().position(|&index| same(&self.uses[index as usize])) {
                let slot = &mut self.uses[before[kept] as usize];
                slot.granted = slot.granted.or(granted);
                return before.swap_remove(kept);
            }
            self.uses.push(SlotUse {
                request: request.arrival.id,
                rule,
                key,
                weight,
                from: now,
                granted,
                until: now,
            });
            self.uses.len() as u32 - 1
        });
        let open = open.collect();
        self.open.insert(request.id, open);
        before.into_iter().for_each(|ended| self.uses[ended as usize].until = now);
    }

    #[inline]
    pub(super) fn end_claims(&mut self, now: Nanos, request: ActiveId) {
        for ended in self.open.remove(request).into_iter().flatten() {
            self.uses[ended as usize].until = now.into();
        }
    }
}

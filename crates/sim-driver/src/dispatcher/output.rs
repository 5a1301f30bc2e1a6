//! Everything that goes to the observer, and the history of the throttles that is kept for it.

use std::collections::{BTreeMap, VecDeque};
use std::ops::ControlFlow;
use std::sync::Arc;

use ampgate::core::{Claim, CounterStatus};
use ampgate::record::Recorder;
use ampgate_classify::Utility;
use ampgate_dbql::{Event, EventKind, Record};
use slotmap::SecondaryMap;
use smallvec::SmallVec;

use super::active_request::{ActiveRequest, Manager};
use crate::SimError;
use crate::observer::{Arrival, Observer, Progress, put};
use crate::protocol::ActiveId;
use crate::run::{LimitChange, SlotUse};
use crate::time::Nanos;

/// A throttle's name and a counter's key.
pub(super) type Counter = (Arc<str>, Option<Arc<str>>);

/// A [`SlotUse`] that has not ended. It is kept small, because a million requests may wait.
struct OpenClaim {
    /// Its index among all claims.
    index: usize,
    rule: Arc<str>,
    key: Option<Arc<str>>,
    replica: Option<Arc<str>>,
    weight: u32,
    from: Nanos,
    /// When it got its slot, or [`Nanos::NEVER`] while it waits.
    granted: Nanos,
}

pub(crate) struct Output<'s> {
    pub observer: &'s mut dyn Observer,
    pub progress: &'s mut dyn FnMut(Progress) -> ControlFlow<()>,
    /// The number of requests for which the observer has made room.
    pub room: u64,
    /// For an observer that wants records in order, those from index `next_record` on.
    records: VecDeque<Option<(Arrival, Record)>>,
    next_record: usize,
    pub recorder: Recorder,
    /// The names of the workloads that have run, by `WDID`.
    pub workloads: BTreeMap<u32, Arc<str>>,
    trace_slots: bool,
    claims: SecondaryMap<ActiveId, SmallVec<[OpenClaim; 1]>>,
    claims_begun: usize,
    /// The limits that the observer last heard of.
    limits: BTreeMap<Counter, Option<u32>>,
    /// Whether the observer also hears of the limits that are not listed while they are idle.
    lists_all: bool,
}

impl<'s> Output<'s> {
    pub(crate) fn new(
        observer: &'s mut dyn Observer,
        progress: &'s mut dyn FnMut(Progress) -> ControlFlow<()>,
        trace_slots: bool,
    ) -> Self {
        Self {
            observer,
            progress,
            room: 0,
            records: VecDeque::new(),
            next_record: 0,
            recorder: Recorder::default(),
            workloads: BTreeMap::new(),
            trace_slots,
            claims: SecondaryMap::new(),
            claims_begun: 0,
            limits: BTreeMap::new(),
            lists_all: false,
        }
    }

    pub(crate) fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        self.room = requests;
        self.observer.make_room(requests)
    }

    /// Returns the memory for the records that wait for their turn, once so many requests have
    /// `arrived`. It leaves room for their list to double.
    pub(super) fn spare_bytes(&self, arrived: usize) -> usize {
        let may_wait =
            if self.observer.wants_records_in_order() { arrived - self.next_record } else { 0 };
        2 * may_wait * size_of::<(Arrival, Record)>()
    }

    #[inline]
    pub(super) fn record(&mut self, arrival: Arrival, record: Record) {
        if !self.observer.wants_records_in_order() {
            return self.observer.record(arrival, record);
        }
        put(&mut self.records, arrival.index - self.next_record, (arrival, record));
        while let Some(Some((arrival, record))) = self.records.pop_front_if(|next| next.is_some()) {
            self.observer.record(arrival, record);
            self.next_record += 1;
        }
    }

    pub(super) fn log(&mut self, now: Nanos, kind: EventKind, query: Option<u64>, detail: String) {
        self.observer.event(Event { at: now.into(), kind, query_id: query, rule: None, detail });
    }

    /// Reports the limits that have changed since the last call.
    pub(super) fn note_limits(&mut self, now: Nanos, core: &Manager) {
        let listed = core.limits().filter(|(it, ..)| it.is_listed_when_idle || self.lists_all);
        let named = listed.map(|(it, key, limit)| ((it.label.clone(), key.cloned()), limit));
        let mut limits: Vec<_> = named.collect();
        let present: BTreeMap<_, _> = limits.iter().cloned().collect();
        for (rule, key) in self.limits.keys().filter(|it| !present.contains_key(it)).cloned() {
            // A key that has lost its own limit follows that of its throttle.
            let limit = present.get(&(rule.clone(), None)).copied().flatten();
            limits.push(((rule, key), limit));
        }
        for (counter, limit) in limits {
            if self.limits.insert(counter.clone(), limit) != Some(limit) {
                let (rule, key) = counter;
                self.observer.limit(LimitChange { at: now.into(), rule, key, limit });
            }
        }
    }

    /// Lists the built-in limits on backups and MLOADX from the first job that can meet them.
    pub(super) fn note_utility(&mut self, now: Nanos, utility: Utility, core: &Manager) {
        use Utility::{FastExport, FastLoad, MultiLoad, TPump};
        if !self.lists_all && !matches!(utility, FastLoad | MultiLoad | FastExport | TPump) {
            self.lists_all = true;
            self.note_limits(now, core);
        }
    }

    /// Brings a request's claims up to date with what the manager says now.
    #[inline]
    pub(super) fn note_claims(&mut self, now: Nanos, request: &ActiveRequest, core: &Manager) {
        let Some(ticket) = request.ticket.filter(|_| self.trace_slots) else { return };
        let granted = if core.is_waiting(ticket) { Nanos::NEVER } else { now };
        let mut open = SmallVec::new();
        // A meter has no slots. The record says which one deferred a request, and for how long.
        for claim in core.claims(ticket).filter(|claim| claim.counter.per.is_none()) {
            let Claim { counter: CounterStatus { rule, key, replica, .. }, weight, .. } = claim;
            let is_same =
                |old: &OpenClaim| old.rule == rule && old.key == key && old.weight == weight;
            let before = self.claims.get_mut(request.id);
            let kept = before.and_then(|old| Some(old.remove(old.iter().position(is_same)?)));
            let claim = kept.unwrap_or_else(|| {
                self.claims_begun += 1;
                OpenClaim {
                    index: self.claims_begun - 1,
                    rule,
                    key,
                    replica,
                    weight,
                    from: now,
                    granted,
                }
            });
            open.push(OpenClaim { granted: claim.granted.min(granted), ..claim });
        }
        self.end_claims(now, request);
        self.claims.insert(request.id, open);
    }

    #[inline]
    pub(super) fn end_claims(&mut self, now: Nanos, request: &ActiveRequest) {
        for claim in self.claims.remove(request.id).into_iter().flatten() {
            let OpenClaim { index, rule, key, replica, weight, from, granted } = claim;
            let slot = SlotUse {
                request: request.incoming.id,
                rule,
                key,
                replica,
                weight,
                from: from.into(),
                granted: (granted != Nanos::NEVER).then(|| granted.into()),
                until: now.into(),
            };
            self.observer.slot(index, slot);
        }
    }
}

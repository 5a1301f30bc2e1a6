//! The table of sessions, with what is worked out once for all the requests of each.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Query, Source, Truth};
use ampgate_rules::route::{Counted, Counter, PreparedSource};
use ampgate_rules::ruleset::{
    Id, QueueOrder, RuleKind, Ruleset, SessionLimitId, StateId, ThrottleId, ThrottleScope,
    WorkloadId,
};
use ampgate_throttle::{Flow, Need, Precedence};
use foldhash::HashMap;
use slotmap::{SecondaryMap, SlotMap};
use smallvec::SmallVec;

use super::active_rules::{ActiveRules, Role};
use super::keys::{Key, KeyId, KeyInterner, ReplicaId, Replicas};
use super::meters::{Meters, TrackId, TrackIds};
use super::request::Request;
use super::workloads::Workloads;
use super::{NameId, Reason};

slotmap::new_key_type! {
    /// Identifies one session. No later session gets the same id.
    pub struct SessionId;
}

/// The priority of every deferred request in the queue.
const DEFERRED: Reverse<u8> = Reverse(u8::MAX);

/// A session limit, and the key and the replica of one of its counters.
type LogonCounter = (SessionLimitId, Option<KeyId>, ReplicaId);

/// A source as the active ruleset sees it.
#[derive(Debug, Clone)]
pub(super) struct Session {
    pub(super) prepared: PreparedSource,
    /// The session workload.
    pub(super) workload: WorkloadId,
    pub(super) replica: ReplicaId,
    /// The source's keys, in the order of [`ActiveRules::counted_by`].
    keys: SmallVec<[Option<KeyId>; 4]>,
    /// The flow of its requests, unless a transaction's query band gives another.
    flow: u64,
    counters: SmallVec<[LogonCounter; 1]>,
    /// The needs that were last worked out. A session's next request usually has the same.
    last_needs: Vec<Need<Key>>,
    /// The workload that `last_needs` are for, if they are the session's usual needs in it.
    usual_in: Option<WorkloadId>,
}

/// This is apart from the large [`Session`], which may have left the cache when a request ends.
#[derive(Debug, Clone, Copy)]
struct Activity {
    /// A session that has logged off is kept until its requests have ended.
    is_logged_on: bool,
    requests: u32,
}

impl Session {
    /// Returns the counters that a request needs, reusing the last answer if that still applies.
    #[inline(always)]
    pub(super) fn needs(
        &mut self,
        active: &ActiveRules,
        request: &Request<impl Borrow<Query>>,
    ) -> &[Need<Key>] {
        let &Request { ref query, workload, counted, phase, .. } = request;
        let query = query.borrow();
        if counted == Counted::Everywhere
            && active.rules.route(&self.prepared, query).has_usual_counters()
        {
            return self.usual_needs(active, query, workload);
        }
        self.find_needs(active, query, workload, counted, phase);
        self.usual_in = None;
        &self.last_needs
    }

    /// Works like [`Self::needs`] for a query that has the session's usual counters.
    #[inline(always)]
    pub(super) fn usual_needs(
        &mut self,
        active: &ActiveRules,
        query: &Query,
        workload: WorkloadId,
    ) -> &[Need<Key>] {
        let throttles = |id: WorkloadId| &active.rules.workloads()[id].throttles;
        let is_alike = |last| last == workload || throttles(last).iter().eq(throttles(workload));
        if !self.usual_in.is_some_and(is_alike) {
            self.find_needs(active, query, workload, Counted::Everywhere, 0);
            self.usual_in = Some(workload);
        }
        &self.last_needs
    }

    /// Returns what decides a request's turn in the delay queue.
    #[inline]
    pub(super) fn precedence(
        &self,
        active: &ActiveRules,
        workloads: &Workloads,
        request: &Request<impl Borrow<Query>>,
    ) -> Precedence<Reverse<u8>> {
        let (query, class) = (request.query.borrow(), &workloads[request.workload].class);
        let id = match active.has_flows_by_band && !query.band.is_empty() {
            true => self.flow_of(active, query),
            false => self.flow,
        };
        let priority = if request.is_deferred { DEFERRED } else { class.queue_rank };
        Precedence { priority, flow: Flow { id, weight: class.weight, group: self.replica.0 } }
    }

    #[inline(never)]
    fn flow_of(&self, active: &ActiveRules, query: &Query) -> u64 {
        active.flow_id(active.rules.route(&self.prepared, query).flow().as_deref())
    }

    #[inline(never)]
    fn find_needs(
        &mut self,
        active: &ActiveRules,
        query: &Query,
        workload: WorkloadId,
        counted: Counted,
        phase: u8,
    ) {
        let mut needs = std::mem::take(&mut self.last_needs);
        needs.clear();
        let route = active.rules.route(&self.prepared, query);
        route.for_each_counter_if(counted, workload, phase, |Counter { throttle, key, weight }| {
            let rule = &active.throttles[throttle];
            let key = match active.session_key_of[throttle] {
                Some(_) if active.shared_name(throttle.index()).is_some() => {
                    self.prepared.key(&rule.per).map(|key| Key::Text(key.into()))
                }
                Some(place) => self.keys[place].map(Key::Source),
                None => key.map(|key| Key::Text(key.into())),
            };
            let timed = matches!(rule.scope, ThrottleScope::Workload(_));
            let index = match rule.limit_for.is_empty() {
                true => None,
                false => self.own_limit(active, throttle, key.as_ref()),
            };
            let key = if rule.shared { key } else { self.replica.own(key) };
            needs.push(Need { throttle: index.unwrap_or(throttle.index()), key, weight, timed });
        });
        self.last_needs = needs;
    }

    /// Returns the index by which the delay queue knows a key's own limit, if it has one.
    #[inline(never)]
    fn own_limit(&self, active: &ActiveRules, id: ThrottleId, key: Option<&Key>) -> Option<usize> {
        let text = match key? {
            Key::Text(text) => (**text).into(),
            _ => self.prepared.key(&active.throttles[id].per)?,
        };
        active.named_keys[id].get(&*text).copied()
    }

    /// Returns the meters that have yet to count a request.
    pub(super) fn meters(
        &self,
        active: &ActiveRules,
        request: &Request<impl Borrow<Query>>,
    ) -> TrackIds {
        let mut meters = TrackIds::new();
        let route = active.rules.route(&self.prepared, request.query.borrow());
        route.for_each_meter(request.counted, |meter| {
            let is_shared = active.rules.meters()[meter].shared;
            let replica = if is_shared { ReplicaId::NONE } else { self.replica };
            meters.push(TrackId { meter, replica });
        });
        meters.retain(|id| !request.fired.contains(&active.rule_of(active.index_of(id.meter))));
        meters
    }

    /// Returns what a deferred request waits for.
    pub(super) fn meter_needs(
        &self,
        active: &ActiveRules,
        meters: &Meters,
        request: &Request<impl Borrow<Query>>,
        now: Duration,
    ) -> SmallVec<[Need<Key>; 2]> {
        let awaited = meters.awaited(self.meters(active, request), active, now);
        awaited.into_iter().map(|id| id.need(active)).collect()
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Sessions {
    pub(super) table: SlotMap<SessionId, Session>,
    activity: SecondaryMap<SessionId, Activity>,
    pub(super) keys: KeyInterner,
    pub(super) replicas: Replicas,
    /// The counts of the session limits. A count of zero has no entry.
    logons: HashMap<LogonCounter, u32>,
}

impl Sessions {
    /// Opens a session, or returns the filter or the session limit that refuses it.
    pub(super) fn log_on(
        &mut self,
        source: Arc<Source>,
        active: &ActiveRules,
        state: StateId,
    ) -> Result<SessionId, (Reason, NameId)> {
        let session = self.prepare(source, active);
        // A filter is tried before a limit, because waiting for a free session would not help.
        let refusal = RuleKind::ALL.iter().rev().find_map(|&kind| {
            let (reason, index) = self.refusal_by(kind, &session, &active.rules, state)?;
            Some((reason, active.rule_name(kind, index)))
        });
        let Some(refusal) = refusal else { return Ok(self.open(session)) };
        self.discard(session);
        Err(refusal)
    }

    /// Returns why a rule of this kind refuses a logon, and the index of the first that does.
    fn refusal_by(
        &self,
        kind: RuleKind,
        session: &Session,
        rules: &Ruleset,
        state: StateId,
    ) -> Option<(Reason, usize)> {
        match kind {
            RuleKind::Filter => {
                Some((Reason::Filter, session.prepared.refusing_filter(rules, state)?.index()))
            }
            RuleKind::SessionLimit => {
                let is_full = |counter: &&LogonCounter| {
                    let key = counter.1.map(|key| &*self.keys.texts[key].0);
                    let limit = rules.session_limits()[counter.0].limit_of(key).in_state(state);
                    let count = self.logons.get(*counter).copied().unwrap_or(0);
                    limit.is_some_and(|limit| count >= limit)
                };
                Some((Reason::SessionLimit, session.counters.iter().find(is_full)?.0.index()))
            }
            // These act on requests, through the counters that `Session::needs` lists.
            RuleKind::Workload | RuleKind::Throttle | RuleKind::UtilityLimit => None,
            // These act on running requests, or by selecting the state.
            RuleKind::Exception | RuleKind::Event | RuleKind::Health => None,
            RuleKind::Environment | RuleKind::State => None,
            RuleKind::Partition | RuleKind::Meter => None,
        }
    }

    pub(super) fn log_off(&mut self, id: SessionId) {
        let Some(activity) = self.activity.get_mut(id).filter(|a| a.is_logged_on) else { return };
        activity.is_logged_on = false;
        for counter in &self.table[id].counters {
            match self.logons.get_mut(counter) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(self.logons.remove(counter)),
            }
        }
        self.remove_if_idle(id);
    }

    #[inline]
    pub(super) fn logged_on(&mut self, id: SessionId) -> &mut Session {
        assert!(self.activity.get(id).is_some_and(|a| a.is_logged_on), "the session is logged on");
        &mut self.table[id]
    }

    #[inline]
    pub(super) fn add_request(&mut self, id: SessionId) {
        self.activity[id].requests += 1;
    }

    #[inline]
    pub(super) fn remove_request(&mut self, id: SessionId) {
        let activity = &mut self.activity[id];
        activity.requests -= 1;
        if !activity.is_logged_on {
            self.remove_if_idle(id);
        }
    }

    /// Counts every session against a new ruleset. No session is logged off.
    pub(super) fn recount(&mut self, active: &ActiveRules) {
        self.logons.clear();
        for id in self.table.keys().collect::<Vec<_>>() {
            let new = self.prepare(self.table[id].prepared.source().clone(), active);
            if self.activity[id].is_logged_on {
                self.count(&new);
            }
            let old = std::mem::replace(&mut self.table[id], new);
            self.discard(old);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty() && self.keys.is_empty() && self.logons.is_empty()
    }

    /// The caller must put the session in the table or give it to [`Self::discard`].
    #[inline]
    pub(super) fn prepare(&mut self, source: Arc<Source>, active: &ActiveRules) -> Session {
        let replica = source.replica.as_deref().filter(|_| active.role == Role::Whole);
        let replica = replica.map_or(ReplicaId::NONE, |name| self.replicas.add(name));
        let prepared = active.rules.prepare(source);
        let settings = active.rules.settings();
        let mut session = Session {
            flow: match settings.queue_order() {
                QueueOrder::Fair => active.flow_id(prepared.key(settings.flow()).as_deref()),
                QueueOrder::Time | QueueOrder::Priority => 0,
            },
            workload: active.rules.session_workload(&prepared),
            prepared,
            replica,
            keys: SmallVec::new(),
            counters: SmallVec::new(),
            last_needs: Vec::new(),
            usual_in: None,
        };
        for per in &active.counted_by {
            session.keys.push(session.prepared.key(per).map(|key| self.keys.acquire(&key)));
        }
        let shortlist = active.session_limits.shortlist(session.prepared.source());
        active.session_limits.for_each_shortlisted(&shortlist, |index| {
            let id = SessionLimitId::from_index(index);
            let limit = &active.rules.session_limits()[id];
            // A limit is shortlisted once for each of its match tables.
            let is_new = session.counters.last().is_none_or(|last| last.0 != id);
            if is_new && session.prepared.test_logon(&limit.criteria) == Truth::Yes {
                let place = active.counted_by.iter().position(|per| *per == limit.per);
                session.counters.push((id, place.and_then(|place| session.keys[place]), replica));
            }
        });
        session
    }

    #[inline]
    pub(super) fn open(&mut self, session: Session) -> SessionId {
        self.count(&session);
        let id = self.table.insert(session);
        self.activity.insert(id, Activity { is_logged_on: true, requests: 0 });
        id
    }

    fn discard(&mut self, session: Session) {
        for key in session.keys.into_iter().flatten() {
            self.keys.release(key);
        }
    }

    fn count(&mut self, session: &Session) {
        for &counter in &session.counters {
            *self.logons.entry(counter).or_default() += 1;
        }
    }

    fn remove_if_idle(&mut self, id: SessionId) {
        if self.activity[id].requests == 0
            && let Some(session) = self.table.remove(id)
        {
            self.activity.remove(id);
            self.discard(session);
        }
    }
}

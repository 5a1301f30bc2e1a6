//! Logons, and what is worked out once for all of a session's requests.

use std::borrow::Borrow;
use std::ops::Index;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Query, Shortlist, Source, Truth};
use foldhash::HashMap;
use slotmap::{SecondaryMap, SlotMap};
use smallvec::SmallVec;

use super::keys::{Key, KeyId, SessionNames};
use super::routing::{LastNeeds, Routing};
use super::{Core, NameId, Reason, Refusal, RequestOutcome, Submission};
use crate::ruleset::{Id, Per, SessionLimitId, StateId, Throttle};

slotmap::new_key_type! {
    /// Names one session, and no later one.
    pub struct SessionId;
}

/// A session limit's place in the ruleset, and which of its counters.
type LogonCounter = (SessionLimitId, Option<KeyId>);

/// A source as the active ruleset sees it.
#[derive(Debug, Clone)]
pub(super) struct Session {
    pub(super) source: Arc<Source>,
    pub(super) bypasses: bool,
    pub(super) workloads: Shortlist,
    pub(super) throttles: Shortlist,
    pub(super) filters: Shortlist,
    /// In the order of [`Per::OF_SOURCE`].
    names: [Option<KeyId>; Per::OF_SOURCE.len()],
    counters: SmallVec<[LogonCounter; 1]>,
    pub(super) last_needs: LastNeeds,
}

/// Apart from the [`Session`], which is large and may be long out of the cache when a request ends.
#[derive(Debug, Clone, Copy)]
struct SessionActivity {
    /// A session that has logged off is kept until its requests have ended.
    is_logged_on: bool,
    requests: u32,
}

impl Session {
    fn name(&self, per: Option<Per>) -> Option<KeyId> {
        *self.names.get(per? as usize)?
    }

    #[inline]
    pub(super) fn key(&self, per: Option<Per>) -> Option<Key> {
        self.name(per).map(Key::Name)
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Sessions {
    table: SlotMap<SessionId, Session>,
    presence: SecondaryMap<SessionId, SessionActivity>,
    pub(super) names: SessionNames,
    /// Only counts above zero.
    logons: HashMap<LogonCounter, u32>,
}

impl Index<SessionId> for Sessions {
    type Output = Session;

    fn index(&self, id: SessionId) -> &Session {
        &self.table[id]
    }
}

impl Sessions {
    #[inline]
    pub(super) fn logged_on(&mut self, id: SessionId) -> &mut Session {
        assert!(self.presence.get(id).is_some_and(|p| p.is_logged_on), "the session is logged on");
        &mut self.table[id]
    }

    #[inline]
    pub(super) fn add_request(&mut self, id: SessionId) {
        self.presence[id].requests += 1;
    }

    #[inline]
    pub(super) fn remove_request(&mut self, id: SessionId) {
        let presence = &mut self.presence[id];
        presence.requests -= 1;
        if !presence.is_logged_on {
            self.remove_if_idle(id);
        }
    }

    /// Counts every session against a new ruleset. None is logged off.
    pub(super) fn recount(&mut self, routing: &Routing) {
        self.logons.clear();
        for id in self.table.keys().collect::<Vec<_>>() {
            let new = self.prepare(self.table[id].source.clone(), routing);
            if self.presence[id].is_logged_on {
                self.count(&new);
            }
            let old = std::mem::replace(&mut self.table[id], new);
            self.discard(old);
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.table.is_empty() && self.names.is_empty() && self.logons.is_empty()
    }

    /// The session must be put in the table or given to [`Self::discard`].
    fn prepare(&mut self, source: Arc<Source>, routing: &Routing) -> Session {
        let rules = &*routing.rules;
        let mut session = Session {
            bypasses: rules.settings().bypasses(&source.user),
            workloads: rules.workload_classifier().shortlist(&source),
            throttles: rules.throttle_classifier().shortlist(&source),
            filters: rules.filter_classifier().shortlist(&source),
            names: Default::default(),
            counters: SmallVec::new(),
            last_needs: LastNeeds::default(),
            source,
        };
        for &per in &routing.counted_by {
            session.names[per as usize] = self.names.acquire(per, &session.source);
        }
        for (index, limit) in rules.session_limits().entries() {
            if !session.bypasses && limit.criteria.test_logon(&session.source) == Truth::Yes {
                session.counters.push((index, session.name(limit.per)));
            }
        }
        session
    }

    fn open(&mut self, session: Session) -> SessionId {
        self.count(&session);
        let id = self.table.insert(session);
        self.presence.insert(id, SessionActivity { is_logged_on: true, requests: 0 });
        id
    }

    fn discard(&mut self, session: Session) {
        session.names.into_iter().flatten().for_each(|name| self.names.release(name));
    }

    fn count(&mut self, session: &Session) {
        session.counters.iter().for_each(|&counter| *self.logons.entry(counter).or_default() += 1);
    }

    fn remove_if_idle(&mut self, id: SessionId) {
        if self.presence[id].requests == 0
            && let Some(session) = self.table.remove(id)
        {
            self.presence.remove(id);
            self.discard(session);
        }
    }

    fn obstacle(
        &self,
        new: &Session,
        routing: &Routing,
        state: StateId,
    ) -> Option<(Reason, NameId)> {
        let rules = &*routing.rules;
        if !new.bypasses
            && !routing.filters.is_empty()
            && let Some(filter) =
                rules.filter_classifier().refusing_logon(&new.filters, state.index(), &new.source)
        {
            return Some((Reason::Filter, routing.filters[filter]));
        }
        let full = new.counters.iter().find(|&counter| {
            let limit = rules.session_limits()[counter.0].limit.in_state(state);
            limit.is_some_and(|limit| self.logons.get(counter).copied().unwrap_or(0) >= limit)
        });
        full.map(|counter| (Reason::SessionLimit, routing.session_limits[counter.0]))
    }
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Opens a session, unless a filter or a session limit refuses it.
    pub fn log_on(&mut self, source: Arc<Source>) -> Result<SessionId, Refusal> {
        self.try_log_on(source).map_err(|(session, reason, rule)| {
            self.sessions.discard(*session);
            Refusal { reason, rule: Some(self.labels[rule].name.clone()) }
        })
    }

    /// Like [`log_on`](Self::log_on), for a logon that a request asks for. A refusal rejects that
    /// request, and its account has the workload that it would have had.
    pub fn log_on_for(
        &mut self,
        source: Arc<Source>,
        query: &Query,
        submission: Submission<'_>,
    ) -> Result<SessionId, RequestOutcome> {
        self.try_log_on(source).map_err(|(session, reason, rule)| {
            self.outcome_outside_queue(*session, query, submission).stopped_by(reason, Some(rule))
        })
    }

    /// The account of a request that ends before it meets the rules, with the workload that it would
    /// have had. Nothing is counted.
    pub fn outcome_unsubmitted(
        &mut self,
        source: Arc<Source>,
        query: &Query,
        submission: Submission<'_>,
    ) -> RequestOutcome {
        let session = self.sessions.prepare(source, &self.routing);
        self.outcome_outside_queue(session, query, submission)
    }

    fn outcome_outside_queue(
        &mut self,
        session: Session,
        query: &Query,
        submission: Submission<'_>,
    ) -> RequestOutcome {
        let nobody = SessionId::default();
        let request = self.routing.classify(Duration::ZERO, nobody, &session, query, &submission);
        self.sessions.discard(session);
        request.outcome(&self.routing)
    }

    fn try_log_on(
        &mut self,
        source: Arc<Source>,
    ) -> Result<SessionId, (Box<Session>, Reason, NameId)> {
        let session = self.sessions.prepare(source, &self.routing);
        if let Some((reason, rule)) =
            self.sessions.obstacle(&session, &self.routing, self.states.state)
        {
            return Err((Box::new(session), reason, rule));
        }
        Ok(self.sessions.open(session))
    }

    /// Goes on with a session under another source, as after a change of account or query band, and gives
    /// its new id. That is no logon, so nothing refuses it.
    pub fn change_source(&mut self, id: SessionId, source: Arc<Source>) -> SessionId {
        self.log_off(id);
        let session = self.sessions.prepare(source, &self.routing);
        self.sessions.open(session)
    }

    /// The throttles that would count such a request, each with its counter's key. Nothing is counted.
    pub fn throttles_for(
        &self,
        source: Arc<Source>,
        query: &Query,
    ) -> Vec<(&Throttle, Option<Arc<str>>)> {
        let (mut scratch, mut needs) = (Sessions::default(), Vec::new());
        let session = scratch.prepare(source, &self.routing);
        let (nobody, plain) = (SessionId::default(), Submission::default());
        let request = self.routing.classify(Duration::ZERO, nobody, &session, query, &plain);
        self.routing.needs(&session, &request, &mut needs);
        let named = needs.into_iter().map(|need| {
            let key = need.key.map(|key| scratch.names.text(&key).clone());
            (&self.routing.throttles[need.throttle].rule, key)
        });
        named.collect()
    }

    /// Closes a session. Its requests, if any are left, go on until they are finished.
    pub fn log_off(&mut self, id: SessionId) {
        let Sessions { table, presence, logons, .. } = &mut self.sessions;
        let Some(presence) = presence.get_mut(id).filter(|presence| presence.is_logged_on) else {
            return;
        };
        presence.is_logged_on = false;
        for counter in &table[id].counters {
            match logons.get_mut(counter) {
                Some(count @ 2..) => *count -= 1,
                _ => drop(logons.remove(counter)),
            }
        }
        self.sessions.remove_if_idle(id);
    }
}

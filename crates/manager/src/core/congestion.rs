//! What stands in the way of a request that was refused, by which to tell when to try again.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;

use super::keys::ReplicaId;
use super::meters::TrackId;
use super::request::{Context, Request};
use super::{Core, NameId, RequestId, SessionId, Submission};

/// The requests on one counter.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Congestion {
    /// The counter's throttle, or `None` for all requests together.
    pub(crate) rule: Option<NameId>,
    /// Whether the counter is that of one user or other key, and not one that all share.
    pub(crate) is_keyed: bool,
    pub(crate) is_full: bool,
    pub(crate) running: usize,
    pub(crate) waiting: usize,
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Returns the state of the counter that a query would need of the throttle named `rule`.
    pub(crate) fn congestion(
        &mut self,
        session: SessionId,
        query: &Query,
        rule: &str,
    ) -> Option<Congestion> {
        let logon = self.sessions.table.get_mut(session)?;
        let (submission, workloads) = (Submission::default(), &self.workloads);
        let choice = submission.choose_workload(&self.active.rules, &logon.prepared, query);
        let context = Context::new(logon.workload, workloads, &self.states);
        let request =
            Request::new(Duration::ZERO, session, query, &submission, choice, workloads, context);
        let needs = logon.needs(&self.active, &request).iter();
        let is_named = |index| self.active.throttle_at(index).is_some_and(|it| *it.label == *rule);
        let found = needs.filter(|need| is_named(need.throttle)).map(|need| {
            let rule = Some(self.active.rule_of(need.throttle));
            let idle = Congestion { rule, is_keyed: need.key.is_some(), ..Congestion::default() };
            self.queue.counter(need).map_or(idle, |counter| Congestion {
                is_full: !counter.has_room(need.weight),
                running: counter.running as usize,
                waiting: counter.waiting as usize,
                ..idle
            })
        });
        found.max_by_key(|it| (it.is_full, it.waiting))
    }

    /// Lists the throttle of each counter that a request holds.
    pub(crate) fn throttles_of(&self, id: RequestId) -> impl Iterator<Item = NameId> {
        self.queue.claims(id).map(|(counter, _)| self.active.rule_of(counter.throttle()))
    }

    /// Estimates how long the meter named `rule` will take to have room for a new arrival: until
    /// its count next falls, and then for as long as its rate needs to admit those that it defers.
    pub(crate) fn meter_wait(&self, now: Duration, rule: &str) -> Option<Duration> {
        let id = self.rules().meters().first_id(|meter| *meter.label == *rule)?;
        let id = TrackId { meter: id, replica: ReplicaId::NONE };
        let (track, deferred) =
            (&self.meters[id], self.queue.counter(&id.need(&self.active))?.waiting);
        let unit = track.window.unit;
        let Some(limit @ 1..) = track.limit else { return Some(unit) };
        let falls = track.window.next_expiry().unwrap_or_default().saturating_sub(now);
        Some(falls + unit * deferred / limit)
    }
}

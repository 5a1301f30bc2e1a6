//! A request's way through its meters, which come before the throttles.
//!
//! The delay queue knows each meter as one more throttle, which is leased no slots while the meter
//! is closed and all otherwise. A deferred request waits there for its meters alone, behind every
//! delayed request. When they open, it is counted and arrives again, this time at the throttles.
//!
//! A meter has no slots to keep, and two busy ones may never be open together. So in a fair queue
//! a request waits for one closed meter at a time, and each counts it as it admits it.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_dbql::EventKind;
use ampgate_rules::ruleset::OverLimit;
use ampgate_throttle::{self as throttle, Counter, Precedence, Wait};

use super::keys::{Key, ReplicaId};
use super::meters::{TrackId, TrackIds};
use super::request::Request;
use super::{Admission, Core, NameId, Notice, RequestId, RequestOutcome, SessionId};

impl<Q: Borrow<Query>> Core<Q> {
    /// Counts an arrival in its meters, unless one of them is closed to it. Returns whether it did.
    #[inline(never)]
    pub(super) fn pass_open_meters(&mut self, now: Duration, request: &mut Request<Q>) -> bool {
        self.meters.reach(self.sessions.table[request.session].replica, &self.active, now);
        self.admit_fitting(now);
        let meters = self.meters_of(request);
        let is_open = |&id: &TrackId| !self.meters[id].is_closed(now);
        let passes = request.skips_queue(self.rules()) || meters.iter().all(is_open);
        if passes && let Some(rule) = self.count_in_meters(now, request.tag, &meters) {
            request.warn(rule);
        }
        passes
    }

    /// Defers or rejects an arrival that a meter is closed to.
    #[inline(never)]
    pub(super) fn defer(&mut self, now: Duration, mut request: Request<Q>) -> Admission {
        let Request { session, workload, .. } = request;
        let outcome = request.outcome(&self.workloads, false, Wait::default());
        request.is_deferred = true;
        let logon = &self.sessions.table[session];
        let needs = logon.meter_needs(&self.active, &self.meters, &request, now);
        let precedence = logon.precedence(&self.active, &self.workloads, &request);
        match self.queue.submit(now, &needs, precedence, request) {
            throttle::Admission::Started(_) => unreachable!("a closed meter has no room"),
            throttle::Admission::Delayed { ticket: id, throttle } => {
                self.sessions.add_request(session);
                self.workloads[workload].deferred += 1;
                self.request_mut(id).defer_rule = Some(self.active.rule_of(throttle));
                self.make_way(now);
                Admission::Delayed(id)
            }
            throttle::Admission::Rejected(refusal) => {
                Admission::Rejected(self.refused(outcome, refusal))
            }
        }
    }

    /// Slides the windows, opens and closes the meters, and starts or passes on those that fit.
    #[cold]
    pub(super) fn update_meters(&mut self, now: Duration) {
        for id in self.meters.ids(self.rules()) {
            self.update_meter(now, id);
            self.set_gate(now, id);
        }
        self.start_waiters(now);
        self.meters.settle(now);
    }

    /// Takes a request that the awaited meters have admitted on to another, or to the throttles.
    #[inline(never)]
    pub(super) fn admit_deferred(&mut self, now: Duration, id: RequestId) {
        let awaited = self.queue.claims(id).filter_map(|(counter, _)| self.track_of(counter));
        let awaited: TrackIds = awaited.collect();
        let meters = self.meters_of(self.request(id));
        if meters.iter().all(|it| awaited.contains(it) || !self.meters[*it].is_closed(now)) {
            return self.pass_on(now, id, &meters);
        }
        self.leave_meters(now, id, &awaited);
        for TrackId { meter, .. } in awaited {
            let rule = self.active.rule_of(self.active.index_of(meter));
            self.request_mut(id).note_fired(rule);
        }
        let request = self.request(id);
        let &Request { session, workload, .. } = request;
        let outcome = request.outcome(&self.workloads, false, Wait::default());
        let logon = &self.sessions.table[session];
        let needs = logon.meter_needs(&self.active, &self.meters, request, now);
        let precedence = logon.precedence(&self.active, &self.workloads, request);
        match self.queue.resubmit(now, id, &needs, precedence).expect("it goes on") {
            throttle::Admission::Started(_) => self.admit_deferred(now, id),
            throttle::Admission::Delayed { .. } => self.report_shed(),
            throttle::Admission::Rejected(refusal) => {
                self.workloads[workload].deferred -= 1;
                self.report_refused(id, session, self.refused(outcome, refusal));
            }
        }
    }

    /// Takes a deferred request on to the throttles, which start, delay or reject it. `meters` are
    /// those that have yet to count it.
    #[inline(never)]
    pub(super) fn pass_on(&mut self, now: Duration, id: RequestId, meters: &[TrackId]) {
        self.end_deferral(now, id, meters);
        let request = self.queue.get(id).expect("the request has not ended");
        let &Request { tag, session, workload, .. } = request;
        let outcome = request.outcome(&self.workloads, false, Wait::default());
        let logon = &mut self.sessions.table[session];
        let precedence = logon.precedence(&self.active, &self.workloads, request);
        let needs = logon.needs(&self.active, request);
        match self.queue.resubmit(now, id, needs, precedence).expect("it goes on") {
            throttle::Admission::Started(_) => self.announce_start(now, id),
            throttle::Admission::Delayed { throttle, .. } => {
                self.enter_waiting(now, id, workload, throttle);
                self.notices.push_back(Notice::Queued { id, tag });
                self.report_shed();
            }
            throttle::Admission::Rejected(refusal) => {
                self.report_refused(id, session, self.refused(outcome, refusal));
            }
        }
    }

    /// Reports a deferred request that was refused when it arrived again.
    fn report_refused(&mut self, id: RequestId, session: SessionId, outcome: RequestOutcome) {
        self.blocker.waiters.remove(&id);
        self.sessions.remove_request(session);
        self.notices.push_back(Notice::Dropped { id, outcome });
    }

    /// Starts a deferred request, whatever the meters and limits. Returns whether it passed one.
    pub(super) fn force_deferred(&mut self, now: Duration, id: RequestId, cause: &str) -> bool {
        self.end_deferral(now, id, &self.meters_of(self.request(id)));
        self.queue.resubmit(now, id, &[], Precedence::default());
        let passes_a_limit = self.reassign(now, id, cause);
        self.announce_start(now, id);
        passes_a_limit
    }

    /// Counts a deferred request in all the meters that have yet to count it.
    fn end_deferral(&mut self, now: Duration, id: RequestId, meters: &[TrackId]) {
        self.leave_meters(now, id, meters);
        let workload = self.request(id).workload;
        self.workloads[workload].deferred -= 1;
        self.request_mut(id).is_deferred = false;
    }

    /// Counts a deferred request in some meters, and notes how long it has waited for them.
    fn leave_meters(&mut self, now: Duration, id: RequestId, meters: &[TrackId]) {
        let warning = self.count_in_meters(now, self.request(id).tag, meters);
        let waited = self.queue.wait(now, id).unwrap_or_default().total;
        let request = self.request_mut(id);
        request.defer = (request.defer.or_zero() + waited).into();
        if let Some(rule) = warning {
            request.warn(rule);
        }
    }

    pub(super) fn meters_of(&self, request: &Request<Q>) -> TrackIds {
        self.sessions.table[request.session].meters(&self.active, request)
    }

    /// Counts a request in its meters. Returns the first that warns of it.
    fn count_in_meters(&mut self, now: Duration, tag: u64, meters: &[TrackId]) -> Option<NameId> {
        let mut first_warning = None;
        for &id in meters {
            self.update_meter(now, id);
            let was_acting = self.meters.count(id, now);
            self.set_gate(now, id);
            let track = &self.meters[id];
            if was_acting && track.action == OverLimit::Warn {
                let (count, limit) = (track.window.total(), track.own_limit().unwrap_or_default());
                let detail =
                    format!("{count} in {:?} against a limit of {limit}", track.window.unit);
                let rule = self.active.rule_of(self.active.index_of(id.meter));
                let name = self.name(rule).name.clone();
                self.log(now, EventKind::MeterWarning, Some(tag), Some(name), detail);
                first_warning.get_or_insert(rule);
            }
        }
        first_warning
    }

    fn update_meter(&mut self, now: Duration, id: TrackId) {
        self.meters[id].update(now, &self.active.rules.meters()[id.meter], self.states.state);
    }

    /// Returns the meter's count that a counter of the delay queue stands for, if any.
    pub(super) fn track_of(&self, counter: &Counter<Key>) -> Option<TrackId> {
        let replica = match counter.key {
            Some(Key::OfReplica(replica, _)) => replica,
            _ => ReplicaId::NONE,
        };
        Some(TrackId { meter: self.active.meter_at(counter.throttle())?, replica })
    }

    /// Tells the delay queue whether a meter is closed, and what it then does with arrivals.
    fn set_gate(&mut self, now: Duration, id: TrackId) {
        let (need, track) = (id.need(&self.active), &self.meters[id]);
        let rejects = track.action == OverLimit::Reject;
        let over_limit = if rejects { OverLimit::Reject } else { OverLimit::Delay };
        self.queue.set_over_limit(now, need.throttle, over_limit);
        self.queue.set_lease(now, &need, track.gate(now));
    }
}

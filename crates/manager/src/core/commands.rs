//! What a DBA does while work runs. Exceptions and the blocker use the same means.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_throttle::Cause;

use ampgate_dbql::EventKind;

use super::routing::Routing;
use super::timer::Timer;
use super::{Core, NameId, Notice, Reason, RequestId};
use crate::ruleset::{Condition, EventId, Ruleset, WorkloadId};

/// Why a command changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// The request has ended, or is being aborted.
    #[error("the request has ended")]
    Ended,
    /// Only a waiter can be released.
    #[error("the request is not in the delay queue")]
    NotWaiting,
    /// The active ruleset has no workload of this name.
    #[error("the active ruleset has no workload `{0}`")]
    UnknownWorkload(String),
    /// The active ruleset has no user-defined event of this name.
    #[error("the active ruleset has no event `{0}` with `when = \"raised\"`")]
    UnknownEvent(String),
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Starts a waiter, whatever the limits.
    pub fn release(&mut self, now: Duration, id: RequestId) -> Result<(), CommandError> {
        let tag = self.commandable(id)?;
        if !self.queue.is_waiting(id) {
            return Err(CommandError::NotWaiting);
        }
        self.log(now, EventKind::Release, Some(tag), None, "released by an administrator".into());
        self.force(now, id, Cause::ManualRelease);
        Ok(())
    }

    /// Drops a waiter, or asks the caller to stop a running request.
    pub fn abort(&mut self, now: Duration, id: RequestId) -> Result<(), CommandError> {
        let tag = self.commandable(id)?;
        self.log(now, EventKind::Abort, Some(tag), None, "aborted by an administrator".into());
        self.stop(now, id, Reason::Administrator, None);
        Ok(())
    }

    /// Rejects a waiter whose caller will wait no longer, in the name of the first throttle that holds it.
    pub fn give_up(&mut self, now: Duration, id: RequestId) {
        let full = self.queue.claims(id).find(|(counter, weight)| !counter.has_room(*weight));
        let rule = full.map(|(counter, _)| self.routing.throttles[counter.throttle()].label);
        if self.queue.is_waiting(id) {
            self.stop(now, id, Reason::Throttle, rule);
        }
    }

    /// Moves a request to another workload. A running one takes its slots there, whatever the limits.
    /// A waiter keeps its waiting time, and now waits for those slots.
    pub fn move_to(
        &mut self,
        now: Duration,
        id: RequestId,
        workload: &str,
    ) -> Result<(), CommandError> {
        let tag = self.commandable(id)?;
        let unknown = || CommandError::UnknownWorkload(workload.to_owned());
        let to = self.routing.find_workload(workload).ok_or_else(unknown)?;
        let detail = format!(
            "moved from {} by an administrator",
            self.workload_name(self.request(id).workload)
        );
        self.log(now, EventKind::Move, Some(tag), Some(self.workload_name(to).clone()), detail);
        self.transfer(now, id, to, Cause::ManualMove);
        Ok(())
    }

    /// Makes a user-defined event true, and samples it at once.
    pub fn raise_event(&mut self, now: Duration, event: &str) -> Result<(), CommandError> {
        self.set_raised(now, event, true)
    }

    /// Makes a user-defined event false, and samples it at once.
    pub fn clear_event(&mut self, now: Duration, event: &str) -> Result<(), CommandError> {
        self.set_raised(now, event, false)
    }

    /// Replaces the ruleset. Every session and request is counted against the new one, and none is ended.
    ///
    /// Requests are classified again, except those that were moved to a workload which still exists.
    /// Waiters keep their place and their waiting time.
    pub fn activate(&mut self, now: Duration, rules: Arc<Ruleset>) {
        let (running, waiting) = (self.queue.running(), self.queue.waiting());
        let detail = format!("with {running} running and {waiting} delayed");
        self.log(now, EventKind::Activate, None, None, detail);

        let old_state = self.state().name.clone();
        let new = Routing::new(rules, &self.system_info, &mut self.labels);
        let old = std::mem::replace(&mut self.routing, new);
        let rules = self.routing.rules.clone();
        self.timer = Timer::restarted(&rules, now);
        self.states = self.states.carried_over(&old.rules, &rules);
        // The workloads' loads are not known until the requests have been counted in the new state.
        let by_time_or_hand =
            |event: EventId| !matches!(rules.events()[event].when, Condition::Workload(..));
        self.sample_events(now, None, by_time_or_hand);
        if !self.state().name.is(&old_state) {
            self.log_state_change(now);
        }
        self.routing.set_environment(self.states.environment, &mut self.labels);
        self.sessions.recount(&self.routing);
        self.recount_requests(now, &old.rules);
        self.notices.push_back(Notice::PrioritiesChanged);
    }

    fn recount_requests(&mut self, now: Duration, old: &Ruleset) {
        let Self { queue, routing, sessions, notices, .. } = self;
        let mut ids = Vec::new();
        let throttles = routing.throttles_in(self.states.state);
        let excesses = queue.replace_throttles(now, throttles, |id, request, needs| {
            let (session, was) =
                (&sessions[request.session], &old.workloads()[request.workload].name);
            let kept = request.pinned.then(|| routing.find_workload(was)).flatten();
            let classified = || routing.workload(session, request.query.borrow(), Some(was)).0;
            (request.workload, request.pinned) = (kept.unwrap_or_else(classified), kept.is_some());
            if routing.rules.workloads()[request.workload].name.text != was.text {
                notices.push_back(Notice::Moved { id, tag: request.tag });
            }
            routing.needs(session, request, needs);
            ids.push((id, request.workload));
            routing.workload_states[request.workload].queue_rank
        });
        self.log_excesses(now, None, excesses);

        let skips_queue = self.routing.rules.settings().prevent_mid_transaction_delays;
        for (id, workload) in ids {
            if !self.queue.is_waiting(id) {
                self.routing.workload_states[workload].running += 1;
                self.update_watch(now, id);
                continue;
            }
            self.routing.workload_states[workload].add_waiter(id);
            self.request_mut(id).first_workload = self.routing.workload_states[workload].label;
            if skips_queue && self.request(id).holds_locks {
                self.force(now, id, Cause::MidTransactionBypass);
            }
        }
    }

    fn set_raised(
        &mut self,
        now: Duration,
        name: &str,
        is_raised: bool,
    ) -> Result<(), CommandError> {
        let events = self.routing.rules.events();
        let found = events.first_id(|event| event.when == Condition::Raised && event.name.is(name));
        let event = found.ok_or_else(|| CommandError::UnknownEvent(name.to_owned()))?;
        self.states.set_raised(event, is_raised);
        self.sample(now, None, |other| other == event);
        self.timer.want_sample(now);
        Ok(())
    }

    /// The tag of a request that a command can still act on.
    fn commandable(&self, id: RequestId) -> Result<u64, CommandError> {
        let request = self.queue.get(id).filter(|request| request.stopped.is_none());
        request.map(|request| request.tag).ok_or(CommandError::Ended)
    }

    /// Starts a waiter, whatever the limits.
    pub(super) fn force(&mut self, now: Duration, id: RequestId, cause: Cause) {
        let excesses = self.queue.force(now, id, cause).expect("the request waits");
        let request = self.request_mut(id);
        request.throttle_bypassed = cause == Cause::MidTransactionBypass && !excesses.is_empty();
        let tag = request.tag;
        self.log_excesses(now, Some(tag), excesses);
        self.waiter_started(now, id);
    }

    pub(super) fn stop(
        &mut self,
        now: Duration,
        id: RequestId,
        reason: Reason,
        rule: Option<NameId>,
    ) {
        if self.queue.is_waiting(id) {
            let outcome = self.finish(now, id).expect("the request waits").stopped_by(reason, rule);
            return self.notices.push_back(Notice::Dropped { id, outcome });
        }
        let request = self.request_mut(id);
        (request.stopped, request.rule) = (Some(reason), rule.or(request.rule));
        let (tag, refusal) = (request.tag, self.labels.names.refusal_by(reason, rule));
        self.update_watch(now, id);
        self.notices.push_back(Notice::Abort { id, tag, refusal });
    }

    pub(super) fn transfer(&mut self, now: Duration, id: RequestId, to: WorkloadId, cause: Cause) {
        let request = self.request_mut(id);
        let (tag, from) = (request.tag, std::mem::replace(&mut request.workload, to));
        request.pinned = true;
        let workload_states = &mut self.routing.workload_states;
        if self.queue.is_waiting(id) {
            workload_states[from].remove_waiter(id);
            workload_states[to].add_waiter(id);
            self.request_mut(id).first_workload = self.routing.workload_states[to].label;
        } else {
            workload_states[from].running -= 1;
            workload_states[to].running += 1;
            self.update_watch(now, id);
        }
        self.reassign(now, id, cause);
        self.notices.push_back(Notice::Moved { id, tag });
    }

    /// Brings a request's counters and its place in the queue in line with its workload and phase.
    pub(super) fn reassign(&mut self, now: Duration, id: RequestId, cause: Cause) {
        let request = self.queue.get(id).expect("the request has not ended");
        self.routing.needs(&self.sessions[request.session], request, &mut self.needs);
        let (tag, index) = (request.tag, self.routing.workload_states[request.workload].queue_rank);
        let excesses = self.queue.reassign(now, id, &self.needs, index, cause);
        self.log_excesses(now, Some(tag), excesses);
    }
}

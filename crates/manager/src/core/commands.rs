//! What an administrator does while work runs. Exceptions and the blocker use the same means.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Query, fold};
use ampgate_dbql::EventKind;
use ampgate_rules::ruleset::{Condition, Ruleset, WorkloadId};
use ampgate_throttle::Counter;

use super::active_rules::ActiveRules;
use super::keys::Key;
use super::{
    Core, CounterStatus, NameId, Notice, Reason, Refusal, RequestId, Submission, workloads,
};

/// Why a command changed nothing.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum CommandError {
    /// The request has ended, or is being aborted.
    #[error("the request has ended")]
    Ended,
    /// The request is running, and only a waiter can be released.
    #[error("the request is not in the delay queue")]
    NotWaiting,
    /// This throttle or meter holds the request, and has `manual_release = false`.
    #[error("the request waits for `{0}`, which allows no manual release or abort")]
    Protected(String),
    /// The active ruleset has no workload of this name.
    #[error("the active ruleset has no workload `{0}`")]
    UnknownWorkload(String),
    /// The active ruleset has no user-defined event of this name.
    #[error("the active ruleset has no event `{0}` with `when = \"raised\"`")]
    UnknownEvent(String),
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Starts a delayed request whatever the limits, or passes a deferred one on to the throttles.
    ///
    /// # Errors
    /// Fails if the request is running or has ended, or if a rule that holds it forbids this.
    pub fn release(&mut self, now: Duration, id: RequestId) -> Result<(), CommandError> {
        let tag = self.commandable(id)?;
        if !self.queue.is_waiting(id) {
            return Err(CommandError::NotWaiting);
        }
        self.check_protection(id)?;
        self.log(now, EventKind::Release, Some(tag), None, "released by an administrator".into());
        match self.request(id).is_deferred {
            true => self.pass_on(now, id, &self.meters_of(self.request(id))),
            false => _ = self.force(now, id, "manual release"),
        }
        Ok(())
    }

    /// Drops a waiter, or asks the caller to stop a running request.
    ///
    /// # Errors
    /// Fails if the request has ended or is already being aborted, or if a rule that holds it
    /// forbids this.
    pub fn abort(&mut self, now: Duration, id: RequestId) -> Result<(), CommandError> {
        let tag = self.commandable(id)?;
        self.check_protection(id)?;
        self.log(now, EventKind::Abort, Some(tag), None, "aborted by an administrator".into());
        self.stop(now, id, Reason::Administrator, None);
        Ok(())
    }

    /// Rejects a waiter whose caller will wait no longer, and blames the first rule that holds it.
    pub fn give_up(&mut self, now: Duration, id: RequestId) {
        let rule = self.holders(id).next().map(|index| self.active.rule_of(index));
        if self.queue.is_waiting(id) {
            let reason = if self.is_deferred(id) { Reason::Meter } else { Reason::Throttle };
            self.stop(now, id, reason, rule);
        }
    }

    /// Moves a request to another workload. A running request takes its slots there, whatever the
    /// limits. A waiter keeps its waiting time, and now waits for those slots.
    ///
    /// # Errors
    /// Fails if the request has ended, or if the ruleset has no workload of that name.
    pub fn move_to(
        &mut self,
        now: Duration,
        id: RequestId,
        workload: &str,
    ) -> Result<(), CommandError> {
        let tag = self.commandable(id)?;
        let to = self.find_workload(workload)?;
        let from = self.workload_name(self.request(id).workload);
        let detail = format!("moved from {from} by an administrator");
        self.log(now, EventKind::Move, Some(tag), Some(self.workload_name(to).clone()), detail);
        self.transfer(now, id, to, "manual move");
        Ok(())
    }

    /// Makes a user-defined event true or false, and samples it at once.
    ///
    /// # Errors
    /// Fails if the ruleset has no event of that name with `when = "raised"`.
    pub fn set_event(
        &mut self,
        now: Duration,
        name: &str,
        is_raised: bool,
    ) -> Result<(), CommandError> {
        let events = self.rules().events();
        let found = events
            .first_id(|event| event.when == Condition::Raised && fold(&event.name) == fold(name));
        let event = found.ok_or_else(|| CommandError::UnknownEvent(name.to_owned()))?;
        self.states.events[event].is_raised = is_raised;
        self.sample(now, None, |other| other == event);
        self.timer.want_sample(now);
        Ok(())
    }

    /// Replaces the ruleset. Every session and request counts against the new one, and none ends.
    ///
    /// Requests are classified again, except those that were moved to a workload which still
    /// exists. Waiters keep their order in the queue and their waiting time.
    pub fn activate(&mut self, now: Duration, rules: Arc<Ruleset>) {
        self.log_activation(now);
        let old_state = self.state().name.clone();
        let old = self.rules().clone();
        self.active =
            ActiveRules::new(rules.clone(), &self.system, self.active.role, &mut self.names);
        let idle = workloads::idle(&rules, &mut self.names);
        let before = std::mem::replace(&mut self.workloads, idle);
        workloads::carry_over(&before, &old, &mut self.workloads, &rules);
        let last_replica = self.sessions.replicas.last();
        self.meters = self.meters.carried_over(&old, &self.active, last_replica, now);
        self.flex.triggered = None;
        self.timer.restart(&rules, now);
        self.states = self.states.carried_over(&old, &rules);
        self.sample_events(now, None, |_| true);
        if fold(&self.state().name) != fold(&old_state) {
            self.log_state_change(now);
        }
        self.apply_environment();
        self.sessions.recount(&self.active);
        self.recount_requests(now, &old);
        self.notices.push_back(Notice::PrioritiesChanged);
    }

    /// Activates a ruleset that has the same rules and throttles as the active one, with other
    /// limits. It routes as that one does, so no session or request is classified again.
    pub(crate) fn change_limits(&mut self, now: Duration, rules: Arc<Ruleset>) {
        self.log_activation(now);
        self.active.throttles = rules.all_throttles(self.system.awts_per_amp);
        self.active.rules = rules;
        self.apply_limits(now, "ruleset change");
    }

    fn log_activation(&mut self, now: Duration) {
        let detail =
            format!("with {} running and {} delayed", self.queue.running(), self.queue.waiting());
        self.log(now, EventKind::Activate, None, None, detail);
    }

    fn recount_requests(&mut self, now: Duration, old: &Ruleset) {
        let Self { queue, active, workloads, sessions, notices, meters, .. } = self;
        let mut ids = Vec::new();
        let throttles = active.for_queue(self.states.state);
        let excesses =
            queue.replace_throttles(now, throttles, active.policy(), |id, request, needs| {
                let session = &mut sessions.table[request.session];
                let query = request.query.borrow();
                let was = &old.workloads()[request.workload].name;
                let again = Submission {
                    workload: request.pinned.then_some(was),
                    fallback_workload: Some(was),
                    ..Submission::default()
                };
                (request.workload, request.pinned) =
                    again.choose_workload(&active.rules, &session.prepared, query);
                if active.rules.workloads()[request.workload].name != *was {
                    notices.push_back(Notice::Moved { id, tag: request.tag });
                }
                ids.push(id);
                match request.is_deferred {
                    true => needs.extend(session.meter_needs(active, meters, request, now)),
                    false => needs.extend_from_slice(session.needs(active, request)),
                }
                session.precedence(active, workloads, request)
            });
        self.log_excesses(now, None, "ruleset change", excesses);

        for id in ids {
            self.count_in_workload(now, id);
            if self.queue.is_waiting(id) && self.request(id).skips_queue(self.rules()) {
                self.request_mut(id).throttle_bypassed =
                    self.force(now, id, "mid-transaction bypass");
            }
        }
    }

    /// Counts a request in the workload that a move or a new ruleset has just given it.
    fn count_in_workload(&mut self, now: Duration, id: RequestId) {
        let workload = self.request(id).workload;
        if self.queue.is_waiting(id) {
            let waited = self.queue.wait(now, id).unwrap_or_default().total;
            match self.request(id).is_deferred {
                true => self.workloads[workload].deferred += 1,
                false => self.workloads[workload].add_waiter(id, now.saturating_sub(waited)),
            }
            self.request_mut(id).first_workload = self.workloads[workload].class.name;
        } else {
            self.workloads[workload].running += 1;
            self.update_watch(now, id);
        }
    }

    /// Logs counters that have passed their limits. `cause` says why, in the words of the log.
    pub(super) fn log_excesses(
        &mut self,
        now: Duration,
        tag: Option<u64>,
        cause: &str,
        excesses: Vec<Counter<Key>>,
    ) {
        for counter in &excesses {
            let CounterStatus { rule, key, replica, used, limit, .. } = self.status(counter);
            let whose = key.map(|key| format!(" for {key}")).unwrap_or_default();
            let place = replica.map(|name| format!(" on {name}")).unwrap_or_default();
            let limit = limit.unwrap_or_default();
            let part = counter.lease().map(|lease| lease.expected).filter(|&part| part < limit);
            let left = part.map(|part| format!(", of which other replicas leave {part}"));
            let left = left.unwrap_or_default();
            let detail = format!("{cause}: {used} against a limit of {limit}{whose}{place}{left}");
            self.log(now, EventKind::OverLimit, tag, Some(rule), detail);
        }
    }

    /// Notes that a request has started past the limits of throttles that only warn.
    #[inline(never)]
    pub(super) fn warn_of_excesses(&mut self, now: Duration, id: RequestId) {
        let counters = self.queue.claims(id).map(|(counter, _)| counter);
        let excesses: Vec<_> =
            counters.filter(|it| it.only_warns() && it.is_over_limit()).cloned().collect();
        if let Some(first) = excesses.first() {
            let rule = self.active.rule_of(first.throttle());
            self.request_mut(id).warn(rule);
            self.log_excesses(now, Some(self.request(id).tag), "warning only", excesses);
        }
    }

    pub(super) fn find_workload(&self, name: &str) -> Result<WorkloadId, CommandError> {
        self.rules().find_workload(name).ok_or_else(|| CommandError::UnknownWorkload(name.into()))
    }

    /// Returns the tag of a request that a command can still act on.
    fn commandable(&self, id: RequestId) -> Result<u64, CommandError> {
        let request = self.queue.get(id).filter(|request| request.stopped.is_none());
        request.map(|request| request.tag).ok_or(CommandError::Ended)
    }

    /// Lists the throttles or meters that keep a request waiting, by their index in the queue.
    fn holders(&self, id: RequestId) -> impl Iterator<Item = usize> {
        self.queue.holders(id).map(Counter::throttle)
    }

    fn check_protection(&self, id: RequestId) -> Result<(), CommandError> {
        let Some(index) = self.holders(id).find(|&it| !self.active.allows_manual_release(it))
        else {
            return Ok(());
        };
        Err(CommandError::Protected(self.name(self.active.rule_of(index)).name.to_string()))
    }

    /// Starts a waiter, whatever the meters and limits. Returns whether it passed a limit.
    pub(super) fn force(&mut self, now: Duration, id: RequestId, cause: &str) -> bool {
        if self.request(id).is_deferred {
            return self.force_deferred(now, id, cause);
        }
        let excesses = self.queue.force(now, id).expect("the request waits");
        let passes_a_limit = !excesses.is_empty();
        self.log_excesses(now, Some(self.request(id).tag), cause, excesses);
        self.waiter_started(now, id);
        passes_a_limit
    }

    pub(super) fn stop(&mut self, now: Duration, id: RequestId, why: Reason, rule: Option<NameId>) {
        if self.queue.is_waiting(id) {
            let outcome = self.finish(now, id).expect("the request waits").stopped_by(why, rule);
            return self.notices.push_back(Notice::Dropped { id, outcome });
        }
        let refusal = Refusal::new(why, rule, &self.names.table);
        let request = self.request_mut(id);
        request.stopped = Some(why);
        request.rule = rule.or(request.rule);
        self.update_watch(now, id);
        self.notices.push_back(Notice::Abort { id, tag: self.request(id).tag, refusal });
    }

    pub(super) fn transfer(&mut self, now: Duration, id: RequestId, to: WorkloadId, cause: &str) {
        let request = self.request_mut(id);
        request.pinned = true;
        let from = std::mem::replace(&mut request.workload, to);
        let is_deferred = request.is_deferred;
        if self.queue.is_waiting(id) {
            self.workloads[from].remove_waiter(id, is_deferred);
        } else {
            self.workloads[from].running -= 1;
        }
        self.count_in_workload(now, id);
        self.reassign(now, id, cause);
        self.notices.push_back(Notice::Moved { id, tag: self.request(id).tag });
    }

    /// Brings a request's counters and its rank in the queue in line with its workload and phase.
    /// Returns whether that passed a limit.
    pub(super) fn reassign(&mut self, now: Duration, id: RequestId, cause: &str) -> bool {
        let request = self.queue.get(id).expect("the request has not ended");
        let (tag, session) = (request.tag, &mut self.sessions.table[request.session]);
        let precedence = session.precedence(&self.active, &self.workloads, request);
        let excesses = match request.is_deferred {
            true => {
                let needs = session.meter_needs(&self.active, &self.meters, request, now);
                self.queue.reassign(now, id, &needs, precedence)
            }
            false => self.queue.reassign(now, id, session.needs(&self.active, request), precedence),
        };
        let passes_a_limit = !excesses.is_empty();
        self.log_excesses(now, Some(tag), cause, excesses);
        passes_a_limit
    }
}

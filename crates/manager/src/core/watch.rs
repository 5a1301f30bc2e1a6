//! What the caller reports about requests, and the checks that act on those reports.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::{Query, Statement};
use ampgate_dbql::EventKind;
use ampgate_rules::ruleset::{BlockAction, ExceptionAction};

use super::checks::{ExceptionRule, Watch, WatchId, harshest};
use super::request::Request;
use super::{Core, NameId, Reason, RequestId, Usage};

impl<Q: Borrow<Query>> Core<Q> {
    /// Whether any exception can still fire for the request. If not, its usage is ignored.
    #[inline]
    pub fn is_watched(&self, id: RequestId) -> bool {
        self.queue.get(id).is_some_and(|request| request.watch.is_some())
    }

    /// Lists the watched requests with their tags, in no particular order.
    pub fn watched(&self) -> impl Iterator<Item = (RequestId, u64)> {
        self.watches.ids().map(|watch| self.tagged(watch))
    }

    pub(super) fn tagged(&self, watch: WatchId) -> (RequestId, u64) {
        let id = self.watches[watch].request;
        (id, self.request(id).tag)
    }

    /// Says what a running request has used. The next check goes by this report.
    #[inline]
    pub fn report(&mut self, now: Duration, id: RequestId, usage: Usage) {
        if let Some(watch) = self.queue.get(id).and_then(|request| request.watch) {
            self.watches[watch].usage = usage;
            self.watches[watch].reported = now;
            self.review_watch(now, watch);
        }
    }

    /// Checks a running request's exceptions now, against its last report. Those on skew wait for
    /// the next periodic check.
    #[inline]
    pub fn step_ended(&mut self, now: Duration, id: RequestId) {
        if self.queue.get(id).and_then(|request| self.fires_at(request)).is_some_and(|at| at <= now)
        {
            self.fire_exceptions(now, id);
        }
    }

    /// Says whether a delayed request's transaction holds a lock that a running request waits for.
    pub fn set_blocking(&mut self, now: Duration, id: RequestId, is_blocking: bool) {
        if self.queue.is_waiting(id) {
            self.want_check(now);
            self.blocker.set(now, id, is_blocking);
        }
    }

    /// Says that a running utility job has reached a phase, counted from 0. A job never goes back.
    pub fn set_utility_phase(&mut self, now: Duration, id: RequestId, phase: usize) {
        let phase = phase.try_into().unwrap_or(u8::MAX);
        if !self.queue.is_waiting(id)
            && let Some(request) = self.queue.get_mut(id).filter(|request| request.phase < phase)
        {
            request.phase = phase;
            self.reassign(now, id, "weight change");
        }
    }

    /// Watches a running request if an exception can still fire for it, and otherwise stops.
    pub(super) fn update_watch(&mut self, now: Duration, id: RequestId) {
        let request = self.request(id);
        let is_needed = request.stopped.is_none() && self.unfired(request).next().is_some();
        match (request.watch, is_needed) {
            (None, true) => {
                let arrived = request.arrived;
                self.want_check(now);
                let (usage, skew) = Default::default();
                let watch =
                    Watch { request: id, arrived, usage, reported: now, skew, timeout: None };
                let watch = self.watches.insert(watch);
                self.request_mut(id).watch = Some(watch);
                self.review_watch(now, watch);
            }
            (Some(watch), false) => {
                self.unwatch(watch);
                self.request_mut(id).watch = None;
            }
            (Some(watch), true) => self.review_watch(now, watch),
            (None, false) => {}
        }
    }

    #[inline]
    pub(super) fn unwatch(&mut self, watch: WatchId) {
        if let Some(Watch { request, timeout: Some(at), .. }) = self.watches.remove(watch) {
            self.timeouts.remove(&(at, request));
        }
    }

    /// Follows a change in a watched request's usage or in its exceptions.
    #[inline]
    pub(super) fn review_watch(&mut self, now: Duration, watch: WatchId) {
        self.watches.note_change(watch);
        // An earlier ruleset may have left timeouts that the present one does not have.
        if self.active.has_timeouts || !self.timeouts.is_empty() {
            self.find_timeout(now, watch);
        }
    }

    /// Works out when time alone will make one of a service's exceptions fire for a request.
    fn find_timeout(&mut self, now: Duration, watch: WatchId) {
        let id = self.watches[watch].request;
        let rules = self.unfired(self.request(id)).filter(|rule| rule.is_timeout);
        let first = rules.filter_map(|rule| self.watches[watch].passes_at(rule)).min();
        let new = first.map(|at| at.max(now));
        let old = std::mem::replace(&mut self.watches[watch].timeout, new);
        if old != new {
            old.map(|at| self.timeouts.remove(&(at, id)));
            self.timeouts.extend(new.map(|at| (at, id)));
        }
    }

    #[inline]
    pub(super) fn fire_timeouts(&mut self, now: Duration) {
        while let Some(&(_, id)) = self.timeouts.first().filter(|&&(at, _)| at <= now) {
            self.fire_exceptions(now, id);
        }
    }

    /// Makes the periodic check that was `due` at a multiple of the interval.
    pub(super) fn check(&mut self, now: Duration, due: Duration) {
        let changed = self.watches.begin_check(now);
        if self.active.tests_skew {
            for watch in changed {
                let Watch { request, usage, skew, .. } = &mut self.watches[watch];
                let workload = self.queue.get(*request).expect("a watched request runs").workload;
                skew.end_interval(usage, &self.active.exceptions[workload]);
            }
        }
        let mut firing: Vec<_> = self.firing_times().filter(|&(_, at)| at <= now).collect();
        firing.sort_unstable();
        for (id, _) in firing {
            self.fire_exceptions(now, id);
        }
        for watch in Vec::from_iter(self.watches.changed()) {
            self.watches[watch].skew.is_under_test = false;
            let fires_at = self.fires_at(self.request(self.watches[watch].request));
            self.watches.put_aside(watch, fires_at);
        }

        let settings = self.active.rules.settings();
        let action = settings.block_action;
        for (id, lasted) in self.blocker.take_due(due, settings) {
            let kind = match action {
                BlockAction::Log => EventKind::BlockerLog,
                BlockAction::Release => EventKind::BlockerRelease,
                BlockAction::Abort => EventKind::BlockerAbort,
            };
            let detail = format!("delayed while running work has waited {lasted:?} for its locks");
            self.log(now, kind, Some(self.request(id).tag), None, detail);
            match action {
                BlockAction::Log => {}
                BlockAction::Release => _ = self.force(now, id, "blocker release"),
                BlockAction::Abort => self.stop(now, id, Reason::Blocker, None),
            }
        }
    }

    /// Lists requests for which an exception will fire if only time goes on, and when. Of those
    /// that have not changed since the last check, it lists only the first.
    pub(super) fn firing_times(&self) -> impl Iterator<Item = (RequestId, Duration)> {
        let watches = self.watches.changed().chain(self.watches.first_due());
        let ids = watches.map(|watch| self.watches[watch].request);
        ids.filter_map(|id| Some((id, self.fires_at(self.request(id))?)))
    }

    #[inline]
    fn fires_at(&self, request: &Request<Q>) -> Option<Duration> {
        let watch = &self.watches[request.watch?];
        self.unfired(request).filter_map(|rule| watch.passes_at(rule)).min()
    }

    /// Whether some exception is in force in only some environments.
    pub(super) fn exceptions_vary(&self) -> bool {
        self.rules().exceptions().iter().any(|it| it.environments.is_some())
    }

    fn unfired(&self, request: &Request<Q>) -> impl Iterator<Item = &ExceptionRule> {
        let rules = self.active.exceptions[request.workload].iter();
        rules.filter(|rule| !request.fired.contains(&rule.name))
    }

    /// Returns the exceptions that a check would fire, and the one whose action would be taken.
    pub(super) fn verdict(
        &self,
        now: Duration,
        id: RequestId,
    ) -> (Vec<ExceptionRule>, Option<(NameId, ExceptionAction)>) {
        let request = self.request(id);
        let passes_at = |rule: &ExceptionRule| self.watches[request.watch?].passes_at(rule);
        let fired = self.unfired(request).filter(|rule| passes_at(rule).is_some_and(|t| t <= now));
        let fired: Vec<_> = fired.copied().collect();
        let is_select = request.query.borrow().statement == Some(Statement::Select);
        let priority = |workload| self.workloads[workload].class.priority;
        let chosen = harshest(&fired, is_select && !request.has_written, priority);
        (fired, chosen)
    }

    #[cold]
    fn fire_exceptions(&mut self, now: Duration, id: RequestId) {
        let (fired, chosen) = self.verdict(now, id);
        for rule in fired {
            let (bits, thresholds) = rule.describe();
            let request = self.request_mut(id);
            request.note_fired(rule.name);
            request.exception_value |= bits;
            let detail = match chosen.filter(|&(name, _)| name == rule.name) {
                Some((_, ExceptionAction::Abort)) => format!("{thresholds}: aborted"),
                Some((_, ExceptionAction::MoveTo(to))) => {
                    format!("{thresholds}: moved to {}", self.workload_name(to))
                }
                _ => format!("{thresholds}: logged"),
            };
            let name = self.name(rule.name).name.clone();
            self.log(now, EventKind::Exception, Some(self.request(id).tag), Some(name), detail);
        }
        match chosen {
            Some((rule, ExceptionAction::Abort)) => {
                self.stop(now, id, Reason::Exception, Some(rule))
            }
            Some((_, ExceptionAction::MoveTo(to))) => self.transfer(now, id, to, "exception move"),
            _ => self.update_watch(now, id),
        }
    }
}

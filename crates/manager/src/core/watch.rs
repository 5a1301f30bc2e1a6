//! What is reported of requests, and the checks that act on it.

use std::borrow::Borrow;
use std::time::Duration;

use ampgate_classify::{Query, Statement};
use ampgate_throttle::Cause;
use slotmap::DenseSlotMap;

use ampgate_dbql::EventKind;

use super::exceptions::{ExceptionEffect, ExceptionRule, Progress, effect};
use super::request::Request;
use super::{Core, NameId, Reason, RequestId, Usage};
use crate::ruleset::{BlockAction, WorkloadId};

slotmap::new_key_type! {
    pub(super) struct WatchId;
}

/// The running requests for which some exception can still fire.
pub(super) type Watches = DenseSlotMap<WatchId, (RequestId, Progress)>;

impl<Q: Borrow<Query>> Core<Q> {
    /// Whether any exception can still fire for the request. If not, its usage is of no interest.
    #[inline]
    pub fn is_watched(&self, id: RequestId) -> bool {
        self.queue.get(id).is_some_and(|request| request.watch.is_some())
    }

    /// The requests that are watched, each with its tag, in no particular order.
    pub fn watched(&self) -> impl Iterator<Item = (RequestId, u64)> {
        self.watches.values().map(|&(id, _)| (id, self.request(id).tag))
    }

    /// Says what a running request has used. It counts at the next check.
    #[inline]
    pub fn report(&mut self, now: Duration, id: RequestId, usage: Usage) {
        if let Some(watch) = self.queue.get(id).and_then(|request| request.watch) {
            let progress = &mut self.watches[watch].1;
            (progress.usage, progress.reported) = (usage, now);
        }
    }

    /// Checks a running request's exceptions now, against its last report.
    #[inline]
    pub fn step_ended(&mut self, now: Duration, id: RequestId) {
        let Some(request) = self.queue.get(id) else { return };
        if request
            .watch
            .is_some_and(|watch| self.fires_at(request, watch).is_some_and(|at| at <= now))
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

    /// Says that a running utility job has gone on to a phase, counted from 0. It never goes back.
    pub fn set_utility_phase(&mut self, now: Duration, id: RequestId, phase: usize) {
        let phase = phase.try_into().unwrap_or(u8::MAX);
        if !self.queue.is_waiting(id)
            && let Some(request) = self.queue.get_mut(id).filter(|request| request.phase < phase)
        {
            request.phase = phase;
            self.reassign(now, id, Cause::WeightChange);
        }
    }

    /// Begins or ends the watch on a running request, as its workload and its past require.
    pub(super) fn update_watch(&mut self, now: Duration, id: RequestId) {
        let request = self.request(id);
        let is_needed = request.stopped.is_none() && self.unfired(request).next().is_some();
        match (request.watch, is_needed) {
            (None, true) => {
                let (arrived, usage) = (request.arrived, Usage::default());
                self.want_check(now);
                let watch = self.watches.insert((id, Progress { arrived, usage, reported: now }));
                self.request_mut(id).watch = Some(watch);
            }
            (Some(watch), false) => {
                self.watches.remove(watch);
                self.request_mut(id).watch = None;
            }
            _ => {}
        }
    }

    /// The periodic check, for the multiple `due` of the interval.
    pub(super) fn check(&mut self, now: Duration, due: Duration) {
        let mut firing: Vec<_> = self.firing_times().filter(|&(_, at)| at <= now).collect();
        firing.sort_unstable();
        firing.into_iter().for_each(|(id, _)| self.fire_exceptions(now, id));

        let settings = self.routing.rules.settings();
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
                BlockAction::Release => self.force(now, id, Cause::BlockerRelease),
                BlockAction::Abort => self.stop(now, id, Reason::Blocker, None),
            }
        }
    }

    /// For each request, when an exception will fire if nothing but time goes on.
    pub(super) fn firing_times(&self) -> impl Iterator<Item = (RequestId, Duration)> {
        let watches = self.watches.iter();
        watches.filter_map(|(watch, &(id, _))| Some((id, self.fires_at(self.request(id), watch)?)))
    }

    fn fires_at(&self, request: &Request<Q>, watch: WatchId) -> Option<Duration> {
        let progress = &self.watches[watch].1;
        self.unfired(request).filter_map(|check| progress.passes_at(&check.rule.when)).min()
    }

    fn unfired<'a>(&'a self, request: &'a Request<Q>) -> impl Iterator<Item = &'a ExceptionRule> {
        let indexes = self.routing.workload_states[request.workload].exceptions.iter();
        indexes
            .map(|&index| &self.routing.exception_rules[index])
            .filter(|c| !request.fired().contains(&c.label))
    }

    /// The exceptions that a check would fire, and the one among them whose sanction is applied.
    pub(super) fn verdict(
        &self,
        now: Duration,
        id: RequestId,
    ) -> (Vec<&ExceptionRule>, Option<(NameId, ExceptionEffect)>) {
        let request = self.request(id);
        let passed =
            |check: &ExceptionRule| self.watches[request.watch?].1.passes_at(&check.rule.when);
        let fired: Vec<_> =
            self.unfired(request).filter(|c| passed(c).is_some_and(|at| at <= now)).collect();
        let is_select = request.query.borrow().statement == Some(Statement::Select);
        let priority = |workload: WorkloadId| self.routing.workload_states[workload].priority;
        let chosen = effect(&fired, is_select && !request.has_written, priority);
        (fired, chosen)
    }

    #[cold]
    fn fire_exceptions(&mut self, now: Duration, id: RequestId) {
        let (fired, chosen) = self.verdict(now, id);
        let fired: Vec<(_, Vec<_>)> =
            fired.iter().map(|c| (c.label, c.thresholds().collect())).collect();
        for (label, thresholds) in fired {
            let (bits, words): (Vec<u32>, Vec<String>) = thresholds.into_iter().unzip();
            let request = self.request_mut(id);
            request.fired = Some([request.fired(), &[label]].concat().into());
            request.exception_value |= bits.iter().sum::<u32>();
            let tag = request.tag;
            let done = match chosen.filter(|chosen| chosen.0 == label) {
                None => "logged".to_owned(),
                Some((_, ExceptionEffect::Abort)) => "aborted".to_owned(),
                Some((_, ExceptionEffect::MoveTo(to))) => {
                    format!("moved to {}", self.workload_name(to))
                }
            };
            let (rule, detail) = (self.labels[label].name.clone(), words.join(" and "));
            self.log(now, EventKind::Exception, Some(tag), Some(rule), format!("{detail}: {done}"));
        }
        match chosen {
            None => self.update_watch(now, id),
            Some((rule, ExceptionEffect::Abort)) => {
                self.stop(now, id, Reason::Exception, Some(rule))
            }
            Some((_, ExceptionEffect::MoveTo(to))) => {
                self.transfer(now, id, to, Cause::ExceptionMove)
            }
        }
    }
}

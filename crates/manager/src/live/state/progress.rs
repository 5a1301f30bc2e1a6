//! What passes between the manager and a request while that runs.

use std::task::Waker;
use std::time::Duration;

use super::{Entry, EntryId, Stage, State};
use crate::core::{Refusal, RequestId, SessionId, Usage};

#[derive(Default)]
pub(super) struct Progress {
    pub(super) reported: Option<Usage>,
    reported_at: Duration,
    /// The length of its past lock waits, and the start of the present one.
    blocked_for: Duration,
    blocked_since: Option<Duration>,
    blocked_by: Vec<SessionId>,
    abort: Option<Refusal>,
    has_unseen_move: bool,
    /// The futures that wait for an abort or a move, each under a number of its own.
    listeners: Vec<(u64, Waker)>,
}

impl Progress {
    /// The lock waits that the manager has timed, and those that were reported.
    pub(super) fn blocked(&self, now: Duration) -> Duration {
        let timed = self.blocked_for + self.blocked_since.map_or(Duration::ZERO, |at| now - at);
        let Some(usage) = self.reported else { return timed };
        let growth = if usage.is_blocked { now - self.reported_at } else { Duration::ZERO };
        timed.saturating_add(usage.blocked).saturating_add(growth)
    }

    fn usage(&self, now: Duration) -> Usage {
        let usage = self.reported.unwrap_or_default();
        let is_blocked = usage.is_blocked || self.blocked_since.is_some();
        Usage { blocked: self.blocked(now), is_blocked, ..usage }
    }
}

impl Entry {
    /// Why the manager wants it stopped, if it does.
    pub(in crate::live) fn abort(&self) -> Option<&Refusal> {
        self.progress.as_ref()?.abort.as_ref()
    }

    /// Whether it has been moved since this was last asked.
    pub(in crate::live) fn take_move(&mut self) -> bool {
        self.progress.as_mut().is_some_and(|progress| std::mem::take(&mut progress.has_unseen_move))
    }
}

impl State {
    /// Takes a request's usage so far, and checks its exceptions against it.
    pub(in crate::live) fn report(&mut self, id: RequestId, key: EntryId, mut usage: Usage) {
        // A service with no AMPs counts as one, which did all the work.
        usage.amps = usage.amps.max(1);
        usage.max_amp_cpu = usage.max_amp_cpu.max(usage.cpu / usage.amps);
        let progress = self.entries[key].progress.get_or_insert_default();
        (progress.reported, progress.reported_at) = (Some(usage), self.now);
        self.report_again(id, key);
        self.core.step_ended(self.now, id);
    }

    /// Begins, changes or ends a request's lock wait.
    pub(in crate::live) fn set_blocked(
        &mut self,
        id: RequestId,
        key: EntryId,
        by: Option<Vec<SessionId>>,
    ) {
        let progress = self.entries[key].progress.get_or_insert_default();
        if let Some(since) = progress.blocked_since {
            progress.blocked_for += self.now - since;
        }
        progress.blocked_since = by.is_some().then_some(self.now);
        let new = by.unwrap_or_default();
        let old = std::mem::replace(&mut progress.blocked_by, new.clone());
        // The new ones first, so that a session which still blocks does so without a break.
        new.into_iter().for_each(|session| self.add_blocker(session));
        old.into_iter().for_each(|session| self.remove_blocker(session));
        self.report_again(id, key);
    }

    /// Has `waker` woken at the request's next abort or move, in place of the one under `number`.
    pub(in crate::live) fn listen(
        &mut self,
        key: EntryId,
        number: &mut Option<u64>,
        waker: &Waker,
    ) {
        let number = *number.get_or_insert_with(|| {
            self.last_listener += 1;
            self.last_listener
        });
        let listeners = &mut self.entries[key].progress.get_or_insert_default().listeners;
        match listeners.iter_mut().find(|(own, _)| *own == number) {
            None => listeners.push((number, waker.clone())),
            Some((_, known)) if known.will_wake(waker) => {}
            Some((_, known)) => {
                self.effects.add().wakers.push(std::mem::replace(known, waker.clone()))
            }
        }
    }

    /// Returns the waker, to be dropped once the lock is released.
    pub(in crate::live) fn stop_listening(&mut self, key: EntryId, number: u64) -> Option<Waker> {
        let listeners = &mut self.entries[key].progress.as_mut()?.listeners;
        let at = listeners.iter().position(|(own, _)| *own == number)?;
        Some(listeners.swap_remove(at).1)
    }

    pub(super) fn note_abort(&mut self, key: EntryId, refusal: Refusal) {
        self.tell(key, |progress| progress.abort = Some(refusal));
    }

    pub(super) fn note_move(&mut self, id: RequestId, key: EntryId) {
        // A waiter's owner has seen no workload yet.
        if matches!(self.entries[key].stage, Stage::Granted | Stage::Running) {
            self.tell(key, |progress| progress.has_unseen_move = true);
            self.report_again(id, key);
        }
    }

    /// The core keeps only the usage that an exception needs, and a new ruleset may need more.
    pub(super) fn report_all_again(&mut self) {
        for (id, tag) in self.core.watched().collect::<Vec<_>>() {
            self.report_again(id, EntryId::tagged(tag));
        }
    }

    /// For a request that has ended.
    #[cold]
    pub(super) fn forget(&mut self, progress: Progress) {
        progress.blocked_by.into_iter().for_each(|session| self.remove_blocker(session));
        self.effects.add().wakers.extend(progress.listeners.into_iter().map(|(_, waker)| waker));
    }

    fn report_again(&mut self, id: RequestId, key: EntryId) {
        if let Some(progress) = &self.entries[key].progress {
            self.core.report(self.now, id, progress.usage(self.now));
        }
    }

    fn tell(&mut self, key: EntryId, news: impl FnOnce(&mut Progress)) {
        let progress = self.entries[key].progress.get_or_insert_default();
        news(progress);
        self.effects.add().wakers.extend(progress.listeners.drain(..).map(|(_, waker)| waker));
    }

    fn add_blocker(&mut self, session: SessionId) {
        let blocked = self.blockers.entry(session).or_default();
        *blocked += 1;
        if *blocked == 1 {
            self.mark_waiters(session, true);
        }
    }

    fn remove_blocker(&mut self, session: SessionId) {
        match self.blockers.get_mut(&session) {
            Some(blocked @ 2..) => *blocked -= 1,
            _ => {
                self.blockers.remove(&session);
                self.mark_waiters(session, false);
            }
        }
    }

    fn mark_waiters(&mut self, session: SessionId, is_blocking: bool) {
        for &id in self.logons.get(session).into_iter().flat_map(|logon| &logon.waiters) {
            self.core.set_blocking(self.now, id, is_blocking);
        }
    }
}

//! What passes between the manager and a request while the request runs.

use std::task::Waker;
use std::time::Duration;

use super::entry::{EntryId, Progress, Stage, Verdict};
use super::state::State;
use crate::{SessionId, Usage};

impl State {
    /// Takes a request's usage so far, and checks its exceptions against it.
    pub(super) fn report(&mut self, key: EntryId, mut usage: Usage) {
        // A service with no AMPs counts as one, which did all the work.
        usage.amps = usage.amps.max(1);
        usage.max_amp_cpu = usage.max_amp_cpu.max(usage.cpu / usage.amps);
        let progress = self.entries[key].progress.get_or_insert_default();
        progress.reported = Some(usage);
        progress.reported_at = self.now;
        self.report_again(key);
        self.core.step_ended(self.now, self.entries[key].id());
    }

    /// Counts a request as a success, unless it has failed or never ran, and returns how long its
    /// answer is to be held.
    pub(super) fn complete(&mut self, key: EntryId) -> Duration {
        let entry = &mut self.entries[key];
        if !matches!((&entry.stage, entry.verdict), (Stage::Running, Verdict::Open)) {
            return Duration::ZERO;
        }
        entry.verdict = Verdict::Completed;
        self.core.complete(self.now, entry.id())
    }

    /// Begins, changes or ends a request's lock wait.
    pub(super) fn set_blocked(&mut self, key: EntryId, by: Option<Vec<SessionId>>) {
        let progress = self.entries[key].progress.get_or_insert_default();
        if let Some(since) = progress.blocked_since {
            progress.blocked_for += self.now - since;
        }
        progress.blocked_since = by.is_some().then_some(self.now);
        let new = by.unwrap_or_default();
        let old = std::mem::replace(&mut progress.blocked_by, new.clone());
        // The new holders come first, so that a session which still blocks does so without a break.
        for session in new {
            let blocked = self.blockers.entry(session).or_default();
            *blocked += 1;
            if *blocked == 1 {
                self.mark_waiters(session, true);
            }
        }
        for session in old {
            self.remove_blocker(session);
        }
        self.report_again(key);
    }

    /// Registers `waker` under `number`, to be woken at the request's next abort or move.
    pub(super) fn listen(&mut self, key: EntryId, number: &mut Option<u64>, waker: &Waker) {
        let progress = self.entries[key].progress.get_or_insert_default();
        progress.last_listener += 1;
        let number = *number.get_or_insert(progress.last_listener);
        match progress.listeners.iter_mut().find(|(own, _)| *own == number) {
            None => progress.listeners.push((number, waker.clone())),
            Some((_, known)) => self.effects.update_waker(known, waker),
        }
    }

    pub(super) fn note_move(&mut self, key: EntryId) {
        // A waiter's owner has seen no workload yet.
        if matches!(self.entries[key].stage, Stage::Granted | Stage::Running) {
            self.tell(key, |progress| progress.has_unseen_move = true);
            self.report_again(key);
        }
    }

    /// The core keeps only the usage that an exception needs, and a new ruleset may need more.
    pub(super) fn report_all_again(&mut self) {
        for (_, tag) in self.core.watched().collect::<Vec<_>>() {
            self.report_again(EntryId::from_tag(tag));
        }
    }

    #[cold]
    pub(super) fn forget(&mut self, progress: Progress) {
        for session in progress.blocked_by {
            self.remove_blocker(session);
        }
        self.effects.add().wakers.extend(progress.listeners.into_iter().map(|(_, waker)| waker));
    }

    fn report_again(&mut self, key: EntryId) {
        let Some(progress) = &self.entries[key].progress else { return };
        let mut usage = progress.reported.unwrap_or_default();
        usage.blocked = progress.blocked(self.now);
        usage.is_blocked |= progress.blocked_since.is_some();
        self.core.report(self.now, self.entries[key].id(), usage);
    }

    pub(super) fn tell(&mut self, key: EntryId, news: impl FnOnce(&mut Progress)) {
        let progress = self.entries[key].progress.get_or_insert_default();
        news(progress);
        self.effects.add().wakers.extend(progress.listeners.drain(..).map(|(_, waker)| waker));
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
        for &id in self.sessions.get(session).into_iter().flat_map(|entry| &entry.waiters) {
            self.core.set_blocking(self.now, id, is_blocking);
        }
    }
}

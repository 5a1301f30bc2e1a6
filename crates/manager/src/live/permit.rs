//! A running request's slots, and what the request and the manager tell each other.

use std::borrow::Cow;
use std::future::poll_fn;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};
use std::{fmt, mem, thread};

use ampgate_dbql::{Failure, codes};

use super::entry::EntryId;
use super::shared::Shared;
use super::state::{Accepted, State};
use super::threads::Threads;
use super::{Hold, parking};
use crate::core::ServiceClass;
use crate::{Priority, Refusal, RequestId, SessionId, Source, Usage};

/// What a session shares with its permits. Dropping it logs the session off.
pub(super) struct Logon {
    pub(super) shared: Arc<Shared>,
    pub(super) id: SessionId,
    pub(super) source: Arc<Source>,
    /// The session's [`Locks`](super::Locks), as a number.
    pub(super) locks: AtomicU8,
    pub(super) _threads: Arc<Threads>,
}

impl Drop for Logon {
    fn drop(&mut self) {
        let mut state = self.shared.lock();
        state.core.log_off(self.id);
        state.sessions.remove(self.id);
    }
}

/// Permission to run one request. Dropping it, even in a panic, frees the request's slots.
///
/// The manager cannot stop work; it can only ask. Watch for that with [`aborted`](Self::aborted),
/// [`check`](Self::check) or the result of [`report`](Self::report).
#[must_use = "the request ends when its permit is dropped"]
pub struct Permit<'s> {
    pub(super) logon: Cow<'s, Arc<Logon>>,
    pub(super) entry: EntryId,
    query_id: u64,
    /// The seat that it took, if it started as an express request.
    seat: Option<u8>,
}

impl<'s> Permit<'s> {
    #[inline]
    pub(super) fn new(logon: &'s Arc<Logon>, accepted: &Accepted) -> Self {
        let &Accepted { entry, query_id, seat, .. } = accepted;
        Self { logon: Cow::Borrowed(logon), entry, query_id, seat }
    }

    /// Makes the permit keep its session logged on by itself, so that it can move to another task.
    pub fn into_owned(mut self) -> Permit<'static> {
        let logon = Cow::Owned(Arc::clone(&self.logon));
        Permit {
            logon,
            entry: mem::take(&mut self.entry),
            query_id: self.query_id,
            seat: self.seat,
        }
    }

    /// Returns the id by which the [`Manager`](super::Manager)'s commands name the request.
    pub fn id(&self) -> RequestId {
        self.logon.shared.lock().entries[self.entry].id()
    }

    /// Returns the request's `QueryID` in the log and in events.
    pub fn query_id(&self) -> u64 {
        self.query_id
    }

    /// Returns the workload that the request is in now.
    pub fn workload(&self) -> Arc<str> {
        self.workload_in(&self.logon.shared.lock())
    }

    /// Returns the request's priority, for a service that can schedule by it.
    pub fn priority(&self) -> Priority {
        self.service_class().priority
    }

    /// Returns the request's priority with its partition, its hard limit and the like. The manager
    /// enforces none of these, because only the service can share out its CPU and I/O.
    pub fn service_class(&self) -> ServiceClass {
        let state = self.logon.shared.lock();
        state.core.service_class(state.entries[self.entry].id()).expect("a permit's request runs")
    }

    /// Asks whether the request may go on.
    ///
    /// # Errors
    /// Fails if the request must stop. It keeps its slots until the permit is dropped.
    pub fn check(&self) -> Result<(), Refusal> {
        self.logon.shared.lock_only().entries[self.entry].abort().cloned().map_or(Ok(()), Err)
    }

    /// Reports the total usage so far, and checks exceptions at once. The log gets the last report.
    ///
    /// # Errors
    /// Fails if the request must stop, as [`check`](Self::check) does.
    pub fn report(&self, usage: Usage) -> Result<(), Refusal> {
        self.logon.shared.change(|state, _| state.report(self.entry, usage));
        self.check()
    }

    /// Says that the request waits for a lock, and which of this manager's sessions hold the lock,
    /// if any do. Call this again when the holders change.
    ///
    /// The manager times the wait, on top of any blocked time in a [`report`](Self::report). If one
    /// of those sessions has a request in the delay queue, the blocker acts on that request.
    pub fn blocked_by(&self, holders: impl IntoIterator<Item = SessionId>) {
        let holders = Some(holders.into_iter().collect());
        self.logon.shared.change(|state, _| state.set_blocked(self.entry, holders));
    }

    /// Says that the request no longer waits for a lock.
    pub fn unblocked(&self) {
        self.logon.shared.change(|state, _| state.set_blocked(self.entry, None));
    }

    /// Says that a utility job has reached a phase, counted from 0, that needs fewer AWTs.
    pub fn set_utility_phase(&self, phase: usize) {
        self.logon.shared.change(|state, now| {
            state.core.set_utility_phase(now, state.entries[self.entry].id(), phase);
        });
    }

    /// Waits until the request must stop, and says why.
    ///
    /// # Cancel safety
    /// This method is cancel safe. An abort stays, and every later call sees it at once.
    pub async fn aborted(&self) -> Refusal {
        self.listen(|state| state.entries[self.entry].abort().cloned()).await
    }

    /// Returns the new workload once an exception, a command or a new ruleset moves the request.
    ///
    /// # Cancel safety
    /// This method is cancel safe. A move is kept until one call has returned it.
    pub async fn moved(&self) -> Arc<str> {
        self.listen(|state| {
            let progress = state.entries[self.entry].progress.as_mut()?;
            mem::take(&mut progress.has_unseen_move).then(|| self.workload_in(state))
        })
        .await
    }

    /// Ends the request as dropping the permit does, and returns the rest of its workload's
    /// `min_response`. Wait for that before you send the answer.
    pub fn complete(self) -> Hold {
        self.mark_completed()
    }

    pub(super) fn mark_completed(&self) -> Hold {
        let until = self.logon.shared.change(|state, now| {
            let hold = state.complete(self.entry);
            if let Some(draft) = &mut state.entries[self.entry].draft {
                draft.held_until = now + hold;
            }
            (!hold.is_zero()).then(|| now + hold)
        });
        Hold::new(&self.logon, until, self.query_id)
    }

    /// Ends the request as aborted, with the service's own `ErrorCode` and `ErrorText` for the log.
    pub fn fail(self, code: u32, text: impl fmt::Display) {
        self.mark_failed(code, text);
    }

    /// Makes the request count as failed when it ends, as [`fail`](Self::fail) does. Use this for a
    /// permit that is shared, as in an `Arc`. The log keeps only the first failure.
    pub fn mark_failed(&self, code: u32, text: impl fmt::Display) {
        let shared = &self.logon.shared;
        let failure =
            shared.logs.then(|| Arc::new(Failure { code, text: text.to_string().into() }));
        let entry = &mut shared.lock().entries[self.entry];
        entry.verdict.fail(code);
        if let Some((draft, failure)) = entry.draft.as_mut().zip(failure) {
            draft.fail(failure);
        }
    }

    /// Works like [`check`](Self::check), and wakes `waker` at the next abort or move.
    #[cfg(feature = "http")]
    pub(super) fn check_and_listen(&self, waker: &Waker) -> Result<(), Refusal> {
        let mut state = self.logon.shared.lock();
        state.entries[self.entry].abort().cloned().map_or(Ok(()), Err)?;
        state.listen(self.entry, &mut None, waker);
        Ok(())
    }

    #[inline(never)]
    pub(super) fn poll_start(&self, waker: &Waker) -> Poll<Result<(), Refusal>> {
        let mut state = self.logon.shared.lock_only();
        let start = state.poll_start(self.entry, waker);
        self.logon.shared.unlock(state);
        start
    }

    /// Parks the thread until the delayed request may run, and gives up after `patience`.
    pub(super) fn block(self, patience: Duration) -> Result<Self, Refusal> {
        let deadline = Instant::now().checked_add(patience);
        let waker = parking::waker();
        while self.poll_start(&waker)?.is_pending() {
            match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
                None => thread::park(),
                Some(Duration::ZERO) => self.logon.shared.change(|state, now| {
                    state.core.give_up(now, state.entries[self.entry].id());
                }),
                Some(left) => thread::park_timeout(left),
            }
        }
        Ok(self)
    }

    /// Express requests can keep their seats: while there is one, nobody waits for these slots.
    #[inline(never)]
    fn end_in_core(&self) {
        let shared = &*self.logon.shared;
        if shared.is_observed && thread::panicking() {
            self.mark_failed(codes::PANICKED, "the request's thread panicked");
        }
        let mut state = shared.lock_only();
        // Reading the clock is slow, and often nothing needs the time.
        if shared.is_observed || state.core.has_waiters() || state.core.times_completions() {
            state.advance(shared.clock.now());
        }
        state.end(self.entry);
        shared.settle(state);
    }

    fn workload_in(&self, state: &State) -> Arc<str> {
        let id = state.entries[self.entry].id();
        let outcome = state.core.outcome(state.now, id).expect("a permit's request runs");
        state.core.name(outcome.final_workload).name.clone()
    }

    async fn listen<T>(&self, news: impl Fn(&mut State) -> Option<T>) -> T {
        let mut listener = Listener { permit: self, number: None };
        poll_fn(|context| {
            let mut state = self.logon.shared.lock();
            let news = news(&mut state);
            if news.is_none() {
                state.listen(self.entry, &mut listener.number, context.waker());
            }
            self.logon.shared.unlock(state);
            news.map_or(Poll::Pending, Poll::Ready)
        })
        .await
    }
}

impl Drop for Permit<'_> {
    #[inline]
    fn drop(&mut self) {
        if slotmap::Key::is_null(&self.entry) {
            return;
        }
        let shared = &*self.logon.shared;
        if !self.seat.is_some_and(|seat| shared.seats.leave(seat, self.query_id)) {
            self.end_in_core();
        }
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("query_id", &self.query_id).finish_non_exhaustive()
    }
}

/// Takes a future's waker back when the future is dropped, so that none pile up in a loop.
struct Listener<'a, 's> {
    permit: &'a Permit<'s>,
    number: Option<u64>,
}

impl Drop for Listener<'_, '_> {
    fn drop(&mut self) {
        let Some(number) = self.number else { return };
        let mut state = self.permit.logon.shared.lock();
        let Some(progress) = &mut state.entries[self.permit.entry].progress else { return };
        let index = progress.listeners.iter().position(|(own, _)| *own == number);
        let _listener = index.map(|index| progress.listeners.swap_remove(index));
        // Dropping a waker can drop a task and its permits, so the lock must be released first.
        drop(state);
    }
}

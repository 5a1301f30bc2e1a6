//! A running request's hold on its slots, and its line to the manager.

use std::borrow::Cow;
use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};
use std::{fmt, mem, thread};

use ampgate_dbql::Failure;

use super::Session;
use super::shared::Shared;
use super::state::{Accepted, EntryId, State};
use crate::Priority;
use crate::core::{Refusal, RequestId, SessionId, Usage};

/// The `ErrorCode` of a request whose permit was dropped by a panic.
const PANICKED: u32 = 9111;

/// Leave to run. Dropping it ends the request and frees its slots, also in a panic.
///
/// The manager cannot stop work: it asks. Watch for that with [`aborted`](Self::aborted),
/// [`check`](Self::check) or the result of [`report`](Self::report).
#[must_use = "the request ends when its permit is dropped"]
pub struct Permit<'s> {
    session: Cow<'s, Session>,
    id: RequestId,
    entry: EntryId,
    query_id: u64,
}

impl<'s> Permit<'s> {
    #[inline]
    pub(super) fn new(session: &'s Session, accepted: &Accepted) -> Self {
        let &Accepted { id, entry, query_id, .. } = accepted;
        Self { session: Cow::Borrowed(session), id, entry, query_id }
    }

    /// The same permit, keeping its session logged on by itself, so that it can move to another task.
    pub fn into_owned(mut self) -> Permit<'static> {
        let session = Cow::Owned(Session::clone(&self.session));
        Permit { session, id: self.id, entry: mem::take(&mut self.entry), query_id: self.query_id }
    }

    /// Names the request to the [`Manager`](super::Manager)'s commands.
    pub fn id(&self) -> RequestId {
        self.id
    }

    /// Its `QueryID` in the log and in events.
    pub fn query_id(&self) -> u64 {
        self.query_id
    }

    /// The workload that it is in now.
    pub fn workload(&self) -> Arc<str> {
        self.workload_in(&self.shared().state.lock())
    }

    /// That workload's priority, for a service that can schedule by it.
    pub fn priority(&self) -> Priority {
        let service_class = self.shared().state.lock().core.service_class(self.id);
        service_class.expect("a permit's request runs").priority
    }

    /// An error if the request must stop. It keeps its slots until the permit is dropped.
    pub fn check(&self) -> Result<(), Refusal> {
        self.shared().state.lock().entries[self.entry].abort().cloned().map_or(Ok(()), Err)
    }

    /// Says what the request has used so far, in all. Its exceptions are checked at once, and the
    /// result is that of [`check`](Self::check). The last report goes into the log.
    pub fn report(&self, usage: Usage) -> Result<(), Refusal> {
        self.shared().change(|state, _| state.report(self.id, self.entry, usage));
        self.check()
    }

    /// Says that the request waits for a lock, and which of this manager's sessions hold it, if any.
    /// Call it again when they change.
    ///
    /// The manager times the wait, on top of any blocked time in a [`report`](Self::report). If one
    /// of those sessions has a request in the delay queue, the blocker acts on that.
    pub fn blocked_by(&self, holders: impl IntoIterator<Item = SessionId>) {
        let holders = Some(holders.into_iter().collect());
        self.shared().change(|state, _| state.set_blocked(self.id, self.entry, holders));
    }

    /// Says that the request waits for no lock.
    pub fn unblocked(&self) {
        self.shared().change(|state, _| state.set_blocked(self.id, self.entry, None));
    }

    /// Says that a utility job has gone on to a phase, counted from 0, in which it needs fewer AWTs.
    pub fn set_utility_phase(&self, phase: usize) {
        self.shared().change(|state, now| state.core.set_utility_phase(now, self.id, phase));
    }

    /// Waits until the request must stop, and says why.
    ///
    /// # Cancel safety
    /// Cancel safe: an abort stays, and every later call sees it at once.
    pub async fn aborted(&self) -> Refusal {
        self.listen(|state| state.entries[self.entry].abort().cloned()).await
    }

    /// Waits until an exception, an administrator or a new ruleset has moved the request, and names
    /// the workload that it is in then.
    ///
    /// # Cancel safety
    /// Cancel safe: a move is kept until one call has returned it.
    pub async fn moved(&self) -> Arc<str> {
        self.listen(|state| state.entries[self.entry].take_move().then(|| self.workload_in(state)))
            .await
    }

    /// Ends the request as aborted, with the service's own `ErrorCode` and `ErrorText` for the log.
    pub fn fail(self, code: u32, text: impl fmt::Display) {
        self.set_failure(code, text);
    }

    /// What the log will say when the permit is dropped.
    pub(super) fn set_failure(&self, code: u32, text: impl fmt::Display) {
        if self.shared().logs {
            let failure = Arc::new(Failure { code, text: text.to_string().into() });
            self.shared().state.lock().entries[self.entry].fail(failure);
        }
    }

    pub(super) fn poll_start(&self, waker: &Waker) -> Poll<Result<(), Refusal>> {
        let mut state = self.shared().state.lock();
        let start = state.poll_start(self.entry, waker);
        self.shared().unlock(state);
        start
    }

    pub(super) fn give_up(&self) {
        self.shared().change(|state, now| state.core.give_up(now, self.id));
    }

    #[inline]
    fn shared(&self) -> &Shared {
        self.session.shared()
    }

    fn workload_in(&self, state: &State) -> Arc<str> {
        let outcome = state.core.outcome(state.now, self.id).expect("a permit's request runs");
        state.core.name(outcome.final_workload).name.clone()
    }

    async fn listen<T>(&self, news: impl Fn(&mut State) -> Option<T>) -> T {
        let mut listener = Listener { permit: self, number: None };
        poll_fn(|context| {
            let mut state = self.shared().state.lock();
            let news = news(&mut state);
            if news.is_none() {
                state.listen(self.entry, &mut listener.number, context.waker());
            }
            self.shared().unlock(state);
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
        let shared = self.shared();
        if shared.logs && thread::panicking() {
            self.set_failure(PANICKED, "the request's thread panicked");
        }
        let mut state = shared.state.lock();
        if state.times_endings() {
            state.advance(shared.clock.now());
        }
        state.end(self.id, self.entry);
        shared.settle(state);
    }
}

impl fmt::Debug for Permit<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Permit").field("query_id", &self.query_id).finish_non_exhaustive()
    }
}

/// Takes a future's waker back when the future is dropped, so that a `select!` loop piles up none.
struct Listener<'a, 's> {
    permit: &'a Permit<'s>,
    number: Option<u64>,
}

impl Drop for Listener<'_, '_> {
    fn drop(&mut self) {
        if let Some(number) = self.number {
            let waker = self.permit.shared().state.lock().stop_listening(self.permit.entry, number);
            drop(waker);
        }
    }
}

//! A logon, and the ways of asking it to admit a request.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU8, Ordering};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};
use std::{fmt, mem};

use super::log::Draft;
use super::shared::Shared;
use super::state::{Accepted, Arrival};
use super::{Manager, Permit};
use crate::core::{Refusal, SessionId};
use crate::{Query, Source};

/// One logon. Clones stand for the same one, which ends when the last of them is dropped.
///
/// Any number of its requests may run or wait at once. Each is described by a [`Query`], or by an
/// `Arc` of one, which a prepared statement can use again.
#[derive(Clone)]
pub struct Session(Arc<Logon>);

struct Logon {
    manager: Manager,
    id: SessionId,
    source: Arc<Source>,
    locks: AtomicU8,
}

/// The strongest lock that a session's open transaction holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Locks {
    /// None that keeps a writer waiting, or there is no open transaction.
    #[default]
    None,
    /// With `prevent_mid_transaction_delays`, its requests skip the delay queue.
    Read,
    /// Likewise, and it has changed rows, so that `abort-selects` spares it.
    Write,
}

impl Session {
    pub(super) fn new(manager: Manager, id: SessionId, source: Arc<Source>) -> Self {
        Self(Arc::new(Logon { manager, id, source, locks: AtomicU8::new(Locks::None as u8) }))
    }

    /// Names it to [`Permit::blocked_by`].
    pub fn id(&self) -> SessionId {
        self.0.id
    }

    /// Who logged on.
    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// Says what its transaction holds. This applies to the requests that arrive from now on.
    pub fn set_locks(&self, locks: Locks) {
        self.0.locks.store(locks as u8, Ordering::Relaxed);
    }

    /// Waits, on any runtime, until the request may run. It arrives when the future is first polled.
    ///
    /// # Cancel safety
    /// Dropping the future leaves the queue, or passes the slots on if they were just granted. Nothing
    /// leaks, but the place in the queue is lost.
    #[inline]
    pub fn admit(&self, query: impl Into<Arc<Query>>) -> Admit<'_> {
        Admit { session: self, step: AdmitState::New(query.into()) }
    }

    /// Blocks the thread until the request may run.
    #[inline]
    pub fn admit_blocking(&self, query: impl Into<Arc<Query>>) -> Result<Permit<'_>, Refusal> {
        self.admit_within(query, Duration::MAX)
    }

    /// Blocks the thread for at most `patience`. Then the refusal names a throttle that is still full.
    #[inline]
    pub fn admit_within(
        &self,
        query: impl Into<Arc<Query>>,
        patience: Duration,
    ) -> Result<Permit<'_>, Refusal> {
        let accepted = self.submit(query.into(), Waker::noop(), !patience.is_zero())?;
        let permit = Permit::new(self, &accepted);
        if accepted.waits { block(permit, patience) } else { Ok(permit) }
    }

    /// Never waits: a throttle that would delay the request rejects it.
    #[inline]
    pub fn try_admit(&self, query: impl Into<Arc<Query>>) -> Result<Permit<'_>, Refusal> {
        self.admit_within(query, Duration::ZERO)
    }

    #[inline]
    pub(super) fn shared(&self) -> &Shared {
        &self.0.manager.shared
    }

    #[inline]
    fn submit(
        &self,
        query: Arc<Query>,
        waker: &Waker,
        may_wait: bool,
    ) -> Result<Accepted, Refusal> {
        let locks = [Locks::None, Locks::Read, Locks::Write];
        let arrival = Arrival {
            session: self.0.id,
            locks: locks[usize::from(self.0.locks.load(Ordering::Relaxed))],
            draft: self.shared().logs.then(|| Draft::new(&self.0.source, &query)),
            waker,
        };
        self.shared().change(|state, now| {
            let accepted = state.submit(query, arrival)?;
            if accepted.waits && !may_wait {
                state.core.give_up(now, accepted.id);
            }
            Ok(accepted)
        })
    }
}

impl Drop for Logon {
    fn drop(&mut self) {
        self.manager.shared.state.lock().log_off(self.id);
    }
}

impl fmt::Debug for Session {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Session").field("user", &self.0.source.user).finish_non_exhaustive()
    }
}

/// The future of [`Session::admit`].
#[derive(Debug)]
#[must_use = "a request arrives only when its future is polled"]
pub struct Admit<'s> {
    session: &'s Session,
    step: AdmitState<'s>,
}

#[derive(Debug)]
enum AdmitState<'s> {
    New(Arc<Query>),
    /// The permit is not handed out yet. Dropping it is what cancels the wait.
    Waiting(Permit<'s>),
    Answered,
}

impl<'s> Future for Admit<'s> {
    type Output = Result<Permit<'s>, Refusal>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let (permit, start) = match mem::replace(&mut self.step, AdmitState::Answered) {
            AdmitState::New(query) => {
                let accepted = self.session.submit(query, context.waker(), true)?;
                let start = if accepted.waits { Poll::Pending } else { Poll::Ready(()) };
                (Permit::new(self.session, &accepted), start)
            }
            AdmitState::Waiting(permit) => {
                let start = permit.poll_start(context.waker())?;
                (permit, start)
            }
            AdmitState::Answered => panic!("`Admit` was polled after its answer"),
        };
        if start.is_ready() {
            return Poll::Ready(Ok(permit));
        }
        self.step = AdmitState::Waiting(permit);
        Poll::Pending
    }
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}

fn block(permit: Permit<'_>, patience: Duration) -> Result<Permit<'_>, Refusal> {
    let deadline = Instant::now().checked_add(patience);
    let waker = Waker::from(Arc::new(Unparker(thread::current())));
    while permit.poll_start(&waker)?.is_pending() {
        match deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())) {
            None => thread::park(),
            Some(Duration::ZERO) => permit.give_up(),
            Some(left) => thread::park_timeout(left),
        }
    }
    Ok(permit)
}

//! A session, and the ways of asking it to admit a request.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::task::{Context, Poll, Waker};
use std::time::Duration;
use std::{fmt, mem};

use super::Permit;
use super::draft::Draft;
use super::permit::Logon;
use super::state::{Accepted, State};
use super::sync::MutexGuard;
use crate::core::Submission;
use crate::{Query, Refusal, SessionId, Source};

/// One logon. Clones share the session, which ends when the last of them is dropped.
///
/// Any number of its requests may run or wait at once. Each is described by a [`Query`], or by an
/// `Arc` of one, which a prepared statement can use again.
#[derive(Clone)]
pub struct Session(pub(super) Arc<Logon>);

/// The strongest lock that a session's open transaction holds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Locks {
    /// There is no open transaction, or it holds no lock that keeps a writer waiting.
    #[default]
    None,
    /// It holds a read lock. With `prevent_mid_transaction_delays`, its requests skip the queue.
    Read,
    /// It has changed rows. This counts as `Read` does, and `abort-selects` spares its requests.
    Write,
}

impl Locks {
    /// Returns the submission of a request whose transaction holds these locks.
    #[inline]
    pub(super) fn submission(self, tag: u64) -> Submission<'static> {
        let (holds_locks, has_written) = (self != Self::None, self == Self::Write);
        Submission { tag, holds_locks, has_written, ..Submission::default() }
    }
}

impl Session {
    /// Returns the id by which [`Permit::blocked_by`] names this session.
    pub fn id(&self) -> SessionId {
        self.0.id
    }

    /// Returns who logged on.
    pub fn source(&self) -> &Source {
        &self.0.source
    }

    /// Says which locks the session's transaction holds. This applies to later arrivals.
    pub fn set_locks(&self, locks: Locks) {
        self.0.locks.store(locks as u8, Ordering::Relaxed);
    }

    /// Waits on any runtime until the request may run. It arrives when the future is first polled.
    ///
    /// # Errors
    /// The future fails if a rule rejects the request, or an abort ends its wait.
    ///
    /// # Cancel safety
    /// Dropping the future takes the request out of the queue, or passes its slots on if they were
    /// just granted. Nothing leaks, but asking again starts at the back of the queue.
    #[inline]
    pub fn admit(&self, query: impl Into<Arc<Query>>) -> Admit<'_> {
        Admit { session: self, step: AdmitState::New(query.into()) }
    }

    /// Blocks the thread until the request may run.
    ///
    /// # Errors
    /// Fails as [`admit`](Self::admit) does.
    #[inline]
    pub fn admit_blocking(&self, query: impl Into<Arc<Query>>) -> Result<Permit<'_>, Refusal> {
        self.admit_within(query, Duration::MAX)
    }

    /// Blocks the thread until the request may run, but for no longer than `patience`.
    ///
    /// # Errors
    /// Fails as [`admit`](Self::admit) does. After `patience`, the refusal names a full rule.
    #[inline]
    pub fn admit_within(
        &self,
        query: impl Into<Arc<Query>>,
        patience: Duration,
    ) -> Result<Permit<'_>, Refusal> {
        let accepted = self.submit(query.into(), (!patience.is_zero()).then(Waker::noop))?;
        let permit = Permit::new(&self.0, &accepted);
        if accepted.waits { permit.block(patience) } else { Ok(permit) }
    }

    /// Admits the request only if it may run at once.
    ///
    /// # Errors
    /// Fails if a filter rejects the request, or if any of its meters or throttles is full.
    #[inline]
    pub fn try_admit(&self, query: impl Into<Arc<Query>>) -> Result<Permit<'_>, Refusal> {
        self.admit_within(query, Duration::ZERO)
    }

    /// A request that has no waker does not wait.
    #[inline(always)]
    fn submit(&self, query: Arc<Query>, waker: Option<&Waker>) -> Result<Accepted, Refusal> {
        let Logon { shared, id, source, .. } = &*self.0;
        let draft = shared.logs.then(|| Draft::new(source, &query));
        // Reading the clock first shortens the time under the lock.
        let now = shared.clock.now();
        let mut state = shared.lock_only();
        state.advance(now);
        match state.find_seat(&shared.seats, *id, &query) {
            Some(seat) => Ok(state.take_seat((&shared.seats, seat), *id, query, self.locks())),
            None => self.submit_to_core(state, query, draft, waker),
        }
    }

    #[inline(never)]
    fn submit_to_core(
        &self,
        mut state: MutexGuard<'_, State>,
        query: Arc<Query>,
        draft: Option<Box<Draft>>,
        waker: Option<&Waker>,
    ) -> Result<Accepted, Refusal> {
        state.submit_express(&self.0.shared.seats);
        let accepted = state.submit(self.0.id, query, self.locks(), draft, waker);
        self.0.shared.settle(state);
        accepted
    }

    #[inline]
    fn locks(&self) -> Locks {
        [Locks::None, Locks::Read, Locks::Write][usize::from(self.0.locks.load(Ordering::Relaxed))]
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
                let accepted = self.session.submit(query, Some(context.waker()))?;
                let start = if accepted.waits { Poll::Pending } else { Poll::Ready(()) };
                (Permit::new(&self.session.0, &accepted), start)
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

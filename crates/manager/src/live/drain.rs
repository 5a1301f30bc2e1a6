//! Closing the manager, and the wait for its requests to end.

use std::pin::Pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::state::State;
use super::{Manager, parking};

/// The wait for a closed manager's requests to end, from [`Manager::close`].
///
/// Await it on any runtime, or [`wait`](Self::wait) for it.
#[derive(Debug)]
#[must_use = "the manager is closed already, but only this tells when its requests have ended"]
pub struct Drain(Manager);

/// The error for requests that had not ended when the grace period of [`Manager::close`] did.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("the grace period ended before all requests had (running: {running}, waiting: {waiting})")]
#[non_exhaustive]
pub struct DrainError {
    /// How many were running. Each has been told to stop.
    pub running: usize,
    /// How many were waiting. Each has been rejected.
    pub waiting: usize,
}

/// The progress of a manager that has been closed.
pub(super) enum Closing {
    Draining { deadline: Duration, wakers: Vec<Waker> },
    Ended(Result<(), DrainError>),
}

impl Closing {
    pub(super) fn deadline(&self) -> Option<Duration> {
        match self {
            Self::Draining { deadline, .. } => Some(*deadline),
            Self::Ended(_) => None,
        }
    }
}

impl Manager {
    /// Refuses all further logons and requests with [`Reason::Closed`](crate::Reason::Closed), and
    /// returns a future that ends when the present requests have.
    ///
    /// Those go on as before for `grace`, and waiters start in their turn. Then any that still wait
    /// are rejected, and any that still run are told to stop. A second call can shorten the grace
    /// period, but cannot extend it. The log stays open until [`close_log`](Self::close_log).
    ///
    /// # Errors
    /// The future fails at the end of `grace` if any request is left.
    ///
    /// # Cancel safety
    /// This call closes the manager. Dropping the future only gives up the wait.
    pub fn close(&self, grace: Duration) -> Drain {
        self.shared.change(|state, now| {
            let draining = Closing::Draining { deadline: Duration::MAX, wakers: Vec::new() };
            if let Closing::Draining { deadline, .. } = state.closing.get_or_insert(draining) {
                *deadline = now.saturating_add(grace).min(*deadline);
            }
        });
        Drain(self.clone())
    }
}

impl State {
    /// Ends the drain if no request is left, or if the grace period is over.
    #[cold]
    pub(super) fn settle_drain(&mut self) {
        let Some(deadline) = self.closing.as_ref().and_then(Closing::deadline) else { return };
        let result = match self.core.load() {
            (0, 0) => Ok(()),
            _ if self.now < deadline => return self.wake_timer_by(deadline),
            (running, waiting) => Err(DrainError { running, waiting }),
        };
        self.core.stop_all(self.now);
        self.take_notices();
        if let Some(Closing::Draining { wakers, .. }) = self.closing.replace(Closing::Ended(result))
        {
            self.effects.add().wakers.extend(wakers);
        }
    }
}

impl Drain {
    /// Blocks the thread until the requests have ended.
    ///
    /// # Errors
    /// Fails at the end of the grace period if any request is left.
    pub fn wait(self) -> Result<(), DrainError> {
        parking::block_on(self)
    }
}

impl Future for Drain {
    type Output = Result<(), DrainError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        match self.0.shared.lock().closing.as_mut().expect("the manager is closed") {
            Closing::Ended(result) => Poll::Ready(*result),
            Closing::Draining { wakers, .. } => {
                if !wakers.iter().any(|known| known.will_wake(context.waker())) {
                    wakers.push(context.waker().clone());
                }
                Poll::Pending
            }
        }
    }
}

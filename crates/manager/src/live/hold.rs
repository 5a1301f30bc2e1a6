//! The wait of an answer for its workload's minimum response time.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use super::parking;
use super::permit::Logon;

/// The rest of a minimum response time, from [`Permit::complete`](super::Permit::complete).
///
/// Await it on any runtime, or [`wait`](Self::wait) for it, and then send the answer. It holds no
/// slot, so dropping it is safe at any time.
#[must_use = "the answer is held only if this is awaited"]
pub struct Hold {
    /// The logon keeps the manager's timer alive. This is `None` if there is nothing to wait for.
    logon: Option<Arc<Logon>>,
    /// When the hold ends, and the request's `QueryID`.
    key: (Duration, u64),
}

impl Hold {
    pub(super) fn new(logon: &Arc<Logon>, until: Option<Duration>, query_id: u64) -> Self {
        Self { logon: until.map(|_| logon.clone()), key: (until.unwrap_or_default(), query_id) }
    }

    /// Returns how much longer the answer is to be held.
    pub fn remaining(&self) -> Duration {
        let left = |logon: &Arc<Logon>| self.key.0.saturating_sub(logon.shared.clock.now());
        self.logon.as_ref().map_or(Duration::ZERO, left)
    }

    /// Blocks the thread until the answer may be sent.
    pub fn wait(self) {
        parking::block_on(self);
    }
}

impl Future for Hold {
    type Output = ();

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<()> {
        let Some(logon) = &self.logon else { return Poll::Ready(()) };
        logon.shared.change(|state, now| {
            if self.key.0 <= now {
                return Poll::Ready(());
            }
            let known = state.holds.entry(self.key).or_insert_with(|| context.waker().clone());
            state.effects.update_waker(known, context.waker());
            state.wake_timer_by(self.key.0);
            Poll::Pending
        })
    }
}

impl Drop for Hold {
    fn drop(&mut self) {
        let Some(logon) = &self.logon else { return };
        // Dropping a waker can drop a task and its permits, so the lock must be released first.
        let _waker = logon.shared.lock().holds.remove(&self.key);
    }
}

impl fmt::Debug for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Hold").field("remaining", &self.remaining()).finish_non_exhaustive()
    }
}

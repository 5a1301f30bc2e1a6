//! The one lock, and what happens when it is released.

use std::sync::Arc;
use std::time::Duration;

use jiff::tz::TimeZone;

use super::clock::{Calendar, Clock};
use super::log::Backlog;
use super::state::State;
use super::sync::{Condvar, Mutex, MutexGuard};
use crate::Ruleset;

/// What handles and the manager's own threads have in common.
pub(super) struct Shared {
    pub(super) state: Mutex<State>,
    pub(super) clock: Clock,
    /// As it was at the start. Each thread that needs one keeps its own copy up to date.
    pub(super) calendar: Calendar,
    /// Whether there is a sink, known without the lock.
    pub(super) logs: bool,
    pub(super) wake_timer: Condvar,
    pub(super) wake_logger: Condvar,
}

impl Shared {
    pub(super) fn new(rules: Arc<Ruleset>, zone: TimeZone, backlog: Option<Backlog>) -> Self {
        let clock = Clock::start();
        let calendar = Calendar::new(&clock, zone);
        Self {
            logs: backlog.is_some(),
            state: Mutex::new(State::new(rules, &calendar, backlog)),
            clock,
            calendar,
            wake_timer: Condvar::new(),
            wake_logger: Condvar::new(),
        }
    }

    /// Makes a change at the present time, and then all that follows from it.
    #[inline]
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State, Duration) -> T) -> T {
        // Read before locking, to hold the lock for less time.
        let now = self.clock.now();
        let mut state = self.state.lock();
        let now = state.advance(now);
        let result = change(&mut state, now);
        self.settle(state);
        result
    }

    /// Starts the waiters that fit, releases the lock, and then tells everyone concerned.
    #[inline]
    pub(super) fn settle(&self, mut state: MutexGuard<'_, State>) {
        state.settle();
        self.unlock(state);
    }

    /// Releases the lock, and then does what was put off until that.
    #[inline]
    pub(super) fn unlock(&self, state: MutexGuard<'_, State>) {
        if state.effects.is_due {
            self.unlock_with_effects(state);
        }
    }

    #[inline(never)]
    fn unlock_with_effects(&self, mut state: MutexGuard<'_, State>) {
        let effects = std::mem::take(&mut state.effects);
        drop(state);
        if effects.wake_timer {
            self.wake_timer.notify_one();
        }
        if effects.wake_logger {
            self.wake_logger.notify_one();
        }
        for waker in effects.wakers {
            waker.wake();
        }
        #[cfg(feature = "tracing")]
        effects.traces.iter().for_each(super::trace::Trace::emit);
    }
}

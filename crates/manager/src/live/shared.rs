//! The one lock, and what happens when it is released.

use std::sync::OnceLock;
use std::task::Waker;
use std::time::Duration;

use smallvec::SmallVec;

use super::backlog::LogStatus;
use super::clock::{Calendar, Stopwatch};
use super::express::Seats;
use super::state::State;
use super::sync::{Condvar, Mutex, MutexGuard};
#[cfg(feature = "tracing")]
use super::trace::Trace;
use super::warning::Warning;

/// The data that the handles and the manager's own threads share.
pub(super) struct Shared {
    state: Mutex<State>,
    pub(super) seats: Seats,
    pub(super) clock: Stopwatch,
    /// The calendar at the start. Each thread that needs one keeps its own copy up to date.
    pub(super) calendar: Calendar,
    /// Whether there is a sink. This copy can be read without the lock.
    pub(super) logs: bool,
    /// Whether there is a sink or there are metrics.
    pub(super) is_observed: bool,
    pub(super) wake_timer: Condvar,
    /// What an injected clock wakes, in place of the timer's thread.
    pub(super) alarm: OnceLock<Waker>,
    pub(super) wake_logger: Condvar,
    pub(super) wake_store: Condvar,
}

impl Shared {
    pub(super) fn new(state: State, clock: Stopwatch, calendar: Calendar) -> Self {
        Self {
            logs: state.backlog.is_some(),
            is_observed: state.is_observed,
            seats: Seats::new(&state),
            state: Mutex::new(state),
            clock,
            calendar,
            wake_timer: Condvar::new(),
            alarm: OnceLock::new(),
            wake_logger: Condvar::new(),
            wake_store: Condvar::new(),
        }
    }

    /// Takes the lock, and tells the core of the express requests.
    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock();
        state.submit_express(&self.seats);
        state
    }

    /// Takes the lock for work that neither changes an express request nor needs the core to know
    /// of them.
    #[inline]
    pub(super) fn lock_only(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(super) fn log_status(&self) -> LogStatus {
        let now = self.clock.now();
        self.lock().backlog.as_ref().map(|backlog| backlog.status(now)).unwrap_or_default()
    }

    /// Makes a change at the present time, and then does all that follows from it.
    #[inline]
    pub(super) fn change<T>(&self, change: impl FnOnce(&mut State, Duration) -> T) -> T {
        // Reading the clock first shortens the time under the lock.
        let now = self.clock.now();
        let mut state = self.lock();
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

    /// Releases the lock, and then carries out the [`Effects`].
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
        if let Some(deadline) = effects.alarm {
            self.set_alarm(deadline);
        }
        if effects.wake_logger {
            self.wake_logger.notify_one();
        }
        if effects.wake_store {
            self.wake_store.notify_one();
        }
        #[cfg(feature = "metrics")]
        if let Some((mode, failures)) = effects.store_report {
            super::measure::report_store(mode, failures);
        }
        #[cfg(feature = "metrics")]
        for measurement in effects.measurements {
            measurement.emit();
        }
        for waker in effects.wakers {
            waker.wake();
        }
        for warning in effects.warnings {
            warning.report();
        }
        #[cfg(feature = "tracing")]
        for trace in effects.traces {
            trace.emit();
        }
    }
}

/// What must be done once the lock is released.
#[derive(Default)]
pub(super) struct Effects {
    is_due: bool,
    /// Dropping a waker can drop a task and its permits, so even unwanted wakers go here.
    pub(super) wakers: SmallVec<[Waker; 2]>,
    /// The timer's new deadline.
    pub(super) alarm: Option<Duration>,
    pub(super) wake_logger: bool,
    pub(super) wake_store: bool,
    /// The new mode of the shared limits, and how many exchanges have newly failed.
    #[cfg(feature = "metrics")]
    pub(super) store_report: Option<(crate::sharing::Mode, u64)>,
    pub(super) warnings: Vec<Warning>,
    #[cfg(feature = "metrics")]
    pub(super) measurements: Vec<super::measure::Measurement>,
    #[cfg(feature = "tracing")]
    pub(super) traces: Vec<Trace>,
}

impl Effects {
    /// Marks the effects as due, and returns them so that the caller can add one.
    #[inline]
    pub(super) fn add(&mut self) -> &mut Self {
        self.is_due = true;
        self
    }

    /// Replaces a waker, unless it wakes the same task as the new one.
    pub(super) fn update_waker(&mut self, known: &mut Waker, new: &Waker) {
        if !known.will_wake(new) {
            self.add().wakers.push(std::mem::replace(known, new.clone()));
        }
    }
}

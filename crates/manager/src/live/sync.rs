//! The lock and the condition variable. Unit tests get loom's instead.

use std::time::{Duration, Instant};

pub(super) use parking_lot::{Condvar, MutexGuard};

/// How long a thread that finds the lock taken waits before each new try. After that it queues.
///
/// An operation costs several times as much when another core did the last one, because its
/// data must change caches. Backing off lets the holder do several operations in a row.
const BACK_OFF: [Duration; 3] =
    [Duration::from_micros(2), Duration::from_micros(4), Duration::from_micros(8)];

pub(super) struct Mutex<T>(parking_lot::Mutex<T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(value.into())
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.try_lock().unwrap_or_else(|| self.lock_contended())
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        let retry = |pause| {
            let start = Instant::now();
            while start.elapsed() < pause {
                std::hint::spin_loop();
            }
            self.0.try_lock()
        };
        BACK_OFF.into_iter().find_map(retry).unwrap_or_else(|| self.0.lock())
    }
}

/// Sleeps, with the lock released, until notified or until `timeout` has passed.
pub(super) fn wait<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    timeout: Option<Duration>,
) -> MutexGuard<'a, T> {
    match timeout {
        Some(timeout) => _ = condvar.wait_for(&mut guard, timeout),
        None => condvar.wait(&mut guard),
    }
    guard
}

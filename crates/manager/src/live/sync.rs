//! The lock, the condition variable and the atomic. Unit tests get loom's instead.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::time::{Duration, Instant};

pub(super) use std::sync::atomic::AtomicU64;

pub(super) use parking_lot::{Condvar, MutexGuard};

/// After how many microseconds a thread that gives way looks whether the lock is still saturated.
/// At the last it takes its turn anyway.
const LOOKS: [u32; 4] = [2, 8, 24, 64];

/// How long a thread tries for the lock before it sleeps.
const SPIN: Duration = Duration::from_micros(10);

const NOBODY: usize = 0;

/// A lock that lets one thread keep its data while that thread saturates it.
///
/// An operation costs several times as much when another core did the last ones, because its data
/// must change caches. So while the lock has a turn every microsecond, a thread that finds it taken
/// gives way for a while, unless it is the *favoured* thread. That is the first to find the lock
/// taken after another has given way for the longest time, and so nearly always the busy one.
#[repr(align(64))]
pub(super) struct Mutex<T> {
    inner: parking_lot::Mutex<T>,
    turns: AtomicU32,
    favoured: AtomicUsize,
}

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self { inner: value.into(), turns: 0.into(), favoured: NOBODY.into() }
    }

    #[inline]
    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        let guard = self.inner.try_lock().unwrap_or_else(|| self.lock_contended());
        self.turns.store(self.turns.load(Relaxed).wrapping_add(1), Relaxed);
        guard
    }

    #[cold]
    fn lock_contended(&self) -> MutexGuard<'_, T> {
        if [NOBODY, this_thread()].contains(&self.favoured.load(Relaxed)) {
            self.favoured.store(this_thread(), Relaxed);
            return self.spin_then_sleep();
        }
        let is_saturated = self.give_way();
        let guard = self.spin_then_sleep();
        if is_saturated {
            self.favoured.store(NOBODY, Relaxed);
        }
        guard
    }

    /// Leaves the lock alone while it is saturated. Returns whether it was so at the last look.
    fn give_way(&self) -> bool {
        let (start, before) = (Instant::now(), self.turns.load(Relaxed));
        LOOKS.into_iter().all(|micros| {
            while start.elapsed() < Duration::from_micros(micros.into()) {
                std::hint::spin_loop();
            }
            self.turns.load(Relaxed).wrapping_sub(before) >= micros
        })
    }

    fn spin_then_sleep(&self) -> MutexGuard<'_, T> {
        let start = Instant::now();
        loop {
            match self.inner.try_lock() {
                Some(guard) => return guard,
                None if start.elapsed() < SPIN => std::hint::spin_loop(),
                None => return self.inner.lock(),
            }
        }
    }
}

/// Returns a number that no other running thread has.
fn this_thread() -> usize {
    thread_local!(static MARK: u8 = const { 0 });
    MARK.with(|mark| std::ptr::from_ref(mark).addr())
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

//! Loom's lock, condition variable and atomic, which explore every interleaving.

pub(super) use loom::sync::atomic::AtomicU64;
pub(super) use loom::sync::{Condvar, MutexGuard};

pub(super) struct Mutex<T>(loom::sync::Mutex<T>);

impl<T> Mutex<T> {
    pub(super) fn new(value: T) -> Self {
        Self(loom::sync::Mutex::new(value))
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap()
    }
}

/// Loom has no time. A model that moves the clock past a timeout notifies the sleeper itself.
pub(super) fn wait<'a, T>(
    condvar: &Condvar,
    guard: MutexGuard<'a, T>,
    _timeout: Option<std::time::Duration>,
) -> MutexGuard<'a, T> {
    condvar.wait(guard).unwrap()
}

//! The lock and the condition variable. Unit tests get loom's, which explores every interleaving.

#[cfg(test)]
pub(super) use modelled::{Condvar, Mutex, MutexGuard, wait};
#[cfg(not(test))]
pub(super) use parking_lot::{Condvar, Mutex, MutexGuard};

/// Sleeps, with the lock released, until notified or until `timeout` has passed.
#[cfg(not(test))]
pub(super) fn wait<'a, T>(
    condvar: &Condvar,
    mut guard: MutexGuard<'a, T>,
    timeout: Option<std::time::Duration>,
) -> MutexGuard<'a, T> {
    match timeout {
        Some(timeout) => _ = condvar.wait_for(&mut guard, timeout),
        None => condvar.wait(&mut guard),
    }
    guard
}

#[cfg(test)]
mod modelled {
    pub(crate) use loom::sync::{Condvar, MutexGuard};

    pub(crate) struct Mutex<T>(loom::sync::Mutex<T>);

    impl<T> Mutex<T> {
        pub(crate) fn new(value: T) -> Self {
            Self(loom::sync::Mutex::new(value))
        }

        pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
            self.0.lock().unwrap()
        }
    }

    /// Loom has no time. A model that moves the clock past a timeout notifies the sleeper itself.
    pub(crate) fn wait<'a, T>(
        condvar: &Condvar,
        guard: MutexGuard<'a, T>,
        _timeout: Option<std::time::Duration>,
    ) -> MutexGuard<'a, T> {
        condvar.wait(guard).unwrap()
    }
}

//! The start and the end of the manager's threads: the timer, the logger and the store's.

use std::sync::Arc;
use std::thread::{self, JoinHandle};

use super::clock::Stopwatch;
use super::leasing::exchange;
use super::logger::Logger;
use super::shared::Shared;
use super::timer::{Alarm, keep_time};
use super::warning::Warning;
use crate::sharing::Store;

/// Dropping this stops the threads and closes the log.
pub(super) struct Threads {
    pub(super) shared: Arc<Shared>,
    pub(super) timer: Option<JoinHandle<()>>,
    pub(super) store: Option<JoinHandle<()>>,
    pub(super) logger: parking_lot::Mutex<Option<JoinHandle<()>>>,
}

impl Threads {
    pub(super) fn start(
        shared: Arc<Shared>,
        logger: Option<Logger>,
        store: Option<Box<dyn Store>>,
    ) -> Self {
        let timer = match shared.clock {
            Stopwatch::System(_) => Some(spawn("ampgate-timer", &shared, keep_time)),
            Stopwatch::Injected { .. } => {
                Alarm::start(&shared);
                None
            }
        };
        let logger = logger.map(|logger| spawn("ampgate-log", &shared, |it| logger.run(it)));
        let store = store.map(|store| spawn("ampgate-store", &shared, |it| exchange(it, store)));
        Self { shared, timer, store, logger: logger.into() }
    }

    /// Returns whether the log was still open.
    pub(super) fn close_log(&self) -> bool {
        // The lock is held throughout, so that a second caller also waits for the sink.
        let mut logger = self.logger.lock();
        let Some(thread) = logger.take() else { return false };
        self.shared.change(|state, _| state.close_log());
        join(thread);
        true
    }
}

impl Drop for Threads {
    fn drop(&mut self) {
        let Shared { wake_timer, wake_store, .. } = &*self.shared;
        for (thread, wake) in [(self.timer.take(), wake_timer), (self.store.take(), wake_store)] {
            if let Some(thread) = thread {
                self.shared.lock().is_stopping = true;
                wake.notify_one();
                join(thread);
            }
        }
        if self.close_log()
            && let Err(error) = self.shared.log_status().into_result()
        {
            Warning::Loss(error).report();
        }
    }
}

fn spawn(
    name: &str,
    shared: &Arc<Shared>,
    run: impl FnOnce(&Shared) + Send + 'static,
) -> JoinHandle<()> {
    let shared = shared.clone();
    let thread = thread::Builder::new().name(name.into()).spawn(move || run(&shared));
    thread.expect("the system starts a thread")
}

/// Waits for a thread, unless it is this one because a waker or a sink dropped the last handle.
fn join(thread: JoinHandle<()>) {
    if thread.thread().id() != thread::current().id() {
        // The panic hook has already reported a panic.
        let _ = thread.join();
    }
}

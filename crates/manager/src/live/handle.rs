//! What the public handles keep alive: the manager's threads, and a session's logon.

use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::thread::{self, JoinHandle};

use ampgate_classify::Source;

use super::logger;
use super::shared::Shared;
use crate::core::SessionId;

/// Dropping this logs the session off.
pub(super) struct Logon {
    pub(super) shared: Arc<Shared>,
    pub(super) id: SessionId,
    pub(super) source: Arc<Source>,
    /// The session's [`Locks`](super::Locks), as a number.
    pub(super) locks: AtomicU8,
    pub(super) _threads: Arc<Threads>,
}

impl Drop for Logon {
    fn drop(&mut self) {
        let mut state = self.shared.state.lock();
        state.core.log_off(self.id);
        state.sessions.remove(self.id);
    }
}

/// Dropping this stops the threads and closes the log.
pub(super) struct Threads {
    pub(super) shared: Arc<Shared>,
    pub(super) timer: Option<JoinHandle<()>>,
    pub(super) logger: parking_lot::Mutex<Option<JoinHandle<()>>>,
}

impl Threads {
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
        if let Some(timer) = self.timer.take() {
            self.shared.state.lock().is_stopping = true;
            self.shared.wake_timer.notify_one();
            join(timer);
        }
        if self.close_log()
            && let Err(error) = logger::verdict(&self.shared)
        {
            logger::complain(&error);
        }
    }
}

pub(super) fn spawn(
    name: &str,
    shared: &Arc<Shared>,
    run: impl FnOnce(&Shared) + Send + 'static,
) -> JoinHandle<()> {
    let shared = shared.clone();
    let thread = thread::Builder::new().name(name.into()).spawn(move || run(&shared));
    thread.expect("the system starts a thread")
}

/// Waits for a thread unless it is this one, where a waker or a sink has dropped the last handle.
fn join(thread: JoinHandle<()>) {
    if thread.thread().id() != thread::current().id() {
        // The panic hook has already reported a panic.
        let _ = thread.join();
    }
}

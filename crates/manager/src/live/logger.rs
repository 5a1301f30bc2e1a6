//! The thread that takes the backlog and gives it to the sink.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;
use std::{io, mem};

use super::backlog::{BATCH, LogBatch, event_bytes};
use super::shared::Shared;
use super::{Sink, sync};
use crate::core::NameTable;
use crate::record::Recorder;

/// How long a record waits for others, so that a busy service seldom wakes the logger.
const LINGER: Duration = Duration::from_millis(20);

pub(super) struct Logger {
    pub(super) sink: Box<dyn Sink>,
    pub(super) recorder: Recorder,
}

impl Logger {
    /// Feeds the sink until the backlog is closed and empty.
    pub(super) fn run(self, shared: &Shared) {
        let Self { mut sink, mut recorder } = self;
        let mut calendar = shared.calendar.clone();
        let mut batch = LogBatch::default();
        let mut records = Vec::new();
        while let Some(names) = take_batch(shared, &mut batch) {
            calendar.resync(&shared.clock);
            let mut requests = batch.requests.drain(..);
            while requests.len() > 0 {
                let mut bytes = 0;
                records.extend(requests.by_ref().take(BATCH).map(|ended| {
                    bytes += ended.draft.bytes;
                    ended.record(&mut recorder, &names, &calendar)
                }));
                deliver(shared, records.len(), bytes, || sink.write(&records));
                records.clear();
            }
            for event in batch.events.drain(..) {
                let time = calendar.local(event.at);
                deliver(shared, 1, event_bytes(&event), || sink.event(time, &event));
            }
            if batch.lost_requests > 0 {
                deliver(shared, 0, 0, || sink.lost(mem::take(&mut batch.lost_requests)));
            }
        }
        deliver(shared, 0, 0, || sink.close());
    }
}

/// Waits for something to log and swaps it with the empty `batch`. Returns `None` at the end.
fn take_batch(shared: &Shared, batch: &mut LogBatch) -> Option<NameTable> {
    // The room that a stuck sink made the batch take is given back.
    batch.requests.shrink_to(4 * BATCH);
    batch.events.shrink_to(BATCH);
    let mut state = shared.lock();
    let mut has_lingered = false;
    while let Some(backlog) = &mut state.backlog {
        let is_empty = backlog.batch.is_empty();
        if backlog.is_closed || (!is_empty && (has_lingered || backlog.is_pressing())) {
            mem::swap(batch, &mut backlog.batch);
            break;
        }
        has_lingered = !is_empty;
        state = sync::wait(&shared.wake_logger, state, has_lingered.then_some(LINGER));
    }
    (!batch.is_empty()).then(|| state.core.names())
}

/// Calls the sink with `entries` of the backlog, and counts them as delivered or as lost.
fn deliver(shared: &Shared, entries: usize, bytes: usize, call: impl FnOnce() -> io::Result<()>) {
    let now = shared.clock.now();
    if let Some(backlog) = &mut shared.lock().backlog {
        backlog.call_began = Some(now);
    }
    let result = catch_unwind(AssertUnwindSafe(call));
    let result = result.unwrap_or_else(|_| Err(io::Error::other("it panicked")));
    // Dropping the error may run the sink's own code, so this copy outlives the lock.
    let error = result.err().map(std::sync::Arc::new);
    let mut state = shared.lock();
    if let Some(backlog) = &mut state.backlog {
        backlog.end_call(entries, bytes, error.as_ref());
    }
    state.check_sink();
    shared.unlock(state);
}

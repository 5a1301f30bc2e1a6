//! The thread that takes the backlog and gives it to the sink.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::time::Duration;
use std::{io, mem};

use super::backlog::{BATCH, Backlog, LogBatch, LogError, LogStatus};
use super::shared::Shared;
use super::sink::Sink;
use super::sync;
use crate::core::NameTable;
use crate::record::Recorder;

/// How long a record waits for others, so that a busy service seldom wakes the logger.
const LINGER: Duration = Duration::from_millis(20);

/// Runs until the backlog is closed and empty.
pub(super) fn run(shared: &Shared, mut sink: Box<dyn Sink>) {
    let mut recorder = Recorder::default();
    let mut calendar = shared.calendar.clone();
    let mut batch = LogBatch::default();
    let mut records = Vec::new();
    let mut has_warned = false;
    while let Some(names) = take_batch(shared, &mut batch) {
        calendar.resync(&shared.clock);
        for part in batch.requests.chunks(BATCH) {
            records.clear();
            records.extend(part.iter().map(|ended| ended.record(&mut recorder, &names, &calendar)));
            deliver(shared, part.len(), || sink.write(&records));
        }
        batch.requests.clear();
        for event in batch.events.drain(..) {
            deliver(shared, 1, || sink.event(calendar.local(event.at), &event));
        }
        if batch.lost_requests > 0 {
            deliver(shared, 0, || sink.lost(mem::take(&mut batch.lost_requests)));
        }
        // A service may never ask about the log or close it, so the first loss is reported here.
        if !has_warned && let Err(error) = verdict(shared) {
            has_warned = true;
            complain(&error);
        }
    }
    deliver(shared, 0, || sink.close());
}

/// Waits for something to log and swaps it with the empty `batch`. Returns `None` at the end.
fn take_batch(shared: &Shared, batch: &mut LogBatch) -> Option<NameTable> {
    let mut state = shared.state.lock();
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
fn deliver(shared: &Shared, entries: usize, call: impl FnOnce() -> io::Result<()>) {
    let result = catch_unwind(AssertUnwindSafe(call));
    let result = result.unwrap_or_else(|_| Err(io::Error::other("it panicked")));
    let error = result.err().map(Arc::new);
    if let Some(Backlog { status, .. }) = &mut shared.state.lock().backlog {
        status.backlog -= entries;
        if let Some(error) = &error {
            status.lost += entries as u64;
            status.error.get_or_insert_with(|| error.clone());
        }
    }
}

pub(super) fn verdict(shared: &Shared) -> Result<(), LogError> {
    match shared.state.lock().backlog.as_ref().map(|backlog| backlog.status.clone()) {
        Some(LogStatus { lost, error, .. }) if lost > 0 || error.is_some() => {
            Err(LogError { lost, error })
        }
        _ => Ok(()),
    }
}

/// Reports an error that cannot be returned to any caller.
pub(super) fn complain(error: &LogError) {
    #[cfg(feature = "tracing")]
    if super::trace::log_error(error) {
        return;
    }
    // Unlike `eprintln!`, this does not panic if standard error is closed.
    let _ = io::Write::write_fmt(&mut io::stderr(), format_args!("ampgate: {error}\n"));
}

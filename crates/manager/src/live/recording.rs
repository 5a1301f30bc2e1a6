//! How the end of a request, and each event, reaches the log and the metrics.

use ampgate_dbql::{Event, Outcome};

use super::backlog::LogEntry;
use super::draft::Ended;
use super::entry::EntryId;
use super::state::State;
#[cfg(feature = "tracing")]
use super::trace::Trace;
use crate::core::RequestOutcome;

impl State {
    /// Logs and counts a request. `ending` is how it ended for its owner.
    pub(super) fn record(&mut self, outcome: &RequestOutcome, ending: Outcome) {
        let entry = &mut self.entries[EntryId::from_tag(outcome.tag)];
        #[cfg(feature = "metrics")]
        if let Some(metrics) = self.metrics.as_mut().filter(|_| ending != Outcome::Unfinished) {
            use super::entry::Verdict;
            let verdict =
                if ending == Outcome::Aborted { Verdict::Cancelled } else { entry.verdict };
            let ended = metrics.measure(&self.core, outcome, verdict, self.now - entry.arrived);
            self.effects.add().measurements.push(ended);
        }
        let Some(mut draft) = entry.draft.take() else { return };
        draft.query_id = entry.query_id;
        draft.session_id = self.sessions.get(entry.session).map(|session| session.number);
        draft.arrived = entry.arrived;
        draft.ended = self.now;
        if let Some(progress) = &entry.progress {
            draft.usage = progress.reported;
            draft.blocked = progress.blocked(self.now);
        }
        self.log(LogEntry::Request(Ended { draft, outcome: *outcome, ending }));
    }

    #[cold]
    pub(super) fn log_event(&mut self, event: Event) {
        let query_id = event.query_id.map(|tag| self.entries[EntryId::from_tag(tag)].query_id);
        let event = Event { query_id, ..event };
        #[cfg(feature = "tracing")]
        self.effects.add().traces.push(Trace::Event(event.clone()));
        self.log(LogEntry::Event(event));
    }

    /// Logs every request that has not ended as unfinished, and accepts no more records.
    pub(super) fn close_log(&mut self) {
        for (id, _) in self.core.requests().collect::<Vec<_>>() {
            let outcome = self.core.outcome(self.now, id).expect("the request has not ended");
            self.record(&outcome, Outcome::Unfinished);
        }
        if let Some(backlog) = &mut self.backlog {
            backlog.is_closed = true;
            self.effects.add().wake_logger = true;
        }
    }

    /// Warns of a sink that is stuck or has lost entries.
    #[inline]
    pub(super) fn check_sink(&mut self) {
        if let Some(warning) = self.backlog.as_mut().and_then(|it| it.take_warning(self.now)) {
            self.effects.add().warnings.push(warning);
        }
    }

    fn log(&mut self, entry: LogEntry) {
        if self.backlog.as_mut().is_some_and(|backlog| backlog.push(entry)) {
            self.effects.add().wake_logger = true;
        }
        self.check_sink();
    }
}

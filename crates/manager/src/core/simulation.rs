//! The methods that only a simulation needs: logons that a logged request implies, and ways to skip
//! measurements that nobody reads.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Query, Source};
use ampgate_throttle::Wait;

use super::request::{Context, Request};
use super::{Core, RequestId, RequestOutcome, SessionId, Submission};

impl<Q: Borrow<Query>> Core<Q> {
    /// Opens a session on behalf of its first request.
    ///
    /// # Errors
    /// If the logon is refused, returns the outcome of that request, which counts as rejected.
    pub fn log_on_for(
        &mut self,
        source: Arc<Source>,
        query: &Query,
        submission: Submission<'_>,
    ) -> Result<SessionId, RequestOutcome> {
        let result = self.sessions.log_on(source.clone(), &self.active, self.states.state);
        result.map_err(|(reason, rule)| {
            self.outcome_unsubmitted(source, query, submission).stopped_by(reason, Some(rule))
        })
    }

    /// Classifies a request that ends unsubmitted, and returns its outcome. Nothing is counted.
    pub fn outcome_unsubmitted(
        &self,
        source: Arc<Source>,
        query: &Query,
        submission: Submission<'_>,
    ) -> RequestOutcome {
        let (rules, workloads) = (self.rules(), &self.workloads);
        let prepared = rules.prepare(source);
        let choice = submission.choose_workload(rules, &prepared, query);
        let context = Context::new(rules.session_workload(&prepared), workloads, &self.states);
        let nobody = SessionId::default();
        let request =
            Request::new(Duration::ZERO, nobody, query, &submission, choice, workloads, context);
        request.outcome(workloads, false, Wait::default())
    }

    /// Gives a session another source, as after a change of account or query band, and returns its
    /// new id. This is not a logon, so no rule refuses it.
    pub fn change_source(&mut self, id: SessionId, source: Arc<Source>) -> SessionId {
        self.log_off(id);
        let session = self.sessions.prepare(source, &self.active);
        self.sessions.open(session)
    }

    /// Whether a tick at `now` will look at its readings.
    #[inline]
    pub fn needs_readings(&self, now: Duration) -> bool {
        self.timer.needs_readings && self.timer.is_sample_due(now)
    }

    /// Whether a tick at `now` will look at the usage of the [`watched`](Self::watched) requests.
    #[inline]
    pub fn needs_usage(&self, now: Duration) -> bool {
        !self.watches.is_empty() && self.timer.next_check.is_some_and(|due| due <= now)
    }

    /// Lists the watched requests that have started, been moved or reported on, or come under other
    /// exceptions since the last check. Any other needs a report only if it has used more since.
    pub fn unchecked(&self) -> impl Iterator<Item = (RequestId, u64)> {
        self.watches.changed().map(|watch| self.tagged(watch))
    }
}

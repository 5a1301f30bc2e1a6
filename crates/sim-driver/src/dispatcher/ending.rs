//! How a request ends: its abort, its log record, its transaction and its session.

use std::sync::Arc;
use std::time::Duration;

use ampgate::core::RequestOutcome;
use ampgate_dbql::{Failure, Outcome, Record, codes};

use super::Dispatcher;
use super::active_request::{Abort, ActiveRequest, Running};
use crate::arrivals::Origin;
use crate::model::{System, TransactionMark};
use crate::observer::Arrival;
use crate::protocol::{ActiveId, Message};
use crate::time::Nanos;

pub(super) enum Ending {
    /// Its last stage has ended.
    Finished,
    /// The manager refused it, or dropped it from the delay queue.
    Refused(RequestOutcome),
    /// It was stopped. With no failure, the manager knows why.
    Aborted(Option<Arc<Failure>>),
    /// An earlier request of its transaction was aborted or rejected.
    TransactionFailed,
}

fn failure(code: u32, text: impl Into<Arc<str>>) -> Arc<Failure> {
    Arc::new(Failure { code, text: text.into() })
}

pub(super) fn deadlock() -> Arc<Failure> {
    failure(codes::DEADLOCK, "aborted to break a deadlock")
}

pub(super) fn out_of_spool(user: &str, amp: u32) -> Arc<Failure> {
    failure(codes::OUT_OF_SPOOL, format!("aborted: {user} is out of spool on AMP {amp}"))
}

fn transaction_failed() -> Arc<Failure> {
    failure(codes::TRANSACTION_FAILED, "rejected: its transaction has been rolled back")
}

impl Dispatcher<'_> {
    /// Stops a request that is being parsed or runs. One with work on the AMPs ends when they have answered.
    pub(super) fn abort(&mut self, id: ActiveId, failure: Option<Arc<Failure>>) {
        let Some(request) = self.active.get_mut(id) else { return };
        let Some(run) = request.run.as_mut() else {
            self.parsing.cancel(id);
            return self.end(id, Ending::Aborted(failure));
        };
        if run.abort.is_some() {
            return;
        }
        run.abort = Some(Abort { failure, nodes_to_answer: 0 });
        let refused = self.network.refused_for(id, self.now + self.network.latency());
        run.stage_awt_wait = run.stage_awt_wait.max(refused);
        let has_tasks = run.outstanding > 0;
        self.off_amp_ends.cancel(id);
        let is_on_amps = self.give_up_lock_wait(id) || has_tasks;
        let nodes = if is_on_amps { self.tell_its_nodes(id, Message::Abort(id)) } else { 0 };
        self.await_nodes(id, |_| nodes);
    }

    pub(super) fn node_stopped(&mut self, id: ActiveId) {
        self.await_nodes(id, |nodes| nodes - 1);
    }

    fn await_nodes(&mut self, id: ActiveId, count: impl FnOnce(usize) -> usize) {
        let abort = self.active[id].running().abort.as_mut().expect("it is being aborted");
        abort.nodes_to_answer = count(abort.nodes_to_answer);
        if abort.nodes_to_answer == 0 {
            let failure = abort.failure.take();
            self.end(id, Ending::Aborted(failure));
        }
    }

    pub(super) fn end(&mut self, id: ActiveId, ending: Ending) {
        if self.active[id].run.is_some() {
            self.tell_its_nodes(id, Message::End(id));
        }
        let request = self.active.remove(id).expect("a request ends once");
        let outcome = match ending {
            Ending::Refused(outcome) => outcome,
            _ => self.take_outcome(&request),
        };
        let job = &request.incoming.job;
        let mut record = self.begin_record(&request);
        (record.outcome, record.error) = match ending {
            Ending::Finished if job.failure.is_none() => (Outcome::Completed, None),
            Ending::Finished if job.stages.is_empty() => (Outcome::Rejected, job.failure.clone()),
            Ending::Finished => (Outcome::Aborted, job.failure.clone()),
            Ending::Aborted(failure) => (Outcome::Aborted, failure),
            Ending::Refused(_) => (Outcome::Rejected, None),
            Ending::TransactionFailed => (Outcome::Rejected, Some(transaction_failed())),
        };
        record.response = Duration::from(self.now - request.arrived).into();
        let failed = self.send_record(&request, &outcome, record) != Outcome::Completed;
        self.answer_session(&request, failed);
    }

    /// Ends the request in the manager, which frees its slots.
    pub(super) fn take_outcome(&mut self, request: &ActiveRequest) -> RequestOutcome {
        let finished = request.ticket.and_then(|ticket| self.core.finish(self.now.into(), ticket));
        finished.unwrap_or_else(|| {
            let job = &request.incoming.job;
            let submission = request.submission(self.scenario.keep_workloads);
            self.core.outcome_unsubmitted(job.source.clone(), &job.query, submission)
        })
    }

    /// Makes the record of an unfinished request, with who asked, what and when.
    #[inline]
    pub(super) fn begin_record(&mut self, request: &ActiveRequest) -> Record {
        let ActiveRequest { incoming, arrived, .. } = request;
        let start = self.scenario.start.saturating_add(Duration::from(*arrived));
        self.output.recorder.begin(incoming.id, start, &incoming.job.source, &incoming.job.query)
    }

    /// Completes a record and hands it to the observer. Returns the outcome that it shows.
    #[inline]
    pub(super) fn send_record(
        &mut self,
        request: &ActiveRequest,
        outcome: &RequestOutcome,
        mut record: Record,
    ) -> Outcome {
        record.session_id = request.incoming.session.into();
        self.core.fill(outcome, &mut record);
        match &request.run {
            Some(run) => run.fill(&mut record, request, self.now, &self.scenario.system),
            None => {
                let zero = Duration::ZERO.into();
                (record.cpu, record.max_amp_cpu, record.awt_wait, record.lock_wait) =
                    (zero, zero, zero, zero);
                (record.active_amps, record.steps) = (Some(0), Some(0));
            }
        }
        self.output.end_claims(self.now, request.id);
        let scheduled = match request.incoming.origin {
            Origin::Scheduled { at, .. } => Some(at.into()),
            Origin::Stream { .. } => None,
        };
        let outcome = record.outcome;
        self.output.observer.record(Arrival { index: request.index, scheduled }, record);
        outcome
    }

    /// Ends the transaction if this was its last request or it failed, and lets the session go on.
    fn answer_session(&mut self, request: &ActiveRequest, failed: bool) {
        let number = request.incoming.session;
        let goes_on = self.arrivals.answered(&request.incoming, self.now, failed);
        let session = self.sessions.get_mut(&number).expect("a session outlasts its requests");
        if !goes_on || request.incoming.transaction == Some(TransactionMark::End) {
            session.open = None;
        }
        session.failed = session.open.is_some() && failed;
        let keeps_locks = session.open.is_some() && !session.failed;
        if !goes_on
            && let Some((logon, _)) =
                self.sessions.remove(&number).and_then(|session| session.logon)
        {
            self.core.log_off(logon);
        }
        self.locking.no_longer_delayed(request.transaction);
        if !keeps_locks {
            self.end_transaction(request.transaction);
        }
    }
}

impl Running {
    fn fill(&self, record: &mut Record, request: &ActiveRequest, now: Nanos, system: &System) {
        let time = |nanos: Nanos| Duration::from(nanos).into();
        record.first_step = time(self.started - request.arrived);
        record.tactical_cpu_exceptions = self.cpu_demotions;
        record.tactical_io_exceptions = self.io_demotions;
        record.cpu = time(Nanos::round(self.used.cpu));
        record.max_amp_cpu = time(Nanos::round(self.used.max_amp_cpu));
        record.awt_wait = time(self.awt_wait + self.stage_awt_wait);
        record.lock_wait = time(self.lock_wait_by(now));
        record.io_bytes = system.io_bytes(self.used.io).into();
        record.spool_bytes =
            (self.spool.peak.max(self.used.spool - self.spool.freed).round() as u64).into();
        record.active_amps = Some(self.active.len());

        let stages = request.incoming.job.stages.iter().enumerate().take(self.position.stage + 1);
        let steps = stages.map(|(index, stage)| {
            let times =
                if index == self.position.stage { self.position.repeat + 1 } else { stage.times };
            times.saturating_mul(stage.steps.len() as u32)
        });
        record.steps = Some(steps.fold(0, u32::saturating_add));
    }
}

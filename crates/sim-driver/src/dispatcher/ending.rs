//! How a request ends: its abort, its log record, its transaction and its session.

use std::sync::Arc;
use std::time::Duration;

use ampgate::core::RequestOutcome;
use ampgate_dbql::{Failure, Outcome, Record, codes};

use super::Dispatcher;
use super::active_request::{Abort, ActiveRequest};
use crate::cluster::Cluster;
use crate::locks::Owner;
use crate::model::{Milestone, System, TransactionMark};
use crate::observer::Arrival;
use crate::protocol::{ActiveId, Message};
use crate::time::Nanos;

pub(super) enum Ending {
    /// Its last stage has ended.
    Finished,
    /// The manager refused it, or dropped it from the delay queue.
    Refused(RequestOutcome),
    /// It was stopped. If there is no failure, the manager knows the reason.
    Aborted(Option<Arc<Failure>>),
    /// An earlier request of its transaction was aborted or rejected.
    TransactionFailed,
    /// The call or load job that it is part of was aborted or rejected.
    WholeFailed,
    /// The run stalled before it ended.
    Unfinished,
}

pub(super) fn failure(code: u32, text: impl Into<Arc<str>>) -> Arc<Failure> {
    Arc::new(Failure { code, text: text.into() })
}

impl Dispatcher<'_> {
    /// Stops a request that runs or is being parsed. One on the AMPs ends once they have answered.
    pub(super) fn abort(&mut self, id: ActiveId, failure: Option<Arc<Failure>>) {
        let Some(request) = self.active.get_mut(id) else { return };
        let Some(run) = request.run.as_mut() else {
            self.parsing.cancel(request.index as u64, 1);
            return self.end(id, Ending::Aborted(failure));
        };
        if run.is_ending() {
            return;
        }
        run.abort = Some(Abort { failure, amps_to_answer: 0 });
        let refused = self.network.retries.waits.length_by(id, self.now + self.network.latency);
        self.network.retries.waits.reassign(id, None);
        run.note_awt_wait(refused);
        let has_tasks = run.outstanding > 0;
        self.off_amp_ends.cancel(request.index as u64, 1);
        let is_on_amps = self.give_up_lock_wait(id) || has_tasks;
        let amps = if is_on_amps { self.tell_its_nodes(id, Message::Abort(id)) } else { 0 };
        self.await_amps(id, |_| amps);
    }

    /// Updates how many AMPs have yet to answer an abort, and ends the request once none has.
    pub(super) fn await_amps(&mut self, id: ActiveId, count: impl FnOnce(u32) -> u32) {
        let abort = self.active[id].running().abort.as_mut().expect("it is being aborted");
        abort.amps_to_answer = count(abort.amps_to_answer);
        if abort.amps_to_answer == 0 {
            let failure = abort.failure.take();
            self.read_used(id);
            self.end(id, Ending::Aborted(failure));
        }
    }

    pub(super) fn end(&mut self, id: ActiveId, ending: Ending) {
        let (outcome, hold) = self.write_record(id, ending);
        if hold == Nanos::ZERO { self.answer(id, outcome) } else { self.hold_answer(id, hold) }
    }

    /// Puts off the answer of a completed request. Until then it keeps its session and its spool.
    #[cold]
    fn hold_answer(&mut self, id: ActiveId, hold: Nanos) {
        let request = &mut self.active[id];
        request.ticket = None;
        request.running().is_held = true;
        self.off_amp_ends.set(self.now + hold, request.index as u64, id);
        let last_stage = request.running().position.serial.saturating_sub(1);
        let (transaction, incoming) = (request.transaction, &request.incoming);
        let is_last = incoming.transaction == Some(TransactionMark::End)
            || self.sessions.get(&incoming.session).is_none_or(|session| session.open.is_none());
        let keeps_locks = incoming.part_of.is_none() && !is_last;
        self.tell_its_nodes(id, Message::FreeSpool(id, last_stage));
        if !keeps_locks {
            self.release_locks(transaction);
        }
    }

    /// Answers a request that has been logged, and lets whatever waited for that answer go on.
    pub(super) fn answer(&mut self, id: ActiveId, outcome: Outcome) {
        if let Some(run) = &self.active[id].run {
            self.started.remove(run.key);
            self.tell_its_nodes(id, Message::End(id));
        }
        let request = self.active.remove(id).expect("a request ends once");
        for milestone in [Milestone::Started, Milestone::Answered] {
            self.arrivals.reach(milestone(request.incoming.id), self.now);
        }
        let keeps_locks = request.incoming.part_of.is_none()
            && self.answer_session(&request, outcome != Outcome::Completed);
        self.locks.no_longer_delayed(request.transaction);
        if !keeps_locks {
            self.release_locks(request.transaction);
        }
        self.end_part(&request);
    }

    #[inline]
    fn release_locks(&mut self, transaction: Owner) {
        if !self.locks.table.is_empty() {
            let granted = self.locks.table.release(transaction);
            self.resume(granted);
        }
    }

    /// Ends a request in the manager, which frees its slots, and hands its record to the observer.
    /// Returns its outcome, and for how long its answer is to be held.
    pub(super) fn write_record(&mut self, id: ActiveId, ending: Ending) -> (Outcome, Nanos) {
        let request = &self.active[id];
        let job = &*request.incoming.job;
        let start = self.scenario.start.saturating_add(Duration::from(request.arrived));
        let mut record =
            self.output.recorder.begin(request.incoming.id, start, &job.source, &job.query);
        record.session_id = request.incoming.logged_session.into();
        (record.outcome, record.error) = match &ending {
            Ending::Finished if job.failure.is_none() => (Outcome::Completed, None),
            Ending::Finished if job.stages.is_empty() => (Outcome::Rejected, job.failure.clone()),
            Ending::Finished => (Outcome::Aborted, job.failure.clone()),
            Ending::Aborted(failure) => (Outcome::Aborted, failure.clone()),
            Ending::Refused(_) => (Outcome::Rejected, None),
            Ending::TransactionFailed => {
                let text = "rejected: its transaction has been rolled back";
                (Outcome::Rejected, Some(failure(codes::TRANSACTION_FAILED, text)))
            }
            Ending::WholeFailed => {
                let text = "rejected: its procedure call or load job has failed";
                (Outcome::Rejected, Some(failure(codes::TRANSACTION_FAILED, text)))
            }
            Ending::Unfinished => (Outcome::Unfinished, None),
        };
        let answered = self.wholes.remove(&request.incoming.id).and_then(|whole| whole.answered);
        if record.outcome != Outcome::Unfinished {
            record.response = Duration::from(answered.unwrap_or(self.now) - request.arrived).into();
        }
        let hold = match request.ticket.filter(|_| record.outcome == Outcome::Completed) {
            Some(ticket) => self.core.complete(self.now.into(), ticket),
            None => Duration::ZERO,
        };
        // A request that leads its parts has had its answer.
        let hold = if answered.is_some() { Duration::ZERO } else { hold };
        let managed = match ending {
            Ending::Refused(outcome) => Some(outcome),
            _ => request.ticket.and_then(|ticket| self.core.finish(self.now.into(), ticket)),
        };
        let managed = managed.unwrap_or_else(|| {
            let submission = request.submission(self.scenario.keep_workloads);
            self.core.outcome_unsubmitted(job.source.clone(), &job.query, submission)
        });
        self.core.fill(&managed, &mut record);
        fill_usage(&mut record, request, self.now, &self.cluster, &self.scenario.system);
        if !hold.is_zero() {
            record.interventions_mut().response_hold = hold;
        }

        self.output.end_claims(self.now, request);
        let scheduled = request.incoming.scheduled.map(Duration::from);
        let outcome = record.outcome;
        let (put_off, follows) = (request.incoming.put_off.into(), request.incoming.follows);
        self.output.record(Arrival { index: request.index, scheduled, put_off, follows }, record);
        (outcome, hold.into())
    }

    /// Ends the transaction if this was its last request or it failed, and lets the session go on.
    /// Returns whether the transaction keeps its locks.
    fn answer_session(&mut self, request: &ActiveRequest, failed: bool) -> bool {
        let number = request.incoming.session;
        let goes_on = self.arrivals.answered(&request.incoming, self.now, failed);
        let session = self.sessions.get_mut(&number).expect("a session outlasts its requests");
        if !goes_on || request.incoming.transaction == Some(TransactionMark::End) {
            session.open = None;
        }
        session.failed = session.open.is_some() && failed;
        let keeps_locks = session.open.is_some() && !session.failed;
        if !goes_on {
            if let Some((logon, _)) = session.logon {
                self.core.log_off(logon);
            }
            self.sessions.remove(&number);
            self.arrivals.end_session(number, self.now);
        }
        keeps_locks
    }
}

fn fill_usage(
    record: &mut Record,
    request: &ActiveRequest,
    now: Nanos,
    cluster: &Cluster,
    system: &System,
) {
    let Some(run) = &request.run else {
        let zero = Duration::ZERO.into();
        [record.cpu, record.max_amp_cpu, record.awt_wait, record.lock_wait] = [zero; 4];
        [record.active_amps, record.steps] = [Some(0); 2];
        return;
    };
    let time = |nanos: Nanos| Duration::from(nanos).into();
    record.first_step = time(run.started - request.arrived);
    record.tactical_cpu_exceptions = run.cpu_demotions;
    record.tactical_io_exceptions = run.io_demotions;
    record.cpu = time(Nanos::round(run.used.cpu));
    record.max_amp_cpu = time(Nanos::round(cluster.max_amp_cpu(request.id, &run.contacted)));
    record.hot_amp = request.hot_amp(system.amps()).and_then(|amp| amp.try_into().ok());
    record.awt_wait = time(run.awt_wait + run.stage_awt_wait);
    record.lock_wait = time(run.lock_wait_by(now));
    record.io_bytes = system.io_bytes(run.used.io).into();
    record.spool_bytes = (run.spool.peak(run.used.spool).round() as u64).into();
    if run.decay != [0, 0] {
        let logged = record.interventions_mut();
        [logged.cpu_decay_level, logged.io_decay_level] = run.decay;
    }
    record.active_amps = Some(run.active.len());

    let stages = request.incoming.job.stages.iter().enumerate().take(run.position.stage + 1);
    let steps = stages.map(|(index, stage)| {
        let times = if index == run.position.stage { run.position.repeat + 1 } else { stage.times };
        times.saturating_mul(stage.steps.len() as u32)
    });
    record.steps = Some(steps.fold(0, u32::saturating_add));
}

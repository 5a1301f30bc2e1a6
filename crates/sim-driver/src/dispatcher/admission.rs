//! From a request's arrival to its start: its session, and the manager's answer and notices.

use ampgate::core::{Admission, Notice, RequestId, Submission};
use ampgate_dbql::{Event, EventKind};

use super::Dispatcher;
use super::active_request::{ActiveRequest, Running};
use super::ending::Ending;
use crate::arrivals::Incoming;
use crate::locks::Owner;
use crate::model::{LockMode, Milestone, TransactionMark};
use crate::protocol::ActiveId;
use crate::time::Nanos;

impl<'s> Dispatcher<'s> {
    pub(super) fn arrive(&mut self) {
        let Some(incoming) = self.arrivals.pop() else { return };
        let id = self.register_arrival(incoming, self.now);
        if !self.join_whole(id) {
            return self.end(id, Ending::WholeFailed);
        }
        let request = &self.active[id];
        let job = &request.incoming.job;
        let session = self.sessions.entry(request.incoming.session).or_default();
        if session.failed {
            return self.end(id, Ending::TransactionFailed);
        }
        // A log's sessions change their account or query band as they go.
        if let Some((logon, _)) = session.logon.take_if(|(_, last)| last.source != job.source) {
            let logon = self.core.change_source(logon, job.source.clone());
            session.logon = Some((logon, job.clone()));
        }
        if session.logon.is_none() {
            let submission = request.submission(self.scenario.keep_workloads);
            match self.core.log_on_for(job.source.clone(), &job.query, submission) {
                Ok(logon) => session.logon = Some((logon, job.clone())),
                Err(outcome) => return self.end(id, Ending::Refused(outcome)),
            }
        }
        match job.parse.into() {
            Nanos::ZERO => self.submit(id),
            parse => self.parsing.set(self.now + parse, request.index as u64, id),
        }
    }

    /// Makes a request active, and gives it its index and its transaction.
    pub(super) fn register_arrival(&mut self, incoming: Incoming<'s>, arrived: Nanos) -> ActiveId {
        let index = self.arrived;
        self.arrived += 1;
        let open = self.sessions.get(&incoming.session).and_then(|session| session.open);
        // A transaction takes its first request's index, so a later one has a higher number.
        let transaction = open.unwrap_or(Owner(index as u64));
        if incoming.transaction == Some(TransactionMark::Begin) {
            self.sessions.entry(incoming.session).or_default().open = Some(transaction);
        }
        self.active.insert_with_key(|id| {
            if let Some(target) = self.actions.targets.get_mut(&incoming.id) {
                *target = Some(id);
            }
            ActiveRequest { id, index, incoming, arrived, transaction, ticket: None, run: None }
        })
    }

    pub(super) fn submit(&mut self, id: ActiveId) {
        let request = &self.active[id];
        if request.incoming.part_of.is_some_and(|whole| !self.wholes.contains_key(&whole)) {
            return self.end(id, Ending::WholeFailed);
        }
        let session = &self.sessions[&request.incoming.session];
        let &(logon, _) = session.logon.as_ref().expect("it logged on when it arrived");
        let strongest = self.locks.table.strongest(request.transaction);
        let submission = Submission {
            holds_locks: strongest >= Some(LockMode::Read),
            has_written: strongest >= Some(LockMode::Write),
            ..request.submission(self.scenario.keep_workloads)
        };
        let job = request.incoming.job.clone();
        if let Some(utility) = job.query.utility {
            self.output.note_utility(self.now, utility, &self.core);
        }
        let admission = self.core.submit(self.now.into(), logon, job, submission);
        // A meter's warning can name the request only while that is active.
        self.apply_notices();
        let request = &mut self.active[id];
        match admission {
            Admission::Started(ticket) => {
                request.ticket = Some(ticket);
                self.start(id, ticket);
            }
            Admission::Delayed(ticket) => {
                request.ticket = Some(ticket);
                self.output.note_claims(self.now, request, &self.core);
                if strongest.is_some() {
                    self.locks.delayed.insert(request.transaction, ticket);
                    self.locks.in_doubt.insert(request.transaction);
                }
            }
            Admission::Rejected(outcome) => self.end(id, Ending::Refused(outcome)),
        }
    }

    /// Starts the delayed requests that now fit, and says whether the manager did anything.
    #[inline]
    pub(super) fn admit_waiters(&mut self) -> bool {
        self.core.admit_waiters(self.now.into());
        self.apply_notices()
    }

    /// Acts on the manager's notices, and says whether there were any.
    #[inline]
    pub(super) fn apply_notices(&mut self) -> bool {
        let any = self.core.has_notices();
        while self.core.has_notices() {
            self.apply_next_notice();
        }
        any
    }

    #[inline(never)]
    fn apply_next_notice(&mut self) {
        let Some(notice) = self.core.poll() else { return };
        match notice {
            Notice::Started { id, tag } => self.start(ActiveId::from_tag(tag), id),
            Notice::Dropped { outcome, .. } => {
                self.end(ActiveId::from_tag(outcome.tag), Ending::Refused(outcome))
            }
            Notice::Abort { tag, .. } => self.abort(ActiveId::from_tag(tag), None),
            Notice::Moved { tag, .. } | Notice::Queued { tag, .. } => {
                self.set_service_class(ActiveId::from_tag(tag))
            }
            Notice::PrioritiesChanged => self.renew_priorities(),
            Notice::Log(entry) => {
                if matches!(entry.kind, EventKind::StateChange | EventKind::Activate) {
                    self.output.note_limits(self.now, &self.core);
                }
                let request =
                    entry.query_id.and_then(|tag| self.active.get(ActiveId::from_tag(tag)));
                let query_id = request.map(|request| request.incoming.id);
                self.output.observer.event(Event { query_id, ..entry });
            }
        }
    }

    pub(super) fn by_arrival(&self, ids: impl Iterator<Item = ActiveId>) -> Vec<ActiveId> {
        let mut ids = Vec::from_iter(ids);
        ids.sort_by_key(|&id| self.active[id].index);
        ids
    }

    fn start(&mut self, id: ActiveId, ticket: RequestId) {
        let (service_class, expedited) = self.service_class(ticket);
        let request = &mut self.active[id];
        let key = self.started.insert(id);
        let run =
            Running { service_class, expedited, started: self.now, key, ..Running::default() };
        request.run = Some(Box::new(run));
        self.locks.no_longer_delayed(request.transaction);
        self.output.note_claims(self.now, request, &self.core);
        self.arrivals.reach(Milestone::Started(request.incoming.id), self.now);
        if let Some(whole) = request.incoming.part_of {
            let phase = request.incoming.job.first_phase.into();
            self.begin_part(whole, phase);
        }
        self.begin_stage(id);
    }
}

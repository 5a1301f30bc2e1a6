//! From a request's arrival to its start: its session, the manager's answer, and what the manager says later.

use std::sync::Arc;

use ampgate::core::{self, Admission, LogKind, Notice, RequestId, SessionId, Submission};
use ampgate::{Priority, Source};

use super::Dispatcher;
use super::ending::Ending;
use super::flight::{Flight, Running};
use crate::SimError;
use crate::arrivals::Arrival;
use crate::locks::Owner;
use crate::model::{LockMode, TransactionMark};
use crate::protocol::{Budget, FlightId, Message, Standing};
use crate::run::Event;
use crate::scheduler::Class;
use crate::time::Nanos;

/// A session, from its first request's arrival to its last one's end.
#[derive(Debug, Default)]
pub(super) struct Session<'s> {
    pub logon: Option<(SessionId, &'s Arc<Source>)>,
    /// A transaction of several requests.
    pub open: Option<Owner>,
    /// Whether that transaction has failed, so that its remaining requests are rejected.
    pub failed: bool,
}

impl<'s> Dispatcher<'s> {
    pub(super) fn arrive(&mut self) -> Result<(), SimError> {
        self.make_room()?;
        let Some(arrival) = self.arrivals.pop() else { return Ok(()) };
        let (job, id) = (arrival.job, self.enrol(arrival, self.now));
        let flight = &self.flights[id];
        let session = self.sessions.entry(flight.arrival.session).or_default();
        if session.failed {
            self.end(id, Ending::TransactionFailed);
            return Ok(());
        }
        // A log's sessions change their account or query band as they go.
        if let Some((logon, _)) = session.logon.take_if(|(_, source)| **source != job.source) {
            let logon = self.core.change_source(logon, job.source.clone());
            session.logon = Some((logon, &job.source));
        }
        if session.logon.is_none() {
            let submission = flight.submission(self.scenario.keep_workloads);
            match self.core.log_on_for(job.source.clone(), &job.query, submission) {
                Ok(logon) => session.logon = Some((logon, &job.source)),
                Err(account) => {
                    self.end(id, Ending::Refused(account));
                    return Ok(());
                }
            }
        }
        match job.parse.into() {
            Nanos::ZERO => self.submit(id),
            parse => self.parsing.set(self.now + parse, flight),
        }
        Ok(())
    }

    /// Gives an arrival its flight, its transaction and its row in the log.
    pub(super) fn enrol(&mut self, arrival: Arrival<'s>, arrived: Nanos) -> FlightId {
        let (record, job) = (self.records.len(), arrival.job);
        let start = self.scenario.start.saturating_add(std::time::Duration::from(arrived));
        self.records.push(self.recorder.begin(arrival.id, start, &job.source, &job.query));
        self.records[record].session_id = arrival.session.into();

        let session = self.sessions.entry(arrival.session).or_default();
        // A transaction is named after its first request's row, so that a later one has a higher number.
        let transaction = session.open.unwrap_or(Owner(record as u64));
        if arrival.transaction == Some(TransactionMark::Begin) {
            session.open = Some(transaction);
        }
        self.flights.insert_with_key(|id| {
            self.actions.arrived(arrival.id, id);
            Flight { id, record, arrival, arrived, transaction, ticket: None, run: None }
        })
    }

    pub(super) fn submit(&mut self, id: FlightId) {
        let flight = &mut self.flights[id];
        let (logon, _) =
            self.sessions[&flight.arrival.session].logon.expect("it logged on when it arrived");
        let strongest = self.locking.table.strongest(flight.transaction);
        let submission = Submission {
            holds_locks: strongest >= Some(LockMode::Read),
            has_written: strongest >= Some(LockMode::Write),
            ..flight.submission(self.scenario.keep_workloads)
        };
        match self.core.submit(self.now.into(), logon, &flight.arrival.job.query, submission) {
            Admission::Started(ticket) => {
                flight.ticket = Some(ticket);
                self.start(id, ticket);
            }
            Admission::Delayed(ticket) => {
                flight.ticket = Some(ticket);
                self.slots.note_claims(self.now, flight, &self.core);
                if strongest.is_some() {
                    self.locking.delayed_with_locks(flight.transaction, ticket);
                }
            }
            Admission::Rejected(account) => self.end(id, Ending::Refused(account)),
        }
    }

    /// Whether the manager let any waiter go.
    #[inline]
    pub(super) fn admit_waiters(&mut self) -> bool {
        self.core.admit_waiters(self.now.into());
        self.obey_manager()
    }

    /// Acts on the manager's notices, and says whether there were any.
    #[inline]
    pub(super) fn obey_manager(&mut self) -> bool {
        let mut any = false;
        while let Some(notice) = self.core.poll() {
            self.obey(notice);
            any = true;
        }
        any
    }

    fn obey(&mut self, notice: Notice) {
        match notice {
            Notice::Started { id, tag } => self.start(FlightId::from_tag(tag), id),
            Notice::Dropped { account, .. } => {
                self.end(FlightId::from_tag(account.tag), Ending::Refused(account))
            }
            Notice::Abort { tag, .. } => self.abort(FlightId::from_tag(tag), None),
            Notice::Moved { tag, .. } => self.restand(FlightId::from_tag(tag)),
            Notice::PrioritiesChanged => {
                for id in self.flights_by_arrival() {
                    self.restand(id);
                }
            }
            Notice::Log(entry) => {
                if matches!(entry.kind, LogKind::StateChange | LogKind::Activate) {
                    self.slots.note_limits(self.now, &self.core);
                }
                let flight = entry.tag.and_then(|tag| self.flights.get(FlightId::from_tag(tag)));
                let (at, kind, request) = (
                    self.now.into(),
                    entry.kind.as_str().into(),
                    flight.map(|flight| flight.arrival.id),
                );
                self.events.push(Event {
                    at,
                    kind,
                    request,
                    rule: entry.rule,
                    detail: entry.detail,
                });
            }
        }
    }

    pub(super) fn flights_by_arrival(&self) -> Vec<FlightId> {
        let mut ids: Vec<FlightId> = self.flights.keys().collect();
        ids.sort_by_key(|&id| self.flights[id].record);
        ids
    }

    fn start(&mut self, id: FlightId, ticket: RequestId) {
        let (standing, expedited) = self.standing(ticket);
        let flight = &mut self.flights[id];
        flight.run = Some(Box::new(Running::new(standing, expedited)));
        self.locking.no_longer_delayed(flight.transaction);
        self.slots.note_claims(self.now, flight, &self.core);
        self.records[flight.record].first_step =
            std::time::Duration::from(self.now - flight.arrived).into();
        self.begin_stage(id);
    }

    /// Follows a change in a request's workload, or in that workload's priority.
    fn restand(&mut self, id: FlightId) {
        let Some(flight @ &Flight { ticket: Some(ticket), .. }) = self.flights.get(id) else {
            return;
        };
        // The manager may have ended a waiter whose notice is still to come.
        if self.core.query(ticket).is_none() {
            return;
        }
        self.slots.note_claims(self.now, flight, &self.core);
        if let Some(before) = flight.standing_if_running() {
            let (standing, expedited) = self.standing(ticket);
            let run = self.flights[id].running();
            (run.standing, run.expedited) = (standing, expedited);
            if standing != before {
                self.tell_its_nodes(id, Message::Restand(id, standing));
            }
        }
    }

    /// How the nodes are to serve a request, and whether its work is expedited.
    fn standing(&mut self, ticket: RequestId) -> (Standing, bool) {
        let core::Standing { workload, priority, expedited, demotion } =
            self.core.standing(ticket).expect("a request that runs is known to the manager");
        if self.workloads.get(workload as usize).is_none_or(Option::is_none) {
            self.workloads.resize(self.workloads.len().max(workload as usize + 1), None);
            let account = self.core.account(self.now.into(), ticket);
            self.workloads[workload as usize] =
                account.map(|account| self.core.label(account.final_workload).name.clone());
        }
        let budget = demotion.map(|demotion| Budget {
            cpu: Nanos::from(demotion.cpu_per_node).as_f64(),
            io: self.scenario.system.io_work(demotion.io_per_node as f64),
            demoted: class(demotion.priority, demotion.workload),
        });
        (
            Standing { workload, class: class(priority, workload), rank: priority.rank(), budget },
            expedited,
        )
    }
}

fn class(priority: Priority, workload: u32) -> Class {
    match priority {
        Priority::Tactical => Class::Tactical,
        Priority::Slg { tier, share } => Class::Slg { tier, workload, fraction: share / 100.0 },
        Priority::Timeshare(level) => Class::Timeshare { weight: level.weight() },
    }
}

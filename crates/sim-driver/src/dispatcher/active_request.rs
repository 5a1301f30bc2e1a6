//! A request between its arrival and its end, and its session.

use std::ops::Range;
use std::sync::Arc;

use ampgate::Core;
use ampgate::core::{RequestId, SessionId, Submission};
use ampgate_dbql::Failure;
use slotmap::{Key, KeyData};

use super::skew::SkewHistory;
use super::spool::SpoolSizes;
use crate::amp_set::AmpSet;
use crate::arrivals::{Incoming, Shared};
use crate::locks::Owner;
use crate::model::Job;
use crate::protocol::{ActiveId, ServiceClass, Used};
use crate::time::Nanos;

/// The manager, which reaches each request's query through its job.
pub(super) type Manager<'s> = Core<Shared<'s, Job>>;

/// A session, from its first request's arrival to its last one's end.
#[derive(Debug, Default)]
pub(super) struct OpenSession<'s> {
    /// The manager's session, and a job that has the source with which it logged on.
    pub logon: Option<(SessionId, Shared<'s, Job>)>,
    /// The session's open transaction of several requests.
    pub open: Option<Owner>,
    /// Whether that transaction has failed, so that its remaining requests are rejected.
    pub failed: bool,
}

/// The log record is made from this when the request ends, which keeps a waiting request small.
#[derive(Debug)]
pub(super) struct ActiveRequest<'s> {
    pub id: ActiveId,
    /// How many requests arrived before this one.
    pub index: usize,
    pub incoming: Incoming<'s>,
    pub arrived: Nanos,
    pub transaction: Owner,
    /// The manager's id for it, once it has been parsed.
    pub ticket: Option<RequestId>,
    /// This is `None` until the request starts, which saves memory when a million are delayed.
    pub run: Option<Box<Running>>,
}

#[derive(Debug, Default)]
pub(super) struct Running {
    pub service_class: ServiceClass,
    pub expedited: bool,
    pub started: Nanos,
    /// Its key among the requests that have started.
    pub key: usize,
    /// The numbers of nodes on which it passed the tactical thresholds of CPU and of I/O.
    pub cpu_demotions: u32,
    pub io_demotions: u32,
    /// The highest level of decay that its CPU, and its I/O, brought it to on any node.
    pub decay: [u8; 2],
    pub position: Position,
    /// The tasks of the present stage that have not ended.
    pub outstanding: u32,
    /// The AMPs on which it has worked.
    pub active: AmpSet,
    /// Covers those AMPs, and the ones where it only waited for a lock.
    pub contacted: Range<u32>,
    /// What it had used when its last stage ended or was stopped.
    pub used: Used,
    pub spool: SpoolSizes,
    pub skew: Option<Box<SkewHistory>>,
    /// The longest wait for an AWT in the present stage, and the sum over the stages before it.
    pub stage_awt_wait: Nanos,
    pub awt_wait: Nanos,
    /// Its past waits for locks, without the present one.
    pub lock_wait: Nanos,
    pub blocked: Option<Blocked>,
    pub abort: Option<Abort>,
    /// Whether it is done and logged, and only its answer waits for the minimum response time.
    pub is_held: bool,
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct Position {
    pub stage: usize,
    /// How many times this stage has run, and how many stage runs there have been in all.
    pub repeat: u32,
    pub serial: u64,
    /// How many of this stage's steps have their locks.
    pub locked: usize,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Blocked {
    pub since: Nanos,
    /// The AMP on which an AWT waits with the request.
    pub amp: u32,
}

#[derive(Debug)]
pub(super) struct Abort {
    /// This is `None` if the manager ordered the abort, and so knows the reason.
    pub failure: Option<Arc<Failure>>,
    pub amps_to_answer: u32,
}

impl ActiveId {
    pub(super) fn from_tag(tag: u64) -> Self {
        KeyData::from_ffi(tag).into()
    }
}

impl ActiveRequest<'_> {
    pub(super) fn submission(&self, keep_workload: bool) -> Submission<'_> {
        let logged = self.incoming.job.logged_workload.as_deref();
        Submission {
            tag: self.id.data().as_ffi(),
            arrived: Some(self.arrived.into()),
            workload: logged.filter(|_| keep_workload),
            fallback_workload: logged,
            counted: self.incoming.job.counted,
            ..Submission::default()
        }
    }

    pub(super) fn running(&mut self) -> &mut Running {
        self.run.as_mut().expect("only a request that has started gets here")
    }

    pub(super) fn service_class_if_running(&self) -> Option<ServiceClass> {
        self.run.as_ref().filter(|run| !run.is_ending()).map(|run| run.service_class)
    }
}

impl Running {
    /// Whether it is too late to act on the request.
    pub(super) fn is_ending(&self) -> bool {
        self.abort.is_some() || self.is_held
    }

    #[inline]
    pub(super) fn note_awt_wait(&mut self, awt_wait: Nanos) {
        self.stage_awt_wait = self.stage_awt_wait.max(awt_wait);
    }

    pub(super) fn contact(&mut self, amps: &Range<u32>) {
        self.contacted = match self.contacted.is_empty() {
            true => amps.clone(),
            false => self.contacted.start.min(amps.start)..self.contacted.end.max(amps.end),
        };
    }

    pub(super) fn lock_wait_by(&self, now: Nanos) -> Nanos {
        self.lock_wait + self.blocked.map_or(Nanos::ZERO, |blocked| now - blocked.since)
    }
}

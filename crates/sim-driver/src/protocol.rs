//! What the dispatcher and the nodes say to each other. Nodes never talk among themselves.
//!
//! A [`Message`] takes the system's latency to arrive, and an [`Answer`] none. AMPs are numbered
//! over the whole system.

use std::ops::Range;
use std::sync::Arc;

use ampgate_awt_core::{Limits, WorkType};

use crate::fractions::AmpFractions;
use crate::scheduler::Class;
use crate::time::Nanos;

slotmap::new_key_type! {
    /// A request between its arrival and its end.
    pub(crate) struct ActiveId;
}

/// A message on its way to some AMPs.
#[derive(Debug, Clone)]
pub(crate) struct Envelope {
    pub arrives: Nanos,
    pub to: Range<u32>,
    pub message: Message,
}

#[derive(Debug, Clone)]
pub(crate) enum Message {
    /// Start one task on each AMP.
    Start(Arc<StepMessage>),
    /// The request has its lock, or no longer wants it: give back the AWT that waited for it.
    Unblock(ActiveId),
    /// These AMPs' fallback copies are written, so their tasks end.
    Copied(NodeStepId),
    /// Free the spool that a request wrote before this stage.
    FreeSpool { request: ActiveId, before_stage: u64 },
    /// The request is served on new terms.
    SetServiceClass(ActiveId, ServiceClass),
    /// Stop the request's tasks, answer [`Report::Stopped`] and forget it.
    Abort(ActiveId),
    /// The request is over: forget it.
    End(ActiveId),
    /// A user's spool limit changed.
    SpoolLimit(SpoolQuota),
    /// The AWT reserves changed.
    Reserves(Limits),
}

/// One step, or a piece of housekeeping that needs an AWT like one.
#[derive(Debug, Clone)]
pub(crate) struct StepMessage {
    pub request: ActiveId,
    pub service_class: ServiceClass,
    pub role: Role,
    /// When it would have started had nothing been in its way.
    pub due: Nanos,
    /// The type of each task's first AWT. Any others are of the type that this one spawns.
    pub work_type: WorkType,
    pub awts: u8,
    pub work: Work,
    pub fractions: AmpFractions,
    pub spool: Option<SpoolOrder>,
}

impl StepMessage {
    /// The type of the AWT that a task needs once it holds `held`.
    #[inline]
    pub(crate) fn awt(&self, held: u8) -> WorkType {
        if held == 0 { self.work_type } else { self.work_type.spawned() }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Step {
        fallback: bool,
        /// Its stage took a lock.
        locks: bool,
        /// It takes over from the request's [`Role::Blocked`] on one of its AMPs.
        unblocks: bool,
    },
    /// Keeps an AWT while the request waits for a lock.
    Blocked,
    /// Repeats the work of `primary` on the fallback AMPs, which are `offset` further on.
    Copy { primary: NodeStepId, offset: i32 },
}

/// An order as one node holds it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct NodeStepId(pub u32);

/// What an AMP does is its share of `cpu` and `io`, and all of `hold`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Work {
    /// Nanoseconds of a core.
    pub cpu: f64,
    /// Nanoseconds of a node's whole I/O rate.
    pub io: f64,
    pub fixed_time: Nanos,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SpoolOrder {
    pub bytes: f64,
    pub writes: u16,
    /// The stage that writes it, or the highest number if it is kept to the end.
    pub stage: u64,
    /// `None` for a user who never has a limit.
    pub quota: Option<SpoolQuota>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SpoolQuota {
    pub user: u32,
    pub bytes_per_amp: f64,
}

/// What a request's workload means to a node.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct ServiceClass {
    pub workload: u32,
    pub class: Class,
    /// Its place in an AMP's queue: lower goes first.
    pub rank: u8,
    pub budget: Option<Budget>,
}

/// What a tactical request may use on one node, in the units of [`Work`], and its class there afterwards.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(crate) struct Budget {
    pub cpu: f64,
    pub io: f64,
    pub demoted: Class,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Resource {
    Cpu,
    Io,
}

#[derive(Debug, Clone)]
pub(crate) struct Answer {
    pub at: Nanos,
    pub node: u32,
    pub report: Report,
}

#[derive(Debug, Clone)]
pub(crate) enum Report {
    /// All of an order's tasks on this node ended. `waited` is the longest that one waited for AWTs.
    Done { request: ActiveId, tasks: u32, waited: Nanos, used: Used },
    /// The answer to [`Message::Abort`].
    Stopped { request: ActiveId, waited: Nanos, used: Used },
    /// These AMPs have done their own work, and keep their AWTs until it is repeated on their fallback AMPs.
    Spawn {
        request: ActiveId,
        primary: NodeStepId,
        amps: Range<u32>,
        work_type: WorkType,
        work: Work,
    },
    /// The copies for these primary AMPs are written.
    Copied { request: ActiveId, primary: NodeStepId, amps: Range<u32> },
    /// A tactical request passed its budget here.
    Demoted { request: ActiveId, resource: Resource },
    /// The request passed its user's spool limit on this AMP.
    OutOfSpool { request: ActiveId, amp: u32 },
    /// An AMP left flow control for this type.
    Reopened { amp: u32, work_type: WorkType },
}

impl Report {
    pub(crate) fn request(&self) -> Option<ActiveId> {
        match *self {
            Self::Done { request, .. }
            | Self::Stopped { request, .. }
            | Self::Spawn { request, .. }
            | Self::Copied { request, .. }
            | Self::Demoted { request, .. }
            | Self::OutOfSpool { request, .. } => Some(request),
            Self::Reopened { .. } => None,
        }
    }
}

/// What a request used on one node since that node's last report.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Used {
    pub cpu: f64,
    pub io: f64,
    /// Bytes written.
    pub spool: f64,
    /// The CPU of its busiest AMP, since the request began.
    pub max_amp_cpu: f64,
}

impl Used {
    pub(crate) fn add(&mut self, more: Self) {
        self.cpu += more.cpu;
        self.io += more.io;
        self.spool += more.spool;
        self.max_amp_cpu = self.max_amp_cpu.max(more.max_amp_cpu);
    }
}

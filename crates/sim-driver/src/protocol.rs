//! What the dispatcher and the nodes say to each other. Nodes never talk among themselves.
//!
//! A [`Message`] takes the system's latency to arrive, and an [`Answer`] none. AMPs are numbered
//! over the whole system.

use std::ops::Range;
use std::sync::Arc;

use ampgate_awt_core::{Limits, WorkType};

use crate::fractions::AmpFractions;
use crate::scheduler::{Class, Supply};
use crate::time::Nanos;

slotmap::new_key_type! {
    /// Identifies a request between its arrival and its end.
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
    Copied(StepId),
    /// Free the spool that a request wrote before this stage.
    FreeSpool(ActiveId, u64),
    SetServiceClass(ActiveId, ServiceClass),
    /// Stop the request's tasks, free its spool and answer [`Report::Stopped`].
    Abort(ActiveId),
    /// The request is over: forget it.
    End(ActiveId),
    SpoolLimit(SpoolQuota),
    Capacity(Arc<Capacity>),
}

/// What each node may hand out in the present environment.
#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Capacity {
    pub awts: Limits,
    pub cpu: Supply,
    /// A node's whole rate of I/O counts as one core.
    pub io: Supply,
}

/// One step, or a piece of housekeeping that needs an AWT like one.
#[derive(Debug, Clone)]
pub(crate) struct StepMessage {
    pub request: ActiveId,
    pub service_class: ServiceClass,
    pub role: Role,
    /// When the step would have started had nothing been in its way.
    pub due: Nanos,
    /// The type of each task's first AWT. Any others are of the type that this one spawns.
    pub work_type: WorkType,
    pub awts: u8,
    pub work: Work,
    pub fractions: AmpFractions,
    pub spool: Option<SpoolWrite>,
}

impl StepMessage {
    /// The type of the AWT that a task needs once it holds `held`.
    pub(crate) fn awt(&self, held: u8) -> WorkType {
        if held == 0 { self.work_type } else { self.work_type.spawned() }
    }

    /// Each task does its work in this many pieces, and writes spool after each.
    pub(crate) fn pieces(&self) -> u16 {
        self.spool.map_or(1, |spool| spool.writes)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Step {
        fallback: bool,
        /// Whether its stage took a lock.
        locks: bool,
        /// Whether it takes over from the request's [`Role::Blocked`] on one of its AMPs.
        unblocks: bool,
    },
    /// Keeps an AWT while the request waits for a lock.
    Blocked,
    /// Repeats the work of `primary` on the fallback AMPs, which are `offset` further on.
    Copy { primary: StepId, offset: i32 },
}

/// Identifies a step in one batch of nodes.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct StepId(pub u32);

/// Moves a range of AMP numbers up or down.
pub(crate) fn shifted(amps: Range<u32>, offset: i32) -> Range<u32> {
    amps.start.wrapping_add_signed(offset)..amps.end.wrapping_add_signed(offset)
}

/// The work of a step. Each AMP does its fraction of `cpu` and `io`, and all of `fixed_time`.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Work {
    /// Nanoseconds of a core.
    pub cpu: f64,
    /// Nanoseconds of a node's whole I/O rate.
    pub io: f64,
    pub fixed_time: Nanos,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SpoolWrite {
    pub bytes: f64,
    pub writes: u16,
    /// The stage that writes it, or the highest number if it is kept to the end.
    pub stage: u64,
    /// The user's limit, or `None` for a user who never has one.
    pub quota: Option<SpoolQuota>,
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct SpoolQuota {
    pub user: u32,
    pub bytes_per_amp: f64,
}

/// What a request's workload means to a node.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) struct ServiceClass {
    /// A small number, which a workload keeps when the ruleset is replaced.
    pub workload: u32,
    pub class: Class,
    /// The priority in an AMP's queue. A lower rank goes first.
    pub rank: u8,
    /// Whether the request decays on a node where it is timeshare work.
    pub decays: bool,
    pub budget: Option<Budget>,
}

impl ServiceClass {
    /// Whether a request's use of a node can lower its priority there.
    pub(crate) fn has_thresholds(&self) -> bool {
        self.budget.is_some() || (self.decays && self.class.is_timeshare())
    }
}

/// What a tactical request may use on one node, in the units of [`Work`], and its class after that.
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
    /// The request that the report is about. It is the null key for [`Report::Reopened`].
    pub request: ActiveId,
    pub report: Report,
}

#[derive(Debug, Clone)]
pub(crate) enum Report {
    /// All of a step's tasks in one batch ended. `waited` is the longest wait of one for AWTs.
    Done { tasks: u32, waited: Nanos },
    /// The answer to [`Message::Abort`], for this many of the AMPs to which that was sent.
    Stopped { amps: u32, waited: Nanos },
    /// These AMPs have done their work, and keep their AWTs until their fallback AMPs repeat it.
    Spawn { primary: StepId, amps: Range<u32>, work_type: WorkType, work: Work },
    /// The copies for these primary AMPs are written.
    Copied { primary: StepId, amps: Range<u32> },
    /// A tactical request passed its budget here.
    Demoted(Resource),
    /// The request reached this level of decay here, by its use of one resource.
    Decayed(Resource, u8),
    /// The request passed its user's spool limit on this AMP.
    OutOfSpool { amp: u32 },
    /// An AMP left flow control for this type.
    Reopened { amp: u32, work_type: WorkType },
}

/// What a request has used, on one node or on all.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Used {
    pub cpu: f64,
    pub io: f64,
    /// The bytes of spool written.
    pub spool: f64,
}

impl Used {
    #[inline]
    pub(crate) fn add(&mut self, more: Self) {
        self.cpu += more.cpu;
        self.io += more.io;
        self.spool += more.spool;
    }
}

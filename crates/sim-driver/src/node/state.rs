//! What a node keeps for each request, step and cohort.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::spool::SpoolFile;
use crate::protocol::{ActiveId, NodeStepId, Resource, ServiceClass, StepMessage, Used, Work};
use crate::scheduler::Tasks;
use crate::time::Nanos;

#[derive(Debug, Default)]
pub(super) struct NodeRequest {
    pub request: ActiveId,
    pub service_class: ServiceClass,
    pub demoted: bool,
    /// The level of decay that its use of each [`Resource`] has brought it to.
    pub decay: [u8; 2],
    /// What its finished phases used of each [`Resource`].
    pub spent: [f64; 2],
    /// The part of its CPU that has been counted for a workload's reading.
    pub cpu_counted: f64,
    pub unreported: Used,
    pub steps: SmallVec<[NodeStepId; 4]>,
    pub spool: Vec<SpoolFile>,
}

/// The tasks of one step on this node.
#[derive(Debug)]
pub(super) struct NodeStep {
    /// The index of its request among the node's.
    pub index: usize,
    pub message: Arc<StepMessage>,
    /// How many steps reached the node before this one.
    pub arrival: u64,
    pub amps: Range<usize>,
    /// How many of its tasks still wait for AWTs, and how many have not ended.
    pub unbegun: usize,
    pub unfinished: usize,
    /// When the latest of its tasks to start got its AWTs.
    pub last_start: Nanos,
    /// The work of one piece, before it is divided among the AMPs. Each spool write ends a piece.
    pub piece: Work,
    /// The AMPs that hold their AWTs and wait for a lock or a fallback copy.
    pub parked: Vec<usize>,
}

impl NodeStep {
    /// Returns what each of a cohort's tasks needs in one piece.
    pub(super) fn work_of(&self, cohort: &Cohort, resource: Resource) -> f64 {
        cohort.fraction * if resource == Resource::Cpu { self.piece.cpu } else { self.piece.io }
    }

    /// Returns one piece's fixed time. Pieces differ by at most a nanosecond, and add up exactly.
    pub(super) fn fixed_time_of(&self, cohort: &Cohort) -> Nanos {
        let pieces = self.message.spool.map_or(1, |spool| spool.writes.into());
        self.piece.fixed_time
            + Nanos(u64::from(u64::from(cohort.piece) < self.message.work.fixed_time.0 % pieces))
    }
}

/// Neighbouring AMPs whose tasks for one step started together with the same fraction of it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Cohort {
    pub fraction: f64,
    pub step: NodeStepId,
    pub first: u16,
    pub end: u16,
    /// How many times the cohort has written spool.
    pub piece: u16,
}

impl Cohort {
    pub(super) fn amps(&self) -> Range<usize> {
        self.first.into()..self.end.into()
    }

    #[inline]
    pub(super) fn add_to(&self, by_amp: &mut [f64], each: f64) {
        for value in &mut by_amp[self.amps()] {
            *value += each;
        }
    }
}

impl Tasks for Cohort {
    fn tasks(&self) -> u32 {
        (self.end - self.first).into()
    }
}

#[derive(Debug, Clone, Copy)]
pub(super) enum Phase {
    Cpu,
    Io,
    FixedTime,
    Write,
}

impl Phase {
    pub(super) fn after(resource: Resource) -> Self {
        if resource == Resource::Cpu { Self::Io } else { Self::FixedTime }
    }
}

//! What a batch keeps for each step.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use slab::Slab;
use smallvec::SmallVec;

use super::leader::SharedTime;
use super::state::Cohort;
use crate::protocol::{Resource, StepId, StepMessage, Work};
use crate::time::Nanos;

/// The tasks of one step on the nodes of a batch.
#[derive(Debug)]
pub(super) struct BatchStep {
    /// The key of its request.
    pub request: usize,
    pub message: Arc<StepMessage>,
    /// How many steps reached the batch before this one.
    pub arrival: u64,
    /// The system-wide numbers of its AMPs in this batch.
    pub amps: Range<u32>,
    /// How many of its tasks have not ended.
    pub unfinished: usize,
    /// When the latest of its tasks to start got its AWTs, and when the latest to end did so.
    pub last_start: Nanos,
    pub last_end: Nanos,
    /// The work of one piece, before it is divided among the AMPs. Each spool write ends a piece.
    pub piece: Work,
    /// How many pieces take a nanosecond more, so that the fixed times add up exactly.
    longer_pieces: u16,
    /// One entry for each of its nodes, as far as the last on which a task has had to wait.
    waiters: Vec<Waiters>,
    /// One entry for each of its AMPs, once a cohort has begun its fixed time. While a cohort is in
    /// that time, its end is at its first AMP. Every other entry is zero.
    pub in_fixed_time: SmallVec<[u16; 8]>,
    /// Its fixed time on the nodes that began that together, as followers.
    pub shared_time: Option<SharedTime>,
}

/// The tasks of a step that wait on one node.
#[derive(Debug, Default)]
pub(super) struct Waiters {
    /// How many wait for AWTs.
    pub queued: usize,
    /// The AMPs that hold their AWTs and wait for a lock or a fallback copy.
    pub parked: Vec<usize>,
}

impl BatchStep {
    #[inline]
    pub(super) fn new(
        message: &Arc<StepMessage>,
        request: usize,
        arrival: u64,
        amps: Range<u32>,
    ) -> Self {
        let (work, pieces) = (message.work, message.pieces());
        Self {
            request,
            message: message.clone(),
            arrival,
            unfinished: amps.len(),
            amps,
            last_start: message.due,
            last_end: Nanos::ZERO,
            piece: Work {
                cpu: work.cpu / f64::from(pieces),
                io: work.io / f64::from(pieces),
                fixed_time: Nanos(work.fixed_time.0 / u64::from(pieces)),
            },
            longer_pieces: (work.fixed_time.0 % u64::from(pieces)) as u16,
            waiters: Vec::new(),
            in_fixed_time: SmallVec::new(),
            shared_time: None,
        }
    }

    /// Returns what each of a cohort's tasks needs in one piece.
    #[inline]
    pub(super) fn work_of(&self, cohort: &Cohort, resource: Resource) -> f64 {
        cohort.fraction * if resource == Resource::Cpu { self.piece.cpu } else { self.piece.io }
    }

    #[inline]
    pub(super) fn fixed_time_of(&self, cohort: &Cohort) -> Nanos {
        self.piece.fixed_time + Nanos((cohort.piece < self.longer_pieces).into())
    }

    /// Returns the longest that one of its tasks has waited for AWTs.
    pub(super) fn awt_wait(&self) -> Nanos {
        self.last_start - self.message.due
    }

    /// Returns its waiting tasks on the node that has these AMPs, which must be one of its own.
    pub(super) fn waiters_on(&mut self, node: &Range<u32>) -> &mut Waiters {
        let position = ((node.end - 1 - self.amps.start) / (node.end - node.start)) as usize;
        if position >= self.waiters.len() {
            self.waiters.resize_with(position + 1, Waiters::default);
        }
        &mut self.waiters[position]
    }
}

#[derive(Debug, Default)]
pub(super) struct Steps(Slab<BatchStep>);

impl Steps {
    #[inline]
    pub(super) fn insert(&mut self, step: BatchStep) -> StepId {
        StepId(self.0.insert(step) as u32)
    }

    #[inline]
    pub(super) fn remove(&mut self, id: StepId) -> BatchStep {
        self.0.remove(id.0 as usize)
    }
}

impl Index<StepId> for Steps {
    type Output = BatchStep;

    #[inline]
    fn index(&self, id: StepId) -> &BatchStep {
        &self.0[id.0 as usize]
    }
}

impl IndexMut<StepId> for Steps {
    #[inline]
    fn index_mut(&mut self, id: StepId) -> &mut BatchStep {
        &mut self.0[id.0 as usize]
    }
}

//! What the nodes of a batch have in common: one entry for each request and for each step.

use std::ops::{Index, IndexMut, Range};
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::leader::{Leader, SharedTime};
use super::state::{Cohort, NodeRequest};
use crate::protocol::{
    ActiveId, Answer, Report, Resource, ServiceClass, StepId, StepMessage, Work,
};
use crate::time::Nanos;

/// The requests and steps of a batch, its answers, and buffers that its nodes take turns to use.
///
/// Within a window the nodes run one after another, not in order of time. So they only count down
/// and take maxima here, which come out the same in any order and for any division into batches.
#[derive(Debug, Default)]
pub(super) struct Common {
    pub key_of: HashMap<ActiveId, usize>,
    pub requests: Slab<BatchRequest>,
    pub steps: Steps,
    steps_received: u64,
    /// How many of the steps go back to the schedulers after a fixed time.
    pub pausing_steps: usize,
    pub leader: Leader,
    pub answers: Vec<Answer>,
    /// How many cohorts have ended, as a measure of the work done.
    pub effort: u64,
    pub finished: Vec<Cohort>,
    pub overdrawn: Vec<usize>,
    pub started: Vec<(StepId, Range<usize>)>,
}

impl Common {
    pub(super) fn new(leader: Leader) -> Self {
        Self { leader, ..Self::default() }
    }

    /// Adds a step that starts on `amps`, and its request if that is new here.
    pub(super) fn add_step(&mut self, message: &Arc<StepMessage>, amps: Range<u32>) -> StepId {
        let id = message.request;
        let new = || self.requests.insert(BatchRequest { id, ..BatchRequest::default() });
        let request = *self.key_of.entry(id).or_insert_with(new);
        let (work, pieces) = (message.work, message.pieces());
        let piece = Work {
            cpu: work.cpu / f64::from(pieces),
            io: work.io / f64::from(pieces),
            fixed_time: Nanos(work.fixed_time.0 / u64::from(pieces)),
        };
        let step = StepId(self.steps.0.insert(BatchStep {
            request,
            message: message.clone(),
            arrival: self.steps_received,
            unfinished: amps.len(),
            amps,
            last_start: message.due,
            last_end: Nanos::ZERO,
            piece,
            longer_pieces: (work.fixed_time.0 % u64::from(pieces)) as u16,
            waiters: Vec::new(),
            in_fixed_time: SmallVec::new(),
            shared_time: None,
        }) as u32);
        self.steps_received += 1;
        self.pausing_steps += usize::from(pauses(message));
        self.requests[request].steps.push(step);
        step
    }

    /// Answers for a step whose last task has ended.
    pub(super) fn answer_for(&mut self, id: StepId, node: u32) {
        let step = self.remove_step(id);
        let report = Report::Done { tasks: step.amps.len() as u32, waited: step.awt_wait() };
        let request = step.message.request;
        self.answers.push(Answer { at: step.last_end, node, request, report });
    }

    pub(super) fn remove_step(&mut self, id: StepId) -> BatchStep {
        let step = self.steps.0.remove(id.0 as usize);
        self.requests[step.request].steps.retain(|other| *other != id);
        self.pausing_steps -= usize::from(pauses(&step.message));
        step
    }

    #[inline]
    pub(super) fn service_class(&self, request: &NodeRequest) -> &ServiceClass {
        &self.requests[request.key as usize].service_classes[request.service_class as usize]
    }

    /// Returns the index of a request on a node that it has reached.
    #[inline]
    pub(super) fn index_on(&self, key: usize, node: usize) -> usize {
        self.requests[key].index_on(node).expect("a request has an index on each node of its steps")
    }

    pub(super) fn steps_of(&self, request: ActiveId) -> SmallVec<[StepId; 4]> {
        self.key_of.get(&request).map(|&key| self.requests[key].steps.clone()).unwrap_or_default()
    }

    pub(super) fn id_of(&self, request: &NodeRequest) -> ActiveId {
        self.requests[request.key as usize].id
    }
}

fn pauses(message: &StepMessage) -> bool {
    message.pieces() > 1 && message.work.fixed_time > Nanos::ZERO
}

#[derive(Debug, Default)]
pub(super) struct BatchRequest {
    pub id: ActiveId,
    /// The service classes that it has had. Each node notes which of them it goes by.
    service_classes: SmallVec<[ServiceClass; 1]>,
    pub steps: SmallVec<[StepId; 4]>,
    /// Whether it has had a step that writes spool under a limit.
    pub has_spool_files: bool,
    /// Its index on each node from `first_node` on, if it has reached that node.
    indexes: SmallVec<[Option<u32>; 2]>,
    first_node: usize,
}

impl BatchRequest {
    /// Returns the number by which the nodes are to know this service class.
    pub(super) fn number_of(&mut self, service_class: &ServiceClass) -> u32 {
        let known = self.service_classes.iter().rposition(|known| known == service_class);
        known.unwrap_or_else(|| {
            self.service_classes.push(*service_class);
            self.service_classes.len() - 1
        }) as u32
    }

    /// Returns the places for its indexes on some nodes.
    pub(super) fn indexes_on(&mut self, nodes: Range<usize>) -> &mut [Option<u32>] {
        if self.indexes.is_empty() {
            self.first_node = nodes.start;
        } else if nodes.start < self.first_node {
            self.indexes.insert_many(0, std::iter::repeat_n(None, self.first_node - nodes.start));
            self.first_node = nodes.start;
        }
        let end = nodes.end - self.first_node;
        self.indexes.resize(self.indexes.len().max(end), None);
        &mut self.indexes[nodes.start - self.first_node..end]
    }

    /// Covers the nodes that it has reached.
    pub(super) fn nodes(&self) -> Range<usize> {
        self.first_node..self.first_node + self.indexes.len()
    }

    #[inline]
    pub(super) fn index_on(&self, node: usize) -> Option<usize> {
        Some((*self.indexes.get(node.wrapping_sub(self.first_node))?)? as usize)
    }

    /// Lists the nodes that it has reached, each with its index there.
    pub(super) fn indexes(&self) -> impl Iterator<Item = (usize, usize)> {
        let indexes = self.nodes().zip(&self.indexes);
        indexes.filter_map(|(node, index)| Some((node, (*index)? as usize)))
    }
}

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

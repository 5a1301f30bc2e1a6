//! What the nodes of a batch have in common: one entry for each request and for each step.

use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use slab::Slab;
use smallvec::SmallVec;

use super::at_work::AtWork;
use super::batch_request::BatchRequest;
use super::batch_step::{BatchStep, Steps};
use super::leader::Leader;
use super::state::Cohort;
use crate::protocol::{ActiveId, Answer, Report, StepId, StepMessage};
use crate::time::Nanos;

/// The requests and steps of a batch, its answers, and buffers that its nodes take turns to use.
///
/// Within a window the nodes run one after another, not in order of time. So they only count down
/// and take maxima here, which come out the same in any order and for any division into batches.
#[derive(Debug, Default)]
pub(super) struct Common {
    /// Each request's key in `requests`.
    pub key_of: HashMap<ActiveId, usize>,
    pub requests: Slab<BatchRequest>,
    pub at_work: AtWork,
    pub steps: Steps,
    steps_received: u64,
    /// How many of the steps go back to the schedulers after a fixed time. While there is one, no
    /// node begins to follow.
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
        let new = || self.requests.insert(BatchRequest::new(id));
        let request = *self.key_of.entry(id).or_insert_with(new);
        let step = self.steps.insert(BatchStep::new(message, request, self.steps_received, amps));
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
        let step = self.steps.remove(id);
        self.requests[step.request].steps.retain(|other| *other != id);
        self.pausing_steps -= usize::from(pauses(&step.message));
        step
    }

    pub(super) fn steps_of(&self, request: ActiveId) -> SmallVec<[StepId; 4]> {
        self.key_of.get(&request).map(|&key| self.requests[key].steps.clone()).unwrap_or_default()
    }
}

fn pauses(message: &StepMessage) -> bool {
    message.pieces() > 1 && message.work.fixed_time > Nanos::ZERO
}

//! The worker tasks of a node's AMPs: who holds them, and who waits for them.

use std::cmp::Reverse;
use std::ops::Range;

use ampgate_awt_core::{Limits, MessageQueue, Pools, WorkType, flow_control_depth};

use super::batch_step::BatchStep;
use super::low_points::LowPoints;
use crate::model::System;
use crate::protocol::{Role, StepId, StepMessage};
use crate::run::AmpInterval;
use crate::time::Nanos;

/// A task that needs one more AWT.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Waiting {
    pub step: StepId,
    /// How many AWTs it holds already.
    pub held: u8,
}

/// Returns a task's priority in its queue, which goes by the rank of its request.
///
/// New work joins the queue when its step arrives, so adding that order changes nothing. It lets a
/// task be found without a search in these lines, which flow control does not always keep short.
fn priority(step: &BatchStep, held: u8) -> Reverse<u64> {
    let is_new_work = held == 0 && !matches!(step.message.role, Role::Copy { .. });
    let arrival = if is_new_work { step.arrival } else { 0 };
    Reverse(u64::from(step.message.service_class.rank) << 56 | arrival)
}

#[derive(Debug)]
pub(crate) struct Awts {
    pub(super) now: Nanos,
    pub pools: Pools,
    queues: Vec<MessageQueue<Reverse<u64>, Waiting>>,
    /// How many messages are queued on all AMPs together.
    pub queued: usize,
    /// Covers the AMPs on which an AWT came free while messages were queued.
    to_serve: Range<usize>,
    flow_control_depth: usize,
    /// How many queues of one type on one AMP are in flow control.
    full_queues: usize,
    flow_control_entries: Vec<u32>,
    /// The queues that have left flow control, until the node has reported them.
    pub(super) reopened: Vec<(usize, WorkType)>,
    pub held: AwtTimes,
    /// The part of `held` in which the AWTs only wait for a lock, another AWT or a fallback copy.
    pub blocked: AwtTimes,
    pub low_points: Option<LowPoints>,
}

impl Awts {
    pub(super) fn new(system: &System, limits: Limits, low_points: Option<LowPoints>) -> Self {
        let amps = system.amps_per_node as usize;
        Self {
            now: Nanos::ZERO,
            pools: Pools::new(limits, amps),
            queues: vec![MessageQueue::default(); amps],
            queued: 0,
            to_serve: 0..0,
            flow_control_depth: flow_control_depth(system.nodes as usize),
            full_queues: 0,
            flow_control_entries: vec![0; amps],
            reopened: Vec::new(),
            held: AwtTimes { amps, on_all: Vec::new(), differences: Vec::new() },
            blocked: AwtTimes { amps, on_all: Vec::new(), differences: Vec::new() },
            low_points,
        }
    }

    /// Takes the step's next AWT on all of `amps`, or on none.
    #[inline]
    pub(super) fn try_take(&mut self, amps: Range<usize>, message: &StepMessage, held: u8) -> bool {
        let taken = self.pools.try_take(amps.clone(), message.awt(held));
        if taken {
            if let Some(low_points) = &mut self.low_points {
                low_points.take(
                    amps.clone(),
                    message.service_class.workload,
                    &mut self.pools,
                    self.now,
                );
            }
            self.held.begin(amps, message, 1, self.now);
        }
        taken
    }

    /// Takes the AWTs that the tasks on `amps` still need, and queues each for one that it lacks.
    /// The runs of neighbours that have all theirs are added to `started`.
    pub(super) fn acquire(
        &mut self,
        mut amps: Range<usize>,
        step: &BatchStep,
        task: Waiting,
        started: &mut Vec<(StepId, Range<usize>)>,
    ) {
        if task.held == step.message.awts {
            return started.push((task.step, amps));
        }
        let work_type = step.message.awt(task.held);
        while !amps.is_empty() {
            let has_awt = |amp| self.pools.has_awt(amp, work_type);
            let first = has_awt(amps.start);
            let end = amps.clone().find(|&amp| has_awt(amp) != first).unwrap_or(amps.end);
            let run = std::mem::replace(&mut amps.start, end)..end;
            if first && self.try_take(run.clone(), &step.message, task.held) {
                self.acquire(run, step, Waiting { held: task.held + 1, ..task }, started);
            } else {
                self.enqueue(run, step, task);
            }
        }
    }

    /// Gives back the first `count` of the step's AWTs on each of `amps`.
    #[inline]
    pub(super) fn release(&mut self, amps: Range<usize>, message: &StepMessage, count: u8) {
        for held in 0..count {
            self.pools.release(amps.clone(), message.awt(held));
        }
        self.held.end(amps.clone(), message, count, self.now);
        if let Some(low_points) = &mut self.low_points {
            low_points.release(amps.clone(), message.service_class.workload, count);
        }
        if self.queued > 0 {
            self.mark_to_serve(amps);
        }
    }

    pub(super) fn set_limits(&mut self, limits: Limits) {
        self.pools.set_limits(limits);
        self.low_points.iter_mut().for_each(LowPoints::forget_slack);
        self.mark_to_serve(0..self.queues.len());
    }

    fn mark_to_serve(&mut self, amps: Range<usize>) {
        self.to_serve = match self.may_serve() {
            true => self.to_serve.start.min(amps.start)..self.to_serve.end.max(amps.end),
            false => amps,
        };
    }

    pub(super) fn may_serve(&self) -> bool {
        !self.to_serve.is_empty()
    }

    /// Takes from its queue the next task that can have the AWT it waits for, and with it the same
    /// step's tasks that are next on the following AMPs.
    pub(super) fn next_startable(&mut self) -> Option<(Range<usize>, Waiting)> {
        while self.may_serve() {
            let first = self.to_serve.start;
            if let Some(task) = self.pop_if(first, |_| true) {
                let mut others = first + 1..self.to_serve.end;
                let end = others.find(|&amp| self.pop_if(amp, |next| *next == task).is_none());
                return Some((first..end.unwrap_or(self.to_serve.end), task));
            }
            self.to_serve.start += 1;
        }
        None
    }

    #[inline]
    fn pop_if(&mut self, amp: usize, wanted: impl FnOnce(&Waiting) -> bool) -> Option<Waiting> {
        let can_start = |work_type| self.pools.has_awt(amp, work_type);
        let (work_type, task) = self.queues[amp].pop_if(can_start, wanted)?;
        self.dequeued(amp, work_type);
        Some(task)
    }

    /// If this step's task is in an AMP's queue, takes it out and frees what it holds.
    pub(super) fn withdraw(&mut self, amp: usize, step: &BatchStep, id: StepId) {
        let message = &step.message;
        // A task waits either for its first AWT or for a spawned one.
        let found = [0, 1].into_iter().find_map(|held| {
            let is_ours = |task: &Waiting| task.step == id;
            self.queues[amp].remove(message.awt(held), &priority(step, held), is_ours)
        });
        let Some(Waiting { held, .. }) = found else { return };
        self.dequeued(amp, message.awt(held));
        self.blocked.end(amp..amp + 1, message, held, self.now);
        self.release(amp..amp + 1, message, held);
    }

    fn enqueue(&mut self, amps: Range<usize>, step: &BatchStep, task: Waiting) {
        let (work_type, priority) = (step.message.awt(task.held), priority(step, task.held));
        self.blocked.begin(amps.clone(), &step.message, task.held, self.now);
        self.queued += amps.len();
        for amp in amps {
            self.queues[amp].push(work_type, priority, task);
            if self.queues[amp].depth(work_type) == self.flow_control_depth {
                self.full_queues += 1;
                self.flow_control_entries[amp] += 1;
            }
        }
    }

    #[inline]
    fn dequeued(&mut self, amp: usize, work_type: WorkType) {
        self.queued -= 1;
        if self.queues[amp].depth(work_type) + 1 == self.flow_control_depth {
            self.full_queues -= 1;
            self.reopened.push((amp, work_type));
        }
    }

    /// Whether a queued task could have the AWT that it waits for, under other limits.
    pub(crate) fn would_serve(&self, limits: Limits) -> bool {
        let mut pools = self.pools.clone();
        pools.set_limits(limits);
        self.queues.iter().enumerate().any(|(amp, queue)| {
            WorkType::all().any(|it| queue.depth(it) > 0 && pools.has_awt(amp, it))
        })
    }

    /// Returns the first of `amps` that refuses messages of this type.
    pub(crate) fn refusing(&self, mut amps: Range<usize>, work_type: WorkType) -> Option<usize> {
        (self.full_queues > 0).then(|| amps.find(|&amp| self.is_full(amp, work_type)))?
    }

    fn is_full(&self, amp: usize, work_type: WorkType) -> bool {
        self.queues[amp].depth(work_type) >= self.flow_control_depth
    }

    pub(crate) fn is_flow_controlled(&self, amp: usize) -> bool {
        self.full_queues > 0 && WorkType::all().any(|work_type| self.is_full(amp, work_type))
    }

    /// Returns each AMP's figures since they were last taken.
    pub(super) fn take_figures(&mut self) -> Box<[AmpInterval]> {
        let amps = (0..self.queues.len()).map(|amp| AmpInterval {
            peaks: self.pools.peaks(amp),
            in_use: self.pools.in_use(amp),
            queued: self.queues[amp].len() as u32,
            flow_controlled: self.is_flow_controlled(amp),
            flow_control_entries: self.flow_control_entries[amp],
        });
        let amps = amps.collect();
        self.pools.reset_peaks();
        self.low_points.iter_mut().for_each(LowPoints::end_interval);
        self.flow_control_entries.fill(0);
        amps
    }
}

/// For how long each workload had AWTs on each AMP.
///
/// Taking an AWT subtracts the present time, and freeing it adds the time.
#[derive(Debug)]
pub(crate) struct AwtTimes {
    amps: usize,
    /// What each workload had on all AMPs alike.
    on_all: Vec<i128>,
    /// The rest, by workload and then by AMP. Each entry is one AMP's difference from the one
    /// before it, so a change on any run of neighbours touches two. A workload's list starts empty.
    differences: Vec<Vec<i128>>,
}

impl AwtTimes {
    #[inline]
    pub(super) fn begin(&mut self, amps: Range<usize>, step: &StepMessage, awts: u8, now: Nanos) {
        self.add(amps, step.service_class.workload as usize, -i128::from(now.0) * i128::from(awts));
    }

    #[inline]
    pub(super) fn end(&mut self, amps: Range<usize>, step: &StepMessage, awts: u8, now: Nanos) {
        self.add(amps, step.service_class.workload as usize, i128::from(now.0) * i128::from(awts));
    }

    #[inline]
    fn add(&mut self, amps: Range<usize>, workload: usize, nanos: i128) {
        match self.on_all.get_mut(workload) {
            Some(on_all) if amps.end - amps.start == self.amps => *on_all += nanos,
            _ => self.add_by_amp(amps, workload, nanos),
        }
    }

    #[inline(never)]
    fn add_by_amp(&mut self, amps: Range<usize>, workload: usize, nanos: i128) {
        if workload >= self.on_all.len() {
            self.on_all.resize(workload + 1, 0);
            self.differences.resize(workload + 1, Vec::new());
        }
        let differences = &mut self.differences[workload];
        differences.resize(self.amps + 1, 0);
        differences[amps.start] += nanos;
        differences[amps.end] -= nanos;
    }

    /// Returns a workload's nanoseconds on each AMP. Every AWT must have been given back.
    pub(crate) fn by_amp(&self, workload: u32) -> impl Iterator<Item = u128> {
        let differences = self.differences.get(workload as usize).into_iter().flatten();
        let on_all = self.on_all.get(workload as usize).copied().unwrap_or(0);
        differences.chain(std::iter::repeat(&0)).take(self.amps).scan(on_all, |sum, difference| {
            *sum += difference;
            Some(sum.unsigned_abs())
        })
    }
}

//! One pair of schedulers for all the nodes of a batch that are in the same state.
//!
//! Idle nodes that start the same step with the same work go on alike, until one of them gets other
//! work. For that long they *follow* the batch's leader, which divides the CPU and the I/O once for
//! all. A node that stops following takes a copy of the leader's schedulers. The arithmetic is the
//! same either way, so no result depends on which nodes follow.
//!
//! Followers that begin a fixed time together also share its timer, even if they stop following.

use super::common::Common;
use super::resource_at;
use super::state::Cohort;
use crate::model::System;
use crate::protocol::{Capacity, Resource, StepId};
use crate::scheduler::{Scheduler, SchedulingParams};
use crate::time::Nanos;
use crate::timers::Timers;

/// The schedulers that followers share. In them, a request's index is its key in the batch.
#[derive(Debug, Default)]
pub(super) struct Leader {
    /// When something next happens here, if no message comes first.
    pub next: Nanos,
    pub cpu: Scheduler<Cohort>,
    pub io: Scheduler<Cohort>,
    /// The steps that have a [`SharedTime`].
    timers: Timers<StepId>,
    /// How many nodes follow. If none does, the schedulers are idle.
    pub followers: usize,
}

/// A step as a follower runs it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Lead {
    pub cohort: Cohort,
    /// The number of the service class by which it is served.
    pub service_class: u32,
    /// An AMP that has other work.
    pub exception: Option<u32>,
    /// Whether idle nodes may begin to follow.
    pub is_open: bool,
}

/// What has happened on the leader at one instant, for each follower to repeat.
#[derive(Debug, Default)]
pub(super) struct Turn {
    pub now: Nanos,
    pub ended: Vec<EndedPhase>,
    /// The CPU of a busy period that has just ended.
    pub handed_out: f64,
    /// Whether any of the phases is followed by [`Then::Write`].
    pub ends_tasks: bool,
    /// Whether it leaves the schedulers idle, so that nobody follows any more.
    pub is_last: bool,
}

#[derive(Debug)]
pub(super) struct EndedPhase {
    pub cohort: Cohort,
    pub resource: Resource,
    pub work: f64,
    pub then: Then,
}

/// What comes after a phase on the leader.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Then {
    Io,
    FixedTime,
    /// Each follower writes its spool and ends its tasks.
    Write,
}

/// A fixed time that some nodes began together.
#[derive(Debug)]
pub(super) struct SharedTime {
    pub cohort: Cohort,
    pub ends: Nanos,
    pub nodes: Vec<usize>,
}

impl Leader {
    pub(super) fn new(system: &System, capacity: &Capacity) -> Self {
        let [cpu, io] = super::schedulers(system, capacity);
        Self { next: Nanos::NEVER, cpu, io, ..Self::default() }
    }

    /// Hands out another capacity from now on. There must be no followers.
    pub(super) fn set_capacity(&mut self, now: Nanos, capacity: &Capacity) {
        self.cpu.set_supply(now, &capacity.cpu);
        self.io.set_supply(now, &capacity.io);
        self.settle();
    }

    /// Notes that a node has stopped following.
    pub(super) fn lose_follower(&mut self) {
        self.followers -= 1;
        if self.followers == 0 {
            self.cpu.clear();
            self.io.clear();
            self.settle();
        }
    }

    fn settle(&mut self) {
        self.next = self.cpu.settle().min(self.io.settle()).min(self.timers.next());
    }
}

impl Common {
    /// Returns how followers would run a step on all of the batch's AMPs, if they can.
    pub(super) fn lead_for(&self, id: StepId, service_class: u32, amps: u32) -> Option<Lead> {
        let step = &self.steps[id];
        let (fraction, exception) = step.message.fractions.usual()?;
        let request = step.request as u32;
        let cohort = Cohort { fraction, step: id, request, first: 0, end: amps as u16, piece: 0 };
        let has_work =
            [Resource::Cpu, Resource::Io].iter().any(|&it| step.work_of(&cohort, it) > 0.0);
        let is_plain = step.message.pieces() == 1 && !step.message.service_class.has_thresholds();
        let is_open = self.leader.followers == 0 && self.pausing_steps == 0;
        (has_work && is_plain).then_some(Lead { cohort, service_class, exception, is_open })
    }

    /// Starts a step for the followers, once the nodes that differ have left.
    pub(super) fn lead(&mut self, now: Nanos, Lead { cohort, .. }: Lead) {
        if self.leader.followers > 0 {
            let step = &self.steps[cohort.step];
            let has_cpu = step.work_of(&cohort, Resource::Cpu) > 0.0;
            let resource = if has_cpu { Resource::Cpu } else { Resource::Io };
            self.schedule_on_leader(now, cohort, resource);
            self.leader.settle();
        }
    }

    fn schedule_on_leader(&mut self, now: Nanos, cohort: Cohort, resource: Resource) {
        let step = &self.steps[cohort.step];
        let Leader { cpu, io, .. } = &mut self.leader;
        let scheduler = if resource == Resource::Cpu { cpu } else { io };
        let class = step.message.service_class.class;
        let params = || SchedulingParams { class, allowance: f64::INFINITY };
        scheduler.add(now, step.request, params, step.work_of(&cohort, resource), cohort);
    }

    /// Takes from the leader a shared time that ends at its next moment.
    pub(super) fn pop_shared_time(&mut self) -> Option<SharedTime> {
        let step = self.leader.timers.pop_due(self.leader.next)?;
        self.leader.settle();
        self.steps[step].shared_time.take()
    }

    /// Takes a step's shared time from the leader before it ends.
    pub(super) fn cancel_shared_time(&mut self, id: StepId) -> Option<SharedTime> {
        let shared_time = self.steps[id].shared_time.take()?;
        self.leader.timers.cancel(self.steps[id].arrival, 1);
        self.leader.settle();
        Some(shared_time)
    }

    /// Does what is next due in the leader's schedulers, and describes it in `turn`. `followers`
    /// lists their numbers.
    pub(super) fn take_turn(&mut self, turn: &mut Turn, followers: impl Fn() -> Vec<usize>) {
        let Leader { next: now, ref mut cpu, ref mut io, .. } = self.leader;
        cpu.collect(now, &mut self.finished, &mut self.overdrawn);
        let cpu_finished = self.finished.len();
        io.collect(now, &mut self.finished, &mut self.overdrawn);
        turn.ended.clear();
        turn.ended.extend(self.finished.drain(..).enumerate().map(|(position, cohort)| {
            let (step, resource) = (&self.steps[cohort.step], resource_at(position, cpu_finished));
            let then = match resource {
                Resource::Cpu if step.work_of(&cohort, Resource::Io) > 0.0 => Then::Io,
                _ if step.piece.fixed_time > Nanos::ZERO => Then::FixedTime,
                _ => Then::Write,
            };
            EndedPhase { cohort, resource, work: step.work_of(&cohort, resource), then }
        }));
        for &EndedPhase { cohort, then, .. } in turn.ended.iter().rev() {
            match then {
                Then::Io => self.schedule_on_leader(now, cohort, Resource::Io),
                Then::FixedTime => {
                    let step = &mut self.steps[cohort.step];
                    let ends = now + step.piece.fixed_time;
                    step.shared_time = Some(SharedTime { cohort, ends, nodes: followers() });
                    self.leader.timers.set(ends, step.arrival, cohort.step);
                }
                Then::Write => {}
            }
        }
        let leader = &mut self.leader;
        leader.settle();
        turn.now = now;
        turn.ends_tasks = turn.ended.iter().any(|ended| ended.then == Then::Write);
        turn.handed_out = std::mem::take(&mut leader.cpu.handed_out_earlier);
        turn.is_last = leader.cpu.is_idle() && leader.io.is_idle();
        if turn.is_last {
            leader.followers = 0;
        }
    }
}

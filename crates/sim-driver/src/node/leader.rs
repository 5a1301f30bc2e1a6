//! One pair of schedulers for all the nodes of a batch that are in the same state.
//!
//! Idle nodes that start the same step with the same work go on alike, until one of them gets other
//! work. For that long they *follow* the batch's leader, which divides the CPU and the I/O once for
//! all. A node that stops following takes a copy of the leader's schedulers. The arithmetic is the
//! same either way, so no result depends on which nodes follow.
//!
//! A follower keeps its own AWTs, spool and fixed times. It has no queued task and no piece still
//! to begin, so nothing but a message can make it differ.

use super::common::Common;
use super::state::{Cohort, Phase};
use super::{Node, resource_at};
use crate::model::System;
use crate::protocol::{Capacity, Resource, StepId};
use crate::scheduler::{Scheduler, SchedulingParams};
use crate::time::Nanos;

/// In its schedulers and cohorts, a request's index is its key in the batch.
#[derive(Debug, Default)]
pub(super) struct Leader {
    /// When something next happens here, if no message comes first.
    pub next: Nanos,
    cpu: Scheduler<Cohort>,
    io: Scheduler<Cohort>,
    /// How many nodes follow. If none does, the schedulers are idle.
    pub followers: usize,
}

/// A step as a follower runs it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Lead {
    cohort: Cohort,
    /// The number of the service class by which it is served.
    service_class: u32,
    /// An AMP that has other work.
    exception: Option<u32>,
    /// Whether idle nodes may begin to follow.
    is_open: bool,
}

/// What has happened on the leader at one instant, for each follower to repeat.
#[derive(Debug, Default)]
pub(super) struct Turn {
    now: Nanos,
    ended: Vec<EndedPhase>,
    /// The CPU of a busy period that has just ended.
    handed_out: f64,
    is_last: bool,
}

#[derive(Debug)]
struct EndedPhase {
    cohort: Cohort,
    resource: Resource,
    work: f64,
    /// Whether the cohort needs no scheduler any more.
    leaves: bool,
}

impl Leader {
    pub(super) fn new(system: &System, capacity: &Capacity) -> Self {
        let [cpu, io] = super::schedulers(system, capacity);
        Self { next: Nanos::NEVER, cpu, io, followers: 0 }
    }

    /// There must be no followers.
    pub(super) fn set_capacity(&mut self, now: Nanos, capacity: &Capacity) {
        self.cpu.set_supply(now, &capacity.cpu);
        self.io.set_supply(now, &capacity.io);
        self.settle();
    }

    fn settle(&mut self) {
        self.next = self.cpu.settle().min(self.io.settle());
    }
}

impl Common {
    /// Returns how followers would run a step on all of the batch's AMPs, if they can.
    pub(super) fn lead_for(&self, id: StepId, service_class: u32, amps: u32) -> Option<Lead> {
        let step = &self.steps[id];
        let (fraction, exception) = step.message.fractions.usual()?;
        let index = step.request as u32;
        let cohort = Cohort { fraction, step: id, index, first: 0, end: amps as u16, piece: 0 };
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
            self.schedule_on_leader(
                now,
                cohort,
                if has_cpu { Resource::Cpu } else { Resource::Io },
            );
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

    /// Does what is next due on the leader, and describes it in `turn`.
    pub(super) fn take_turn(&mut self, turn: &mut Turn) {
        let Leader { next: now, ref mut cpu, ref mut io, .. } = self.leader;
        cpu.collect(now, &mut self.finished, &mut self.overdrawn);
        let cpu_finished = self.finished.len();
        io.collect(now, &mut self.finished, &mut self.overdrawn);
        turn.ended.clear();
        turn.ended.extend(self.finished.drain(..).enumerate().map(|(position, cohort)| {
            let (step, resource) = (&self.steps[cohort.step], resource_at(position, cpu_finished));
            let leaves = resource == Resource::Io || step.work_of(&cohort, Resource::Io) <= 0.0;
            EndedPhase { cohort, resource, work: step.work_of(&cohort, resource), leaves }
        }));
        for ended in turn.ended.iter().rev().filter(|ended| !ended.leaves) {
            self.schedule_on_leader(now, ended.cohort, Resource::Io);
        }
        let leader = &mut self.leader;
        leader.settle();
        turn.now = now;
        turn.handed_out = std::mem::take(&mut leader.cpu.handed_out_earlier);
        turn.is_last = leader.cpu.is_idle() && leader.io.is_idle();
        if turn.is_last {
            leader.followers = 0;
        }
    }
}

impl Node {
    /// Says whether the node follows the leader through a step for which it has got its AWTs.
    #[inline]
    pub(super) fn follow(&mut self, lead: &Lead, index: usize, common: &mut Common) -> bool {
        let is_idle = || self.cpu.is_idle() && self.io.is_idle() && self.awts.queued == 0;
        let is_alike = (self.follows || (lead.is_open && is_idle()))
            && lead.exception.is_none_or(|amp| !self.amps.contains(&amp))
            && self.requests[index].service_class == lead.service_class;
        if is_alike && !std::mem::replace(&mut self.follows, true) {
            common.leader.followers += 1;
        }
        is_alike
    }

    /// Repeats a turn of the leader. Nothing may be due here before it.
    #[inline]
    pub(super) fn repeat(&mut self, turn: &Turn, common: &mut Common) {
        self.follows = !turn.is_last;
        self.cpu.handed_out_earlier += turn.handed_out;
        let number = self.number as usize;
        for ended in &turn.ended {
            self.charge(&own(ended.cohort, number, common), ended.resource, ended.work);
        }
        self.move_to(turn.now);
        for ended in turn.ended.iter().rev().filter(|ended| ended.leaves) {
            self.proceed(own(ended.cohort, number, common), Phase::FixedTime, common);
        }
        self.end_fixed_times(common);
        self.settle(common);
    }

    /// Makes the node schedule its own tasks from now on. The caller then settles it.
    #[inline]
    pub(super) fn stop_following(&mut self, common: &mut Common) {
        if self.follows {
            self.copy_leader(common);
        }
    }

    fn copy_leader(&mut self, common: &mut Common) {
        self.follows = false;
        let own = |cohort: &Cohort| {
            let cohort = own(*cohort, self.number as usize, common);
            (cohort.index as usize, cohort)
        };
        self.cpu.take_over(&common.leader.cpu, own);
        self.io.take_over(&common.leader.io, own);
        let leader = &mut common.leader;
        leader.followers -= 1;
        if leader.followers == 0 {
            leader.cpu.clear();
            leader.io.clear();
            leader.settle();
        }
    }
}

/// Returns a node's own version of one of the leader's cohorts.
#[inline]
fn own(cohort: Cohort, node: usize, common: &Common) -> Cohort {
    Cohort { index: common.index_on(cohort.index as usize, node) as u32, ..cohort }
}

//! One node, with its AMPs' worker tasks, its CPU and its I/O. It talks only to the dispatcher.
//!
//! Nodes are run in a [`Batch`], which keeps each request and each step once for all of them. A
//! node's tasks run as [`Cohort`]s: neighbouring AMPs that start together with equal work.

mod at_work;
mod awt_log;
mod awts;
mod batch;
mod batch_request;
mod batch_step;
mod common;
mod cpu_by_amp;
mod fixed_times;
mod following;
mod leader;
mod low_points;
mod readings;
mod request;
mod service;
mod spool;
mod state;
mod tasks;

use std::ops::Range;

use slab::Slab;

use awt_log::AwtLogWriter;
use awts::Awts;
pub(crate) use batch::{Batch, nodes_of};
use common::Common;
use fixed_times::FixedTimes;
pub(crate) use readings::UseByWorkload;
use service::DecayThresholds;
use spool::SpoolUsages;
use state::{Cohort, Phase};

use crate::awt_waits::AwtWaits;
use crate::model::System;
use crate::protocol::{ActiveId, Answer, Capacity, Report, Resource};
use crate::scheduler::Scheduler;
use crate::time::Nanos;

#[derive(Debug)]
pub(crate) struct Node {
    number: u32,
    /// The system-wide numbers of its AMPs. Within the node they count from 0.
    amps: Range<u32>,
    pub now: Nanos,
    /// When something next happens here, if no message comes first.
    next: Nanos,
    pub awts: Awts,
    pub log: AwtLogWriter,
    /// Whether its tasks are in the schedulers of the batch's leader. Its own are then idle.
    follows: bool,
    cpu: Scheduler<Cohort>,
    io: Scheduler<Cohort>,
    decay: DecayThresholds,
    fixed_times: FixedTimes,
    spool: SpoolUsages,
    /// The key of each request that has reached the node, by its index in the schedulers.
    keys: Slab<u32>,
    /// What each workload did since the last reading. It is `None` until an event needs one.
    by_workload: Option<UseByWorkload>,
    /// The steps that have a task in a queue. They too are kept only once an event needs them.
    awt_waits: AwtWaits,
}

/// Returns the resource of an entry in one of the lists of [`Common`], where CPU comes first.
fn resource_at(position: usize, cpu_entries: usize) -> Resource {
    if position < cpu_entries { Resource::Cpu } else { Resource::Io }
}

/// Returns the schedulers of a node's CPU and of its I/O.
fn schedulers(system: &System, capacity: &Capacity) -> [Scheduler<Cohort>; 2] {
    let cpu = Scheduler::new(system.cores_per_node.into(), capacity.cpu.clone());
    [cpu, Scheduler::new(1.0, capacity.io.clone())]
}

impl Node {
    fn new(number: u32, system: &System, capacity: &Capacity, close_up: bool) -> Self {
        let amps = number * system.amps_per_node..(number + 1) * system.amps_per_node;
        let [cpu, io] = schedulers(system, capacity);
        Self {
            number,
            amps: amps.clone(),
            now: Nanos::ZERO,
            next: Nanos::NEVER,
            awts: Awts::new(
                system,
                capacity.awts,
                close_up.then(|| low_points::LowPoints::new(amps.clone())),
            ),
            log: AwtLogWriter::new(system, close_up),
            follows: false,
            cpu,
            io,
            decay: DecayThresholds::new(system),
            fixed_times: FixedTimes::new(amps.start),
            spool: SpoolUsages::default(),
            keys: Slab::new(),
            by_workload: None,
            awt_waits: AwtWaits::default(),
        }
    }

    /// Does all that is due up to and including `end`.
    fn run_through(&mut self, end: Nanos, common: &mut Common) {
        while self.next <= end {
            self.act(self.next, common, Self::proceed_due);
        }
    }

    /// Makes a change at `now`, by when nothing else may be due.
    #[inline]
    fn act(
        &mut self,
        now: Nanos,
        common: &mut Common,
        change: impl FnOnce(&mut Self, &mut Common),
    ) {
        self.move_to(now);
        change(self, common);
        self.settle(common);
    }

    fn set_capacity(&mut self, capacity: &Capacity) {
        self.awts.set_limits(capacity.awts);
        self.cpu.set_supply(self.now, &capacity.cpu);
        self.io.set_supply(self.now, &capacity.io);
    }

    /// Returns those of some system-wide AMP numbers that are on this node, counted from 0.
    #[inline]
    pub(crate) fn local(&self, amps: &Range<u32>) -> Range<usize> {
        let local =
            |amp: u32| (amp.clamp(self.amps.start, self.amps.end) - self.amps.start) as usize;
        local(amps.start)..local(amps.end)
    }

    fn global(&self, amps: Range<usize>) -> Range<u32> {
        self.amps.start + amps.start as u32..self.amps.start + amps.end as u32
    }

    /// Moves to `now`, which is no later than [`Self::next`].
    #[inline]
    fn move_to(&mut self, now: Nanos) {
        self.now = now;
        self.awts.now = now;
        if self.log.is_due(now) {
            self.log.catch_up(now, &mut self.awts);
        }
    }

    /// Takes every task that is due now to its next phase.
    #[inline]
    fn proceed_due(&mut self, common: &mut Common) {
        self.cpu.collect(self.now, &mut common.finished, &mut common.overdrawn);
        let (cpu_finished, cpu_overdrawn) = (common.finished.len(), common.overdrawn.len());
        self.io.collect(self.now, &mut common.finished, &mut common.overdrawn);

        // All use is charged first, because a task that goes on gets what is left of the budget.
        for (position, cohort) in common.finished.iter().enumerate() {
            let resource = resource_at(position, cpu_finished);
            let work = common.steps[cohort.step].work_of(cohort, resource);
            let part = common.requests[cohort.key()].on_mut(self.number);
            part.charge(cohort, resource, work, self.amps.len());
        }
        if !common.overdrawn.is_empty() {
            self.lower_overdrawn(cpu_overdrawn, common);
        }
        while let Some(cohort) = common.finished.pop() {
            let phase = Phase::after(resource_at(common.finished.len(), cpu_finished));
            self.proceed(cohort, phase, common);
        }
        self.end_fixed_times(common);
    }

    #[inline]
    fn end_fixed_times(&mut self, common: &mut Common) {
        while let Some(cohort) = self.fixed_times.pop_due(self.now, &mut common.steps) {
            self.end_fixed_time(cohort, common);
        }
    }

    #[inline]
    fn end_fixed_time(&mut self, cohort: Cohort, common: &mut Common) {
        common.at_work.insert(cohort.key());
        self.proceed(cohort, Phase::Write, common);
    }

    /// Gives the AWTs freed at this instant to waiting messages, and works out what is due next.
    #[inline(always)]
    fn settle(&mut self, common: &mut Common) {
        while self.awts.may_serve() {
            self.serve_queues(common);
        }
        self.next = self.cpu.settle().min(self.io.settle()).min(self.fixed_times.next());
    }

    fn answer(&self, request: ActiveId, report: Report, common: &mut Common) {
        common.answers.push(Answer { at: self.now, node: self.number, request, report });
    }
}

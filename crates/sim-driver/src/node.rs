//! One node, with its AMPs' worker tasks, its CPU and its I/O. It talks only to the dispatcher.
//!
//! A request that has reached the node has a [`NodeRequest`], with a [`NodeStep`] for each step.
//! Its tasks run as [`Cohort`]s: neighbouring AMPs that start together with equal work.

mod at_work;
mod awt_log;
mod awts;
mod fixed_times;
mod low_points;
mod readings;
mod request;
mod service;
mod spool;
mod state;
mod tasks;

use std::ops::Range;

use foldhash::HashMap;
use slab::Slab;

use at_work::AtWork;
use awt_log::AwtLogWriter;
use awts::Awts;
use fixed_times::FixedTimes;
pub(crate) use readings::UseByWorkload;
use service::DecayThresholds;
use spool::SpoolUsages;
use state::{Cohort, NodeRequest, NodeStep, Phase};

use crate::awt_waits::AwtWaits;
use crate::model::System;
use crate::protocol::{
    ActiveId, Answer, Capacity, Envelope, Message, NodeStepId, Report, Resource, Used,
};
use crate::scheduler::Scheduler;
use crate::time::Nanos;

#[derive(Debug)]
pub(crate) struct Node {
    number: u32,
    /// The system-wide numbers of its AMPs. Within the node they count from 0.
    amps: Range<u32>,
    pub now: Nanos,
    /// When something next happens here, if no message comes first.
    pub next: Nanos,
    pub awts: Awts,
    pub log: AwtLogWriter,
    pub cpu: Scheduler<Cohort>,
    io: Scheduler<Cohort>,
    decay: DecayThresholds,
    fixed_times: FixedTimes,
    spool: SpoolUsages,
    index_of: HashMap<ActiveId, usize>,
    /// A request's index here also identifies it in the schedulers.
    requests: Slab<NodeRequest>,
    /// The CPU that each request has used on each AMP, in one row for each request.
    cpu_by_amp: Vec<f64>,
    at_work: AtWork,
    steps: Slab<NodeStep>,
    steps_received: u64,
    /// What each workload did since the last reading. It is `None` until an event needs one.
    by_workload: Option<UseByWorkload>,
    /// The steps that have a task in a queue. They too are kept only once an event needs them.
    awt_waits: AwtWaits,
}

/// The answers of one thread's nodes, and buffers that those nodes take turns to use.
#[derive(Debug, Default)]
pub(crate) struct NodeScratch {
    pub answers: Vec<Answer>,
    /// How many cohorts have ended, as a measure of the work done.
    pub effort: u64,
    finished: Vec<Cohort>,
    overdrawn: Vec<usize>,
    started: Vec<(NodeStepId, Range<usize>)>,
}

/// Returns the resource of an entry in one of the lists of [`NodeScratch`], where CPU comes first.
fn resource_at(position: usize, cpu_entries: usize) -> Resource {
    if position < cpu_entries { Resource::Cpu } else { Resource::Io }
}

impl Node {
    pub(crate) fn new(number: u32, system: &System, capacity: &Capacity, close_up: bool) -> Self {
        let amps = number * system.amps_per_node..(number + 1) * system.amps_per_node;
        Self {
            number,
            amps: amps.clone(),
            now: Nanos::ZERO,
            next: Nanos::NEVER,
            awts: Awts::new(
                system,
                capacity.awts,
                close_up.then(|| low_points::LowPoints::new(amps)),
            ),
            log: AwtLogWriter::new(system, close_up),
            cpu: Scheduler::new(system.cores_per_node.into(), capacity.cpu.clone()),
            io: Scheduler::new(1.0, capacity.io.clone()),
            decay: DecayThresholds::new(system),
            fixed_times: FixedTimes::new(system.amps_per_node as usize),
            spool: SpoolUsages::default(),
            index_of: HashMap::default(),
            requests: Slab::new(),
            cpu_by_amp: Vec::new(),
            at_work: AtWork::default(),
            steps: Slab::new(),
            steps_received: 0,
            by_workload: None,
            awt_waits: AwtWaits::default(),
        }
    }

    /// Does all that is due up to and including `end`.
    pub(crate) fn run_through(&mut self, end: Nanos, scratch: &mut NodeScratch) {
        while self.next <= end {
            self.advance(self.next, scratch);
            self.settle(scratch);
        }
    }

    /// Does all that is due up to the message's arrival, and then what it asks.
    pub(crate) fn receive(&mut self, envelope: &Envelope, scratch: &mut NodeScratch) {
        self.run_through(envelope.arrives, scratch);
        let amps = self.local(&envelope.to);
        if let Message::End(request) = envelope.message {
            // No task is left, so the clocks can stay where they are.
            return self.forget(request);
        }
        self.advance(envelope.arrives, scratch);
        match envelope.message {
            Message::Start(ref message) => self.start(message, amps, scratch),
            Message::Unblock(request) => self.unblock(request, scratch),
            Message::Copied(primary) => self.copied(primary, amps, scratch),
            Message::FreeSpool(request, before) => self.free_spool(request, before, scratch),
            Message::SetServiceClass(request, class) => {
                self.set_service_class(request, class, scratch)
            }
            Message::Abort(request) => self.abort(request, scratch),
            Message::End(_) => {}
            Message::SpoolLimit(quota) => {
                // Nothing is compared with the new limit until the size of the spool changes.
                self.spool.usage(quota, self.amps.len()).limit = quota.bytes_per_amp;
            }
            Message::Capacity(ref capacity) => {
                self.awts.set_limits(capacity.awts);
                self.cpu.set_supply(&capacity.cpu);
                self.io.set_supply(&capacity.io);
            }
        }
        self.settle(scratch);
    }

    /// Returns what a request has used and the node has not reported. Nothing may be due by `now`.
    pub(crate) fn unreported(
        &mut self,
        request: ActiveId,
        now: Nanos,
        scratch: &mut NodeScratch,
    ) -> Used {
        let Some(&index) = self.index_of.get(&request) else { return Used::default() };
        self.advance(now.max(self.now), scratch);
        self.used_with_progress(index)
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

    /// Moves to `now`, and takes every task that is due then to its next phase.
    #[inline]
    fn advance(&mut self, now: Nanos, scratch: &mut NodeScratch) {
        self.now = now;
        self.awts.now = now;
        if self.log.is_due(now) {
            self.log.catch_up(now, &mut self.awts);
        }
        self.cpu.advance(now, &mut scratch.finished, &mut scratch.overdrawn);
        let (cpu_finished, cpu_overdrawn) = (scratch.finished.len(), scratch.overdrawn.len());
        self.io.advance(now, &mut scratch.finished, &mut scratch.overdrawn);

        // All use is charged first, because a task that goes on gets what is left of the budget.
        for (index, cohort) in scratch.finished.iter().enumerate() {
            self.charge(cohort, resource_at(index, cpu_finished));
        }
        if !scratch.overdrawn.is_empty() {
            self.lower_overdrawn(cpu_overdrawn, scratch);
        }
        while let Some(cohort) = scratch.finished.pop() {
            let phase = Phase::after(resource_at(scratch.finished.len(), cpu_finished));
            self.proceed(cohort, phase, scratch);
        }
        while let Some(cohort) = self.fixed_times.pop_due(now) {
            self.at_work.insert(self.steps[cohort.step.0 as usize].index);
            self.proceed(cohort, Phase::Write, scratch);
        }
    }

    /// Gives the AWTs freed at this instant to waiting messages, and works out what is due next.
    #[inline]
    fn settle(&mut self, scratch: &mut NodeScratch) {
        while self.awts.may_serve() {
            self.serve_queues(scratch);
        }
        self.next = self.cpu.settle().min(self.io.settle()).min(self.fixed_times.next());
    }

    fn answer(&self, request: ActiveId, report: Report, scratch: &mut NodeScratch) {
        scratch.answers.push(Answer { at: self.now, node: self.number, request, report });
    }
}

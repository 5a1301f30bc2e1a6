//! A task's life: it gets its AWTs, uses CPU, I/O and time, writes spool, waits for its fallback copy and ends.

use std::cmp::{Ordering, Reverse};
use std::ops::Range;
use std::sync::Arc;

use super::awts::Waiting;
use super::{Node, NodeScratch};
use crate::protocol::{NodeStepId, Report, Resource, Role, StepMessage, Work};
use crate::scheduler::Tasks;
use crate::time::Nanos;

/// An order's tasks on this node.
#[derive(Debug)]
pub(super) struct NodeStep {
    pub visit: usize,
    pub order: Arc<StepMessage>,
    /// How many orders reached the node before it.
    arrival: u64,
    amps: Range<usize>,
    unfinished: usize,
    /// When the latest of its tasks to start got its AWTs.
    last_start: Nanos,
    /// The work of one of its pieces, before it is shared out.
    piece: Work,
    /// AMPs that hold their AWTs and wait for a lock or a fallback copy.
    parked: Vec<usize>,
}

impl NodeStep {
    /// What each of a cohort's tasks needs in one piece.
    #[inline]
    pub(super) fn work_of(&self, cohort: &Cohort, resource: Resource) -> f64 {
        cohort.fraction * if resource == Resource::Cpu { self.piece.cpu } else { self.piece.io }
    }

    /// Pieces differ by a nanosecond at most, and add up to the whole exactly.
    fn fixed_time_of(&self, cohort: &Cohort) -> Nanos {
        let pieces = self.order.spool.map_or(1, |spool| spool.writes.into());
        self.piece.fixed_time
            + Nanos(u64::from(u64::from(cohort.piece) < self.order.work.fixed_time.0 % pieces))
    }
}

/// Neighbouring AMPs whose tasks for one order started together with the same share of it.
#[derive(Debug, Clone, Copy)]
pub(super) struct Cohort {
    pub fraction: f64,
    pub part: NodeStepId,
    first: u16,
    end: u16,
    /// How many times it has written spool.
    pub piece: u16,
}

impl Cohort {
    #[inline]
    pub(super) fn amps(&self) -> Range<usize> {
        self.first.into()..self.end.into()
    }
}

impl Tasks for Cohort {
    #[inline]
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
    #[inline]
    pub(super) fn after(resource: Resource) -> Self {
        if resource == Resource::Cpu { Self::Io } else { Self::FixedTime }
    }
}

/// A cohort in its fixed time. Holds that end together end in the order in which their steps arrived.
#[derive(Debug, Clone, Copy)]
pub(super) struct FixedTime {
    pub ends: Nanos,
    arrival: u64,
    pub cohort: Cohort,
}

impl Ord for FixedTime {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.ends, self.arrival).cmp(&(other.ends, other.arrival))
    }
}

impl PartialOrd for FixedTime {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for FixedTime {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for FixedTime {}

impl Node {
    #[inline]
    pub(super) fn start(
        &mut self,
        order: &Arc<StepMessage>,
        amps: Range<usize>,
        scratch: &mut NodeScratch,
    ) {
        if matches!(order.role, Role::Step { unblocks: true, .. }) {
            // The queues are not served in between, so the step gets the AWT that waited for its lock.
            self.unblock(order.request, scratch);
        }
        let visit = self.visit_for(order);
        let piece = order.spool.map_or(order.work, |spool| Work {
            cpu: order.work.cpu / f64::from(spool.writes),
            io: order.work.io / f64::from(spool.writes),
            fixed_time: Nanos(order.work.fixed_time.0 / u64::from(spool.writes)),
        });
        let part = NodeStepId(self.parts.insert(NodeStep {
            visit,
            order: order.clone(),
            arrival: self.orders,
            amps: amps.clone(),
            unfinished: amps.len(),
            last_start: order.due,
            piece,
            parked: Vec::new(),
        }) as u32);
        self.visits[visit].parts.push(part);
        self.orders += 1;

        let mut held = 0;
        while held < order.awts && self.awts.try_take(amps.clone(), order, held) {
            held += 1;
        }
        if held == order.awts {
            return self.begin(part, amps, scratch);
        }
        for amp in amps {
            if self.awts.acquire(amp, order, Waiting { part, held }) {
                scratch.started.push((part, amp));
            }
        }
        self.begin_started(scratch);
    }

    /// Starts the queued messages that now can, in each AMP's order.
    pub(super) fn serve_queues(&mut self, scratch: &mut NodeScratch) {
        while let Some((amp, waiting)) = self.awts.next_startable() {
            if self.awts.resume(amp, &self.parts[waiting.part.0 as usize].order, waiting) {
                scratch.started.push((waiting.part, amp));
            }
        }
        self.announce_reopened(scratch);
        self.begin_started(scratch);
    }

    fn announce_reopened(&mut self, scratch: &mut NodeScratch) {
        while let Some((amp, work_type)) = self.awts.reopened.pop() {
            self.answer(Report::Reopened { amp: self.amps.start + amp as u32, work_type }, scratch);
        }
    }

    /// Joins tasks that got their AWTs one by one into runs of neighbours again.
    fn begin_started(&mut self, scratch: &mut NodeScratch) {
        let mut started = std::mem::take(&mut scratch.started);
        started.sort_unstable_by_key(|&(part, amp)| (part.0, amp));
        for run in started.chunk_by(|a, b| a.0 == b.0 && a.1 + 1 == b.1) {
            self.begin(run[0].0, run[0].1..run[0].1 + run.len(), scratch);
        }
        started.clear();
        scratch.started = started;
    }

    /// Sets off the tasks on AMPs that hold all their AWTs.
    #[inline]
    fn begin(&mut self, id: NodeStepId, mut amps: Range<usize>, scratch: &mut NodeScratch) {
        let part = &mut self.parts[id.0 as usize];
        part.last_start = self.now;
        if part.order.role == Role::Blocked {
            return self.park(id, amps);
        }
        while !amps.is_empty() {
            let (fraction, end) =
                self.parts[id.0 as usize].order.fractions.run(self.global(amps.clone()));
            let end = (end - self.amps.start) as u16;
            self.proceed(
                Cohort { fraction, part: id, first: amps.start as u16, end, piece: 0 },
                Phase::Cpu,
                scratch,
            );
            amps.start = end.into();
        }
    }

    /// Takes a cohort to the first phase, from this one on, in which it has something to do.
    #[inline]
    pub(super) fn proceed(
        &mut self,
        mut cohort: Cohort,
        mut phase: Phase,
        scratch: &mut NodeScratch,
    ) {
        loop {
            let part = &self.parts[cohort.part.0 as usize];
            phase = match phase {
                Phase::Cpu | Phase::Io => {
                    let (resource, scheduler) = match phase {
                        Phase::Cpu => (Resource::Cpu, &mut self.cpu),
                        _ => (Resource::Io, &mut self.io),
                    };
                    let work = part.work_of(&cohort, resource);
                    if work > 0.0 {
                        let params = self.visits[part.visit].params(resource, 0.0);
                        return scheduler.add(part.visit, params, work, cohort);
                    }
                    Phase::after(resource)
                }
                Phase::FixedTime if part.order.work.fixed_time == Nanos::ZERO => Phase::Write,
                Phase::FixedTime => {
                    let ends = self.now + part.fixed_time_of(&cohort);
                    return self.fixed_times.push(Reverse(FixedTime {
                        ends,
                        arrival: part.arrival,
                        cohort,
                    }));
                }
                Phase::Write => {
                    let Some(spool) = part.order.spool else { break };
                    self.write_spool(&cohort, spool, scratch);
                    cohort.piece += 1;
                    if cohort.piece == spool.writes {
                        break;
                    }
                    Phase::Cpu
                }
            };
        }
        self.worked(&cohort, scratch);
    }

    /// A cohort has done its own work.
    #[inline]
    fn worked(&mut self, cohort: &Cohort, scratch: &mut NodeScratch) {
        scratch.effort += 1;
        let order = &self.parts[cohort.part.0 as usize].order;
        let (request, amps) = (order.request, self.global(cohort.amps()));
        match order.role {
            Role::Step { fallback: true, .. } => {
                let work_type = order.awt(order.awts.saturating_sub(1)).spawned();
                let work = Work {
                    cpu: order.work.cpu * cohort.fraction,
                    io: order.work.io * cohort.fraction,
                    ..order.work
                };
                self.answer(
                    Report::Spawn { request, primary: cohort.part, amps, work_type, work },
                    scratch,
                );
                return self.park(cohort.part, cohort.amps());
            }
            Role::Copy { primary, offset } => {
                let amps =
                    amps.start.wrapping_add_signed(-offset)..amps.end.wrapping_add_signed(-offset);
                self.answer(Report::Copied { request, primary, amps }, scratch);
            }
            Role::Step { .. } | Role::Blocked => {}
        }
        self.finish(cohort.part, cohort.amps(), scratch);
    }

    fn park(&mut self, id: NodeStepId, amps: Range<usize>) {
        let part = &mut self.parts[id.0 as usize];
        self.awts.block(amps.clone(), &part.order, part.order.awts);
        part.parked.extend(amps);
    }

    pub(super) fn copied(&mut self, id: NodeStepId, amps: Range<usize>, scratch: &mut NodeScratch) {
        let part = &mut self.parts[id.0 as usize];
        part.parked.retain(|amp| !amps.contains(amp));
        self.awts.unblock(amps.clone(), &part.order, part.order.awts);
        self.finish(id, amps, scratch);
    }

    /// Frees the AWTs of tasks that are over, and answers for the order after its last.
    #[inline]
    fn finish(&mut self, id: NodeStepId, amps: Range<usize>, scratch: &mut NodeScratch) {
        let part = &mut self.parts[id.0 as usize];
        self.awts.release(amps.clone(), &part.order, part.order.awts);
        part.unfinished -= amps.len();
        if part.unfinished == 0 {
            let (request, tasks, waited) =
                (part.order.request, part.amps.len() as u32, part.last_start - part.order.due);
            let (visit, amps) = (part.visit, part.amps.clone());
            let used = self.take_used(visit, amps);
            self.remove_part(id);
            self.answer(Report::Done { request, tasks, waited, used }, scratch);
        }
    }

    /// Ends a part that has no running task, and says how long it had waited for AWTs.
    pub(super) fn drop_part(&mut self, id: NodeStepId, scratch: &mut NodeScratch) -> Nanos {
        let part = &self.parts[id.0 as usize];
        let mut waited_until = part.last_start;
        for &amp in &part.parked {
            self.awts.unblock(amp..amp + 1, &part.order, part.order.awts);
            self.awts.release(amp..amp + 1, &part.order, part.order.awts);
        }
        for amp in part.amps.clone().filter(|amp| part.parked != [*amp]) {
            if self.awts.withdraw(amp, &part.order, id) {
                waited_until = self.now;
            }
        }
        // The wait of an AWT that stands in for a lock is part of the lock wait.
        let waited = if part.order.role == Role::Blocked {
            Nanos::ZERO
        } else {
            waited_until - part.order.due
        };
        self.remove_part(id);
        self.announce_reopened(scratch);
        waited
    }

    #[inline]
    fn remove_part(&mut self, id: NodeStepId) {
        let visit = self.parts[id.0 as usize].visit;
        self.parts.remove(id.0 as usize);
        self.visits[visit].parts.retain(|other| *other != id);
    }
}

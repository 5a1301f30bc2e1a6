//! The life of a task: AWTs, CPU, I/O, fixed time, spool, its fallback copy and its end.

use std::ops::Range;
use std::sync::Arc;

use super::awts::Waiting;
use super::spool::SpoolFile;
use super::state::{Cohort, NodeStep, Phase};
use super::{Node, NodeScratch};
use crate::protocol::{
    ActiveId, NodeStepId, Report, Resource, Role, SpoolWrite, StepMessage, Work, shifted,
};
use crate::scheduler::Tasks;
use crate::time::Nanos;

impl Node {
    #[inline]
    pub(super) fn start(
        &mut self,
        message: &Arc<StepMessage>,
        amps: Range<usize>,
        scratch: &mut NodeScratch,
    ) {
        if matches!(message.role, Role::Step { unblocks: true, .. }) {
            // The step gets the AWT that waited for its lock, since no queue is served in between.
            self.unblock(message.request, scratch);
        }
        let index = self.index_for(message);
        let piece = message.spool.map_or(message.work, |spool| Work {
            cpu: message.work.cpu / f64::from(spool.writes),
            io: message.work.io / f64::from(spool.writes),
            fixed_time: Nanos(message.work.fixed_time.0 / u64::from(spool.writes)),
        });
        let step = NodeStepId(self.steps.insert(NodeStep {
            index,
            message: message.clone(),
            arrival: self.steps_received,
            amps: amps.clone(),
            unbegun: amps.len(),
            unfinished: amps.len(),
            last_start: message.due,
            piece,
            parked: Vec::new(),
        }) as u32);
        self.requests[index].steps.push(step);
        self.steps_received += 1;

        let mut held = 0;
        while held < message.awts && self.awts.try_take(amps.clone(), message, held) {
            held += 1;
        }
        if held == message.awts {
            return self.begin(step, amps, scratch);
        }
        let task = Waiting { step, held };
        self.awts.acquire(amps, &self.steps[step.0 as usize], task, &mut scratch.started);
        self.note_awt_wait(step);
        self.begin_started(scratch);
    }

    /// Starts the queued messages that now can, in each AMP's order.
    pub(super) fn serve_queues(&mut self, scratch: &mut NodeScratch) {
        while let Some((amps, task)) = self.awts.next_startable() {
            let step = &self.steps[task.step.0 as usize];
            self.awts.blocked.end(amps.clone(), &step.message, task.held, self.now);
            self.awts.acquire(amps, step, task, &mut scratch.started);
        }
        self.announce_reopened(scratch);
        self.begin_started(scratch);
    }

    fn announce_reopened(&mut self, scratch: &mut NodeScratch) {
        while let Some((amp, work_type)) = self.awts.reopened.pop() {
            let amp = self.amps.start + amp as u32;
            self.answer(ActiveId::default(), Report::Reopened { amp, work_type }, scratch);
        }
    }

    /// Starts the tasks that have got their AWTs, in runs of neighbours that are as long as can be.
    fn begin_started(&mut self, scratch: &mut NodeScratch) {
        let mut started = std::mem::take(&mut scratch.started);
        started.sort_unstable_by_key(|(step, amps)| (step.0, amps.start));
        for runs in started.chunk_by(|a, b| a.0 == b.0 && a.1.end == b.1.start) {
            self.begin(runs[0].0, runs[0].1.start..runs[runs.len() - 1].1.end, scratch);
        }
        started.clear();
        scratch.started = started;
    }

    /// Starts the tasks on `amps`, which hold all their AWTs.
    #[inline]
    fn begin(&mut self, id: NodeStepId, mut amps: Range<usize>, scratch: &mut NodeScratch) {
        let step = &mut self.steps[id.0 as usize];
        step.last_start = self.now;
        step.unbegun -= amps.len();
        if step.message.role == Role::Blocked {
            return self.park(id, amps);
        }
        self.at_work.insert(step.index);
        self.count_awt_wait(id);
        while !amps.is_empty() {
            let fractions = &self.steps[id.0 as usize].message.fractions;
            let (fraction, end) = fractions.run(self.global(amps.clone()));
            let end = (end - self.amps.start) as u16;
            let cohort = Cohort { fraction, step: id, first: amps.start as u16, end, piece: 0 };
            self.proceed(cohort, Phase::Cpu, scratch);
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
            let step = &self.steps[cohort.step.0 as usize];
            phase = match phase {
                Phase::Cpu | Phase::Io => {
                    let (resource, scheduler) = match phase {
                        Phase::Cpu => (Resource::Cpu, &mut self.cpu),
                        _ => (Resource::Io, &mut self.io),
                    };
                    let work = step.work_of(&cohort, resource);
                    if work > 0.0 {
                        let params =
                            || self.requests[step.index].params(resource, 0.0, &self.decay);
                        return scheduler.add(step.index, params, work, cohort);
                    }
                    Phase::after(resource)
                }
                Phase::FixedTime if step.message.work.fixed_time == Nanos::ZERO => Phase::Write,
                Phase::FixedTime => return self.fixed_times.begin(self.now, step, cohort),
                Phase::Write => {
                    let Some(spool) = step.message.spool else { break };
                    self.write_spool(&cohort, spool, scratch);
                    cohort.piece += 1;
                    if cohort.piece == spool.writes {
                        break;
                    }
                    Phase::Cpu
                }
            };
        }
        self.end_own_work(&cohort, scratch);
    }

    /// Writes one piece. A write that would pass the limit fails and takes no space.
    fn write_spool(&mut self, cohort: &Cohort, write: SpoolWrite, scratch: &mut NodeScratch) {
        let bytes = write.bytes * cohort.fraction / f64::from(write.writes);
        let request = &mut self.requests[self.steps[cohort.step.0 as usize].index];
        if let Some(quota) = write.quota {
            let usage = self.spool.usage(quota, self.amps.len());
            if let Some(amp) = cohort.amps().find(|&amp| usage.is_over(amp, bytes)) {
                let amp = self.amps.start + amp as u32;
                let id = request.request;
                return self.answer(id, Report::OutOfSpool { amp }, scratch);
            }
            cohort.add_to(&mut usage.by_amp, bytes);
        }
        let files = &mut request.spool;
        let file = files.iter().position(|file| file.stage == write.stage).unwrap_or_else(|| {
            let user = write.quota.map(|quota| quota.user);
            files.push(SpoolFile { stage: write.stage, user, by_amp: vec![0.0; self.amps.len()] });
            files.len() - 1
        });
        cohort.add_to(&mut files[file].by_amp, bytes);
        request.unreported.spool += bytes * f64::from(cohort.tasks());
    }

    #[inline]
    fn end_own_work(&mut self, cohort: &Cohort, scratch: &mut NodeScratch) {
        scratch.effort += 1;
        let message = &self.steps[cohort.step.0 as usize].message;
        let request = message.request;
        let amps = self.global(cohort.amps());
        match message.role {
            Role::Step { fallback: true, .. } => {
                let work_type = message.awt(message.awts.saturating_sub(1)).spawned();
                let mut work = message.work;
                work.cpu *= cohort.fraction;
                work.io *= cohort.fraction;
                let primary = cohort.step;
                self.answer(request, Report::Spawn { primary, amps, work_type, work }, scratch);
                return self.park(cohort.step, cohort.amps());
            }
            Role::Copy { primary, offset } => {
                let amps = shifted(amps, -offset);
                self.answer(request, Report::Copied { primary, amps }, scratch);
            }
            Role::Step { .. } | Role::Blocked => {}
        }
        self.finish(cohort.step, cohort.amps(), scratch);
    }

    fn park(&mut self, id: NodeStepId, amps: Range<usize>) {
        let step = &mut self.steps[id.0 as usize];
        self.awts.blocked.begin(amps.clone(), &step.message, step.message.awts, self.now);
        step.parked.extend(amps);
    }

    pub(super) fn copied(&mut self, id: NodeStepId, amps: Range<usize>, scratch: &mut NodeScratch) {
        let step = &mut self.steps[id.0 as usize];
        step.parked.retain(|amp| !amps.contains(amp));
        self.awts.blocked.end(amps.clone(), &step.message, step.message.awts, self.now);
        self.finish(id, amps, scratch);
    }

    /// Frees the AWTs of tasks that are over, and answers for the step after its last task.
    #[inline]
    fn finish(&mut self, id: NodeStepId, amps: Range<usize>, scratch: &mut NodeScratch) {
        let step = &mut self.steps[id.0 as usize];
        self.awts.release(amps.clone(), &step.message, step.message.awts);
        step.unfinished -= amps.len();
        if step.unfinished == 0 {
            let request = step.message.request;
            let tasks = step.amps.len() as u32;
            let waited = step.last_start - step.message.due;
            let (index, amps) = (step.index, step.amps.clone());
            let used = self.take_used(index, amps);
            self.remove_step(id);
            self.answer(request, Report::Done { tasks, waited, used }, scratch);
        }
    }

    /// Ends a step that has no running task, and says how long it had waited for AWTs.
    pub(super) fn drop_step(&mut self, id: NodeStepId, scratch: &mut NodeScratch) -> Nanos {
        let step = &self.steps[id.0 as usize];
        let mut was_queued = false;
        for &amp in &step.parked {
            self.awts.blocked.end(amp..amp + 1, &step.message, step.message.awts, self.now);
            self.awts.release(amp..amp + 1, &step.message, step.message.awts);
        }
        for amp in step.amps.clone().filter(|amp| step.parked != [*amp]) {
            was_queued |= self.awts.withdraw(amp, step, id);
        }
        let waited_until = if was_queued { self.now } else { step.last_start };
        // The wait of an AWT that stands in for a lock is part of the lock wait.
        let is_lock_wait = step.message.role == Role::Blocked;
        let waited = if is_lock_wait { Nanos::ZERO } else { waited_until - step.message.due };
        if was_queued {
            self.steps[id.0 as usize].unbegun = 0;
            self.count_awt_wait(id);
        }
        self.remove_step(id);
        self.announce_reopened(scratch);
        waited
    }

    #[inline]
    fn remove_step(&mut self, id: NodeStepId) {
        let index = self.steps[id.0 as usize].index;
        self.steps.remove(id.0 as usize);
        self.requests[index].steps.retain(|other| *other != id);
    }
}

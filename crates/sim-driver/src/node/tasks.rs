//! The life of a task: AWTs, CPU, I/O, fixed time, spool, its fallback copy and its end.

use std::ops::Range;

use super::awts::Waiting;
use super::batch_step::BatchStep;
use super::leader::Lead;
use super::spool::SpoolFile;
use super::state::{Cohort, Phase};
use super::{Common, Node};
use crate::protocol::{ActiveId, Report, Resource, Role, SpoolWrite, StepId, shifted};
use crate::scheduler::Tasks;
use crate::time::Nanos;

impl Node {
    /// Starts a step that has arrived. `lead` says how the leader would run it.
    #[inline]
    pub(super) fn start(&mut self, id: StepId, lead: Option<&Lead>, common: &mut Common) {
        let step = &mut common.steps[id];
        let (amps, message) = (self.local(&step.amps), &*step.message);
        let mut held = 0;
        while held < message.awts && self.awts.try_take(amps.clone(), message, held) {
            held += 1;
        }
        if held == message.awts {
            self.note_start(id, common);
            if !lead.is_some_and(|lead| self.follow(lead, common)) {
                self.stop_following(common);
                self.begin(id, amps, common);
            }
            return;
        }
        self.stop_following(common);
        let step = &mut common.steps[id];
        step.waiters_on(&self.amps).queued = amps.len();
        self.awts.acquire(amps, step, Waiting { step: id, held }, &mut common.started);
        self.note_awt_wait(id, common);
        self.begin_started(common);
    }

    /// Starts the queued messages that now can, in each AMP's order.
    pub(super) fn serve_queues(&mut self, common: &mut Common) {
        while let Some((amps, task)) = self.awts.next_startable() {
            let step = &common.steps[task.step];
            self.awts.blocked.end(amps.clone(), &step.message, task.held, self.now);
            self.awts.acquire(amps, step, task, &mut common.started);
        }
        self.announce_reopened(common);
        self.begin_started(common);
    }

    fn announce_reopened(&mut self, common: &mut Common) {
        while let Some((amp, work_type)) = self.awts.reopened.pop() {
            let amp = self.amps.start + amp as u32;
            self.answer(ActiveId::default(), Report::Reopened { amp, work_type }, common);
        }
    }

    /// Starts the tasks that have got their AWTs, in runs of neighbours that are as long as can be.
    fn begin_started(&mut self, common: &mut Common) {
        let mut started = std::mem::take(&mut common.started);
        started.sort_unstable_by_key(|(step, amps)| (common.steps[*step].arrival, amps.start));
        for runs in started.chunk_by(|a, b| a.0 == b.0 && a.1.end == b.1.start) {
            let (step, amps) = (runs[0].0, runs[0].1.start..runs[runs.len() - 1].1.end);
            self.note_dequeued(step, amps.len(), common);
            self.note_start(step, common);
            self.begin(step, amps, common);
        }
        started.clear();
        common.started = started;
    }

    /// Notes that some of a step's tasks have got all their AWTs.
    #[inline(always)]
    fn note_start(&mut self, id: StepId, common: &mut Common) {
        let step = &mut common.steps[id];
        step.last_start = step.last_start.max(self.now);
        if step.message.role != Role::Blocked {
            common.at_work.insert(step.request);
            self.count_awt_wait(id, common);
        }
    }

    /// Starts the tasks on `amps`, which hold all their AWTs.
    #[inline]
    fn begin(&mut self, id: StepId, mut amps: Range<usize>, common: &mut Common) {
        if common.steps[id].message.role == Role::Blocked {
            return self.park(&mut common.steps[id], amps);
        }
        let request = common.steps[id].request as u32;
        while !amps.is_empty() {
            let (fraction, end) = common.steps[id].message.fractions.run(self.global(amps.clone()));
            let (first, end) = (amps.start as u16, (end - self.amps.start) as u16);
            let cohort = Cohort { fraction, step: id, request, first, end, piece: 0 };
            self.proceed(cohort, Phase::Cpu, common);
            amps.start = end.into();
        }
    }

    /// Takes a cohort to the first phase, from this one on, in which it has something to do.
    #[inline(always)]
    pub(super) fn proceed(&mut self, mut cohort: Cohort, mut phase: Phase, common: &mut Common) {
        loop {
            let step = &mut common.steps[cohort.step];
            let [cpu, io] = [Resource::Cpu, Resource::Io].map(|it| step.work_of(&cohort, it));
            if phase <= Phase::Cpu && cpu > 0.0 {
                return self.schedule(cohort, Resource::Cpu, cpu, common);
            } else if phase <= Phase::Io && io > 0.0 {
                return self.schedule(cohort, Resource::Io, io, common);
            } else if phase <= Phase::FixedTime && step.message.work.fixed_time > Nanos::ZERO {
                let ends = self.now + step.fixed_time_of(&cohort);
                return self.fixed_times.begin(ends, step, cohort);
            }
            let Some(spool) = step.message.spool else { break };
            self.write_spool(&cohort, spool, common);
            cohort.piece += 1;
            if cohort.piece == spool.writes {
                break;
            }
            phase = Phase::Cpu;
        }
        self.end_own_work(&cohort, common);
    }

    #[inline(always)]
    fn schedule(&mut self, cohort: Cohort, resource: Resource, work: f64, common: &Common) {
        let scheduler = if resource == Resource::Cpu { &mut self.cpu } else { &mut self.io };
        let request = &common.requests[cohort.key()];
        let part = request.on(self.number);
        let params = || part.params(request.service_class(part), resource, 0.0, &self.decay);
        scheduler.add(self.now, part.index as usize, params, work, cohort);
    }

    /// Writes one piece. A write that would pass the limit fails and takes no space.
    fn write_spool(&mut self, cohort: &Cohort, write: SpoolWrite, common: &mut Common) {
        let bytes = write.bytes * cohort.fraction / f64::from(write.writes);
        let request = &mut common.requests[cohort.key()];
        if let Some(quota) = write.quota {
            let usage = self.spool.usage(quota, self.amps.len());
            if let Some(amp) = cohort.amps().find(|&amp| usage.is_over(amp, bytes)) {
                let (id, amp) = (request.id, self.amps.start + amp as u32);
                return self.answer(id, Report::OutOfSpool { amp }, common);
            }
            cohort.add_to(&mut usage.by_amp, bytes);
            let (files, stage) = (&mut request.on_mut(self.number).spool, write.stage);
            let file = files.iter().position(|file| file.stage == stage).unwrap_or_else(|| {
                files.push(SpoolFile {
                    stage,
                    user: quota.user,
                    by_amp: vec![0.0; self.amps.len()],
                });
                files.len() - 1
            });
            cohort.add_to(&mut files[file].by_amp, bytes);
        }
        request.on_mut(self.number).spool_written += bytes * f64::from(cohort.tasks());
    }

    #[inline(always)]
    fn end_own_work(&mut self, cohort: &Cohort, common: &mut Common) {
        common.effort += 1;
        let message = &common.steps[cohort.step].message;
        let request = message.request;
        let amps = self.global(cohort.amps());
        match message.role {
            Role::Step { fallback: true, .. } => {
                let work_type = message.awt(message.awts.saturating_sub(1)).spawned();
                let mut work = message.work;
                work.cpu *= cohort.fraction;
                work.io *= cohort.fraction;
                let primary = cohort.step;
                self.answer(request, Report::Spawn { primary, amps, work_type, work }, common);
                return self.park(&mut common.steps[cohort.step], cohort.amps());
            }
            Role::Copy { primary, offset } => {
                let amps = shifted(amps, -offset);
                self.answer(request, Report::Copied { primary, amps }, common);
            }
            Role::Step { .. } | Role::Blocked => {}
        }
        self.finish(cohort.step, cohort.amps(), common);
    }

    fn park(&mut self, step: &mut BatchStep, amps: Range<usize>) {
        self.awts.blocked.begin(amps.clone(), &step.message, step.message.awts, self.now);
        step.waiters_on(&self.amps).parked.extend(amps);
    }

    pub(super) fn copied(&mut self, id: StepId, amps: Range<usize>, common: &mut Common) {
        let step = &mut common.steps[id];
        step.waiters_on(&self.amps).parked.retain(|amp| !amps.contains(amp));
        self.awts.blocked.end(amps.clone(), &step.message, step.message.awts, self.now);
        self.finish(id, amps, common);
    }

    /// Frees the AWTs of tasks that are over. The batch answers after the step's last task.
    #[inline(always)]
    fn finish(&mut self, id: StepId, amps: Range<usize>, common: &mut Common) {
        let step = &mut common.steps[id];
        self.awts.release(amps.clone(), &step.message, step.message.awts);
        step.unfinished -= amps.len();
        step.last_end = step.last_end.max(self.now);
        if step.unfinished == 0 {
            common.answer_for(id, self.number);
        }
    }

    /// Ends those of a step's tasks that are parked or queued here.
    pub(super) fn drop_waiters(&mut self, id: StepId, common: &mut Common) {
        let step = &mut common.steps[id];
        let waiters = step.waiters_on(&self.amps);
        let queued = waiters.queued;
        for amp in std::mem::take(&mut waiters.parked) {
            self.awts.blocked.end(amp..amp + 1, &step.message, step.message.awts, self.now);
            self.awts.release(amp..amp + 1, &step.message, step.message.awts);
        }
        if queued > 0 {
            self.local(&step.amps).for_each(|amp| self.awts.withdraw(amp, step, id));
            step.last_start = step.last_start.max(self.now);
            self.note_dequeued(id, queued, common);
            self.count_awt_wait(id, common);
            self.announce_reopened(common);
        }
    }
}

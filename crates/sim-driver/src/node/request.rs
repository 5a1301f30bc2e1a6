//! How a node measures a request's use, and stops it.

use super::Node;
use super::common::Common;
use super::state::Cohort;
use crate::protocol::{ActiveId, Report, Resource, Role, Used};
use crate::scheduler::Tasks;
use crate::time::Nanos;

impl Node {
    /// Returns a request's index in the schedulers.
    #[inline]
    pub(super) fn index_of(&self, key: usize, common: &Common) -> usize {
        common.requests[key].on(self.number).index as usize
    }

    /// Returns what a request's running tasks have used so far.
    pub(super) fn used_in_progress(&self, key: usize, common: &Common) -> Used {
        let [cpu, io] = [Resource::Cpu, Resource::Io].map(|it| self.in_progress(key, it, common));
        Used { cpu, io, ..Used::default() }
    }

    /// Sets a request's CPU on each of the node's AMPs, up to the node's present moment.
    pub(super) fn read_cpu_by_amp(&self, key: usize, by_amp: &mut [f64], common: &Common) {
        for (amp, cpu) in by_amp.iter_mut().enumerate() {
            *cpu = common.requests[key].on(self.number).cpu_by_amp.on(amp);
        }
        for (cohort, done) in self.progress(key, Resource::Cpu, common) {
            cohort.add_to(by_amp, done);
        }
    }

    /// Returns the request's cohorts in one scheduler, each with the work that one task has done.
    fn progress(
        &self,
        key: usize,
        resource: Resource,
        common: &Common,
    ) -> impl Iterator<Item = (Cohort, f64)> {
        let scheduler = if resource == Resource::Cpu { &self.cpu } else { &self.io };
        scheduler.remaining(self.now, self.index_of(key, common)).map(move |(cohort, left)| {
            (*cohort, (common.steps[cohort.step].work_of(cohort, resource) - left).max(0.0))
        })
    }

    pub(super) fn in_progress(&self, key: usize, resource: Resource, common: &Common) -> f64 {
        let progress = self.progress(key, resource, common);
        progress.map(|(cohort, done)| done * f64::from(cohort.tasks())).sum()
    }

    /// Gives back the AWT that waited here for the request's lock, or withdraws its queued message.
    pub(super) fn unblock(&mut self, request: ActiveId, common: &mut Common) {
        let blocked = common.steps_of(request).into_iter().find(|&id| {
            let step = &common.steps[id];
            step.message.role == Role::Blocked && self.amps.contains(&step.amps.start)
        });
        if let Some(step) = blocked {
            self.drop_waiters(step, common);
            common.remove_step(step);
        }
    }

    /// Frees the spool of earlier stages. Like any change of size, this is compared with the limit.
    pub(super) fn free_spool(&mut self, key: usize, before: u64, now: Nanos, common: &mut Common) {
        let mut over = None;
        let files = &mut common.requests[key].on_mut(self.number).spool;
        for file in files.extract_if(.., |file| file.stage < before) {
            over = self.spool.free(&file);
        }
        if let Some(amp) = over {
            self.act(now, common, |node, common| {
                let report = Report::OutOfSpool { amp: node.amps.start + amp as u32 };
                node.answer(common.requests[key].id, report, common);
            });
        }
    }

    /// Stops a request's tasks and frees its spool. What the tasks have done counts as used.
    pub(super) fn abort(&mut self, key: usize, common: &mut Common) {
        self.stop_following(common);
        for resource in [Resource::Cpu, Resource::Io] {
            for (cohort, done) in Vec::from_iter(self.progress(key, resource, common)) {
                let part = common.requests[key].on_mut(self.number);
                part.charge(&cohort, resource, done, self.amps.len());
                let message = &common.steps[cohort.step].message;
                self.awts.release(cohort.amps(), message, message.awts);
            }
        }
        let index = self.index_of(key, common);
        self.cpu.remove(self.now, index);
        self.io.remove(self.now, index);
        self.count_cpu(key, common);
        let steps = common.requests[key].steps.clone();
        for id in steps.into_iter().rev() {
            let step = &mut common.steps[id];
            let amps = self.local(&step.amps);
            if !amps.is_empty() {
                for amps in self.fixed_times.cancel(step, amps) {
                    self.awts.release(amps, &step.message, step.message.awts);
                }
                self.drop_waiters(id, common);
            }
        }
        self.free_all_spool(key, common);
    }

    pub(super) fn free_all_spool(&mut self, key: usize, common: &mut Common) {
        for file in common.requests[key].on_mut(self.number).spool.drain(..) {
            self.spool.free(&file);
        }
    }
}

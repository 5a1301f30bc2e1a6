//! How a node measures a request's use, and stops it.

use std::ops::Range;

use super::state::{Cohort, NodeRequest};
use super::{Node, NodeScratch};
use crate::protocol::{ActiveId, NodeStepId, Report, Resource, Role, StepMessage, Used};
use crate::scheduler::Tasks;
use crate::time::Nanos;

/// Keeps four running maxima, because with only one each comparison would wait for the one before.
#[inline]
fn largest(values: &[f64]) -> f64 {
    let larger = |a: f64, b: f64| if a > b { a } else { b };
    let (fours, rest) = values.as_chunks::<4>();
    let most =
        fours.iter().fold([0.0; 4], |most, four| std::array::from_fn(|i| larger(most[i], four[i])));
    most.iter().chain(rest).copied().fold(0.0, larger)
}

impl Node {
    /// Returns the index of the step's request, which is added if this is its first step here.
    #[inline]
    pub(super) fn index_for(&mut self, message: &StepMessage) -> usize {
        *self.index_of.entry(message.request).or_insert_with(|| {
            let StepMessage { request, service_class, .. } = *message;
            let new = NodeRequest { request, service_class, ..NodeRequest::default() };
            let index = self.requests.insert(new);
            let row = index * self.amps.len()..(index + 1) * self.amps.len();
            match self.cpu_by_amp.get_mut(row.clone()) {
                Some(row) => row.fill(0.0),
                None => self.cpu_by_amp.resize(row.end, 0.0),
            }
            index
        })
    }

    /// Adds a finished phase to its request's use.
    #[inline]
    pub(super) fn charge(&mut self, cohort: &Cohort, resource: Resource) {
        let step = &self.steps[cohort.step.0 as usize];
        let request = &mut self.requests[step.index];
        let each = step.work_of(cohort, resource);
        let all = each * f64::from(cohort.tasks());
        request.spent[resource as usize] += all;
        if resource == Resource::Io {
            request.unreported.io += all;
            return;
        }
        request.unreported.cpu += all;
        cohort.add_to(&mut self.cpu_by_amp[step.index * self.amps.len()..], each);
    }

    /// Takes the request's unreported use, now that a step has finished on `amps`.
    #[inline]
    pub(super) fn take_used(&mut self, index: usize, amps: Range<usize>) -> Used {
        let max_amp_cpu = largest(&self.cpu_by_amp[index * self.amps.len()..][amps]);
        Used { max_amp_cpu, ..std::mem::take(&mut self.requests[index].unreported) }
    }

    /// Returns the request's unreported use, including that of its running tasks so far.
    pub(super) fn used_with_progress(&self, index: usize) -> Used {
        let mut used = self.requests[index].unreported;
        for (cohort, done) in self.progress(index, Resource::Cpu) {
            used.cpu += done * f64::from(cohort.tasks());
        }
        used.io += self.in_progress(index, Resource::Io);
        used
    }

    /// Returns a request's CPU on each of the node's AMPs, up to the node's present moment.
    pub(crate) fn cpu_by_amp(&self, request: ActiveId) -> Vec<f64> {
        let amps = self.amps.len();
        let Some(&index) = self.index_of.get(&request) else { return vec![0.0; amps] };
        let mut by_amp = self.cpu_by_amp[index * amps..][..amps].to_vec();
        for (cohort, done) in self.progress(index, Resource::Cpu) {
            cohort.add_to(&mut by_amp, done);
        }
        by_amp
    }

    /// Returns the request's cohorts in one scheduler, each with the work that one task has done.
    fn progress(&self, index: usize, resource: Resource) -> impl Iterator<Item = (&Cohort, f64)> {
        let scheduler = if resource == Resource::Cpu { &self.cpu } else { &self.io };
        scheduler.remaining(index).map(move |(cohort, left)| {
            (cohort, (self.steps[cohort.step.0 as usize].work_of(cohort, resource) - left).max(0.0))
        })
    }

    pub(super) fn in_progress(&self, index: usize, resource: Resource) -> f64 {
        self.progress(index, resource).map(|(cohort, done)| done * f64::from(cohort.tasks())).sum()
    }

    /// Gives back the AWT that waited for the request's lock, or withdraws its queued message.
    pub(super) fn unblock(&mut self, request: ActiveId, scratch: &mut NodeScratch) {
        let Some(&index) = self.index_of.get(&request) else { return };
        let is_blocked = |id: &&NodeStepId| self.steps[id.0 as usize].message.role == Role::Blocked;
        if let Some(&step) = self.requests[index].steps.iter().find(is_blocked) {
            self.drop_step(step, scratch);
        }
    }

    /// Frees the spool of earlier stages. Like any change of size, this is compared with the limit.
    pub(super) fn free_spool(&mut self, request: ActiveId, before: u64, scratch: &mut NodeScratch) {
        let Some(&index) = self.index_of.get(&request) else { return };
        let mut over = None;
        for file in self.requests[index].spool.extract_if(.., |file| file.stage < before) {
            over = self.spool.free(&file);
        }
        if let Some(amp) = over {
            self.answer(request, Report::OutOfSpool { amp: self.amps.start + amp as u32 }, scratch);
        }
    }

    pub(super) fn abort(&mut self, request: ActiveId, scratch: &mut NodeScratch) {
        let mut used = Used::default();
        let mut waited = Nanos::ZERO;
        if let Some(&index) = self.index_of.get(&request) {
            let max_amp_cpu = largest(&self.cpu_by_amp(request));
            used = Used { max_amp_cpu, ..self.used_with_progress(index) };
            self.count_cpu(index);
            let running = self.cpu.remaining(index).chain(self.io.remaining(index));
            let mut running: Vec<Cohort> = running.map(|(cohort, _)| *cohort).collect();
            self.cpu.remove(index);
            self.io.remove(index);
            for &step in &self.requests[index].steps {
                self.fixed_times.cancel(step, &self.steps[step.0 as usize], &mut running);
            }
            for cohort in running {
                let message = &self.steps[cohort.step.0 as usize].message;
                self.awts.release(cohort.amps(), message, message.awts);
            }
            while let Some(&step) = self.requests[index].steps.last() {
                waited = waited.max(self.drop_step(step, scratch));
            }
            self.forget(request);
        }
        self.answer(request, Report::Stopped { waited, used }, scratch);
    }

    /// Forgets a request that has no tasks here.
    #[inline]
    pub(super) fn forget(&mut self, request: ActiveId) {
        if let Some(index) = self.index_of.remove(&request) {
            self.count_cpu(index);
            for file in self.requests.remove(index).spool {
                self.spool.free(&file);
            }
        }
    }
}

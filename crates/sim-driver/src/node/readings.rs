//! What each workload does on a node, for the events that test a workload's CPU or AWT wait.

use super::Node;
use super::common::Common;
use crate::protocol::{Resource, Role, StepId};
use crate::time::Nanos;

#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct WorkloadUse {
    pub cpu: f64,
    /// The longest that one of its tasks waited for AWTs.
    pub awt_wait: Nanos,
}

/// The use of each workload, by its number.
#[derive(Debug, Default)]
pub(crate) struct UseByWorkload(Vec<WorkloadUse>);

impl UseByWorkload {
    pub(crate) fn get(&self, workload: u32) -> WorkloadUse {
        self.0.get(workload as usize).copied().unwrap_or_default()
    }

    pub(crate) fn add(&mut self, workload: u32, cpu: f64, awt_wait: Nanos) {
        self.0.resize(self.0.len().max(workload as usize + 1), WorkloadUse::default());
        let all = &mut self.0[workload as usize];
        *all = WorkloadUse { cpu: all.cpu + cpu, awt_wait: all.awt_wait.max(awt_wait) };
    }
}

impl Node {
    /// Moves to `now`, by when nothing may be due, and counts what the workloads do from then on.
    pub(super) fn prepare_reading(&mut self, now: Nanos, common: &mut Common) {
        self.move_to(now.max(self.now));
        if self.by_workload.is_none() {
            self.by_workload = Some(UseByWorkload::default());
            let steps = self.keys.iter().flat_map(|(_, &key)| &common.requests[key as usize].steps);
            for id in Vec::from_iter(steps.copied()) {
                let step = &mut common.steps[id];
                if !self.local(&step.amps).is_empty() && step.waiters_on(&self.amps).queued > 0 {
                    self.note_awt_wait(id, common);
                }
            }
        }
    }

    /// Adds to `all` what has been counted since the last call.
    pub(super) fn take_workload_use(&mut self, all: &mut UseByWorkload) {
        let own = self.by_workload.iter_mut().flat_map(|own| own.0.drain(..));
        for (workload, own) in (0..).zip(own) {
            all.add(workload, own.cpu, own.awt_wait);
        }
    }

    /// Lists the workloads with a task that waits for an AWT, and when the longest wait began.
    pub(crate) fn awt_waits(&self) -> impl Iterator<Item = (u32, Nanos)> {
        self.awt_waits.longest()
    }

    /// Notes the wait of a step that has queued tasks.
    pub(super) fn note_awt_wait(&mut self, id: StepId, common: &Common) {
        if let Some((workload, since)) = self.awt_wait_of(id, common) {
            let step = &common.steps[id];
            self.awt_waits.insert((step.message.request, step.arrival), since, Some(workload));
        }
    }

    /// Returns the workload for which a step's wait counts and when it began, if waits are counted.
    fn awt_wait_of(&self, id: StepId, common: &Common) -> Option<(u32, Nanos)> {
        self.by_workload.as_ref()?;
        let step = &common.steps[id];
        let request = &common.requests[step.request];
        let workload = request.service_class(request.on(self.number)).workload;
        // The wait of an AWT that stands in for a lock is part of the lock wait.
        (step.message.role != Role::Blocked).then_some((workload, step.message.due))
    }

    /// Counts the wait of some of a step's tasks, which ends now.
    #[inline]
    pub(super) fn count_awt_wait(&mut self, id: StepId, common: &Common) {
        if self.by_workload.is_some()
            && let Some((workload, since)) = self.awt_wait_of(id, common)
        {
            self.count(workload, 0.0, self.now - since);
        }
    }

    /// Notes that some of a step's tasks have left their queues.
    pub(super) fn note_dequeued(&mut self, id: StepId, tasks: usize, common: &mut Common) {
        let step = &mut common.steps[id];
        let waiters = step.waiters_on(&self.amps);
        waiters.queued -= tasks;
        if waiters.queued == 0 && self.by_workload.is_some() {
            self.awt_waits.remove((step.message.request, step.arrival));
        }
    }

    /// Counts for a request's present workload the CPU that it has used since this was last done.
    pub(super) fn count_cpu(&mut self, key: usize, common: &mut Common) {
        if self.by_workload.is_some() {
            let in_progress = self.in_progress(key, Resource::Cpu, common);
            let request = &mut common.requests[key];
            let workload = request.service_class(request.on(self.number)).workload;
            let part = request.on_mut(self.number);
            let used = part.cpu_counted.max(part.spent[Resource::Cpu as usize] + in_progress);
            let counted = std::mem::replace(&mut part.cpu_counted, used);
            self.count(workload, used - counted, Nanos::ZERO);
        }
    }

    #[cold]
    fn count(&mut self, workload: u32, cpu: f64, awt_wait: Nanos) {
        self.by_workload.get_or_insert_default().add(workload, cpu, awt_wait);
    }
}

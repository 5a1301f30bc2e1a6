//! How a node serves a request: by its service class, until it is demoted or decays there.

use super::state::NodeRequest;
use super::{Node, NodeScratch, resource_at};
use crate::model::System;
use crate::protocol::{ActiveId, Report, Resource, ServiceClass};
use crate::scheduler::{Class, SchedulingParams};
use crate::time::SECOND;

/// A timeshare request's weight on a node halves each time that its use there passes one of these.
const DECAY_CPU_SECONDS: [f64; 2] = [10.0, 200.0];
const DECAY_IO_BYTES: [f64; 2] = [100e6, 10_000e6];

/// The thresholds of decay for each [`Resource`], in the schedulers' units of work.
#[derive(Debug)]
pub(super) struct DecayThresholds([[f64; 2]; 2]);

impl DecayThresholds {
    pub(super) fn new(system: &System) -> Self {
        let cpu = DECAY_CPU_SECONDS.map(|seconds| seconds * SECOND);
        Self([cpu, DECAY_IO_BYTES.map(|bytes| system.io_work(bytes))])
    }

    /// Returns the use at which a request leaves this level.
    fn after(&self, resource: Resource, level: u8) -> f64 {
        self.0[resource as usize].get(usize::from(level)).copied().unwrap_or(f64::INFINITY)
    }

    /// Returns the level of a request that has used this much. Reaching a threshold is not enough.
    fn level(&self, resource: Resource, used: f64) -> u8 {
        self.0[resource as usize].partition_point(|&threshold| used - 1.0 > threshold) as u8
    }
}

impl NodeRequest {
    /// Returns its class on this node, apart from decay.
    #[inline]
    fn class(&self) -> &Class {
        match &self.service_class.budget {
            Some(budget) if self.demoted => &budget.demoted,
            _ => &self.service_class.class,
        }
    }

    #[inline]
    fn decays(&self) -> bool {
        self.service_class.decays && self.class().is_timeshare()
    }

    /// Returns how a scheduler is to serve it, given what its running tasks have used so far.
    #[inline]
    pub(super) fn params(
        &self,
        resource: Resource,
        in_progress: f64,
        decay: &DecayThresholds,
    ) -> SchedulingParams {
        let class = *self.class();
        let (class, threshold) = match (&self.service_class.budget, resource) {
            (Some(budget), Resource::Cpu) if !self.demoted => (class, budget.cpu),
            (Some(budget), Resource::Io) if !self.demoted => (class, budget.io),
            _ if self.decays() => {
                let level = self.decay[0].max(self.decay[1]);
                (class.decayed(level), decay.after(resource, self.decay[resource as usize]))
            }
            _ => return SchedulingParams { class, allowance: f64::INFINITY },
        };
        let allowance = threshold - self.spent[resource as usize] - in_progress;
        SchedulingParams { class, allowance }
    }
}

impl Node {
    pub(super) fn set_service_class(
        &mut self,
        request: ActiveId,
        service_class: ServiceClass,
        scratch: &mut NodeScratch,
    ) {
        if let Some(&index) = self.index_of.get(&request) {
            self.count_cpu(index);
            self.requests[index].service_class = service_class;
            self.awt_waits.reassign(request, Some(service_class.workload));
            self.renew_params(index, scratch);
        }
    }

    /// Lowers the priority, on this node only, of the requests that have passed a threshold. A
    /// tactical request is demoted, and a timeshare request decays by one level.
    pub(super) fn lower_overdrawn(&mut self, cpu_entries: usize, scratch: &mut NodeScratch) {
        // A request may pass the thresholds of both resources at once, so none is demoted yet.
        for position in 0..scratch.overdrawn.len() {
            let (index, resource) =
                (scratch.overdrawn[position], resource_at(position, cpu_entries));
            let request = &self.requests[index];
            if request.decays() {
                self.decay_to(index, resource, request.decay[resource as usize] + 1, scratch);
            } else {
                self.answer(request.request, Report::Demoted(resource), scratch);
            }
        }
        while let Some(index) = scratch.overdrawn.pop() {
            let request = &mut self.requests[index];
            request.demoted |= !request.decays();
            self.renew_params(index, scratch);
        }
    }

    fn decay_to(&mut self, index: usize, resource: Resource, level: u8, scratch: &mut NodeScratch) {
        let request = &mut self.requests[index];
        if level > request.decay[resource as usize] {
            request.decay[resource as usize] = level;
            let id = request.request;
            self.answer(id, Report::Decayed(resource, level), scratch);
        }
    }

    fn renew_params(&mut self, index: usize, scratch: &mut NodeScratch) {
        let uses = [Resource::Cpu, Resource::Io].map(|it| (it, self.in_progress(index, it)));
        if self.requests[index].decays() {
            // What it used before it became timeshare work counts too.
            for (resource, in_progress) in uses {
                let used = self.requests[index].spent[resource as usize] + in_progress;
                self.decay_to(index, resource, self.decay.level(resource, used), scratch);
            }
        }
        let [cpu, io] = uses.map(|(resource, in_progress)| {
            self.requests[index].params(resource, in_progress, &self.decay)
        });
        self.cpu.reclassify(index, cpu);
        self.io.reclassify(index, io);
    }
}

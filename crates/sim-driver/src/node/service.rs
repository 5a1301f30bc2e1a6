//! How a node serves a request: by its service class, until it is demoted or decays there.

use super::batch_request::BatchRequest;
use super::state::NodeRequest;
use super::{Common, Node, resource_at};
use crate::model::System;
use crate::protocol::{Report, Resource, ServiceClass};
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
    fn class<'c>(&self, service_class: &'c ServiceClass) -> &'c Class {
        match &service_class.budget {
            Some(budget) if self.demoted => &budget.demoted,
            _ => &service_class.class,
        }
    }

    #[inline]
    fn decays(&self, service_class: &ServiceClass) -> bool {
        service_class.decays && self.class(service_class).is_timeshare()
    }

    /// Returns how a scheduler is to serve it, given what its running tasks have used so far.
    #[inline]
    pub(super) fn params(
        &self,
        service_class: &ServiceClass,
        resource: Resource,
        in_progress: f64,
        decay: &DecayThresholds,
    ) -> SchedulingParams {
        let class = *self.class(service_class);
        let (class, threshold) = match (&service_class.budget, resource) {
            (Some(budget), Resource::Cpu) if !self.demoted => (class, budget.cpu),
            (Some(budget), Resource::Io) if !self.demoted => (class, budget.io),
            _ if self.decays(service_class) => {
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
    /// Gives a request another service class.
    pub(super) fn reassign(&mut self, key: usize, class: &ServiceClass, common: &mut Common) {
        self.stop_following(common);
        self.count_cpu(key, common);
        let request = &mut common.requests[key];
        request.on_mut(self.number).service_class = request.number_of(class);
        self.awt_waits.reassign(request.id, Some(class.workload));
        self.renew_params(key, common);
    }

    /// Lowers the priority, on this node only, of the requests that have passed a threshold. A
    /// tactical request is demoted, and a timeshare request decays by one level.
    #[cold]
    pub(super) fn lower_overdrawn(&mut self, cpu_entries: usize, common: &mut Common) {
        // A request may pass the thresholds of both resources at once, so none is demoted yet.
        for position in 0..common.overdrawn.len() {
            let key = self.keys[common.overdrawn[position]] as usize;
            let (request, resource) = (&common.requests[key], resource_at(position, cpu_entries));
            if self.decays(request) {
                let level = request.on(self.number).decay[resource as usize] + 1;
                self.decay_to(key, resource, level, common);
            } else {
                self.answer(request.id, Report::Demoted(resource), common);
            }
        }
        while let Some(index) = common.overdrawn.pop() {
            let key = self.keys[index] as usize;
            let request = &mut common.requests[key];
            request.on_mut(self.number).demoted |= !self.decays(request);
            self.renew_params(key, common);
        }
    }

    fn decays(&self, request: &BatchRequest) -> bool {
        let part = request.on(self.number);
        part.decays(request.service_class(part))
    }

    fn decay_to(&mut self, key: usize, resource: Resource, level: u8, common: &mut Common) {
        let present = &mut common.requests[key].on_mut(self.number).decay[resource as usize];
        if level > *present {
            *present = level;
            self.answer(common.requests[key].id, Report::Decayed(resource, level), common);
        }
    }

    fn renew_params(&mut self, key: usize, common: &mut Common) {
        let uses = [Resource::Cpu, Resource::Io].map(|it| (it, self.in_progress(key, it, common)));
        if self.decays(&common.requests[key]) {
            // What it used before it became timeshare work counts too.
            for (resource, in_progress) in uses {
                let spent = common.requests[key].on(self.number).spent[resource as usize];
                self.decay_to(
                    key,
                    resource,
                    self.decay.level(resource, spent + in_progress),
                    common,
                );
            }
        }
        let request = &common.requests[key];
        let part = request.on(self.number);
        let [cpu, io] = uses.map(|(resource, in_progress)| {
            part.params(request.service_class(part), resource, in_progress, &self.decay)
        });
        self.cpu.reclassify(self.now, part.index as usize, cpu);
        self.io.reclassify(self.now, part.index as usize, io);
    }
}

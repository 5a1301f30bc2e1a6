//! Turns the rules in force into what the nodes go by: their capacity, and each request's class.

use std::collections::btree_map::Entry;
use std::sync::Arc;

use ampgate::Priority;
use ampgate::core::{self, Allocation, RequestId};
use ampgate::ruleset::Resources;

use super::Dispatcher;
use super::active_request::Manager;
use crate::model::System;
use crate::protocol::{ActiveId, Budget, Capacity, Message, ServiceClass};
use crate::scheduler::{Class, Partition, Supply};
use crate::time::Nanos;

/// Returns what each node may hand out in the manager's present environment.
pub(super) fn capacity(core: &Manager, system: &System) -> Capacity {
    let (rules, environment) = (core.rules(), core.environment());
    let supply = |all: f64, usable: f64, percent: f64| {
        let capped = all * (percent / 100.0);
        let partitions = rules.partitions().iter().map(|partition| {
            let share = partition.share.in_environment(environment);
            let is_fixed = partition.fixed.in_environment(environment);
            Partition { share, most: if is_fixed { capped * share / 100.0 } else { f64::INFINITY } }
        });
        Supply::new(usable.min(capped), partitions.collect())
    };
    let awts = rules.awt_limits_by_environment(system.awts_per_amp);
    let Resources { cpu_limit, io_limit, .. } = rules.environments()[environment].resources;
    Capacity {
        awts: awts.expect("every ruleset of a valid scenario fits its system")[environment],
        cpu: supply(system.cores_per_node.into(), system.usable_cores(), cpu_limit),
        io: supply(1.0, 1.0, io_limit),
    }
}

fn class(priority: Priority, workload: u32, allocation: Allocation) -> Class {
    let class = match priority {
        Priority::Tactical => Class::TACTICAL,
        Priority::Slg { tier, share } => {
            let hard_limit = allocation.hard_limit.map_or(f64::INFINITY, |percent| percent / 100.0);
            Class::slg(tier, workload, share / 100.0).limited_to(hard_limit)
        }
        Priority::Timeshare(level) => Class::timeshare(level.weight()),
    };
    class.in_partition(allocation.partition as u8)
}

impl Dispatcher<'_> {
    /// Follows a change of the environment or of the ruleset.
    pub(super) fn renew_priorities(&mut self) {
        if capacity(&self.core, &self.scenario.system) != *self.capacity {
            self.send_capacity();
        }
        let affected = match std::mem::take(&mut self.has_new_rules) {
            true => self.by_arrival(self.active.keys()),
            false => self.by_arrival(self.started.iter().map(|(_, &id)| id)),
        };
        for id in affected {
            self.set_service_class(id);
        }
    }

    pub(super) fn send_capacity(&mut self) {
        let system = &self.scenario.system;
        self.capacity = Arc::new(capacity(&self.core, system));
        self.network.send(self.now, 0..system.amps(), Message::Capacity(self.capacity.clone()));
    }

    /// Follows a change in a request's workload, or in that workload's priority.
    pub(super) fn set_service_class(&mut self, id: ActiveId) {
        let Some(request) = self.active.get(id) else { return };
        // The manager may have ended a waiter whose notice is still to come.
        let Some(ticket) = request.ticket.filter(|&ticket| self.core.query(ticket).is_some())
        else {
            return;
        };
        self.output.note_claims(self.now, request, &self.core);
        if let Some(before) = request.service_class_if_running() {
            let (service_class, expedited) = self.service_class(ticket);
            let run = self.active[id].running();
            (run.service_class, run.expedited) = (service_class, expedited);
            if service_class != before {
                self.network.retries.waits.reassign(id, Some(service_class.workload));
                self.tell_its_nodes(id, Message::SetServiceClass(id, service_class));
            }
        }
    }

    /// Returns how the nodes are to serve a request, and whether its work is expedited.
    pub(super) fn service_class(&mut self, ticket: RequestId) -> (ServiceClass, bool) {
        let core::ServiceClass { workload, priority, expedited, demotion, allocation } =
            self.core.service_class(ticket).expect("a request that runs is known to the manager");
        if let Entry::Vacant(name) = self.output.workloads.entry(workload)
            && let Some(outcome) = self.core.outcome(self.now.into(), ticket)
        {
            name.insert(self.core.name(outcome.final_workload).name.clone());
        }
        let budget = demotion.map(|demotion| Budget {
            cpu: Nanos::from(demotion.cpu_per_node).as_f64(),
            io: self.scenario.system.io_work(demotion.io_per_node as f64),
            demoted: class(demotion.priority, demotion.workload, demotion.allocation),
        });
        let class = class(priority, workload, allocation);
        let decays = self.core.rules().settings().timeshare_decay;
        (ServiceClass { workload, class, rank: priority.rank(), decays, budget }, expedited)
    }
}

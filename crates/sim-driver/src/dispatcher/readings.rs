//! The readings of the system that events and flex throttles need.

use std::time::Duration;

use ampgate::core::{AmpReading, WorkloadReading};
use ampgate_awt_core::WorkType;

use super::Dispatcher;
use crate::node::UseByWorkload;
use crate::time::Nanos;

/// When the CPU was last read, and how much each node had handed out by then.
pub(super) struct CpuRead {
    pub at: Nanos,
    pub by_node: Vec<f64>,
}

impl Dispatcher<'_> {
    pub(super) fn read_amps(&mut self) {
        let amps = &mut self.readings.amps;
        amps.clear();
        for awts in self.cluster.nodes().map(|node| &node.awts) {
            let in_use = |amp, work_type| awts.pools.in_use_by(amp, work_type);
            amps.extend((0..self.scenario.system.amps_per_node as usize).map(|amp| AmpReading {
                available_awts: awts.pools.available(amp),
                awts_in_use: in_use(amp, WorkType::NEW) + in_use(amp, WorkType::NEW.spawned()),
                flow_control: awts.is_flow_controlled(amp),
            }));
        }
    }

    /// Measures what has been used since the last call. Samples are only skipped while nothing
    /// runs, so all of that use lies within one interval.
    ///
    /// CPU is a percentage of all cores, including those that `usable_cpu` or a cap withholds.
    pub(super) fn read_interval(&mut self) {
        let since = std::mem::replace(&mut self.cpu_read.at, self.now);
        let elapsed = (self.now - since).min(self.core.rules().settings().event_interval.into());
        let system = &self.scenario.system;
        let percent = |cpu: f64, nodes: u32| {
            let cores = f64::from(system.cores_per_node) * f64::from(nodes);
            100.0 * cpu / (cores * elapsed.as_f64().max(1.0))
        };

        let by_node = self.cluster.cpu_handed_out(self.now);
        let before = std::mem::replace(&mut self.cpu_read.by_node, by_node);
        let by_node = &self.cpu_read.by_node;
        let used = by_node.iter().sum::<f64>() - before.iter().sum::<f64>();
        self.readings.cpu_percent = percent(used, system.nodes);
        self.core.set_node_cpu(by_node.iter().zip(before).map(|(now, old)| percent(now - old, 1)));

        if self.core.measures_workloads() {
            let mut uses = self.present_awt_waits();
            for batch in self.cluster.batches_mut() {
                batch.take_workload_use(self.now, &mut uses);
            }
            self.core.read_workloads(|workload| WorkloadReading {
                cpu_percent: percent(uses.get(workload).cpu, system.nodes),
                awt_wait: uses.get(workload).awt_wait.into(),
            });
        }
    }

    /// Returns how long each workload has waited for AWTs so far, in queues or in flow control.
    fn present_awt_waits(&self) -> UseByWorkload {
        let refused = self.network.retries.waits.longest();
        let mut uses = UseByWorkload::default();
        for (workload, since) in self.cluster.nodes().flat_map(|it| it.awt_waits()).chain(refused) {
            // A wait that begins at this very moment counts too.
            uses.add(workload, 0.0, self.now.max(since + Nanos(1)) - since);
        }
        uses
    }

    /// Returns a moment by which the manager will have moved a request, or brought reserves and
    /// caps that let a queued task start, if nothing else moves.
    pub(super) fn forecast_unblocking(&mut self) -> Option<Duration> {
        self.read_amps();
        self.readings.cpu_percent = 0.0;
        self.core.set_node_cpu(self.cluster.nodes().map(|_| 0.0));
        let waits = self.present_awt_waits();
        self.core.read_workloads(|workload| WorkloadReading {
            cpu_percent: 0.0,
            awt_wait: waits.get(workload).awt_wait.into(),
        });
        let pools = self.core.rules().awt_limits_by_environment(self.scenario.system.awts_per_amp);
        let pools = pools.ok()?;
        let frees_an_awt = pools.map(|&limits| {
            limits != self.capacity.awts
                && self.cluster.nodes().any(|it| it.awts.would_serve(limits))
        });
        self.core.unblocks_or_enters_at(self.now.into(), &self.readings, |id| frees_an_awt[id])
    }
}

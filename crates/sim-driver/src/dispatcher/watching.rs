//! The readings of the system and of running requests that events and exceptions need.

use ampgate::core::{AmpReading, Usage};
use ampgate_awt_core::WorkType;

use super::Dispatcher;
use crate::protocol::{ActiveId, Used};
use crate::time::Nanos;

impl Dispatcher<'_> {
    pub(super) fn tick(&mut self) {
        if self.core.needs_readings(self.now.into()) {
            self.read_amps();
            self.read_cpu();
        }
        if self.core.needs_usage(self.now.into()) {
            self.report_watched();
        }
        self.core.tick(self.now.into(), &self.readings);
    }

    /// Says whether, with nothing else left to happen, the manager will yet start, reject or
    /// abort a request. Logging a blocker counts too, since that explains the stall that follows.
    pub(super) fn manager_will_unblock(&mut self) -> bool {
        if self.unblock_at.is_none_or(|at| at <= self.now) {
            self.read_amps();
            self.readings.cpu_percent = 0.0;
            self.report_watched();
            let unblocks = self.core.unblocks_at(self.now.into(), &self.readings);
            self.unblock_at = unblocks.or_else(|| self.core.blocker_acts_at()).map(Into::into);
        }
        self.unblock_at.is_some()
    }

    fn read_amps(&mut self) {
        let amps = &mut self.readings.amps;
        amps.clear();
        for awts in self.cluster.nodes().map(|node| &node.awts) {
            let [new, spawned] =
                [WorkType::NEW, WorkType::NEW.spawned()].map(|t| awts.pools.in_use_by(t));
            let in_use = new.iter().zip(spawned);
            amps.extend(in_use.enumerate().map(|(amp, (new, spawned))| AmpReading {
                available_awts: awts.pools.available(amp),
                awts_in_use: new + spawned,
                flow_control: awts.is_flow_controlled(amp),
            }));
        }
    }

    /// Measures the use of all cores, including those that `usable_cpu` withholds. Samples are only
    /// skipped while nothing runs, so all use since the last one lies within one interval.
    pub(super) fn read_cpu(&mut self) {
        let handed_out = self.cluster.nodes().map(|node| node.cpu.handed_out(self.now)).sum();
        let (since, before) = std::mem::replace(&mut self.cpu_read, (self.now, handed_out));
        let elapsed = (self.now - since).min(self.core.rules().settings().event_interval.into());
        let system = &self.scenario.system;
        let cores = f64::from(system.cores_per_node) * f64::from(system.nodes);
        self.readings.cpu_percent =
            100.0 * (handed_out - before) / (cores * elapsed.as_f64().max(1.0));
    }

    fn report_watched(&mut self) {
        let watched: Vec<ActiveId> =
            self.core.watched().map(|(_, tag)| ActiveId::from_tag(tag)).collect();
        for id in watched {
            let run = self.active[id].running();
            let mut used = run.used;
            for amps in run.active.whole_nodes(self.scenario.system.amps_per_node) {
                used.add(self.cluster.unreported(id, &amps, self.now));
            }
            self.report(id, used);
        }
    }

    /// Has the manager check a request's exceptions between two stages, and acts on the result.
    #[inline]
    pub(super) fn check_at_step_end(&mut self, id: ActiveId) {
        if let Some(ticket) = self.active[id].ticket
            && self.core.is_watched(ticket)
        {
            let used = self.active[id].running().used;
            self.report(id, used);
            self.core.step_ended(self.now.into(), ticket);
            self.apply_notices();
        }
    }

    fn report(&mut self, id: ActiveId, used: Used) {
        let request = &mut self.active[id];
        let (Some(ticket), Some(run)) = (request.ticket, &request.run) else { return };
        let usage = Usage {
            cpu: Nanos::round(used.cpu).into(),
            max_amp_cpu: Nanos::round(used.max_amp_cpu).into(),
            amps: run.active.len(),
            io_bytes: self.scenario.system.io_bytes(used.io),
            spool_bytes: (used.spool - run.spool.freed).round() as u64,
            blocked: run.lock_wait_by(self.now).into(),
            is_blocked: run.blocked.is_some(),
        };
        self.core.report(self.now.into(), ticket, usage);
    }
}

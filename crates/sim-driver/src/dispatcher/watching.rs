//! The manager's ticks, and the usage of running requests that its exceptions test.

use ampgate::core::{RequestId, Usage};

use super::Dispatcher;
use crate::protocol::{ActiveId, Used};
use crate::time::Nanos;

impl Dispatcher<'_> {
    pub(super) fn tick(&mut self) {
        if self.core.needs_readings(self.now.into()) {
            self.read_amps();
            self.read_interval();
        }
        if self.core.needs_usage(self.now.into()) {
            self.report_watched(self.tests_skew);
        }
        self.core.tick(self.now.into(), &self.readings);
    }

    /// Says whether, with nothing else left to happen, the manager will yet start, reject or
    /// abort a request. Logging a blocker counts too, since that explains the stall that follows.
    pub(super) fn manager_will_unblock(&mut self) -> bool {
        if self.unblock_at.is_none_or(|at| at <= self.now) {
            self.catch_up_with_nodes();
            self.report_watched(false);
            self.renew_deadline();
            let unblocks = self.forecast_unblocking();
            self.unblock_at = unblocks.or_else(|| self.core.blocker_acts_at()).map(Into::into);
        }
        self.unblock_at.is_some()
    }

    /// Reports the usage of the watched requests, with that of their running tasks. It leaves out
    /// those that have only waited since the last check, which in a backlog are nearly all.
    fn report_watched(&mut self, measure_skew: bool) {
        let mut watched = Vec::from_iter(self.core.unchecked().map(|it| ActiveId::from_tag(it.1)));
        watched.extend(self.cluster.batches_mut().flat_map(|batch| batch.take_unchecked()));
        watched.sort_unstable();
        watched.dedup();
        watched.retain(|&id| self.ticket_if_watched(id).is_some());
        for id in watched {
            let mut used = self.cluster.used(id, &self.active[id].running().contacted);
            for batch in self.cluster.batches_mut() {
                batch.add_progress(id, self.now, &mut used);
            }
            if measure_skew {
                self.measure_skew(id);
            }
            self.report(id, used);
        }
    }

    /// Has the manager check a request's exceptions between two stages, and acts on the result.
    #[inline]
    pub(super) fn check_at_step_end(&mut self, id: ActiveId) {
        if let Some(ticket) = self.report_between_tasks(id) {
            self.core.step_ended(self.now.into(), ticket);
            self.apply_notices();
        }
    }

    /// Reports the usage of a request that has no task running, and returns its ticket, if it is
    /// watched. A service times its exceptions by the reports at both ends of a wait for a lock.
    #[inline]
    pub(super) fn report_between_tasks(&mut self, id: ActiveId) -> Option<RequestId> {
        let ticket = self.ticket_if_watched(id)?;
        let used = self.active[id].running().used;
        self.report(id, used);
        Some(ticket)
    }

    #[inline]
    fn ticket_if_watched(&self, id: ActiveId) -> Option<RequestId> {
        self.active.get(id)?.ticket.filter(|&ticket| self.core.is_watched(ticket))
    }

    fn report(&mut self, id: ActiveId, used: Used) {
        let request = &mut self.active[id];
        let (Some(ticket), Some(run)) = (request.ticket, &request.run) else { return };
        let (busiest, amps) = run.skew.as_ref().map_or((0.0, 0), |it| (it.busiest, it.at_work));
        let usage = Usage {
            cpu: Nanos::round(used.cpu).into(),
            max_amp_cpu: Nanos::round(busiest).into(),
            amps,
            io_bytes: self.scenario.system.io_bytes(used.io),
            spool_bytes: run.spool.largest_step(used.spool).round() as u64,
            blocked: run.lock_wait_by(self.now).into(),
            is_blocked: run.blocked.is_some(),
        };
        self.core.report(self.now.into(), ticket, usage);
    }
}

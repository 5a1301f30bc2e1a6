//! Which running requests the fair order knows of.
//!
//! While nobody waits, a request that starts is only listed, which costs next to nothing. The first
//! request to wait has all that are listed charged to their flows.

use std::hash::Hash;
use std::time::Duration;

use super::DelayQueue;
use crate::fair::{Backlogs, FairOrder};

/// What a queue keeps under the fair order.
#[derive(Debug, Clone, Default)]
pub(super) struct Fair {
    pub(super) order: FairOrder,
    /// These only say who is shed, so they are kept only once some queue has been full.
    pub(super) backlogs: Option<Backlogs>,
    /// The entries whose requests may run without being charged. Each is here at most once.
    uncharged: Vec<u32>,
}

impl<K: Hash + Eq + Clone, P: Ord + Copy + Hash, T> DelayQueue<K, P, T> {
    /// Starts a request that has not waited.
    #[inline(always)]
    pub(super) fn start_at_once(&mut self, now: Duration, index: u32) {
        let is_listed = self.requests[index].is_listed;
        self.take_counters(now, index);
        if self.fair.is_some() && (self.waiting > 0 || !is_listed) {
            self.list(now, index);
        }
    }

    /// Sees to it that a running request is charged once anybody waits.
    #[inline(never)]
    pub(super) fn list(&mut self, now: Duration, index: u32) {
        if let Some(fair) = &mut self.fair
            && !std::mem::replace(&mut self.requests[index].is_listed, true)
        {
            fair.uncharged.push(index);
        }
        if self.waiting > 0 {
            self.charge_uncharged(now);
        }
    }

    pub(super) fn charge_uncharged(&mut self, now: Duration) {
        let Some(fair) = &mut self.fair else { return };
        for index in fair.uncharged.drain(..) {
            let request = &mut self.requests[index];
            request.is_listed = false;
            if request.generation != 0 && request.stay.is_none() && !request.is_charged {
                request.is_charged = true;
                fair.order.add_running(now, index, request.flow, &request.claims);
            }
        }
    }

    #[inline(never)]
    pub(super) fn stop_charging(&mut self, now: Duration, index: u32) {
        self.requests[index].is_charged = false;
        if let Some(fair) = &mut self.fair {
            fair.order.remove(now, index, &mut self.counters);
        }
    }
}

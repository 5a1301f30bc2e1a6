//! The delay queue's rules, written the slow and obvious way: one list that is always recounted.

use std::cmp::Reverse;
use std::time::Duration;

use ampgate_throttle::{Flow, Need, OverLimit, Policy, Reason, Refusal, Throttle, Wait};

#[derive(Debug, Clone)]
pub(crate) struct Request {
    pub(crate) id: usize,
    pub(crate) needs: Vec<Need<u8>>,
    pub(crate) priority: u8,
    pub(crate) running: bool,
    pub(crate) wait: Wait,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Scan {
    pub(crate) throttles: Vec<Throttle>,
    pub(crate) policy: Policy,
    /// In arrival order.
    pub(crate) requests: Vec<Request>,
}

/// Each priority is also a flow.
pub(crate) fn flow(priority: u8) -> Flow {
    Flow {
        id: priority.into(),
        weight: [1, 1, 2, 5][usize::from(priority)].try_into().unwrap(),
        group: 0,
    }
}

pub(crate) fn same_counter(a: &Need<u8>, b: &Need<u8>) -> bool {
    (a.throttle, a.key) == (b.throttle, b.key)
}

impl Request {
    fn need(&self, of: &Need<u8>) -> Option<&Need<u8>> {
        self.needs.iter().find(|need| same_counter(need, of))
    }
}

impl Scan {
    /// The weights that running, or else waiting, requests put on the counter of `need`.
    pub(crate) fn weights(&self, need: &Need<u8>, running: bool) -> Vec<u64> {
        let requests = self.requests.iter().filter(|r| r.running == running);
        requests.filter_map(|r| r.need(need)).map(|other| other.weight.into()).collect()
    }

    /// Returns a throttle's settings, or none at all if it only warns.
    fn enforced(&self, need: &Need<u8>) -> Throttle {
        let throttle = self.throttles[need.throttle];
        if throttle.over_limit == OverLimit::Warn { Throttle::default() } else { throttle }
    }

    pub(crate) fn has_room(&self, need: &Need<u8>, weight: u32) -> bool {
        let used: u64 = self.weights(need, true).iter().sum();
        self.enforced(need).limit.is_none_or(|limit| used + u64::from(weight) <= limit.into())
    }

    pub(crate) fn fits(&self, needs: &[Need<u8>]) -> bool {
        needs.iter().all(|need| self.has_room(need, need.weight))
    }

    fn too_heavy(&self, needs: &[Need<u8>]) -> Option<Refusal> {
        let is_over = |it: &&Need<u8>| self.enforced(it).max_weight.is_some_and(|n| it.weight > n);
        let need = needs.iter().find(is_over)?;
        Some(Refusal { throttle: Some(need.throttle), reason: Reason::TooHeavy })
    }

    /// Returns why an arrival whose `full` needs have no room is refused, or else who is shed.
    pub(crate) fn victims(
        &self,
        (needs, priority): (&[Need<u8>], u8),
        full: &[Need<u8>],
    ) -> Result<Vec<(usize, Refusal)>, Refusal> {
        self.too_heavy(needs).map_or(Ok(()), Err)?;
        if let Some(need) = full.iter().find(|it| self.enforced(it).over_limit == OverLimit::Reject)
        {
            return Err(Refusal { throttle: Some(need.throttle), reason: Reason::Full });
        }
        let mut victims: Vec<(usize, Refusal)> = Vec::new();
        let bounds = needs.iter().map(|need| (Some(need), self.enforced(need).max_queued));
        for (need, most) in bounds.chain([(None, self.policy.max_queued)]) {
            let waits_here =
                |r: &&Request| !r.running && need.is_none_or(|it| r.need(it).is_some());
            let queue: Vec<_> = self.requests.iter().filter(waits_here).collect();
            let has_made_room = queue.iter().any(|r| victims.iter().any(|it| it.0 == r.id));
            if has_made_room || most.is_none_or(|most| queue.len() < most as usize) {
                continue;
            }
            // Ten times the waiters for each unit of weight, and then the lighter weight.
            let load = |of: u8, more: u32| {
                let waiters = queue.iter().filter(|r| r.priority == of).count() as u32 + more;
                (10 * waiters / flow(of).weight, Reverse(flow(of).weight))
            };
            let throttle = need.map(|need| need.throttle);
            match queue.iter().max_by_key(|r| load(r.priority, 0)) {
                Some(latest)
                    if self.policy.is_fair && load(latest.priority, 0) > load(priority, 1) =>
                {
                    victims.push((latest.id, Refusal { throttle, reason: Reason::Shed }));
                }
                _ => return Err(Refusal { throttle, reason: Reason::MaxQueued }),
            }
        }
        Ok(victims)
    }

    pub(crate) fn waiters(&self) -> Vec<&Request> {
        let mut waiters: Vec<_> = self.requests.iter().filter(|r| !r.running).collect();
        waiters.sort_by_key(|r| Reverse(r.priority));
        waiters
    }

    /// Starts every waiter that fits, by priority and then by arrival.
    pub(crate) fn admit(&mut self) -> Vec<usize> {
        let mut started = Vec::new();
        for id in self.waiters().iter().map(|r| r.id).collect::<Vec<_>>() {
            let at = self.position(id).unwrap();
            if self.fits(&self.requests[at].needs) {
                self.requests[at].running = true;
                started.push(id);
            }
        }
        started
    }

    /// Whether a request weighs more than a whole limit that is not zero. It stands in no line.
    pub(crate) fn is_oversized(&self, request: &Request) -> bool {
        let is_over =
            |it: &Need<u8>| self.enforced(it).limit.is_some_and(|n| 0 < n && n < it.weight);
        request.needs.iter().any(is_over)
    }

    /// Lists the waiters that have no earlier one of their flow with the same counters.
    pub(crate) fn firsts_in_line(&self) -> Vec<&Request> {
        let mut firsts: Vec<&Request> = Vec::new();
        for waiter in self.requests.iter().filter(|r| !r.running && !self.is_oversized(r)) {
            let is_ahead = |first: &&Request| {
                (first.priority, first.needs.len()) == (waiter.priority, waiter.needs.len())
                    && first.needs.iter().all(|need| waiter.need(need).is_some())
            };
            if waiter.needs.is_empty() || !firsts.iter().any(is_ahead) {
                firsts.push(waiter);
            }
        }
        firsts
    }

    /// Whether the fair order may leave a counter's free slots idle while request `id` needs them.
    ///
    /// They must be kept for other waiters that are first in line, and that need other counters
    /// too or more than is free. If `is_strict`, none of those waits for a counter of its own flow.
    pub(crate) fn may_withhold(&self, id: usize, need: &Need<u8>, is_strict: bool) -> bool {
        let is_own = |need: &Need<u8>| self.throttles[need.throttle].is_per_flow;
        let is_ruled_out = |other: &Need<u8>| {
            let is_closed = self.enforced(other).limit == Some(0) && other.weight > 0;
            let is_full = !self.has_room(other, other.weight);
            is_closed || is_strict && is_own(other) && !is_own(need) && is_full
        };
        let mut others = self.firsts_in_line();
        others.retain(|r| r.id != id && !r.needs.iter().any(is_ruled_out));
        let weights = |several: bool| {
            let others = others.iter().filter(move |r| (r.needs.len() > 1) == several);
            others.filter_map(|r| r.need(need)).map(|need| need.weight)
        };
        let kept: u32 = weights(true).sum();
        !self.has_room(need, kept + weights(false).fold(need.weight.max(1), u32::max))
    }

    pub(crate) fn position(&self, id: usize) -> Option<usize> {
        self.requests.iter().position(|r| r.id == id)
    }

    /// How much longer a waiter may wait, and why.
    pub(crate) fn patience(&self, request: &Request) -> Option<(Duration, Refusal)> {
        if let Some(refusal) = self.too_heavy(&request.needs) {
            return Some((Duration::ZERO, refusal));
        }
        let limits = request.needs.iter().filter_map(|it| Some((self.enforced(it).max_wait?, it)));
        let (max_wait, need) = limits.min_by_key(|&(max_wait, _)| max_wait)?;
        let refusal = Refusal { throttle: Some(need.throttle), reason: Reason::MaxWait };
        Some((max_wait.saturating_sub(request.wait.total), refusal))
    }
}

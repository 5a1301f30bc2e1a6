//! How a request that does not fit enters the queue or is refused, and how a waiter leaves.

use std::cmp::Reverse;
use std::hash::Hash;
use std::time::Duration;

use smallvec::SmallVec;

use super::{DelayQueue, Request, Stay};
use crate::counters::Claim;
use crate::fair::Backlogs;
use crate::{Ended, LEASE_WAIT, OverLimit, Reason, Refusal, Throttle, Ticket, Wait};

/// The waiters to shed for an arrival, each with the throttle whose queue is full.
type Victims = SmallVec<[(Ticket, Option<usize>); 1]>;

/// A queue that holds only so many waiters.
#[derive(Clone, Copy)]
struct Bound {
    /// This is even for the waiters of a counter, and odd for those of a group of flows.
    queue: u32,
    throttle: Option<usize>,
    is_full: bool,
}

impl<K: Hash + Eq + Clone, P: Ord + Copy + Hash, T> DelayQueue<K, P, T> {
    /// Returns when the next waiter reaches its `max_wait`, or is too heavy for a new throttle.
    #[inline]
    pub fn next_deadline(&self) -> Option<Duration> {
        self.deadlines.first_key_value().map(|(&(deadline, _), _)| deadline)
    }

    /// Ends the waiter that reached its deadline first, if one has by `now`.
    pub fn expire_next(&mut self, now: Duration) -> Option<Ended<T>> {
        loop {
            let first = self.deadlines.first_entry().filter(|first| first.key().0 <= now)?;
            let ((_, ticket), refusal) = first.remove_entry();
            let claims = &self.requests[ticket.index].claims;
            if refusal.reason != Reason::Full || claims.iter().any(|it| self.lacks_lease(it)) {
                return Some((ticket, refusal, self.finish(now, ticket)?));
            }
            // The lease has come, and the request waits for something else.
            self.requests[ticket.index].awaits_lease = false;
            self.renew_deadline(now, ticket.index);
        }
    }

    /// Takes the next waiter that was ended to give an arrival its place in a full queue. Under the
    /// fair order, call this until it returns `None` whenever a request has been delayed.
    pub fn next_shed(&mut self) -> Option<Ended<T>> {
        self.shed.pop_front()
    }

    /// Queues an arrival that does not fit, or else forgets it.
    #[inline(never)]
    pub(super) fn delay(
        &mut self,
        now: Duration,
        index: u32,
        priority: P,
        timed: Option<u32>,
    ) -> Result<(), Refusal> {
        let lacks_backlogs = self.fair.as_ref().is_some_and(|fair| fair.backlogs.is_none());
        if lacks_backlogs && self.bounds(index).any(|bound| bound.is_full) {
            self.begin_backlogs();
        }
        let victims = self.victims(index).inspect_err(|&why| self.turn_away(index, why))?;
        if self.counters.has_leases {
            let claims = &self.requests[index].claims;
            self.wants_lease |= claims.iter().any(|claim| self.awaits_slots(claim));
            self.requests[index].awaits_lease = claims.iter().any(|it| self.lacks_lease(it));
        }
        self.enqueue(now, index, priority, timed);
        for (ticket, throttle) in victims {
            let finished = self.finish(now, ticket).expect("the victim waits");
            self.shed.push_back((ticket, Refusal { throttle, reason: Reason::Shed }, finished));
        }
        // No waiter fits, but the search parks the new branch, which keeps `may_admit` false.
        self.first_fit();
        Ok(())
    }

    /// Forgets an arrival that is refused. It counts as demand, unless no lease could ever hold it.
    fn turn_away(&mut self, index: u32, refusal: Refusal) {
        if refusal.reason != Reason::TooHeavy {
            self.note_refusal(index);
        }
        self.discard(index);
    }

    /// Counts a request that goes without its slots in the demand for its leased counters.
    pub(super) fn note_refusal(&mut self, index: u32) {
        for claim in &self.requests[index].claims {
            self.counters.make_urgent(claim.counter).add_refusal(claim.weight);
        }
    }

    /// Returns why an arrival that does not fit may not wait either, or else who is shed for it.
    fn victims(&self, index: u32) -> Result<Victims, Refusal> {
        let Request { claims, flow, .. } = &self.requests[index];
        self.too_heavy(claims).map_or(Ok(()), Err)?;
        for claim in claims {
            let counter = &self.counters[claim.counter];
            let throttle = counter.throttle();
            if self.counters.throttles[throttle].over_limit == OverLimit::Reject
                && !counter.has_room(claim.weight)
                && !(counter.lease().is_some() && counter.expects_room(claim.weight))
            {
                return Err(Refusal { throttle: Some(throttle), reason: Reason::Full });
            }
        }
        let mut victims = Victims::new();
        if self.awaits_only_slots(claims) {
            return Ok(victims);
        }
        for Bound { queue, throttle, .. } in self.bounds(index).filter(|bound| bound.is_full) {
            let makes_room =
                |&(victim, _): &(Ticket, _)| self.bounds(victim.index).any(|it| it.queue == queue);
            if !victims.iter().any(makes_room) {
                let victim = self.backlogs().and_then(|it| it.victim(queue, *flow));
                let victim = victim.ok_or(Refusal { throttle, reason: Reason::MaxQueued })?;
                victims.push((self.ticket(victim), throttle));
            }
        }
        Ok(victims)
    }

    fn backlogs(&self) -> Option<&Backlogs> {
        self.fair.as_ref()?.backlogs.as_ref()
    }

    /// Enters every waiter in the backlogs, which are kept from now on.
    #[cold]
    fn begin_backlogs(&mut self) {
        if let Some(fair) = &mut self.fair {
            fair.backlogs = Some(Backlogs::default());
        }
        for ticket in self.waiters() {
            self.add_to_backlogs(ticket.index);
        }
    }

    #[inline(never)]
    fn add_to_backlogs(&mut self, index: u32) {
        let queues: SmallVec<[u32; 4]> = self.bounds(index).map(|bound| bound.queue).collect();
        let Request { flow, place, .. } = self.requests[index];
        if let Some(backlogs) = self.fair.as_mut().and_then(|fair| fair.backlogs.as_mut()) {
            queues.into_iter().for_each(|queue| backlogs.add(queue, flow, (index, place)));
        }
    }

    /// Lists the bounded queues that a request stands in while it waits, the whole queue last.
    fn bounds(&self, index: u32) -> impl Iterator<Item = Bound> {
        let Request { claims, flow, .. } = &self.requests[index];
        let of_throttles = self.with_maximums(claims).filter_map(|claim| {
            let counter = &self.counters[claim.counter];
            let most = self.counters.throttles[counter.throttle()].max_queued?;
            let most = u64::from(most) + counter.expected_places(claim.weight);
            let is_full = u64::from(counter.waiting) >= most && !counter.only_warns();
            Some(Bound { queue: 2 * claim.counter, throttle: Some(counter.throttle()), is_full })
        });
        of_throttles.chain(self.max_queued.map(|most| Bound {
            queue: 2 * flow.group + 1,
            throttle: None,
            is_full: self.waiting_by_group.get(flow.group).copied().unwrap_or(0) >= most,
        }))
    }

    /// Lists the claims to search for a throttle's maximums, which is none if no throttle has any.
    #[inline]
    fn with_maximums<'c>(&self, claims: &'c [Claim]) -> impl Iterator<Item = &'c Claim> {
        if self.counters.has_maximums { claims.iter() } else { [].iter() }
    }

    /// Returns the refusal of a request that one of its counters will never admit.
    #[inline]
    fn too_heavy(&self, claims: &[Claim]) -> Option<Refusal> {
        self.with_maximums(claims).find_map(|claim| {
            let counter = &self.counters[claim.counter];
            let throttle = counter.throttle();
            let most = self.counters.throttles[throttle].max_weight?;
            (claim.weight > most && !counter.only_warns())
                .then_some(Refusal { throttle: Some(throttle), reason: Reason::TooHeavy })
        })
    }

    pub(super) fn enqueue(&mut self, now: Duration, index: u32, priority: P, timed: Option<u32>) {
        for claim in &self.requests[index].claims {
            self.counters.make_urgent(claim.counter).add_waiter(claim.weight, index);
        }
        let deadline = self.set_deadline(now, index);
        let timed = timed.map(|counter| (counter, self.counters[counter].start_timing(now)));
        let request = &mut self.requests[index];
        request.stay = Some(Stay { priority, since: now, timed, deadline });
        self.waiting += 1;
        if self.max_queued.is_some() {
            *self.waiting_by_group.reach(request.flow.group) += 1;
        }

        if self.fair.is_some() {
            self.enqueue_fairly(now, index);
        }
        let Request { claims, place, is_charged, .. } = &self.requests[index];
        if !is_charged {
            self.tree.insert(index, claims, (Reverse(priority), *place), &self.counters);
        }
    }

    /// Whether the fair order gives turns to a waiter with these claims. One that has been left
    /// with none needs no turn. One that is over a whole limit could not use a turn, and its flow
    /// would wait behind it. Under a limit of zero, all wait anyway.
    pub(super) fn takes_turns(&self, claims: &[Claim]) -> bool {
        let is_over =
            |it: &Claim| (1..u64::from(it.weight)).contains(&self.counters[it.counter].capacity());
        !claims.is_empty() && !claims.iter().any(is_over)
    }

    fn enqueue_fairly(&mut self, now: Duration, index: u32) {
        self.charge_uncharged(now);
        if self.backlogs().is_some() {
            self.add_to_backlogs(index);
        }
        let takes_turns = self.takes_turns(&self.requests[index].claims);
        let Some(fair) = &mut self.fair else { return };
        let request = &mut self.requests[index];
        let (flow, waiter) = (request.flow, (index, request.place));
        fair.order.begin_periods(now, &request.claims, &self.counters);
        request.is_charged = takes_turns;
        if request.is_charged {
            fair.order.add_waiter(now, waiter, flow, &request.claims, &mut self.counters);
        }
    }

    /// Enters the deadline of a request that waits or is about to, and returns it.
    fn set_deadline(&mut self, now: Duration, index: u32) -> Option<Duration> {
        let request @ Request { claims, awaits_lease, .. } = &self.requests[index];
        let (deadline, refusal) = self.too_heavy(claims).map(|it| (now, it)).or_else(|| {
            let max_waits = self.with_maximums(claims).filter_map(|claim| {
                let throttle = self.counters[claim.counter].throttle();
                let Throttle { max_wait, over_limit, .. } = self.counters.throttles[throttle];
                Some((
                    max_wait.filter(|_| over_limit != OverLimit::Warn)?,
                    throttle,
                    Reason::MaxWait,
                ))
            });
            let lacking = awaits_lease.then(|| claims.iter().find(|it| self.lacks_lease(it)));
            let for_lease = (lacking.flatten())
                .map(|claim| (LEASE_WAIT, self.counters[claim.counter].throttle(), Reason::Full));
            let (max_wait, throttle, reason) = max_waits.chain(for_lease).min_by_key(|it| it.0)?;
            let refusal = Refusal { throttle: Some(throttle), reason };
            Some((
                now.saturating_add(max_wait.saturating_sub(self.waited(now, request).total)),
                refusal,
            ))
        })?;
        self.deadlines.insert((deadline, self.ticket(index)), refusal);
        Some(deadline)
    }

    /// Gives a waiter whose deadline has been removed a new one.
    pub(super) fn renew_deadline(&mut self, now: Duration, index: u32) {
        let deadline = self.set_deadline(now, index);
        self.requests[index].stay.as_mut().expect("it waits").deadline = deadline;
    }

    /// Finds the first waiter that takes no turns and fits.
    #[inline]
    fn first_fit(&mut self) -> Option<u32> {
        if self.tree.may_fit() { self.tree.first_fit(&mut self.counters) } else { None }
    }

    /// Starts the next waiter in the queue's order that can start.
    pub(super) fn start_next(&mut self, now: Duration) -> Option<Ticket> {
        let index = self
            .first_fit()
            .or_else(|| self.fair.as_mut()?.order.next_to_start(now, &mut self.counters))?;
        self.start_waiter(now, index);
        Some(self.ticket(index))
    }

    pub(super) fn start_waiter(&mut self, now: Duration, index: u32) {
        self.take_counters(now, index);
        match &mut self.fair {
            Some(fair) if self.requests[index].is_charged => {
                fair.order.start(now, index, &mut self.counters);
            }
            _ => self.tree.remove(index, &mut self.counters),
        }
        self.end_stay(now, index);
    }

    /// Takes a waiter out of the queue. Its counters remain, idle or not, for the caller to drop.
    pub(super) fn dequeue(&mut self, now: Duration, index: u32) {
        match self.requests[index].is_charged {
            true => self.stop_charging(now, index),
            false => self.tree.remove(index, &mut self.counters),
        }
        self.end_stay(now, index);
    }

    #[inline(always)]
    fn end_stay(&mut self, now: Duration, index: u32) {
        let ticket = self.ticket(index);
        let waited = self.waited(now, &self.requests[index]);
        let request = &mut self.requests[index];
        request.waited = waited;
        if let Some(deadline) = request.stay.take().and_then(|stay| stay.deadline) {
            self.deadlines.remove(&(deadline, ticket));
        }
        for claim in &request.claims {
            self.counters[claim.counter].remove_waiter(claim.weight, index);
        }
        if let Some(backlogs) = self.fair.as_mut().and_then(|fair| fair.backlogs.as_mut()) {
            backlogs.remove(index);
        }
        self.waiting -= 1;
        if self.max_queued.is_some() {
            self.waiting_by_group[request.flow.group] -= 1;
        }
    }

    pub(super) fn waited(&self, now: Duration, request: &Request<P, T>) -> Wait {
        let Some(stay) = &request.stay else { return request.waited };
        let timed = stay.timed.map_or(Duration::ZERO, |(counter, at_entry)| {
            self.counters[counter].full_clock(now).saturating_sub(at_entry)
        });
        Wait {
            total: request.waited.total + now.saturating_sub(stay.since),
            timed: request.waited.timed + timed,
        }
    }
}

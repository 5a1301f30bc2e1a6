//! The operations that change or pass limits. Those that can put a counter past its limit return
//! copies of such counters.
//!
//! None of them ends running work. A counter over its limit admits nothing until it has room.

use std::hash::Hash;
use std::time::Duration;

use super::{DelayQueue, Request};
use crate::counters::{Claim, Counter, CounterIds, Counters};
use crate::{Flow, Need, OverLimit, Policy, Precedence, Throttle, Ticket};

impl<K: Hash + Eq + Clone, P: Ord + Copy + Hash, T> DelayQueue<K, P, T> {
    /// Starts an arrival whether or not it fits. It is counted like any other.
    pub fn submit_forced(
        &mut self,
        now: Duration,
        needs: &[Need<K>],
        flow: Flow,
        payload: T,
    ) -> (Ticket, Vec<Counter<K>>) {
        let (ticket, _) = self.arrive(now, needs, flow, payload);
        self.start_at_once(now, ticket.index);
        (ticket, self.excesses(ticket.index, &[]))
    }

    /// Starts a waiter whether or not it fits. Returns `None` if the request is not waiting.
    pub fn force(&mut self, now: Duration, ticket: Ticket) -> Option<Vec<Counter<K>>> {
        self.request(ticket)?.stay?;
        self.start_waiter(now, ticket.index);
        self.list(now, ticket.index);
        Some(self.excesses(ticket.index, &[]))
    }

    /// Gives a request other needs.
    ///
    /// A running request frees the counters that it no longer needs and takes the new ones, full or
    /// not. A waiter takes the new precedence, and keeps its order of arrival and its waiting time.
    pub fn reassign(
        &mut self,
        now: Duration,
        ticket: Ticket,
        needs: &[Need<K>],
        precedence: impl Into<Precedence<P>>,
    ) -> Vec<Counter<K>> {
        let Precedence { priority, flow } = precedence.into();
        let Some(started) = self.leave(now, ticket) else { return Vec::new() };
        let request = &mut self.requests[ticket.index];
        let old = std::mem::take(&mut request.claims);
        request.flow = flow;
        let timed = self.counters.resolve(needs, &mut request.claims);
        match started {
            true => self.start_at_once(now, ticket.index),
            false => self.enqueue(now, ticket.index, priority, timed),
        }
        for claim in &old {
            self.counters.drop_if_idle(claim.counter);
        }
        if started { self.excesses(ticket.index, &old) } else { Vec::new() }
    }

    /// Changes the limit of a throttle's counters. Excesses are reported only if the limit fell.
    pub fn set_limit(
        &mut self,
        now: Duration,
        throttle: usize,
        limit: Option<u32>,
    ) -> Vec<Counter<K>> {
        let old = self.counters.throttles[throttle];
        self.change_limits(now, [(throttle, Throttle { limit, ..old })])
    }

    /// Changes what a full throttle does. One that only warns delays and refuses no waiter either.
    pub fn set_over_limit(&mut self, now: Duration, throttle: usize, over_limit: OverLimit) {
        let old = self.counters.throttles[throttle];
        if old.over_limit != over_limit {
            self.change_limits(now, [(throttle, Throttle { over_limit, ..old })]);
        }
    }

    /// Gives the throttles with these indexes a new `limit`, `over_limit` and `max_weight`, in one
    /// pass over the counters. Excesses are reported only for limits that fell, by throttle.
    pub fn change_limits(
        &mut self,
        now: Duration,
        changes: impl IntoIterator<Item = (usize, Throttle)>,
    ) -> Vec<Counter<K>> {
        let (mut changed, mut lowered) = (Vec::new(), Vec::new());
        let (mut affects_turns, mut affects_deadlines) = (false, false);
        for (throttle, Throttle { limit, over_limit, max_weight, .. }) in changes {
            let rule = &mut self.counters.throttles[throttle];
            let old = std::mem::replace(rule, Throttle { limit, over_limit, max_weight, ..*rule });
            let refuses_otherwise = old.max_weight != max_weight
                || (old.over_limit == OverLimit::Warn) != (over_limit == OverLimit::Warn);
            if refuses_otherwise || old.limit != limit {
                changed.push(throttle);
                affects_turns |= old.limit.max(limit) > Some(0);
                affects_deadlines |= refuses_otherwise;
                self.counters.has_maximums |= max_weight.is_some();
            }
            if limit.is_some_and(|new| old.limit.is_none_or(|old| new < old)) {
                lowered.push(throttle);
            }
        }
        changed.sort_unstable();
        lowered.sort_unstable();
        let own = self.follow_throttles(now, &changed);
        if affects_turns {
            self.review_turns(now, &own);
        }
        if affects_deadlines {
            self.renew_deadlines(now, &own);
        }
        let fell = |counter: &&Counter<K>| lowered.binary_search(&counter.throttle()).is_ok();
        let mut excesses = over_limit(own.iter().map(|&id| &self.counters[id]).filter(fell));
        excesses.sort_by_key(Counter::throttle);
        excesses
    }

    /// Puts one throttle's new limit into effect, and leaves each waiter's turn and deadline alone.
    fn change(&mut self, now: Duration, throttle: usize, rule: Throttle) {
        self.counters.throttles[throttle] = rule;
        self.follow_throttles(now, &[throttle]);
    }

    /// Has the counters of some throttles, which must be sorted, take up their limits. Lists them.
    fn follow_throttles(&mut self, now: Duration, throttles: &[usize]) -> CounterIds {
        let own = self.counters.of_throttles(throttles);
        for &id in &own {
            let rule = self.counters.throttles[self.counters[id].throttle()];
            self.counters.make_urgent(id).follow(&rule);
        }
        self.take_up_capacities(now, &own);
        own
    }

    /// Lets arrivals and waiters see the new capacities of some counters, in ascending order.
    pub(super) fn take_up_capacities(&mut self, now: Duration, changed: &[u32]) {
        for &id in changed {
            self.counters[id].withhold(now, 0);
            self.tree.reopen(id, &mut self.counters);
        }
        if let Some(fair) = &mut self.fair {
            fair.order.limits_changed(now, changed, &mut self.counters);
        }
    }

    /// Queues again each waiter that the `changed` counters now let take turns, or no longer do.
    /// That can only be one that weighs more than 1.
    pub(super) fn review_turns(&mut self, now: Duration, changed: &[u32]) {
        if self.fair.is_none() || changed.iter().all(|&id| self.counters[id].uneven_waiting == 0) {
            return;
        }
        for Ticket { index, .. } in self.waiters() {
            let Request { ref claims, is_charged, stay, .. } = self.requests[index];
            if let Some(stay) = stay.filter(|_| is_charged != self.takes_turns(claims)) {
                self.dequeue(now, index);
                self.enqueue(now, index, stay.priority, stay.timed.map(|(counter, _)| counter));
            }
        }
    }

    /// Works out every waiter's deadline again, if any waiter needs one of the `changed` counters.
    fn renew_deadlines(&mut self, now: Duration, changed: &[u32]) {
        if changed.iter().all(|&id| self.counters[id].waiting == 0) {
            return;
        }
        self.deadlines.clear();
        for ticket in self.waiters() {
            self.renew_deadline(now, ticket.index);
        }
    }

    /// Lists, in queue order, the first `most` waiters that would start together if the `lifted`
    /// throttles had no limit. This leaves the queue as it was. Under the fair order it works on a
    /// copy, and otherwise it looks at no other waiter.
    pub fn first_past(&mut self, now: Duration, lifted: &[usize], most: usize) -> Vec<Ticket> {
        if self.fair.is_some() {
            let mut copy = self.without_payloads();
            lifted.iter().for_each(|&throttle| _ = copy.set_limit(now, throttle, None));
            return std::iter::from_fn(|| copy.start_next(now)).take(most).collect();
        }
        let rules: Vec<_> = lifted.iter().map(|&it| (it, self.counters.throttles[it])).collect();
        for &(throttle, rule) in &rules {
            self.change(now, throttle, Throttle { limit: None, ..rule });
        }
        let mut started = Vec::new();
        while started.len() < most
            && let Some(index) = self.tree.first_fit(&mut self.counters)
        {
            started.push((self.ticket(index), self.requests[index].stay.expect("it waits")));
            self.start_waiter(now, index);
        }
        for (throttle, rule) in rules {
            self.change(now, throttle, rule);
        }
        // In this order each goes back to the front of its line.
        for &(ticket, stay) in started.iter().rev() {
            self.leave(now, ticket);
            self.enqueue(now, ticket.index, stay.priority, stay.timed.map(|(counter, _)| counter));
        }
        started.into_iter().map(|(ticket, _)| ticket).collect()
    }

    fn without_payloads(&self) -> DelayQueue<K, P> {
        let requests = self.requests.map(|it| Request {
            generation: it.generation,
            place: it.place,
            payload: None,
            claims: it.claims.clone(),
            flow: it.flow,
            is_charged: it.is_charged,
            is_listed: it.is_listed,
            awaits_lease: it.awaits_lease,
            waited: it.waited,
            stay: it.stay,
        });
        let (counters, tree, fair) = (self.counters.clone(), self.tree.clone(), self.fair.clone());
        DelayQueue { counters, tree, fair, requests, waiting: self.waiting, ..DelayQueue::new([]) }
    }

    /// Replaces all throttles and the policy, and counts every request again.
    ///
    /// `classify` is called for each request, in arrival order. It adds the request's needs under
    /// the new throttles to an empty list, and returns its precedence. Tickets stay valid. Waiters
    /// keep their order of arrival and their waiting time, which counts towards any new `max_wait`.
    /// None is shed, even if a bound is now lower.
    pub fn replace_throttles<R: Into<Precedence<P>>>(
        &mut self,
        now: Duration,
        throttles: impl IntoIterator<Item = Throttle>,
        policy: Policy,
        mut classify: impl FnMut(Ticket, &mut T, &mut Vec<Need<K>>) -> R,
    ) -> Vec<Counter<K>> {
        let mut tickets: Vec<_> =
            self.requests().map(|(ticket, _)| (ticket, self.is_waiting(ticket))).collect();
        tickets.sort_unstable_by_key(|(ticket, _)| self.requests[ticket.index].place);
        for &(ticket, _) in tickets.iter().filter(|(_, is_waiting)| *is_waiting) {
            self.dequeue(now, ticket.index);
        }
        self.counters = Counters::new(throttles.into_iter().collect());
        (self.fair, self.max_queued) = (policy.is_fair.then(Box::default), policy.max_queued);
        for request in self.requests.entries_mut() {
            (request.is_charged, request.is_listed) = (false, false);
        }

        let (mut needs, mut waiters) = (Vec::new(), Vec::new());
        for (ticket, is_waiting) in tickets {
            let request = &mut self.requests[ticket.index];
            let payload = request.payload.as_mut().expect("a live request has its payload");
            needs.clear();
            let Precedence { priority, flow } = classify(ticket, payload, &mut needs).into();
            request.flow = flow;
            let timed = self.counters.resolve(&needs, &mut request.claims);
            match is_waiting {
                true => waiters.push((ticket.index, priority, timed)),
                false => self.start_at_once(now, ticket.index),
            }
        }
        for (index, priority, timed) in waiters {
            self.enqueue(now, index, priority, timed);
        }
        over_limit(self.counters())
    }

    /// Lists the counters that are over their limit and in which a request holds more than before.
    fn excesses(&self, index: u32, old: &[Claim]) -> Vec<Counter<K>> {
        let held = |counter| old.iter().find(|c| c.counter == counter).map_or(0, |c| c.weight);
        let grown = self.requests[index].claims.iter().filter(|new| new.weight > held(new.counter));
        over_limit(grown.map(|claim| &self.counters[claim.counter]))
    }
}

fn over_limit<'a, K: Clone + 'a>(all: impl Iterator<Item = &'a Counter<K>>) -> Vec<Counter<K>> {
    all.filter(|counter| counter.is_over_limit() && !counter.only_warns()).cloned().collect()
}

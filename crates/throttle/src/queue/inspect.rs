//! Questions about counters and requests. None of them changes a decision.

use std::cmp::Reverse;
use std::hash::Hash;
use std::time::Duration;

use super::DelayQueue;
use crate::{Counter, Throttle, Ticket, Wait};

impl<K: Hash + Eq + Clone, P: Ord + Copy + Hash, T> DelayQueue<K, P, T> {
    /// Returns the throttles, with their present limits.
    pub fn throttles(&self) -> &[Throttle] {
        &self.counters.throttles
    }

    /// Lists every throttle's shared counter, in order, and then the keyed counters in use.
    pub fn counters(&self) -> impl Iterator<Item = &Counter<K>> {
        self.counters.iter().map(|(_, counter)| counter)
    }

    /// Returns how many requests run.
    pub fn running(&self) -> usize {
        self.requests.len() - self.waiting
    }

    /// Returns how many requests wait.
    #[inline]
    pub fn waiting(&self) -> usize {
        self.waiting
    }

    /// Lists every request that runs or waits, in no particular order.
    pub fn requests(&self) -> impl Iterator<Item = (Ticket, &T)> {
        let slots = self.requests.slots();
        slots.filter_map(|(slot, request)| Some((self.ticket(slot), request.payload.as_ref()?)))
    }

    /// Lists the waiters, in queue order. This sorts them all.
    pub fn waiters(&self) -> Vec<Ticket> {
        let slots = self.requests.slots();
        let mut ranked: Vec<_> = slots
            .filter_map(|(slot, request)| {
                Some((Reverse(request.stay?.priority), self.ticket(slot)))
            })
            .collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(_, ticket)| ticket).collect()
    }

    /// Returns the caller's value for a request.
    #[inline]
    pub fn get(&self, ticket: Ticket) -> Option<&T> {
        self.request(ticket)?.payload.as_ref()
    }

    /// Returns the caller's value for a request as a mutable reference.
    #[inline]
    pub fn get_mut(&mut self, ticket: Ticket) -> Option<&mut T> {
        self.request(ticket)?;
        self.requests[ticket.slot].payload.as_mut()
    }

    /// Whether the request is in the queue.
    pub fn is_waiting(&self, ticket: Ticket) -> bool {
        self.request(ticket).is_some_and(|request| request.stay.is_some())
    }

    /// Returns how long the request has waited by `now`, or how long it waited before it started.
    pub fn wait(&self, now: Duration, ticket: Ticket) -> Option<Wait> {
        self.request(ticket).map(|request| self.waited(now, request))
    }

    /// Lists a request's counters with their weights, in the order of its needs.
    ///
    /// A waiter is delayed by those that [have no room](Counter::has_room) for that weight.
    pub fn claims(&self, ticket: Ticket) -> impl Iterator<Item = (&Counter<K>, u32)> {
        let claims = self.request(ticket).into_iter().flat_map(|request| &request.claims);
        claims.map(|claim| (&self.counters[claim.counter], claim.weight))
    }
}

//! The delay queue: a request's ordinary life from arrival to end, and questions about it.

mod changes;
mod charging;
mod leases;
mod waiting;

use std::cmp::Reverse;
use std::collections::{BTreeMap, VecDeque};
use std::hash::Hash;
use std::time::Duration;

use charging::Fair;

use crate::counters::{Claims, Counter, Counters};
use crate::slab::{Slab, Table};
use crate::wait_tree::WaitTree;
use crate::{
    Admission, Ended, Finished, Flow, Need, Policy, Precedence, Refusal, Throttle, Ticket, Wait,
};

/// The counters of a set of throttles, and the one queue of requests that wait for them.
///
/// `K` is the key that tells a throttle's counters apart. `P` is a priority: the greatest goes
/// first and equals go in arrival order, so `()` orders by time alone. `T` is the caller's own
/// value for a request.
///
/// No operation that makes room starts a waiter by itself, so that the caller can apply all that
/// happens in one instant first. Afterwards, call [`admit_next`](Self::admit_next) until it
/// returns `None`. Ending a request and admitting the next does not scan the queue. Unless the
/// order is fair, it does not allocate either.
///
/// Time counts from any fixed start and must not go back. An ended request's ticket is ignored.
///
/// # Panics
/// A method panics if a [`Need`] or an argument has an index that belongs to no throttle.
#[derive(Debug, Clone)]
pub struct DelayQueue<K, P = (), T = ()> {
    counters: Counters<K>,
    /// The waiters that take no turns, which are all unless the order is fair.
    tree: WaitTree<P>,
    fair: Option<Box<Fair>>,
    max_queued: Option<u32>,
    requests: Slab<Request<P, T>>,
    /// When each waiter will be refused, and why.
    deadlines: BTreeMap<(Duration, Ticket), Refusal>,
    /// Waiters that were shed, and that `next_shed` has yet to report.
    shed: VecDeque<Ended<T>>,
    /// Waiters that were started ahead of an arrival, and that `admit_next` has yet to report.
    unreported: VecDeque<Ticket>,
    arrivals: u64,
    waiting: usize,
    /// How many requests of each group wait. This is kept only if the policy has a bound.
    waiting_by_group: Table<u32>,
    wants_lease: bool,
}

#[derive(Debug, Clone)]
struct Request<P, T> {
    /// The generation is zero in a freed entry.
    generation: u64,
    /// The number of its latest arrival, which orders it among waiters of its priority.
    place: u64,
    payload: Option<T>,
    claims: Claims,
    flow: Flow,
    /// Whether the fair order knows of the request.
    is_charged: bool,
    /// Whether the entry is listed as uncharged. This outlives the request.
    is_listed: bool,
    /// Whether a throttle that rejects has let it wait for a lease. This counts only for a waiter.
    awaits_lease: bool,
    /// The request's wait before its present stay in the queue.
    waited: Wait,
    stay: Option<Stay<P>>,
}

/// A waiter's time under one set of counters. Queueing it under other counters begins a new stay.
#[derive(Debug, Clone, Copy)]
struct Stay<P> {
    priority: P,
    since: Duration,
    /// The timed counter, and what its full clock read at `since`.
    timed: Option<(u32, Duration)>,
    deadline: Option<Duration>,
}

impl<K: Hash + Eq + Clone, P: Ord + Copy + Hash, T> DelayQueue<K, P, T> {
    /// Creates an empty queue for these throttles.
    pub fn new(throttles: impl IntoIterator<Item = Throttle>) -> Self {
        Self::with_policy(throttles, Policy::default())
    }

    /// Creates an empty queue that may be fair or bounded.
    ///
    /// ```
    /// use std::time::Duration;
    /// use ampgate_throttle::{DelayQueue, Flow, Need, Policy, Precedence, Throttle};
    ///
    /// let policy = Policy { is_fair: true, max_queued: Some(100) };
    /// let mut queue = DelayQueue::<(), (), _>::with_policy([Throttle::delaying(1)], policy);
    /// let tenant = |id| Precedence { priority: (), flow: Flow { id, ..Flow::default() } };
    /// let at = Duration::from_secs;
    ///
    /// let flood = [0; 50].map(|_| queue.submit(at(0), &[Need::shared(0)], tenant(1), "flood"));
    /// queue.submit(at(1), &[Need::shared(0)], tenant(2), "quiet");
    ///
    /// queue.finish(at(2), flood[0].ticket().unwrap());
    /// let next = queue.admit_next(at(2)).unwrap();
    /// assert_eq!(queue.get(next), Some(&"quiet"));
    /// ```
    pub fn with_policy(throttles: impl IntoIterator<Item = Throttle>, policy: Policy) -> Self {
        Self {
            counters: Counters::new(throttles.into_iter().collect()),
            tree: WaitTree::new(),
            fair: policy.is_fair.then(Box::default),
            max_queued: policy.max_queued,
            requests: Slab::default(),
            shed: VecDeque::new(),
            deadlines: BTreeMap::new(),
            unreported: VecDeque::new(),
            arrivals: 0,
            waiting: 0,
            waiting_by_group: Table::default(),
            wants_lease: false,
        }
    }

    /// Starts, delays or rejects an arrival. A full throttle that rejects beats one that delays.
    ///
    /// An arrival never overtakes a waiter that fits. If the caller has made room but has not
    /// admitted the waiters, they start here, and [`admit_next`](Self::admit_next) reports them.
    #[inline(always)]
    pub fn submit(
        &mut self,
        now: Duration,
        needs: &[Need<K>],
        precedence: impl Into<Precedence<P>>,
        payload: T,
    ) -> Admission {
        let Precedence { priority, flow } = precedence.into();
        let (ticket, timed) = self.arrive(now, needs, flow, payload);
        self.decide(now, ticket, priority, timed)
    }

    /// Makes a running or waiting request arrive again under its ticket, as when it passes from one
    /// stage of admission to the next. It gives up its counters, its place and its waiting time.
    ///
    /// Unlike [`submit`](Self::submit), this starts no waiter, so admit those that fit first.
    /// Returns `None` if the request has ended.
    pub fn resubmit(
        &mut self,
        now: Duration,
        ticket: Ticket,
        needs: &[Need<K>],
        precedence: impl Into<Precedence<P>>,
    ) -> Option<Admission> {
        let Precedence { priority, flow } = precedence.into();
        self.leave(now, ticket)?;
        self.arrivals += 1;
        let request = &mut self.requests[ticket.index];
        for claim in &request.claims {
            self.counters.drop_if_idle(claim.counter);
        }
        request.flow = flow;
        request.place = self.arrivals;
        request.waited = Wait::default();
        let timed = self.counters.resolve(needs, &mut request.claims);
        Some(self.decide(now, ticket, priority, timed))
    }

    /// Ends a request: a running one frees its counters, and a waiter leaves the queue.
    #[inline(always)]
    pub fn finish(&mut self, now: Duration, ticket: Ticket) -> Option<Finished<T>> {
        let started = self.leave(now, ticket)?;
        if !started {
            self.note_refusal(ticket.index);
        }
        let wait = self.requests[ticket.index].waited;
        self.discard(ticket.index).map(|payload| Finished { payload, wait, started })
    }

    /// Starts the first waiter that fits, if any does.
    #[inline]
    pub fn admit_next(&mut self, now: Duration) -> Option<Ticket> {
        while let Some(ticket) = self.unreported.pop_front() {
            if self.request(ticket).is_some() {
                return Some(ticket);
            }
        }
        if self.may_fit() { self.start_next(now) } else { None }
    }

    /// Returns false if [`admit_next`](Self::admit_next) is sure to return `None`.
    #[inline]
    pub fn may_admit(&self) -> bool {
        self.may_fit() || !self.unreported.is_empty()
    }

    /// Lists every throttle's common counter, in order, and then the keyed counters in use.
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
        let entries = self.requests.entries();
        entries.filter_map(|(index, request)| Some((self.ticket(index), request.payload.as_ref()?)))
    }

    /// Lists the waiters, by priority and then by arrival. This sorts them all.
    pub fn waiters(&self) -> Vec<Ticket> {
        let entries = self.requests.entries();
        let mut ranked: Vec<_> = entries
            .filter_map(|(index, request)| {
                Some((Reverse(request.stay?.priority), request.place, self.ticket(index)))
            })
            .collect();
        ranked.sort_unstable();
        ranked.into_iter().map(|(.., ticket)| ticket).collect()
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
        self.requests[ticket.index].payload.as_mut()
    }

    /// Returns the counter that a need names. One for a key exists only while it is in use.
    pub fn counter(&self, need: &Need<K>) -> Option<&Counter<K>> {
        self.counters.find(need)
    }

    /// Returns how much weight arrivals could still take of the counter that a need names.
    /// With no limit, that is nearly `u64::MAX`.
    #[inline]
    pub fn free_slots(&self, need: &Need<K>) -> u64 {
        match need.key {
            None => self.counters[need.throttle as u32].free_slots(),
            Some(_) => self.counters.free_keyed_slots(need),
        }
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
    pub fn claims(&self, ticket: Ticket) -> impl Iterator<Item = (&Counter<K>, u32)> {
        let claims = self.request(ticket).into_iter().flat_map(|request| &request.claims);
        claims.map(|claim| (&self.counters[claim.counter], claim.weight))
    }

    /// Lists the counters that keep a request waiting, in the order of its needs.
    pub fn holders(&self, ticket: Ticket) -> impl Iterator<Item = &Counter<K>> {
        let waiter = self.request(ticket).filter(|request| request.stay.is_some());
        let claims = waiter.into_iter().flat_map(|request| &request.claims);
        let fair = self.fair.as_deref().filter(|_| waiter.is_some_and(|it| it.is_charged));
        claims.filter_map(move |claim| {
            let counter = &self.counters[claim.counter];
            let is_kept = |fair: &Fair| fair.order.keeps(ticket.index, claim.counter);
            let holds = !counter.has_room(claim.weight) && !fair.is_some_and(is_kept);
            holds.then_some(counter)
        })
    }

    #[inline(always)]
    fn may_fit(&self) -> bool {
        self.waiting > 0
            && (self.tree.may_fit() || self.fair.as_ref().is_some_and(|fair| fair.order.may_fit()))
    }

    #[inline]
    fn request(&self, ticket: Ticket) -> Option<&Request<P, T>> {
        self.requests.get(ticket.index).filter(|request| request.generation == ticket.generation)
    }

    fn ticket(&self, index: u32) -> Ticket {
        Ticket { generation: self.requests[index].generation, index }
    }

    /// Records an arrival that neither runs nor waits yet. Also returns its timed counter.
    #[inline(always)]
    fn arrive(
        &mut self,
        now: Duration,
        needs: &[Need<K>],
        flow: Flow,
        payload: T,
    ) -> (Ticket, Option<u32>) {
        while self.may_fit()
            && let Some(ticket) = self.start_next(now)
        {
            self.unreported.push_back(ticket);
        }
        self.arrivals += 1;
        let index = self.requests.take(|| Request {
            generation: 0,
            place: 0,
            payload: None,
            claims: Claims::new(),
            flow,
            is_charged: false,
            is_listed: false,
            awaits_lease: false,
            waited: Wait::default(),
            stay: None,
        });
        let request = &mut self.requests[index];
        request.generation = self.arrivals;
        request.place = self.arrivals;
        request.payload = Some(payload);
        request.flow = flow;
        request.waited = Wait::default();
        let timed = self.counters.resolve(needs, &mut request.claims);
        (Ticket { generation: self.arrivals, index }, timed)
    }

    /// Starts, delays or rejects an arrival that has its claims.
    #[inline(always)]
    fn decide(
        &mut self,
        now: Duration,
        ticket: Ticket,
        priority: P,
        timed: Option<u32>,
    ) -> Admission {
        let claims = &self.requests[ticket.index].claims;
        match claims.iter().find(|claim| !self.counters[claim.counter].has_room(claim.weight)) {
            None => {
                self.start_at_once(now, ticket.index);
                Admission::Started(ticket)
            }
            Some(full) => {
                let throttle = self.counters[full.counter].throttle();
                match self.delay(now, ticket.index, priority, timed) {
                    Ok(()) => Admission::Delayed { ticket, throttle },
                    Err(refusal) => Admission::Rejected(refusal),
                }
            }
        }
    }

    /// Takes a request out of its counters or out of the queue. Returns whether it was running.
    #[inline(always)]
    fn leave(&mut self, now: Duration, ticket: Ticket) -> Option<bool> {
        let started = self.request(ticket)?.stay.is_none();
        if started {
            let request = &self.requests[ticket.index];
            for claim in &request.claims {
                self.counters[claim.counter].give_back(now, claim.weight);
                self.tree.reopen(claim.counter, &mut self.counters);
            }
            if request.is_charged {
                self.stop_charging(now, ticket.index);
            }
        } else {
            self.dequeue(now, ticket.index);
        }
        Some(started)
    }

    /// Forgets a request that neither runs nor waits.
    #[inline(always)]
    fn discard(&mut self, index: u32) -> Option<T> {
        self.requests.free(index);
        let request = &mut self.requests[index];
        for claim in &request.claims {
            self.counters.drop_if_idle(claim.counter);
        }
        request.generation = 0;
        request.payload.take()
    }

    #[inline(always)]
    fn take_counters(&mut self, now: Duration, index: u32) {
        for claim in &self.requests[index].claims {
            self.counters[claim.counter].take(now, claim.weight);
        }
    }
}

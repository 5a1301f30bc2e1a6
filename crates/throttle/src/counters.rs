//! The counters of all throttles: one common counter each, and one per key that is in use.

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use foldhash::HashMap;
use smallvec::SmallVec;

use crate::lease::Leased;
use crate::slab::{NONE, Slab};
use crate::{Demand, Lease, Need, OverLimit, Throttle, Which};

/// A weight on one counter.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Claim {
    pub(crate) counter: u32,
    pub(crate) weight: u32,
}

pub(crate) type Claims = SmallVec<[Claim; 4]>;
pub(crate) type CounterIds = SmallVec<[u32; 1]>;

/// How much of a throttle's limit is in use, for one key or for all.
#[derive(Debug, Clone)]
pub struct Counter<K> {
    throttle: u32,
    /// The counter's key, or `None` for the throttle's common counter.
    pub key: Option<K>,
    /// The weight that running requests hold.
    pub used: u64,
    /// What an arrival may raise `used` to: the capacity, less what is withheld for waiters.
    ceiling: u64,
    /// The most weight that it admits. It is `u64::MAX` for no limit, so the test has no branch.
    capacity: u64,
    /// The most that a start has raised `used` to, since the demand was last taken.
    started_to: u64,
    limit: Option<u32>,
    only_warns: bool,
    leased: Option<Box<Leased>>,
    /// How many requests hold a slot in the counter.
    pub running: u32,
    /// How many waiters need the counter, whether or not it is the one that delays them.
    pub waiting: u32,
    /// How many of them weigh more or less than 1.
    pub(crate) uneven_waiting: u32,
    /// Whether one of them has timed its wait for this counter, since there were none.
    is_timed: bool,
    /// The first of the wait tree's branches that are set aside until this counter has room.
    pub(crate) parked: u32,
    /// How long the counter was full up to `clocked_at`. This is kept only while it is timed.
    full_for: Duration,
    clocked_at: Duration,
}

impl<K> Counter<K> {
    fn new(throttle: u32, key: Option<K>, rule: &Throttle) -> Self {
        let mut counter = Self {
            throttle,
            key,
            used: 0,
            ceiling: 0,
            capacity: 0,
            started_to: 0,
            leased: rule.is_leased.then(|| Leased::new().into()),
            limit: rule.limit,
            only_warns: rule.over_limit == OverLimit::Warn,
            running: 0,
            waiting: 0,
            uneven_waiting: 0,
            is_timed: false,
            parked: NONE,
            full_for: Duration::ZERO,
            clocked_at: Duration::ZERO,
        };
        counter.update_capacity();
        Self { ceiling: counter.capacity, ..counter }
    }

    /// Returns the index of the counter's throttle.
    pub fn throttle(&self) -> usize {
        self.throttle as usize
    }

    /// Returns the counter's limit, if it has one.
    pub fn limit(&self) -> Option<u32> {
        self.limit
    }

    /// Whether the counter admits requests past its limit, as [`OverLimit::Warn`] says.
    pub fn only_warns(&self) -> bool {
        self.only_warns
    }

    /// Returns the counter's lease, if its throttle is leased.
    pub fn lease(&self) -> Option<Lease> {
        self.leased.as_ref().map(|leased| leased.lease)
    }

    /// Whether running requests hold more than the limit, or than a lease expects of it.
    pub fn is_over_limit(&self) -> bool {
        self.limit.is_some() && self.used > self.expected()
    }

    /// Returns the weight that the counter can expect to admit, which is its limit unless leased.
    pub(crate) fn expected(&self) -> u64 {
        let expected = self.lease().map_or(u32::MAX, |lease| lease.expected);
        self.limit.map_or(u64::MAX, |limit| limit.min(expected).into())
    }

    /// Returns how many requests of this weight would fit in the slots that the lease still
    /// expects, if the present ones have no room for one.
    pub(crate) fn expected_places(&self, weight: u32) -> u64 {
        match self.leased.is_some() && self.used + u64::from(weight) > self.capacity() {
            true => self.expected().saturating_sub(self.used) / u64::from(weight.max(1)),
            false => 0,
        }
    }

    /// Whether the slots that the counter expects would hold an arrival and all the waiters.
    pub(crate) fn expects_room(&self, weight: u32) -> bool {
        let waiting = self.leased.as_ref().map_or(self.waiting.into(), |leased| leased.waiting);
        self.only_warns || self.used + waiting + u64::from(weight) <= self.expected()
    }

    /// Whether an arrival of this weight would find room. Under the fair order, slots that are kept
    /// for a waiter are not room, and neither are those for which waiters have yet to take turns.
    #[inline]
    pub fn has_room(&self, weight: u32) -> bool {
        self.used + u64::from(weight) <= self.ceiling
    }

    #[inline]
    pub(crate) fn free_slots(&self) -> u64 {
        self.ceiling.saturating_sub(self.used)
    }

    /// Returns the most weight that the counter admits.
    pub(crate) fn capacity(&self) -> u64 {
        self.capacity
    }

    fn update_capacity(&mut self) {
        let slots = self.lease().map_or(u32::MAX, |lease| lease.slots);
        let enforced = self.limit.filter(|_| !self.only_warns);
        self.capacity = enforced.map_or(u64::MAX, |limit| limit.min(slots).into());
    }

    /// Reads a clock that runs while the counter is full. A waiter reads it on entry and exit.
    pub(crate) fn full_clock(&self, now: Duration) -> Duration {
        if self.has_room(1) {
            self.full_for
        } else {
            self.full_for + now.saturating_sub(self.clocked_at)
        }
    }

    /// Keeps the full clock running for as long as the counter has waiters, and reads it.
    pub(crate) fn start_timing(&mut self, now: Duration) -> Duration {
        if !std::mem::replace(&mut self.is_timed, true) {
            self.clocked_at = now;
        }
        self.full_clock(now)
    }

    /// This must be called before any change to `used` or `ceiling`.
    #[inline]
    fn advance_clock(&mut self, now: Duration) {
        if self.is_timed && now > self.clocked_at {
            self.full_for = self.full_clock(now);
            self.clocked_at = now;
        }
    }

    #[inline]
    pub(crate) fn take(&mut self, now: Duration, weight: u32) {
        self.advance_clock(now);
        self.used += u64::from(weight);
        self.started_to = self.started_to.max(self.used);
        self.running += 1;
    }

    #[inline]
    pub(crate) fn give_back(&mut self, now: Duration, weight: u32) {
        self.advance_clock(now);
        self.used -= u64::from(weight);
        self.running -= 1;
    }

    #[inline]
    pub(crate) fn add_waiter(&mut self, weight: u32, index: u32) {
        self.waiting += 1;
        self.uneven_waiting += u32::from(weight != 1);
        if let Some(leased) = &mut self.leased {
            leased.add_waiter(weight, index);
        }
    }

    #[inline]
    pub(crate) fn remove_waiter(&mut self, weight: u32, index: u32) {
        self.waiting -= 1;
        self.uneven_waiting -= u32::from(weight != 1);
        self.is_timed &= self.waiting > 0;
        if let Some(leased) = &mut self.leased {
            leased.remove_waiter(weight, index);
        }
    }

    pub(crate) fn add_refusal(&mut self, weight: u32) {
        if let Some(leased) = &mut self.leased {
            leased.add_refusal(weight);
        }
    }

    /// Lists the weights and indexes of a leased counter's waiters of more than 1, heaviest first.
    pub(crate) fn heavy_waiters(&self) -> impl Iterator<Item = (u32, u32)> {
        self.leased.iter().flat_map(|leased| leased.heavy.iter().rev().copied())
    }

    pub(crate) fn mark(&mut self) {
        if let Some(leased) = &mut self.leased {
            leased.is_marked = true;
        }
    }

    fn is_urgent(&self) -> bool {
        self.leased.as_ref().is_some_and(|leased| leased.is_urgent())
    }

    fn take_demand(&mut self) -> Option<Demand> {
        let leased = self.leased.as_mut()?;
        leased.take_demand(self.used, std::mem::take(&mut self.started_to))
    }

    /// Call [`Self::withhold`] next if this changes the capacity.
    pub(crate) fn set_lease(&mut self, lease: Lease) {
        if let Some(leased) = &mut self.leased {
            leased.lease = lease;
        }
        self.update_capacity();
    }

    /// Takes up its throttle's limit. Call [`Self::withhold`] next.
    pub(crate) fn follow(&mut self, rule: &Throttle) {
        (self.limit, self.only_warns) = (rule.limit, rule.over_limit == OverLimit::Warn);
        self.mark();
        self.update_capacity();
    }

    /// Keeps this much of the capacity from arrivals.
    pub(crate) fn withhold(&mut self, now: Duration, weight: u64) {
        self.advance_clock(now);
        self.ceiling = self.capacity().saturating_sub(weight);
    }
}

/// Each throttle's common counter is at its index. Then come one that always fits, and keyed ones.
#[derive(Debug, Clone)]
pub(crate) struct Counters<K> {
    pub(crate) throttles: Vec<Throttle>,
    slab: Slab<Counter<K>>,
    by_key: HashMap<(u32, K), u32>,
    /// Whether each throttle has ever had a keyed counter.
    has_keys: Vec<bool>,
    /// Whether any throttle has a `max_wait`, a `max_queued` or a `max_weight`.
    pub(crate) has_maximums: bool,
    /// Whether any throttle is leased.
    pub(crate) has_leases: bool,
    /// Every counter that is [urgent](Which::Urgent), and some that have been.
    urgent: BTreeSet<u32>,
}

impl<K: Hash + Eq + Clone> Counters<K> {
    pub(crate) fn new(throttles: Vec<Throttle>) -> Self {
        let mut slab = Slab::default();
        for (number, throttle) in (0..).zip(&throttles) {
            slab.take(|| Counter::new(number, None, throttle));
        }
        slab.take(|| Counter::new(NONE, None, &Throttle::default()));
        let has_maximums = (throttles.iter())
            .any(|it| it.max_wait.is_some() || it.max_queued.is_some() || it.max_weight.is_some());
        let has_keys = vec![false; throttles.len()];
        let urgent = (0..).zip(&throttles).filter(|(_, it)| it.is_leased).map(|(id, _)| id);
        let (urgent, by_key) = (BTreeSet::from_iter(urgent), HashMap::default());
        let has_leases = !urgent.is_empty();
        Self { throttles, slab, by_key, has_keys, has_maximums, has_leases, urgent }
    }

    /// Sets `claims` to the counters of `needs`, creating keyed ones. Returns the timed counter.
    #[inline]
    pub(crate) fn resolve(&mut self, needs: &[Need<K>], claims: &mut Claims) -> Option<u32> {
        let mut timed = None;
        claims.clear();
        // A `push` for each need would store the length each time, which stalls the processor.
        claims.extend(needs.iter().map(|need| {
            let counter = self.id_of(need);
            timed = timed.or(need.timed.then_some(counter));
            Claim { counter, weight: need.weight }
        }));
        // Needs mostly come in their throttles' order, and then none can repeat another.
        if !needs.is_sorted_by(|a, b| a.throttle < b.throttle) {
            for at in (1..claims.len()).rev() {
                if claims[..at].iter().any(|earlier| earlier.counter == claims[at].counter) {
                    claims.remove(at);
                }
            }
        }
        timed
    }

    /// Returns the counter of a need, and creates it if it has a key that is not in use.
    #[inline(always)]
    pub(crate) fn id_of(&mut self, need: &Need<K>) -> u32 {
        assert!(need.throttle < self.throttles.len(), "the need names a throttle");
        match &need.key {
            None => need.throttle as u32,
            Some(key) => self.keyed(need.throttle as u32, key),
        }
    }

    pub(crate) fn find(&self, need: &Need<K>) -> Option<&Counter<K>> {
        let throttle = need.throttle as u32;
        match &need.key {
            None => self.slab.get(throttle).filter(|_| need.throttle < self.throttles.len()),
            Some(key) => self.by_key.get(&(throttle, key.clone())).map(|&id| &self.slab[id]),
        }
    }

    /// Returns the free slots of a keyed counter, which are all if it is not in use.
    #[inline(never)]
    pub(crate) fn free_keyed_slots(&self, need: &Need<K>) -> u64 {
        let unused = || Counter::<K>::new(NONE, None, &self.throttles[need.throttle]).free_slots();
        self.find(need).map_or_else(unused, Counter::free_slots)
    }

    #[inline(never)]
    fn keyed(&mut self, throttle: u32, key: &K) -> u32 {
        *self.by_key.entry((throttle, key.clone())).or_insert_with(|| {
            let rule = &self.throttles[throttle as usize];
            let id = self.slab.take(|| Counter::new(throttle, None, &Throttle::default()));
            self.slab[id] = Counter::new(throttle, Some(key.clone()), rule);
            self.has_keys[throttle as usize] = true;
            if rule.is_leased {
                self.urgent.insert(id);
            }
            id
        })
    }

    /// Drops a keyed counter that nobody holds or waits for, unless it is leased.
    #[inline]
    pub(crate) fn drop_if_idle(&mut self, id: u32) {
        if id as usize > self.throttles.len() && self.slab[id].leased.is_none() {
            self.drop_any_if_idle(id);
        }
    }

    /// Works like [`Self::drop_if_idle`], and drops a leased counter too.
    pub(crate) fn drop_any_if_idle(&mut self, id: u32) {
        let counter = &mut self.slab[id];
        if counter.running == 0
            && counter.waiting == 0
            && let Some(key) = counter.key.take()
        {
            self.by_key.remove(&(counter.throttle, key));
            counter.leased = None;
            self.slab.free(id);
        }
    }

    /// Lists the counters of some throttles, which must be sorted, in ascending order. Only for a
    /// throttle with keys does this look at any others.
    pub(crate) fn of_throttles(&self, throttles: &[usize]) -> CounterIds {
        if throttles.iter().all(|&throttle| !self.has_keys[throttle]) {
            return throttles.iter().map(|&throttle| throttle as u32).collect();
        }
        let ids = self.iter().map(|(id, _)| id);
        ids.filter(|&id| throttles.binary_search(&self[id].throttle()).is_ok()).collect()
    }

    /// Lists the common counters in their throttles' order, then the keyed ones in use.
    pub(crate) fn iter(&self) -> impl Iterator<Item = (u32, &Counter<K>)> {
        let shared = self.throttles.len();
        self.slab.entries().filter(move |(id, c)| (*id as usize) < shared || c.key.is_some())
    }

    /// Returns a counter for a change that makes it urgent if it is leased.
    #[inline]
    pub(crate) fn make_urgent(&mut self, id: u32) -> &mut Counter<K> {
        let counter = &mut self.slab[id];
        if counter.leased.is_some() && !counter.is_urgent() {
            self.urgent.insert(id);
        }
        counter
    }

    /// Ends the period of some leased counters, and lists those that have a demand to tell.
    pub(crate) fn take_demands(&mut self, which: Which) -> Vec<(u32, Demand)> {
        self.urgent.retain(|&id| self.slab[id].is_urgent());
        match which {
            Which::Urgent => {
                let urgent = self.urgent.iter();
                urgent.filter_map(|&id| Some((id, self.slab[id].take_demand()?))).collect()
            }
            Which::Used => {
                let all = (0..).zip(self.slab.entries_mut());
                all.filter_map(|(id, counter)| Some((id, counter.take_demand()?))).collect()
            }
        }
    }
}

impl<K> Counters<K> {
    /// Returns a claim on the counter that always fits.
    pub(crate) fn always_fits(&self) -> Claim {
        Claim { counter: self.throttles.len() as u32, weight: 0 }
    }
}

impl<K> Index<u32> for Counters<K> {
    type Output = Counter<K>;

    #[inline]
    fn index(&self, id: u32) -> &Counter<K> {
        &self.slab[id]
    }
}

impl<K> IndexMut<u32> for Counters<K> {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut Counter<K> {
        &mut self.slab[id]
    }
}

//! Divides one node's cores, or its I/O, among requests. It knows only of work and time.
//!
//! A request is one entry. Its tasks advance at one speed, so they finish in order of their work,
//! and tasks with equal work are one *cohort*. Requests of a tier form a *group*, whose clocks
//! advance for all of them together: a start or a finish touches one entry, however many there are.
//!
//! A task uses at most one core. I/O has no such cap, which is the same as having a single core.

mod class;
mod due_list;
mod group;
mod groups;
mod hierarchy;

use std::cmp::Reverse;

pub(crate) use class::Class;
use group::RequestProgress;
use groups::Groups;
pub(crate) use hierarchy::{Partition, Supply};

use crate::time::Nanos;

#[derive(Debug, Clone, Copy)]
pub(crate) struct SchedulingParams {
    pub class: Class,
    /// The work, over all its tasks, after which it is overdrawn. It is infinite for most requests.
    pub allowance: f64,
}

/// Some tasks with equal work, as the caller represents them.
pub(crate) trait Tasks {
    fn tasks(&self) -> u32;
}

#[derive(Debug, Clone)]
struct Cohort<T> {
    /// The request's [`RequestProgress::served`] at which these tasks end.
    finish: f64,
    item: T,
}

/// Requests are named by small numbers that the caller picks. Work is in nanoseconds of one core.
///
/// Its clocks move only when something changes. At each such instant call [`Self::collect`], then
/// make the changes, then call [`Self::settle`].
#[derive(Debug, Default)]
pub(crate) struct Scheduler<T> {
    supply: Supply,
    now: Nanos,
    next: Nanos,
    /// Each request's cohorts, with the one that ends first at the back.
    cohorts: Vec<Vec<Cohort<T>>>,
    states: Vec<RequestProgress>,
    /// Requests being changed, which [`Self::settle`] puts back in their groups.
    lifted: Vec<usize>,
    groups: Groups,
    changed: bool,
    cores_in_use: f64,
    /// The work done in the present busy period, and in those that have ended.
    handed_out_lately: f64,
    pub handed_out_earlier: f64,
}

impl<T: Tasks + Clone + Default> Scheduler<T> {
    pub(crate) fn new(all_cores: f64, supply: Supply) -> Self {
        Self { groups: Groups::new(all_cores), supply, next: Nanos::NEVER, ..Self::default() }
    }

    /// Hands out another supply from now on.
    pub(crate) fn set_supply(&mut self, now: Nanos, supply: &Supply) {
        if self.supply != *supply {
            self.begin_change(now);
            self.supply.clone_from(supply);
        }
    }

    /// Moves the clocks to `now`, which is no later than [`Self::settle`] said.
    #[inline(always)]
    fn begin_change(&mut self, now: Nanos) {
        let elapsed = (now - std::mem::replace(&mut self.now, now)).as_f64();
        if !std::mem::replace(&mut self.changed, true) && self.cores_in_use > 0.0 {
            self.handed_out_lately += elapsed * self.cores_in_use;
            self.groups.advance(elapsed);
        }
    }

    /// Reports the tasks that end now, and the requests that pass their allowance now.
    #[inline(always)]
    pub(crate) fn collect(
        &mut self,
        now: Nanos,
        finished: &mut Vec<T>,
        overdrawn: &mut Vec<usize>,
    ) {
        if self.next <= now {
            self.collect_due(now, finished, overdrawn);
        }
    }

    fn collect_due(&mut self, now: Nanos, finished: &mut Vec<T>, overdrawn: &mut Vec<usize>) {
        self.begin_change(now);
        for group in self.groups.all() {
            while let Some(request) = group.due() {
                let state = &mut self.states[request];
                let cohorts = &mut self.cohorts[request];
                if state.overdraws_first() {
                    group.lift(state);
                    state.allowance = f64::INFINITY;
                    overdrawn.push(request);
                } else if cohorts.len() == 1
                    && let Some(last) = cohorts.pop()
                {
                    group.remove(state);
                    finished.push(last.item);
                    continue;
                } else {
                    group.lift(state);
                    while let Some(cohort) = cohorts.pop_if(|c| c.finish <= state.next_finish) {
                        state.tasks -= cohort.item.tasks();
                        finished.push(cohort.item);
                    }
                    state.next_finish = cohorts.last().map_or(0.0, |cohort| cohort.finish);
                }
                group.put_back(request, state);
            }
        }
    }

    /// Starts tasks that each need `work`. `params` is called if the request has no task yet.
    #[inline(always)]
    pub(crate) fn add(
        &mut self,
        now: Nanos,
        request: usize,
        params: impl FnOnce() -> SchedulingParams,
        work: f64,
        item: T,
    ) {
        self.begin_change(now);
        if request >= self.states.len() {
            self.make_room(request);
        }
        let state = &mut self.states[request];
        if state.tasks > 0 {
            return self.add_beside_others(request, work, item);
        }
        *state = RequestProgress::new(params(), item.tasks(), work);
        self.cohorts[request].push(Cohort { finish: work, item });
        self.groups.open(&state.class).insert(request, state);
    }

    #[cold]
    fn make_room(&mut self, request: usize) {
        self.states.resize_with(request + 1, RequestProgress::default);
        self.cohorts.resize_with(request + 1, Vec::new);
    }

    #[inline(never)]
    fn add_beside_others(&mut self, request: usize, work: f64, item: T) {
        self.lift(request);
        let state = &mut self.states[request];
        state.tasks += item.tasks();
        self.cohorts[request].push(Cohort { finish: state.served + work, item });
    }

    /// Serves a request with other parameters from now on.
    pub(crate) fn reclassify(&mut self, now: Nanos, request: usize, params: SchedulingParams) {
        if let Some(state) = self.withdraw(now, request) {
            (state.class, state.allowance) = (params.class, params.allowance);
        }
    }

    /// Ends a request's tasks early.
    pub(crate) fn remove(&mut self, now: Nanos, request: usize) {
        if let Some(state) = self.withdraw(now, request) {
            *state = RequestProgress::default();
            self.cohorts[request].clear();
            self.lifted.retain(|&other| other != request);
        }
    }

    /// Takes a request out of its group, if it has tasks.
    fn withdraw(&mut self, now: Nanos, request: usize) -> Option<&mut RequestProgress> {
        self.has_tasks(request).then(|| {
            self.begin_change(now);
            self.lift(request);
            let state = &mut self.states[request];
            self.groups.open(&state.class).withdraw(state);
            state
        })
    }

    #[inline]
    fn lift(&mut self, request: usize) {
        let state = &mut self.states[request];
        if !std::mem::replace(&mut state.lifted, true) {
            self.lifted.push(request);
            self.groups.open(&state.class).lift(state);
        }
    }

    /// Returns a request's cohorts, each with the work that one of its tasks still needs at `now`.
    pub(crate) fn remaining(&self, now: Nanos, request: usize) -> impl Iterator<Item = (&T, f64)> {
        let elapsed = (now - self.now).as_f64();
        self.cohorts.get(request).into_iter().flatten().map(move |cohort| {
            let state = &self.states[request];
            let group = self.groups.find(&state.class).filter(|_| !state.lifted);
            let served = state.served + group.map_or(0.0, |group| group.progress(state, elapsed));
            (&cohort.item, (cohort.finish - served).max(0.0))
        })
    }

    /// Divides the cores anew, and says when the next thing is due.
    #[inline(always)]
    pub(crate) fn settle(&mut self) -> Nanos {
        if self.changed {
            self.divide();
        }
        self.next
    }

    fn divide(&mut self) {
        self.changed = false;
        if !self.lifted.is_empty() {
            self.put_back_lifted();
        }
        let wait;
        (self.cores_in_use, wait) = self.groups.divide(&self.supply, &mut self.states);
        if self.cores_in_use == 0.0 {
            self.handed_out_earlier += std::mem::take(&mut self.handed_out_lately);
        }
        self.next = if wait < f64::INFINITY { self.now + Nanos::round(wait) } else { Nanos::NEVER };
    }

    #[inline(never)]
    fn put_back_lifted(&mut self) {
        while let Some(request) = self.lifted.pop() {
            let state = &mut self.states[request];
            let cohorts = &mut self.cohorts[request];
            // The bits of floats that are not negative sort as the floats do.
            cohorts.sort_unstable_by_key(|cohort| Reverse(cohort.finish.to_bits()));
            state.next_finish = cohorts.last().map_or(0.0, |cohort| cohort.finish);
            state.lifted = false;
            self.groups.open(&state.class).put_back(request, state);
        }
    }

    /// Returns all the work done up to `now`. Nothing may be due before then.
    pub(crate) fn handed_out(&self, now: Nanos) -> f64 {
        let unbooked = (now.max(self.now) - self.now).as_f64() * self.cores_in_use;
        self.handed_out_earlier + (self.handed_out_lately + unbooked)
    }

    /// Whether it has no tasks. It must be settled.
    #[inline]
    pub(crate) fn is_idle(&self) -> bool {
        self.cores_in_use == 0.0 && self.groups.have_no_tasks()
    }

    /// Goes on from where another stands. Both must be settled and have the same supply, and this
    /// one must be idle. `index_of` gives the number here of each of the other's requests.
    pub(crate) fn take_over(&mut self, other: &Self, index_of: impl Fn(usize) -> usize) {
        if other.is_idle() {
            return;
        }
        for theirs in other.groups.requests() {
            let request = index_of(theirs);
            if request >= self.states.len() {
                self.make_room(request);
            }
            let state = &other.states[theirs];
            self.states[request] = *state;
            self.states[request].due = state.due.of(request);
            self.cohorts[request].extend_from_slice(&other.cohorts[theirs]);
        }
        self.groups.copy_from(&other.groups, index_of);
        (self.now, self.next) = (other.now, other.next);
        (self.cores_in_use, self.handed_out_lately) = (other.cores_in_use, other.handed_out_lately);
    }

    /// Drops all tasks, and forgets the work of their busy period.
    pub(crate) fn clear(&mut self) {
        self.handed_out_lately = 0.0;
        for request in Vec::from_iter(self.groups.requests()) {
            self.remove(self.now, request);
        }
    }

    pub(crate) fn has_tasks(&self, request: usize) -> bool {
        self.states.get(request).is_some_and(|state| state.tasks > 0)
    }
}

#[cfg(test)]
mod tests;

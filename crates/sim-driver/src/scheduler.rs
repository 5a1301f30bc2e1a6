//! Divides one node's cores, or its I/O, among requests. It knows only of work and time.
//!
//! A request is one entry. Its tasks advance at one speed, so they finish in order of their work,
//! and tasks with equal work are one *cohort*. Requests of a tier form a [`Group`], whose clocks
//! advance for all of them together: a start or a finish touches one entry, however many there are.
//!
//! A task uses at most one core. I/O has no such cap, which is the same as having a single core.

mod class;
mod group;
mod heap;
mod hierarchy;

use std::cmp::Reverse;

pub(crate) use class::Class;
use group::{Group, RequestProgress};
pub(crate) use hierarchy::{Partition, Supply};

use crate::time::Nanos;

/// At most this many groups stay active when empty, since the same tiers keep coming back.
const LINGERING: usize = 2;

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

#[derive(Debug)]
struct Cohort<T> {
    /// The request's [`RequestProgress::served`] at which these tasks end.
    finish: f64,
    item: T,
}

/// Requests are named by small numbers that the caller picks. Work is in nanoseconds of one core.
///
/// At each instant call [`Self::advance`] and [`Self::collect`], then make any changes, then call
/// [`Self::settle`].
#[derive(Debug, Default)]
pub(crate) struct Scheduler<T> {
    /// All the node's cores, of which a hard limit is a fraction.
    all_cores: f64,
    supply: Supply,
    now: Nanos,
    next: Nanos,
    /// Each request's cohorts, with the one that ends first at the back.
    cohorts: Vec<Vec<Cohort<T>>>,
    states: Vec<RequestProgress>,
    /// Requests being changed, which [`Self::settle`] puts back in their groups.
    lifted: Vec<usize>,
    /// The groups that have work, or lately had, by partition and then by tier.
    active: Vec<Group>,
    /// Empty groups, kept so that their allocations can be used again.
    spare: Vec<Group>,
    changed: bool,
    cores_in_use: f64,
    handed_out: f64,
}

impl<T: Tasks + Default> Scheduler<T> {
    pub(crate) fn new(all_cores: f64, supply: Supply) -> Self {
        Self { all_cores, supply, next: Nanos::NEVER, ..Self::default() }
    }

    /// Hands out another supply from now on.
    pub(crate) fn set_supply(&mut self, supply: &Supply) {
        self.changed |= self.supply != *supply;
        self.supply.clone_from(supply);
    }

    /// Moves to `now`, which is no later than [`Self::settle`] said.
    #[inline]
    pub(crate) fn advance(&mut self, now: Nanos) {
        let elapsed = (now - std::mem::replace(&mut self.now, now)).as_f64();
        if self.cores_in_use > 0.0 {
            self.handed_out += elapsed * self.cores_in_use;
            for group in &mut self.active {
                group.advance(elapsed);
            }
        }
    }

    /// Reports the tasks that end now, and the requests that pass their allowance now.
    #[inline]
    pub(crate) fn collect(&mut self, finished: &mut Vec<T>, overdrawn: &mut Vec<usize>) {
        if self.now < self.next {
            return;
        }
        self.changed = true;
        for group in &mut self.active {
            while let Some(request) = group.due() {
                let state = &mut self.states[request];
                let cohorts = &mut self.cohorts[request];
                group.lift(state);
                if state.overdraws_first() {
                    state.allowance = f64::INFINITY;
                    overdrawn.push(request);
                } else {
                    while let Some(cohort) = cohorts.pop_if(|c| c.finish <= state.next_finish) {
                        state.tasks -= cohort.item.tasks();
                        finished.push(cohort.item);
                    }
                    state.next_finish = cohorts.last().map_or(0.0, |cohort| cohort.finish);
                }
                group.insert(request, state);
            }
        }
    }

    /// Starts tasks that each need `work`. `params` is called if the request has no task yet.
    #[inline]
    pub(crate) fn add(
        &mut self,
        request: usize,
        params: impl FnOnce() -> SchedulingParams,
        work: f64,
        item: T,
    ) {
        if request >= self.states.len() {
            self.states.resize_with(request + 1, RequestProgress::default);
            self.cohorts.resize_with(request + 1, Vec::new);
        }
        self.lift(request);
        let state = &mut self.states[request];
        if state.tasks == 0 {
            state.served = 0.0;
            self.apply(request, params());
        }
        let state = &mut self.states[request];
        state.tasks += item.tasks();
        self.cohorts[request].push(Cohort { finish: state.served + work, item });
    }

    /// Serves a request with other parameters from now on.
    pub(crate) fn reclassify(&mut self, request: usize, params: SchedulingParams) {
        if self.has_tasks(request) {
            self.lift(request);
            self.apply(request, params);
        }
    }

    /// Ends a request's tasks early.
    pub(crate) fn remove(&mut self, request: usize) {
        if self.has_tasks(request) {
            self.lift(request);
            self.states[request].tasks = 0;
            self.cohorts[request].clear();
        }
    }

    /// Returns a request's cohorts, each with the work that one of its tasks still needs.
    pub(crate) fn remaining(&self, request: usize) -> impl Iterator<Item = (&T, f64)> {
        self.cohorts.get(request).into_iter().flatten().map(move |cohort| {
            let state = &self.states[request];
            let group =
                self.active.iter().find(|group| !state.lifted && group.serves(&state.class));
            let served = state.served + group.map_or(0.0, |group| group.progress(state));
            (&cohort.item, (cohort.finish - served).max(0.0))
        })
    }

    /// Divides the cores anew, and says when the next thing is due.
    #[inline]
    pub(crate) fn settle(&mut self) -> Nanos {
        if std::mem::take(&mut self.changed) {
            self.divide();
        }
        self.next
    }

    fn divide(&mut self) {
        while let Some(request) = self.lifted.pop() {
            self.insert(request);
        }
        while self.active.len() > LINGERING
            && let Some(empty) = self.active.iter().position(Group::is_empty)
        {
            self.spare.push(self.active.remove(empty));
        }
        self.cores_in_use = hierarchy::allot(&self.supply, &mut self.active);
        let mut wait = Nanos::NEVER;
        for group in &mut self.active {
            group.level(&mut self.states);
            wait = wait.min(group.wait());
        }
        self.next = self.now + wait;
    }

    /// Returns all the work done up to `now`. Nothing may be due before then.
    pub(crate) fn handed_out(&self, now: Nanos) -> f64 {
        self.handed_out + (now.max(self.now) - self.now).as_f64() * self.cores_in_use
    }

    pub(crate) fn has_tasks(&self, request: usize) -> bool {
        self.states.get(request).is_some_and(|state| state.tasks > 0)
    }

    #[inline]
    fn lift(&mut self, request: usize) {
        let state = &mut self.states[request];
        if !std::mem::replace(&mut state.lifted, true) {
            self.changed = true;
            self.lifted.push(request);
            if state.tasks > 0 {
                group_of(&mut self.active, &state.class).lift(state);
            }
        }
    }

    fn apply(&mut self, request: usize, params: SchedulingParams) {
        let state = &mut self.states[request];
        if state.side.is_some() {
            group_of(&mut self.active, &state.class).withdraw(request, state);
        }
        (state.class, state.allowance) = (params.class, params.allowance);
        if !self.active.iter().any(|group| group.serves(&params.class)) {
            let group = self.spare.pop().unwrap_or_default().reopen(params.class, self.all_cores);
            let at =
                self.active.partition_point(|other| other.class.order() <= params.class.order());
            self.active.insert(at, group);
        }
    }

    fn insert(&mut self, request: usize) {
        let state = &mut self.states[request];
        let cohorts = &mut self.cohorts[request];
        // The bits of floats that are not negative sort as the floats do.
        cohorts.sort_unstable_by_key(|cohort| Reverse(cohort.finish.to_bits()));
        state.next_finish = cohorts.last().map_or(0.0, |cohort| cohort.finish);
        state.lifted = false;
        group_of(&mut self.active, &state.class).insert(request, state);
    }
}

#[inline]
fn group_of<'g>(active: &'g mut [Group], class: &Class) -> &'g mut Group {
    let group = active.iter_mut().find(|group| group.serves(class));
    group.expect("a group stays active while it has a request")
}

#[cfg(test)]
mod tests;

//! Requests that divide an allotment of cores by weight, each using at most one core per task.
//!
//! At the group's *level*, a request gets `weight × level` cores, or one per task if that is less.
//! Those at their cap advance with real time, and the others with a virtual clock that runs at
//! `level`. So a change of level rewrites no finishing time, unless a request changes sides.

use super::SchedulingParams;
use super::class::Class;
use super::due_list::{Due, DueList};
use super::hierarchy::Allotment;

/// The level of a group in which every task has a core.
const UNLIMITED: f64 = f64::MAX;

/// This is one instruction, where [`f64::min`] also looks for NaN.
#[inline(always)]
pub(super) fn lesser(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct RequestProgress {
    pub class: Class,
    pub tasks: u32,
    /// The work that each task had been given when its side's clock read `mark`.
    pub served: f64,
    /// The value of `served` at which its first cohort ends.
    pub next_finish: f64,
    pub allowance: f64,
    pub lifted: bool,
    /// This is `None` while the request is in no group.
    pub side: Option<Side>,
    /// Its place in that side's list.
    pub due: Due,
    mark: f64,
    /// How far its side's clock moves for each unit of a task's work.
    slowness: f64,
}

impl RequestProgress {
    /// Describes a request whose first tasks each need `work`.
    #[inline]
    pub(super) fn new(params: SchedulingParams, tasks: u32, work: f64) -> Self {
        let SchedulingParams { class, allowance } = params;
        Self { class, allowance, tasks, next_finish: work, ..Self::default() }
    }

    /// Whether the request passes its allowance before a cohort ends. Reaching it is not enough.
    #[inline]
    pub(super) fn overdraws_first(&self) -> bool {
        (self.next_finish - self.served - 1.0) * f64::from(self.tasks) > self.allowance
    }

    /// The level from which every task has a core of its own. A request that has a task for each
    /// of `all_cores` could never get more by sharing, so it need never be capped.
    #[inline]
    fn cap_level(&self, all_cores: f64) -> f64 {
        if f64::from(self.tasks) < all_cores { self.tasks_per_weight() } else { f64::INFINITY }
    }

    #[inline]
    fn tasks_per_weight(&self) -> f64 {
        f64::from(self.tasks) / f64::from(self.class.weight())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Side {
    Capped,
    Sharing,
}

/// The requests on one side, by the reading of `clock` at which each is next due.
#[derive(Debug, Default)]
struct SideClock {
    clock: f64,
    rate: f64,
    due: DueList,
}

impl SideClock {
    /// Measures a request's progress by this clock from now on, and returns when it is due.
    #[inline(always)]
    fn mark(&mut self, side: Side, state: &mut RequestProgress) -> f64 {
        if self.due.first().is_none() {
            // Small readings keep their precision.
            self.clock = 0.0;
        }
        state.side = Some(side);
        state.mark = self.clock;
        state.slowness = if side == Side::Capped { 1.0 } else { state.tasks_per_weight() };
        let work = match state.overdraws_first() {
            true => state.allowance / f64::from(state.tasks),
            false => state.next_finish - state.served,
        };
        self.clock + work * state.slowness
    }

    #[inline]
    fn due(&self) -> Option<usize> {
        // Event times are rounded, so up to half a nanosecond of work may be left.
        let (at, request) = self.due.first()?;
        (at - self.clock <= 0.501 * self.rate).then_some(request)
    }

    #[inline]
    fn wait(&self) -> f64 {
        match self.due.first() {
            Some((at, _)) if at <= self.clock => 0.0,
            Some((at, _)) => (at - self.clock) / self.rate,
            None => f64::INFINITY,
        }
    }
}

/// One partition's tactical requests, its timeshare requests, or those of one SLG workload.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub class: Class,
    pub allotment: Allotment,
    all_cores: f64,
    /// Its hard limit, in cores.
    most: f64,
    /// One clock for each [`Side`].
    clocks: [SideClock; 2],
    tasks: u32,
    capped_tasks: u32,
    sharing_weight: u32,
    level: f64,
    /// While the level stays within these bounds, every request is on its right side.
    steady: (f64, f64),
}

impl Group {
    /// Makes an empty group ready for a class, on a node that has `all_cores`.
    pub(super) fn reopen(&mut self, class: Class, all_cores: f64) {
        self.all_cores = all_cores;
        self.class = class;
        self.most = class.hard_limit * all_cores;
        self.level = UNLIMITED;
        self.steady = (0.0, f64::INFINITY);
        self.clocks[Side::Capped as usize].rate = 1.0;
    }

    /// Makes an empty group like another, whose requests have another index here.
    pub(super) fn copy_from(&mut self, other: &Self, index_of: impl Fn(usize) -> usize) {
        let mut clocks = std::mem::take(&mut self.clocks);
        for (own, other) in clocks.iter_mut().zip(&other.clocks) {
            (own.clock, own.rate) = (other.clock, other.rate);
            own.due.copy_from(&other.due, &index_of);
        }
        *self = Self { clocks, ..*other };
    }

    pub(super) fn requests(&self) -> impl Iterator<Item = usize> {
        self.clocks.iter().flat_map(|clock| clock.due.requests())
    }

    #[inline]
    pub(super) fn serves(&self, class: &Class) -> bool {
        self.class.is_grouped_with(class)
    }

    pub(super) fn is_empty(&self) -> bool {
        self.clocks.iter().all(|clock| clock.due.first().is_none())
    }

    /// The most cores that it can and may use.
    #[inline]
    pub(super) fn demand(&self) -> f64 {
        lesser(self.tasks.into(), self.most)
    }

    #[inline]
    pub(super) fn advance(&mut self, elapsed: f64) {
        for side_clock in &mut self.clocks {
            side_clock.clock += side_clock.rate * elapsed;
        }
    }

    /// Returns a request whose first cohort ends, or whose allowance runs out, now.
    #[inline]
    pub(super) fn due(&self) -> Option<usize> {
        self.clocks[0].due().or_else(|| self.clocks[1].due())
    }

    /// How many nanoseconds until a request is due.
    #[inline]
    pub(super) fn wait(&self) -> f64 {
        lesser(self.clocks[0].wait(), self.clocks[1].wait())
    }

    /// The work that each of a request's tasks gets from its insertion until `elapsed` from now.
    #[inline]
    pub(super) fn progress(&self, state: &RequestProgress, elapsed: f64) -> f64 {
        state.side.map_or(0.0, |side| {
            let SideClock { clock, rate, .. } = self.clocks[side as usize];
            (clock + rate * elapsed - state.mark) / state.slowness
        })
    }

    /// Brings a request up to date and takes it out of the sums, so that it can be changed.
    #[inline]
    pub(super) fn lift(&mut self, state: &mut RequestProgress) {
        let progress = self.progress(state, 0.0);
        state.served += progress;
        state.allowance -= progress * f64::from(state.tasks);
        self.subtract(state);
    }

    #[inline]
    fn subtract(&mut self, state: &RequestProgress) {
        self.tasks -= state.tasks;
        match state.side {
            Some(Side::Capped) => self.capped_tasks -= state.tasks,
            _ => self.sharing_weight -= state.class.weight(),
        }
    }

    /// Lets a request go whose last tasks have ended.
    #[inline(always)]
    pub(super) fn remove(&mut self, state: &mut RequestProgress) {
        self.subtract(state);
        self.withdraw(state);
        state.tasks = 0;
    }

    /// Takes a lifted request off its side.
    #[inline(always)]
    pub(super) fn withdraw(&mut self, state: &mut RequestProgress) {
        if let Some(side) = state.side.take() {
            self.clocks[side as usize].due.remove(state.due);
        }
    }

    /// Puts a request that is in no group on its side of the present level.
    #[inline(always)]
    pub(super) fn insert(&mut self, request: usize, state: &mut RequestProgress) {
        let side = self.add(state);
        let side_clock = &mut self.clocks[side as usize];
        let at = side_clock.mark(side, state);
        state.due = side_clock.due.insert(request, at);
    }

    /// Puts a lifted request on its side of the present level, or lets it go if it has no tasks.
    pub(super) fn put_back(&mut self, request: usize, state: &mut RequestProgress) {
        self.withdraw(state);
        if state.tasks > 0 {
            self.insert(request, state);
        }
    }

    /// Counts a request in the sums, and returns its side.
    #[inline(always)]
    fn add(&mut self, state: &RequestProgress) -> Side {
        let cap_level = state.cap_level(self.all_cores);
        self.tasks += state.tasks;
        if cap_level <= self.level {
            self.capped_tasks += state.tasks;
            self.steady.0 = self.steady.0.max(cap_level);
            Side::Capped
        } else {
            self.sharing_weight += state.class.weight();
            self.steady.1 = lesser(self.steady.1, cap_level);
            Side::Sharing
        }
    }

    /// Finds the level at which the allotment is used up.
    #[inline(always)]
    pub(super) fn level(&mut self, states: &mut [RequestProgress]) {
        self.level = self.level_for(self.capped_tasks, self.sharing_weight);
        if self.tasks == 0 {
            // An empty group keeps nothing of its past, so that all idle schedulers are alike.
            self.steady = (0.0, f64::INFINITY);
        } else if self.level < self.steady.0 || self.level > self.steady.1 {
            self.change_sides(states);
        }
        self.clocks[Side::Sharing as usize].rate =
            if self.sharing_weight > 0 { self.level } else { 0.0 };
    }

    /// Returns the level if `capped_tasks` have a core each and `sharing_weight` divides the rest.
    /// With requests on the wrong side it comes out too low, never too high.
    #[inline(always)]
    fn level_for(&self, capped_tasks: u32, sharing_weight: u32) -> f64 {
        let left = self.allotment.cores - f64::from(capped_tasks);
        match sharing_weight {
            _ if left < 0.0 => 0.0,
            0 => UNLIMITED,
            _ => left / f64::from(sharing_weight),
        }
    }

    /// Moves requests to their right sides. This is rare and concerns few requests, because one is
    /// near its cap only when about as many run as there are cores.
    #[inline(never)]
    fn change_sides(&mut self, states: &mut [RequestProgress]) {
        loop {
            let (mut capped_tasks, mut sharing_weight) = (0, 0);
            for request in self.requests() {
                let state = &states[request];
                match state.cap_level(self.all_cores) <= self.level {
                    true => capped_tasks += state.tasks,
                    false => sharing_weight += state.class.weight(),
                }
            }
            let level = self.level_for(capped_tasks, sharing_weight);
            if level <= self.level {
                break;
            }
            self.level = level;
        }
        let mut steady = (0.0, f64::INFINITY);
        let mut on_wrong_side = smallvec::SmallVec::<[usize; 8]>::new();
        for request in self.requests() {
            let cap_level = states[request].cap_level(self.all_cores);
            match (states[request].side, cap_level <= self.level) {
                (Some(Side::Capped), true) => steady.0 = cap_level.max(steady.0),
                (Some(Side::Sharing), false) => steady.1 = cap_level.min(steady.1),
                _ => on_wrong_side.push(request),
            }
        }
        self.steady = steady;
        for request in on_wrong_side {
            self.lift(&mut states[request]);
            self.put_back(request, &mut states[request]);
        }
    }
}

//! Requests that share an allotment of cores by weight, each using at most one core per task.
//!
//! At the group's *level*, a request gets `weight × level` cores, or one per task if that is less.
//! Those at their cap advance with real time, and the others with a virtual clock that runs at
//! `level`. So a change of level rewrites no finishing time, unless a request changes sides.

use super::heap::Heap;
use super::tiers::Class;
use crate::time::Nanos;

/// One request's progress.
#[derive(Debug, Default)]
pub(super) struct Share {
    pub class: Class,
    pub tasks: u32,
    /// The work that each task had been given when the lane's clock read `mark`.
    pub served: f64,
    /// The value of `served` at which its first cohort ends.
    pub next_finish: f64,
    pub allowance: f64,
    pub lifted: bool,
    side: Option<Side>,
    mark: f64,
    /// A task's work for each unit of the lane's clock.
    speed: f64,
}

impl Share {
    pub(super) fn is_placed(&self) -> bool {
        self.side.is_some()
    }

    /// Whether the allowance runs out before a cohort ends. Using exactly the allowance is not passing it.
    #[inline]
    pub(super) fn overdraws_first(&self) -> bool {
        (self.next_finish - self.served - 1.0) * f64::from(self.tasks) > self.allowance
    }

    /// The level from which every task has a core of its own.
    #[inline]
    fn cap_level(&self) -> f64 {
        f64::from(self.tasks) / f64::from(self.class.weight())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Side {
    Capped,
    Sharing,
}

/// The requests on one side, by the reading of `clock` at which each is next due.
#[derive(Debug, Default)]
struct Lane {
    clock: f64,
    rate: f64,
    due: Heap,
}

impl Lane {
    #[inline]
    fn due(&self) -> Option<usize> {
        // Event times are rounded, so up to half a nanosecond of work may be left.
        self.due
            .first()
            .filter(|(at, _)| at - self.clock <= 0.501 * self.rate)
            .map(|(_, request)| request)
    }

    #[inline]
    fn wait(&self) -> Nanos {
        match self.due.first() {
            Some((at, _)) if at <= self.clock => Nanos::ZERO,
            Some((at, _)) if self.rate > 0.0 => Nanos::round((at - self.clock) / self.rate),
            _ => Nanos::NEVER,
        }
    }
}

/// All tactical requests, those of one SLG workload, or all timeshare requests.
#[derive(Debug, Default)]
pub(super) struct Group {
    pub class: Class,
    /// The allotment.
    pub cores: f64,
    /// By [`Side`].
    lanes: [Lane; 2],
    tasks: u32,
    capped_tasks: u32,
    sharing_weight: u32,
    level: f64,
    /// While the level stays within these bounds, every request is on its right side.
    steady: (f64, f64),
}

impl Group {
    /// Makes an empty group ready for a class.
    pub(super) fn reopen(mut self, class: Class) -> Self {
        (self.class, self.level, self.steady) = (class, f64::INFINITY, (0.0, f64::INFINITY));
        self.lanes[Side::Capped as usize].rate = 1.0;
        self
    }

    #[inline]
    pub(super) fn serves(&self, class: Class) -> bool {
        matches!((self.class, class), (Class::Timeshare { .. }, Class::Timeshare { .. }))
            || self.class == class
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.tasks == 0
    }

    /// The most cores that it could use.
    #[inline]
    pub(super) fn demand(&self) -> f64 {
        self.tasks.into()
    }

    #[inline]
    pub(super) fn advance(&mut self, elapsed: f64) {
        for lane in &mut self.lanes {
            lane.clock += lane.rate * elapsed;
        }
    }

    /// A request whose first cohort ends, or whose allowance runs out, now.
    #[inline]
    pub(super) fn due(&self) -> Option<usize> {
        self.lanes[0].due().or_else(|| self.lanes[1].due())
    }

    /// How long until a request is due.
    #[inline]
    pub(super) fn wait(&self) -> Nanos {
        self.lanes[0].wait().min(self.lanes[1].wait())
    }

    /// The work that each of a request's tasks got since it was placed.
    #[inline]
    pub(super) fn progress(&self, share: &Share) -> f64 {
        share.side.map_or(0.0, |side| (self.lanes[side as usize].clock - share.mark) * share.speed)
    }

    /// Brings a request up to date and takes it out of the sums, so that it can be changed and placed again.
    #[inline]
    pub(super) fn lift(&mut self, share: &mut Share) {
        let progress = self.progress(share);
        share.served += progress;
        share.allowance -= progress * f64::from(share.tasks);
        self.tasks -= share.tasks;
        match share.side {
            Some(Side::Capped) => self.capped_tasks -= share.tasks,
            _ => self.sharing_weight -= share.class.weight(),
        }
    }

    /// Takes a lifted request out of its lane.
    #[inline]
    pub(super) fn withdraw(&mut self, request: usize, share: &mut Share) {
        if let Some(side) = share.side.take() {
            self.lanes[side as usize].due.remove(request);
        }
    }

    /// Puts a lifted request on its side of the present level, or lets it go if it has no tasks.
    #[inline]
    pub(super) fn place(&mut self, request: usize, share: &mut Share) {
        if share.tasks == 0 {
            return self.withdraw(request, share);
        }
        let cap_level = share.cap_level();
        let (side, slowness) = if cap_level <= self.level {
            self.capped_tasks += share.tasks;
            self.steady.0 = self.steady.0.max(cap_level);
            (Side::Capped, 1.0)
        } else {
            self.sharing_weight += share.class.weight();
            self.steady.1 = self.steady.1.min(cap_level);
            (Side::Sharing, cap_level)
        };
        self.tasks += share.tasks;

        let stays = share.side == Some(side);
        if !stays {
            self.withdraw(request, share);
        }
        let lane = &mut self.lanes[side as usize];
        if lane.due.first().is_none() {
            // Small readings keep their precision.
            lane.clock = 0.0;
        }
        (share.side, share.mark, share.speed) = (Some(side), lane.clock, slowness.recip());
        let work = match share.overdraws_first() {
            true => share.allowance / f64::from(share.tasks),
            false => share.next_finish - share.served,
        };
        let at = lane.clock + work * slowness;
        if stays { lane.due.update(request, at) } else { lane.due.insert(request, at) }
    }

    /// Finds the level at which the allotment is used up.
    #[inline]
    pub(super) fn level(&mut self, shares: &mut [Share]) {
        self.level = self.level_for(self.capped_tasks, self.sharing_weight);
        if self.level < self.steady.0 || self.level > self.steady.1 {
            self.change_sides(shares);
        }
        self.lanes[Side::Sharing as usize].rate =
            if self.sharing_weight > 0 { self.level } else { 0.0 };
    }

    /// The level if so many tasks have a core each and so much weight shares the rest.
    /// With requests on the wrong side it comes out too low, never too high.
    #[inline]
    fn level_for(&self, capped_tasks: u32, sharing_weight: u32) -> f64 {
        if self.cores >= self.demand() {
            f64::INFINITY
        } else if sharing_weight == 0 {
            0.0
        } else {
            (self.cores - f64::from(capped_tasks)).max(0.0) / f64::from(sharing_weight)
        }
    }

    /// Rare, and over few requests: a request is near its cap only when about as many run as there are cores.
    fn change_sides(&mut self, shares: &mut [Share]) {
        loop {
            let (mut capped_tasks, mut sharing_weight) = (0, 0);
            for share in self
                .lanes
                .iter()
                .flat_map(|lane| lane.due.requests())
                .map(|request| &shares[request])
            {
                match share.cap_level() <= self.level {
                    true => capped_tasks += share.tasks,
                    false => sharing_weight += share.class.weight(),
                }
            }
            let level = self.level_for(capped_tasks, sharing_weight);
            if level <= self.level {
                break;
            }
            self.level = level;
        }
        self.steady = (0.0, f64::INFINITY);
        let mut misplaced = smallvec::SmallVec::<[usize; 64]>::new();
        for request in self.lanes.iter().flat_map(|lane| lane.due.requests()) {
            let cap_level = shares[request].cap_level();
            match (shares[request].side, cap_level <= self.level) {
                (Some(Side::Capped), true) => self.steady.0 = self.steady.0.max(cap_level),
                (Some(Side::Sharing), false) => self.steady.1 = self.steady.1.min(cap_level),
                _ => misplaced.push(request),
            }
        }
        for request in misplaced {
            self.lift(&mut shares[request]);
            self.place(request, &mut shares[request]);
        }
    }
}

//! The one table of table and row locks. It knows only of owners, objects and modes.
//!
//! Waiters go in arrival order, so a READ queues behind a waiting WRITE. The exception is an owner
//! that already has a lock in the table: those in line may be waiting for it, so it goes first.

mod deadlock;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::model::LockMode;

/// A transaction. One that began later has a higher number. It waits for one lock at a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Owner(pub u64);

/// A table, or one row of it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Object {
    pub table: u32,
    /// An AMP and a row on it.
    pub row: Option<(u32, u64)>,
}

/// A set of objects under which locks and waits are filed. Those of a row are also filed under all
/// rows, so that a request for the whole table finds them without a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Scope {
    Object(Object),
    AllRows(u32),
}

impl Object {
    fn filed_under(self) -> impl Iterator<Item = Scope> {
        let all_rows = self.row.map(|_| Scope::AllRows(self.table));
        std::iter::once(Scope::Object(self)).chain(all_rows)
    }

    /// Where the locks and waits are filed that conflict with a lock on this object.
    fn conflicts(self, mode: LockMode) -> impl Iterator<Item = (Scope, LockMode)> {
        let other = match self.row {
            Some(_) => Scope::Object(Self { row: None, ..self }),
            None => Scope::AllRows(self.table),
        };
        let modes = LockMode::ALL.into_iter().filter(move |it| it.conflicts_with(mode));
        modes.flat_map(move |mode| [(Scope::Object(self), mode), (other, mode)])
    }
}

/// A waiter's position in line.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Turn {
    /// Whether the owner has no lock in the table yet.
    newcomer: bool,
    arrival: u64,
}

#[derive(Debug, Clone, Copy)]
struct LockWait {
    object: Object,
    mode: LockMode,
    turn: Turn,
}

/// The holders and waiters of one mode in one scope.
#[derive(Debug, Default)]
struct LockQueue {
    holders: BTreeSet<Owner>,
    line: BTreeMap<Turn, Owner>,
}

/// The locks of one owner.
#[derive(Debug, Default)]
struct Held {
    locks: BTreeSet<(Object, LockMode)>,
    strongest: Option<LockMode>,
}

/// A transaction that is in a waiter's way.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Obstacle {
    pub owner: Owner,
    /// Whether the owner holds a conflicting lock. Otherwise it is ahead in line for one.
    pub is_holder: bool,
}

#[derive(Debug, Default)]
pub(crate) struct LockTable {
    queues: HashMap<(Scope, LockMode), LockQueue>,
    held: HashMap<Owner, Held>,
    waits: BTreeMap<Owner, LockWait>,
    arrivals: u64,
}

impl LockTable {
    /// Whether nobody holds a lock, so that nobody waits for one either.
    pub(crate) fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    /// Grants the lock and returns true, or puts the owner in line.
    pub(crate) fn request(&mut self, owner: Owner, object: Object, mode: LockMode) -> bool {
        let from_table = (Object { row: None, ..object }, LockMode::Access)..;
        let next_held = self.held.get(&owner).and_then(|held| held.locks.range(from_table).next());
        let newcomer = next_held.is_none_or(|(held, _)| held.table != object.table);
        self.arrivals += 1;
        let wait = LockWait { object, mode, turn: Turn { newcomer, arrival: self.arrivals } };
        let free = self.obstacles_to(owner, wait).next().is_none();
        if free {
            self.grant(owner, wait);
        } else {
            self.waits.insert(owner, wait);
            for scope in object.filed_under() {
                self.queues.entry((scope, mode)).or_default().line.insert(wait.turn, owner);
            }
        }
        free
    }

    /// Frees all of an owner's locks and ends its wait. Returns those who now get a lock.
    pub(crate) fn release(&mut self, owner: Owner) -> Vec<Owner> {
        let held = self.held.remove(&owner).unwrap_or_default().locks;
        for &(object, mode) in &held {
            self.unfile(object, mode, |queue| _ = queue.holders.remove(&owner));
        }
        let left = self.leave_line(owner).map(|wait| (wait.object, wait.mode));
        self.wake(held.into_iter().chain(left))
    }

    /// Ends an owner's wait, but not its locks. Returns those who now get a lock.
    pub(crate) fn cancel(&mut self, owner: Owner) -> Vec<Owner> {
        let left = self.leave_line(owner).map(|wait| (wait.object, wait.mode));
        self.wake(left.into_iter())
    }

    pub(crate) fn strongest(&self, owner: Owner) -> Option<LockMode> {
        self.held.get(&owner)?.strongest
    }

    /// Looks through the owner's locks or through all waits, whichever are fewer.
    pub(crate) fn holds_awaited_lock(&self, owner: Owner) -> bool {
        let Some(Held { locks, .. }) = self.held.get(&owner) else { return false };
        if self.waits.len() < locks.len() {
            let others = self.waits.iter().filter(|&(&waiter, _)| waiter != owner);
            let mut awaited = others.flat_map(|(_, wait)| self.conflicting(wait.object, wait.mode));
            return awaited.any(|queue| queue.holders.contains(&owner));
        }
        let mut conflicting = locks.iter().flat_map(|&(o, m)| self.conflicting(o, m));
        conflicting.any(|queue| queue.line.values().any(|&waiter| waiter != owner))
    }

    /// Returns every conflicting holder, and then the nearest waiter of each conflicting line.
    pub(crate) fn obstacles(&self, owner: Owner) -> impl Iterator<Item = Obstacle> {
        self.waits.get(&owner).into_iter().flat_map(move |&wait| self.obstacles_to(owner, wait))
    }

    fn obstacles_to(&self, owner: Owner, wait: LockWait) -> impl Iterator<Item = Obstacle> {
        let holders = self.conflicting(wait.object, wait.mode).flat_map(|queue| &queue.holders);
        let lines = self.conflicting(wait.object, wait.mode).filter(move |_| wait.turn.newcomer);
        let ahead = lines.filter_map(move |queue| queue.line.range(..wait.turn).next_back());
        let holders = holders.filter(move |&&holder| holder != owner);
        let holders = holders.map(|&owner| Obstacle { owner, is_holder: true });
        holders.chain(ahead.map(|(_, &owner)| Obstacle { owner, is_holder: false }))
    }

    fn conflicting(&self, object: Object, mode: LockMode) -> impl Iterator<Item = &LockQueue> {
        object.conflicts(mode).filter_map(|key| self.queues.get(&key))
    }

    /// Grants in turn each wait that was behind a lock or wait in `gone` and now has no obstacle.
    fn wake(&mut self, gone: impl Iterator<Item = (Object, LockMode)>) -> Vec<Owner> {
        // All the rows of a table lead to that table's lines, which are gone through only once.
        let lines = gone.flat_map(|(object, mode)| object.conflicts(mode)).filter_map(|key| {
            Some((key, &self.queues.get(&key).filter(|queue| !queue.line.is_empty())?.line))
        });
        let mut candidates = BTreeMap::new();
        for ((scope, _), line) in lines.collect::<HashMap<_, _>>() {
            for (&turn, &waiter) in line {
                if self.obstacles(waiter).next().is_none() {
                    candidates.insert(turn, waiter);
                } else if turn.newcomer && matches!(scope, Scope::Object(_)) {
                    // What stops a newcomer stops all behind it that want the same object.
                    break;
                }
            }
        }
        // Owners that skip the line can conflict with each other, so each is checked again.
        let mut granted: Vec<Owner> = candidates.into_values().collect();
        granted.retain(|&waiter| {
            let free = self.obstacles(waiter).next().is_none();
            let wait = free.then(|| self.leave_line(waiter)).flatten();
            wait.map(|wait| self.grant(waiter, wait)).is_some()
        });
        granted
    }

    fn grant(&mut self, owner: Owner, wait: LockWait) {
        let held = self.held.entry(owner).or_default();
        held.locks.insert((wait.object, wait.mode));
        held.strongest = held.strongest.max(Some(wait.mode));
        for scope in wait.object.filed_under() {
            self.queues.entry((scope, wait.mode)).or_default().holders.insert(owner);
        }
    }

    fn leave_line(&mut self, owner: Owner) -> Option<LockWait> {
        let wait = self.waits.remove(&owner)?;
        self.unfile(wait.object, wait.mode, |queue| _ = queue.line.remove(&wait.turn));
        Some(wait)
    }

    fn unfile(&mut self, object: Object, mode: LockMode, remove: impl Fn(&mut LockQueue)) {
        for key in object.filed_under().map(|scope| (scope, mode)) {
            if let Some(queue) = self.queues.get_mut(&key) {
                remove(queue);
                if queue.holders.is_empty() && queue.line.is_empty() {
                    self.queues.remove(&key);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;

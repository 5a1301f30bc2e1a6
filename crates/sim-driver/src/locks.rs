//! The one table of table and row locks. It knows only of owners, objects and modes.
//!
//! Waiters go in arrival order, so a READ queues behind a waiting WRITE. The exception is an owner
//! that already has a lock in the table: those in line may be waiting for it, so it goes first.

mod deadlock;

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

pub(crate) use deadlock::Deadlock;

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

/// A set of objects under which claims are filed. A row's claim is filed twice: under its row and
/// under all rows, so that a claim on the table finds it without a search.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum ClaimIndex {
    Object(Object),
    AllRows(u32),
}

impl Object {
    fn filed_under(self) -> impl Iterator<Item = ClaimIndex> {
        let all_rows = self.row.map(|_| ClaimIndex::AllRows(self.table));
        std::iter::once(ClaimIndex::Object(self)).chain(all_rows)
    }

    /// Where the claims that overlap this object are filed.
    fn overlaps(self) -> [ClaimIndex; 2] {
        let other = match self.row {
            Some(_) => ClaimIndex::Object(Self { row: None, ..self }),
            None => ClaimIndex::AllRows(self.table),
        };
        [ClaimIndex::Object(self), other]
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

/// The claims of one mode under one index.
#[derive(Debug, Default)]
struct LockClaims {
    holders: BTreeSet<Owner>,
    line: BTreeMap<Turn, Owner>,
}

/// Why a waiter cannot go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Obstacle {
    /// This owner holds a conflicting lock.
    Holder(Owner),
    /// This owner is ahead in line for one.
    Waiter(Owner),
}

#[derive(Debug, Default)]
pub(crate) struct LockTable {
    claims: HashMap<(ClaimIndex, LockMode), LockClaims>,
    held: HashMap<Owner, BTreeSet<(Object, LockMode)>>,
    waits: BTreeMap<Owner, LockWait>,
    arrivals: u64,
}

impl LockTable {
    /// Grants the lock and returns true, or puts the owner in line.
    pub(crate) fn request(&mut self, owner: Owner, object: Object, mode: LockMode) -> bool {
        let from_table = (Object { row: None, ..object }, LockMode::Access)..;
        let next_held = self.held.get(&owner).and_then(|held| held.range(from_table).next());
        let newcomer = next_held.is_none_or(|(held, _)| held.table != object.table);
        self.arrivals += 1;
        let wait = LockWait { object, mode, turn: Turn { newcomer, arrival: self.arrivals } };
        let free = self.obstacles_to(owner, wait).next().is_none();
        if free {
            self.grant(owner, wait);
        } else {
            self.waits.insert(owner, wait);
            for index in object.filed_under() {
                self.claims.entry((index, mode)).or_default().line.insert(wait.turn, owner);
            }
        }
        free
    }

    /// Frees all of an owner's locks and ends its wait. Returns those who now get a lock.
    pub(crate) fn release(&mut self, owner: Owner) -> Vec<Owner> {
        let held = self.held.remove(&owner).unwrap_or_default();
        for &(object, mode) in &held {
            self.unfile(object, mode, |claims| _ = claims.holders.remove(&owner));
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
        self.held.get(&owner)?.iter().map(|&(_, mode)| mode).max()
    }

    /// Whether anyone waits for a lock that this owner holds.
    pub(crate) fn is_awaited(&self, owner: Owner) -> bool {
        let mut conflicting =
            self.held.get(&owner).into_iter().flatten().flat_map(|&(o, m)| self.conflicting(o, m));
        conflicting.any(|claims| claims.line.values().any(|&waiter| waiter != owner))
    }

    /// Returns every conflicting holder, and then the nearest waiter of each conflicting line.
    pub(crate) fn obstacles(&self, owner: Owner) -> impl Iterator<Item = Obstacle> {
        self.waits.get(&owner).into_iter().flat_map(move |&wait| self.obstacles_to(owner, wait))
    }

    fn obstacles_to(&self, owner: Owner, wait: LockWait) -> impl Iterator<Item = Obstacle> {
        let holders = self.conflicting(wait.object, wait.mode).flat_map(|claims| &claims.holders);
        let lines = self.conflicting(wait.object, wait.mode).filter(move |_| wait.turn.newcomer);
        let ahead = lines.filter_map(move |claims| claims.line.range(..wait.turn).next_back());
        let holders =
            holders.filter(move |&&holder| holder != owner).map(|&holder| Obstacle::Holder(holder));
        holders.chain(ahead.map(|(_, &waiter)| Obstacle::Waiter(waiter)))
    }

    fn conflicting(&self, object: Object, mode: LockMode) -> impl Iterator<Item = &LockClaims> {
        let modes = LockMode::ALL.into_iter().filter(move |other| other.conflicts_with(mode));
        modes
            .flat_map(move |other| object.overlaps().map(|index| (index, other)))
            .filter_map(|key| self.claims.get(&key))
    }

    /// Grants in turn the waits that the `gone` claims stood in the way of, if nothing else does.
    fn wake(&mut self, gone: impl Iterator<Item = (Object, LockMode)>) -> Vec<Owner> {
        let mut candidates = BTreeMap::new();
        for (object, mode) in gone {
            for claims in self.conflicting(object, mode) {
                for (&turn, &waiter) in &claims.line {
                    let wait = self.waits[&waiter];
                    // What stops a newcomer stops all behind it that want the same object.
                    let same_object = object.row.is_some() || wait.object.row.is_none();
                    let stopped = self.obstacles_to(waiter, wait).next().is_some();
                    if !stopped {
                        candidates.insert(turn, waiter);
                    } else if turn.newcomer && same_object {
                        break;
                    }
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
        self.held.entry(owner).or_default().insert((wait.object, wait.mode));
        for index in wait.object.filed_under() {
            self.claims.entry((index, wait.mode)).or_default().holders.insert(owner);
        }
    }

    fn leave_line(&mut self, owner: Owner) -> Option<LockWait> {
        let wait = self.waits.remove(&owner)?;
        self.unfile(wait.object, wait.mode, |claims| _ = claims.line.remove(&wait.turn));
        Some(wait)
    }

    fn unfile(&mut self, object: Object, mode: LockMode, remove: impl Fn(&mut LockClaims)) {
        for key in object.filed_under().map(|index| (index, mode)) {
            if let Some(claims) = self.claims.get_mut(&key) {
                remove(claims);
                if claims.holders.is_empty() && claims.line.is_empty() {
                    self.claims.remove(&key);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests;

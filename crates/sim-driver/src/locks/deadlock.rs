//! The search for a cycle among lock waits.

use foldhash::HashMap;

use super::{LockTable, Obstacle, Owner};

/// Transactions that each wait for the next, and the last for the first.
#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Deadlock {
    pub cycle: Vec<Owner>,
    /// The youngest transaction that holds a lock in the cycle. Ending one that only stands in line
    /// would not break it.
    pub victim: Owner,
}

impl Obstacle {
    pub(crate) fn owner(self) -> Owner {
        let (Self::Holder(owner) | Self::Waiter(owner)) = self;
        owner
    }
}

enum SearchState {
    /// The transaction is on the path being followed, at this depth.
    Open(usize),
    Cleared,
}

impl LockTable {
    /// Whether enough transactions wait for there to be a deadlock.
    pub(crate) fn may_deadlock(&self) -> bool {
        self.waits.len() > 1
    }

    pub(crate) fn find_deadlock(&self) -> Option<Deadlock> {
        let mut states = HashMap::default();
        // Every cycle has a member that holds a lock.
        for &start in self.waits.keys().filter(|waiter| self.held.contains_key(waiter)) {
            if states.contains_key(&start) {
                continue;
            }
            states.insert(start, SearchState::Open(0));
            let mut path = vec![(Obstacle::Holder(start), self.obstacles(start))];
            while let Some((reached, onward)) = path.last_mut() {
                let Some(next) = onward.next() else {
                    states.insert(reached.owner(), SearchState::Cleared);
                    path.pop();
                    continue;
                };
                match states.get(&next.owner()) {
                    Some(SearchState::Cleared) => {}
                    Some(&SearchState::Open(depth)) => {
                        let rest = path[depth + 1..].iter().map(|&(reached, _)| reached);
                        return Deadlock::through(std::iter::once(next).chain(rest));
                    }
                    None => {
                        states.insert(next.owner(), SearchState::Open(path.len()));
                        path.push((next, self.obstacles(next.owner())));
                    }
                }
            }
        }
        None
    }
}

impl Deadlock {
    fn through(cycle: impl Iterator<Item = Obstacle> + Clone) -> Option<Self> {
        let holders = cycle.clone().filter(|step| matches!(step, Obstacle::Holder(_)));
        let victim = holders.map(Obstacle::owner).max()?;
        Some(Self { cycle: cycle.map(Obstacle::owner).collect(), victim })
    }
}

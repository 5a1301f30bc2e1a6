//! The search for a cycle among lock waits.

use foldhash::HashMap;

use super::{LockTable, Obstacle, Owner};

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

    /// Returns a cycle of transactions that each wait for the next, and the victim among them.
    /// The victim is the youngest that holds a lock in the cycle, since ending one that only stands
    /// in line would not break it.
    pub(crate) fn find_deadlock(&self) -> Option<(Vec<Owner>, Owner)> {
        let mut states = HashMap::default();
        // Every cycle has a member that holds a lock.
        for &start in self.waits.keys().filter(|waiter| self.held.contains_key(waiter)) {
            if states.contains_key(&start) {
                continue;
            }
            states.insert(start, SearchState::Open(0));
            let mut path =
                vec![(Obstacle { owner: start, is_holder: true }, self.obstacles(start))];
            while let Some((reached, onward)) = path.last_mut() {
                let Some(next) = onward.next() else {
                    states.insert(reached.owner, SearchState::Cleared);
                    path.pop();
                    continue;
                };
                match states.get(&next.owner) {
                    Some(SearchState::Cleared) => {}
                    Some(&SearchState::Open(depth)) => {
                        let rest = path[depth + 1..].iter().map(|&(reached, _)| reached);
                        let cycle = std::iter::once(next).chain(rest);
                        let holders = cycle.clone().filter(|member| member.is_holder);
                        let victim = holders.map(|holder| holder.owner).max()?;
                        return Some((cycle.map(|member| member.owner).collect(), victim));
                    }
                    None => {
                        states.insert(next.owner, SearchState::Open(path.len()));
                        path.push((next, self.obstacles(next.owner)));
                    }
                }
            }
        }
        None
    }
}

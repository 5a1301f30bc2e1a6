//! The lines of the fair order. Each has one flow's requests that need the same counters.
//!
//! A line knows its flow's account at each counter, so one search finds them all. A line that has
//! no request is kept as a spare, because its flow is likely to come back.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};

use foldhash::HashMap;
use smallvec::SmallVec;

use super::ledger::Ledger;
use crate::Flow;
use crate::counters::Claim;
use crate::ranking::Ranking;
use crate::slab::Slab;

/// A new line replaces a spare one only if there are more spares than this. A debug build keeps
/// few, so that every test replaces some.
const SPARES: usize = if cfg!(debug_assertions) { 2 } else { 1024 };

#[derive(Debug, Clone, Default)]
pub(super) struct Line {
    flow: Flow,
    /// The counters, in ascending order, each with the flow's account there.
    pub(super) accounts: SmallVec<[(u32, u32); 4]>,
    /// How many of its requests run or wait.
    members: u32,
    is_listed_as_spare: bool,
    /// The waiters, by arrival.
    pub(super) waiters: Ranking<u64>,
    /// The counter at which the first waiter waits, and the flow's account there.
    pub(super) at: Option<(u32, u32)>,
    /// Whether slots are kept for the first waiter.
    pub(super) keeps: bool,
}

/// A flow, and the counters of one of its lines.
type Key = (Flow, SmallVec<[u32; 4]>);

#[derive(Debug, Clone, Default)]
pub(super) struct Lines {
    lines: Slab<Line>,
    by_key: HashMap<Key, u32>,
    /// The lines that have lost their last request, oldest first. Some may have gained another.
    spares: VecDeque<u32>,
}

impl Lines {
    /// Counts a request in its line, and returns that. `claims` must be sorted by counter.
    #[inline]
    pub(super) fn join(&mut self, flow: Flow, claims: &[Claim], ledger: &mut Ledger) -> u32 {
        let key = (flow, claims.iter().map(|claim| claim.counter).collect());
        let id = self.by_key.get(&key).copied().unwrap_or_else(|| self.add(key, ledger));
        self.lines[id].members += 1;
        id
    }

    /// Takes a request that neither runs nor waits any more out of its line's count.
    #[inline]
    pub(super) fn leave(&mut self, id: u32) {
        let line = &mut self.lines[id];
        line.members -= 1;
        if line.members == 0 && !std::mem::replace(&mut line.is_listed_as_spare, true) {
            self.spares.push_back(id);
        }
    }

    #[inline(never)]
    fn add(&mut self, key: Key, ledger: &mut Ledger) -> u32 {
        self.drop_a_spare(ledger);
        let id = self.lines.take(Line::default);
        let line = &mut self.lines[id];
        line.flow = key.0;
        line.accounts.extend(key.1.iter().map(|&counter| (counter, ledger.link(counter, key.0))));
        self.by_key.insert(key, id);
        id
    }

    fn drop_a_spare(&mut self, ledger: &mut Ledger) {
        while self.spares.len() > SPARES
            && let Some(id) = self.spares.pop_front()
        {
            let line = &mut self.lines[id];
            line.is_listed_as_spare = false;
            if line.members == 0 {
                let counters = line.accounts.iter().map(|&(counter, _)| counter);
                self.by_key.remove(&(line.flow, counters.collect()));
                line.accounts.drain(..).for_each(|(_, account)| ledger.unlink(account));
                return self.lines.free(id);
            }
        }
    }
}

impl Index<u32> for Lines {
    type Output = Line;

    #[inline]
    fn index(&self, id: u32) -> &Line {
        &self.lines[id]
    }
}

impl IndexMut<u32> for Lines {
    #[inline]
    fn index_mut(&mut self, id: u32) -> &mut Line {
        &mut self.lines[id]
    }
}

#[cfg(test)]
mod tests {
    use super::{Ledger, Lines, SPARES};
    use crate::Flow;
    use crate::counters::Claim;

    #[test]
    fn ever_new_flows_leave_only_the_spares_behind() {
        let (mut lines, mut ledger) = (Lines::default(), Ledger::default());
        let claims = [0, 1].map(|counter| Claim { counter, weight: 1 });
        let lasting = lines.join(Flow::default(), &claims, &mut ledger);
        for id in 1..5000 {
            let line = lines.join(Flow { id, ..Flow::default() }, &claims, &mut ledger);
            lines.leave(line);
        }
        // Besides the spares, there are the lasting line and the latest.
        assert_eq!(lines.by_key.len(), SPARES + 2);
        assert!(ledger.link(2, Flow::default()) as usize <= claims.len() * (SPARES + 2));
        assert_eq!(lines.join(Flow::default(), &claims, &mut ledger), lasting);
    }
}

//! A store in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{CounterName, Holding, News, Store, StoreError, Update};

/// A [`Store`] for the managers of one process, as in a test. Clones share one table.
#[derive(Debug, Clone)]
pub struct MemoryStore {
    table: Arc<Mutex<Table>>,
    started: Instant,
}

impl MemoryStore {
    /// Creates an empty store.
    pub fn new() -> Self {
        Self { table: Arc::default(), started: Instant::now() }
    }
}

impl Default for MemoryStore {
    fn default() -> Self {
        Self::new()
    }
}

impl Store for MemoryStore {
    fn exchange(&mut self, update: &Update) -> Result<News, StoreError> {
        let mut table = self.table.lock();
        Ok(table.exchange(self.started.elapsed(), update))
    }
}

#[derive(Debug, Clone, Default)]
pub(super) struct Table {
    /// When the table last had no replica, or was found to have lost data.
    born: Duration,
    replicas: BTreeMap<u64, Member>,
    pub(super) counters: BTreeMap<CounterName, BTreeMap<u64, Holding>>,
}

#[derive(Debug, Clone, Default)]
struct Member {
    number: u64,
    expires: Duration,
    /// The counters that others have changed since its last update.
    changed: BTreeSet<CounterName>,
}

impl Table {
    pub(super) fn exchange(&mut self, now: Duration, update: &Update) -> News {
        let expired = self.replicas.extract_if(.., |_, member| member.expires <= now);
        for replica in expired.map(|(replica, _)| replica).collect::<Vec<_>>() {
            self.remove_holdings(replica);
        }
        let last = self.replicas.get(&update.replica).map(|member| member.number);
        if last >= Some(update.number) {
            return News::default();
        }
        let is_intact = last >= update.confirmed;
        if self.replicas.is_empty() || !is_intact {
            self.born = now;
        }
        if update.is_whole && last.is_some() {
            self.remove_holdings(update.replica);
        }
        for (name, holding) in &update.holdings {
            self.set(name, update.replica, *holding);
        }

        let member =
            Member { number: update.number, expires: now + update.lease, ..Member::default() };
        let mut changed = self.replicas.insert(update.replica, member).unwrap_or_default().changed;
        changed.extend(update.holdings.iter().map(|(name, _)| name.clone()));
        let counters = changed.into_iter().filter_map(|name| {
            let mut others = self.counters.get(&name)?.clone();
            others.remove(&update.replica)?;
            Some((name, others.into_iter().collect()))
        });
        News { now, age: now - self.born, is_intact, counters: counters.collect() }
    }

    /// Returns the slots that the table keeps for a replica at `now`, in the counters of a key.
    #[cfg(all(test, feature = "toml"))]
    pub(super) fn slots_of(&self, now: Duration, replica: u64, key: &str) -> u32 {
        let is_alive = self.replicas.get(&replica).is_some_and(|member| now < member.expires);
        let own =
            self.counters.iter().filter(|(it, _)| it.key.as_deref().is_none_or(|it| it == key));
        own.filter_map(|(_, all)| all.get(&replica).filter(|_| is_alive)).map(|it| it.slots).sum()
    }

    fn remove_holdings(&mut self, replica: u64) {
        let held = self.counters.iter().filter(|(_, holders)| holders.contains_key(&replica));
        for name in held.map(|(name, _)| name.clone()).collect::<Vec<_>>() {
            self.set(&name, replica, None);
        }
    }

    fn set(&mut self, name: &CounterName, replica: u64, holding: Option<Holding>) {
        let mut holders = self.counters.remove(name).unwrap_or_default();
        holders.remove(&replica);
        for other in holders.keys() {
            self.replicas.entry(*other).and_modify(|it| _ = it.changed.insert(name.clone()));
        }
        holders.extend(holding.map(|holding| (replica, holding)));
        if !holders.is_empty() {
            self.counters.insert(name.clone(), holders);
        }
    }
}

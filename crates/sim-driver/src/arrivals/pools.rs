//! The connection pools: which session has which connection, and who waits for one.

use std::collections::VecDeque;

use foldhash::HashMap;

use super::schedule::Entry;
use crate::model::Pool;
use crate::time::Nanos;

pub(super) struct Pools {
    pools: Vec<OpenPool>,
    /// The connection of each session that has one.
    lent: HashMap<u64, Connection>,
}

struct OpenPool {
    free: VecDeque<u64>,
    grows: bool,
    /// Each waiting request, with its session and the time at which it asked.
    waiting: VecDeque<(u64, Nanos, Entry)>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct Connection {
    pool: usize,
    /// The `SessionID` that its requests are logged with.
    pub id: u64,
    /// How long the session waited for it.
    pub wait: Nanos,
}

impl Pools {
    pub(super) fn new(pools: &[Pool]) -> Self {
        let open = |pool: &Pool| OpenPool {
            free: pool.sessions.iter().copied().collect(),
            grows: pool.grows,
            waiting: VecDeque::new(),
        };
        Self { pools: pools.iter().map(open).collect(), lent: HashMap::default() }
    }

    #[inline]
    pub(super) fn connection(&self, session: u64) -> Option<Connection> {
        self.lent.get(&session).copied()
    }

    /// Returns the request, unless it has to wait for a connection.
    #[inline]
    pub(super) fn pass(&mut self, entry: Entry, session: u64, now: Nanos) -> Option<Entry> {
        let pool = entry.request.links.as_ref().and_then(|links| links.pool);
        let Some(pool) = pool.filter(|_| !self.lent.contains_key(&session)) else {
            return Some(entry);
        };
        let pool = pool as usize;
        let open = &mut self.pools[pool];
        let Some(id) = open.free.pop_front().or(open.grows.then_some(session)) else {
            open.waiting.push_back((session, now, entry));
            return None;
        };
        self.lent.insert(session, Connection { pool, id, wait: Nanos::ZERO });
        Some(entry)
    }

    /// Takes back the connection of a session that has ended. Returns the request that gets it.
    #[inline]
    pub(super) fn give_back(&mut self, session: u64, now: Nanos) -> Option<Entry> {
        if self.lent.is_empty() {
            return None;
        }
        let connection = self.lent.remove(&session)?;
        let open = &mut self.pools[connection.pool];
        let Some((session, since, entry)) = open.waiting.pop_front() else {
            open.free.push_back(connection.id);
            return None;
        };
        self.lent.insert(session, Connection { wait: now - since, ..connection });
        Some(entry)
    }

    /// Lets every pool grow, and returns the requests that waited.
    pub(super) fn abandon(&mut self) -> Vec<Entry> {
        let waiting = self.pools.iter_mut().flat_map(|pool| {
            pool.grows = true;
            pool.waiting.drain(..)
        });
        waiting.map(|(.., entry)| entry).collect()
    }
}

//! The lock table, with the requests that wait for locks and the delayed ones that hold some.

use std::collections::BTreeSet;
use std::sync::Arc;

use ampgate::core::RequestId;
use ampgate_classify::fold;
use foldhash::HashMap;

use crate::draw::Draw;
use crate::locks::{LockTable, Owner};
use crate::protocol::ActiveId;
use crate::time::Nanos;

#[derive(Default)]
pub(super) struct LockWaits {
    pub table: LockTable,
    /// Each table's number and hash, under every spelling that has been seen.
    tables: HashMap<Arc<str>, (u32, Draw)>,
    pub waiters: HashMap<Owner, ActiveId>,
    /// Transactions that hold locks while their request is delayed.
    pub delayed: HashMap<Owner, RequestId>,
    /// The delayed transactions whose locks are waited for, as the manager has been told.
    pub blocking: BTreeSet<Owner>,
    /// The delayed transactions that may have begun or ceased to block others.
    pub in_doubt: BTreeSet<Owner>,
    pub next_search: Option<Nanos>,
    /// The latest instant at which it is too late to search for deadlocks.
    pub searched_until: Nanos,
}

impl LockWaits {
    pub(super) fn table_named(&mut self, name: &Arc<str>) -> (u32, Draw) {
        if let Some(&known) = self.tables.get(name) {
            return known;
        }
        let folded = Arc::<str>::from(fold(name));
        let number = self.tables.len() as u32;
        let hash = Draw::from_text(&folded);
        let table = *self.tables.entry(folded).or_insert((number, hash));
        self.tables.insert(name.clone(), table);
        table
    }

    #[inline]
    pub(super) fn no_longer_delayed(&mut self, transaction: Owner) {
        if self.delayed.remove(&transaction).is_some() {
            self.blocking.remove(&transaction);
        }
    }

    #[inline]
    pub(super) fn search_is_due(&mut self, now: Nanos) -> bool {
        self.searched_until = now;
        self.next_search.is_some_and(|at| at <= now)
    }
}

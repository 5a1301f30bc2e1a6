//! A stage's locks, the search for deadlocks, and which delayed requests block others.

use std::collections::BTreeSet;
use std::sync::Arc;

use ampgate::core::RequestId;
use ampgate_classify::fold;
use ampgate_dbql::{EventKind, codes};
use foldhash::HashMap;

use super::Dispatcher;
use super::active_request::Blocked;
use super::ending::failure;
use crate::draw::Draw;
use crate::locks::{Deadlock, LockTable, Object, Obstacle, Owner};
use crate::protocol::{ActiveId, Message, Role};
use crate::time::Nanos;

#[derive(Default)]
pub(super) struct Locking {
    pub table: LockTable,
    /// Each table's number and hash, under every spelling that has been seen.
    tables: HashMap<Arc<str>, (u32, Draw)>,
    waiters: HashMap<Owner, ActiveId>,
    /// Transactions that hold locks while their request is delayed.
    delayed: HashMap<Owner, RequestId>,
    /// Those of them whose locks are waited for, as the manager has been told.
    blocking: BTreeSet<Owner>,
    /// Those of them for which that may have changed.
    in_doubt: BTreeSet<Owner>,
    next_search: Option<Nanos>,
    /// The latest instant at which the turn of the deadlock search has passed.
    searched_until: Nanos,
}

impl Locking {
    fn table_named(&mut self, name: &Arc<str>) -> (u32, Draw) {
        if let Some(&known) = self.tables.get(name) {
            return known;
        }
        let folded = Arc::<str>::from(fold(name));
        let number = self.tables.len() as u32;
        let hash = Draw::of_text(&folded);
        let table = *self.tables.entry(folded).or_insert((number, hash));
        self.tables.insert(name.clone(), table);
        table
    }

    pub(super) fn delayed_with_locks(&mut self, transaction: Owner, ticket: RequestId) {
        self.delayed.insert(transaction, ticket);
        self.in_doubt.insert(transaction);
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
        self.next_search() <= now
    }

    pub(super) fn next_search(&self) -> Nanos {
        self.next_search.unwrap_or(Nanos::NEVER)
    }
}

impl Dispatcher<'_> {
    /// Takes the present stage's remaining locks in order, and sends its steps once it has all.
    ///
    /// `blocked_on` is the AMP on which an AWT waited for the lock that has just been granted.
    pub(super) fn lock_and_send(&mut self, id: ActiveId, blocked_on: Option<u32>) {
        let request = &mut self.active[id];
        let job = request.incoming.job.clone();
        let position = request.running().position;
        let all = self.scenario.system.amps();
        let steps = &job.stages[position.stage].steps;
        for (index, step) in steps.iter().enumerate().skip(position.locked) {
            let Some(lock) = &step.lock else { continue };
            let (table, hash) = self.locking.table_named(&lock.table);
            let row = lock.row.map(|row| (request.amps_of(position.stage, index, all).start, row));
            if !self.locking.table.request(request.transaction, Object { table, row }, lock.mode) {
                request.running().position.locked = index + 1;
                return self.block(id, row.map_or(hash.below(all), |(amp, _)| amp), blocked_on);
            }
        }
        self.send_stage(id, blocked_on);
    }

    /// Begins a wait for a lock, which keeps one AWT on `amp`.
    fn block(&mut self, id: ActiveId, amp: u32, blocked_on: Option<u32>) {
        let request = &mut self.active[id];
        if blocked_on != Some(amp) {
            if let Some(old) = blocked_on {
                self.network.send(self.now, old..old + 1, Message::Unblock(id));
            }
            let mut message = request.message(Role::Blocked, self.now + self.network.latency);
            // If lock waiters were served by priority, later ones could take every AWT from the one
            // whose turn at the lock comes first.
            message.service_class.rank = u8::MAX;
            self.network.send(self.now, amp..amp + 1, Message::Start(message.into()));
            request.running().contacted.insert(amp..amp + 1);
        }
        request.running().blocked = Some(Blocked { since: self.now, amp });
        let locking = &mut self.locking;
        locking.waiters.insert(request.transaction, id);
        if !locking.delayed.is_empty() {
            let obstacles = locking.table.obstacles(request.transaction).map(Obstacle::owner);
            locking.in_doubt.extend(obstacles.filter(|other| locking.delayed.contains_key(other)));
        }
        if locking.table.may_deadlock() {
            let Nanos(interval) = self.scenario.system.deadlock_interval.into();
            let Nanos(earliest) = self.now.max(locking.searched_until + Nanos(1));
            locking.next_search = Some(Nanos(earliest.next_multiple_of(interval)));
        }
    }

    /// Ends a request's wait for a lock, if it has one, and says where its AWT is.
    fn stop_waiting(&mut self, id: ActiveId) -> Option<u32> {
        let request = &mut self.active[id];
        let transaction = request.transaction;
        let run = request.running();
        run.lock_wait = run.lock_wait_by(self.now);
        let blocked = run.blocked.take()?;
        self.locking.waiters.remove(&transaction);
        self.locking.in_doubt.extend(&self.locking.blocking);
        Some(blocked.amp)
    }

    /// Takes an aborted request out of the line for a lock, and says whether it was in one.
    pub(super) fn give_up_lock_wait(&mut self, id: ActiveId) -> bool {
        let was_waiting = self.stop_waiting(id).is_some();
        let granted = self.locking.table.cancel(self.active[id].transaction);
        self.resume(granted);
        was_waiting
    }

    /// Lets the requests go on that have just been granted their locks.
    pub(super) fn resume(&mut self, granted: Vec<Owner>) {
        for transaction in granted {
            let id = self.locking.waiters[&transaction];
            let blocked_on = self.stop_waiting(id);
            self.lock_and_send(id, blocked_on);
        }
    }

    #[inline]
    pub(super) fn update_blockers(&mut self) {
        let Locking { table, delayed, blocking, in_doubt, .. } = &mut self.locking;
        while let Some(transaction) = in_doubt.pop_first() {
            let Some(&ticket) = delayed.get(&transaction) else { continue };
            let is_blocking = table.is_awaited(transaction);
            let changed = if is_blocking {
                blocking.insert(transaction)
            } else {
                blocking.remove(&transaction)
            };
            if changed {
                self.core.set_blocking(self.now.into(), ticket, is_blocking);
            }
        }
    }

    pub(super) fn break_deadlocks(&mut self) {
        while let Some(Deadlock { cycle, victim }) = self.locking.table.find_deadlock() {
            let query_id = |owner| self.active[self.locking.waiters[owner]].incoming.id;
            let cycle: Vec<_> = cycle.iter().map(|owner| query_id(owner).to_string()).collect();
            let detail = format!("requests {} wait for each other's locks", cycle.join(", "));
            self.output.log(self.now, EventKind::Deadlock, Some(query_id(&victim)), detail);
            let failure = failure(codes::DEADLOCK, "aborted to break a deadlock");
            self.abort(self.locking.waiters[&victim], Some(failure));
        }
        self.locking.next_search = None;
    }
}

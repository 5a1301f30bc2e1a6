//! A stage's locks, the search for deadlocks, and which delayed requests block others.

use ampgate_dbql::{EventKind, codes};

use super::Dispatcher;
use super::active_request::Blocked;
use super::ending::failure;
use crate::locks::{Object, Owner};
use crate::protocol::{ActiveId, Message, Role};
use crate::time::Nanos;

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
            let (table, hash) = self.locks.table_named(&lock.table);
            let row = lock.row.map(|row| (request.amps_of(position.stage, index, all).start, row));
            if !self.locks.table.request(request.transaction, Object { table, row }, lock.mode) {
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
            request.running().contact(&(amp..amp + 1));
        }
        request.running().blocked = Some(Blocked { since: self.now, amp });
        let transaction = request.transaction;
        self.report_between_tasks(id);
        let locks = &mut self.locks;
        locks.waiters.insert(transaction, id);
        if !locks.delayed.is_empty() {
            let obstacles = locks.table.obstacles(transaction).map(|other| other.owner);
            locks.in_doubt.extend(obstacles.filter(|other| locks.delayed.contains_key(other)));
        }
        if locks.table.may_deadlock() {
            let Nanos(interval) = self.scenario.system.deadlock_interval.into();
            let Nanos(earliest) = self.now.max(locks.searched_until + Nanos(1));
            locks.next_search = Some(Nanos(earliest.next_multiple_of(interval)));
        }
    }

    /// Ends a request's wait for a lock, if it has one, and says where its AWT is.
    fn stop_waiting(&mut self, id: ActiveId) -> Option<u32> {
        let request = &mut self.active[id];
        let transaction = request.transaction;
        let run = request.running();
        run.lock_wait = run.lock_wait_by(self.now);
        let blocked = run.blocked.take()?;
        self.locks.waiters.remove(&transaction);
        self.locks.in_doubt.extend(&self.locks.blocking);
        self.report_between_tasks(id);
        Some(blocked.amp)
    }

    /// Takes an aborted request out of the line for a lock, and says whether it was in one.
    pub(super) fn give_up_lock_wait(&mut self, id: ActiveId) -> bool {
        let was_waiting = self.stop_waiting(id).is_some();
        let granted = self.locks.table.cancel(self.active[id].transaction);
        self.resume(granted);
        was_waiting
    }

    /// Lets the requests go on that have just been granted their locks.
    pub(super) fn resume(&mut self, granted: Vec<Owner>) {
        for transaction in granted {
            let id = self.locks.waiters[&transaction];
            let blocked_on = self.stop_waiting(id);
            self.lock_and_send(id, blocked_on);
        }
    }

    #[inline]
    pub(super) fn update_blockers(&mut self) {
        let locks = &mut self.locks;
        while let Some(transaction) = locks.in_doubt.pop_first() {
            let Some(&ticket) = locks.delayed.get(&transaction) else { continue };
            let is_blocking = locks.table.holds_awaited_lock(transaction);
            let changed = if is_blocking {
                locks.blocking.insert(transaction)
            } else {
                locks.blocking.remove(&transaction)
            };
            if changed {
                self.core.set_blocking(self.now.into(), ticket, is_blocking);
            }
        }
    }

    pub(super) fn break_deadlocks(&mut self) {
        while let Some((cycle, victim)) = self.locks.table.find_deadlock() {
            let query_id = |owner| self.active[self.locks.waiters[owner]].incoming.id;
            let cycle: Vec<_> = cycle.iter().map(|owner| query_id(owner).to_string()).collect();
            let detail = format!("requests {} wait for each other's locks", cycle.join(", "));
            self.output.log(self.now, EventKind::Deadlock, Some(query_id(&victim)), detail);
            let failure = failure(codes::DEADLOCK, "aborted to break a deadlock");
            self.abort(self.locks.waiters[&victim], Some(failure));
        }
        self.locks.next_search = None;
    }
}

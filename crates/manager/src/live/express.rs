//! Express requests, which start without the core and end without the lock.
//!
//! While nobody waits and its counters have room to spare, a request that no rule follows only
//! takes a *seat*. Whoever needs the core for anything else first submits the requests that are
//! still seated, so the core then decides as if it had known of them all along.

use std::sync::Arc;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};

use slotmap::Key;

use super::Locks;
use super::entry::EntryId;
use super::state::{Accepted, State};
use super::sync::AtomicU64;
use crate::core::{Admission, Submission};
use crate::{Query, SessionId};

/// An arrival searches the seats, so there are few.
const SEATS: usize = 64;

/// No request has this `QueryID`.
const VACANT: u64 = 0;

/// The `QueryID` of the request in each seat. A seat is taken under the lock, and is vacated by the
/// request's end or by its submission, whichever comes first.
pub(super) struct Seats(Box<[AtomicU64]>);

/// What the core would need to know of a seat's latest request, besides what its entry has. The
/// entry outlives the request, for the seat's next one to use.
pub(super) struct Express {
    entry: EntryId,
    query: Arc<Query>,
    locks: Locks,
}

impl Seats {
    /// A manager with a log, metrics or a store has no seats, because those need every request.
    pub(super) fn new(state: &State) -> Self {
        let seats = if state.is_observed || state.leasing.is_some() { 0 } else { SEATS };
        Self((0..seats).map(|_| AtomicU64::new(VACANT)).collect())
    }

    /// Ends the request that took a seat. Returns false if it has been submitted to the core.
    #[inline]
    pub(super) fn leave(&self, seat: u8, query_id: u64) -> bool {
        self.0[usize::from(seat)].compare_exchange(query_id, VACANT, AcqRel, Acquire).is_ok()
    }
}

impl State {
    /// Returns a vacant seat for an arrival, if it may be an express request.
    #[inline]
    pub(super) fn find_seat(&mut self, seats: &Seats, id: SessionId, query: &Query) -> Option<u8> {
        let seat = seats.0.iter().position(|seat| seat.load(Acquire) == VACANT)?;
        // Every other seat that has been used may be taken, and all those before this one are.
        let most_others = self.express.len().saturating_sub(1).max(seat);
        let is_express = self.closing.is_none() && self.core.is_express(id, query, most_others);
        is_express.then_some(seat as u8)
    }

    #[inline]
    pub(super) fn take_seat(
        &mut self,
        (seats, seat): (&Seats, u8),
        session: SessionId,
        query: Arc<Query>,
        locks: Locks,
    ) -> Accepted {
        let entry = match self.express.get_mut(usize::from(seat)) {
            Some(request) => {
                (request.query, request.locks) = (query, locks);
                self.last_query += 1;
                let entry = &mut self.entries[request.entry];
                (entry.query_id, entry.session, entry.arrived) =
                    (self.last_query, session, self.now);
                request.entry
            }
            None => self.add_express(session, query, locks),
        };
        seats.0[usize::from(seat)].store(self.last_query, Relaxed);
        Accepted { entry, query_id: self.last_query, seat: Some(seat), waits: false }
    }

    /// Tells the core of every seated request, which is an ordinary one from then on.
    #[inline]
    pub(super) fn submit_express(&mut self, seats: &Seats) {
        if !self.express.is_empty() {
            self.vacate(seats);
        }
    }

    #[inline(never)]
    fn add_express(&mut self, session: SessionId, query: Arc<Query>, locks: Locks) -> EntryId {
        let entry = self.add_entry(session, None);
        self.express.push(Express { entry, query, locks });
        entry
    }

    #[inline(never)]
    fn vacate(&mut self, seats: &Seats) {
        let mut seats = seats.0.iter();
        self.express.retain(|request| {
            let runs = seats.next().is_some_and(|seat| seat.swap(VACANT, AcqRel) != VACANT);
            if !runs {
                self.entries.remove(request.entry);
            }
            runs
        });
        self.express.sort_unstable_by_key(|request| self.entries[request.entry].query_id);
        for Express { entry, query, locks } in self.express.drain(..) {
            let (tag, entry) = (entry.data().as_ffi(), &mut self.entries[entry]);
            let submission = Submission { arrived: Some(entry.arrived), ..locks.submission(tag) };
            match self.core.submit(self.now, entry.session, query, submission) {
                Admission::Started(id) => entry.id = Some(id),
                _ => unreachable!("an express request has room"),
            }
        }
    }
}

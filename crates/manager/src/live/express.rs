//! Express requests, which start and may end without the core.
//!
//! While nobody waits and its counters have room to spare, a request that no rule follows is only
//! listed. Whoever needs the core for anything else first submits the listed requests, so the core
//! then decides as if it had known of them all along.

use std::sync::Arc;

use slotmap::Key;

use super::Locks;
use super::entry::EntryId;
use super::state::{Accepted, State};
use crate::core::{Admission, Submission};
use crate::{Query, SessionId};

/// What the core will need to know of an express request, besides what its entry has.
pub(super) struct Express {
    entry: EntryId,
    query: Arc<Query>,
    locks: Locks,
}

impl State {
    /// Whether an arrival may be an express request. A log, metrics, a store and a drain all need
    /// the core to see every request.
    #[inline]
    pub(super) fn is_express(&mut self, session: SessionId, query: &Query) -> bool {
        !self.is_observed
            && self.leasing.is_none()
            && self.closing.is_none()
            && self.core.is_express(session, query, self.express.len())
    }

    #[inline]
    pub(super) fn start_express(
        &mut self,
        session: SessionId,
        query: Arc<Query>,
        locks: Locks,
    ) -> Accepted {
        let accepted = self.add_entry(session, Some(self.express.len() as u32), None);
        self.express.push(Express { entry: accepted.entry, query, locks });
        accepted
    }

    /// Ends a request if it is still an express one. Returns whether it was.
    #[inline]
    pub(super) fn end_express(&mut self, key: EntryId) -> bool {
        let Some(place) = self.entries[key].express else { return false };
        self.express.swap_remove(place as usize);
        if let Some(moved) = self.express.get(place as usize) {
            self.entries[moved.entry].express = Some(place);
        }
        self.remove_entry(key);
        true
    }

    /// Tells the core of every express request, which is an ordinary one from then on.
    #[inline]
    pub(super) fn submit_express(&mut self) {
        if !self.express.is_empty() {
            self.submit_listed();
        }
    }

    #[inline(never)]
    fn submit_listed(&mut self) {
        self.express.sort_unstable_by_key(|request| self.entries[request.entry].query_id);
        for Express { entry, query, locks } in self.express.drain(..) {
            let (tag, entry) = (entry.data().as_ffi(), &mut self.entries[entry]);
            let submission = Submission { arrived: Some(entry.arrived), ..locks.submission(tag) };
            match self.core.submit(self.now, entry.session, query, submission) {
                Admission::Started(id) => (entry.id, entry.express) = (Some(id), None),
                _ => unreachable!("an express request has room"),
            }
        }
    }
}

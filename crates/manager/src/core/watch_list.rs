//! The running requests for which some exception can still fire, filed so that a periodic check
//! looks only at those that have changed and those whose time has come.

use std::collections::BTreeSet;
use std::ops::{Index, IndexMut};
use std::time::Duration;

use slotmap::DenseSlotMap;

use super::checks::{Watch, WatchId};

slotmap::new_key_type! {
    struct ChangeId;
}

#[derive(Debug, Clone, Copy)]
enum Filed {
    /// Its usage or its exceptions have changed since the last check.
    Changed(ChangeId),
    /// If nothing changes, an exception fires from this moment on, or never.
    Due(Option<Duration>),
}

#[derive(Debug, Clone, Default)]
pub(super) struct Watches {
    all: DenseSlotMap<WatchId, (Watch, Filed)>,
    changed: DenseSlotMap<ChangeId, WatchId>,
    due: BTreeSet<(Duration, WatchId)>,
}

impl Watches {
    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = WatchId> {
        self.all.keys()
    }

    /// Lists the watches that have begun or changed since the last check.
    pub(super) fn changed(&self) -> impl Iterator<Item = WatchId> {
        self.changed.values().copied()
    }

    /// Returns the unchanged watch for which an exception will fire first.
    pub(super) fn first_due(&self) -> Option<WatchId> {
        self.due.first().map(|&(_, id)| id)
    }

    pub(super) fn insert(&mut self, watch: Watch) -> WatchId {
        self.all.insert_with_key(|id| (watch, Filed::Changed(self.changed.insert(id))))
    }

    #[inline]
    pub(super) fn remove(&mut self, id: WatchId) -> Option<Watch> {
        let (watch, filed) = self.all.remove(id)?;
        self.unfile(id, filed);
        Some(watch)
    }

    /// Has the next check look at a watch.
    #[inline]
    pub(super) fn note_change(&mut self, id: WatchId) {
        if let Filed::Due(_) = self.all[id].1 {
            let filed = Filed::Changed(self.changed.insert(id));
            self.refile(id, filed);
        }
    }

    /// Counts the watches that are due as changed, and lists all that a check must look at.
    pub(super) fn begin_check(&mut self, now: Duration) -> Vec<WatchId> {
        while let Some(&(_, id)) = self.due.first().filter(|&&(at, _)| at <= now) {
            self.note_change(id);
        }
        self.changed().collect()
    }

    /// Lets the checks pass over a changed watch until it changes again or is `due`.
    pub(super) fn put_aside(&mut self, id: WatchId, due: Option<Duration>) {
        self.refile(id, Filed::Due(due));
        self.due.extend(due.map(|at| (at, id)));
    }

    fn refile(&mut self, id: WatchId, filed: Filed) {
        let old = std::mem::replace(&mut self.all[id].1, filed);
        self.unfile(id, old);
    }

    #[inline]
    fn unfile(&mut self, id: WatchId, filed: Filed) {
        match filed {
            Filed::Changed(change) => _ = self.changed.remove(change),
            Filed::Due(Some(at)) => _ = self.due.remove(&(at, id)),
            Filed::Due(None) => {}
        }
    }
}

impl Index<WatchId> for Watches {
    type Output = Watch;

    fn index(&self, id: WatchId) -> &Watch {
        &self.all[id].0
    }
}

impl IndexMut<WatchId> for Watches {
    fn index_mut(&mut self, id: WatchId) -> &mut Watch {
        &mut self.all[id].0
    }
}

//! Shared limits in a running service. The timer reviews the leases, and a thread of its own
//! carries each update to the store, so that a store that hangs holds nothing else up.

use std::hash::BuildHasher;
use std::time::Duration;

use super::shared::Shared;
use super::state::State;
use super::sync;
use super::warning::Warning;
use crate::sharing::{Mode, Replica, SharingStatus, Store, Terms, Update};

pub(super) struct Leasing {
    pub(super) replica: Replica,
    /// The update that the store's thread has yet to take.
    outbox: Option<Update>,
    /// The mode and the number of failures that were last reported.
    reported: (Mode, u64),
}

impl Leasing {
    pub(super) fn new(terms: Terms) -> Box<Self> {
        // The standard library seeds this hasher from the operating system.
        let id = std::hash::RandomState::new().hash_one(std::process::id());
        let replica = Replica::new(id, terms);
        Box::new(Self { replica, outbox: None, reported: (Mode::Connecting, 0) })
    }
}

/// Carries updates to the store until the manager stops, and then gives all slots back.
pub(super) fn exchange(shared: &Shared, mut store: Box<dyn Store>) {
    loop {
        let mut state = shared.lock();
        let is_stopping = state.is_stopping;
        let Some(leasing) = &mut state.leasing else { return };
        if is_stopping {
            let farewell = leasing.replica.farewell();
            drop(state);
            // If this fails, the slots come back when the lease ends.
            return drop(store.exchange(&farewell));
        }
        let Some(update) = leasing.outbox.take() else {
            drop(sync::wait(&shared.wake_store, state, None));
            continue;
        };
        drop(state);
        let answer = store.exchange(&update).map_err(|error| error.to_string());
        shared.change(|state, now| {
            let Some(leasing) = &mut state.leasing else { return };
            leasing.replica.answer(now, &mut state.core, update.number, answer);
            state.follow_leases();
        });
    }
}

impl State {
    /// Brings the leases up to date, and posts an update to the store if one is due.
    #[cold]
    pub(super) fn review_leases(&mut self) {
        let Some(leasing) = &mut self.leasing else { return };
        if let Some(update) = leasing.replica.review(self.now, &mut self.core) {
            leasing.outbox = Some(update);
            self.effects.add().wake_store = true;
        }
        self.follow_leases();
    }

    /// Returns when the timer must next review the leases, if there is a store.
    pub(super) fn next_review(&self) -> Option<Duration> {
        Some(self.leasing.as_ref()?.replica.next_deadline(self.core.wants_lease()))
    }

    #[cold]
    pub(super) fn wake_timer_for_review(&mut self) {
        if let Some(deadline) = self.next_review() {
            self.wake_timer_by(deadline);
        }
    }

    /// Takes up the replica's deadlines, and reports what has changed.
    fn follow_leases(&mut self) {
        self.wake_timer_for_review();
        let Some(leasing) = &mut self.leasing else { return };
        self.lease_end = leasing.replica.lease_end();
        let SharingStatus { mode, failures, ref error } = *leasing.replica.status();
        let before = std::mem::replace(&mut leasing.reported, (mode, failures));
        #[cfg(feature = "metrics")]
        if self.metrics.is_some() && before != (mode, failures) {
            let report = self.effects.add().store_report.get_or_insert((mode, 0));
            *report = (mode, report.1 + failures - before.1);
        }
        match mode {
            _ if mode == before.0 => {}
            Mode::Connecting => self.effects.add().warnings.push(Warning::LeaseEnded),
            Mode::Settling => self.effects.add().warnings.push(Warning::EmptyStore),
            Mode::CutOff => {
                let error = error.clone().unwrap_or_default();
                self.effects.add().warnings.push(Warning::CutOff { error });
            }
            Mode::Leasing => {
                #[cfg(feature = "tracing")]
                self.effects.add().traces.push(super::trace::Trace::Leasing);
            }
        }
    }
}

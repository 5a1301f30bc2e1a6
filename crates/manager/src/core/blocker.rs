//! Delayed requests whose transactions hold locks that running requests wait for.

use std::collections::BTreeMap;
use std::time::Duration;

use super::RequestId;
use crate::ruleset::{BlockAction, Settings};

#[derive(Debug, Clone, Default)]
pub(super) struct Blocker {
    suspects: BTreeMap<RequestId, BlockingWaiter>,
}

#[derive(Debug, Clone, Default)]
struct BlockingWaiter {
    /// Since when it has blocked without a break. `None` if it does not now.
    since: Option<Duration>,
    logged: bool,
}

impl BlockingWaiter {
    fn due_at(&self, settings: &Settings) -> Option<Duration> {
        let nothing_left_to_do = self.logged && settings.block_action == BlockAction::Log;
        let patience = settings.exception_interval * settings.block_cycles?;
        self.since.filter(|_| !nothing_left_to_do).map(|since| since + patience)
    }
}

impl Blocker {
    pub(super) fn set(&mut self, now: Duration, id: RequestId, is_blocking: bool) {
        if is_blocking {
            self.suspects.entry(id).or_default().since.get_or_insert(now);
        } else if let Some(suspect) = self.suspects.get_mut(&id) {
            suspect.since = None;
        }
    }

    /// For a request that no longer waits.
    pub(super) fn forget(&mut self, id: RequestId) {
        self.suspects.remove(&id);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.suspects.is_empty()
    }

    /// When the first will have blocked long enough.
    pub(super) fn next_due(&self, settings: &Settings) -> Option<Duration> {
        self.suspects.values().filter_map(|suspect| suspect.due_at(settings)).min()
    }

    /// Those to act on at a check, in arrival order, each with how long it has blocked.
    pub(super) fn take_due(
        &mut self,
        now: Duration,
        settings: &Settings,
    ) -> Vec<(RequestId, Duration)> {
        let due = self.suspects.iter_mut().filter_map(|(&id, suspect)| {
            suspect.due_at(settings).filter(|&due| due <= now)?;
            suspect.logged = true;
            Some((id, now - suspect.since?))
        });
        due.collect()
    }
}

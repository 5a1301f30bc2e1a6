//! Tracks the delayed requests whose transactions hold locks that running requests wait for.

use std::collections::BTreeMap;
use std::time::Duration;

use ampgate_rules::ruleset::{BlockAction, Settings};
use ampgate_throttle::Ticket as RequestId;

#[derive(Debug, Clone, Default)]
pub(super) struct Blocker {
    waiters: BTreeMap<RequestId, BlockingWaiter>,
}

#[derive(Debug, Clone, Default)]
struct BlockingWaiter {
    /// When the waiter began to block without a break, or `None` if it does not block now.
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
            self.waiters.entry(id).or_default().since.get_or_insert(now);
        } else if let Some(waiter) = self.waiters.get_mut(&id) {
            waiter.since = None;
        }
    }

    pub(super) fn forget(&mut self, id: RequestId) {
        self.waiters.remove(&id);
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    /// Returns when the first waiter will have blocked long enough to be acted on.
    pub(super) fn next_due(&self, settings: &Settings) -> Option<Duration> {
        self.waiters.values().filter_map(|waiter| waiter.due_at(settings)).min()
    }

    /// Returns the waiters to act on at a check, in arrival order, with how long each has blocked.
    pub(super) fn take_due(
        &mut self,
        now: Duration,
        settings: &Settings,
    ) -> Vec<(RequestId, Duration)> {
        let due = self.waiters.iter_mut().filter_map(|(&id, waiter)| {
            waiter.due_at(settings).filter(|&due| due <= now)?;
            waiter.logged = true;
            Some((id, now - waiter.since?))
        });
        due.collect()
    }
}

//! All of a replica's stakes. A review visits only those in which something can have changed.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::time::Duration;

use foldhash::{HashMap, HashSet};

use super::stake::{Moment, Stake};
use super::{CounterName, Holding};
use crate::core::SharedCounter;
use crate::{Core, Query};

/// Every stake is reviewed this often, so that slots which are no longer wanted go back.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The rest after a review, for each stake that it visited and for each that there is. These are
/// several times what the review takes, so that it has the manager's lock only now and then.
const REST_PER_VISIT: Duration = Duration::from_micros(4);
const REST_PER_STAKE: Duration = Duration::from_nanos(100);

#[derive(Debug, Default)]
pub(super) struct Stakes {
    all: HashMap<CounterName, Stake>,
    /// The stakes that the next review visits.
    active: HashSet<CounterName>,
    /// When each stake is next checked, in order of time.
    checks: VecDeque<(Duration, CounterName)>,
    /// The counters that the store may still list, and that have no stake.
    given_up: Vec<CounterName>,
    /// Those that the last update took out of the store.
    withdrawn: Vec<CounterName>,
    visited: usize,
    latest_place: u64,
    unsettled_since: Option<Duration>,
}

impl Stakes {
    /// Whether the store has nothing to tell the replica, and nothing to be told.
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty() && self.given_up.is_empty()
    }

    /// Returns how long to leave the manager alone after the last review.
    pub(super) fn rest(&self) -> Duration {
        REST_PER_VISIT * self.visited as u32 + REST_PER_STAKE * self.all.len() as u32
    }

    /// Returns the latest place that the replica has in any line in which it is still waiting.
    pub(super) fn latest_place(&self) -> u64 {
        self.latest_place
    }

    /// Returns the latest time since which some stake's slots have been on their way.
    pub(super) fn unsettled_since(&self) -> Option<Duration> {
        self.unsettled_since
    }

    pub(super) fn activate_all(&mut self) {
        self.active.extend(self.all.keys().cloned());
    }

    pub(super) fn take_news(&mut self, counters: Vec<(CounterName, Vec<(u64, Holding)>)>) {
        for (name, others) in counters {
            if let Some(stake) = self.all.get_mut(&name) {
                stake.others = others;
                self.active.insert(name);
            }
        }
    }

    /// Keeps the stakes of these counters alone.
    pub(super) fn replace_counters(&mut self, counters: Vec<SharedCounter>) {
        self.active.clear();
        self.take_demands(counters);
        let gone = self.all.extract_if(|name, _| !self.active.contains(name));
        self.given_up.extend(gone.map(|(name, _)| name));
    }

    /// Gives each of the core's shared counters the lease that is now due to it.
    pub(super) fn review<Q: Borrow<Query>>(&mut self, core: &mut Core<Q>, moment: &Moment) {
        let now = moment.now;
        self.take_demands(core.take_demands(now));
        while let Some((due, name)) = self.checks.pop_front_if(|check| check.0 <= now) {
            if self
                .all
                .get_mut(&name)
                .and_then(|it| it.next_check.take_if(|at| *at == due))
                .is_some()
            {
                self.active.insert(name);
            }
        }
        (self.visited, self.latest_place, self.unsettled_since) = (self.active.len(), 0, None);
        // A new set is as large as it needs to be, so it stays quick to go through.
        for name in std::mem::take(&mut self.active) {
            let stake = self.all.get_mut(&name).expect("an active stake exists");
            let Some(lease) = stake.review(moment) else {
                core.end_lease(now, &stake.counter);
                self.given_up.extend(self.all.remove(&name).and_then(|it| it.sent).map(|_| name));
                continue;
            };
            core.set_lease(now, &stake.counter, lease);
            self.latest_place = self.latest_place.max(stake.waiting_since().unwrap_or(0));
            self.unsettled_since = self.unsettled_since.max(stake.unsettled_since);
            if stake.next_check.is_none() {
                stake.next_check = Some(now + CHECK_INTERVAL);
                self.checks.push_back((now + CHECK_INTERVAL, name.clone()));
            }
            if stake.is_active() {
                self.active.insert(name);
            }
        }
    }

    /// Returns up to `most` holdings that the store may not have, and takes them to have been sent.
    /// With `is_whole` the store keeps no others.
    pub(super) fn send(
        &mut self,
        is_whole: bool,
        most: usize,
    ) -> Vec<(CounterName, Option<Holding>)> {
        if is_whole {
            self.given_up.clear();
            self.all.values_mut().for_each(|stake| stake.sent = None);
            self.activate_all();
        }
        // A counter may have come back into use since it was given up.
        self.given_up.retain(|name| self.all.get(name).is_none_or(|stake| stake.sent.is_none()));
        self.withdrawn = self.given_up.split_off(self.given_up.len().saturating_sub(most));
        let mut holdings: Vec<_> = self.withdrawn.iter().map(|name| (name.clone(), None)).collect();
        for name in &self.active {
            let stake = self.all.get_mut(name).expect("an active stake exists");
            if stake.has_unsent() && holdings.len() < most {
                (stake.sent, stake.is_in_doubt) = (Some(stake.to_send), false);
                holdings.push((name.clone(), stake.sent));
            }
        }
        holdings
    }

    /// Sends everything again, because the last update or its news may have been lost.
    pub(super) fn doubt_all(&mut self) {
        self.given_up.append(&mut self.withdrawn);
        self.all.values_mut().for_each(|stake| stake.is_in_doubt = true);
        self.activate_all();
    }

    fn take_demands(&mut self, counters: Vec<SharedCounter>) {
        for counter in counters {
            self.active.insert(counter.name.clone());
            match self.all.get_mut(&counter.name) {
                Some(stake) => stake.counter = counter,
                None => _ = self.all.insert(counter.name.clone(), Stake::new(counter)),
            }
        }
    }
}

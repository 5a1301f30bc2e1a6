//! All of a replica's stakes, and which of them a review visits.
//!
//! A service may have thousands of tenants at work, of which only a few wait for slots. So most
//! reviews visit only the urgent stakes. Every 10 ms or so, one visits all that are in use.

use std::borrow::Borrow;
use std::collections::VecDeque;
use std::time::Duration;

use ampgate_throttle::Which;
use foldhash::{HashMap, HashSet};

use super::replica::POLL;
use super::stake::{Moment, Stake};
use super::{CounterName, Holding};
use crate::core::SharedCounter;
use crate::{Core, Query};

/// Every stake is reviewed this often, so that slots which are no longer wanted go back.
const CHECK_INTERVAL: Duration = Duration::from_secs(1);
/// The rest after a review for each stake that it visited, and after a wide one for each that there
/// is. These are several times what the review takes, so that it has the lock only now and then.
const REST_PER_VISIT: Duration = Duration::from_micros(10);
const REST_PER_STAKE: Duration = Duration::from_nanos(100);

#[derive(Debug, Default)]
pub(super) struct Stakes {
    all: HashMap<CounterName, Stake>,
    /// The stakes that the next review visits, whatever their demand.
    urgent: HashSet<CounterName>,
    /// The further ones that the next wide review visits, and when that is due.
    active: HashSet<CounterName>,
    next_wide: Duration,
    /// When each stake is next checked, in order of time.
    checks: VecDeque<(Duration, CounterName)>,
    /// The stakes that may have something to send.
    unsent: HashSet<CounterName>,
    /// The counters that the store may still list, and that have no stake.
    given_up: Vec<CounterName>,
    /// Those that the last update took out of the store.
    withdrawn: Vec<CounterName>,
    latest_place: u64,
    unsettled_since: Option<Duration>,
}

impl Stakes {
    /// Whether the store has nothing to tell the replica, and nothing to be told.
    pub(super) fn is_empty(&self) -> bool {
        self.all.is_empty() && self.given_up.is_empty()
    }

    /// Returns how long to leave the manager alone before the next review.
    pub(super) fn rest(&self) -> Duration {
        REST_PER_VISIT * self.urgent.len() as u32
    }

    /// Returns the latest place that the replica has in any line in which it is still waiting.
    pub(super) fn latest_place(&self) -> u64 {
        self.latest_place
    }

    /// Returns the latest time since which some stake's slots have been on their way.
    pub(super) fn unsettled_since(&self) -> Option<Duration> {
        self.unsettled_since
    }

    pub(super) fn visit_all_next(&mut self) {
        self.urgent.extend(self.all.keys().cloned());
    }

    pub(super) fn take_news(&mut self, counters: Vec<(CounterName, Vec<(u64, Holding)>)>) {
        for (name, others) in counters {
            if let Some(stake) = self.all.get_mut(&name) {
                stake.others = others;
                self.urgent.insert(name);
            }
        }
    }

    /// Keeps only the stakes whose counters the core still has, after a change of ruleset.
    pub(super) fn replace_counters<Q: Borrow<Query>>(&mut self, now: Duration, core: &mut Core<Q>) {
        let counters = core.take_demands(now, Which::Used);
        self.urgent = counters.into_iter().map(|counter| self.take_demand(counter)).collect();
        let gone = self.all.extract_if(|name, _| !self.urgent.contains(name));
        self.given_up.extend(gone.map(|(name, _)| name));
    }

    /// Gives the core's shared counters the leases that are now due to them.
    pub(super) fn review<Q: Borrow<Query>>(&mut self, core: &mut Core<Q>, moment: &Moment) {
        let (now, mut names) = (moment.now, std::mem::take(&mut self.urgent));
        let which = if now < self.next_wide { Which::Urgent } else { Which::Used };
        if which == Which::Urgent {
            let stakes = names.iter().filter_map(|name| self.all.get(name));
            stakes.for_each(|stake| core.mark(&stake.counter));
        }
        names.extend(core.take_demands(now, which).into_iter().map(|it| self.take_demand(it)));
        if which == Which::Used {
            names.extend(std::mem::take(&mut self.active));
            while let Some((due, name)) = self.checks.pop_front_if(|check| check.0 <= now) {
                let stake = self.all.get_mut(&name);
                names.extend(
                    stake.and_then(|it| it.next_check.take_if(|at| *at == due)).map(|_| name),
                );
            }
            let rest = REST_PER_VISIT * names.len() as u32 + REST_PER_STAKE * self.all.len() as u32;
            self.next_wide = now + POLL.max(rest);
        }
        (self.latest_place, self.unsettled_since) = (0, None);
        for name in names {
            self.visit(name, core, moment);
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
            self.doubt_all();
            self.given_up.clear();
            self.all.values_mut().for_each(|stake| stake.sent = None);
        }
        // A counter may have come back into use since it was given up.
        self.given_up.retain(|name| self.all.get(name).is_none_or(|stake| stake.sent.is_none()));
        self.withdrawn = self.given_up.split_off(self.given_up.len().saturating_sub(most));
        let mut holdings: Vec<_> = self.withdrawn.iter().map(|name| (name.clone(), None)).collect();
        for name in std::mem::take(&mut self.unsent) {
            let Some(stake) = self.all.get_mut(&name).filter(|it| it.has_unsent()) else {
                continue;
            };
            if holdings.len() < most {
                (stake.sent, stake.is_in_doubt) = (Some(stake.to_send), false);
                holdings.push((name, stake.sent));
            } else {
                self.unsent.insert(name);
            }
        }
        holdings
    }

    /// Sends everything again, because the last update or its news may have been lost.
    pub(super) fn doubt_all(&mut self) {
        self.given_up.append(&mut self.withdrawn);
        self.all.values_mut().for_each(|stake| stake.is_in_doubt = true);
        self.unsent.extend(self.all.keys().cloned());
        self.visit_all_next();
    }

    fn visit<Q: Borrow<Query>>(&mut self, name: CounterName, core: &mut Core<Q>, moment: &Moment) {
        let Some(stake) = self.all.get_mut(&name) else { return };
        let Some(lease) = stake.review(moment) else {
            core.end_lease(moment.now, &stake.counter);
            return self
                .given_up
                .extend(self.all.remove(&name).and_then(|it| it.sent).map(|_| name));
        };
        core.set_lease(moment.now, &stake.counter, lease);
        self.latest_place = self.latest_place.max(stake.waiting_since().unwrap_or(0));
        self.unsettled_since = self.unsettled_since.max(stake.unsettled_since);
        if stake.next_check.is_none() {
            stake.next_check = Some(moment.now + CHECK_INTERVAL);
            self.checks.push_back((moment.now + CHECK_INTERVAL, name.clone()));
        }
        if stake.has_unsent() {
            self.unsent.insert(name.clone());
        }
        if stake.unsettled_since.is_some() || stake.waiting_since().is_some() {
            self.urgent.insert(name);
        } else if stake.is_active() {
            self.active.insert(name);
        }
    }

    /// Gives a stake its counter's demand, and returns its name.
    fn take_demand(&mut self, counter: SharedCounter) -> CounterName {
        let name = counter.name.clone();
        match self.all.get_mut(&name) {
            Some(stake) => stake.counter = counter,
            None => _ = self.all.insert(name.clone(), Stake::new(counter)),
        }
        name
    }
}

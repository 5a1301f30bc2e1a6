//! Works out which counters were full while a request waited, and who filled them.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::run::{LimitChange, SlotUse};
use indexmap::IndexMap;
use itertools::Itertools;
use serde::{Serialize, Serializer};

use crate::by_name::ByName;
use crate::intervals::{Intervals, Periods};
use crate::reader::{ReadError, RunReader};
use crate::serde_as::seconds;

/// One counter of a throttle. It displays as the rule's name with any key and replica, as in
/// `OnePerUser (ann) on api-1`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct Counter {
    /// The name of the throttle, or of the workload whose own limit it is.
    pub rule: Arc<str>,
    /// The user, account, profile or object, if the throttle has a counter for each.
    pub key: Option<Arc<str>>,
    /// In a replay of several replicas, the one whose counter it is, unless they share it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replica: Option<Arc<str>>,
}

impl Counter {
    /// Names a rule whose counter is not known.
    pub(super) fn of_rule(rule: &Arc<str>) -> Self {
        Self { rule: rule.clone(), key: None, replica: None }
    }
}

impl fmt::Display for Counter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.rule)?;
        self.key.iter().try_for_each(|key| write!(f, " ({key})"))?;
        self.replica.iter().try_for_each(|replica| write!(f, " on {replica}"))
    }
}

pub(super) fn as_labels<S: Serializer>(counters: &[Counter], out: S) -> Result<S::Ok, S::Error> {
    out.collect_seq(counters.iter().map(Counter::to_string))
}

/// A request's wait for one counter.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ThrottleWait {
    /// The counter that was full.
    #[serde(flatten)]
    pub counter: Counter,
    /// The limits that it had while it was full, in the order in which they first applied.
    pub limits: Vec<u32>,
    /// The time for which it was full while the request waited.
    #[serde(rename = "seconds", with = "seconds")]
    pub time: Duration,
    /// The part of that time during which no other counter was full.
    #[serde(with = "seconds")]
    pub alone: Duration,
    /// The number of requests that held its slots during that time.
    pub holder_count: u64,
    /// The requests that held its slots longest, with the longest first.
    pub holders: Vec<SlotHolder>,
}

/// A request that held a slot for which another waited.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct SlotHolder {
    /// The holder's `QueryID`.
    pub query_id: u64,
    /// The time for which it held a slot while the counter was full and the other request waited.
    #[serde(rename = "seconds", with = "seconds")]
    pub time: Duration,
    /// The user who sent it.
    pub user: Option<Arc<str>>,
    /// The workload in which it started.
    pub workload: Option<String>,
    /// Whether it is a row of a load job. A replayed job holds its slots until its last row ends.
    #[serde(rename = "load_job")]
    pub is_load_job: bool,
}

/// A request's wait in the delay queue, divided among the counters that were full.
#[derive(Default)]
pub(super) struct QueueWait {
    /// The longest wait comes first. The holders have no user or workload yet.
    pub throttles: Vec<ThrottleWait>,
    /// Each set of counters that were full together, and for how long, in order of occurrence.
    pub full_together: IndexMap<Vec<Counter>, Duration>,
}

impl QueueWait {
    /// Divides the wait of a `request` that was in the delay queue only within `period`.
    pub(super) fn new(
        run: &dyn RunReader,
        request: u64,
        period: Range<Duration>,
        most_holders: usize,
    ) -> Result<Self, ReadError> {
        let mut slots = Vec::new();
        let mut counters = BTreeSet::new();
        for slot in run.slots() {
            let slot = slot?;
            if slot.request == request {
                let SlotUse { rule, key, replica, .. } = SlotUse::clone(&slot);
                counters.insert(Counter { rule, key, replica });
                slots.push(slot);
            } else if held(&slot).start <= period.end && slot.until >= period.start {
                slots.push(slot);
            }
        }
        let changes = run.limits().load()?;

        let mut waits = Vec::new();
        for counter in counters {
            let (own, others): (Vec<_>, Vec<_>) = (slots.iter().map(|slot| &**slot))
                .filter(|slot| slot.rule == counter.rule && slot.key == counter.key)
                .filter(|slot| slot.replica == counter.replica)
                .partition(|slot| slot.request == request);
            let changes: Vec<_> =
                LimitChange::of_counter(&changes, &counter.rule, counter.key.as_deref()).collect();
            let (full, limits) = full_periods(&own, &others, &changes);
            let time = full.time_within(&(Duration::ZERO..Duration::MAX));
            let (holders, holder_count) = holders(&others, &full, most_holders);
            if !time.is_zero() {
                let alone = Duration::ZERO;
                let wait = ThrottleWait { counter, limits, time, alone, holder_count, holders };
                waits.push((wait, full));
            }
        }

        let full_together = full_together(&waits);
        let mut throttles: Vec<_> = waits.into_iter().map(|(wait, _)| wait).collect();
        for wait in &mut throttles {
            wait.alone =
                full_together.get(&[wait.counter.clone()][..]).copied().unwrap_or_default();
        }
        throttles.sort_by_key(|wait| Reverse(wait.time));
        Ok(Self { throttles, full_together })
    }

    /// Shortens every time in proportion, if the whole wait is longer than `delay`. The claims of a
    /// prediction are as simulated, while its delay is anchored to the log and may be shorter.
    pub(super) fn shorten_to(&mut self, delay: Duration) {
        let whole = self.full_together.values().sum::<Duration>().as_nanos();
        if whole <= delay.as_nanos() {
            return;
        }
        let shorten = |time: &mut Duration| {
            *time = Duration::from_nanos((time.as_nanos() * delay.as_nanos() / whole) as u64);
        };
        self.full_together.values_mut().for_each(shorten);
        let rounded_off = delay - self.full_together.values().sum();
        self.full_together.values_mut().take(1).for_each(|first| *first += rounded_off);
        for ThrottleWait { counter, time, alone, holders, .. } in &mut self.throttles {
            let sets = || self.full_together.iter().filter(|(set, _)| set.contains(counter));
            *time = sets().map(|(_, time)| time).sum();
            *alone = sets().filter(|(set, _)| set.len() == 1).map(|(_, time)| time).sum();
            holders.iter_mut().for_each(|holder| shorten(&mut holder.time));
        }
    }
}

/// Returns the period from the first of a request's claims until the last was granted or ended.
pub(super) fn claimed_wait(
    run: &dyn RunReader,
    request: u64,
) -> Result<Range<Duration>, ReadError> {
    let mut own = run.slots().filter_ok(|slot| slot.request == request);
    own.fold_ok(Duration::MAX..Duration::ZERO, |period, slot| {
        period.start.min(slot.from)..period.end.max(held(&slot).start)
    })
}

/// Returns, for each workload that has a limit, how long other requests held its slots while a
/// predicted `request` was `running`. Anchored records can overlap more than the limit allows.
pub(super) fn held_beside(
    run: &dyn RunReader,
    request: u64,
    running: Range<Duration>,
) -> Result<ByName<Duration>, ReadError> {
    // The slots have the simulation's times, in which the request began when it got its own.
    let first = run.slots().filter_ok(|slot| slot.request == request).next().transpose()?;
    let start = first.map_or(running.start, |slot| held(&slot).start);
    let end = start + running.end.saturating_sub(running.start);
    let mut times = ByName::default();
    for slot in run.slots() {
        let slot = slot?;
        let held = held(&slot);
        let time = times.get_or_insert_with(&slot.rule, Duration::default);
        if slot.request != request {
            *time += held.end.min(end).saturating_sub(held.start.max(start));
        }
    }
    times.entries.retain(|(rule, _)| run.summary().workload(rule).is_some());
    Ok(times)
}

type Claims<'a> = [&'a SlotUse];

/// Returns when a claim held its slot. The period is empty if it never got one.
fn held(slot: &SlotUse) -> Range<Duration> {
    slot.granted.unwrap_or(slot.until)..slot.until
}

/// Returns when one counter had no room for a request's `own` claims, and its limits then.
fn full_periods(own: &Claims, others: &Claims, changes: &[&LimitChange]) -> (Periods, Vec<u32>) {
    let waiting = |slot: &SlotUse| slot.from..held(slot).start;
    let mut demand = Intervals::default();
    for slot in own {
        demand.add(waiting(slot), slot.weight);
    }
    for slot in others {
        demand.add(held(slot), slot.weight);
    }
    // These empty intervals divide the periods, so that each has a single limit.
    for change in changes {
        demand.add(change.at..change.at, 1);
    }
    let mut full = Periods::default();
    let mut limits = Vec::new();
    for (period, wanted) in demand.levels() {
        let so_far = &changes[..changes.partition_point(|change| change.at <= period.start)];
        if let Some(limit) = so_far.last().and_then(|change| change.limit)
            && wanted > limit
            && own.iter().any(|slot| waiting(slot).contains(&period.start))
        {
            full.push(period);
            limits.push(limit);
        }
    }
    (full, limits.into_iter().unique().collect())
}

/// Returns the `most` requests that held `slots` longest while their counter was `full`, and the
/// number of all that held one then.
fn holders(slots: &Claims, full: &Periods, most: usize) -> (Vec<SlotHolder>, u64) {
    let time = |slot: &&SlotUse| (slot.request, full.time_within(&held(slot)));
    let mut claims: Vec<_> = slots.iter().map(time).filter(|(_, time)| !time.is_zero()).collect();
    claims.sort_unstable_by_key(|&(request, _)| request);
    let total = |own: &[(u64, Duration)]| (own[0].0, own.iter().map(|claim| claim.1).sum());
    let times: Vec<(u64, Duration)> = claims.chunk_by(|a, b| a.0 == b.0).map(total).collect();
    let count = times.len() as u64;
    let longest = times.into_iter().k_smallest_by_key(most, |&(id, time)| (Reverse(time), id));
    let holder = |(query_id, time)| SlotHolder {
        query_id,
        time,
        user: None,
        workload: None,
        is_load_job: false,
    };
    (longest.map(holder).collect(), count)
}

fn full_together(waits: &[(ThrottleWait, Periods)]) -> IndexMap<Vec<Counter>, Duration> {
    let mut all = Intervals::default();
    for period in waits.iter().flat_map(|(_, full)| full.iter()) {
        all.add(period, 1);
    }
    let mut sets = IndexMap::new();
    for (period, _) in all.levels().filter(|&(_, full)| full > 0) {
        let full = waits.iter().filter(|(_, full)| !full.time_within(&period).is_zero());
        let set = full.map(|(wait, _)| wait.counter.clone()).collect();
        *sets.entry(set).or_default() += period.end - period.start;
    }
    sets
}

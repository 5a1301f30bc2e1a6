//! What each meter has admitted, and whether it acts now.

use std::ops::{Index, IndexMut};
use std::time::Duration;

use ampgate_classify::fold;
use ampgate_rules::ruleset::{Id, IdVec, Meter, MeterId, OverLimit, Ruleset, StateId};
use ampgate_throttle::{Demand, Lease, Need};
use smallvec::SmallVec;

use super::active_rules::ActiveRules;
use super::keys::{Key, ReplicaId};
use super::names::by_name;
use super::timer::earlier;
use super::window::Window;

/// Identifies one replica's count of a meter.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct TrackId {
    pub(super) meter: MeterId,
    pub(super) replica: ReplicaId,
}

impl TrackId {
    /// Names the counter by which the delay queue knows whether the meter is closed.
    pub(super) fn need(self, active: &ActiveRules) -> Need<Key> {
        Need { key: self.replica.own(None), ..Need::shared(active.index_of(self.meter)) }
    }
}

pub(super) type TrackIds = SmallVec<[TrackId; 4]>;

#[derive(Debug, Clone)]
pub(super) struct Meters {
    /// The tracks of each replica that has sent a request. It is empty if there are no meters.
    replicas: Vec<IdVec<MeterId, MeterTrack>>,
    /// When the meters must next be brought up to date, because time will have changed one.
    pub(super) due: Option<Duration>,
}

#[derive(Debug, Clone)]
pub(super) struct MeterTrack {
    pub(super) window: Window,
    /// The limit in the present state.
    pub(super) limit: Option<u32>,
    /// The part of the limit that this replica may use, if the meter is leased.
    pub(super) lease: Option<Lease>,
    /// The action in the present state.
    pub(super) action: OverLimit,
    qualify: Duration,
    /// Since when the count has been at or above the limit.
    at_rate_since: Option<Duration>,
    /// Whether it has counted a request since its demand was last taken.
    has_counted: bool,
}

impl Meters {
    /// Returns empty meters that are due at once.
    pub(super) fn new(active: &ActiveRules, now: Duration) -> Self {
        let mut meters = Self { replicas: Vec::new(), due: None };
        meters.reach(ReplicaId::NONE, active, now);
        meters
    }

    /// Gives a replica its tracks, and makes them due, unless it has them.
    pub(super) fn reach(&mut self, replica: ReplicaId, active: &ActiveRules, now: Duration) {
        let meters = active.rules.meters();
        while self.replicas.len() <= replica.0 as usize && !meters.is_empty() {
            let tracks = meters.entries().map(|(id, meter)| MeterTrack {
                window: Window::new(meter.unit.duration()),
                limit: None,
                lease: active.shared_name(active.index_of(id)).map(|_| Lease::FIRST),
                action: OverLimit::Delay,
                qualify: meter.qualify,
                at_rate_since: None,
                has_counted: false,
            });
            self.replicas.push(tracks.collect());
            self.make_due(now);
        }
    }

    /// Carries the meters over to a new ruleset. One with the same name and unit keeps its count.
    pub(super) fn carried_over(
        &self,
        old: &Ruleset,
        new: &ActiveRules,
        last_replica: ReplicaId,
        now: Duration,
    ) -> Self {
        let mut carried = Self::new(new, now);
        carried.reach(last_replica, new, now);
        let meters = by_name(old.meters(), |meter| &meter.name);
        for (id, meter) in new.rules.meters().entries() {
            let named = meters.get(&fold(&meter.name)).copied();
            let Some(same) = named.filter(|&it| old.meters()[it].unit == meter.unit) else {
                continue;
            };
            for (tracks, before) in carried.replicas.iter_mut().zip(&self.replicas) {
                let MeterTrack { qualify, lease, .. } = tracks[id];
                tracks[id] = MeterTrack { qualify, lease, ..before[same].clone() };
            }
        }
        carried
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.replicas.is_empty()
    }

    /// Lists the tracks that can count a request. A shared meter has only one.
    pub(super) fn ids(&self, rules: &Ruleset) -> TrackIds {
        let replicas = (0..self.replicas.len() as u32).map(ReplicaId);
        let all = replicas.flat_map(|replica| {
            let meters = (0..rules.meters().len()).map(MeterId::from_index);
            meters.map(move |meter| TrackId { meter, replica })
        });
        all.filter(|id| id.replica == ReplicaId::NONE || !rules.meters()[id.meter].shared).collect()
    }

    #[inline]
    pub(super) fn is_due(&self, now: Duration) -> bool {
        self.due.is_some_and(|due| due <= now)
    }

    /// Makes the meters due, because their terms may have changed.
    pub(super) fn make_due(&mut self, now: Duration) {
        self.due = (!self.is_empty()).then_some(now);
    }

    /// Returns those that a request waits for, of the meters that have yet to count it. In a fair
    /// queue that is only one: a closed one that rejects, or else the slowest that is closed.
    pub(super) fn awaited(&self, ids: TrackIds, active: &ActiveRules, now: Duration) -> TrackIds {
        if !active.policy().is_fair {
            return ids;
        }
        let rank = |&id: &TrackId| {
            let track = &self[id];
            let gap = track.window.unit.checked_div(track.limit.unwrap_or(u32::MAX));
            let rejects = track.action == OverLimit::Reject;
            (track.is_closed(now), rejects, gap.unwrap_or(Duration::MAX))
        };
        ids.into_iter().max_by_key(rank).into_iter().collect()
    }

    /// Returns when the count of a meter that is at its rate will next fall.
    pub(super) fn next_expiry(&self) -> Option<Duration> {
        let at_rate = self.replicas.iter().flatten().filter(|track| track.is_at_rate());
        at_rate.filter_map(|track| track.window.next_expiry()).min()
    }

    /// Counts a request in a meter that is up to date. Returns whether the meter was acting.
    pub(super) fn count(&mut self, id: TrackId, now: Duration) -> bool {
        let track = &mut self[id];
        let was_acting = track.acts(now);
        track.window.add();
        track.has_counted = true;
        track.note_rate(now);
        let next_change = track.next_change(now);
        self.due = earlier(self.due, next_change);
        was_acting
    }

    /// Ends the qualifying of the meters that are under their rate, and sets the next deadline.
    ///
    /// This comes after the deferred requests have been admitted. A count that they fill again at
    /// once has not left the rate, or else every expiry would open the meter to all of them.
    pub(super) fn settle(&mut self, now: Duration) {
        let tracks = self.replicas.iter_mut().flat_map(|tracks| tracks.iter_mut());
        for track in tracks.filter(|track| !track.is_at_rate()) {
            track.at_rate_since = None;
        }
        self.due = self.replicas.iter().flatten().filter_map(|track| track.next_change(now)).min();
    }
}

impl Index<TrackId> for Meters {
    type Output = MeterTrack;

    fn index(&self, id: TrackId) -> &MeterTrack {
        &self.replicas[id.replica.0 as usize][id.meter]
    }
}

impl IndexMut<TrackId> for Meters {
    fn index_mut(&mut self, id: TrackId) -> &mut MeterTrack {
        &mut self.replicas[id.replica.0 as usize][id.meter]
    }
}

impl MeterTrack {
    /// Slides the window to `now`, and takes up the rule's terms in a state.
    pub(super) fn update(&mut self, now: Duration, meter: &Meter, state: StateId) {
        self.limit = meter.limit.in_state(state);
        self.action = meter.over_limit.in_state(state);
        self.window.slide(now);
        self.note_rate(now);
    }

    /// Whether the meter defers or rejects the requests that it would count.
    pub(super) fn is_closed(&self, now: Duration) -> bool {
        self.action != OverLimit::Warn && self.acts(now)
    }

    /// Returns the count at which the meter acts on this replica.
    pub(super) fn own_limit(&self) -> Option<u32> {
        let part = |it: Lease| if self.action == OverLimit::Warn { it.expected } else { it.slots };
        self.limit.map(|limit| limit.min(self.lease.map_or(limit, part)))
    }

    /// Returns the lease of the meter's counter in the delay queue, which is all or nothing.
    pub(super) fn gate(&self, now: Duration) -> Lease {
        let expected = self.lease.zip(self.limit).map_or(0, |(it, limit)| it.expected.min(limit));
        let left = u64::from(expected).saturating_sub(self.window.total()) as u32;
        match self.is_closed(now) {
            true => Lease { slots: 0, expected: left },
            false => Lease { slots: u32::MAX, expected: u32::MAX },
        }
    }

    /// Returns the demand for places in the window, given that for its counter in the delay queue.
    pub(super) fn take_demand(&mut self, now: Duration, at_gate: Demand) -> Demand {
        self.window.slide(now);
        let (used, Demand { wanted, heaviest, .. }) = (self.window.total(), at_gate);
        let has_started = std::mem::take(&mut self.has_counted);
        Demand { used, peak: used, wanted: used + wanted, heaviest, has_started }
    }

    fn acts(&self, now: Duration) -> bool {
        self.is_at_rate() && self.at_rate_since.is_some_and(|since| since + self.qualify <= now)
    }

    fn is_at_rate(&self) -> bool {
        self.own_limit().is_some_and(|limit| self.window.total() >= limit.into())
    }

    fn note_rate(&mut self, now: Duration) {
        if self.is_at_rate() {
            self.at_rate_since.get_or_insert(now);
        }
    }

    /// Returns when time alone could next lower the count or make the meter begin to act.
    fn next_change(&self, now: Duration) -> Option<Duration> {
        let qualified = self.at_rate_since.map(|since| since + self.qualify);
        earlier(self.window.next_expiry(), qualified.filter(|&at| at > now))
    }
}

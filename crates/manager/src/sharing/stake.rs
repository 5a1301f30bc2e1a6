//! One replica's stake in one counter: what it asks for, and what it may admit.

use std::time::Duration;

use ampgate_throttle::{Demand, Lease};
use smallvec::SmallVec;

use super::division::{divide, part_for_now};
use super::{Holding, Mode};
use crate::core::SharedCounter;

/// A replica goes on asking for what it needed for up to twice this long, so that it does not lose
/// its slots between two requests.
const NEED_LASTS: Duration = Duration::from_millis(20);
/// A replica goes on wanting slots in advance for up to twice this long after it needed them.
const WANT_LASTS: Duration = Duration::from_secs(5);
/// A replica that has slots goes to the back of the line after this long, if another has too few.
const TURN: Duration = Duration::from_millis(200);

/// What a replica knows at the moment at which it reviews its stakes.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moment {
    pub(super) now: Duration,
    /// The store's clock, in microseconds.
    pub(super) store_time: u64,
    pub(super) mode: Mode,
    /// Whether the store has just answered, so that it has the holdings that were last sent.
    pub(super) is_confirmed: bool,
    pub(super) replica: u64,
    /// The fallback share is a limit divided by this.
    pub(super) replicas: u32,
    /// The latest place that the replica has in any line in which it is still waiting.
    pub(super) latest_place: u64,
}

#[derive(Debug, Clone)]
pub(super) struct Stake {
    /// The counter, with the demand that has yet to be reviewed.
    pub(super) counter: SharedCounter,
    /// What the replica holds and asks for.
    holding: Holding,
    /// What it would now tell the store, and what it last did.
    pub(super) to_send: Holding,
    pub(super) sent: Option<Holding>,
    /// Whether a failed exchange has left `sent` and `others` in doubt.
    pub(super) is_in_doubt: bool,
    pub(super) others: Vec<(u64, Holding)>,
    /// What the counter may admit.
    granted: u32,
    need: RecentMax,
    want: RecentMax,
    turn: Option<Turn>,
    /// Since when slots have been on their way to or from the replica, with none arriving.
    pub(super) unsettled_since: Option<Duration>,
    /// When the stake is next reviewed, even if nothing happens to it.
    pub(super) next_check: Option<Duration>,
}

#[derive(Debug, Clone, Copy)]
struct Turn {
    since: Duration,
    /// Whether a request has started in it. The turn is then timed from that start.
    is_used: bool,
}

impl Stake {
    pub(super) fn new(counter: SharedCounter) -> Self {
        Self {
            counter,
            holding: Holding::default(),
            to_send: Holding::default(),
            sent: None,
            is_in_doubt: false,
            others: Vec::new(),
            granted: 0,
            need: RecentMax::default(),
            want: RecentMax::default(),
            turn: None,
            unsettled_since: None,
            next_check: None,
        }
    }

    /// Takes in the counter's demand, and returns what it may admit. The result is `None` if the
    /// counter is for a key, and the replica has no more use for it.
    pub(super) fn review(&mut self, moment: &Moment) -> Option<Lease> {
        let demand = std::mem::take(&mut self.counter.demand);
        let lease = match self.counter.limit {
            Some(limit) => {
                self.ask(demand, limit, moment);
                self.take_turns(demand, moment);
                self.grant(narrow(demand.used), limit, moment)
            }
            None => {
                // The others must still know what runs here, in case they have a limit.
                let used = narrow(demand.used);
                self.holding = Holding { slots: used, least: 1, need: used, want: used, since: 0 };
                (self.granted, self.turn, self.unsettled_since) = (0, None, None);
                Lease::FIRST
            }
        };
        // A need changes all the time, and matters to the others only while someone is short.
        let is_short = |other: &(u64, Holding)| other.1.need > other.1.slots;
        let matters = self.holding.need > self.granted || self.others.iter().any(is_short);
        self.to_send = match matters || self.counter.only_warns {
            true => self.holding,
            false => Holding { least: 1, need: 0, since: 0, ..self.holding },
        };
        let is_idle = self.holding.want == 0 && demand.wanted == 0;
        (!(is_idle && self.counter.is_keyed)).then_some(lease)
    }

    /// Returns the replica's place in the line, if it has too few slots for its heaviest waiter.
    pub(super) fn waiting_since(&self) -> Option<u64> {
        (self.holding.need > 0 && self.granted < self.holding.least).then_some(self.holding.since)
    }

    /// Whether a review could change something, even with no demand and no news.
    pub(super) fn is_active(&self) -> bool {
        let Holding { slots, need, .. } = self.holding;
        need > 0 || slots > self.granted
    }

    pub(super) fn has_unsent(&self) -> bool {
        self.is_in_doubt || self.sent != Some(self.to_send)
    }

    /// Works out what to ask for.
    fn ask(&mut self, demand: Demand, limit: u32, moment: &Moment) {
        let Demand { peak, wanted, heaviest, .. } = demand;
        // A request that weighs more than the limit waits for a higher one.
        let least = if heaviest <= limit { heaviest.max(1) } else { 1 };
        let with_room_for_one = peak + u64::from(least);
        let need = if heaviest == 0 {
            peak
        } else if with_room_for_one > self.granted.into() {
            wanted
        } else {
            // The waiters have room here, so another rule holds them.
            self.need = RecentMax::default();
            wanted.min(with_room_for_one)
        };
        let need = self.need.add(moment.now, NEED_LASTS, narrow(need)).min(limit);
        let want = match self.want.add(moment.now, WANT_LASTS, need) {
            0 => u32::from(!self.counter.is_keyed),
            recent => (recent + recent / 2).max(limit / moment.replicas),
        };
        let since = match (need, self.holding.need) {
            (0, _) => 0,
            (_, 0) => moment.store_time,
            _ => self.holding.since,
        };
        self.holding = Holding { least, need, want: want.min(limit), since, ..self.holding };
    }

    /// Works out what the counter may admit, and so what the replica must hold.
    fn grant(&mut self, used: u32, limit: u32, moment: &Moment) -> Lease {
        let (Holding { least, need, .. }, only_warns) = (self.holding, self.counter.only_warns);
        let share = (limit / moment.replicas).max(least).min(limit);
        let most = if moment.mode == Mode::Leasing { limit } else { share };
        let (part, room) = self.part_and_room(limit, moment.replica);
        let (part, before) = (part.min(most), self.granted);
        let (aim, sent) = (part.min(room), self.sent.map_or(0, |sent| sent.slots));
        self.granted = match moment.mode {
            Mode::Connecting => 0,
            Mode::CutOff => share,
            _ if moment.is_confirmed && !self.is_in_doubt => aim.min(sent),
            _ => aim.min(sent).min(self.granted),
        };
        self.holding.slots = used.max(aim).max(self.granted);

        let is_unsettled = self.granted < part.min(need) || (used > aim && !only_warns);
        let has_moved = self.granted != before || aim > self.granted;
        let since = self.unsettled_since.filter(|_| !has_moved).unwrap_or(moment.now);
        self.unsettled_since = is_unsettled.then_some(since);

        let expected = match moment.mode {
            Mode::CutOff => share,
            _ if only_warns => self.left_by_others(limit),
            _ => self.left_by_others(limit).max(self.equal_part(limit)).min(most).max(self.granted),
        };
        Lease { slots: self.granted, expected }
    }

    /// Times the replica's turn, and ends it if another replica is waiting for one.
    fn take_turns(&mut self, demand: Demand, moment: &Moment) {
        let has_room = demand.used + u64::from(self.holding.least) <= self.granted.into();
        self.turn = match self.turn {
            _ if self.holding.need == 0 => None,
            Some(turn) if turn.is_used => Some(turn),
            _ if demand.has_started => Some(Turn { since: moment.now, is_used: true }),
            turn => has_room.then(|| turn.unwrap_or(Turn { since: moment.now, is_used: false })),
        };
        let others = || self.others.iter().map(|(_, other)| other);
        let is_awaited = others().any(|other| other.need > 0 && other.slots < other.least);
        let Some(turn) = self.turn.take_if(|turn| is_awaited && turn.since + TURN <= moment.now)
        else {
            return;
        };
        // A turn that went unused was probably spent waiting for another counter. With the same
        // place in both lines, the replica's next turns at the two come together.
        let joins_other_line = !turn.is_used && moment.latest_place > self.holding.since;
        let back =
            others().map(|other| other.since.saturating_add(1)).fold(moment.store_time, u64::max);
        self.holding.since = if joins_other_line { moment.latest_place } else { back };
    }

    /// Returns the part that is due to the replica, and the slots that the others leave for it.
    /// What those ahead in the line still lack to start a request is left to them.
    fn part_and_room(&self, limit: u32, replica: u64) -> (u32, u32) {
        let mut line: SmallVec<[_; 8]> = self.others.iter().copied().collect();
        line.push((replica, self.holding));
        line.sort_unstable_by_key(|&(id, holding)| (holding.since, id));
        let place = line.iter().position(|&(id, _)| id == replica).expect("it is in the line");
        let holdings: SmallVec<[_; 8]> = line.into_iter().map(|(_, holding)| holding).collect();
        let parts = divide(limit, &holdings);
        let others = holdings.iter().enumerate().filter(|&(at, _)| at != place);
        let taken = others.map(|(at, other)| match at < place && other.need > 0 && parts[at] > 0 {
            true => other.slots.max(other.least),
            false => other.slots,
        });
        (part_for_now(limit, &holdings, &parts, place), taken.fold(limit, u32::saturating_sub))
    }

    fn left_by_others(&self, limit: u32) -> u32 {
        self.others.iter().map(|(_, other)| other.need).fold(limit, u32::saturating_sub)
    }

    /// Returns what the replica could get however much the others need, if only by turns.
    fn equal_part(&self, limit: u32) -> u32 {
        let busy = self.others.iter().filter(|(_, other)| other.need > 0).count() as u32;
        (limit / (busy + 1)).max(self.holding.least)
    }
}

fn narrow(weight: u64) -> u32 {
    weight.try_into().unwrap_or(u32::MAX)
}

/// The greatest of the values that were added in the present period and in the one before it.
#[derive(Debug, Clone, Copy, Default)]
struct RecentMax {
    /// When the present period began.
    since: Duration,
    present: u32,
    previous: u32,
}

impl RecentMax {
    fn add(&mut self, now: Duration, length: Duration, value: u32) -> u32 {
        if now >= self.since + 2 * length {
            *self = Self { since: now, present: 0, previous: 0 };
        } else if now >= self.since + length {
            *self = Self { since: self.since + length, present: 0, previous: self.present };
        }
        self.present = self.present.max(value);
        self.present.max(self.previous)
    }
}

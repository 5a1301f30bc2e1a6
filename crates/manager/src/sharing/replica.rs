//! One replica's side of the lease protocol, as a state machine with no clock, thread or socket.

use std::borrow::Borrow;
use std::time::Duration;

use super::stake::Moment;
use super::stakes::Stakes;
use super::{Mode, News, SharingStatus, Terms, Update};
use crate::{Core, Query};

/// How often a replica that has counters reads the news.
pub(super) const POLL: Duration = Duration::from_millis(10);
/// The least time between two updates.
const LEAST_GAP: Duration = Duration::from_micros(250);
/// How often a replica tries a store that keeps failing.
const RETRY: Duration = Duration::from_millis(100);
/// One exchange can fail because the replica was paused, or because its connection had gone stale.
const FAILURES_TO_FALL_BACK: u32 = 2;

/// Leases the slots of a core's shared counters.
///
/// Call [`review`](Self::review) by [`next_deadline`](Self::next_deadline), and before any
/// admission from [`lease_end`](Self::lease_end) on. Then admit the waiters.
#[derive(Debug)]
pub(crate) struct Replica {
    id: u64,
    terms: Terms,
    stakes: Stakes,
    updates: u64,
    /// The last update, while it awaits its answer.
    pending: Option<Pending>,
    /// The last update that was answered, unless the store has lost it.
    confirmed: Option<u64>,
    /// Whether the next update is due at once, because the last one could not say everything.
    has_more: bool,
    has_shared_limits: bool,
    /// When the lease ends, by this replica's clock.
    valid_until: Duration,
    /// Whether the store was younger than a lease at its last answer.
    is_settling: bool,
    /// The store's clock at its last answer, and this replica's.
    clocks: (Duration, Duration),
    failures_in_a_row: u32,
    last_sent: Duration,
    last_review: Duration,
    /// How long after `last_sent` the next update is due, if the store is answering.
    gap: Duration,
    status: SharingStatus,
}

#[derive(Debug, Clone, Copy)]
struct Pending {
    is_whole: bool,
}

impl Replica {
    pub(crate) fn new(id: u64, terms: Terms) -> Self {
        Self {
            id,
            terms,
            stakes: Stakes::default(),
            updates: 0,
            pending: None,
            confirmed: None,
            has_more: false,
            has_shared_limits: false,
            valid_until: Duration::ZERO,
            is_settling: true,
            clocks: Default::default(),
            failures_in_a_row: 0,
            last_sent: Duration::ZERO,
            last_review: Duration::ZERO,
            gap: Duration::ZERO,
            status: SharingStatus { mode: Mode::Connecting, failures: 0, error: None },
        }
    }

    pub(crate) fn status(&self) -> &SharingStatus {
        &self.status
    }

    /// Returns when the slots that the core has been leased must be taken from it.
    pub(crate) fn lease_end(&self) -> Duration {
        match self.status.mode {
            Mode::Leasing | Mode::Settling => self.valid_until,
            Mode::Connecting | Mode::CutOff => Duration::MAX,
        }
    }

    /// Returns when to review next. That is sooner if the core `wants_lease`.
    pub(crate) fn next_deadline(&self, wants_lease: bool) -> Duration {
        let soonest = self.last_review + self.least_gap();
        let for_store =
            self.pending.map_or(self.next_update(), |_| self.last_sent + self.patience());
        let for_counters = match wants_lease {
            true => soonest,
            false if self.has_shared_limits => soonest + POLL,
            false => Duration::MAX,
        };
        for_store.min(for_counters).min(self.lease_end())
    }

    /// Brings the leases up to date with the demand and the time. Returns an update if one is due.
    /// Its answer goes to [`answer`](Self::answer).
    pub(crate) fn review<Q: Borrow<Query>>(
        &mut self,
        now: Duration,
        core: &mut Core<Q>,
    ) -> Option<Update> {
        if self.pending.is_some() && self.last_sent + self.patience() <= now {
            self.fail(format!("there was no answer within {:?}", self.patience()));
        }
        self.review_stakes(now, core, false);
        (self.pending.is_none() && self.next_update() <= now).then(|| self.update(now))
    }

    /// Takes up the counters of a ruleset that the core has just activated. Review them next.
    pub(crate) fn follow_rules<Q: Borrow<Query>>(&mut self, now: Duration, core: &mut Core<Q>) {
        self.stakes.replace_counters(now, core);
    }

    /// Takes the store's answer to the update with this number, unless it comes too late.
    pub(crate) fn answer<Q: Borrow<Query>>(
        &mut self,
        now: Duration,
        core: &mut Core<Q>,
        number: u64,
        answer: Result<News, String>,
    ) {
        let Some(Pending { is_whole }) = self.pending.take_if(|_| number == self.updates) else {
            return;
        };
        match answer {
            Err(error) => self.fail(error),
            // The store lacks the holdings that the update left out.
            Ok(news) if !news.is_intact && !is_whole => {
                (self.confirmed, self.has_more) = (None, true);
                return;
            }
            Ok(news) => {
                self.confirmed = Some(number);
                // The store began to count later than this. The tenth allows for a slower clock.
                self.valid_until = self.last_sent + self.terms.lease * 9 / 10;
                self.is_settling = news.age < self.terms.lease;
                self.clocks = (news.now, now);
                (self.failures_in_a_row, self.status.error) = (0, None);
                self.stakes.take_news(news.counters);
            }
        }
        self.review_stakes(now, core, self.failures_in_a_row == 0);
    }

    /// Returns the last update, which gives all slots back.
    pub(crate) fn farewell(&self) -> Update {
        Update { lease: Duration::ZERO, ..self.empty_update(true, None) }
    }

    fn review_stakes<Q: Borrow<Query>>(
        &mut self,
        now: Duration,
        core: &mut Core<Q>,
        is_confirmed: bool,
    ) {
        let mode = match now < self.valid_until {
            true if self.is_settling => Mode::Settling,
            true => Mode::Leasing,
            false if self.failures_in_a_row >= FAILURES_TO_FALL_BACK => Mode::CutOff,
            false => Mode::Connecting,
        };
        if std::mem::replace(&mut self.status.mode, mode) != mode {
            self.stakes.visit_all_next();
        }
        let moment = Moment {
            now,
            store_time: (self.clocks.0 + (now - self.clocks.1)).as_micros() as u64,
            mode,
            is_confirmed,
            replica: self.id,
            replicas: self.terms.replicas,
            latest_place: self.stakes.latest_place(),
        };
        self.stakes.review(core, &moment);
        // Slots that are slow to move are asked after less and less often.
        self.gap = match self.stakes.unsettled_since() {
            Some(since) => ((now - since) / 4).min(POLL),
            None if self.stakes.is_empty() => self.patience(),
            None => POLL,
        };
        (self.last_review, self.has_shared_limits) = (now, core.has_shared_limits());
    }

    fn update(&mut self, now: Duration) -> Update {
        let confirmed = self.confirmed.filter(|_| now < self.valid_until);
        let is_whole = confirmed.is_none();
        let holdings = self.stakes.send(is_whole, self.terms.batch);
        self.has_more = holdings.len() == self.terms.batch;
        let update = Update { holdings, ..self.empty_update(is_whole, confirmed) };
        (self.updates, self.last_sent) = (update.number, now);
        self.pending = Some(Pending { is_whole });
        update
    }

    fn empty_update(&self, is_whole: bool, confirmed: Option<u64>) -> Update {
        let (replica, number, lease) = (self.id, self.updates + 1, self.terms.lease);
        let (holdings, patience) = (Vec::new(), self.patience());
        Update { replica, number, confirmed, lease, is_whole, holdings, patience }
    }

    fn fail(&mut self, error: String) {
        self.pending = None;
        self.stakes.doubt_all();
        self.failures_in_a_row = self.failures_in_a_row.saturating_add(1);
        self.status.failures += 1;
        self.status.error = Some(error);
    }

    fn next_update(&self) -> Duration {
        match self.failures_in_a_row {
            _ if self.updates == 0 => Duration::ZERO,
            0 if !self.has_more => self.last_sent + self.gap.max(self.least_gap()),
            0 | 1 => self.last_sent + self.least_gap(),
            _ => self.last_sent + RETRY.min(self.patience()),
        }
    }

    fn least_gap(&self) -> Duration {
        (LEAST_GAP + self.stakes.rest()).min(self.patience())
    }

    /// Two exchanges can time out within a lease, with room to spare.
    fn patience(&self) -> Duration {
        self.terms.lease / 4
    }
}

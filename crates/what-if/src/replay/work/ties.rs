//! How requests are tied to each other, and the readings of a log that tie them differently.

use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Links, Milestone, Requests, Scheduled};
use foldhash::HashSet;

use crate::packed::{Packed, PackedRequests};
use crate::replay::row::Row;

/// DBQL's timestamps are in hundredths, so a request can seem to start this much too early.
pub(super) const ROUNDING: Duration = Duration::from_millis(10);

/// One answer to all that a log leaves open about how its requests depend on each other.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Reading {
    /// Requests depend on each other as little as the log allows.
    Loose,
    /// The reading on which a prediction rests.
    Likely,
    /// Requests depend on each other as much as the log allows.
    Tight,
}

/// What a client sent and then waited for: one row, or all the rows of a load job or a call.
#[derive(Debug, Clone, Copy)]
pub(super) struct Unit {
    /// The index of its first row, and of the row that ended last.
    pub first: u32,
    pub last: u32,
    pub at: Duration,
    /// When the client got its answer. This is `Duration::MAX` if it never did.
    pub end: Duration,
    /// Whether its first row may be a `CALL`.
    pub may_call: bool,
}

impl Unit {
    pub(super) fn new(index: usize, row: &Row) -> Self {
        let (first, last) = (index as u32, index as u32);
        Self { first, last, at: row.at, end: row.answered(), may_call: row.may_call }
    }

    /// Returns the time since an earlier unit ended, or `None` if that one had not ended.
    pub(super) fn gap_after(&self, earlier: &Self) -> Option<Duration> {
        (earlier.end <= self.at + ROUNDING).then(|| self.at.saturating_sub(earlier.end))
    }
}

/// Returns the links in a field that may have none yet.
pub(super) fn links_in(links: &mut Option<Arc<Links>>) -> &mut Links {
    Arc::make_mut(links.get_or_insert_default())
}

/// The requests of a log, while they are being tied together.
pub(super) struct Ties {
    pub all: Vec<Scheduled>,
    logged_sessions: HashSet<u64>,
    last_new_session: u64,
}

impl Ties {
    pub(super) fn new(requests: &Requests) -> Self {
        let all: Vec<_> = requests.schedule().collect();
        let logged_sessions = all.iter().filter_map(|request| request.session).collect();
        Self { all, logged_sessions, last_new_session: 0 }
    }

    pub(super) fn of(&mut self, unit: &Unit) -> &mut Scheduled {
        &mut self.all[unit.first as usize]
    }

    /// Returns a session number that nothing else has.
    pub(super) fn new_session(&mut self) -> u64 {
        self.last_new_session += 1;
        while self.logged_sessions.contains(&self.last_new_session) {
            self.last_new_session += 1;
        }
        self.last_new_session
    }

    /// Makes a unit arrive as long after the last of the `earlier` ones as it did in the log.
    pub(super) fn follow(&mut self, unit: &Unit, earlier: &[Unit]) {
        let Some(last_end) = earlier.iter().map(|it| it.end).max() else { return };
        let answered = |it: &Unit| Milestone::Answered(self.all[it.last as usize].id);
        let after = earlier.iter().map(answered).collect();
        let tie = self.of(unit);
        tie.follows = None;
        let links = links_in(&mut tie.links);
        (links.after, links.lag) = (after, unit.at.saturating_sub(last_end));
    }
}

/// Makes some units, which are in order of arrival, the parts of the request at index `whole`. Each
/// follows the part that ended last before it or, if none had, the start of the whole. A whole that
/// `leads` its parts counts as the first of them.
pub(super) fn tie_parts(
    whole: usize,
    leads: bool,
    parts: &[Unit],
    requests: &mut PackedRequests,
    rows: &Packed<Row>,
) {
    let (id, row) = (requests.id(whole), rows.get(whole));
    let mut ends = Ends::default();
    if leads {
        requests.change_schedule(whole, |it| links_in(&mut it.links).leads_its_parts = true);
        ends.add(Unit::new(whole, &row));
    }
    for part in parts {
        let (milestone, since) = match ends.last_before(part) {
            Some(earlier) => (Milestone::Answered(requests.id(earlier.last as usize)), earlier.end),
            None => (Milestone::Started(id), row.started()),
        };
        requests.change_schedule(part.first as usize, |request| {
            let links = links_in(&mut request.links);
            links.part_of = Some(id);
            (links.after, links.lag) = (vec![milestone], part.at.saturating_sub(since));
        });
        ends.add(*part);
    }
}

/// Units in order of their ends. They are added in order of arrival, so most go to the back.
#[derive(Default)]
pub(super) struct Ends(Vec<Unit>);

impl Ends {
    pub(super) fn add(&mut self, unit: Unit) {
        self.0.insert(self.0.partition_point(|other| other.end <= unit.end), unit);
    }

    /// Returns the unit that ended last before another arrived.
    pub(super) fn last_before(&self, unit: &Unit) -> Option<Unit> {
        self.0[..self.0.partition_point(|other| unit.gap_after(other).is_some())].last().copied()
    }
}

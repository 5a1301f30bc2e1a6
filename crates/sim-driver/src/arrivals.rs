//! When each request arrives: at its own time, once its session is free, after other requests, or
//! when a stream draws it.

mod dependencies;
mod pools;
mod schedule;

use std::cmp::Reverse;
use std::collections::{BinaryHeap, VecDeque};

use foldhash::HashMap;
use slab::Slab;

use dependencies::{Dependencies, Released};
use pools::Pools;
use schedule::Entry;
pub use schedule::Successor;
pub(crate) use schedule::{Schedule, Shared};

use crate::SimError;
use crate::draw::{Draw, Purpose};
use crate::model::{
    Amount, Arrivals, Job, Milestone, STREAM_BLOCK, Scenario, Stream, TransactionMark,
};
use crate::time::{Nanos, SECOND};

#[derive(Debug)]
pub(crate) struct Incoming<'s> {
    origin: Origin,
    /// This is `None` unless the request is scheduled and names a session.
    successor: Option<Successor>,
    pub scheduled: Option<Nanos>,
    /// How long it waited for its session or for a pooled connection.
    pub put_off: Nanos,
    pub follows: bool,
    pub id: u64,
    pub session: u64,
    /// The `SessionID` of its record, which differs from `session` in a pool or a load job.
    pub logged_session: u64,
    pub part_of: Option<u64>,
    pub leads_its_parts: bool,
    pub transaction: Option<TransactionMark>,
    pub job: Shared<'s, Job>,
    pub draw: Draw,
}

/// Where a request comes from. Requests that are due at one instant arrive in this type's order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Origin {
    Scheduled { index: u32, entry: usize },
    Stream { stream: u32, index: u64 },
}

pub(crate) struct ArrivalQueue<'s> {
    schedule: Schedule<'s>,
    /// The schedule's next request, with its time. It is not read again once this is `None`.
    upcoming: Option<(Nanos, Entry)>,
    /// The error that ended the schedule early.
    pub error: Option<SimError>,
    /// The next request of each Poisson stream and of each free session.
    due: BinaryHeap<Reverse<(Nanos, Origin)>>,
    /// The scheduled requests that `due` refers to.
    entries: Slab<Entry>,
    /// For each session with a request that is due or active, the later ones that have been read.
    busy: HashMap<u64, VecDeque<Entry>>,
    dependencies: Dependencies,
    pools: Pools,
    streams: &'s [Stream],
    first_block: u64,
    draw: Draw,
}

impl<'s> ArrivalQueue<'s> {
    pub(crate) fn new(scenario: &'s Scenario, schedule: Schedule<'s>) -> Self {
        let own_ids = scenario.streams.iter().filter_map(Stream::own_ids).map(|ids| ids.end);
        let mut queue = Self {
            first_block: own_ids.fold(schedule.highest_number, u64::max) / STREAM_BLOCK + 1,
            dependencies: Dependencies::new(&schedule.listed),
            pools: Pools::new(&scenario.pools),
            schedule,
            upcoming: None,
            error: None,
            due: BinaryHeap::new(),
            entries: Slab::new(),
            busy: HashMap::default(),
            streams: &scenario.streams,
            draw: Draw::new(scenario.seed),
        };
        queue.fetch();
        for (number, stream) in (0..).zip(&scenario.streams) {
            let from = stream.from.into();
            match stream.arrivals {
                Arrivals::Poisson { .. } => queue.push_after_pause(number, 0, from, Nanos::ZERO),
                Arrivals::Sessions { count, .. } => {
                    for index in 0..count {
                        queue.push(number, index.into(), from);
                    }
                }
            }
        }
        queue
    }

    /// When the next request arrives. This is exact only as far as the schedule has been read.
    #[inline]
    pub(crate) fn next(&self) -> Nanos {
        self.due.peek().map_or(Nanos::NEVER, |&Reverse((at, _))| at)
    }

    /// Whether no request is to come, except those that wait for other requests.
    pub(crate) fn is_empty(&self) -> bool {
        self.due.is_empty() && self.upcoming.is_none()
    }

    /// Reads the schedule until the next arrival is known, or is known to come after `horizon`.
    #[inline]
    pub(crate) fn read_through(&mut self, horizon: Nanos) {
        while let Some((at, Entry { index, .. })) = self.upcoming
            && at <= horizon
            && let upcoming = (at, Origin::Scheduled { index, entry: 0 })
            && self.due.peek().is_none_or(|Reverse(first)| upcoming < *first)
        {
            self.read_one();
        }
    }

    fn read_one(&mut self) {
        let Some((at, entry)) = self.upcoming.take() else { return };
        self.fetch();
        if let Some(session) = entry.request.queued_session() {
            if let Some(waiting) = self.busy.get_mut(&session) {
                return waiting.push_back(entry);
            }
            self.busy.insert(session, VecDeque::new());
        }
        self.make_due_after_milestones(entry, Nanos::ZERO, at);
    }

    fn make_due_after_milestones(&mut self, entry: Entry, free: Nanos, at: Nanos) {
        if let Some((at, entry)) = self.dependencies.pass(entry, free, at) {
            self.make_due(at, entry);
        }
    }

    /// Lets the requests arrive that waited only for this milestone.
    #[inline]
    pub(crate) fn reach(&mut self, milestone: Milestone, now: Nanos) {
        if self.dependencies.is_empty() {
            return;
        }
        for released in self.dependencies.reach(milestone, now) {
            match released {
                Released::Due(at, entry) => self.make_due(at, entry),
                Released::Unread(at) => {
                    while self.upcoming.as_ref().is_some_and(|(next, _)| *next <= at) {
                        self.read_one();
                    }
                }
            }
        }
    }

    /// Returns how many requests are parts of the one with this id.
    #[inline]
    pub(crate) fn parts_of(&self, id: u64) -> u32 {
        self.dependencies.parts_of(id)
    }

    fn fetch(&mut self) {
        match self.schedule.entries.next().transpose() {
            Ok(entry) => self.upcoming = entry.map(|entry| (entry.request.at.into(), entry)),
            Err(error) => self.error = Some(error),
        }
    }

    fn make_due(&mut self, at: Nanos, entry: Entry) {
        let origin = Origin::Scheduled { index: entry.index, entry: self.entries.insert(entry) };
        self.due.push(Reverse((at, origin)));
    }

    /// Takes the request that is due at [`Self::next`], unless it must wait for a connection.
    pub(crate) fn pop(&mut self) -> Option<Incoming<'s>> {
        let Reverse((now, origin)) = self.due.pop()?;
        self.read_through(now);
        let entry = match origin {
            Origin::Scheduled { entry, .. } => entry,
            Origin::Stream { stream, index } => return Some(self.take_drawn(stream, index, now)),
        };
        let entry = self.entries.remove(entry);
        let own_session = self.schedule.highest_session.wrapping_add(1 + u64::from(entry.index));
        let session = entry.request.session.unwrap_or(own_session);
        let Entry { request, index, successor } = self.pools.pass(entry, session, now)?;
        let links = request.links.as_deref();
        let connection = self.pools.connection(session);
        let is_chained = request.follows.is_some() || links.is_some_and(|it| !it.after.is_empty());
        let put_off = match connection {
            Some(connection) if links.is_some_and(|it| it.pool.is_some()) => connection.wait,
            _ if is_chained => Nanos::ZERO,
            _ => now - request.at.into(),
        };
        Some(Incoming {
            origin,
            successor: request.queued_session().and(Some(successor)),
            scheduled: Some(request.at.into()),
            put_off,
            follows: request.follows.is_some(),
            id: request.id,
            session,
            logged_session: connection.map_or(session, |connection| connection.id),
            part_of: request.part_of(),
            leads_its_parts: links.is_some_and(|links| links.leads_its_parts),
            transaction: request.transaction,
            draw: self.draw.child(0).child(request.id),
            job: Shared::Owned(
                request.job.unwrap_or_else(|| self.schedule.listed.job(index as usize)),
            ),
        })
    }

    fn take_drawn(&mut self, number: u32, index: u64, now: Nanos) -> Incoming<'s> {
        let stream = &self.streams[number as usize];
        let draw = self.draw_of(number, index);
        let (session, job) = match stream.arrivals {
            Arrivals::Poisson { .. } => {
                self.push_after_pause(number, index + 1, now, Nanos::ZERO);
                (index, draw.on(Purpose::Job).below(stream.jobs.len() as u32).into())
            }
            Arrivals::Sessions { count, .. } => {
                (index % u64::from(count), index % u64::from(count))
            }
        };
        let first =
            (self.first_block + u64::from(number)).wrapping_mul(STREAM_BLOCK).wrapping_add(1);
        Incoming {
            origin: Origin::Stream { stream: number, index },
            successor: None,
            scheduled: None,
            put_off: Nanos::ZERO,
            follows: false,
            id: stream.first_id.unwrap_or(first).wrapping_add(index),
            session: first.wrapping_add(session),
            logged_session: first.wrapping_add(session),
            part_of: None,
            leads_its_parts: false,
            transaction: None,
            job: Shared::Borrowed(&stream.jobs[job as usize % stream.jobs.len()]),
            draw,
        }
    }

    /// Lets the session of an answered request send its next one, and says whether it has one.
    pub(crate) fn answered(&mut self, request: &Incoming, now: Nanos, failed: bool) -> bool {
        if let Some(successor) = request.successor {
            return self.free_session(request.session, successor, now);
        }
        let before = self.due.len();
        if let Origin::Stream { stream, index } = request.origin
            && let Arrivals::Sessions { count, retry, .. } = self.streams[stream as usize].arrivals
        {
            let least = if failed { retry.into() } else { Nanos::ZERO };
            self.push_after_pause(stream, index + u64::from(count), now, least);
        }
        self.due.len() > before
    }

    /// Passes on the pooled connection of a session that has ended, if it had one.
    #[inline]
    pub(crate) fn end_session(&mut self, session: u64, now: Nanos) {
        if let Some(entry) = self.pools.give_back(session, now) {
            self.make_due(now, entry);
        }
    }

    fn free_session(&mut self, session: u64, successor: Successor, now: Nanos) -> bool {
        loop {
            if let Some(entry) = self.busy.get_mut(&session).and_then(VecDeque::pop_front) {
                let request = &entry.request;
                let at = request.follows.map_or(now.max(request.at.into()), |gap| now + gap.into());
                self.make_due_after_milestones(entry, now, at);
                return true;
            } else if successor != Successor::ReadAhead || self.upcoming.is_none() {
                self.busy.remove(&session);
                return successor == Successor::OnSchedule;
            }
            self.read_one();
        }
    }

    /// Makes due all the requests that a stall keeps waiting for other requests.
    pub(crate) fn stop_waiting(&mut self, now: Nanos) {
        let in_sessions = std::mem::take(&mut self.busy).into_values().flatten();
        for entry in in_sessions.chain(self.dependencies.abandon()).chain(self.pools.abandon()) {
            self.make_due(now.max(entry.request.at.into()), entry);
        }
    }

    fn push_after_pause(&mut self, stream: u32, index: u64, since: Nanos, least: Nanos) {
        let pause = match self.streams[stream as usize].arrivals {
            Arrivals::Poisson { per_second } => Amount::Exponential { mean: per_second.recip() },
            Arrivals::Sessions { think, .. } => think,
        };
        let seconds = self.draw_of(stream, index).amount(Purpose::Arrival, pause);
        self.push(stream, index, since + Nanos::round(seconds * SECOND).max(least));
    }

    fn push(&mut self, stream: u32, index: u64, at: Nanos) {
        let Stream { until, requests, .. } = self.streams[stream as usize];
        if until.is_none_or(|until| at < until.into()) && requests.is_none_or(|cap| index < cap) {
            self.due.push(Reverse((at, Origin::Stream { stream, index })));
        }
    }

    fn draw_of(&self, stream: u32, index: u64) -> Draw {
        self.draw.child(u64::from(stream) + 1).child(index)
    }
}

//! When each scheduled request arrives: at its own time, or once its session is free.

use std::collections::{BTreeMap, VecDeque};

use foldhash::HashMap;

use super::incoming::{Incoming, Origin, Shared, Successor};
use super::source::{Entry, Source};
use crate::SimError;
use crate::draw::Draw;
use crate::time::Nanos;

pub(crate) struct Schedule<'s> {
    source: Source<'s>,
    /// The source's next request, with its time. The source is not read again once this is `None`.
    pub(super) upcoming: Option<(Nanos, Entry<'s>)>,
    /// Why the source was given up.
    pub error: Option<SimError>,
    /// The requests whose sessions are free, by time of arrival and index.
    due: BTreeMap<(Nanos, u32), Entry<'s>>,
    /// For each session with a request that is due or active, the later ones that have been read.
    busy: HashMap<u64, VecDeque<Entry<'s>>>,
    /// The time of the first of `due`.
    pub next: Nanos,
    draw: Draw,
}

impl<'s> Schedule<'s> {
    pub(super) fn new(source: Source<'s>, draw: Draw) -> Self {
        let mut schedule = Self {
            source,
            upcoming: None,
            error: None,
            due: BTreeMap::new(),
            busy: HashMap::default(),
            next: Nanos::NEVER,

            draw,
        };
        schedule.fetch();
        schedule
    }

    /// Reads the source until the next arrival is known, or is known to come after `horizon`.
    #[inline]
    pub(crate) fn read_through(&mut self, horizon: Nanos) {
        while let Some(&(at, Entry { index, .. })) = self.upcoming.as_ref()
            && at <= horizon.min(self.next)
            && self.due.first_key_value().is_none_or(|(&first, _)| (at, index) < first)
        {
            self.read_one();
        }
    }

    fn read_one(&mut self) {
        let Some((at, entry)) = self.upcoming.take() else { return };
        self.fetch();
        if let Some(session) = entry.request.session {
            if let Some(waiting) = self.busy.get_mut(&session) {
                return waiting.push_back(entry);
            }
            self.busy.insert(session, VecDeque::new());
        }
        self.make_due(at, entry);
    }

    fn fetch(&mut self) {
        match self.source.entries.next().transpose() {
            Ok(entry) => self.upcoming = entry.map(|entry| (entry.request.at.into(), entry)),
            Err(error) => self.error = Some(error),
        }
    }

    fn make_due(&mut self, at: Nanos, entry: Entry<'s>) {
        self.next = self.next.min(at);
        self.due.insert((at, entry.index), entry);
    }

    pub(super) fn pop(&mut self) -> Option<Incoming<'s>> {
        let ((now, _), Entry { request, index, successor }) = self.due.pop_first()?;
        self.next = self.due.first_key_value().map_or(Nanos::NEVER, |(&(at, _), _)| at);
        self.read_through(now);
        let own_session = self.source.highest_session.wrapping_add(1 + u64::from(index));
        let successor = request.session.and(Some(successor));
        Some(Incoming {
            origin: Origin::Scheduled { at: request.at.into(), successor },
            id: request.id,
            session: request.session.unwrap_or(own_session),
            transaction: request.transaction,
            draw: self.draw.of(request.id),
            job: match request {
                Shared::Borrowed(request) => Shared::Borrowed(&*request.job),
                Shared::Owned(request) => Shared::Owned(request.job.clone()),
            },
        })
    }

    /// Frees a session whose request was answered, and says whether the session goes on.
    pub(super) fn answered(&mut self, session: u64, successor: Successor, now: Nanos) -> bool {
        loop {
            if let Some(entry) = self.busy.get_mut(&session).and_then(VecDeque::pop_front) {
                let request = &entry.request;
                let at = request.follows.map_or(now.max(request.at.into()), |gap| now + gap.into());
                self.make_due(at, entry);
                return true;
            } else if successor != Successor::ReadAhead || self.upcoming.is_none() {
                self.busy.remove(&session);
                return successor == Successor::OnSchedule;
            }
            self.read_one();
        }
    }

    /// Makes due all the requests that a stall keeps waiting for their sessions.
    pub(crate) fn release_all(&mut self, now: Nanos) {
        for entry in std::mem::take(&mut self.busy).into_values().flatten() {
            self.make_due(now.max(entry.request.at.into()), entry);
        }
    }
}

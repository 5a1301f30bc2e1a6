//! The order in which requests arrive: scripted ones, streams, and each session's next.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;

use crate::draw::{Draw, Purpose};
use crate::model::{self, Amount, Job, Scenario, Stream, TransactionMark};
use crate::time::{Nanos, SECOND};

/// Each stream numbers its requests and sessions within a block of this size, above all scripted ones.
pub(crate) const STREAM_BLOCK: u64 = 1_000_000_000;

impl Stream {
    /// The ids that it can take, if it names its first.
    pub(crate) fn own_ids(&self) -> Option<Range<u64>> {
        self.first_id
            .map(|first| first..first.saturating_add(self.requests.unwrap_or(STREAM_BLOCK)))
    }
}

/// Which request. At one instant scripted requests come first, in their order, and then each stream's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Origin {
    Script(u32),
    Stream { stream: u32, index: u64 },
}

/// A request as it arrives.
#[derive(Debug)]
pub(crate) struct Arrival<'s> {
    pub origin: Origin,
    pub id: u64,
    pub session: u64,
    pub transaction: Option<TransactionMark>,
    pub job: &'s Arc<Job>,
    pub draw: Draw,
}

#[derive(Debug)]
pub(crate) struct Arrivals<'s> {
    scenario: &'s Scenario,
    /// The next request of each session, and of each Poisson stream.
    due: BinaryHeap<Reverse<(Nanos, Origin)>>,
    /// The first request of each scripted session, last to arrive first. Most of a log is here, and needs no heap.
    openers: Vec<(Nanos, Origin)>,
    /// Each scripted request's successor in its session.
    successors: Vec<Option<u32>>,
    highest_session: u64,
    first_block: u64,
    draw: Draw,
}

impl<'s> Arrivals<'s> {
    pub(crate) fn new(scenario: &'s Scenario) -> Self {
        let requests = &scenario.requests[..];
        let highest_session =
            requests.iter().filter_map(|request| request.session).max().unwrap_or(0);
        let of_streams = scenario.streams.iter().filter_map(Stream::own_ids).map(|ids| ids.end);
        let highest_id =
            requests.iter().map(|request| request.id).chain(of_streams).max().unwrap_or(0);
        let mut arrivals = Self {
            scenario,
            due: BinaryHeap::new(),
            openers: Vec::new(),
            successors: vec![None; requests.len()],
            highest_session,
            first_block: highest_id.max(highest_session.saturating_add(requests.len() as u64))
                / STREAM_BLOCK
                + 1,
            draw: Draw::new(scenario.seed),
        };
        arrivals.link_sessions();
        for (number, stream) in (0..).zip(&scenario.streams) {
            match stream.arrivals {
                model::Arrivals::Poisson { .. } => {
                    arrivals.after_pause(number, 0, stream.from.into(), Nanos::ZERO)
                }
                model::Arrivals::Sessions { count, .. } => {
                    (0..count).for_each(|index| {
                        arrivals.schedule(number, index.into(), stream.from.into())
                    });
                }
            }
        }
        arrivals
    }

    fn link_sessions(&mut self) {
        let requests = &self.scenario.requests;
        let mut by_time: Vec<(Nanos, u32)> =
            (0..).zip(&requests[..]).map(|(i, request)| (request.at.into(), i)).collect();
        by_time.sort_unstable();
        let mut latest = HashMap::default();
        for (at, index) in by_time {
            match requests[index as usize].session.and_then(|session| latest.insert(session, index))
            {
                Some(previous) => self.successors[previous as usize] = Some(index),
                None => self.openers.push((at, Origin::Script(index))),
            }
        }
        self.openers.reverse();
    }

    #[inline]
    pub(crate) fn next(&self) -> Nanos {
        let opener = self.openers.last().map_or(Nanos::NEVER, |&(at, _)| at);
        self.due.peek().map_or(opener, |&Reverse((at, _))| opener.min(at))
    }

    /// Takes the request that arrives at [`Self::next`].
    pub(crate) fn pop(&mut self) -> Option<Arrival<'s>> {
        let opener =
            self.openers.pop_if(|opener| self.due.peek().is_none_or(|Reverse(due)| *opener < *due));
        let (at, origin) = opener.or_else(|| self.due.pop().map(|Reverse(due)| due))?;
        Some(match origin {
            Origin::Script(index) => {
                let request = &self.scenario.requests[index as usize];
                Arrival {
                    origin,
                    id: request.id,
                    session: request
                        .session
                        .unwrap_or(self.highest_session.wrapping_add(1 + u64::from(index))),
                    transaction: request.transaction,
                    job: &request.job,
                    draw: self.draw.of(0).of(request.id),
                }
            }
            Origin::Stream { stream, index } => self.of_stream(stream, index, at),
        })
    }

    fn of_stream(&mut self, number: u32, index: u64, at: Nanos) -> Arrival<'s> {
        let (stream, draw) = (self.stream(number), self.draw_of(number, index));
        let (session, job) = match stream.arrivals {
            model::Arrivals::Poisson { .. } => {
                self.after_pause(number, index + 1, at, Nanos::ZERO);
                (index, draw.on(Purpose::Job).below(stream.jobs.len() as u32).into())
            }
            model::Arrivals::Sessions { count, .. } => {
                (index % u64::from(count), index % u64::from(count))
            }
        };
        let first =
            (self.first_block + u64::from(number)).wrapping_mul(STREAM_BLOCK).wrapping_add(1);
        Arrival {
            origin: Origin::Stream { stream: number, index },
            id: stream.first_id.unwrap_or(first).wrapping_add(index),
            session: first.wrapping_add(session),
            transaction: None,
            job: &stream.jobs[job as usize % stream.jobs.len()],
            draw,
        }
    }

    /// A request was answered. Schedules its session's next, and says whether there is one.
    pub(crate) fn answered(&mut self, origin: Origin, now: Nanos, failed: bool) -> bool {
        let waiting = self.due.len();
        match origin {
            Origin::Script(index) => {
                if let Some(next) = self.successors[index as usize] {
                    let request = &self.scenario.requests[next as usize];
                    let at =
                        request.follows.map_or(now.max(request.at.into()), |gap| now + gap.into());
                    self.due.push(Reverse((at, Origin::Script(next))));
                }
            }
            Origin::Stream { stream, index } => {
                if let model::Arrivals::Sessions { count, retry, .. } = self.stream(stream).arrivals
                {
                    let least = if failed { retry.into() } else { Nanos::ZERO };
                    self.after_pause(stream, index + u64::from(count), now, least);
                }
            }
        }
        self.due.len() > waiting
    }

    /// The scripted requests that follow this one in its session, which a stall keeps from ever arriving.
    pub(crate) fn strand(&mut self, origin: Origin, now: Nanos) {
        let Origin::Script(index) = origin else { return };
        let rest = std::iter::successors(self.successors[index as usize], |&index| {
            self.successors[index as usize]
        });
        let at = |index: u32| now.max(self.scenario.requests[index as usize].at.into());
        self.due.extend(rest.map(|index| Reverse((at(index), Origin::Script(index)))));
    }

    fn after_pause(&mut self, number: u32, index: u64, since: Nanos, least: Nanos) {
        let pause = match self.stream(number).arrivals {
            model::Arrivals::Poisson { per_second } => {
                Amount::Exponential { mean: per_second.recip() }
            }
            model::Arrivals::Sessions { think, .. } => think,
        };
        let seconds = self.draw_of(number, index).amount(Purpose::Arrival, pause);
        self.schedule(number, index, since + Nanos::round(seconds * SECOND).max(least));
    }

    fn schedule(&mut self, number: u32, index: u64, at: Nanos) {
        let stream = self.stream(number);
        if stream.until.is_none_or(|until| at < until.into())
            && stream.requests.is_none_or(|cap| index < cap)
        {
            self.due.push(Reverse((at, Origin::Stream { stream: number, index })));
        }
    }

    fn stream(&self, number: u32) -> &'s Stream {
        &self.scenario.streams[number as usize]
    }

    fn draw_of(&self, stream: u32, index: u64) -> Draw {
        self.draw.of(u64::from(stream) + 1).of(index)
    }
}

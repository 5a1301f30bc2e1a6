//! The order in which requests arrive. At one instant the scheduled ones come before the streams'.

mod incoming;
mod schedule;
mod source;

use std::cmp::Reverse;
use std::collections::BinaryHeap;

pub use incoming::Successor;
pub(crate) use incoming::{Incoming, Origin, Shared};
use schedule::Schedule;
pub(crate) use source::Source;

use crate::draw::{Draw, Purpose};
use crate::model::{Amount, Arrivals, STREAM_BLOCK, Scenario, Stream};
use crate::time::{Nanos, SECOND};

pub(crate) struct ArrivalQueue<'s> {
    pub schedule: Schedule<'s>,
    streams: &'s [Stream],
    /// The time, stream and index of the next request of each Poisson stream or stream's session.
    drawn: BinaryHeap<Reverse<(Nanos, u32, u64)>>,
    first_block: u64,
    draw: Draw,
}

impl<'s> ArrivalQueue<'s> {
    pub(crate) fn new(scenario: &'s Scenario, source: Source<'s>) -> Self {
        let own_ids = scenario.streams.iter().filter_map(Stream::own_ids).map(|ids| ids.end);
        let draw = Draw::new(scenario.seed);
        let mut queue = Self {
            first_block: own_ids.fold(source.highest_number, u64::max) / STREAM_BLOCK + 1,
            schedule: Schedule::new(source, draw.of(0)),
            streams: &scenario.streams,
            drawn: BinaryHeap::new(),
            draw,
        };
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
        let scheduled = self.schedule.next;
        self.drawn.peek().map_or(scheduled, |&Reverse((at, ..))| scheduled.min(at))
    }

    /// Whether no request is to come, except those that wait for an answer in their sessions.
    pub(crate) fn is_empty(&self) -> bool {
        self.next() == Nanos::NEVER && self.schedule.upcoming.is_none()
    }

    /// Takes the request that arrives at [`Self::next`].
    pub(crate) fn pop(&mut self) -> Option<Incoming<'s>> {
        if self.schedule.next == self.next() {
            return self.schedule.pop();
        }
        let Reverse((at, number, index)) = self.drawn.pop()?;
        let stream = &self.streams[number as usize];
        let draw = self.draw_of(number, index);
        let (session, job) = match stream.arrivals {
            Arrivals::Poisson { .. } => {
                self.push_after_pause(number, index + 1, at, Nanos::ZERO);
                (index, draw.on(Purpose::Job).below(stream.jobs.len() as u32).into())
            }
            Arrivals::Sessions { count, .. } => {
                (index % u64::from(count), index % u64::from(count))
            }
        };
        let first =
            (self.first_block + u64::from(number)).wrapping_mul(STREAM_BLOCK).wrapping_add(1);
        Some(Incoming {
            origin: Origin::Stream { stream: number, index },
            id: stream.first_id.unwrap_or(first).wrapping_add(index),
            session: first.wrapping_add(session),
            transaction: None,
            job: Shared::Borrowed(&stream.jobs[job as usize % stream.jobs.len()]),
            draw,
        })
    }

    /// Lets the session of an answered request send its next one, and says whether it has one.
    pub(crate) fn answered(&mut self, request: &Incoming, now: Nanos, failed: bool) -> bool {
        match request.origin {
            Origin::Scheduled { successor, .. } => {
                successor.is_some_and(|next| self.schedule.answered(request.session, next, now))
            }
            Origin::Stream { stream, index } => {
                let Arrivals::Sessions { count, retry, .. } =
                    self.streams[stream as usize].arrivals
                else {
                    return false;
                };
                let before = self.drawn.len();
                let least = if failed { retry.into() } else { Nanos::ZERO };
                self.push_after_pause(stream, index + u64::from(count), now, least);
                self.drawn.len() > before
            }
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
            self.drawn.push(Reverse((at, stream, index)));
        }
    }

    fn draw_of(&self, stream: u32, index: u64) -> Draw {
        self.draw.of(u64::from(stream) + 1).of(index)
    }
}

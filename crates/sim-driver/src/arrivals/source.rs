//! The scheduled requests in order of time, from a scenario's list or from an iterator.

use std::sync::Arc;
use std::time::Duration;

use foldhash::HashMap;

use super::incoming::{Shared, Successor};
use crate::SimError;
use crate::model::{MAX_REQUESTS, MAX_STEPS, Request, System};
use crate::time::Nanos;

/// A scheduled request that has not arrived yet.
pub(super) struct Entry<'s> {
    pub request: Shared<'s, Request>,
    /// Its index in the list or the iterator. Requests due at one instant arrive in this order.
    pub index: u32,
    pub successor: Successor,
}

pub(crate) struct Source<'s> {
    /// Valid requests, in order of `at` and then of `index`.
    pub(super) entries: Box<dyn Iterator<Item = Result<Entry<'s>, SimError>> + 's>,
    pub(super) highest_session: u64,
    /// The highest id or session number that is known to be taken. Streams number theirs above it.
    pub(super) highest_number: u64,
}

impl<'s> Source<'s> {
    /// Takes requests that have been validated with their scenario. They may be in any order.
    pub(crate) fn from_slice(requests: &'s [Request]) -> Self {
        let mut by_time: Vec<(Nanos, u32, Successor)> = (0..)
            .zip(requests)
            .map(|(index, request)| (request.at.into(), index, Successor::None))
            .collect();
        by_time.sort_unstable_by_key(|&(at, index, _)| (at, index));
        let mut later = HashMap::default();
        for (_, index, successor) in by_time.iter_mut().rev() {
            let Request { session: Some(session), follows, .. } = requests[*index as usize] else {
                continue;
            };
            let own = if follows.is_some() { Successor::ReadAhead } else { Successor::OnSchedule };
            *successor = later.insert(session, own).unwrap_or(Successor::None);
        }
        let entries = by_time.into_iter().map(|(_, index, successor)| {
            Ok(Entry { request: Shared::Borrowed(&requests[index as usize]), index, successor })
        });
        let highest_session = later.into_keys().max().unwrap_or(0);
        let last_session = highest_session.saturating_add(requests.len() as u64);
        let highest_number = requests.iter().map(|request| request.id).fold(last_session, u64::max);
        Self { entries: Box::new(entries), highest_session, highest_number }
    }

    /// Validates each request when it is read.
    pub(crate) fn from_iterator(
        requests: impl Iterator<Item = (Request, Successor)> + 's,
        system: &'s System,
        highest_session: u64,
    ) -> Self {
        let mut previous = Duration::ZERO;
        let mut steps = 0.0;
        let entries = (0..).zip(requests).map(move |(index, (request, successor))| {
            request.validate(system)?;
            steps += request.job.steps();
            if request.at < previous {
                return Err(SimError::OutOfOrder { request: request.id, at: request.at, previous });
            } else if request.session > Some(highest_session) {
                return Err(SimError::SessionTooHigh { request: request.id, highest_session });
            } else if u64::from(index) == MAX_REQUESTS {
                return Err(SimError::TooManyRequests);
            } else if steps > MAX_STEPS as f64 {
                return Err(SimError::TooManySteps);
            }
            previous = request.at;
            Ok(Entry { request: Shared::Owned(Arc::new(request)), index, successor })
        });
        let highest_number = highest_session.saturating_add(MAX_REQUESTS);
        Self { entries: Box::new(entries), highest_session, highest_number }
    }
}

//! The scheduled requests in order of time, from a scenario's list or from an iterator.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use ampgate::Query;
use ampgate::file::Under;
use foldhash::HashMap;

use crate::SimError;
use crate::model::check::require;
use crate::model::{Job, MAX_REQUESTS, MAX_STEPS, Request, Requests, System};
use crate::time::Nanos;

/// What comes after a request in its session. It is ignored for a request without a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Successor {
    /// The session ends with this request.
    None,
    /// The session has another request, and that one has no [`follows`](Request::follows).
    OnSchedule,
    /// The simulation finds out by reading the iterator as far as the session's next request, or to
    /// its end. This is always right, but all that is read ahead stays in memory until it arrives.
    ReadAhead,
}

/// A scheduled request that has not arrived yet.
pub(super) struct Entry {
    /// A request of the scenario's list gets its job only when it arrives.
    pub request: Request<Option<Arc<Job>>>,
    /// Its index in the list or the iterator. Requests due at one instant arrive in this order.
    pub index: u32,
    pub successor: Successor,
}

pub(crate) struct Schedule<'s> {
    /// Valid requests, in order of `at` and then of `index`.
    pub(super) entries: Box<dyn Iterator<Item = Result<Entry, SimError>> + 's>,
    /// The whole list, which is empty if an iterator gives the requests.
    pub(super) listed: Requests,
    pub(super) highest_session: u64,
    /// The highest id or session number that is known to be taken. Streams number theirs above it.
    pub(super) highest_number: u64,
}

impl<'s> Schedule<'s> {
    /// Takes requests that have been validated with their scenario. They may be in any order.
    pub(crate) fn from_list(requests: &'s Requests) -> Self {
        let (mut highest_session, mut highest_id) = (0, 0);
        let mut by_time: Vec<(Nanos, u32)> = Vec::with_capacity(requests.len());
        for (index, request) in (0..).zip(requests.schedule()) {
            highest_session = highest_session.max(request.session.unwrap_or(0));
            highest_id = highest_id.max(request.id);
            by_time.push((request.at.into(), index));
        }
        by_time.sort_unstable();
        let mut later = HashMap::default();
        let with_successor = |&(_, index): &(Nanos, u32)| {
            let request = requests.scheduled(index as usize);
            let own = match request.follows {
                Some(_) => Successor::ReadAhead,
                None => Successor::OnSchedule,
            };
            let next = request.queued_session().and_then(|session| later.insert(session, own));
            (index, next.unwrap_or(Successor::None))
        };
        let last_first: Vec<_> = by_time.iter().rev().map(with_successor).collect();
        let entries = last_first.into_iter().rev().map(|(index, successor)| {
            let request = requests.scheduled(index as usize).with_job(None);
            Ok(Entry { request, index, successor })
        });
        Self {
            entries: Box::new(entries),
            listed: requests.clone(),
            highest_session,
            highest_number: highest_session.saturating_add(requests.len() as u64).max(highest_id),
        }
    }

    /// Validates each request when it is read.
    pub(crate) fn from_iterator(
        requests: impl Iterator<Item = (Request, Successor)> + 's,
        highest_session: u64,
        system: &'s System,
    ) -> Self {
        let mut previous = Duration::ZERO;
        let mut validate = move |request: &Request| {
            request.validate(system)?;
            require(request.at >= previous, "at", "is before that of the previous request")?;
            previous = request.at;
            require(request.links.is_none(), "links", "need the scenario's own list of requests")?;
            let too_high = format_args!("is above the declared highest, {highest_session}");
            require(request.session <= Some(highest_session), "session", too_high)
        };
        let mut steps = 0.0;
        let entries = (0..).zip(requests).map(move |(index, (request, successor))| {
            validate(&request).under(index as usize).under("request")?;
            steps += request.job.steps();
            if u64::from(index) == MAX_REQUESTS {
                return Err(SimError::TooManyRequests);
            } else if steps > MAX_STEPS as f64 {
                return Err(SimError::TooManySteps);
            }
            Ok(Entry { request: request.with_job(Some(request.job.clone())), index, successor })
        });
        let highest_number = highest_session.saturating_add(MAX_REQUESTS);
        let listed = Requests::default();
        Self { entries: Box::new(entries), listed, highest_session, highest_number }
    }
}

/// A value that is borrowed from the scenario, as a stream's job is, or else owned.
/// Borrowing avoids a reference count, for which simulations that run side by side would contend.
#[derive(Debug, Clone)]
pub(crate) enum Shared<'s, T> {
    Borrowed(&'s T),
    Owned(Arc<T>),
}

impl<T> Deref for Shared<'_, T> {
    type Target = T;

    fn deref(&self) -> &T {
        match self {
            Self::Borrowed(value) => value,
            Self::Owned(value) => value,
        }
    }
}

impl Borrow<Query> for Shared<'_, Job> {
    fn borrow(&self) -> &Query {
        &self.query
    }
}

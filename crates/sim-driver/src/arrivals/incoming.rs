//! A request as it arrives, whether it was scheduled or drawn by a stream.

use std::borrow::Borrow;
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use ampgate::Query;

use crate::draw::Draw;
use crate::model::{Job, TransactionMark};
use crate::time::Nanos;

#[derive(Debug)]
pub(crate) struct Incoming<'s> {
    pub origin: Origin,
    pub id: u64,
    pub session: u64,
    pub transaction: Option<TransactionMark>,
    pub job: Shared<'s, Job>,
    pub draw: Draw,
}

impl Incoming<'_> {
    pub(crate) fn scheduled(&self) -> Option<Duration> {
        let Origin::Scheduled { at, .. } = self.origin else { return None };
        Some(at.into())
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) enum Origin {
    /// `successor` is `None` for a request in a session of its own.
    Scheduled { at: Nanos, successor: Option<Successor> },
    /// The request with this index among those of one stream.
    Stream { stream: u32, index: u64 },
}

/// What comes after a request in its session. It is ignored for a request without a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Successor {
    /// The session ends with this request.
    None,
    /// Another request comes at its own time `at`: it has no `follows`.
    OnSchedule,
    /// The simulation finds out by reading the source as far as the session's next request, or to
    /// its end. This is always right, but all that is read ahead stays in memory until it arrives.
    ReadAhead,
}

/// A value that is borrowed from the scenario, or owned because a source gave it.
/// Borrowing spares the usual run a reference count, which threads side by side would contend for.
#[derive(Debug, Clone)]
pub(crate) enum Shared<'s, T> {
    Borrowed(&'s T),
    Owned(Arc<T>),
}

impl<T> Deref for Shared<'_, T> {
    type Target = T;

    #[inline]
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

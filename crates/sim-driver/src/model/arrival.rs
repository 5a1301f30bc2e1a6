//! When requests arrive, and in which sessions.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Amount, Job};

/// A request whose arrival is scheduled in advance.
#[derive(Debug, Clone)]
pub struct Request {
    /// The `QueryID`, which must be unique. With the seed, it decides the request's random draws.
    pub id: u64,
    /// The request arrives at this time, unless its session's previous request is answered later.
    pub at: Duration,
    /// Requests with the same number run in turn, in order of `at`. `None` is a session of its own.
    pub session: Option<u64>,
    /// If set, the request arrives this long after its session's last answer, whatever `at` says.
    pub follows: Option<Duration>,
    /// Whether the request begins or ends its session's transaction.
    pub transaction: Option<TransactionMark>,
    /// Who sends the request, and what work it brings.
    pub job: Arc<Job>,
}

impl Request {
    /// Returns a request in a session of its own.
    pub fn new(id: u64, at: Duration, job: Arc<Job>) -> Self {
        Self { id, at, session: None, follows: None, transaction: None, job }
    }
}

/// A boundary of a transaction of several requests.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TransactionMark {
    /// The transaction stays open after this request.
    Begin,
    /// The transaction ends with this request.
    End,
}

/// Requests of one kind that keep arriving. A stream needs `until` or `requests` to end it.
///
/// The nth request of a stream has the same id and the same draws under any ruleset.
#[derive(Debug, Clone)]
pub struct Stream {
    /// The jobs, of which there must be at least one. Sessions take them in rotation, and each
    /// Poisson arrival draws one.
    pub jobs: Vec<Arc<Job>>,
    /// The pattern of arrivals.
    pub arrivals: Arrivals,
    /// The time at which the stream starts.
    pub from: Duration,
    /// Nothing arrives at or after this time.
    pub until: Option<Duration>,
    /// The most requests that the stream sends. Each session sends an equal part of them.
    pub requests: Option<u64>,
    /// The `QueryID` from which the requests count up. With `None`, the ids are above all others.
    pub first_id: Option<u64>,
}

/// Each stream numbers its requests and sessions in a block of this size, above all scheduled ones.
pub(crate) const STREAM_BLOCK: u64 = 1_000_000_000;

impl Stream {
    /// Returns the ids that the stream can use, if it names its first one.
    pub(crate) fn own_ids(&self) -> Option<Range<u64>> {
        let first = self.first_id?;
        Some(first..first.saturating_add(self.requests.unwrap_or(STREAM_BLOCK)))
    }
}

/// The pattern of a stream's arrivals.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Arrivals {
    /// Requests arrive at random, whatever the system does. Each has a session of its own.
    Poisson {
        /// The mean rate, above zero.
        per_second: f64,
    },
    /// Sessions start together, and each sends its next request some time after its last answer.
    Sessions {
        /// The number of sessions.
        count: u32,
        /// The seconds from an answer to the session's next request.
        think: Amount,
        /// The least pause after a rejection or an abort. It must be above zero, or a rejected
        /// client would retry for ever at one instant.
        retry: Duration,
    },
}

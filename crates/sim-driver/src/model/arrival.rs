//! When requests arrive, and in which sessions.

use std::sync::Arc;
use std::time::Duration;

use super::{Amount, Job};

/// One request known in advance.
#[derive(Debug, Clone)]
pub struct Request {
    /// Its `QueryID`. With the seed, it also picks the request's random draws.
    pub id: u64,
    /// It arrives now or when its session's previous request has been answered, whichever is later.
    pub at: Duration,
    /// Requests with the same number run in turn, in order of `at`. `None` is a session of its own.
    pub session: Option<u64>,
    /// If set, it arrives this long after its session's previous answer, whether before or after `at`.
    pub follows: Option<Duration>,
    /// Whether it opens or closes its session's transaction.
    pub transaction: Option<TransactionMark>,
    /// What it does.
    pub job: Arc<Job>,
}

impl Request {
    /// A request in a session of its own.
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

/// Requests of one kind that keep arriving. It needs `until` or `requests`, or it would never end.
///
/// The nth request of a stream has the same id and draws under any ruleset, so runs compare in pairs.
#[derive(Debug, Clone)]
pub struct Stream {
    /// At least one. Sessions take them in rotation, and Poisson arrivals draw one each.
    pub jobs: Vec<Arc<Job>>,
    /// The pattern of arrivals.
    pub arrivals: Arrivals,
    /// When it starts.
    pub from: Duration,
    /// Nothing arrives at or after this time.
    pub until: Option<Duration>,
    /// The most requests that it sends. Sessions get an equal part each.
    pub requests: Option<u64>,
    /// The `QueryID` from which its requests count up. `None` gives it ids above all others.
    pub first_id: Option<u64>,
}

/// The pattern of a stream's arrivals.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Arrivals {
    /// At random, whatever the system does, each in a session of its own.
    Poisson {
        /// The mean rate, above zero.
        per_second: f64,
    },
    /// Sessions that all start together. Each sends its next request some time after its last answer.
    Sessions {
        /// How many.
        count: u32,
        /// Seconds from an answer to the next request.
        think: Amount,
        /// The least pause after a rejection or an abort, above zero: a refused client must not spin at one instant.
        retry: Duration,
    },
}

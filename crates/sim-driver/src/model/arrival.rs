//! When requests arrive, and in which sessions.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use super::{Amount, Job, Links, System};

/// A request whose arrival is scheduled in advance.
#[derive(Debug, Clone, PartialEq)]
pub struct Request<J = Arc<Job>> {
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
    /// Its ties to other requests beyond its session, if it has any.
    pub links: Option<Arc<Links>>,
    /// Who sends the request, and what work it brings.
    pub job: J,
}

/// A request without its job, which is all that decides when it arrives.
pub type Scheduled = Request<()>;

impl<J> Request<J> {
    /// Returns a request in a session of its own.
    pub fn new(id: u64, at: Duration, job: J) -> Self {
        Self { id, at, session: None, follows: None, transaction: None, links: None, job }
    }

    /// Returns the same request with another job.
    pub fn with_job<K>(&self, job: K) -> Request<K> {
        let Self { id, at, session, follows, transaction, .. } = *self;
        Request { id, at, session, follows, transaction, links: self.links.clone(), job }
    }

    /// Returns the id of the call or load job that the request is part of.
    pub fn part_of(&self) -> Option<u64> {
        self.links.as_ref()?.part_of
    }

    /// Returns the session for which the request waits. A part waits for none.
    pub(crate) fn queued_session(&self) -> Option<u64> {
        self.session.filter(|_| self.part_of().is_none())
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
    /// One or more jobs. Sessions take them in rotation, and each Poisson arrival draws one.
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

    pub(super) fn least_requests(&self) -> f64 {
        let by_time = self.until.map_or(f64::INFINITY, |until| match self.arrivals {
            Arrivals::Poisson { per_second } => {
                per_second * until.saturating_sub(self.from).as_secs_f64()
            }
            Arrivals::Sessions { count, .. } => count.into(),
        });
        by_time.min(self.requests.map_or(f64::INFINITY, |cap| cap as f64))
    }

    /// Returns about how many requests the stream sends in a second if nothing delays them.
    pub(crate) fn fastest_rate(&self, system: &System) -> f64 {
        match self.arrivals {
            Arrivals::Poisson { per_second } => per_second,
            Arrivals::Sessions { count, think, .. } => {
                let job = &self.jobs[0];
                let by_time = f64::from(count) / (job.seconds_alone(system) + think.mean());
                let cpu = job.total(|step| step.cpu.mean());
                let cores = f64::from(system.nodes) * system.usable_cores();
                if cpu > 0.0 { by_time.min(cores / cpu) } else { by_time }
            }
        }
    }
}

/// The pattern of a stream's arrivals. A mean rate must be above zero.
#[derive(Debug, Clone, Copy, PartialEq)]
#[expect(missing_docs, reason = "each variant's comment describes its fields")]
pub enum Arrivals {
    /// Requests arrive at random, whatever the system does. Each has a session of its own.
    Poisson { per_second: f64 },
    /// `count` sessions start together, and each sends its next request `think` seconds after its
    /// last answer. After a rejection or an abort it pauses for at least `retry`. That must be
    /// above zero, or a rejected client would retry for ever at one instant.
    Sessions { count: u32, think: Amount, retry: Duration },
}

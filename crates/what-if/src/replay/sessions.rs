//! Finding the requests that waited for the answer to an earlier one.

use std::time::Duration;

use foldhash::HashMap;

/// DBQL's timestamps are in hundredths, so a request can seem to start this much too early.
const ROUNDING: Duration = Duration::from_millis(10);

/// How a request depends on the previous request of its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// The request arrives at its logged time, or when the session is free.
    Free,
    /// The request arrives this long after the previous answer.
    Follows(Duration),
    /// The request began while the previous one still ran, as a procedure's statements do.
    Overlaps,
}

/// Tracks the last answer of each session while a log is read in order of arrival.
#[derive(Debug)]
pub(super) struct Sessions {
    chain_gap: Option<Duration>,
    last_answer: HashMap<u64, Duration>,
}

impl Sessions {
    pub(super) fn new(chain_gap: Option<Duration>) -> Self {
        Self { chain_gap, last_answer: HashMap::default() }
    }

    pub(super) fn link(
        &mut self,
        session: u64,
        arrival: Duration,
        response: Option<Duration>,
    ) -> Link {
        let link = match self.last_answer.get(&session) {
            None => Link::Free,
            Some(&answer) if arrival + ROUNDING < answer => return Link::Overlaps,
            Some(&answer) => match arrival.saturating_sub(answer) {
                gap if self.chain_gap.is_some_and(|longest| gap <= longest) => Link::Follows(gap),
                _ => Link::Free,
            },
        };
        match response {
            Some(response) => self.last_answer.insert(session, arrival + response),
            None => self.last_answer.remove(&session),
        };
        link
    }
}

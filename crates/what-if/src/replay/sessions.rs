//! Which requests waited for the answer to an earlier one.

use std::time::Duration;

use foldhash::HashMap;

/// DBQL's timestamps are in hundredths, so a request can seem to start this long before the previous answer.
const ROUNDING: Duration = Duration::from_millis(10);

/// How a request stands to the one before it in its session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Link {
    /// It arrives at its logged time, or when the session is free.
    Free,
    /// It arrives this long after the previous answer.
    Follows(Duration),
    /// It began while the previous one still ran, as a procedure's statements do, so it cannot take its turn.
    Overlaps,
}

/// The last answer of each session, as a log is read in order of arrival.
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

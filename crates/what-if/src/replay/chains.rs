//! The requests that waited for their session's previous answer, and how a replay pushed them back.

use std::time::Duration;

use ampgate_sim_driver::Run;
use ampgate_sim_driver::model::Request;
use foldhash::HashMap;
use serde::Serialize;

use super::row::Row;

/// DBQL's timestamps are in hundredths, so a request can seem to start this much too early.
const ROUNDING: Duration = Duration::from_millis(10);

/// The time of each session's last answer, while a log is read in order of arrival.
#[derive(Debug, Default)]
pub(super) struct Sessions(HashMap<u64, Duration>);

impl Sessions {
    /// Chains a request to its session's previous answer, if it followed within `longest_gap`. One
    /// that began before that answer, as a procedure's statements do, is taken out of its session.
    pub(super) fn link(&mut self, request: &mut Request, row: &Row, longest_gap: Option<Duration>) {
        let Some(session) = request.session else { return };
        if let Some(&answer) = self.0.get(&session) {
            if request.at + ROUNDING < answer {
                request.session = None;
                return;
            }
            let gap = request.at.saturating_sub(answer);
            request.follows = longest_gap.is_some_and(|longest| gap <= longest).then_some(gap);
        }
        match row.timing.response.get() {
            Some(response) => self.0.insert(session, request.at + response),
            None => self.0.remove(&session),
        };
    }
}

/// The figures of the requests that are chained to their session's previous answer.
///
/// A response time counts from arrival, so it does not show that a slow request made its
/// successors arrive late. These figures do.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Chains {
    /// How many requests are chained.
    pub requests: u64,
    /// How many seconds later than in the log they ended, on average. Negative means earlier.
    pub mean_lateness: f64,
    /// The most seconds by which one of them ended later than in the log.
    pub max_lateness: f64,
    /// The longest gap after an answer that was taken to chain a request.
    #[serde(skip)]
    pub longest_gap: Duration,
}

impl Chains {
    pub(super) fn new(requests: &[Request], rows: &[Row], run: &Run, gap: Duration) -> Self {
        let chained = requests.iter().zip(rows).filter(|(request, _)| request.follows.is_some());
        let end = |(it, row): (&Request, &Row)| Some((it.id, it.at + row.timing.response.get()?));
        let logged_ends: HashMap<u64, Duration> = chained.filter_map(end).collect();
        let mut chains = Self { longest_gap: gap, ..Self::default() };
        let mut total = 0.0;
        for record in &run.records {
            let Some(logged) = logged_ends.get(&record.query_id) else { continue };
            let arrival = record.start.duration_since(run.start).unsigned_abs();
            let end = record.response.get().map_or(run.end, |response| arrival + response);
            let lateness = end.as_secs_f64() - logged.as_secs_f64();
            if chains.requests == 0 || lateness > chains.max_lateness {
                chains.max_lateness = lateness;
            }
            chains.requests += 1;
            total += lateness;
        }
        Self { mean_lateness: total / chains.requests.max(1) as f64, ..chains }
    }
}

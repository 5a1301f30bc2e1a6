//! How far sessions pushed their requests back, compared with the log.

use std::time::Duration;

use ampgate_sim_driver::Run;
use ampgate_sim_driver::model::Request;
use foldhash::HashMap;
use serde::Serialize;

use super::row::Row;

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
    pub(super) fn new(
        requests: &[Request],
        rows: &[Row],
        run: &Run,
        longest_gap: Duration,
    ) -> Self {
        let chained = requests.iter().zip(rows).filter(|(request, _)| request.follows.is_some());
        let logged_ends: HashMap<u64, Duration> = chained
            .filter_map(|(request, row)| {
                Some((request.id, request.at + row.timing.response.get()?))
            })
            .collect();
        let mut chains = Self { longest_gap, ..Self::default() };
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

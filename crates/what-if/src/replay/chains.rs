//! The requests that waited for their session's previous answer, and how a replay pushed them back.

use std::time::Duration;

use ampgate_dbql::Record;
use jiff::civil::DateTime;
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
}

/// Adds up the chained requests of a run.
#[derive(Debug, Default)]
pub(super) struct ChainsBuilder {
    /// The figures so far, with the sum of the seconds in place of their mean.
    sums: Chains,
    /// When each request ended in the log that has no end in the run.
    unfinished: Vec<Duration>,
}

impl ChainsBuilder {
    /// Counts a request, given its anchored record and the moment from which the row's times count.
    pub(super) fn add(&mut self, row: &Row, record: &Record, start: DateTime) {
        if row.timing.response.is_null() {
            return;
        }
        match record.first_response_time() {
            Some(end) => {
                self.count(end.duration_since(start.saturating_add(row.end())).as_secs_f64())
            }
            None => self.unfinished.push(row.end()),
        }
    }

    /// Returns the figures of a run that had this `length`.
    pub(super) fn finish(mut self, length: Duration) -> Chains {
        for logged_end in std::mem::take(&mut self.unfinished) {
            self.count(length.as_secs_f64() - logged_end.as_secs_f64());
        }
        let Chains { requests, mean_lateness: sum, .. } = self.sums;
        Chains { mean_lateness: sum / requests.max(1) as f64, ..self.sums }
    }

    fn count(&mut self, lateness: f64) {
        if self.sums.requests == 0 || lateness > self.sums.max_lateness {
            self.sums.max_lateness = lateness;
        }
        self.sums.requests += 1;
        self.sums.mean_lateness += lateness;
    }
}

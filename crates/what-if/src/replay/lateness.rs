//! How far sessions pushed their requests back against the log.

use std::time::Duration;

use ampgate_sim_driver::Run;
use ampgate_sim_driver::model::Request;
use foldhash::HashMap;
use serde::Serialize;

use super::row::Row;
use crate::words::{counted, duration, seconds};

/// The requests that follow their session's previous answer.
///
/// A response time counts from arrival, so it does not show that a slow request made its successors arrive late.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Chains {
    /// How many there are.
    pub requests: u64,
    /// How many seconds later than in the log they ended, on average. Negative is earlier.
    pub mean_lateness: f64,
    /// The same for the one that was the latest.
    pub max_lateness: f64,
}

impl Chains {
    pub(super) fn of(requests: &[Request], rows: &[Row], run: &Run) -> Self {
        let chained = requests.iter().zip(rows).filter(|(request, _)| request.follows.is_some());
        let logged_ends: HashMap<u64, Duration> = chained
            .filter_map(|(request, row)| Some((request.id, request.at + row.response.get()?)))
            .collect();
        let lateness = run.records.iter().filter_map(|record| {
            let logged = logged_ends.get(&record.query_id)?.as_secs_f64();
            let end = record.response.get().map_or(run.end, |response| {
                record.start.duration_since(run.start).unsigned_abs() + response
            });
            Some(end.as_secs_f64() - logged)
        });
        let (count, sum, max) = lateness.fold((0, 0.0, f64::MIN), |(count, sum, max), late| {
            (count + 1, sum + late, max.max(late))
        });
        match count {
            0 => Self::default(),
            _ => Self { requests: count, mean_lateness: sum / count as f64, max_lateness: max },
        }
    }

    /// A sentence on them, if there are any. `gap` is the setting that made them.
    pub fn sentence(&self, gap: Duration) -> Option<String> {
        let against = |late: f64| match late {
            ..-0.0005 => format!("{} earlier", seconds(-late)),
            0.0005.. => format!("{} later", seconds(late)),
            _ => "no later".into(),
        };
        (self.requests > 0).then(|| {
            format!(
                "{} followed the session's previous answer within {}, and stayed chained to it (--chain-gap). Chained \
                 requests ended on average {} than in the log, and at worst {}.",
                counted(self.requests, "request"),
                duration(gap),
                against(self.mean_lateness),
                against(self.max_lateness),
            )
        })
    }
}

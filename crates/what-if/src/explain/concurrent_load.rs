//! The requests with which one shared the system.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::Record;
use foldhash::HashMap;
use serde::Serialize;

use crate::Summary;
use crate::summary::{NO_WORKLOAD, time_in_system};

/// One workload's other requests, between a request's first step and its end.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ConcurrentWorkload {
    /// The workload in which they started.
    pub workload: Arc<str>,
    /// How many ran at once, on average.
    pub mean_running: f64,
}

/// Adds up the time for which other requests ran beside one.
pub(super) struct ConcurrentLoad<'a> {
    summary: &'a Summary,
    request: u64,
    running: Range<Duration>,
    overlaps: HashMap<Option<Arc<str>>, Duration>,
}

impl<'a> ConcurrentLoad<'a> {
    pub(super) fn of(record: &Record, summary: &'a Summary) -> Self {
        Self {
            summary,
            request: record.query_id,
            running: running(record, summary),
            overlaps: HashMap::default(),
        }
    }

    pub(super) fn add(&mut self, other: &Record) {
        let Range { start, end } = running(other, self.summary);
        let overlap = end.min(self.running.end).saturating_sub(start.max(self.running.start));
        if !overlap.is_zero() && other.query_id != self.request {
            *self
                .overlaps
                .entry(other.workload.as_ref().map(|workload| workload.name.clone()))
                .or_default() += overlap;
        }
    }

    /// The most first.
    pub(super) fn by_workload(self) -> Vec<ConcurrentWorkload> {
        let mut overlaps: Vec<_> =
            self.overlaps.into_iter().map(|(name, time)| (std::cmp::Reverse(time), name)).collect();
        overlaps.sort_unstable();
        let alongside = overlaps.into_iter().map(|(time, name)| ConcurrentWorkload {
            workload: name.unwrap_or_else(|| NO_WORKLOAD.into()),
            mean_running: time.0.div_duration_f64(self.running.end - self.running.start),
        });
        alongside.collect()
    }
}

/// From the run's start. Empty if the request never ran.
fn running(record: &Record, summary: &Summary) -> Range<Duration> {
    let arrival = summary.since_start(record);
    let end = arrival + time_in_system(record, summary.end());
    record.first_step.get().map_or(end, |first| arrival + first)..end
}

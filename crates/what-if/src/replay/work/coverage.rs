//! The period that a log covers fairly, since it may begin and end in the middle of work.

use std::ops::Range;
use std::time::Duration;

use jiff::civil::DateTime;
use serde::Serialize;

use crate::packed::Packed;
use crate::replay::row::Row;
use crate::replay::settings::Settings;
use crate::summary::time_between;

/// A log with fewer requests is too small to show anything about its edges.
const FEWEST_REQUESTS: usize = 20;
/// At most this fraction of the requests is left out at either edge.
const LARGEST_EDGE: f64 = 0.25;
/// A delay ends within this time of the answer that freed its slot, even in whole seconds.
const RELEASE: Duration = Duration::from_secs(1);
/// Delays are known to end with other requests once this many, and four in five, have done so.
const FEWEST_EXPLAINED: usize = 3;
/// An edge matters if more than this fraction of all response time lies beyond the last arrival.
const NOTABLE_OVERHANG: f64 = 0.05;

/// The requests that a replay's figures count. The others are still simulated, as load.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Coverage {
    /// Requests that arrived before this moment are left out.
    pub from: Option<DateTime>,
    /// Requests that arrived at or after this moment are left out.
    pub to: Option<DateTime>,
    /// How many requests are left out.
    pub left_out: u64,
    /// Whether the caller chose the period. Otherwise the log lacks some work outside it.
    pub is_given: bool,
    /// Whether the log seems to begin or end in the middle of work, at an edge that still counts.
    pub may_be_cut: bool,
}

impl Coverage {
    /// Takes the given period, or else leaves out each edge at which the log shows missing work.
    /// A log `is_whole` if it was written by a run from its start to its end.
    pub(in crate::replay) fn new(
        start: DateTime,
        rows: &Packed<Row>,
        is_whole: bool,
        settings: &Settings,
    ) -> Self {
        let is_given = settings.from.is_some() || settings.to.is_some();
        let mut coverage =
            Self { from: settings.from, to: settings.to, is_given, ..Self::default() };
        if !is_given && !is_whole && rows.len() >= FEWEST_REQUESTS {
            let edge = (LARGEST_EDGE * rows.len() as f64) as usize;
            let moment = |at: Duration| start.saturating_add(at);
            let unseen = end_of_unseen_work(rows).filter(|&(at, _)| at <= rows.get(edge).at);
            coverage.from = unseen.filter(|&(_, is_sure)| is_sure).map(|(at, _)| moment(at));
            coverage.to = first_of_unfinished(rows.iter().rev().take(edge)).map(moment);
            coverage.may_be_cut = coverage.from.is_none() && unseen.is_some()
                || coverage.to.is_none() && ends_busy(rows);
        }
        let period = coverage.period(start);
        coverage.left_out = rows.iter().filter(|row| !period.contains(&row.at)).count() as u64;
        coverage
    }

    /// Returns the period as times since the run's start.
    pub(in crate::replay) fn period(&self, start: DateTime) -> Range<Duration> {
        let since = |moment| time_between(start, moment);
        self.from.map_or(Duration::ZERO, since)..self.to.map_or(Duration::MAX, since)
    }
}

/// Returns the arrival from which on most of the log's last requests were still running.
fn first_of_unfinished(last_first: impl Iterator<Item = Row>) -> Option<Duration> {
    let balance = last_first.scan(0, |sum, row| {
        *sum += if row.timing.response.is_null() { 1 } else { -1 };
        Some((*sum, row))
    });
    let open = balance.filter(|(sum, row)| *sum > 0 && row.timing.response.is_null());
    open.last().map(|(_, row)| row.at)
}

/// Returns until when the log's first delayed requests waited for work that the log lacks.
///
/// A delay ends when another request does. If no logged request ends then, a request from before
/// the log may have. Also returns whether that is sure, because later delays are explained.
fn end_of_unseen_work(rows: &Packed<Row>) -> Option<(Duration, bool)> {
    let mut ends: Vec<Duration> = rows.iter().map(|row| row.end()).collect();
    ends.sort_unstable();
    let delayed =
        rows.iter().filter(|row| row.timing.delay.duration() > RELEASE && row.run_time().is_some());
    let mut releases: Vec<(Duration, bool)> = (delayed.map(|row| {
        let at = row.started();
        let near = ends.partition_point(|&end| end < at.saturating_sub(RELEASE));
        (at, ends.get(near).is_none_or(|&end| end > at + RELEASE / 10))
    }))
    .collect();
    releases.sort_unstable();
    // The stretch at the start in which unexplained releases most outnumber the explained ones.
    let balance = releases.iter().scan(0, |sum, &(at, is_unexplained)| {
        *sum += if is_unexplained { 1 } else { -1 };
        Some((*sum, at))
    });
    let (_, last) = balance.max().filter(|&(sum, _)| sum > 0)?;
    // Work from before the log would already have run when the first request was delayed.
    let first_delayed = rows.iter().position(|row| row.timing.delay.waited())?;
    let later = &releases[releases.partition_point(|&(at, _)| at <= last)..];
    let explained = later.iter().filter(|(_, is_unexplained)| !is_unexplained).count();
    let is_sure = explained >= FEWEST_EXPLAINED && 5 * explained >= 4 * later.len();
    (first_delayed < FEWEST_REQUESTS).then_some((last, is_sure))
}

fn ends_busy(rows: &Packed<Row>) -> bool {
    let [first, late, last] =
        [0, rows.len() - FEWEST_REQUESTS, rows.len() - 1].map(|n| rows.get(n).at);
    let usual = (last - first).mul_f64(FEWEST_REQUESTS as f64 / rows.len() as f64);
    let ended = rows.iter().filter(|row| !row.timing.response.is_null());
    let all: Duration = ended.clone().map(|row| row.end() - row.at).sum();
    let beyond: Duration = ended.map(|row| row.end().saturating_sub(last)).sum();
    last - late <= 2 * usual && beyond > all.mul_f64(NOTABLE_OVERHANG)
}

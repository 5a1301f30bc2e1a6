//! Judges requests by a deadline, one night at a time.

use std::collections::BTreeMap;

use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};

use super::Achieved;
use super::days::DAY;
use super::judge::{Counted, Day};

/// Work that arrives just before its deadline, or after it, is measured against this many seconds.
const LEAST_ALLOWED: f64 = 60.0;

/// Gives each request the occurrence of `finish_by` that is nearest to when it was due, and judges
/// the requests of each occurrence by the last one's end. Times count from `midnight`.
pub(super) fn days(
    requests: impl Iterator<Item = Counted>,
    midnight: DateTime,
    finish_by: Time,
) -> Vec<Day> {
    let first_deadline = finish_by.duration_since(Time::midnight()).as_secs_f64();
    let mut nights = BTreeMap::<i64, Vec<Counted>>::new();
    for request in requests {
        // A request that is due midway between two deadlines has the later one.
        let date = ((request.due - first_deadline) / DAY + 0.5).floor() as i64;
        nights.entry(date).or_default().push(request);
    }
    let judge = |(date, requests): (i64, Vec<Counted>)| {
        let deadline = first_deadline + date as f64 * DAY;
        let ends = requests.iter().map(|it| if it.is_lost() { f64::INFINITY } else { it.end });
        let in_time = ends.clone().filter(|&end| end <= deadline).count();
        let last_end = ends.fold(0.0, f64::max);
        let first = requests.iter().map(|it| it.due.min(it.offered)).fold(f64::INFINITY, f64::min);
        let end = SignedDuration::try_from_secs_f64(last_end).ok();
        Day {
            date,
            requests: requests.len() as u64,
            achieved_percent: 100.0 * in_time as f64 / requests.len() as f64,
            achieved: Achieved::End {
                end: end.map(|end| midnight.saturating_add(end)),
                seconds_late: last_end - deadline,
                seconds_allowed: (deadline - first).max(LEAST_ALLOWED),
            },
        }
    };
    nights.into_iter().map(judge).collect()
}

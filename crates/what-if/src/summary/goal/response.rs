//! Judges requests by a response goal, one day at a time.

use super::Achieved;
use super::days::Calendar;
use super::judge::{Counted, Day};
use crate::summary::percentiles::Times;

/// Judges requests by the goal that `percent` of them take `within` seconds.
pub(super) fn days(
    requests: impl Iterator<Item = Counted> + Clone,
    calendar: &Calendar,
    within: f64,
    percent: f64,
) -> Vec<Day> {
    let judge = |(date, all): (i64, Vec<f64>)| {
        let requests = all.len() as u64;
        let late = all.iter().filter(|&&time| time > within).count();
        let mut answered = Times::default();
        all.into_iter().filter(|time| time.is_finite()).for_each(|time| answered.add(time));
        let [seconds] = answered.at([percent], requests - answered.count());
        let achieved_percent = 100.0 - 100.0 * late as f64 / requests as f64;
        Day { date, requests, achieved_percent, achieved: Achieved::Response { seconds } }
    };
    let times = requests.map(|request| (request.due, request.time));
    calendar.divide(times).into_iter().map(judge).collect()
}

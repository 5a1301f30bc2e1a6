//! The figures of some logged requests.

use std::ops::Range;

use ampgate_dbql::{Column, Columns, Outcome, Record};
use jiff::civil::DateTime;
use serde::Serialize;

use super::Scope;
use super::window::{Life, Micros, date_time, moment_after};
use crate::intervals::Intervals;
use crate::replay::SlotHolders;
use crate::summary::{Percentiles, TallyBuilder, Timing};

/// The figures of some logged requests. A figure is `None` if the log lacks its columns.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// The number of requests that arrived.
    pub requests: u64,
    /// The number that ran to their end.
    pub completed: u64,
    /// The number that were refused, or that failed before they ran.
    pub rejected: u64,
    /// The number that were stopped.
    pub aborted: u64,
    /// The number that have no end.
    pub unfinished: u64,
    /// The number that are logged as delayed, even for 0 seconds.
    pub delayed: u64,
    /// The number that a meter deferred.
    pub deferred: u64,
    /// The CPU that they used within the window, summed over all AMPs.
    pub cpu_seconds: Option<f64>,
    /// That CPU as a percentage of the system's, if the cores are known.
    pub cpu_percent: Option<f64>,
    /// The total time that they spent in the delay queue.
    pub delay_seconds: f64,
    /// The longest such time of one request.
    pub max_delay_seconds: f64,
    /// The part of `delay_seconds` that system throttles caused. A workload's throttle and a
    /// system throttle can delay a request at the same time, so a log gives only bounds.
    pub system_delay_seconds: Option<Bounds>,
    /// The time from arrival to answer, of the completed requests only.
    #[serde(rename = "response")]
    pub completed_response: Option<Percentiles>,
    /// The most requests that ran at once, as a throttle counts them. Those that use no AMP are
    /// left out, and a load job counts once, from its first row to its last.
    pub peak_concurrency: Option<u64>,
    /// The same peak without brief overlaps, such as an answer that is logged just after the next
    /// request's first step. It is the better guess at a limit.
    pub sustained_concurrency: Option<u64>,
}

impl Figures {
    /// Returns the mean time in the delay queue over all the requests, delayed or not.
    pub fn mean_delay(&self) -> f64 {
        self.delay_seconds / self.requests.max(1) as f64
    }
}

/// The two values between which a figure lies.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Bounds {
    /// The least that the figure can be.
    pub min: f64,
    /// The most that the figure can be.
    pub max: f64,
}

/// A tally of logged requests, with the further sums that [`Figures`] need.
pub(super) struct FiguresBuilder {
    tally: TallyBuilder,
    /// The CPU that was used within the window.
    cpu: f64,
    system_delay: Bounds,
    /// When each request held a slot.
    runs: Intervals<Micros>,
    first_arrival: Micros,
    last_moment: Micros,
}

impl FiguresBuilder {
    pub(super) fn new() -> Self {
        Self {
            tally: TallyBuilder::default(),
            cpu: 0.0,
            system_delay: Bounds { min: 0.0, max: 0.0 },
            runs: Intervals::default(),
            first_arrival: Micros::MAX,
            last_moment: 0,
        }
    }

    /// Counts a request whose `life` touches the scope's period.
    pub(super) fn add(&mut self, record: &Record, life: &Life, scope: &Scope, slots: &SlotHolders) {
        self.tally.add_undated(&Timing::new(record));
        self.cpu += record.cpu.or_zero().as_secs_f64() * life.fraction_in(&scope.period);
        let delay = record.delay.duration();
        self.system_delay.min +=
            delay.saturating_sub(record.workload_delay.duration()).as_secs_f64();
        self.system_delay.max += delay.as_secs_f64();
        self.first_arrival = self.first_arrival.min(life.arrival);
        self.last_moment =
            self.last_moment.max(moment_after(record, life.arrival, record.response.or_zero()));

        let Range { start, end } = scope.period;
        match slot_held(record, life, scope.columns, slots) {
            Some(held) if held.start < end && held.end >= start => {
                self.runs.add(held.start.max(start)..held.end.min(end), 1);
            }
            _ => {}
        }
    }

    pub(super) fn merged<'a>(parts: impl IntoIterator<Item = &'a Self>) -> Self {
        let mut all = Self::new();
        for part in parts {
            all.tally.merge(&part.tally);
            all.cpu += part.cpu;
            all.system_delay.min += part.system_delay.min;
            all.system_delay.max += part.system_delay.max;
            all.runs.merge(&part.runs);
            all.first_arrival = all.first_arrival.min(part.first_arrival);
            all.last_moment = all.last_moment.max(part.last_moment);
        }
        all
    }

    /// Returns the first arrival, and the last arrival or answer.
    pub(super) fn period(&self) -> [Option<DateTime>; 2] {
        [self.first_arrival, self.last_moment]
            .map(|moment| (!self.tally.is_empty()).then(|| date_time(moment)))
    }

    pub(super) fn finish(self, scope: &Scope) -> Figures {
        let columns = scope.columns;
        let (cpu_seconds, cpu_percent) = scope.cpu(self.cpu, &scope.period);
        let levels =
            columns.contains(Column::FirstRespTime).then(|| time_at_levels(self.runs.levels()));
        let has_both_delays = columns.is_superset(Column::DelayTime | Column::WDDelayTime);
        let TallyBuilder { sums, mut delays, completed_responses: mut responses, .. } = self.tally;
        Figures {
            requests: sums.requests,
            completed: sums.completed,
            rejected: sums.rejected,
            aborted: sums.aborted,
            unfinished: sums.unfinished,
            delayed: sums.delayed,
            deferred: sums.deferred,
            cpu_seconds,
            cpu_percent,
            delay_seconds: delays.sum,
            max_delay_seconds: delays.at([100.0], 0)[0],
            system_delay_seconds: has_both_delays.then_some(self.system_delay),
            completed_response: (responses.count() > 0).then(|| responses.percentiles(0)),
            peak_concurrency: levels.as_deref().map(|levels| levels.len() as u64),
            sustained_concurrency: levels.as_deref().map(sustained),
        }
    }
}

/// Returns when a request held a slot of a throttle, if it did so at a known time.
#[inline]
pub(super) fn slot_held(
    record: &Record,
    life: &Life,
    columns: Columns,
    slots: &SlotHolders,
) -> Option<Range<Micros>> {
    let assumed_first_step = (!columns.contains(Column::FirstStepTime)).then(|| record.queued());
    let start = moment_after(record, life.arrival, record.run_start().or(assumed_first_step)?);
    match (record.outcome, slots.held_for(record)?) {
        (Outcome::Unfinished, None) => Some(start..life.run.end + 1),
        // A rejected request never ran, and one that ended at no known time cannot be placed.
        (Outcome::Rejected, _) | (_, None) => None,
        (_, Some(end)) => Some(start..moment_after(record, life.arrival, end)),
    }
}

/// Returns for how long one request ran alone, for how long two ran, and so on up to the peak.
pub(super) fn time_at_levels(levels: impl Iterator<Item = (Range<Micros>, u32)>) -> Vec<u64> {
    let mut times = Vec::new();
    for (period, running) in levels {
        // Even a run that is too short for the log's clock makes the peak 1.
        times.resize(times.len().max(running.max(1) as usize), 0);
        if running > 0 {
            times[running as usize - 1] += period.end - period.start;
        }
    }
    times
}

/// Returns the highest level that lasted at least a hundredth as long as the one below it.
pub(super) fn sustained(times: &[u64]) -> u64 {
    let lasting = times.windows(2).rposition(|pair| pair[1] > 0 && pair[1] >= pair[0] / 100);
    lasting.map_or(times.len().min(1), |below| below + 2) as u64
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    #[rstest]
    #[case(&[], 0)]
    #[case(&[0], 1)]
    #[case(&[500, 9000, 89], 2)]
    #[case(&[500, 9000, 90], 3)]
    fn a_brief_overlap_is_not_sustained(#[case] times: &[u64], #[case] level: u64) {
        assert_eq!(super::sustained(times), level);
    }
}

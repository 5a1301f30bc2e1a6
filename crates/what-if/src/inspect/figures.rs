//! The figures of some logged requests.

use std::time::Duration;

use ampgate_dbql::{Column, Columns, Outcome, Record};
use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use serde::Serialize;

use crate::summary::Percentiles;

/// The figures of some logged requests. One is `None` where the log lacks its columns.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Figures {
    /// How many arrived.
    pub requests: u64,
    /// How many ran to their end.
    pub completed: u64,
    /// How many were refused or failed before they ran.
    pub rejected: u64,
    /// How many were stopped.
    pub aborted: u64,
    /// How many have no end.
    pub unfinished: u64,
    /// How many are logged as having waited in the delay queue, even for 0 seconds.
    pub delayed: u64,
    /// CPU time over all AMPs.
    pub cpu_seconds: Option<f64>,
    /// Their logged time in the delay queue, in sum.
    pub delay_seconds: f64,
    /// The longest of those waits.
    pub max_delay_seconds: f64,
    /// The part of `delay_seconds` during which a system throttle held them. A request can be held by
    /// its workload's throttle and by a system throttle at once, so a log gives only bounds.
    pub system_delay_seconds: Option<Bounds>,
    /// From arrival to answer, of those that completed.
    pub response: Option<Percentiles>,
    /// The most that ran at once.
    pub peak_concurrency: Option<u64>,
    /// The same without brief overlaps, such as an answer logged just after its successor's first step.
    /// It is the better guess at a limit.
    pub sustained_concurrency: Option<u64>,
}

/// What a figure lies between.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Bounds {
    /// The least that it can be.
    pub min: f64,
    /// The most that it can be.
    pub max: f64,
}

const EPOCH: DateTime = datetime(2000, 1, 1, 0, 0, 0, 0);

/// What [`Figures`] are made from. Moments are microseconds from [`EPOCH`].
#[derive(Default)]
pub(super) struct Sample {
    outcomes: [u64; Outcome::ALL.len()],
    delayed: u64,
    cpu: Duration,
    delay: Duration,
    workload_delay: Duration,
    max_delay: Duration,
    period: Option<(i64, i64)>,
    responses: Vec<f64>,
    /// When each run began, and when each ended that has.
    begins: Vec<i64>,
    ends: Vec<i64>,
}

impl Sample {
    pub(super) fn add(&mut self, record: &Record, columns: Columns) {
        let delay = record.delay.duration();
        self.outcomes[record.outcome as usize] += 1;
        self.delayed += u64::from(record.delay.waited());
        self.cpu += record.cpu.or_zero();
        self.delay += delay;
        self.workload_delay += record.workload_delay.duration().min(delay);
        self.max_delay = self.max_delay.max(delay);
        let response = record.response.get();
        self.responses.extend(
            response
                .filter(|_| record.outcome == Outcome::Completed)
                .map(|time| time.as_secs_f64()),
        );

        let start = record.start.duration_since(EPOCH);
        let moment = |after: Duration| {
            let nanos = i64::from(start.subsec_nanos()) + i64::from(after.subsec_nanos());
            (start.as_secs() + after.as_secs() as i64) * 1_000_000 + (nanos + 500).div_euclid(1000)
        };
        self.cover((moment(Duration::ZERO), moment(response.unwrap_or_default())));
        let first_step =
            record.first_step.get().or((!columns.contains(Column::FirstStepTime)).then_some(delay));
        // One that is unfinished runs on; one that was aborted at no known time cannot be placed.
        let placed = response.is_some() || record.outcome == Outcome::Unfinished;
        if let Some(first_step) =
            first_step.filter(|_| placed && record.outcome != Outcome::Rejected)
        {
            self.begins.push(moment(first_step));
            self.ends.extend(response.map(|response| moment(response.max(first_step))));
        }
    }

    fn cover(&mut self, (from, to): (i64, i64)) {
        self.period =
            Some(self.period.map_or((from, to), |(first, last)| (first.min(from), last.max(to))));
    }

    pub(super) fn joined<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.outcomes.iter_mut().zip(part.outcomes).for_each(|(all, part)| *all += part);
            all.delayed += part.delayed;
            all.cpu += part.cpu;
            all.delay += part.delay;
            all.workload_delay += part.workload_delay;
            all.max_delay = all.max_delay.max(part.max_delay);
            part.period.into_iter().for_each(|period| all.cover(period));
            all.responses.extend(&part.responses);
            all.begins.extend(&part.begins);
            all.ends.extend(&part.ends);
        }
        all
    }

    /// The first arrival, and the last arrival or answer.
    pub(super) fn period(&self) -> [Option<DateTime>; 2] {
        let (from, to) = self.period.unzip();
        [from, to].map(|micros| Some(EPOCH.saturating_add(SignedDuration::from_micros(micros?))))
    }

    pub(super) fn figures(mut self, columns: Columns) -> Figures {
        let levels = columns
            .contains(Column::FirstRespTime)
            .then(|| time_at_levels(&mut self.begins, &mut self.ends));
        let has_both_delays =
            columns.contains(Column::DelayTime) && columns.contains(Column::WDDelayTime);
        let count = |outcome: Outcome| self.outcomes[outcome as usize];
        Figures {
            requests: self.outcomes.iter().sum(),
            completed: count(Outcome::Completed),
            rejected: count(Outcome::Rejected),
            aborted: count(Outcome::Aborted),
            unfinished: count(Outcome::Unfinished),
            delayed: self.delayed,
            cpu_seconds: columns.contains(Column::AMPCPUTime).then_some(self.cpu.as_secs_f64()),
            delay_seconds: self.delay.as_secs_f64(),
            max_delay_seconds: self.max_delay.as_secs_f64(),
            system_delay_seconds: has_both_delays.then(|| Bounds {
                min: (self.delay - self.workload_delay).as_secs_f64(),
                max: self.delay.as_secs_f64(),
            }),
            response: (!self.responses.is_empty()).then(|| Percentiles::of(&mut self.responses)),
            peak_concurrency: levels.as_deref().map(|levels| levels.len() as u64),
            sustained_concurrency: levels.as_deref().map(sustained),
        }
    }
}

/// For one running request, two and so on up to the peak, how long that many ran.
///
/// A run that ends makes room for one that begins at the same moment, as in the manager.
fn time_at_levels(begins: &mut [i64], ends: &mut [i64]) -> Vec<u64> {
    rayon::join(|| begins.sort_unstable(), || ends.sort_unstable());
    // Even a run too short for the log's clock was one.
    let mut times = vec![0; begins.len().min(1)];
    let (mut begun, mut ended, mut last) = (0, 0, 0);
    loop {
        let (begin, end) = (begins.get(begun), ends.get(ended));
        let Some(&now) = begin.into_iter().chain(end).min() else { return times };
        if let Some(level) = begun.checked_sub(ended + 1) {
            times[level] += now.abs_diff(last);
        }
        last = now;
        *if end == Some(&now) { &mut ended } else { &mut begun } += 1;
        if begun > ended + times.len() {
            times.push(0);
        }
    }
}

/// The highest level that lasted at least a hundredth as long as the one below it.
fn sustained(times: &[u64]) -> u64 {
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

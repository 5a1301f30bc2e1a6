//! The hour of the clock in which a run used the most CPU.

use std::ops::Range;
use std::time::Duration;

use ampgate_dbql::Record;
use foldhash::HashMap;
use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::{DateTime, Time};
use serde::{Deserialize, Serialize};

const HOUR: f64 = 3600.0;

/// The hour of the clock in which the cores were busiest. Each request's CPU is spread evenly over
/// its run. An hour counts if the run covers half of it, and a shorter run counts as one hour.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct PeakHour {
    /// When the hour began, or the run if that was later.
    pub from: DateTime,
    /// The seconds of CPU that were used in it.
    pub cpu_seconds: f64,
    /// The percentage of all cores' time that was used while the run lasted. It is at most 100.
    pub cpu_percent: f64,
}

/// Adds up CPU by the hour. Its work does not depend on how many hours a request spans.
#[derive(Debug)]
pub(super) struct CpuByHour {
    /// The part of the run that counts, and the moment at which that begins.
    period: Range<Duration>,
    start: DateTime,
    /// The seconds of CPU that were used in that part.
    pub total: f64,
    /// The seconds from the stroke of its first hour to its start.
    offset: f64,
    /// For each hour in which a request began or ended: the CPU of those requests in it, and the
    /// change in the CPU that others use in each hour from this one on.
    hours: HashMap<u64, [f64; 2]>,
}

impl CpuByHour {
    /// Prepares to add up a `period` of a run that begins at `start`.
    pub(super) fn new(start: DateTime, period: Range<Duration>) -> Self {
        let start = start.saturating_add(period.start);
        let offset = start.time().duration_since(Time::midnight()).as_secs_f64() % HOUR;
        Self { period, start, total: 0.0, offset, hours: HashMap::default() }
    }

    pub(super) fn add(&mut self, arrival: Duration, record: &Record) {
        let Some(response) = record.response.get().filter(|_| !record.cpu.or_zero().is_zero())
        else {
            return;
        };
        let run = [record.first_step.or_zero().min(response), response].map(|time| arrival + time);
        let Range { start, end } = self.period;
        let within = run.map(|moment| moment.min(end).max(start));
        let fraction = match run[1] - run[0] {
            Duration::ZERO => f64::from(self.period.contains(&run[0])),
            length => (within[1] - within[0]).div_duration_f64(length),
        };
        if fraction > 0.0 {
            let cpu = fraction * record.cpu.or_zero().as_secs_f64();
            let [from, to] = within.map(|it| ((it - start).as_secs_f64() + self.offset) / HOUR);
            self.total += cpu;
            self.spread(cpu, from, to);
        }
    }

    /// Spreads `cpu` seconds between two moments, which are given in hours.
    fn spread(&mut self, cpu: f64, from: f64, to: f64) {
        let mut add = |hour, part: usize, cpu| self.hours.entry(hour).or_default()[part] += cpu;
        let [first, last] = [from as u64, to as u64];
        if first == last {
            return add(first, 0, cpu);
        }
        let each_hour = cpu / (to - from);
        add(first, 0, each_hour * (1.0 - from.fract()));
        add(first + 1, 1, each_hour);
        add(last, 1, -each_hour);
        add(last, 0, each_hour * to.fract());
    }

    /// Returns the busiest hour of the period, which has this `length`, unless no CPU was used.
    pub(super) fn peak(mut self, length: Duration, cores: f64) -> Option<PeakHour> {
        let end = self.offset + length.as_secs_f64();
        // The hour after one in which a request began or ended may differ from it.
        for hour in self.hours.keys().map(|hour| hour + 1).collect_vec() {
            self.hours.entry(hour).or_default();
        }
        let mut through = 0.0;
        let hours =
            self.hours.into_iter().sorted_by_key(|(hour, _)| *hour).map(|(hour, [own, change])| {
                through += change;
                let from = (hour as f64 * HOUR).max(self.offset);
                (from - self.offset, ((hour + 1) as f64 * HOUR).min(end) - from, own + through)
            });
        let mut hours = hours.collect_vec();
        if length.as_secs_f64() <= HOUR {
            hours = vec![(0.0, length.as_secs_f64(), hours.iter().map(|hour| hour.2).sum())];
        } else {
            hours.retain(|&(_, seconds, _)| seconds >= HOUR / 2.0);
        }
        let busy = |&(_, seconds, cpu): &(f64, f64, f64)| cpu / seconds;
        let peak = hours.into_iter().rev().max_by(|a, b| busy(a).total_cmp(&busy(b)))?;
        (busy(&peak) > 0.0).then(|| PeakHour {
            from: self
                .start
                .saturating_add(SignedDuration::from_micros((peak.0 * 1e6).round() as i64)),
            cpu_seconds: peak.2,
            cpu_percent: (100.0 * busy(&peak) / cores).min(100.0),
        })
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::datetime;
    use rstest::rstest;

    use super::*;

    /// The run starts at 09:15 on ten cores. Each request has its CPU seconds, and its start and
    /// its end in hours from 09:00.
    #[rstest]
    #[case::within_an_hour(&[(900.0, 0.5, 0.6), (7200.0, 1.1, 1.2)], 5.0, (10, 0), 20.0)]
    #[case::over_several(&[(36_000.0, 0.5, 4.5), (1800.0, 2.0, 2.1)], 5.0, (11, 0), 30.0)]
    #[case::only_spanned(&[(36_000.0, 0.9, 4.9)], 5.0, (10, 0), 25.0)]
    #[case::a_part_of_the_first_hour(&[(13_500.0, 0.3, 0.9)], 5.0, (9, 15), 50.0)]
    #[case::a_busy_last_minute(&[(3600.0, 1.0, 1.5), (600.0, 2.0, 2.02)], 2.02, (10, 0), 10.0)]
    #[case::a_short_run(&[(9000.0, 0.75, 1.25)], 1.25, (9, 15), 25.0)]
    fn the_peak_is(
        #[case] requests: &[(f64, f64, f64)],
        #[case] end: f64,
        #[case] (hour, minute): (i8, i8),
        #[case] percent: f64,
    ) {
        let mut cpu =
            CpuByHour::new(datetime(2024, 1, 1, 9, 15, 0, 0), Duration::ZERO..Duration::MAX);
        for &(seconds, from, to) in requests {
            cpu.spread(seconds, from, to);
        }
        let peak = cpu.peak(Duration::from_secs_f64((end - 0.25) * HOUR), 10.0).unwrap();
        assert_eq!(peak.from, datetime(2024, 1, 1, hour, minute, 0, 0));
        assert!((peak.cpu_percent - percent).abs() < 1e-9, "{peak:?}");
    }
}

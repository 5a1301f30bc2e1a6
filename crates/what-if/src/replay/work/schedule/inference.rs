//! Inferring a scheduler from jobs that start soon after others end.
//!
//! An independent job is as likely to start just before another's end as just after it. If far more
//! start just after, those ends started them. The log shows only the last predecessor of each job,
//! so the readings differ in how many of the jobs that ended before that one it also waits for.

use std::time::Duration;

use crate::replay::work::sessions::regular_interval;
use crate::replay::work::ties::{ROUNDING, Reading, Ties, Unit};

/// The longest lag that is considered is [`ROUNDING`], doubled this many times: over five minutes.
const DOUBLINGS: u32 = 15;
/// Jobs must start after an end this many times as often as they would by chance.
const LEAST_EXCESS: f64 = 1.5;
/// The jobs that start just before an end show what chance does. Their count can be low by chance
/// too, so it is taken over these multiples of the lag, and raised by so many standard deviations.
const MIRROR_WIDTHS: [u32; 3] = [1, 4, 16];
const MIRROR_MARGIN: f64 = 1.5;
/// A scheduler is likely if the log-likelihood ratio and the number of its jobs reach these.
const LIKELY: (f64, usize) = (7.0, 5);
/// A scheduler is possible, and counts in the tight reading, if the ratio reaches this.
const POSSIBLE: f64 = 3.0;

/// Whole seconds can give thousands of jobs one end. Predecessors are sought among this many.
const MOST_LOOKED_AT: usize = 64;

/// Jobs of which some start when others end.
#[derive(Debug)]
pub(super) struct Family {
    /// The jobs in order of their ends.
    jobs: Vec<Unit>,
    /// The longest time from a job's last predecessor to its start.
    lag: Duration,
    is_likely: bool,
}

impl Family {
    /// Returns `None` if the jobs start independently.
    pub(super) fn new(mut jobs: Vec<Unit>) -> Option<Self> {
        jobs.sort_unstable_by_key(|job| job.first);
        let is_on_timer = regular_interval(jobs.iter().map(|job| job.at)).is_some();
        let first_start = jobs.first()?.at;
        jobs.sort_by_key(|job| job.end);
        let last_end = jobs.iter().rfind(|job| job.end != Duration::MAX)?.end;
        let count = jobs.len() as f64;
        let ends_a_second = (count - 1.0) / last_end.saturating_sub(first_start).as_secs_f64();
        let mut family = Self { jobs, lag: Duration::ZERO, is_likely: false };

        let lags =
            family.jobs.iter().filter_map(|job| job.gap_after(family.ended_before(job).next()?));
        // A lag of zero stands for all ends within the rounding, so the leads start beyond that.
        let leads = family.jobs.iter().filter_map(|job| {
            let later =
                &family.jobs[family.jobs.partition_point(|it| job.gap_after(it).is_some())..];
            Some(
                later
                    .iter()
                    .find(|other| other.first != job.first)?
                    .end
                    .saturating_sub(job.at + 2 * ROUNDING),
            )
        });
        let [mut lags, mut leads]: [Vec<_>; 2] = [lags.collect(), leads.collect()];
        lags.sort_unstable();
        leads.sort_unstable();
        let weigh = |lag: Duration| {
            let within = |times: &[Duration], most| times.partition_point(|&time| time <= most);
            let mirrored = MIRROR_WIDTHS.map(|width| {
                let before = within(&leads, (lag + ROUNDING) * width - ROUNDING) as f64;
                (before + MIRROR_MARGIN * before.sqrt()) / f64::from(width)
            });
            let (after, mirrored) = (within(&lags, lag), mirrored.into_iter().fold(0.0, f64::max));
            let at_random = 1.0 - (-ends_a_second * (lag + ROUNDING).as_secs_f64()).exp();
            let (seen, chance) = (after as f64 / count, at_random.max(mirrored / count));
            let term =
                |seen: f64, chance: f64| if seen > 0.0 { seen * (seen / chance).ln() } else { 0.0 };
            let ratio = count * (term(seen, chance) + term(1.0 - seen, 1.0 - chance));
            (seen >= LEAST_EXCESS * chance && ratio >= POSSIBLE).then_some((ratio, after, lag))
        };
        let weighed: Vec<_> =
            (0..=DOUBLINGS).filter_map(|step| weigh(ROUNDING * (1 << step))).collect();
        // A scheduler's own lag is longer than that between the sessions of one job, so the longest
        // lag that stands out is taken.
        let likely =
            weighed.iter().rfind(|&&(ratio, jobs, _)| ratio >= LIKELY.0 && jobs >= LIKELY.1);
        family.is_likely = likely.is_some() && !is_on_timer;
        family.lag = likely.or(weighed.last())?.2;
        Some(family)
    }

    /// Lists the jobs that had ended when this one started, with the latest first.
    fn ended_before(&self, job: &Unit) -> impl Iterator<Item = &Unit> {
        let ended = &self.jobs[..self.jobs.partition_point(|other| job.gap_after(other).is_some())];
        ended.iter().rev().take(MOST_LOOKED_AT).filter(|other| other.first < job.first)
    }

    fn is_started_by_another(&self, job: &Unit) -> bool {
        let last = self.ended_before(job).next();
        last.is_some_and(|last| job.at.saturating_sub(last.end) <= self.lag)
    }

    fn started(&self) -> impl Iterator<Item = &Unit> {
        self.jobs.iter().filter(|job| self.is_started_by_another(job))
    }

    pub(super) fn likely_started(&self) -> u64 {
        if self.is_likely { self.started().count() as u64 } else { 0 }
    }

    pub(super) fn tie(&self, ties: &mut Ties, reading: Reading) {
        let predecessors = match (reading, self.is_likely) {
            (Reading::Loose, true) => 1,
            (Reading::Likely, true) => 4,
            (Reading::Tight, _) => 32,
            (_, false) => return,
        };
        for job in self.started() {
            let mut earlier: Vec<Unit> =
                self.ended_before(job).take(predecessors).copied().collect();
            // The last predecessor waits for what ended before it, so the job need not do so too.
            let last = earlier[0];
            if self.is_started_by_another(&last) {
                earlier
                    .retain(|other| other.first == last.first || last.gap_after(other).is_none());
            }
            ties.follow(job, &earlier);
        }
    }
}

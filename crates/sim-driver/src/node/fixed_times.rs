//! The cohorts that are in their fixed time, found by when they end or by their step.

use std::ops::Range;

use super::batch_step::{BatchStep, Steps};
use super::state::Cohort;
use crate::time::Nanos;
use crate::timers::Timers;

#[derive(Debug)]
pub(super) struct FixedTimes {
    /// Cohorts that end together do so in the order in which their steps came.
    timers: Timers<Cohort>,
    /// The system-wide number of the node's first AMP.
    first_amp: u32,
}

impl FixedTimes {
    pub(super) fn new(first_amp: u32) -> Self {
        Self { timers: Timers::default(), first_amp }
    }

    #[inline]
    pub(super) fn next(&self) -> Nanos {
        self.timers.next()
    }

    #[inline]
    pub(super) fn begin(&mut self, ends: Nanos, step: &mut BatchStep, cohort: Cohort) {
        if step.in_fixed_time.is_empty() {
            step.in_fixed_time = smallvec::smallvec![0; step.amps.len()];
        }
        *self.end_at(cohort.first.into(), step) = cohort.end;
        self.timers.set(ends, step.arrival, cohort);
    }

    #[inline]
    pub(super) fn pop_due(&mut self, now: Nanos, steps: &mut Steps) -> Option<Cohort> {
        let cohort = self.timers.pop_due(now)?;
        *self.end_at(cohort.first.into(), &mut steps[cohort.step]) = 0;
        Some(cohort)
    }

    /// Ends the fixed times of a step that is being stopped on `amps`, and returns their AMPs.
    pub(super) fn cancel(&mut self, step: &mut BatchStep, amps: Range<usize>) -> Vec<Range<usize>> {
        if step.in_fixed_time.is_empty() {
            return Vec::new();
        }
        let runs = amps.map(|first| first..std::mem::take(self.end_at(first, step)).into());
        let stopped = Vec::from_iter(runs.filter(|run| !run.is_empty()));
        if !stopped.is_empty() {
            self.timers.cancel(step.arrival, stopped.len());
        }
        stopped
    }

    #[inline]
    fn end_at<'s>(&self, amp: usize, step: &'s mut BatchStep) -> &'s mut u16 {
        &mut step.in_fixed_time[self.first_amp as usize + amp - step.amps.start as usize]
    }
}

//! The cohorts that are in their fixed time, found by when they end or by their step.

use super::state::{Cohort, NodeStep};
use crate::protocol::NodeStepId;
use crate::time::Nanos;
use crate::timers::Timers;

#[derive(Debug)]
pub(super) struct FixedTimes {
    /// Cohorts that end together do so in the order in which their steps came.
    timers: Timers<Cohort>,
    amps: usize,
    /// One row for each step. A cohort's end is at its first AMP, and every other entry is zero.
    cohort_ends: Vec<u16>,
}

impl FixedTimes {
    pub(super) fn new(amps: usize) -> Self {
        Self { timers: Timers::default(), amps, cohort_ends: Vec::new() }
    }

    #[inline]
    pub(super) fn next(&self) -> Nanos {
        self.timers.next()
    }

    #[inline]
    pub(super) fn begin(&mut self, now: Nanos, step: &NodeStep, cohort: Cohort) {
        let row = self.row_of(cohort.step);
        if self.cohort_ends.len() <= row {
            self.cohort_ends.resize(row + self.amps, 0);
        }
        self.cohort_ends[row + usize::from(cohort.first)] = cohort.end;
        self.timers.set(now + step.fixed_time_of(&cohort), step.arrival, cohort);
    }

    #[inline]
    pub(super) fn pop_due(&mut self, now: Nanos) -> Option<Cohort> {
        let cohort = self.timers.pop_due(now)?;
        let row = self.row_of(cohort.step);
        self.cohort_ends[row + usize::from(cohort.first)] = 0;
        Some(cohort)
    }

    /// Ends the fixed times of a step that is being stopped, and adds their cohorts to `stopped`.
    pub(super) fn cancel(&mut self, id: NodeStepId, step: &NodeStep, stopped: &mut Vec<Cohort>) {
        let (row, before) = (self.row_of(id), stopped.len());
        let Some(ends) = self.cohort_ends.get_mut(row..row + self.amps) else { return };
        stopped.extend(step.amps.clone().filter_map(|first| {
            let end = std::mem::take(&mut ends[first]);
            (end > 0).then(|| Cohort { step: id, first: first as u16, end, ..Cohort::default() })
        }));
        if stopped.len() > before {
            self.timers.cancel(step.arrival, stopped.len() - before);
        }
    }

    fn row_of(&self, step: NodeStepId) -> usize {
        step.0 as usize * self.amps
    }
}

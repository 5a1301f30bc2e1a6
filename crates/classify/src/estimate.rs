//! The two ways to total a plan's step estimates.

use std::time::Duration;

/// A plan's estimated time. It is a measure of cost, and can be far from the run time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Estimate {
    /// Every step added up. Requests are classified by this.
    pub all_steps: Duration,
    /// Only the longest of each group of parallel steps, as at the foot of an EXPLAIN.
    pub explain: Duration,
}

impl Estimate {
    /// Totals stages that run in turn, each a group of steps that run in parallel.
    pub fn of<Stage>(stages: impl IntoIterator<Item = Stage>) -> Self
    where
        Stage: IntoIterator<Item = Duration>,
    {
        let mut total = Self::default();
        for stage in stages {
            let mut longest = Duration::ZERO;
            for step in stage {
                total.all_steps = total.all_steps.saturating_add(step);
                longest = longest.max(step);
            }
            total.explain = total.explain.saturating_add(longest);
        }
        total
    }
}

//! A tally for each workload of a run.

use std::time::Duration;

use ampgate::Ruleset;
use ampgate::ruleset::Goal;
use ampgate_dbql::Record;
use jiff::civil::DateTime;

use super::request::workload_of;
use super::tally::{Tally, TallyBuilder};
use crate::by_name::ByName;

/// Adds up a run's requests by workload and in total, while the run is still going on.
#[derive(Debug, Clone)]
pub(crate) struct WorkloadTallies {
    start: DateTime,
    workloads: ByName<(TallyBuilder, Option<Goal>)>,
    total: TallyBuilder,
    /// An unfinished request's time lasts until the end of the run, so it cannot be counted
    /// before then. The requests after it wait too, so that the sums keep their order.
    uncounted: Vec<Record>,
}

impl WorkloadTallies {
    /// Starts the tallies of a run. The first of `rulesets` that defines a workload gives it its
    /// position and its goal, and the workloads that none defines come last.
    pub(crate) fn new<'a>(
        start: DateTime,
        rulesets: impl IntoIterator<Item = &'a Ruleset>,
    ) -> Self {
        let total = TallyBuilder::new(start..start);
        let mut workloads = ByName::default();
        for workload in rulesets.into_iter().flat_map(|rules| rules.workloads().iter()) {
            workloads.get_or_insert_with(&workload.name, || (total.clone(), workload.goal));
        }
        Self { start, workloads, total, uncounted: Vec::new() }
    }

    /// Counts a request under the workload in which it started.
    pub(crate) fn add(&mut self, record: &Record) {
        let must_wait = record.response.is_null() || !self.uncounted.is_empty();
        let workload = self.workload(record);
        if must_wait {
            self.uncounted.push(record.clone());
        } else {
            workload.add(record);
            self.total.add(record);
        }
    }

    /// Counts the `time` by which a request's session sent it later than it was scheduled.
    pub(super) fn add_postponed(&mut self, record: &Record, time: Duration) {
        self.workload(record).sums.postponed += time.as_secs_f64();
        self.total.sums.postponed += time.as_secs_f64();
    }

    /// Returns a tally for each workload that has a request or a goal, and the total.
    pub(crate) fn finish(mut self, length: Duration) -> (Vec<Tally>, Tally) {
        self.total.length = length;
        for (_, (builder, _)) in &mut self.workloads.entries {
            builder.length = length;
        }
        for record in std::mem::take(&mut self.uncounted) {
            self.workload(&record).add(&record);
            self.total.add(&record);
        }
        let workloads = (self.workloads.entries.into_iter())
            .filter(|(_, (builder, goal))| goal.is_some() || !builder.is_empty())
            .map(|(name, (builder, goal))| builder.finish(&name, goal));
        (workloads.collect(), self.total.finish("All", None))
    }

    /// Finds or adds the tally of a request's workload. Its length is set when the run is over.
    fn workload(&mut self, record: &Record) -> &mut TallyBuilder {
        let new = || (TallyBuilder::new(self.start..self.start), None);
        &mut self.workloads.get_or_insert_with(workload_of(record), new).0
    }
}

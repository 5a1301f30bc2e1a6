//! The tallies of all the workloads of a run.

use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_dbql::Record;
use jiff::civil::DateTime;

use super::request::{Contribution, Lateness, workload_of};
use super::tally::{Tally, TallyBuilder};
use crate::by_name::ByName;

/// Adds up a run's requests by workload and in total, while the run is still going on.
#[derive(Debug, Clone)]
pub(crate) struct WorkloadTallies {
    start: DateTime,
    workloads: ByName<TallyBuilder>,
    total: TallyBuilder,
    /// An unfinished request's time lasts until the end of the run, so it cannot be counted
    /// before then.
    unfinished: Vec<(Duration, Record, Lateness)>,
}

impl WorkloadTallies {
    /// Starts the tallies of a run. The first of `rulesets` that defines a workload gives it its
    /// position and its goals, and the workloads that none defines come last.
    pub(crate) fn new(start: DateTime, rulesets: &[&Arc<Ruleset>]) -> Self {
        let total = TallyBuilder::new(start..start);
        let mut workloads = ByName::default();
        for rules in rulesets {
            for workload in rules.workloads().iter() {
                let new = || total.clone().with_goals(&workload.goals, rules);
                workloads.get_or_insert_with(&workload.name, new);
            }
        }
        Self { start, workloads, total, unfinished: Vec::new() }
    }

    /// Notes that some of the requests which end outside a period are not counted.
    pub(crate) fn sees_only(&mut self, period: &Range<DateTime>) {
        let judges = self.workloads.entries.iter_mut().filter_map(|(_, it)| it.judge.as_mut());
        judges.for_each(|judge| judge.sees_only(period));
    }

    /// Notes that only the requests of a `part` of the run are added.
    pub(crate) fn within(self, part: Range<Duration>) -> Self {
        Self { total: self.total.within(part), ..self }
    }

    /// Counts a request under the workload in which it started. Its `arrival` counts from the
    /// start of the run.
    pub(crate) fn add(&mut self, arrival: Duration, record: &Record, lateness: Lateness) {
        if record.response.is_null() {
            self.unfinished.push((arrival, record.clone(), lateness));
        } else {
            self.count(arrival, record, lateness);
        }
    }

    /// Returns a tally for each workload that has a request or a goal, and the total.
    pub(crate) fn finish(mut self, length: Duration) -> (Vec<Tally>, Tally) {
        self.total.length = length;
        for (arrival, record, lateness) in std::mem::take(&mut self.unfinished) {
            self.count(arrival, &record, lateness);
        }
        for (_, builder) in &mut self.workloads.entries {
            (builder.length, builder.counted) = (length, self.total.counted.clone());
        }
        let workloads = (self.workloads.entries.into_iter())
            .filter(|(_, builder)| builder.judge.is_some() || !builder.is_empty())
            .map(|(name, builder)| builder.finish(&name));
        (workloads.collect(), self.total.finish("All"))
    }

    /// Adds a request to the total and to its workload's tally, which may be a new one.
    fn count(&mut self, arrival: Duration, record: &Record, lateness: Lateness) {
        let request = Contribution::of_record(arrival, record, lateness, self.total.length);
        let new = || TallyBuilder::new(self.start..self.start);
        self.workloads.get_or_insert_with(workload_of(record), new).count(&request);
        self.total.count(&request);
    }
}

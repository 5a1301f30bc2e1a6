//! Adds up the requests that one run has in one row of a comparison.

use std::ops::Range;
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::ruleset::Goal;
use ampgate_dbql::{Nullable, Record};
use jiff::civil::DateTime;

use crate::by_name::ByName;
use crate::summary::{Lateness, Summary, Tally, TallyBuilder, Timing};
use crate::summary::{time_between, workload_of};

/// Some of a run's requests, which need not be those of one of its own workloads.
#[derive(Default)]
pub(super) struct Side {
    goals: Goals,
    tally: TallyBuilder,
    /// What the log shows for the requests of a prediction.
    logged: TallyBuilder,
    /// The workloads that the requests have in their own run.
    sources: ByName<()>,
}

impl Side {
    /// Takes the `period` whose requests count, unless all do.
    pub(super) fn new(run: &Summary, period: Option<&Range<DateTime>>, goals: Goals) -> Self {
        let whole = run.start..run.end();
        let Range { start, end } = *period.unwrap_or(&whole);
        let counted = time_between(run.start, start)..time_between(run.start, end);
        let tally = TallyBuilder::new(whole).within(counted).with_goals(&goals.all, &goals.rules);
        Self { goals, logged: tally.clone(), tally, sources: ByName::default() }
    }

    pub(super) fn add(&mut self, record: &Record) {
        self.tally.add(record, Lateness::of_record(record));
        self.sources.index(workload_of(record), || ());
        if let Some(logged) = record.logged.as_ref().filter(|_| !self.goals.all.is_empty()) {
            let (response, outcome) = (logged.response, logged.outcome);
            let (first_step, response_hold) = (Nullable::NULL, logged.response_hold.into());
            let own = Timing::new(record);
            let timing = Timing { first_step, response, response_hold, outcome, ..own };
            let arrival = time_between(self.logged.start, logged.start);
            self.logged.add_timing(arrival, &timing, Lateness::default());
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.tally.is_empty()
    }

    /// Returns the figures under a `name`. They agree with the summary of the `run` wherever they
    /// are of the same requests and the same goal.
    pub(super) fn finish(self, name: &str, run: &Summary) -> Tally {
        let mut tally = self.tally.finish(name);
        let sources = self.sources.entries.iter().filter_map(|(name, ())| run.workload(name));
        let sources: Vec<_> = sources.collect();
        if let [own] = sources[..]
            && own.requests == tally.requests
            && self.goals.are_those_of(own)
            // Release 0.1.0 stored no days, and judged a goal by their sum.
            && own.goals.iter().all(|goal| !goal.days.is_empty())
        {
            return Tally { name: tally.name, per_hour: tally.per_hour, ..own.clone() };
        }
        tally.set_logged_goals(&self.logged.finish(name).goals);
        tally.borrow_ranges(sources);
        tally
    }
}

/// The goals by which both sides of a row are judged, and the rules that they belong to.
#[derive(Clone, Default)]
pub(super) struct Goals {
    all: Vec<Goal>,
    rules: Arc<Ruleset>,
}

impl Goals {
    /// Returns the goals by which a `tally` was judged, if there were any. Only the `rules` can
    /// tell when a goal applies, so without them it is those that always do.
    pub(super) fn of(tally: &Tally, rules: Option<&Arc<Ruleset>>) -> Option<Self> {
        tally.goals.first()?;
        let rules = rules.cloned().unwrap_or_default();
        let own = rules.find_workload(&tally.name).map(|id| rules.workloads()[id].goals.clone());
        let own = Self { all: own.unwrap_or_default(), rules };
        if own.are_those_of(tally) {
            return Some(own);
        }
        let always = tally.goals.iter().filter(|goal| goal.scope.is_always());
        Some(Self { all: always.map(|goal| goal.target.into()).collect(), ..own })
    }

    fn are_those_of(&self, tally: &Tally) -> bool {
        let judged = tally.goals.iter().map(|goal| (goal.target, &goal.scope));
        judged.eq(self.all.iter().map(|goal| (goal.target, &goal.scope)))
    }
}

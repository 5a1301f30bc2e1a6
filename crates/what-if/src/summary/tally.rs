//! The figures of one workload's requests.

use std::borrow::Borrow;
use std::ops::Range;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate::ruleset::Goal;
use ampgate_dbql::{Outcome, Record};
use ampgate_sim_driver::Scenario;
use foldhash::HashMap;
use jiff::civil::DateTime;
use serde::{Deserialize, Serialize};

use super::percentiles::{self, Percentiles};
use super::{TimeSpent, percent, response_of, workload_of};
use crate::by_name::ByName;

/// The figures of a set of requests. Times are in seconds.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Tally {
    /// The workload's name.
    pub name: String,
    /// How many arrived.
    pub requests: u64,
    /// How many ran to their end.
    pub completed: u64,
    /// How many were refused.
    pub rejected: u64,
    /// How many were stopped.
    pub aborted: u64,
    /// How many never ended.
    pub unfinished: u64,
    /// How many waited in the delay queue.
    pub delayed: u64,
    /// How many ended in another workload.
    pub moved: u64,
    /// How many passed a tactical threshold on some node.
    pub demoted: u64,
    /// Time in the delay queue, over all requests.
    pub delay: Percentiles,
    /// From arrival to answer, over all requests. It is infinite for one that did not complete.
    pub response: Percentiles,
    /// The mean response of those that completed. Dropping work lowers it, so never rank runs by it.
    pub completed_mean: f64,
    /// How much later than planned requests arrived because their sessions were still busy, in sum.
    pub postponed: f64,
    /// When the last of them ended, from the run's start.
    pub last_end: f64,
    /// Completions an hour, over the whole run.
    pub per_hour: f64,
    /// CPU time over all AMPs.
    pub cpu: f64,
    /// Where their time went, in sum.
    pub time: TimeSpent,
    /// The workload's goal and how it fared.
    pub goal: Option<GoalResult>,
}

/// A goal, and how near the requests came to it.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GoalResult {
    /// The goal: an answer within this many seconds...
    pub response: f64,
    /// ...for this percentage of the requests.
    pub percent: f64,
    /// The percentage that was answered in time.
    pub achieved_percent: f64,
    /// The time within which `percent` of the requests were answered.
    #[serde(deserialize_with = "percentiles::null_as_infinite")]
    pub achieved_response: f64,
    /// Whether the goal holds. It does when there was no request.
    pub met: bool,
}

impl Tally {
    /// How many were rejected, aborted or left unfinished.
    pub fn lost(&self) -> u64 {
        self.requests - self.completed
    }
}

/// Makes [`Tally`]s from the records of a run or of a log.
#[derive(Debug, Clone)]
pub(crate) struct TallyBuilder {
    period: Range<DateTime>,
    /// By `QueryID`, the planned arrival of each request that a session can hold back.
    planned: HashMap<u64, Duration>,
}

impl TallyBuilder {
    /// For requests that arrive and end within `period`.
    pub(crate) fn new(period: Range<DateTime>) -> Self {
        Self { period, planned: HashMap::default() }
    }

    pub(super) fn planned(self, scenario: &Scenario) -> Self {
        let in_sessions = scenario.requests.iter().filter(|request| request.session.is_some());
        Self { planned: in_sessions.map(|request| (request.id, request.at)).collect(), ..self }
    }

    /// A tally for each workload that has a record or a goal. The first of `rulesets` to define a workload gives
    /// its place and its goal; the workloads that none defines follow.
    pub(crate) fn by_workload<'a>(
        &self,
        records: &[Record],
        rulesets: impl IntoIterator<Item = &'a Ruleset>,
    ) -> Vec<Tally> {
        let mut named = ByName::new();
        for workload in rulesets.into_iter().flat_map(Ruleset::workloads) {
            let name = &*workload.name;
            named.get_or_insert_with(name, || (name, workload.goal, Vec::new()));
        }
        for record in records {
            let name = workload_of(record);
            named.get_or_insert_with(name, || (name, None, Vec::new())).2.push(record);
        }
        let mut groups = named.groups;
        groups.retain(|(_, goal, records)| goal.is_some() || !records.is_empty());
        groups.into_iter().map(|(name, goal, records)| self.tally(name, goal, records)).collect()
    }

    /// The figures of `records`, whatever their workloads.
    pub(crate) fn tally(
        &self,
        name: &str,
        goal: Option<Goal>,
        records: impl IntoIterator<Item: Borrow<Record>>,
    ) -> Tally {
        let mut tally = Tally { name: name.to_owned(), ..Tally::default() };
        let (mut delays, mut responses) = (Vec::new(), Vec::new());
        for record in records {
            let record = record.borrow();
            self.count(&mut tally, record);
            delays.push(record.delay.duration().as_secs_f64());
            responses.push(response_of(record));
        }
        let hours = self.period.end.duration_since(self.period.start).as_secs_f64() / 3600.0;
        Tally {
            per_hour: if hours > 0.0 { tally.completed as f64 / hours } else { 0.0 },
            completed_mean: percentiles::mean(
                responses.iter().copied().filter(|time| time.is_finite()),
            ),
            delay: Percentiles::of(&mut delays),
            response: Percentiles::of(&mut responses),
            goal: goal.map(|goal| GoalResult::of(goal, &mut responses)),
            ..tally
        }
    }

    fn count(&self, tally: &mut Tally, record: &Record) {
        tally.requests += 1;
        *match record.outcome {
            Outcome::Completed => &mut tally.completed,
            Outcome::Rejected => &mut tally.rejected,
            Outcome::Aborted => &mut tally.aborted,
            Outcome::Unfinished => &mut tally.unfinished,
        } += 1;
        tally.delayed += u64::from(record.delay.waited());
        let last = record.final_workload_name();
        tally.moved += u64::from(last.is_some() && last != record.workload_name());
        tally.demoted +=
            u64::from(record.tactical_cpu_exceptions > 0 || record.tactical_io_exceptions > 0);
        tally.cpu += record.cpu.or_zero().as_secs_f64();
        tally.time.add(TimeSpent::of(record, self.period.end));

        let arrival: Duration =
            record.start.duration_since(self.period.start).try_into().unwrap_or_default();
        if let Some(response) = record.response.get() {
            tally.last_end = tally.last_end.max((arrival + response).as_secs_f64());
        }
        if let Some(&planned) = self.planned.get(&record.query_id) {
            tally.postponed += arrival.saturating_sub(planned).as_secs_f64();
        }
    }
}

impl GoalResult {
    fn of(goal: Goal, responses: &mut [f64]) -> Self {
        let response = goal.response.as_secs_f64();
        let late = responses.iter().filter(|&&time| time > response).count();
        let achieved_response = percentiles::percentile(responses, goal.percent);
        Self {
            response,
            percent: goal.percent,
            achieved_percent: 100.0 - percent(late as f64, responses.len() as f64),
            achieved_response,
            met: achieved_response <= response,
        }
    }
}

//! Says what a query log contains, who used the CPU and when it was slow, and suggests
//! a ruleset to start from.
//!
//! Everything here is read from the log, and nothing is simulated. Times are in seconds.

mod drawing;
mod figures;
mod hours;
pub mod starting_rules;
mod top;
mod window;
mod worst;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use ampgate_classify::{Case, fold};
use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Columns, Record, Timestamp};
use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::DateTime;
use rayon::prelude::*;
use serde::{Serialize, Serializer};

pub use figures::{Bounds, Figures};
pub use hours::Hour;
pub use top::{Consumer, Cost, RUNAWAY_FACTOR, Top, TopRequest, Usage};
pub use window::Window;
pub use worst::{BadPeriod, SLOW_FACTOR, Slowed};

use crate::by_name::{ByName, case_of};
use crate::replay::SlotHolders;
use crate::summary::{GoalResult, Summary, Tally};
use figures::FiguresBuilder;
use hours::HoursBuilder;
use top::TopBuilder;
use window::{Life, Micros};
use worst::Response;

const RECORDS_PER_TASK: usize = 1 << 17;

/// The figures of the requests of a query log that ran or waited in a window.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Inspection {
    /// The figures of all the requests.
    #[serde(flatten)]
    pub all: Figures,
    /// The first arrival.
    #[serde(serialize_with = "as_timestamp")]
    pub from: Option<DateTime>,
    /// The last arrival or answer.
    #[serde(serialize_with = "as_timestamp")]
    pub to: Option<DateTime>,
    /// Whether the groups in [`workloads`](Self::workloads) are workloads or users.
    pub grouped_by: Grouping,
    /// The figures of each group, with the most requests first.
    pub workloads: Vec<Group>,
    /// The number of rows that a step export added.
    pub step_rows: usize,
    /// What the requests that a summary export only counts used in the window, if there are any.
    /// They are in the hours and in the total and the users of [`Self::top`], and nowhere else.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub summarized: Option<Usage>,
    /// Who used the most CPU.
    pub top: Top,
    /// The load and the waiting in each hour.
    pub hours: Vec<Hour>,
    /// The hour in which the cores were busiest, if the log has CPU.
    pub peak_hour: Option<Hour>,
    /// Up to three periods in which requests were far slower than usual, with the worst first.
    pub worst_periods: Vec<BadPeriod>,
}

/// The field by which a log's requests are grouped.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Grouping {
    /// The workload in which each request started.
    Workload,
    /// The user, because the log names no workloads.
    User,
}

/// The requests of one workload or user.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// The workload's or the user's name. It is `None` for the requests that have none.
    pub name: Option<String>,
    /// The figures of these requests.
    #[serde(flatten)]
    pub figures: Figures,
    /// The results for the workload's goals, once [`Inspection::add_goals`] has given them.
    #[serde(flatten, skip_serializing_if = "Vec::is_empty", with = "crate::summary::stored_goals")]
    pub goals: Vec<GoalResult>,
}

impl Grouping {
    fn name(self, record: &Record) -> Option<&str> {
        match self {
            Self::Workload => record.workload_name(),
            Self::User => record.user(),
        }
    }
}

/// What to inspect of a log.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Options {
    /// The time in question.
    pub window: Window,
    /// The length of each list in a [`Top`].
    pub most: usize,
    /// The number of cores of the system that wrote the log, if it is known.
    pub cores: Option<u64>,
}

impl Default for Options {
    fn default() -> Self {
        Self { window: Window::default(), most: 10, cores: None }
    }
}

/// The [`Options`], as they apply to one log.
#[derive(Debug, Clone)]
struct Scope {
    /// The window's moments.
    period: Range<Micros>,
    /// The time from the whole log's first arrival to its last arrival or answer.
    span: Range<Micros>,
    columns: Columns,
    /// How users and the values of query bands are compared.
    case: Case,
    most: usize,
    cores: Option<u64>,
}

impl Scope {
    fn new(log: &Log, &Options { window, most, cores }: &Options) -> Self {
        let span = window::span(log).unwrap_or_default();
        let case = case_of(log.is_of_service());
        Self { period: window.within(&span), span, columns: log.columns, case, most, cores }
    }

    /// In a log that has no ends at all, a request counts at the moment at which it began to run.
    #[inline]
    fn life(&self, record: &Record) -> Life {
        let has_ends = self.columns.contains(Column::FirstRespTime);
        Life::new(record, has_ends.then_some(self.span.end))
    }

    /// Returns the `seconds` of CPU that were used in a `period`, unless the log has no CPU, and
    /// their percentage of the system's.
    fn cpu(&self, seconds: f64, period: &Range<Micros>) -> (Option<f64>, Option<f64>) {
        let cpu = self.columns.contains(Column::AMPCPUTime).then_some(seconds);
        let length = window::seconds(period.end.saturating_sub(period.start));
        let capacity = self.cores.map(|cores| cores as f64 * length).filter(|&it| it > 0.0);
        (cpu, cpu.zip(capacity).map(|(cpu, capacity)| 100.0 * cpu / capacity))
    }
}

/// What one task has added up of one group.
struct Part {
    /// The figures of the requests in the window.
    figures: FiguresBuilder,
    /// The responses of all the requests, which show what is usual.
    responses: Vec<Response>,
}

impl Inspection {
    /// Sums up a log, whose records may be in any order.
    pub fn new(log: &Log, options: &Options) -> Self {
        let scope = &Scope::new(log, options);
        let by_user = log.columns.contains(Column::UserName)
            && log.records.iter().all(|record| record.workload.is_none());
        let grouped_by = if by_user { Grouping::User } else { Grouping::Workload };
        let (groups, hours, tops) = add_up(log, grouped_by, scope);
        let whole = || {
            let parts = groups.iter().flat_map(|(_, parts)| parts);
            let whole = FiguresBuilder::merged(parts.map(|part| &part.figures));
            (whole.period(), whole.finish(scope))
        };
        let group = |(name, parts): &(Option<String>, Vec<Part>)| {
            let figures = FiguresBuilder::merged(parts.iter().map(|part| &part.figures));
            let responses = parts.iter().map(|part| &part.responses[..]).collect_vec().concat();
            let stretches = worst::stretches(name.as_deref(), responses, scope);
            let (name, figures) = (name.clone(), figures.finish(scope));
            (Group { name, figures, goals: Vec::new() }, stretches)
        };
        let top = || TopBuilder::finish(tops, &log.summaries, scope);
        let groups = || rayon::join(top, || groups.par_iter().map(group).unzip());
        let (([from, to], all), (top, (mut workloads, stretches))): (_, (_, (Vec<_>, Vec<_>))) =
            rayon::join(whole, groups);
        workloads.retain(|group| group.figures.requests > 0);
        workloads.sort_by(|a, b| (b.figures.requests, &a.name).cmp(&(a.figures.requests, &b.name)));
        Self {
            all,
            from,
            to,
            grouped_by,
            workloads,
            step_rows: log.steps.len(),
            summarized: TopBuilder::summarized(log, scope),
            top,
            peak_hour: hours::peak(&hours).cloned(),
            hours,
            worst_periods: worst::periods(stretches.concat(), log, scope),
        }
    }

    /// Gives each workload its goals from the summary of the same requests. A workload that has a
    /// goal and no request is added.
    pub fn add_goals(&mut self, summary: &Summary) {
        let names = self.workloads.iter().map(|group| group.name.as_deref().map(fold));
        let indexes: HashMap<_, usize> =
            names.map(|name| name.map(String::from)).zip(0..).collect();
        for Tally { name, goals, .. } in summary.workloads.iter().filter(|it| it.goal().is_some()) {
            let goals = goals.clone();
            match indexes.get(&Some(fold(name).into())) {
                Some(&index) => self.workloads[index].goals = goals,
                None => {
                    let (name, figures) = (Some(name.clone()), Figures::default());
                    self.workloads.push(Group { name, figures, goals });
                }
            }
        }
    }
}

/// The name of each group, with the parts that make up its figures.
type Groups = Vec<(Option<String>, Vec<Part>)>;

/// Goes through the log once, in parallel.
fn add_up<'a>(
    log: &'a Log,
    grouping: Grouping,
    scope: &'a Scope,
) -> (Groups, Vec<Hour>, Vec<TopBuilder<'a>>) {
    let holders = SlotHolders::new(log);
    let mut hours = HoursBuilder::new(scope);
    // A task takes over the builder of one that has ended, which has met most bands already.
    let tops = Mutex::new(Vec::new());
    let idle_tops = || tops.lock().expect("no task panics with the lock");
    let tasks = log.records.par_chunks(RECORDS_PER_TASK).map(|records| {
        let mut top = idle_tops().pop().unwrap_or_else(|| TopBuilder::new(scope));
        let mut hours = hours.clone();
        let (mut parts, mut by_spelling) = (Vec::new(), BTreeMap::new());
        let mut by_address = HashMap::default();
        let new_part = || Part { figures: FiguresBuilder::new(), responses: Vec::new() };
        for record in records {
            let life = scope.life(record);
            let name = grouping.name(record);
            let index = *by_address.entry(name.map(str::as_ptr)).or_insert_with(|| {
                *by_spelling.entry(name).or_insert_with(|| {
                    parts.push(new_part());
                    parts.len() - 1
                })
            });
            let part = &mut parts[index];
            part.responses.push(Response::new(record, &life));
            if life.touches(&scope.period) {
                part.figures.add(record, &life, scope, &holders);
                hours.add(record, &life);
                top.add(record, &life);
            }
        }
        idle_tops().push(top);
        // A fixed order makes the last digits of the sums the same on every run.
        let names = by_spelling.into_iter().sorted_by_key(|&(_, index)| index).map(|it| it.0);
        (BTreeMap::from_iter(names.zip(parts)), hours)
    });
    let case = if grouping == Grouping::User { scope.case } else { Case::Ignored };
    let mut named = ByName::with_least_spelling(case);
    let mut unnamed = Vec::new();
    for (parts, more_hours) in tasks.collect::<Vec<_>>() {
        for (name, part) in parts {
            name.map_or(&mut unnamed, |name| named.get_or_insert_with(name, Vec::new)).push(part);
        }
        hours.merge(&more_hours);
    }
    hours.add_summaries(&log.summaries);
    let named = named.entries.into_iter().map(|(name, parts)| (Some(name.to_string()), parts));
    let groups = named.chain([(None, unnamed)]).filter(|(_, parts)| !parts.is_empty());
    (groups.collect(), hours.finish(scope), std::mem::take(&mut idle_tops()))
}

fn as_timestamp<S: Serializer>(time: &Option<DateTime>, out: S) -> Result<S::Ok, S::Error> {
    time.map(|time| Timestamp(time).to_string()).serialize(out)
}

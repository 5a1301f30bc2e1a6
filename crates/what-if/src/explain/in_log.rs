//! What a real log shows about one request and those around it.

use std::time::Duration;

use ampgate_classify::fold;
use ampgate_dbql::export::{Log, SummaryRow};
use ampgate_dbql::{Column, NameAndId, Record};
use indexmap::IndexMap;
use serde::Serialize;

use super::Counter;
use crate::inspect::{Cost, Options, Top, Window};
use crate::reader::{is_idle_call, is_statement_of};
use crate::summary::{TimeSpent, workload_of};

/// What a real log shows about a request. A log has no slots, so it shows who ran in their place.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct InLog {
    /// What the request cost, beside its estimate.
    #[serde(flatten)]
    pub cost: Cost,
    /// Whether the log gives delays. If not, any delay is in the time before the first step.
    pub has_delays: bool,
    /// The other requests of its workload while it was in the delay queue, if it was.
    pub while_delayed: Option<Others>,
    /// The statements that it ran, if it is a procedure call and the log has them.
    pub statements: Option<Others>,
    /// All other requests while it ran, if it did.
    pub while_running: Option<Others>,
}

/// Other requests that ran during a part of a request's life.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Others {
    /// The number that ran at once, on average.
    pub mean_running: f64,
    /// Those that used the most CPU in that time.
    pub top: Top,
}

type Filter<'a> = dyn Fn(&Record) -> bool + Sync + 'a;

impl InLog {
    pub(super) fn new(log: &Log, own: &Record, spent: &TimeSpent<Duration>, most: usize) -> Self {
        let others = |after: Duration,
                      length: Duration,
                      summaries: &[SummaryRow],
                      counts: &Filter| {
            let from = own.start.saturating_add(after);
            let to = from.saturating_add(length);
            let options =
                Options { window: Window { from: Some(from), to: Some(to) }, most, cores: None };
            let ran = |other: &Record| {
                other.query_id != own.query_id
                    && !is_idle_call(other)
                    && other.first_step_time().is_some_and(|began| began < to)
            };
            (!length.is_zero()).then(|| {
                let top = Top::new(log, summaries, &options, |it| ran(it) && counts(it));
                Others { mean_running: top.total.run_seconds / length.as_secs_f64(), top }
            })
        };
        let workload = fold(workload_of(own));
        let queued = spent.parsing + spent.defer;
        let began = queued + spent.throttle;
        let ran = spent.awt_wait + spent.lock_wait + spent.running;
        let is_its_own = |other: &Record| is_statement_of(own, other);
        let has_statements = log.records.iter().any(is_its_own);
        Self {
            cost: Cost::new(own),
            has_delays: log.columns.contains(Column::DelayTime),
            while_delayed: others(queued, spent.throttle, &[], &|other| {
                fold(workload_of(other)) == workload
            }),
            statements: has_statements.then(|| others(began, ran, &[], &is_its_own)).flatten(),
            while_running: others(began, ran, &log.summaries, &|other| !is_its_own(other)),
        }
    }
}

/// Returns the parts of a `delay` for which the record names a rule. The workload's own limit was
/// full for `WDDelayTime`, and any other rule that the record names gets the rest.
pub(super) fn named_delays(record: &Record, delay: Duration) -> IndexMap<Vec<Counter>, Duration> {
    let counter = |rule: &NameAndId| vec![Counter::of_rule(&rule.name)];
    let own = record.workload_delay.duration().min(delay);
    let workload = record.workload.as_deref().map(counter);
    let other = record.rule.as_deref().map(counter).filter(|it| Some(it) != workload.as_ref());
    let parts = [(workload, own), (other, delay - own)];
    parts.into_iter().filter_map(|(rule, time)| Some((rule?, time))).collect()
}

//! Explains where one request's time went, and who kept it waiting.

mod alongside;
mod in_log;
mod throttle_waits;

use std::borrow::Cow;
use std::cmp::Reverse;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::fold;
use ampgate_dbql::{Event, EventKind, Failure, Outcome, Record};
use indexmap::IndexMap;
use itertools::Itertools;
use jiff::civil::DateTime;
use serde::Serialize;

pub use in_log::{InLog, Others};
pub use throttle_waits::{Counter, SlotHolder, ThrottleWait};

use self::throttle_waits::{QueueWait, claimed_wait};
use crate::reader::{ReadError, RunReader};
use crate::serde_as::{seconds, text};
use crate::summary::{Lateness, Stuck, TimeSpent, time_in_system, workload_of};

/// Chooses the request to explain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RequestChoice<'a> {
    /// The request with this `QueryID`.
    Id(u64),
    /// The request that has this text as its id in the log or, if none does, as its `QueryID`.
    Text(&'a str),
    /// The request that took longest, in the named workload or in the whole run.
    Slowest(Option<&'a str>),
}

/// What happened to one request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The request's `QueryID`.
    pub query_id: u64,
    /// Its id in a log whose ids are not numbers.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text_id: Option<String>,
    /// Whether the run is a replay, so that all but `logged` is a prediction.
    #[serde(rename = "predicted")]
    pub is_predicted: bool,
    /// What the log shows for a predicted request. The replays of release 0.1.0 did not store it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub logged: Option<LoggedRequest>,
    /// What else the log shows, if the run is a real log.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub in_log: Option<InLog>,
    /// The user who sent it.
    pub user: Option<Arc<str>>,
    /// The workload in which it started.
    pub workload: Option<String>,
    /// The workload in which it ended.
    pub final_workload: Option<String>,
    /// The moment of its arrival.
    pub arrived: DateTime,
    /// How long it waited for a session or a pooled connection before it arrived.
    #[serde(with = "seconds")]
    pub put_off: Duration,
    /// How it ended.
    #[serde(serialize_with = "text")]
    pub outcome: Outcome,
    /// The error with which it was rejected or aborted.
    #[serde(skip)]
    pub error: Option<Arc<Failure>>,
    /// What it still waits for, if a stall left it unfinished.
    #[serde(skip)]
    pub stuck: Option<Stuck>,
    /// The time from its arrival to its end, or to the run's end if it is unfinished.
    #[serde(with = "seconds")]
    pub response: Duration,
    /// The parts of `response`, which add up to it. A part that took no time is left out.
    pub timeline: Vec<TimePart>,
    /// Each counter that was full while it waited, with the longest wait first.
    #[serde(rename = "holds")]
    pub throttle_waits: Vec<ThrottleWait>,
    /// The other requests that ran while it did, with the busiest workload first.
    pub alongside: Vec<ConcurrentWorkload>,
    /// The seconds of CPU that it used, summed over all AMPs.
    pub cpu: Option<f64>,
    /// What the rules and the administrator did to it, and the changes of state during its life.
    pub events: Vec<TimelineEvent>,
}

/// What really happened to a request that was replayed.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct LoggedRequest {
    /// The moment of its arrival.
    pub arrived: DateTime,
    /// How it ended.
    #[serde(serialize_with = "text")]
    pub outcome: Outcome,
    /// The seconds from its arrival to its answer, if the log has an end.
    pub response: Option<f64>,
    /// Its time in the delay queue.
    #[serde(with = "seconds")]
    pub delay: Duration,
}

/// A part of a response time.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TimePart {
    /// What the request was doing.
    #[serde(serialize_with = "text")]
    pub kind: Activity,
    /// How long that took in total.
    #[serde(rename = "seconds", with = "seconds")]
    pub time: Duration,
    /// For a wait in the delay queue, the counters that were full together. Each such set has a
    /// part of its own, in the order in which the sets first occurred. For a deferral, the meter.
    #[serde(serialize_with = "throttle_waits::as_labels")]
    pub rules: Vec<Counter>,
}

/// One of the parts of [`TimeSpent`]. The two waits and the running alternate.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Activity {
    /// The request has not met the rules yet.
    Parsing,
    /// A meter defers it.
    Deferred,
    /// It waits in the delay queue.
    Throttle,
    /// It waits for AMP worker tasks.
    #[strum(to_string = "AWT wait")]
    AwtWait,
    /// It waits for locks.
    #[strum(to_string = "lock wait")]
    LockWait,
    /// It uses or waits for CPU and I/O.
    Running,
    /// Its answer is held until its workload's minimum response time has passed.
    Held,
}

/// The other requests of one workload that ran between a request's first step and its end.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ConcurrentWorkload {
    /// The workload in which they started.
    pub workload: Arc<str>,
    /// The number that ran at once, on average.
    pub mean_running: f64,
}

/// A row of the event log that concerns a request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TimelineEvent {
    /// The time from the request's arrival to the event.
    #[serde(with = "seconds")]
    pub after: Duration,
    /// What happened.
    #[serde(serialize_with = "text")]
    pub kind: EventKind,
    /// The rule that acted, or the new state.
    pub rule: Option<Arc<str>>,
    /// The text of the log's `Detail` column.
    pub detail: String,
}

impl Explanation {
    /// Explains a request, and names up to `most_holders` for each counter that delayed it or, in
    /// a real log, as many of the largest requests beside it.
    /// Returns `None` if the run has no such request. A stored run is scanned, not loaded.
    ///
    /// # Errors
    /// Fails if a file of a stored run cannot be read.
    pub fn new(
        run: &dyn RunReader,
        choice: RequestChoice,
        most_holders: usize,
    ) -> Result<Option<Self>, ReadError> {
        let Some(record) = find(run, choice)? else { return Ok(None) };
        let id = record.query_id;
        let summary = run.summary();
        let arrival = summary.arrival(&record);
        let spent = TimeSpent::new(&record, summary.end());
        let mut wait = QueueWait::default();
        if run.real_log().is_some() {
            wait.full_together = in_log::named_delays(&record, spent.throttle);
        } else if record.delay.waited() {
            let period = arrival..arrival + spent.parsing + spent.defer + spent.throttle;
            let period = if summary.is_prediction() { claimed_wait(run, id)? } else { period };
            wait = QueueWait::new(run, id, period, most_holders)?;
            wait.shorten_to(spent.throttle);
        }

        let life = arrival..=arrival + spent.total();
        let concerns_it = |it: &Event| it.query_id.map_or(life.contains(&it.at), |of| of == id);
        let events = run.events().filter_ok(|event| concerns_it(event)).map_ok(|event| {
            let Event { at, kind, rule, detail, .. } = event.into_owned();
            TimelineEvent { after: at.saturating_sub(arrival), kind, rule, detail }
        });
        Ok(Some(Self {
            query_id: id,
            text_id: record.text_id.as_deref().cloned(),
            is_predicted: summary.is_prediction(),
            logged: record.logged.as_deref().map(|logged| LoggedRequest {
                arrived: logged.start,
                outcome: logged.outcome,
                response: (logged.response.get())
                    .map(|time| time.saturating_add(logged.response_hold).as_secs_f64()),
                delay: logged.delay.duration(),
            }),
            in_log: run.real_log().map(|log| InLog::new(log, &record, &spent, most_holders)),
            put_off: Lateness::of_record(&record).put_off,
            user: record.origin.user.clone(),
            workload: record.workload_name().map(Into::into),
            final_workload: record.final_workload_name().map(Into::into),
            arrived: record.start,
            outcome: record.outcome,
            error: record.error.clone().filter(|_| record.outcome != Outcome::Unfinished),
            stuck: summary.stall.iter().find(|stuck| stuck.request == id).cloned(),
            response: spent.total(),
            timeline: timeline(&record, spent, wait.full_together),
            alongside: alongside::scan_others(run, &record, &mut wait.throttles)?,
            throttle_waits: wait.throttles,
            cpu: record.cpu.get().map(|cpu| cpu.as_secs_f64()),
            events: events.try_collect()?,
        }))
    }
}

fn find(run: &dyn RunReader, choice: RequestChoice) -> Result<Option<Record>, ReadError> {
    let end = run.summary().end();
    let found = run.records().process_results(|mut records| {
        let found = match choice {
            RequestChoice::Text(id) => {
                let number = id.parse().ok();
                records.find(|record| match &record.text_id {
                    Some(text) => text.eq_ignore_ascii_case(id),
                    None => Some(record.query_id) == number,
                })
            }
            RequestChoice::Id(id) => records.find(|record| record.query_id == id),
            RequestChoice::Slowest(name) => records
                .filter(|record| run.summary().counts(record))
                .filter(|record| name.is_none_or(|name| fold(name) == fold(workload_of(record))))
                .min_by_key(|record| Reverse(time_in_system(record, end))),
        };
        found.map(Cow::into_owned)
    })?;
    match choice {
        RequestChoice::Text(id) if found.is_none() => {
            id.parse().map_or(Ok(None), |number| find(run, RequestChoice::Id(number)))
        }
        _ => Ok(found),
    }
}

fn timeline(
    record: &Record,
    spent: TimeSpent<Duration>,
    delays: IndexMap<Vec<Counter>, Duration>,
) -> Vec<TimePart> {
    let part = |kind, time| TimePart { kind, time, rules: Vec::new() };
    let explained = delays.values().sum();
    let meter = record.interventions.iter().filter_map(|it| it.defer_rule.as_ref());
    let rules = meter.map(|meter| Counter::of_rule(&meter.name)).collect();
    let deferred = TimePart { kind: Activity::Deferred, time: spent.defer, rules };
    let mut parts = vec![part(Activity::Parsing, spent.parsing), deferred];
    for (rules, time) in delays {
        parts.push(TimePart { kind: Activity::Throttle, time, rules });
    }
    parts.extend([
        // Any delay that no counter explains stays in the timeline, as a wait that names none.
        part(Activity::Throttle, spent.throttle.saturating_sub(explained)),
        part(Activity::AwtWait, spent.awt_wait),
        part(Activity::LockWait, spent.lock_wait),
        part(Activity::Running, spent.running),
        part(Activity::Held, spent.hold),
    ]);
    parts.retain(|part| !part.time.is_zero());
    parts
}

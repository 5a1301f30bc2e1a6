//! Where one request's time went, and who kept it waiting.
//!
//! Times are in seconds, and moments count from the request's arrival.

mod concurrent_load;
mod throttle_waits;

use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::fold;
use ampgate_dbql::Event;
use ampgate_dbql::{Outcome, Record};
use ampgate_sim_driver::run::{LimitChange, SlotUse};
use foldhash::HashMap;
use jiff::civil::DateTime;
use serde::Serialize;

pub use concurrent_load::ConcurrentWorkload;
pub use throttle_waits::{SlotHolder, ThrottleWait};

use self::concurrent_load::ConcurrentLoad;
use self::throttle_waits::QueueWait;
use crate::Summary;
use crate::folder::{Folder, FolderError};
use crate::summary::{TimeSpent, time_in_system};

/// Which request to explain.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum RequestChoice<'a> {
    /// The one with this `QueryID`.
    Id(u64),
    /// The one that took longest, in a workload or in all.
    Slowest(Option<&'a str>),
}

/// The story of one request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// Its `QueryID`.
    pub query_id: u64,
    /// Who sent it.
    pub user: Option<Arc<str>>,
    /// The workload in which it started.
    pub workload: Option<String>,
    /// The workload in which it ended.
    pub final_workload: Option<String>,
    /// When it arrived.
    pub arrived: DateTime,
    /// How it ended, as the `Outcome` column has it.
    pub outcome: &'static str,
    /// Why it was rejected or aborted, or what it still waits for.
    pub reason: Option<String>,
    /// From its arrival to its end, or to the run's end if it is unfinished.
    pub response: f64,
    /// The parts of `response`, which add up to it. A part that took no time is left out.
    pub timeline: Vec<TimePart>,
    /// Each rule that was full while it waited, the longest first.
    pub holds: Vec<ThrottleWait>,
    /// The other requests that ran while it did, the most first.
    pub alongside: Vec<ConcurrentWorkload>,
    /// The CPU time that it used, over all AMPs.
    pub cpu: Option<f64>,
    /// What the rules and the DBA did to it, and the changes of state during its life.
    pub events: Vec<TimelineEvent>,
}

/// A part of a response time.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TimePart {
    /// `parsing`, `throttle`, `AWT wait`, `lock wait` or `running`. The last three alternate, and are totals.
    pub kind: &'static str,
    /// How long it took.
    pub seconds: f64,
    /// For `throttle`, the rules that were full together. There is a part for each such set, in order of first
    /// occurrence.
    pub rules: Vec<String>,
}

/// A row of the event log.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TimelineEvent {
    /// When.
    pub after: f64,
    /// Its kind in the log.
    pub kind: String,
    /// The rule that acted, or the new state.
    pub rule: Option<Arc<str>>,
    /// The particulars.
    pub detail: String,
}

impl Explanation {
    /// Explains a request of a stored run, naming up to `most_holders` for each rule. `None` if there is no such
    /// request. The files are scanned, and only what concerns the request is kept.
    pub fn in_folder(
        folder: &Folder,
        wanted: RequestChoice,
        most_holders: usize,
    ) -> Result<Option<Self>, FolderError> {
        let summary = folder.summary();
        let Some(record) = find(folder, wanted)? else { return Ok(None) };
        let (mut slots, mut limits) = (Vec::new(), Vec::new());
        if record.delay.waited() {
            let arrival = summary.since_start(&record);
            let spent = TimeSpent::of(&record, summary.end());
            let wait = arrival..=arrival + spent.parsing + spent.throttle;
            let was_held = |slot: &SlotUse| {
                slot.granted.is_some_and(|from| from <= *wait.end() && slot.until >= *wait.start())
            };
            slots =
                kept(folder.slots()?, |slot| slot.request == record.query_id || was_held(slot))?;
            limits = kept(folder.limits()?, |_| true)?;
        }
        let events = kept(folder.events()?, |event| {
            event.query_id.is_none_or(|request| request == record.query_id)
        })?;
        let mut explanation = Self::of(&record, summary, &slots, &limits, &events, most_holders);

        let mut company = ConcurrentLoad::of(&record, summary);
        let mut unnamed: HashMap<u64, Vec<&mut SlotHolder>> = HashMap::default();
        for holder in explanation.holds.iter_mut().flat_map(|hold| &mut hold.holders) {
            unnamed.entry(holder.query_id).or_default().push(holder);
        }
        let end = record.first_response_time();
        for other in folder.records()? {
            let other = other?;
            if end.is_some_and(|end| other.start > end) {
                break;
            }
            company.add(&other);
            for holder in unnamed.remove(&other.query_id).into_iter().flatten() {
                (holder.user, holder.workload) =
                    (other.origin.user.clone(), other.workload_name().map(Into::into));
            }
        }
        explanation.alongside = company.by_workload();
        Ok(Some(explanation))
    }

    /// Explains a request from a run's history. Holders are given by `QueryID` alone, and `alongside` is empty.
    pub fn of(
        record: &Record,
        summary: &Summary,
        slots: &[SlotUse],
        limits: &[LimitChange],
        events: &[Event],
        most_holders: usize,
    ) -> Self {
        let wait = QueueWait::of(record.query_id, slots, limits, most_holders);
        let spent = TimeSpent::of(record, summary.end());
        let response: Duration = spent.parts().iter().map(|(_, time)| time).sum();

        // Whatever no rule accounts for stays in the timeline, as a wait that names none.
        let attributed = wait.spells.iter().map(|(_, time)| time).sum();
        let spells = wait
            .spells
            .into_iter()
            .chain([(Vec::new(), spent.throttle.saturating_sub(attributed))]);
        let [parsing, (throttle, _), running @ ..] = spent.parts();
        let plain = |(kind, time)| (kind, Vec::new(), time);
        let parts = [plain(parsing)]
            .into_iter()
            .chain(spells.map(|(rules, time)| (throttle, rules, time)))
            .chain(running.map(plain));
        let part = |(kind, rules, time): (_, _, Duration)| {
            (!time.is_zero()).then_some(TimePart { kind, seconds: time.as_secs_f64(), rules })
        };

        let arrival = summary.since_start(record);
        let concerns_it = |event: &&Event| match event.query_id {
            Some(request) => request == record.query_id,
            None => (arrival..=arrival + response).contains(&event.at),
        };
        let happening = |event: &Event| TimelineEvent {
            after: event.at.saturating_sub(arrival).as_secs_f64(),
            kind: event.kind.to_string(),
            rule: event.rule.clone(),
            detail: event.detail.clone(),
        };
        Self {
            query_id: record.query_id,
            user: record.origin.user.clone(),
            workload: record.workload_name().map(Into::into),
            final_workload: record.final_workload_name().map(Into::into),
            arrived: record.start,
            outcome: record.outcome.as_str(),
            reason: reason(record, summary),
            response: response.as_secs_f64(),
            timeline: parts.filter_map(part).collect(),
            holds: wait.holds,
            alongside: Vec::new(),
            cpu: record.cpu.get().map(|cpu| cpu.as_secs_f64()),
            events: events.iter().filter(concerns_it).map(happening).collect(),
        }
    }
}

fn find(folder: &Folder, wanted: RequestChoice) -> Result<Option<Record>, FolderError> {
    let mut records = folder.records()?;
    let workload = match wanted {
        RequestChoice::Id(id) => {
            return records
                .find(|record| !matches!(record, Ok(record) if record.query_id != id))
                .transpose();
        }
        RequestChoice::Slowest(workload) => workload.map(fold),
    };
    let end = folder.summary().end();
    let time = |record: &Record| time_in_system(record, end);
    records.try_fold(None, |slowest: Option<Record>, record| {
        let record = record?;
        let is_slower = slowest.as_ref().is_none_or(|slowest| time(&record) > time(slowest));
        let counts =
            is_slower && (workload.is_none() || record.workload_name().map(fold) == workload);
        Ok(if counts { Some(record) } else { slowest })
    })
}

fn kept<T>(
    rows: impl Iterator<Item = Result<T, FolderError>>,
    keep: impl Fn(&T) -> bool,
) -> Result<Vec<T>, FolderError> {
    rows.filter(|row| row.as_ref().map_or(true, &keep)).collect()
}

fn reason(record: &Record, summary: &Summary) -> Option<String> {
    if record.outcome == Outcome::Unfinished {
        let stuck = summary.stall.iter().find(|stuck| stuck.request == record.query_id)?;
        return Some(format!("it waits for {}", stuck.waits_for));
    }
    let error = record.error.as_ref()?;
    Some(format!(
        "error {}{}{}",
        error.code,
        if error.text.is_empty() { "" } else { ": " },
        error.text
    ))
}

//! Each workload's worst spell of waiting, with the rule and the limit that caused it.

use std::cmp::Reverse;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{NameAndId, Record};
use ampgate_sim_driver::run::LimitChange;
use foldhash::HashMap;
use indexmap::IndexMap;

use crate::intervals::Intervals;
use crate::summary::{NO_WORKLOAD, Summary, TimeSpent};

/// What a request waits for before it may run.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Gate {
    /// A meter defers it.
    Meter,
    /// A throttle delays it.
    Throttle,
}

/// Of the periods in which some of a workload's requests waited at a gate without a break, the one
/// that has the most waiting.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Queue {
    /// The workload.
    pub workload: Arc<str>,
    /// Where its requests waited.
    pub gate: Gate,
    /// From when the first began to wait until the last stopped.
    pub period: Range<Duration>,
    /// How many requests waited in the period.
    pub requests: u64,
    /// Their waits added up.
    pub waiting: Duration,
    /// The most that waited at once.
    pub peak: u32,
    /// The first moment at which that many waited.
    pub peak_at: Duration,
    /// The rule that caused most of the waiting, if the records name any.
    pub rule: Option<Arc<str>>,
    /// That throttle's limit at the peak. A real log does not tell it.
    pub limit: Option<u32>,
}

type Wait = (Range<Duration>, Option<Arc<NameAndId>>);

/// Returns when a request was deferred, and when it was then delayed. Either may be empty.
fn waits(summary: &Summary, record: &Record) -> [Range<Duration>; 2] {
    let time = TimeSpent::new(record, summary.end());
    let deferred = summary.arrival(record) + time.parsing;
    let delayed = deferred + time.defer;
    [deferred..delayed, delayed..delayed + time.throttle]
}

/// The waits of each workload at each gate.
#[derive(Default)]
pub(super) struct Waits(IndexMap<(Option<Arc<str>>, Gate), Vec<Wait>>);

impl Waits {
    pub(super) fn add(&mut self, summary: &Summary, record: &Record) {
        if record.queued().is_zero() {
            return;
        }
        let meter = record.interventions.as_ref().and_then(|it| it.defer_rule.clone());
        let rules = [(Gate::Meter, meter), (Gate::Throttle, record.rule.clone())];
        for (wait, (gate, rule)) in waits(summary, record).into_iter().zip(rules) {
            if !wait.is_empty() {
                let workload = record.workload.as_ref().map(|workload| workload.name.clone());
                self.0.entry((workload, gate)).or_default().push((wait, rule));
            }
        }
    }

    /// Returns each workload's worst queue at each gate, with the most waiting first.
    pub(super) fn worst(self, limits: &[LimitChange]) -> Vec<Queue> {
        let mut changes = HashMap::<_, Vec<_>>::default();
        for change in limits {
            changes.entry(&change.rule).or_default().push(change);
        }
        let limit = |queue: &Queue| {
            let changes =
                changes.get(queue.rule.as_ref().filter(|_| queue.gate == Gate::Throttle)?)?;
            // Where keys have limits of their own, no one limit explains the queue.
            let is_uniform = changes.iter().all(|change| change.key.is_none());
            changes.iter().rfind(|change| is_uniform && change.at <= queue.peak_at)?.limit
        };
        let queues = self.0.into_iter().filter_map(|((workload, gate), mut waits)| {
            let queue = describe(
                workload.as_deref().unwrap_or(NO_WORKLOAD),
                gate,
                worst_spell(&mut waits),
            )?;
            Some(Queue { limit: limit(&queue), ..queue })
        });
        let mut queues: Vec<_> = queues.collect();
        queues.sort_by_key(|queue| Reverse(queue.waiting));
        queues
    }
}

fn waiting(waits: &[Wait]) -> Duration {
    waits.iter().map(|(wait, _)| wait.end - wait.start).sum()
}

fn worst_spell(waits: &mut [Wait]) -> &[Wait] {
    waits.sort_by_key(|(wait, _)| wait.start);
    let mut end = Duration::ZERO;
    let spells = waits.chunk_by(|(earlier, _), (later, _)| {
        end = end.max(earlier.end);
        later.start <= end
    });
    spells.min_by_key(|spell| Reverse(waiting(spell))).unwrap_or_default()
}

fn describe(workload: &str, gate: Gate, spell: &[Wait]) -> Option<Queue> {
    let mut intervals = Intervals::default();
    let mut by_rule = IndexMap::<_, Duration>::new();
    for (wait, rule) in spell {
        intervals.add(wait.clone(), 1);
        if let Some(rule) = rule {
            *by_rule.entry(&rule.name).or_default() += wait.end - wait.start;
        }
    }
    let (fullest, peak) = intervals.levels().min_by_key(|&(_, level)| Reverse(level))?;
    Some(Queue {
        workload: workload.into(),
        gate,
        period: spell.first()?.0.start..spell.iter().map(|(wait, _)| wait.end).max()?,
        requests: spell.len() as u64,
        waiting: waiting(spell),
        peak,
        peak_at: fullest.start,
        rule: by_rule.into_iter().min_by_key(|&(_, time)| Reverse(time)).map(|it| it.0.clone()),
        limit: None,
    })
}

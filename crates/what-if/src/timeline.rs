//! A run over time: who ran and waited, the states, the pressure on AWTs, and the lost requests.
//!
//! Time is divided into a bounded number of columns, however long the run is.

mod activity;
mod grid;
mod pressure;
mod queues;
mod shortages;

use std::cmp::Reverse;
use std::hash::Hash;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{Event, EventKind, Outcome, Record};
use indexmap::IndexMap;
use itertools::Itertools;

pub use activity::Activity;
pub use grid::{TimeGrid, round_length};
pub use pressure::{AwtPressure, Pressure};
pub use queues::{Gate, Queue};
pub use shortages::Shortage;

use self::activity::Counter;
use self::queues::Waits;
use crate::reader::{ReadError, RunReader};
use crate::summary::Summary;

/// One run over time. Every moment counts from the run's start.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Timeline {
    /// The columns of each [`Activity`].
    pub grid: TimeGrid,
    /// The summary's workloads in their order, and then every throttle that counted a request.
    pub activity: Vec<Activity>,
    /// Whether the activity has the limits that were in force, which a real log does not tell.
    pub has_limits: bool,
    /// Each workload's worst queue at each gate, with the most waiting first.
    pub queues: Vec<Queue>,
    /// Each stay in a state, in order of time. It is empty if the state never changed.
    pub states: Vec<(Arc<str>, Range<Duration>)>,
    /// How near the AMPs came to running out of AWTs, or `None` if no step ran on an AMP.
    pub awts: Option<AwtPressure>,
    /// What the rules, the locks and the administrator did, in order of time.
    pub events: Vec<Event>,
    /// The rejected and aborted requests, grouped by workload and cause, with the largest first.
    pub losses: Vec<Group<Record>>,
}

impl Timeline {
    /// Reads a run into the columns of a grid that is `length` long. Two runs line up if they are
    /// given the same length, such as the longer of their [`length`](Self::length)s.
    ///
    /// # Errors
    /// Fails if a file of a stored run is missing or damaged.
    pub fn new(run: &dyn RunReader, length: Duration) -> Result<Self, ReadError> {
        let summary = run.summary();
        let grid = TimeGrid::new(summary.start, length);
        let events = run.events().load()?.into_owned();
        let limits = run.limits().load()?;
        let mut activity = Counter::new(&grid, summary);
        if summary.is_prediction() {
            for slot in run.slots() {
                activity.expect_slot(&*slot?);
            }
        }
        let (mut waits, mut losses) = (Waits::default(), Groups::default());
        for record in run.records() {
            let record = &*record?;
            activity.add_record(record);
            if summary.counts(record) {
                waits.add(summary, record);
                if let Some(cause) = cause_of_loss(record) {
                    losses.add(cause, record);
                }
            }
        }
        let queues = waits.worst(&limits);
        for slot in run.slots() {
            activity.add_slot(&*slot?);
        }
        Ok(Self {
            grid,
            activity: activity.finish(&limits),
            has_limits: run.real_log().is_none(),
            queues,
            states: states(&events, summary.length),
            awts: AwtPressure::new(run)?,
            losses: losses.largest_first(),
            events,
        })
    }

    /// Returns how much time is worth showing of a run. After a stall that goes a little past the
    /// run's end, to show what is stuck.
    pub fn length(summary: &Summary) -> Duration {
        let factor = if summary.stall.is_empty() { 1.0 } else { 1.1 };
        summary.length.mul_f64(factor)
    }

    /// Returns each state with its total time in force, longest first.
    pub fn time_in_states(&self) -> Vec<(&str, Duration)> {
        let mut totals = IndexMap::new();
        for (state, stay) in &self.states {
            *totals.entry(&**state).or_default() += stay.end - stay.start;
        }
        totals.into_iter().sorted_by_key(|&(_, time)| Reverse(time)).collect()
    }

    /// Returns the events grouped by kind and rule, with the largest group first.
    pub fn event_groups(&self) -> Vec<Group<Event>> {
        let mut groups = Groups::default();
        self.events.iter().for_each(|event| groups.add((event.kind, &event.rule), event));
        groups.largest_first()
    }
}

/// Events or requests that are alike.
#[derive(Debug, Clone)]
pub struct Group<T> {
    /// The earliest of them.
    pub first: T,
    /// The latest of them.
    pub last: T,
    /// How many there are.
    pub count: u64,
}

/// Items that are grouped by a key.
struct Groups<K, T>(IndexMap<K, Group<T>>);

impl<K, T> Default for Groups<K, T> {
    fn default() -> Self {
        Self(IndexMap::new())
    }
}

impl<K: Hash + Eq, T: Clone> Groups<K, T> {
    fn add(&mut self, key: K, item: &T) {
        let new = || Group { first: item.clone(), last: item.clone(), count: 0 };
        let group = self.0.entry(key).or_insert_with(new);
        group.last.clone_from(item);
        group.count += 1;
    }

    /// Groups of equal size go by their first occurrence.
    fn largest_first(self) -> Vec<Group<T>> {
        self.0.into_values().sorted_by_key(|group| Reverse(group.count)).collect()
    }
}

/// Returns the outcome, the workload, the rule and the error code of a request that was lost.
fn cause_of_loss(record: &Record) -> Option<impl Hash + Eq + use<>> {
    matches!(record.outcome, Outcome::Rejected | Outcome::Aborted).then(|| {
        let workload = record.workload.as_ref().map(|workload| workload.name.clone());
        (record.outcome, workload, record.rule.clone(), record.error.as_ref().map(|it| it.code))
    })
}

fn states(events: &[Event], end: Duration) -> Vec<(Arc<str>, Range<Duration>)> {
    let mut stays = vec![(Arc::from("Base"), Duration::ZERO..end)];
    for event in events.iter().filter(|event| event.kind == EventKind::StateChange) {
        if let (Some(state), Some((_, previous))) = (&event.rule, stays.last_mut()) {
            previous.end = event.at;
            stays.push((state.clone(), event.at..end));
        }
    }
    let has_changed = stays.len() > 1;
    stays.retain(|(_, stay)| has_changed && !stay.is_empty());
    stays
}

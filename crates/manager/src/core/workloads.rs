//! Each workload's class in the present environment, and the counts of its requests.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use ampgate_rules::ruleset::{
    Condition, EnvironmentId, IdVec, Priority, QueueOrder, Ruleset, WorkloadId, WorkloadTest,
};
use foldhash::HashMap;

use super::names::NameInterner;
use super::{NameId, RequestId, WorkloadReading};

pub(super) type Workloads = IdVec<WorkloadId, WorkloadState>;

#[derive(Debug, Clone)]
pub(super) struct WorkloadState {
    pub(super) class: WorkloadClass,
    pub(super) running: u32,
    pub(super) waiting: u32,
    pub(super) deferred: u32,
    pub(super) tally: Tally,
    /// Whether an event tests `reading`.
    pub(super) is_measured: bool,
    pub(super) reading: WorkloadReading,
    /// In a forecast, the time from which the reading's wait for an AWT goes on growing.
    pub(super) awt_wait_grows_from: Option<Duration>,
    /// This is kept only if an event tests the longest wait. A forecast's copy shares it.
    waiters: Option<Arc<Waiters>>,
}

#[derive(Debug, Clone, Copy)]
pub(super) struct WorkloadClass {
    pub(super) number: u32,
    pub(super) name: NameId,
    pub(super) priority: Priority,
    pub(super) queue_rank: Reverse<u8>,
    /// The weight of its flows in a fair queue, in hundredths.
    pub(super) weight: NonZeroU32,
}

/// What a workload's requests have done since the last sample, if some event asks.
#[derive(Debug, Clone)]
pub(super) struct Tally {
    pub(super) arrivals: u64,
    pub(super) completions: u64,
    /// For each goal on response time, the completions that met it and all to which it applied.
    pub(super) by_goal: Vec<(u64, u64)>,
}

/// When each of a workload's delayed requests entered the queue.
#[derive(Debug, Clone, Default)]
struct Waiters {
    since: HashMap<RequestId, Duration>,
    in_order: BTreeSet<(Duration, RequestId)>,
}

/// Returns the workloads of a ruleset in the default environment, with no requests.
pub(super) fn idle(rules: &Ruleset, names: &mut NameInterner) -> Workloads {
    names.add_workloads(rules);
    let workloads = rules.workloads().entries().map(|(id, workload)| WorkloadState {
        class: WorkloadClass::new(rules, id, EnvironmentId::ALWAYS, names),
        running: 0,
        waiting: 0,
        deferred: 0,
        tally: Tally { arrivals: 0, completions: 0, by_goal: vec![(0, 0); workload.goals.len()] },
        is_measured: false,
        reading: WorkloadReading::default(),
        awt_wait_grows_from: None,
        waiters: None,
    });
    let mut workloads: Workloads = workloads.collect();
    for event in rules.events() {
        let Condition::Workload(id, test) = event.when else { continue };
        match test {
            WorkloadTest::QueueTime(_) => workloads[id].waiters = Some(Arc::default()),
            WorkloadTest::CpuPercent(_) | WorkloadTest::AwtWait(_) => {
                workloads[id].is_measured = true;
            }
            _ => {}
        }
    }
    workloads
}

/// Gives the workloads of a `new` ruleset the tallies and readings of those with the same names.
pub(super) fn carry_over(before: &Workloads, old: &Ruleset, after: &mut Workloads, new: &Ruleset) {
    for (load, workload) in after.iter_mut().zip(new.workloads()) {
        let Some(was) = old.find_workload(&workload.name) else { continue };
        let WorkloadState { reading, tally, .. } = &before[was];
        load.reading = *reading;
        (load.tally.arrivals, load.tally.completions) = (tally.arrivals, tally.completions);
        if old.workloads()[was].goals == workload.goals {
            load.tally.by_goal.clone_from(&tally.by_goal);
        }
    }
}

impl WorkloadClass {
    pub(super) fn new(
        rules: &Ruleset,
        id: WorkloadId,
        environment: EnvironmentId,
        names: &mut NameInterner,
    ) -> Self {
        let priority = rules.priority(id, environment);
        let (number, name) = names.workload(&rules.workloads()[id].name, priority);
        let queue_rank = match rules.settings().queue_order() {
            QueueOrder::Time | QueueOrder::Fair => Reverse(0),
            QueueOrder::Priority => Reverse(priority.rank()),
        };
        let weight = NonZeroU32::new((priority.fair_weight() * 100.0).round() as u32);
        Self { number, name, priority, queue_rank, weight: weight.unwrap_or(NonZeroU32::MIN) }
    }
}

impl Tally {
    pub(super) fn clear(&mut self) {
        (self.arrivals, self.completions) = (0, 0);
        self.by_goal.fill((0, 0));
    }
}

impl WorkloadState {
    pub(super) fn add_waiter(&mut self, id: RequestId, since: Duration) {
        self.waiting += 1;
        if let Some(waiters) = self.waiters.as_mut().map(Arc::make_mut) {
            waiters.since.insert(id, since);
            waiters.in_order.insert((since, id));
        }
    }

    /// Takes a delayed or deferred request out of the counts.
    pub(super) fn remove_waiter(&mut self, id: RequestId, is_deferred: bool) {
        if is_deferred {
            self.deferred -= 1;
            return;
        }
        self.waiting -= 1;
        if let Some(waiters) = self.waiters.as_mut().map(Arc::make_mut)
            && let Some(since) = waiters.since.remove(&id)
        {
            waiters.in_order.remove(&(since, id));
        }
    }

    pub(super) fn growing_awt_wait(&self, now: Duration) -> Option<Duration> {
        Some(self.reading.awt_wait + now.saturating_sub(self.awt_wait_grows_from?))
    }

    pub(super) fn longest_wait(&self, now: Duration) -> Option<Duration> {
        self.waiters.as_ref()?.in_order.first().map(|&(since, _)| now.saturating_sub(since))
    }
}

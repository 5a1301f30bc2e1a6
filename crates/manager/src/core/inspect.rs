//! Questions about the manager. None of them changes anything.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_dbql::NameAndId;
use ampgate_throttle::Counter;

use super::keys::Key;
use super::{Core, NameId, NameTable, Refusal, RequestId, RequestOutcome};
use crate::ruleset::{Environment, Health, Priority, Ruleset, State, WorkloadId};

/// How a request is to be served, in its present workload and environment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ServiceClass {
    /// The workload's `WDID`: from 1 up, and the same for one name in every ruleset activated.
    pub workload: u32,
    /// Its claim on CPU and I/O.
    pub priority: Priority,
    /// Whether its steps use the expedited work types.
    pub expedited: bool,
    /// If it is tactical, when a node demotes it.
    pub demotion: Option<Demotion>,
}

/// When and how one node demotes a tactical request, without asking the manager.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Demotion {
    /// The CPU that it may use on the node.
    pub cpu_per_node: Duration,
    /// The bytes that it may read and write there.
    pub io_per_node: u64,
    /// The `WDID` of the workload in which the node then serves it.
    pub workload: u32,
    /// That workload's priority.
    pub priority: Priority,
}

/// One counter of a throttle.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct CounterStatus {
    /// The throttle's name, which no other throttle has. For a workload's own, the workload's.
    pub rule: Arc<str>,
    /// The user, account, profile, application, address or object, if there is a counter for each.
    pub key: Option<Arc<str>>,
    /// Its limit in the present state.
    pub limit: Option<u32>,
    /// The slots that running requests hold.
    pub used: u64,
    /// The waiters that need it, whether or not it is what holds them.
    pub waiting: u32,
}

/// A counter that a request holds or waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// The counter.
    pub counter: CounterStatus,
    /// How much of the limit the request takes: 1, except under the utilities' AWT limit.
    pub weight: u32,
    /// Whether the counter has no room for that much more. For a waiter: whether it is held by it.
    pub is_full: bool,
}

/// The requests in one workload.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct WorkloadStatus {
    /// The workload.
    pub name: Arc<str>,
    /// How many run.
    pub running: u32,
    /// How many are delayed.
    pub waiting: u32,
}

impl<Q: Borrow<Query>> Core<Q> {
    /// The active ruleset.
    pub fn rules(&self) -> &Arc<Ruleset> {
        &self.routing.rules
    }

    /// The present state.
    pub fn state(&self) -> &State {
        &self.rules().states()[self.states.state]
    }

    /// The present planned environment.
    pub fn environment(&self) -> &Environment {
        &self.rules().environments()[self.states.environment]
    }

    /// The present health condition.
    pub fn health(&self) -> &Health {
        &self.rules().health()[self.states.health]
    }

    /// The name and number of a workload or rule.
    pub fn label(&self, label: NameId) -> &Arc<NameAndId> {
        &self.labels[label]
    }

    /// Why the manager rejected or aborted a request, with the rule's name.
    pub fn refusal(&self, outcome: &RequestOutcome) -> Option<Refusal> {
        self.labels.names.refusal(outcome)
    }

    pub(crate) fn names(&self) -> NameTable {
        self.labels.names.clone()
    }

    pub(super) fn workload_name(&self, index: WorkloadId) -> &Arc<str> {
        &self.rules().workloads()[index].name.text
    }

    /// How a request is to be served.
    #[inline]
    pub fn service_class(&self, id: RequestId) -> Option<ServiceClass> {
        let (index, workload_states) =
            (self.queue.get(id)?.workload, &self.routing.workload_states);
        let workload = &self.rules().workloads()[index];
        Some(ServiceClass {
            workload: workload_states[index].id,
            priority: workload_states[index].priority,
            expedited: workload.expedited,
            demotion: workload.tactical.as_ref().map(|tactical| Demotion {
                cpu_per_node: tactical.cpu_per_node,
                io_per_node: tactical.io_per_node,
                workload: workload_states[tactical.demote_to].id,
                priority: workload_states[tactical.demote_to].priority,
            }),
        })
    }

    /// A request's query.
    pub fn query(&self, id: RequestId) -> Option<&Q> {
        self.queue.get(id).map(|request| &request.query)
    }

    /// A request's account as it would be if the request ended now.
    pub fn outcome(&self, now: Duration, id: RequestId) -> Option<RequestOutcome> {
        let (outcome, wait) =
            (self.queue.get(id)?.outcome(&self.routing), self.queue.wait(now, id)?);
        let started = !self.queue.is_waiting(id);
        Some(RequestOutcome { started, delay: wait.total, workload_delay: wait.timed, ..outcome })
    }

    /// Whether any request is in the delay queue.
    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        self.queue.waiting() > 0
    }

    /// Whether a request is in the delay queue.
    pub fn is_waiting(&self, id: RequestId) -> bool {
        self.queue.is_waiting(id)
    }

    /// Every request that runs or waits, with its tag, in no particular order.
    pub fn requests(&self) -> impl Iterator<Item = (RequestId, u64)> {
        self.queue.requests().map(|(id, request)| (id, request.tag))
    }

    /// The waiters, with their tags, in queue order. This sorts them all.
    pub fn waiters(&self) -> Vec<(RequestId, u64)> {
        self.queue.waiters().into_iter().map(|id| (id, self.request(id).tag)).collect()
    }

    /// The counters that a request holds or waits for.
    pub fn claims(&self, id: RequestId) -> impl Iterator<Item = Claim> {
        self.queue.claims(id).map(|(counter, weight)| Claim {
            counter: self.status(counter),
            weight,
            is_full: !counter.has_room(weight),
        })
    }

    /// Each throttle's name and its limit in the present state, the built-in ones last.
    pub fn limits(&self) -> impl Iterator<Item = (&Arc<str>, Option<u32>)> {
        let names = self.routing.throttles.iter().map(|entry| &entry.rule.label);
        names.zip(self.queue.throttles().iter().map(|throttle| throttle.limit))
    }

    /// Each throttle's counter, and of those with one for each key, the ones in use.
    pub fn counters(&self) -> impl Iterator<Item = CounterStatus> {
        let is_shown = |counter: &&Counter<Key>| {
            self.routing.throttles[counter.throttle()].rule.per.is_none()
                || counter.key().is_some()
                || counter.running() + counter.waiting() > 0
        };
        self.queue.counters().filter(is_shown).map(|counter| self.status(counter))
    }

    /// Each workload's requests, in evaluation order.
    pub fn workloads(&self) -> impl Iterator<Item = WorkloadStatus> {
        self.routing.workload_states.entries().map(|(index, workload_state)| WorkloadStatus {
            name: self.workload_name(index).clone(),
            running: workload_state.running,
            waiting: workload_state.waiting,
        })
    }

    /// Whether no table keeps anything of any session or request.
    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
            && self.watches.is_empty()
            && self.blocker.is_empty()
            && self.queue.running() + self.queue.waiting() == 0
            && self.queue.counters().all(|c| c.key().is_none() && c.used() == 0 && c.waiting() == 0)
            && self
                .routing
                .workload_states
                .iter()
                .all(|l| l.running + l.waiting == 0 && l.oldest_waiter().is_none())
    }

    fn status(&self, counter: &Counter<Key>) -> CounterStatus {
        CounterStatus {
            rule: self.routing.throttles[counter.throttle()].rule.label.clone(),
            key: counter.key().map(|key| self.sessions.names.text(key).clone()),
            limit: counter.limit(),
            used: counter.used(),
            waiting: counter.waiting(),
        }
    }
}

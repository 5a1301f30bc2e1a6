//! Questions about the manager. None of them changes anything.

use std::borrow::Borrow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Query;
use ampgate_dbql::{NameAndId, Record};
use ampgate_rules::ruleset::{EnvironmentId, Id, Priority, Ruleset, State, Throttle, WorkloadId};
use ampgate_throttle::Counter;

use super::keys::Key;
use super::{Core, NameId, NameTable, Refusal, RequestId, RequestOutcome};

/// How a request is to be served, in its present workload and environment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ServiceClass {
    /// The workload's number. It counts from 1, and a name keeps it when the ruleset is replaced.
    /// It is also the log's `WDID`, unless the ruleset gives ids.
    pub workload: u32,
    /// The priority at which the request gets CPU and I/O.
    pub priority: Priority,
    /// The part of the system within which that priority counts.
    pub allocation: Allocation,
    /// Whether its steps use the expedited work types.
    pub expedited: bool,
    /// When a node demotes the request, if it is tactical.
    pub demotion: Option<Demotion>,
}

/// The part of the system's CPU and I/O that a workload can get in the present environment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Allocation {
    /// The index of its partition in [`Ruleset::partitions`].
    pub partition: u32,
    /// The partition's percentage of the system.
    pub partition_share: f64,
    /// Whether the partition may not use what the others leave.
    pub is_fixed: bool,
    /// The most that the workload may use, as a percentage of the system.
    pub hard_limit: Option<f64>,
}

/// When and how one node demotes a tactical request, without asking the manager.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Demotion {
    /// The CPU time that the request may use on the node.
    pub cpu_per_node: Duration,
    /// The bytes that it may read and write there.
    pub io_per_node: u64,
    /// The number of the workload in which the node then serves it.
    pub workload: u32,
    /// That workload's priority.
    pub priority: Priority,
    /// That workload's part of the system.
    pub allocation: Allocation,
}

/// One counter of a throttle, or the count of a meter.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct CounterStatus {
    /// The throttle's name, which is unique. A workload's own throttle has the workload's name.
    pub rule: Arc<str>,
    /// The user, account or other key, if the throttle keeps a separate counter for each.
    pub key: Option<Arc<str>>,
    /// In a replay of several replicas, the one whose counter this is, unless they share it.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub replica: Option<Arc<str>>,
    /// The limit in the present state.
    pub limit: Option<u32>,
    /// For a shared limit in a live manager, how much of it this replica may now use. The other
    /// figures count this replica's requests alone.
    #[cfg_attr(feature = "serde", serde(skip_serializing_if = "Option::is_none"))]
    pub leased: Option<u32>,
    /// For a meter, the time in which it admits `limit` requests.
    #[cfg_attr(feature = "serde", serde(serialize_with = "crate::serialize::optional_seconds"))]
    pub per: Option<Duration>,
    /// The slots that running requests hold, or the requests in a meter's window.
    pub used: u64,
    /// How many waiters need this counter, whether or not it is the one that delays them.
    pub waiting: u32,
}

/// A counter that a request holds or waits for.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Claim {
    /// The counter.
    pub counter: CounterStatus,
    /// How much of the limit the request takes. This is 1, unless the limit is on cost or AWTs.
    pub weight: u32,
    /// Whether the counter has no room for that much more, and so delays the request if it waits.
    /// Slots that are kept for another waiter are not room.
    pub is_full: bool,
}

/// The counts of the requests in one workload.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize))]
#[non_exhaustive]
pub struct WorkloadStatus {
    /// The workload's name.
    pub name: Arc<str>,
    /// How many of its requests run.
    pub running: u32,
    /// How many of its requests are delayed.
    pub waiting: u32,
    /// How many of its requests are deferred.
    pub deferred: u32,
}

impl<Q: Borrow<Query>> Core<Q> {
    /// Returns the active ruleset.
    pub fn rules(&self) -> &Arc<Ruleset> {
        &self.active.rules
    }

    /// Returns the present state.
    pub fn state(&self) -> &State {
        &self.rules().states()[self.states.state]
    }

    /// Returns the planned environment that is in force.
    pub fn environment(&self) -> EnvironmentId {
        self.states.environment
    }

    /// Returns the name and number of a workload or rule.
    pub fn name(&self, id: NameId) -> &Arc<NameAndId> {
        &self.names.table[id]
    }

    /// Returns why the manager rejected or aborted a request, with the rule's name.
    pub fn refusal(&self, outcome: &RequestOutcome) -> Option<Refusal> {
        Some(Refusal::new(outcome.stopped?, outcome.rule, &self.names.table))
    }

    /// Writes the manager's columns of a record: the workloads, rule, delays and flags. If the
    /// manager rejected or aborted the request, this also writes the outcome and the error.
    pub fn fill(&self, outcome: &RequestOutcome, record: &mut Record) {
        outcome.fill(&self.names.table, record);
    }

    pub(crate) fn names(&self) -> NameTable {
        self.names.table.clone()
    }

    pub(super) fn workload_name(&self, id: WorkloadId) -> &Arc<str> {
        &self.rules().workloads()[id].name
    }

    /// Returns how a request is to be served, unless the request has ended.
    #[inline]
    pub fn service_class(&self, id: RequestId) -> Option<ServiceClass> {
        let id = self.queue.get(id)?.workload;
        let workload = &self.rules().workloads()[id];
        Some(ServiceClass {
            workload: self.workloads[id].class.number,
            priority: self.workloads[id].class.priority,
            allocation: self.allocation(id),
            expedited: workload.expedited,
            demotion: workload.tactical.as_ref().map(|tactical| Demotion {
                cpu_per_node: tactical.cpu_per_node,
                io_per_node: tactical.io_per_node,
                workload: self.workloads[tactical.demote_to].class.number,
                priority: self.workloads[tactical.demote_to].class.priority,
                allocation: self.allocation(tactical.demote_to),
            }),
        })
    }

    #[inline]
    fn allocation(&self, id: WorkloadId) -> Allocation {
        let (workload, environment) = (&self.rules().workloads()[id], self.environment());
        let partition = &self.rules().partitions()[workload.partition];
        Allocation {
            partition: workload.partition.index() as u32,
            partition_share: partition.share.in_environment(environment),
            is_fixed: partition.fixed.in_environment(environment),
            hard_limit: workload.hard_limit.in_environment(environment),
        }
    }

    /// Returns a request's query, unless the request has ended.
    pub fn query(&self, id: RequestId) -> Option<&Q> {
        self.queue.get(id).map(|request| &request.query)
    }

    /// Returns the outcome that a request would have if it ended now.
    pub fn outcome(&self, now: Duration, id: RequestId) -> Option<RequestOutcome> {
        let wait = self.queue.wait(now, id)?;
        Some(self.request(id).outcome(&self.workloads, !self.queue.is_waiting(id), wait))
    }

    #[inline]
    pub(crate) fn has_waiters(&self) -> bool {
        self.queue.waiting() > 0
    }

    /// Whether a request waits for a meter, and so has yet to meet the throttles.
    pub fn is_deferred(&self, id: RequestId) -> bool {
        self.queue.get(id).is_some_and(|request| request.is_deferred)
    }

    /// Whether a request is delayed or deferred.
    pub fn is_waiting(&self, id: RequestId) -> bool {
        self.queue.is_waiting(id)
    }

    /// Lists every request that runs or waits, with its tag, in no particular order.
    pub fn requests(&self) -> impl Iterator<Item = (RequestId, u64)> {
        self.queue.requests().map(|(id, request)| (id, request.tag))
    }

    /// Lists the waiters with their tags, in queue order and with the deferred ones last. A fair
    /// queue's are in order of arrival. This sorts them all.
    pub fn waiters(&self) -> Vec<(RequestId, u64)> {
        self.queue.waiters().into_iter().map(|id| (id, self.request(id).tag)).collect()
    }

    /// Lists the counters that a request holds or waits for, or its meters while it is deferred.
    pub fn claims(&self, id: RequestId) -> impl Iterator<Item = Claim> {
        let delays = move |counter| self.queue.holders(id).any(|it| std::ptr::eq(it, counter));
        self.queue.claims(id).map(move |(counter, weight)| Claim {
            counter: self.status(counter),
            weight,
            is_full: if self.is_waiting(id) { delays(counter) } else { !counter.has_room(weight) },
        })
    }

    /// Lists each throttle's name and its limit in the present state. The built-in ones come last.
    /// A key that has a limit of its own follows its throttle.
    pub fn limits(&self) -> impl Iterator<Item = (&Throttle, Option<&Arc<str>>, Option<u32>)> {
        let state = self.states.state;
        self.active.throttles.iter().flat_map(move |rule| {
            let keys = std::iter::once(None).chain(rule.limit_for.keys().map(Some));
            keys.map(move |key| (rule, key, rule.limit_of(key.map(|it| &**it)).in_state(state)))
        })
    }

    /// Lists the counters of throttles and meters. One for a key is listed only while it is in use.
    pub fn counters(&self) -> impl Iterator<Item = CounterStatus> {
        let is_shown = |counter: &&Counter<Key>| {
            self.active.throttle_at(counter.throttle()).is_none_or(|rule| rule.per.is_empty())
                || counter.running + counter.waiting > 0
        };
        self.queue.counters().filter(is_shown).map(|counter| self.status(counter))
    }

    /// Lists the counts of each workload, in evaluation order.
    pub fn workloads(&self) -> impl Iterator<Item = WorkloadStatus> {
        self.workloads.entries().map(|(id, counts)| WorkloadStatus {
            name: self.workload_name(id).clone(),
            running: counts.running,
            waiting: counts.waiting,
            deferred: counts.deferred,
        })
    }

    /// Whether every table of sessions and requests is empty.
    pub fn is_empty(&self) -> bool {
        self.sessions.is_empty()
            && self.watches.is_empty()
            && self.timeouts.is_empty()
            && self.blocker.waiters.is_empty()
            && self.queue.running() + self.queue.waiting() == 0
            && self.queue.counters().all(|c| c.used == 0 && c.waiting == 0)
            && self.queue.counters().all(|c| c.key.is_none() || c.lease().is_some())
            && self.workloads.iter().all(|w| w.running + w.waiting + w.deferred == 0)
            && self.workloads.iter().all(|w| w.longest_wait(Duration::ZERO).is_none())
    }

    pub(super) fn status(&self, counter: &Counter<Key>) -> CounterStatus {
        let meter = self.track_of(counter).map(|id| &self.meters[id]);
        let (replica, key) = match &counter.key {
            Some(Key::OfReplica(replica, key)) => (Some(*replica), key.as_deref()),
            key => (None, key.as_ref()),
        };
        CounterStatus {
            rule: self.name(self.active.rule_of(counter.throttle())).name.clone(),
            key: key.map(|key| match key {
                Key::Source(id) => self.sessions.keys.texts[*id].0.clone(),
                Key::Text(text) => text.clone(),
                Key::OfReplica(..) => unreachable!("a counter has one replica"),
            }),
            replica: replica.map(|id| self.sessions.replicas.name(id).clone()),
            leased: meter.map_or(counter.lease(), |meter| meter.lease).map(|lease| lease.slots),
            limit: meter.map_or(counter.limit(), |meter| meter.limit),
            per: meter.map(|meter| meter.window.unit),
            used: meter.map_or(counter.used, |meter| meter.window.total()),
            waiting: counter.waiting,
        }
    }
}

//! Views of the manager's counters and requests.

use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Source;

use super::backlog::LogStatus;
use super::entry::EntryId;
use super::manager::Manager;
use super::state::State;
use crate::core::{CounterStatus, RequestId, WorkloadStatus};

/// The manager's counters and requests at one moment.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// The ruleset's present state.
    pub state: Arc<str>,
    /// How many sessions are logged on.
    pub sessions: usize,
    /// The counters, as [`Manager::counters`] lists them.
    pub counters: Vec<CounterStatus>,
    /// Each workload's counts, in evaluation order.
    pub workloads: Vec<WorkloadStatus>,
    /// The requests that run, in arrival order.
    pub running: Vec<RequestStatus>,
    /// The requests that wait, in queue order.
    pub waiting: Vec<RequestStatus>,
}

/// A request that runs or waits.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RequestStatus {
    /// The id by which the [`Manager`]'s commands name the request.
    pub id: RequestId,
    /// Its `QueryID` in the log and in events.
    pub query_id: u64,
    /// Who sent it.
    pub source: Arc<Source>,
    /// The workload that it is in.
    pub workload: Arc<str>,
    /// The time since it arrived.
    pub age: Duration,
    /// The part of `age` that it has spent in the delay queue.
    pub delay: Duration,
    /// The full counters that keep it waiting. This is empty for a request that runs.
    pub held_by: Vec<CounterStatus>,
}

impl Manager {
    /// Lists every counter and request. Admission waits meanwhile, for a time that grows with the
    /// number of requests. For metrics, [`counters`](Self::counters) costs less.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.change(|state, _| {
            // A waiter may have reached its `max_wait` since the last operation.
            state.settle();
            let core = &state.core;
            let mut running: Vec<_> =
                core.requests().filter(|&(id, _)| !core.is_waiting(id)).collect();
            running.sort_unstable();
            let describe = |(id, _)| status(state, id);
            Snapshot {
                state: core.state().name.clone(),
                sessions: state.sessions.len(),
                counters: core.counters().collect(),
                workloads: core.workloads().collect(),
                running: running.into_iter().map(describe).collect(),
                waiting: core.waiters().into_iter().map(describe).collect(),
            }
        })
    }

    /// Lists the throttles' counters. Of the counters that are kept per key, only those in use.
    pub fn counters(&self) -> Vec<CounterStatus> {
        self.shared.state.lock().core.counters().collect()
    }

    /// Returns how well the sink is keeping up. Without a sink, all figures are zero.
    pub fn log_status(&self) -> LogStatus {
        let state = self.shared.state.lock();
        state.backlog.as_ref().map(|backlog| backlog.status.clone()).unwrap_or_default()
    }

    /// Whether every table of sessions and requests is empty. The tests use this to find leaks.
    #[doc(hidden)]
    pub fn is_idle(&self) -> bool {
        self.shared.state.lock().is_empty()
    }
}

fn status(state: &State, id: RequestId) -> RequestStatus {
    let outcome = state.core.outcome(state.now, id).expect("the request has not ended");
    let entry = &state.entries[EntryId::from_tag(outcome.tag)];
    let full = state.core.claims(id).filter(|claim| claim.is_full && !outcome.started);
    RequestStatus {
        id,
        query_id: entry.query_id,
        // Only a permit that was leaked outlives its session.
        source: state.sessions.get(entry.session).map(|s| s.source.clone()).unwrap_or_default(),
        workload: state.core.name(outcome.final_workload).name.clone(),
        age: state.now - entry.arrived,
        delay: outcome.delay,
        held_by: full.map(|claim| claim.counter).collect(),
    }
}

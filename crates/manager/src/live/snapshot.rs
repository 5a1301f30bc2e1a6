//! What the manager holds at one moment.

use std::sync::Arc;
use std::time::Duration;

use super::state::{EntryId, State};
use super::{LogStatus, Manager};
use crate::Source;
use crate::core::{CounterStatus, RequestId, WorkloadStatus};

/// The manager at one moment.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Snapshot {
    /// The ruleset's present state.
    pub state: Arc<str>,
    /// How many sessions are logged on.
    pub sessions: usize,
    /// Each throttle's counter, and of those with one for each key, the ones in use.
    pub counters: Vec<CounterStatus>,
    /// Each workload's counts, in evaluation order.
    pub workloads: Vec<WorkloadStatus>,
    /// The requests that run, in arrival order.
    pub running: Vec<RequestStatus>,
    /// The delay queue, in its order.
    pub waiting: Vec<RequestStatus>,
}

/// A request that runs or waits.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct RequestStatus {
    /// Names it to the [`Manager`]'s commands.
    pub id: RequestId,
    /// Its `QueryID` in the log and in events.
    pub query_id: u64,
    /// Who sent it.
    pub source: Arc<Source>,
    /// The workload that it is in.
    pub workload: Arc<str>,
    /// The time since it arrived.
    pub age: Duration,
    /// The part of that which it has spent in the delay queue.
    pub delay: Duration,
    /// The full counters that keep it waiting. None for a request that runs.
    pub held_by: Vec<CounterStatus>,
}

impl Manager {
    /// Every counter and every request. Admission waits meanwhile, for a time that grows with the
    /// number of requests. For metrics, [`counters`](Self::counters) costs less.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.change(|state, _| {
            // At a later time than the last operation's, a waiter may have reached its `max_wait`.
            state.settle();
            let core = &state.core;
            let mut running: Vec<_> =
                core.requests().filter(|&(id, _)| !core.is_waiting(id)).collect();
            running.sort_unstable();
            let describe = |(id, _)| status(state, id);
            Snapshot {
                state: core.state().name.text.clone(),
                sessions: state.logons.len(),
                counters: core.counters().collect(),
                workloads: core.workloads().collect(),
                running: running.into_iter().map(describe).collect(),
                waiting: core.waiters().into_iter().map(describe).collect(),
            }
        })
    }

    /// Each throttle's counter, and of those with one for each key, the ones in use.
    pub fn counters(&self) -> Vec<CounterStatus> {
        self.shared.state.lock().core.counters().collect()
    }

    /// How the sink is keeping up. All is zero if there is none.
    pub fn log_status(&self) -> LogStatus {
        let state = self.shared.state.lock();
        state.backlog.as_ref().map(|backlog| backlog.status.clone()).unwrap_or_default()
    }

    /// Whether every session has ended, and no table keeps anything of one or of any request.
    pub fn is_idle(&self) -> bool {
        self.shared.state.lock().is_empty()
    }
}

fn status(state: &State, id: RequestId) -> RequestStatus {
    let outcome = state.core.outcome(state.now, id).expect("the request has not ended");
    let entry = &state.entries[EntryId::tagged(outcome.tag)];
    let full = state.core.claims(id).filter(|claim| claim.is_full && !outcome.started);
    RequestStatus {
        id,
        query_id: entry.query_id,
        // Only a permit that was leaked outlives its session.
        source: state.logons.get(entry.session).map(|l| l.source.clone()).unwrap_or_default(),
        workload: state.core.name(outcome.final_workload).name.clone(),
        age: state.now - entry.arrived,
        delay: outcome.delay,
        held_by: full.map(|claim| claim.counter).collect(),
    }
}

//! The manager's handle: logons, and an administrator's commands and views.

use std::fmt;
use std::sync::Arc;

use super::builder::for_service;
use super::permit::Logon;
use super::shared::Shared;
use super::state::State;
use super::threads::Threads;
use super::{Builder, Locks, LogError, LogStatus, Session, Snapshot};
use crate::core::WorkloadReading;
use crate::ruleset::EnvironmentId;
use crate::sharing::SharingStatus;
use crate::{
    CommandError, ConfigError, CounterStatus, Readings, Refusal, RequestId, Ruleset, Source,
};

/// Applies a ruleset to the requests of a service. Clones are cheap and share one manager.
///
/// One thread keeps time, and a sink and a store each get another. All stop when the last handle,
/// session and permit are gone. That last drop waits until the sink has everything, and the store
/// has its slots back.
#[derive(Clone)]
pub struct Manager {
    pub(super) shared: Arc<Shared>,
    pub(super) threads: Arc<Threads>,
}

impl Manager {
    /// Puts a ruleset in force, with no log. If it names no dialect, it gets the dialect `service`.
    ///
    /// # Panics
    /// Panics as [`Builder::start`] does.
    pub fn new(rules: impl Into<Arc<Ruleset>>) -> Self {
        Self::builder(rules).start()
    }

    /// Returns a builder, for a manager with a log, metrics, or another clock or time zone.
    pub fn builder(rules: impl Into<Arc<Ruleset>>) -> Builder {
        Builder::new(rules.into())
    }

    /// Opens a session. Keep it for many requests: all that depends on who asks is worked out here.
    ///
    /// # Errors
    /// Fails if a filter or a session limit refuses the logon, or if the manager is closed. The log
    /// then gets a record of a rejected request that has no session.
    pub fn log_on(&self, source: impl Into<Arc<Source>>) -> Result<Session, Refusal> {
        let source = source.into();
        let id = self.shared.lock().log_on(&source);
        let id = id.map_err(|it| self.shared.change(|state, _| state.refuse_logon(&source, it)));
        #[cfg(feature = "tracing")]
        if let Err(Refusal { reason, rule }) = &id {
            let rule = rule.as_deref();
            tracing::info!(target: "ampgate", user = &*source.user, rule, ?reason, "logon refused");
        }
        let Self { shared, threads } = self.clone();
        let locks = (Locks::None as u8).into();
        Ok(Session(Arc::new(Logon { shared, id: id?, source, locks, _threads: threads })))
    }

    /// Returns the ruleset in force.
    pub fn rules(&self) -> Arc<Ruleset> {
        self.shared.lock().core.rules().clone()
    }

    /// Returns the planned environment in force, by which a service that schedules its own CPU and
    /// I/O finds the caps in the [ruleset](Self::rules).
    pub fn environment(&self) -> EnvironmentId {
        self.shared.lock().core.environment()
    }

    /// Replaces the ruleset. Sessions and running requests go on, and count against the new limits.
    /// Waiters are classified again, and keep their order in the queue and their waiting time.
    ///
    /// This takes the rules as they are, even if there are none. For a file, prefer `reload`.
    ///
    /// # Panics
    /// Panics and changes nothing where [`try_activate`](Self::try_activate) would fail.
    pub fn activate(&self, rules: impl Into<Arc<Ruleset>>) {
        self.try_activate(rules).unwrap_or_else(|error| panic!("{error}"));
    }

    /// Works like [`activate`](Self::activate), for rules that may have a shared limit.
    ///
    /// # Errors
    /// Fails and changes nothing if the rules have a shared limit and the manager has no store.
    pub fn try_activate(&self, rules: impl Into<Arc<Ruleset>>) -> Result<(), ConfigError> {
        let rules = for_service(rules.into());
        self.shared.change(|state, _| state.activate(rules))
    }

    /// Changes the limit of one workload, throttle, utility limit or session limit, and starts the
    /// waiters that then fit. A `limit` of `None` is unlimited.
    ///
    /// `rule` and `state` are those of [`RulesetSpec::set_limit`](crate::RulesetSpec::set_limit).
    /// Concurrent changes are never lost. Unlike [`activate`](Self::activate), this classifies no
    /// session or request again, unless it gives a workload its first limit.
    ///
    /// # Errors
    /// Fails and changes nothing if the rule or the state is unknown, or the limit is too large.
    pub fn set_limit(
        &self,
        rule: &str,
        state: Option<&str>,
        limit: Option<u32>,
    ) -> Result<(), ConfigError> {
        self.update(State::change_limits, |old| {
            let mut spec = old.spec().clone();
            spec.set_limit(rule, state, limit)?;
            Ok(Ruleset::compile(spec)?.into())
        })
    }

    /// Activates what `change` makes of the rules in force. That runs outside the lock, so it is
    /// repeated if another change came first.
    pub(super) fn update(
        &self,
        activate: fn(&mut State, Arc<Ruleset>) -> Result<(), ConfigError>,
        change: impl Fn(&Ruleset) -> Result<Arc<Ruleset>, ConfigError>,
    ) -> Result<(), ConfigError> {
        loop {
            let old = self.rules();
            let new = change(&old)?;
            let result = self.shared.change(|state, _| {
                Arc::ptr_eq(state.core.rules(), &old).then(|| activate(state, new))
            });
            if let Some(result) = result {
                return result;
            }
        }
    }

    /// Starts a delayed request whatever the limits, or passes a deferred one on to the throttles.
    ///
    /// # Errors
    /// Fails if the request is running or has ended, or if a rule that holds it forbids this.
    pub fn release(&self, request: RequestId) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.release(now, request))
    }

    /// Refuses a waiter, or tells a running request's [`Permit`](super::Permit) to stop.
    ///
    /// # Errors
    /// Fails if the request has ended or is already being aborted, or if a rule that holds it
    /// forbids this.
    pub fn abort(&self, request: RequestId) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.abort(now, request))
    }

    /// Moves a request to another workload. A running one takes slots there, whatever the limits.
    ///
    /// # Errors
    /// Fails if the request has ended, or if the ruleset has no workload of that name.
    pub fn move_to(&self, request: RequestId, workload: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.move_to(now, request, workload))
    }

    /// Makes a user-defined event true.
    ///
    /// # Errors
    /// Fails if the ruleset has no event of that name with `when = "raised"`.
    pub fn raise(&self, event: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.set_event(now, event, true))
    }

    /// Makes a user-defined event false.
    ///
    /// # Errors
    /// Fails as [`raise`](Self::raise) does.
    pub fn lower(&self, event: &str) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.set_event(now, event, false))
    }

    /// Says how busy the system is, for flex throttles and for events on CPU use, AWTs and flow
    /// control. Every sample uses the latest readings. Until the first call, the system counts as
    /// idle for events, and flex throttles release nothing.
    pub fn set_readings(&self, readings: Readings) {
        self.shared.change(|state, now| {
            state.readings = readings;
            state.core.readings_changed(now);
        });
    }

    /// Says what percentage of each node's cores is in use, for events on CPU skew.
    pub fn set_node_cpu(&self, percents: &[f64]) {
        self.shared.change(|state, now| {
            state.core.set_node_cpu(percents.iter().copied());
            state.core.readings_changed(now);
        });
    }

    /// Gives the reading of one workload, for events on its CPU use and its wait for AWTs.
    ///
    /// # Errors
    /// Fails if the ruleset has no workload of that name.
    pub fn set_workload_reading(
        &self,
        workload: &str,
        reading: WorkloadReading,
    ) -> Result<(), CommandError> {
        self.shared.change(|state, now| state.core.set_workload_reading(now, workload, reading))
    }

    /// Lists every counter and request. Admission waits meanwhile, for a time that grows with the
    /// number of requests. For metrics, [`counters`](Self::counters) costs less.
    pub fn snapshot(&self) -> Snapshot {
        self.shared.change(|state, _| {
            // A waiter may have reached its `max_wait` since the last operation.
            state.settle();
            Snapshot::new(state)
        })
    }

    /// Lists the counters of throttles and meters. One for a key is listed only while it is in use.
    pub fn counters(&self) -> Vec<CounterStatus> {
        self.shared.lock().core.counters().collect()
    }

    /// Returns how well the sink is keeping up. Without a sink, all figures are zero.
    pub fn log_status(&self) -> LogStatus {
        self.shared.log_status()
    }

    /// Returns where the slots of the shared limits come from, if the manager has a store.
    pub fn sharing_status(&self) -> Option<SharingStatus> {
        self.shared.change(|state, _| Some(state.leasing.as_ref()?.replica.status().clone()))
    }

    /// Whether every table of sessions and requests is empty. The tests use this to find leaks.
    #[doc(hidden)]
    pub fn is_idle(&self) -> bool {
        let State { core, entries, sessions, blockers, holds, .. } = &*self.shared.lock();
        core.is_empty()
            && holds.is_empty()
            && entries.is_empty()
            && sessions.is_empty()
            && blockers.is_empty()
    }

    /// Ends the log, and blocks until the sink has all of it. Call this before the process exits.
    ///
    /// Requests that have not ended are logged as unfinished. They and later ones go on unlogged.
    ///
    /// # Errors
    /// Fails if any record or event was lost, or if the sink returned an error.
    pub fn close_log(&self) -> Result<(), LogError> {
        self.threads.close_log();
        self.log_status().into_result()
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager").finish_non_exhaustive()
    }
}

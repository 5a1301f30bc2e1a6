//! Works out which requests can reach a rule, and which states can be selected.
//!
//! Where nothing can be proven, the answer is that they can.

use std::cell::OnceCell;
use std::collections::BTreeSet;

use ampgate_classify::{Bounds, Criteria, Criterion, Field, RuleOrder, Utility};

use crate::ruleset::{
    Dialect, EnvironmentId, EventId, HealthId, Id, Limit, OverLimit, Ruleset, StateId, Throttle,
    WorkloadId,
};

/// A request counts as few-AMP work on at most this many AMPs, unless the system has no more.
const FEW_AMPS: u32 = 8;

/// The system that the rules will run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct System {
    /// The number of nodes.
    pub nodes: u32,
    /// The number of AMPs, over all nodes.
    pub amps: u32,
    /// The number of AWTs on each AMP.
    pub awts_per_amp: u16,
}

pub(super) struct Reach<'r> {
    pub(super) rules: &'r Ruleset,
    /// The requests that never come. A service has no utility jobs, unless a rule names one.
    pub(super) absent: Option<Criteria>,
    pub(super) workloads: RuleOrder<'r>,
    states: OnceCell<BTreeSet<StateId>>,
}

/// Describes the requests that take an AWT on every AMP, which those of TPump do not. Like all
/// criteria on the plan, these leave out utility jobs.
pub(super) fn all_amp_work(system: Option<System>) -> Criteria {
    let many = system.map_or(u32::MAX, |system| system.amps).min(FEW_AMPS + 1);
    Criteria::all_of([Criterion::AllAmp(true), Criterion::Amps(Bounds::at_least(many))])
        .excluding(Criterion::utilities([Utility::TPump]))
}

/// Describes the utility jobs.
pub(super) fn jobs() -> Criteria {
    Criteria::all_of([Criterion::utilities(Utility::JOBS)])
}

/// Lists a throttle's `limit`, and then the limits of the keys that it names.
pub(super) fn limits_of(throttle: &Throttle) -> impl Iterator<Item = (Option<&str>, &Limit)> {
    let named = throttle.limit_for.iter().map(|(key, limit)| (Some(&**key), limit));
    [(None, &throttle.limit)].into_iter().chain(named)
}

/// Returns a throttle's `limit` in a state, unless it only warns there.
pub(super) fn enforced_limit(throttle: &Throttle, state: StateId) -> Option<u32> {
    throttle
        .limit
        .in_state(state)
        .filter(|_| throttle.over_limit.in_state(state) != OverLimit::Warn)
}

impl<'r> Reach<'r> {
    pub(super) fn new(rules: &'r Ruleset) -> Self {
        let names_utility = |criteria: &Criteria| criteria.fields().contains(Field::Utility);
        let has_jobs = rules.dialect() == Dialect::Teradata
            || rules.rules().filter_map(|rule| rule.criteria).any(names_utility);
        let workloads = RuleOrder::new(rules.workloads().iter().map(|it| &it.criteria));
        Self { rules, absent: (!has_jobs).then(jobs), workloads, states: OnceCell::new() }
    }

    /// Whether the workload can take a request that matches all of `all` and none of `none`.
    pub(super) fn can_enter(
        &self,
        workload: WorkloadId,
        all: &[&Criteria],
        none: &[&Criteria],
    ) -> bool {
        let workloads = self.rules.workloads();
        let can_pass = |own: Option<&Criteria>, before: usize| {
            let all = own.into_iter().chain(all.iter().copied());
            self.workloads.can_pass(before, all, none.iter().copied().chain(&self.absent))
        };
        can_pass(Some(&workloads[workload].criteria), workload.index())
            || (workload == self.rules.default_workload() && can_pass(None, workloads.len()))
    }

    /// Lists in order the workloads whose requests the throttle may count. It counts no others.
    pub(super) fn workloads_under(&self, throttle: &Throttle) -> BTreeSet<WorkloadId> {
        let Some(criteria) = throttle.criteria() else {
            return throttle.workloads().iter().copied().collect();
        };
        let overlapping = self.workloads.overlapping(criteria).into_iter();
        overlapping.map(WorkloadId::from_index).chain([self.rules.default_workload()]).collect()
    }

    /// Describes the requests that skip a throttle whatever its criteria.
    fn exempt_from(&self, throttle: &Throttle) -> Option<&Criteria> {
        throttle.can_be_bypassed().then_some(&self.rules.bypass)
    }

    /// Whether a request of the workload can have to pass the throttle.
    pub(super) fn can_throttle(&self, throttle: &Throttle, workload: WorkloadId) -> bool {
        match throttle.criteria() {
            Some(criteria) => {
                self.can_enter(workload, &[criteria], self.exempt_from(throttle).as_slice())
            }
            None => throttle.workloads().contains(&workload) && self.can_enter(workload, &[], &[]),
        }
    }

    /// Whether any request can have to pass the throttle. A moved request passes none.
    pub(super) fn is_met(&self, throttle: &Throttle) -> bool {
        match throttle.criteria() {
            Some(criteria) => Criteria::can_meet([criteria], self.exempt_from(throttle)),
            None => throttle.workloads().iter().any(|&w| self.can_enter(w, &[], &[])),
        }
    }

    /// Lists the environments and health conditions that can be in force together.
    pub(super) fn situations(&self) -> Vec<(EnvironmentId, HealthId)> {
        let environments = self.rules.environments().iter().map(|e| (&*e.events, false));
        let health = self.rules.health().iter().map(|h| (&*h.events, !h.min_duration.is_zero()));
        let health = not_overridden(health);
        let with_health = |environment| health.iter().map(move |&health| (environment, health));
        not_overridden(environments).into_iter().flat_map(with_health).collect()
    }

    /// Returns the states that can be selected.
    pub(super) fn states(&self) -> &BTreeSet<StateId> {
        let select = |(environment, health)| self.rules.select_state(environment, health);
        self.states.get_or_init(|| self.situations().into_iter().map(select).collect())
    }

    /// Whether the limit is a number in some state that can be selected.
    pub(super) fn ever_limits(&self, limit: &Limit) -> bool {
        self.states().iter().any(|&state| limit.in_state(state).is_some())
    }

    /// Whether the throttle does this to requests over its limit, in a state that can be selected.
    pub(super) fn ever_does(&self, throttle: &Throttle, action: OverLimit) -> bool {
        self.states().iter().any(|&state| {
            throttle.over_limit.in_state(state) == action
                && limits_of(throttle).any(|(_, limit)| limit.in_state(state).is_some())
        })
    }

    /// Whether the throttle can delay or reject a request.
    pub(super) fn enforces(&self, throttle: &Throttle) -> bool {
        self.ever_does(throttle, OverLimit::Delay) || self.ever_does(throttle, OverLimit::Reject)
    }

    /// Whether the throttle's limit is on trial, so that the keys on waiting do nothing yet.
    pub(super) fn only_warns(&self, throttle: &Throttle) -> bool {
        self.ever_does(throttle, OverLimit::Warn) && !self.enforces(throttle)
    }

    /// Whether a request can wait for the throttle.
    pub(super) fn delays(&self, throttle: &Throttle) -> bool {
        self.ever_does(throttle, OverLimit::Delay) && throttle.max_queued != Some(0)
    }
}

/// Finds the environments or health conditions that can win, given their events and whether they
/// outlast them. The last one in force wins, so one whose every event also brings in a later one
/// cannot win unless it outlasts them. The first is the default, which always can.
fn not_overridden<'e, I: Id>(
    conditions: impl DoubleEndedIterator<Item = (&'e [EventId], bool)> + ExactSizeIterator,
) -> Vec<I> {
    let mut taken = BTreeSet::<EventId>::new();
    let winners = conditions.enumerate().rev().filter_map(|(index, (events, lingers))| {
        let before = taken.len();
        taken.extend(events);
        (index == 0 || (lingers && !events.is_empty()) || taken.len() > before)
            .then_some(I::from_index(index))
    });
    winners.collect()
}

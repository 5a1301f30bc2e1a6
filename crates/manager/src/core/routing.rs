//! The active ruleset, laid out for one site: from a session and a query to a workload and counters.
//!
//! This is where the answers of `ampgate-classify` become the needs of `ampgate-throttle`.

use std::borrow::Borrow;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::{Choice, Criteria, Field, Query, Truth, Utility, fold};
use ampgate_throttle::{self as throttle, Need};
use foldhash::HashMap;

use super::exceptions::{self, ExceptionRule};
use super::keys::Key;
use super::labels::{NameId, NameInterner, RuleKind};
use super::request::Request;
use super::sessions::Session;
use super::{RequestId, SessionId, Submission, SystemInfo};
use crate::ruleset::{
    self, Condition, EnvironmentId, Id, IdVec, Limit, Name, OverLimit, Per, Priority, QueueOrder,
    Ruleset, SessionLimitId, StateId, Throttle, ThrottleScope, WorkloadId, WorkloadTest,
};

const MAX_LOAD_JOBS: u32 = 30;
const MAX_UTILITY_JOBS: u32 = 60;

#[derive(Debug, Clone)]
pub(super) struct Routing {
    pub(super) rules: Arc<Ruleset>,
    /// One for each workload.
    pub(super) workload_states: IdVec<WorkloadId, WorkloadState>,
    /// The ruleset's throttles, and then the built-in ones.
    pub(super) throttles: Vec<ThrottleEntry>,
    /// The ruleset's exceptions, and then the tactical ones.
    pub(super) exception_rules: Vec<ExceptionRule>,
    pub(super) filters: Vec<NameId>,
    pub(super) session_limits: IdVec<SessionLimitId, NameId>,
    /// What any throttle or session limit counts sessions by.
    pub(super) counted_by: Vec<Per>,
    counts_objects: bool,
    workloads_by_name: HashMap<String, WorkloadId>,
}

/// A workload in the present environment, and the requests in it.
#[derive(Debug, Clone)]
pub(super) struct WorkloadState {
    pub(super) id: u32,
    pub(super) label: NameId,
    pub(super) priority: Priority,
    pub(super) queue_rank: Reverse<u8>,
    /// Places in [`Routing::exception_rules`].
    pub(super) exceptions: Vec<usize>,
    /// Its own throttle and those of its groups.
    throttles: Vec<usize>,
    pub(super) running: u32,
    pub(super) waiting: u32,
    /// Kept only if an event asks for the longest wait.
    waiters: Option<BTreeSet<RequestId>>,
}

impl WorkloadState {
    pub(super) fn add_waiter(&mut self, id: RequestId) {
        self.waiting += 1;
        if let Some(waiters) = &mut self.waiters {
            waiters.insert(id);
        }
    }

    pub(super) fn remove_waiter(&mut self, id: RequestId) {
        self.waiting -= 1;
        if let Some(waiters) = &mut self.waiters {
            waiters.remove(&id);
        }
    }

    pub(super) fn oldest_waiter(&self) -> Option<RequestId> {
        self.waiters.as_ref()?.first().copied()
    }
}

#[derive(Debug, Clone)]
pub(super) struct ThrottleEntry {
    pub(super) label: NameId,
    pub(super) rule: Throttle,
}

/// What a session's last request needed, kept for the next, which mostly needs the same.
#[derive(Debug, Clone, Default)]
pub(super) struct LastNeeds {
    /// The workload in which any of the session's requests needs the same, unless it is a utility's.
    valid_in: Option<WorkloadId>,
    needs: Vec<Need<Key>>,
}

impl Routing {
    /// In the default environment, with no requests.
    pub(super) fn new(
        rules: Arc<Ruleset>,
        system_info: &SystemInfo,
        labels: &mut NameInterner,
    ) -> Self {
        let mut throttles = rules.throttles().to_vec();
        throttles.extend(built_in_throttles(&rules, system_info));
        ruleset::dedup_labels(&mut throttles);
        let entry = |rule: Throttle| ThrottleEntry {
            label: labels.rule(RuleKind::Throttle, &rule.label),
            rule,
        };
        let throttles = throttles.into_iter().map(entry).collect();
        let by_throttles = rules.throttles().iter().map(|rule| rule.per);
        let in_use: Vec<_> =
            by_throttles.chain(rules.session_limits().iter().map(|l| l.per)).collect();
        let names = rules.workloads().iter().map(|workload| fold(&workload.name).into_owned());
        let exception_rules = exceptions::exception_rules(&rules, system_info.nodes, labels);
        Self {
            workload_states: workload_states(&rules, &exception_rules, labels),
            throttles,
            exception_rules,
            filters: (rules.filters().iter())
                .map(|filter| labels.rule(RuleKind::Filter, &filter.name.text))
                .collect(),
            session_limits: (rules.session_limits().iter())
                .map(|limit| labels.rule(RuleKind::SessionLimit, &limit.name.text))
                .collect(),
            counted_by: Per::OF_SOURCE.into_iter().filter(|&p| in_use.contains(&Some(p))).collect(),
            counts_objects: in_use.contains(&Some(Per::Object)),
            workloads_by_name: names.zip(rules.workloads().ids()).collect(),
            rules,
        }
    }

    /// Returns the places of the workloads whose priority changed.
    pub(super) fn set_environment(
        &mut self,
        environment: EnvironmentId,
        labels: &mut NameInterner,
    ) -> Vec<WorkloadId> {
        let mut changed = Vec::new();
        for (index, workload_state) in
            self.workload_states.ids().zip(self.workload_states.iter_mut())
        {
            let priority = self.rules.priority(index, environment);
            if priority != workload_state.priority {
                workload_state.label =
                    labels.workload(&self.rules.workloads()[index].name.text, priority);
                workload_state.queue_rank = queue_rank(&self.rules, priority);
                workload_state.priority = priority;
                changed.push(index);
            }
        }
        changed
    }

    pub(super) fn throttles_in(&self, state: StateId) -> impl Iterator<Item = throttle::Throttle> {
        self.throttles.iter().map(move |ThrottleEntry { rule, .. }| throttle::Throttle {
            limit: rule.limit.in_state(state),
            over_limit: match rule.over_limit {
                OverLimit::Delay => throttle::OverLimit::Delay,
                OverLimit::Reject => throttle::OverLimit::Reject,
            },
            max_wait: rule.max_wait,
            max_queued: rule.max_queued,
        })
    }

    pub(super) fn find_workload(&self, name: &str) -> Option<WorkloadId> {
        self.workloads_by_name.get(&*fold(name)).copied()
    }

    #[inline]
    pub(super) fn classify<Q: Borrow<Query>>(
        &self,
        now: Duration,
        id: SessionId,
        session: &Session,
        query: Q,
        submission: &Submission<'_>,
    ) -> Request<Q> {
        let named = submission.workload.and_then(|name| self.find_workload(name));
        let (workload, undecided) = match named {
            Some(workload) => (workload, None),
            None => self.workload(session, query.borrow(), submission.fallback_workload),
        };
        Request {
            tag: submission.tag,
            session: id,
            query,
            arrived: submission.arrived.unwrap_or(now),
            workload,
            first_workload: self.workload_states[workload].label,
            pinned: named.is_some(),
            holds_locks: submission.holds_locks,
            has_written: submission.has_written,
            phase: 0,
            watch: None,
            fired: None,
            stopped: None,
            rule: None,
            warned: false,
            throttle_bypassed: false,
            exception_value: 0,
            undecided,
        }
    }

    /// The workload by the criteria, and an unknown field that left it undecided.
    #[inline]
    pub(super) fn workload(
        &self,
        session: &Session,
        query: &Query,
        fallback: Option<&str>,
    ) -> (WorkloadId, Option<Field>) {
        let (classifier, default) =
            (self.rules.workload_classifier(), self.rules.default_workload());
        match classifier.first(&session.workloads, &session.source, query) {
            Choice::Rule(index) => (WorkloadId::from_index(index), None),
            Choice::NoMatch => (default, None),
            Choice::Undecided { field, .. } => {
                let mut possible = classifier.matches(&session.workloads, &session.source, query);
                let sure = || {
                    possible
                        .find(|found| found.1 == Truth::Yes)
                        .map(|found| WorkloadId::from_index(found.0))
                };
                let named = fallback.and_then(|name| self.find_workload(name));
                (named.or_else(sure).unwrap_or(default), Some(field))
            }
        }
    }

    /// Notes a warning in the request, and returns the filter that rejects it.
    #[inline]
    pub(super) fn filter<Q: Borrow<Query>>(
        &self,
        state: StateId,
        session: &Session,
        request: &mut Request<Q>,
    ) -> Option<NameId> {
        if self.filters.is_empty() || session.bypasses {
            return None;
        }
        let filters = self.rules.filter_classifier();
        let verdict = filters.verdict(
            &session.filters,
            state.index(),
            &session.source,
            request.query.borrow(),
        );
        request.rule = verdict.warned_by.map(|filter| self.filters[filter]);
        request.warned = request.rule.is_some();
        verdict.rejected_by.map(|filter| self.filters[filter])
    }

    /// As [`Self::needs`], for an arrival.
    #[inline]
    pub(super) fn needs_of_arrival<'s, Q: Borrow<Query>>(
        &self,
        session: &'s mut Session,
        request: &Request<Q>,
    ) -> &'s [Need<Key>] {
        let is_plain = request.query.borrow().utility.is_none();
        if !is_plain || session.last_needs.valid_in != Some(request.workload) {
            let mut needs = std::mem::take(&mut session.last_needs.needs);
            self.needs(session, request, &mut needs);
            let is_lasting = is_plain
                && !self.counts_objects
                && self.rules.throttle_classifier().ignores_query(&session.throttles);
            session.last_needs =
                LastNeeds { valid_in: is_lasting.then_some(request.workload), needs };
        }
        &session.last_needs.needs
    }

    /// Sets `needs` to the counters that a request must hold, its workload's own first.
    pub(super) fn needs<Q: Borrow<Query>>(
        &self,
        session: &Session,
        request: &Request<Q>,
        needs: &mut Vec<Need<Key>>,
    ) {
        needs.clear();
        let query = request.query.borrow();
        for &index in &self.workload_states[request.workload].throttles {
            let rule = &self.throttles[index].rule;
            let timed = matches!(rule.scope, ThrottleScope::Workload(_));
            needs.push(Need { key: session.key(rule.per), timed, ..Need::shared(index) });
        }
        let classifier = self.rules.throttle_classifier();
        for (index, truth) in classifier.matches(&session.throttles, &session.source, query) {
            let rule = &self.throttles[index].rule;
            if truth != Truth::Yes
                || (session.bypasses && matches!(rule.scope, ThrottleScope::System(_)))
            {
                continue;
            }
            if rule.per == Some(Per::Object) {
                let objects = classifier.rules()[index].matched_objects(&session.source, query);
                needs
                    .extend(objects.into_iter().map(|o| Need::keyed(index, Key::Object(o.into()))));
            } else {
                needs.push(Need { key: session.key(rule.per), ..Need::shared(index) });
            }
        }
        if let Some(utility) = query.utility {
            self.utility_needs(utility, request.phase, needs);
        }
    }

    #[cold]
    fn utility_needs(&self, utility: Utility, phase: u8, needs: &mut Vec<Need<Key>>) {
        let Some(awts) = self.rules.settings().utility_awts(utility, phase.into()) else { return };
        let [loads, jobs, pool] = std::array::from_fn(|n| self.rules.throttles().len() + n);
        if utility != Utility::FastExport {
            needs.push(Need::shared(loads));
        }
        needs.extend([Need::shared(jobs), Need::shared(pool).weighing(awts.into())]);
    }
}

/// In the order in which [`Routing::utility_needs`] expects them.
fn built_in_throttles(rules: &Ruleset, system_info: &SystemInfo) -> [Throttle; 3] {
    let awts = f64::from(system_info.awts_per_amp) * rules.settings().utility_awt_percent / 100.0;
    let limits = [
        ("Load jobs", MAX_LOAD_JOBS),
        ("Utility jobs", MAX_UTILITY_JOBS),
        ("Utility AWTs", awts as u32),
    ];
    limits.map(|(name, limit)| {
        let limit = Limit { default: Some(limit), ..Limit::default() };
        Throttle::new(Name::built_in(name), ThrottleScope::Utility(Criteria::nothing()), limit)
    })
}

fn queue_rank(rules: &Ruleset, priority: Priority) -> Reverse<u8> {
    match rules.settings().queue_order {
        QueueOrder::Time => Reverse(0),
        QueueOrder::Priority => Reverse(priority.rank()),
    }
}

fn workload_states(
    rules: &Ruleset,
    exception_rules: &[ExceptionRule],
    labels: &mut NameInterner,
) -> IdVec<WorkloadId, WorkloadState> {
    let workload_state = |workload: &ruleset::Workload| WorkloadState {
        id: labels.workload_id(&workload.name.text),
        label: labels.workload(&workload.name.text, workload.priority),
        priority: workload.priority,
        queue_rank: queue_rank(rules, workload.priority),
        exceptions: Vec::new(),
        throttles: Vec::new(),
        running: 0,
        waiting: 0,
        waiters: None,
    };
    let mut workload_states: IdVec<WorkloadId, WorkloadState> =
        rules.workloads().iter().map(workload_state).collect();
    for (index, throttle) in rules.throttles().iter().enumerate() {
        throttle
            .workloads()
            .iter()
            .for_each(|&workload| workload_states[workload].throttles.push(index));
    }
    for (index, check) in exception_rules.iter().enumerate() {
        check
            .rule
            .workloads
            .iter()
            .for_each(|&workload| workload_states[workload].exceptions.push(index));
    }
    for event in rules.events() {
        if let Condition::Workload(workload, WorkloadTest::QueueTime(_)) = event.when {
            workload_states[workload].waiters = Some(BTreeSet::new());
        }
    }
    workload_states
}

//! The active ruleset, laid out for one system. Only the environment and new limits change it.

use std::cmp::Reverse;
use std::hash::BuildHasher;
use std::sync::Arc;

use ampgate_classify::{Classifier, fold};
use ampgate_rules::ruleset::{
    Id, IdVec, MeterId, OverLimit, Per, QueueOrder, RuleKind, Ruleset, StateId, Throttle,
    ThrottleId, ThrottleScope, WorkloadId,
};
use ampgate_throttle::Policy;
use foldhash::HashMap;
use foldhash::quality::RandomState;
use jiff::civil::DateTime;

use super::checks::{self, ExceptionRule};
use super::names::{NameId, NameInterner};
use super::sample::is_tallied;

/// What the manager must know about the system that it manages.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SystemInfo {
    /// The local date and time at time zero. The ruleset's periods go by this clock.
    pub start: DateTime,
    /// The number of nodes, by which tactical thresholds are multiplied.
    pub nodes: u32,
    /// The size of each AMP's pool, of which utilities may use a part.
    pub awts_per_amp: u16,
}

/// The default is one node with 80 AWTs on each AMP, starting on a Monday at midnight.
impl Default for SystemInfo {
    fn default() -> Self {
        Self { start: jiff::civil::datetime(2024, 1, 1, 0, 0, 0, 0), nodes: 1, awts_per_amp: 80 }
    }
}

/// Whose requests a core sees.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    /// It sees those of the whole system, and so it has the whole of each shared limit.
    Whole,
    /// It sees those of one replica, and admits from the part of a shared limit that it is leased.
    Replica,
}

#[derive(Debug, Clone)]
pub(super) struct ActiveRules {
    pub(super) role: Role,
    pub(super) rules: Arc<Ruleset>,
    /// The ruleset's throttles, followed by the built-in ones.
    pub(super) throttles: IdVec<ThrottleId, Throttle>,
    /// The limits that the delay queue knows by their indexes here: each throttle's, and then those
    /// of the keys that have their own. The meters follow them.
    limits: Vec<(ThrottleId, Option<Arc<str>>)>,
    /// The index in `limits` of each key that has its own limit.
    pub(super) named_keys: IdVec<ThrottleId, HashMap<Arc<str>, usize>>,
    /// Whether some throttle only warns, in some state.
    pub(super) has_warnings: bool,
    /// Whether the queue is fair, and a transaction's query band can choose a request's flow.
    pub(super) has_flows_by_band: bool,
    flow_hasher: RandomState,
    /// The name of each limit's throttle, and then of each meter.
    queue_names: Vec<NameId>,
    /// For each of those that is leased from a store, the name by which all replicas know it.
    shared_names: Vec<Option<Arc<str>>>,
    pub(super) has_shared_names: bool,
    pub(super) exceptions: IdVec<WorkloadId, Vec<ExceptionRule>>,
    /// Whether some event tests what the workloads' requests have done since the last sample.
    pub(super) keeps_tallies: bool,
    /// Whether that, or a minimum response time, needs to know of each request that succeeds.
    pub(super) times_completions: bool,
    /// Whether that, a meter or a throttle that warns must be told of each request in time.
    pub(super) follows_every_request: bool,
    /// Whether some exception acts as soon as its time has passed.
    pub(super) has_timeouts: bool,
    /// Whether some exception has a threshold on skew.
    pub(super) tests_skew: bool,
    /// The names of the other rules that test criteria, by kind and then by index.
    names_by_kind: Vec<Vec<NameId>>,
    /// Each `per` whose key is worked out once, at logon.
    pub(super) counted_by: Vec<Vec<Per>>,
    /// The place of each throttle's `per` in `counted_by`, if it is there.
    pub(super) session_key_of: IdVec<ThrottleId, Option<usize>>,
    /// Finds the session limits that may count a logon.
    pub(super) session_limits: Classifier,
}

impl ActiveRules {
    pub(super) fn new(
        rules: Arc<Ruleset>,
        system: &SystemInfo,
        role: Role,
        names: &mut NameInterner,
    ) -> Self {
        let throttles = rules.all_throttles(system.awts_per_amp);
        // The log numbers the throttles first, then the exceptions, then the rest from the end.
        let mut limits: Vec<_> = throttles.ids().map(|id| (id, None)).collect();
        let mut named_keys = throttles.map(|_| HashMap::default());
        for (id, rule) in throttles.entries() {
            for key in rule.limit_for.keys() {
                named_keys[id].insert(key.clone(), limits.len());
                limits.push((id, Some(key.clone())));
            }
        }
        let name =
            |(id, _): &(ThrottleId, _)| names.rule(RuleKind::Throttle, &throttles[*id].label);
        let mut queue_names: Vec<_> = limits.iter().map(name).collect();
        let exceptions = checks::by_workload(&rules, system.nodes, names);
        let mut all: Vec<_> = rules.rules().collect();
        all.sort_by_key(|rule| Reverse(rule.kind));
        let mut names_by_kind = vec![Vec::new(); RuleKind::ALL.len()];
        for rule in all.iter().filter(|rule| rule.criteria.is_some() && rule.throttle.is_none()) {
            if !matches!(rule.kind, RuleKind::Workload | RuleKind::Meter) {
                names_by_kind[rule.kind as usize].push(names.rule(rule.kind, &rule.name.into()));
            }
        }
        queue_names.extend(rules.meters().iter().map(|it| names.rule(RuleKind::Meter, &it.label)));
        let of_throttles = limits.iter().map(|(id, _)| &throttles[*id]).map(|it| match it.scope {
            ThrottleScope::Utility(_) => (it.shared, RuleKind::UtilityLimit, &it.name),
            _ => (it.shared, RuleKind::Throttle, &it.name),
        });
        let of_meters = rules.meters().iter().map(|it| (it.shared, RuleKind::Meter, &it.name));
        let shared_name = |(is_shared, kind, name): (bool, RuleKind, &Arc<str>)| {
            (is_shared && role == Role::Replica)
                .then(|| format!("{} {}", kind.key(), fold(name)).into())
        };
        let shared_names: Vec<_> = of_throttles.chain(of_meters).map(shared_name).collect();
        let mut counted_by: Vec<Vec<Per>> = Vec::new();
        let mut place_of = |per: &[Per]| {
            counted_by.iter().position(|known| known == per).unwrap_or_else(|| {
                counted_by.push(per.into());
                counted_by.len() - 1
            })
        };
        let session_key_of = (throttles.iter().map(|rule| &rule.per))
            .map(|per| {
                (!per.is_empty() && per.iter().all(Per::is_of_session)).then(|| place_of(per))
            })
            .collect();
        for limit in rules.session_limits().iter().filter(|limit| !limit.per.is_empty()) {
            place_of(&limit.per);
        }
        let session_criteria = rules.session_limits().iter().map(|it| it.criteria.clone());
        let keeps_tallies = rules.events().iter().any(is_tallied);
        let minimums = || rules.workloads().iter().flat_map(|it| it.min_response.values());
        let warns = |rule: &Throttle| rule.over_limit.values().any(|it| it == OverLimit::Warn);
        let has_warnings = throttles.iter().any(warns);
        let times_completions = keeps_tallies || minimums().any(|time| !time.is_zero());
        Self {
            role,
            has_shared_names: shared_names.iter().any(Option::is_some),
            shared_names,
            limits,
            named_keys,
            has_warnings,
            has_flows_by_band: rules.settings().queue_order() == QueueOrder::Fair
                && !rules.settings().flow().iter().all(Per::is_of_session),
            flow_hasher: RandomState::default(),
            keeps_tallies,
            times_completions,
            follows_every_request: times_completions || has_warnings || !rules.meters().is_empty(),
            counted_by,
            session_key_of,
            session_limits: Classifier::new(session_criteria),
            names_by_kind,
            queue_names,
            has_timeouts: exceptions.iter().flatten().any(|rule| rule.is_timeout),
            exceptions,
            tests_skew: rules.exceptions().iter().any(|it| it.when.cpu_skew.is_some()),
            throttles,
            rules,
        }
    }

    /// Returns the name of a rule that tests criteria, and is no workload, throttle or meter.
    pub(super) fn rule_name(&self, kind: RuleKind, index: usize) -> NameId {
        self.names_by_kind[kind as usize][index]
    }

    /// Returns the name of the throttle or meter that the delay queue knows by `index`.
    pub(super) fn rule_of(&self, index: usize) -> NameId {
        self.queue_names[index]
    }

    /// Returns the index by which the delay queue knows a meter. The meters follow the throttles.
    pub(super) fn index_of(&self, meter: MeterId) -> usize {
        self.limits.len() + meter.index()
    }

    /// Returns the name by which all replicas know a throttle or meter, if it is leased.
    pub(super) fn shared_name(&self, index: usize) -> Option<&Arc<str>> {
        self.shared_names.get(index)?.as_ref()
    }

    /// Returns the meter that the delay queue knows by `index`, unless that is a throttle's.
    pub(super) fn meter_at(&self, index: usize) -> Option<MeterId> {
        index.checked_sub(self.limits.len()).map(MeterId::from_index)
    }

    /// Returns the throttle that the delay queue knows by `index`, unless that is a meter's.
    pub(super) fn throttle_at(&self, index: usize) -> Option<&Throttle> {
        self.limits.get(index).map(|&(id, _)| &self.throttles[id])
    }

    /// Returns the id of the flow with this key. It is a 64-bit hash with a random seed, so that a
    /// flow that never waits needs no entry in any table.
    #[inline]
    pub(super) fn flow_id(&self, key: Option<&str>) -> u64 {
        self.flow_hasher.hash_one(key)
    }

    pub(super) fn policy(&self) -> Policy {
        let settings = self.rules.settings();
        let is_fair = settings.queue_order() == QueueOrder::Fair;
        Policy { is_fair, max_queued: settings.max_queued() }
    }

    /// Whether an administrator may release or abort a request that a throttle or meter holds.
    pub(super) fn allows_manual_release(&self, index: usize) -> bool {
        match self.meter_at(index) {
            Some(meter) => self.rules.meters()[meter].manual_release,
            None => self.throttles[self.limits[index].0].manual_release,
        }
    }

    /// Lists all that the delay queue enforces: the throttles in one state, and the meters, closed.
    pub(super) fn for_queue(
        &self,
        state: StateId,
    ) -> impl Iterator<Item = ampgate_throttle::Throttle> {
        let meters = self.rules.meters().iter().map(|meter| ampgate_throttle::Throttle {
            limit: Some(u32::MAX),
            is_leased: true,
            max_wait: meter.max_wait,
            max_queued: meter.max_queued,
            ..Default::default()
        });
        self.throttles_in(state).chain(meters)
    }

    /// Lists the throttles in the delay queue's form, with their limits in one state.
    pub(super) fn throttles_in(
        &self,
        state: StateId,
    ) -> impl Iterator<Item = ampgate_throttle::Throttle> {
        let flow = self.rules.settings().flow();
        self.limits.iter().zip(&self.shared_names).map(move |((id, key), shared_name)| {
            let rule = &self.throttles[*id];
            ampgate_throttle::Throttle {
                limit: rule.limit_of(key.as_deref()).in_state(state),
                over_limit: rule.over_limit.in_state(state),
                max_wait: rule.max_wait,
                max_queued: rule.max_queued,
                max_weight: self.rules.greatest_cost(rule, key.as_deref()),
                is_per_flow: flow.iter().all(|field| rule.per.contains(field)),
                is_leased: shared_name.is_some(),
            }
        })
    }
}

//! Why one request lands in its workload, and which rules it meets there.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::core::{Core, SystemInfo};
use ampgate::ruleset::{FilterId, Id, Limit, OverLimit, Per, WorkloadId};
use ampgate_classify::{Criteria, Criterion, FilterAction, Miss, Query, Source, Truth, fold};
use serde::Serialize;

use crate::workload_choice::workload_of;

/// What a ruleset does with one request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ClassificationTrace {
    /// Its workload, unless that depends on something unknown.
    pub workload: Option<String>,
    /// That workload's priority in the default environment.
    pub priority: Option<String>,
    /// Why the workload takes it, or what is unknown.
    pub because: String,
    /// Each workload that was tried first.
    pub passed_over: Vec<PassedOver>,
    /// Whether its user skips filters, session limits and system throttles.
    pub bypasses: bool,
    /// The filters that match it, in whatever state.
    pub filters: Vec<Applied>,
    /// The session limits that count its logon.
    pub session_limits: Vec<Counted>,
    /// The throttles that count it.
    pub throttles: Vec<Counted>,
    /// The filters, session limits and throttles that depend on something unknown.
    pub undecided: Vec<String>,
}

/// A workload that does not take the request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PassedOver {
    /// Its name.
    pub workload: String,
    /// The first failed criterion of each match table, or the exclusion.
    pub because: String,
}

/// A filter that matches.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Applied {
    /// Its name.
    pub name: String,
    /// `reject` or `warn`.
    pub action: &'static str,
    /// The states in which it is in force.
    pub states: Vec<String>,
}

/// A limit that counts the request.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Counted {
    /// The rule's name.
    pub name: String,
    /// The user, account or object whose own counter it is.
    pub key: Option<String>,
    /// The limit in the states not listed. `None` is unlimited.
    pub limit: Option<u32>,
    /// The states that have their own.
    pub by_state: Vec<(String, Option<u32>)>,
    /// `delay` or `reject`.
    pub over_limit: &'static str,
}

impl Applied {
    pub(super) fn new(rules: &Ruleset, filter: FilterId) -> Self {
        let filter = &rules.filters()[filter];
        let in_force = rules.states().entries().filter(|s| filter.applies_in(s.0));
        Self {
            name: filter.name.to_string(),
            action: if filter.rule.action == FilterAction::Reject { "reject" } else { "warn" },
            states: in_force.map(|(_, state)| state.name.to_string()).collect(),
        }
    }
}

impl Counted {
    fn new(
        rules: &Ruleset,
        name: &str,
        key: Option<String>,
        limit: &Limit,
        over: OverLimit,
    ) -> Self {
        let named = |&(state, limit): &(_, _)| (rules.states()[state].name.to_string(), limit);
        Self {
            name: name.to_owned(),
            key,
            limit: limit.default,
            by_state: limit.by_state.iter().map(named).collect(),
            over_limit: if over == OverLimit::Delay { "delay" } else { "reject" },
        }
    }
}

impl ClassificationTrace {
    /// Classifies a request.
    pub fn of(
        rules: &Arc<Ruleset>,
        system_info: SystemInfo,
        source: &Arc<Source>,
        query: &Query,
    ) -> Self {
        let workloads = rules.workloads();
        let chosen = workload_of(rules, source, query);
        let matched =
            |index: WorkloadId| workloads[index].criteria.test(source, query) == Truth::Yes;
        let (tried, because) = match chosen {
            Ok(index) if matched(index) => {
                (index.index(), held(&workloads[index].criteria, source, query))
            }
            Ok(_) => (workloads.len(), "no workload matches".to_owned()),
            Err((index, field)) => (
                index.index(),
                format!("{} tests {field}, which is unknown", workloads[index].name),
            ),
        };
        let with_match = workloads.iter().take(tried).filter(|w| !w.criteria.any_of.is_empty());
        let passed_over = with_match.map(|workload| PassedOver {
            workload: workload.name.to_string(),
            because: missed(&workload.criteria, source, query),
        });
        let workload = chosen.ok().map(|index| &workloads[index]);
        let mut reasons = Self {
            workload: workload.map(|workload| workload.name.to_string()),
            priority: workload.map(|workload| workload.priority.to_string()),
            because,
            passed_over: passed_over.collect(),
            bypasses: rules.settings().bypasses(&source.user),
            filters: Vec::new(),
            session_limits: Vec::new(),
            throttles: Vec::new(),
            undecided: Vec::new(),
        };
        if !reasons.bypasses {
            reasons.add_filters_and_session_limits(rules, source, query);
        }
        reasons.add_throttles(rules, system_info, source, query);
        reasons
    }

    /// Whether a rule surely applies. One that may is noted.
    fn applies(&mut self, name: &str, truth: Truth) -> bool {
        if let Truth::Unknown(field) = truth {
            self.undecided.push(format!("{name} tests {field}, which is unknown"));
        }
        truth == Truth::Yes
    }

    fn add_filters_and_session_limits(&mut self, rules: &Ruleset, source: &Source, query: &Query) {
        for (index, filter) in rules.filters().entries() {
            if self.applies(&filter.name, filter.rule.criteria.test(source, query)) {
                self.filters.push(Applied::new(rules, index));
            }
        }
        for rule in rules.session_limits() {
            if self.applies(&rule.name, rule.criteria.test_logon(source)) {
                let key = rule.per.and_then(|per| {
                    let name = source.name(per.field()).map(|name| fold(name).into_owned());
                    name.or(source.ip.filter(|_| per == Per::Ip).map(|ip| ip.to_string()))
                });
                let counted = Counted::new(rules, &rule.name, key, &rule.limit, OverLimit::Reject);
                self.session_limits.push(counted);
            }
        }
    }

    fn add_throttles(
        &mut self,
        rules: &Arc<Ruleset>,
        system_info: SystemInfo,
        source: &Arc<Source>,
        query: &Query,
    ) {
        for rule in rules.throttles() {
            if let Some(criteria) = rule.criteria() {
                self.applies(&rule.label, criteria.test(source, query));
            }
        }
        let core: Core = Core::new(rules.clone(), system_info);
        for (rule, key) in core.throttles_for(source.clone(), query) {
            if self.workload.is_some() || rule.workloads().is_empty() {
                let key = key.as_deref().map(str::to_owned);
                self.throttles.push(Counted::new(
                    rules,
                    &rule.label,
                    key,
                    &rule.limit,
                    rule.over_limit,
                ));
            }
        }
    }
}

/// The first match table that holds.
fn held(criteria: &Criteria, source: &Source, query: &Query) -> String {
    let holds =
        |table: &&Vec<_>| Criteria::all_of(table.to_vec()).test(source, query) == Truth::Yes;
    match criteria.any_of.iter().find(holds).map(Vec::as_slice) {
        None | Some([]) => "it matches every request".to_owned(),
        Some(table) => table.iter().map(Criterion::to_string).collect::<Vec<_>>().join(", and "),
    }
}

fn missed(criteria: &Criteria, source: &Source, query: &Query) -> String {
    let beside = |criterion: &Criterion| {
        format!("{criterion} (here: {})", criterion.observed(source, query))
    };
    match criteria.miss(source, query) {
        Some(Miss::Failed(failed)) => {
            format!(
                "only if {}",
                failed.into_iter().map(beside).collect::<Vec<_>>().join(", or if ")
            )
        }
        Some(Miss::Excluded(criterion)) => format!("excluded: {}", beside(criterion)),
        Some(Miss::Unknown(_)) | None => unreachable!("a workload is passed over only if it fails"),
    }
}

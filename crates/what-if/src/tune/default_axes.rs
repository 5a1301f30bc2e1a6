//! Chooses the limits to search when the caller names none.

use ampgate::Ruleset;
use ampgate::ruleset::{OTHER_STATES, Priority, RuleKind};

use crate::sweep::{Axis, RulesText, Setting};

/// Returns an axis for each limit above zero on running requests, in each state that it names.
/// The states of one limit come in the order of `text`.
pub(super) fn own_limits(rules: &Ruleset, text: &RulesText) -> Vec<Axis> {
    let position = text.positions();
    let mut axes = Vec::new();
    for (rule, spec) in rules.rules().zip(rules.spec().rules()) {
        let is_searched = rule.throttle.is_some() && rule.kind != RuleKind::UtilityLimit;
        let Some(limit) = spec.limit.filter(|_| is_searched) else { continue };
        let named = limit.by_state.keys().map(|state| Some(&**state));
        let mut states: Vec<_> = [None].into_iter().chain(named).collect();
        states.retain(|&state| limit.get(state) > Some(0));
        states.sort_by_key(|it| position(rule.path.join("limit").join(it.unwrap_or(OTHER_STATES))));
        axes.extend(states.into_iter().map(|state| axis(rules, rule.kind, spec.name, state)));
    }
    axes
}

/// Returns an axis for each workload that has no limit. Tactical work is never worth throttling.
pub(super) fn missing_limits(rules: &Ruleset) -> Vec<Axis> {
    let workloads = rules.workloads().iter().filter(|it| it.priority != Priority::Tactical);
    let axes = workloads.map(|workload| axis(rules, RuleKind::Workload, &workload.name, None));
    axes.filter(|axis| rules.spec().limit(&axis.setting.to_string(), None) == Ok(None)).collect()
}

/// Returns an axis with no values. It names the rule's kind only if the name alone will not do.
fn axis(rules: &Ruleset, kind: RuleKind, name: &str, state: Option<&str>) -> Axis {
    let is_unique = rules.spec().find_limited(name).is_ok_and(|found| found.kind == kind);
    let rule = if is_unique { name.to_owned() } else { format!("{}:{name}", kind.key()) };
    Axis { setting: Setting::Limit { rule, state: state.map(str::to_owned) }, values: Vec::new() }
}

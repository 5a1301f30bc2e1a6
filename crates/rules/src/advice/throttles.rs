//! Advice on whom throttles hold, and for how long.

use ampgate_classify::{Criteria, Criterion, Field};

use super::reach::Reach;
use super::{Check, Finding, quoted};
use crate::ruleset::{BlockAction, JOBS, OverLimit, StateId, Throttle, ThrottleScope};

fn delays(throttle: &Throttle) -> bool {
    throttle.over_limit == OverLimit::Delay && throttle.max_queued != Some(0)
}

fn limiting<'r>(reach: &Reach<'r>) -> impl Iterator<Item = &'r Throttle> {
    reach.rules.throttles().iter().filter(|throttle| reach.ever_limits(&throttle.limit))
}

pub(super) fn zero_limits(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let is_shut = |throttle: &&Throttle| {
        let is_zero = |&state: &StateId| throttle.limit.in_state(state) == Some(0);
        delays(throttle) && reach.states().iter().all(is_zero) && reach.is_met(throttle)
    };
    reach.rules.throttles().iter().filter(is_shut).map(|throttle| {
        let until = if throttle.max_wait.is_some() { "until `max_wait` ends" } else { "for ever" };
        let message = format!(
            "the limit of `{}` is zero in every state that can be selected, so its requests wait \
             {until}",
            throttle.name
        );
        let help = r#"raise the limit in some state, or refuse them with `over_limit = "reject"`"#;
        Check::ZeroLimit.at(&throttle.limit.span, message, help)
    })
}

pub(super) fn on_tactical_work(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    limiting(reach).filter_map(|throttle| {
        let mut workloads = reach.rules.workloads().entries();
        let (_, workload) = workloads.find(|&(index, workload)| {
            // Nobody runs a load job from a tactical application unless the workload says so.
            let is_plausible = !matches!(throttle.scope, ThrottleScope::Utility(_))
                || workload.criteria.any_of.iter().flatten().any(|c| c.field() == Field::Utility);
            workload.tactical.is_some() && is_plausible && reach.can_throttle(throttle, index)
        })?;
        let (name, tactical) = (&throttle.name, &workload.name);
        let other = format!("the throttle `{name}`");
        let (subject, span, help) = match throttle.scope {
            ThrottleScope::Workload(_) => (
                "its own limit",
                &throttle.limit.span,
                "remove the limit, and throttle the work that competes with it".to_owned(),
            ),
            ThrottleScope::Group(_) => {
                (&*other, &throttle.match_span, format!("take `{tactical}` out of `workloads`"))
            }
            ThrottleScope::System(_) | ThrottleScope::Utility(_) => (
                &*other,
                &throttle.name.span,
                format!("give `{name}` an `exclude` for what `{tactical}` matches, or `workloads`"),
            ),
        };
        let harm = if delays(throttle) { "delayed" } else { "rejected" };
        let message =
            format!("the tactical `{tactical}` can be {harm} by {subject}, whatever its priority");
        Some(Check::ThrottledTactical.at(span, message, help))
    })
}

pub(super) fn on_utilities(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let jobs = Criteria::all_of([Criterion::Utility(JOBS.to_vec()), Criterion::AllAmp(true)]);
    limiting(reach).filter_map(move |throttle| {
        let ThrottleScope::System(criteria) = &throttle.scope else { return None };
        criteria.can_overlap(&jobs).then(|| {
            let message = format!(
                "`{}` also counts load and export jobs, each of which keeps a slot from its start \
                 to its end",
                throttle.name
            );
            let help = "add `utility = [\"fastload\", \"multiload\", \"fastexport\"]` to its \
                        `exclude`, and limit those with a `[[utility_limit]]`";
            Check::ThrottledUtilities.at(&throttle.name.span, message, help)
        })
    })
}

pub(super) fn blocker_off(reach: &Reach<'_>) -> Option<Finding> {
    let settings = reach.rules.settings();
    let (key, fault, cure) = match (settings.block_cycles, settings.block_action) {
        _ if settings.prevent_mid_transaction_delays => return None,
        (None, _) => ("block_cycles", "is off", "`block_cycles = 1`"),
        (_, BlockAction::Log) => ("block_action", "only logs", r#"`block_action = "release"`"#),
        _ => return None,
    };
    let holding = limiting(reach).filter(|throttle| {
        let holds_sql = !matches!(throttle.scope, ThrottleScope::Utility(_));
        holds_sql && delays(throttle) && throttle.max_wait.is_none() && reach.is_met(throttle)
    });
    let holding = quoted(holding.map(|throttle| &throttle.name));
    let message = format!(
        "the blocker {fault}, and {holding} can delay a transaction that holds locks: once the \
         running requests need those locks, nothing moves"
    );
    let help = format!("set {cure}, or `prevent_mid_transaction_delays = true`");
    (!holding.is_empty()).then(|| Check::BlockerOff.at(&settings.span_of(key), message, help))
}

//! Advice on which requests throttles delay, and for how long.

use ampgate_classify::{Criteria, Criterion, Field, Utility};

use super::finding::{Check, Finding, quoted};
use super::reach::{Reach, limits_of};
use crate::file::KeyPath;
use crate::ruleset::{BlockAction, OverLimit, Throttle, ThrottleScope, Workload};

fn limiting<'r>(reach: &Reach<'r>) -> impl Iterator<Item = &'r Throttle> {
    reach.rules.throttles().iter().filter(|throttle| reach.enforces(throttle))
}

pub(super) fn zero_limits(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    reach.rules.throttles().iter().filter(|throttle| reach.delays(throttle)).filter_map(
        |throttle| {
            let (key, _) = limits_of(throttle).find(|(_, limit)| {
                reach.states().iter().all(|&state| {
                    limit.in_state(state) == Some(0)
                        && throttle.over_limit.in_state(state) != OverLimit::Warn
                })
            })?;
            let (place, whose) = match key {
                Some(key) => ("limit_for", format!(" for `{key}`")),
                None if throttle.limit_for.is_empty() => ("limit", String::new()),
                None => ("limit", " for a key that it does not name".to_owned()),
            };
            let until =
                if throttle.max_wait.is_some() { "until `max_wait` ends" } else { "for ever" };
            let message = format!(
                "the limit of `{}`{whose} is zero in every state that can be selected, so its \
             requests wait {until}",
                throttle.name
            );
            let help =
                r#"raise the limit in some state, or refuse them with `over_limit = "reject"`"#;
            reach
                .is_met(throttle)
                .then(|| Check::ZeroLimit.at(throttle.path.join(place), message, help))
        },
    )
}

pub(super) fn on_tactical_work(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    limiting(reach).filter_map(|throttle| {
        let under = reach.workloads_under(throttle).into_iter();
        let mut workloads = under.map(|id| (id, &reach.rules.workloads()[id]));
        let (_, workload) = workloads.find(|&(id, workload)| {
            // Nobody runs a load job from a tactical application unless the workload says so.
            let is_plausible = !throttle.counts_only_jobs()
                || workload.criteria.any_of.iter().flatten().any(|c| c.field() == Field::Utility);
            workload.tactical.is_some() && is_plausible && reach.can_throttle(throttle, id)
        })?;
        let name = &throttle.name;
        let tactical = &workload.name;
        let other = format!("the throttle `{name}`");
        let (subject, key, help) = match throttle.scope {
            ThrottleScope::Workload(_) => (
                "its own limit",
                "limit",
                "remove the limit, and throttle the work that competes with it".to_owned(),
            ),
            ThrottleScope::Group(_) => {
                (&*other, "workloads", format!("take `{tactical}` out of `workloads`"))
            }
            _ => (
                &*other,
                "name",
                format!("give `{name}` an `exclude` for what `{tactical}` matches, or `workloads`"),
            ),
        };
        let harm = if reach.delays(throttle) { "delayed" } else { "rejected" };
        let message =
            format!("the tactical `{tactical}` can be {harm} by {subject}, whatever its priority");
        Some(Check::ThrottledTactical.at(throttle.path.join(key), message, help))
    })
}

pub(super) fn on_utilities(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let loads = [Utility::FastLoad, Utility::MultiLoad, Utility::FastExport];
    let jobs = Criteria::all_of([Criterion::utilities(loads)]);
    limiting(reach).filter_map(move |throttle| {
        let criteria = throttle.criteria().filter(|_| !throttle.counts_only_jobs())?;
        criteria.can_overlap(&jobs).then(|| {
            let message = format!(
                "`{}` also counts load and export jobs, each of which keeps a slot from its start \
                 to its end",
                throttle.name
            );
            let help = "add `utility = [\"fastload\", \"multiload\", \"fastexport\"]` to its \
                        `exclude`, and limit those with a `[[utility_limit]]`";
            Check::ThrottledUtilities.at(throttle.path.join("name"), message, help)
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
    let delaying = limiting(reach).filter(|throttle| {
        let counts_sql = !throttle.counts_only_jobs();
        counts_sql
            && reach.delays(throttle)
            && throttle.max_wait.is_none()
            && reach.is_met(throttle)
    });
    let delaying = quoted(delaying.map(|throttle| &throttle.name));
    let message = format!(
        "the blocker {fault}, and {delaying} can delay a transaction that holds locks: once the \
         running requests need those locks, nothing moves"
    );
    let help = format!("set {cure}, or `prevent_mid_transaction_delays = true`");
    let path = KeyPath::new("settings").join(key);
    (!delaying.is_empty()).then(|| Check::BlockerOff.at(path, message, help))
}

/// Finds the groups that break one of Viewpoint's conditions on their members.
pub(super) fn refused_groups(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let rules = reach.rules;
    let is_group = |throttle: &Throttle| matches!(throttle.scope, ThrottleScope::Group(_));
    rules.throttles().entries().filter(move |(_, it)| is_group(it)).filter_map(
        move |(id, group)| {
            let first = &rules.workloads()[*group.workloads().first()?];
            let (fault, help) = group.workloads().iter().find_map(|&member| {
                let Workload { name, throttles, partition, .. } = &rules.workloads()[member];
                let own = throttles.first().map(|&own| &rules.throttles()[own]).filter(|own| {
                    own.scope == ThrottleScope::Workload(member) && reach.ever_limits(&own.limit)
                });
                let mut earlier = throttles.iter().take_while(|&&other| other != id);
                if own.is_none() {
                    Some((
                        format!("`{name}` has no limit of its own"),
                        format!("give `{name}` a `limit`"),
                    ))
                } else if own.is_some_and(|own| reach.ever_does(own, OverLimit::Reject)) {
                    let help = format!("let `{name}` delay, or take it out of the group");
                    Some((format!("`{name}` rejects requests over its own limit"), help))
                } else if let Some(&other) =
                    earlier.find(|&&other| is_group(&rules.throttles()[other]))
                {
                    let fault = format!(
                        "`{name}` is also in the group `{}`",
                        rules.throttles()[other].name
                    );
                    Some((fault, format!("keep `{name}` in one group")))
                } else {
                    let fault =
                        format!("`{}` and `{name}` are in different partitions", first.name);
                    let help = "make a group for each partition".to_owned();
                    (*partition != first.partition).then_some((fault, help))
                }
            })?;
            let message =
                format!("Viewpoint would refuse the group throttle `{}`: {fault}", group.name);
            Some(Check::RefusedGroup.at(group.path.join("workloads"), message, help))
        },
    )
}

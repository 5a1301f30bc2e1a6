//! Advice on whether a service's rules hold under overload.

use ampgate_classify::Criteria;

use super::finding::{Check, Finding, quoted};
use super::meters;
use super::reach::{Reach, enforced_limit, limits_of};
use crate::file::KeyPath;
use crate::ruleset::{Id, Limit, OverLimit, Per, QueueOrder, RuleKind, Throttle, WorkloadId};

/// Whether the workload can take a request that matches all of `own` and that none of `throttles`
/// counts. The sessions that bypass are left aside.
fn escapes(
    reach: &Reach<'_>,
    workload: WorkloadId,
    own: &[&Criteria],
    throttles: &[&Throttle],
) -> bool {
    let by_criteria = Vec::from_iter(throttles.iter().filter_map(|it| it.criteria()));
    throttles.iter().all(|it| !it.workloads().contains(&workload))
        && reach.can_enter(workload, own, &by_criteria)
}

/// Whether `throttle` can count a request that none of `others` counts.
fn reaches_past(reach: &Reach<'_>, throttle: &Throttle, others: &[&Throttle]) -> bool {
    let own = throttle.criteria();
    let by_criteria = others.iter().filter_map(|it| it.criteria());
    let gets_past = |id| escapes(reach, id, own.as_slice(), others);
    own.is_none_or(|own| Criteria::can_meet([own], by_criteria))
        && reach.workloads_under(throttle).into_iter().any(gets_past)
}

/// Finds the workloads whose requests can run in any number. One that writes its own `limit` has
/// chosen that, unless the limit only warns.
pub(super) fn unlimited(reach: &Reach<'_>) -> Option<Finding> {
    let rules = reach.rules;
    let enforced = || rules.throttles().iter().filter(|throttle| reach.enforces(throttle));
    let shared = Vec::from_iter(enforced().filter(|throttle| throttle.per.is_empty()));
    let is_chosen = |id: WorkloadId| {
        let limit = rules.spec().workloads.get(id.index()).and_then(|spec| spec.limit.as_ref());
        limit.is_some_and(|limit| limit.values().all(|limit| limit.is_none()))
    };
    let open =
        rules.workloads().ids().filter(|&id| !is_chosen(id) && escapes(reach, id, &[], &shared));
    let open = Vec::from_iter(open);
    let first = *open.first()?;
    let names = quoted(open.iter().map(|&id| &rules.workloads()[id].name));
    let meets = |throttle: &&Throttle| open.iter().any(|&id| reach.can_throttle(throttle, id));
    let is_trial = |throttle: &&Throttle| reach.only_warns(throttle) && throttle.per.is_empty();
    let add = "add a `[[throttle]]` with no `per`, whose `limit` is what the service can bear";

    let (path, cause, help) =
        if let Some(trial) = rules.throttles().iter().filter(is_trial).find(meets) {
            let help = "remove `over_limit` once the log shows that the limit is right";
            (trial.path.join("over_limit"), format!(": `{}` only warns", trial.name), help)
        } else if let Some(keyed) = enforced().filter(|it| !it.per.is_empty()).find(meets) {
            let cause = format!(": `{}` has room for each new key", keyed.name);
            (keyed.path.join("per"), cause, add)
        } else if first.index() < rules.spec().workloads.len() {
            (RuleKind::Workload.path(first.index()).join("name"), String::new(), add)
        } else {
            (KeyPath::default(), String::new(), add)
        };
    let message = format!("nothing limits how many requests of {names} run at once{cause}");
    Some(Check::NoLimit.at(path, message, help))
}

/// Finds each limit for one key that is never below a shared limit on the same requests.
pub(super) fn loose_keys(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let enforced = || reach.rules.throttles().iter().filter(|throttle| reach.enforces(throttle));
    enforced().filter(|throttle| !throttle.per.is_empty()).filter_map(move |keyed| {
        let fills = |own: &Limit, shared: &Throttle| {
            reach.ever_limits(own)
                && reach.states().iter().all(|&state| match own.in_state(state) {
                    Some(own) => enforced_limit(shared, state).is_some_and(|all| own >= all),
                    None => true,
                })
        };
        let mut comparable = enforced().filter(|it| it.per.is_empty() && it.counts == keyed.counts);
        let (key, shared) = comparable.find_map(|shared| {
            let (key, _) = limits_of(keyed).find(|(_, limit)| fills(limit, shared))?;
            (reach.is_met(keyed) && !reaches_past(reach, keyed, &[shared])).then_some((key, shared))
        })?;
        let (place, whose) = match key {
            Some(key) => ("limit_for", format!("`{key}`")),
            None => ("limit", "each key".to_owned()),
        };
        let message = format!(
            "`{}` allows {whose} as much as `{}` allows all together, so one can take every slot",
            keyed.name, shared.name
        );
        let help = format!("lower it to a part of the limit of `{}`", shared.name);
        Some(Check::LooseKeyLimit.at(keyed.path.join(place), message, help))
    })
}

/// Finds the throttles and meters for which a request can wait without end.
pub(super) fn endless_waits(reach: &Reach<'_>) -> Option<Finding> {
    let rules = reach.rules;
    let timed =
        rules.throttles().iter().filter(|it| it.max_wait.is_some() && !reach.only_warns(it));
    let timed = Vec::from_iter(timed);
    let throttles = (rules.throttles().iter())
        .filter(|it| it.max_wait.is_none() && reach.delays(it) && reaches_past(reach, it, &timed))
        .map(|throttle| (throttle.path.clone(), &throttle.name));
    let meters = (rules.meters().entries())
        .filter(|(_, it)| it.max_wait.is_none() && it.max_queued != Some(0))
        .filter(|(_, meter)| meters::ever_does(reach, meter, OverLimit::Delay))
        .map(|(id, meter)| (RuleKind::Meter.path(id.index()), &meter.name));
    let endless = Vec::from_iter(throttles.chain(meters));
    let (path, _) = endless.first().filter(|_| rules.settings().max_queued() != Some(0))?;
    let message = format!(
        "a request can wait for {} without end, and start long after its client has given up",
        quoted(endless.iter().map(|(_, name)| name))
    );
    let help = "set `max_wait` a little below your clients' timeout";
    Some(Check::NoMaxWait.at(path.join("name"), message, help))
}

/// Finds rules whose tenants are not users, although the queue is fair to users by default.
pub(super) fn default_flow(reach: &Reach<'_>) -> Option<Finding> {
    let (throttles, settings) = (reach.rules.throttles(), reach.rules.settings());
    let is_of_tenants = |it: &&Throttle| !it.per.is_empty() && !it.per.contains(&Per::Object);
    let keyed = || throttles.iter().filter(is_of_tenants);
    let first = keyed().next()?;
    let is_unsuited = settings.flow.is_empty()
        && settings.queue_order() == QueueOrder::Fair
        && keyed().all(|throttle| throttle.per != [Per::User])
        && throttles.iter().any(|throttle| reach.delays(throttle));
    is_unsuited.then(|| {
        let message = format!(
            "`{}` counts per {}, but the queue shares the slots among users",
            first.name,
            quoted(&first.per)
        );
        let fields = Vec::from_iter(first.per.iter().map(|per| format!("{:?}", per.to_string())));
        let help = format!(
            "add `flow = [{}]` to `[settings]`, or `flow = \"user\"` if that is meant",
            fields.join(", ")
        );
        Check::DefaultFlow.at(first.path.join("per"), message, help)
    })
}

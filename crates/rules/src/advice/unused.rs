//! Advice on keys that have no effect.

use std::cell::OnceCell;

use ampgate_classify::Criteria;

use super::finding::{Check, Finding, quoted};
use super::meters;
use super::reach::Reach;
use crate::file::{KeyPath, Word};
use crate::ruleset::{
    Id, OverLimit, Priority, QueueOrder, RuleKind, Settings, Throttle, ThrottleScope, WorkloadId,
};

const SET_A_LIMIT: &str = "set a `limit` that it can apply to";

fn unused(path: &KeyPath, name: &str, key: &str, cause: &str, cure: &str) -> Finding {
    let message = format!("`{key}` has no effect on `{name}`: {cause}");
    Check::UnusedKey.at(path.join(key), message, format!("remove `{key}`, or {cure}"))
}

/// Finds `over_limit` on a rule that has no limit.
pub(super) fn actions(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let spec = reach.rules.spec();
    reach.rules.rules().zip(spec.rules()).filter_map(move |(rule, written)| {
        let index = written.index;
        let over_limit = match rule.kind {
            RuleKind::Workload => &spec.workloads[index].over_limit,
            RuleKind::Throttle => &spec.throttles[index].over_limit,
            RuleKind::UtilityLimit => &spec.utility_limits[index].over_limit,
            RuleKind::Partition => &spec.partitions[index].over_limit,
            _ => return None,
        };
        let is_used = |action| rule.throttle.is_some_and(|it| reach.ever_does(it, action));
        let action = over_limit.values().find(|&it| it != OverLimit::Delay && !is_used(it))?;
        let cause = match rule.throttle {
            Some(throttle) if reach.ever_limits(&throttle.limit) => {
                &format!("it has no limit in the states in which it would {}", action.word())
            }
            _ => "it has no limit",
        };
        Some(unused(&rule.path, rule.name, "over_limit", cause, SET_A_LIMIT))
    })
}

/// Finds the keys that govern waiting, on a throttle or meter whose requests never wait.
pub(super) fn queues(reach: &Reach<'_>) -> Vec<Finding> {
    let rules = reach.rules;
    let can_queue = |throttle: &&Throttle| reach.ever_does(throttle, OverLimit::Delay);
    let (queueing, others): (Vec<_>, Vec<_>) = rules.throttles().iter().partition(can_queue);
    let known = rules.workloads().map(|_| OnceCell::new());
    let can_wait = |&workload: &WorkloadId| {
        *known[workload].get_or_init(|| queueing.iter().any(|t| reach.can_throttle(t, workload)))
    };
    let mut findings = Vec::new();
    for throttle @ Throttle { path, name, .. } in others {
        if reach.only_warns(throttle) {
            continue;
        }
        if !throttle.manual_release {
            findings.push(unused(path, name, "manual_release", "it never delays", SET_A_LIMIT));
        }
        let keys =
            [throttle.max_wait.map(|_| "max_wait"), throttle.max_queued.map(|_| "max_queued")];
        for key in keys.into_iter().flatten() {
            let is_used = match throttle.criteria() {
                // The built-in limits delay utility jobs.
                Some(_) => throttle.counts_only_jobs() || !queueing.is_empty(),
                None => throttle.workloads().iter().any(can_wait),
            };
            if !is_used {
                let cause = match reach.absent {
                    Some(_) => "no rule can delay its requests",
                    None => "no rule can delay its SQL requests",
                };
                findings.push(unused(path, name, key, cause, SET_A_LIMIT));
            }
        }
    }
    for (id, meter) in rules.meters().entries() {
        if meters::ever_does(reach, meter, OverLimit::Delay) {
            continue;
        }
        let keys = [
            meter.max_wait.map(|_| "max_wait"),
            meter.max_queued.map(|_| "max_queued"),
            (!meter.manual_release).then_some("manual_release"),
        ];
        let (path, cure) = (RuleKind::Meter.path(id.index()), "let it delay at some `rate`");
        let finding = |key| unused(&path, &meter.name, key, "it never defers a request", cure);
        findings.extend(keys.into_iter().flatten().map(finding));
    }
    findings
}

/// Finds each `max_wait` whose every request is rejected sooner by the `max_wait` of other
/// throttles. The few users who bypass those are left aside.
pub(super) fn beaten_waits(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let rules = reach.rules;
    let timed = move || {
        rules.throttles().iter().filter(|it| it.max_wait.is_some() && !reach.only_warns(it))
    };
    timed().filter_map(move |throttle| {
        let sooner: Vec<_> = timed().filter(|other| other.max_wait < throttle.max_wait).collect();
        if sooner.is_empty() {
            return None;
        }
        let own = Vec::from_iter(throttle.criteria());
        let by_criteria: Vec<&Criteria> = sooner.iter().filter_map(|it| it.criteria()).collect();
        let mut workloads = Vec::new();
        for id in reach.workloads_under(throttle) {
            if !reach.can_enter(id, &own, &[]) {
                continue;
            }
            let is_covered = sooner.iter().any(|other| other.workloads().contains(&id))
                || !reach.can_enter(id, &own, &by_criteria);
            if !is_covered {
                return None;
            }
            workloads.push(id);
        }
        let winners = sooner.iter().filter(|other| {
            workloads.iter().any(|&id| match other.criteria() {
                Some(criteria) => reach.can_enter(id, &[&own[..], &[criteria]].concat(), &[]),
                None => other.workloads().contains(&id),
            })
        });
        let winners = quoted(winners.map(|other| &other.name));
        let cause =
            format!("the shorter `max_wait` of {winners} always rejects its requests first");
        let Throttle { path, name, .. } = throttle;
        (!winners.is_empty())
            .then(|| unused(path, name, "max_wait", &cause, "make it the shorter one"))
    })
}

/// Finds a partition's limit that has no request to count.
pub(super) fn partition_limits(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let throttles = reach.rules.throttles().iter();
    let empty = throttles.filter(|throttle| throttle.scope == ThrottleScope::Partition(Vec::new()));
    empty.filter(|throttle| reach.ever_limits(&throttle.limit)).map(
        |Throttle { path, name, .. }| {
            let cause = "it leaves out tactical requests, and the partition has no others";
            unused(
                path,
                name,
                "limit",
                cause,
                "put a workload in the partition that is not tactical",
            )
        },
    )
}

/// Finds a hard limit that the system's caps and a fixed partition keep its workload from reaching.
pub(super) fn hard_limits(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let rules = reach.rules;
    rules.workloads().entries().filter_map(move |(id, workload)| {
        let partition = &rules.partitions()[workload.partition];
        let binds = rules.environments().entries().filter_map(|(at, environment)| {
            let cap = environment.resources.cpu_limit.max(environment.resources.io_limit);
            Some(workload.hard_limit.in_environment(at)? < partition.limit_under(cap, at))
        });
        let cause = "its partition and the system's caps never let it use more than that";
        let path = RuleKind::Workload.path(id.index());
        (!binds.reduce(|one, other| one || other)?)
            .then(|| unused(&path, &workload.name, "hard_limit", cause, "lower it"))
    })
}

/// Finds `timeshare_decay` where no workload is in timeshare.
pub(super) fn decay(reach: &Reach<'_>) -> Option<Finding> {
    let mut workloads = reach.rules.workloads().iter();
    let has_timeshare = workloads.any(|it| matches!(it.priority, Priority::Timeshare(_)));
    (reach.rules.settings().timeshare_decay && !has_timeshare).then(|| {
        let message = "`timeshare_decay` has no effect: no workload is in timeshare".to_owned();
        let path = KeyPath::new("settings").join("timeshare_decay");
        Check::UnusedKey.at(path, message, "remove `timeshare_decay`")
    })
}

/// Finds `flow` where the queue is not fair.
pub(super) fn flow(reach: &Reach<'_>) -> Option<Finding> {
    let settings = reach.rules.settings();
    (!settings.flow.is_empty() && settings.queue_order() != QueueOrder::Fair).then(|| {
        let order = settings.queue_order().word();
        let message = format!("`flow` has no effect: the queue is in order of {order}");
        let help = r#"remove `flow`, or set `queue_order = "fair"`"#;
        Check::UnusedKey.at(KeyPath::new("settings").join("flow"), message, help)
    })
}

/// Finds the keys that only a database's own scheduler or its built-in limits act on.
pub(super) fn in_service(reach: &Reach<'_>) -> Vec<Finding> {
    let spec = reach.rules.spec();
    let mut findings = Vec::new();
    let mut report = |table: KeyPath, keys: &[(&str, bool)]| {
        for (key, _) in keys.iter().filter(|(_, is_set)| *is_set) {
            let message = format!(
                "`{key}` has no effect in a service: the manager decides which requests start, and \
                 not what they use once they run"
            );
            let help = format!("remove `{key}`, unless your own code reads and enforces it");
            findings.push(Check::UnusedKey.at(table.join(*key), message, help));
        }
    };
    let (own, usual) = (&spec.settings, Settings::default());
    let limits_no_jobs = spec.utility_limits.is_empty();
    let keys = [
        ("reserved_awts", own.reserved_awts != usual.reserved_awts),
        ("max_expedited_awts", own.max_expedited_awts != usual.max_expedited_awts),
        ("cpu_limit", own.cpu_limit != usual.cpu_limit),
        ("io_limit", own.io_limit != usual.io_limit),
        ("timeshare_decay", own.timeshare_decay),
        ("high_mloadx_limit", own.high_mloadx_limit && limits_no_jobs),
        ("utility_awt_percent", own.utility_awt_percent.is_some()),
        ("utility_awts", own.utility_awts != usual.utility_awts && limits_no_jobs),
    ];
    report(KeyPath::new("settings"), &keys);
    for (index, workload) in spec.workloads.iter().enumerate() {
        let is_capped = workload.hard_limit.values().any(|limit| limit.is_some());
        let keys = [("expedite", workload.expedite.is_some()), ("hard_limit", is_capped)];
        report(RuleKind::Workload.path(index), &keys);
    }
    for (index, partition) in spec.partitions.iter().enumerate() {
        let is_fixed = partition.fixed.values().any(|fixed| fixed);
        report(RuleKind::Partition.path(index), &[("fixed", is_fixed)]);
    }
    findings
}

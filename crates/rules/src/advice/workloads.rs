//! Advice on the requests that workloads take, and on what then happens to them.

use ampgate_classify::{Criteria, Criterion, Statement, fold};
use bytesize::ByteSize;

use super::finding::{Check, Finding, listed, quoted};
use super::jobs::{JOB_WITH_PLAN, wants_job_with_plan};
use super::reach::{Reach, System, all_amp_work, jobs};
use crate::file::KeyPath;
use crate::ruleset::{
    ExceptionAction, Id, IdVec, RuleKind, Ruleset, Tactical, Target, Workload, WorkloadId, moves,
};

pub(super) fn hidden(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let workloads = reach.rules.workloads();
    workloads.entries().filter_map(move |(id, workload)| {
        let Workload { name, criteria, .. } = workload;
        if id == reach.rules.default_workload() || criteria.any_of.is_empty() {
            return None;
        }
        let rivals = reach.workloads.rivals(id.index(), criteria);
        let earlier = rivals.iter().map(|&rival| &workloads[WorkloadId::from_index(rival)]);
        let hides = |other| !Criteria::can_meet([criteria], reach.absent.iter().chain([other]));
        let (cause, help) = if criteria.any_of.iter().all(|table| wants_job_with_plan(table)) {
            ("it tests the plan of a utility job, which has none".into(), JOB_WITH_PLAN.into())
        } else if !Criteria::can_meet([criteria], []) {
            ("its `exclude` removes all that it matches".into(), "narrow its `exclude`".into())
        } else if let Some(wider) = earlier.clone().find(|other| hides(&other.criteria)) {
            let wider = &wider.name;
            (
                format!("`{wider}` comes earlier and takes all that it matches"),
                format!("move `{name}` above `{wider}`, or narrow `{wider}`"),
            )
        } else if !rivals.is_empty() && !reach.can_enter(id, &[], &[]) {
            let wider = earlier.filter(|other| other.criteria.can_overlap(criteria));
            let wider = quoted(wider.map(|other| &other.name));
            (
                format!("{wider} come earlier and between them take all that it matches"),
                format!("move `{name}` above them, or narrow them"),
            )
        } else {
            return None;
        };
        let message = format!("no request is ever classified to `{name}`: {cause}");
        Some(Check::HiddenWorkload.at(path(id, "match"), message, help))
    })
}

pub(super) fn held_past_goal(rules: &Ruleset) -> impl Iterator<Item = Finding> {
    rules.workloads().entries().filter_map(move |(id, workload)| {
        let (held, within) = workload.goals.iter().find_map(|goal| {
            let Target::Response { within, .. } = goal.target else { return None };
            let listed = &goal.scope.environment;
            let applies =
                |name| listed.is_empty() || listed.iter().any(|it| fold(it) == fold(name));
            let environments = rules.environments().entries().filter(|(_, it)| applies(&it.name));
            let held =
                environments.map(|(at, _)| workload.min_response.in_environment(at)).max()?;
            (held > within).then_some((held, within))
        })?;
        let [held, within] = [held, within].map(humantime::format_duration);
        let message = format!(
            "`{}` holds every answer for {held}, which is longer than its goal of {within}",
            workload.name
        );
        let help = "shorten `min_response`, or change the `goal`";
        Some(Check::HeldPastGoal.at(path(id, "min_response"), message, help))
    })
}

pub(super) fn tactical_thresholds(
    rules: &Ruleset,
    system: Option<System>,
) -> impl Iterator<Item = Finding> {
    rules.workloads().entries().filter_map(move |(id, workload)| {
        let tactical = workload.tactical.as_ref()?;
        let cpu = |key, set, default| {
            (set > default).then(|| format!("`{key}` to {}", humantime::format_duration(default)))
        };
        let io = |key, set, default| {
            (set > default).then(|| format!("`{key}` to {}", ByteSize(default).display().iec()))
        };
        let nodes = system.map(|system| system.nodes);
        let cures = [
            cpu("cpu_per_node", tactical.cpu_per_node, Tactical::CPU_PER_NODE)
                .or_else(|| cpu("cpu", tactical.cpu_sum(nodes?), Tactical::CPU_PER_NODE * nodes?)),
            io("io_per_node", tactical.io_per_node, Tactical::IO_PER_NODE).or_else(|| {
                io("io", tactical.io_sum(nodes?), Tactical::IO_PER_NODE * u64::from(nodes?))
            }),
        ];
        let cures = listed(cures.into_iter().flatten());
        let message = format!(
            "`{}` demotes later than the default: a heavy request in it keeps running ahead of all \
             other work",
            workload.name
        );
        let help = format!("lower {cures}, or give the workload a lower priority");
        let path = path(id, "demote_after");
        (!cures.is_empty()).then(|| Check::TacticalThreshold.at(path, message, help))
    })
}

pub(super) fn all_amp_tactical(
    reach: &Reach<'_>,
    system: Option<System>,
) -> impl Iterator<Item = Finding> {
    let wide = all_amp_work(system);
    let tactical = reach.rules.workloads().entries().filter(|(_, w)| w.tactical.is_some());
    tactical.filter_map(move |(id, workload)| {
        let (work, help) = if reach.can_enter(id, &[&wide], &[]) {
            ("all-AMP requests", "add `all_amp = false` to its `match`")
        } else if reach.can_enter(id, &[&jobs()], &[]) {
            ("utility jobs", "give the jobs a workload of lower priority")
        } else {
            return None;
        };
        let message = format!(
            "the tactical `{}` can take {work}, which would run ahead of all other work on every \
             AMP until they are demoted",
            workload.name
        );
        let key = if workload.criteria.any_of.is_empty() { "priority" } else { "match" };
        Some(Check::AllAmpTactical.at(path(id, key), message, help))
    })
}

pub(super) fn aborted_updates(reach: &Reach<'_>) -> Vec<Finding> {
    let exceptions = reach.rules.exceptions().iter().enumerate();
    let aborts = exceptions.filter(|(_, exception)| exception.action == ExceptionAction::Abort);
    let mut updating = None;
    let findings = aborts.filter_map(|(index, exception)| {
        let updating = updating.get_or_insert_with(|| workloads_with_updates(reach));
        let hit = exception.workloads.iter().filter(|&&workload| updating[workload]);
        let hit = quoted(hit.map(|&workload| &reach.rules.workloads()[workload].name));
        let message = format!(
            "`{}` can abort updates in {hit}, whose rollback keeps their locks and can take longer \
             than finishing",
            exception.name
        );
        let help = r#"use "abort-selects", or move the request to a lower workload with `move_to`"#;
        let path = RuleKind::Exception.path(index).join("action");
        (!hit.is_empty()).then(|| Check::AbortedUpdates.at(path, message, help))
    });
    findings.collect()
}

/// Works out for each workload whether an update can be classified or moved to it.
fn workloads_with_updates(reach: &Reach<'_>) -> IdVec<WorkloadId, bool> {
    let workloads = reach.rules.workloads();
    let updates = Criteria::all_of([Criterion::Statement(Statement::DML.to_vec())]);
    let mut moves = moves(workloads, reach.rules.exceptions());
    let mut updating = workloads.map(|_| false);
    let mut found: Vec<_> =
        workloads.ids().filter(|&w| reach.can_enter(w, &[&updates], &[])).collect();
    while let Some(workload) = found.pop() {
        updating[workload] = true;
        found.extend(moves[workload].drain(..).map(|(to, _)| to));
    }
    updating
}

fn path(workload: WorkloadId, key: &str) -> KeyPath {
    RuleKind::Workload.path(workload.index()).join(key)
}

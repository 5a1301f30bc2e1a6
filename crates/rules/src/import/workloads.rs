//! Imports the workloads, with their priorities and goals in each environment.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::Importer;
use super::catalog::Catalogs;
use super::dump::{DEFAULT_ROW, Distribution, Dump, Workload};
use super::facts::{Note, Obstacle, Subject};
use super::ledger::Failure;
use super::limits::Limits;
use super::pairs::{Pairs, number, seconds};
use super::states::{ALWAYS, renamed};
use crate::file::Word;
use crate::ruleset::{
    DEFAULT_WORKLOAD, GoalSpec, MatchSpec, Priority, Rate, RateUnit, RuleKind, Scope, Target,
    WorkloadSpec,
};

/// What a workload gets in one environment.
struct Service {
    priority: Priority,
    min_response: Duration,
    goal: Option<Target>,
}

impl Importer<'_> {
    pub(super) fn workloads(&mut self) {
        let Self { dump, spec, ids, ledger } = self;
        let mut in_order = Vec::from_iter(dump.workloads.iter());
        in_order.sort_by_key(|workload| (workload.is_default, workload.order));
        let exceptions = BTreeSet::from_iter(dump.exceptions().iter().map(|it| it.id));
        let mut skipped = Vec::new();
        for workload in in_order {
            let name = if workload.is_default { DEFAULT_WORKLOAD } else { &workload.name };
            let subject = Subject::new(RuleKind::Workload, name);
            let imported = ledger.attempt(&subject, |notes| {
                notes.extend(renamed(&subject, &workload.name));
                notes.extend(skipped.iter().cloned().map(Note::TakesOthers));
                let (mut own, priorities) = translate(workload, dump, ids, &exceptions, notes)?;
                own.name.clone_from(&subject.name);
                if !spec.partitions.is_empty() {
                    own.partition = Some(ids.partitions.needed(workload.partition)?);
                }
                Ok((own, priorities))
            });
            ids.workloads.add(workload.id, subject.clone(), imported.is_some(), ledger);
            let Some((own, priorities)) = imported else {
                skipped.push(subject);
                continue;
            };
            skipped.clear();
            for environment in &mut spec.environments {
                let other = priorities.get(&environment.name).filter(|&&it| it != own.priority);
                environment.priority.extend(other.map(|&other| (own.name.clone(), other)));
            }
            spec.workloads.push(own);
        }
    }
}

/// Returns a workload without its name and partition, and its priority in each environment.
fn translate(
    workload: &Workload,
    dump: &Dump,
    ids: &Catalogs,
    exceptions: &BTreeSet<u32>,
    notes: &mut Vec<Note>,
) -> Result<(WorkloadSpec, BTreeMap<String, Priority>), Failure> {
    dump.configuration.require("Workload")?;
    workload.other.refuse(&["PSFID", "LogMode"])?;
    check_references(workload, dump, ids, exceptions)?;
    let mut criteria = workload.def.criteria(notes)?;
    if criteria.matching.is_empty() && !criteria.exclude.is_empty() {
        criteria.matching.push(MatchSpec::default());
    }
    if criteria.matching.is_empty() && !workload.is_default {
        notes.push(Note::OnlyMovedRequests);
    }
    let limits = Limits::read(&workload.rows, &ids.states)?;
    let services = ids.environments.rows(workload.distribution.iter(), |row| {
        Ok((row.environment, service(row, &workload.method)?))
    })?;
    let default = services.default.as_ref().ok_or(Obstacle::NoDefaultPriority)?;
    let service_in = |environment| services.of(environment).unwrap_or(default);
    let priority = service_in(ALWAYS).priority;

    let mut priorities = BTreeMap::new();
    let mut goals: Vec<GoalSpec> = Vec::new();
    for environment in ids.environments.names() {
        let service = service_in(environment);
        if let Priority::Slg { tier, .. } = service.priority
            && service.priority.rank() != priority.rank()
        {
            return Err(Obstacle::inexpressible(&format!("Tier={tier}")).into());
        }
        priorities.insert(environment.to_owned(), service.priority);
        let Some(target) = service.goal else { continue };
        let index = goals.iter().position(|goal| goal.target == target).unwrap_or_else(|| {
            goals.push(target.into());
            goals.len() - 1
        });
        goals[index].scope.environment.push(environment.to_owned());
    }
    for goal in goals.iter_mut().filter(|goal| goal.scope.environment.len() == priorities.len()) {
        goal.scope = Scope::default();
    }
    let spec = WorkloadSpec {
        id: Some(workload.id),
        priority,
        min_response: services.varying(|service| service.min_response),
        matching: criteria.matching,
        exclude: criteria.exclude,
        limit: Some(limits.limit).filter(|limit| limit.values().any(|n| n.is_some())),
        over_limit: limits.over_limit,
        flex: limits.flex,
        goals,
        ..WorkloadSpec::default()
    };
    Ok((spec, priorities))
}

/// Fails if the workload's group, or one of its exceptions, is not in the dump. The steps that
/// import those look only for the workloads of each, and would miss it.
fn check_references(
    workload: &Workload,
    dump: &Dump,
    ids: &Catalogs,
    exceptions: &BTreeSet<u32>,
) -> Result<(), Obstacle> {
    if workload.group != 0 && dump.groups.iter().all(|group| group.id != workload.group) {
        return Err(Obstacle::Dangling { kind: RuleKind::Throttle, id: workload.group });
    }
    for watch in workload.exceptions.iter() {
        if watch.environment != DEFAULT_ROW {
            ids.environments.find(watch.environment)?;
        }
        if !exceptions.contains(&watch.exception) {
            return Err(Obstacle::Dangling {
                kind: RuleKind::Exception,
                id: watch.exception.into(),
            });
        }
        watch.other.refuse(&["Global"])?;
    }
    Ok(())
}

fn service(row: &Distribution, method: &str) -> Result<Service, Obstacle> {
    row.other.refuse(&[])?;
    Pairs::read("option", &row.method_info, |pairs| {
        let priority = match method.trim() {
            "TACTICAL" => {
                pairs.required("Tactical", |rest| rest.is_empty().then_some(Priority::Tactical))?
            }
            "TIMESHAR" => pairs.required("Access", |word| {
                Priority::from_word(word).ok().filter(|&level| level != Priority::Tactical)
            })?,
            // The dump counts a share in tenths of a percent.
            "SLG-TIER" => Priority::Slg {
                share: f64::from(pairs.required("Share", number::<u16>)?) / 10.0,
                tier: pairs.required("Tier", number)?,
            },
            other => return Err(Obstacle::unknown("method", other)),
        };
        let min_response = pairs.optional("MinRespTime", seconds)?.unwrap_or_default();
        let known = |text| goal(text).ok_or_else(|| Obstacle::unknown("goal", text));
        Ok(Service { priority, min_response, goal: row.goal.as_deref().map(known).transpose()? })
    })
}

fn goal(text: &str) -> Option<Target> {
    match Vec::from_iter(text.split_whitespace())[..] {
        [time, "secs", "@", percent] => {
            Some(Target::Response { within: seconds(time)?, percent: number(percent)? })
        }
        [count, "reqs/hr"] => {
            Some(Target::Throughput(Rate { count: number(count)?, unit: RateUnit::Hour }))
        }
        _ => None,
    }
}

//! The workload of each logged request under a new ruleset, and what the log leaves undecided.

use ampgate::ruleset::{Condition, Per, Rule, RuleKind, Ruleset, WorkloadId};
use ampgate_classify::{Field, Fields, FilterAction, Truth};
use ampgate_dbql::Column;
use ampgate_sim_driver::model::{Job, Request};
use foldhash::HashMap;

use super::assumptions::Assumptions;
use super::caveat::{Caveat, Obstacle};
use super::error::ReplayError;
use super::router::Router;
use super::settings::Classification;

/// Where a log's requests go under one ruleset.
#[derive(Debug)]
pub(super) struct Placement {
    /// The workload of each request.
    pub workloads: Vec<WorkloadId>,
    /// How many requests kept their logged workload because a field is unknown.
    pub kept: u64,
    /// The caveats for the rules that the log cannot fully exercise.
    pub caveats: Vec<Caveat>,
}

impl Placement {
    /// Places every request, and refuses rules whose effect on some request cannot be known.
    pub(super) fn new(
        requests: &[Request],
        rules: &Ruleset,
        how: Classification,
        assumptions: &Assumptions,
    ) -> Result<Self, ReplayError> {
        let unknown = requests.iter().fold(Fields::default(), |all, Request { job, .. }| {
            all | job.source.unknown | job.query.unknown
        });
        let depends_on_unknown = |rule: &Rule<'_>| {
            rule.criteria.is_some_and(|criteria| criteria.fields().intersects(unknown))
                || rule.per.is_some_and(|per| unknown.contains(per.field()))
        };
        let others = rules.rules().filter(|rule| rule.kind != RuleKind::Workload);
        let mut in_doubt: Vec<_> = others.filter(depends_on_unknown).collect();

        let mut router = Router::new(rules);
        let mut namesakes = HashMap::default();
        let mut placed = Self { workloads: Vec::new(), kept: 0, caveats: Vec::new() };
        let mut kept_for = Fields::default();
        let mut by_criteria = 0;
        for Request { id, job, .. } in requests {
            let logged = job.logged_workload.as_deref();
            let namesake = logged.filter(|_| how == Classification::AsLogged).and_then(|name| {
                *namesakes.entry(name).or_insert_with(|| rules.find_workload(name))
            });
            let workload = if let Some(namesake) = namesake {
                namesake
            } else {
                by_criteria += 1;
                let choice = router.choose(*id, (&job.source, &job.query), logged)?;
                if let Some(undecided) = choice.undecided {
                    placed.kept += 1;
                    kept_for.insert(undecided.field);
                }
                choice.workload
            };
            placed.workloads.push(workload);

            while let Some((index, field)) = (in_doubt.iter().enumerate())
                .find_map(|(index, rule)| Some((index, deciding_field(rule, workload, job)?)))
            {
                let Rule { kind, name, .. } = in_doubt.remove(index);
                let rule = name.text.clone();
                let mut filters = rules.filters().iter().filter(|_| kind == RuleKind::Filter);
                if !filters.any(|own| own.name == *name && own.rule.action == FilterAction::Warn) {
                    return Err(ReplayError::UndecidedRule { kind, rule, field, request: *id });
                }
                placed.caveats.push(Caveat::FilterCannotWarn(rule, field));
            }
        }
        if placed.kept > 0 {
            let total = requests.len() as u64;
            let kept =
                Caveat::KeptLoggedWorkload { requests: placed.kept, total, fields: kept_for };
            placed.caveats.insert(0, kept);
        }
        placed.caveats.extend(idle_rules(rules, assumptions));
        if how == Classification::AsLogged && by_criteria > 0 {
            placed.caveats.push(Caveat::ClassifiedByCriteria(by_criteria));
        }
        Ok(placed)
    }
}

/// Returns the unknown field that would decide whether a rule takes a job, or on which counter.
fn deciding_field(rule: &Rule<'_>, workload: WorkloadId, job: &Job) -> Option<Field> {
    let Job { source, query, .. } = job;
    let by_workload = rule.workloads.contains(&workload).into();
    match rule.criteria.map_or(by_workload, |criteria| criteria.test(source, query)) {
        Truth::No => None,
        Truth::Unknown(field) => Some(field),
        Truth::Yes => {
            let unknown = source.unknown | query.unknown;
            rule.per.map(Per::field).filter(|&field| unknown.contains(field))
        }
    }
}

/// Returns a caveat for each rule that depends on a measurement which the replay does not have.
fn idle_rules(rules: &Ruleset, assumptions: &Assumptions) -> Vec<Caveat> {
    let Assumptions { columns, run_times_fixed, .. } = *assumptions;
    let mut caveats = Vec::new();
    let no_cpu = Obstacle::MissingColumn(Column::AMPCPUTime);
    for exception in rules.exceptions() {
        let when = exception.when;
        let measures = [
            (when.cpu.is_some() || when.cpu_skew.is_some(), Column::AMPCPUTime),
            (when.cpu_skew.is_some(), Column::MaxAMPCPUTime),
            (when.io.is_some(), Column::ReqPhysIOKB),
            (when.spool.is_some(), Column::SpoolUsage),
        ];
        let tested = measures.iter().filter(|(is_tested, _)| *is_tested);
        let obstacle = match tested.clone().find(|(_, column)| !columns.contains(*column)) {
            Some(&(_, column)) => Obstacle::MissingColumn(column),
            None if when.blocked.is_some() => Obstacle::NoLocks,
            None if run_times_fixed && tested.count() > 0 => no_cpu,
            None => continue,
        };
        caveats.push(Caveat::ExceptionCannotFire(exception.name.text.clone(), obstacle));
    }
    for event in rules.events() {
        let obstacle = match event.when {
            Condition::Raised => Obstacle::NeverRaised,
            Condition::Amps { .. } | Condition::CpuPercent(_) if run_times_fixed => no_cpu,
            _ => continue,
        };
        caveats.push(Caveat::EventCannotFire(event.name.text.clone(), obstacle));
    }
    if !columns.contains(Column::SessionID) && !rules.session_limits().is_empty() {
        caveats.push(Caveat::NoSessionIds);
    }
    caveats
}

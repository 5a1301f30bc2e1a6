//! The workload of each logged request under a new ruleset, where the log may not say enough to tell.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::ruleset::{Condition, Per, ThrottleScope, WorkloadId};
use ampgate_classify::{Criteria, Field, Fields, FilterAction, Query, Source, Truth};
use ampgate_dbql::Column;
use ampgate_sim_driver::model::{Job, Request};
use foldhash::HashMap;

use super::assumptions::Assumptions;
use super::caveat::{Caveat, Obstacle};
use super::error::ReplayError;
use super::router::Router;
use super::settings::Classification;

/// Where a log's requests go.
#[derive(Debug, Default)]
pub(super) struct Placement {
    /// For each request, the place of its workload in the ruleset.
    pub workloads: Vec<WorkloadId>,
    /// How many kept their logged workload because a criterion is unknown.
    pub kept: u64,
    /// Those criteria.
    pub unknown: Fields,
    /// How many were to keep their logged workload, but the ruleset has none of that name.
    pub classified_anyway: u64,
    /// The filters that only warn and that an unknown field keeps from judging some request.
    pub mute_filters: Vec<(Arc<str>, Field)>,
}

/// A rule other than a workload that tests or counts by a field which is unknown somewhere in the log.
struct UndecidableRule<'a> {
    kind: &'static str,
    name: &'a Arc<str>,
    criteria: Option<&'a Criteria>,
    workloads: &'a [WorkloadId],
    per: Option<Per>,
    only_warns: bool,
}

impl Placement {
    /// Refuses rules whose effect on some request cannot be known.
    pub(super) fn new(
        requests: &[Request],
        rules: &Ruleset,
        how: Classification,
    ) -> Result<Self, ReplayError> {
        let unknown = requests.iter().fold(Fields::default(), |all, Request { job, .. }| {
            all | job.source.unknown | job.query.unknown
        });
        let mut doubtful = doubtful_rules(rules, unknown);
        let mut router = Router::new(rules);
        let mut namesakes: HashMap<&str, Option<WorkloadId>> = HashMap::default();
        let mut placement = Self::default();
        for Request { id, job, .. } in requests {
            let Job { source, query, logged_workload, .. } = &**job;
            let logged = logged_workload.as_deref();
            let namesake = logged.filter(|_| how == Classification::AsLogged).and_then(|name| {
                *namesakes.entry(name).or_insert_with(|| rules.find_workload(name))
            });
            let workload = match namesake {
                Some(workload) => workload,
                None => {
                    placement.classified_anyway += u64::from(how == Classification::AsLogged);
                    let choice = router.choose(*id, (source, query), logged)?;
                    if let Some(undecided) = choice.undecided {
                        placement.kept += 1;
                        placement.unknown.insert(undecided.field);
                    }
                    choice.workload
                }
            };
            placement.workloads.push(workload);

            while let Some((index, field)) = (0..)
                .zip(&doubtful)
                .find_map(|(index, rule)| Some((index, rule.undecided(workload, source, query)?)))
            {
                let UndecidableRule { kind, name, only_warns, .. } = doubtful.remove(index);
                if !only_warns {
                    let rule = name.clone();
                    return Err(ReplayError::UndecidedRule { kind, rule, field, request: *id });
                }
                placement.mute_filters.push((name.clone(), field));
            }
        }
        Ok(placement)
    }

    /// Returns the caveats for the rules that the log cannot fully exercise.
    pub(super) fn caveats(&self, rules: &Ruleset, assumptions: &Assumptions) -> Vec<Caveat> {
        let Assumptions { columns, run_times_fixed, .. } = *assumptions;
        let mut caveats = Vec::new();
        if self.kept > 0 {
            let total = self.workloads.len() as u64;
            let fields = self.unknown;
            caveats.push(Caveat::KeptLoggedWorkload { requests: self.kept, total, fields });
        }
        for (name, field) in &self.mute_filters {
            caveats.push(Caveat::FilterCannotWarn(name.clone(), *field));
        }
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
        if self.classified_anyway > 0 {
            caveats.push(Caveat::ClassifiedByCriteria(self.classified_anyway));
        }
        caveats
    }
}

fn doubtful_rules(rules: &Ruleset, unknown: Fields) -> Vec<UndecidableRule<'_>> {
    let rule = |kind, name, criteria, per| UndecidableRule {
        kind,
        name,
        criteria,
        workloads: &[],
        per,
        only_warns: false,
    };
    let throttles = rules.throttles().iter().map(|throttle| {
        let kind = if matches!(throttle.scope, ThrottleScope::Utility(_)) {
            "utility limit"
        } else {
            "throttle"
        };
        UndecidableRule {
            workloads: throttle.workloads(),
            ..rule(kind, &throttle.name.text, throttle.criteria(), throttle.per)
        }
    });
    let filters = rules.filters().iter().map(|filter| UndecidableRule {
        only_warns: filter.rule.action == FilterAction::Warn,
        ..rule("filter", &filter.name.text, Some(&filter.rule.criteria), None)
    });
    let limits = rules.session_limits().iter();
    let limits = limits
        .map(|limit| rule("session limit", &limit.name.text, Some(&limit.criteria), limit.per));
    let in_doubt = |rule: &UndecidableRule<'_>| {
        rule.criteria.is_some_and(|criteria| criteria.fields().intersects(unknown))
            || rule.per.is_some_and(|per| unknown.contains(per.field()))
    };
    throttles.chain(filters).chain(limits).filter(in_doubt).collect()
}

impl UndecidableRule<'_> {
    /// The unknown field that would decide whether, or on which counter, the rule takes a request.
    fn undecided(&self, workload: WorkloadId, source: &Source, query: &Query) -> Option<Field> {
        let takes = self
            .criteria
            .map_or(self.workloads.contains(&workload).into(), |rule| rule.test(source, query));
        match takes {
            Truth::No => None,
            Truth::Unknown(field) => Some(field),
            Truth::Yes => self
                .per
                .map(Per::field)
                .filter(|&field| (source.unknown | query.unknown).contains(field)),
        }
    }
}

//! The workload of each logged request under a ruleset, and what the log leaves undecided.

use std::sync::Arc;

use ampgate::route::{PreparedSource, Undecided, WorkloadChoice};
use ampgate::ruleset::{Per, Rule, RuleKind, Ruleset, WorkloadId};
use ampgate_classify::{Field, Fields, FilterAction, Query, Source, Truth};
use ampgate_sim_driver::model::{Job, Request, Requests};
use foldhash::HashMap;

use super::assumptions::Caveat;
use super::error::{ReplayError, Result};
use super::settings::Classification;

/// Returns the workload of each request, and how many of them kept their logged workload because a
/// field is unknown. Refuses rules whose effect on some request cannot be known.
pub(super) fn assign(
    requests: &Requests,
    rules: &Ruleset,
    how: Classification,
    caveats: &mut Vec<Caveat>,
) -> Result<(Vec<WorkloadId>, u64)> {
    let unknown = (requests.jobs())
        .fold(Fields::default(), |all, job| all | job.source.unknown | job.query.unknown);
    let depends_on_unknown = |rule: &Rule<'_>| {
        rule.criteria.is_some_and(|criteria| criteria.fields().intersects(unknown))
            || rule.per.iter().any(|per| unknown.contains(per.field()))
    };
    let others = rules.rules().filter(|rule| rule.kind != RuleKind::Workload);
    let mut in_doubt: Vec<_> = others.filter(depends_on_unknown).collect();

    let mut router = Router::new(rules);
    let mut workloads = Vec::with_capacity(requests.len());
    let mut kept = 0;
    let mut kept_for = Fields::default();
    let mut by_criteria = 0;
    let may_bypass = !unknown.is_empty() && !rules.spec().settings.bypass.is_empty();
    for Request { id, job, .. } in requests.iter() {
        if may_bypass && let Truth::Unknown(field) = rules.bypass().test_logon(&job.source) {
            return Err(ReplayError::UndecidedBypass { field, request: id });
        }
        let logged = job.logged_workload.as_deref();
        let to_keep = logged.filter(|_| how == Classification::AsLogged);
        let workload = if let Some(namesake) = to_keep.and_then(|name| rules.find_workload(name)) {
            namesake
        } else {
            by_criteria += 1;
            let choice = router.choose(id, (&job.source, &job.query), logged)?;
            if let Some(undecided) = choice.undecided {
                kept += 1;
                kept_for.insert(undecided.field);
            }
            choice.workload
        };
        workloads.push(workload);

        while let Some((index, field)) = (in_doubt.iter().enumerate())
            .find_map(|(index, rule)| Some((index, deciding_field(rule, workload, &job)?)))
        {
            let Rule { kind, name, .. } = in_doubt.remove(index);
            let rule = name.into();
            let mut filters = rules.filters().iter().filter(|_| kind == RuleKind::Filter);
            if !filters.any(|own| own.name == rule && own.rule.action == FilterAction::Warn) {
                return Err(ReplayError::UndecidedRule { kind, rule, field, request: id });
            }
            caveats.push(Caveat::FilterCannotWarn(rule, field));
        }
    }
    if kept > 0 {
        let total = requests.len() as u64;
        caveats.push(Caveat::KeptLoggedWorkload { requests: kept, total, fields: kept_for });
    }
    if how == Classification::AsLogged && by_criteria > 0 {
        caveats.push(Caveat::ClassifiedByCriteria(by_criteria));
    }
    Ok((workloads, kept))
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
            rule.per.iter().map(Per::field).find(|&field| unknown.contains(field))
        }
    }
}

/// Where a query band differs on every row, so does the source, and remembering saves nothing.
const REMEMBERED_SOURCES: usize = 1 << 16;

/// A ruleset that remembers the sources it has prepared.
pub(crate) struct Router<'a> {
    rules: &'a Ruleset,
    /// Each value keeps its source alive, so no other source can get the same address.
    prepared: HashMap<*const Source, PreparedSource>,
}

impl<'a> Router<'a> {
    pub(crate) fn new(rules: &'a Ruleset) -> Self {
        Self { rules, prepared: HashMap::default() }
    }

    pub(crate) fn prepare(&mut self, source: &Arc<Source>) -> &PreparedSource {
        if self.prepared.len() == REMEMBERED_SOURCES {
            self.prepared.clear();
        }
        let entry = self.prepared.entry(Arc::as_ptr(source));
        entry.or_insert_with(|| self.rules.prepare(source.clone()))
    }

    /// Returns the name of the request's workload, unless that depends on an unknown field.
    pub(crate) fn decide(&mut self, source: &Arc<Source>, query: &Query) -> Option<&'a Arc<str>> {
        let rules = self.rules;
        let choice = rules.route(self.prepare(source), query).workload(None);
        choice.undecided.is_none().then(|| &rules.workloads()[choice.workload].name)
    }

    /// Chooses the workload of a logged request. Where an unknown field leaves the choice open, the
    /// `logged` workload stays, and it is an error if the ruleset has none of that name.
    pub(crate) fn choose(
        &mut self,
        request: u64,
        (source, query): (&Arc<Source>, &Query),
        logged: Option<&str>,
    ) -> Result<WorkloadChoice> {
        let choice = self.rules.route(self.prepare(source), query).workload(logged);
        let Some(Undecided { candidate, field, fell_back: false }) = choice.undecided else {
            return Ok(choice);
        };
        let workload = self.rules.workloads()[candidate].name.clone();
        let logged = logged.map(Arc::from);
        Err(ReplayError::UndecidedWorkload { workload, field, request, logged })
    }
}

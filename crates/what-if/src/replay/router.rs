//! Routing the many requests of a log, which come from few sources.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate::route::{PreparedSource, Undecided, WorkloadChoice};
use ampgate_classify::{Query, Source};
use foldhash::HashMap;

use super::error::ReplayError;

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
    ) -> Result<WorkloadChoice, ReplayError> {
        let choice = self.rules.route(self.prepare(source), query).workload(logged);
        let Some(Undecided { candidate, field, fell_back: false }) = choice.undecided else {
            return Ok(choice);
        };
        let workload = self.rules.workloads()[candidate].name.clone();
        let logged = logged.map(Arc::from);
        Err(ReplayError::UndecidedWorkload { workload, field, request, logged })
    }
}

//! Filters: rules that reject a request or a logon, or only warn of it.

use crate::{Classifier, Criteria, Query, Shortlist, Source, Truth};

/// What a filter does to a request that it matches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FilterAction {
    /// The request does not run.
    Reject,
    /// The request runs, and its log row says that it would have been rejected.
    Warn,
}

/// One filter.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The requests that it applies to.
    pub criteria: Criteria,
    /// What it does to them.
    pub action: FilterAction,
    /// The states in which it is in force, by the caller's numbers; `None` is always.
    pub states: Option<Vec<usize>>,
}

impl Filter {
    /// Whether it is in force in a state.
    pub fn applies_in(&self, state: usize) -> bool {
        self.states.as_ref().is_none_or(|states| states.contains(&state))
    }
}

/// What the filters say of a request. Each is named by its place in the list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Verdict {
    /// The first filter that rejects it. If there is one, the other fields are `None`.
    pub rejected_by: Option<usize>,
    /// The first filter that warns of it.
    pub warned_by: Option<usize>,
}

/// A list of filters.
#[derive(Clone, Debug)]
pub struct Filters {
    filters: Vec<Filter>,
    classifier: Classifier,
}

impl Filters {
    /// Indexes filters.
    pub fn new(filters: Vec<Filter>) -> Self {
        let classifier = Classifier::new(filters.iter().map(|filter| filter.criteria.clone()));
        Self { filters, classifier }
    }

    /// The filters, as given.
    pub fn rules(&self) -> &[Filter] {
        &self.filters
    }

    /// Does the work that depends on the source alone. Call it once per session.
    pub fn shortlist(&self, source: &Source) -> Shortlist {
        self.classifier.shortlist(source)
    }

    /// The first filter that refuses the logon: a rejecting one, on source criteria alone.
    ///
    /// One that excludes a query band refuses no logon, since a transaction may yet set that band.
    pub fn refusing_logon(
        &self,
        shortlist: &Shortlist,
        state: usize,
        source: &Source,
    ) -> Option<usize> {
        let no_query = Query::default();
        self.classifier.matches(shortlist, source, &no_query).map(|(at, _)| at).find(|&at| {
            let filter = &self.filters[at];
            filter.action == FilterAction::Reject
                && filter.applies_in(state)
                && filter.criteria.exclude.iter().all(|c| c.field().is_fixed_at_logon())
                && filter.criteria.test_logon(source) == Truth::Yes
        })
    }

    /// What the filters in force say of a request.
    #[inline]
    pub fn verdict(
        &self,
        shortlist: &Shortlist,
        state: usize,
        source: &Source,
        query: &Query,
    ) -> Verdict {
        let mut verdict = Verdict::default();
        for (at, truth) in self.classifier.matches(shortlist, source, query) {
            let filter = &self.filters[at];
            match (truth, filter.action) {
                _ if !filter.applies_in(state) => {}
                (Truth::Unknown(_), _) => {}
                (_, FilterAction::Warn) => verdict.warned_by = verdict.warned_by.or(Some(at)),
                (_, FilterAction::Reject) => {
                    return Verdict { rejected_by: Some(at), warned_by: None };
                }
            }
        }
        verdict
    }
}

//! Filters, which reject a request or a logon, or only warn of it.

use crate::{Classifier, Criteria, Query, Shortlist, Source, Truth};

/// What a filter does to a request that it matches.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum FilterAction {
    /// The request does not run.
    #[default]
    Reject,
    /// The request runs, and its log row says that it would have been rejected.
    Warn,
}

/// A rule that rejects the requests that it matches, or warns of them.
#[derive(Clone, Debug)]
pub struct Filter {
    /// The requests that the filter applies to.
    pub criteria: Criteria,
    /// What the filter does to those requests.
    pub action: FilterAction,
    /// The indexes of the states in which the filter is in force. `None` means every state.
    pub states: Option<Vec<usize>>,
}

impl Filter {
    /// Whether the filter is in force in a state.
    pub fn applies_in(&self, state: usize) -> bool {
        self.states.as_ref().is_none_or(|states| states.contains(&state))
    }
}

/// A list of filters that can be searched quickly. A filter is named by its index in the list.
///
/// # Panics
/// A method that takes a [`Shortlist`] may panic if other filters made that shortlist.
#[derive(Clone, Debug)]
pub struct Filters {
    filters: Vec<Filter>,
    classifier: Classifier,
}

impl Filters {
    /// Builds the index over `filters`.
    pub fn new(filters: Vec<Filter>) -> Self {
        let classifier = Classifier::new(filters.iter().map(|filter| filter.criteria.clone()));
        Self { filters, classifier }
    }

    /// Returns the classifier of the filters' criteria, which makes a session's [`Shortlist`].
    pub fn classifier(&self) -> &Classifier {
        &self.classifier
    }

    /// Finds the first filter that rejects the logon, judging by the source alone.
    /// A filter that excludes a query band rejects no logon, as a transaction may yet set the band.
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

    /// Finds the filter that acts on a request in `state`: the first that rejects it, or else the
    /// first that warns of it. A filter that depends on an unknown field does not act.
    #[inline]
    pub fn acting(
        &self,
        shortlist: &Shortlist,
        state: usize,
        source: &Source,
        query: &Query,
    ) -> Option<usize> {
        let mut first_warning = None;
        for (at, truth) in self.classifier.matches(shortlist, source, query) {
            let filter = &self.filters[at];
            match filter.action {
                _ if truth != Truth::Yes || !filter.applies_in(state) => {}
                FilterAction::Warn => first_warning = first_warning.or(Some(at)),
                FilterAction::Reject => return Some(at),
            }
        }
        first_warning
    }
}

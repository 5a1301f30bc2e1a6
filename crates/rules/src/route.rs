//! What a ruleset does with one request: its workload, and the filters and limits that it meets.
//!
//! Routing counts nothing and keeps no state. The manager admits requests by these answers.
//!
//! ```
//! use ampgate_classify::{Query, Source};
//! use ampgate_rules::Ruleset;
//!
//! let rules = Ruleset::default();
//! let source = rules.prepare(Source::user("web_7").into());
//! let choice = rules.route(&source, &Query::default()).workload(None);
//! assert_eq!(&*rules.workloads()[choice.workload].name, "WD-Default");
//! ```

mod counters;
mod keys;
mod session;

use std::sync::Arc;

use ampgate_classify::{Case, Criteria, Field, Fields, Query, Shortlist, Source, Truth};

use crate::ruleset::{FilterId, Id, MeterId, Ruleset, StateId, ThrottleId, WorkloadId};
pub use counters::{Counted, Counter};
pub(crate) use session::SessionCriteria;

/// A source, with the rules that its requests can match. Use it only with the ruleset that made it.
#[derive(Debug, Clone)]
pub struct PreparedSource {
    source: Arc<Source>,
    case: Case,
    bypasses: bool,
    workloads: Shortlist,
    throttles: Shortlist,
    filters: Shortlist,
    meters: Shortlist,
    /// Requests that surely have no value in these fields all meet the same throttles.
    /// It is `None` if other fields matter too.
    throttles_vary_by: Option<Fields>,
    /// The workload that the criteria choose for every request, if the source alone decides it.
    fixed_workload: Option<WorkloadId>,
}

/// One request under one ruleset. Each method works out its answer when it is called.
#[derive(Debug, Clone, Copy)]
pub struct Route<'a> {
    rules: &'a Ruleset,
    prepared: &'a PreparedSource,
    query: &'a Query,
}

/// The workload that takes a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct WorkloadChoice {
    /// The workload in which the request runs.
    pub workload: WorkloadId,
    /// Why the criteria alone could not choose the workload, if they could not.
    pub undecided: Option<Undecided>,
}

/// An unknown field that keeps the criteria from choosing a workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Undecided {
    /// The first workload that is not ruled out.
    pub candidate: WorkloadId,
    /// The unknown field that the candidate tests.
    pub field: Field,
    /// Whether the fallback workload took the request. Otherwise the first workload that surely
    /// matches took it, or else `WD-Default`.
    pub fell_back: bool,
}

impl Ruleset {
    /// Does the part of routing that depends on the source alone. Call this once for each source.
    #[inline]
    pub fn prepare(&self, source: Arc<Source>) -> PreparedSource {
        let mut prepared = PreparedSource {
            case: self.dialect().case(),
            bypasses: self.bypass.test_logon(&source) == Truth::Yes,
            workloads: self.workload_classifier.shortlist(&source),
            throttles: self.throttle_classifier.shortlist(&source),
            filters: self.filter_classifier.classifier().shortlist(&source),
            meters: self.meter_classifier.shortlist(&source),
            throttles_vary_by: None,
            fixed_workload: None,
            source,
        };
        prepared.throttles_vary_by = prepared.find_what_throttles_vary_by(self);
        if self.workload_classifier.ignores_query(&prepared.workloads) {
            let choice = self.route(&prepared, &Query::default()).workload(None);
            prepared.fixed_workload = choice.undecided.is_none().then_some(choice.workload);
        }
        prepared
    }

    /// Routes a request from a source that this ruleset has [prepared](Self::prepare).
    #[inline]
    pub fn route<'a>(&'a self, source: &'a PreparedSource, query: &'a Query) -> Route<'a> {
        Route { rules: self, prepared: source, query }
    }

    /// Chooses the first workload that `candidates` gives, or else `WD-Default`.
    #[inline]
    fn choose(
        &self,
        mut candidates: impl Iterator<Item = (WorkloadId, Truth)>,
        fallback: Option<&str>,
    ) -> WorkloadChoice {
        let default = self.default_workload();
        let (candidate, truth) = candidates.next().unwrap_or((default, Truth::Yes));
        let Truth::Unknown(field) = truth else {
            return WorkloadChoice { workload: candidate, undecided: None };
        };
        let named = fallback.and_then(|name| self.find_workload(name));
        let sure = || candidates.find(|&(_, truth)| truth == Truth::Yes).map(|(id, _)| id);
        let undecided = Some(Undecided { candidate, field, fell_back: named.is_some() });
        WorkloadChoice { workload: named.or_else(sure).unwrap_or(default), undecided }
    }
}

impl PreparedSource {
    /// Returns the source.
    pub fn source(&self) -> &Arc<Source> {
        &self.source
    }

    /// Whether the source skips filters, session limits, meters, and the throttles of the system
    /// and of partitions.
    pub fn bypasses(&self) -> bool {
        self.bypasses
    }

    /// Tests whether a rule with these criteria applies to this source's logon.
    pub fn test_logon(&self, criteria: &Criteria) -> Truth {
        if self.bypasses { Truth::No } else { criteria.test_logon(&self.source) }
    }

    /// Returns the first filter that refuses this source's logon in a state.
    pub fn refusing_filter(&self, rules: &Ruleset, state: StateId) -> Option<FilterId> {
        if self.bypasses || rules.filters().is_empty() {
            return None;
        }
        let filters = &rules.filter_classifier;
        filters.refusing_logon(&self.filters, state.index(), &self.source).map(FilterId::from_index)
    }
}

impl<'a> Route<'a> {
    /// Chooses the workload. If an unknown field leaves the choice open, the workload named
    /// `fallback` takes the request, provided that the ruleset has one of that name.
    #[inline(always)]
    pub fn workload(self, fallback: Option<&str>) -> WorkloadChoice {
        if self.query.is_parser_only() {
            return self.parser_workload(fallback);
        }
        match self.prepared.fixed_workload {
            Some(workload) => WorkloadChoice { workload, undecided: None },
            None => self.workload_by_query(fallback),
        }
    }

    #[inline(never)]
    fn workload_by_query(self, fallback: Option<&str>) -> WorkloadChoice {
        self.rules.choose(self.workloads(), fallback)
    }

    /// Lists the workloads that match the request or may do so, in evaluation order.
    #[inline]
    fn workloads(self) -> impl Iterator<Item = (WorkloadId, Truth)> + 'a {
        let PreparedSource { workloads, source, .. } = self.prepared;
        let matches = self.rules.workload_classifier.matches(workloads, source, self.query);
        matches.map(|(index, truth)| (Id::from_index(index), truth))
    }

    /// Lists the filters that match the request or may do so, in whatever state they are in force.
    #[inline]
    pub fn filters(self) -> impl Iterator<Item = (FilterId, Truth)> + 'a {
        let PreparedSource { filters, source, bypasses, .. } = self.prepared;
        let matches =
            self.rules.filter_classifier.classifier().matches(filters, source, self.query);
        matches.take_while(move |_| !bypasses).map(|(index, truth)| (Id::from_index(index), truth))
    }

    /// Returns the filter that acts on the request in a state: the first that rejects it, or else
    /// the first that warns of it.
    #[inline(always)]
    pub fn acting_filter(self, state: StateId) -> Option<FilterId> {
        let meets_none = self.rules.filters().is_empty() || self.prepared.bypasses;
        if meets_none { None } else { self.test_filters(state) }
    }

    #[inline(never)]
    fn test_filters(self, state: StateId) -> Option<FilterId> {
        let PreparedSource { filters, source, .. } = self.prepared;
        let classifier = &self.rules.filter_classifier;
        classifier.acting(filters, state.index(), source, self.query).map(FilterId::from_index)
    }

    /// Lists the meters that match the request or may do so.
    #[inline]
    pub fn meters(self) -> impl Iterator<Item = (MeterId, Truth)> + 'a {
        let PreparedSource { meters, source, bypasses, .. } = self.prepared;
        let matches = self.rules.meter_classifier.matches(meters, source, self.query);
        matches.take_while(move |_| !bypasses).map(|(index, truth)| (Id::from_index(index), truth))
    }

    /// Lists the system throttles and utility limits that match the request or may do so. The
    /// others go by workload: see [`Workload::throttles`](crate::ruleset::Workload::throttles).
    #[inline]
    pub fn throttles_by_criteria(self) -> impl Iterator<Item = (ThrottleId, Truth)> + 'a {
        let PreparedSource { throttles, source, bypasses, .. } = self.prepared;
        let can_be_bypassed = |id| self.rules.throttles()[id].can_be_bypassed();
        let matches = self.rules.throttle_classifier.matches(throttles, source, self.query);
        let matches = matches.map(|(index, truth)| (ThrottleId::from_index(index), truth));
        matches.filter(move |&(id, _)| !(*bypasses && can_be_bypassed(id)))
    }
}

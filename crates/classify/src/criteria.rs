//! A rule's whole condition: what it matches, less what it excludes.

use crate::request::Request;
use crate::{Criterion, Field, Fields, Query, Source, Truth, fold};

/// Which requests a rule applies to.
#[derive(Clone, Debug, PartialEq)]
pub struct Criteria {
    /// The match tables. One of them must hold, and it holds if all its criteria do.
    pub any_of: Vec<Vec<Criterion>>,
    /// Any one of these removes the request.
    pub exclude: Vec<Criterion>,
}

/// Why criteria do not, or may not, take a request.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss<'a> {
    /// The first failed criterion of each match table. Empty if there is no table.
    Failed(Vec<&'a Criterion>),
    /// This exclusion holds.
    Excluded(&'a Criterion),
    /// It depends on this unknown field.
    Unknown(Field),
}

impl Criteria {
    /// Takes every request.
    pub fn everything() -> Self {
        Self::all_of([])
    }

    /// Takes no request.
    pub fn nothing() -> Self {
        Self { any_of: Vec::new(), exclude: Vec::new() }
    }

    /// Takes the requests for which all these hold.
    pub fn all_of(table: impl IntoIterator<Item = Criterion>) -> Self {
        Self::nothing().or(table)
    }

    /// Also takes the requests for which all these hold.
    #[must_use]
    pub fn or(mut self, table: impl IntoIterator<Item = Criterion>) -> Self {
        self.any_of.push(table.into_iter().collect());
        self
    }

    /// Leaves out the requests for which this holds.
    #[must_use]
    pub fn excluding(mut self, criterion: Criterion) -> Self {
        self.exclude.push(criterion);
        self
    }

    /// The fields that it tests.
    pub fn fields(&self) -> Fields {
        self.any_of.iter().flatten().chain(&self.exclude).map(Criterion::field).collect()
    }

    /// Whether it takes the request. For many rules, a [`Classifier`](crate::Classifier) is faster.
    pub fn test(&self, source: &Source, query: &Query) -> Truth {
        let request = Request { source, query };
        Truth::any(self.any_of.iter().map(|table| test_table(table, &self.exclude, request)))
    }

    /// Whether it takes a session on source criteria alone. A match table with any other criterion
    /// takes none, nor does anything if there is such an exclusion.
    pub fn test_logon(&self, source: &Source) -> Truth {
        let source_only = |table: &[Criterion]| table.iter().all(|c| c.field().is_source());
        let request = Request { source, query: &Query::default() };
        let tables = self.any_of.iter().filter(|table| source_only(table));
        Truth::from(source_only(&self.exclude))
            .and(|| Truth::any(tables.map(|table| test_table(table, &self.exclude, request))))
    }

    /// Why it does not take the request; `None` if it does.
    pub fn miss(&self, source: &Source, query: &Query) -> Option<Miss<'_>> {
        let request = Request { source, query };
        match self.test(source, query) {
            Truth::Yes => None,
            Truth::Unknown(field) => Some(Miss::Unknown(field)),
            Truth::No => {
                let first_with = |truth, criteria| first_that_is(truth, criteria, request);
                let failed: Option<Vec<_>> =
                    self.any_of.iter().map(|table| first_with(Truth::No, table)).collect();
                let excluded = || first_with(Truth::Yes, &self.exclude).map(Miss::Excluded);
                failed.map(Miss::Failed).or_else(excluded)
            }
        }
    }

    /// The objects by which the request matches, for a throttle that counts per object. The names
    /// are [folded](fold), sorted and distinct. A database pattern gives the database.
    pub fn matched_objects(&self, source: &Source, query: &Query) -> Vec<String> {
        let request = Request { source, query };
        let mut objects: Vec<String> = self
            .any_of
            .iter()
            .filter(|table| test_table(table, &self.exclude, request) == Truth::Yes)
            .flatten()
            .flat_map(|criterion| match criterion {
                Criterion::Targets(patterns) => patterns.as_slice(),
                _ => &[],
            })
            .flat_map(|pattern| query.targets.iter().filter_map(|used| pattern.matched(used)))
            .map(|name| fold(name).into_owned())
            .collect();
        objects.sort_unstable();
        objects.dedup();
        objects
    }
}

fn first_that_is<'c>(
    truth: Truth,
    criteria: &'c [Criterion],
    request: Request<'_>,
) -> Option<&'c Criterion> {
    criteria.iter().find(|criterion| criterion.test(request) == truth)
}

/// Whether all of `table` and none of `exclude` hold.
#[inline]
pub(crate) fn test_table(
    table: &[Criterion],
    exclude: &[Criterion],
    request: Request<'_>,
) -> Truth {
    Truth::all(table.iter().map(|criterion| criterion.test(request)))
        .and(|| !Truth::any(exclude.iter().map(|criterion| criterion.test(request))))
}

//! A rule's whole condition: what it matches, less what it excludes.

use crate::request::Request;
use crate::{Criterion, Field, Fields, Query, Source, Truth, fold};

/// Which requests a rule applies to.
#[derive(Clone, Debug, PartialEq)]
pub struct Criteria {
    /// The match tables. At least one must be true, and a table is true if all its criteria are.
    pub any_of: Vec<Vec<Criterion>>,
    /// The exclusions. A request does not match if any one of them is true.
    pub exclude: Vec<Criterion>,
}

/// Why a request does not match, or may not match.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss<'a> {
    /// No match table is true. The list has the first false criterion of each table.
    Failed(Vec<&'a Criterion>),
    /// This exclusion is true.
    Excluded(&'a Criterion),
    /// The answer depends on this unknown field.
    Unknown(Field),
}

impl Criteria {
    /// Returns criteria that match every request.
    pub fn everything() -> Self {
        Self::all_of([])
    }

    /// Returns criteria that match no request.
    pub fn nothing() -> Self {
        Self { any_of: Vec::new(), exclude: Vec::new() }
    }

    /// Returns criteria that match the requests for which all of `table` is true.
    pub fn all_of(table: impl IntoIterator<Item = Criterion>) -> Self {
        Self::nothing().or(table)
    }

    /// Also matches the requests for which all of `table` is true.
    #[must_use]
    pub fn or(mut self, table: impl IntoIterator<Item = Criterion>) -> Self {
        self.any_of.push(table.into_iter().collect());
        self
    }

    /// Leaves out the requests for which `criterion` is true.
    #[must_use]
    pub fn excluding(mut self, criterion: Criterion) -> Self {
        self.exclude.push(criterion);
        self
    }

    /// Returns the fields that these criteria test.
    pub fn fields(&self) -> Fields {
        self.any_of.iter().flatten().chain(&self.exclude).map(Criterion::field).collect()
    }

    /// Tests one request. For many rules, a [`Classifier`](crate::Classifier) is faster.
    pub fn test(&self, source: &Source, query: &Query) -> Truth {
        let request = Request { source, query };
        Truth::any(self.any_of.iter().map(|table| test_table(table, &self.exclude, request)))
    }

    /// Tests a session by its source alone. A match table that also tests the query matches no
    /// session, and no session matches if an exclusion tests the query.
    pub fn test_logon(&self, source: &Source) -> Truth {
        let source_only = |table: &[Criterion]| table.iter().all(|c| c.field().is_source());
        let request = Request { source, query: &Query::default() };
        let tables = self.any_of.iter().filter(|table| source_only(table));
        Truth::from(source_only(&self.exclude))
            .and(|| Truth::any(tables.map(|table| test_table(table, &self.exclude, request))))
    }

    /// Says why the request does not match, or returns `None` if it does match.
    pub fn miss(&self, source: &Source, query: &Query) -> Option<Miss<'_>> {
        let request = Request { source, query };
        match self.test(source, query) {
            Truth::Yes => None,
            Truth::Unknown(field) => Some(Miss::Unknown(field)),
            Truth::No => {
                let is_false = |criterion: &&Criterion| criterion.test(request) == Truth::No;
                let is_true = |criterion: &&Criterion| criterion.test(request) == Truth::Yes;
                match self.any_of.iter().map(|table| table.iter().find(is_false)).collect() {
                    Some(failed) => Some(Miss::Failed(failed)),
                    None => self.exclude.iter().find(is_true).map(Miss::Excluded),
                }
            }
        }
    }

    /// Returns the objects by which the request matches, for a throttle that counts per object. The
    /// names are [folded](fold), sorted and distinct. A database pattern gives the database's name.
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

/// Whether all of `table` and none of `exclude` are true.
#[inline]
pub(crate) fn test_table(
    table: &[Criterion],
    exclude: &[Criterion],
    request: Request<'_>,
) -> Truth {
    Truth::all(table.iter().map(|criterion| criterion.test(request)))
        .and(|| !Truth::any(exclude.iter().map(|criterion| criterion.test(request))))
}

//! Proves, without any request, that one rule hides another or that no request matches both.
//!
//! Both are one question: can some criteria all be true while others are all false? The search
//! answers "no" only with a proof, so a rule is never wrongly called unreachable.

mod order;

use std::cell::Cell;

pub use order::RuleOrder;

use crate::criteria::excludes_jobs;
use crate::pattern::same_name;
use crate::{
    BandPattern, Criteria, Criterion, Field, IpPattern, Join, Pattern, TargetPattern, Utility,
    UtilityKind, Variant,
};

/// The search gives up after this many comparisons, which bounds its time and depth.
const EFFORT: usize = 1_000_000;

const VARIANTS: u64 = Variant::ALL.len() as u64;
/// The requests that are no utility job: those of TPump, the last family, and those of no utility.
const PLAIN_SQL: Proposition<'_> =
    Proposition::In(Values::Range(Field::Utility, Utility::TPump as u64 * VARIANTS, u64::MAX));

/// A set of values of one field.
#[derive(Clone, Copy)]
enum Values<'c> {
    Name(Field, &'c Pattern),
    AccountName(&'c Pattern),
    Band(&'c str, &'c Pattern),
    Ip(&'c IpPattern),
    Target(&'c TargetPattern),
    Join(Join),
    /// An inclusive range of numbers, flags or kinds.
    Range(Field, u64, u64),
}

impl Values<'_> {
    /// Numbers the variants family by family, so that a whole family is one range.
    fn utility(kind: UtilityKind) -> Self {
        let first = kind.family as u64 * VARIANTS;
        let (from, to) = kind.variant.map_or((0, VARIANTS - 1), |it| (it as u64, it as u64));
        Self::Range(Field::Utility, first + from, first + to)
    }

    /// Whether a request in `other` must be in `self`.
    fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::Name(f, a), Self::Name(g, b)) => f == g && a.covers(b),
            (Self::Band(f, a), Self::Band(g, b)) => same_name(f, g) && a.covers(b),
            (Self::AccountName(a), Self::AccountName(b)) => a.covers(b),
            (Self::Ip(a), Self::Ip(b)) => a.covers(b),
            (Self::Target(a), Self::Target(b)) => a.covers(b),
            (Self::Join(a), Self::Join(b)) => a.includes(b),
            (Self::Range(f, a0, a1), Self::Range(g, b0, b1)) => f == g && a0 <= b0 && b1 <= a1,
            _ => false,
        }
    }

    /// Whether no request is in both. A request can have any number of targets and joins.
    fn excludes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Name(f, a), Self::Name(g, b)) => f == g && !a.overlaps(b),
            (Self::Band(f, a), Self::Band(g, b)) => same_name(f, g) && !a.overlaps(b),
            (Self::AccountName(a), Self::AccountName(b)) => !a.overlaps(b),
            (Self::Ip(a), Self::Ip(b)) => !a.overlaps(b),
            (Self::Range(f, a0, a1), Self::Range(g, b0, b1)) => f == g && (a1 < b0 || b1 < a0),
            _ => false,
        }
    }
}

#[derive(Clone)]
enum Proposition<'c> {
    In(Values<'c>),
    NotIn(Values<'c>),
    All(Vec<Proposition<'c>>),
    Any(Vec<Proposition<'c>>),
}

impl<'c> Proposition<'c> {
    /// Says that a request matches each of `all`, and then that it does not match each of `none`.
    fn from_each(
        all: impl IntoIterator<Item = &'c Criteria>,
        none: impl IntoIterator<Item = &'c Criteria>,
    ) -> impl Iterator<Item = Self> {
        let none = none.into_iter().map(|criteria| Self::from_criteria(criteria).negated());
        all.into_iter().map(Self::from_criteria).chain(none)
    }

    fn from_criteria(criteria: &'c Criteria) -> Self {
        let table = |table: &'c Vec<_>| {
            let no_job = excludes_jobs(table, &criteria.exclude).then_some(PLAIN_SQL);
            Self::All(table.iter().map(Self::from_criterion).chain(no_job).collect())
        };
        let excluded = Self::Any(criteria.exclude.iter().map(Self::from_criterion).collect());
        Self::All(vec![Self::Any(criteria.any_of.iter().map(table).collect()), excluded.negated()])
    }

    fn from_criterion(criterion: &'c Criterion) -> Self {
        let values = Self::from_values(criterion);
        if criterion.field().is_of_plan() { Self::All(vec![PLAIN_SQL, values]) } else { values }
    }

    fn from_values(criterion: &'c Criterion) -> Self {
        fn any<'c>(values: impl Iterator<Item = Values<'c>>) -> Proposition<'c> {
            Proposition::Any(values.map(Proposition::In).collect())
        }
        let field = criterion.field();
        let exactly = |value: u64| Values::Range(field, value, value);
        let band = |b: &'c BandPattern| any(b.values.iter().map(|v| Values::Band(&b.name, v)));
        match criterion {
            _ if criterion.is_always_true() => Self::All(Vec::new()),
            Criterion::AccountName(patterns) => any(patterns.iter().map(Values::AccountName)),
            Criterion::Ip(patterns) => any(patterns.iter().map(Values::Ip)),
            Criterion::QueryBand(names) => Self::All(names.iter().map(band).collect()),
            Criterion::Targets(patterns) => any(patterns.iter().map(Values::Target)),
            Criterion::Join(kinds) => any(kinds.iter().copied().map(Values::Join)),
            Criterion::Statement(kinds) => any(kinds.iter().map(|&kind| exactly(kind as u64))),
            Criterion::Utility(kinds) => any(kinds.iter().copied().map(Values::utility)),
            Criterion::AllAmp(flag) | Criterion::FullScan(flag) => {
                let set = Self::In(exactly(1));
                if *flag { set } else { set.negated() }
            }
            _ => match criterion.ordinals() {
                Some(bounds) if bounds.is_empty() => Self::Any(Vec::new()),
                Some(bounds) => Self::In(Values::Range(field, *bounds.start(), *bounds.end())),
                None => {
                    any(criterion.names().into_iter().flatten().map(|p| Values::Name(field, p)))
                }
            },
        }
    }

    fn negated(self) -> Self {
        match self {
            // The values below and above are written as ranges, to compare with other ranges.
            Self::In(Values::Range(field, first, last)) => {
                let below = first.checked_sub(1).map(|end| Values::Range(field, 0, end));
                let above = last.checked_add(1).map(|start| Values::Range(field, start, u64::MAX));
                Self::Any(below.into_iter().chain(above).map(Self::In).collect())
            }
            Self::In(values) => Self::NotIn(values),
            Self::NotIn(values) => Self::In(values),
            Self::All(terms) => Self::Any(terms.into_iter().map(Self::negated).collect()),
            Self::Any(terms) => Self::All(terms.into_iter().map(Self::negated).collect()),
        }
    }
}

/// One case of the search: what is assumed so far, and the choices still to make.
#[derive(Clone)]
struct Case<'s, 'c> {
    inside: Vec<Values<'c>>,
    outside: Vec<Values<'c>>,
    choices: Vec<&'s [Proposition<'c>]>,
    effort_left: &'s Cell<usize>,
}

impl<'s, 'c> Case<'s, 'c> {
    /// Counts comparisons, and returns false once the effort has run out.
    fn spend(&self, comparisons: usize) -> bool {
        self.effort_left.update(|left| left.saturating_sub(comparisons + 1));
        self.effort_left.get() > 0
    }

    fn surely_in(&self, values: Values<'c>) -> bool {
        self.spend(self.inside.len()) && self.inside.iter().any(|&known| values.covers(known))
    }

    fn surely_not_in(&self, values: Values<'c>) -> bool {
        self.spend(self.inside.len() + self.outside.len())
            && (self.inside.iter().any(|known| known.excludes(values))
                || self.outside.iter().any(|known| known.covers(values)))
    }

    /// Whether the term contradicts what is assumed, without trying any choice.
    fn refutes(&self, term: &Proposition<'c>) -> bool {
        match term {
            Proposition::In(values) => self.surely_not_in(*values),
            Proposition::NotIn(values) => self.surely_in(*values),
            Proposition::All(terms) => terms.iter().any(|term| self.refutes(term)),
            Proposition::Any(terms) => terms.iter().all(|term| self.refutes(term)),
        }
    }

    fn implies(&self, term: &Proposition<'c>) -> bool {
        match term {
            Proposition::In(values) => self.surely_in(*values),
            Proposition::NotIn(values) => self.surely_not_in(*values),
            Proposition::All(terms) => terms.iter().all(|term| self.implies(term)),
            Proposition::Any(terms) => terms.iter().any(|term| self.implies(term)),
        }
    }

    /// Adds a term to the assumptions, and returns false if it contradicts them.
    fn assume(&mut self, term: &'s Proposition<'c>) -> bool {
        match term {
            Proposition::All(terms) => return terms.iter().all(|term| self.assume(term)),
            Proposition::Any(terms) if terms.len() == 1 => return self.assume(&terms[0]),
            Proposition::Any(terms) => self.choices.push(terms),
            _ if self.refutes(term) => return false,
            Proposition::In(values) => self.inside.push(*values),
            Proposition::NotIn(values) => self.outside.push(*values),
        }
        true
    }

    /// Tries a forced choice first, because that meets a contradiction soonest.
    fn may_be_possible(mut self) -> bool {
        let mut choices = std::mem::take(&mut self.choices);
        choices.retain(|choice| !choice.iter().any(|term| self.implies(term)));
        if choices.is_empty() || !self.spend(choices.len() + self.outside.len()) {
            return true;
        }
        let is_forced = |choice: &&[_]| choice.iter().filter(|c| !self.refutes(c)).nth(1).is_none();
        let choice = choices.remove(choices.iter().position(is_forced).unwrap_or(0));
        self.choices = choices;
        choice.iter().filter(|term| !self.refutes(term)).any(|term| {
            let mut case = self.clone();
            case.assume(term) && case.may_be_possible()
        })
    }
}

/// Returns false only if it is proven that the terms contradict each other.
fn may_all_hold<'s, 'c: 's>(terms: impl IntoIterator<Item = &'s Proposition<'c>>) -> bool {
    let effort_left = &Cell::new(EFFORT);
    let mut case = Case { inside: vec![], outside: vec![], choices: vec![], effort_left };
    terms.into_iter().all(|term| case.assume(term)) && case.may_be_possible()
}

impl Criteria {
    /// Returns false only if it is proven that no request matches all of `all` and none of `none`.
    pub fn can_meet<'c>(
        all: impl IntoIterator<Item = &'c Self>,
        none: impl IntoIterator<Item = &'c Self>,
    ) -> bool {
        may_all_hold(&Vec::from_iter(Proposition::from_each(all, none)))
    }

    /// Returns true only if these criteria match every request that `other` matches.
    pub fn hides(&self, other: &Self) -> bool {
        !Self::can_meet([other], [self])
    }

    /// Returns false only if no request matches both.
    pub fn can_overlap(&self, other: &Self) -> bool {
        Self::can_meet([self, other], [])
    }
}

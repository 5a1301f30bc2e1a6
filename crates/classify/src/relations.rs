//! What can be proved about criteria without a request: that one rule hides another, or that two
//! never meet.
//!
//! Both reduce to one question: can some criteria all hold while certain match tables all fail?
//! The search answers "no" only with a proof, so a rule is never wrongly called unreachable.

use crate::pattern::same_name;
use crate::{BandPattern, Criteria, Criterion, Field, IpPattern, Join, Pattern, TargetPattern};

/// Cases tried before a question is given up, which bounds time and depth.
const EFFORT: u32 = 2_000;

/// A set of values of one field.
#[derive(Clone, Copy)]
enum Values<'c> {
    Name(Field, &'c Pattern),
    Band(&'c str, &'c Pattern),
    Ip(&'c IpPattern),
    Target(&'c TargetPattern),
    Join(Join),
    /// Numbers, flags and kinds, from the first through the second.
    Span(Field, u64, u64),
}

impl Values<'_> {
    /// Whether a request in `other` must be in `self`.
    fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::Name(f, a), Self::Name(g, b)) => f == g && a.covers(b),
            (Self::Band(f, a), Self::Band(g, b)) => same_name(f, g) && a.covers(b),
            (Self::Ip(a), Self::Ip(b)) => a.covers(b),
            (Self::Target(a), Self::Target(b)) => a.covers(b),
            (Self::Join(a), Self::Join(b)) => a.includes(b),
            (Self::Span(f, a0, a1), Self::Span(g, b0, b1)) => f == g && a0 <= b0 && b1 <= a1,
            _ => false,
        }
    }

    /// Whether no request is in both. A request can have any number of targets and joins.
    fn excludes(self, other: Self) -> bool {
        match (self, other) {
            (Self::Name(f, a), Self::Name(g, b)) => f == g && !a.overlaps(b),
            (Self::Band(f, a), Self::Band(g, b)) => same_name(f, g) && !a.overlaps(b),
            (Self::Ip(a), Self::Ip(b)) => !a.overlaps(b),
            (Self::Span(f, a0, a1), Self::Span(g, b0, b1)) => f == g && (a1 < b0 || b1 < a0),
            _ => false,
        }
    }
}

/// A claim about a request.
#[derive(Clone)]
enum Claim<'c> {
    In(Values<'c>),
    NotIn(Values<'c>),
    All(Vec<Claim<'c>>),
    Any(Vec<Claim<'c>>),
}

impl<'c> Claim<'c> {
    fn of(criteria: &'c Criteria) -> Self {
        let table = |table: &'c Vec<_>| Self::All(table.iter().map(Self::of_criterion).collect());
        let excluded = Self::Any(criteria.exclude.iter().map(Self::of_criterion).collect());
        Self::All(vec![Self::Any(criteria.any_of.iter().map(table).collect()), excluded.negated()])
    }

    fn of_criterion(criterion: &'c Criterion) -> Self {
        fn any<'c>(values: impl Iterator<Item = Values<'c>>) -> Claim<'c> {
            Claim::Any(values.map(Claim::In).collect())
        }
        let field = criterion.field();
        let exactly = |value: u64| Values::Span(field, value, value);
        let band = |b: &'c BandPattern| any(b.values.iter().map(|v| Values::Band(&b.name, v)));
        match criterion {
            _ if criterion.always_holds() => Self::All(Vec::new()),
            Criterion::Ip(patterns) => any(patterns.iter().map(Values::Ip)),
            Criterion::QueryBand(names) => Self::All(names.iter().map(band).collect()),
            Criterion::Targets(patterns) => any(patterns.iter().map(Values::Target)),
            Criterion::Join(kinds) => any(kinds.iter().copied().map(Values::Join)),
            Criterion::Statement(kinds) => any(kinds.iter().map(|&kind| exactly(kind as u64))),
            Criterion::Utility(kinds) => any(kinds.iter().map(|&kind| exactly(kind as u64))),
            Criterion::AllAmp(flag) | Criterion::FullScan(flag) => {
                let set = Self::In(exactly(1));
                if *flag { set } else { set.negated() }
            }
            _ => match criterion.ordinals() {
                Some(bounds) if bounds.is_empty() => Self::Any(Vec::new()),
                Some(bounds) => Self::In(Values::Span(field, *bounds.start(), *bounds.end())),
                None => {
                    any(criterion.names().into_iter().flatten().map(|p| Values::Name(field, p)))
                }
            },
        }
    }

    fn negated(self) -> Self {
        match self {
            // As spans, the two sides can be compared with other spans.
            Self::In(Values::Span(field, first, last)) => {
                let below = first.checked_sub(1).map(|end| Values::Span(field, 0, end));
                let above = last.checked_add(1).map(|start| Values::Span(field, start, u64::MAX));
                Self::Any(below.into_iter().chain(above).map(Self::In).collect())
            }
            Self::In(values) => Self::NotIn(values),
            Self::NotIn(values) => Self::In(values),
            Self::All(claims) => Self::Any(claims.into_iter().map(Self::negated).collect()),
            Self::Any(claims) => Self::All(claims.into_iter().map(Self::negated).collect()),
        }
    }
}

/// One case of the search: what is assumed so far, and the choices still to make.
#[derive(Clone, Default)]
struct Case<'s, 'c> {
    inside: Vec<Values<'c>>,
    outside: Vec<Values<'c>>,
    choices: Vec<&'s [Claim<'c>]>,
}

impl<'s, 'c> Case<'s, 'c> {
    /// Whether the claim contradicts what is assumed, without trying any choice.
    fn refutes(&self, claim: &Claim<'c>) -> bool {
        match claim {
            Claim::In(new) => {
                self.inside.iter().any(|old| old.excludes(*new))
                    || self.outside.iter().any(|old| old.covers(*new))
            }
            Claim::NotIn(new) => self.inside.iter().any(|old| new.covers(*old)),
            Claim::All(claims) => claims.iter().any(|claim| self.refutes(claim)),
            Claim::Any(claims) => claims.iter().all(|claim| self.refutes(claim)),
        }
    }

    /// False on a contradiction.
    fn assume(&mut self, claim: &'s Claim<'c>) -> bool {
        match claim {
            Claim::All(claims) => return claims.iter().all(|claim| self.assume(claim)),
            Claim::Any(claims) if claims.len() == 1 => return self.assume(&claims[0]),
            _ if self.refutes(claim) => return false,
            Claim::In(values) => self.inside.push(*values),
            Claim::NotIn(values) => self.outside.push(*values),
            Claim::Any(claims) => self.choices.push(claims),
        }
        true
    }

    /// Takes the narrowest choice first, which meets a contradiction soonest.
    fn may_be_possible(mut self, effort: &mut u32) -> bool {
        let open = |choice: &[Claim<'c>]| choice.iter().filter(|c| !self.refutes(c)).count();
        let narrowest = (0..self.choices.len()).min_by_key(|&at| open(self.choices[at]));
        let Some(narrowest) = narrowest else { return true };
        self.choices.swap_remove(narrowest).iter().any(|claim| {
            let Some(left) = effort.checked_sub(1) else { return true };
            *effort = left;
            let mut case = self.clone();
            case.assume(claim) && case.may_be_possible(effort)
        })
    }
}

fn may_be_possible(claims: &[Claim<'_>]) -> bool {
    let mut case = Case::default();
    claims.iter().all(|claim| case.assume(claim)) && case.may_be_possible(&mut { EFFORT })
}

impl Criteria {
    /// Whether some request may match all of `all` and none of `none`. `false` is proven; `true`
    /// means that no proof of the opposite was found.
    pub fn can_meet<'c>(
        all: impl IntoIterator<Item = &'c Self>,
        none: impl IntoIterator<Item = &'c Self>,
    ) -> bool {
        let mut claims: Vec<_> = all.into_iter().map(Claim::of).collect();
        let required = claims.len();
        for criteria in none {
            // Most rules never meet, and leaving those out keeps the search small.
            claims.insert(required, Claim::of(criteria));
            let meets = may_be_possible(&claims[..=required]);
            let claim = claims.remove(required);
            claims.extend(meets.then(|| claim.negated()));
        }
        may_be_possible(&claims)
    }

    /// True only if this takes every request that `other` does.
    pub fn hides(&self, other: &Self) -> bool {
        !Self::can_meet([other], [self])
    }

    /// False only if no request matches both.
    pub fn can_overlap(&self, other: &Self) -> bool {
        Self::can_meet([self, other], [])
    }
}

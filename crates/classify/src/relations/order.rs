//! Proofs about rules in evaluation order, which leave out the rules that cannot matter.
//!
//! Most rules have an *escape*: some names such that a request with none of them does not match.
//! The search can assume that freely unless it must also assume a name that one of them covers. So
//! each rule is filed under the text of its escape, and is found by the names in the question.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Proposition, Values, may_all_hold};
use crate::Criteria;

/// Many rules' criteria, of which the first that a request matches takes it.
///
/// Use it in place of [`Criteria::can_meet`] to ask about each rule of a long list. A question then
/// costs nothing for the rules that name other users, accounts, addresses, bands or objects.
pub struct RuleOrder<'c> {
    /// For each rule, that a request does not match it.
    missed: Vec<Proposition<'c>>,
    /// For each rule whose escape is on one field, one of its values.
    fields: Vec<Option<Values<'c>>>,
    /// The rules that have no escape, in order.
    inescapable: Vec<usize>,
    /// The escapes' values under their literals, with their rules in order.
    by_literal: HashMap<Vec<u8>, Filed<'c>>,
    literal_lengths: BTreeSet<usize>,
    /// The same values under their prefixes, once a question has needed them.
    by_prefix: OnceCell<BTreeMap<Vec<u8>, Filed<'c>>>,
}

/// Values, each with its rule.
type Filed<'c> = Vec<(usize, Values<'c>)>;

impl Values<'_> {
    /// Returns text that has the [`literal`](Self::literal) of all values that cover these.
    fn text(self) -> String {
        match self {
            Self::Name(_, name) | Self::AccountName(name) | Self::Band(_, name) => name.folded(),
            Self::Target(target) => target.name.folded(),
            Self::Ip(addresses) => addresses.text(),
            Self::Join(_) | Self::Range(..) => String::new(),
        }
    }

    /// Returns the longest part of the text that has no wildcard.
    fn literal(self) -> Vec<u8> {
        self.text().split(['*', '?']).max_by_key(|part| part.len()).unwrap_or_default().into()
    }

    /// Returns the text before the first wildcard.
    fn prefix(self) -> Vec<u8> {
        self.text().split(['*', '?']).next().unwrap_or_default().into()
    }

    /// Whether both are patterns for the same name, of which a request has only one.
    fn is_on_same_name(self, other: Self) -> bool {
        match (self, other) {
            (Self::Name(f, _), Self::Name(g, _)) => f == g,
            (Self::Band(f, _), Self::Band(g, _)) => f == g,
            (Self::AccountName(_), Self::AccountName(_)) => true,
            _ => false,
        }
    }
}

impl<'c> Proposition<'c> {
    /// Calls `visit` for each set of values that the request is said to be in or not to be in.
    fn for_each_leaf(&self, visit: &mut impl FnMut(&Self)) {
        match self {
            Self::All(terms) | Self::Any(terms) => {
                terms.iter().for_each(|term| term.for_each_leaf(visit));
            }
            Self::In(Values::Range(..)) => {}
            leaf => visit(leaf),
        }
    }

    /// Returns the cheapest values such that the proposition holds of a request in none of them.
    fn escape(&self, cost: &impl Fn(Values<'c>) -> usize) -> Option<Vec<Values<'c>>> {
        match self {
            Self::In(_) => None,
            Self::NotIn(values) => Some(vec![*values]),
            Self::All(terms) => terms.iter().try_fold(Vec::new(), |mut all, term| {
                all.extend(term.escape(cost)?);
                Some(all)
            }),
            Self::Any(terms) => {
                let escapes = terms.iter().filter_map(|term| term.escape(cost));
                let total = |escape: &Vec<_>| escape.iter().copied().map(cost).sum::<usize>();
                escapes.reduce(|a, b| std::cmp::min_by_key(a, b, total))
            }
        }
    }
}

/// Returns one of the values, if all are on the same name.
fn on_one_name<'c>(values: &[Values<'c>]) -> Option<Values<'c>> {
    values.first().copied().filter(|first| values.iter().all(|it| it.is_on_same_name(*first)))
}

impl<'c> RuleOrder<'c> {
    /// Indexes the rules, which are numbered from 0.
    pub fn new(rules: impl IntoIterator<Item = &'c Criteria>) -> Self {
        let missed = Vec::from_iter(Proposition::from_each([], rules));
        let mut uses = HashMap::<_, usize>::new();
        for rule in &missed {
            rule.for_each_leaf(&mut |leaf| {
                if let Proposition::NotIn(values) = leaf {
                    *uses.entry(values.literal()).or_default() += 1;
                }
            });
        }
        // A literal that many rules use would lead to them all, and an empty one is in any text.
        let cost = |values: Values<'c>| match values.literal() {
            literal if literal.is_empty() => uses.len() + missed.len(),
            literal => uses[&literal] - 1,
        };
        let (mut fields, mut inescapable) = (Vec::new(), Vec::new());
        let mut by_literal = HashMap::<_, Vec<_>>::new();
        for (rule, escape) in missed.iter().map(|it| it.escape(&cost)).enumerate() {
            fields.push(escape.as_deref().and_then(on_one_name));
            inescapable.extend(escape.is_none().then_some(rule));
            for values in escape.into_iter().flatten() {
                by_literal.entry(values.literal()).or_default().push((rule, values));
            }
        }
        let literal_lengths = by_literal.keys().map(Vec::len).collect();
        Self {
            missed,
            fields,
            inescapable,
            by_literal,
            literal_lengths,
            by_prefix: OnceCell::new(),
        }
    }

    /// Returns false only if it is proven that no request gets past the first `count` rules,
    /// matches all of `all` and matches none of `none`.
    pub fn can_pass<'q>(
        &'q self,
        count: usize,
        all: impl IntoIterator<Item = &'q Criteria>,
        none: impl IntoIterator<Item = &'q Criteria>,
    ) -> bool {
        let asked = Vec::from_iter(Proposition::from_each(all, none));
        // Many questions are settled without the rules, and far sooner.
        may_all_hold(&asked) && {
            let rules = self.bearing_on(&asked, count);
            rules.is_empty()
                || may_all_hold(asked.iter().chain(rules.iter().map(|&rule| &self.missed[rule])))
        }
    }

    /// Lists in order those of the first `count` rules that can help to take all the requests of
    /// `criteria`. If those do not take them all, it cannot be proven that the first `count` do.
    pub fn rivals(&self, count: usize, criteria: &Criteria) -> Vec<usize> {
        self.bearing_on(&[Proposition::from_criteria(criteria)], count)
    }

    /// Lists in order the rules that may take a request of `criteria`. No other rule can.
    pub fn overlapping(&self, criteria: &Criteria) -> Vec<usize> {
        let missed = Proposition::from_criteria(criteria).negated();
        let names = missed.escape(&|values| values.prefix().is_empty().into()).unwrap_or_default();
        let Some(field) = on_one_name(&names) else { return Vec::from_iter(0..self.missed.len()) };
        let is_elsewhere =
            |own: &Option<Values<'_>>| !own.is_some_and(|it| it.is_on_same_name(field));
        let mut found = Vec::from_iter(self.fields.iter().map(is_elsewhere));
        let by_prefix = self.by_prefix.get_or_init(|| {
            let mut by_prefix = BTreeMap::<_, Vec<_>>::new();
            for &(rule, values) in self.by_literal.values().flatten() {
                by_prefix.entry(values.prefix()).or_default().push((rule, values));
            }
            by_prefix
        });
        for name in names {
            // Two patterns can match one name only if the prefix of one begins the other's.
            let own = name.prefix();
            let shorter = (0..own.len()).filter_map(|length| by_prefix.get(&own[..length]));
            let longer = by_prefix.range(own.clone()..).take_while(|it| it.0.starts_with(&own));
            for &(rule, values) in shorter.chain(longer.map(|it| it.1)).flatten() {
                found[rule] = found[rule] || !values.excludes(name);
            }
        }
        (0..found.len()).filter(|&rule| found[rule]).collect()
    }

    /// Lists in order those of the first `count` rules whose escape the question may bar.
    fn bearing_on<'q>(&'q self, asked: &[Proposition<'q>], count: usize) -> Vec<usize> {
        let mut found =
            self.inescapable[..self.inescapable.partition_point(|&it| it < count)].to_vec();
        let mut barred = BTreeSet::new();
        // A request can also miss a rule by its exclusions, which brings in more names.
        let mut unread =
            Vec::from_iter(asked.iter().chain(found.iter().map(|&it| &self.missed[it])));
        while let Some(term) = unread.pop() {
            term.for_each_leaf(&mut |leaf| {
                let &Proposition::In(name) = leaf else { return };
                self.look_up(name, count, |rule, values| {
                    if values.covers(name) && barred.insert(rule) {
                        unread.push(&self.missed[rule]);
                    }
                });
            });
        }
        found.extend(barred);
        found.sort();
        found
    }

    /// Calls `visit` for all values in the first `count` rules' escapes that can cover `name`.
    fn look_up(&self, name: Values<'_>, count: usize, mut visit: impl FnMut(usize, Values<'c>)) {
        let text = name.text().into_bytes();
        for &length in self.literal_lengths.range(..=text.len()) {
            let last = if length == 0 { 0 } else { text.len() - length };
            for filed in (0..=last).filter_map(|at| self.by_literal.get(&text[at..at + length])) {
                for &(rule, values) in filed.iter().take_while(|(rule, _)| *rule < count) {
                    visit(rule, values);
                }
            }
        }
    }
}

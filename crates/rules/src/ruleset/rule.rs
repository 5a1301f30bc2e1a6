//! One view of the compiled rules of every kind.

use std::collections::BTreeMap;

use ampgate_classify::{Criteria, Criterion};

use super::{
    Id, Limit, Meter, Per, RuleKind, RuleSpec, Ruleset, SessionLimit, Throttle, WorkloadId,
};
use crate::file::KeyPath;

/// What the rules of every kind have in common in a [`Ruleset`].
#[derive(Debug, Clone)]
pub struct Rule<'a> {
    /// The rule's kind.
    pub kind: RuleKind,
    /// The rule's name.
    pub name: &'a str,
    /// The keys that lead to the rule in the spec.
    pub path: KeyPath,
    /// The requests or sessions that the rule applies to, if it chooses them by criteria.
    pub criteria: Option<&'a Criteria>,
    /// The workloads that the rule applies to, if it chooses requests by workload.
    pub workloads: &'a [WorkloadId],
    /// The rule keeps a separate counter for each combination of these properties.
    pub per: &'a [Per],
    /// The rule's limit, if it has one. A meter's is its rate.
    pub limit: Option<&'a Limit>,
    /// The throttle that enforces the limit on requests, if there is one.
    pub throttle: Option<&'a Throttle>,
}

impl Ruleset {
    /// Lists the query band names that some rule tests or counts by. A name may come many times.
    pub fn band_names(&self) -> impl Iterator<Item = &str> {
        let all = self.rules().filter_map(|rule| rule.criteria).chain([&self.bypass]);
        let criteria = all.flat_map(|it| it.any_of.iter().flatten().chain(&it.exclude));
        let tested = criteria.flat_map(|criterion| match criterion {
            Criterion::QueryBand(patterns) => &patterns[..],
            _ => &[],
        });
        let per = self.rules().flat_map(|rule| rule.per).chain(self.settings().flow());
        tested.map(|pattern| &*pattern.name).chain(per.filter_map(|per| match per {
            Per::QueryBand(name) => Some(&**name),
            _ => None,
        }))
    }

    /// Iterates over the rules of the spec, kind by kind. Built-in rules are left out.
    pub fn rules(&self) -> impl Iterator<Item = Rule<'_>> {
        let throttles: BTreeMap<_, _> = self.throttles.iter().map(|it| (&it.path, it)).collect();
        self.spec.rules().map(move |RuleSpec { kind, index, name, .. }| {
            let path = kind.path(index);
            let throttle = throttles.get(&path).copied();
            let rule = Rule {
                kind,
                name: name.trim(),
                path,
                criteria: throttle.and_then(Throttle::criteria),
                workloads: throttle.map_or(&[], Throttle::workloads),
                per: throttle.map_or(&[], |throttle| &throttle.per),
                limit: throttle.map(|throttle| &throttle.limit),
                throttle,
            };
            match kind {
                RuleKind::Workload => {
                    let criteria = Some(&self.workloads[Id::from_index(index)].criteria);
                    Rule { criteria, workloads: &[], ..rule }
                }
                RuleKind::SessionLimit => {
                    let SessionLimit { criteria, per, limit, .. } =
                        &self.session_limits[Id::from_index(index)];
                    Rule { criteria: Some(criteria), per, limit: Some(limit), ..rule }
                }
                RuleKind::Filter => {
                    let filter = &self.filters[Id::from_index(index)].rule;
                    Rule { criteria: Some(&filter.criteria), ..rule }
                }
                RuleKind::Meter => {
                    let Meter { criteria, limit, .. } = &self.meters[Id::from_index(index)];
                    Rule { criteria: Some(criteria), limit: Some(limit), ..rule }
                }
                RuleKind::Exception => {
                    Rule { workloads: &self.exceptions[index].workloads, ..rule }
                }
                RuleKind::Throttle | RuleKind::UtilityLimit | RuleKind::Partition => rule,
                RuleKind::Event | RuleKind::Health | RuleKind::Environment | RuleKind::State => {
                    rule
                }
            }
        })
    }
}

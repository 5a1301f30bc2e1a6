//! Finds and words the rules that cannot be judged, because a plan may print aliases.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_classify::{Field, Query, Source};
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::Command;
use ampgate_what_if::classification::{ClassificationTrace, Reason};
use itertools::Itertools;

use crate::terminal;

/// A sentence lists at most this many names.
const MOST_LISTED: usize = 10;

/// Returns a sentence for each rule whose answer for this request rests on a doubtful name.
pub(crate) fn doubts(rules: &Ruleset, source: &Arc<Source>, query: &Query) -> Vec<String> {
    if query.doubtful_targets.is_empty() {
        return Vec::new();
    }
    let doubted = DoubtedQuery::new(query);
    doubted.rules(rules, source).map(|rule| doubted.sentence(rule)).collect()
}

/// Warns of each rule that cannot be judged for some plan of the scenario.
pub(super) fn warn(scenario: &Scenario) {
    let activated = scenario.actions.iter().filter_map(|action| match &action.command {
        Command::Activate(rules) => Some(rules),
        _ => None,
    });
    let rulesets: Vec<_> =
        activated.chain([&scenario.rules]).unique_by(|it| Arc::as_ptr(it)).collect();
    let of_streams = scenario.streams.iter().flat_map(|stream| &stream.jobs);
    let jobs = scenario.requests.jobs().chain(of_streams.cloned());
    let jobs = jobs.filter(|job| !job.query.doubtful_targets.is_empty());

    let mut warned = HashSet::new();
    let distinct = jobs.unique_by(Arc::as_ptr);
    for (_, alike) in &distinct.chunk_by(|job| Arc::as_ptr(&job.query)) {
        let alike: Vec<_> = alike.collect();
        let doubted = DoubtedQuery::new(&alike[0].query);
        for (job, rules) in alike.iter().cartesian_product(&rulesets) {
            for rule in doubted.rules(rules, &job.source).filter(|&rule| warned.insert(rule)) {
                terminal::warn(terminal::name(&doubted.sentence(rule)));
            }
        }
    }
}

struct DoubtedQuery(Query);

impl DoubtedQuery {
    fn new(query: &Query) -> Self {
        Self(query.without_doubtful_names())
    }

    fn rules<'r>(
        &self,
        rules: &'r Ruleset,
        source: &Arc<Source>,
    ) -> impl Iterator<Item = &'r str> + use<'r> {
        // The number of AWTs matters only to a limit that has no criteria.
        let trace = ClassificationTrace::new(rules, 0, source, &self.0);
        let is_undecided = trace.reason == Reason::Undecided(Field::Targets);
        let others = trace.undecided.into_iter().filter(|&(_, field)| field == Field::Targets);
        is_undecided.then_some(&*trace.workload.name).into_iter().chain(others.map(|it| it.0))
    }

    fn sentence(&self, rule: &str) -> String {
        let names: BTreeSet<_> = self.0.doubtful_targets.iter().map(|it| &it.name).collect();
        let more = if names.len() > MOST_LISTED { " and more" } else { "" };
        format!(
            "{rule} cannot be judged. A plan may print an alias for a table, and no SQL above the \
             plan confirms {}{more}. The rule applies only if it matches the names as printed.",
            names.iter().take(MOST_LISTED).join(", ")
        )
    }
}

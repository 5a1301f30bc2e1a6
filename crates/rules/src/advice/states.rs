//! Advice on states, and on the conditions that select them.

use std::collections::BTreeSet;

use super::reach::Reach;
use super::{Check, Finding, quoted};
use crate::Ruleset;
use crate::file::TimeSpan;
use crate::ruleset::{Condition, HealthId};

pub(super) fn flapping(rules: &Ruleset) -> impl Iterator<Item = Finding> {
    let interval = rules.settings().event_interval;
    let brief = rules.health().iter().filter(move |health| health.min_duration <= interval);
    brief.filter_map(move |health| {
        let mut events = health.events.iter().map(|&event| &rules.events()[event]);
        let measured =
            events.find(|e| !matches!(e.when, Condition::Period(_) | Condition::Raised))?;
        let message = format!(
            "`{}` can flap: it ends at the first sample at which `{}` is false, and the work let \
             in then brings it back",
            health.name, measured.name
        );
        let help =
            format!("keep it for several samples: `min_duration = \"{}\"`", TimeSpan(interval * 5));
        Some(Check::FlappingHealth.at(&health.name.span, message, help))
    })
}

pub(super) fn looser_when_busy(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let rules = reach.rules;
    // Each state that ill health selects, with the one that it replaces.
    let mut changes = BTreeSet::new();
    let health = reach.health();
    for environment in reach.environments() {
        let calm = rules.select_state(environment, HealthId::NORMAL);
        changes.extend(health.iter().map(|&h| (rules.select_state(environment, h), calm)));
    }
    let throttles = rules.throttles().iter().map(|rule| (&rule.name, &rule.limit));
    let limits =
        throttles.chain(rules.session_limits().iter().map(|rule| (&rule.name, &rule.limit)));
    limits.filter_map(move |(name, limit)| {
        changes.iter().find_map(|&(busy, calm)| {
            let (before, after) = (limit.in_state(calm)?, limit.in_state(busy));
            after.is_none_or(|after| after > before).then(|| {
                let (busy, calm) = (&rules.states()[busy].name, &rules.states()[calm].name);
                let after = after.map_or("unlimited".to_owned(), |after| after.to_string());
                let message = format!(
                    "the limit of `{name}` rises from {before} in `{calm}` to {after} in `{busy}`, \
                     so it admits more just when the system is in trouble"
                );
                let help = format!("give `{busy}` a limit of at most {before}");
                Check::LooserWhenBusy.at(&limit.span, message, help)
            })
        })
    })
}

pub(super) fn unused(reach: &Reach<'_>) -> impl Iterator<Item = Finding> {
    let (rules, environments, health) = (reach.rules, reach.environments(), reach.health());
    let written = rules.states().entries().skip(1);
    written.filter(|(index, _)| !reach.states().contains(index)).map(move |(_, state)| {
        let pairs = environments.iter().flat_map(|&e| health.iter().map(move |&h| (e, h)));
        let own = pairs.filter(|&(environment, health)| state.matches(environment, health));
        let winners: BTreeSet<_> = own.map(|(e, h)| rules.select_state(e, h)).collect();
        let winners = quoted(winners.into_iter().map(|winner| &rules.states()[winner].name));
        let (cause, help) = if winners.is_empty() {
            (
                "the events of its environments or health conditions always bring in a later one"
                    .to_owned(),
                "give each environment and health condition an event of its own".to_owned(),
            )
        } else {
            (
                format!("the last state that matches wins, and that is always {winners}"),
                format!("move `{}` below {winners}", state.name),
            )
        };
        let message = format!(
            "nothing selects `{}`, so its limits and filters never apply: {cause}",
            state.name
        );
        Check::UnusedState.at(&state.name.span, message, help)
    })
}

//! Searches on part of the work, and tests the answer on the rest.

use std::time::Duration;

use ampgate::ConfigError;

use super::Verdict;
use super::score::Scorecard;
use super::search::SearchResult;
use super::trials::{Hours, Trial, Trials};
use crate::summary::Tally;
use crate::sweep::Subject;
use crate::words::{counted, duration};

/// How often a search is repeated with the seeds on which its answer failed.
const ROUNDS: usize = 3;
/// Fresh seeds for each that the search starts with.
const FRESH_PER_SEARCHED: usize = 2;

/// A search's answer with its test.
pub(super) struct TestedAnswer {
    pub found: SearchResult,
    pub verdict: Verdict,
    /// A phrase that follows "meets every goal".
    pub evidence: String,
    /// The trials whose figures are reported.
    pub shown: Vec<Trial>,
    pub held_out: Option<Trial>,
}

/// Seeds on which an answer fails join the search, and the next answer meets new ones.
pub(super) fn on_seeds(
    trials: &mut Trials,
    subject: &Subject,
    seeds: usize,
) -> Result<TestedAnswer, ConfigError> {
    let mut unseen = (0..).map(|index| Trial { seed: subject.seed(index), hours: Hours::All });
    let mut searched: Vec<_> = unseen.by_ref().take(seeds).collect();
    let mut round = 1;
    loop {
        let mut found = trials.search(&searched)?;
        let fresh: Vec<_> = unseen.by_ref().take(FRESH_PER_SEARCHED * seeds).collect();
        let cards = trials.cards(&found.point, &fresh)?;
        let failed = fresh.iter().zip(&cards).filter(|(_, card)| !card.score.passes());
        let failed: Vec<_> = failed.map(|(&trial, _)| trial).collect();
        if found.score.passes() && !failed.is_empty() && round < ROUNDS {
            searched.extend(failed);
            round += 1;
            continue;
        }

        let (seen, unseen) = (counted(searched.len() as u64, "seed"), fresh.len());
        let (verdict, evidence) = match (found.score.passes(), failed.len()) {
            (true, 0) if found.point == trials.start() => {
                (Verdict::AlreadyMet, format!("on each of {} seeds", searched.len() + unseen))
            }
            (true, 0) => {
                (Verdict::Confirmed, format!("on the {seen} searched, and on {unseen} fresh ones"))
            }
            (true, failed) => (
                Verdict::Unconfirmed,
                format!("on the {seen} searched, but fails on {failed} of {unseen} fresh ones"),
            ),
            (false, _) => {
                // A change that was nearer only by chance is no advice.
                let distance =
                    |cards: &[Scorecard]| cards.iter().map(|card| card.score.missed).sum::<f64>();
                if distance(&trials.cards(&trials.start(), &fresh)?) <= distance(&cards) {
                    found.point = trials.start();
                }
                (Verdict::NotFound, format!("on the {seen} searched"))
            }
        };
        return Ok(TestedAnswer { found, verdict, evidence, shown: fresh, held_out: None });
    }
}

/// Searches half of the blocks and tests on the rest. If that fails, all are searched, with no test left.
pub(super) fn on_hours(
    trials: &mut Trials,
    seed: u64,
    block: Duration,
) -> Result<TestedAnswer, ConfigError> {
    let [all, searched, held_out] =
        [Hours::All, Hours::Searched, Hours::HeldOut].map(|hours| Trial { seed, hours });
    let start = trials.cards(&trials.start(), &[all, held_out])?;
    let [judged, testable] = [&start[0], &start[1]].map(|card| with_goals(&card.tallies));
    let tested = |found, verdict, evidence, held_out| TestedAnswer {
        found,
        verdict,
        evidence,
        shown: vec![all],
        held_out,
    };

    if !testable.is_empty() && !start[0].score.passes() {
        let found = trials.search(&[searched])?;
        if found.score.passes()
            && trials.cards(&found.point, &[held_out, all])?.iter().all(|card| card.score.passes())
        {
            let mut evidence = format!(
                "in the half of the run that was searched, and in the half that was held out (in blocks of {})",
                duration(block)
            );
            let untested: Vec<_> =
                judged.into_iter().filter(|name| !testable.contains(name)).collect();
            if !untested.is_empty() {
                evidence += &format!(". No request of {} could be held out", untested.join(" or "));
            }
            return Ok(tested(found, Verdict::Confirmed, evidence, Some(held_out)));
        }
    }
    let found = trials.search(&[all])?;
    let (verdict, doubt) = match found.score.passes() {
        false => (Verdict::NotFound, ""),
        true if found.point == trials.start() => (Verdict::AlreadyMet, ""),
        true if testable.is_empty() => {
            (Verdict::Unconfirmed, ", but the work comes too close together to hold any of it out")
        }
        true => (
            Verdict::Unconfirmed,
            ", but a search of half of it was not enough, so nothing was left to test on",
        ),
    };
    Ok(tested(found, verdict, format!("over the whole run{doubt}"), None))
}

/// The workloads that have both a goal and a request.
fn with_goals(tallies: &[Tally]) -> Vec<&str> {
    tallies
        .iter()
        .filter(|tally| tally.goal.is_some() && tally.requests > 0)
        .map(|tally| &*tally.name)
        .collect()
}

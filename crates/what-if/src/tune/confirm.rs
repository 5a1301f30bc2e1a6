//! Searches on part of the work, and tests the answer on the rest.

use std::time::Duration;

use itertools::Itertools;
use serde::Serialize;

use super::measure::Hours;
use super::score::{Score, goals};
use super::search::{Ending, SearchResult};
use super::trials::{Best, Cards, Trial, Trials};
use super::wanted::Wanted;
use crate::fidelity::Fidelity;
use crate::summary::Tally;
use crate::sweep::{Result, SweepError};

/// The most times that a search is made, each time with the seeds on which the last one failed.
const ROUNDS: usize = 3;
/// How many fresh seeds test an answer for each seed that the search starts with.
const FRESH_PER_SEARCHED: usize = 2;

/// How a search ended. The worse verdict is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The starting ruleset meets the goals.
    AlreadyMet,
    /// The answer meets the goals, also on seeds or hours that the search did not see.
    Confirmed,
    /// The answer meets the goals on the searched work, but failed its test or could not be tested.
    Unconfirmed,
    /// The answer meets the goals that were tested, but some workload with a goal had no request.
    NoRequests,
    /// No ruleset that was tried is sure to meet the goals, but the answer is not sure to miss any.
    TooClose,
    /// No ruleset that was tried meets the goals.
    NotFound,
}

/// The work on which an answer was searched and tested.
#[derive(Debug, Clone, PartialEq, Eq)]
#[expect(missing_docs, reason = "each variant's comment says what its fields are")]
pub enum Evidence {
    /// The answer was found on `searched` seeds, and did not pass on `failed` of the fresh ones.
    Seeds { searched: usize, failed: usize },
    /// Half of the run, in blocks of time, was searched. The answer passed on the other half, and
    /// on the whole. The `untested` workloads have a goal that this half cannot test. Unless it
    /// `had_misses` under the starting ruleset, it shows only that the answer does no harm.
    HeldOutHours { block: Duration, untested: Vec<String>, had_misses: bool },
    /// The whole run was searched, because half of it gave no new ruleset that passed the test.
    WholeRun,
    /// The whole run was searched, because half of it cannot test a goal that needs mending.
    NothingToHoldOut,
    /// The search was interrupted, and its best ruleset so far was not tested.
    Interrupted,
}

impl Evidence {
    /// Returns how sure it is that an answer which passed the search meets the tested goals.
    pub fn verdict(&self, is_changed: bool) -> Verdict {
        match self {
            Self::Seeds { failed: 1.., .. } | Self::Interrupted => Verdict::Unconfirmed,
            _ if !is_changed => Verdict::AlreadyMet,
            Self::Seeds { .. } | Self::HeldOutHours { .. } => Verdict::Confirmed,
            Self::WholeRun | Self::NothingToHoldOut => Verdict::Unconfirmed,
        }
    }
}

/// A search's answer, the evidence for it, and the trials whose figures are reported.
type TestedAnswer = (SearchResult, Evidence, Vec<Trial>);

/// A search's answer, with the figures that are reported for it.
pub(super) struct Answer {
    pub found: SearchResult,
    pub evidence: Evidence,
    pub seeds: Vec<u64>,
    /// The tallies on each of the seeds, under the starting ruleset and under the answer.
    pub before: Vec<Vec<Tally>>,
    pub after: Vec<Vec<Tally>>,
    /// The answer's tallies in the held-out hours, if those confirmed it.
    pub held_out: Option<Vec<Tally>>,
    /// Only a log has these three: see [`Tuning`](super::Tuning).
    pub logged: Vec<Tally>,
    pub fidelity: Option<Fidelity>,
    pub left_alone: Vec<String>,
}

impl Answer {
    /// Reports the best ruleset of a search that was cancelled. That takes another simulation only
    /// if the ruleset was merely sketched.
    pub(super) fn so_far(trials: &mut Trials) -> Result<Self> {
        let Best { point, trials: shown, .. } = trials.best.take().ok_or(SweepError::Cancelled)?;
        (trials.wanted, trials.monitor) = (Wanted::default(), &|| {});
        let score = Score::worst(&trials.scores(&point, &shown)?);
        let found = SearchResult { point, score, ending: Ending::Interrupted };
        let anchor = trials.subject.anchor();
        let fidelity = anchor.and_then(|anchor| anchor.fidelity().ok().cloned());
        Ok(Self { fidelity, ..Self::simulated((found, Evidence::Interrupted, shown), trials)? })
    }

    /// Reports the figures that the search itself saw.
    pub(super) fn simulated(
        (found, evidence, shown): TestedAnswer,
        trials: &mut Trials,
    ) -> Result<Self> {
        let is_tested = matches!(evidence, Evidence::HeldOutHours { .. });
        let held_out = is_tested.then(|| trials.card(&found.point, Hours::HeldOut)).transpose()?;
        let tallies = |cards: Cards| cards.iter().map(|card| card.run.tallies.clone()).collect();
        Ok(Self {
            seeds: shown.iter().map(|trial| trial.seed).collect(),
            before: tallies(trials.cards(&trials.space.start(), &shown)?),
            after: tallies(trials.cards(&found.point, &shown)?),
            held_out: held_out.map(|card| card.run.tallies.clone()),
            found,
            evidence,
            logged: Vec::new(),
            fidelity: None,
            left_alone: Vec::new(),
        })
    }
}

/// Tests each answer on fresh seeds. Those on which it fails join the next round's search.
pub(super) fn on_seeds(trials: &mut Trials) -> Result<TestedAnswer> {
    let start = trials.space.start();
    let seeds = trials.search.seeds.max(1);
    let mut unseen = trials.subject.seeds().map(|seed| Trial { seed, hours: Hours::All });
    let mut searched: Vec<_> = unseen.by_ref().take(seeds).collect();
    let mut round = 1;
    loop {
        let mut found = trials.best(&searched)?;
        let fresh: Vec<_> = unseen.by_ref().take(FRESH_PER_SEARCHED * seeds).collect();
        let scores = trials.scores(&found.point, &fresh)?;
        let failed = fresh.iter().zip(&scores).filter(|(_, score)| !score.passes());
        let failed: Vec<_> = failed.map(|(&trial, _)| trial).collect();
        if found.score.passes() && !failed.is_empty() && round < ROUNDS {
            searched.extend(failed);
            round += 1;
            continue;
        }
        // A change that came nearer to the goals only by chance is not worth reporting.
        let missed = |scores: &[Score]| scores.iter().map(|score| score.missed).sum::<f64>();
        if !found.score.passes() && missed(&trials.scores(&start, &fresh)?) <= missed(&scores) {
            found.point = start;
        }
        let evidence = Evidence::Seeds { searched: searched.len(), failed: failed.len() };
        return Ok((found, evidence, fresh));
    }
}

/// Searches half of the blocks and tests on the rest. If that fails, all of them are searched.
pub(super) fn on_hours(trials: &mut Trials, block: Duration) -> Result<TestedAnswer> {
    let seed = trials.subject.scenario.seed;
    let [all, searched, held_out] =
        [Hours::All, Hours::Searched, Hours::HeldOut].map(|hours| Trial { seed, hours });
    let at_start = trials.cards(&trials.space.start(), &[all, held_out])?;
    let pairs = goals(&at_start[0].run.tallies).zip(goals(&at_start[1].run.tallies));
    let (testable, untested): (Vec<_>, Vec<_>) =
        pairs.filter(|(whole, _)| whole.1.is_tested()).partition(|(_, half)| half.1.is_tested());
    let can_test = !testable.is_empty() && untested.iter().all(|(whole, _)| whole.1.ratio <= 1.0);
    let had_misses = testable.iter().any(|(_, half)| half.1.ratio > 1.0);
    let untested = untested.iter().map(|(whole, _)| whole.0.name.clone()).dedup().collect();

    if can_test && !trials.scores(&trials.space.start(), &[all])?[0].passes() {
        let found = trials.best(&[searched])?;
        let tests = trials.scores(&found.point, &[held_out, all])?;
        if found.score.passes() && tests.iter().all(Score::passes) {
            let evidence = Evidence::HeldOutHours { block, untested, had_misses };
            return Ok((found, evidence, vec![all]));
        }
    }
    let reason = if can_test { Evidence::WholeRun } else { Evidence::NothingToHoldOut };
    Ok((trials.best(&[all])?, reason, vec![all]))
}

//! Simulates candidates, each at most once for a seed, and scores them against the starting ruleset.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use ampgate::ConfigError;
use ampgate_dbql::Record;

use rayon::prelude::*;

use super::Search;
use super::hours::Blocks;
use super::score::{Baseline, Completions, Score, Scorecard};
use super::search::{SearchResult, search};
use super::space::{Point, Space};
use crate::summary::{Tally, WorkloadTallies};
use crate::sweep::Subject;

/// The requests of one run that are scored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trial {
    pub seed: u64,
    pub hours: Hours,
}

/// Half of the hours, or all. The whole log is simulated either way, so each hour meets the queue that the last left.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Hours {
    All,
    Searched,
    HeldOut,
}

/// What a trial's requests came to.
struct Measured {
    trial: Trial,
    tallies: Vec<Tally>,
    completions: Completions,
    span: Duration,
    stalled: bool,
}

/// All that has been simulated so far.
pub(super) struct Trials<'a> {
    subject: &'a Subject,
    space: &'a Space,
    blocks: Option<&'a Blocks>,
    effort: &'a Search,
    done: &'a (dyn Fn() + Sync),
    baselines: BTreeMap<Trial, Baseline>,
    cards: BTreeMap<Point, BTreeMap<Trial, Scorecard>>,
    pub simulations: usize,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        subject: &'a Subject,
        space: &'a Space,
        blocks: Option<&'a Blocks>,
        effort: &'a Search,
        done: &'a (dyn Fn() + Sync),
    ) -> Self {
        Self {
            subject,
            space,
            blocks,
            effort,
            done,
            baselines: BTreeMap::new(),
            cards: BTreeMap::new(),
            simulations: 0,
        }
    }

    pub(super) fn start(&self) -> Point {
        self.space.start()
    }

    /// The best candidate in these trials.
    pub(super) fn search(&mut self, trials: &[Trial]) -> Result<SearchResult, ConfigError> {
        search(self.space, trials.len(), self.effort.budget, &mut |batch| {
            let batch: Vec<_> =
                batch.iter().map(|&(point, trial)| (point, trials[trial])).collect();
            self.scores(&batch)
        })
    }

    /// A score for each of `batch`, simulating side by side those that are new.
    fn scores(&mut self, batch: &[(&Point, Trial)]) -> Result<Vec<Score>, ConfigError> {
        let start = self.space.start();
        let new_seeds = self.untried(batch.iter().map(|&(_, trial)| (&start, trial)));
        let measured: Vec<_> = new_seeds
            .par_iter()
            .with_max_len(1)
            .map(|(point, seed)| self.measure(point, *seed))
            .collect::<Result<_, _>>()?;
        for Measured { trial, tallies, completions, span, stalled } in
            measured.into_iter().flatten()
        {
            let baseline = Baseline { tallies: tallies.clone(), completions, span };
            let card =
                baseline.judge(tallies, &baseline.completions, stalled, self.effort.standards);
            self.cards.entry(start.clone()).or_default().insert(trial, card);
            self.baselines.insert(trial, baseline);
        }

        let new_runs = self.untried(batch.iter().copied());
        let judge = |run: Measured| {
            (
                run.trial,
                self.baselines[&run.trial].judge(
                    run.tallies,
                    &run.completions,
                    run.stalled,
                    self.effort.standards,
                ),
            )
        };
        let judged = |(point, seed): &(Point, u64)| {
            Ok(self.measure(point, *seed)?.into_iter().map(judge).collect::<Vec<_>>())
        };
        let cards: Vec<_> =
            new_runs.par_iter().with_max_len(1).map(judged).collect::<Result<_, ConfigError>>()?;
        self.simulations += new_seeds.len() + new_runs.len();
        for ((point, _), cards) in new_runs.into_iter().zip(cards) {
            self.cards.entry(point).or_default().extend(cards);
        }
        Ok(batch.iter().map(|(point, trial)| self.cards[*point][trial].score).collect())
    }

    /// One candidate in each of `trials`.
    pub(super) fn cards(
        &mut self,
        point: &Point,
        trials: &[Trial],
    ) -> Result<Vec<Scorecard>, ConfigError> {
        self.scores(&trials.iter().map(|&trial| (point, trial)).collect::<Vec<_>>())?;
        Ok(trials.iter().map(|trial| self.cards[point][trial].clone()).collect())
    }

    /// How many rulesets have been simulated.
    pub(super) fn candidates(&self) -> usize {
        self.cards.len()
    }

    /// The smallest change that met the goals wherever it was tried, but shirked; and how it did.
    pub(super) fn work_loser(&self) -> Option<(&Point, &str)> {
        let meeting = self
            .cards
            .iter()
            .filter(|(_, cards)| cards.values().all(|card| card.score.missed == 0.0));
        let work_losers = meeting.filter_map(|(point, cards)| {
            Some((point, cards.values().find_map(|card| card.loses_work.as_deref())?))
        });
        work_losers.min_by_key(|(point, _)| self.space.change(point))
    }

    fn untried<'p>(&self, batch: impl Iterator<Item = (&'p Point, Trial)>) -> Vec<(Point, u64)> {
        let new = batch.filter(|(point, trial)| {
            !self.cards.get(*point).is_some_and(|cards| cards.contains_key(trial))
        });
        new.map(|(point, trial)| (point.clone(), trial.seed))
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// Every trial that one simulation gives.
    fn measure(&self, point: &Point, seed: u64) -> Result<Vec<Measured>, ConfigError> {
        let (scenario, mut run) = self.subject.run(&self.space.settings(point), seed)?;
        let (start, span, stalled) = (run.start, run.end, !run.stall.is_empty());
        let tallies = |records: &[Record]| {
            let mut tallies = WorkloadTallies::new(start, [&*scenario.rules]);
            for record in records {
                tallies.add(record);
            }
            tallies.finish(span).0
        };
        let measure = |hours, records: &[Record]| Measured {
            trial: Trial { seed, hours },
            tallies: tallies(records),
            completions: Completions::of(records, start),
            span,
            stalled,
        };
        let mut measured = vec![measure(Hours::All, &run.records)];
        if let Some(blocks) = self.blocks {
            let held_out = blocks.hold_out(&mut run);
            measured.extend([
                measure(Hours::Searched, &run.records),
                measure(Hours::HeldOut, &held_out),
            ]);
        }
        (self.done)();
        Ok(measured)
    }
}

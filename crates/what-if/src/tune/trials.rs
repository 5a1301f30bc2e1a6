//! Simulates each ruleset at most once on a seed, and scores it against the starting ruleset.

use std::collections::{BTreeMap, BTreeSet};

use ampgate_sim_driver::InOrder;
use rayon::prelude::*;

use super::hours::Blocks;
use super::measure::{Hours, Measured, Meter};
use super::score::{Score, Scorecard, Tolerances, WorkLoss};
use super::search::{SearchResult, search};
use super::space::{Point, Space};
use crate::sweep::{Monitor, Subject, SweepError, simulate};

/// The requests of one run that are scored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trial {
    pub seed: u64,
    pub hours: Hours,
}

/// Runs the simulations of a search, and remembers their results.
pub(super) struct Trials<'a> {
    pub subject: &'a Subject,
    pub space: &'a Space,
    pub blocks: Option<&'a Blocks>,
    pub tolerances: Tolerances,
    pub monitor: &'a dyn Monitor,
    /// What the starting ruleset did in each trial.
    pub baselines: BTreeMap<Trial, Measured>,
    pub cards: BTreeMap<Point, BTreeMap<Trial, Scorecard>>,
    pub simulations: usize,
}

impl Trials<'_> {
    /// Returns the best of at most `budget` rulesets in these trials.
    pub(super) fn search(
        &mut self,
        trials: &[Trial],
        budget: usize,
    ) -> Result<SearchResult, SweepError> {
        search(self.space, trials.len(), budget, &mut |batch| {
            self.scores(&Vec::from_iter(batch.iter().map(|&(at, trial)| (at, trials[trial]))))
        })
    }

    /// Returns the scorecard of one ruleset in each of `trials`.
    pub(super) fn cards(
        &mut self,
        point: &Point,
        trials: &[Trial],
    ) -> Result<Vec<Scorecard>, SweepError> {
        self.scores(&Vec::from_iter(trials.iter().map(|&trial| (point, trial))))?;
        Ok(trials.iter().map(|trial| self.cards[point][trial].clone()).collect())
    }

    /// Returns the smallest change that met the goals wherever it was tried, but lost work.
    pub(super) fn false_gain(&self) -> Option<(&Point, WorkLoss)> {
        let found = self.cards.iter().filter_map(|(point, cards)| {
            let loss = cards.values().find_map(|card| card.loss.clone())?;
            cards.values().all(|card| card.score.missed == 0.0).then_some((point, loss))
        });
        found.min_by_key(|(point, _)| self.space.change(point))
    }

    /// Returns a score for each item of `batch`. The new ones are simulated side by side.
    fn scores(&mut self, batch: &[(&Point, Trial)]) -> Result<Vec<Score>, SweepError> {
        let start = self.space.start();
        let at_start = batch.iter().map(|&(_, trial)| (&start, trial));
        let baselines = self.simulate_new(at_start, |_, run| run)?;
        self.simulations += baselines.len();
        for (trial, run) in baselines.into_iter().flat_map(|(_, runs)| runs) {
            let card = Scorecard::new(&run, &run, self.tolerances);
            self.cards.entry(start.clone()).or_default().insert(trial, card);
            self.baselines.insert(trial, run);
        }

        let judge = |trial, run| Scorecard::new(&self.baselines[&trial], &run, self.tolerances);
        for (point, cards) in self.simulate_new(batch.iter().copied(), judge)? {
            self.cards.entry(point).or_default().extend(cards);
            self.simulations += 1;
        }
        Ok(batch.iter().map(|(point, trial)| self.cards[*point][trial].score).collect())
    }

    /// Simulates what has no scorecard yet, and keeps what `keep` makes of each trial in each run.
    fn simulate_new<'p, T: Send>(
        &self,
        batch: impl Iterator<Item = (&'p Point, Trial)>,
        keep: impl Fn(Trial, Measured) -> T + Sync,
    ) -> Result<Vec<(Point, BTreeMap<Trial, T>)>, SweepError> {
        let is_known = |at, trial| self.cards.get(at).is_some_and(|all| all.contains_key(&trial));
        let new = batch.filter(|&(point, trial)| !is_known(point, trial));
        let runs: BTreeSet<_> = new.map(|(point, trial)| (point, trial.seed)).collect();
        let run = |(point, seed): (&Point, u64)| {
            self.subject.run(&self.space.settings(point), seed, |scenario| {
                let mut meter = InOrder::new(Meter::new(scenario, self.blocks));
                let totals = simulate(scenario, &mut meter, self.monitor)?;
                let kept = meter.inner.finish(&totals).map(|(hours, measured)| {
                    let trial = Trial { seed, hours };
                    (trial, keep(trial, measured))
                });
                Ok((point.clone(), kept.collect()))
            })
        };
        Vec::from_iter(runs).into_par_iter().with_max_len(1).map(run).collect()
    }
}

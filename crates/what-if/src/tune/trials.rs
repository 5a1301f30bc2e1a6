//! Simulates each ruleset at most once on a seed, and scores it against the starting ruleset.
//!
//! The search of a large log is scored on a sketch, and any ruleset that it gives is then simulated
//! exactly. All but the search itself see only exact scorecards.

use std::collections::BTreeMap;
use std::sync::Arc;

use ampgate_sim_driver::Options;
use itertools::Itertools;
use rayon::prelude::*;

use super::leads::{Lead, Reaches};
use super::measure::{Blocks, Hours, Measured};
use super::score::{Detail, Rank, Score, Scorecard};
use super::search::{Judge, SearchResult, search};
use super::sketch::Sketch;
use super::space::{Point, Space};
use super::wanted::Wanted;
use super::work_loss::WorkLoss;
use super::{Choice, Search, SearchProgress};
use crate::Summary;
use crate::sweep::{Monitor, Result, Subject, SweepError};

/// A sketch is used only if, under the starting ruleset, it has each goal within this factor.
const MOST_SKETCH_ERROR: f64 = 1.25;

pub(super) type Cards = Vec<Arc<Scorecard>>;

/// The requests of one run that are scored.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Trial {
    pub seed: u64,
    pub hours: Hours,
}

/// The best ruleset so far, and the whole runs on which it was scored.
pub(super) struct Best {
    pub point: Point,
    pub trials: Vec<Trial>,
    rank: Rank,
}

/// A log's sketch, and how the starting ruleset does in each of its hours.
struct Sketched {
    sketch: Sketch,
    start: BTreeMap<Hours, Measured>,
}

/// Runs the simulations of a search, and remembers their results.
pub(super) struct Trials<'a> {
    pub subject: &'a Subject,
    pub space: &'a Space,
    pub blocks: Option<&'a Blocks>,
    pub search: &'a Search,
    pub monitor: &'a dyn Monitor,
    reaches: Reaches<'a>,
    /// It is made for the first round that needs one, and is then `Some(None)` if none will do.
    sketched: Option<Option<Sketched>>,
    pub cards: BTreeMap<Point, BTreeMap<Trial, Arc<Scorecard>>>,
    predictions: BTreeMap<Point, Summary>,
    /// The points whose values make no valid ruleset together, each with the reason.
    pub invalid: BTreeMap<Point, String>,
    pub simulations: usize,
    /// How many of the simulations were of the sketch.
    pub sketches: usize,
    pub wanted: Wanted,
    /// The trials on which the present round searches.
    searched: Vec<Trial>,
    pub best: Option<Best>,
    /// How many simulations the search expects to have made when it ends.
    expected: usize,
}

impl<'a> Trials<'a> {
    pub(super) fn new(
        subject: &'a Subject,
        space: &'a Space,
        blocks: Option<&'a Blocks>,
        search: &'a Search,
        monitor: &'a dyn Monitor,
    ) -> Self {
        Self {
            subject,
            space,
            blocks,
            search,
            monitor,
            reaches: Reaches::new(space, &subject.scenario),
            sketched: None,
            cards: BTreeMap::new(),
            predictions: BTreeMap::new(),
            invalid: BTreeMap::new(),
            simulations: 0,
            sketches: 0,
            wanted: Wanted::default(),
            searched: Vec::new(),
            best: None,
            expected: 0,
        }
    }

    /// Makes one round of the search. If its answer does not do as well as its sketch, the search
    /// is repeated with that knowledge, which takes simulations only where it goes another way.
    pub(super) fn best(&mut self, trials: &[Trial]) -> Result<SearchResult> {
        loop {
            self.begin_round(trials)?;
            let found = search(self.space, self.search.budget, !self.search.axes.is_empty(), self)?;
            let score = Score::worst(&self.scores(&found.point, trials)?);
            if score.bears_out(&found.score) {
                return Ok(SearchResult { score, ..found });
            }
        }
    }

    /// Ranks the best ruleset so far anew, since this round may ask for more.
    pub(super) fn begin_round(&mut self, trials: &[Trial]) -> Result<()> {
        self.searched = trials.to_vec();
        let point = self.best.as_ref().map_or(self.space.start(), |best| best.point.clone());
        self.score(&trials.iter().map(|&trial| (&point, trial)).collect_vec(), Detail::Sketch)?;
        self.best = None;
        self.note(&point);
        Ok(())
    }

    pub(super) fn scores(&mut self, point: &Point, trials: &[Trial]) -> Result<Vec<Score>> {
        self.score(&trials.iter().map(|&trial| (point, trial)).collect_vec(), Detail::Exact)
    }

    pub(super) fn cards(&mut self, point: &Point, trials: &[Trial]) -> Result<Cards> {
        self.scores(point, trials)?;
        Ok(trials.iter().map(|trial| self.cards[point][trial].clone()).collect())
    }

    /// Returns the scorecard of some hours on the subject's own seed.
    pub(super) fn card(&mut self, point: &Point, hours: Hours) -> Result<Arc<Scorecard>> {
        Ok(self.cards(point, &[Trial { seed: self.subject.scenario.seed, hours }])?.remove(0))
    }

    /// Returns the exact ratio for a goal, over the whole run.
    pub(super) fn achieved(&mut self, point: &Point, goal: usize) -> Result<f64> {
        Ok(self.card(point, Hours::All)?.ratio(goal))
    }

    /// Returns the figures of a ruleset on a log, with their full ranges.
    pub(super) fn predict(&mut self, point: &Point) -> Result<Summary> {
        if let Some(known) = self.predictions.get(point) {
            return Ok(known.clone());
        }
        let Self { subject, space, monitor, .. } = *self;
        let estimate = self.card(point, Hours::All)?.run.estimate.clone();
        let (anchor, estimate) = subject.anchor().zip(estimate).expect("the subject is a log");
        let prediction =
            subject.run(&space.settings(point), subject.scenario.seed, |scenario| {
                anchor
                    .add_ranges(estimate, scenario, &Options::default(), &|it| monitor.progress(it))
            })?;
        Ok(self.predictions.entry(point.clone()).or_insert(prediction).clone())
    }

    /// Returns the smallest change that met the goals wherever it was tried, but lost work, among
    /// those that are known in at least this `detail`.
    pub(super) fn false_gain(&self, detail: Detail) -> Option<(&Point, WorkLoss)> {
        let found = self.cards.iter().filter_map(|(point, cards)| {
            let mut known = cards.values().filter(|card| card.detail >= detail);
            let loss = known.find_map(|card| card.loss.clone())?;
            let meets_goals = cards.keys().all(|&trial| self.score_of(point, trial).missed == 0.0);
            meets_goals.then_some((point, loss))
        });
        found.min_by_key(|(point, _)| self.space.change(point))
    }

    /// Returns a score in at least this `detail` for each item of `batch`. The starting ruleset is
    /// simulated first, and always exactly.
    fn score(&mut self, batch: &[(&Point, Trial)], detail: Detail) -> Result<Vec<Score>> {
        let start = self.space.start();
        let at_start = batch.iter().map(|&(_, trial)| (&start, trial));
        self.simulate_new(&at_start.collect_vec(), Detail::Exact)?;
        if self.sketched.is_none() && batch.iter().any(|&(point, _)| *point != start) {
            self.sketched = Some(self.sketch()?);
        }
        self.simulate_new(batch, detail)?;
        Ok(batch.iter().map(|&(point, trial)| self.score_of(point, trial)).collect())
    }

    /// Returns the sketch of a log, if it has one that fares much as the whole log does. A search
    /// whose budget covers every ruleset promises the very best of them, and so takes none.
    fn sketch(&mut self) -> Result<Option<Sketched>> {
        let Self { subject, space, blocks, search, monitor, .. } = *self;
        let is_wanted = subject.anchor().is_some() && space.size() > search.budget as u64;
        let Some(sketch) = is_wanted.then(|| Sketch::new(&subject.scenario)).flatten() else {
            return Ok(None);
        };
        let start = subject.run(&[], subject.scenario.seed, |log| {
            Measured::all(subject, sketch.of(log).as_ref().unwrap_or(log), blocks, monitor)
        })?;
        (self.simulations, self.sketches) = (self.simulations + 1, self.sketches + 1);
        let start = BTreeMap::from_iter(start);
        let exact = self.card(&space.start(), Hours::All)?;
        let mut pairs = start[&Hours::All].ratios.iter().zip(&exact.run.ratios);
        let is_near =
            pairs.all(|(own, exact)| own.max(*exact) <= MOST_SKETCH_ERROR * own.min(*exact));
        Ok(is_near.then_some(Sketched { sketch, start }))
    }

    fn score_of(&self, point: &Point, trial: Trial) -> Score {
        let Some(cards) = self.cards.get(point) else { return Score::of_no_ruleset() };
        let at_start = &self.cards[&self.space.start()];
        let [whole, half] =
            [Hours::All, trial.hours].map(|hours| &at_start[&Trial { hours, ..trial }]);
        cards[&trial].score(self.search.margin, |goal| {
            // A half that is harder than the whole run need only gain as much as the whole must.
            let harder = half.ratio(goal) / whole.ratio(goal);
            let is_eased = trial.hours == Hours::Searched && harder.is_finite() && harder > 1.0;
            self.wanted.ratio(self.space, point, goal) * if is_eased { harder } else { 1.0 }
        })
    }

    /// Simulates side by side the items of `batch` that have no scorecard in this `detail` yet.
    fn simulate_new(&mut self, batch: &[(&Point, Trial)], detail: Detail) -> Result<()> {
        let new = batch.iter().filter(|&&(point, trial)| {
            !self.invalid.contains_key(point)
                && self.find(point, trial).is_none_or(|card| card.detail < detail)
        });
        let runs = new.map(|&(point, trial)| (point, trial.seed)).sorted().dedup().collect_vec();
        self.expected = self.expected.max(self.simulations + runs.len());
        self.tell();
        let results =
            runs.par_iter().with_max_len(1).map(|&(at, seed)| self.simulate(at, seed, detail));
        // An interrupted batch keeps the runs that ended.
        let mut failure = None;
        for (result, (point, _)) in results.collect::<Vec<_>>().into_iter().zip(runs) {
            match result {
                Ok(cards) => {
                    self.sketches += usize::from(cards[0].1.detail == Detail::Sketch);
                    self.cards.entry(point.clone()).or_default().extend(cards);
                    self.simulations += 1;
                }
                Err(error) if error.is_in_rules() => {
                    self.invalid.insert(point.clone(), error.to_string());
                }
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        for point in batch.iter().map(|&(point, _)| point).dedup() {
            self.note(point);
        }
        failure.map_or(Ok(()), Err::<(), SweepError>)
    }

    fn find(&self, point: &Point, trial: Trial) -> Option<&Scorecard> {
        Some(self.cards.get(point)?.get(&trial)?)
    }

    /// Simulates the sketch, if the `detail` and the ruleset allow that, or else the whole.
    fn simulate(
        &self,
        point: &Point,
        seed: u64,
        detail: Detail,
    ) -> Result<Vec<(Trial, Arc<Scorecard>)>> {
        let mut sketched = self.sketched.iter().flatten().find(|_| detail == Detail::Sketch);
        let runs = self.subject.run(&self.space.settings(point), seed, |whole| {
            let small = sketched.and_then(|it| it.sketch.of(whole));
            sketched = sketched.filter(|_| small.is_some());
            Measured::all(self.subject, small.as_ref().unwrap_or(whole), self.blocks, self.monitor)
        })?;
        let reclassifies = self.space.reclassifies(point);
        let cards = runs.into_iter().map(|(hours, mut run)| {
            let trial = Trial { seed, hours };
            let exact = self.find(&self.space.start(), trial).map(|card| &card.run);
            let (start, detail) = match sketched.zip(exact) {
                Some((sketched, exact)) => {
                    run.correct(&sketched.start[&hours], exact);
                    (Some(&sketched.start[&hours]), Detail::Sketch)
                }
                None => (exact, Detail::Exact),
            };
            let card = Scorecard::new(start, run, detail, self.search.postponed, reclassifies);
            (trial, Arc::new(card))
        });
        Ok(cards.collect())
    }

    /// Returns the whole runs of the present round's seeds.
    fn whole_runs(&self) -> Vec<Trial> {
        self.searched.iter().map(|&trial| Trial { hours: Hours::All, ..trial }).collect()
    }

    /// Makes a point the best so far, if it has run on all the round's seeds and ranks first.
    fn note(&mut self, point: &Point) {
        let trials = self.whole_runs();
        if trials.is_empty() || trials.iter().any(|&trial| self.find(point, trial).is_none()) {
            return;
        }
        let scores = trials.iter().map(|&trial| self.score_of(point, trial)).collect_vec();
        let rank = Score::worst(&scores).rank(self.space.change(point));
        if self.best.as_ref().is_none_or(|best| rank < best.rank) {
            self.best = Some(Best { point: point.clone(), trials, rank });
            self.tell();
        }
    }

    fn tell(&self) {
        let best = self.best.as_ref().map(|Best { point, trials, .. }| {
            let scores = trials.iter().map(|it| self.cards[point][it].score(0.0, |_| 1.0));
            let changes = self.space.choices(point).filter(Choice::is_change).collect();
            (changes, 1.0 - Score::worst(&scores.collect_vec()).nearest())
        });
        let expected = self.expected.saturating_sub(self.simulations);
        self.monitor.searching(&SearchProgress { simulations_left: expected, best });
    }
}

impl Judge for Trials<'_> {
    fn trials(&self) -> usize {
        self.searched.len()
    }

    fn scores(&mut self, batch: &[(&Point, usize)]) -> Result<Vec<Score>> {
        let batch = batch.iter().map(|&(point, index)| (point, self.searched[index]));
        self.score(&batch.collect_vec(), Detail::Sketch)
    }

    /// Takes each goal's causes from the run in which it fares worst.
    fn leads(&mut self, point: &Point) -> Result<Vec<Lead>> {
        let all = (0..self.trials()).map(|index| (point, index));
        let scores = Judge::scores(self, &all.collect_vec())?;
        let cards = self.whole_runs().iter().map(|it| &self.cards[point][it]).collect_vec();
        let worst = Score::worst(&scores);
        let causes = worst.missed_goals().filter_map(|goal| {
            let hardest = scores.iter().position(|score| score.ratio(goal) == worst.ratio(goal))?;
            Some((goal, cards[hardest].run.causes.get(&goal)?))
        });
        Ok(self.reaches.leads(&causes.collect_vec()))
    }

    fn expect(&mut self, points: usize) {
        // A random scenario's answer is then tested on fresh seeds, and a log's gets its ranges.
        let last = if self.blocks.is_none() { 4 * self.search.seeds } else { 1 };
        self.expected = self.simulations + points * self.searched.len() + last;
    }
}

//! Anchoring a simulation to the log, so that a prediction is the log plus what a change does.
//!
//! The baseline is a simulation under the logged rules. Where it misses the log, a simulation under
//! other rules is likely to miss in the same way, so each request's times are corrected by that.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;

use ampgate_sim_driver::{Observer, Options, Progress, Scenario, SimError, Simulation, Totals};
use rayon::prelude::*;

use super::anchoring::{Anchoring, Witness};
use super::chains::ChainsBuilder;
use super::diagnosis::LazyBaseline;
use super::log_rows::LogRows;
use super::ranges::{self, Alternative, Doubts, Others};
use super::times::Times;
use super::{Prediction, Watcher, side_by_side};
use crate::fidelity::Fidelity;
use crate::reader::PackedRun;
use crate::summary::{Summary, Tally};

/// Is told how far a simulation has come, and can cancel it.
pub(crate) type OnProgress<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// Turns simulations of a log's requests into predictions.
///
/// It takes any scenario that was made from [`Replayed::scenario`](super::Replayed) by changing its
/// rules, its system or its load.
#[derive(Debug)]
pub struct Anchor {
    pub(super) log: Arc<LogRows>,
    pub(super) baseline: LazyBaseline,
    /// The other ways in which the log can be read.
    pub(super) alternatives: Arc<[Alternative]>,
    /// What the log shows, by the workloads of the ruleset that is tried.
    pub(super) logged: Vec<Tally>,
}

/// One anchored simulation, which has no ranges yet.
#[derive(Debug, Clone)]
pub(crate) struct Estimate {
    pub summary: Summary,
    pub(super) doubts: Doubts,
}

impl Anchor {
    /// Returns how well the logged rules explain the log.
    ///
    /// # Errors
    /// Fails if the log cannot be simulated under the logged rules.
    pub fn fidelity(&self) -> Result<&Fidelity, SimError> {
        Ok(&self.baseline.get()?.1)
    }

    /// Predicts from one simulation. The ranges cover only how far the baseline misses the log.
    ///
    /// # Errors
    /// Fails if the scenario cannot be simulated.
    pub fn estimate(&self, scenario: &Scenario, options: &Options) -> Result<Summary, SimError> {
        let own = self.simulate(scenario, options, |_| ControlFlow::Continue(()), &mut ())?;
        self.finish(own, &Others::default())
    }

    /// Predicts with ranges that also cover the other ways in which the log can be read.
    ///
    /// # Errors
    /// Fails if the scenario cannot be simulated.
    pub fn predict(&self, scenario: &Scenario, options: &Options) -> Result<Summary, SimError> {
        self.predict_with(scenario, options, &|_| ControlFlow::Continue(()))
    }

    pub(crate) fn predict_with(
        &self,
        scenario: &Scenario,
        options: &Options,
        progress: OnProgress<'_>,
    ) -> Result<Summary, SimError> {
        let own = self.simulate(scenario, options, progress, &mut ())?;
        self.add_ranges(own, scenario, options, progress)
    }

    /// Makes a prediction of the scenario's `own` estimate, which it does not simulate again.
    pub(crate) fn add_ranges(
        &self,
        own: Estimate,
        scenario: &Scenario,
        options: &Options,
        progress: OnProgress<'_>,
    ) -> Result<Summary, SimError> {
        self.finish(own, &self.others(scenario, options, progress, &Watcher::default())?)
    }

    /// Predicts as [`Self::predict`] does from the run that `simulate` makes of `scenario`, and
    /// returns that run with its records anchored. The other simulations run beside it.
    pub(super) fn predict_from(
        &self,
        scenario: &Scenario,
        options: &Options,
        watcher: &Watcher,
        simulate: impl FnOnce(&Scenario, &mut dyn Observer) -> Result<Totals, SimError> + Send,
    ) -> Result<Prediction, SimError> {
        let own = || PackedRun::collect(|observer| simulate(scenario, observer));
        let others = || self.others(scenario, options, &|_| ControlFlow::Continue(()), watcher);
        let (run, others) = side_by_side(options, own, others);
        let (mut run, others) = (run?, others?);
        let mut nothing = ();
        let mut anchoring =
            Anchoring::new(&self.log, &self.baseline.get()?.0, scenario, &mut nothing);
        let mut chains = ChainsBuilder::default();
        let mut starts = Vec::with_capacity(run.results.records.len());
        run.results.records.change_all(|index, (arrival, record)| {
            if let Some(row) = anchoring.add(arrival, record).filter(|_| arrival.follows) {
                chains.add(&row, record, self.log.start);
            }
            starts.push((record.start, index as u32));
        });
        for event in &run.results.events {
            anchoring.event(event.clone());
        }
        starts.sort_unstable();
        run.anchor_to(self.log.clone(), starts.iter().map(|&(_, index)| index).collect());
        drop(starts);
        let own = anchoring.finish(&mut run.totals);
        let chains = chains.finish(run.totals.end);
        Ok(Prediction { run, summary: self.finish(own, &others)?, chains })
    }

    /// Feeds `add` with all that tells this anchor from another of the same scenario.
    pub(crate) fn fingerprint(&self, add: &mut dyn FnMut(&dyn std::fmt::Debug)) {
        add(&self.log.period);
        add(&self.alternatives.len());
        let Ok((baseline, _)) = self.baseline.get() else { return };
        for (index, row) in self.log.rows.iter().enumerate() {
            add(&(Times::logged(&row), baseline.result(index, &row).0));
        }
    }

    pub(crate) fn simulate(
        &self,
        scenario: &Scenario,
        options: &Options,
        progress: impl FnMut(Progress) -> ControlFlow<()>,
        witness: &mut dyn Witness,
    ) -> Result<Estimate, SimError> {
        let mut anchoring = Anchoring::new(&self.log, &self.baseline.get()?.0, scenario, witness);
        let simulation = Simulation::new(scenario, options).with_progress(progress);
        let mut totals = simulation.run(&mut anchoring)?;
        Ok(anchoring.finish(&mut totals))
    }

    /// Predicts under each other reading of the log. With no change there is nothing to doubt.
    fn others(
        &self,
        scenario: &Scenario,
        options: &Options,
        progress: OnProgress<'_>,
        watcher: &Watcher,
    ) -> Result<Others<'_>, SimError> {
        // These are planned before the wait for the baseline, which may yet spare them.
        watcher.plan(self.alternatives.len());
        if self.baseline.get()?.0.is_of(scenario) || self.alternatives.is_empty() {
            return Ok(Others::default());
        }
        let narrow = ranges::on_fewer_nodes(scenario);
        let scenario = narrow.as_ref().unwrap_or(scenario);
        let all = self.alternatives.iter().map(Some).chain(narrow.is_some().then_some(None));
        let all: Vec<Option<&Alternative>> = all.collect();
        watcher.plan(narrow.iter().len());
        let at_once = options.threads.map_or(usize::MAX, NonZeroUsize::get);
        let predictions = all.par_iter().with_min_len(all.len().div_ceil(at_once)).map(|how| {
            let changed = how.map(|alternative| alternative.apply_to(scenario, &self.log));
            let scenario = changed.as_ref().unwrap_or(scenario);
            let mut follow = watcher.follow(scenario);
            let progress = |so_far| {
                follow(so_far)?;
                progress(so_far)
            };
            Ok(self.simulate(scenario, &Options::LEAN, progress, &mut ())?.summary)
        });
        let mut predictions: Vec<Summary> = predictions.collect::<Result<_, SimError>>()?;
        let reference = predictions.pop_if(|_| narrow.is_some());
        Ok(Others { reference, alternatives: self.alternatives.iter().zip(predictions).collect() })
    }

    fn finish(
        &self,
        Estimate { mut summary, doubts }: Estimate,
        others: &Others<'_>,
    ) -> Result<Summary, SimError> {
        summary.set_logged(self.logged.clone());
        summary.fidelity = Some(self.fidelity()?.clone());
        doubts.set_ranges(&mut summary, others);
        Ok(summary)
    }
}

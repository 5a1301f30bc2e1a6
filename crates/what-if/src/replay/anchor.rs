//! Anchoring a simulation to the log, so that a prediction is the log plus what a change does.
//!
//! The baseline is a simulation under the logged rules. Where it misses the log, a simulation under
//! other rules is likely to miss in the same way, so each request's times are corrected by that.

use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{LoggedTimes, Origin, Record};
use ampgate_sim_driver::{Observer, Options, Progress, Run, Scenario, SimError, Simulation};
use rayon::prelude::*;

use super::Watcher;
use super::anchoring::{Anchoring, Witness};
use super::diagnosis::LazyBaseline;
use super::log_rows::LogRows;
use super::ranges::{self, Alternative, Doubts, Others};
use super::times::Times;
use crate::fidelity::Fidelity;
use crate::summary::{Lateness, Summary, Tally};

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
        simulate: impl FnOnce(&Scenario) -> Result<Run, SimError> + Send,
    ) -> Result<(Run, Summary), SimError> {
        let others = || self.others(scenario, options, &|_| ControlFlow::Continue(()), watcher);
        let (run, others) = match options.threads.map(NonZeroUsize::get) {
            Some(1) => (simulate(scenario), others()),
            _ => rayon::join(|| simulate(scenario), others),
        };
        let (mut run, others) = (run?, others?);
        let mut nothing = ();
        let mut anchoring =
            Anchoring::new(&self.log, &self.baseline.get()?.0, scenario, &mut nothing);
        for (index, record) in run.records.iter_mut().enumerate() {
            let put_off = run.put_off.get(&index).copied().unwrap_or_default();
            if let Some((row, lateness)) = anchoring.add(record, put_off) {
                self.restore(record, row, lateness);
            }
        }
        for event in &run.events {
            anchoring.event(event.clone());
        }
        if !run.records.is_sorted_by_key(|record| record.start) {
            run.records.sort_by_cached_key(|record| record.start);
        }
        run.put_off.clear();
        let own = anchoring.finish(&mut run.totals);
        Ok((run, self.finish(own, &others)?))
    }

    /// Feeds `add` with all that tells this anchor from another of the same scenario.
    pub(crate) fn fingerprint(&self, add: &mut dyn FnMut(&dyn std::fmt::Debug)) {
        add(&self.log.period);
        add(&self.alternatives.len());
        let baseline = self.baseline.get().map_or(&[][..], |(baseline, _)| &baseline.times);
        for (row, times) in self.log.rows.iter().zip(baseline) {
            add(&(Times::logged(row), times));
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
        let moment = |at| self.log.start.saturating_add(at);
        let is_partial = self.log.period != (Duration::ZERO..Duration::MAX);
        summary.period =
            is_partial.then(|| moment(self.log.period.start)..moment(self.log.period.end));
        summary.fidelity = Some(self.fidelity()?.clone());
        doubts.set_ranges(&mut summary, others);
        Ok(summary)
    }

    /// Gives a predicted record what only the log knows of its request.
    fn restore(&self, record: &mut Record, index: usize, lateness: Lateness) {
        let row = &self.log.rows[index];
        record.logged = Some(Box::new(LoggedTimes {
            start: self.log.start.saturating_add(row.at),
            first_step: row.timing.first_step,
            response: row.timing.response,
            delay: row.timing.delay,
            outcome: row.timing.outcome,
            response_hold: row.timing.response_hold.or_zero(),
            put_off: lateness.put_off,
        }));
        record.text_id = self.log.text_ids.get(index).cloned().flatten();
        if let Some(Some(band)) = self.log.whole_bands.get(index) {
            record.query_band = Some(band.clone());
        }
        record.environment_id = record.environment_id.or(row.timing.environment_id);
        record.health_id = record.health_id.or(row.health_id);
        if row.lsn != 0 {
            record.origin = Arc::new(Origin { lsn: row.lsn, ..Origin::clone(&record.origin) });
        }
    }
}

//! Searches for the fewest changes to a ruleset that meet its goals, and tests them on work that
//! the search did not see.
//!
//! Rulesets are ranked by five things, in this order. They must not drop or postpone work that the
//! starting ruleset gets done. They should meet the goals in every trial, change few settings, have
//! a margin, and change those settings by little.
//!
//! Each run shows the `causes` of its slow requests, which give the `leads` that the search
//! follows. It therefore needs about as many simulations among a thousand settings as among ten.

mod causes;
mod confirm;
mod defaults;
mod guided;
mod leads;
mod measure;
mod predict;
mod score;
mod search;
mod sketch;
mod space;
#[cfg(test)]
mod tests;
mod trials;
mod wanted;
mod work_loss;

use ampgate::ruleset::RulesetSpec;
use ampgate_rules::diff::{RuleChange, diff};
use serde::Serialize;

use self::confirm::Answer;
pub use self::confirm::{Evidence, Verdict};
use self::measure::Blocks;
use self::score::Detail;
pub use self::search::Ending;
use self::search::SearchResult;
use self::space::{AxisValues, Space};
use self::trials::Trials;
pub use self::work_loss::WorkLoss;
use crate::compare::WorkloadChange;
use crate::fidelity::Fidelity;
use crate::summary::{self, Tally};
use crate::sweep::{Axis, Caveat, Monitor, Result, Setting, Subject, SweepError, Value};
use crate::sweep::{WorkloadFigures, label, workload_names};

/// The settings to search, and the effort to spend on them.
#[derive(Debug, Clone, PartialEq)]
pub struct Search {
    /// The settings of the ruleset to search. An axis without values gets round ones, and the
    /// present value is always tried.
    ///
    /// With no axes, these are the limits, the meters' rates, the timeshare levels, the shares and
    /// the exceptions' thresholds, and the bounds on estimates of the workloads without a goal.
    pub axes: Vec<Axis>,
    /// On how many seeds a random scenario is searched. Twice as many test the answer.
    pub seeds: usize,
    /// The most rulesets that one round tries.
    pub budget: usize,
    /// The fraction of what its goal allows that a workload should have to spare. More gains
    /// nothing.
    pub margin: f64,
    /// The fraction of a workload that may be postponed, compared with the starting ruleset.
    pub postponed: f64,
}

impl Default for Search {
    fn default() -> Self {
        Self { axes: Vec::new(), seeds: 4, budget: 200, margin: 0.1, postponed: 0.1 }
    }
}

/// How far a search has come, as a [`Monitor`] is told.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct SearchProgress {
    /// How many more simulations the search expects to need. This grows if its leads fail.
    pub simulations_left: usize,
    /// The changes of the best ruleset so far, and the least room that it leaves any goal. The room
    /// is a fraction of what the goal allows, and is negative for a miss.
    pub best: Option<(Vec<Choice>, f64)>,
}

/// What a search found. The fields from `rules` on are not serialized.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// Whether the goals are met, and how surely.
    pub verdict: Verdict,
    /// Every searched setting, changed or not. If nothing meets the goals, these come nearest.
    pub settings: Vec<Choice>,
    /// Every difference between the starting ruleset and the answer.
    pub rule_changes: Vec<RuleChange>,
    /// The seeds of `before` and `after`. For a random scenario, the search saw none of them.
    pub seeds: Vec<u64>,
    /// The figures of each workload under the starting ruleset.
    pub before: Vec<WorkloadFigures>,
    /// The figures of the same workloads under `settings`.
    pub after: Vec<WorkloadFigures>,
    /// The same as `after`, but only for the held-out hours, if those confirmed the answer.
    pub held_out: Option<Vec<WorkloadFigures>>,
    /// For a log, how well the logged rules explain it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fidelity: Option<Fidelity>,
    /// How many rulesets the settings can make.
    pub space: u64,
    /// How many of those rulesets were simulated.
    pub candidates: usize,
    /// How many simulations that took, apart from those that give a prediction its ranges.
    pub simulations: usize,
    /// How many of those simulations were of a large log's sketch, which gives no reported figure.
    pub sketches: usize,
    /// Whether every ruleset that could rank higher was tried.
    pub exhaustive: bool,
    /// Whether the search was cancelled, so that the answer is only the best until then.
    pub interrupted: bool,
    /// The ruleset that was simulated for `settings`. [`Subject::rules`] can write it as text.
    #[serde(skip)]
    pub rules: RulesetSpec,
    /// Why the search ended.
    #[serde(skip)]
    pub ending: Ending,
    /// Who gains and who pays, on the first of the `seeds`.
    #[serde(skip)]
    pub effects: Vec<WorkloadChange>,
    /// The workloads that get more or fewer requests because a threshold on estimates moves.
    #[serde(skip)]
    pub traded: Vec<String>,
    /// The work on which the verdict rests.
    #[serde(skip)]
    pub evidence: Evidence,
    /// If the answer meets the goals with less than the wanted margin, this is the fraction of
    /// what its goal allows that the closest workload had to spare.
    #[serde(skip)]
    pub thin_margin: Option<f64>,
    /// The workloads for which nothing was changed. The log meets their goals, and only a
    /// simulation whose fidelity is not good finds those too close to call.
    #[serde(skip)]
    pub left_alone: Vec<String>,
    /// The label of the smallest change that met the goals only by losing work, and its loss.
    #[serde(skip)]
    pub false_gain: Option<(String, WorkLoss)>,
    /// Why the first of the named values that make no valid ruleset could not be tried.
    #[serde(skip)]
    pub invalid: Option<String>,
    /// The assumptions behind the figures.
    #[serde(skip)]
    pub caveats: Vec<Caveat>,
}

/// The value chosen for one setting.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The setting that was searched.
    pub setting: Setting,
    /// Its value in the starting ruleset.
    pub from: Value,
    /// Its value in the answer.
    pub to: Value,
}

impl Choice {
    /// Returns whether the answer's value differs from the starting one.
    pub fn is_change(&self) -> bool {
        self.from != self.to
    }
}

impl Search {
    /// Searches on rayon's threads. The answer does not depend on their number.
    ///
    /// # Errors
    /// Fails if the subject has no goal or nothing to search, if a field of the search is
    /// invalid, if a ruleset cannot be simulated, or if `monitor` cancels the search before the
    /// starting ruleset has run.
    pub fn run(&self, subject: &Subject, monitor: impl Monitor) -> Result<Tuning> {
        let rules = &subject.scenario.rules;
        if rules.workloads().iter().all(|workload| workload.goals.is_empty()) {
            return Err(SweepError::NoGoals);
        } else if let Some(axis) = self.axes.iter().find(|axis| !axis.setting.is_rule()) {
            return Err(SweepError::NotInRuleset(axis.setting.clone()));
        } else if !(0.0..=1.0).contains(&self.margin) || !(0.0..=1.0).contains(&self.postponed) {
            return Err(SweepError::Tolerance);
        }
        let mut axes = match &self.axes[..] {
            [] => defaults::axes(rules, &subject.rules),
            named => named.to_vec(),
        };
        if axes.is_empty() {
            return Err(SweepError::NothingToSearch);
        }
        let present = subject.present_values(&mut axes)?;
        let values = axes.iter().zip(present).map(|(axis, present)| AxisValues::new(axis, present));
        let space = Space(values.collect());
        // Fresh seeds test an answer only if they bring fresh work.
        let blocks = subject.same_work_on_every_seed(&axes).map(|_| Blocks::new(&subject.scenario));
        let mut trials = Trials::new(subject, &space, blocks.as_ref(), self, &monitor);
        let answer = match &blocks {
            Some(blocks) if subject.anchor().is_some() => {
                predict::on_log(&mut trials, blocks.length)
            }
            Some(blocks) => confirm::on_hours(&mut trials, blocks.length)
                .and_then(|tested| Answer::simulated(tested, &mut trials)),
            None => confirm::on_seeds(&mut trials)
                .and_then(|tested| Answer::simulated(tested, &mut trials)),
        };
        let answer = match answer {
            Err(SweepError::Cancelled) => Answer::so_far(&mut trials),
            other => other,
        };
        Tuning::new(answer?, &trials, subject.caveats_for(&axes))
    }
}

impl Tuning {
    fn new(answer: Answer, trials: &Trials, caveats: Vec<Caveat>) -> Result<Self> {
        let Trials { subject, space, search, .. } = *trials;
        let Answer { found, evidence, before, after, held_out, logged, .. } = answer;
        let SearchResult { ref point, score, ending } = found;
        let mut effects = WorkloadChange::between(&before[0], &after[0]);
        let mut traded = Vec::new();
        for change in effects.iter_mut().filter(|_| space.reclassifies(point)) {
            if change.before.requests != change.after.requests {
                change.allow_for_other_requests();
                traded.push(change.name.clone());
            }
        }
        let rules = subject.configure(&space.settings(point))?.rules.spec().clone();
        let [before, after] =
            [&before, &after].map(|runs| runs.iter().map(Vec::as_slice).collect::<Vec<_>>());
        let names = workload_names(before.iter().chain(&after).copied());
        let figures =
            |runs: &[&[Tally]], reference| WorkloadFigures::all(&names, runs, reference, &logged);
        let after = figures(&after, Some(&before));
        let has = |verdict| after.iter().any(|workload| workload.verdict() == Some(verdict));
        let verdict = match evidence.verdict(*point != space.start()) {
            _ if !score.passes() => Verdict::NotFound,
            _ if has(summary::Verdict::TooClose) => Verdict::TooClose,
            _ if has(summary::Verdict::NoRequests) => Verdict::NoRequests,
            verdict => verdict,
        };
        Ok(Self {
            verdict,
            settings: space.choices(point).collect(),
            rule_changes: diff(subject.scenario.rules.spec(), &rules),
            seeds: answer.seeds,
            before: figures(&before, None),
            after,
            held_out: held_out.map(|tallies| WorkloadFigures::all(&names, &[&tallies], None, &[])),
            fidelity: answer.fidelity,
            space: space.size(),
            candidates: trials.cards.len(),
            simulations: trials.simulations,
            sketches: trials.sketches,
            exhaustive: ending == Ending::Exhausted,
            interrupted: ending == Ending::Interrupted,
            rules,
            ending,
            effects,
            traded,
            evidence,
            thin_margin: (verdict < Verdict::TooClose && !score.has_margin())
                .then_some(1.0 - score.nearest()),
            left_alone: answer.left_alone,
            false_gain: (trials.false_gain(Detail::Exact))
                .map(|(at, loss)| (label(space.changes(at)), loss)),
            invalid: trials.invalid.values().next().filter(|_| !search.axes.is_empty()).cloned(),
            caveats,
        })
    }

    /// Returns the settings whose values differ from those of the starting ruleset.
    pub fn changes(&self) -> impl Iterator<Item = &Choice> {
        self.settings.iter().filter(|choice| choice.is_change())
    }

    /// Returns the workloads whose goals the answer misses or may miss, but for those left alone.
    pub fn unmet(&self) -> impl Iterator<Item = &WorkloadFigures> {
        self.after.iter().filter(|workload| match workload.verdict() {
            Some(summary::Verdict::TooClose) => !self.left_alone.contains(&workload.name),
            verdict => verdict == Some(summary::Verdict::Missed),
        })
    }
}

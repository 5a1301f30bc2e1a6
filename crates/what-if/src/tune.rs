//! Searches limits for a ruleset that meets the goals, and confirms it on work that the search did not see.
//!
//! Candidates rank by, in order: not dropping or postponing work that the starting ruleset gets done; meeting the
//! goals in every trial; having a margin; and being a small change.

mod confirm;
mod findings;
mod hours;
mod score;
mod search;
mod space;
#[cfg(test)]
mod tests;
mod trials;

use ampgate::ConfigError;
use serde::Serialize;

use self::hours::Blocks;
use self::score::Scorecard;
pub use self::score::Tolerances;
use self::space::{AxisValues, Space};
use self::trials::Trials;
use crate::summary::Tally;
use crate::sweep::{Axis, Setting, Subject, Value, WorkloadFigures, label, workload_names};

/// What to search, and how hard.
#[derive(Debug, Clone, PartialEq)]
pub struct Search {
    /// Limits or the reserve. A limit without values gets round numbers from 1 up. The present value is always tried.
    ///
    /// With none, the ruleset's own limits are searched, and if they cannot meet the goals, every workload's.
    pub axes: Vec<Axis>,
    /// The seeds on which a random scenario is searched. Twice as many confirm the answer.
    pub seeds: usize,
    /// The most rulesets that one round tries.
    pub budget: usize,
    /// What is asked of a ruleset beyond its goals.
    pub standards: Tolerances,
}

/// What a search found.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tuning {
    /// Whether the goals are met, and how surely.
    pub verdict: Verdict,
    /// Each searched setting, changed or not. If nothing meets the goals, these are the nearest.
    pub settings: Vec<Choice>,
    /// The answer, in sentences.
    pub findings: Vec<String>,
    /// The seeds of `before` and `after`. For a random scenario the search saw none of them.
    pub seeds: Vec<u64>,
    /// Each workload under the starting ruleset.
    pub before: Vec<WorkloadFigures>,
    /// The same workloads under `settings`.
    pub after: Vec<WorkloadFigures>,
    /// For a log, the same workloads under `settings` in the hours that the search did not see.
    pub held_out: Option<Vec<WorkloadFigures>>,
    /// How many rulesets the settings can make.
    pub space: u64,
    /// How many of them were simulated.
    pub candidates: usize,
    /// In how many simulations.
    pub simulations: usize,
    /// Whether every ruleset that could rank higher was tried.
    pub exhaustive: bool,
    /// What the figures rest on, in sentences.
    pub caveats: Vec<String>,
}

/// How a search ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Verdict {
    /// The starting ruleset meets the goals.
    AlreadyMet,
    /// Another does, also on seeds or hours that the search did not see.
    Confirmed,
    /// Another does on what was searched, but it failed on a fresh seed or no unseen hours were left.
    Unconfirmed,
    /// None that was tried does.
    NotFound,
}

/// The value chosen for one setting.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The setting.
    pub setting: Setting,
    /// In the starting ruleset.
    pub from: Value,
    /// In the answer.
    pub to: Value,
}

impl Search {
    /// The default number of `seeds`.
    pub const SEEDS: usize = 4;
    /// The default `budget`.
    pub const BUDGET: usize = 200;

    /// With the default effort and standards.
    pub fn new(axes: Vec<Axis>) -> Self {
        Self { axes, seeds: Self::SEEDS, budget: Self::BUDGET, standards: Tolerances::default() }
    }

    /// Searches on rayon's threads, calling `done` after each simulation. The answer is the same on any number.
    pub fn run(&self, subject: &Subject, done: impl Fn() + Sync) -> Result<Tuning, ConfigError> {
        if !self.axes.is_empty() {
            return self.run_on_axes(subject, &done);
        }
        let over = |settings: &[Setting]| {
            let axis = |setting: &Setting| Axis { setting: setting.clone(), values: Vec::new() };
            Self { axes: settings.iter().map(axis).collect(), ..*self }.run_on_axes(subject, &done)
        };
        let (own, missing) = (subject.rules.limits(), subject.rules.missing_limits());
        if own.is_empty() {
            return over(&missing);
        }
        let mut narrow = over(&own)?;
        if narrow.verdict != Verdict::NotFound || missing.is_empty() {
            return Ok(narrow);
        }
        let wide = over(&[own, missing].concat())?;
        if wide.verdict != Verdict::NotFound {
            return Ok(wide);
        }
        narrow.findings.push(findings::wider_search(&wide));
        Ok(narrow)
    }

    fn run_on_axes(
        &self,
        subject: &Subject,
        done: &(impl Fn() + Sync),
    ) -> Result<Tuning, ConfigError> {
        let space = self.space(subject)?;
        let blocks = (!subject.is_random()).then(|| Blocks::of(&subject.scenario));
        let mut trials = Trials::new(subject, &space, blocks.as_ref(), self, done);
        let tested = match &blocks {
            Some(blocks) => confirm::on_hours(&mut trials, subject.seed(0), blocks.length)?,
            None => confirm::on_seeds(&mut trials, subject, self.seeds.max(1))?,
        };
        let point = &tested.found.point;
        let (before, after) =
            (trials.cards(&space.start(), &tested.shown)?, trials.cards(point, &tested.shown)?);
        let held_out = tested.held_out.map(|trial| trials.cards(point, &[trial])).transpose()?;
        let names = workload_names(tallies(&before).into_iter().chain(tallies(&after)));
        let choice = |(axis_values, &index): (&AxisValues, &usize)| Choice {
            setting: axis_values.setting.clone(),
            from: axis_values.values[axis_values.start],
            to: axis_values.values[index],
        };
        let mut tuning = Tuning {
            verdict: tested.verdict,
            settings: space.0.iter().zip(point).map(choice).collect(),
            findings: Vec::new(),
            seeds: tested.shown.iter().map(|trial| trial.seed).collect(),
            before: WorkloadFigures::all(&names, &tallies(&before), None),
            after: WorkloadFigures::all(&names, &tallies(&after), Some(&tallies(&before))),
            held_out: held_out.map(|cards| WorkloadFigures::all(&names, &tallies(&cards), None)),
            space: space.size(),
            candidates: trials.candidates(),
            simulations: trials.simulations,
            exhaustive: tested.found.exhaustive,
            caveats: subject.caveats_for(&self.axes),
        };
        let work_loser =
            trials.work_loser().map(|(point, how)| (label(space.settings(point)), how));
        tuning.findings = findings::of(&tuning, &tested, work_loser);
        Ok(tuning)
    }

    fn space(&self, subject: &Subject) -> Result<Space, ConfigError> {
        if subject.scenario.rules.workloads().iter().all(|workload| workload.goal.is_none()) {
            return Err(ConfigError::new(
                "no workload has a goal, so there is nothing to tune for",
            )
            .with_help(
                r#"give a workload one, such as goal = { response = "10s", percent = 95 }"#,
            ));
        }
        if let Some(axis) = self.axes.iter().find(|axis| !axis.setting.is_rule()) {
            return Err(ConfigError::new(format!("`{}` is no part of a ruleset", axis.setting)));
        }
        if self.axes.is_empty() {
            return Err(ConfigError::new("there is no limit to search")
                .with_help("name a workload or a throttle with --limit"));
        }
        if ![self.standards.margin, self.standards.postponed]
            .iter()
            .all(|part| (0.0..=1.0).contains(part))
        {
            return Err(ConfigError::new("`margin` and `postponed` must be from 0 to 1"));
        }
        subject.check(&self.axes)?;
        let axis_values =
            |axis: &Axis| Ok(AxisValues::new(axis.clone(), subject.present(&axis.setting)?));
        self.axes.iter().map(axis_values).collect::<Result<_, _>>().map(Space)
    }
}

impl Tuning {
    /// The subject's text with the chosen values. `None` unless they meet goals that the starting ruleset misses.
    pub fn ruleset(&self, subject: &Subject) -> Result<Option<String>, ConfigError> {
        let settings: Vec<_> =
            self.settings.iter().map(|choice| (&choice.setting, choice.to)).collect();
        let is_new = self.verdict != Verdict::NotFound
            && self.settings.iter().any(|choice| choice.from != choice.to);
        is_new.then(|| subject.rules.with(&settings)).transpose()
    }
}

fn tallies(cards: &[Scorecard]) -> Vec<&[Tally]> {
    cards.iter().map(|card| &card.tallies[..]).collect()
}

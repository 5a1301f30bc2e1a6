//! A request's `plan`: steps shaped by EXPLAIN text.

use ampgate::ConfigError;
use ampgate::file::{PlainOr, Size, Spanned, TimeSpan};
use ampgate_classify::{Plan, PlanError, PlanLock, PlanStep, StepAmps};
use serde::Deserialize;

use super::quantity::{self, Drawn};
use super::step::{self, DEFAULT_WRITES};
use crate::model::{Amount, Amps, Lock, Split, Spool, Stage, Step, System};

/// A file's name, alone or with the work that its steps share.
pub(super) type PlanChoice = Spanned<PlainOr<String, PlanKeys>>;

/// A plan, and the work that its steps share in proportion to their estimates.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct PlanKeys {
    /// The path of the EXPLAIN text, relative to this file.
    file: String,
    /// The request's CPU time over all AMPs. Default: each step's estimate on each of its AMPs.
    cpu: Option<Drawn<TimeSpan>>,
    /// The request's physical bytes.
    io: Option<Drawn<Size>>,
    /// As for a step.
    skew: Option<Spanned<f64>>,
    /// As for a step.
    spread: Option<Spanned<f64>>,
}

pub(super) fn split(choice: &PlanChoice) -> (&str, Option<&PlanKeys>) {
    match &choice.value {
        PlainOr::Plain(file) => (file, None),
        PlainOr::Table(keys) => (&keys.file, Some(keys)),
    }
}

/// Reads the text of an EXPLAIN.
///
/// # Errors
///
/// Fails, with a position in `text`, if the text is not one whole plan.
pub fn load_plan(text: &str) -> Result<Plan, ConfigError> {
    text.parse()
        .map_err(|error: PlanError| ConfigError::new(error.message).at(error.offset..error.offset))
}

/// The work of a whole request.
#[derive(Default)]
struct Demand {
    cpu: Option<Amount>,
    io: Amount,
    split: Split,
}

pub(super) fn stages(
    plan: &Plan,
    keys: Option<&PlanKeys>,
    system: &System,
) -> Result<Vec<Stage>, ConfigError> {
    let demand = match keys {
        None => Demand::default(),
        Some(keys) => Demand {
            cpu: keys.cpu.as_ref().map(|cpu| quantity::amount("cpu", Some(cpu))).transpose()?,
            io: quantity::amount("io", keys.io.as_ref())?,
            split: step::split(&keys.skew, &keys.spread)?,
        },
    };
    // A step's cost is its time on each of its AMPs. A plan without times shares the work by AMPs alone.
    let width = |step: &PlanStep| f64::from(step.scope.amps(system.amps()));
    let estimated = |step: &PlanStep| step.estimate.unwrap_or_default().as_secs_f64() * width(step);
    let has_times = plan.steps().any(|step| estimated(step) > 0.0);
    let cost = |step: &PlanStep| if has_times { estimated(step) } else { width(step) };
    let total: f64 = plan.steps().map(cost).sum();

    let stage = |planned: &Vec<PlanStep>| {
        let mut steps = Vec::new();
        for planned in planned {
            let mut locks = planned.locks.iter().filter(|lock| !lock.row).map(table_lock);
            if planned.scope != StepAmps::None {
                let part = cost(planned) / total;
                steps.push(Step {
                    cpu: demand
                        .cpu
                        .map_or(Amount::Fixed(estimated(planned)), |cpu| cpu.scaled(part)),
                    io: demand.io.scaled(part),
                    split: demand.split.clone(),
                    lock: locks.next(),
                    ..shape(planned, system)
                });
            }
            steps.extend(locks.map(|lock| Step {
                amps: Amps::Any(1),
                lock: Some(lock),
                ..Step::default()
            }));
        }
        (!steps.is_empty()).then(|| Stage::parallel(steps))
    };
    Ok(plan.stages.iter().filter_map(stage).collect())
}

fn shape(planned: &PlanStep, system: &System) -> Step {
    let spool = |bytes: u64| {
        Box::new(Spool { bytes: Amount::Fixed(bytes as f64), writes: DEFAULT_WRITES, keep: false })
    };
    Step {
        amps: if planned.scope == StepAmps::All {
            Amps::All
        } else {
            Amps::Any(planned.scope.amps(system.amps()))
        },
        redistribute: planned.redistributes,
        spool: planned.bytes.map(spool),
        ..Step::default()
    }
}

fn table_lock(lock: &PlanLock) -> Box<Lock> {
    Box::new(Lock { table: lock.table.as_str().into(), mode: lock.mode, row: None })
}

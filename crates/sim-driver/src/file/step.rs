//! A request's `steps`.

use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{Size, Spanned, Table, TimeSpan};
use ampgate_classify::{Query, Target, fold};
use serde::Deserialize;

use super::quantity::{self, Drawn, Unit, refuse, within, within_or};
use super::top::{TopKeys, TopRules};
use super::{Entry, Tables, source};
use crate::draw::Draw;
use crate::model::{Amount, Amps, Lock, LockMode, Split, Spool, Stage, Step, System};

/// The most steps in one request, parallel ones included.
const MAX_STEPS: usize = 10_000;
const MAX_REPEAT: u32 = 1_000_000;
const MAX_WRITES: u16 = 10_000;
pub(super) const DEFAULT_WRITES: u16 = 10;

/// One task on each of some AMPs, or a group of `parallel` steps.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct StepKeys {
    /// One AMP's number, or "any" for one drawn at random. Left out: all AMPs.
    #[cfg_attr(feature = "schema", schemars(with = "Option<ampgate::file::PlainOr<u32, String>>"))]
    amp: Option<Spanned<toml::Value>>,
    /// This many AMPs, drawn at random.
    amps: Option<Spanned<u32>>,
    /// CPU time in total over the step's AMPs.
    cpu: Option<Drawn<TimeSpan>>,
    /// CPU time for each AMP of the system, in place of `cpu`.
    cpu_by_amp: Option<Spanned<Vec<TimeSpan>>>,
    /// Physical bytes in total, split as the CPU is.
    io: Option<Drawn<Size>>,
    /// Fixed time on each AMP, with its AWT and no CPU.
    hold: Option<Drawn<TimeSpan>>,
    /// One AMP, drawn per request, gets this multiple of the mean; the total stays.
    skew: Option<Spanned<f64>>,
    /// Each AMP's share is multiplied by a uniform draw from 1 ± spread.
    spread: Option<Spanned<f64>>,
    /// The optimizer's time, used only to classify.
    estimate: Option<Spanned<TimeSpan>>,
    /// Whether each task needs a second, spawned AWT.
    redistribute: Option<Spanned<bool>>,
    /// Whether each task is repeated on its fallback AMP before it ends.
    fallback: Option<Spanned<bool>>,
    /// The lock that it takes first and holds until its transaction ends.
    lock: Option<Spanned<Table<LockKeys>>>,
    /// The bytes of spool that it writes in total.
    spool: Option<Drawn<Size>>,
    /// The spool is written in this many equal pieces. Default: 10.
    writes: Option<Spanned<u16>>,
    /// Keeps the spool until the request ends, instead of until the next step does.
    keep_spool: Option<Spanned<bool>>,
    /// Makes it a TOP N. `cpu`, `io` and `spool` are then those of the full scan.
    top: Option<Spanned<Table<TopKeys>>>,
    /// Runs it this many times in turn, with fresh draws.
    repeat: Option<Spanned<u32>>,
    /// Steps that run side by side.
    parallel: Option<Spanned<Tables<StepKeys>>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct LockKeys {
    /// The table's name, such as "sales.orders".
    table: Spanned<String>,
    /// How strong the lock is.
    #[cfg_attr(feature = "schema", schemars(extend("enum" = LockMode::ALL.map(LockMode::name))))]
    mode: Spanned<String>,
    /// Locks only the row with this number or key, on the step's `amp`.
    #[cfg_attr(feature = "schema", schemars(with = "Option<ampgate::file::PlainOr<i64, String>>"))]
    row: Option<Spanned<toml::Value>>,
    /// The step's `amp`, which may stand here beside `row`.
    #[cfg_attr(feature = "schema", schemars(with = "Option<ampgate::file::PlainOr<u32, String>>"))]
    amp: Option<Spanned<toml::Value>>,
}

/// The stages, and what the rules can tell from them.
pub(super) fn compile(
    written: &[Spanned<Entry<StepKeys>>],
    system: &System,
    top: &TopRules,
) -> Result<(Vec<Stage>, Query), ConfigError> {
    let (mut stages, mut query) = (Vec::new(), Query::default());
    let mut estimates = Vec::new();
    for outer in written {
        let times = within_or("repeat", &outer.repeat, 1..=MAX_REPEAT, 1)?;
        let (mut steps, mut sequels) = (Vec::new(), Vec::new());
        for keys in members(outer)? {
            estimates.push([keys
                .estimate
                .as_ref()
                .map_or(Duration::ZERO, |time| time.0.saturating_mul(times))]);
            if estimates.len() > MAX_STEPS {
                return Err(
                    keys.error(format!("a request's `steps` pass the limit of {MAX_STEPS}"))
                );
            }
            let mut step = keys.step(system)?;
            if let Some(keys) = &keys.top {
                sequels.extend(keys.apply(&mut step, &mut query, top, system)?);
            }
            steps.push(step);
        }
        let groups = [steps, sequels].into_iter().filter(|steps| !steps.is_empty());
        stages.extend(groups.map(|steps| Stage { times, ..Stage::parallel(steps) }));
    }
    query.estimated_time =
        estimates.into_iter().flatten().fold(Duration::ZERO, Duration::saturating_add);
    for step in stages.iter().flat_map(|stage| &stage.steps) {
        query.all_amp |= step.amps == Amps::All;
        query.amps = query.amps.max(step.amps.count(system.amps()));
        query.targets.extend(step.lock.iter().map(|lock| Target::table(&*lock.table)));
    }
    Ok((stages, query))
}

/// The steps of a `parallel` group and of the groups in it, or the one step.
fn members(
    outer: &Spanned<Entry<StepKeys>>,
) -> Result<Vec<&Spanned<Entry<StepKeys>>>, ConfigError> {
    let Some(group) = &outer.parallel else { return Ok(vec![outer]) };
    if group.is_empty() {
        return Err(group.error("`parallel` has no steps"));
    }
    outer.check_only_a_group()?;
    let mut all = Vec::new();
    for inner in group.iter() {
        refuse("repeat", &inner.repeat, "belongs beside `parallel`, not inside it")?;
        all.extend(members(inner)?);
    }
    Ok(all)
}

pub(super) fn split(
    skew: &Option<Spanned<f64>>,
    spread: &Option<Spanned<f64>>,
) -> Result<Split, ConfigError> {
    let skew = within_or("skew", skew, 1.0..=System::MAX_AMPS.into(), 1.0)?;
    let spread = self::spread(spread)?;
    Ok(if (skew, spread) == (1.0, 0.0) { Split::Even } else { Split::Uneven { skew, spread } })
}

fn spread(written: &Option<Spanned<f64>>) -> Result<f64, ConfigError> {
    within_or("spread", written, 0.0..=1.0, 0.0)
}

impl StepKeys {
    fn check_only_a_group(&self) -> Result<(), ConfigError> {
        macro_rules! refuse_all {
            ($($key:ident),*) => {{
                let Self { parallel: _, repeat: _, $($key),* } = self;
                $(refuse(stringify!($key), $key, "belongs in the steps of `parallel`, not beside it")?;)*
            }};
        }
        refuse_all!(
            amp,
            amps,
            cpu,
            cpu_by_amp,
            io,
            hold,
            skew,
            spread,
            estimate,
            redistribute,
            fallback,
            lock,
            spool,
            writes,
            keep_spool,
            top
        );
        Ok(())
    }

    fn step(&self, system: &System) -> Result<Step, ConfigError> {
        let amps = self.placement(system)?;
        let (cpu, split) = match &self.cpu_by_amp {
            Some(list) => self.listed_cpu(list, system)?,
            None => (quantity::amount("cpu", self.cpu.as_ref())?, split(&self.skew, &self.spread)?),
        };
        Ok(Step {
            amps,
            cpu,
            split,
            io: quantity::amount("io", self.io.as_ref())?,
            fixed_time: quantity::wait("hold", self.hold.as_ref())?,
            redistribute: is_set(&self.redistribute),
            fallback: is_set(&self.fallback),
            lock: self.lock.as_ref().map(|keys| keys.lock(amps)).transpose()?,
            spool: self.written_spool()?,
        })
    }

    fn amp(&self) -> Result<Option<&Spanned<toml::Value>>, ConfigError> {
        match (&self.amp, self.lock.as_ref().and_then(|lock| lock.amp.as_ref())) {
            (Some(own), Some(of_lock)) if own.value != of_lock.value => {
                Err(of_lock.error("a lock's `amp` must be its step's"))
            }
            (own, of_lock) => Ok(own.as_ref().or(of_lock)),
        }
    }

    fn placement(&self, system: &System) -> Result<Amps, ConfigError> {
        let amp = self.amp()?;
        if amp.is_some() || self.amps.is_some() {
            refuse(
                "cpu_by_amp",
                &self.cpu_by_amp,
                "covers all AMPs, so it cannot go with `amp` or `amps`",
            )?;
            refuse("top", &self.top, "chooses its own AMPs, so it cannot go with `amp` or `amps`")?;
        }
        let Some(amp) = amp else {
            let some = self.amps.as_ref().map(|count| within("amps", count, 1..=System::MAX_AMPS));
            return Ok(some.transpose()?.map_or(Amps::All, Amps::Any));
        };
        refuse("amps", &self.amps, "cannot go with `amp`")?;
        let number = amp.as_integer().and_then(|number| u32::try_from(number).ok());
        match (number, amp.as_str()) {
            (Some(number), _) if number < system.amps() => Ok(Amps::One(number)),
            (_, Some(word)) if word.trim().eq_ignore_ascii_case("any") => Ok(Amps::Any(1)),
            _ => Err(amp.error(format!(
                "`amp` must be \"any\" or an AMP's number, from 0 to {}",
                system.amps() - 1
            ))),
        }
    }

    fn listed_cpu(
        &self,
        list: &Spanned<Vec<TimeSpan>>,
        system: &System,
    ) -> Result<(Amount, Split), ConfigError> {
        let reason = "cannot go with `cpu_by_amp`";
        refuse("cpu", &self.cpu, reason)?;
        refuse("skew", &self.skew, reason)?;
        let spread = spread(&self.spread)?;
        if list.len() != system.amps() as usize {
            let (values, amps) = (list.len(), system.amps());
            return Err(list.error(format!(
                "`cpu_by_amp` needs one value for each of the {amps} AMPs, and has {values}"
            )));
        }
        let total: f64 = list.iter().map(|cpu| cpu.number()).sum();
        if total == 0.0 {
            return Ok((Amount::ZERO, split(&None, &self.spread)?));
        }
        let fractions = list.iter().map(|cpu| cpu.number() / total).collect();
        Ok((Amount::Fixed(total), Split::Listed { fractions, spread }))
    }

    fn written_spool(&self) -> Result<Option<Box<Spool>>, ConfigError> {
        if self.spool.is_none() {
            refuse("writes", &self.writes, "needs `spool`")?;
            refuse("keep_spool", &self.keep_spool, "needs `spool`")?;
            return Ok(None);
        }
        Ok(Some(Box::new(Spool {
            bytes: quantity::amount("spool", self.spool.as_ref())?,
            writes: within_or("writes", &self.writes, 1..=MAX_WRITES, DEFAULT_WRITES)?,
            keep: is_set(&self.keep_spool),
        })))
    }
}

fn is_set(flag: &Option<Spanned<bool>>) -> bool {
    flag.as_ref().is_some_and(|flag| flag.value)
}

impl LockKeys {
    fn lock(&self, amps: Amps) -> Result<Box<Lock>, ConfigError> {
        if !matches!(amps, Amps::One(_) | Amps::Any(1)) {
            refuse("row", &self.row, "needs the step's `amp`, because a row is on one AMP")?;
        }
        let table = source::name("table", &self.table)?.into();
        Ok(Box::new(Lock {
            table,
            mode: self.mode.parsed::<LockMode>()?,
            row: self.row.as_ref().map(row).transpose()?,
        }))
    }
}

/// A row's number. A key is hashed, as a primary index is.
fn row(written: &Spanned<toml::Value>) -> Result<u64, ConfigError> {
    match &written.value {
        toml::Value::Integer(number) => Ok(number.cast_unsigned()),
        toml::Value::String(key) => Ok(key
            .trim()
            .parse()
            .map_or_else(|_| Draw::of_text(&fold(key)).bits(), i64::cast_unsigned)),
        _ => Err(written.error("`row` must be a whole number or text")),
    }
}

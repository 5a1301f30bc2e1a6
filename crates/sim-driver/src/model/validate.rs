//! The checks that keep a scenario built in code from panicking or hanging the engine.
//!
//! A scenario file makes them too, where it can point at the line.

use std::time::Duration;

use super::{
    Amount, Amps, Arrivals, Job, MAX_REQUESTS, MAX_STEPS, Scenario, Split, Step, Stream, System,
};
use crate::SimError;

fn require(
    is_valid: bool,
    key: &'static str,
    problem: impl FnOnce() -> String,
) -> Result<(), SimError> {
    if is_valid { Ok(()) } else { Err(SimError::Invalid { key, problem: problem() }) }
}

fn count(key: &'static str, value: u32, most: u32) -> Result<(), SimError> {
    require((1..=most).contains(&value), key, || format!("must be from 1 to {most}, not {value}"))
}

fn positive(key: &'static str, value: f64) -> Result<(), SimError> {
    require(value > 0.0 && value.is_finite(), key, || format!("must be above zero, not {value}"))
}

fn fraction(key: &'static str, value: f64) -> Result<(), SimError> {
    require((0.0..=1.0).contains(&value), key, || format!("must be from 0 to 1, not {value}"))
}

fn interval(key: &'static str, value: Duration) -> Result<(), SimError> {
    positive(key, value.as_secs_f64())
}

fn sizes(key: &'static str, values: &[f64]) -> Result<(), SimError> {
    // Far above any real demand, and far below where products of these overflow.
    const MOST: f64 = 1e20;
    require(values.iter().all(|value| (0.0..=MOST).contains(value)), key, || {
        format!("must be from 0 to {MOST:e}")
    })
}

fn amount(key: &'static str, amount: Amount) -> Result<(), SimError> {
    match amount {
        Amount::Fixed(value) | Amount::Exponential { mean: value } => sizes(key, &[value]),
        Amount::Uniform { min: a, max: b } | Amount::LogNormal { mean: a, sigma: b } => {
            sizes(key, &[a, b])
        }
    }
}

impl Scenario {
    pub(crate) fn validate(&self) -> Result<(), SimError> {
        self.system.validate()?;
        self.streams.iter().try_for_each(Stream::validate)?;
        if self.least_requests() > MAX_REQUESTS {
            return Err(SimError::TooManyRequests);
        }
        let scripted = self.requests.iter().map(|request| &request.job);
        scripted
            .chain(self.streams.iter().flat_map(|stream| &stream.jobs))
            .try_for_each(|job| job.validate(&self.system))?;

        let scripted = self.requests.iter().map(|request| request.job.steps());
        let drawn = self.streams.iter().map(|stream| {
            stream.jobs.iter().map(|job| job.steps()).sum::<f64>() / stream.jobs.len() as f64
                * stream.least_requests()
        });
        if scripted.chain(drawn).sum::<f64>() > MAX_STEPS as f64 {
            return Err(SimError::TooManySteps);
        }
        Ok(())
    }

    /// About how many requests arrive, however slowly they are answered.
    pub(crate) fn least_requests(&self) -> u64 {
        let drawn: f64 = self.streams.iter().map(Stream::least_requests).sum();
        (self.requests.len() as u64).saturating_add(drawn as u64)
    }
}

impl System {
    fn validate(&self) -> Result<(), SimError> {
        count("nodes", self.nodes, Self::MAX_NODES)?;
        count(
            "amps_per_node",
            self.amps_per_node,
            Self::MAX_AMPS_PER_NODE.min(Self::MAX_AMPS / self.nodes),
        )?;
        count("cores_per_node", self.cores_per_node, u32::MAX)?;
        require(self.usable_cpu > 0.0 && self.usable_cpu <= 1.0, "usable_cpu", || {
            "must be above 0 and at most 100%".into()
        })?;
        positive("io_per_node", self.io_per_node)?;
        interval("log_interval", self.log_interval)?;
        interval("deadlock_interval", self.deadlock_interval)?;
        interval("first_retry", self.first_retry)?;
        interval("longest_retry", self.longest_retry)
    }
}

impl Stream {
    fn least_requests(&self) -> f64 {
        let by_time = self.until.map_or(f64::INFINITY, |until| match self.arrivals {
            Arrivals::Poisson { per_second } => {
                per_second * until.saturating_sub(self.from).as_secs_f64()
            }
            Arrivals::Sessions { count, .. } => count.into(),
        });
        by_time.min(self.requests.map_or(f64::INFINITY, |cap| cap as f64))
    }

    fn validate(&self) -> Result<(), SimError> {
        require(!self.jobs.is_empty(), "steps", || "is missing from a stream".into())?;
        require(self.until.is_some() || self.requests.is_some(), "requests", || {
            "or an end must bound a stream".into()
        })?;
        match self.arrivals {
            Arrivals::Poisson { per_second } => positive("rate", per_second),
            Arrivals::Sessions { count: sessions, think, retry } => {
                count("sessions", sessions, MAX_REQUESTS as u32)?;
                amount("think", think)?;
                interval("retry", retry)
            }
        }
    }
}

impl Job {
    fn steps(&self) -> f64 {
        self.stages.iter().map(|stage| f64::from(stage.times) * stage.steps.len() as f64).sum()
    }

    fn validate(&self, system: &System) -> Result<(), SimError> {
        self.stages.iter().try_for_each(|stage| {
            count("times", stage.times, u32::MAX)?;
            stage.steps.iter().try_for_each(|step| step.validate(system))
        })
    }
}

impl Step {
    fn validate(&self, system: &System) -> Result<(), SimError> {
        amount("cpu", self.cpu)?;
        amount("io", self.io)?;
        amount("hold", self.fixed_time)?;
        if let Some(spool) = &self.spool {
            amount("spool", spool.bytes)?;
            count("writes", spool.writes.into(), u16::MAX.into())?;
        }
        let amps = match self.amps {
            Amps::All => system.amps(),
            Amps::One(amp) => {
                require(amp < system.amps(), "amp", || {
                    format!("is {amp}, but the last AMP is {}", system.amps() - 1)
                })?;
                1
            }
            Amps::Any(amps) => count("amps", amps, u32::MAX).map(|()| amps.min(system.amps()))?,
            Amps::BySession => 1,
            Amps::None => {
                let idle = self.cpu.mean() == 0.0 && self.io.mean() == 0.0 && self.spool.is_none();
                return require(idle, "amps", || {
                    "is none, so the step can have no CPU, I/O or spool".into()
                });
            }
        };
        match &self.split {
            Split::Even => Ok(()),
            Split::Uneven { skew, spread } => {
                sizes("skew", &[*skew])?;
                fraction("spread", *spread)
            }
            Split::Listed { fractions, spread } => {
                fraction("spread", *spread)?;
                require(fractions.len() == amps as usize, "cpu_by_amp", || {
                    format!("must have {amps} values")
                })?;
                sizes("cpu_by_amp", fractions)
            }
        }
    }
}

//! The checks that every scenario must pass, whether a file or a program built it.
//!
//! An error's key path uses the keys of the scenario file, and is relative to the part that was
//! checked. The file's reader calls each part's `validate` as soon as it has made that part.

use std::ops::Range;
use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::Under;
use ampgate_awt_core::Limits;

use super::check::{Checked, TOO_LATE, each, interval, invalid, reachable, require, within};
use super::{
    Amount, Amps, Arrivals, Job, MAX_REQUESTS, MAX_TIME, Pool, Request, Scenario, Split, Stage,
    Step, Stream, System,
};

/// This is far above any real demand, and far below where products of amounts overflow.
const MAX_AMOUNT: f64 = 1e20;
/// A lognormal with a larger `sigma` has a mean that no run is long enough to show.
const MAX_SIGMA: f64 = 4.0;
const MAX_REPEAT: u32 = 1_000_000;
const MAX_WRITES: u16 = 10_000;

impl Scenario {
    /// Checks that the scenario can be simulated. Every simulation begins with this check.
    ///
    /// # Errors
    /// Returns the first value that is out of range or contradicts another. The error's path has
    /// the keys of a scenario file and the indexes of this value, as in `request[2].steps[0].cpu`.
    pub fn validate(&self) -> Result<(), ConfigError> {
        self.validate_and_count_steps().map(drop)
    }

    /// Also returns about how many steps all requests have, so that each job is made only once.
    pub(crate) fn validate_and_count_steps(&self) -> Checked<f64> {
        self.system.validate().under("system")?;
        let mut steps = 0.0;
        each("request", self.requests.iter(), |request| {
            request.validate(&self.system)?;
            steps += request.job.steps();
            let pool = request.links.as_ref().and_then(|links| links.pool);
            let pool = pool.map(|index| self.pools.get(index as usize));
            let is_usable = |pool: &Pool| pool.grows || !pool.sessions.is_empty();
            require(pool.is_none_or(|it| it.is_some_and(is_usable)), "pool", "has no connections")
        })?;
        each("stream", &self.streams, |stream| stream.validate(&self.system))?;
        each("action", &self.actions, |action| reachable("at", action.at))?;
        self.check_ids()?;
        Ok(steps + self.least_steps_of_streams())
    }

    pub(crate) fn check_ids(&self) -> Checked {
        let mut ids: Vec<u64> = self.requests.schedule().map(|request| request.id).collect();
        ids.sort_unstable();
        if let Some(&[id, _]) = ids.array_windows().find(|[first, second]| first == second) {
            let later = (0..ids.len()).rfind(|&n| self.requests.scheduled(n).id == id);
            let error = ConfigError::new(format!("two requests have the `id` {id}"));
            return Err(error.under("id").under(later.unwrap_or(0)).under("request"));
        }
        let mut earlier: Vec<Range<u64>> = Vec::new();
        each("stream", &self.streams, |stream| {
            let Some(own) = stream.own_ids() else { return Ok(()) };
            let next_id = ids.get(ids.partition_point(|&id| id < own.start)).copied();
            let reaching = earlier.iter().filter(|other| other.end > own.start);
            let taken = reaching.map(|other| other.start.max(own.start)).chain(next_id);
            if let Some(id) = taken.min().filter(|&id| id < own.end) {
                let message = format!("this stream can reach the `id` {id}, which is taken");
                let help = "cap it with `requests`, or leave `id` out";
                return Err(ConfigError::new(message).with_help(help).under("id"));
            }
            earlier.push(own);
            Ok(())
        })
    }
}

impl System {
    pub(crate) fn validate(&self) -> Checked {
        within("amps_per_node", self.amps_per_node, 1..=Self::MAX_AMPS_PER_NODE)?;
        within("nodes", self.nodes, 1..=Self::MAX_NODES)?;
        let too_many =
            format_args!("times `amps_per_node` passes the limit of {} AMPs", Self::MAX_AMPS);
        require(self.amps() <= Self::MAX_AMPS, "nodes", too_many)?;
        within("cores_per_node", self.cores_per_node, 1..=Self::MAX_CORES_PER_NODE)?;
        // The least is above 1%, so that a fraction written in place of a percentage is refused.
        let is_usable = (0.02..=1.0).contains(&self.usable_cpu);
        require(is_usable, "usable_cpu", "must be from 2 to 100 percent")?;
        Limits::new(self.awts_per_amp, 0)
            .map_err(|error| invalid("awts_per_amp", format_args!("does not fit: {error}")))?;
        rate("io_per_node", self.io_per_node)?;
        reachable("latency", self.latency)?;
        for (key, timer) in [
            ("log_interval", self.log_interval),
            ("deadlock_interval", self.deadlock_interval),
            ("first_retry", self.first_retry),
            ("longest_retry", self.longest_retry),
        ] {
            // With a shorter timer, a run would spend more time on the timer than on the work.
            require(timer >= Duration::from_millis(1), key, "must be at least 1ms")?;
            reachable(key, timer)?;
        }
        // The error points at the value that was changed from its default.
        let in_order = self.first_retry <= self.longest_retry;
        if self.longest_retry == Self::default().longest_retry {
            return require(in_order, "first_retry", "must be at most `longest_retry`");
        }
        require(in_order, "longest_retry", "must be at least `first_retry`")
    }
}

fn rate(key: &str, per_second: f64) -> Checked {
    require(per_second.is_normal() && per_second > 0.0, key, "must be a rate above zero")
}

impl Request {
    pub(crate) fn validate(&self, system: &System) -> Checked {
        reachable("at", self.at)?;
        let has_session = self.transaction.is_none() || self.session.is_some();
        require(has_session, "transaction", "needs a `session` that its other requests share")?;
        if let Some(links) = &self.links {
            reachable("lag", links.lag)?;
            require(links.part_of.is_none() || links.pool.is_none(), "pool", "is not for a part")?;
        }
        self.job.validate(system)
    }
}

impl Stream {
    pub(crate) fn validate(&self, system: &System) -> Checked {
        reachable("from", self.from)?;
        if let Some(until) = self.until {
            interval("until", until)?;
            let problem = "must be before `until` and within the scenario's `duration`";
            require(self.from < until, "from", problem)?;
        } else if self.requests.is_none() {
            let help = "give it `requests` or `until`, or give the scenario a `duration`";
            return Err(ConfigError::new("this stream never ends").with_help(help));
        }
        match self.arrivals {
            Arrivals::Poisson { per_second } => rate("rate", per_second)?,
            Arrivals::Sessions { count, think, retry } => {
                within("sessions", count.into(), 1..=MAX_REQUESTS)?;
                think.validate_wait("think")?;
                interval("retry", retry)?;
            }
        }
        require(!self.jobs.is_empty(), "steps", "are missing, because the stream has no job")?;
        self.jobs.iter().try_for_each(|job| job.validate(system))?;
        if self.requests.is_none() && self.fastest_rate(system).is_infinite() {
            let message = "this stream takes no time, so it would never leave its first instant";
            let help = "give it `think`, steps that take time, or a cap of `requests`";
            return Err(ConfigError::new(message).with_help(help));
        }
        Ok(())
    }
}

impl Job {
    fn validate(&self, system: &System) -> Checked {
        reachable("parse", self.parse)?;
        each("steps", &self.stages, |stage| stage.validate(system))
    }
}

impl Stage {
    pub(crate) fn validate(&self, system: &System) -> Checked {
        within("repeat", self.times, 1..=MAX_REPEAT)?;
        match &self.steps[..] {
            [step] => step.validate(system),
            steps => each("parallel", steps, |step| step.validate(system)),
        }
    }
}

impl Step {
    pub(crate) fn validate(&self, system: &System) -> Checked {
        self.cpu.validate("cpu")?;
        self.io.validate("io")?;
        self.fixed_time.validate_wait("hold")?;
        size("divided_time", self.divided_time)?;
        if let Some(spool) = &self.spool {
            spool.bytes.validate("spool")?;
            within("writes", spool.writes, 1..=MAX_WRITES)?;
        }
        if self.lock.as_ref().is_some_and(|lock| lock.row.is_some()) {
            let on_one_amp = matches!(self.amps, Amps::One(_) | Amps::Any(1) | Amps::BySession);
            let problem = "needs the step's `amp`, because a row is on one AMP";
            require(on_one_amp, "row", problem).under("lock")?;
        }
        let last = system.amps() - 1;
        match self.amps {
            Amps::All | Amps::BySession => {}
            Amps::One(amp) => {
                require(amp <= last, "amp", format_args!("is {amp}, but the last AMP is {last}"))?
            }
            Amps::Any(amps) => within("amps", amps, 1..=System::MAX_AMPS)?,
            Amps::None => {
                let idle = self.cpu.mean() == 0.0 && self.io.mean() == 0.0 && self.spool.is_none();
                require(idle, "amps", "is none, so the step can have no CPU, I/O or spool")?;
            }
        }
        match &self.split {
            Split::Even => Ok(()),
            Split::Uneven { skew, spread } => {
                within("skew", *skew, 1.0..=System::MAX_AMPS.into())?;
                within("spread", *spread, 0.0..=1.0)
            }
            Split::Listed { fractions, spread } => {
                let amps = self.amps.count(system.amps()) as usize;
                let given = fractions.len();
                let problem =
                    format_args!("needs one value for each of the {amps} AMPs, not {given}");
                require(given == amps, "cpu_by_amp", problem)?;
                fractions.iter().try_for_each(|&fraction| size("cpu_by_amp", fraction))?;
                within("spread", *spread, 0.0..=1.0)
            }
        }
    }
}

fn size(key: &str, value: f64) -> Checked {
    let problem = format_args!("must be from 0 to {MAX_AMOUNT:e}");
    require((0.0..=MAX_AMOUNT).contains(&value), key, problem)
}

impl Amount {
    #[inline]
    fn validate(self, key: &str) -> Checked {
        size(key, self.mean())?;
        match self {
            Self::Fixed(_) | Self::Exponential { .. } => Ok(()),
            Self::Uniform { min, max } => {
                size(key, min)?;
                require(min <= max, "uniform", "takes two bounds, the lower first").under(key)
            }
            Self::LogNormal { sigma, .. } => {
                within("sigma", sigma, 0.0..=MAX_SIGMA).under("lognormal").under(key)
            }
        }
    }

    /// Checks an amount of time that passes on the clock, and so must fit in a run.
    fn validate_wait(self, key: &str) -> Checked {
        self.validate(key)?;
        require(self.mean() <= MAX_TIME.as_secs_f64(), key, TOO_LATE)
    }
}

#[cfg(test)]
mod tests;

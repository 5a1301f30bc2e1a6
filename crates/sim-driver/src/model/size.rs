//! How much work a scenario brings, worked out before it runs.

use super::{Arrivals, Job, Scenario, Stage, Step, Stream, System};

impl Scenario {
    /// Returns about how many requests arrive, however slowly they are answered.
    pub fn least_requests(&self) -> u64 {
        let drawn: f64 = self.streams.iter().map(Stream::least_requests).sum();
        (self.requests.len() as u64).saturating_add(drawn as u64)
    }

    /// Returns about how many steps those requests have, with each repeat counted.
    pub(crate) fn least_steps(&self) -> f64 {
        let scheduled = self.requests.iter().map(|request| request.job.steps());
        let drawn = self.streams.iter().map(|stream| {
            let steps: f64 = stream.jobs.iter().map(|job| job.steps()).sum();
            steps / stream.jobs.len() as f64 * stream.least_requests()
        });
        scheduled.chain(drawn).sum()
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

    /// Returns about how many requests the stream sends in a second if nothing delays them.
    pub(crate) fn fastest_rate(&self, system: &System) -> f64 {
        match self.arrivals {
            Arrivals::Poisson { per_second } => per_second,
            Arrivals::Sessions { count, think, .. } => {
                let job = &self.jobs[0];
                let by_time = f64::from(count) / (job.seconds_alone(system) + think.mean());
                let cpu = job.total(|step| step.cpu.mean());
                let cores = f64::from(system.nodes) * system.usable_cores();
                if cpu > 0.0 { by_time.min(cores / cpu) } else { by_time }
            }
        }
    }
}

impl Job {
    /// Measures the job's size as the mean seconds of CPU and of fixed time in all its steps.
    pub fn seconds_of_work(&self) -> f64 {
        self.total(|step| step.cpu.mean() + step.fixed_time.mean())
    }

    /// Counts the job's steps, with each repeat counted.
    pub(crate) fn steps(&self) -> f64 {
        self.total(|_| 1.0)
    }

    fn total(&self, figure: impl Fn(&Step) -> f64) -> f64 {
        let steps =
            self.stages.iter().flat_map(|stage| stage.steps.iter().map(|step| (stage.times, step)));
        steps.map(|(times, step)| f64::from(times) * figure(step)).sum()
    }

    /// Returns the job's mean time on an idle system.
    fn seconds_alone(&self, system: &System) -> f64 {
        let step_time = |step: &Step| {
            let amps = f64::from(step.amps.count(system.amps()).max(1));
            let io = step.io.mean() / system.io_per_node / amps.min(system.nodes.into());
            step.cpu.mean() / amps + io + step.fixed_time.mean()
        };
        let stage_time = |stage: &Stage| {
            let longest = stage.steps.iter().map(step_time).fold(0.0, f64::max);
            f64::from(stage.times) * (system.latency.as_secs_f64() + longest)
        };
        self.parse.as_secs_f64() + self.stages.iter().map(stage_time).sum::<f64>()
    }
}

//! What the seed decides in a scenario.
//!
//! Each struct is taken apart in full, so that a new field cannot be overlooked here.

use super::{Amount, Amps, Arrivals, Job, Request, Scenario, Split, Spool, Stage, Step, Stream};

/// What another seed can change in a run. Each variant includes those before it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Randomness {
    /// Every seed gives the same run.
    #[default]
    None,
    /// The same work arrives, but the seed picks the AMPs that do it. A replayed log is like this.
    Placement,
    /// The seed decides when requests arrive, or how much work they bring.
    Demand,
}

impl Scenario {
    /// Says what another seed can change.
    pub fn randomness(&self) -> Randomness {
        let Self {
            system,
            requests,
            streams,
            rules: _,
            start: _,
            seed: _,
            keep_workloads: _,
            spool_limits: _,
            actions: _,
            pools: _,
        } = self;
        let scheduled = requests.iter().map(|request| {
            let Request { job, id: _, at: _, session: _, follows: _, transaction: _, links: _ } =
                request;
            in_job(&job, system.amps())
        });
        most(scheduled.chain(streams.iter().map(|stream| in_stream(stream, system.amps()))))
    }
}

fn most(parts: impl IntoIterator<Item = Randomness>) -> Randomness {
    parts.into_iter().max().unwrap_or_default()
}

fn in_amount(amount: Amount) -> Randomness {
    if matches!(amount, Amount::Fixed(_)) { Randomness::None } else { Randomness::Demand }
}

fn in_stream(stream: &Stream, all_amps: u32) -> Randomness {
    let Stream { jobs, arrivals, from: _, until: _, requests: _, first_id: _ } = stream;
    let timing = match arrivals {
        Arrivals::Poisson { per_second: _ } => Randomness::Demand,
        Arrivals::Sessions { think, count: _, retry: _ } => in_amount(*think),
    };
    timing.max(most(jobs.iter().map(|job| in_job(job, all_amps))))
}

fn in_job(job: &Job, all_amps: u32) -> Randomness {
    let Job {
        stages,
        hot_amp,
        source: _,
        query: _,
        logged_workload: _,
        parse: _,
        counted: _,
        first_phase: _,
        failure: _,
    } = job;
    let steps = stages.iter().flat_map(|Stage { steps, times: _ }| steps);
    let drawn = steps.map(|step| in_step(step, all_amps));
    // The hot AMP decides where every step runs.
    most(drawn.filter(|&drawn| hot_amp.is_none() || drawn != Randomness::Placement))
}

fn in_step(step: &Step, all_amps: u32) -> Randomness {
    let Step {
        amps,
        cpu,
        io,
        fixed_time,
        divided_time: _,
        split,
        spool,
        fallback: _,
        redistribute: _,
        lock: _,
    } = step;
    let spool = spool.as_deref().map_or(Amount::ZERO, |Spool { bytes, writes: _, keep: _ }| *bytes);
    let choice_of_amps = match *amps {
        Amps::Any(count) if count < all_amps => Randomness::Placement,
        Amps::Any(_) | Amps::All | Amps::One(_) | Amps::BySession | Amps::None => Randomness::None,
    };
    let division = match *split {
        // A spread changes the step's total, as well as each AMP's part of it.
        Split::Uneven { spread, skew: _ } if spread > 0.0 => Randomness::Demand,
        Split::Listed { spread, fractions: _ } if spread > 0.0 => Randomness::Demand,
        Split::Uneven { .. } if amps.count(all_amps) > 1 => Randomness::Placement,
        Split::Uneven { .. } | Split::Listed { .. } | Split::Even => Randomness::None,
    };
    most([*cpu, *io, *fixed_time, spool].map(in_amount)).max(choice_of_amps).max(division)
}

#[cfg(test)]
mod tests {
    use rstest::rstest;

    use super::Randomness::{self, Demand, Placement};
    use crate::{Options, Scenario, simulate};

    /// Runs twenty requests with each of two seeds. The runs must differ exactly when the scenario
    /// is said to be random, and placement alone must leave the total CPU as it was.
    #[track_caller]
    fn check(keys: &str, step: &str, expected: Randomness) {
        let text = format!("system.nodes = 2\n{keys}\nsteps = [{{ {step} }}]");
        let scenario = Scenario::from_toml(&text).unwrap();
        assert_eq!(scenario.randomness(), expected);
        let [one, other] = [1, 2].map(|seed| {
            simulate(&Scenario { seed, ..scenario.clone() }, &Options::default()).unwrap()
        });
        let differ = one.records != other.records || one.awts != other.awts;
        assert_eq!(differ, scenario.randomness() != Randomness::None);
        if expected == Placement {
            let total = |cpu: &[std::time::Duration]| cpu.iter().sum::<std::time::Duration>();
            assert!(total(&one.cpu_by_node).abs_diff(total(&other.cpu_by_node)).as_millis() < 1);
        }
    }

    #[rstest]
    #[case("cpu = '1s', io = '1GB', hold = '1s', spool = '1MB'", Randomness::None)]
    #[case("cpu = '1s', amp = 3", Randomness::None)]
    #[case("cpu = '1s', amp = 3, skew = 2", Randomness::None)]
    #[case("cpu = '1s', amps = 8", Randomness::None)]
    #[case("cpu = '1s', top = { n = 1, of = 1000 }", Randomness::None)]
    #[case("cpu_by_amp = ['1s', '2s', '1s', '1s', '1s', '1s', '1s', '1s']", Randomness::None)]
    #[case("cpu = '1s', amp = 'any'", Placement)]
    #[case("cpu = '1s', amps = 3", Placement)]
    #[case("cpu = '1s', skew = 2", Placement)]
    #[case("cpu = '1s', spread = 0.5", Demand)]
    #[case("cpu_by_amp = ['1s', '2s', '1s', '1s', '1s', '1s', '1s', '1s'], spread = 0.5", Demand)]
    #[case("cpu.exponential = '1s'", Demand)]
    #[case("io.uniform = ['1GB', '2GB']", Demand)]
    #[case("hold.lognormal = { mean = '1s', sigma = 1 }", Demand)]
    #[case("cpu = '1s', spool.exponential = '1MB'", Demand)]
    fn a_step_is_random_if_two_seeds_differ(#[case] step: &str, #[case] expected: Randomness) {
        check("[[request]]\ncount = 20", step, expected);
        check("[[stream]]\nrequests = 20\nsessions = 2", step, expected);
    }

    #[rstest]
    #[case("sessions = 2\nthink = '1s'\nuser = ['ann', 'bob']", Randomness::None)]
    #[case("sessions = 2\nthink.exponential = '1s'", Demand)]
    #[case("rate = '1/s'", Demand)]
    fn a_stream_is_random_if_two_seeds_differ(#[case] keys: &str, #[case] expected: Randomness) {
        check(&format!("[[stream]]\nrequests = 20\n{keys}"), "cpu = '1s'", expected);
    }
}

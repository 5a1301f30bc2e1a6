//! Judging how well the baseline explains the log, and finding the likeliest cause if it does not.

use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_classify::fold;
use ampgate_dbql::Outcome;
use ampgate_sim_driver::{Options, Scenario, SimError};
use jiff::civil::DateTime;

use super::assumptions::Assumptions;
use super::baseline::{Baseline, Misfit, Treatment};
use super::log_rows::LogRows;
use super::times::Times;
use crate::by_name::ByName;
use crate::fidelity::{Cause, Fidelity, FidelityVerdict, Fit, WorkloadFidelity};
use crate::summary::NO_WORKLOAD;

/// A workload is poorly explained if its delay or its run time is off by this fraction of its
/// logged response time in all,
const POOR_IN_ALL: f64 = 0.2;
/// or if its hours are off by this fraction, when an excess in one does not offset another's lack.
const POOR_BY_HOUR: f64 = 0.5;
/// A mean that is off by fewer seconds than this is within what timestamps can show.
const NEGLIGIBLE: f64 = 0.02;
/// Requests matter if they are more than this fraction of a workload or of the log.
const NOTABLE: f64 = 0.05;

/// The sums of some requests' times, in seconds.
#[derive(Debug, Clone, Copy, Default)]
struct Sums {
    requests: u64,
    logged_delay: f64,
    logged_response: f64,
    delay: Misfit,
    run: Misfit,
}

#[derive(Debug, Default)]
struct Workload {
    all: Sums,
    /// The sums of each hour, by its number since the hour in which the run starts.
    hours: BTreeMap<u64, Sums>,
    requests: u64,
    /// How many more of them complete in the simulation than in the log.
    more_completed: i64,
    /// The seconds by which each rule delays its requests for longer than the log does.
    excess_by_rule: BTreeMap<Arc<str>, f64>,
}

type Judged = Result<(Baseline, Fidelity), SimError>;

/// A baseline with its fidelity. It is simulated on first use, which can be beside another run.
#[derive(Debug)]
pub(super) struct LazyBaseline(LazyLock<Judged, Box<dyn FnOnce() -> Judged + Send>>);

impl LazyBaseline {
    /// Takes the log's scenario under the logged rules.
    pub(super) fn new(
        scenario: Scenario,
        log: Arc<LogRows>,
        assumptions: Assumptions,
        options: Options,
    ) -> Self {
        Self(LazyLock::new(Box::new(move || {
            let rules = scenario.rules.clone();
            let baseline = Baseline::simulate(scenario, &log, &options)?;
            let fidelity = judge(&log, &baseline, &rules, &assumptions);
            Ok((baseline, fidelity))
        })))
    }

    /// Stands in for logged rules that are not known, so that fidelity cannot be tested.
    pub(super) fn from_trial(log: &LogRows, shortfalls: Arc<[f64]>) -> Self {
        let baseline = Baseline::from_trial(log, shortfalls);
        let cause = Some(Cause::NoLoggedRules);
        let fidelity = Fidelity { verdict: FidelityVerdict::Unknown, workloads: Vec::new(), cause };
        Self(LazyLock::new(Box::new(|| Ok((baseline, fidelity)))))
    }

    pub(super) fn get(&self) -> Result<&(Baseline, Fidelity), SimError> {
        self.0.as_ref().map_err(Clone::clone)
    }
}

/// Holds a simulation under the logged `rules` against the rows that the figures count.
fn judge(
    log: &LogRows,
    baseline: &Baseline,
    rules: &Ruleset,
    assumptions: &Assumptions,
) -> Fidelity {
    let first_hour = log.start.date().at(log.start.hour(), 0, 0, 0);
    let since_hour = log.start.duration_since(first_hour).unsigned_abs();
    let mut workloads = ByName::<Workload>::default();
    for workload in rules.workloads().iter() {
        workloads.index(&workload.name, Workload::default);
    }
    // The index of the simulation's workload that has the name of each logged one.
    let logged_names = assumptions.priorities.iter();
    let namesakes: Vec<_> =
        logged_names.map(|it| workloads.index(&it.name, Workload::default)).collect();
    let mut misplaced = 0;
    for (index, row) in log.rows.iter().enumerate().filter(|(_, it)| log.period.contains(&it.at)) {
        let treatment = baseline.treatment(index);
        let (simulated, is_completed) = treatment.result();
        let Treatment { workload, rule, .. } = treatment;
        let name = workload.as_ref().map_or(NO_WORKLOAD, |workload| &workload.name);
        let index = workloads.index(name, Workload::default);
        misplaced +=
            u64::from(row.workloads.is_some_and(|[n, _]| namesakes[usize::from(n)] != index));
        let workload = &mut workloads.entries[index].1;
        workload.requests += 1;
        workload.more_completed +=
            i64::from(is_completed) - i64::from(row.timing.outcome == Outcome::Completed);
        let Some((logged, simulated)) = Times::logged(&row).zip(simulated) else { continue };
        let hour = workload.hours.entry((since_hour + row.at).as_secs() / 3600).or_default();
        for sums in [&mut workload.all, hour] {
            sums.add(row.parse, logged, simulated);
        }
        if let Some(rule) = rule {
            *workload.excess_by_rule.entry(rule.name.clone()).or_default() +=
                simulated.delay - logged.delay;
        }
    }
    workloads.entries.retain(|(_, workload)| workload.requests > 0);
    let workloads = &workloads.entries;

    let requests = workloads.iter().map(|(_, it)| it.requests).sum::<u64>() as f64;
    let time: f64 = workloads.iter().map(|(_, it)| it.all.logged_response).sum();
    let has_goal = |name: &str| {
        rules.workloads().iter().any(|it| !it.goals.is_empty() && fold(&it.name) == fold(name))
    };
    let poor = workloads.iter().filter(|(name, it)| {
        let is_large = it.requests as f64 > NOTABLE * requests
            || it.misfit().max(it.all.logged_response) > NOTABLE * time;
        it.is_poor() && (is_large || has_goal(name))
    });
    let worst = poor.max_by(|a, b| a.1.misfit().total_cmp(&b.1.misfit()));
    let cause = if misplaced as f64 > NOTABLE * requests {
        Some(Cause::OtherWorkloads { requests: misplaced })
    } else {
        worst.map(|(name, workload)| workload.cause(name, assumptions))
    };
    Fidelity {
        verdict: if cause.is_some() { FidelityVerdict::Poor } else { FidelityVerdict::Good },
        workloads: workloads.iter().map(|(name, it)| it.fidelity(name, first_hour)).collect(),
        cause,
    }
}

impl Sums {
    fn add(&mut self, parse: Duration, logged: Times, simulated: Times) {
        self.requests += 1;
        self.logged_delay += logged.delay;
        self.logged_response += parse.as_secs_f64() + logged.response();
        self.delay.add(simulated.delay - logged.delay);
        self.run.add(simulated.run - logged.run);
    }

    /// Returns the seconds by which the delay and the run time are off, beyond what chance does.
    fn bias(&self) -> f64 {
        [self.delay, self.run].iter().filter(|it| it.is_one_sided()).map(|it| it.net.abs()).sum()
    }

    fn means(&self) -> Fit {
        let mean = |sum: f64| sum / self.requests.max(1) as f64;
        Fit {
            requests: self.requests,
            logged_delay: mean(self.logged_delay),
            simulated_delay: mean(self.logged_delay + self.delay.net).max(0.0),
            logged_response: mean(self.logged_response),
            simulated_response: mean(self.logged_response + self.delay.net + self.run.net),
        }
    }
}

impl Workload {
    /// Returns the seconds by which the hours are off, summed.
    fn misfit(&self) -> f64 {
        self.hours.values().map(Sums::bias).sum::<f64>().max(self.all.bias())
    }

    fn has_other_outcomes(&self) -> bool {
        self.more_completed.abs() as f64 > NOTABLE * self.requests as f64
    }

    fn is_poor(&self) -> bool {
        let allowed = |fraction: f64| {
            (fraction * self.all.logged_response).max(NEGLIGIBLE * self.all.requests as f64)
        };
        self.has_other_outcomes()
            || self.all.bias() > allowed(POOR_IN_ALL)
            || self.misfit() > allowed(POOR_BY_HOUR)
    }

    /// Blames the run times if they are off, because the delays then follow from them.
    fn cause(&self, name: &str, assumptions: &Assumptions) -> Cause {
        let workload = name.to_owned();
        let [delay, run] = [self.all.delay.net, self.all.run.net];
        let logged_run = self.all.logged_response - self.all.logged_delay;
        let run_is_off = run.abs() > POOR_IN_ALL * logged_run && run * delay >= 0.0;
        let rules = self.excess_by_rule.iter();
        let rule = rules.max_by(|a, b| a.1.total_cmp(b.1)).map(|(rule, _)| rule.to_string());
        match (run_is_off || run.abs() > delay.abs(), delay > 0.0) {
            _ if self.has_other_outcomes() => Cause::OtherOutcomes { workload },
            (true, _) if assumptions.system_inferred => Cause::SystemInferred,
            (true, _) if run > 0.0 && assumptions.is_too_slow() => Cause::SystemTooSlow,
            (true, _) => Cause::UnexplainedRunTime { workload },
            (_, true) => Cause::DelayNotInLog { workload, rule },
            (_, false) => Cause::UnexplainedDelay { workload },
        }
    }

    fn fidelity(&self, name: &str, first_hour: DateTime) -> WorkloadFidelity {
        let hour = |(&number, sums): (&u64, &Sums)| {
            (first_hour.saturating_add(Duration::from_secs(3600 * number)), sums.means())
        };
        WorkloadFidelity {
            name: name.to_owned(),
            is_poor: self.is_poor(),
            all: self.all.means(),
            hours: self.hours.iter().map(hour).collect(),
        }
    }
}

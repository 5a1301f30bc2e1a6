//! Letting a few nodes stand in for many, in a trial or in a simulation for a range.
//!
//! An all-AMP step does the same on every node except the one with its hot AMP, and a log does not
//! say which node that was. So nodes can be dropped, keeping each remaining AMP's work as it is.
//! Only hot AMPs and few-AMP steps crowd onto the remaining nodes, which limits how many can go.

use std::sync::Arc;

use ampgate::ruleset::{RulesetSpec, Thresholds};
use ampgate_sim_driver::model::{Amps, Job, Split, Step, System};

use super::demand::AmpFractions;

#[derive(Debug, Clone, Copy)]
pub(super) struct FewerNodes {
    pub nodes: u32,
    all_amps: u32,
    kept_amps: u32,
    /// The fractions of their CPU and of their I/O that wide steps keep.
    relief: [f64; 2],
}

/// What some jobs ask of a system, as far as it decides how many nodes can go.
#[derive(Debug)]
pub(super) struct Loads<'a> {
    system: &'a System,
    /// For CPU and then for I/O: the amount that is not alike on all nodes, and the total.
    sums: [(f64, f64); 2],
    /// The most CPU and the most I/O that one job has in steps that are not on all AMPs.
    most_on_few: [f64; 2],
}

impl<'a> Loads<'a> {
    pub(super) fn new(system: &'a System) -> Self {
        Self { system, sums: [(0.0, f64::MIN_POSITIVE); 2], most_on_few: [0.0; 2] }
    }

    pub(super) fn add(&mut self, job: &Job) {
        let mut on_few = [0.0; 2];
        for stage in &job.stages {
            for step in &stage.steps {
                let Some(fractions) = AmpFractions::new(step, self.system.amps()) else { continue };
                let is_wide = step.amps == Amps::All;
                let uneven = if is_wide { fractions.hot - fractions.other } else { 1.0 };
                for (resource, amount) in [step.cpu, step.io].into_iter().enumerate() {
                    let amount = f64::from(stage.times) * amount.mean();
                    self.sums[resource].0 += uneven * amount;
                    self.sums[resource].1 += amount;
                    on_few[resource] += if is_wide { 0.0 } else { amount };
                }
            }
        }
        self.most_on_few = [0, 1].map(|resource| self.most_on_few[resource].max(on_few[resource]));
    }
}

impl FewerNodes {
    /// Keeps as few nodes as the `loads` and `rules` allow, or all if less than half could go.
    /// Crowding may add the given fraction to a node's CPU or I/O, and wide steps give up as much.
    pub(super) fn new(loads: &Loads<'_>, rules: &RulesetSpec, crowding: f64) -> Self {
        let system = loads.system;
        let for_rules = least_fraction(loads.most_on_few, rules);
        let uneven = loads.sums.map(|(uneven, all)| uneven / all);
        let most = uneven[0].max(uneven[1]);
        let all = f64::from(system.nodes);
        let fewest = (all * for_rules.max(most / (most + crowding))).ceil().max(1.0);
        let nodes = if 2.0 * fewest <= all { fewest } else { all };
        Self {
            nodes: nodes as u32,
            all_amps: system.amps(),
            kept_amps: nodes as u32 * system.amps_per_node,
            relief: uneven.map(|uneven| (1.0 + uneven * (all / nodes - 1.0)).recip()),
        }
    }

    /// Lowers the exceptions' thresholds over all AMPs to the part of the work that is left.
    pub(super) fn narrow_rules(&self, rules: &mut RulesetSpec) {
        let kept = f64::from(self.kept_amps) / f64::from(self.all_amps);
        for Thresholds { cpu, io, .. } in rules.exceptions.iter_mut().map(|rule| &mut rule.when) {
            *cpu = cpu.map(|cpu| cpu.mul_f64(kept));
            *io = io.map(|io| (io as f64 * kept).ceil() as u64);
        }
    }

    /// Removes the dropped AMPs' work from a job. A job that needs no change stays shared.
    pub(super) fn narrow(&self, job: &mut Arc<Job>) {
        let fractions = |step: &Step| AmpFractions::new(step, self.all_amps);
        let too_wide = |step: &Step| fractions(step).filter(|on| on.amps > self.kept_amps);
        if job.stages.iter().flat_map(|stage| &stage.steps).all(|step| too_wide(step).is_none()) {
            return;
        }
        for step in Arc::make_mut(job).stages.iter_mut().flat_map(|stage| &mut stage.steps) {
            let Some(fractions) = too_wide(step) else { continue };
            let kept = fractions.on(self.kept_amps);
            step.cpu = step.cpu.scaled(kept * self.relief[0]);
            step.io = step.io.scaled(kept * self.relief[1]);
            step.divided_time *= f64::from(self.kept_amps) / f64::from(fractions.amps);
            step.spool = None;
            if let Split::Uneven { skew, .. } = &mut step.split {
                *skew = f64::from(self.kept_amps) * fractions.hot / kept;
            }
        }
    }
}

/// Returns the fraction of the nodes that must stay, so that no threshold falls below what a
/// request on a few AMPs uses. All must stay for a threshold that does not shrink with the work.
fn least_fraction(most_on_few: [f64; 2], rules: &RulesetSpec) -> f64 {
    let mut demotions = rules.workloads.iter().filter_map(|workload| workload.demote_after);
    let thresholds = || rules.exceptions.iter().map(|rule| rule.when);
    if demotions.any(|after| after.cpu.is_some() || after.io.is_some())
        || thresholds().any(|when| when.spool.is_some() || when.cpu_skew.is_some())
        || rules.events.iter().flat_map(|it| &it.when).any(|it| it.cpu_skew_percent.is_some())
    {
        return 1.0;
    }
    let cpu =
        thresholds().filter_map(|when| when.cpu).min().map_or(f64::INFINITY, |it| it.as_secs_f64());
    let io = thresholds().filter_map(|when| when.io).min().map_or(f64::INFINITY, |it| it as f64);
    f64::max(most_on_few[0] / cpu, most_on_few[1] / io).max(0.0)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ampgate_sim_driver::model::Amount;
    use rstest::rstest;

    use super::*;

    fn job(steps: &[(Amps, f64, f64)]) -> Arc<Job> {
        let stage = |&(amps, cpu, skew)| {
            Step {
                amps,
                cpu: Amount::Fixed(cpu),
                split: Split::Uneven { skew, spread: 0.0 },
                ..Step::default()
            }
            .into()
        };
        Arc::new(Job::new(Arc::default(), Arc::default(), steps.iter().map(stage).collect()))
    }

    fn of_hundred_nodes(jobs: &[&Job], rules: &RulesetSpec) -> FewerNodes {
        let system = System { nodes: 100, amps_per_node: 10, ..System::default() };
        let mut loads = Loads::new(&system);
        jobs.iter().for_each(|job| loads.add(job));
        FewerNodes::new(&loads, rules, 0.005)
    }

    /// With 0.1% of the load on one AMP, 17 nodes in 100 add 0.49%, and 16 would add 0.53%.
    #[rstest]
    #[case(0.0, 1)]
    #[case(1.0, 17)]
    #[case(10.0, 100)]
    fn each_node_that_is_left_has_its_old_load(#[case] on_one_amp: f64, #[case] nodes: u32) {
        let mut job =
            job(&[(Amps::All, 1000.0 - on_one_amp, 1.0), (Amps::Any(1), on_one_amp, 1.0)]);
        let fewer = of_hundred_nodes(&[&job], &RulesetSpec::default());
        fewer.narrow(&mut job);
        let cpu: f64 = job.stages.iter().map(|stage| stage.steps[0].cpu.mean()).sum();
        assert_eq!(fewer.nodes, nodes);
        assert!((cpu / f64::from(nodes) - 10.0).abs() < 0.001, "{cpu}");
    }

    /// A request uses 30 s on one AMP, so a threshold of 100 s must not fall below 30%.
    #[test]
    fn thresholds_shrink_with_the_nodes_but_stay_above_narrow_requests() {
        let text = "exception = [{ name = 'Hog', when.cpu = '100s' }]";
        let mut rules = RulesetSpec::from_toml(text).unwrap();
        let jobs = [job(&[(Amps::All, 1e9, 1.0)]), job(&[(Amps::Any(1), 30.0, 1.0)])];
        let fewer = of_hundred_nodes(&[&jobs[0], &jobs[1]], &rules);
        fewer.narrow_rules(&mut rules);
        assert_eq!(
            (fewer.nodes, rules.exceptions[0].when.cpu),
            (30, Some(Duration::from_secs(30)))
        );
    }

    #[test]
    fn the_hot_amp_keeps_its_work() {
        let mut job = job(&[(Amps::All, 1000.0, 2.0)]);
        let fewer = of_hundred_nodes(&[&job], &RulesetSpec::default());
        fewer.narrow(&mut job);
        let step = &job.stages[0].steps[0];
        assert!(fewer.nodes < 20);
        assert!(
            (step.cpu.mean() * AmpFractions::new(step, fewer.kept_amps).unwrap().hot - 2.0).abs()
                < 0.01
        );
    }
}

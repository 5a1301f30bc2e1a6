//! A smaller stand-in for a large log, on which a search can try many rulesets quickly.
//!
//! A sketch runs on fewer nodes, and has only a sample of each workload that is too light to slow
//! any other. It only chooses among rulesets. Every reported figure comes from the whole log.

use std::sync::Arc;

use ampgate::ruleset::{Id, Target, WorkloadId};
use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::model::{Amps, Job, Links, Requests, Scheduled, Step};
use foldhash::{HashMap, HashSet};

use crate::packed::{Packed, with_jobs_of};
use crate::replay::{Router, on_fewer_nodes};

/// A log with fewer node steps than this is simulated in a moment, and needs no sketch.
const LEAST_NODE_STEPS: f64 = 100_000.0;
/// Admitting and recording a request takes about as long as this many steps on one node.
const NODE_STEPS_OF_A_REQUEST: f64 = 8.0;
/// A workload is light if it uses at most this fraction of the log's CPU, and of its I/O.
const LIGHT: f64 = 0.002;
/// A sample has about this many requests beyond the highest percentile that it must show.
const BEYOND_PERCENTILE: f64 = 200.0;
/// Every sample must show this percentile.
const LEAST_PERCENTILE: f64 = 95.0;

/// The requests of a log's sketch.
pub(super) struct Sketch {
    requests: Arc<Requests>,
    /// The indexes of those that stand for others.
    samples: Vec<usize>,
}

impl Sketch {
    /// Returns `None` for a log that is small already, or whose sketch would not halve its work.
    pub(super) fn new(log: &Scenario) -> Option<Self> {
        let whole = Some(node_steps(log)).filter(|&steps| steps >= LEAST_NODE_STEPS)?;
        let mut router = Router::new(&log.rules);
        let routes: Vec<_> = log.requests.jobs().map(|it| route(log, &mut router, &it)).collect();
        let fractions = kept_fractions(log, &routes);
        let (mut requests, mut samples) = (Packed::default(), Vec::new());
        let mut draws = Draws::default();
        for (index, request) in log.requests.schedule().enumerate() {
            let fraction = fractions[routes[index].0.index()];
            if fraction < 1.0 {
                if draws.of(&request) >= fraction {
                    continue;
                }
                samples.push(requests.len());
            }
            requests.push(&request.with_job(index));
        }
        let sketch = Self { requests: Arc::new(with_jobs_of(&log.requests, requests)), samples };
        (2.0 * node_steps(&sketch.of(log)?) <= whole).then_some(sketch)
    }

    /// Returns the sketch of the log under any rules. This is `None` if they limit a sampled
    /// request, because a sample does not queue as its whole workload would.
    pub(super) fn of(&self, log: &Scenario) -> Option<Scenario> {
        let mut router = Router::new(&log.rules);
        if self.samples.iter().any(|&index| route(log, &mut router, &self.requests.job(index)).1) {
            return None;
        }
        let sampled = Scenario { requests: self.requests.clone(), ..log.clone() };
        Some(on_fewer_nodes(&sampled).unwrap_or(sampled))
    }
}

/// Measures the work of simulating a scenario, in steps on one node.
fn node_steps(scenario: &Scenario) -> f64 {
    let nodes = |step: &Step| if step.amps == Amps::All { scenario.system.nodes } else { 1 };
    let own = |job: &Job| job.total(|step| nodes(step).into());
    scenario.requests.jobs().map(|job| NODE_STEPS_OF_A_REQUEST + own(&job)).sum()
}

/// Returns a request's workload, and whether any throttle or meter counts the request.
fn route(log: &Scenario, router: &mut Router<'_>, job: &Job) -> (WorkloadId, bool) {
    let route = log.rules.route(router.prepare(&job.source), &job.query);
    let logged = job.logged_workload.as_deref();
    let kept = logged.filter(|_| log.keep_workloads).and_then(|it| log.rules.find_workload(it));
    let workload = kept.unwrap_or_else(|| route.workload(logged).workload);
    let is_limited = !log.rules.workloads()[workload].throttles.is_empty()
        || route.throttles_by_criteria().next().is_some()
        || route.meters().next().is_some();
    (workload, is_limited)
}

/// What decides whether a workload can be sampled.
#[derive(Clone, Default)]
struct Load {
    /// The number of its sessions. A request without one counts as a session.
    sessions: f64,
    /// Its CPU and its I/O.
    used: [f64; 2],
    /// Whether a rule limits one of its requests, or another workload depends on one.
    is_needed_whole: bool,
}

/// Returns the fraction of each workload's sessions that the sketch keeps.
fn kept_fractions(log: &Scenario, routes: &[(WorkloadId, bool)]) -> Vec<f64> {
    let all_links = log.requests.schedule().filter_map(|request| request.links);
    let named = |links: Arc<Links>| {
        Vec::from_iter(links.after.iter().map(|it| it.request()).chain(links.part_of))
    };
    let awaited: HashSet<u64> = all_links.flat_map(named).collect();
    let mut loads = vec![Load::default(); log.rules.workloads().len()];
    let mut sessions = HashMap::default();
    for (request, &(workload, is_limited)) in log.requests.iter().zip(routes) {
        let previous = request.session.and_then(|session| sessions.insert(session, workload));
        let other = previous.filter(|&previous| previous != workload);
        if let Some(other) = other {
            loads[other.index()].is_needed_whole = true;
        }
        let load = &mut loads[workload.index()];
        load.sessions += f64::from(previous.is_none());
        load.used[0] += request.job.total(|step| step.cpu.mean());
        load.used[1] += request.job.total(|step| step.io.mean());
        load.is_needed_whole |= is_limited
            || other.is_some()
            || request.part_of().is_some()
            || awaited.contains(&request.id);
    }
    let totals = [0, 1].map(|resource| loads.iter().map(|it| it.used[resource]).sum::<f64>());
    let fractions = loads.iter().zip(log.rules.workloads()).map(|(load, workload)| {
        let is_light = load.used.iter().zip(totals).all(|(&used, total)| used <= LIGHT * total);
        // A deadline and a throughput depend on every request.
        let percentiles = workload.goals.iter().map(|goal| match goal.target {
            Target::Response { percent, .. } => percent,
            Target::FinishBy(_) | Target::Throughput(_) => 100.0,
        });
        let beyond = 1.0 - percentiles.fold(LEAST_PERCENTILE, f64::max) / 100.0;
        let enough = (BEYOND_PERCENTILE / (beyond * load.sessions)).min(1.0);
        if is_light && !load.is_needed_whole { enough } else { 1.0 }
    });
    fractions.collect()
}

/// Gives each session a number from 0 to 1. Steps of the golden ratio spread the numbers evenly
/// over the day, and keep time with no period in the work.
#[derive(Default)]
struct Draws {
    last: f64,
    by_session: HashMap<u64, f64>,
}

impl Draws {
    fn of(&mut self, request: &Scheduled) -> f64 {
        const GOLDEN_STEP: f64 = 0.618_033_988_749_895;
        let mut next = || {
            self.last = (self.last + GOLDEN_STEP).fract();
            self.last
        };
        match request.session {
            Some(session) => *self.by_session.entry(session).or_insert_with(next),
            None => next(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use ampgate::Ruleset;
    use ampgate_classify::Source;
    use ampgate_sim_driver::model::{Amount, Milestone, Request, System};
    use rstest::rstest;

    use super::*;

    fn rules(keys: &str) -> Arc<Ruleset> {
        let text = format!("[[workload]]\nname = 'Web'\nmatch.user = 'web'\n{keys}");
        Arc::new(Ruleset::from_toml(&text).unwrap())
    }

    /// Web has 40,000 requests of a millisecond each, and one other request uses `other_cpu`.
    fn log(keys: &str, other_cpu: f64) -> Scenario {
        let job = |user: &str, amps, cpu| {
            let step = Step { amps, cpu: Amount::Fixed(cpu), ..Step::default() };
            Arc::new(Job::new(Source::user(user).into(), Arc::default(), vec![step.into()]))
        };
        let jobs = std::iter::repeat_n(job("web", Amps::Any(1), 0.001), 40_000);
        let jobs = jobs.chain([job("other", Amps::All, other_cpu)]).zip(0..);
        let requests = jobs.map(|(job, id)| Request::new(id, Duration::from_secs(id), job));
        let empty = Scenario::new(System::default(), rules(keys));
        Scenario { requests: Arc::new(requests.collect()), ..empty }
    }

    /// Returns the size of Web's sample, in hundreds.
    fn hundreds(log: &Scenario) -> Option<usize> {
        Some((Sketch::new(log)?.samples.len() + 50) / 100)
    }

    #[rstest]
    #[case::no_goal("", 1e6, Some(200 * 20 / 100))]
    #[case::a_high_percentile("goal = { response = '1s', percent = 98 }", 1e6, Some(200 / 2))]
    #[case::every_request("goal = { response = '1s', percent = 100 }", 1e6, None)]
    #[case::a_deadline("goal = { finish_by = '12:00' }", 1e6, None)]
    #[case::a_limit("limit = 9", 1e6, None)]
    #[case::a_meter("[[meter]]\nname = 'All'\nrate = '9/s'", 1e6, None)]
    #[case::just_light("", 40.0 * 500.0, Some(40))]
    #[case::too_heavy("", 40.0 * 498.0, None)]
    fn a_light_workload_keeps_enough_requests_for_its_goal(
        #[case] keys: &str,
        #[case] other_cpu: f64,
        #[case] kept: Option<usize>,
    ) {
        assert_eq!(hundreds(&log(keys, other_cpu)), kept);
    }

    #[rstest]
    fn a_workload_that_another_waits_for_stays_whole(#[values(false, true)] in_session: bool) {
        let mut log = log("", 1e6);
        let mut requests = Vec::from_iter(log.requests.iter());
        let [first, .., other] = &mut requests[..] else { panic!() };
        if in_session {
            (first.session, other.session) = (Some(1), Some(1));
        } else {
            let after = vec![Milestone::Answered(first.id)];
            other.links = Some(Arc::new(Links { after, ..Links::default() }));
        }
        log.requests = Arc::new(requests.into());
        assert_eq!(hundreds(&log), None);
    }

    #[test]
    fn a_session_is_kept_or_left_out_as_a_whole() {
        let mut log = log("", 1e6);
        let in_pairs = |it: Request| Request { session: Some(it.id / 2), ..it };
        log.requests = Arc::new(log.requests.iter().map(in_pairs).collect());
        let Sketch { requests, samples } = Sketch::new(&log).unwrap();
        let mut pairs =
            samples.chunks(2).map(|pair| [pair[0], pair[1]].map(|at| requests.scheduled(at)));
        assert!(pairs.all(|[first, second]| first.session == second.session));
        assert_eq!(hundreds(&log), Some(2 * 40));
    }

    #[test]
    fn a_sample_cannot_show_a_new_limit() {
        let log = log("", 1e6);
        let sketch = Sketch::new(&log).unwrap();
        let shows = |keys| sketch.of(&Scenario { rules: rules(keys), ..log.clone() }).is_some();
        assert_eq!([shows("priority = 'top'"), shows("limit = 9")], [true, false]);
    }
}

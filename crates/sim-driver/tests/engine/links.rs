//! Requests that wait for others, against a plain model, and what becomes of those that never can.

use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::ampgate::Ruleset;
use ampgate_sim_driver::model::*;
use ampgate_sim_driver::{Options, Outcome, Run, Simulation, Successor, simulate};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rstest::rstest;

const HOLDING: &str = "workload = [{ name = 'WD-Default', min_response = '15s' }]";

fn request(id: u64, at: u64, seconds: u64, links: Links) -> Request {
    let step =
        Step { amps: Amps::None, fixed_time: Amount::Fixed(seconds as f64), ..Step::default() };
    let job = Job::new(Arc::default(), Arc::default(), vec![step.into()]);
    Request { links: Some(links.into()), ..Request::new(id, Duration::from_secs(at), job.into()) }
}

fn scenario(requests: Vec<Request>, rules: &str) -> Scenario {
    let empty = Scenario::new(System::default(), Ruleset::from_toml(rules).unwrap().into());
    Scenario { requests: Arc::new(requests.into()), ..empty }
}

fn run(scenario: &Scenario) -> Run {
    let mut run = simulate(scenario, &Options::LEAN).unwrap();
    run.records.sort_by_key(|record| record.query_id);
    run
}

fn after(milestones: &[Milestone]) -> Links {
    Links { after: milestones.to_vec(), ..Links::default() }
}

/// With no limit, each arrival follows from those before it by arithmetic alone.
#[test]
fn a_request_arrives_after_its_milestones_and_its_session() {
    for seed in 0..200 {
        let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
        let (mut requests, mut expected) = (Vec::new(), Vec::<[u64; 2]>::new());
        let mut session_free = [0; 3];
        for id in 0..30 {
            let (at, seconds, lag) =
                (10 * id, random.random_range(0..25), random.random_range(0..3));
            let mut links = Links { lag: Duration::from_secs(lag), ..Links::default() };
            let mut reached = None;
            for _ in 0..random.random_range(0..=id.min(2)) {
                let (other, which) = (random.random_range(0..id), random.random_range(0..2));
                links.after.push([Milestone::Started, Milestone::Answered][which](other));
                reached = reached.max(Some(expected[other as usize][which] + lag));
            }
            links.after.push(Milestone::Answered(999));
            let session = Some(random.random_range(0..6)).filter(|&number| number < 3);
            let arrival = reached.unwrap_or(at).max(session.map_or(0, |it| session_free[it]));
            expected.push([arrival, arrival + seconds]);
            if let Some(session) = session {
                session_free[session] = arrival + seconds;
            }
            let session = session.map(|number| number as u64);
            requests.push(Request { session, ..request(id, at, seconds, links) });
        }
        let run = run(&scenario(requests, ""));
        let arrivals = run.records.iter().map(|it| it.start.duration_since(run.start).as_secs());
        let expected: Vec<_> = expected.iter().map(|&[arrival, _]| arrival as i64).collect();
        assert_eq!(arrivals.collect::<Vec<_>>(), expected, "seed {seed}");
    }
}

#[test]
fn a_pool_serves_in_order_and_reports_the_wait() {
    let pooled = |id| request(id, id, 10, Links { pool: Some(0), ..Links::default() });
    let mut scenario = scenario((0..4).map(pooled).collect(), "");
    scenario.pools = vec![Pool { sessions: vec![71, 72], grows: false }];
    let bounded = run(&scenario);
    let sessions = bounded.records.iter().map(|record| record.session_id.or_zero());
    assert!(sessions.eq([71, 72, 71, 72]));
    assert!(bounded.put_off.values().eq(&[Duration::from_secs(8); 2]));

    scenario.pools[0].grows = true;
    assert_eq!(run(&scenario).end.as_secs(), 13);
    scenario.pools.clear();
    assert!(simulate(&scenario, &Options::LEAN).is_err());
}

/// The call's statement can never start, so neither can what waits for the call or its connection.
#[test]
fn a_stall_leaves_every_waiting_request_unfinished() {
    let pooled = Links { pool: Some(0), ..Links::default() };
    let mut call = request(1, 0, 1, pooled.clone());
    Arc::make_mut(&mut call.job).counted = Counted::Nowhere;
    let statement = request(2, 0, 1, Links { part_of: Some(1), ..after(&[Milestone::Started(1)]) });
    let others = [request(3, 1, 1, after(&[Milestone::Answered(1)])), request(4, 1, 1, pooled)];
    let mut scenario = scenario(
        [call, statement].into_iter().chain(others).collect(),
        "throttle = [{ name = 'T', limit = 0 }]",
    );
    scenario.pools = vec![Pool { sessions: vec![9], grows: false }];
    let run = run(&scenario);
    assert!(run.records.iter().map(|record| record.outcome).eq([Outcome::Unfinished; 4]));
    assert!(run.stall.iter().map(|stuck| stuck.request).eq([2]));
}

#[test]
fn aborting_a_call_rejects_the_statements_that_have_not_started() {
    let part =
        |id, milestone| request(id, 0, 10, Links { part_of: Some(1), ..after(&[milestone]) });
    let call = request(1, 0, 0, Links::default());
    let parts = [part(2, Milestone::Started(1)), part(3, Milestone::Answered(2))];
    let mut scenario = scenario([call].into_iter().chain(parts).collect(), "");
    scenario.actions = vec![Action { at: Duration::from_secs(5), command: Command::Abort(1) }];
    let outcomes = run(&scenario).records.into_iter().map(|record| record.outcome);
    assert!(outcomes.eq([Outcome::Aborted, Outcome::Completed, Outcome::Rejected]));
}

#[test]
fn an_iterator_cannot_have_links() {
    let scenario = scenario(Vec::new(), "");
    let source = [(request(1, 0, 1, Links::default()), Successor::None)].into_iter();
    let error = Simulation::new(&scenario, &Options::LEAN).with_source(source, 0).collect();
    assert!(error.unwrap_err().to_string().contains("links"));
}

/// Request 0 works for 10 s, and its answer is held until 15.
#[rstest]
#[case::a_dependent(Links::default(), after(&[Milestone::Answered(0)]))]
#[case::a_pool(
    Links { pool: Some(0), ..Links::default() },
    Links { pool: Some(0), ..Links::default() },
)]
fn what_follows_a_request_waits_for_its_held_answer(#[case] first: Links, #[case] second: Links) {
    let mut scenario = scenario(vec![request(0, 0, 10, first), request(1, 1, 1, second)], HOLDING);
    scenario.pools = vec![Pool { sessions: vec![71], grows: false }];
    let run = run(&scenario);
    assert_eq!(run.records[1].start.duration_since(run.start).as_secs(), 15);
    assert_eq!(run.end.as_secs(), 30);
}

/// The part works from 1 to 3 and is answered at 16. A call then does its own second of work, while
/// a load job's first row had its answer at 1.
#[rstest]
#[case::a_call(false, 17, 17)]
#[case::a_load_job(true, 1, 16)]
fn a_whole_waits_for_a_held_part(#[case] leads: bool, #[case] response: u64, #[case] end: u64) {
    let whole = request(0, 0, 1, Links { leads_its_parts: leads, ..Links::default() });
    let part = request(1, 1, 2, Links { part_of: Some(0), ..Links::default() });
    let run = run(&scenario(vec![whole, part], HOLDING));
    let holds: Vec<_> = run.records.iter().map(|it| it.response_hold().as_secs()).collect();
    assert_eq!(holds, [0, 13]);
    assert_eq!((run.records[0].response.or_zero().as_secs(), run.end.as_secs()), (response, end));
}

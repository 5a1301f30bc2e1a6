//! A manager with no log starts many requests without its core. On random histories it must answer
//! as one with a log does, whose core sees every request.

use std::sync::atomic::{AtomicU32, Ordering};
use std::task::Poll;
use std::thread;

use ampgate::dbql::Record;
use ampgate::live::{Admit, Locks};
use ampgate::{Manager, Permit, Query, Session, Source};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use rstest::rstest;

use super::{HandClock, ONE_SLOT, poll, rules, secs, start};

const USERS: [&str; 3] = ["ann", "bob", "cy"];

/// A ruleset has a limit for all, a workload, and each of these by chance.
const RULES: [&str; 9] = [
    "[[throttle]]\nname = 'Each'\nper = 'user'\nlimit = 3",
    "[[throttle]]\nname = 'Memory'\ncounts = 'cost'\nlimit = 6",
    "[[throttle]]\nname = 'Ann'\nmatch.user = 'ann'\nlimit = 2\nover_limit = 'reject'",
    "[[throttle]]\nname = 'Soft'\nlimit = 2\nover_limit = 'warn'",
    "[[workload]]\nname = 'Bob'\nmatch.user = 'bob'\nlimit = 2",
    "[[filter]]\nname = 'NoScans'\nmatch = { user = 'cy', full_scan = true }",
    "[[meter]]\nname = 'Rate'\nrate = '3/s'",
    "[[exception]]\nname = 'Slow'\nworkloads = ['Scans']\nwhen.elapsed = '3s'\naction = 'abort'",
    "[[event]]\nname = 'Busy'\nwhen = { workload = 'Scans', active = 2 }
     [[health]]\nname = 'Loaded'\nevents = ['Busy']\nmin_duration = '2s'
     [[state]]\nname = 'Tight'\nhealth = ['Loaded']
     [[throttle]]\nname = 'ByState'\nlimit = { default = 9, Tight = 1 }",
];

fn random_rules(rng: &mut impl Rng) -> String {
    let [all, scans] = [9, 4].map(|most| rng.random_range(1..most));
    let others = Vec::from_iter(RULES.into_iter().filter(|_| rng.random_bool(0.2))).join("\n");
    format!(
        "settings = {{ event_interval = '5s', prevent_mid_transaction_delays = true }}
         [[throttle]]\nname = 'All'\nlimit = {all}
         [[workload]]\nname = 'Scans'\nmatch.full_scan = true\nlimit = {scans}\n{others}"
    )
}

/// Returns all that a manager's users see in the history with this seed.
fn history(seed: u64, has_log: bool) -> Vec<String> {
    let (mut rng, clock) = (Xoshiro256PlusPlus::seed_from_u64(seed), HandClock::default());
    let builder = Manager::builder(rules(&random_rules(&mut rng))).clock(clock.clone());
    let manager = if has_log { builder.log(|_: &[Record]| Ok(())) } else { builder }.start();
    let sessions: [Session; 3] = USERS.map(|user| manager.log_on(Source::user(user)).unwrap());
    let (mut waiting, mut running) = (Vec::<Admit>::new(), Vec::<Permit>::new());
    let mut seen = Vec::new();
    for _ in 0..300 {
        let session = &sessions[rng.random_range(0..USERS.len())];
        let any = rng.random_range(0..running.len().max(1));
        match rng.random_range(0..100) {
            0..38 => {
                let cost = if rng.random_bool(0.1) { 3 } else { 1 };
                let query = Query { cost, full_scan: rng.random_bool(0.3), ..Query::default() };
                waiting.push(session.admit(query));
            }
            38..48 => clock.advance(secs(1)),
            48..51 => session.set_locks([Locks::None, Locks::None, Locks::Read][any % 3]),
            51..55 => seen.extend(describe(&manager)),
            55 => manager.activate(rules(&random_rules(&mut rng))),
            _ if running.is_empty() => {}
            56 => seen.push(format!("{:?}", manager.abort(running[any].id()))),
            57 => seen.push(running[any].workload().to_string()),
            _ => seen.push(format!("{:?}", running.remove(any).check())),
        }
        waiting.retain_mut(|admit| {
            let Poll::Ready(answer) = poll(admit) else { return true };
            seen.push(format!("{answer:?}"));
            running.extend(answer);
            false
        });
    }
    drop((waiting, running));
    drop(sessions);
    assert!(manager.is_idle());
    seen
}

/// Describes a snapshot, without the ids and the order of the counters, which may differ.
fn describe(manager: &Manager) -> Vec<String> {
    let snapshot = manager.snapshot();
    let mut lines = Vec::from_iter(snapshot.counters.iter().map(|it| format!("{it:?}")));
    lines.sort();
    lines.push(format!("{} {:?}", snapshot.state, snapshot.workloads));
    lines.extend(snapshot.running.iter().chain(&snapshot.waiting).map(|it| {
        format!("{:?}", (it.query_id, &it.workload, it.age, it.delay, it.defer, &it.held_by))
    }));
    lines
}

#[rstest]
fn a_log_changes_no_answer() {
    for seed in 0..200 {
        assert_eq!(history(seed, false), history(seed, true), "seed {seed}");
    }
}

#[rstest]
fn a_request_has_its_age_and_its_slot_whenever_it_is_first_asked_about() {
    let clock = HandClock::default();
    let manager = Manager::builder(rules(ONE_SLOT)).clock(clock.clone()).start();
    let session = manager.log_on(Source::user("ann")).unwrap();
    clock.advance(secs(2));
    let _permit = start(&session);
    clock.advance(secs(3));
    session.try_admit(Query::default()).unwrap_err();
    assert_eq!(manager.snapshot().running[0].age, secs(3));
}

#[rstest]
fn a_leaked_permit_keeps_its_slot_after_its_session_ends() {
    let manager = Manager::new(rules(ONE_SLOT));
    std::mem::forget(start(&manager.log_on(Source::user("ann")).unwrap()));
    assert_eq!(manager.counters()[0].used, 1);
}

#[rstest]
fn a_limit_holds_for_more_requests_than_there_are_seats() {
    let manager = Manager::new(rules("throttle = { name = 'All', limit = 200 }"));
    let session = manager.log_on(Source::user("ann")).unwrap();
    let permits = Vec::from_iter((0..300).map_while(|_| session.try_admit(Query::default()).ok()));
    assert_eq!(permits.len(), 200);
}

#[rstest]
fn threads_that_are_express_by_turns_keep_to_the_limit() {
    let manager = Manager::new(rules("throttle = { name = 'All', limit = 3 }"));
    let running = AtomicU32::new(0);
    let client = || {
        let session = manager.log_on(Source::user("ann")).unwrap();
        for request in 0..5000 {
            let _permit = session.admit_blocking(Query::default()).unwrap();
            assert!(running.fetch_add(1, Ordering::Relaxed) < 3);
            if request % 8 == 0 {
                thread::yield_now();
            }
            running.fetch_sub(1, Ordering::Relaxed);
        }
    };
    thread::scope(|scope| (0..5).for_each(|_| _ = scope.spawn(client)));
    assert!(manager.is_idle());
}

//! Many threads that cancel, time out and panic while the ruleset changes under them.
//!
//! `AMPGATE_STRESS_REQUESTS` sets the size. Use a release build for millions.

use std::collections::{BTreeMap, HashSet};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use ampgate::dbql::{Outcome, Record};
use ampgate::live::DEFAULT_BACKLOG;
use ampgate::{Manager, Permit, Query, Reason, Refusal, Ruleset, Session, Source, Usage};
use parking_lot::Mutex;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use rstest::rstest;

use super::{poll, rules};

const THREADS: u64 = 64;
/// Every ruleset has this limit over all requests, and nothing here is allowed past it.
const SLOTS: u32 = 8;

type Tally = BTreeMap<Outcome, u64>;

fn rulesets() -> Vec<Arc<Ruleset>> {
    let variants = [
        r#"
        [[throttle]]
        name = "PerUser"
        per = "user"
        limit = 1
        "#,
        r#"
        [[workload]]
        name = "Long"
        priority = "low"
        match = { estimated_time = { min = "5s" } }
        limit = 2
        max_wait = "2ms"
        [[workload]]
        name = "Penalty"
        limit = 1
        [[exception]]
        name = "Demote"
        workloads = ["Long"]
        when = { cpu = "1s" }
        action = { move_to = "Penalty" }
        "#,
        r#"
        [[throttle]]
        name = "Crowd"
        per = "user"
        limit = 2
        max_queued = 3
        [[filter]]
        name = "Huge"
        match = { estimated_time = { min = "9s" } }
        [[exception]]
        name = "Hog"
        workloads = ["WD-Default"]
        when = { cpu = "2s" }
        action = "abort"
        "#,
    ];
    let common = format!(
        r#"
        settings.queue_order = "priority"
        settings.exception_interval = "1ms"
        settings.block_action = "abort"
        [[throttle]]
        name = "All"
        limit = {SLOTS}
        "#
    );
    variants.map(|variant| rules(&format!("{common}{variant}")).into()).into()
}

struct Client<'a> {
    random: Random,
    running: &'a AtomicU32,
    /// A session whose requests the others sometimes claim to be blocked by.
    shared: &'a Session,
}

impl Client<'_> {
    /// Sends one request. Returns the outcome that the log must have, if the client can know it.
    fn request(&mut self, session: &Session) -> Option<Outcome> {
        let estimated_time = Duration::from_secs(self.random.random_range(0..10));
        let query = Query { estimated_time, ..Query::default() };
        let answer = match self.random.random_range(0..8) {
            0 => session.try_admit(query),
            1 => session.admit_within(query, Duration::from_micros(200)),
            2 => {
                let mut admit = session.admit(query);
                let std::task::Poll::Ready(answer) = poll(&mut admit) else {
                    thread::yield_now();
                    return None;
                };
                answer
            }
            _ => session.admit_blocking(query),
        };
        answer.map_or_else(|refusal| Some(outcome_of(&refusal)), |permit| self.run(permit))
    }

    fn run(&mut self, permit: Permit<'_>) -> Option<Outcome> {
        assert!(self.running.fetch_add(1, SeqCst) < SLOTS, "more run than the limit allows");
        let cpu = Duration::from_secs(self.random.random_range(0..4));
        let verdict = permit.report(Usage { cpu, ..Usage::default() });
        if self.random.random_ratio(1, 8) {
            permit.blocked_by([self.shared.id()]);
            thread::yield_now();
        }
        self.running.fetch_sub(1, SeqCst);
        if self.random.random_ratio(1, 50) {
            let _ = catch_unwind(AssertUnwindSafe(move || {
                let _permit = permit;
                resume_unwind(Box::new(()))
            }));
            return Some(Outcome::Aborted);
        }
        // An abort can still come between now and the drop.
        verdict.err().map(|refusal| outcome_of(&refusal))
    }
}

fn outcome_of(refusal: &Refusal) -> Outcome {
    if matches!(refusal.reason, Reason::Exception | Reason::Blocker | Reason::Administrator) {
        Outcome::Aborted
    } else {
        Outcome::Rejected
    }
}

fn administer(manager: &Manager, is_over: &AtomicBool) -> u64 {
    let (rulesets, mut random, mut reloads) = (rulesets(), Random::seed_from_u64(THREADS), 0);
    while !is_over.load(SeqCst) {
        manager.activate(rulesets[random.random_range(0..rulesets.len())].clone());
        reloads += 1;
        let snapshot = manager.snapshot();
        assert!(snapshot.waiting.iter().all(|waiter| !waiter.held_by.is_empty()), "a waiter fits");
        let all = snapshot.counters.iter().find(|counter| &*counter.rule == "All").unwrap();
        let counted = (all.used as usize, all.waiting as usize);
        assert_eq!(counted, (snapshot.running.len(), snapshot.waiting.len()));
        for request in [snapshot.running.first(), snapshot.waiting.last()].into_iter().flatten() {
            // It may have ended since.
            let _ = match random.random() {
                true => manager.abort(request.id),
                false => manager.move_to(request.id, "WD-Default"),
            };
        }
        thread::sleep(Duration::from_millis(1));
    }
    reloads
}

#[rstest]
fn nothing_leaks_and_every_request_has_one_record() {
    let wanted = std::env::var("AMPGATE_STRESS_REQUESTS").map_or(64_000, |n| n.parse().unwrap());
    let each = u64::div_ceil(wanted, THREADS);
    let log = Arc::new(Mutex::new((HashSet::new(), Tally::new())));
    let kept = log.clone();
    let sink = move |records: &[Record]| {
        let (ids, tally) = &mut *kept.lock();
        for record in records {
            assert!(ids.insert(record.query_id), "two records of one request");
            *tally.entry(record.outcome).or_default() += 1;
        }
        Ok(())
    };
    let manager = Manager::builder(rulesets().remove(0)).log(sink).start();
    let (running, is_over, known) =
        (AtomicU32::new(0), AtomicBool::new(false), Mutex::new(Tally::new()));
    let shared = manager.log_on(Source::user("shared")).unwrap();

    let client = |seed| {
        let mut client =
            Client { random: Random::seed_from_u64(seed), running: &running, shared: &shared };
        let mut session = shared.clone();
        for sent in 0..each {
            // The logger is one thread against 64, and the manager would not make them wait for it.
            while sent % 1000 == 0 && manager.log_status().backlog > DEFAULT_BACKLOG / 2 {
                thread::sleep(Duration::from_millis(10));
            }
            match client.random.random_range(0..40) {
                0 => session = shared.clone(),
                user @ 1..12 => session = manager.log_on(Source::user(format!("u{user}"))).unwrap(),
                _ => {}
            }
            if let Some(outcome) = client.request(&session) {
                *known.lock().entry(outcome).or_default() += 1;
            }
        }
    };
    let reloads = thread::scope(|scope| {
        let administrator = scope.spawn(|| administer(&manager, &is_over));
        let clients: Vec<_> = (0..THREADS).map(|seed| scope.spawn(move || client(seed))).collect();
        let failures = clients.into_iter().filter_map(|client| client.join().err()).count();
        is_over.store(true, SeqCst);
        assert_eq!(failures, 0);
        administrator.join().unwrap()
    });
    drop(shared);

    assert!(manager.counters().iter().all(|c| c.used == 0 && c.waiting == 0 && c.key.is_none()));
    assert!(manager.is_idle());
    manager.close_log().unwrap();
    let (ids, tally) = &*log.lock();
    println!("{} requests and {reloads} reloads: {tally:?}", ids.len());
    assert_eq!(ids.len() as u64, each * THREADS);
    assert_eq!(Vec::from_iter(tally.keys().copied()), Outcome::ALL[..3]);
    assert!(known.lock().iter().all(|(outcome, &count)| tally[outcome] >= count));
}

//! Releases, cancels, timeouts, reloads and aborts against each other and against the timer.

use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use jiff::tz::TimeZone;
use loom::future::block_on;
use loom::thread;
use rstest::rstest;

use super::{PATIENT, Rig, explore, queued, rules, spawn};
use crate::{Query, Reason};

const ONE_SLOT: &str =
    r#"throttle = [{ name = "One", per = "user", limit = 1, max_wait = "10s" }]"#;
const RENAMED: &str = r#"throttle = [{ name = "Other", limit = 1, max_wait = "10s" }]"#;
const TWO_SLOTS: &str = r#"throttle = [{ name = "Two", limit = 2 }]"#;

#[rstest]
fn release_against_cancel_against_timeout_against_reload() {
    let (first, second) = (rules(ONE_SLOT), rules(RENAMED));
    let outcomes = explore(1, move || {
        let mut rig = Rig::new(&first, TimeZone::UTC);
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let cancelled = queued(&rig.session);
        rig.set_time(5);
        let behind = queued(&rig.session);
        rig.start_timer();

        let (manager, second) = (rig.manager.clone(), second.clone());
        let racers = [
            spawn(move || drop(holder)),
            spawn(move || drop(cancelled)),
            spawn(move || manager.activate(second)),
        ];
        rig.set_time(10);
        assert_eq!(block_on(behind), "ran", "the slot must reach the one who still wants it");
        for racer in racers {
            racer.join().unwrap();
        }
        let ["ran", outcome, "ran"] = rig.close()[..] else { panic!("one record each") };
        outcome
    });
    assert_eq!(outcomes, ["cancelled", "cancelled once granted", "timed out"]);
}

#[rstest]
fn a_waiter_and_the_log_agree_on_release_against_timeout_against_reload() {
    let (first, second) = (rules(ONE_SLOT), rules(RENAMED));
    let outcomes = explore(1, move || {
        let mut rig = Rig::new(&first, TimeZone::UTC);
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let waiter = queued(&rig.session);
        rig.start_timer();
        let (manager, second) = (rig.manager.clone(), second.clone());
        let racers = [spawn(move || drop(holder)), spawn(move || manager.activate(second))];
        rig.set_time(10);
        let outcome = block_on(waiter);
        for racer in racers {
            racer.join().unwrap();
        }
        assert_eq!(rig.close(), ["ran", outcome]);
        outcome
    });
    assert_eq!(outcomes, ["ran", "timed out"]);
}

#[rstest]
fn the_timer_learns_of_a_deadline_however_it_is_falling_asleep() {
    let first = rules(ONE_SLOT);
    explore(4, move || {
        let mut rig = Rig::new(&first, TimeZone::UTC);
        rig.start_timer();
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let waiter = queued(&rig.session);
        rig.set_time(10);
        let outcome = block_on(waiter);
        drop(holder);
        assert_eq!(rig.close(), ["ran", "timed out"]);
        outcome
    });
}

#[rstest]
fn an_arrival_is_not_missed_by_a_looser_ruleset() {
    let (first, second) = (rules(PATIENT), rules(TWO_SLOTS));
    explore(4, move || {
        let rig = Rig::new(&first, TimeZone::UTC);
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let (manager, second) = (rig.manager.clone(), second.clone());
        let reload = spawn(move || manager.activate(second));
        drop((block_on(rig.session.admit(Query::default())).unwrap(), holder));
        reload.join().unwrap();
        assert_eq!(rig.close(), ["ran", "ran"]);
        "ran"
    });
}

#[rstest]
fn no_change_of_a_limit_is_lost_to_another() {
    let first = rules(r#"throttle = [{ name = "A", limit = 1 }, { name = "B", limit = 1 }]"#);
    explore(4, move || {
        let rig = Rig::new(&first, TimeZone::UTC);
        let racers = [("A", 2), ("B", 3)].map(|(rule, limit)| {
            let manager = rig.manager.clone();
            spawn(move || manager.set_limit(rule, None, Some(limit)).unwrap())
        });
        for racer in racers {
            racer.join().unwrap();
        }
        let limits: Vec<_> = rig.manager.counters().iter().take(2).map(|c| c.limit).collect();
        assert_eq!(limits, [Some(2), Some(3)]);
        "both"
    });
}

#[rstest]
fn an_abort_reaches_a_request_at_every_stage() {
    let first = rules(PATIENT);
    let outcomes = explore(4, move || {
        let rig = Rig::new(&first, TimeZone::UTC);
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let outcome = {
            let mut admit = pin!(rig.session.admit(Query::default()));
            let first_poll = admit.as_mut().poll(&mut Context::from_waker(Waker::noop()));
            assert!(matches!(first_poll, Poll::Pending));
            let (manager, id) = (rig.manager.clone(), rig.manager.snapshot().waiting[0].id);
            let racers = [spawn(move || drop(holder)), spawn(move || manager.abort(id).unwrap())];
            let (outcome, refusal) = match block_on(admit) {
                Ok(permit) => ("while it ran", block_on(permit.aborted())),
                Err(refusal) => ("before it ran", refusal),
            };
            assert_eq!(refusal.reason, Reason::Administrator);
            for racer in racers {
                racer.join().unwrap();
            }
            outcome
        };
        assert_eq!(rig.close(), ["ran", "aborted"]);
        outcome
    });
    assert_eq!(outcomes, ["before it ran", "while it ran"]);
}

#[rstest]
fn a_period_ends_on_local_time_when_summer_time_begins() {
    let first = rules(
        r#"
        throttle = [{ name = "Closed", limit = { default = 1, Night = 0 } }]
        event = [{ name = "Small hours", when = { from = "00:00", to = "03:00" } }]
        environment = [{ name = "Overnight", events = ["Small hours"] }]
        state = [{ name = "Night", environment = ["Overnight"] }]
        "#,
    );
    explore(1, move || {
        let mut rig = Rig::new(&first, TimeZone::posix("CET-1CEST,M3.5.0,M10.5.0/3").unwrap());
        let waiter = queued(&rig.session);
        rig.start_timer();
        // It is 01:00 at the start, and 03:00 an hour later. A minute after that comes a sample.
        for (asleep_at, then) in [(0, 3600), (3600, 3660)] {
            while rig.manager.shared.lock().alarm <= Duration::from_secs(asleep_at) {
                thread::yield_now();
            }
            rig.set_time(then);
        }
        let outcome = block_on(waiter);
        assert_eq!(rig.close(), ["ran"]);
        outcome
    });
}

#[rstest]
fn a_meters_expiry_against_a_cancel() {
    let rules = rules(r#"meter = { name = "M", rate = "1/s" }"#);
    let outcomes = explore(2, move || {
        let mut rig = Rig::new(&rules, TimeZone::UTC);
        drop(rig.session.try_admit(Query::default()).unwrap());
        let (cancelled, behind) = (queued(&rig.session), queued(&rig.session));
        rig.start_timer();
        let racer = spawn(move || drop(cancelled));
        rig.set_time(1);
        racer.join().unwrap();
        rig.set_time(2);
        assert_eq!(block_on(behind), "ran");
        rig.close()[1]
    });
    assert_eq!(outcomes, ["cancelled", "cancelled once granted"]);
}

#[rstest]
fn a_hold_against_the_timer_going_to_sleep() {
    let rules = rules(r#"workload = { name = "WD-Default", min_response = "5s" }"#);
    explore(2, move || {
        let mut rig = Rig::new(&rules, TimeZone::UTC);
        let hold = rig.session.try_admit(Query::default()).unwrap().complete();
        rig.start_timer();
        let holder = spawn(move || block_on(hold));
        rig.set_time(5);
        holder.join().unwrap();
        rig.close()[0]
    });
}

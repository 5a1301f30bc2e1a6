//! A manager with no log starts many requests without its core. On random histories it must answer
//! as one with a log does, whose core sees every request.

use std::sync::atomic::{AtomicU32, Ordering};
use std::thread;

use ampgate::{Manager, Query, Source};
use rstest::rstest;

use super::history::{Setup, USUAL, history};
use super::{HandClock, ONE_SLOT, rules, secs, start};

#[rstest]
fn a_log_changes_no_answer() {
    for seed in 0..200 {
        assert_eq!(
            history(seed, USUAL),
            history(seed, Setup { has_log: true, ..USUAL }),
            "seed {seed}"
        );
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

//! Closing against arrivals, releases and the timer.

use std::time::Duration;

use jiff::tz::TimeZone;
use loom::future::block_on;
use rstest::rstest;

use super::{PATIENT, Rig, explore, queued, rules, spawn};
use crate::Query;

#[rstest]
fn a_drain_waits_for_an_arrival_unless_it_is_turned_away() {
    let rules = rules(PATIENT);
    let outcomes = explore(2, move || {
        let rig = Rig::new(&rules, TimeZone::UTC);
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let session = rig.session.clone();
        let arrival = spawn(move || block_on(session.admit(Query::default())).is_ok());
        let release = spawn(move || drop(holder));
        assert_eq!(block_on(rig.manager.close(Duration::MAX)), Ok(()));
        assert_eq!(rig.manager.shared.lock().core.load(), (0, 0));
        let outcome = if arrival.join().unwrap() { "ran" } else { "turned away" };
        release.join().unwrap();
        assert_eq!(rig.close(), ["ran", outcome]);
        outcome
    });
    assert_eq!(outcomes, ["ran", "turned away"]);
}

#[rstest]
fn the_end_of_a_grace_period_against_a_release() {
    let rules = rules(PATIENT);
    let outcomes = explore(2, move || {
        let mut rig = Rig::new(&rules, TimeZone::UTC);
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let waiter = queued(&rig.session);
        rig.start_timer();
        let drain = rig.manager.close(Duration::from_secs(10));
        let waiter = spawn(move || {
            drop(holder);
            block_on(waiter)
        });
        rig.set_time(10);
        let left = block_on(drain).map_or_else(|it| (it.running, it.waiting), |()| (0, 0));
        let answer = waiter.join().unwrap();
        match (left, &rig.close()[..]) {
            ((0, 0), ["ran", "ran"]) if answer == "ran" => "both ran",
            ((1, 0), ["ran", "stopped"]) => "the second was stopped",
            ((1, 1), ["stopped", "turned away"]) if answer == "closed" => "neither ended",
            disagreement => panic!("{disagreement:?}"),
        }
    });
    assert_eq!(outcomes, ["both ran", "neither ended", "the second was stopped"]);
}

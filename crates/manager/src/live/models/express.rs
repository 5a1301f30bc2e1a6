//! The end of an express request, which takes no lock, against those who submit it to the core.

use jiff::tz::TimeZone;
use loom::future::block_on;
use rstest::rstest;

use super::{PATIENT, Rig, explore, rules, spawn};
use crate::{Manager, Query};

#[rstest]
fn an_express_request_frees_its_slot_once_whoever_submits_it() {
    let rules = rules(PATIENT);
    let outcomes = explore(4, move || {
        let rig = Rig::build(Manager::builder(rules.clone()).time_zone(TimeZone::UTC));
        let holder = rig.session.try_admit(Query::default()).unwrap().into_owned();
        let (racer, manager) = (spawn(move || drop(holder)), rig.manager.clone());
        let watcher = spawn(move || manager.counters()[0].used);
        let permit = block_on(rig.session.admit(Query::default())).unwrap();
        racer.join().unwrap();
        let used = watcher.join().unwrap();
        assert_eq!(rig.manager.counters()[0].used, 1);
        drop(permit);
        drop(rig.session);
        assert!(rig.manager.is_idle());
        ["free", "taken"][used as usize]
    });
    assert_eq!(outcomes, ["free", "taken"]);
}

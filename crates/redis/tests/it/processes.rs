//! Four processes under load, and what becomes of the limit when one of them or the store fails.

use std::thread;

use ampgate::sharing::Mode;
use rstest::rstest;

use crate::fleet::{Fleet, LEASE, REPLICAS};
use crate::{ms, wait_until};

const LIMIT: u32 = 20;
const SHARE: u32 = LIMIT / REPLICAS as u32;

fn throttle(limit: u32, more: &str) -> String {
    format!("[[throttle]]\nname = 'Database'\nshared = true\nlimit = {limit}\n{more}")
}

#[rstest]
#[case::on_all(20, 4)]
#[case::on_one(20, 1)]
#[case::fewer_slots_than_replicas_on_all(2, 4)]
#[case::fewer_slots_than_replicas_on_one(2, 1)]
#[ignore = "needs redis-server"]
fn the_limit_is_used_and_never_passed(#[case] limit: u32, #[case] busy: usize) {
    // The load begins with the store still empty.
    let mut fleet = Fleet::start(&throttle(limit, ""));
    (0..busy).for_each(|replica| fleet.load(replica, 1, limit + 2));
    fleet.wait_for_all(Mode::Leasing);
    thread::sleep(ms(100));
    assert!(fleet.take_counts().peak <= limit);

    let counts = fleet.watch(ms(4000));
    println!("{:.1}% of a limit of {limit} on {busy}", 100.0 * counts.mean() / f64::from(limit));
    assert_eq!(counts.peak, limit);
    assert!(counts.mean() >= 0.9 * f64::from(limit), "{}", counts.mean());
    for replica in 0..busy {
        assert!(counts.mean_of(replica) >= 0.6 * f64::from(limit) / busy as f64);
    }
}

#[test]
#[ignore = "needs redis-server"]
fn the_slots_follow_the_load() {
    let mut fleet = Fleet::leasing(&throttle(LIMIT, ""));
    for replica in [0, 1, 2, 3, 0] {
        fleet.load(replica, 1, LIMIT);
        fleet.wait_until(|counts| counts.running(replica) == LIMIT);
        fleet.load(replica, 0, 0);
    }
    assert_eq!(fleet.take_counts().peak, LIMIT);
}

#[test]
#[ignore = "needs redis-server"]
fn each_tenant_has_one_limit_on_all_replicas() {
    let mut fleet = Fleet::leasing(&throttle(3, "per = 'user'\nlimit_for = { t1 = 6 }"));
    (0..REPLICAS).for_each(|replica| fleet.load(replica, 2, 8));
    thread::sleep(ms(200));
    let counts = fleet.watch(ms(3000));
    assert_eq!(counts.peak_of_tenant, [3, 6]);
    assert!(counts.mean() >= 0.9 * 9.0, "{}", counts.mean());
}

#[test]
#[ignore = "needs redis-server"]
fn a_meter_has_one_rate_on_all_replicas() {
    let mut fleet = Fleet::leasing("meter = { name = 'Rate', rate = '40/s', shared = true }");
    (0..REPLICAS).for_each(|replica| fleet.load(replica, 1, 5));
    let starts = fleet.watch(ms(4000)).starts;
    // A window holds a request for five sixths of a second to a second. Reports may come late.
    assert!(starts.windows(41).all(|starts| starts[40] - starts[0] > ms(750)));
    assert!(starts.len() >= 4 * 36, "{}", starts.len());
}

/// Returns a fleet in which the first replica holds the whole limit, and the others are idle.
fn with_one_busy() -> Fleet {
    let mut fleet = Fleet::leasing(&throttle(LIMIT, ""));
    fleet.load(0, 1, LIMIT + 2);
    fleet.wait_until(|counts| counts.running(0) == LIMIT);
    fleet
}

/// Checks that the last replica can get the whole limit, and that nobody passes it.
fn assert_no_slot_is_lost(mut fleet: Fleet) {
    fleet.wait_for_all(Mode::Leasing);
    (0..REPLICAS).for_each(|replica| fleet.load(replica, 0, 0));
    fleet.wait_until(|counts| (0..REPLICAS).all(|replica| counts.running(replica) == 0));
    fleet.take_counts();
    fleet.load(3, 1, LIMIT + 2);
    fleet.wait_until(|counts| counts.running(3) == LIMIT);
    thread::sleep(ms(200));
    assert_eq!(fleet.take_counts().peak, LIMIT);
}

#[test]
#[ignore = "needs redis-server"]
fn a_killed_replicas_slots_come_back_when_its_lease_ends() {
    let mut fleet = with_one_busy();
    fleet.signal(0, "KILL");
    fleet.load(1, 1, LIMIT + 2);
    assert_eq!(fleet.watch(LEASE / 2).peak_of_replica[1], 0);
    let rest = fleet.wait_until(|counts| counts.running(1) == LIMIT);
    assert!(rest < LEASE / 2 + ms(300), "{rest:?}");

    // With no replica left, nothing stays in the server.
    (1..REPLICAS).for_each(|replica| fleet.signal(replica, "KILL"));
    assert_eq!(fleet.server.keys(), ["ampgate:1:test"]);
    wait_until(|| fleet.server.keys().is_empty());
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_that_was_paused_admits_nothing_on_its_old_lease() {
    let mut fleet = with_one_busy();
    fleet.signal(0, "STOP");
    fleet.load(1, 1, LIMIT + 2);
    fleet.wait_until(|counts| counts.running(1) == LIMIT);

    // Its work went on holding slots in vain. Now that ends, and its waiters must not start on
    // them. With the other paused in its turn, no slot can be handed over either.
    fleet.signal(1, "STOP");
    fleet.take_counts();
    fleet.signal(0, "CONT");
    fleet.wait_until(|counts| counts.running(0) == 0);
    thread::sleep(ms(200));
    // A request may have been admitted before the pause, and reported only after it.
    assert!(fleet.take_counts().starts.len() < SHARE as usize);

    fleet.signal(1, "CONT");
    fleet.wait_until(|counts| counts.running(0) == LIMIT / 2);
    assert_no_slot_is_lost(fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn replicas_keep_to_their_shares_while_the_store_is_down_and_then_empty() {
    let mut fleet = with_one_busy();
    fleet.server.kill();
    assert_eq!(fleet.watch(LEASE / 2).peak, LIMIT, "the lease still holds");
    (1..REPLICAS).for_each(|replica| fleet.load(replica, 1, LIMIT));
    fleet.wait_for_all(Mode::CutOff);
    thread::sleep(ms(100));
    assert_eq!(fleet.watch(ms(500)).peak_of_replica, [SHARE; REPLICAS]);

    (1..REPLICAS).for_each(|replica| fleet.load(replica, 0, 0));
    fleet.server.restart();
    fleet.wait_for_all(Mode::Settling);
    assert_eq!(fleet.watch(LEASE / 2).peak_of_replica[0], SHARE);
    assert_no_slot_is_lost(fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn a_restart_within_a_lease_is_noticed() {
    let mut fleet = with_one_busy();
    fleet.server.restart();
    fleet.load(1, 1, LIMIT);
    fleet.wait_for_all(Mode::Settling);
    thread::sleep(ms(100));
    assert!(fleet.take_counts().peak <= LIMIT + SHARE);
    assert_eq!(fleet.watch(LEASE / 3).peak_of_replica, [SHARE, SHARE, 0, 0]);
    assert_no_slot_is_lost(fleet);
}

#[test]
#[ignore = "needs redis-server"]
fn a_replica_that_is_cut_off_adds_only_its_share() {
    let mut fleet = with_one_busy();
    fleet.cables[0].set_cut(true);
    fleet.load(1, 1, LIMIT + 2);
    assert_eq!(fleet.watch(LEASE / 2).peak_of_replica, [LIMIT, 0, 0, 0], "the lease still holds");
    fleet.wait_until(|counts| counts.modes[0] == Some(Mode::CutOff) && counts.running(1) == LIMIT);
    thread::sleep(ms(100));
    assert_eq!(fleet.watch(ms(500)).peak_of_replica, [SHARE, LIMIT, 0, 0]);

    fleet.cables[0].set_cut(false);
    fleet.wait_until(|counts| counts.running(0) == LIMIT / 2);
    assert_eq!(fleet.watch(ms(500)).peak, LIMIT);
    assert_no_slot_is_lost(fleet);
}

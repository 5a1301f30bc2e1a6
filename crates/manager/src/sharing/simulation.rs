//! Checks the promises of the lease protocol in a seeded simulation, by counting outside it.
//!
//! Each test runs a few seeds. Set `AMPGATE_SEEDS` to multiply their number.

mod world;

use std::ops::Range;
use std::time::Duration;

use rand::Rng;
use rstest::rstest;
use world::{Client, LEASE, Run, World, ms};

use super::Mode;
use super::memory::Table;

fn seeds(count: u64) -> Range<u64> {
    0..count * std::env::var("AMPGATE_SEEDS").map_or(1, |text| text.parse().unwrap())
}

fn throttle(limit: u32, more: &str) -> String {
    format!("[[throttle]]\nname = 'Shared'\nshared = true\nlimit = {limit}\n{more}\n")
}

fn client(node: usize) -> Client {
    Client { node, tenant: 0, cost: 1, runs: ms(20) }
}

/// Returns a world whose store is old enough to be trusted.
fn settled(seed: u64, rules: &str, replicas: u32) -> World {
    let mut world = World::new(seed, rules, replicas);
    world.run_for(LEASE + ms(50));
    world
}

/// Returns the most weight that ran at once.
fn peak<'a>(runs: impl IntoIterator<Item = &'a Run>) -> u32 {
    let steps =
        |run: &Run| [(run.start, run.client.cost as i32), (run.end, -(run.client.cost as i32))];
    let mut steps: Vec<_> = runs.into_iter().flat_map(steps).collect();
    steps.sort_unstable();
    let levels = steps.iter().scan(0, |level, (_, step)| {
        *level += step;
        Some(*level as u32)
    });
    levels.max().unwrap_or(0)
}

/// Runs the world for a time, and returns the mean weight that ran on each node.
fn measure(world: &mut World, time: Duration) -> Vec<f64> {
    let from = world.now;
    world.run_for(time);
    let mut means = vec![0.0; world.nodes.len()];
    for Run { client, start, end, .. } in &world.runs {
        let overlap = world.now.min(*end).saturating_sub(from.max(*start));
        means[client.node] += f64::from(client.cost) * overlap.div_duration_f64(time);
    }
    means
}

#[rstest]
#[case::all_busy(50, 4, "")]
#[case::one_busy(50, 1, "")]
#[case::fewer_slots_than_replicas(2, 4, "")]
#[case::one_slot(1, 4, "")]
#[case::per_tenant(3, 4, "per = 'user'")]
#[case::two_limits_at_once(1, 4, "[[throttle]]\nname = 'Also'\nshared = true\nlimit = 1")]
#[case::within_a_wider_one(
    2,
    4,
    "per = 'user'\n[[throttle]]\nname = 'All'\nshared = true\nlimit = 6"
)]
fn busy_replicas_use_the_limit_evenly(#[case] limit: u32, #[case] busy: usize, #[case] more: &str) {
    for seed in seeds(2) {
        let mut world = settled(seed, &throttle(limit, more), 4);
        for node in 0..busy {
            world.add_clients(limit + 2, client(node));
            world.run_for(ms(70));
        }
        let means = measure(&mut world, ms(4000));
        let total: f64 = means.iter().sum();
        assert_eq!(peak(&world.runs), limit, "seed {seed}");
        assert!(total >= 0.9 * f64::from(limit), "seed {seed}: {means:?}");
        let least = 0.6 * total / busy as f64;
        assert!(means[..busy].iter().all(|&mean| mean >= least), "seed {seed}: {means:?}");
    }
}

#[test]
fn a_replica_that_another_rule_holds_leaves_its_slots_to_others() {
    let local = "[[throttle]]\nname = 'Local'\nlimit = 2\nmatch.user = 't1'";
    for seed in seeds(2) {
        let mut world = settled(seed, &throttle(40, local), 2);
        world.add_clients(100, Client { tenant: 1, ..client(0) });
        world.add_clients(100, client(1));
        world.run_for(ms(100));
        // The first keeps room for one request besides the two that it runs.
        let means = measure(&mut world, ms(1000));
        assert!(means[0] > 1.99 && means[1] > 36.9, "seed {seed}: {means:?}");
    }
}

#[rstest]
fn heavy_requests_get_their_turns_among_light_ones(#[values("fair", "time")] order: &str) {
    let rules = throttle(64, &format!("counts = 'cost'\n[settings]\nqueue_order = '{order}'"));
    for seed in seeds(2) {
        let mut world = settled(seed, &rules, 4);
        for (node, cost) in [1, 1, 40, 64].into_iter().enumerate() {
            world.add_clients(64 / cost + 1, Client { cost, ..client(node) });
        }
        let means = measure(&mut world, ms(3000));
        assert_eq!(peak(&world.runs), 64, "seed {seed}");
        assert!(means.iter().all(|&mean| mean > 5.0), "seed {seed}: {means:?}");
    }
}

#[test]
fn the_one_slot_that_long_work_leaves_goes_round() {
    for seed in seeds(4) {
        let mut world = settled(seed, &throttle(4, ""), 4);
        world.add_clients(3, Client { runs: ms(60_000), ..client(0) });
        world.run_for(ms(100));
        (1..4).for_each(|node| world.add_clients(2, client(node)));
        let means = measure(&mut world, ms(3000));
        assert!(means[1..].iter().all(|&mean| mean > 0.2), "seed {seed}: {means:?}");
    }
}

#[test]
fn the_slots_that_long_work_leaves_are_divided_evenly() {
    for seed in seeds(2) {
        let mut world = settled(seed, &throttle(30, ""), 3);
        world.add_clients(20, Client { runs: ms(60_000), ..client(0) });
        for node in 1..3 {
            world.run_for(ms(100));
            world.add_clients(30, client(node));
        }
        world.run_for(ms(200));
        let means = measure(&mut world, ms(1000));
        assert!(means[1] > 4.9 && means[2] > 4.9, "seed {seed}: {means:?}");
    }
}

#[test]
fn a_heavy_waiter_that_another_rule_holds_keeps_no_slots_from_others() {
    let each =
        "counts = 'cost'\n[[throttle]]\nname = 'Each'\nper = 'user'\nlimit = 1\nmatch.user = 't1'";
    for seed in seeds(2) {
        let mut world = settled(seed, &throttle(64, each), 2);
        world.add_clients(1, Client { cost: 30, runs: ms(60_000), ..client(0) });
        world.add_clients(1, Client { tenant: 1, runs: ms(60_000), ..client(1) });
        world.run_for(ms(50));
        world.add_clients(1, Client { tenant: 1, cost: 40, ..client(1) });
        world.add_clients(64, client(0));
        world.run_for(ms(100));
        // The second replica runs one request, and keeps room for one more.
        assert!(measure(&mut world, ms(1000))[0] > 61.9, "seed {seed}");
    }
}

#[rstest]
#[case::with_other_bounds("per = 'user'\n[[throttle]]\nname = 'All'\nlimit = 20\nmax_queued = 0")]
#[case::with_a_bound_on_all("[settings]\nmax_queued = 0")]
#[case::rejecting("over_limit = 'reject'")]
#[case::with_no_queue("max_queued = 0")]
#[case::rejecting_per_tenant("over_limit = 'reject'\nper = 'user'")]
fn nobody_is_refused_while_the_limit_has_room(#[case] more: &str) {
    for seed in seeds(4) {
        let mut world = settled(seed, &throttle(20, more), 4);
        for node in 0..4 {
            world.add_clients(20, client(node));
            world.run_for(ms(200));
            world.stop_clients();
            world.run_for(ms(150));
        }
        assert_eq!((peak(&world.runs), world.rejections.len()), (20, 0), "seed {seed}");

        (0..4).for_each(|node| world.add_clients(10, client(node)));
        let means = measure(&mut world, ms(1000));
        assert!(world.rejections.len() > 1000, "seed {seed}");
        assert!(means.iter().all(|&mean| mean > 4.0), "seed {seed}: {means:?}");
    }
}

#[rstest]
fn a_shared_meter_holds_its_rate(#[values(2, 120)] rate: usize, #[values(1, 4)] busy: usize) {
    for seed in seeds(2) {
        let rules = format!("meter = {{ name = 'Rate', rate = '{rate}/s', shared = true }}");
        let mut world = settled(seed, &rules, 4);
        (0..busy).for_each(|node| world.add_clients(8, client(node)));
        world.run_for(ms(10_000));
        // A window holds a request for at least five sixths of a second, by a clock 5% fast.
        let starts: Vec<_> = world.runs.iter().map(|run| run.start).collect();
        assert!(starts.windows(rate + 1).all(|it| it[rate] - it[0] >= ms(793)), "seed {seed}");
        assert!(starts.len() >= 9 * rate, "seed {seed}: {}", starts.len());
        for node in 0..busy {
            let own = world.runs.iter().filter(|run| run.client.node == node).count();
            assert!(own >= 5 * rate / busy, "seed {seed}: {own} on node {node}");
        }
    }
}

#[test]
fn a_dead_replicas_slots_come_back_when_its_lease_ends() {
    for seed in seeds(4) {
        let mut world = settled(seed, &throttle(10, ""), 2);
        world.add_clients(10, Client { runs: ms(60_000), ..client(0) });
        world.run_for(ms(100));
        world.add_clients(10, client(1));
        world.kill(0);
        assert_eq!(measure(&mut world, LEASE - ms(15))[1], 0.0, "seed {seed}");
        world.run_for(ms(35));
        assert!(measure(&mut world, ms(100))[1] > 9.99, "seed {seed}");
    }
}

/// Strikes the world with a fault now and then. Returns the times at which the store lost data,
/// which it `may_lose` by becoming empty, and if that is 2 also by going back to an older copy.
fn strike(world: &mut World, rules: &str, may_lose: usize) -> Vec<Duration> {
    let (mut losses, mut saved) = (Vec::new(), Table::default());
    for _ in 0..6 {
        let node = world.random.random_range(1..world.nodes.len());
        let until = world.now + LEASE.mul_f64(world.random.random_range(0.1..2.5));
        match world.random.random_range(0..[7, 9, 10][may_lose]) {
            0 => world.kill(node),
            1 | 2 => world.nodes[node].paused_until = until.max(world.nodes[node].paused_until),
            3 | 4 => world.nodes[node].cut_until = until,
            5 => world.nodes.iter_mut().for_each(|node| node.cut_until = until),
            6 => world.activate(rules),
            kind => {
                losses.push(world.now);
                world.table = if kind == 9 { saved.clone() } else { Table::default() };
            }
        }
        saved = world.table.clone();
        let pause = world.random.random_range(50..700);
        world.run_for(ms(pause));
    }
    losses
}

#[test]
fn faults_pass_a_limit_only_as_stated_and_lose_no_slot() {
    let (mut all, mut covered) = (0, 0);
    for seed in seeds(40) {
        // The seed also picks the rules and the load.
        let (limit, replicas) = ([1, 2, 3, 7, 12][seed as usize % 5], 2 + (seed / 5 % 4) as u32);
        let more = ["", "per = 'user'", "counts = 'cost'"][seed as usize % 3];
        let rules = throttle(limit, more);
        let mut world = World::new(seed, &rules, replicas);
        let (tenants, heaviest) = (1 + more.starts_with("per") as usize, limit.min(3));
        let heaviest = if more.starts_with("counts") { heaviest } else { 1 };
        world.mishaps = [0.0, 0.002, 0.02, 0.1][world.random.random_range(0..4)];
        for _ in 0..3 * limit {
            let node = world.random.random_range(0..replicas as usize);
            let (tenant, cost) =
                (world.random.random_range(0..tenants), world.random.random_range(1..=heaviest));
            let runs = ms([5, 30, 500][world.random.random_range(0..3)]);
            world.add_clients(1, Client { node, tenant, cost, runs });
        }
        let may_lose = world.random.random_range(0..3);
        let losses = strike(&mut world, &rules, may_lose);

        let share = (limit / replicas).max(heaviest);
        for tenant in 0..tenants {
            let runs = || world.runs.iter().filter(|run| run.client.tenant == tenant);
            let meets_loss =
                |run: &Run| losses.iter().any(|&at| run.start < at + LEASE && at < run.end);
            let leased = || runs().filter(|run| !run.outlived_lease && !meets_loss(run));
            assert!(peak(leased()) <= limit, "seed {seed}");
            let mut on_leases = runs().filter(|run| run.mode != Mode::CutOff && !meets_loss(run));
            assert!(on_leases.all(|run| run.was_covered), "seed {seed}");
            // When the store restarts empty, only shares come on top of the limit.
            let by_demand = runs().filter(|run| run.mode == Mode::Leasing && !run.outlived_lease);
            assert!(may_lose == 2 || peak(by_demand) <= limit, "seed {seed}");
            for node in 0..replicas as usize {
                let own = runs().filter(|run| run.client.node == node && run.mode != Mode::Leasing);
                assert!(peak(own) <= share, "seed {seed}");
            }
            (all, covered) = (all + runs().count(), covered + leased().count());
        }

        world.stop_clients();
        world.mishaps = 0.0;
        world.run_for(7 * LEASE);
        world.add_clients(limit, client(0));
        world.run_for(ms(100));
        assert!(measure(&mut world, ms(100))[0] > 0.999 * f64::from(limit), "seed {seed}");
        world.stop_clients();
        world.run_for(ms(12_000));
        assert!(world.table.counters.keys().all(|name| name.key.is_none()), "seed {seed}");
    }
    assert!(covered > all / 2, "only {covered} of {all} requests were held to the limit");
}

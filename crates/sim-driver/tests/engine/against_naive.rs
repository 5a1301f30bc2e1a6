//! Compares the engine with the task-by-task model, on random scenarios.

use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Amount, Amps, Request, Split, Stage, Step, System};
use ampgate_sim_driver::{Options, Run, Scenario, simulate};
use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;
use rstest::rstest;

use crate::generator::seeds;
use crate::naive::{self, Naive, Tier, World};
use crate::support::{job, rules};

const SECOND: f64 = 1e9;
/// Both models round every event to a nanosecond, and a slow task magnifies that.
const TOLERANCE: f64 = 100_000.0;

const WORKLOADS: [(&str, &str, Tier); 7] = [
    ("tactical", r#""tactical""#, Tier::Tactical { budget: 0.7 * SECOND }),
    ("first", "{ tier = 1, share = 20 }", Tier::Slg { tier: 1, percent: 20 }),
    ("beside", "{ tier = 1, share = 35 }", Tier::Slg { tier: 1, percent: 35 }),
    ("third", "{ tier = 3, share = 50 }", Tier::Slg { tier: 3, percent: 50 }),
    ("top", r#""top""#, Tier::Timeshare { weight: 8 }),
    ("medium", r#""medium""#, Tier::Timeshare { weight: 2 }),
    ("low", r#""low""#, Tier::Timeshare { weight: 1 }),
];

#[derive(Debug, Clone, Copy)]
enum Shape {
    Roomy,
    Short,
    Wide,
}

/// Draws one step, as the engine and as the naive model take it.
fn step(random: &mut SplitMix64, amps: usize) -> (Step, naive::Step) {
    let one = random.random_bool(0.5).then(|| random.random_range(0..amps.min(3)));
    let range = one.map_or(0..amps, |amp| amp..amp + 1);
    // There are a few distinct sizes, so that neighbours are sometimes equal and sometimes not.
    let sizes = [(); 3].map(|()| random.random_range(0.2..2.0));
    let uneven = random.random_bool(0.5);
    let weights: Vec<f64> =
        range.clone().map(|_| sizes[if uneven { random.random_range(0..3) } else { 0 }]).collect();
    let fractions: Vec<f64> =
        weights.iter().map(|weight| weight / weights.iter().sum::<f64>()).collect();

    let uses = random.random_range(1..8);
    let mut amount =
        |bit: u8, most: f64| if uses & bit == 0 { 0.0 } else { random.random_range(0.01..most) };
    let (cpu, io, fixed_time) =
        (amount(1, 0.5 * range.len() as f64), amount(2, 0.2), amount(4, 3.0));
    let (redistribute, fallback) = (random.random_bool(0.3), random.random_bool(0.2));
    let tasks = range
        .zip(&fractions)
        .map(|(amp, fraction)| (amp, cpu * SECOND * fraction, io * SECOND * fraction))
        .collect();
    let step = Step {
        amps: one.map_or(Amps::All, |amp| Amps::One(amp as u32)),
        cpu: Amount::Fixed(cpu),
        io: Amount::Fixed(io * System::default().io_per_node),
        fixed_time: Amount::Fixed(fixed_time),
        split: if uneven {
            Split::Listed { fractions: fractions.into(), spread: 0.0 }
        } else {
            Split::Even
        },
        redistribute,
        fallback,
        ..Step::default()
    };
    (
        step,
        naive::Step {
            tasks,
            fixed_time: (fixed_time * SECOND).round() as u64,
            redistribute,
            fallback,
        },
    )
}

fn draw(shape: Shape, seed: u64) -> (Scenario, World) {
    let random = &mut SplitMix64::seed_from_u64(seed);
    let (nodes, amps_per_node, awts, requests) = match shape {
        Shape::Roomy => (random.random_range(1..4), random.random_range(1..5), 80, 14),
        Shape::Short => {
            (random.random_range(1..3), random.random_range(1..3), random.random_range(32..36), 60)
        }
        Shape::Wide => (random.random_range(1..3), random.random_range(65..80), 31, 5),
    };
    let mut world = World {
        nodes,
        amps_per_node,
        cores: random.random_range(1..=2 * amps_per_node),
        awts,
        reserved: 2,
        latency: [0, 1_000_000, 70_000_000][random.random_range(0..3)],
        limit: if random.random_bool(0.25) { requests / 2 } else { requests },
        requests: Vec::new(),
    };
    let mut at = 0;
    let mut scheduled = Vec::new();
    for id in 0..requests as u64 {
        at += if random.random_bool(0.3) {
            0
        } else {
            random.random_range(0..2_000_000_000 / requests as u64)
        };
        let (user, _, tier) = WORKLOADS[random.random_range(0..WORKLOADS.len())];
        let (stages, plain): (Vec<Stage>, _) = (0..random.random_range(1..3))
            .map(|_| {
                let width = if random.random_bool(0.2) { 2 } else { 1 };
                let (steps, plain): (Vec<_>, Vec<_>) =
                    (0..width).map(|_| step(random, nodes * amps_per_node)).unzip();
                (Stage::parallel(steps), plain)
            })
            .unzip();
        scheduled.push(Request::new(id, Duration::from_nanos(at), job(user, stages)));
        world.requests.push(naive::Request { at, tier, stages: plain });
    }
    (scenario(&world, scheduled), world)
}

fn scenario(world: &World, requests: Vec<Request>) -> Scenario {
    let mut text = format!(
        "settings.reserved_awts = {}\nthrottle = [{{ name = 'All', limit = {} }}]\n",
        world.reserved, world.limit
    );
    for (user, priority, _) in WORKLOADS {
        text += &format!(
            "[[workload]]\nname = '{user}'\nmatch.user = ['{user}']\npriority = {priority}\n"
        );
        if user == "tactical" {
            text += "demote_after = { cpu_per_node = '0.7s', cpu = '1d', io_per_node = '1TB' }\n";
        }
    }
    let system = System {
        nodes: world.nodes as u32,
        amps_per_node: world.amps_per_node as u32,
        cores_per_node: world.cores as u32,
        awts_per_amp: world.awts as u16,
        latency: Duration::from_nanos(world.latency),
        ..System::default()
    };
    Scenario { requests: Arc::new(requests), ..Scenario::new(system, rules(&text)) }
}

fn compare(run: &Run, naive: &Naive, world: &World, seed: u64) {
    for ((record, result), request) in run.records.iter().zip(&naive.results).zip(&world.requests) {
        let most_cpu = result.cpu_by_amp.iter().copied().fold(0.0, f64::max);
        for (what, got, want) in [
            ("first step", record.first_step, (result.first_step - request.at) as f64),
            ("response", record.response, (result.end - request.at) as f64),
            ("AWT wait", record.awt_wait, result.awt_wait as f64),
            ("CPU", record.cpu, result.cpu_by_amp.iter().sum()),
            ("busiest AMP's CPU", record.max_amp_cpu, most_cpu),
        ] {
            let got = got.get().expect(what).as_nanos() as f64;
            assert!(
                (got - want).abs() < TOLERANCE,
                "seed {seed}, request {}: {what} is {got}, not {want}",
                record.query_id
            );
        }
        let demotions = result.demoted_on.iter().filter(|&&demoted| demoted).count();
        assert_eq!(
            record.tactical_cpu_exceptions as usize, demotions,
            "seed {seed}, request {}",
            record.query_id
        );
    }
    for (number, amp) in (0..).zip(&naive.amps) {
        let logged = run.awts.overall(number);
        let got = (usize::from(logged.peaks.in_use), logged.flow_control_entries as usize);
        assert_eq!(got, (amp.most_in_use, amp.flow_control_entries), "seed {seed}, AMP {number}");
    }
}

#[rstest]
#[case::plenty_of_awts(Shape::Roomy, 60)]
#[case::awt_shortage_and_flow_control(Shape::Short, 12)]
#[case::over_64_amps_a_node(Shape::Wide, 8)]
fn agrees(#[case] shape: Shape, #[case] quick: u64) {
    let (mut waited, mut refused) = (false, false);
    for seed in seeds(quick) {
        let (scenario, world) = draw(shape, seed);
        let run = simulate(&scenario, &Options::LEAN).unwrap();
        let naive = Naive::run(&world);
        assert_eq!(run.records.len(), world.requests.len());
        compare(&run, &naive, &world, seed);
        waited |= naive.results.iter().any(|result| result.awt_wait > 0);
        refused |= naive.amps.iter().any(|amp| amp.flow_control_entries > 0);
    }
    // Each shape must bring about the situation that it is named for.
    assert!(matches!(shape, Shape::Roomy) || waited);
    assert!(!matches!(shape, Shape::Short) || refused);
}

#[rstest]
fn a_close_up_has_the_rows_of_a_log_with_shorter_intervals(
    #[values(Shape::Roomy, Shape::Short)] shape: Shape,
    #[values(600_000_000_000, 60_000_000_000, 3_000_000_000, 100_000_002)] interval_nanos: u64,
) {
    let mut close_ups = 0;
    for seed in seeds(4) {
        let (mut scenario, _) = draw(shape, seed);
        let mut run = |interval, awt_close_up| {
            scenario.system.log_interval = interval;
            simulate(&scenario, &Options { awt_close_up, ..Options::LEAN }).unwrap()
        };
        let [plain, traced] =
            [false, true].map(|trace| run(Duration::from_nanos(interval_nanos), trace));
        assert!(plain.awts.rows().eq(traced.awts.rows()), "seed {seed}");
        if let Some(close_up) = &traced.awts_close_up {
            let direct = run(close_up.rows().next().unwrap().at, false).totals.awts;
            assert!(close_up.intervals() <= 60 && close_up.rows().eq(direct.rows()), "seed {seed}");
            close_ups += 1;
        }
    }
    assert!(interval_nanos < 60_000_000_000 || close_ups > 0);
}

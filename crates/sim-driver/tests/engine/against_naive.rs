//! Compares the engine with the task-by-task model, on random scenarios.

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_sim_driver::model::{
    Action, Amount, Amps, Command, Request, Split, Stage, Step, System,
};
use ampgate_sim_driver::{Options, Run, Scenario, simulate};
use rand::{Rng, SeedableRng};
use rand_xoshiro::SplitMix64;
use rstest::rstest;

use crate::generator::seeds;
use crate::naive::{self, Naive, Rules, Tier, Workload, World};
use crate::support::{job, rules};

const SECOND: f64 = 1e9;
/// Both models round every event to a nanosecond, and a slow task magnifies that.
const TOLERANCE: f64 = 100_000.0;

/// The last is where demoted requests go.
const WORKLOADS: [(&str, &str, Tier); 7] = [
    ("tactical", r#""tactical""#, Tier::Tactical { budget: 0.7 * SECOND }),
    ("first", "{ tier = 1, share = 20 }", Tier::Slg { tier: 1, percent: 20 }),
    ("beside", "{ tier = 1, share = 35 }", Tier::Slg { tier: 1, percent: 35 }),
    ("third", "{ tier = 3, share = 50 }", Tier::Slg { tier: 3, percent: 50 }),
    ("top", r#""top""#, Tier::Timeshare { weight: 8 }),
    ("low", r#""low""#, Tier::Timeshare { weight: 1 }),
    ("medium", r#""medium""#, Tier::Timeshare { weight: 2 }),
];

#[derive(Debug, Clone, Copy)]
enum Shape {
    Roomy,
    /// Requests are large enough to reach both levels of decay.
    Heavy,
    Short,
    Wide,
}

/// Draws one step, as the engine and as the naive model take it.
fn step(random: &mut SplitMix64, amps: usize, scale: f64) -> (Step, naive::Step) {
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
    let mut amount = |bit: u8, most: f64| {
        if uses & bit == 0 { 0.0 } else { scale * random.random_range(0.01..most) }
    };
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

/// Draws the rules that can change. Half of the time they use no more than priorities.
fn draw_rules(random: &mut SplitMix64) -> Rules {
    let is_plain = random.random_bool(0.5);
    let mut sometimes = || random.random_bool(0.4) && !is_plain;
    let [capped_cpu, capped_io, decay, split, few_expedited] = [(); 5].map(|()| sometimes());
    let shares: &[f64] = if split { &[52.0, 33.0, 15.0] } else { &[100.0] };
    let partitions = shares.iter().map(|&share| (share, sometimes())).collect();
    let uses = WORKLOADS.map(|_| [sometimes(), sometimes()]);
    let workloads = WORKLOADS.iter().zip(uses).map(|(&(.., tier), [limited, held])| Workload {
        tier,
        partition: random.random_range(0..shares.len()),
        hard_limit: (limited && matches!(tier, Tier::Slg { .. }))
            .then(|| random.random_range(10..60).into()),
        min_response: match held && !matches!(tier, Tier::Tactical { .. }) {
            true => random.random_range(1..9) * SECOND as u64,
            false => 0,
        },
    });
    Rules {
        workloads: workloads.collect(),
        reserved: random.random_range(1..3),
        expedited_cap: if few_expedited { 3 } else { 50 },
        caps: [capped_cpu, capped_io]
            .map(|is| if is { random.random_range(30..90) } else { 100 }.into()),
        decay,
        partitions,
    }
}

fn draw(shape: Shape, seed: u64) -> (Scenario, World) {
    let random = &mut SplitMix64::seed_from_u64(seed);
    let (nodes, amps_per_node, awts, requests) = match shape {
        Shape::Roomy | Shape::Heavy => {
            (random.random_range(1..4), random.random_range(1..5), 80, 14)
        }
        Shape::Short => {
            (random.random_range(1..3), random.random_range(1..3), random.random_range(32..36), 60)
        }
        Shape::Wide => (random.random_range(1..3), random.random_range(65..80), 30, 8),
    };
    let scale = if matches!(shape, Shape::Heavy) { 150.0 } else { 1.0 };
    let mut world = World {
        nodes,
        amps_per_node,
        cores: random.random_range(1..=2 * amps_per_node),
        awts,
        io_per_node: System::default().io_per_node,
        latency: [0, 1_000_000, 70_000_000][random.random_range(0..3)],
        limit: if random.random_bool(0.25) { requests / 2 } else { requests },
        rate: random.random_bool(0.2).then_some(requests / 3),
        rules: draw_rules(random),
        change: None,
        requests: Vec::new(),
    };
    if random.random_bool(0.5) {
        let mut later = draw_rules(random);
        if matches!(shape, Shape::Short) && world.latency > 0 {
            // A refused message is tried again with its request's newest class, which can thus
            // reach a node before the new rules do. The plain model leaves that out.
            let Rules { reserved, expedited_cap, caps, .. } = later;
            later = Rules { reserved, expedited_cap, caps, ..world.rules.clone() };
        }
        world.change = Some(((random.random_range(0.0..5.0) * scale * SECOND) as u64, later));
    }
    let mut at = 0;
    let mut scheduled: Vec<Request> = Vec::new();
    for id in 0..requests as u64 {
        at += if random.random_bool(0.3) {
            0
        } else {
            random.random_range(0..2_000_000_000 / requests as u64)
        };
        let follows = world.requests.len().checked_sub(1).filter(|_| random.random_bool(0.15));
        let (session, workload) = match follows {
            Some(earlier) => (scheduled[earlier].session, world.requests[earlier].workload),
            None => (Some(id), random.random_range(0..WORKLOADS.len())),
        };
        let (stages, plain): (Vec<Stage>, _) = (0..random.random_range(1..3))
            .map(|_| {
                let width = if random.random_bool(0.2) { 2 } else { 1 };
                let (steps, plain): (Vec<_>, Vec<_>) =
                    (0..width).map(|_| step(random, nodes * amps_per_node, scale)).unzip();
                (Stage::parallel(steps), plain)
            })
            .unzip();
        let request =
            Request::new(id, Duration::from_nanos(at), job(WORKLOADS[workload].0, stages));
        scheduled.push(Request { session, ..request });
        world.requests.push(naive::Request { at, workload, follows, stages: plain });
    }
    (scenario(&world, scheduled), world)
}

fn ruleset(world: &World, drawn: &Rules) -> Arc<Ruleset> {
    let Rules { reserved, expedited_cap, caps: [cpu, io], decay, .. } = drawn;
    let mut text = format!(
        "throttle = [{{ name = 'All', limit = {} }}]\n\
         [settings]\nreserved_awts = {reserved}\nmax_expedited_awts = {expedited_cap}\n\
         cpu_limit = {cpu}\nio_limit = {io}\ntimeshare_decay = {decay}\n",
        world.limit
    );
    text.extend(world.rate.map(|rate| format!("[[meter]]\nname = 'Rate'\nrate = '{rate}/s'\n")));
    let has_partitions = drawn.partitions != [(100.0, false)];
    for (index, (share, fixed)) in drawn.partitions.iter().enumerate().filter(|_| has_partitions) {
        text += &format!("[[partition]]\nname = 'P{index}'\nshare = {share}\nfixed = {fixed}\n");
    }
    for ((user, priority, _), workload) in WORKLOADS.iter().zip(&drawn.workloads) {
        let Workload { partition, hard_limit, min_response, .. } = *workload;
        text += &match *user {
            "medium" => "[[workload]]\nname = 'WD-Default'\n".into(),
            _ => format!("[[workload]]\nname = '{user}'\nmatch.user = ['{user}']\n"),
        };
        text += &format!("priority = {priority}\n");
        text.extend(has_partitions.then(|| format!("partition = 'P{partition}'\n")));
        text.extend(hard_limit.map(|percent| format!("hard_limit = {percent}\n")));
        let seconds = min_response / SECOND as u64;
        text.extend((seconds > 0).then(|| format!("min_response = '{seconds}s'\n")));
        if *user == "tactical" {
            text += "demote_after = { cpu_per_node = '0.7s', cpu = '1d', io_per_node = '1TB' }\n";
        }
    }
    rules(&text)
}

fn scenario(world: &World, requests: Vec<Request>) -> Scenario {
    let system = System {
        nodes: world.nodes as u32,
        amps_per_node: world.amps_per_node as u32,
        cores_per_node: world.cores as u32,
        awts_per_amp: world.awts as u16,
        latency: Duration::from_nanos(world.latency),
        ..System::default()
    };
    let actions = world.change.iter().map(|(at, later)| Action {
        at: Duration::from_nanos(*at),
        command: Command::Activate(ruleset(world, later)),
    });
    Scenario {
        requests: Arc::new(requests.into()),
        actions: actions.collect(),
        ..Scenario::new(system, ruleset(world, &world.rules))
    }
}

fn compare(run: &Run, naive: &Naive, seed: u64) {
    for record in &run.records {
        let result = &naive.results[record.query_id as usize];
        let (arrived, _) = result.arrived.unwrap();
        let most_cpu = result.cpu_by_amp.iter().copied().fold(0.0, f64::max);
        for (what, got, want) in [
            ("first step", record.first_step, (result.first_step - arrived) as f64),
            ("response", record.response, (result.end - arrived) as f64),
            ("start", run.start.duration_until(record.start).unsigned_abs().into(), arrived as f64),
            ("defer", record.defer().into(), (result.past_meter - arrived) as f64),
            ("hold", record.response_hold().into(), (result.answered.unwrap() - result.end) as f64),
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
        let demotions = result.on_nodes.iter().filter(|node| node.demoted).count();
        let decay =
            [0, 1].map(|at| result.on_nodes.iter().map(|node| node.decay[at]).max().unwrap());
        let logged =
            record.interventions.as_ref().map(|it| [it.cpu_decay_level, it.io_decay_level]);
        assert_eq!(
            (record.tactical_cpu_exceptions as usize, logged.unwrap_or_default()),
            (demotions, decay),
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
#[case::decay(Shape::Heavy, 60)]
#[case::awt_shortage_and_flow_control(Shape::Short, 12)]
#[case::over_64_amps_a_node(Shape::Wide, 8)]
fn agrees(#[case] shape: Shape, #[case] quick: u64) {
    let (mut waited, mut refused, mut decay) = (false, false, [0, 0]);
    for seed in seeds(quick) {
        let (scenario, world) = draw(shape, seed);
        let run = simulate(&scenario, &Options::LEAN).unwrap();
        let naive = Naive::run(&world);
        assert_eq!(run.records.len(), world.requests.len());
        compare(&run, &naive, seed);
        waited |= naive.results.iter().any(|result| result.awt_wait > 0);
        refused |= naive.amps.iter().any(|amp| amp.flow_control_entries > 0);
        for node in naive.results.iter().flat_map(|result| &result.on_nodes) {
            decay = [0, 1].map(|resource| node.decay[resource].max(decay[resource]));
        }
    }
    // Each shape must bring about the situation that it is named for.
    assert!(matches!(shape, Shape::Roomy | Shape::Heavy) || waited);
    assert!(!matches!(shape, Shape::Heavy) || decay == [2, 2]);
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

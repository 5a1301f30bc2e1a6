//! What an admission costs and who waits for it, beside the same limits built from semaphores.

mod features;
mod flood;
mod gates;
mod layers;
mod load;
mod release;

use clap::{Parser, ValueEnum};

use flood::{Clock, Flood};
use gates::{Ours, Rules, Semaphores};
use load::Load;
use release::{Crowd, Order};

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench admission")]
struct Args {
    /// The parts to run [default: all]
    parts: Vec<Part>,
    /// How many times to take each figure, of which the median is shown
    #[arg(long, default_value_t = 9, value_parser = clap::value_parser!(u16).range(1..))]
    runs: u16,
    /// Take only the rows of `features` whose names contain this
    #[arg(long, default_value = "", hide_default_value = true)]
    only: String,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    /// A release with 100 waiters and with a million
    Release,
    /// What a log adds, and a logon for each request
    Extras,
    /// Ampgate beside the semaphores
    Peers,
    /// A quiet tenant behind flooding ones, beside the semaphores
    Flood,
    /// Each feature of the live manager at a usual size and at ten times that
    Features,
}

fn main() {
    let Args { parts, runs, only } = Args::parse();
    let wanted = |part| parts.is_empty() || parts.contains(&part);
    if wanted(Part::Release) {
        releases(runs);
    }
    if wanted(Part::Extras) {
        extras(runs);
    }
    if wanted(Part::Peers) {
        peers(runs);
    }
    if wanted(Part::Flood) {
        floods(runs);
    }
    if wanted(Part::Features) {
        features(runs, &only);
    }
}

/// Returns the medians of figures that are taken by turns, so that all meet the same noise.
fn medians<const N: usize>(runs: u16, mut measure: impl FnMut() -> [f64; N]) -> [f64; N] {
    let mut figures: Vec<_> = (0..runs).map(|_| measure()).collect();
    std::array::from_fn(|side| {
        figures.sort_by(|a, b| a[side].total_cmp(&b[side]));
        figures[figures.len() / 2][side]
    })
}

fn releases(runs: u16) {
    println!("{:<48}{:>12}{:>12}{:>8}", "ns per release", "100 wait", "1M wait", "ratio");
    for (name, users, order) in [
        ("one throttle", None, Order::InTurn),
        ("100,000 users in turn", Some(100_000), Order::InTurn),
        ("100,000 users at random", Some(100_000), Order::Random),
    ] {
        for queue_order in ["time", "fair"] {
            let crowd = |waiters| Crowd::new(waiters, users, order, queue_order);
            let [few, many] = [100, 1_000_000].map(crowd);
            let (mut few, mut many) = (few.queue(), many.queue());
            let [few, many] = medians(runs, || [few.time_releases(), many.time_releases()]);
            let name = format!("{name}, {queue_order} order");
            println!("{name:<48}{few:>12.0}{many:>12.0}{:>8.2}", many / few);
        }
    }
    println!();
}

fn extras(runs: u16) {
    println!("{:<48}{:>12}{:>12}", "ns per request, three counters, 1 task", "without", "with");
    let (rules, load) = (Rules::ThreeCounters, Load::OneTask);
    let ours = || Ours::new(rules);
    let [without, with] = medians(runs, || [load.time(ours()), load.time(ours().with_log())]);
    println!("{:<48}{without:>12.0}{with:>12.0}", "a log record for each request");
    let [without, with] = medians(runs, || [load.time(ours()), load.time(ours().with_logons())]);
    println!("{:<48}{without:>12.0}{with:>12.0}\n", "a logon for each request");
}

fn peers(runs: u16) {
    println!("{:<48}{:>12}{:>12}{:>8}", "ns per request", "peer", "ampgate", "ratio");
    let mut worst = f64::INFINITY;
    for rules in Rules::ALL {
        gates::assert_same_decisions(rules);
        for load in Load::ALL {
            let [theirs, ours] =
                medians(runs, || [load.time(Semaphores::new(rules)), load.time(Ours::new(rules))]);
            let name = format!("{rules}, {load}");
            println!("{name:<48}{theirs:>12.0}{ours:>12.0}{:>8.2}", theirs / ours);
            worst = worst.min(theirs / ours);
        }
    }
    println!("worst ratio: {worst:.2}");
}

fn floods(runs: u16) {
    println!("\n{:<28}{:>32}{:>32}", "", "quiet tenant's mean wait, ms", "slots in use, of 8");
    println!("{:<28}{1:>20}{2:>12}{1:>20}{2:>12}", "", "peer", "ampgate");
    for clock in [Clock::Paused, Clock::Real] {
        for flooders in [2, 3, 10, 30, 100] {
            let mut seeds = 0..;
            let [their_wait, our_wait, their_use, our_use] = medians(runs, || {
                let flood = Flood { flooders, clock, seed: seeds.next().unwrap() };
                let [theirs, ours] = [flood.behind_semaphores(), flood.behind_the_manager()];
                [theirs.wait_millis, ours.wait_millis, theirs.slots_in_use, ours.slots_in_use]
            });
            let name = format!("{clock:?} time, {flooders} flooders");
            println!(
                "{name:<28}{their_wait:>20.2}{our_wait:>12.2}{their_use:>20.2}{our_use:>12.2}"
            );
        }
    }
}

fn features(runs: u16, only: &str) {
    println!("\n{:<52}{:>18}{:>12}{:>12}{:>8}", "ns for each", "size", "usual", "tenfold", "ratio");
    for (name, size, unit, time) in features::CASES.iter().filter(|case| case.0.contains(only)) {
        let [usual, tenfold] = medians(runs, || [time(*size), time(10 * size)]);
        let size = format!("{size} {unit}");
        println!("{name:<52}{size:>18}{usual:>12.0}{tenfold:>12.0}{:>8.2}", tenfold / usual);
    }
}

//! Compares simulated means with those of queueing theory.

use std::time::Duration;

use ampgate_dbql::Record;
use ampgate_sim_driver::model::{Amount, Arrivals, Step, Stream, System};
use ampgate_sim_driver::{Options, Scenario, simulate};
use rstest::rstest;

use crate::support::{job, rules};

const REQUESTS: usize = 30_000;
const BATCHES: usize = 20;

fn poisson(per_second: f64, step: Step, ruleset: &str) -> Vec<Record> {
    let system = System {
        amps_per_node: 1,
        cores_per_node: 1,
        latency: Duration::ZERO,
        ..System::default()
    };
    let stream = Stream {
        jobs: vec![job("any", vec![step.into()])],
        arrivals: Arrivals::Poisson { per_second },
        from: Duration::ZERO,
        until: None,
        first_id: None,
        requests: Some(REQUESTS as u64),
    };
    let scenario = Scenario { streams: vec![stream], ..Scenario::new(system, rules(ruleset)) };
    simulate(&scenario, &Options::LEAN).unwrap().records
}

/// Neighbouring requests are correlated, so the standard error comes from the means of long
/// batches.
fn assert_mean(records: &[Record], value: impl Fn(&Record) -> Duration, expected: f64) {
    let size = REQUESTS / BATCHES;
    let batches = records
        .chunks(size)
        .map(|batch| batch.iter().map(&value).sum::<Duration>().as_secs_f64() / size as f64);
    let batches: Vec<f64> = batches.collect();
    let mean = batches.iter().sum::<f64>() / BATCHES as f64;
    let variance =
        batches.iter().map(|batch| (batch - mean).powi(2)).sum::<f64>() / (BATCHES - 1) as f64;
    let error = (variance / BATCHES as f64).sqrt();
    println!("{mean:.4} ± {error:.4} against {expected:.4}");
    assert!(error < 0.08 * expected, "{mean} ± {error} is too rough to show anything");
    assert!((mean - expected).abs() < 3.0 * error, "{mean} ± {error} against {expected}");
}

#[rstest]
#[case(1, 0.6)]
#[case(4, 2.8)]
fn a_throttle_is_an_m_m_c_queue(#[case] servers: i32, #[case] load: f64) {
    let step = Step { fixed_time: Amount::Exponential { mean: 1.0 }, ..Step::default() };
    let records =
        poisson(load, step, &format!("throttle = [{{ name = 'Pool', limit = {servers} }}]"));
    // Erlang's C formula, by way of the recurrence for his B formula.
    let lost = (1..=servers).fold(1.0, |lost, n| load * lost / (f64::from(n) + load * lost));
    let waits = lost / (1.0 - load / f64::from(servers) * (1.0 - lost));
    assert_mean(&records, |record| record.delay.duration(), waits / (f64::from(servers) - load));
}

/// Under processor sharing the mean response is 1 / (1 − load), whatever the distribution of work.
#[rstest]
#[case(Amount::Fixed(1.0))]
#[case(Amount::Exponential { mean: 1.0 })]
#[case(Amount::LogNormal { mean: 1.0, sigma: 1.0 })]
fn a_core_is_an_m_g_1_processor_sharing_queue(#[case] cpu: Amount) {
    let records = poisson(0.6, Step { cpu, ..Step::default() }, "");
    assert_mean(&records, |record| record.response.or_zero(), 1.0 / (1.0 - 0.6));
}

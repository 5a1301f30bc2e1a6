//! Scaling the load.

use std::collections::BTreeSet;

use ampgate_sim_driver::model::Arrivals;
use ampgate_what_if::scale::{ScaleError, scale};
use rstest::rstest;

use super::*;

/// Ann sends 200 lone requests of growing length, and Bob one chain of 100.
fn logged() -> Scenario {
    let ann = (0..200).map(|n| format!("\n{n},ann,@{0},@{0},@{1}", 10 * n, 11 * n + 1));
    let bob = (0..100).map(|n| format!("\n999,bob,@{0},@{0},@{1}", 3 * n, 3 * n + 2));
    let text = format!("SessionID,UserName,{TIMES}{}", ann.chain(bob).collect::<String>());
    under(&Replay::prepare(log(&[&text]), &Settings::default()).unwrap(), "").scenario
}

fn ids(scenario: &Scenario) -> BTreeSet<u64> {
    scenario.requests.iter().map(|request| request.id).collect()
}

#[rstest]
fn each_user_has_that_many_times_the_work(#[values(0.25, 0.5, 1.0, 1.3, 2.0, 3.7)] factor: f64) {
    let scaled = scale(&logged(), factor).unwrap();
    let records = run(&scaled).records;
    assert_eq!(ids(&scaled).len(), records.len());
    for (user, requests, seconds) in [("ann", 200.0, 20_100.0), ("bob", 100.0, 200.0)] {
        let own: Vec<_> =
            records.iter().filter(|record| record.user() == Some(user)).cloned().collect();
        assert_eq!(own.len() as f64, (requests * factor).round());
        assert!((responses(&own).iter().sum::<f64>() / seconds / factor - 1.0).abs() < 0.03);
    }
    assert!(arrivals(&records).iter().all(|&at| at <= 1990.0), "the load grows, not the time");
}

#[test]
fn a_larger_load_contains_a_smaller_one() {
    let sets = [0.3, 0.7, 1.0, 1.2, 1.9, 2.5].map(|factor| ids(&scale(&logged(), factor).unwrap()));
    assert!(sets.windows(2).all(|pair| pair[0].is_subset(&pair[1])));
}

#[test]
fn copies_do_not_arrive_with_their_originals() {
    let doubled = scale(&logged(), 2.0).unwrap();
    let ann = doubled.requests.iter().filter(|request| request.job.source.user == "ann");
    assert_eq!(ann.map(|request| request.at).collect::<BTreeSet<_>>().len(), 400);
}

#[test]
fn a_transaction_is_never_split() {
    let request = |n: u32| {
        let mark = ["begin", "end"][n as usize % 2];
        format!(
            "[[request]]\nat = '{n}s'\nsession = 1\ntransaction = '{mark}'\n\
             steps = [{{ hold = '1s' }}]\n"
        )
    };
    let half = scale(&scenario(&(0..20).map(request).collect::<String>(), "", 1), 0.5).unwrap();
    let seconds: Vec<_> = half.requests.iter().map(|request| request.at.as_secs()).collect();
    assert_eq!(seconds.len(), 10);
    assert!(
        seconds.chunks(2).all(|pair| pair[0] % 2 == 0 && pair[1] == pair[0] + 1),
        "{seconds:?}"
    );
}

#[test]
fn streams_grow_too() {
    let stream =
        |arrivals| format!("[[stream]]\n{arrivals}\nrequests = 100\nsteps = [{{ hold = '1s' }}]\n");
    let streams =
        scale(&scenario(&(stream("rate = '2/s'") + &stream("sessions = 10")), "", 1), 1.5)
            .unwrap()
            .streams;
    assert_eq!(
        (streams[0].arrivals, streams[0].requests),
        (Arrivals::Poisson { per_second: 3.0 }, Some(150))
    );
    assert!(matches!(streams[1].arrivals, Arrivals::Sessions { count: 15, .. }));
}

#[rstest]
fn a_factor_out_of_range_is_refused(
    #[values(0.0, -1.0, f64::NAN, f64::INFINITY, 1001.0)] factor: f64,
) {
    assert!(matches!(scale(&logged(), factor), Err(ScaleError::OutOfRange(_))));
}

/// A file's limits count requests that may never arrive, so they do not bind a sweep. The first
/// stream stops after 10 s, and the throttle lets the others have one request in each second.
#[rstest::rstest]
#[case::cap_of_80_million("until = '10s', rate = '1/s', requests = 40_000_000", 2.0, 1)]
#[case::two_million_sessions("sessions = 2000, requests = 2000", 1000.0, 1)]
#[case::sessions_that_could_send_72_million("until = '20h', sessions = 10", 200.0, 1)]
#[case::nodes_that_could_serve_80_million("until = '10000s', sessions = 10_000", 1.0, 8)]
fn a_larger_load_or_system_may_pass_the_limits_of_a_file(
    #[case] keys: &str,
    #[case] factor: f64,
    #[case] nodes: u32,
) {
    let text = format!(
        "rules.throttle = [{{ name = 'One', limit = 1 }}]
         stream = [{{ {keys}, steps = [{{ cpu = '4ms', hold = '1s' }}] }}]"
    );
    let mut larger = crate::scenarios::load(&text);
    larger.system.nodes = nodes;
    assert_eq!(scale(&larger, factor).unwrap().validate(), Ok(()));
}

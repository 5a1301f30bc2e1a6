//! Query bands with pairs that no rule tests.

use std::sync::Arc;

use ampgate::Ruleset;
use ampgate_what_if::replay::{Classification, Replay, ReplayError, Settings};
use rstest::rstest;

use super::{TIMES, log, observed};

/// Six requests of 10 s arrive together. The first three are of the tenant `a`.
fn bands() -> [String; 6] {
    [0, 1, 2, 3, 4, 5].map(|n| format!("=T> trace={n}; =S> Tenant={};id={n};", ["a", "b"][n / 3]))
}

fn replay(rules: &Arc<Ruleset>) -> Replay {
    let rows = bands().map(|band| format!("u,{band},@0,@0,@10")).join("\n");
    let log = log(&[&format!("UserName,QueryBand,{TIMES}\n{rows}")]);
    let similar_rules = Some(rules.clone());
    let settings = Settings { similar_rules, tests_no_other_bands: true, ..Settings::default() };
    Replay::prepare(log, &settings).unwrap()
}

fn rules(text: &str) -> Arc<Ruleset> {
    Arc::new(Ruleset::from_toml(text).unwrap())
}

#[rstest]
#[case("throttle = { name = 'T', limit = 1, per = 'query_band.tenant' }", 2, 2 * (10 + 20))]
#[case("workload = { name = 'W', limit = 1, match.query_band.TENANT = 'a' }", 2, 10 + 20)]
#[case("throttle = { name = 'T', limit = 4, exclude.query_band.id = '0' }", 6, 10)]
#[case("throttle = { name = 'T', limit = 2 }\nsettings.bypass.query_band.tenant = 'a'", 2, 10)]
#[case("throttle = { name = 'T', limit = 5 }", 1, 10)]
fn only_the_tested_pairs_are_simulated_and_the_log_keeps_all(
    #[case] text: &str,
    #[case] sources: usize,
    #[case] seconds_delayed: u64,
) {
    let replay = replay(&rules(text));
    let mut replayed = replay.under(rules(text), Classification::ByCriteria).unwrap();
    let all = replayed.scenario.requests.iter().map(|request| Arc::as_ptr(&request.job.source));
    assert_eq!(std::collections::HashSet::<_>::from_iter(all).len(), sources);

    let run = replay.predict(&mut replayed, observed).unwrap().run;
    let delays = run.records().map(|record| record.delay.duration().as_secs());
    assert_eq!(delays.sum::<u64>(), seconds_delayed);
    let logged = run.records().map(|record| record.query_band.unwrap().to_string());
    assert_eq!(Vec::from_iter(logged), bands());
}

#[rstest]
fn rules_that_test_a_pair_which_was_left_out_are_refused() {
    let other = rules("settings = { queue_order = 'fair', flow = 'query_band.tenant' }");
    let error = replay(&rules("")).under(other, Classification::ByCriteria).unwrap_err();
    assert_eq!(error, ReplayError::BandLeftOut("tenant".into()));
}

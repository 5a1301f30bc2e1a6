//! Tests a window, its largest users and its hours against a count of each second.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::export::Log;
use ampgate_dbql::{Column, Origin, Outcome, Record};
use ampgate_what_if::inspect::{Inspection, Options, Window};
use jiff::civil::{DateTime, datetime};
use proptest::prelude::*;
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

pub(super) fn at(second: u64) -> DateTime {
    datetime(2024, 1, 1, 0, 0, 0, 0) + Duration::from_secs(second)
}

/// Makes a request that uses two cores while it runs. Its times are in seconds.
pub(super) fn record(user: &str, [arrival, delay, run]: [u64; 3]) -> Record {
    let seconds = Duration::from_secs;
    let origin = Origin { user: Some(user.into()), ..Origin::default() };
    Record {
        delay: seconds(delay).into(),
        first_step: seconds(delay).into(),
        response: seconds(delay + run).into(),
        cpu: seconds(2 * run).into(),
        outcome: Outcome::Completed,
        ..Record::new(0, at(arrival), Arc::new(origin))
    }
}

pub(super) fn log(records: impl IntoIterator<Item = Record>) -> Log {
    let numbered = records.into_iter().zip(1..).map(|(it, query_id)| Record { query_id, ..it });
    let mut records: Vec<_> = numbered.collect();
    records.sort_by_key(|record| record.start);
    let times = Column::FirstStepTime | Column::FirstRespTime | Column::DelayTime;
    Log { records, columns: times | Column::UserName | Column::AMPCPUTime, ..Log::default() }
}

fn between(from: u64, to: u64) -> Options {
    let window = Window { from: Some(at(from)), to: Some(at(to)) };
    Options { window, cores: Some(4), ..Options::default() }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 48,
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_window_has_what_happened_in_each_of_its_minutes(
        rows in prop::collection::vec((0..3_usize, 0..200_u64, 0..40_u64, 1..90_u64), 1..300),
        from in 0..150_u64,
        length in 1..150_u64,
    ) {
        let users = ["ann", "bob", "cy"];
        let log = log(rows.iter().map(|&(user, arrival, delay, run)| {
            record(users[user], [arrival, delay, run].map(|minutes| 60 * minutes))
        }));
        let found = Inspection::new(&log, &between(60 * from, 60 * (from + length)));
        let near = |a: f64, b: usize| (a - b as f64).abs() < 1e-4;
        let minutes = || (from..from + length).flat_map(|now| rows.iter().map(move |it| (now, it)));
        let running =
            || minutes().filter(|(now, it)| (it.1 + it.2..it.1 + it.2 + it.3).contains(now));
        let waiting = || minutes().filter(|(now, it)| (it.1..it.1 + it.2).contains(now));

        let counted = rows.iter().filter(|it| it.1 < from + length && it.1 + it.2 + it.3 > from);
        prop_assert_eq!(found.all.requests, counted.count() as u64);
        prop_assert!(near(found.all.cpu_seconds.unwrap(), 120 * running().count()));
        prop_assert!(near(found.all.cpu_percent.unwrap() * length as f64, 50 * running().count()));
        prop_assert!(found.top.users.iter().rev().is_sorted_by_key(|it| it.usage.cpu_seconds));
        for user in &found.top.users {
            let own = running().filter(|(_, it)| users[it.0] == user.name).count();
            prop_assert!(near(user.usage.cpu_seconds.unwrap(), 120 * own));
        }
        let own = |row| running().filter(|(_, it)| std::ptr::eq(*it, row)).count();
        let largest = found.top.requests.first().and_then(|it| it.usage.cpu_seconds);
        let top = found.top.requests.first().map(|it| own(&rows[it.query_id as usize - 1]));
        prop_assert!(near(largest.unwrap_or(0.0), 120 * top.unwrap_or(0)));
        let in_window = |it: &(_, u64, u64, u64)| {
            (it.1 + it.2 + it.3).min(from + length).saturating_sub((it.1 + it.2).max(from))
        };
        prop_assert_eq!(top.unwrap_or(0) as u64, rows.iter().map(in_window).max().unwrap());
        for hour in &found.hours {
            let is_in = |&(now, _): &(u64, _)| now / 60 == hour.from.hour() as u64;
            prop_assert!(near(hour.cpu_seconds.unwrap(), 120 * running().filter(is_in).count()));
            prop_assert!(near(hour.wait_seconds, 60 * waiting().filter(is_in).count()));
        }
        let run_seconds = found.hours.iter().map(|hour| hour.run_seconds).sum();
        prop_assert!(near(run_seconds, 60 * running().count()));
    }
}

#[test]
fn a_request_counts_once_under_each_pair_of_its_band() {
    let banded =
        |band: &str, run| Record { query_band: Some(band.into()), ..record("a", [0, 0, run]) };
    let log = log([banded("=T> job=close; =S> job=close; app=x>y;", 5), banded("JOB=Close;", 1)]);
    let bands = Inspection::new(&log, &Options::default()).top.query_bands;
    let bands: Vec<_> = bands.iter().map(|it| (&*it.name, it.usage.cpu_seconds.unwrap())).collect();
    assert_eq!(bands, [("JOB=Close", 12.0), ("app=x>y", 10.0)]);
}

#[test]
fn bands_that_never_repeat_lose_nothing() {
    let banded = |id: u64| Record {
        query_band: Some(format!("app=web;id={id};").into()),
        ..record("a", [0, 0, if id == 5 { 4 } else { 1 }])
    };
    let bands =
        Inspection::new(&log((0..120_000).map(banded)), &Options::default()).top.query_bands;
    let bands: Vec<_> = bands.iter().map(|it| (&*it.name, it.usage.cpu_seconds.unwrap())).collect();
    assert_eq!(bands[..4], [("app=web", 240_006.0), ("id=5", 8.0), ("id=0", 2.0), ("id=1", 2.0)]);
}

#[test]
fn requests_that_run_in_turn_do_not_overlap_on_a_clock_of_nanoseconds() {
    // Each arrives at its own fraction of a microsecond, and starts just as the one before it ends.
    let nanos = Duration::from_nanos;
    let in_turn = (1..50).map(|turn| Record {
        start: at(0) + nanos(turn * 37),
        first_step: nanos(turn * (1_000_123 - 37)).into(),
        response: nanos(turn * (1_000_123 - 37) + 1_000_123).into(),
        ..record("a", [0; 3])
    });
    assert_eq!(Inspection::new(&log(in_turn), &Options::default()).all.peak_concurrency, Some(1));
}

#[test]
fn a_deferral_counts_as_waiting_but_not_as_a_delay() {
    let mut deferred = record("a", [0, 30, 10]);
    deferred.delay = Default::default();
    deferred.interventions_mut().defer = Duration::from_secs(30);
    let found = Inspection::new(&log([deferred]), &Options::default());
    assert_eq!((found.all.deferred, found.all.delayed, found.all.delay_seconds), (1, 0, 0.0));
    assert_eq!((found.hours[0].delayed, found.hours[0].wait_seconds), (0, 30.0));
}

#[test]
fn a_log_of_centuries_has_few_rows_and_loses_no_cpu() {
    let log = log([record("a", [0, 0, 10]), record("a", [200 * 365 * 86_400, 0, 10])]);
    let hours = Inspection::new(&log, &Options::default()).hours;
    assert!(hours.len() <= 2402);
    assert_eq!(hours.iter().filter_map(|hour| hour.cpu_seconds).sum::<f64>(), 40.0);
}

/// A day with a request every 10 s, of which a tenth take ten times as long by chance.
fn noisy_day(seed: u64, is_bad: impl Fn(u64) -> bool) -> Log {
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    let mut run = |arrival| if rng.random_bool(0.1) || is_bad(arrival) { 20 } else { 2 };
    let quick = (0..86_400).step_by(10).map(|arrival| record("web", [arrival, 0, run(arrival)]));
    let batch = (0..100).map(|job| record("etl", [job * 60, 3000, 600]));
    log(quick.chain(batch))
}

#[test]
fn chance_and_a_batch_that_always_waits_make_no_bad_period() {
    for seed in 0..10 {
        let found = Inspection::new(&noisy_day(seed, |_| false), &Options::default());
        assert_eq!(found.worst_periods, []);
    }
}

#[test]
fn separate_bad_periods_are_found_with_the_worst_first() {
    let log = noisy_day(1, |at| (9000..9600).contains(&at) || (36_000..37_800).contains(&at));
    let periods = |options| {
        let found = Inspection::new(&log, &options).worst_periods;
        found.iter().map(|it| (it.from..it.to, it.slowed[0].slow)).collect::<Vec<_>>()
    };
    let [long, short] = [(at(36_000)..at(37_800), 180), (at(9000)..at(9600), 60)];
    assert_eq!(periods(Options::default()), [long, short.clone()]);
    assert_eq!(periods(between(9000, 9600)), [short], "the whole log says what is usual");
}

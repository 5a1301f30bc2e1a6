//! Logs turned into scenarios, and those simulated.

mod accuracy;
mod anchoring;
mod bands;
mod demand;
mod division;
mod edges;
mod fitting;
#[path = "../../../sim-driver/tests/engine/generator.rs"]
mod generator;
mod in_force;
mod jobs;
mod meters_and_holds;
mod own_log;
mod parts;
mod pools;
mod prediction;
mod rules;
mod scale;
mod sessions;
mod watching;

use std::sync::Arc;
use std::time::Duration;

use ampgate::Ruleset;
use ampgate_dbql::export::{self, Log};
use ampgate_dbql::{Record, Timestamp};
use ampgate_sim_driver::file::{self, Overrides};
use ampgate_sim_driver::model::System;
use ampgate_sim_driver::{
    Observer, Options, Run, Scenario, SimError, Simulation, Totals, simulate,
};
use ampgate_what_if::Summary;
use ampgate_what_if::replay::{
    Caveat, Chaining, Classification, Prediction, Replay, Replayed, Settings,
};
use rand::{Rng, SeedableRng};

const TIMES: &str = "StartTime,FirstStepTime,FirstRespTime";

/// Reads tables as one log. A cell such as `@1.5` is the timestamp of that second of the day.
fn log(tables: &[&str]) -> Log {
    let folder = tempfile::tempdir().unwrap();
    let cell = |cell: &str| match cell.trim().strip_prefix('@') {
        Some(seconds) => {
            Timestamp(Scenario::DEFAULT_START + Duration::from_secs_f64(seconds.parse().unwrap()))
                .to_string()
        }
        None => cell.trim().to_owned(),
    };
    let line = |line: &str| line.split(',').map(cell).collect::<Vec<_>>().join(",") + "\n";
    let write = |(number, table): (usize, &&str)| {
        let path = folder.path().join(format!("{number}.csv"));
        std::fs::write(&path, table.trim().lines().map(line).collect::<String>()).unwrap();
        path
    };
    export::read(&tables.iter().enumerate().map(write).collect::<Vec<_>>(), &Default::default())
        .unwrap()
}

/// Writes a run's `dbql.csv` and reads it back.
pub(crate) fn log_of(run: &Run) -> Log {
    let file = tempfile::NamedTempFile::new().unwrap();
    ampgate_dbql::write_csv(&mut std::io::BufWriter::new(file.as_file()), &run.records).unwrap();
    export::read(&[file.path()], &Default::default()).unwrap()
}

fn rules(text: &str) -> Arc<Ruleset> {
    Arc::new(Ruleset::from_toml(text).unwrap())
}

fn scenario(text: &str, ruleset: &str, seed: u64) -> Scenario {
    let overrides = Overrides { rules: Some(rules(ruleset)), seed: Some(seed) };
    file::load("test.toml".as_ref(), text, &file::read_text, &overrides).unwrap()
}

fn run(scenario: &Scenario) -> Run {
    simulate(scenario, &Options::LEAN).unwrap()
}

/// The settings for one node whose messages take no time.
fn node(amps_per_node: u32, cores_per_node: u32) -> Settings {
    on(System { amps_per_node, cores_per_node, latency: Duration::ZERO, ..System::default() })
}

fn on(system: System) -> Settings {
    Settings { system: Some(system), options: Options::LEAN, ..Settings::default() }
}

fn under(replay: &Replay, ruleset: &str) -> Replayed {
    replay.under(rules(ruleset), Classification::ByCriteria).unwrap()
}

/// Returns the predicted records, in order of their ids.
fn predict(replay: &Replay, ruleset: &str) -> Vec<Record> {
    let mut records = run(&under(replay, ruleset).scenario).records;
    records.sort_by_key(|record| record.query_id);
    records
}

/// Returns the summary of a replay, and its anchored records in order of their ids.
fn anchored(replay: &Replay, mut replayed: Replayed) -> (Summary, Vec<Record>) {
    let Prediction { run, summary, .. } = replay.predict(&mut replayed, observed).unwrap();
    let mut records = Vec::from_iter(run.records());
    records.sort_by_key(|record| record.query_id);
    (summary, records)
}

fn observed(scenario: &Scenario, observer: &mut dyn Observer) -> Result<Totals, SimError> {
    Simulation::new(scenario, &Options::default()).run(observer)
}

fn prepared(table: &str, settings: &Settings) -> Replay {
    Replay::prepare(log(&[table]), settings).unwrap()
}

fn with_logged(ruleset: &str, settings: Settings) -> Settings {
    Settings { logged_rules: Some(rules(ruleset)), ..settings }
}

/// Takes a column out of a table, by giving it a name that means nothing.
fn without(column: &str, table: &str) -> String {
    table.replacen(column, &format!("Not{column}"), usize::from(!column.is_empty()))
}

/// Draws exponentially distributed numbers with a mean of 1, the same ones for the same seed.
fn draws(seed: u64) -> impl FnMut() -> f64 {
    let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(seed);
    move || -(1.0 - random.random::<f64>()).ln()
}

fn ends(records: &[Record]) -> Vec<f64> {
    let end = |record: &Record| record.first_response_time().unwrap();
    each(records, |record| end(record).duration_since(Scenario::DEFAULT_START).unsigned_abs())
}

fn delays(records: &[Record]) -> Vec<f64> {
    each(records, |record| record.delay.duration())
}

/// Returns seconds, rounded to the millisecond.
fn rounded(time: Duration) -> f64 {
    (time.as_secs_f64() * 1e3).round() / 1e3
}

fn each(records: &[Record], time: impl Fn(&Record) -> Duration) -> Vec<f64> {
    records.iter().map(time).map(rounded).collect()
}

fn responses(records: &[Record]) -> Vec<f64> {
    each(records, |record| record.response.get().unwrap())
}

fn arrivals(records: &[Record]) -> Vec<f64> {
    each(records, |record| record.start.duration_since(Scenario::DEFAULT_START).unsigned_abs())
}

#[track_caller]
fn assert_has(replayed: &Replayed, caveat: Caveat) {
    assert!(replayed.caveats.contains(&caveat), "no {caveat:?} in {:#?}", replayed.caveats);
}

/// Whether a replay has a caveat that matches a pattern.
macro_rules! has {
    ($replayed:expr, $($pattern:tt)+) => {
        $replayed.caveats.iter().any(|caveat| matches!(caveat, $($pattern)+))
    };
}
use has;

const ONE_AT_A_TIME: &str = "[[throttle]]\nname = 'One'\nlimit = 1";

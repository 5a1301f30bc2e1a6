//! Every random scenario's own log can be replayed, and all its requests come back.
//!
//! `AMPGATE_SEEDS` sets how many seeds run, and `AMPGATE_SEED` the first.

use std::collections::{BTreeMap, BTreeSet};

use ampgate::ruleset::DEFAULT_WORKLOAD;
use ampgate_dbql::{EventKind, binary, codes};

use super::generator::{ODD_NAMES, scenario_text, seeds};
use super::*;

const QUICK: u64 = 80;

#[test]
fn every_random_scenarios_own_log_can_be_replayed() {
    let mut came_up = BTreeMap::<_, bool>::new();
    for seed in seeds(QUICK) {
        let text = scenario_text(seed);
        let Ok(cases) = std::panic::catch_unwind(|| check(&text, seed)) else {
            panic!("{text}\nrepeat this with AMPGATE_SEED={seed} AMPGATE_SEEDS=1")
        };
        for (case, happened) in cases {
            *came_up.entry(case).or_default() |= happened;
        }
    }
    came_up.retain(|_, happened| !*happened);
    let is_short = (seeds(QUICK).count() as u64) < QUICK;
    assert!(came_up.is_empty() || is_short, "no scenario brought about {:?}", came_up.keys());
}

/// Writes a run's `dbql.bin` and reads it back.
fn binary_log_of(run: &Run) -> Log {
    let file = tempfile::NamedTempFile::new().unwrap();
    let mut writer = binary::Writer::new(file.as_file()).unwrap();
    for record in &run.records {
        writer.write(record).unwrap();
    }
    writer.finish().unwrap();
    export::read(&[file.path()], &Default::default()).unwrap()
}

/// Each request's id, with its user and the workload in which it started.
fn identities(records: &[Record]) -> BTreeSet<(u64, Option<&str>, Option<&str>)> {
    records.iter().map(|record| (record.query_id, record.user(), record.workload_name())).collect()
}

/// Replays a scenario's log in every way, and says which of the rare cases the scenario has.
fn check(text: &str, seed: u64) -> [(&'static str, bool); 12] {
    let scenario =
        file::load("test.toml".as_ref(), text, &file::read_text, &Overrides::default()).unwrap();
    let logged = run(&scenario);
    let ids = |records: &[Record]| {
        let mut ids = Vec::from_iter(records.iter().map(|record| record.query_id));
        ids.sort_unstable();
        ids
    };
    let own = || Some(scenario.rules.clone());
    let mut shares_were_scaled = false;
    let logs = [log_of(&logged), binary_log_of(&logged)];
    for log in &logs {
        assert_eq!(identities(&log.records), identities(&logged.records));
    }
    // The three ways take turns with the two files, and every other pair of seeds gives the system.
    let ways = [(None, None), (own(), None), (None, own())];
    for ((rules, logged_rules), turn) in ways.into_iter().zip(seed as usize..) {
        let has_no_rules = rules.is_none() && logged_rules.is_none();
        let settings = Settings {
            system: (seed % 4 < 2).then(|| scenario.system.clone()),
            logged_rules,
            similar_rules: rules.clone(),
            options: Options::LEAN,
            ..Settings::default()
        };
        let replay = Replay::prepare(logs[turn % 2].clone(), &settings).unwrap();
        let replayed = match rules {
            Some(rules) => replay.under(rules, Classification::ByCriteria).unwrap(),
            None => replay.under_logged_rules(Classification::ByCriteria).unwrap(),
        };
        let predicted = run(&replayed.scenario);
        assert_eq!(ids(&predicted.records), ids(&logged.records));
        let tallied: u64 = replayed.logged.iter().map(|tally| tally.requests).sum();
        assert_eq!(tallied, logged.records.len() as u64);
        if has_no_rules {
            assert_eq!(identities(&predicted.records), identities(&logged.records));
            assert_eq!(predicted.stall, []);
        }
        shares_were_scaled |= has!(replayed, Caveat::SharesScaled(_));
    }

    let any = |test: &dyn Fn(&Record) -> bool| logged.records.iter().any(test);
    let logged_event = |kind| logged.events.iter().any(|event| event.kind == kind);
    let is_tactical_default = |record: &Record| {
        record.workload.as_ref().is_some_and(|workload| {
            &*workload.name == DEFAULT_WORKLOAD && workload.priority.as_deref() == Some("tactical")
        })
    };
    let is_odd = |name: Option<&str>| name.is_some_and(|name| ODD_NAMES.contains(&name));
    let code = |record: &Record| record.error.as_ref().map(|error| error.code);
    let is_utility = |record: &Record| record.statement.iter().any(|s| s.utility.is_some());
    [
        ("shares that pass 100%", shares_were_scaled),
        ("a tactical WD-Default", any(&is_tactical_default)),
        ("a demotion", any(&|record| record.tactical_cpu_exceptions > 0)),
        ("an exception", logged_event(EventKind::Exception)),
        ("a filter", any(&|record| code(record) == Some(codes::REJECTED_BY_FILTER))),
        ("a change of state", logged_event(EventKind::StateChange)),
        ("an activation", logged_event(EventKind::Activate)),
        ("a utility", any(&is_utility)),
        ("a wait for a lock", any(&|record| !record.lock_wait.or_zero().is_zero())),
        ("a stall", !logged.stall.is_empty()),
        ("an odd workload name", any(&|record| is_odd(record.workload_name()))),
        ("an odd user name", any(&|record| is_odd(record.user()))),
    ]
}

//! Random histories, on which two managers that should be alike are compared.

use std::task::Poll;

use ampgate::dbql::Record;
use ampgate::live::{Admit, Locks};
use ampgate::{Manager, Permit, Query, Session, Source};
use rand::{Rng, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{HandClock, poll, rules, secs};

const USERS: [&str; 3] = ["ann", "bob", "cy"];

/// Only the last of these has an event.
pub(super) const RULES: [&str; 9] = [
    "[[throttle]]\nname = 'Each'\nper = 'user'\nlimit = 3",
    "[[throttle]]\nname = 'Memory'\ncounts = 'cost'\nlimit = 6",
    "[[throttle]]\nname = 'Ann'\nmatch.user = 'ann'\nlimit = 2\nover_limit = 'reject'",
    "[[throttle]]\nname = 'Soft'\nlimit = 2\nover_limit = 'warn'",
    "[[workload]]\nname = 'Bob'\nmatch.user = 'bob'\nlimit = 2",
    "[[filter]]\nname = 'NoScans'\nmatch = { user = 'cy', full_scan = true }",
    "[[meter]]\nname = 'Rate'\nrate = '3/s'",
    "[[exception]]\nname = 'Slow'\nworkloads = ['Scans']\nwhen.elapsed = '3s'\naction = 'abort'",
    "[[event]]\nname = 'Busy'\nwhen = { workload = 'Scans', active = 2 }
     [[health]]\nname = 'Loaded'\nevents = ['Busy']\nmin_duration = '2s'
     [[state]]\nname = 'Tight'\nhealth = ['Loaded']
     [[throttle]]\nname = 'ByState'\nlimit = { default = 9, Tight = 1 }",
];

#[derive(Clone, Copy)]
pub(super) struct Setup {
    pub(super) has_log: bool,
    pub(super) queue_order: &'static str,
    /// A ruleset has a limit for all, a workload, and each of these by chance.
    pub(super) rules: &'static [&'static str],
    /// Changes a limit, or returns false if the ruleset lacks the rule.
    pub(super) set_limit: fn(&Manager, &str, Option<u32>) -> bool,
}

pub(super) const USUAL: Setup = Setup {
    has_log: false,
    queue_order: "fair",
    rules: &RULES,
    set_limit: |manager, rule, limit| manager.set_limit(rule, None, limit).is_ok(),
};

fn random_rules(rng: &mut impl Rng, Setup { queue_order, rules, .. }: Setup) -> String {
    let [all, scans] = [9, 4].map(|most| rng.random_range(1..most));
    let others = Vec::from_iter(rules.iter().copied().filter(|_| rng.random_bool(0.2))).join("\n");
    format!(
        "[settings]\nqueue_order = '{queue_order}'
         event_interval = '5s'\nprevent_mid_transaction_delays = true
         [[throttle]]\nname = 'All'\nlimit = {all}
         [[workload]]\nname = 'Scans'\nmatch.full_scan = true\nlimit = {scans}\n{others}"
    )
}

/// Returns all that a manager's users see in the history with this seed.
pub(super) fn history(seed: u64, setup: Setup) -> Vec<String> {
    let (mut rng, clock) = (Xoshiro256PlusPlus::seed_from_u64(seed), HandClock::default());
    let builder = Manager::builder(rules(&random_rules(&mut rng, setup))).clock(clock.clone());
    let manager = if setup.has_log { builder.log(|_: &[Record]| Ok(())) } else { builder }.start();
    let sessions: [Session; 3] = USERS.map(|user| manager.log_on(Source::user(user)).unwrap());
    let (mut waiting, mut running) = (Vec::<Admit>::new(), Vec::<Permit>::new());
    let mut seen = Vec::new();
    for _ in 0..300 {
        let session = &sessions[rng.random_range(0..USERS.len())];
        let any = rng.random_range(0..running.len().max(1));
        match rng.random_range(0..100) {
            0..38 => {
                let cost = if rng.random_bool(0.1) { 3 } else { 1 };
                let query = Query { cost, full_scan: rng.random_bool(0.3), ..Query::default() };
                waiting.push(session.admit(query));
            }
            38..48 => clock.advance(secs(1)),
            48..51 => session.set_locks([Locks::None, Locks::None, Locks::Read][any % 3]),
            51..55 => seen.extend(describe(&manager)),
            55 => manager.activate(rules(&random_rules(&mut rng, setup))),
            95.. => {
                let names = ["All", "Scans", "Each", "Memory", "Ann", "Soft", "WD-Default"];
                let limit = Some(rng.random_range(0..8)).filter(|&limit| limit < 7);
                let is_set = (setup.set_limit)(&manager, names[rng.random_range(0..7)], limit);
                seen.push(is_set.to_string());
            }
            _ if running.is_empty() => {}
            56 => seen.push(format!("{:?}", manager.abort(running[any].id()))),
            57 => seen.push(running[any].workload().to_string()),
            _ => seen.push(format!("{:?}", running.remove(any).check())),
        }
        waiting.retain_mut(|admit| {
            let Poll::Ready(answer) = poll(admit) else { return true };
            seen.push(format!("{answer:?}"));
            running.extend(answer);
            false
        });
    }
    drop((waiting, running));
    drop(sessions);
    assert!(manager.is_idle());
    seen
}

/// Describes a snapshot, without the ids and the order of the counters, which may differ.
fn describe(manager: &Manager) -> Vec<String> {
    let snapshot = manager.snapshot();
    let mut lines = Vec::from_iter(snapshot.counters.iter().map(|it| format!("{it:?}")));
    lines.sort();
    lines.push(format!("{} {:?}", snapshot.state, snapshot.workloads));
    lines.extend(snapshot.running.iter().chain(&snapshot.waiting).map(|it| {
        format!("{:?}", (it.query_id, &it.workload, it.age, it.delay, it.defer, &it.held_by))
    }));
    lines
}

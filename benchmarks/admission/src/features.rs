//! What each feature of the live manager costs, by the size of what it works on.

use std::hint::black_box;
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use ampgate::live::{Admit, Builder, Rotation, TokioClock};
use ampgate::sharing::{MemoryStore, Mode, Sharing};
use ampgate::{BinaryLog, Manager, Permit, Query, Ruleset, Session, Source, Usage};
use metrics_exporter_prometheus::PrometheusBuilder;
use tokio::runtime::Runtime;

use crate::gates::at_once;
use crate::layers;
use crate::release::{Crowd, Order};

pub const REQUESTS: usize = 50_000;

/// A name, the usual size, what that counts, and the nanoseconds for each operation at a size.
type Case = (&'static str, usize, &'static str, fn(usize) -> f64);

pub const CASES: &[Case] = &[
    ("request, with no layer", 1000, "tenants", |n| requests(manager(""), n)),
    ("request, the peer's layers", 1000, "tenants", layers::semaphores),
    ("request, tower layer", 1000, "tenants", layers::tower),
    ("request, HTTP layer", 1000, "tenants", |n| layers::http("", n)),
    ("request, HTTP layer and a logon", 1000, "tenants", layers::http_with_logons),
    ("request, refused by the HTTP layer", 1000, "tenants", |n| layers::http(REJECTS, n)),
    ("request, metrics", 1000, "tenants", |n| measured("", n)),
    ("request, metrics", 25, "workloads", |n| measured(&each(WORKLOAD, n), n)),
    ("request, rotating log", 20_000, "requests", logged),
    ("request, meters", 100, "meters", |n| requests(manager(&each(METER, n)), n)),
    ("request, own limits", 1000, "keys", |n| requests(manager(&own_limits(n)), n)),
    ("release, fair queue", 1000, "tenants", fair_releases),
    ("report of usage", 1000, "running", reports),
    ("abort for elapsed time", 1000, "running", aborts),
    ("logon and logoff", 10_000, "sessions", |n| logons("", n)),
    ("logon and logoff", 25, "workloads", |n| logons(&each(WORKLOAD, n), 0)),
    ("logon and logoff", 100, "session limits", |n| logons(&each(SESSION_LIMIT, n), 0)),
    ("waiter, arrival", 1000, "waiters", |n| arrivals(SHUT, n)),
    ("waiter, arrival at a full queue", 1000, "waiters", shedding),
    ("waiter, timeout", 1000, "waiters", |n| waits(TIMES_OUT, n)),
    ("waiter, admitted by a meter", 1000, "waiters", |n| waits(DEFERS, n)),
    ("waiter, snapshot", 1000, "waiters", |n| command(n, |it| drop(it.snapshot()))),
    ("waiter, counters", 1000, "waiters", |n| command(n, |it| drop(it.counters()))),
    ("waiter, set_limit", 1000, "waiters", |n| command(n, set_limit)),
    ("waiter, reload", 1000, "waiters", |n| command(n, reload_usual)),
    ("waiter, close", 1000, "waiters", |n| command(n, |it| drop(it.close(Duration::ZERO)))),
    ("session, set_limit", 1000, "sessions", |n| with_sessions("", n, set_limit)),
    ("session, reload", 1000, "sessions", |n| with_sessions("", n, reload_usual)),
    ("key, change of state", 1000, "keys", state_changes),
    ("rule, reload", 25, "workloads", |n| reload(&each(WORKLOAD, n), n)),
    ("rule, reload", 100, "meters", |n| reload(&each(METER, n), n)),
    ("rule, reload", 100, "events", |n| reload(&each(EVENT, n), n)),
    ("rule, reload", 1000, "keys", |n| reload(&own_limits(n), n)),
    ("request, shared limit", 1000, "tenants", shared),
    ("request, first lease of a shared limit", 1000, "tenants", first_leases),
];

const USUAL: &str = "settings.max_queued = 'unlimited'
    [[throttle]]\nname = 'All'\nlimit = 8
    [[throttle]]\nname = 'Each'\nper = 'user'\nlimit = 4\n";
const SHUT: &str = "[[throttle]]\nname = 'Shut'\nlimit = 0\n";
const REJECTS: &str = "[[throttle]]\nname = 'Shut'\nlimit = 0\nover_limit = 'reject'";
const TIMES_OUT: &str = "[[throttle]]\nname = 'Shut'\nlimit = 0\nmax_wait = '10s'";
const SHARED: &str = "[[throttle]]\nname = 'Shared'\nper = 'user'\nlimit = 8\nshared = true";
const DEFERS: &str = "[[meter]]\nname = 'Rate'\nrate = '100/s'";

// In these, `#` stands for the rule's number.
const WORKLOAD: &str = "[[workload]]\nname = 'W#'\nmatch.user = 'user#'\nlimit = 4\n";
const METER: &str = "[[meter]]\nname = 'M#'\nmatch.user = 'user#'\nrate = '1000000/s'\n";
const SESSION_LIMIT: &str = "[[session_limit]]\nname = 'S#'\nmatch.user = 'user#'\nlimit = 9\n";
const EVENT: &str = "[[event]]\nname = 'E#'\nwhen = 'raised'\n";

fn each(rule: &str, count: usize) -> String {
    (0..count).map(|n| rule.replace('#', &n.to_string())).collect()
}

/// Returns a throttle with a limit for each of some tenants, and the state that changes those.
fn own_limits(keys: usize) -> String {
    "[[event]]\nname = 'Drill'\nwhen = 'raised'
     [[health]]\nname = 'Poor'\nevents = 'Drill'
     [[state]]\nname = 'Busy'\nhealth = 'Poor'
     [[throttle]]\nname = 'Own'\nper = 'user'\nlimit = 1\n[throttle.limit_for]\n"
        .to_owned()
        + &each("user# = { default = 3, Busy = 2 }\n", keys)
}

/// Returns a manager of the usual rules and `rules`.
pub fn manager(rules: &str) -> Builder {
    Manager::builder(Ruleset::from_toml(&format!("{USUAL}{rules}")).unwrap())
}

pub fn user(number: usize) -> String {
    format!("user{number}")
}

fn log_on(manager: &Manager, tenant: usize) -> Session {
    manager.log_on(Source::user(user(tenant))).unwrap()
}

pub fn sessions(manager: &Manager, tenants: usize) -> Vec<Session> {
    (0..tenants).map(|n| log_on(manager, n)).collect()
}

/// Returns the nanoseconds for each of the operations that `work` does.
pub fn time<T>(operations: usize, work: impl FnOnce() -> T) -> f64 {
    let start = Instant::now();
    let _result = black_box(work());
    start.elapsed().as_secs_f64() * 1e9 / operations as f64
}

/// Sends a request of each session, and returns those that wait.
fn waiters(sessions: &[Session]) -> Vec<Admit<'_>> {
    let admits = sessions.iter().map(|session| session.admit(Query::default()));
    admits.filter_map(|mut admit| at_once(&mut admit).is_none().then_some(admit)).collect()
}

fn send(sessions: &[Session], requests: usize) {
    for session in sessions.iter().cycle().take(requests) {
        drop(session.admit_blocking(Query::default()).unwrap());
    }
}

fn requests(manager: Builder, tenants: usize) -> f64 {
    let sessions = sessions(&manager.start(), tenants);
    time(REQUESTS, || send(&sessions, REQUESTS))
}

fn measured(rules: &str, tenants: usize) -> f64 {
    let recorder = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&recorder, || requests(manager(rules).metrics(), tenants))
}

/// The time runs until the last record is on the disk. The backlog has room for all.
fn logged(requests: usize) -> f64 {
    let folder = tempfile::tempdir().unwrap();
    let rotation = Rotation { max_bytes: 1 << 20, keep: Some(3), ..Rotation::default() };
    let log = BinaryLog::rotating(folder.path().join("log.bin"), rotation).unwrap();
    let manager = manager("").log(log).backlog_bytes(usize::MAX).start();
    let sessions = sessions(&manager, 1000);
    time(requests, || (send(&sessions, requests), manager.close_log().unwrap()))
}

/// Returns a replica of a store that has settled, with tenants whose counters have leases.
fn replica(tenants: usize) -> (Manager, Vec<Session>) {
    fn start(store: MemoryStore) -> Manager {
        let manager = manager(SHARED).share(Sharing::new(store, 2)).start();
        while manager.sharing_status().unwrap().mode != Mode::Leasing {
            std::thread::sleep(Duration::from_millis(1));
        }
        manager
    }
    static STORE: LazyLock<MemoryStore> = LazyLock::new(MemoryStore::new);
    // A store that has no replica starts afresh, and must settle again.
    static IDLE_REPLICA: OnceLock<Manager> = OnceLock::new();
    IDLE_REPLICA.get_or_init(|| start(STORE.clone()));
    let manager = start(STORE.clone());
    let sessions = sessions(&manager, tenants);
    drop(waiters(&sessions));
    send(&sessions, tenants);
    (manager, sessions)
}

fn shared(tenants: usize) -> f64 {
    let (_manager, sessions) = replica(tenants);
    time(4 * REQUESTS, || send(&sessions, 4 * REQUESTS))
}

/// New tenants send one request each, one after another.
fn first_leases(others: usize) -> f64 {
    let (manager, _others) = replica(others);
    let new = Vec::from_iter((0..200).map(|n| log_on(&manager, others + n)));
    time(new.len(), || send(&new, new.len()))
}

fn fair_releases(tenants: usize) -> f64 {
    Crowd::new(tenants, Some(tenants), Order::Random, "fair").queue().time_releases()
}

/// Returns the permits of requests that an exception watches.
fn watched(running: usize, runtime: &Runtime) -> Vec<Permit<'static>> {
    let rules = "[[exception]]\nname = 'Slow'\nworkloads = 'WD-Default'\naction = 'abort'
                 when = { elapsed = '10s' }";
    let sessions =
        sessions(&paused(Manager::builder(Ruleset::from_toml(rules).unwrap()), runtime), running);
    sessions.iter().map(|it| it.try_admit(Query::default()).unwrap().into_owned()).collect()
}

fn reports(running: usize) -> f64 {
    let runtime = runtime();
    let permits = watched(running, &runtime);
    let permits = permits.iter().cycle().take(REQUESTS);
    time(REQUESTS, || permits.for_each(|permit| permit.report(Usage::default()).unwrap()))
}

fn aborts(running: usize) -> f64 {
    let runtime = runtime();
    let permits = watched(running, &runtime);
    time(running, || permits.into_iter().for_each(|it| drop(runtime.block_on(it.aborted()))))
}

fn logons(rules: &str, others: usize) -> f64 {
    let manager = manager(rules).start();
    let _others = sessions(&manager, others);
    time(REQUESTS, || (others..others + REQUESTS).for_each(|n| drop(log_on(&manager, n))))
}

fn arrivals(rules: &str, tenants: usize) -> f64 {
    let sessions = sessions(&manager(rules).start(), tenants);
    time(tenants, || waiters(&sessions))
}

/// One tenant has filled the queue, and each arrival of another sheds one of its requests.
fn shedding(places: usize) -> f64 {
    let manager = manager(&format!("{SHUT}max_queued = {places}")).start();
    let (others, flooder) = (sessions(&manager, places - 1), manager.log_on(Source::user("flood")));
    let flood = vec![flooder.unwrap(); places];
    let _flood = waiters(&flood);
    time(others.len(), || waiters(&others))
}

/// Returns a runtime whose time jumps to the next deadline.
fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap()
}

fn paused(manager: Builder, runtime: &Runtime) -> Manager {
    manager.clock(runtime.block_on(async { TokioClock::new() })).start()
}

/// Lets time pass until each tenant's request has had its answer.
fn waits(rules: &str, tenants: usize) -> f64 {
    let runtime = runtime();
    let sessions = sessions(&paused(manager(rules), &runtime), tenants);
    let waiters = waiters(&sessions);
    time(waiters.len(), || waiters.into_iter().for_each(|it| drop(runtime.block_on(it))))
}

fn reload_usual(manager: &Manager) {
    manager.reload(&format!("{USUAL}{SHUT}")).unwrap();
}

fn set_limit(manager: &Manager) {
    manager.set_limit("All", None, Some(9)).unwrap();
}

fn with_sessions(rules: &str, tenants: usize, command: fn(&Manager)) -> f64 {
    let manager = manager(rules).start();
    let sessions = sessions(&manager, tenants);
    let _waiters = waiters(&sessions);
    time(tenants, || command(&manager))
}

/// Gives a command while each tenant has a waiter.
fn command(tenants: usize, command: fn(&Manager)) -> f64 {
    with_sessions(SHUT, tenants, command)
}

fn state_changes(keys: usize) -> f64 {
    with_sessions(&(SHUT.to_owned() + &own_limits(keys)), keys, |it| it.raise("Drill").unwrap())
}

/// The text has no end mark, so it is also compared with the rules in force.
fn reload(rules: &str, count: usize) -> f64 {
    let (manager, text) = (manager(rules).start(), USUAL.replace('8', "9") + rules);
    time(count, || manager.reload(&text).unwrap())
}

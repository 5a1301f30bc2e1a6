//! Checks what each key of a scenario compiles to.

mod errors;

use std::time::Duration;

use ampgate_classify::{BandLevels, Join, Statement, Target, TargetKind, Utility};
use rstest::rstest;

use super::*;
use crate::model::{Amount, Amps, Arrivals, Command, Job, Lock, LockMode, Split, Spool, Step};

const PLAN: &str = "1) First, we lock db.a for read, and we lock db.b for write.
    2) Next, we execute the following steps in parallel.
       1) We do an all-AMPs RETRIEVE step from db.a by way of an all-rows scan into Spool 2,
          which is redistributed by hash code to all AMPs. The size of Spool 2 is estimated with
          high confidence to be 10 rows (500 bytes). The estimated time for this step is 2 seconds.
       2) We do a single-AMP RETRIEVE step from db.b by way of the primary index.
          The estimated time for this step is 2 seconds.
    3) Finally, we send out an END TRANSACTION step to all AMPs involved.";

fn read(path: &Path) -> io::Result<String> {
    let files = [
        ("site/plan.txt", PLAN),
        ("site/prose.txt", "Dear team"),
        ("site/rules.toml", "[[workload]]\nname = 'Web'"),
        ("site/wrong.toml", "[[workload]]\nname = 'Web'\nlimt = 1"),
        ("site/greedy.toml", "[settings]\nreserved_awts = 40"),
    ];
    let found = files.iter().find(|(name, _)| path == Path::new(name));
    found.map(|&(_, text)| text.to_owned()).ok_or_else(|| io::ErrorKind::NotFound.into())
}

fn try_load(text: &str) -> Result<Scenario, FileError> {
    load(Path::new("site/s.toml"), text, &read, &Overrides::default())
}

#[track_caller]
fn scenario(text: &str) -> Scenario {
    try_load(text).unwrap_or_else(|error| panic!("{error}"))
}

fn job(keys: &str) -> Arc<Job> {
    scenario(&format!("[[request]]\n{keys}")).requests.job(0)
}

fn step(keys: &str) -> Step {
    job(&format!("steps = [{{ {keys} }}]")).stages[0].steps[0].clone()
}

fn seconds(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}

#[test]
fn a_transaction_may_begin_before_the_last_copy_of_the_previous_one_arrives() {
    let text = "request = [
        { session = 1, transaction = 'begin' },
        { session = 1, transaction = 'end', at = '1s', count = 3, every = '10s' },
        { session = 1, transaction = 'begin', at = '5s' },
        { session = 1, transaction = 'end', at = '30s' },
    ]";
    assert_eq!(scenario(text).requests.len(), 6);
}

#[test]
fn every_key_of_the_system() {
    let text = r#"system = { nodes = 2, amps_per_node = 3, cores_per_node = 5, usable_cpu = 80,
        awts_per_amp = 99, io_per_node = "6 GB/min", latency = "0s", log_interval = "1s",
        deadlock_interval = "2s", first_retry = "3s", longest_retry = "4s" }"#;
    let expected = System {
        nodes: 2,
        amps_per_node: 3,
        cores_per_node: 5,
        usable_cpu: 0.8,
        awts_per_amp: 99,
        io_per_node: 1e8,
        latency: Duration::ZERO,
        log_interval: seconds(1),
        deadlock_interval: seconds(2),
        first_retry: seconds(3),
        longest_retry: seconds(4),
    };
    assert_eq!(load_system(text), Ok(expected));
    assert_eq!(load_system("[system]"), Ok(System::default()));
    assert_eq!(load_system("system.amps_per_node = 9").unwrap().cores_per_node, 9);
    assert!(load_system("seed = 1").is_err());
}

#[rstest]
#[case("2025-03-04T05:06:00")]
#[case("2025-03-04 05:06:00")]
#[case("'2025-03-04 05:06'")]
fn the_start_as_people_write_it(#[case] start: &str) {
    let scenario = scenario(&format!("start = {start}\nrequest = [{{ steps = [] }}]"));
    assert_eq!(scenario.start, jiff::civil::datetime(2025, 3, 4, 5, 6, 0, 0));
}

#[test]
fn overrides_replace_the_seed_and_leave_the_rules_unread() {
    let text = "seed = 5\nrules = 'missing.toml'\nrequest = [{ steps = [] }]";
    let overrides = Overrides { rules: Some(Arc::default()), seed: Some(6) };
    assert_eq!(load(Path::new("s.toml"), text, &read, &overrides).unwrap().seed, 6);
}

#[test]
fn copies_count_up_and_users_take_turns() {
    let scenario = scenario(
        "request = [{ id = 7, at = '5s', count = 3, every = '2s', user = 'u', users = 2,
                      steps = [] }, { steps = [] }]",
    );
    let all = Vec::from_iter(scenario.requests.iter());
    let got: Vec<_> = all.iter().map(|r| (r.id, r.at.as_secs(), &*r.job.source.user)).collect();
    assert_eq!(got, [(7, 5, "u_1"), (8, 7, "u_2"), (9, 9, "u_1"), (10, 0, "anonymous")]);
}

#[test]
fn a_later_request_keeps_what_its_session_set() {
    let scenario = scenario(
        "request = [{ at = '9s', session = 1, account = 'b', steps = [] },
                    { session = 1, user = 'ann', account = 'a', application = 'bteq',
                      steps = [] }]",
    );
    let later = &scenario.requests.job(0).source;
    assert_eq!(
        (&*later.user, later.account.as_deref(), later.application.as_deref()),
        ("ann", Some("b"), Some("bteq"))
    );
}

#[test]
fn what_the_rules_see_follows_from_the_steps() {
    let job = job("steps = [
        { amp = 1, estimate = '1s', repeat = 3, lock = { table = 'db.t', mode = 'READ' } },
        { parallel = [{ amps = 3, estimate = '10s' }, { amp = 'any', estimate = '20s' }] }]");
    let query = &job.query;
    assert_eq!((query.estimated_time, query.all_amp, query.amps), (seconds(33), false, 3));
    assert_eq!(
        (query.statement, &query.targets[..]),
        (Some(Statement::Select), &[Target::table("db.t")][..])
    );
    assert_eq!(
        job.stages.iter().map(|stage| (stage.steps.len(), stage.times)).collect::<Vec<_>>(),
        [(1, 3), (2, 1)]
    );
}

#[test]
fn every_criterion_has_a_key() {
    let text = "request = { user = 'u', account = 'a', profile = 'p', application = 'x',
        client_id = 'c', ip = '10.0.0.1', query_band = '=T> t=1; =S> s=2;', utility = 'TPump',
        database = 'd', table = 't', view = 'v', macro = 'm', function = 'f', procedure = ['p'],
        estimated_time = '7s', final_rows = 1, step_rows = 2, join = 'product', full_scan = true,
        table_percent = 30, parse = '2s', steps = [{ estimate = '1s' }] }";
    let job = scenario(text).requests.job(0);
    let (source, query) = (&job.source, &job.query);
    let names = [&source.account, &source.profile, &source.application, &source.client_id];
    assert_eq!(names.map(|name| name.as_deref().unwrap()), ["a", "p", "x", "c"]);
    assert_eq!(source.ip, Some([10, 0, 0, 1].into()));
    assert_eq!(BandLevels::format(source, query), "=T> t=1; =S> s=2;");
    assert_eq!((query.utility, query.statement), (Some(Utility::TPump), Some(Statement::Insert)));
    assert_eq!(query.targets.iter().map(|target| target.kind).collect::<Vec<_>>(), TargetKind::ALL);
    assert_eq!((query.estimated_time, query.final_rows, query.step_rows), (seconds(7), 1, 2));
    assert_eq!(
        (&query.joins[..], query.full_scan, query.table_percent),
        (&[Join::Product][..], true, 30.0)
    );
    assert_eq!((query.all_amp, query.amps, job.parse), (true, 4, seconds(2)));
}

#[test]
fn every_key_of_a_step() {
    let got = step(
        "amp = 2, cpu = { exponential = '1m' }, io = { uniform = ['1KB', '2KB'] }, spread = 0.5,
         redistribute = true, hold = { lognormal = { mean = '2s', sigma = 1 } }, fallback = true,
         spool = '1MB', writes = 3, keep_spool = true,
         lock = { table = 't', mode = 'write', row = 9 }",
    );
    let expected = Step {
        divided_time: 0.0,
        amps: Amps::One(2),
        cpu: Amount::Exponential { mean: 60.0 },
        io: Amount::Uniform { min: 1000.0, max: 2000.0 },
        fixed_time: Amount::LogNormal { mean: 2.0, sigma: 1.0 },
        split: Split::Uneven { skew: 1.0, spread: 0.5 },
        redistribute: true,
        fallback: true,
        lock: Some(Box::new(Lock { table: "t".into(), mode: LockMode::Write, row: Some(9) })),
        spool: Some(Box::new(Spool { bytes: Amount::Fixed(1e6), writes: 3, keep: true })),
    };
    assert_eq!(got, expected);
    let listed = step("cpu_by_amp = ['4s', '2s', '2s', '0s'], spread = 0.5");
    assert_eq!(
        (listed.cpu, listed.split),
        (
            Amount::Fixed(8.0),
            Split::Listed { fractions: [0.5, 0.25, 0.25, 0.0].into(), spread: 0.5 }
        )
    );
}

/// The full scan takes 1,000 s, on four AMPs.
#[rstest]
#[case::one_amp("", "n = 5000, of = 1000000", &[(Amps::BySession, 5.0)])]
#[case::all_amps("", "n = 5001, of = 1000000", &[(Amps::All, 5.001)])]
#[case::one_amp_has_too_few(
    "", "n = 400, of = 1000",
    &[(Amps::BySession, 250.0), (Amps::All, 150.0)]
)]
#[case::more_than_the_table("", "n = 9000, of = 1000", &[(Amps::All, 1000.0)])]
#[case::kept_in_memory("", "n = 999, of = 1000000, order_by = true", &[(Amps::All, 1000.0)])]
#[case::sorted("", "n = 1000, of = 1000000, order_by = true", &[(Amps::All, 1500.0)])]
#[case::client("", "n = 10, of = 1000000, client_side = true", &[(Amps::All, 1000.0)])]
#[case::client_sorts_all(
    "", "n = 10, of = 1000000, client_side = true, order_by = true",
    &[(Amps::All, 1500.0)]
)]
#[case("top.one_amp_rows = 10", "n = 1000, of = 1000000", &[(Amps::All, 1.0)])]
#[case(
    "top = { sort_from_rows = 5, sort_cost = 2 }", "n = 5, of = 100, order_by = true",
    &[(Amps::All, 3000.0)]
)]
fn top_n(#[case] settings: &str, #[case] top: &str, #[case] expected: &[(Amps, f64)]) {
    let scenario = scenario(&format!(
        "{settings}\nrequest = [{{ steps = [{{ cpu = '1000s', top = {{ {top} }} }}] }}]"
    ));
    let job = scenario.requests.job(0);
    let steps = job.stages.iter().map(|stage| &stage.steps[0]);
    let got: Vec<_> =
        steps.map(|step| (step.amps, (step.cpu.mean() * 1e6).round() / 1e6)).collect();
    assert_eq!(got, expected);
}

/// The plan's steps are estimated at 2 s on four AMPs and 2 s on one.
#[rstest]
#[case("plan = 'plan.txt'", [8.0, 2.0])]
#[case("plan = { file = 'plan.txt', cpu = '100s' }", [80.0, 20.0])]
fn a_plan_gives_shape_and_estimates(#[case] keys: &str, #[case] cpu: [f64; 2]) {
    let job = job(keys);
    let [locking, reading] = &job.stages[..] else { panic!("{:?}", job.stages) };
    let locks: Vec<_> = locking
        .steps
        .iter()
        .flat_map(|step| &step.lock)
        .map(|lock| (&*lock.table, lock.mode))
        .collect();
    assert_eq!(locks, [("db.a", LockMode::Read), ("db.b", LockMode::Write)]);
    let shapes: Vec<_> =
        reading.steps.iter().map(|step| (step.amps, step.redistribute, step.cpu.mean())).collect();
    assert_eq!(shapes, [(Amps::All, true, cpu[0]), (Amps::Any(1), false, cpu[1])]);
    assert_eq!(reading.steps[0].spool.as_ref().unwrap().bytes, Amount::Fixed(500.0));
    assert_eq!((job.query.estimated_time, job.query.full_scan), (seconds(4), true));
}

#[test]
fn beside_steps_a_plan_only_classifies() {
    let job = job("plan = 'plan.txt'\nsteps = [{ amp = 0 }]");
    assert_eq!(
        (job.stages.len(), job.query.all_amp, job.query.estimated_time),
        (1, true, seconds(4))
    );
}

#[rstest]
#[case("rate = '2/s'", Arrivals::Poisson { per_second: 2.0 })]
#[case("rate = '30 / Min'", Arrivals::Poisson { per_second: 0.5 })]
#[case("rate = '1/4s'", Arrivals::Poisson { per_second: 0.25 })]
#[case("sessions = 3", Arrivals::Sessions { count: 3, think: Amount::ZERO, retry: seconds(1) })]
#[case(
    "sessions = 1\nthink = '2s'\nretry = '9s'",
    Arrivals::Sessions { count: 1, think: Amount::Fixed(2.0), retry: seconds(9) }
)]
fn arrivals(#[case] keys: &str, #[case] expected: Arrivals) {
    let scenario =
        scenario(&format!("duration = '1m'\n[[stream]]\nsteps = [{{ hold = '1s' }}]\n{keys}"));
    assert_eq!(scenario.streams[0].arrivals, expected);
}

#[test]
fn a_stream_ends_at_the_earlier_of_its_end_and_the_duration() {
    let scenario = scenario(
        "duration = '60s'
         stream = [{ rate = '1/s', from = '5s', until = '20s', user = ['a', 'b'], steps = [] },
                   { rate = '1/s', until = '90s', requests = 4, steps = [] }]",
    );
    let got: Vec<_> =
        scenario.streams.iter().map(|s| (s.from, s.until, s.requests, s.jobs.len())).collect();
    assert_eq!(
        got,
        [(seconds(5), Some(seconds(20)), None, 2), (seconds(0), Some(seconds(60)), Some(4), 1)]
    );
}

#[test]
fn a_profile_gives_its_users_its_band_and_its_spool_limit() {
    let scenario = scenario(
        "profile = [{ name = 'P', spool = 100, query_band = { team = 'gl' } }]
         user = [{ name = 'ANN', profile = 'p', account = 'm', spool = 999 },
                 { name = 'u', spool = 7 }]
         request = [{ user = 'ann', steps = [] }, { user = 'bob', profile = 'p', steps = [] },
                    { user = 'u', users = 1, steps = [] }, { user = 'free', steps = [] }]
         action = [{ at = '1s', spool = { profile = 'p', limit = 5 } }]",
    );
    assert_eq!(
        scenario.spool_limits,
        [("ann".into(), 100), ("bob".into(), 100), ("u_1".into(), 7)]
    );
    let ann = &scenario.requests.job(0).source;
    assert_eq!((ann.profile_band.get("team"), ann.account.as_deref()), (Some("gl"), Some("m")));
    let lowered = |command: &Command| matches!(command, Command::Spool { limit: 5, .. });
    assert_eq!(scenario.actions.iter().filter(|action| lowered(&action.command)).count(), 2);
}

#[test]
fn an_action_may_name_what_an_earlier_one_activated() {
    let scenario = scenario(
        "request = [{ steps = [] }]
         action = [{ at = '2s', move = { request = 1, to = 'web' } },
                   { at = '1s', activate = 'rules.toml' }]",
    );
    assert!(
        matches!(&scenario.actions[1].command, Command::Move { request: 1, to } if to == "Web")
    );
}

#[test]
fn a_windows_path_is_followed_anywhere() {
    let path = beside(Path::new("site/s.toml"), r"rules\day.toml");
    assert_eq!(path, Path::new("site/rules/day.toml"));
}

//! Small scenarios whose outcome can be worked out by hand.

use std::sync::Arc;
use std::time::Duration;

use ampgate_dbql::{EventKind, Outcome, Record};
use ampgate_sim_driver::model::{Amount, Amps, Request, Step, System};
use ampgate_sim_driver::run::WaitsFor;
use ampgate_sim_driver::{Options, Run, Scenario, SimError, simulate};
use rstest::rstest;

use crate::support::{job, load, rules, run_on};

fn run(system: &str, rest: &str) -> Run {
    let latency = if system.contains("latency") { "" } else { "latency = '0s'" };
    run_on(&load(&format!("{rest}\n[system]\n{system}\n{latency}")), 1)
}

/// When each request ended, in seconds from the start.
fn ends(run: &Run) -> Vec<f64> {
    let end = |record: &Record| {
        record.first_response_time().map(|end| end.duration_since(run.start).as_secs_f64())
    };
    run.records.iter().map(|record| (end(record).unwrap_or(f64::NAN) * 1e6).round() / 1e6).collect()
}

fn codes(run: &Run) -> Vec<u32> {
    run.records.iter().map(|record| record.error.as_ref().map_or(0, |error| error.code)).collect()
}

#[rstest]
#[case::usable_cpu("usable_cpu = 50", "{ cpu = '8s' }", 4.0)]
#[case::io_follows_cpu("io_per_node = '1GB/s'", "{ cpu = '4s', io = '3GB' }", 4.0)]
#[case::each_node_has_its_own_io("nodes = 2\nio_per_node = '1GB/s'", "{ io = '3GB' }", 1.5)]
#[case::the_hot_amp_sets_the_time("", "{ cpu = '8s', skew = 2.5 }", 5.0)]
#[case::a_skew_takes_at_most_everything("", "{ cpu = '8s', skew = 9 }", 8.0)]
#[case::a_copy_pays_the_latency_both_ways(
    "latency = '1s'",
    "{ hold = '10s', fallback = true }",
    23.0
)]
#[case::pieces_add_up("", "{ cpu = '4s', hold = '1s', spool = '1MB', writes = 7 }", 2.0)]
#[case::each_repeat_pays_the_latency("latency = '1s'", "{ hold = '1s', repeat = 3 }", 6.0)]
fn a_lone_step(#[case] system: &str, #[case] step: &str, #[case] end: f64) {
    assert_eq!(ends(&run(system, &format!("request = [{{ steps = [{step}] }}]"))), [end]);
}

/// Four tasks keep the usable 80% of four cores busy, which is 80% of all cores.
#[rstest]
#[case(79, true)]
#[case(81, false)]
fn a_cpu_event_counts_all_cores(#[case] percent: u8, #[case] fires: bool) {
    let run = run(
        "usable_cpu = 80",
        &format!(
            "rules.event = [{{ name = 'Hot', when.cpu_percent = {percent} }}]
            request = [{{ steps = [{{ cpu = '1000s' }}] }}]"
        ),
    );
    assert_eq!(run.events.iter().any(|event| event.kind == EventKind::EventFired), fires);
}

#[test]
fn spread_varies_each_amp_within_its_bounds() {
    let run = run(
        "nodes = 10\namps_per_node = 100",
        "request = [{ steps = [{ cpu = '1000s', spread = 0.5 }] }]",
    );
    let all = run.records[0].cpu.or_zero().as_secs_f64();
    let most = run.records[0].max_amp_cpu.or_zero().as_secs_f64();
    // The sum of 1,000 draws from 1 ± 0.5 has a standard deviation of 9.1.
    assert!((all - 1000.0).abs() < 36.0 && (1.49..=1.5).contains(&most), "{all}, {most}");
}

/// Fifty run until second 10, and twenty are queued. The 71st gets in at its first try after that.
#[rstest]
#[case::by_default("", 0.04 + 0.08 + 0.16 + 0.32 + 0.64 + 1.28 + 3.0 * 2.56)]
#[case::with_other_pauses("first_retry = '3s'\nlongest_retry = '4s'", 3.0 + 4.0 + 4.0)]
#[case::in_a_burst_with_latency(
    "latency = '0.5s'\nfirst_retry = '3s'\nlongest_retry = '3s'",
    3.0 * 3.5
)]
fn flow_control_refuses_an_all_amp_step(#[case] system: &str, #[case] wait: f64) {
    let run = run(system, "request = [{ count = 71, steps = [{ hold = '10s' }] }]");
    assert_eq!(run.records[69].awt_wait.or_zero(), Duration::from_secs(10));
    assert!(
        (run.records[70].awt_wait.or_zero().as_secs_f64() - wait).abs() < 1e-6,
        "{:?}",
        run.records[70].awt_wait
    );
}

#[test]
fn a_backlog_costs_no_more_than_its_size() {
    let run = run("", "request = [{ count = 2000, steps = [{ amp = 0, hold = '1m' }] }]");
    // Trying each refused message every 2.56 s for its mean wait of 20 minutes would take a million
    // windows.
    assert!(run.effort.windows < 20 * 2000, "{:?}", run.effort);
    assert!(run.records.iter().all(|record| record.outcome == Outcome::Completed));
}

#[test]
fn the_awt_log_has_a_row_for_every_interval() {
    let run = run(
        "amps_per_node = 1\nlog_interval = '10s'",
        "request = [
          { at = '5s', steps = [{ hold = '20s' }] },
          { at = '41s', steps = [{ hold = '1s' }] },
        ]",
    );
    let rows: Vec<_> = run
        .awts
        .rows()
        .map(|row| (row.at.as_secs(), row.interval.peaks.in_use, row.interval.in_use.0[0]))
        .collect();
    assert_eq!(rows, [(10, 1, 1), (20, 1, 1), (30, 1, 0), (40, 0, 0), (42, 1, 0)]);
}

#[test]
fn a_blocked_step_keeps_an_awt() {
    let run = run(
        "",
        "[[request]]
        count = 3
        steps = [{ amp = 2, hold = '10s', lock = { table = 't', mode = 'write', row = 1 } }]",
    );
    let time = &run.awts.time_on_worst_amp[0];
    assert_eq!((run.awts.worst_amp, run.awts.overall(2).peaks.in_use), (2, 3));
    assert_eq!((time.working.as_secs(), time.blocked.as_secs()), (30, 10 + 20));
}

#[test]
fn lock_waits_that_take_every_awt_are_a_named_stall() {
    let run = run(
        "amps_per_node = 1",
        "[[request]]
        count = 80
        steps = [{ hold = '1s', lock = { table = 't', mode = 'write' } }, { hold = '1s' }]",
    );
    assert_eq!(run.stall.len(), 80);
    // Request 1 has the lock. Its waiters take all 50 AWTs for new work, and 29 more are queued.
    let lock_waiters = (2..=80).collect();
    assert_eq!(run.stall[0].waits_for, WaitsFor::Awt { lock_waiters });
    let lock = WaitsFor::Lock { table: "t".into(), behind: vec![1], is_held: true };
    assert_eq!(run.stall[1].waits_for, lock);
    assert_eq!(
        run.events[0].detail,
        "waits for an AWT, while lock waits keep those of requests 2, 3, 4, 5, 6 and 74 more"
    );
    assert_eq!(run.events[1].detail, "waits for a lock on t, held by the transaction of request 1");
}

#[test]
fn an_abort_rolls_back_its_transaction() {
    let run = run(
        "latency = '1s'",
        "action = [{ at = '5s', abort = 1 }, { at = '7s', release = 1 }]
        request = [
          { session = 1, transaction = 'begin', steps = [
            { cpu = '400s', lock = { table = 't', mode = 'write' } },
          ] },
          { steps = [{ hold = '1s', lock = { table = 'T', mode = 'read' } }] },
          { session = 1, transaction = 'end', steps = [{ hold = '1s' }] },
          { session = 1, steps = [{ hold = '3s' }] },
        ]",
    );
    assert_eq!((ends(&run), codes(&run)), (vec![6.0, 8.0, 6.0, 10.0], vec![9102, 0, 9103, 0]));
    // It ran from 1 to 6 on four cores.
    assert_eq!(run.records[0].cpu.or_zero(), Duration::from_secs(20));
    assert_eq!(run.events.last().map(|event| event.kind), Some(EventKind::ActionIgnored));
}

#[rstest]
#[case::at_the_next_search("deadlock_interval = '7s'", "", 7.0, 2631)]
#[case::by_an_exception(
    "",
    "rules.exception = [{ name = 'X', when.blocked = '50s', action = 'abort' }]",
    60.0,
    3156
)]
fn a_deadlock_ends(#[case] system: &str, #[case] rules: &str, #[case] end: f64, #[case] code: u32) {
    let locking = |a, b| {
        let lock = |table| format!("lock = {{ table = '{table}', mode = 'write' }}");
        format!("{{ steps = [{{ hold = '1s', {} }}, {{ {} }}] }}", lock(a), lock(b))
    };
    let run =
        run(system, &format!("{rules}\nrequest = [{}, {}]", locking('t', 'u'), locking('u', 't')));
    assert_eq!((ends(&run)[1], codes(&run)[1]), (end, code));
}

/// Each stage writes 100 MB. Only the last two stages' spool is there at once, unless the first is
/// kept.
#[rstest]
#[case::freed_after_its_last_use("false", 0, 200)]
#[case::kept("true", 2646, 250)]
fn spool(#[case] keep: &str, #[case] code: u32, #[case] peak_mb: u64) {
    let step = "hold = '10s', spool = '100MB'";
    let requests = format!(
        "[[request]]
        user = 'Ann'
        steps = [{{ {step}, keep_spool = {keep} }}, {{ {step}, repeat = 3 }}]"
    );
    let run = run("", &format!("user = [{{ name = 'ann', spool = '250MB' }}]\n{requests}"));
    assert_eq!((codes(&run)[0], run.records[0].spool_bytes.or_zero()), (code, peak_mb * 1_000_000));
}

#[test]
fn a_users_requests_share_the_spool_limit() {
    let request = |at| {
        format!("{{ user = 'ann', at = '{at}s', steps = [{{ hold = '10s', spool = '100MB' }}] }}")
    };
    let requests = [0.0, 0.5, 20.0].map(request).join(", ");
    let run =
        run("", &format!("user = [{{ name = 'ann', spool = '150MB' }}]\nrequest = [{requests}]"));
    // The sixteenth piece is the second request's eighth.
    assert_eq!((ends(&run), codes(&run)), (vec![10.0, 8.5, 30.0], vec![0, 2646, 0]));
}

#[test]
fn io_demotes_on_one_node_and_then_in_sum() {
    let run = run(
        "nodes = 2\namps_per_node = 1\nio_per_node = '100MB/s'",
        "request = [
          { user = 'web', steps = [{ amp = 0, io = '300MB' }] },
          { steps = [{ amp = 0, io = '200MB' }] },
          { user = 'web', at = '10s', steps = [{ io = '500MB' }] },
        ]
        [[rules.workload]]
        name = 'Web'
        priority = 'tactical'
        match.user = 'web'
        demote_after.io_per_node = '200MB'",
    );
    // It runs alone for 200 MB, and then does the last 100 MB at half the rate.
    assert_eq!(ends(&run), [4.0, 5.0, 12.5]);
    let result = |record: &Record| {
        (record.tactical_io_exceptions, record.final_workload_name() == Some("Web"))
    };
    assert_eq!((result(&run.records[0]), result(&run.records[2])), ((1, true), (2, false)));
}

#[test]
fn a_move_changes_the_priority_in_mid_step() {
    let run = run(
        "amps_per_node = 1",
        "rules.workload = [{ name = 'Top', priority = 'top' }]
        action = [{ at = '4s', move = { request = 1, to = 'Top' } }]
        request = [{ count = 2, steps = [{ cpu = '10s' }] }]",
    );
    // It does 2 s of its work on half the core, and then 8 s on eight tenths.
    assert_eq!(ends(&run), [14.0, 20.0]);
}

#[test]
fn a_new_reserve_starts_waiting_expedited_work() {
    let web = "workload = [{ name = 'Web', priority = 'tactical', match.user = 'web' }]";
    let run = run(
        "awts_per_amp = 40",
        &format!(
            "rules = {{ {web} }}
            action = [{{ at = '5s', activate = {{ {web}, settings.reserved_awts = 1 }} }}]
            request = [
              {{ count = 19, steps = [{{ hold = '60s' }}] }},
              {{ user = 'web', steps = [{{ hold = '1s' }}] }},
            ]"
        ),
    );
    assert_eq!(ends(&run)[19], 6.0);
}

#[test]
fn idle_years_cost_next_to_nothing() {
    let run = run(
        "nodes = 28\namps_per_node = 36",
        "rules.event = [{ name = 'Few', when.available_awts = 4 }]
        rules.exception = [{ name = 'Hog', when.cpu = '1h' }]
        request = [{ count = 3, every = '1000d', steps = [{ cpu = '1008s' }] }]",
    );
    assert_eq!(ends(&run)[2], 2000.0 * 86_400.0 + 1.0);
    assert!(run.effort.windows < 100, "{:?}", run.effort);
}

#[rstest]
#[case(Step { amps: Amps::One(4), ..Step::default() }, "`amp` is 4, but the last AMP is 3")]
#[case(Step { cpu: Amount::Fixed(f64::NAN), ..Step::default() }, "`cpu` must be from 0")]
#[case(
    Step { cpu: Amount::Fixed(1e19), ..Step::default() },
    "the run passes the limit of 3653 days"
)]
fn a_scenario_built_in_code_is_checked(#[case] step: Step, #[case] message: &str) {
    let request = Request::new(1, Duration::ZERO, job("ann", vec![step.into()]));
    let requests = Arc::new(vec![request].into());
    let scenario = Scenario { requests, ..Scenario::new(System::default(), rules("")) };
    let error: SimError = simulate(&scenario, &Options::LEAN).unwrap_err();
    assert!(error.to_string().starts_with(message), "{error}");
}

#[rstest]
#[case("fastload", false)]
#[case("restore", true)]
fn the_limits_on_backups_are_listed_from_the_first_such_job(
    #[case] utility: &str,
    #[case] is_listed: bool,
) {
    let run = run("", &format!("request = [{{ at = '5s', utility = '{utility}', steps = [] }}]"));
    let listed = run.limits.iter().find(|change| &*change.rule == "Backup jobs");
    assert_eq!(listed.map(|change| change.at.as_secs()), is_listed.then_some(5));
}

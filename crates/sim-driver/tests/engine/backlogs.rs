//! Requests that wait while checks, samples and aborts go on around them.

use std::time::Duration;

use ampgate_dbql::EventKind;
use ampgate_sim_driver::Run;
use rstest::rstest;

use crate::support::{load, run_on};

/// Runs on one AMP with 100 cores, where 50 tasks can run and 20 can be queued.
fn run(text: &str) -> Run {
    let system = "system = { nodes = 1, amps_per_node = 1, cores_per_node = 100, latency = '0s' }";
    run_on(&load(&format!("{system}\n{text}")), 1)
}

/// Returns the whole seconds at which the events of one kind came.
fn times_of(kind: EventKind, run: &Run) -> Vec<u64> {
    run.events.iter().filter(|event| event.kind == kind).map(|event| event.at.as_secs()).collect()
}

/// The last request gets an AWT at 100 s and has 15 s of CPU at 115 s. The next check is at 120 s,
/// whether its task then runs or has gone on to its fixed time.
#[rstest]
#[case::still_on_the_cpu("{ cpu = '50s' }", "cpu = '15s'", 120)]
#[case::between_two_checks("{ cpu = '16s', hold = '100s' }", "cpu = '15s'", 120)]
#[case::spool_after_a_fixed_time(
    "{ hold = '200s', spool = '4MB', writes = 4 }",
    "spool = '1.5MB'",
    210
)]
fn a_check_sees_what_a_request_used_after_a_long_wait(
    #[case] step: &str,
    #[case] when: &str,
    #[case] second: u64,
) {
    let run = run(&format!(
        "rules.settings.exception_interval = '30s'
        rules.exception = [{{ name = 'X', when = {{ {when} }} }}]
        request = [{{ count = 50, steps = [{{ hold = '100s' }}] }}, {{ steps = [{step}] }}]"
    ));
    assert_eq!(times_of(EventKind::Exception, &run), [second]);
}

/// Of 90 requests, 50 run, 20 are queued and 20 are refused. None uses anything.
#[test]
fn elapsed_time_aborts_requests_wherever_they_wait() {
    let run = run("rules.exception = [{ name = 'X', when.elapsed = '130s', action = 'abort' }]
        request = [
            { count = 90, steps = [{ hold = '1h' }] },
            { at = '200s', count = 50, steps = [{ hold = '1s' }] },
        ]");
    assert_eq!(times_of(EventKind::Exception, &run), [180; 90]);
    // The aborts have freed every AWT, and their fixed times do not prolong the run.
    assert_eq!(run.end, Duration::from_secs(201));
}

/// Request 999 waits from 1 s on, behind 50 or 70 others. At 150 s it is moved to the workload
/// whose wait is tested, so the sample at 180 s fires. It is aborted at 250 s, and a wait that ends
/// in the queue still counts at the next sample.
#[rstest]
#[case::in_the_queue(50, 360)]
#[case::in_flow_control(70, 300)]
fn a_wait_for_an_awt_follows_its_request(#[case] ahead: u32, #[case] cleared: u64) {
    let run = run(&format!(
        "rules.settings.event_interval = '60s'
        rules.workload = [{{ name = 'Late', match.user = 'nobody' }}]
        rules.event = [{{ name = 'Slow', when = {{ workload = 'Late', awt_wait = '100s' }} }}]
        request = [
            {{ count = {ahead}, steps = [{{ hold = '500s' }}] }},
            {{ id = 999, at = '1s', steps = [{{ hold = '1s' }}] }},
        ]
        action = [
            {{ at = '150s', move = {{ request = 999, to = 'Late' }} }},
            {{ at = '250s', abort = 999 }},
        ]"
    ));
    assert_eq!(times_of(EventKind::EventFired, &run), [180]);
    assert_eq!(times_of(EventKind::EventCleared, &run), [cleared]);
}

/// Two requests start at 03:00 each day and take 70 s, so the tenth starts on the fifth day.
#[rstest]
#[case::all_get_through("", 0)]
#[case::one_never_can(", { user = 'v', steps = [{ hold = '1s' }] }", 1)]
fn a_queue_that_only_the_clock_opens_is_no_stall(#[case] more: &str, #[case] stuck: usize) {
    let run = run(&format!(
        "request = [{{ user = 'u', count = 10, steps = [{{ hold = '70s' }}] }}{more}]
        [rules]
        event = [{{ name = 'Gap', when = {{ from = '03:00', to = '03:01' }} }}]
        environment = [{{ name = 'Open', events = 'Gap' }}]
        state = [{{ name = 'Go', environment = 'Open' }}]
        workload = [
            {{ name = 'U', match.user = 'u', limit = {{ default = 0, Go = 2 }} }},
            {{ name = 'V', match.user = 'v', limit = 0 }},
        ]"
    ));
    assert_eq!((run.end.as_secs(), run.stall.len()), (4 * 86_400 + 3 * 3600 + 70, stuck));
}

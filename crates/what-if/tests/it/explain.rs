//! Tests a request's timeline against arithmetic and against the manager's own timing.

use std::time::Duration;

use ampgate_dbql::{EventKind, LoggedTimes, Outcome, Record};
use ampgate_sim_driver::run::WaitsFor;
use ampgate_what_if::explain::{Activity, Explanation, RequestChoice};
use ampgate_what_if::folder::{self, Folder};
use ampgate_what_if::reader::RunInMemory;
use ampgate_what_if::summary::Note;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use rstest::rstest;

use crate::scenarios::run;

/// Explains a request from the run in memory and from its folder, which must agree.
fn explain(scenario: &str, choice: RequestChoice) -> Explanation {
    let (summary, run) = &run(scenario);
    let run = &run.into();
    let path = tempfile::tempdir().unwrap();
    for content in folder::contents(run, &Default::default(), summary) {
        let mut file = std::fs::File::create(path.path().join(content.name)).unwrap();
        (content.write)(&mut file).unwrap();
    }
    let stored = Explanation::new(&Folder::open(path.path()).unwrap(), choice, 2).unwrap();
    assert_eq!(stored, Explanation::new(&RunInMemory { summary, run }, choice, 2).unwrap());
    stored.unwrap()
}

fn timeline(explanation: &Explanation) -> Vec<String> {
    let lines = explanation.timeline.iter().map(|part| {
        let rules: Vec<_> = part.rules.iter().map(ToString::to_string).collect();
        format!("{} {} {}", part.time.as_secs_f64(), part.kind, rules.join("+"))
    });
    lines.collect()
}

#[test]
fn overlapping_throttles_are_told_apart() {
    let scenario = r#"
        system.latency = "0s"
        rules.workload = [{ name = "Batch", match = { user = ["batch"] }, limit = 1 }]
        rules.throttle = [
          { name = "Bi", match = { application = ["bi"] }, per = "account", limit = 1 },
        ]
        request = [
          { id = 1, user = "batch", steps = [{ hold = "20s" }] },
          { id = 2, user = "ann", account = "a", application = "bi", steps = [{ hold = "60s" }] },
          { id = 3, user = "bob", account = "b", application = "bi", steps = [{ hold = "65s" }] },
          { id = 4, user = "batch", account = "a", application = "bi", parse = "2s", steps = [
            { hold = "10s" },
          ] },
        ]"#;
    let request = explain(scenario, RequestChoice::Slowest(None));
    assert_eq!(
        timeline(&request),
        ["2 parsing ", "18 throttle Batch+Bi (a)", "40 throttle Bi (a)", "10 running "]
    );
    let waits = request.throttle_waits.iter().map(|wait| {
        let [time, alone] = [wait.time, wait.alone].map(|time| time.as_secs_f64());
        (time, alone, wait.holder_count, wait.holders[0].user.as_deref())
    });
    assert_eq!(
        waits.collect::<Vec<_>>(),
        [(58.0, 40.0, 1, Some("ann")), (18.0, 0.0, 1, Some("batch"))]
    );
    assert_eq!(explain(scenario, RequestChoice::Slowest(Some("wd-default"))).query_id, 3);
    // Request 3 overlaps 5 of its 10 seconds.
    assert_eq!(
        request
            .alongside
            .iter()
            .map(|others| (&*others.workload, others.mean_running))
            .collect::<Vec<_>>(),
        [("WD-Default", 0.5)]
    );
}

#[test]
fn a_changing_limit_is_followed_and_its_state_change_is_listed() {
    let scenario = r#"
        system.latency = "0s"
        rules.event = [{ name = "Early", when = { from = "00:00", to = "00:01" } }]
        rules.environment = [{ name = "Closed", events = ["Early"] }]
        rules.state = [{ name = "Night", environment = ["Closed"] }]
        rules.throttle = [{ name = "All", limit = { default = 1, Night = 0 } }]
        request = [{ id = 1, at = "10s", count = 4, steps = [{ hold = "5s" }] }]"#;
    let request = explain(scenario, RequestChoice::Id(4));
    assert_eq!(timeline(&request), ["65 throttle All", "5 running "]);
    let wait = &request.throttle_waits[0];
    assert_eq!((&wait.limits[..], wait.holder_count, wait.holders.len()), (&[0, 1][..], 3, 2));
    assert_eq!(
        request
            .events
            .iter()
            .map(|event| (event.after.as_secs_f64(), event.kind))
            .collect::<Vec<_>>(),
        [(50.0, EventKind::EventCleared), (50.0, EventKind::StateChange)]
    );
}

#[test]
fn a_key_goes_by_its_own_limit_for_as_long_as_it_has_one() {
    let scenario = r#"
        system.latency = "0s"
        rules.throttle = [{ name = "Each", per = "user", limit = 3, limit_for.ann = 1 }]
        request = [
          { id = 1, user = "ann", count = 3, steps = [{ hold = "10s" }] },
          { id = 4, user = "bob", count = 4, steps = [{ hold = "10s" }] },
        ]
        action = [{ at = "4s", activate.throttle = [{ name = "Each", per = "user", limit = 2 }] }]
    "#;
    for (id, limits) in [(3, [1, 2]), (7, [3, 2])] {
        let wait = &explain(scenario, RequestChoice::Id(id)).throttle_waits[0];
        assert_eq!((&wait.limits[..], wait.time.as_secs()), (&limits[..], 10));
    }
}

#[test]
fn a_request_that_never_ends_says_what_it_waits_for() {
    let scenario = r#"
        rules.throttle = [{ name = "Shut", match = { user = ["ann"] }, limit = 0 }]
        request = [
            { id = 1, user = "ann", steps = [{ hold = "5s" }] },
            { id = 2, steps = [{ hold = "5s" }] },
        ]"#;
    let request = explain(scenario, RequestChoice::Id(1));
    assert_eq!(
        (request.outcome, &*request.timeline[0].rules[0].rule),
        (Outcome::Unfinished, "Shut")
    );
    let Note::Fact(WaitsFor::Throttles(full)) = request.stuck.unwrap().waits_for else { panic!() };
    assert_eq!((&*full[0].rule, full[0].limit), ("Shut", 0));
}

#[test]
fn a_request_that_a_stall_kept_from_arriving_is_not_the_slowest() {
    let scenario = r#"
        rules.throttle = [{ name = "Shut", match = { user = ["ann"] }, limit = 0 }]
        request = [
            { id = 1, user = "ann", session = 1, steps = [{ hold = "5s" }] },
            { id = 2, at = "1h", session = 1, steps = [{ hold = "5s" }] },
            { id = 3, at = "1s", steps = [{ hold = "5s" }] },
        ]"#;
    assert_eq!(explain(scenario, RequestChoice::Slowest(None)).query_id, 1);
}

fn ruleset() -> impl Strategy<Value = String> {
    let limit = || {
        (1..4_u32, 0..4_u32)
            .prop_map(|(base, busy)| format!("{{ default = {base}, Busy = {busy} }}"))
    };
    let order = prop::sample::select(&["time", "priority"][..]);
    let over_limit = prop::sample::select(
        &["", ", max_wait = '20s'", ", max_queued = 3", ", over_limit = 'reject'"][..],
    );
    let choices = ([limit(), limit(), limit(), limit()], order, over_limit, any::<bool>());
    choices.prop_map(|([a, b, user, both], order, over, bypass)| {
        format!(
            "{{ settings = {{ queue_order = '{order}', exception_interval = '5s', \
                event_interval = '5s', prevent_mid_transaction_delays = {bypass} }}, \
            workload = [\
                {{ name = 'A', priority = 'top', match = {{ user = ['a*'] }}, limit = {a} }}, \
                {{ name = 'B', match = {{ user = ['b*'] }}, limit = {b} }}], \
            throttle = [{{ name = 'Each', per = 'user', limit = {user}{over} }}, \
                {{ name = 'Both', workloads = ['A', 'B'], limit = {both} }}], \
            exception = [{{ name = 'Long', workloads = ['A'], when = {{ cpu = '6s' }}, \
                action = {{ move_to = 'B' }} }}], \
            event = [{{ name = 'Alarm', when = 'raised' }}], \
            health = [{{ name = 'Ill', events = ['Alarm'] }}], \
            state = [{{ name = 'Busy', health = ['Ill'] }}] }}"
        )
    })
}

/// Generates one request, or a transaction of two. Their ids are `{id}` followed by 1 or 2.
fn work() -> impl Strategy<Value = String> {
    let user = prop::sample::select(&["a1", "a2", "b1", "b2", "c1", "c2", "c3"][..]);
    (user, 0..30_u32, 1..9000_u32, 0..6_u8, 0..3_u32).prop_map(|(user, at, ms, kind, parse)| {
        let head = format!("user = '{user}', at = '{at}s', parse = '{}ms'", parse * 300);
        let request = |number, keys, steps: String| {
            format!("{{ id = {{id}}{number}, {head}, {keys}steps = [{steps}] }}")
        };
        let locked = |table| {
            format!("{{ cpu = '{ms}ms', lock = {{ table = 'db.{table}', mode = 'write' }} }}")
        };
        let fixed = format!("{{ hold = '{ms}ms' }},");
        let redistributes = format!("{{ cpu = '{ms}ms', redistribute = true }},");
        match kind {
            0 => request(1, "", locked(ms % 2)),
            1 => [
                request(1, "session = {id}, transaction = 'begin', ", locked(ms % 2)),
                request(2, "session = {id}, transaction = 'end', ", locked(1 - ms % 2)),
            ]
            .join(", "),
            2 => request(1, "utility = 'fastload', ", fixed + "{ hold = '3s' }"),
            3 => request(1, "", format!("{{ parallel = [{}] }}", fixed.repeat(4))),
            _ => request(1, "", redistributes + "{ cpu = '4s' }"),
        }
    })
}

fn action() -> impl Strategy<Value = String> {
    let command = prop_oneof![
        (1..10_u32).prop_map(|id| format!("release = {id}1")),
        (1..10_u32).prop_map(|id| format!("abort = {id}1")),
        (1..10_u32).prop_map(|id| format!("move = {{ request = {id}1, to = 'B' }}")),
        Just("raise = 'Alarm'".to_owned()),
        Just("lower = 'Alarm'".to_owned()),
        ruleset().prop_map(|rules| format!("activate = {rules}")),
    ];
    (0..60_u32, command).prop_map(|(at, command)| format!("{{ at = '{at}s', {command} }}"))
}

fn scenario() -> impl Strategy<Value = String> {
    let parts = (
        ruleset(),
        prop::collection::vec(work(), 10..30),
        prop::collection::vec(action(), 0..6),
        25..40_u32,
        0..2_u32,
    );
    parts.prop_map(|(rules, work, actions, awts, latency)| {
        let work: Vec<_> =
            work.iter().zip(1..).map(|(work, id)| work.replace("{id}", &format!("{id}"))).collect();
        format!(
            "system = {{ nodes = 2, amps_per_node = 2, cores_per_node = 1, \
             awts_per_amp = {awts}, latency = '{latency}ms' }}\n\
             rules = {rules}\nrequest = [\n{}\n]\naction = [\n{}\n]",
            work.join(",\n"),
            actions.join(",\n"),
        )
    })
}

#[test]
fn the_parts_add_up_and_every_moment_of_delay_has_a_full_rule() {
    let config = ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        max_shrink_iters: 300,
        ..ProptestConfig::default()
    };
    let seen = std::cell::RefCell::new(std::collections::BTreeSet::new());
    proptest!(config, |(text in scenario())| {
        let (summary, run) = &run(&text);
        let packed = RunInMemory { summary, run: &run.into() };
        for record in &run.records {
            let choice = RequestChoice::Id(record.query_id);
            let request = Explanation::new(&packed, choice, 0)?.unwrap();
            assert_agrees_with_the_log(&request, record, run.end - summary.arrival(record));
            seen.borrow_mut().extend(request.timeline.iter().map(|part| part.kind.to_string()));
            seen.borrow_mut().insert(request.outcome.to_string());
        }
    });
    assert_eq!(seen.into_inner().len(), 5 + 4, "every part and every outcome is drawn");
}

fn assert_agrees_with_the_log(request: &Explanation, record: &Record, until_the_end: Duration) {
    let parts = || request.timeline.iter();
    let total: Duration = parts().map(|part| part.time).sum();
    assert_eq!(total, record.response.get().unwrap_or(until_the_end), "{request:#?}");
    for (kind, logged) in [
        (Activity::Throttle, record.delay.duration()),
        (Activity::AwtWait, record.awt_wait.or_zero()),
        (Activity::LockWait, record.lock_wait.or_zero()),
    ] {
        let time: Duration = parts().filter(|part| part.kind == kind).map(|part| part.time).sum();
        assert_eq!(time, logged, "{kind} in {request:#?}");
    }
    for part in parts() {
        assert_eq!(part.kind == Activity::Throttle, !part.rules.is_empty(), "{request:#?}");
    }

    // The manager times the workload's own throttle as it goes, independently of the explanation.
    let waits = request.throttle_waits.iter();
    let own = waits.filter(|wait| ["A", "B"].contains(&&*wait.counter.rule)).map(|wait| wait.time);
    assert_eq!(own.sum::<Duration>(), record.workload_delay.duration(), "{record:?} {request:#?}");
}

#[rstest]
#[case::shorter(5, &["4 throttle A", "1 throttle A+B", "1 running "][..])]
#[case::longer(13, &["8 throttle A", "2 throttle A+B", "3 throttle ", "1 running "])]
fn an_anchored_delay_still_adds_up_and_names_its_holders(
    #[case] delay: u64,
    #[case] parts: &[&str],
) {
    // Request 3 waits from 0 s to 10 s for A, and from 8 s also for B.
    let (mut summary, mut run) = run("
        system.latency = '0s'
        rules.throttle = [
          { name = 'A', match.user = ['a', 'both'], limit = 1 },
          { name = 'B', match.user = ['b', 'both'], limit = 1 },
        ]
        request = [
          { id = 1, user = 'a', steps = [{ hold = '10s' }] },
          { id = 3, user = 'both', steps = [{ hold = '1s' }] },
          { id = 2, at = '8s', user = 'b', steps = [{ hold = '2s' }] },
        ]");
    summary.set_logged(summary.workloads.clone());
    let record = &mut run.records[1];
    record.logged = Some(Box::new(LoggedTimes::from(&*record)));
    let delay = Duration::from_secs(delay);
    (record.delay, record.first_step) = (delay.into(), delay.into());
    record.response = (delay + Duration::from_secs(1)).into();

    let run = RunInMemory { summary: &summary, run: &(&run).into() };
    let request = Explanation::new(&run, RequestChoice::Id(3), 1).unwrap().unwrap();
    assert_eq!(timeline(&request), parts);
    assert_eq!((request.is_predicted, request.logged.unwrap().response), (true, Some(11.0)));
    let holders = request.throttle_waits.iter().map(|wait| wait.holders[0].user.as_deref());
    assert_eq!(Vec::from_iter(holders), [Some("a"), Some("b")]);
    assert_eq!(request.throttle_waits[0].time, delay.min(Duration::from_secs(10)));
}

#[rstest]
#[case("01AB-c", Some(2))]
#[case("2", Some(1))]
#[case("3", Some(3))]
#[case("4", None)]
fn a_log_s_own_id_comes_before_a_number(#[case] id: &str, #[case] found: Option<u64>) {
    let (summary, mut run) = run("request = [{ id = 1, count = 3, steps = [{ hold = '1s' }] }]");
    for (record, text) in run.records.iter_mut().zip(["2", "01ab-c", "x"]) {
        record.text_id = Some(text.to_owned().into());
    }
    let run = RunInMemory { summary: &summary, run: &(&run).into() };
    let request = Explanation::new(&run, RequestChoice::Text(id), 1).unwrap();
    assert_eq!(request.map(|request| request.query_id), found);
}

#[test]
fn no_more_run_beside_a_predicted_request_than_their_limit_allows() {
    let (mut summary, mut run) = run("
        system.latency = '0s'
        rules.workload = [
          { name = 'A', match.user = 'a', limit = 1 },
          { name = 'B', match.user = 'b' },
        ]
        request = [
          { id = 1, count = 2, user = 'a', steps = [{ hold = '10s' }] },
          { id = 3, user = 'b', steps = [{ hold = '10s' }] },
        ]");
    summary.set_logged(summary.workloads.clone());
    // Anchoring moves the second request's run to overlap the first's.
    run.records[1].first_step = Duration::from_secs(5).into();
    let run = RunInMemory { summary: &summary, run: &(&run).into() };
    let beside = |id| {
        let others = Explanation::new(&run, RequestChoice::Id(id), 1).unwrap().unwrap().alongside;
        Vec::from_iter(others.iter().map(|it| format!("{} in {}", it.mean_running, it.workload)))
    };
    assert_eq!([beside(3), beside(1)], [["1 in A"], ["1 in B"]]);
}

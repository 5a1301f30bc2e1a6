//! `tracing` events.

use std::fs;
use std::sync::{Arc, mpsc};

use ampgate::dbql::Record;
use ampgate::{Manager, Query, Source};
use rstest::rstest;
use tracing_subscriber::filter::LevelFilter;

use super::sharing::with_silent_store;
use super::{HandClock, ONE_SLOT, answer, queue, rules, secs, start};

/// Returns what a subscriber writes while this thread does `work`.
fn traced(work: impl FnOnce()) -> String {
    let file = tempfile::NamedTempFile::new().unwrap();
    let subscriber = tracing_subscriber::fmt()
        .with_max_level(LevelFilter::DEBUG)
        .without_time()
        .with_ansi(false)
        .with_writer(Arc::new(file.reopen().unwrap()));
    // With only one subscriber, `tracing` would use that of the first thread to meet an event.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let _default = tracing::subscriber::set_default(subscriber.finish());
    work();
    fs::read_to_string(file.path()).unwrap()
}

#[rstest]
fn a_subscriber_sees_delays_refusals_and_limits_passed() {
    let mut id = 0;
    let trace = traced(|| {
        let text = format!(
            "{ONE_SLOT}
         session_limit = {{ name = 'Logons', limit = 1 }}
         workload = {{ name = 'WD-Default', min_response = '1h' }}"
        );
        let manager = Manager::new(rules(&text));
        let session = manager.log_on(Source::user("ann")).unwrap();
        manager.log_on(Source::user("bob")).unwrap_err();
        let (running, waiter) = (start(&session), queue(&session));
        manager.release(manager.snapshot().waiting[0].id).unwrap();
        id = answer(waiter).unwrap().query_id();
        session.try_admit(Query::default()).unwrap_err();
        drop(running);
        manager.activate(rules(""));
    });
    assert!(trace.contains("WARN ampgate: an empty ruleset was activated"), "{trace}");
    assert_eq!(trace.matches("WARN ampgate: an answer was not held").count(), 1, "{trace}");
    for expected in [
        r#"INFO ampgate: logon refused user="bob" rule="Logons" reason=SessionLimit"#.to_owned(),
        format!(r#"DEBUG ampgate: delayed query_id={id} held_by=["One"]"#),
        format!(r#"WARN ampgate: over-limit query_id={id} rule="One" detail="manual release"#),
        format!("DEBUG ampgate: started query_id={id} delay="),
        format!(r#"INFO ampgate: refused query_id={} rule="One" reason=Throttle"#, id + 1),
    ] {
        assert!(trace.contains(&expected), "{expected} is not in\n{trace}");
    }
}

#[rstest]
fn a_sink_is_reported_while_it_is_stuck_and_then_once_a_minute() {
    let ((gate, stuck), (called, calls)) = (mpsc::channel::<()>(), mpsc::channel());
    let sink = move |_: &[Record]| {
        let _ = (called.send(()), stuck.recv());
        Ok(())
    };
    let clock = HandClock::default();
    let manager = Manager::builder(rules("")).clock(clock.clone()).log(sink).backlog(30).start();
    let session = manager.log_on(Source::user("ann")).unwrap();
    drop(start(&session));
    calls.recv().unwrap();
    let trace = traced(|| {
        for _ in 0..100 {
            clock.advance(secs(1));
            drop(start(&session));
        }
    });
    drop(gate);

    // One request comes each second, so the one at 30 s is the first that does not fit.
    let expected = ["stuck for 5 s", "(entries lost: 1)", "stuck for 65 s", "(entries lost: 61)"];
    assert_eq!(trace.lines().count(), 4, "{trace}");
    assert!(trace.lines().zip(expected).all(|(line, part)| line.contains(part)), "{trace}");
}

#[rstest]
fn the_fallback_to_a_share_is_warned_of_once() {
    let trace = traced(|| {
        let (builder, clock, hold) = with_silent_store(4);
        let manager = builder.start();
        clock.advance(secs(10));
        drop((hold, manager));
    });
    let warning = "WARN ampgate: the store of the shared limits cannot be used, so this replica \
                   keeps to its fallback share: there was no answer within 750ms";
    assert_eq!(trace.trim(), warning);
}

//! What a running request reports and learns, and the blocker.

use std::time::Duration;

use ampgate::classify::Statement;
use ampgate::dbql::Outcome::Aborted;
use ampgate::{Locks, Query, Reason, Usage};
use rstest::rstest;

use super::{Logged, ONE_SLOT, poll, queue, rules, soon, start};

fn with_exception(when: &str, action: &str) -> String {
    format!(
        r#"
        settings.exception_interval = "2ms"
        workload = [{{ name = "Penalty", priority = "low" }}]
        exception = {{ name = "Hog", workloads = "WD-Default", when = {when}, action = {action} }}
        "#
    )
}

fn cpu(seconds: u64) -> Usage {
    Usage { cpu: Duration::from_secs(seconds), ..Usage::default() }
}

#[rstest]
#[case::cpu(r#"{ cpu = "1s" }"#, cpu(2))]
#[case::io(r#"{ io = "1kB" }"#, Usage { io_bytes: 1001, ..cpu(0) })]
#[case::blocked(r#"{ blocked = "1s" }"#, Usage { blocked: Duration::from_secs(2), ..cpu(0) })]
fn a_report_over_a_threshold_is_answered_at_once(#[case] when: &str, #[case] usage: Usage) {
    let logged = Logged::new(&with_exception(when, r#""abort""#));
    let session = logged.log_on("ann");
    let permit = start(&session);
    assert_eq!(permit.report(cpu(1)), Ok(()));
    assert_eq!(permit.report(usage).unwrap_err().to_string(), "aborted by exception Hog");
    assert_eq!(logged.manager.snapshot().running.len(), 1, "it runs until its permit is dropped");
    drop(permit);
    assert_eq!(logged.endings(), [(Aborted, 3156)]);
}

#[rstest]
#[case(Locks::Read, true)]
#[case(Locks::Write, false)]
fn a_select_is_spared_once_its_transaction_has_written(#[case] locks: Locks, #[case] aborts: bool) {
    let logged = Logged::new(&with_exception(r#"{ cpu = "1s" }"#, r#""abort-selects""#));
    let session = logged.log_on("ann");
    session.set_locks(locks);
    let select = Query { statement: Some(Statement::Select), ..Query::default() };
    assert_eq!(session.try_admit(select).unwrap().report(cpu(2)).is_err(), aborts);
}

#[rstest]
#[tokio::test]
async fn time_alone_moves_a_request() {
    let logged =
        Logged::new(&with_exception(r#"{ elapsed = "5ms" }"#, r#"{ move_to = "Penalty" }"#));
    let session = logged.log_on("ann");
    let permit = start(&session);
    assert_eq!(&*soon(permit.moved()).await, "Penalty");
    assert_eq!((permit.priority().to_string(), permit.check()), ("low".into(), Ok(())));
    assert!(poll(&mut Box::pin(permit.moved())).is_pending(), "a move is told once");
}

#[rstest]
#[tokio::test]
async fn a_lock_wait_is_timed_for_exceptions_and_the_log() {
    let logged = Logged::new(&with_exception(r#"{ blocked = "5ms" }"#, r#""abort""#));
    let session = logged.log_on("ann");
    let (freed, stuck) = (start(&session), start(&session));
    stuck.blocked_by([]);
    let (first, second) = soon(async { tokio::join!(stuck.aborted(), stuck.aborted()) }).await;
    assert_eq!((first.reason, second.reason), (Reason::Exception, Reason::Exception));
    assert_eq!(freed.check(), Ok(()));
    drop((freed, stuck));
    let waits: Vec<_> = logged.close().iter().map(|record| record.lock_wait.or_zero()).collect();
    assert!(waits[0].is_zero() && waits[1] > Duration::from_millis(5));
}

#[rstest]
#[tokio::test]
async fn a_new_exception_sees_usage_that_was_reported_before_it() {
    let logged = Logged::new("");
    let session = logged.log_on("ann");
    let permit = start(&session);
    permit.report(cpu(2)).unwrap();
    logged.manager.activate(rules(&with_exception(r#"{ cpu = "1s" }"#, r#""abort""#)));
    assert_eq!(soon(permit.aborted()).await.rule.as_deref(), Some("Hog"));
}

#[rstest]
#[case::release("release", Ok(()))]
#[case::abort("abort", Err(Reason::Blocker))]
#[tokio::test]
async fn the_blocker_acts_on_every_waiter_of_a_lock_holder(
    #[case] action: &str,
    #[case] expected: Result<(), Reason>,
) {
    let settings =
        format!(r#"settings = {{ exception_interval = "2ms", block_action = "{action}" }}"#);
    let logged = Logged::new(&format!("{settings}\n{ONE_SLOT}"));
    let (runner, holder, other) = (logged.log_on("ann"), logged.log_on("bob"), logged.log_on("cy"));
    let running = start(&runner);
    let mut bystander = queue(&other);
    let [first, cancelled, third] = [(); 3].map(|()| queue(&holder));
    drop(cancelled);
    running.blocked_by([holder.id()]);
    let later = queue(&holder);
    for waiter in [first, third, later] {
        assert_eq!(soon(waiter).await.map(drop).map_err(|refusal| refusal.reason), expected);
    }
    assert!(poll(&mut bystander).is_pending());

    // Once the lock wait is over, the holder's requests wait like any others.
    running.unblocked();
    let refusal = holder.admit_within(Query::default(), Duration::from_millis(20)).unwrap_err();
    assert_eq!(refusal.reason, Reason::Throttle);
}

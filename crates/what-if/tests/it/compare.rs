//! Tests who gains and who pays, on runs whose answers are plain arithmetic.

use ampgate_dbql::Outcome;
use ampgate_what_if::compare::{Comparison, Difference, Effect};
use ampgate_what_if::reader::RunInMemory;
use rstest::rstest;

use crate::scenarios::run;

fn compare(work: &str, before: &str, after: &str) -> Comparison {
    let runs = [before, after].map(|rules| {
        run(&format!("system = {{ amps_per_node = 1, latency = '0s' }}\n{rules}\n{work}"))
    });
    let [before, after] = runs.each_ref().map(|(summary, run)| RunInMemory { summary, run });
    Comparison::new(&before, &after, 2).unwrap()
}

fn effects(comparison: &Comparison) -> Vec<(&str, Effect)> {
    comparison.workloads.iter().map(|workload| (&*workload.name, workload.effect)).collect()
}

/// On one core, each of these four requests takes 40 s.
const FOUR: &str = "request = [
    { id = 1, user = 'a', steps = [{ cpu = '10s' }] },
    { id = 2, count = 3, user = 'b', steps = [{ cpu = '10s' }] }]";

fn workloads(a: &str, b: &str) -> String {
    format!(
        "rules.workload = [{{ name = 'A', match = {{ user = ['a'] }}{a} }}, \
         {{ name = 'B', match = {{ user = ['b'] }}{b} }}]"
    )
}

#[test]
fn a_priority_moves_time_from_one_workload_to_another() {
    let work = "request = [
        { id = 1, user = 'a', steps = [{ cpu = '8s' }] },
        { id = 2, user = 'b', steps = [{ cpu = '8s' }] }]";
    let comparison = compare(
        work,
        &workloads(", priority = 'low'", ", priority = 'top'"),
        &workloads(", priority = 'top'", ", priority = 'low'"),
    );
    assert_eq!(effects(&comparison), [("A", Effect::Gains), ("B", Effect::Pays)]);
    // With 8 parts in 9 of the core, the favoured request ends at 9 s.
    let a = &comparison.workloads[0];
    assert!(comparison.affected(Effect::Gains).eq([a]));
    assert_eq!(a.reasons, [Difference::MeanResponse, Difference::P95Response]);
    assert_eq!([&a.before, &a.after].map(|tally| tally.completed_mean.round()), [16.0, 9.0]);
    assert_eq!((comparison.gained_most[0].query_id, comparison.paid_most[0].query_id), (1, 2));
}

#[rstest]
#[case::rejected(", limit = 1, over_limit = 'reject'", Outcome::Rejected)]
#[case::timed_out(", limit = 1, max_wait = '1s'", Outcome::Rejected)]
#[case::never_started(", limit = 0", Outcome::Unfinished)]
fn lost_work_is_no_gain_however_fast_the_rest(#[case] limit: &str, #[case] outcome: Outcome) {
    let comparison = compare(FOUR, &workloads("", ""), &workloads("", limit));
    assert_eq!(effects(&comparison), [("A", Effect::Gains), ("B", Effect::Pays)]);
    assert!(comparison.paid_most.iter().map(|request| request.after.outcome).eq([outcome; 2]));
    assert!(
        comparison.gained_most.iter().all(|request| request.after.outcome == Outcome::Completed)
    );
}

#[test]
fn quick_answers_to_requests_sent_late_are_no_gain() {
    // After a minute's delay, the session has the core to itself. So every answer but the first
    // takes 1 s, and yet each comes later.
    let work = "request = [
        { id = 1, user = 'a', steps = [{ cpu = '30s' }] },
        { id = 2, count = 30, session = 1, user = 'b', steps = [{ cpu = '1s' }] }]";
    let closed = "rules.event = [{ name = 'E', when = { from = '00:00', to = '00:01' } }]
        rules.environment = [{ name = 'V', events = ['E'] }]
        rules.state = [{ name = 'Closed', environment = ['V'] }]";
    let comparison = compare(
        work,
        &workloads(", priority = 'top'", ""),
        &format!("{closed}\n{}", workloads(", priority = 'top'", ", limit = { Closed = 0 }")),
    );
    let b = &comparison.workloads[1];
    assert!(
        b.after.response.p95 < b.before.response.p95 && b.later > 20.0 && b.effect != Effect::Gains,
        "{b:#?}"
    );
    assert!(comparison.gained_most.iter().all(|request| request.after.workload == "A"));
}

#[test]
fn both_sides_of_a_row_are_the_same_requests() {
    let comparison = compare(FOUR, "", &workloads("", ""));
    assert_eq!(effects(&comparison), [("A", Effect::Same), ("B", Effect::Same)]);
    assert!(
        comparison
            .workloads
            .iter()
            .map(|workload| (workload.before.requests, workload.reclassified))
            .eq([(1, 1), (3, 3)])
    );
}

#[test]
fn the_same_id_from_another_user_is_another_request() {
    let comparison = compare("", FOUR, &FOUR.replace("user = '", "user = 'other_"));
    assert_eq!(comparison.paired, 0);
}

#[test]
fn sessions_that_send_less_pay_and_their_missing_requests_are_unpaired() {
    let work =
        "duration = '100s'\nstream = [{ user = 'b', sessions = 2, steps = [{ hold = '10s' }] }]";
    let comparison = compare(work, &workloads("", ""), &workloads("", ", limit = 1"));
    let b = &comparison.workloads[0];
    assert_eq!((b.effect, b.reasons[0]), (Effect::Pays, Difference::Completed));
    assert_eq!((b.before.completed, b.after.completed), (20, 11));
    assert_eq!(comparison.paired, 11);
}

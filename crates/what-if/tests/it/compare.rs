//! Tests who gains and who pays, on runs whose answers are plain arithmetic.

use std::time::Duration;

use ampgate_dbql::{LoggedTimes, Outcome};
use ampgate_sim_driver::Run;
use ampgate_what_if::compare::{Compared, Comparison, Difference, Effect};
use ampgate_what_if::reader::RunInMemory;
use ampgate_what_if::summary::{Ranges, Summary, Verdict};
use rstest::rstest;

use crate::scenarios::run;

fn compare(work: &str, before: &str, after: &str) -> Comparison {
    let runs = [before, after].map(|rules| {
        run(&format!("system = {{ amps_per_node = 1, latency = '0s' }}\n{rules}\n{work}"))
    });
    compare_runs(&runs)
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

/// Makes a run look like a prediction whose ranges are these multiples of its figures.
fn with_ranges((mut summary, run): (Summary, Run), factors: [f64; 2]) -> (Summary, Run) {
    for tally in &mut summary.workloads {
        let range = |figure: f64| factors.map(|factor| factor * figure);
        let [mean, p95, last_end] =
            [tally.completed_mean, tally.response.p95, tally.last_end].map(range);
        let achieved = Vec::from_iter(tally.goal().map(|goal| range(goal.ratio)));
        tally.set_ranges(Ranges { mean, p95, last_end }, &achieved);
    }
    (summary, run)
}

fn compare_runs(runs: &[(Summary, Run); 2]) -> Comparison {
    let runs = runs.each_ref().map(|(summary, run)| (summary, run.into()));
    let [before, after] = runs.each_ref().map(|(summary, run)| RunInMemory { summary, run });
    let [before, after] = [&before, &after].map(|run| Compared { run, rules: None });
    Comparison::new(before, after, 2).unwrap()
}

fn four(rules: &str) -> (Summary, Run) {
    run(&format!("system = {{ amps_per_node = 1, latency = '0s' }}\n{rules}\n{FOUR}"))
}

#[rstest]
#[case::the_same_goal("45s", "45s", Verdict::TooClose)]
#[case::a_looser_goal("45s", "51s", Verdict::Met)]
#[case::a_tighter_goal("60s", "45s", Verdict::TooClose)]
#[case::one_out_of_reach("60s", "29s", Verdict::Missed)]
fn both_sides_are_judged_by_their_ranges_against_the_second_goal(
    #[case] first: &str,
    #[case] second: &str,
    #[case] verdict: Verdict,
) {
    // A's 40 s have a range from 30 s to 50 s.
    let runs = [first, second].map(|goal| four(&workloads(&format!(", goal = '{goal}'"), "")));
    let comparison = compare_runs(&runs.map(|run| with_ranges(run, [0.75, 1.25])));
    let a = &comparison.workloads[0];
    assert_eq!([a.before.verdict(), a.after.verdict()], [Some(verdict); 2]);
    assert_eq!(a.before.range.unwrap().mean.map(f64::round), [30.0, 50.0]);
}

#[test]
fn a_range_that_merely_widens_is_no_loss() {
    let run = || four(&workloads(", goal = '45s'", ""));
    let comparison = compare_runs(&[run(), with_ranges(run(), [0.75, 1.25])]);
    let a = &comparison.workloads[0];
    assert_eq!(
        [a.before.verdict(), a.after.verdict()],
        [Verdict::Met, Verdict::TooClose].map(Some)
    );
    assert_eq!(a.effect, Effect::Same);
}

#[test]
fn a_goal_without_requests_keeps_its_row() {
    let rules = "rules.workload = [{ name = 'Idle', match.user = 'nobody', goal = '1s' }]";
    let idle = &compare(FOUR, rules, rules).workloads[0];
    assert_eq!((&*idle.name, idle.after.verdict()), ("Idle", Some(Verdict::NoRequests)));
}

#[test]
fn stored_predictions_are_judged_with_their_time_put_off_and_without_the_margins() {
    let mut before = four(&workloads("", ""));
    for (record, put_off) in before.1.records.iter_mut().zip([0, 0, 10, 90]) {
        let put_off = Duration::from_secs(put_off);
        record.logged = Some(Box::new(LoggedTimes { put_off, ..LoggedTimes::from(&*record) }));
    }
    // The last request was logged before the period that counts.
    let start = before.0.start;
    before.1.records[3].logged.as_mut().unwrap().start -= Duration::from_secs(1);
    before.0.period = Some(start..start + Duration::from_secs(60));
    let b = &compare_runs(&[before, four(&workloads("", ", goal = '45s'"))]).workloads[1];
    let goal = b.before.goal().unwrap();
    assert_eq!((b.before.requests, goal.verdict), (2, Verdict::Missed));
    let times = [goal.achieved.figure(), goal.logged.unwrap().achieved.figure()];
    assert_eq!(times.map(f64::round), [50.0, 40.0]);
}

//! A search with no setting named finds the one change that each kind of trouble needs.

use std::ops::ControlFlow;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use ampgate_sim_driver::Progress;
use ampgate_what_if::compare::Effect;
use ampgate_what_if::sweep::{Axis, Monitor, Subject, label};
use ampgate_what_if::tune::{Search, SearchProgress, Tuning, Verdict, WorkLoss};
use rstest::rstest;

use crate::scenarios::{logged_subject, run, subject};

fn changes(tuning: &Tuning) -> String {
    label(tuning.changes().map(|choice| (&choice.setting, choice.to)))
}

/// Tunes a scenario, and checks that the written file meets every goal when it is run.
fn tuned(text: &str, search: &Search) -> Tuning {
    let subject = subject(text);
    let tuning = search.run(&subject, || {}).unwrap();
    let summary = run(&subject.rules.with(&tuning.rules).unwrap()).0;
    assert_eq!(summary.missed_goals().count(), 0, "{}", changes(&tuning));
    tuning
}

fn on_one_core(rules: &str, requests: &str) -> String {
    format!(
        "system = {{ amps_per_node = 1, latency = '0s' }}\nrequest = [{requests}]\n[rules]\n{rules}"
    )
}

/// Each of 100 users sends four requests of 10 s, in a minute of their own.
fn hundred(rule: impl Fn(usize) -> String, first: &str, more_requests: &str) -> String {
    let request =
        |n| format!("{{ user = 'u{n}', at = '{n}m', count = 4, steps = [{{ cpu = '10s' }}] }},");
    let requests: String = (0..100).map(request).collect();
    on_one_core(
        &format!("{first}\n{}", String::from_iter((0..100).map(rule))),
        &(requests + more_requests),
    )
}

/// Gives each of those users a workload, whose goal needs a limit of 2. A tight one has 1.
fn hundred_workloads(is_tight: impl Fn(usize) -> bool) -> String {
    let rule = |n| {
        let limit = if is_tight(n) { 1 } else { 4 };
        format!("[[rules.workload]]\nname = 'W{n}'\nmatch.user = 'u{n}'\nlimit = {limit}\n")
            + "goal = '25s'\n"
    };
    hundred(rule, "", "").replace("cpu", "hold")
}

#[rstest]
fn it_finds_the_limit_that_holds_a_workload_among_a_hundred(#[values(0, 57, 99)] tight: usize) {
    let tuning = tuned(&hundred_workloads(|n| n == tight), &Search::default());
    assert_eq!(changes(&tuning), format!("W{tight}=2"));
    assert!(tuning.simulations <= 8, "{}", tuning.simulations);
}

#[test]
fn it_finds_the_throttle_of_the_culprit_among_a_hundred() {
    // Quick has the highest level already, and beside n requests it takes 1 + n/8 seconds.
    let quick = "workload = [
        { name = 'Quick', match.user = 'q', priority = 'top', goal = '1.4s' },
        { name = 'WD-Default', priority = 'low' }]";
    let rule = |n| format!("[[rules.throttle]]\nname = 'T{n}'\nmatch.user = 'u{n}'\nlimit = 4\n");
    let text = hundred(rule, quick, "{ user = 'q', at = '63m 1s', steps = [{ cpu = '1s' }] }");
    let tuning = tuned(&text, &Search::default());
    assert_eq!(changes(&tuning), "T63=2");
    assert!(tuning.simulations <= 10, "{}", tuning.simulations);
}

#[test]
fn many_misses_get_one_change_each() {
    let tuning = tuned(&hundred_workloads(|n| n.is_multiple_of(10)), &Search::default());
    assert_eq!(
        changes(&tuning),
        Vec::from_iter((0..10).map(|n| format!("W{}=2", 10 * n))).join(" ")
    );
}

#[test]
fn a_goal_out_of_reach_does_not_keep_another_from_its_smallest_change() {
    // No request is answered in under 10 s.
    let text = hundred_workloads(|n| n == 99).replacen("25s", "1s", 1);
    let tuning = Search::default().run(&subject(&text), || {}).unwrap();
    assert_eq!((tuning.verdict, &*changes(&tuning)), (Verdict::NotFound, "W99=2"));
}

/// One hog runs for 100 s, so no limit helps. The quick request arrives after 30 s.
const HOG: &str = "{ user = 'b', estimated_time = '50s', steps = [{ cpu = '100s' }] }, \
                   { user = 'q', at = '30s', steps = [{ cpu = '4s' }] }";

#[rstest]
// At twice the hog's weight Quick takes 6 s, and at four times 5 s.
#[case::its_own_level(
    "workload = [{ name = 'Quick', match.user = 'q', priority = 'low', goal = '6s' },
                 { name = 'WD-Default', priority = 'low' }]",
    "Quick.priority=high"
)]
#[case::the_hogs_level(
    "workload = [{ name = 'Quick', match.user = 'q', priority = 'top', goal = '6s' },
                 { name = 'Hog', match.user = 'b', priority = 'top' }]",
    "Hog.priority=medium"
)]
#[case::the_level_in_force(
    "event = [{ name = 'E', when = { from = '00:00', to = '06:00' } }]
     environment = [{ name = 'Night', events = 'E', priority.Hog = 'top' }]
     workload = [{ name = 'Quick', match.user = 'q', priority = 'top', goal = '6s' },
                 { name = 'Hog', match.user = 'b', priority = 'low' }]",
    "Hog.priority@Night=medium"
)]
// With 80% of the core, Quick takes 5 s.
#[case::a_share(
    "workload = [{ name = 'Quick', match.user = 'q', goal = '6s', \
                   priority = { tier = 1, share = 30 } }]",
    "Quick.share=80"
)]
#[case::an_exception(
    "settings.exception_interval = '1s'
     exception = [{ name = 'Long', workloads = 'Hog', when.cpu = '80s', action.move_to = 'Slow' }]
     workload = [{ name = 'Quick', match.user = 'q', priority = 'top', goal = '6s' },
                 { name = 'Hog', match.user = 'b', priority = 'tactical', \
                   demote_after.cpu_per_node = '1h' },
                 { name = 'Slow', priority = 'low' }]",
    "Long.cpu=20s"
)]
#[case::an_estimate(
    "workload = [{ name = 'Quick', match.user = 'q', priority = 'top', goal = '6s' },
                 { name = 'Small', match.estimated_time.max = '1m', priority = 'tactical', \
                   demote_after.cpu_per_node = '1h' },
                 { name = 'WD-Default', priority = 'low' }]",
    "Small.estimate=20s"
)]
fn one_hog_is_tamed_by(#[case] rules: &str, #[case] change: &str) {
    assert_eq!(changes(&tuned(&on_one_core(rules, HOG), &Search::default())), change);
}

#[test]
fn a_goal_is_not_met_by_sending_its_slow_requests_elsewhere_unless_that_is_asked_for() {
    let text = on_one_core(
        "workload = [{ name = 'Short', match.estimated_time.max = '1m', goal = '20s' }]",
        HOG,
    );
    assert_eq!(Search::default().run(&subject(&text), || {}).unwrap().verdict, Verdict::NotFound);
    let named = Search { axes: vec![Axis::estimate("Short").unwrap()], ..Search::default() };
    assert_eq!(changes(&tuned(&text, &named)), "Short.estimate=20s");
}

#[test]
fn a_goal_is_never_met_by_leaving_it_no_request() {
    let text = on_one_core(
        "workload = [{ name = 'Short', match.estimated_time.max = '1m', goal = '20s' }]",
        "{ user = 'b', estimated_time = '50s', steps = [{ cpu = '100s' }] }",
    );
    let named = Search { axes: vec![Axis::estimate("Short").unwrap()], ..Search::default() };
    let tuning = named.run(&subject(&text), || {}).unwrap();
    assert_eq!((tuning.verdict, tuning.changes().count()), (Verdict::NotFound, 0));
    assert_eq!(tuning.false_gain.unwrap().1, WorkLoss::GoalEmptied("Short".into()));
}

#[test]
fn a_workload_does_not_pay_by_getting_fewer_requests() {
    let text = on_one_core(
        "workload = [{ name = 'Short', match.estimated_time.max = '1m', goal = '20s' }]",
        HOG,
    );
    let named = Search { axes: vec![Axis::estimate("Short").unwrap()], ..Search::default() };
    let tuning = tuned(&text, &named);
    // Short keeps only its quick request, and the hog is new to the default workload.
    assert_eq!(tuning.traded, ["Short", "WD-Default"]);
    let effects = tuning.effects.iter().map(|change| change.effect);
    assert_eq!(Vec::from_iter(effects), [Effect::Gains, Effect::Same]);
}

#[rstest]
// Twelve jobs of an hour end at 06:00 two at a time, and at 04:00 three at a time.
#[case::a_deadline("{ finish_by = '05:00' }", "Batch=3")]
#[case::a_throughput("{ throughput = '3/h' }", "Batch=4")]
#[case::the_harder_of_two("['7h', { finish_by = '03:30' }]", "Batch=4")]
fn every_kind_of_goal_is_mended(#[case] goal: &str, #[case] change: &str) {
    let rules =
        format!("workload = [{{ name = 'Batch', match.user = 'b', limit = 1, goal = {goal} }}]");
    let text = on_one_core(&rules, "{ user = 'b', count = 12, steps = [{ hold = '1h' }] }");
    assert_eq!(changes(&tuned(&text, &Search::default())), change);
}

#[test]
fn only_the_limit_of_the_state_in_which_requests_waited_changes() {
    let rules = "event = [{ name = 'E', when = { from = '01:00', to = '06:00' } }]
        environment = [{ name = 'V', events = 'E' }]
        state = [{ name = 'Night', environment = 'V' }]
        workload = [{ name = 'A', match.user = 'a', goal = '15s', \
                      limit = { default = 1, Night = 1 } }]";
    let text =
        on_one_core(rules, "{ user = 'a', at = '2h', count = 2, steps = [{ hold = '10s' }] }");
    let tuning = logged_subject(&text);
    let tuning = Search::default().run(&tuning, || {}).unwrap();
    assert_eq!(changes(&tuning), "A@Night=2");
}

/// Cancels a search after some simulations, and notes what it is told.
struct Impatient<'a> {
    left: AtomicUsize,
    told: &'a Mutex<Vec<SearchProgress>>,
}

impl Monitor for Impatient<'_> {
    fn simulation_done(&self) {
        _ = self.left.fetch_update(Relaxed, Relaxed, |left| left.checked_sub(1));
    }

    fn searching(&self, progress: &SearchProgress) {
        self.told.lock().unwrap().push(progress.clone());
    }

    fn progress(&self, _: Progress) -> ControlFlow<()> {
        if self.left.load(Relaxed) == 0 {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }
}

#[rstest]
#[case::after_the_start(1, Verdict::NotFound, "", -3.0)]
#[case::after_the_first_lead(2, Verdict::Unconfirmed, "A=100", 0.5)]
fn an_interrupted_search_gives_the_best_so_far(
    #[case] simulations: usize,
    #[case] verdict: Verdict,
    #[case] change: &str,
    #[case] room: f64,
    #[values(false, true)] is_log: bool,
) {
    let text = on_one_core(
        "workload = [{ name = 'A', match.user = 'a', limit = 1, goal = '20s' }]",
        "{ user = 'a', count = 8, steps = [{ hold = '10s' }] }",
    );
    let told = Mutex::default();
    let monitor = Impatient { left: simulations.into(), told: &told };
    let subject = if is_log { logged_subject(&text) } else { subject(&text) };
    let tuning = Search::default().run(&subject, monitor).unwrap();
    assert_eq!((tuning.verdict, &*changes(&tuning), tuning.interrupted), (verdict, change, true));
    let told = told.into_inner().unwrap();
    let (best, best_room) = told.last().unwrap().best.clone().unwrap();
    assert_eq!((best, best_room), (tuning.changes().cloned().collect(), room));
    assert!(told.iter().any(|progress| progress.simulations_left > 1));
}

/// The log of 100 nodes of one core, on which each of two hours opens with a burst of 10 requests.
/// The last `narrow` of them each run on a node of their own. A quick request needs a second on
/// every node, and takes one more for each request that shares the busiest node with it.
fn wide_log(narrow: u32, goal: &str) -> Subject {
    let wide = |seconds: u32, steps: usize| {
        vec![format!("{{ cpu = '{}s' }}", 100 * seconds / steps as u32); steps].join(", ")
    };
    let hour = |hour| {
        let (long, quick, count) = (wide(60, 100), wide(1, 1), 10 - narrow);
        let on_one = |amp| {
            format!("{{ user = 'b', at = '{hour}h', steps = [{{ amp = {amp}, cpu = '3s' }}] }}, ")
        };
        format!(
            "{{ user = 'b', at = '{hour}h', count = {count}, steps = [{long}] }}, {}\
             {{ user = 'q', at = '{hour}h 1s', steps = [{quick}] }}",
            String::from_iter((1..=narrow).map(on_one)),
        )
    };
    logged_subject(&format!(
        "system = {{ nodes = 100, amps_per_node = 1, cores_per_node = 1, latency = '0s' }}
        rules.workload = [
          {{ name = 'Quick', match.user = 'q', goal = {{ response = '{goal}', percent = 100 }} }},
          {{ name = 'Batch', match.user = 'b', limit = 10, goal = '1h' }},
        ]
        request = [{}, {}, {{ user = 'b', at = '2h', steps = [{{ hold = '1s' }}] }}]",
        hour(0),
        hour(1),
    ))
}

fn batch_limits(budget: usize) -> Search {
    Search { axes: vec![Axis::limit("Batch").unwrap()], budget, margin: 0.0, ..Search::default() }
}

fn assert_quick_takes(tuning: &Tuning, seconds: f64) {
    let predicted = tuning.after[0].p95.mean;
    assert!((predicted - seconds).abs() < 0.01, "{predicted}");
}

/// Two narrow requests share the sketch's one node, so it has 11 s at the start where the log has
/// 10 s. Corrected by that, it gives 6 s × 10 / 11 for a limit of 5, which would meet the goal.
#[rstest]
#[case::a_sketch_that_is_right(0, 15, true)]
#[case::a_sketch_that_promises_too_much(2, 15, true)]
#[case::a_budget_that_covers_every_limit(0, 200, false)]
fn a_wide_log_is_searched_on_a_sketch_and_reported_exactly(
    #[case] narrow: u32,
    #[case] budget: usize,
    #[case] is_sketched: bool,
) {
    let tuning = batch_limits(budget).run(&wide_log(narrow, "5.8s"), || {}).unwrap();
    assert_eq!((tuning.verdict, &*changes(&tuning)), (Verdict::Confirmed, "Batch=4"));
    assert_eq!(tuning.sketches > 0, is_sketched);
    assert_quick_takes(&tuning, 4.0 + 1.0);
}

#[test]
fn a_sketch_that_is_far_from_the_log_is_not_used() {
    // With five narrow requests the log has 7 s at the start, and the sketch over 1.25 times that.
    let tuning = batch_limits(15).run(&wide_log(5, "5.8s"), || {}).unwrap();
    assert_eq!((&*changes(&tuning), tuning.sketches), ("Batch=4", 1));
}

#[test]
fn the_best_sketch_of_an_interrupted_search_is_simulated_exactly() {
    // The start runs exactly and as a sketch, and then the first lead runs as a sketch.
    let monitor = Impatient { left: 3.into(), told: &Mutex::default() };
    let tuning = batch_limits(15).run(&wide_log(2, "5.8s"), monitor).unwrap();
    assert_eq!((&*changes(&tuning), tuning.interrupted), ("Batch=1", true));
    assert_quick_takes(&tuning, 1.0 + 1.0);
}

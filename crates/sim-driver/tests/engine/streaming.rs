//! Sources of requests, and observers.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Amount, Amps, Job, Request, Step, System};
use ampgate_sim_driver::run::SlotUse;
use ampgate_sim_driver::{
    Arrival, Collector, InOrder, Observer, Options, Progress, Record, Run, Scenario, SimError,
    Simulation, Successor, simulate,
};
use rand::{Rng, SeedableRng};
use rstest::rstest;

use crate::generator::{scenario_text, seeds};
use crate::support::{assert_same, job, load, rules, run_on};

const TRACED: Options = Options { trace_slots: true, awt_close_up: true, ..Options::LEAN };

/// Notes what it is told in the order in which it is told.
#[derive(Default)]
struct Notes {
    records: Vec<(Arrival, Record)>,
    slots: Vec<SlotUse>,
    progress: Vec<Progress>,
    cancel_after: Option<u64>,
}

impl Observer for Notes {
    fn record(&mut self, arrival: Arrival, record: Record) {
        self.records.push((arrival, record));
    }

    fn slot(&mut self, _: usize, slot: SlotUse) {
        self.slots.push(slot);
    }

    fn progress(&mut self, progress: Progress) -> ControlFlow<()> {
        self.progress.push(progress);
        match self.cancel_after {
            Some(ended) if progress.ended >= ended => ControlFlow::Break(()),
            _ => ControlFlow::Continue(()),
        }
    }
}

fn seconds(count: u64) -> Duration {
    Duration::from_secs(count)
}

fn lasting(seconds: f64) -> Arc<Job> {
    let step = Step { amps: Amps::None, fixed_time: Amount::Fixed(seconds), ..Step::default() };
    job("ann", vec![step.into()])
}

fn empty() -> Scenario {
    Scenario::new(System::default(), rules(""))
}

fn from_source(
    scenario: &Scenario,
    requests: impl Iterator<Item = (Request, Successor)>,
    highest_session: u64,
) -> Result<Run, SimError> {
    let scenario = Scenario { requests: Arc::default(), ..scenario.clone() };
    let mut collector = Collector::new(&scenario);
    let simulation = Simulation::new(&scenario, &TRACED).with_source(requests, highest_session);
    let result = simulation.run(&mut collector);
    collector.finish(result)
}

/// The requests of a session are spread over time, and some follow their predecessors instead.
fn random_scenario(seed: u64) -> Scenario {
    let mut random = rand_xoshiro::SplitMix64::seed_from_u64(seed);
    let mut scenario = load(&scenario_text(seed));
    let requests = Arc::make_mut(&mut scenario.requests);
    let mut later = Duration::ZERO;
    for request in requests.iter_mut().filter(|request| request.session.is_some()) {
        later += seconds(random.random_range(0..8));
        request.at += later;
        request.follows = random.random_bool(0.3).then_some(seconds(1));
    }
    requests.sort_by_key(|request| request.at);
    scenario
}

#[test]
fn a_source_gives_the_same_run_as_a_list() {
    for scenario in seeds(80).map(random_scenario) {
        let requests = &scenario.requests[..];
        let highest = requests.iter().filter_map(|request| request.session).max().unwrap_or(0);
        let hinted = requests.iter().enumerate().map(|(index, request)| {
            let next = requests[index + 1..].iter().find(|next| next.session == request.session);
            let successor = match next {
                None => Successor::None,
                Some(Request { follows: None, .. }) => Successor::OnSchedule,
                Some(_) => Successor::ReadAhead,
            };
            (request.clone(), successor)
        });
        let unhinted = requests.iter().map(|request| (request.clone(), Successor::ReadAhead));
        let listed = run_on(&scenario, 1);
        assert_same(&listed, &from_source(&scenario, unhinted, highest).unwrap());
        assert_same(&listed, &from_source(&scenario, hinted, highest).unwrap());
    }
}

#[test]
fn in_order_gives_what_a_collector_has_and_a_pair_tells_both() {
    let mut ended_out_of_order = 0;
    for scenario in seeds(40).map(random_scenario) {
        let mut all =
            (Collector::new(&scenario), (Notes::default(), InOrder::new(Notes::default())));
        let result = Simulation::new(&scenario, &TRACED).run(&mut all);
        let (collector, (as_ended, InOrder { inner: ordered, .. })) = all;
        let run = collector.finish(result).unwrap();
        assert!(ordered.records.iter().map(|(_, record)| record).eq(&run.records));
        assert_eq!(ordered.slots, run.slots);
        for (index, (arrival, record)) in ordered.records.iter().enumerate() {
            let request = scenario.requests.iter().find(|request| request.id == record.query_id);
            assert_eq!(*arrival, Arrival { index, scheduled: request.map(|request| request.at) });
        }
        ended_out_of_order += usize::from(as_ended.records != ordered.records);
    }
    assert!(ended_out_of_order > 0);
}

/// A request comes each second and lasts 2.5 s, so three are active at once. The simulation also
/// knows the next to arrive, and has looked at the one after that.
#[rstest]
#[case::without_sessions(None)]
#[case::in_three_sessions(Some(3))]
fn a_long_source_is_read_lazily(#[case] sessions: Option<u64>) {
    struct Count<'a>(&'a Cell<u64>);
    impl Observer for Count<'_> {
        fn record(&mut self, _: Arrival, _: Record) {
            self.0.set(self.0.get() + 1);
        }
    }
    let ended = Cell::new(0);
    let job = lasting(2.5);
    let source = (0..20_000).map(|read| {
        assert!(read - ended.get() <= 5, "{read} were read, and {} have ended", ended.get());
        // No request that has ended keeps its job. The manager and the session share an active one.
        assert!(Arc::strong_count(&job) <= 1 + 3 * 3 + 2);
        let session = sessions.map(|count| read % count);
        let request = Request { session, ..Request::new(read, seconds(read), job.clone()) };
        (request, Successor::OnSchedule)
    });
    let scenario = empty();
    let simulation = Simulation::new(&scenario, &Options::LEAN).with_source(source, 2);
    let totals = simulation.run(&mut Count(&ended)).unwrap();
    assert_eq!((ended.get(), totals.end), (20_000, Duration::from_secs_f64(20_001.5)));
}

#[test]
fn a_bad_request_from_a_source_is_an_error() {
    let first = Request::new(1, seconds(5), lasting(1.0));
    let then = |second| {
        let source = [first.clone(), second].map(|request| (request, Successor::None));
        from_source(&empty(), source.into_iter(), 7).unwrap_err()
    };
    assert_eq!(
        then(Request::new(2, seconds(4), lasting(1.0))).to_string(),
        "the source is out of order: request 2 at 4s follows one at 5s"
    );
    assert_eq!(
        then(Request { id: 2, session: Some(8), ..first.clone() }),
        SimError::SessionTooHigh { request: 2, highest_session: 7 }
    );
    let invalid = then(Request::new(2, seconds(6), lasting(-1.0)));
    assert!(matches!(invalid, SimError::Invalid { .. }), "{invalid}");
}

fn busy_nodes() -> Scenario {
    load(
        r#"
        system = { nodes = 64, amps_per_node = 3, latency = "20ms" }
        stream = [{ sessions = 12, requests = 300, steps = [{ cpu = "4s", spread = 0.5 }] }]"#,
    )
}

#[test]
fn an_observer_can_cancel_a_run_on_several_threads() {
    let options = Options { threads: NonZeroUsize::new(2), ..Options::LEAN };
    let mut notes = Notes { cancel_after: Some(50), ..Notes::default() };
    let result = Simulation::new(&busy_nodes(), &options).run(&mut notes);
    assert_eq!(result.unwrap_err(), SimError::Cancelled);
    assert!((50..300).contains(&notes.records.len()));
    assert_eq!(notes.progress.last().unwrap().ended, notes.records.len() as u64);
}

#[test]
fn progress_never_goes_back_and_ends_with_the_run() {
    let mut notes = Notes::default();
    let totals = Simulation::new(&busy_nodes(), &Options::LEAN).run(&mut notes).unwrap();
    assert!(notes.progress.len() > 2);
    let goes_on = |a: &Progress, b: &Progress| {
        a.now <= b.now && a.arrived <= b.arrived && a.ended <= b.ended && b.ended <= b.arrived
    };
    assert!(notes.progress.is_sorted_by(goes_on), "{:?}", notes.progress);
    let last = notes.progress.last().unwrap();
    assert_eq!((last.now, last.arrived, last.ended), (totals.end, 300, 300));
}

#[test]
fn the_slot_trace_and_the_close_up_are_separate_options() {
    let scenario = load(
        r#"
        rules.throttle = [{ name = "One", limit = 1 }]
        request = [{ steps = [{ hold = "5s" }] }]"#,
    );
    for (trace_slots, awt_close_up) in [(true, false), (false, true)] {
        let run = simulate(&scenario, &Options { trace_slots, awt_close_up, ..TRACED }).unwrap();
        assert_eq!(
            (!run.slots.is_empty(), run.awts_close_up.is_some()),
            (trace_slots, awt_close_up)
        );
    }
}

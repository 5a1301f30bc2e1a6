//! Sources of requests, and observers.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use ampgate_sim_driver::model::{Amount, Amps, Job, Request, Step, System};
use ampgate_sim_driver::{
    Arrival, Observer, Options, Outcome, Progress, Record, Run, Scenario, SimError, Simulation,
    Successor, simulate,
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
    in_order: bool,
    room: u64,
    most_room: Option<u64>,
}

impl Observer for Notes {
    fn record(&mut self, arrival: Arrival, record: Record) {
        assert!((arrival.index as u64) < self.room || record.outcome == Outcome::Unfinished);
        self.records.push((arrival, record));
    }

    fn wants_records_in_order(&self) -> bool {
        self.in_order
    }

    fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        self.room = requests;
        let fits = self.most_room.is_none_or(|most| requests <= most);
        if fits { Ok(()) } else { Err(SimError::OutOfMemory { requests }) }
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
    Simulation::new(&scenario, &TRACED).with_source(requests, highest_session).collect()
}

/// The requests of a session are spread over time, and some follow their predecessors instead.
fn random_scenario(seed: u64) -> Scenario {
    let mut random = rand_xoshiro::SplitMix64::seed_from_u64(seed);
    let scenario = load(&scenario_text(seed));
    let mut requests = Vec::from_iter(scenario.requests.iter());
    let mut later = Duration::ZERO;
    for request in requests.iter_mut().filter(|request| request.session.is_some()) {
        later += seconds(random.random_range(0..8));
        request.at += later;
        request.follows = random.random_bool(0.3).then_some(seconds(1));
    }
    requests.sort_by_key(|request| request.at);
    Scenario { requests: Arc::new(requests.into()), ..scenario }
}

#[test]
fn a_source_gives_the_same_run_as_a_list() {
    for scenario in seeds(80).map(random_scenario) {
        let requests = Vec::from_iter(scenario.requests.iter());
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
fn records_in_order_are_those_that_a_run_collects() {
    let mut ended_out_of_order = 0;
    for scenario in seeds(40).map(random_scenario) {
        let [as_ended, ordered] = [false, true].map(|in_order| {
            let mut notes = Notes { in_order, ..Notes::default() };
            Simulation::new(&scenario, &TRACED).run(&mut notes).unwrap();
            notes
        });
        let run = run_on(&scenario, 1);
        assert!(ordered.records.iter().map(|(_, record)| record).eq(&run.records));
        for (index, (arrival, record)) in ordered.records.iter().enumerate() {
            let request = scenario.requests.iter().find(|request| request.id == record.query_id);
            assert_eq!((arrival.index, arrival.scheduled), (index, request.map(|it| it.at)));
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

#[rstest]
#[case::out_of_order(Request::new(2, seconds(4), lasting(1.0)), "request[1].at")]
#[case::session_too_high(
    Request { session: Some(8), ..Request::new(2, seconds(5), lasting(1.0)) },
    "request[1].session"
)]
#[case::negative_time(Request::new(2, seconds(6), lasting(-1.0)), "request[1].steps[0].hold")]
fn an_error_says_which_request_of_a_source_is_bad(#[case] second: Request, #[case] path: &str) {
    let requests = [Request::new(1, seconds(5), lasting(1.0)), second];
    let source = requests.into_iter().map(|request| (request, Successor::None));
    let Err(SimError::Invalid(error)) = from_source(&empty(), source, 7) else { panic!() };
    assert_eq!(error.path.to_string(), path);
}

/// The room grows by an eighth and 64, from 0 to 64, 136 and 217.
#[test]
fn an_observer_without_room_stops_the_run_before_the_request_that_does_not_fit() {
    let job = lasting(0.5);
    let source = (0..).map(|id| (Request::new(id, seconds(id), job.clone()), Successor::None));
    let mut notes = Notes { most_room: Some(200), ..Notes::default() };
    let result = Simulation::new(&empty(), &TRACED).with_source(source, 0).run(&mut notes);
    assert_eq!(result.unwrap_err(), SimError::OutOfMemory { requests: 217 });
    assert_eq!(notes.records.len(), 136);
}

fn busy_nodes() -> Scenario {
    load(
        r#"
        system = { nodes = 64, amps_per_node = 3, latency = "20ms" }
        stream = [{ sessions = 12, requests = 300, steps = [{ cpu = "4s", spread = 0.5 }] }]"#,
    )
}

#[test]
fn the_progress_callback_can_cancel_a_run_on_several_threads() {
    let options = Options { threads: NonZeroUsize::new(2), ..Options::LEAN };
    let mut ended = 0;
    let cancel = |progress: Progress| {
        ended = progress.ended;
        if ended < 50 { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };
    let mut notes = Notes::default();
    let result = Simulation::new(&busy_nodes(), &options).with_progress(cancel).run(&mut notes);
    assert_eq!(result.unwrap_err(), SimError::Cancelled);
    assert!((50..300).contains(&ended));
    assert_eq!(ended, notes.records.len() as u64);
}

#[test]
fn progress_never_goes_back_and_ends_with_the_run() {
    let mut reports = Vec::new();
    let note = |progress| {
        reports.push(progress);
        ControlFlow::Continue(())
    };
    let run = Simulation::new(&busy_nodes(), &TRACED).with_progress(note).collect().unwrap();
    assert!(reports.len() > 2);
    let goes_on = |a: &Progress, b: &Progress| {
        a.now <= b.now && a.arrived <= b.arrived && a.ended <= b.ended && b.ended <= b.arrived
    };
    assert!(reports.is_sorted_by(goes_on), "{reports:?}");
    let last = reports.last().unwrap();
    assert_eq!((last.now, last.arrived, last.ended), (run.end, 300, 300));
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

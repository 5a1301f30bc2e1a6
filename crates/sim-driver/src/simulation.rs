//! The two ways to run a scenario: telling an observer, or collecting everything.

use std::ops::ControlFlow;
use std::sync::Arc;

use ampgate_dbql::{Event, Origin, Record};
use jiff::civil::DateTime;

use crate::arrivals::{ArrivalQueue, Source, Successor};
use crate::dispatcher::Dispatcher;
use crate::model::Request;
use crate::model::{MAX_REQUESTS, MAX_STEPS};
use crate::observer::{Arrival, Observer, Progress};
use crate::run::{LimitChange, Run, SlotUse, Totals};
use crate::{Options, Scenario, SimError, memory};

/// A simulation that tells an [`Observer`] what happens, and keeps no finished request.
///
/// ```
/// # use std::{sync::Arc, time::Duration};
/// # use ampgate_sim_driver::{ampgate::Ruleset, model::*, *};
/// # let scenario = Scenario::new(System::default(), Arc::new(Ruleset::from_toml("")?));
/// # let job = Arc::new(Job::new(Arc::default(), Arc::default(), Vec::new()));
/// struct Completed(u64);
///
/// impl Observer for Completed {
///     fn record(&mut self, _: Arrival, record: Record) {
///         self.0 += u64::from(record.outcome == Outcome::Completed);
///     }
/// }
///
/// let requests = (0..1000).map(|id| Request::new(id, Duration::from_secs(id), job.clone()));
/// let source = requests.map(|request| (request, Successor::None));
/// let mut completed = Completed(0);
/// Simulation::new(&scenario, &Options::LEAN).with_source(source, 0).run(&mut completed)?;
/// assert_eq!(completed.0, 1000);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Simulation<'s> {
    scenario: &'s Scenario,
    options: Options,
    source: Option<Source<'s>>,
}

impl<'s> Simulation<'s> {
    /// Prepares to simulate `scenario`.
    pub fn new(scenario: &'s Scenario, options: &Options) -> Self {
        Self { scenario, options: *options, source: None }
    }

    /// Takes requests from an iterator, as simulated time reaches them, in place of
    /// [`Scenario::requests`]. They must come in order of `at`, each with its [`Successor`].
    ///
    /// No request may name a session above `highest_session`, because those without a session are
    /// numbered from there. The scenario's streams take ids above one billion unless they have a
    /// `first_id`, so the iterator must then avoid those.
    #[must_use]
    pub fn with_source<I>(self, requests: I, highest_session: u64) -> Self
    where
        I: Iterator<Item = (Request, Successor)> + 's,
    {
        let source = Source::from_iterator(requests, &self.scenario.system, highest_session);
        Self { source: Some(source), ..self }
    }

    /// Runs until every request has ended or nothing can ever move again.
    ///
    /// # Errors
    /// Fails if the scenario or a request from the source is invalid, if the run passes a limit on
    /// its size, or if the observer cancels it. The observer then has only a part of the results.
    pub fn run(self, observer: &'s mut dyn Observer) -> Result<Totals, SimError> {
        self.scenario.validate()?;
        if self.scenario.least_requests() > MAX_REQUESTS {
            return Err(SimError::TooManyRequests);
        } else if self.scenario.least_steps() > MAX_STEPS as f64 {
            return Err(SimError::TooManySteps);
        }
        let source = self.source.unwrap_or_else(|| Source::from_slice(&self.scenario.requests));
        let arrivals = ArrivalQueue::new(self.scenario, source);
        Dispatcher::new(self.scenario, &self.options, arrivals, observer)?.run()
    }
}

/// Runs a scenario until every request has ended or nothing can ever move again, and collects all
/// the results. Use a [`Simulation`] to follow its progress, or if the results would not fit.
///
/// # Errors
/// Fails if the scenario is invalid, or the run passes a limit on its size or runs out of memory.
pub fn simulate(scenario: &Scenario, options: &Options) -> Result<Run, SimError> {
    let mut collector = Collector::new(scenario);
    let result = Simulation::new(scenario, options).run(&mut collector);
    collector.finish(result)
}

/// The observer that collects a [`Run`]. Pair it with another one to follow a run and keep it too.
#[derive(Debug, Default)]
pub struct Collector {
    records: Vec<Record>,
    events: Vec<Event>,
    slots: Vec<SlotUse>,
    limits: Vec<LimitChange>,
    /// How many records to make room for at first.
    expected: usize,
    /// The origin of the blank records that stand in for requests that have not ended yet.
    nobody: Arc<Origin>,
    /// The number of records for which memory ran out.
    out_of_memory: Option<usize>,
}

impl Collector {
    /// Prepares to collect one run of `scenario`.
    pub fn new(scenario: &Scenario) -> Self {
        Self { expected: scenario.least_requests() as usize, ..Self::default() }
    }

    /// Joins what was collected with the result of [`Simulation::run`].
    ///
    /// # Errors
    /// Fails if the run failed, or if there was not enough memory for its records.
    pub fn finish(self, result: Result<Totals, SimError>) -> Result<Run, SimError> {
        let Self { records, events, slots, limits, out_of_memory, .. } = self;
        match out_of_memory {
            Some(requests) => Err(SimError::OutOfMemory { requests: requests as u64 }),
            None => Ok(Run { records, events, slots, limits, totals: result? }),
        }
    }

    /// Makes room for `count` records, and says whether that worked.
    fn make_room(&mut self, count: usize) -> bool {
        let count = count.max(self.expected);
        if count > self.records.capacity() && self.out_of_memory.is_none() {
            // It grows by an eighth, since doubling would ask for far more than most runs use.
            let spare = if count > self.expected { count / 8 + 64 } else { 0 };
            let has_room = self.records.try_reserve_exact(count + spare - self.records.len());
            if has_room.is_err() || !memory::is_available(count * memory::SPARE_BYTES_PER_RECORD) {
                self.out_of_memory = Some(count);
            }
        }
        self.out_of_memory.is_none()
    }
}

impl Observer for Collector {
    fn record(&mut self, arrival: Arrival, record: Record) {
        if self.make_room(arrival.index + 1) {
            let blank = |_: &Record| Record::new(0, DateTime::ZERO, self.nobody.clone());
            put(&mut self.records, arrival.index, record, blank);
        }
    }

    fn event(&mut self, event: Event) {
        self.events.push(event);
    }

    fn slot(&mut self, index: usize, slot: SlotUse) {
        put(&mut self.slots, index, slot, SlotUse::clone);
    }

    fn limit(&mut self, change: LimitChange) {
        self.limits.push(change);
    }

    fn progress(&mut self, progress: Progress) -> ControlFlow<()> {
        let has_room = self.make_room(progress.arrived as usize);
        if has_room { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    }
}

/// Stores `item` at `index`, and fills any gap before it with stand-ins for the items to come.
/// Unlike [`InOrder`](crate::InOrder), this needs no second buffer.
#[inline]
fn put<T>(items: &mut Vec<T>, index: usize, item: T, stand_in: impl Fn(&T) -> T) {
    if index < items.len() {
        items[index] = item;
    } else {
        items.resize_with(index, || stand_in(&item));
        items.push(item);
    }
}

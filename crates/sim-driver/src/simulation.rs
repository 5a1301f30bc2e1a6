//! The two ways to run a scenario: telling an observer, or collecting everything.

use std::collections::{BTreeMap, VecDeque};
use std::num::NonZeroUsize;
use std::ops::ControlFlow;
use std::time::Duration;

use ampgate_dbql::{Event, Record};

use crate::arrivals::{ArrivalQueue, Schedule, Successor};
use crate::dispatcher::{Dispatcher, Output};
use crate::model::{MAX_REQUESTS, MAX_STEPS, Request};
use crate::observer::{Arrival, Observer, Progress, put};
use crate::run::{LimitChange, Run, SlotUse, Totals};
use crate::{Scenario, SimError, memory};

/// Choices that change a simulation's cost and never its outcome.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Options {
    /// The most threads that run the nodes, including the caller's. With `None`, the number follows
    /// from the machine's cores. Threads are used for as long as they are measured to help.
    pub threads: Option<NonZeroUsize>,
    /// Whether to report who waited for and held each throttle's slots.
    pub trace_slots: bool,
    /// Whether to fill [`Totals::awts_close_up`] and [`Totals::low_points`].
    pub awt_close_up: bool,
}

impl Options {
    /// Uses one thread and traces nothing, which suits running many simulations side by side.
    pub const LEAN: Self =
        Self { threads: Some(NonZeroUsize::MIN), trace_slots: false, awt_close_up: false };
}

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
    source: Option<Box<dyn Iterator<Item = (Request, Successor)> + 's>>,
    highest_session: u64,
    progress: Box<dyn FnMut(Progress) -> ControlFlow<()> + 's>,
}

impl<'s> Simulation<'s> {
    /// Prepares to simulate `scenario`.
    pub fn new(scenario: &'s Scenario, options: &Options) -> Self {
        let progress = Box::new(|_| ControlFlow::Continue(()));
        Self { scenario, options: *options, source: None, highest_session: 0, progress }
    }

    /// Takes requests from an iterator in place of [`Scenario::requests`]. They must come in order
    /// of `at`, each with its [`Successor`] and without links. The iterator is read as far as the
    /// next request that can arrive, so earlier requests of busy sessions wait in memory.
    ///
    /// No request may name a session above `highest_session`, because those without a session are
    /// numbered from there. Ids must be unique, which is not checked. The scenario's streams take
    /// ids above one billion unless they have a `first_id`, so the iterator must avoid those.
    #[must_use]
    pub fn with_source<I>(self, requests: I, highest_session: u64) -> Self
    where
        I: Iterator<Item = (Request, Successor)> + 's,
    {
        Self { source: Some(Box::new(requests)), highest_session, ..self }
    }

    /// Calls `progress` at the start, at short intervals, and at the end. If it returns `Break`,
    /// the run stops with [`SimError::Cancelled`].
    #[must_use]
    pub fn with_progress(self, progress: impl FnMut(Progress) -> ControlFlow<()> + 's) -> Self {
        Self { progress: Box::new(progress), ..self }
    }

    /// Runs until every request has ended or nothing can ever move again.
    ///
    /// # Errors
    /// Fails if the scenario or a request from the iterator is invalid, if the run passes a limit
    /// on its size or memory, or if it is cancelled. The observer's results are then partial.
    pub fn run(mut self, observer: &mut dyn Observer) -> Result<Totals, SimError> {
        let Self { scenario, options, highest_session, .. } = self;
        let steps = scenario.validate_and_count_steps()?;
        if scenario.least_requests() > MAX_REQUESTS {
            return Err(SimError::TooManyRequests);
        } else if steps > MAX_STEPS as f64 {
            return Err(SimError::TooManySteps);
        }
        let system = &scenario.system;
        for rules in scenario.rulesets() {
            rules.awt_limits(system.awts_per_amp)?;
        }
        let mut output = Output::new(observer, &mut *self.progress, options.trace_slots);
        output.make_room(scenario.least_requests())?;
        let schedule = match self.source {
            Some(requests) => Schedule::from_iterator(requests, highest_session, system),
            None => Schedule::from_list(&scenario.requests),
        };
        Dispatcher::new(scenario, &options, ArrivalQueue::new(scenario, schedule), output).run()
    }

    /// Runs the simulation and keeps all its results.
    ///
    /// # Errors
    /// Fails as [`Self::run`] does.
    pub fn collect(self) -> Result<Run, SimError> {
        let mut collector = Collector::default();
        let totals = self.run(&mut collector)?;
        let Collector { records, put_off, events, slots, limits } = collector;
        Ok(Run {
            records: without_gaps(records),
            put_off,
            events,
            slots: without_gaps(slots),
            limits,
            totals,
        })
    }
}

/// Runs a scenario until every request has ended or nothing can ever move again, and collects all
/// the results. Use a [`Simulation`] to follow its progress, or if the results would not fit.
///
/// # Errors
/// Fails if the scenario is invalid, or the run passes a limit on its size or runs out of memory.
pub fn simulate(scenario: &Scenario, options: &Options) -> Result<Run, SimError> {
    Simulation::new(scenario, options).collect()
}

#[derive(Default)]
struct Collector {
    records: VecDeque<Option<Record>>,
    put_off: BTreeMap<usize, Duration>,
    events: Vec<Event>,
    slots: VecDeque<Option<SlotUse>>,
    limits: Vec<LimitChange>,
}

impl Observer for Collector {
    fn record(&mut self, arrival: Arrival, record: Record) {
        if !arrival.put_off.is_zero() {
            self.put_off.insert(arrival.index, arrival.put_off);
        }
        put(&mut self.records, arrival.index, record);
    }

    fn event(&mut self, event: Event) {
        self.events.push(event);
    }

    fn slot(&mut self, index: usize, slot: SlotUse) {
        put(&mut self.slots, index, slot);
    }

    fn limit(&mut self, change: LimitChange) {
        self.limits.push(change);
    }

    fn make_room(&mut self, requests: u64) -> Result<(), SimError> {
        let count = requests as usize;
        let has_room = self.records.try_reserve_exact(count - self.records.len()).is_ok()
            && memory::has_memory(count * memory::SPARE_BYTES_PER_RECORD);
        if has_room { Ok(()) } else { Err(SimError::OutOfMemory { requests }) }
    }
}

/// Unwraps the items in place, so that a run's records are never in memory twice.
fn without_gaps<T>(items: VecDeque<Option<T>>) -> Vec<T> {
    Vec::from(items).into_iter().map(|item| item.expect("the run has ended")).collect()
}

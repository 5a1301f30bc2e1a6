//! Lets the caller follow and cancel simulations.

use std::ops::ControlFlow;

use ampgate_dbql::{Event, Record};
use ampgate_sim_driver::{Arrival, Observer, Options, Progress, Scenario, SimError};
use ampgate_sim_driver::{Simulation, Totals};

/// Follows the simulations of a sweep or a search, which call it from several threads at once.
///
/// A closure with no arguments is a monitor that is called after each simulation.
pub trait Monitor: Sync {
    /// Is called after each simulation.
    fn simulation_done(&self) {}

    /// Receives each simulation's [`Observer::progress`]. Returning `Break` ends the whole sweep or
    /// search with [`SweepError::Cancelled`](super::SweepError::Cancelled).
    fn progress(&self, _progress: Progress) -> ControlFlow<()> {
        ControlFlow::Continue(())
    }
}

impl<F: Fn() + Sync> Monitor for F {
    fn simulation_done(&self) {
        self();
    }
}

pub(crate) fn simulate(
    scenario: &Scenario,
    observer: &mut impl Observer,
    monitor: &dyn Monitor,
) -> Result<Totals, SimError> {
    let totals =
        Simulation::new(scenario, &Options::LEAN).run(&mut Monitored(observer, monitor))?;
    monitor.simulation_done();
    Ok(totals)
}

/// Passes records and events to an observer, and progress to a monitor.
struct Monitored<'a, O>(&'a mut O, &'a dyn Monitor);

impl<O: Observer> Observer for Monitored<'_, O> {
    fn record(&mut self, arrival: Arrival, record: Record) {
        self.0.record(arrival, record);
    }

    fn event(&mut self, event: Event) {
        self.0.event(event);
    }

    fn progress(&mut self, progress: Progress) -> ControlFlow<()> {
        self.0.progress(progress)?;
        self.1.progress(progress)
    }
}

//! Lets the caller follow and cancel simulations.

use std::ops::ControlFlow;

use ampgate_sim_driver::{Observer, Options, Progress, Scenario, SimError, Simulation, Totals};

/// Follows the simulations of a sweep or a search, which call it from several threads at once.
///
/// A closure with no arguments is a monitor that is called after each simulation.
pub trait Monitor: Sync {
    /// Tells the monitor that one more simulation has ended.
    fn simulation_done(&self) {}

    /// Receives each simulation's progress. Returning `Break` ends the whole sweep or search with
    /// [`SweepError::Cancelled`](super::SweepError::Cancelled).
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
    let simulation = Simulation::new(scenario, &Options::LEAN);
    let totals = simulation.with_progress(|progress| monitor.progress(progress)).run(observer)?;
    monitor.simulation_done();
    Ok(totals)
}

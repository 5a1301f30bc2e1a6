//! A multithreaded per-AMP simulation of a parallel database under Ampgate's rules.

#![allow(dead_code, unused_imports)]

mod amp_set;
mod arrivals;
mod cluster;
mod draw;
mod error;
pub mod file;
mod locks;
pub mod model;
mod network;
mod node;
mod options;
mod protocol;
pub mod run;
mod scheduler;
mod shares;
mod time;

pub use error::SimError;
pub use model::Scenario;
pub use options::Options;
pub use run::Run;

/// Runs a scenario until every request has ended or nothing can ever move again.
pub fn simulate(_scenario: &Scenario, _options: &Options) -> Result<Run, SimError> {
    Err(SimError::Invalid { key: "scenario", problem: "cannot be simulated yet".into() })
}

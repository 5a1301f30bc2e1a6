//! Why a sweep or a search cannot be carried out.

use ampgate::ConfigError;
use ampgate_sim_driver::SimError;

use super::setting::Setting;
use crate::scale::ScaleError;

/// The most simulations in one sweep.
pub const MAX_RUNS: usize = 100_000;

/// Why a sweep or a search cannot be carried out.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SweepError {
    /// A setting does not name exactly one rule and state, or the changed ruleset is invalid.
    #[error(transparent)]
    Rules(#[from] ConfigError),
    /// Two axes vary this setting.
    #[error("`{0}` is named twice; list all its values in one place, such as 2,4,8")]
    NamedTwice(Setting),
    /// A sweep has no values to try for this setting.
    #[error("`{0}` has no values; write {0}=2,4,8 or {0}=1..6")]
    NoValues(Setting),
    /// A sweep would have no simulation, or more than [`MAX_RUNS`].
    #[error("the configurations times the `seeds` must come to 1 to {MAX_RUNS} simulations")]
    RunCount,
    /// A search needs at least one goal.
    #[error("no workload has a goal, so there is nothing to tune for")]
    NoGoals,
    /// A search was given no setting, and the ruleset has none to offer.
    #[error("there is no limit to search")]
    NothingToSearch,
    /// A search can change only the ruleset, which does not have this setting.
    #[error("`{0}` is not part of a ruleset")]
    NotInRuleset(Setting),
    /// A search's `margin` or `postponed` is not a fraction.
    #[error("`margin` and `postponed` must be from 0 to 1")]
    Tolerance,
    /// The text of the rules cannot be edited so that it gives the ruleset that was simulated.
    #[error("the new values cannot be written into the text of the rules; change them by hand")]
    Rewrite,
    /// The load cannot be scaled.
    #[error(transparent)]
    Scale(#[from] ScaleError),
    /// A simulation failed.
    #[error(transparent)]
    Simulation(#[from] SimError),
    /// The configuration with this label failed for the reason inside.
    #[error("with {0}: {1}")]
    Configuration(String, Box<SweepError>),
    /// The caller's [`Monitor`](super::Monitor) asked to stop.
    #[error("the simulations were cancelled")]
    Cancelled,
}

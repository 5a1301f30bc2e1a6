//! The warnings and the stuck requests of a summary.

use std::time::Duration;

use ampgate_sim_driver::run::WaitsFor;
use serde::{Deserialize, Serialize};

/// A fact about a run, or the sentence that was stored in its place.
///
/// A summary that was just made has facts. The `ampgate` command words them before it stores the
/// summary, so one that is read back from its folder has sentences.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Note<T> {
    /// Text for people. Do not parse it.
    Stored(String),
    /// The fact itself.
    Fact(T),
}

impl<T> Note<T> {
    /// Returns the stored text, or what `word` makes of the fact.
    pub fn text(&self, word: impl FnOnce(&T) -> String) -> String {
        match self {
            Self::Stored(text) => text.clone(),
            Self::Fact(fact) => word(fact),
        }
    }
}

/// A request that a stall left unfinished.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Stuck {
    /// The request's `QueryID`.
    pub request: u64,
    /// What it waits for. The stored text is a phrase that follows "waits for".
    pub waits_for: Note<WaitsFor>,
}

/// Something that went badly in a run and that no figure shows.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Warning {
    /// More than 1% of a workload's requests passed a tactical threshold.
    FrequentDemotion {
        /// The workload's name.
        workload: String,
        /// The number of its requests that were demoted.
        demoted: u64,
        /// The number of all its requests.
        requests: u64,
    },
    /// Some of the scenario's actions found nothing to act on.
    IgnoredActions {
        /// The number of such actions.
        count: u64,
        /// The time of the first, from the run's start.
        first_at: Duration,
        /// The `Detail` of the first one's event.
        first_detail: String,
    },
    /// The AWT log would have had too many rows, so its intervals were lengthened to this.
    CoarserAwtLog(Duration),
}

//! The worker tasks of the AMP that came closest to running out of them.

use std::time::Duration;

use ampgate_sim_driver::Scenario;
use ampgate_sim_driver::run::AwtLog;
use serde::{Deserialize, Serialize};

/// The worst AMP's use of its AWTs over the whole run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AwtUse {
    /// The AMP's number.
    pub amp: u32,
    /// The most AWTs that it had in use.
    pub most_in_use: u16,
    /// The AWTs that new and spawned work can take under the starting ruleset. With no reserve,
    /// that is 62 of 80.
    pub exhaustion_point: u16,
    /// The fewest unassigned AWTs that it had free.
    pub least_free: u16,
    /// The number of times that it entered flow control.
    pub flow_control_entries: u32,
    /// The workloads that held its AWTs, with the longest time first.
    pub time: Vec<AwtTime>,
}

/// The time for which one workload held the worst AMP's AWTs, summed over the AWTs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AwtTime {
    /// The workload in which each step started.
    pub workload: String,
    /// The time spent using or waiting for CPU and I/O, or in a step's fixed time.
    #[serde(with = "crate::serde_as::seconds")]
    pub working: Duration,
    /// The time spent waiting for a lock, a second AWT or a fallback copy.
    #[serde(with = "crate::serde_as::seconds")]
    pub blocked: Duration,
}

impl AwtUse {
    /// Returns `None` if no step ran on an AMP.
    pub(super) fn from_log(scenario: &Scenario, log: &AwtLog) -> Option<Self> {
        let overall = log.overall(log.worst_amp);
        let limits = scenario.rules.awt_limits(scenario.system.awts_per_amp).ok()?;
        let time = log.time_on_worst_amp.iter().map(|time| AwtTime {
            workload: time.workload.to_string(),
            working: time.working,
            blocked: time.blocked,
        });
        (overall.peaks.in_use > 0).then(|| Self {
            amp: log.worst_amp,
            most_in_use: overall.peaks.in_use,
            exhaustion_point: limits.exhaustion_point(),
            least_free: overall.peaks.least_free,
            flow_control_entries: overall.flow_control_entries,
            time: time.collect(),
        })
    }
}

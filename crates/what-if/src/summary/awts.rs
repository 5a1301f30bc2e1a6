//! The worker tasks of the AMP that came closest to running out.

use ampgate_sim_driver::{Run, Scenario};
use serde::{Deserialize, Serialize};

/// The worst AMP over the whole run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AwtUse {
    /// Its number.
    pub amp: u32,
    /// The most AWTs that it had in use.
    pub most_in_use: u16,
    /// How many AWTs new and spawned work can take under the starting ruleset: 62 of 80 with no reserve.
    pub exhaustion_point: u16,
    /// The fewest unassigned AWTs that it had free.
    pub least_free: u16,
    /// How often it entered flow control.
    pub flow_control_entries: u32,
    /// Who held its AWTs, most first.
    pub time: Vec<AwtTime>,
}

/// One workload's hold on the worst AMP's AWTs, in seconds summed over them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct AwtTime {
    /// The workload in which each step started.
    pub workload: String,
    /// Using or waiting for CPU and I/O, or in a fixed hold.
    pub working: f64,
    /// Waiting for a lock, a second AWT or a fallback copy.
    pub blocked: f64,
}

impl AwtUse {
    pub(super) fn of(scenario: &Scenario, run: &Run) -> Option<Self> {
        let overall = run.awts.overall(run.awts.worst_amp);
        let limits = scenario.rules.awt_limits(scenario.system.awts_per_amp).ok()?;
        let time = run.awts.time_on_worst_amp.iter().map(|time| AwtTime {
            workload: time.workload.to_string(),
            working: time.working.as_secs_f64(),
            blocked: time.blocked.as_secs_f64(),
        });
        (overall.peaks.in_use > 0).then(|| Self {
            amp: run.awts.worst_amp,
            most_in_use: overall.peaks.in_use,
            exhaustion_point: limits.exhaustion_point(),
            least_free: overall.peaks.least_free,
            flow_control_entries: overall.flow_control_entries,
            time: time.collect(),
        })
    }
}

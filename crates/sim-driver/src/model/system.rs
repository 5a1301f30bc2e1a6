//! The simulated hardware.

use std::time::Duration;

use crate::time::SECOND;

/// Nodes, AMPs and the database's own timers.
#[derive(Debug, Clone, PartialEq)]
pub struct System {
    /// How many nodes. Each schedules its CPU and I/O alone.
    pub nodes: u32,
    /// AMPs are numbered from 0, node by node.
    pub amps_per_node: u32,
    /// A task uses at most one of them.
    pub cores_per_node: u32,
    /// The part of the cores that requests get, above 0 and at most 1. The rest goes to work that no log shows.
    pub usable_cpu: f64,
    /// The size of each AMP's pool of worker tasks.
    pub awts_per_amp: u16,
    /// Physical bytes a second.
    pub io_per_node: f64,
    /// How long a message takes to reach an AMP. Answers are immediate.
    pub latency: Duration,
    /// The length of an interval of the AWT log.
    pub log_interval: Duration,
    /// How often deadlocks are sought.
    pub deadlock_interval: Duration,
    /// How long the sender of a refused message waits at first. The wait doubles with each refusal.
    pub first_retry: Duration,
    /// The longest wait between two tries.
    pub longest_retry: Duration,
}

impl System {
    /// The most nodes.
    pub const MAX_NODES: u32 = 4096;
    /// The most AMPs on one node.
    pub const MAX_AMPS_PER_NODE: u32 = 4096;
    /// The most cores of one node.
    pub const MAX_CORES_PER_NODE: u32 = 65_536;
    /// The most AMPs in all.
    pub const MAX_AMPS: u32 = 65_536;

    /// How many AMPs there are.
    pub fn amps(&self) -> u32 {
        self.nodes.saturating_mul(self.amps_per_node)
    }

    /// Bytes as the scheduler's work: nanoseconds of a node's whole I/O rate.
    pub(crate) fn io_work(&self, bytes: f64) -> f64 {
        bytes / self.io_per_node * SECOND
    }

    /// The inverse of [`Self::io_work`].
    pub(crate) fn io_bytes(&self, work: f64) -> u64 {
        (work / SECOND * self.io_per_node).round() as u64
    }

    /// The cores of one node that requests share.
    pub fn usable_cores(&self) -> f64 {
        f64::from(self.cores_per_node) * self.usable_cpu
    }
}

impl Default for System {
    fn default() -> Self {
        Self {
            nodes: 1,
            amps_per_node: 4,
            cores_per_node: 4,
            usable_cpu: 1.0,
            awts_per_amp: 80,
            io_per_node: 2e9,
            latency: Duration::from_millis(1),
            log_interval: Duration::from_secs(600),
            deadlock_interval: Duration::from_secs(240),
            first_retry: Duration::from_millis(40),
            longest_retry: Duration::from_millis(2560),
        }
    }
}

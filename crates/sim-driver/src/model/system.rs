//! The simulated hardware.

use std::time::Duration;

use crate::time::SECOND;

/// Nodes, AMPs and the database's own timers.
#[derive(Debug, Clone, PartialEq)]
pub struct System {
    /// The number of nodes. Each schedules its own CPU and I/O.
    pub nodes: u32,
    /// The AMPs on each node. They are numbered from 0, node by node.
    pub amps_per_node: u32,
    /// The cores of each node. A task uses at most one.
    pub cores_per_node: u32,
    /// The fraction of the cores that requests get, from 0.02 to 1. Unlogged work uses the rest.
    pub usable_cpu: f64,
    /// The size of each AMP's pool of worker tasks.
    pub awts_per_amp: u16,
    /// Each node's rate of physical I/O, in bytes a second.
    pub io_per_node: f64,
    /// How long a message takes to reach an AMP. Answers are immediate.
    pub latency: Duration,
    /// The length of an interval of the AWT log.
    pub log_interval: Duration,
    /// How often the database looks for deadlocks.
    pub deadlock_interval: Duration,
    /// How long a sender first waits when its message is refused. Each refusal doubles the wait.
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

    /// Returns the number of AMPs in the whole system.
    pub fn amps(&self) -> u32 {
        self.nodes.saturating_mul(self.amps_per_node)
    }

    /// Converts bytes to the scheduler's work, which is nanoseconds of a node's whole I/O rate.
    pub(crate) fn io_work(&self, bytes: f64) -> f64 {
        bytes / self.io_per_node * SECOND
    }

    pub(crate) fn io_bytes(&self, work: f64) -> u64 {
        (work / SECOND * self.io_per_node).round() as u64
    }

    /// Returns the cores of one node that requests can use.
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

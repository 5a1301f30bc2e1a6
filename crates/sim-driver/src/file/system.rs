//! The `[system]` table.

use ampgate::file::{Size, TimeSpan};
use serde::Deserialize;

use super::value::{Unit, rate, time_or};
use crate::model::System;
use crate::model::check::Checked;

/// The nodes, their AMPs and the database's own timers.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct SystemKeys {
    /// The number of nodes. Default: 1.
    nodes: Option<u32>,
    /// The AMPs on each node. They are numbered from 0, node by node. Default: 4.
    amps_per_node: Option<u32>,
    /// The cores of each node. Default: `amps_per_node`.
    cores_per_node: Option<u32>,
    /// The percentage of the cores that requests get. Unlogged work uses the rest. Default: 100.
    usable_cpu: Option<f64>,
    /// The worker tasks of each AMP. Default: 80.
    awts_per_amp: Option<u16>,
    /// Each node's rate of physical I/O. Default: "2GB/s".
    io_per_node: Option<String>,
    /// How long a message takes to reach an AMP. Default: "1ms".
    latency: Option<TimeSpan>,
    /// The length of an interval of the AWT log. Default: "600s".
    log_interval: Option<TimeSpan>,
    /// How often the database looks for deadlocks. Default: "240s".
    deadlock_interval: Option<TimeSpan>,
    /// How long a sender first waits when flow control refuses its message. Default: "40ms".
    first_retry: Option<TimeSpan>,
    /// The wait doubles with each refusal, up to this length. Default: "2.56s".
    longest_retry: Option<TimeSpan>,
}

impl SystemKeys {
    pub(super) fn compile(&self) -> Checked<System> {
        let usual = System::default();
        let amps_per_node = self.amps_per_node.unwrap_or(usual.amps_per_node);
        let bytes = |size: &str| size.parse().ok().map(Size::number);
        let io = |text: &String| rate("io_per_node", text, r#""2GB/s""#, bytes);
        let system = System {
            nodes: self.nodes.unwrap_or(usual.nodes),
            amps_per_node,
            cores_per_node: self.cores_per_node.unwrap_or(amps_per_node),
            usable_cpu: self.usable_cpu.map_or(usual.usable_cpu, |percent| percent / 100.0),
            awts_per_amp: self.awts_per_amp.unwrap_or(usual.awts_per_amp),
            io_per_node: self.io_per_node.as_ref().map_or(Ok(usual.io_per_node), io)?,
            latency: time_or(self.latency, usual.latency),
            log_interval: time_or(self.log_interval, usual.log_interval),
            deadlock_interval: time_or(self.deadlock_interval, usual.deadlock_interval),
            first_retry: time_or(self.first_retry, usual.first_retry),
            longest_retry: time_or(self.longest_retry, usual.longest_retry),
        };
        system.validate()?;
        Ok(system)
    }
}

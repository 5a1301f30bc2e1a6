//! `[system]`.

use std::time::Duration;

use ampgate::ConfigError;
use ampgate::file::{Size, Spanned, TimeSpan};
use ampgate_awt_core::Limits;
use serde::Deserialize;

use super::quantity::{self, Unit, within_or};
use crate::model::System;

/// Above 1, so that a fraction written in place of a percentage is refused.
const MIN_USABLE_PERCENT: f64 = 2.0;
/// Shorter timers would make the timer, not the work, the cost of a run.
const SHORTEST_TIMER: Duration = Duration::from_millis(1);

/// Nodes, AMPs and the database's own timers.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct SystemKeys {
    /// Default: 1.
    nodes: Option<Spanned<u32>>,
    /// AMPs are numbered from 0, node by node. Default: 4.
    amps_per_node: Option<Spanned<u32>>,
    /// Default: `amps_per_node`.
    cores_per_node: Option<Spanned<u32>>,
    /// The percentage of the cores that requests get; the rest goes to work that no log shows. Default: 100.
    usable_cpu: Option<Spanned<f64>>,
    /// The AMP worker tasks of each AMP. Default: 80.
    awts_per_amp: Option<Spanned<u16>>,
    /// The rate of physical I/O. Default: "2GB/s".
    io_per_node: Option<Spanned<String>>,
    /// How long a message takes to reach an AMP. Default: "1ms".
    latency: Option<Spanned<TimeSpan>>,
    /// The length of an interval in awt.csv. Default: "600s".
    log_interval: Option<Spanned<TimeSpan>>,
    /// How often deadlocks are sought. Default: "240s".
    deadlock_interval: Option<Spanned<TimeSpan>>,
    /// The first wait of a sender whom flow control refuses. Default: "40ms".
    first_retry: Option<Spanned<TimeSpan>>,
    /// The wait doubles up to this. Default: "2.56s".
    longest_retry: Option<Spanned<TimeSpan>>,
}

impl SystemKeys {
    pub(super) fn compile(&self) -> Result<System, ConfigError> {
        let usual = System::default();
        let amps_per_node = within_or(
            "amps_per_node",
            &self.amps_per_node,
            1..=System::MAX_AMPS_PER_NODE,
            usual.amps_per_node,
        )?;
        let io = |text| {
            quantity::rate("io_per_node", text, r#""2GB/s""#, |size| {
                size.parse().ok().map(Size::number)
            })
        };
        let system = System {
            nodes: within_or("nodes", &self.nodes, 1..=System::MAX_NODES, usual.nodes)?,
            amps_per_node,
            cores_per_node: within_or(
                "cores_per_node",
                &self.cores_per_node,
                1..=System::MAX_CORES_PER_NODE,
                amps_per_node,
            )?,
            usable_cpu: within_or(
                "usable_cpu",
                &self.usable_cpu,
                MIN_USABLE_PERCENT..=100.0,
                100.0,
            )? / 100.0,
            awts_per_amp: self.awts_per_amp.as_ref().map_or(Ok(usual.awts_per_amp), pool)?,
            io_per_node: self.io_per_node.as_ref().map_or(Ok(usual.io_per_node), io)?,
            latency: match &self.latency {
                None => usual.latency,
                given => quantity::time("latency", given.as_ref())?,
            },
            log_interval: timer("log_interval", &self.log_interval, usual.log_interval)?,
            deadlock_interval: timer(
                "deadlock_interval",
                &self.deadlock_interval,
                usual.deadlock_interval,
            )?,
            first_retry: timer("first_retry", &self.first_retry, usual.first_retry)?,
            longest_retry: timer("longest_retry", &self.longest_retry, usual.longest_retry)?,
        };
        if let Some(nodes) = self.nodes.as_ref().filter(|_| system.amps() > System::MAX_AMPS) {
            let limit = System::MAX_AMPS;
            return Err(nodes
                .error(format!("`nodes` times `amps_per_node` passes the limit of {limit} AMPs")));
        }
        match self.longest_retry.as_ref().or(self.first_retry.as_ref()) {
            Some(retry) if system.longest_retry < system.first_retry => {
                Err(retry.error("`longest_retry` must be at least `first_retry`"))
            }
            _ => Ok(system),
        }
    }
}

fn pool(awts: &Spanned<u16>) -> Result<u16, ConfigError> {
    Limits::new(awts.value, 0)
        .map(|limits| limits.total())
        .map_err(|error| awts.error(format!("`awts_per_amp`: {error}")))
}

fn timer(
    key: &str,
    given: &Option<Spanned<TimeSpan>>,
    default: Duration,
) -> Result<Duration, ConfigError> {
    match given {
        None => Ok(default),
        Some(timer) if timer.0 < SHORTEST_TIMER => {
            Err(timer.error(format!("`{key}` must be at least 1ms")))
        }
        Some(timer) => quantity::time(key, Some(timer)),
    }
}

//! The `[settings]` table.

use std::time::Duration;

use ampgate_classify::{Pattern, Utility};

#[cfg(feature = "serde")]
use super::limit::written::Count;
use super::values::{each, percent, trimmed};
use crate::file::{ConfigError, Under, Word};
#[cfg(feature = "serde")]
use crate::form::{AnyCase, As, Deserialize, OneOrMore, Serialize, Table, TimeSpan};

const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(86_400);
const MAX_BLOCK_CYCLES: u32 = 10_000;
/// An AMP must be able to give one job all the AWTs that it needs.
const MAX_UTILITY_AWTS: u16 = 10;

/// The utilities that run as jobs with phases.
pub(crate) const JOBS: [Utility; 3] = [Utility::FastLoad, Utility::MultiLoad, Utility::FastExport];

/// The settings that apply to a whole ruleset.
#[derive(Debug, Clone, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(default))]
pub struct Settings {
    /// The order of the delay queue. Default: `time`.
    #[cfg_attr(feature = "serde", serde(with = "As::<AnyCase<QueueOrder>>"))]
    pub queue_order: QueueOrder,
    /// Whether a transaction that holds more than ACCESS locks skips the throttles. Default: false.
    pub prevent_mid_transaction_delays: bool,
    /// For how many exception intervals a delayed request may block a running one. Default: 1.
    /// `"off"`, which is `None` in code, turns the blocker off.
    #[cfg_attr(feature = "serde", serde(with = "As::<Count<true>>"))]
    pub block_cycles: Option<u32>,
    /// What happens to a delayed request that has blocked for that long. Default: `release`.
    #[cfg_attr(feature = "serde", serde(with = "As::<AnyCase<BlockAction>>"))]
    pub block_action: BlockAction,
    /// How often exceptions and the blocker are checked. Default: `60s`.
    #[cfg_attr(feature = "serde", serde(with = "As::<TimeSpan>"))]
    pub exception_interval: Duration,
    /// How often events are sampled. Default: `60s`.
    #[cfg_attr(feature = "serde", serde(with = "As::<TimeSpan>"))]
    pub event_interval: Duration,
    /// The AWTs on each AMP that are kept for expedited work. Default: 0.
    pub reserved_awts: u16,
    /// The users who skip filters, session limits and system throttles. Default: DBC and TDWM.
    #[cfg_attr(feature = "serde", serde(with = "As::<OneOrMore<String>>"))]
    pub bypass_users: Vec<String>,
    /// The percent of an AMP's AWTs that utilities together may hold. Default: 60.
    pub utility_awt_percent: f64,
    /// The AWTs that a utility job holds on each AMP.
    #[cfg_attr(feature = "serde", serde(with = "As::<Table<UtilityAwts>>"))]
    pub utility_awts: UtilityAwts,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            queue_order: QueueOrder::Time,
            prevent_mid_transaction_delays: false,
            block_cycles: Some(1),
            block_action: BlockAction::Release,
            exception_interval: Duration::from_secs(60),
            event_interval: Duration::from_secs(60),
            reserved_awts: 0,
            bypass_users: vec!["DBC".into(), "TDWM".into()],
            utility_awt_percent: 60.0,
            utility_awts: UtilityAwts::default(),
        }
    }
}

impl Settings {
    /// Returns the AWTs that a job holds on each AMP in a phase, counted from 0. The result is
    /// `None` for TPump, whose requests are plain SQL.
    pub fn utility_awts(&self, utility: Utility, phase: usize) -> Option<u16> {
        self.utility_awts.phases(utility).get(phase.min(1)).copied()
    }

    /// Checks the settings, and returns the patterns of the bypass users.
    pub(super) fn compile(&self) -> Result<Vec<Pattern>, ConfigError> {
        if self.block_cycles.is_some_and(|cycles| !(1..=MAX_BLOCK_CYCLES).contains(&cycles)) {
            let range = format!("is from 1 to {MAX_BLOCK_CYCLES}");
            return Err(ConfigError::for_key("block_cycles", range)
                .with_help(r#"to turn the blocker off, write "off""#));
        }
        for (key, interval) in [
            ("exception_interval", self.exception_interval),
            ("event_interval", self.event_interval),
        ] {
            if !INTERVALS.contains(&interval) {
                return Err(ConfigError::for_key(key, "is from 1ms to 1d"));
            }
        }
        percent("utility_awt_percent", self.utility_awt_percent).under("utility_awt_percent")?;
        for job in JOBS {
            // If a later phase needed more, running jobs together could pass the utilities' limit.
            let phases = self.utility_awts.phases(job);
            if !matches!(*phases, [first @ 1..=MAX_UTILITY_AWTS, later] if later <= first) {
                let message = format!(
                    "`utility_awts` takes two numbers: from 1 to {MAX_UTILITY_AWTS} for the first \
                     phase, and at most as many for later ones"
                );
                return Err(ConfigError::new(message).under(job.name()).under("utility_awts"));
            }
        }
        let pattern = |user: &String| trimmed("bypass_users", user).map(Pattern::new);
        each("bypass_users", &self.bypass_users, pattern)
    }
}

/// Two numbers for each kind of job: its AWTs in the first phase, and in all later phases.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "serde", serde(default))]
pub struct UtilityAwts {
    /// The AWTs of a FastLoad job. Default: `[3, 1]`.
    pub fastload: Vec<u16>,
    /// The AWTs of a MultiLoad job. Default: `[2, 1]`.
    pub multiload: Vec<u16>,
    /// The AWTs of a FastExport job. Default: `[2, 0]`.
    pub fastexport: Vec<u16>,
}

impl Default for UtilityAwts {
    fn default() -> Self {
        Self { fastload: vec![3, 1], multiload: vec![2, 1], fastexport: vec![2, 0] }
    }
}

impl UtilityAwts {
    fn phases(&self, utility: Utility) -> &[u16] {
        match utility {
            Utility::FastLoad => &self.fastload,
            Utility::MultiLoad => &self.multiload,
            Utility::FastExport => &self.fastexport,
            Utility::TPump => &[],
        }
    }
}

/// The order of the delay queue.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum QueueOrder {
    /// Requests wait in order of arrival.
    Time,
    /// Requests wait in order of workload priority, and then of arrival.
    Priority,
}

impl Word for QueueOrder {
    const WHAT: &str = "queue order";
    const WORDS: &[(&str, Self)] = &[("time", Self::Time), ("priority", Self::Priority)];
}

/// What the blocker does to a delayed request that blocks a running one.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BlockAction {
    /// Starts the request, whatever the limits.
    Release,
    /// Aborts the request, which ends its transaction.
    Abort,
    /// Logs the request, once.
    Log,
}

impl Word for BlockAction {
    const WHAT: &str = "block action";
    const WORDS: &[(&str, Self)] =
        &[("release", Self::Release), ("abort", Self::Abort), ("log", Self::Log)];
}

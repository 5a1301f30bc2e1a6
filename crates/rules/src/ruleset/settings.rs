//! The `[settings]` table.

use std::time::Duration;

use ampgate_classify::{Pattern, Utility};
use serde::Deserialize;

use super::limit::Count;
use super::names::{List, values};
use super::priority::percent;
use crate::file::{AnyCase, ConfigError, Span, Spanned, Table, TimeSpan, Word};

const INTERVALS: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(86_400);
const MAX_BLOCK_CYCLES: u32 = 10_000;
/// An AMP must be able to give one job all its AWTs.
const MAX_UTILITY_AWTS: u16 = 10;

/// What holds for a whole ruleset.
#[derive(Debug, Clone, PartialEq)]
pub struct Settings {
    /// The order of the delay queue.
    pub queue_order: QueueOrder,
    /// Whether a transaction that holds more than ACCESS locks skips the throttles.
    pub prevent_mid_transaction_delays: bool,
    /// The exception intervals for which a delayed request may block a running one. `None` is off.
    pub block_cycles: Option<u32>,
    /// What then happens to the delayed request.
    pub block_action: BlockAction,
    /// How often exceptions and the blocker are checked.
    pub exception_interval: Duration,
    /// How often events are sampled.
    pub event_interval: Duration,
    /// The AWTs on each AMP that are kept for expedited work.
    pub reserved_awts: u16,
    /// The users who skip filters, session limits and system throttles.
    pub bypass_users: Vec<Pattern>,
    /// The part of an AMP's AWTs that utilities together may hold.
    pub utility_awt_percent: f64,
    /// For FastLoad, MultiLoad and FastExport: in the first phase, and in all later ones.
    utility_awts: [[u16; 2]; 3],
    spans: Vec<(&'static str, Span)>,
}

impl Settings {
    /// Whether a user skips filters, session limits and system throttles.
    pub fn bypasses(&self, user: &str) -> bool {
        self.bypass_users.iter().any(|pattern| pattern.matches(user))
    }

    /// The AWTs that a job holds on each AMP in a phase, counted from 0. `None` for TPump, whose
    /// requests are plain SQL.
    pub fn utility_awts(&self, utility: Utility, phase: usize) -> Option<u16> {
        let kind = JOBS.iter().position(|&job| job == utility)?;
        Some(self.utility_awts[kind][phase.min(1)])
    }

    /// Where a key is set, if it is.
    pub(crate) fn span_of(&self, key: &str) -> Option<Span> {
        self.spans.iter().find(|set| set.0 == key).map(|set| set.1.clone())
    }
}

/// The utilities that run as jobs with phases.
pub(crate) const JOBS: [Utility; 3] = [Utility::FastLoad, Utility::MultiLoad, Utility::FastExport];

/// The order of the delay queue.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum QueueOrder {
    /// By arrival.
    #[default]
    Time,
    /// By workload priority, and then by arrival.
    Priority,
}

impl Word for QueueOrder {
    const WHAT: &str = "queue order";
    const WORDS: &[(&str, Self)] = &[("time", Self::Time), ("priority", Self::Priority)];
}

/// What the blocker does to a delayed request that blocks a running one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum BlockAction {
    /// Starts it, whatever the limits.
    #[default]
    Release,
    /// Aborts it, which ends its transaction.
    Abort,
    /// Logs it, once.
    Log,
}

impl Word for BlockAction {
    const WHAT: &str = "block action";
    const WORDS: &[(&str, Self)] =
        &[("release", Self::Release), ("abort", Self::Abort), ("log", Self::Log)];
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct SettingsFile {
    /// The order of the delay queue. Default: `time`.
    queue_order: Option<Spanned<AnyCase<QueueOrder>>>,
    /// Whether a transaction that holds more than ACCESS locks skips the throttles. Default: false.
    prevent_mid_transaction_delays: Option<Spanned<bool>>,
    /// The exception intervals for which a delayed request may block a running one. Default: 1.
    block_cycles: Option<Spanned<Count<true>>>,
    /// What then happens to the delayed request. Default: `release`.
    block_action: Option<Spanned<AnyCase<BlockAction>>>,
    /// How often exceptions and the blocker are checked. Default: `60s`.
    exception_interval: Option<Spanned<TimeSpan>>,
    /// How often events are sampled. Default: `60s`.
    event_interval: Option<Spanned<TimeSpan>>,
    /// The AWTs on each AMP that are kept for expedited work. Default: 0.
    reserved_awts: Option<Spanned<u16>>,
    /// The users who skip filters, session limits and system throttles. Default: DBC and TDWM.
    bypass_users: Option<List>,
    /// The part of an AMP's AWTs that utilities together may hold. Default: 60.
    utility_awt_percent: Option<Spanned<f64>>,
    /// The AWTs that a job holds on each AMP, in its first phase and in later ones.
    #[serde(default)]
    utility_awts: Table<UtilityAwtsFile>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct UtilityAwtsFile {
    /// Default: `[3, 1]`.
    fastload: Option<Spanned<Vec<u16>>>,
    /// Default: `[2, 1]`.
    multiload: Option<Spanned<Vec<u16>>>,
    /// Default: `[2, 0]`.
    fastexport: Option<Spanned<Vec<u16>>>,
}

impl SettingsFile {
    pub(super) fn compile(&self) -> Result<Settings, ConfigError> {
        macro_rules! spans {
            ($($key:ident)*) => {
                [$(self.$key.as_ref().map(|set| (stringify!($key), set.span()))),*]
            };
        }
        let spans = spans!(queue_order prevent_mid_transaction_delays block_cycles block_action
            exception_interval event_interval reserved_awts bypass_users utility_awt_percent);
        let UtilityAwtsFile { fastload, multiload, fastexport } = &*self.utility_awts;
        Ok(Settings {
            queue_order: or_default(&self.queue_order).0,
            prevent_mid_transaction_delays: or_default(&self.prevent_mid_transaction_delays),
            block_cycles: self.block_cycles.as_ref().map_or(Ok(Some(1)), cycles)?,
            block_action: or_default(&self.block_action).0,
            exception_interval: interval("exception_interval", &self.exception_interval)?,
            event_interval: interval("event_interval", &self.event_interval)?,
            reserved_awts: or_default(&self.reserved_awts),
            bypass_users: match &self.bypass_users {
                None => vec!["DBC".into(), "TDWM".into()],
                Some(nobody) if nobody.is_empty() => Vec::new(),
                Some(users) => values("bypass_users", users, |user| Ok(Pattern::new(user)))?,
            },
            utility_awt_percent: (self.utility_awt_percent.as_ref())
                .map_or(Ok(60.0), |set| percent("utility_awt_percent", set))?,
            utility_awts: [
                phases(fastload, [3, 1])?,
                phases(multiload, [2, 1])?,
                phases(fastexport, [2, 0])?,
            ],
            spans: spans.into_iter().flatten().collect(),
        })
    }
}

fn or_default<T: Copy + Default>(written: &Option<Spanned<T>>) -> T {
    written.as_deref().copied().unwrap_or_default()
}

fn cycles(written: &Spanned<Count<true>>) -> Result<Option<u32>, ConfigError> {
    match written.0 {
        None | Some(1..=MAX_BLOCK_CYCLES) => Ok(written.0),
        Some(_) => Err(written
            .error(format!("`block_cycles` is from 1 to {MAX_BLOCK_CYCLES}"))
            .with_help(r#"to turn the blocker off, write "off""#)),
    }
}

fn interval(key: &str, written: &Option<Spanned<TimeSpan>>) -> Result<Duration, ConfigError> {
    match written {
        None => Ok(Duration::from_secs(60)),
        Some(time) if INTERVALS.contains(&time.0) => Ok(time.0),
        Some(time) => Err(time.error(format!("`{key}` is from 1ms to 1d"))),
    }
}

/// A later phase may not need more, or running jobs together could pass the utilities' limit.
fn phases(written: &Option<Spanned<Vec<u16>>>, default: [u16; 2]) -> Result<[u16; 2], ConfigError> {
    let Some(written) = written else { return Ok(default) };
    match written.value[..] {
        [first @ 1..=MAX_UTILITY_AWTS, later] if later <= first => Ok([first, later]),
        _ => Err(written.error(format!(
            "`utility_awts` takes two numbers: from 1 to {MAX_UTILITY_AWTS} for the first phase, \
             and at most as many for later ones"
        ))),
    }
}

//! A workload's claim on CPU and I/O.

use std::fmt;
use std::str::FromStr;

use serde::Deserialize;

use crate::file::{AnyCase, ConfigError, PlainOr, Spanned, Word};

const LOWEST_TIER: u8 = 5;

/// Where a workload stands in the priority hierarchy.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Priority {
    /// Served first.
    Tactical,
    /// Served after tactical work, and before timeshare.
    Slg {
        /// From 1, the highest, to 5.
        tier: u8,
        /// The workload's percent of what reaches the tier.
        share: f64,
    },
    /// Gets what is left.
    Timeshare(Level),
}

/// A timeshare access level, highest first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Level {
    Top,
    High,
    Medium,
    Low,
}

impl Level {
    /// A request's weight against other timeshare requests: 8, 4, 2 or 1.
    pub fn weight(self) -> u8 {
        8 >> self as u8
    }
}

impl Default for Priority {
    fn default() -> Self {
        Self::Timeshare(Level::Medium)
    }
}

impl Priority {
    /// Its place in a queue ordered by priority: 0 for tactical, then the five tiers, up to 9 for low.
    pub fn rank(self) -> u8 {
        match self {
            Self::Tactical => 0,
            Self::Slg { tier, .. } => tier,
            Self::Timeshare(level) => LOWEST_TIER + 1 + level as u8,
        }
    }

    /// Whether it comes after `other`, or has a smaller share of the same tier.
    pub fn is_below(self, other: Self) -> bool {
        match (self, other) {
            (Self::Slg { tier, share }, Self::Slg { tier: other_tier, share: other_share })
                if tier == other_tier =>
            {
                share < other_share
            }
            _ => self.rank() > other.rank(),
        }
    }
}

impl Word for Priority {
    const WHAT: &str = "priority";
    const WORDS: &[(&str, Self)] = &[
        ("tactical", Self::Tactical),
        ("top", Self::Timeshare(Level::Top)),
        ("high", Self::Timeshare(Level::High)),
        ("medium", Self::Timeshare(Level::Medium)),
        ("low", Self::Timeshare(Level::Low)),
    ];
}

impl fmt::Display for Priority {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Slg { tier, share } => write!(f, "tier {tier}, {share}%"),
            _ => f.pad(self.word()),
        }
    }
}

/// Reads what `Display` writes.
impl FromStr for Priority {
    type Err = ConfigError;

    fn from_str(text: &str) -> Result<Self, ConfigError> {
        let tier_and_share = || {
            let (tier, share) =
                text.trim().strip_prefix("tier ")?.strip_suffix('%')?.split_once(", ")?;
            Some(TierFile { tier: tier.parse().ok()?, share: share.parse().ok()? })
        };
        match tier_and_share() {
            Some(slg) => compile(&Spanned::new(PlainOr::Table(slg), 0..text.len())),
            None => Self::from_word(text),
        }
    }
}

pub(super) type PriorityFile = Spanned<PlainOr<AnyCase<Priority>, TierFile>>;

/// A share of an SLG tier.
#[derive(Debug, Clone, Copy, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct TierFile {
    /// From 1, the highest, to 5.
    tier: u8,
    /// The workload's percent of what reaches the tier.
    share: f64,
}

pub(super) fn compile(written: &PriorityFile) -> Result<Priority, ConfigError> {
    match written.value {
        PlainOr::Plain(word) => Ok(word.0),
        PlainOr::Table(TierFile { tier: tier @ 1..=LOWEST_TIER, share }) => Ok(Priority::Slg {
            tier,
            share: percent("share", &Spanned::new(share, written.span()))?,
        }),
        PlainOr::Table(_) => Err(written.error(format!("`tier` is from 1 to {LOWEST_TIER}"))),
    }
}

/// A number above 0 and up to 100.
pub(super) fn percent(key: &str, written: &Spanned<f64>) -> Result<f64, ConfigError> {
    match written.value {
        percent if percent > 0.0 && percent <= 100.0 => Ok(percent),
        _ => Err(written.error(format!("`{key}` is a percent: above 0 and at most 100"))),
    }
}

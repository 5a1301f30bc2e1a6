//! Advice on a valid ruleset: what would go wrong, and what to change.
//!
//! An error is proven. A warning says what can happen, which may be what the author wants.
//!
//! ```
//! use ampgate_rules::Ruleset;
//! use ampgate_rules::advice::{self, Check};
//!
//! let rules = Ruleset::from_toml(r#"
//!     workload = [
//!         { name = "Web", match = { user = "web*" } },
//!         { name = "Shop", match = { user = "web_shop" } },
//!     ]"#)?;
//! assert_eq!(advice::errors(&rules)[0].check, Check::HiddenWorkload);
//! # Ok::<(), ampgate_rules::ConfigError>(())
//! ```

mod awts;
mod reach;
mod states;
#[cfg(test)]
mod tests;
mod throttles;
mod workloads;

use std::fmt::Display;

use crate::file::Span;
use crate::{ConfigError, Ruleset};
use reach::Reach;

/// The system that the rules will run on.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct System {
    /// Its nodes.
    pub nodes: u32,
    /// Its AMPs, over all nodes.
    pub amps: u32,
    /// Each AMP's AWTs.
    pub awts_per_amp: u16,
}

/// A kind of finding. `docs/check.md` describes each.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Check {
    /// No request can be classified to a workload that has a `match`.
    HiddenWorkload,
    /// A limit of zero delays in every state.
    ZeroLimit,
    /// A throttle can reach tactical work.
    ThrottledTactical,
    /// A tactical threshold is above its default.
    TacticalThreshold,
    /// Tactical work is not confined to few AMPs.
    AllAmpTactical,
    /// Nothing frees a delayed request that holds locks.
    BlockerOff,
    /// A system throttle also counts utility jobs.
    ThrottledUtilities,
    /// The limits together can exhaust the AWTs.
    AwtExhaustion,
    /// AWTs are reserved, and nothing is expedited.
    IdleReserve,
    /// An AWT event can never fire, or always must.
    AwtThreshold,
    /// A health condition can come and go with each sample.
    FlappingHealth,
    /// A limit rises when health falls.
    LooserWhenBusy,
    /// An abort can hit updates.
    AbortedUpdates,
    /// Nothing selects a state.
    UnusedState,
}

impl Check {
    /// Its name in output.
    pub fn name(self) -> &'static str {
        match self {
            Self::HiddenWorkload => "hidden-workload",
            Self::ZeroLimit => "zero-limit",
            Self::ThrottledTactical => "throttled-tactical",
            Self::TacticalThreshold => "tactical-threshold",
            Self::AllAmpTactical => "all-amp-tactical",
            Self::BlockerOff => "blocker-off",
            Self::ThrottledUtilities => "throttled-utilities",
            Self::AwtExhaustion => "awt-exhaustion",
            Self::IdleReserve => "idle-reserve",
            Self::AwtThreshold => "awt-threshold",
            Self::FlappingHealth => "flapping-health",
            Self::LooserWhenBusy => "looser-when-busy",
            Self::AbortedUpdates => "aborted-updates",
            Self::UnusedState => "unused-state",
        }
    }

    /// Whether it is an error, rather than a warning.
    pub fn is_error(self) -> bool {
        matches!(self, Self::HiddenWorkload | Self::ZeroLimit)
    }

    fn at(self, span: &Option<Span>, message: String, help: impl Into<String>) -> Finding {
        Finding { check: self, span: span.clone(), message, help: help.into() }
    }
}

/// One piece of advice.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finding {
    /// Its kind.
    pub check: Check,
    /// Where, in the text that the ruleset was read from.
    pub span: Option<Span>,
    /// What would go wrong.
    pub message: String,
    /// What to change.
    pub help: String,
}

/// The errors alone, in the file's order. They hold on any system.
pub fn errors(rules: &Ruleset) -> Vec<Finding> {
    in_order(errors_of(&Reach::new(rules)))
}

/// The errors and then the warnings, each in the file's order.
///
/// Without a system, an AMP has the usual 80 AWTs, and what depends on the number of nodes or
/// AMPs is not judged. It fails if the reserve does not fit in the pool.
pub fn review(rules: &Ruleset, system: Option<System>) -> Result<Vec<Finding>, ConfigError> {
    let pool = rules.awt_limits(system.map_or(80, |s| s.awts_per_amp))?;
    let reach = &Reach::new(rules);
    let mut findings = errors_of(reach);
    findings.extend(workloads::tactical_thresholds(rules, system));
    findings.extend(workloads::all_amp_tactical(reach, system));
    findings.extend(workloads::aborted_updates(reach));
    findings.extend(throttles::on_tactical_work(reach));
    findings.extend(throttles::on_utilities(reach));
    findings.extend(throttles::blocker_off(reach));
    findings.extend(awts::exhaustion(reach, &pool, system));
    findings.extend(awts::idle_reserve(rules));
    findings.extend(awts::thresholds(rules, &pool, system));
    findings.extend(states::flapping(rules));
    findings.extend(states::looser_when_busy(reach));
    findings.extend(states::unused(reach));
    Ok(in_order(findings))
}

fn errors_of(reach: &Reach<'_>) -> Vec<Finding> {
    workloads::hidden(reach).chain(throttles::zero_limits(reach)).collect()
}

fn in_order(mut findings: Vec<Finding>) -> Vec<Finding> {
    findings.sort_by_key(|f| (!f.check.is_error(), f.span.as_ref().map(|span| span.start)));
    findings
}

/// `a`, `a and b`, or `a, b, c, d, e and 7 more`.
fn listed(items: impl IntoIterator<Item: Display>) -> String {
    const MOST: usize = 5;
    let mut items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.len() > MOST + 1 {
        let more = items.drain(MOST..).count();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((last, others @ [_, ..])) => format!("{} and {last}", others.join(", ")),
        _ => items.concat(),
    }
}

fn quoted(names: impl IntoIterator<Item: Display>) -> String {
    listed(names.into_iter().map(|name| format!("`{name}`")))
}

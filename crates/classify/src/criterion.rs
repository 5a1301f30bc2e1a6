//! How one criterion is tested, and how it is written as a condition.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use crate::bounds::ordinals;
use crate::request::{Request, seconds};
use crate::{BandPattern, Criterion, Pattern, Truth};

impl Criterion {
    /// Returns the patterns, if this criterion tests one of the source's names.
    pub(crate) fn names(&self) -> Option<&[Pattern]> {
        match self {
            Self::User(patterns)
            | Self::Account(patterns)
            | Self::Profile(patterns)
            | Self::Application(patterns)
            | Self::ClientId(patterns) => Some(patterns),
            _ => None,
        }
    }

    /// Returns the bounds, if this criterion tests a number.
    #[inline]
    pub(crate) fn ordinals(&self) -> Option<RangeInclusive<u64>> {
        match self {
            Self::Amps(bounds) => Some(ordinals(bounds)),
            Self::EstimatedTime(bounds) => Some(ordinals(bounds)),
            Self::FinalRows(bounds) | Self::StepRows(bounds) => Some(ordinals(bounds)),
            Self::TablePercent(bounds) => Some(ordinals(bounds)),
            _ => None,
        }
    }

    /// Whether every value of the field passes, so that the value need not be known.
    pub(crate) fn is_always_true(&self) -> bool {
        match self {
            Self::User(patterns) => patterns.iter().any(Pattern::matches_all),
            _ => self.ordinals() == Some(0..=u64::MAX),
        }
    }

    #[inline]
    pub(crate) fn test(&self, request: Request<'_>) -> Truth {
        let field = self.field();
        if request.is_unknown(field) {
            return if self.is_always_true() { Truth::Yes } else { Truth::Unknown(field) };
        }
        let Request { source, query } = request;
        Truth::from(match self {
            Self::User(patterns)
            | Self::Account(patterns)
            | Self::Profile(patterns)
            | Self::Application(patterns)
            | Self::ClientId(patterns) => any_matches(patterns, source.name(field)),
            Self::Ip(patterns) => {
                source.ip.is_some_and(|ip| patterns.iter().any(|pattern| pattern.matches(ip)))
            }
            Self::QueryBand(names) => {
                names.iter().all(|band| any_matches(&band.values, request.band_value(&band.name)))
            }
            Self::Targets(patterns) => patterns
                .iter()
                .any(|pattern| query.targets.iter().any(|used| pattern.matched(used).is_some())),
            Self::Statement(kinds) => query.statement.is_some_and(|kind| kinds.contains(&kind)),
            Self::AllAmp(wanted) => query.all_amp == *wanted,
            Self::Join(kinds) => {
                query.joins.iter().any(|&used| kinds.iter().any(|kind| kind.includes(used)))
            }
            Self::FullScan(wanted) => query.full_scan == *wanted,
            Self::Utility(kinds) => query.utility.is_some_and(|kind| kinds.contains(&kind)),
            Self::Amps(_)
            | Self::EstimatedTime(_)
            | Self::FinalRows(_)
            | Self::StepRows(_)
            | Self::TablePercent(_) => {
                self.ordinals().is_some_and(|bounds| bounds.contains(&request.ordinal(field)))
            }
        })
    }
}

#[inline]
fn any_matches(patterns: &[Pattern], name: Option<&str>) -> bool {
    name.is_some_and(|name| patterns.iter().any(|pattern| pattern.matches(name)))
}

fn listed(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn between(min: Option<impl Display>, max: Option<impl Display>) -> String {
    match (min, max) {
        (Some(min), Some(max)) => format!("from {min} to {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, Some(max)) => format!("at most {max}"),
        (None, None) => "anything".to_owned(),
    }
}

/// Writes the criterion as a condition, such as `user is web_* or app_*`.
impl Display for Criterion {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let wanted = match self {
            Self::User(patterns)
            | Self::Account(patterns)
            | Self::Profile(patterns)
            | Self::Application(patterns)
            | Self::ClientId(patterns) => listed(patterns, " or "),
            Self::Ip(patterns) => listed(patterns, " or "),
            Self::QueryBand(names) => {
                let pair = |b: &BandPattern| format!("{}={}", b.name, listed(&b.values, " or "));
                return write!(f, "query_band has {}", listed(names.iter().map(pair), " and "));
            }
            Self::Targets(patterns) => return write!(f, "uses {}", listed(patterns, " or ")),
            Self::Statement(kinds) => listed(kinds, " or "),
            Self::AllAmp(wanted) | Self::FullScan(wanted) => wanted.to_string(),
            Self::Amps(b) => between(b.min, b.max),
            Self::EstimatedTime(b) => between(b.min.map(seconds), b.max.map(seconds)),
            Self::FinalRows(b) | Self::StepRows(b) => between(b.min, b.max),
            Self::Join(kinds) => listed(kinds, " or "),
            Self::TablePercent(b) => between(b.min, b.max),
            Self::Utility(kinds) => listed(kinds, " or "),
        };
        write!(f, "{} is {wanted}", self.field())
    }
}

//! One test on one field of a request.

use std::fmt::{self, Display};
use std::ops::RangeInclusive;
use std::time::Duration;

use crate::request::{Ordinal, Request};
use crate::{
    BandLevels, Field, IpPattern, Join, Pattern, Query, Source, Statement, TargetPattern, Truth,
    Utility,
};

/// Inclusive bounds, either of which may be left open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bounds<T> {
    /// The least value inside.
    pub min: Option<T>,
    /// The greatest value inside.
    pub max: Option<T>,
}

impl<T> Bounds<T> {
    /// `min` and above.
    pub fn at_least(min: T) -> Self {
        Self { min: Some(min), max: None }
    }

    /// `max` and below.
    pub fn at_most(max: T) -> Self {
        Self { min: None, max: Some(max) }
    }
}

#[inline]
fn ordinals<T: Ordinal>(bounds: &Bounds<T>) -> RangeInclusive<u64> {
    bounds.min.map_or(0, T::ordinal)..=bounds.max.map_or(u64::MAX, T::ordinal)
}

/// A query band name and the values that it may have.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct BandPattern {
    /// The name. It has no wildcards, and its case is ignored.
    pub name: String,
    /// One of these must match.
    pub values: Vec<Pattern>,
}

/// A test on one field. It holds if any value in its list does.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Criterion {
    /// The database user.
    User(Vec<Pattern>),
    /// The account string.
    Account(Vec<Pattern>),
    /// The user's profile.
    Profile(Vec<Pattern>),
    /// The client program.
    Application(Vec<Pattern>),
    /// The user's name on the client machine.
    ClientId(Vec<Pattern>),
    /// The client's address.
    Ip(Vec<IpPattern>),
    /// The query band. Unlike in the other lists, **every** name must match.
    QueryBand(Vec<BandPattern>),
    /// Any object that the request uses. All kinds go in the one list.
    Targets(Vec<TargetPattern>),
    /// The statement type.
    Statement(Vec<Statement>),
    /// Whether any step runs on all AMPs.
    AllAmp(bool),
    /// The most AMPs that a step runs on.
    Amps(Bounds<u32>),
    /// The estimates of all steps, added up.
    EstimatedTime(Bounds<Duration>),
    /// The estimated rows of the answer.
    FinalRows(Bounds<u64>),
    /// The estimated rows of the largest step.
    StepRows(Bounds<u64>),
    /// Any join method in the plan.
    Join(Vec<Join>),
    /// Whether a step reads a whole table.
    FullScan(bool),
    /// The largest part of any table that is read, from 0 to 100.
    TablePercent(Bounds<f64>),
    /// The utility.
    Utility(Vec<Utility>),
}

impl Criterion {
    /// The field that it tests.
    #[inline]
    pub fn field(&self) -> Field {
        match self {
            Self::User(_) => Field::User,
            Self::Account(_) => Field::Account,
            Self::Profile(_) => Field::Profile,
            Self::Application(_) => Field::Application,
            Self::ClientId(_) => Field::ClientId,
            Self::Ip(_) => Field::Ip,
            Self::QueryBand(_) => Field::QueryBand,
            Self::Targets(_) => Field::Targets,
            Self::Statement(_) => Field::Statement,
            Self::AllAmp(_) => Field::AllAmp,
            Self::Amps(_) => Field::Amps,
            Self::EstimatedTime(_) => Field::EstimatedTime,
            Self::FinalRows(_) => Field::FinalRows,
            Self::StepRows(_) => Field::StepRows,
            Self::Join(_) => Field::Join,
            Self::FullScan(_) => Field::FullScan,
            Self::TablePercent(_) => Field::TablePercent,
            Self::Utility(_) => Field::Utility,
        }
    }

    /// The patterns, if it tests one of the source's names.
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

    /// The bounds, if it tests a number.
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

    /// Whether no value of its field could fail it, so that the value need not be known.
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

    /// The request's own value of the tested field, in words, to show beside the criterion.
    pub fn observed(&self, source: &Source, query: &Query) -> String {
        if (Request { source, query }).is_unknown(self.field()) {
            return "unknown".to_owned();
        }
        let value = match self {
            Self::User(_)
            | Self::Account(_)
            | Self::Profile(_)
            | Self::Application(_)
            | Self::ClientId(_) => listed(source.name(self.field()), ""),
            Self::Ip(_) => listed(source.ip, ""),
            Self::QueryBand(_) => BandLevels::format(source, query),
            Self::Targets(_) => listed(&query.targets, ", "),
            Self::Statement(_) => listed(query.statement, ""),
            Self::AllAmp(_) => query.all_amp.to_string(),
            Self::Amps(_) => query.amps.to_string(),
            Self::EstimatedTime(_) => seconds(query.estimated_time),
            Self::FinalRows(_) => query.final_rows.to_string(),
            Self::StepRows(_) => query.step_rows.to_string(),
            Self::Join(_) => listed(&query.joins, ", "),
            Self::FullScan(_) => query.full_scan.to_string(),
            Self::TablePercent(_) => query.table_percent.to_string(),
            Self::Utility(_) => listed(query.utility, ""),
        };
        if value.is_empty() { "none".to_owned() } else { value }
    }
}

#[inline]
fn any_matches(patterns: &[Pattern], name: Option<&str>) -> bool {
    name.is_some_and(|name| patterns.iter().any(|pattern| pattern.matches(name)))
}

fn listed(items: impl IntoIterator<Item: Display>, separator: &str) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(separator)
}

fn seconds(time: Duration) -> String {
    format!("{}s", time.as_nanos() as f64 / 1e9)
}

fn between(min: Option<impl Display>, max: Option<impl Display>) -> String {
    match (min, max) {
        (Some(min), Some(max)) => format!("from {min} to {max}"),
        (Some(min), None) => format!("at least {min}"),
        (None, Some(max)) => format!("at most {max}"),
        (None, None) => "anything".to_owned(),
    }
}

/// Reads as a condition: `user is web_* or app_*`.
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

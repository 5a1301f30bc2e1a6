//! The `[[meter]]` tables.

use std::sync::Arc;
use std::time::Duration;

use ampgate_classify::Criteria;
use ampgate_throttle::OverLimit;

use super::criteria::{self, MatchSpec};
use super::limit::{Limit, MAX_LIMIT};
use super::names::Names;
use super::rate::{Rate, RateUnit};
use super::varying::{ByState, VaryingSpec};
#[cfg(feature = "serde")]
use super::{
    criteria::written::Matches,
    limit::written::OrUnlimited,
    varying::written::{Varies, VaryingForm},
};
use crate::file::{ConfigError, TimeSpan, Word};
#[cfg(feature = "serde")]
use crate::form::{AnyCase, As, Deserialize, OrDefault, Serialize, Time};

/// An arrival rate meter, which limits how many requests are admitted in a second, minute or hour.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct MeterSpec {
    /// The meter's name in the log.
    pub name: String,
    /// The meter counts a request that matches any of these tables. Default: every request.
    #[cfg_attr(feature = "serde", serde(default, rename = "match", with = "Matches"))]
    pub matching: Vec<MatchSpec>,
    /// A request is left out if any one of these criteria is true.
    #[cfg_attr(feature = "serde", serde(default, with = "Matches"))]
    pub exclude: Vec<MatchSpec>,
    /// How many are admitted: a rate such as `10/min`, `unlimited`, or a table by state.
    #[cfg_attr(feature = "serde", serde(with = "As::<VaryingForm<OrUnlimited<Rate>>>"))]
    pub rate: VaryingSpec<Option<Rate>>,
    /// What happens to a request over the rate, perhaps by state. Default: `delay`.
    #[cfg_attr(feature = "serde", serde(default, with = "Varies::<AnyCase<OverLimit>>"))]
    pub over_limit: VaryingSpec<OverLimit>,
    /// How long the rate must have been at its limit before the meter acts. Default: `0s`.
    #[cfg_attr(feature = "serde", serde(default, with = "OrDefault::<TimeSpan>"))]
    pub qualify: Duration,
    /// A request that has been deferred this long is rejected.
    #[cfg_attr(feature = "serde", serde(default, with = "Time"))]
    pub max_wait: Option<Duration>,
    /// A request that would have to wait behind this many others is rejected.
    pub max_queued: Option<u32>,
    /// Whether an administrator may release or abort a request that waits. Default: true.
    pub manual_release: Option<bool>,
    /// Whether the rate holds for all the replicas of a service together. Default: false.
    #[cfg_attr(feature = "serde", serde(default, with = "OrDefault::<bool>"))]
    pub shared: bool,
}

impl MeterSpec {
    pub(super) fn compile(&self, names: &Names) -> Result<Meter, ConfigError> {
        TimeSpan::check("qualify", Some(self.qualify))?;
        TimeSpan::check("max_wait", self.max_wait)?;
        if self.shared && !self.qualify.is_zero() {
            let help = "no replica knows since when all together have been at the rate";
            let error = ConfigError::new("a shared meter takes no `qualify`");
            return Err(error.with_help(help).under("qualify"));
        }
        let unit = self.rate.values().flatten().next().map_or(RateUnit::Minute, |rate| rate.unit);
        let count = |rate: Rate| match rate {
            _ if rate.unit != unit => Err(ConfigError::new("a meter has one unit in all states")
                .with_help(format!("write each of its rates like \"10/{}\"", unit.word()))),
            Rate { count: ..=MAX_LIMIT, .. } => Ok(rate.count),
            _ => Err(ConfigError::new("`rate` is over the limit of a billion")),
        };
        Ok(Meter {
            name: self.name.trim().into(),
            label: self.name.trim().into(),
            criteria: criteria::compile(&self.matching, &self.exclude, names.case)?,
            unit,
            limit: self.rate.compile("rate", &names.states, |rate| rate.map(count).transpose())?,
            over_limit: self.over_limit.resolve("over_limit", &names.states)?,
            qualify: self.qualify,
            max_wait: self.max_wait,
            max_queued: self.max_queued,
            manual_release: self.manual_release.unwrap_or(true),
            shared: self.shared,
        })
    }
}

/// A compiled [`MeterSpec`].
#[derive(Debug, Clone, PartialEq)]
pub struct Meter {
    /// The meter's name.
    pub name: Arc<str>,
    /// The name in logs. It is numbered if a workload or a throttle has the same name.
    pub label: Arc<str>,
    /// The requests that the meter counts, except those that bypass it.
    pub criteria: Criteria,
    /// The length of the meter's window.
    pub unit: RateUnit,
    /// How many requests are admitted in one `unit`.
    pub limit: Limit,
    /// What happens to a request over the limit.
    pub over_limit: ByState<OverLimit>,
    /// How long the rate must have been at its limit before the meter acts.
    pub qualify: Duration,
    /// A request that the meter counts is rejected after this long in the defer queue.
    pub max_wait: Option<Duration>,
    /// A request that would have to wait is rejected if this many wait for the meter.
    pub max_queued: Option<u32>,
    /// Whether an administrator may release or abort a request that the meter holds.
    pub manual_release: bool,
    /// Whether the replicas of a service share the count. Otherwise each has its own.
    pub shared: bool,
}

//! The `[[event]]` tables.

use std::time::Duration;

use serde::Deserialize;

use super::WorkloadId;
use super::names::{List, Name, Names};
use super::period::{Period, TimeOfDay};
use super::priority::percent;
use crate::file::{AnyCase, ConfigError, PlainOr, Span, Spanned, TimeSpan, Word};

/// Something to watch for.
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// The name by which health conditions and environments list it.
    pub name: Name,
    /// What each sample tests.
    pub when: Condition,
    /// Where `when` is written.
    pub(crate) when_span: Span,
    /// How long the samples must have been true before it fires.
    pub qualify: Duration,
}

/// What an event's samples test.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Condition {
    /// The time of day and week.
    Period(Period),
    /// Whether a DBA or a program has raised it.
    Raised,
    /// The state of some AMPs.
    Amps {
        /// What must hold on each.
        test: AmpTest,
        /// On at least how many.
        amps: u32,
        /// Whether each must qualify by itself. If not, they may differ between samples.
        same_amps: bool,
    },
    /// At least this percent of all cores is in use.
    CpuPercent(f64),
    /// The state of this workload.
    Workload(WorkloadId, WorkloadTest),
}

/// A test on one AMP.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AmpTest {
    /// At most this many AWTs could serve new work.
    AvailableAwts(u16),
    /// `Work00` and `Work01` together hold at least this many AWTs: the older form.
    AwtsInUse(u16),
    /// It is in flow control.
    FlowControl,
}

impl AmpTest {
    /// The older form as the documented migration rewrites it: 58 in use become 4 available.
    ///
    /// That assumes 80 AWTs and no reserve. Even then the new form is true more often, since it
    /// also holds when `Work00` alone is near its cap of 50.
    #[must_use]
    pub fn migrated(self) -> Self {
        const DEFAULT_EXHAUSTION: u16 = 62;
        match self {
            Self::AwtsInUse(n) => Self::AvailableAwts(DEFAULT_EXHAUSTION.saturating_sub(n)),
            newer => newer,
        }
    }
}

/// A test on one workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkloadTest {
    /// At least this many of its requests run.
    Active(u32),
    /// At least this many are delayed.
    QueueDepth(u32),
    /// One of those now delayed has waited at least this long.
    QueueTime(Duration),
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct EventFile {
    /// The name by which health conditions and environments list it.
    pub(super) name: Spanned<String>,
    /// One thing to test, or `raised` for an event that a DBA raises and lowers.
    when: Spanned<PlainOr<AnyCase<Raised>, ConditionFile>>,
    /// How long the samples must have been true before it fires. Default: `0s`.
    qualify: Option<TimeSpan>,
}

#[derive(Debug, Clone, Copy, PartialEq)]
struct Raised;

impl Word for Raised {
    const WHAT: &str = "kind of event";
    const WORDS: &[(&str, Self)] = &[("raised", Self)];
}

#[derive(Debug, Clone, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct ConditionFile {
    /// The days on which a period begins, such as `mon` or `weekdays`. Default: all.
    days: Option<List>,
    /// When a period begins. Default: `00:00`.
    from: Option<Spanned<TimeOfDay>>,
    /// When a period has ended, on the next day if that is before `from`. Default: `24:00`.
    to: Option<Spanned<TimeOfDay>>,
    /// An AMP has at most this many AWTs for new work.
    available_awts: Option<u16>,
    /// An AMP has at least this many AWTs in Work00 and Work01: the older form.
    awts_in_use: Option<u16>,
    /// An AMP is in flow control.
    flow_control: Option<Spanned<bool>>,
    /// On how many AMPs the test must hold. Default: 1.
    amps: Option<Spanned<u32>>,
    /// Whether they must be the same AMPs throughout `qualify`. Default: true.
    same_amps: Option<Spanned<bool>>,
    /// At least this percent of all cores is in use.
    cpu_percent: Option<Spanned<f64>>,
    /// The workload that `active`, `queue_depth` or `queue_time` tests.
    workload: Option<Spanned<String>>,
    /// At least this many of its requests run.
    active: Option<u32>,
    /// At least this many of its requests are delayed.
    queue_depth: Option<u32>,
    /// One of its delayed requests has waited at least this long.
    queue_time: Option<TimeSpan>,
}

impl EventFile {
    pub(super) fn compile(&self, names: &Names) -> Result<Event, ConfigError> {
        let when_span = self.when.span();
        let when = match &self.when.value {
            PlainOr::Plain(_) => Condition::Raised,
            PlainOr::Table(table) => table.compile(&when_span, names)?,
        };
        let qualify = self.qualify.unwrap_or_default().0;
        Ok(Event { name: Name::written(&self.name), when, when_span, qualify })
    }
}

impl ConditionFile {
    fn compile(&self, span: &Span, names: &Names) -> Result<Condition, ConfigError> {
        let (days, from, to) = (self.days.as_ref(), self.from.as_ref(), self.to.as_ref());
        let of_workload = |test| match &self.workload {
            Some(name) => Ok(Condition::Workload(names.workloads.resolve(name)?, test)),
            None => Err(ConfigError::new("missing key `workload`").at(span.clone())),
        };
        let tests = [
            (days.is_some() || from.or(to).is_some())
                .then(|| Period::compile(days, from, to).map(Condition::Period)),
            self.available_awts.map(|n| self.on_amps(AmpTest::AvailableAwts(n))),
            self.awts_in_use.map(|n| self.on_amps(AmpTest::AwtsInUse(n))),
            self.flow_control.as_ref().map(|wanted| match wanted.value {
                true => self.on_amps(AmpTest::FlowControl),
                false => Err(wanted.error("`flow_control` can only be true")),
            }),
            self.cpu_percent.as_ref().map(|n| percent("cpu_percent", n).map(Condition::CpuPercent)),
            self.active.map(WorkloadTest::Active).map(of_workload),
            self.queue_depth.map(WorkloadTest::QueueDepth).map(of_workload),
            self.queue_time.map(|time| WorkloadTest::QueueTime(time.0)).map(of_workload),
        ];
        let mut tests = tests.into_iter().flatten();
        let (Some(condition), None) = (tests.next(), tests.next()) else {
            return Err(ConfigError::new("an event tests exactly one thing")
                .at(span.clone())
                .with_help(
                    "give a period (days, from, to) or one of available_awts, awts_in_use, \
                 flow_control, cpu_percent, active, queue_depth and queue_time",
                ));
        };
        self.refuse_strays(condition?)
    }

    fn on_amps(&self, test: AmpTest) -> Result<Condition, ConfigError> {
        let amps = match &self.amps {
            Some(amps) if amps.value == 0 => return Err(amps.error("`amps` is at least 1")),
            amps => amps.as_deref().copied().unwrap_or(1),
        };
        let same_amps = self.same_amps.as_deref().copied().unwrap_or(true);
        Ok(Condition::Amps { test, amps, same_amps })
    }

    /// A key that belongs to another kind of event would be ignored.
    fn refuse_strays(&self, condition: Condition) -> Result<Condition, ConfigError> {
        let on_amps = matches!(condition, Condition::Amps { .. });
        let of_workload = matches!(condition, Condition::Workload(..));
        for (key, written, belongs) in [
            ("amps", self.amps.as_ref().map(Spanned::span), on_amps),
            ("same_amps", self.same_amps.as_ref().map(Spanned::span), on_amps),
            ("workload", self.workload.as_ref().map(Spanned::span), of_workload),
        ] {
            if let (Some(span), false) = (written, belongs) {
                return Err(
                    ConfigError::new(format!("this kind of event takes no `{key}`")).at(span)
                );
            }
        }
        Ok(condition)
    }
}

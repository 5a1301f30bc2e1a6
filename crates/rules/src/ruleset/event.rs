//! The `[[event]]` tables.

use std::sync::Arc;
use std::time::Duration;

use super::id::WorkloadId;
use super::names::Names;
use super::period::Period;
#[cfg(feature = "serde")]
use super::period::written::TimeOfDay;
use super::values::percent;
use crate::file::{ConfigError, TimeSpan, Under};
#[cfg(feature = "serde")]
use crate::form::{As, Deserialize, OrDefault, Serialize, Texts, Time};

/// Something to watch for, which can bring a health condition or an environment into force.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct EventSpec {
    /// The name by which health conditions and environments list the event.
    pub name: String,
    /// What each sample tests. `"raised"`, which is `None` in code, leaves the event to an
    /// administrator or a program.
    #[cfg_attr(feature = "serde", serde(with = "As::<written::When>"))]
    pub when: Option<ConditionSpec>,
    /// How long the samples must have been true before the event fires. Default: `0s`.
    #[cfg_attr(feature = "serde", serde(default, with = "OrDefault::<TimeSpan>"))]
    pub qualify: Duration,
}

/// One test: of the time, of the AMPs, of the CPU or of a workload.
#[derive(Debug, Clone, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(Serialize, Deserialize), serde(deny_unknown_fields))]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ConditionSpec {
    /// The days on which a period begins, such as `mon` or `weekdays`. Default: all.
    #[cfg_attr(feature = "serde", serde(default, with = "Texts"))]
    pub days: Vec<String>,
    /// The time of day at which a period begins. Default: `00:00`.
    #[cfg_attr(feature = "serde", serde(default, with = "As::<Option<TimeOfDay>>"))]
    pub from: Option<Duration>,
    /// The time of day at which it ends, on the next day if before `from`. Default: `24:00`.
    #[cfg_attr(feature = "serde", serde(default, with = "As::<Option<TimeOfDay>>"))]
    pub to: Option<Duration>,
    /// An AMP has at most this many AWTs for new work.
    pub available_awts: Option<u16>,
    /// An AMP has at least this many AWTs in Work00 and Work01. This is the older AWT test.
    pub awts_in_use: Option<u16>,
    /// An AMP is in flow control.
    pub flow_control: Option<bool>,
    /// The number of AMPs on which the test must be true. Default: 1.
    pub amps: Option<u32>,
    /// Whether they must be the same AMPs throughout `qualify`. Default: true.
    pub same_amps: Option<bool>,
    /// At least this percent of all cores is in use.
    pub cpu_percent: Option<f64>,
    /// The workload that `active`, `queue_depth` or `queue_time` tests.
    pub workload: Option<String>,
    /// At least this many of the workload's requests are running.
    pub active: Option<u32>,
    /// At least this many of the workload's requests are delayed.
    pub queue_depth: Option<u32>,
    /// One of the workload's delayed requests has waited at least this long.
    #[cfg_attr(feature = "serde", serde(default, with = "Time"))]
    pub queue_time: Option<Duration>,
}

impl EventSpec {
    pub(super) fn compile(&self, names: &Names) -> Result<Event, ConfigError> {
        let when = self.when.as_ref().map_or(Ok(Condition::Raised), |when| when.compile(names));
        TimeSpan::check("qualify", Some(self.qualify))?;
        Ok(Event {
            name: self.name.trim().into(),
            when: when.under("when")?,
            qualify: self.qualify,
        })
    }
}

impl ConditionSpec {
    fn compile(&self, names: &Names) -> Result<Condition, ConfigError> {
        TimeSpan::check("queue_time", self.queue_time)?;
        let of_workload = |test| match &self.workload {
            Some(name) => {
                Ok(Condition::Workload(names.workloads.resolve(name).under("workload")?, test))
            }
            None => Err(ConfigError::new("missing key `workload`")),
        };
        let is_period = !self.days.is_empty() || self.from.or(self.to).is_some();
        let tests = [
            is_period.then(|| Period::new(&self.days, self.from, self.to).map(Condition::Period)),
            self.available_awts.map(|n| self.on_amps(AmpTest::AvailableAwts(n))),
            self.awts_in_use.map(|n| self.on_amps(AmpTest::AwtsInUse(n))),
            self.flow_control.map(|wanted| match wanted {
                true => self.on_amps(AmpTest::FlowControl),
                false => Err(ConfigError::for_key("flow_control", "can only be true")),
            }),
            self.cpu_percent
                .map(|n| percent("cpu_percent", n).under("cpu_percent").map(Condition::CpuPercent)),
            self.active.map(WorkloadTest::Active).map(of_workload),
            self.queue_depth.map(WorkloadTest::QueueDepth).map(of_workload),
            self.queue_time.map(WorkloadTest::QueueTime).map(of_workload),
        ];
        let mut tests = tests.into_iter().flatten();
        let (Some(condition), None) = (tests.next(), tests.next()) else {
            let help = "give a period (days, from, to) or one of available_awts, awts_in_use, \
                        flow_control, cpu_percent, active, queue_depth and queue_time";
            return Err(ConfigError::new("an event tests exactly one thing").with_help(help));
        };
        self.refuse_strays(condition?)
    }

    fn on_amps(&self, test: AmpTest) -> Result<Condition, ConfigError> {
        match self.amps.unwrap_or(1) {
            0 => Err(ConfigError::for_key("amps", "is at least 1")),
            amps => Ok(Condition::Amps { test, amps, same_amps: self.same_amps.unwrap_or(true) }),
        }
    }

    /// Refuses a key that belongs to another kind of event, and would otherwise be ignored.
    fn refuse_strays(&self, condition: Condition) -> Result<Condition, ConfigError> {
        let on_amps = matches!(condition, Condition::Amps { .. });
        for (key, is_set, belongs) in [
            ("amps", self.amps.is_some(), on_amps),
            ("same_amps", self.same_amps.is_some(), on_amps),
            ("workload", self.workload.is_some(), matches!(condition, Condition::Workload(..))),
        ] {
            if is_set && !belongs {
                let message = format!("this kind of event takes no `{key}`");
                return Err(ConfigError::new(message).under(key));
            }
        }
        Ok(condition)
    }
}

/// A compiled [`EventSpec`].
#[derive(Debug, Clone, PartialEq)]
pub struct Event {
    /// The name by which health conditions and environments list the event.
    pub name: Arc<str>,
    /// What each sample tests.
    pub when: Condition,
    /// How long the samples must have been true before the event fires.
    pub qualify: Duration,
}

/// What an event's samples test.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Condition {
    /// The time lies in this period.
    Period(Period),
    /// An administrator or a program has raised the event.
    Raised,
    /// A test is true on enough AMPs.
    Amps {
        /// The test that is made on each AMP.
        test: AmpTest,
        /// The least number of AMPs on which the test must be true.
        amps: u32,
        /// Whether each AMP must qualify by itself. If not, the AMPs may differ between samples.
        same_amps: bool,
    },
    /// At least this percent of all cores is in use.
    CpuPercent(f64),
    /// A test is true of this workload.
    Workload(WorkloadId, WorkloadTest),
}

/// A test on one AMP.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum AmpTest {
    /// At most this many AWTs could serve new work.
    AvailableAwts(u16),
    /// `Work00` and `Work01` together hold at least this many AWTs. This is the older AWT test.
    AwtsInUse(u16),
    /// The AMP is in flow control.
    FlowControl,
}

/// A test on one workload.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WorkloadTest {
    /// At least this many of its requests are running.
    Active(u32),
    /// At least this many of its requests are delayed.
    QueueDepth(u32),
    /// One of its delayed requests has waited at least this long.
    QueueTime(Duration),
}

#[cfg(feature = "serde")]
mod written {
    use super::ConditionSpec;
    use crate::file::Word;
    use crate::form::{AnyCase, PlainOr, form};

    pub(super) type When = PlainOr<AnyCase<Raised>, ConditionSpec>;

    #[derive(Clone, PartialEq)]
    pub(super) struct Raised;

    impl Word for Raised {
        const WHAT: &str = "kind of event";
        const WORDS: &[(&str, Self)] = &[("raised", Self)];
    }

    form!([] When => Option<ConditionSpec>,
    |when| when.map_or(Self::Plain(AnyCase(Raised)), Self::Table),
    |form| match form {
        Self::Table(condition) => Some(condition),
        Self::Plain(_) => None,
    });
}

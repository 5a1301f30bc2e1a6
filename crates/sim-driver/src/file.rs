//! Reads a [`Scenario`] from TOML. `docs/scenarios.md` lists the file's keys.
//!
//! This module parses the file and converts its tables to the model. The model's validator checks
//! the values, and the key path of its error is turned into a position in the text.
//!
//! ```
//! use std::path::Path;
//! use ampgate_sim_driver::file::{self, Overrides};
//!
//! let text = r#"request = [{ user = "ann", count = 3, steps = [{ cpu = "4s" }] }]"#;
//! let path = Path::new("three.toml");
//! let scenario = file::load(path, text, &file::read_text, &Overrides::default())?;
//! assert_eq!(scenario.requests.len(), 3);
//! # Ok::<(), file::FileError>(())
//! ```

mod action;
mod job;
mod keys;
mod plan;
mod reader;
mod request;
mod step;
mod stream;
mod top;
mod users;
mod value;

use std::io;
use std::path::Path;
use std::sync::Arc;

use ampgate::file::{Size, Table, TimeSpan, Under};
use ampgate::ruleset::Dialect;
use ampgate::{ConfigError, Ruleset};
use ampgate_awt_core::Limits;
use jiff::civil::DateTime;
use serde::Deserialize;

pub use plan::load_plan;
pub use reader::{FileError, MAX_FILE_BYTES, beside, check_size, read_text};

use crate::model::check::{Checked, interval, invalid, within};
use crate::model::{Scenario, System};
use job::Jobs;
use reader::{Reader, Rules};
use users::Users;
use value::{Tables, Unit, rate, time_or};

/// Values that replace those in a scenario file.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The ruleset in force at the start. The file's own ruleset is then not read.
    pub rules: Option<Arc<Ruleset>>,
    /// The seed of the random draws.
    pub seed: Option<u64>,
}

impl Scenario {
    /// Reads a scenario that names no other file. For one that does, use [`load`].
    ///
    /// # Errors
    /// Returns the first error in the scenario, with its key path and its span in `text`.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        let no_files = |_: &Path| Err(io::Error::other("this scenario was not read from a file"));
        load(Path::new(""), text, &no_files, &Overrides::default()).map_err(|error| *error.cause)
    }
}

/// Compiles `text`, which is the content of the scenario file at `path`.
///
/// `read` fetches the rulesets and plans that the scenario names, by their paths joined to the
/// folder of `path`. Pass [`read_text`] for files on disk.
///
/// # Errors
/// Returns the first error in the scenario or in a file that it names, with its position.
pub fn load(
    path: &Path,
    text: &str,
    read: &dyn Fn(&Path) -> io::Result<String>,
    overrides: &Overrides,
) -> Result<Scenario, FileError> {
    let mut reader = Reader::new(path, read);
    let compiled = ScenarioFile::parse(text).and_then(|file| file.compile(&mut reader, overrides));
    compiled.map_err(|error| reader.failure.unwrap_or_else(|| FileError::new(path, text, error)))
}

/// Reads the `[system]` table of a file, which may be a whole scenario or have that table alone.
///
/// # Errors
/// Fails if the text cannot be parsed as a scenario, or if its `[system]` is missing or invalid.
pub fn load_system(text: &str) -> Result<System, ConfigError> {
    let help = "begin with `[system]`, then `nodes = 4` and so on";
    let missing = || ConfigError::new("there is no `[system]` table").with_help(help);
    let keys = ScenarioFile::parse(text)?.system.ok_or_else(missing)?;
    keys.compile().map_err(|error| error.under("system").locate(text))
}

/// Returns the JSON Schema of a scenario file.
#[cfg(feature = "schema")]
pub fn schema() -> schemars::Schema {
    schemars::schema_for!(ScenarioFile)
}

/// A system, a ruleset and the work that arrives.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(title = "Ampgate scenario"))]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    /// A ruleset's path, relative to this file, or the ruleset itself. Default: no rules.
    rules: Option<Rules>,
    /// The date and time at which the run starts. Default: 2024-01-01T00:00:00, a Monday.
    #[cfg_attr(feature = "schema", schemars(default, schema_with = "start_schema"))]
    start: Option<toml::Value>,
    /// The time at which streams stop. The run goes on until every request has ended.
    duration: Option<TimeSpan>,
    /// The seed, which decides every random draw. Default: 1.
    seed: Option<u64>,
    /// The hardware.
    system: Option<Table<SystemKeys>>,
    /// How the database carries out a TOP N.
    top: Option<Table<top::TopSettings>>,
    /// Settings that several users have in common.
    profile: Option<Tables<users::ProfileKeys>>,
    /// Users who have a profile, an account or a spool limit.
    user: Option<Tables<users::UserKeys>>,
    /// Requests that arrive at set times.
    request: Option<Tables<keys::RequestKeys>>,
    /// Requests that keep arriving.
    stream: Option<Tables<keys::StreamKeys>>,
    /// What a DBA does while work runs.
    action: Option<Tables<action::ActionKeys>>,
}

impl ScenarioFile {
    fn parse(text: &str) -> Checked<Self> {
        check_size(text)?;
        ampgate::file::parse(text)
    }

    fn compile(self, reader: &mut Reader, overrides: &Overrides) -> Checked<Scenario> {
        let system_keys = self.system.unwrap_or_default();
        let mut system = system_keys.compile().under("system")?;
        let rules = match (&overrides.rules, self.rules) {
            (None, Some(rules)) => reader.ruleset(rules, &system).under("rules")?,
            (given, _) => given.clone().unwrap_or_default(),
        };
        if rules.dialect() == Dialect::Service {
            system.awts_per_amp = system_keys.awts_per_amp.unwrap_or(Limits::MAX_AWTS);
        }
        let mut scenario = Scenario::new(system, rules);
        scenario.seed = overrides.seed.or(self.seed).unwrap_or(scenario.seed);
        scenario.start = self.start.map_or(Ok(scenario.start), start)?;
        let duration = self.duration.map(|duration| duration.0);
        duration.map_or(Ok(()), |duration| interval("duration", duration))?;

        let users = Users::new(&self.profile.unwrap_or_default(), &self.user.unwrap_or_default())?;
        let Table(top) = self.top.unwrap_or_default();
        within("sort_cost", top.sort_cost, 0.0..=1000.0).under("top")?;
        let system = &scenario.system;
        let mut jobs = Jobs { system, users, top, reader, steps: 0, source_bytes: 0 };
        let series = request::compile(self.request.unwrap_or_default(), &mut jobs)?;
        scenario.requests = Arc::new(request::expand(&series).into());
        let streams = self.stream.unwrap_or_default();
        scenario.streams = stream::compile(streams, duration, &scenario, &mut jobs)?;
        if series.is_empty() && scenario.streams.is_empty() {
            let error = ConfigError::new("nothing arrives in this scenario");
            return Err(error.with_help("add a `[[request]]` or a `[[stream]]`"));
        }
        scenario.check_ids().map_err(|error| request::point_at_table(&series, error))?;

        scenario.spool_limits = jobs.users.spool_limits();
        let actions = self.action.unwrap_or_default();
        scenario.actions = action::compile(actions, &scenario, &jobs.users, jobs.reader)?;
        Ok(scenario)
    }
}

/// The nodes, their AMPs and the database's own timers.
#[derive(Debug, Default, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct SystemKeys {
    /// The number of nodes. Default: 1.
    nodes: Option<u32>,
    /// The AMPs on each node. They are numbered from 0, node by node. Default: 4.
    amps_per_node: Option<u32>,
    /// The cores of each node. Default: `amps_per_node`.
    cores_per_node: Option<u32>,
    /// The percentage of the cores that requests get. Unlogged work uses the rest. Default: 100.
    usable_cpu: Option<f64>,
    /// The worker tasks of each AMP. Default: 80, or 10000 under the rules of a service.
    awts_per_amp: Option<u16>,
    /// Each node's rate of physical I/O. Default: "2GB/s".
    io_per_node: Option<String>,
    /// How long a message takes to reach an AMP. Default: "1ms".
    latency: Option<TimeSpan>,
    /// The length of an interval of the AWT log. Default: "600s".
    log_interval: Option<TimeSpan>,
    /// How often the database looks for deadlocks. Default: "240s".
    deadlock_interval: Option<TimeSpan>,
    /// How long a sender first waits when flow control refuses its message. Default: "40ms".
    first_retry: Option<TimeSpan>,
    /// The wait doubles with each refusal, up to this length. Default: "2.56s".
    longest_retry: Option<TimeSpan>,
}

impl SystemKeys {
    fn compile(&self) -> Checked<System> {
        let usual = System::default();
        let amps_per_node = self.amps_per_node.unwrap_or(usual.amps_per_node);
        let bytes = |size: &str| size.parse().ok().map(Size::number);
        let io = |text: &String| rate("io_per_node", text, r#""2GB/s""#, bytes);
        let system = System {
            nodes: self.nodes.unwrap_or(usual.nodes),
            amps_per_node,
            cores_per_node: self.cores_per_node.unwrap_or(amps_per_node),
            usable_cpu: self.usable_cpu.map_or(usual.usable_cpu, |percent| percent / 100.0),
            awts_per_amp: self.awts_per_amp.unwrap_or(usual.awts_per_amp),
            io_per_node: self.io_per_node.as_ref().map_or(Ok(usual.io_per_node), io)?,
            latency: time_or(self.latency, usual.latency),
            log_interval: time_or(self.log_interval, usual.log_interval),
            deadlock_interval: time_or(self.deadlock_interval, usual.deadlock_interval),
            first_retry: time_or(self.first_retry, usual.first_retry),
            longest_retry: time_or(self.longest_retry, usual.longest_retry),
        };
        system.validate()?;
        Ok(system)
    }
}

fn start(value: toml::Value) -> Checked<DateTime> {
    let start = match value {
        toml::Value::Datetime(time) if time.offset.is_none() => time.to_string().parse().ok(),
        toml::Value::String(text) => text.trim().parse::<DateTime>().ok(),
        _ => None,
    };
    start.filter(|start| (1900..=9000).contains(&start.year())).ok_or_else(|| {
        invalid("start", "must be a date and time in the years 1900 to 9000")
            .with_help("write it like 2024-01-01T08:00:00, in local time and with no zone")
    })
}

/// Describes `start`. Some editors accept a bare TOML date only if the schema names its format.
#[cfg(feature = "schema")]
fn start_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({ "anyOf": [
        { "type": ["string", "null"] },
        { "type": "string", "format": "date-time-local" },
        { "type": "string", "format": "date" },
    ] })
}

#[cfg(test)]
mod tests;

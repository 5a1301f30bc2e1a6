//! The scenario file: TOML in, a validated [`Scenario`] out. `docs/scenarios.md` lists its keys.
//!
//! Each module holds the keys of one table and what they compile to.
//!
//! ```
//! use std::path::Path;
//! use ampgate_sim_driver::file::{self, Overrides};
//!
//! let text = r#"request = [{ user = "ann", count = 3, steps = [{ cpu = "4s" }] }]"#;
//! let scenario = file::load(Path::new("three.toml"), text, &file::read_text, &Overrides::default())?;
//! assert_eq!(scenario.requests.len(), 3);
//! # Ok::<(), file::FileError>(())
//! ```

mod action;
mod job;
mod plan;
mod quantity;
mod reader;
mod request;
mod source;
mod step;
mod stream;
mod system;
mod top;
mod users;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use ampgate::file::{OneOrMany, PlainOr, Spanned, Table, TimeSpan};
use ampgate::{ConfigError, Ruleset, RulesetFile};
use jiff::civil::DateTime;
use serde::Deserialize;

pub use plan::load_plan;
pub use reader::{FileError, MAX_FILE_BYTES, check_size, read_text};

use crate::model::{Scenario, System};
use action::ActionKeys;
use job::Jobs;
use reader::{Fault, Reader};
use request::RequestKeys;
use stream::StreamKeys;
use system::SystemKeys;
use top::TopSettings;
use users::{ProfileKeys, UserKeys, Users};

/// The keys that can stand at the top of a scenario file.
pub const KEYS: [&str; 11] = [
    "rules", "start", "duration", "seed", "system", "top", "profile", "user", "request", "stream",
    "action",
];

/// What replaces the file's own choices.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    /// The ruleset at the start. The file's own is then not read.
    pub rules: Option<Arc<Ruleset>>,
    /// The seed.
    pub seed: Option<u64>,
}

/// Compiles `text`, the content of the scenario file at `path`.
///
/// The rulesets and plans that it names are fetched with `read`, by their paths joined to the folder of `path`.
/// Pass [`read_text`] for files on disk.
pub fn load(
    path: &Path,
    text: &str,
    read: &dyn Fn(&Path) -> io::Result<String>,
    overrides: &Overrides,
) -> Result<Scenario, FileError> {
    let compile = || ScenarioFile::parse(text)?.compile(&Reader::new(path, read), overrides);
    compile().map_err(|fault| match fault {
        Fault::Here(error) => FileError::new(path, text, error),
        Fault::Elsewhere(error) => error,
    })
}

/// Reads the `[system]` table of a file. A whole scenario will do as well as the table alone.
pub fn load_system(text: &str) -> Result<System, ConfigError> {
    let file = ScenarioFile::parse(text)?;
    let keys = file.system.ok_or_else(|| {
        ConfigError::new("there is no `[system]` table")
            .with_help("begin with `[system]`, then `nodes = 4` and so on")
    })?;
    keys.compile()
}

/// The ruleset file that a scenario names, unless its rules are written in it or it has none.
pub fn rules_path(path: &Path, text: &str) -> Option<PathBuf> {
    match ScenarioFile::parse(text).ok()?.rules?.value {
        PlainOr::Plain(name) => Some(reader::beside(path, &name)),
        PlainOr::Table(_) => None,
    }
}

/// The JSON Schema of a scenario file.
#[cfg(feature = "schema")]
pub fn schema() -> schemars::Schema {
    let mut schema = schemars::schema_for!(ScenarioFile);
    // schemars leaves out aliases, and a stream's `from` has one.
    let keys = schema.pointer_mut("/$defs/StreamKeys/properties").expect("a stream has keys");
    keys["at"] = keys["from"].clone();
    schema
}

/// A ruleset's path, relative to the scenario, or the ruleset itself.
type Rules = Spanned<PlainOr<String, RulesetFile>>;

/// Boxed, because most keys of a table are left out and a list of them has room to spare.
type Entry<T> = Table<Box<T>>;

type Tables<T> = Vec<Spanned<Entry<T>>>;

/// A system, a ruleset and the work that arrives.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(title = "Ampgate scenario"))]
#[serde(deny_unknown_fields)]
struct ScenarioFile {
    /// A ruleset's path, relative to this file, or the ruleset itself. Left out: no rules.
    rules: Option<Rules>,
    /// The date and time at which the run starts. Default: 2024-01-01T00:00:00, a Monday.
    #[cfg_attr(feature = "schema", schemars(with = "Option<Start>"))]
    start: Option<Spanned<toml::Value>>,
    /// When streams stop arriving. The run goes on until all has ended.
    duration: Option<Spanned<TimeSpan>>,
    /// Picks every random draw. Default: 1.
    seed: Option<u64>,
    /// The hardware.
    system: Option<Table<SystemKeys>>,
    /// How TOP N is carried out.
    top: Option<Table<TopSettings>>,
    /// Settings that several users share.
    profile: Option<OneOrMany<Entry<ProfileKeys>>>,
    /// Users who have a profile, an account or a spool limit.
    user: Option<OneOrMany<Entry<UserKeys>>>,
    /// Requests at set times.
    request: Option<OneOrMany<Entry<RequestKeys>>>,
    /// Requests that keep arriving.
    stream: Option<OneOrMany<Entry<StreamKeys>>>,
    /// What a DBA does while work runs.
    action: Option<OneOrMany<Entry<ActionKeys>>>,
}

impl ScenarioFile {
    fn parse(text: &str) -> Result<Self, ConfigError> {
        reader::check_size(text)?;
        ampgate::file::parse(text)
    }

    fn compile(self, reader: &Reader, overrides: &Overrides) -> Result<Scenario, Fault> {
        let system = self.system.unwrap_or_default().compile()?;
        let rules = match (&overrides.rules, self.rules) {
            (None, Some(rules)) => reader.ruleset(rules, &system)?,
            (given, _) => given.clone().unwrap_or_default(),
        };
        let mut scenario = Scenario::new(system, rules);
        scenario.seed = overrides.seed.or(self.seed).unwrap_or(scenario.seed);
        scenario.start = self.start.as_ref().map(start).transpose()?.unwrap_or(scenario.start);
        let duration =
            self.duration.map(|duration| quantity::interval("duration", &duration)).transpose()?;

        let users =
            Users::new(self.profile.unwrap_or_default().0, self.user.unwrap_or_default().0)?;
        let mut jobs =
            Jobs::new(&scenario.system, self.top.unwrap_or_default().compile()?, users, reader);
        let requests = request::compile(self.request.unwrap_or_default().0, &mut jobs)?;
        scenario.streams =
            stream::compile(self.stream.unwrap_or_default().0, duration, &requests, &mut jobs)?;
        scenario.requests = Arc::new(requests);
        if scenario.requests.is_empty() && scenario.streams.is_empty() {
            let help = "add a `[[request]]` or a `[[stream]]`; `ampgate init` writes an example";
            return Err(ConfigError::new("nothing arrives in this scenario")
                .with_help(help)
                .into());
        }

        let users = jobs.users;
        scenario.spool_limits = users.spool_limits();
        scenario.actions =
            action::compile(self.action.unwrap_or_default().0, &scenario, &users, reader)?;
        Ok(scenario)
    }
}

fn start(value: &Spanned<toml::Value>) -> Result<DateTime, ConfigError> {
    let local = match &value.value {
        toml::Value::Datetime(time) => Some(time.to_string()).filter(|_| time.offset.is_none()),
        toml::Value::String(text) => Some(text.trim().to_owned()),
        _ => None,
    };
    let start = local.and_then(|text| text.parse::<DateTime>().ok());
    start.filter(|start| (1900..=9000).contains(&start.year())).ok_or_else(|| {
        let help =
            "write it like 2024-01-01T08:00:00, in the ruleset's local time and with no zone";
        value.error("`start` must be a date and time in the years 1900 to 9000").with_help(help)
    })
}

/// Describes `start`.
#[cfg(feature = "schema")]
struct Start;

#[cfg(feature = "schema")]
impl schemars::JsonSchema for Start {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Start".into()
    }

    /// Some editors take a bare TOML date only under its format.
    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({ "anyOf": [
            { "type": "string" },
            { "type": "string", "format": "date-time-local" },
            { "type": "string", "format": "date" },
        ] })
    }
}

#[cfg(test)]
mod tests;

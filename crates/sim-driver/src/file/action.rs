//! `[[action]]`: what a DBA does while work runs.

use std::sync::Arc;

use ampgate::file::{Size, Spanned, Table, TimeSpan};
use ampgate::ruleset::Condition;
use ampgate::{ConfigError, Ruleset};
use foldhash::HashSet;
use serde::Deserialize;

use super::reader::{Fault, Reader};
use super::users::Users;
use super::{Rules, Tables, quantity};
use crate::arrivals::STREAM_BLOCK;
use crate::model::{Action, Command, Scenario, Stream};

/// The most actions, with a profile's spool limit counted once for each of its users.
const MAX_ACTIONS: usize = 1_000_000;
const MAX_ACTIVATIONS: usize = 1000;

/// A time and one command.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ActionKeys {
    /// When.
    at: Spanned<TimeSpan>,
    /// Starts the delayed request with this id, whatever the limits.
    release: Option<Spanned<u64>>,
    /// Aborts the request with this id.
    abort: Option<Spanned<u64>>,
    /// Moves a request to another workload.
    r#move: Option<Table<MoveKeys>>,
    /// Raises the user-defined event with this name.
    raise: Option<Spanned<String>>,
    /// Lowers the user-defined event with this name.
    lower: Option<Spanned<String>>,
    /// Replaces the ruleset: a path, relative to this file, or the ruleset itself.
    activate: Option<Rules>,
    /// Changes a spool limit.
    spool: Option<Spanned<Table<SpoolKeys>>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct MoveKeys {
    /// The request's id.
    request: Spanned<u64>,
    /// The workload's name.
    to: Spanned<String>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct SpoolKeys {
    /// The user whose limit changes.
    user: Option<Spanned<String>>,
    /// In place of `user`: the profile whose limit changes.
    profile: Option<Spanned<String>>,
    /// The new limit over the whole system.
    limit: Size,
}

/// What an action can name at its time.
struct KnownNames<'a> {
    scenario: &'a Scenario,
    users: &'a Users,
    ids: HashSet<u64>,
    rules: Arc<Ruleset>,
}

pub(super) fn compile(
    mut tables: Tables<ActionKeys>,
    scenario: &Scenario,
    users: &Users,
    reader: &Reader,
) -> Result<Vec<Action>, Fault> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    if let Some(extra) = tables.iter().filter(|table| table.activate.is_some()).nth(MAX_ACTIVATIONS)
    {
        return Err(extra
            .error(format!("`activate` passes the limit of {MAX_ACTIVATIONS} times"))
            .into());
    }
    tables.sort_by_key(|table| table.at.value);
    let ids = scenario.requests.iter().map(|request| request.id).collect();
    let mut known = KnownNames { scenario, users, ids, rules: Arc::clone(&scenario.rules) };
    let mut actions = Vec::new();
    for table in tables {
        let (span, keys) = (table.span(), table.value.0);
        let at = quantity::time("at", Some(&keys.at))?;
        let Some(commands) = known.commands(*keys, reader)? else {
            let message = "an action takes one of `release`, `abort`, `move`, `raise`, `lower`, `activate` and `spool`";
            return Err(ConfigError::new(message).at(span).into());
        };
        actions.extend(commands.into_iter().map(|command| Action { at, command }));
        if actions.len() > MAX_ACTIONS {
            return Err(ConfigError::new(format!("`action` passes the limit of {MAX_ACTIONS}"))
                .at(span)
                .into());
        }
    }
    Ok(actions)
}

impl KnownNames<'_> {
    /// `None` unless exactly one key is given.
    fn commands(
        &mut self,
        keys: ActionKeys,
        reader: &Reader,
    ) -> Result<Option<Vec<Command>>, Fault> {
        let mut given = Vec::new();
        if let Some(id) = keys.release {
            given.push(vec![Command::Release(self.request(&id)?)]);
        }
        if let Some(id) = keys.abort {
            given.push(vec![Command::Abort(self.request(&id)?)]);
        }
        if let Some(keys) = keys.r#move {
            let to = find(
                "workload",
                &keys.to,
                self.rules.workloads().iter().map(|workload| &*workload.name),
            )?;
            given.push(vec![Command::Move { request: self.request(&keys.request)?, to }]);
        }
        if let Some(name) = keys.raise {
            given.push(vec![Command::Raise(self.event(&name)?)]);
        }
        if let Some(name) = keys.lower {
            given.push(vec![Command::Lower(self.event(&name)?)]);
        }
        if let Some(rules) = keys.activate {
            self.rules = reader.ruleset(rules, &self.scenario.system)?;
            given.push(vec![Command::Activate(Arc::clone(&self.rules))]);
        }
        if let Some(spool) = keys.spool {
            let users = match (&spool.user, &spool.profile) {
                (Some(user), None) => vec![self.users.find(user)?],
                (None, Some(profile)) => self.users.members(profile)?,
                _ => return Err(spool.error("`spool` takes one of `user` and `profile`").into()),
            };
            given.push(
                users
                    .into_iter()
                    .map(|user| Command::Spool { user, limit: spool.limit.0 })
                    .collect(),
            );
        }
        Ok(given.pop().filter(|_| given.is_empty()))
    }

    /// Which of a stream's ids turn up is known only once it has run.
    fn request(&self, id: &Spanned<u64>) -> Result<u64, ConfigError> {
        let may_have =
            |stream: &Stream| stream.own_ids().unwrap_or(STREAM_BLOCK..u64::MAX).contains(id);
        if self.ids.contains(id) || self.scenario.streams.iter().any(may_have) {
            return Ok(id.value);
        }
        Err(id.error(format!("no request has the `id` {}", id.value)))
    }

    fn event(&self, name: &Spanned<String>) -> Result<String, ConfigError> {
        let raised = self.rules.events().iter().filter(|event| event.when == Condition::Raised);
        find("user-defined event", name, raised.map(|event| &*event.name))
    }
}

/// A name in the ruleset that is then in force, as that spells it.
fn find<'a>(
    what: &str,
    name: &Spanned<String>,
    known: impl Iterator<Item = &'a str>,
) -> Result<String, ConfigError> {
    let known: Vec<_> = known.collect();
    let found =
        known.iter().find(|known| ampgate_classify::fold(known) == ampgate_classify::fold(name));
    found
        .map(|&found| found.to_owned())
        .ok_or_else(|| ConfigError::unknown(what, name, known).at(name.span()))
}

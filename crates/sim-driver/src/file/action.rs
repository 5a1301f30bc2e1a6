//! The `[[action]]` tables: what an administrator does while work runs.

use std::sync::Arc;

use ampgate::file::{Size, Table, TimeSpan, Under};
use ampgate::ruleset::Condition;
use ampgate::{ConfigError, Ruleset};
use ampgate_classify::fold;
use foldhash::HashSet;
use serde::Deserialize;

use super::reader::{Reader, Rules};
use super::users::Users;
use super::value::Tables;
use crate::model::check::{Checked, invalid, reachable, require};
use crate::model::{Action, Command, STREAM_BLOCK, Scenario, Stream};

/// The most actions. A profile's spool limit is counted once for each of its users.
const MAX_ACTIONS: usize = 1_000_000;
const MAX_ACTIVATIONS: usize = 1000;

/// One command, and the time at which it is given.
#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub(super) struct ActionKeys {
    /// The time at which the command is given.
    at: TimeSpan,
    /// Starts the delayed request with this id, whatever the limits.
    release: Option<u64>,
    /// Aborts the request with this id.
    abort: Option<u64>,
    /// Moves a request to another workload.
    r#move: Option<Table<MoveKeys>>,
    /// Raises the user-defined event with this name.
    raise: Option<String>,
    /// Lowers the user-defined event with this name.
    lower: Option<String>,
    /// Replaces the ruleset. Give a path, relative to this file, or the ruleset itself.
    activate: Option<Rules>,
    /// Changes a spool limit.
    spool: Option<Table<SpoolKeys>>,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct MoveKeys {
    /// The request's id.
    request: u64,
    /// The workload's name.
    to: String,
}

#[derive(Debug, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct SpoolKeys {
    /// The user whose limit changes.
    user: Option<String>,
    /// The profile whose limit changes. Give this in place of `user`.
    profile: Option<String>,
    /// The new limit over the whole system.
    limit: Size,
}

/// Makes the actions in order of time, so that each is checked against the ruleset then in force.
struct Actions<'a> {
    scenario: &'a Scenario,
    users: &'a Users,
    ids: HashSet<u64>,
    rules: Arc<Ruleset>,
    activations: usize,
    made: Vec<Action>,
}

pub(super) fn compile(
    tables: Tables<ActionKeys>,
    scenario: &Scenario,
    users: &Users,
    reader: &mut Reader,
) -> Checked<Vec<Action>> {
    if tables.is_empty() {
        return Ok(Vec::new());
    }
    let mut by_time: Vec<_> = tables.0.into_iter().enumerate().collect();
    by_time.sort_by_key(|(_, keys)| keys.at);
    let ids = scenario.requests.schedule().map(|request| request.id).collect();
    let rules = Arc::clone(&scenario.rules);
    let mut actions = Actions { scenario, users, ids, rules, activations: 0, made: Vec::new() };
    for (index, keys) in by_time {
        actions.add(*keys.0, reader).under(index).under("action")?;
    }
    Ok(actions.made)
}

impl Actions<'_> {
    fn add(&mut self, keys: ActionKeys, reader: &mut Reader) -> Checked {
        let ActionKeys { at, release, abort, r#move, raise, lower, activate, spool } = keys;
        reachable("at", at.0)?;
        let mut given = Vec::new();
        if let Some(id) = release {
            given.push(vec![Command::Release(self.request(id).under("release")?)]);
        }
        if let Some(id) = abort {
            given.push(vec![Command::Abort(self.request(id).under("abort")?)]);
        }
        if let Some(keys) = r#move {
            let workloads = self.rules.workloads().iter().map(|workload| &*workload.name);
            let to = find("workload", &keys.to, workloads).under("to").under("move")?;
            let request = self.request(keys.request).under("request").under("move")?;
            given.push(vec![Command::Move { request, to }]);
        }
        if let Some(name) = raise {
            given.push(vec![Command::Raise(self.event(&name).under("raise")?)]);
        }
        if let Some(name) = lower {
            given.push(vec![Command::Lower(self.event(&name).under("lower")?)]);
        }
        if let Some(rules) = activate {
            self.activations += 1;
            let too_many = format_args!("passes the limit of {MAX_ACTIVATIONS} times");
            require(self.activations <= MAX_ACTIVATIONS, "activate", too_many)?;
            self.rules = reader.ruleset(rules, &self.scenario.system).under("activate")?;
            given.push(vec![Command::Activate(Arc::clone(&self.rules))]);
        }
        if let Some(Table(SpoolKeys { user, profile, limit: Size(limit) })) = spool {
            let users = match (user, profile) {
                (Some(user), None) => vec![self.users.find(&user).under("user").under("spool")?],
                (None, Some(name)) => self.users.members(&name).under("profile").under("spool")?,
                _ => return Err(invalid("spool", "takes one of `user` and `profile`")),
            };
            given.push(users.into_iter().map(|user| Command::Spool { user, limit }).collect());
        }
        let Ok([commands]) = <[_; 1]>::try_from(given) else {
            let keys = "`release`, `abort`, `move`, `raise`, `lower`, `activate` and `spool`";
            return Err(ConfigError::new(format!("an action takes one of {keys}")));
        };
        self.made.extend(commands.into_iter().map(|command| Action { at: at.0, command }));
        let too_many = format_args!("passes the limit of {MAX_ACTIONS}");
        require(self.made.len() <= MAX_ACTIONS, "action", too_many)
    }

    /// Checks that some request can have this id. A stream's ids are known only as a range.
    fn request(&self, id: u64) -> Checked<u64> {
        let may_have =
            |stream: &Stream| stream.own_ids().unwrap_or(STREAM_BLOCK..u64::MAX).contains(&id);
        if self.ids.contains(&id) || self.scenario.streams.iter().any(may_have) {
            return Ok(id);
        }
        Err(ConfigError::new(format!("no request has the `id` {id}")))
    }

    fn event(&self, name: &str) -> Checked<String> {
        let raised = self.rules.events().iter().filter(|event| event.when == Condition::Raised);
        find("user-defined event", name, raised.map(|event| &*event.name))
    }
}

/// Finds a name among those of a ruleset, and returns it as the ruleset spells it.
fn find<'a>(
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Checked<String> {
    let found = known.clone().find(|known| fold(known) == fold(name));
    found.map(str::to_owned).ok_or_else(|| ConfigError::unknown(what, name, known))
}

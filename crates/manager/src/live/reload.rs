//! Reloading the ruleset's file, which may have been read while it was still being written.

use ampgate_classify::fold;
use foldhash::HashMap;
use toml::{Table, Value};

use super::Manager;
use super::builder::for_service;
use super::state::State;
use crate::{ConfigError, Ruleset};

/// The last line of a file that is known to be whole.
const END_MARK: &str = "# end of ruleset";

impl Manager {
    /// [Activates](Self::activate) the text of a ruleset file, unless it may have been cut short.
    ///
    /// A text whose last line is `# end of ruleset` is whole, and may change anything. Any other
    /// may add rules and change values, but may not drop a rule or a key that is in force. Once a
    /// text with that line has been reloaded, every later one needs it, so that no cut is missed.
    ///
    /// # Errors
    /// Fails and changes nothing if the text is no valid ruleset, if it may have been cut short, or
    /// if it has a shared limit and the manager has no store.
    pub fn reload(&self, text: &str) -> Result<(), ConfigError> {
        let new = for_service(Ruleset::from_toml(text)?.into());
        let is_marked = text.trim_end().lines().next_back().is_some_and(|it| it.trim() == END_MARK);
        self.update(State::activate, |old| {
            let doubt = match is_marked {
                true => None,
                false if self.shared.lock().wants_end_mark => {
                    Some("the last line that an earlier one had".into())
                }
                false => first_missing(old, &new, text)?.map(|it| it + ", which is in force"),
            };
            let Some(doubt) = doubt else { return Ok(new.clone()) };
            Err(ConfigError::new(format!(
                "the ruleset may be cut short, because it lacks {doubt}; if it is whole, end it \
                 with the line `{END_MARK}`"
            )))
        })?;
        self.shared.lock().wants_end_mark |= is_marked;
        Ok(())
    }
}

/// Names the first rule or key of `old` that `text`, from which `new` was compiled, leaves out.
fn first_missing(old: &Ruleset, new: &Ruleset, text: &str) -> Result<Option<String>, ConfigError> {
    let value = |rules: &Ruleset| {
        Value::try_from(rules.spec()).map_err(|error| ConfigError::new(error.to_string()))
    };
    let written = Value::Table(crate::file::parse(text)?);
    let steps = missing(&value(old)?, Some(&value(new)?), Some(&written));
    Ok(steps.map(|steps| match &steps[..] {
        [Step::Key(kind), Step::Name(name)] => format!("{kind} `{name}`"),
        [Step::Key(kind), Step::Name(name), keys @ ..] => {
            format!("`{}` of {kind} `{name}`", dotted(keys))
        }
        keys => format!("`{}`", dotted(keys)),
    }))
}

enum Step {
    Key(String),
    Name(String),
}

fn dotted(steps: &[Step]) -> String {
    Vec::from_iter(steps.iter().map(|(Step::Key(it) | Step::Name(it))| &**it)).join(".")
}

/// Returns the way to a part of `old` that is not `written`. A part that has the same value in
/// `new` has not been lost, because it is a default.
fn missing(old: &Value, new: Option<&Value>, written: Option<&Value>) -> Option<Vec<Step>> {
    if new == Some(old) || written.is_some_and(|it| tables(it).is_empty()) {
        return None;
    }
    let [new_tables, written_tables] = [new, written].map(|it| by_identity(it.map(tables)));
    let found = identified(tables(old)).find_map(|(identity, old)| {
        let (new, written) = (new_tables.get(&identity), written_tables.get(&identity));
        let name = name(old).map(|name| Step::Name(name.into()));
        if name.is_some() && written.is_none() {
            return Some(Vec::from_iter(name));
        }
        let (key, rest) = old.iter().find_map(|(key, old)| {
            let [new, written] = [new, written].map(|table| table.and_then(|it| it.get(key)));
            Some((key, missing(old, new, written)?))
        })?;
        Some(name.into_iter().chain([Step::Key(key.clone())]).chain(rest).collect())
    });
    found.or_else(|| (written.is_none() && !old.is_table()).then(Vec::new))
}

/// A file may give one table where it could give a list of them.
fn tables(value: &Value) -> Vec<&Table> {
    let items = value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    items.iter().filter_map(Value::as_table).collect()
}

fn name(table: &Table) -> Option<&str> {
    table.get("name")?.as_str().map(str::trim)
}

/// A rule is known by its name, and any other table by its place in its list.
#[derive(PartialEq, Eq, Hash)]
enum Identity {
    Name(String),
    Index(usize),
}

fn identified(tables: Vec<&Table>) -> impl Iterator<Item = (Identity, &Table)> {
    tables.into_iter().enumerate().map(|(index, table)| match name(table) {
        Some(name) => (Identity::Name(fold(name).into()), table),
        None => (Identity::Index(index), table),
    })
}

fn by_identity(tables: Option<Vec<&Table>>) -> HashMap<Identity, &Table> {
    identified(tables.unwrap_or_default()).collect()
}

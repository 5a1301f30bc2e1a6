//! Changes limits in a ruleset's text, and leaves the rest as its author wrote it.
//!
//! Every ruleset that a sweep or a search tries is compiled from such a text, so what is written out is what ran.

use ampgate::ruleset::DEFAULT_WORKLOAD;
use ampgate::ruleset::RulesetSpec;
use ampgate::{ConfigError, Ruleset};
use ampgate_classify::fold;
use serde::Deserialize;
use toml_edit::{ArrayOfTables, DocumentMut, InlineTable, Item, Table, TableLike};

use super::{Setting, Value};

/// The kinds of rule that have a `limit`.
const LIMITED: [&str; 4] = ["workload", "throttle", "utility_limit", "session_limit"];
/// The key of a limit in the states that have none of their own.
const DEFAULT_STATE: &str = "default";
const BOM: &str = "\u{feff}";

/// The text of a ruleset, or of a scenario that has one under `rules`.
#[derive(Debug, Clone)]
pub struct RulesText {
    whole: DocumentMut,
    in_scenario: bool,
    /// `toml_edit` keeps none of these.
    bom: bool,
    crlf: bool,
    last_line_is_open: bool,
}

impl RulesText {
    /// From a ruleset file. An empty text is the ruleset with no rules.
    pub fn of_ruleset(text: &str) -> Result<Self, ConfigError> {
        let whole = text.parse().map_err(|error: toml_edit::TomlError| ConfigError {
            span: error.span(),
            ..ConfigError::new(error.message())
        })?;
        Ok(Self {
            whole,
            in_scenario: false,
            bom: text.starts_with(BOM),
            crlf: text.contains("\r\n"),
            last_line_is_open: !text.is_empty() && !text.ends_with('\n'),
        })
    }

    /// From a scenario file with its rules inline.
    pub fn of_scenario(text: &str) -> Result<Self, ConfigError> {
        Ok(Self { in_scenario: true, ..Self::of_ruleset(text)? })
    }

    /// Whether the text is a whole scenario.
    pub fn is_scenario(&self) -> bool {
        self.in_scenario
    }

    /// The whole text with `settings` changed. Those that are no part of a ruleset are passed over.
    pub fn with(&self, settings: &[(&Setting, Value)]) -> Result<String, ConfigError> {
        let mut text = self.edit(self.whole.clone(), settings)?.to_string();
        if self.last_line_is_open && text.ends_with('\n') {
            text.pop();
        }
        let text = if self.crlf { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text };
        Ok(if self.bom { BOM.to_owned() + &text } else { text })
    }

    /// The ruleset with `settings` changed.
    pub(crate) fn compile(&self, settings: &[(&Setting, Value)]) -> Result<Ruleset, ConfigError> {
        #[derive(Deserialize)]
        struct InScenario {
            rules: RulesetSpec,
        }
        let text = self.edit(self.rules_only(), settings)?.to_string();
        let compiled = match self.in_scenario {
            true => ampgate::file::parse::<InScenario>(&text)
                .and_then(|scenario| Ruleset::compile(scenario.rules)),
            false => Ruleset::from_toml(&text),
        };
        // The place is in a text that the user never sees.
        compiled.map_err(|error| ConfigError { span: None, ..error })
    }

    /// What a limit or the reserve is now. `None` for another setting.
    pub(crate) fn present(&self, setting: &Setting) -> Result<Option<Value>, ConfigError> {
        let mut document = self.rules_only();
        let rules = self.rules(&mut document)?;
        Ok(match setting {
            Setting::Limit { rule, state } => Some(limit_in(named(rules, rule)?, state.as_deref())),
            Setting::Reserve => Some(reserve_in(rules)),
            Setting::Nodes | Setting::Scale => None,
        })
    }

    /// Every limit above zero that a workload or a throttle has, in each state that it names.
    pub fn limits(&self) -> Vec<Setting> {
        let mut document = self.rules_only();
        let Ok(rules) = self.rules(&mut document) else { return Vec::new() };
        let names = names_in(rules);
        let mut limits = Vec::new();
        for kind in ["workload", "throttle"] {
            for rule in rules_of(rules, &[kind]) {
                let (name, Some(limit)) = (name_of(rule), rule.get("limit")) else { continue };
                let name = unambiguous(&names, kind, name);
                let by_state = limit
                    .as_table_like()
                    .map_or(vec![(DEFAULT_STATE, limit)], |table| table.iter().collect());
                for (state, _) in by_state
                    .into_iter()
                    .filter(|(_, limit)| matches!(count(limit), Some(Value::Count(1..))))
                {
                    let state = (!same(state, DEFAULT_STATE)).then(|| state.to_owned());
                    limits.push(Setting::Limit { rule: name.clone(), state });
                }
            }
        }
        limits
    }

    /// The limit of each workload that has none, the default one included. Tactical work is never worth throttling.
    pub(crate) fn missing_limits(&self) -> Vec<Setting> {
        let mut document = self.rules_only();
        let Ok(rules) = self.rules(&mut document) else { return Vec::new() };
        // This defines the default workload, where the text leaves room for it.
        _ = named(rules, DEFAULT_WORKLOAD);
        let is_open = |rule: &dyn TableLike| {
            let priority = rule.get("priority").and_then(Item::as_str);
            limit_in(rule, None) == Value::Unlimited
                && !priority.is_some_and(|level| same(level, "tactical"))
        };
        let names = names_in(rules);
        let open = rules_of(rules, &["workload"]).into_iter().filter(|rule| is_open(&**rule));
        open.map(|rule| Setting::Limit {
            rule: unambiguous(&names, "workload", name_of(rule)),
            state: None,
        })
        .collect()
    }

    /// A scenario's requests can be most of its text, and need not be copied for each candidate.
    fn rules_only(&self) -> DocumentMut {
        let mut document = DocumentMut::new();
        let kept = self.whole.iter().filter(|(key, _)| !self.in_scenario || *key == "rules");
        document.extend(kept.map(|(key, item)| (key, item.clone())));
        document
    }

    fn rules<'a>(&self, document: &'a mut DocumentMut) -> Result<&'a mut Item, ConfigError> {
        if self.in_scenario {
            child(document.as_item_mut(), "rules")
        } else {
            Ok(document.as_item_mut())
        }
    }

    fn edit(
        &self,
        mut document: DocumentMut,
        settings: &[(&Setting, Value)],
    ) -> Result<DocumentMut, ConfigError> {
        let rules = self.rules(&mut document)?;
        // A state's limit follows the default unless it has its own, so defaults are settled first.
        let mut settings = settings.to_vec();
        settings
            .sort_by_key(|(setting, _)| matches!(setting, Setting::Limit { state: Some(_), .. }));
        for (setting, value) in settings {
            match setting {
                Setting::Limit { rule, state } => set_limit(rules, rule, state.as_deref(), value)?,
                Setting::Reserve if reserve_in(rules) != value => {
                    put(table_like(child(rules, "settings")?)?, "reserved_awts", toml_value(value));
                }
                Setting::Reserve | Setting::Nodes | Setting::Scale => {}
            }
        }
        Ok(document)
    }
}

fn set_limit(
    rules: &mut Item,
    name: &str,
    state: Option<&str>,
    value: Value,
) -> Result<(), ConfigError> {
    if value == Value::Unlimited && same(name, DEFAULT_WORKLOAD) && !defines(rules, name) {
        return Ok(());
    }
    let rule = named(rules, name)?;
    if limit_in(rule, state) == value {
        return Ok(());
    }
    let default = limit_in(rule, None);
    match (rule.get_mut("limit").and_then(Item::as_table_like_mut), state) {
        (Some(by_state), _) => put(by_state, state.unwrap_or(DEFAULT_STATE), toml_value(value)),
        (None, None) => put(rule, "limit", toml_value(value)),
        (None, Some(state)) => {
            let by_state = [(DEFAULT_STATE, toml_value(default)), (state, toml_value(value))];
            put(rule, "limit", InlineTable::from_iter(by_state).into());
        }
    }
    Ok(())
}

fn limit_in(rule: &dyn TableLike, state: Option<&str>) -> Value {
    let limit = rule.get("limit").and_then(|limit| match limit.as_table_like() {
        Some(by_state) => {
            let of = |state: &str| {
                by_state.iter().find(|(key, _)| same(key, state)).map(|(_, limit)| limit)
            };
            state.and_then(of).or_else(|| of(DEFAULT_STATE))
        }
        None => Some(limit),
    });
    limit.and_then(count).unwrap_or(Value::Unlimited)
}

fn reserve_in(rules: &Item) -> Value {
    rules
        .get("settings")
        .and_then(|settings| count(settings.get("reserved_awts")?))
        .unwrap_or(Value::Count(0))
}

fn count(item: &Item) -> Option<Value> {
    let quoted = || item.as_str()?.trim().parse().ok();
    item.as_integer().or_else(quoted)?.try_into().ok().map(Value::Count)
}

fn toml_value(value: Value) -> toml_edit::Value {
    match value {
        Value::Unlimited => "unlimited".into(),
        Value::Count(count) => i64::from(count).into(),
        Value::Factor(factor) => factor.into(),
    }
}

/// The rule of that name, which may follow its kind: `throttle:Loads`. The default workload is added if the text leaves it implicit.
fn named<'a>(rules: &'a mut Item, name: &str) -> Result<&'a mut dyn TableLike, ConfigError> {
    if same(name, DEFAULT_WORKLOAD) && !defines(rules, name) {
        add_default_workload(rules)?;
    }
    let with_kind = name.split_once(':').filter(|(kind, _)| LIMITED.contains(kind));
    let rules = rules_of(rules, &with_kind.map_or(LIMITED.to_vec(), |(kind, _)| vec![kind]));
    let name = with_kind.map_or(name, |(_, name)| name);
    let mut names: Vec<_> = rules.iter().map(|rule| name_of(&**rule).to_owned()).collect();
    let mut found = rules.into_iter().filter(|rule| same(name_of(&**rule), name));
    match (found.next(), found.next()) {
        (Some(rule), None) => Ok(rule),
        (Some(_), Some(_)) => Err(ConfigError::new(format!("two rules are named `{name}`"))
            .with_help(format!("put its kind first, as in workload:{name} or throttle:{name}"))),
        (None, _) => {
            names.retain(|name| !same(name, DEFAULT_WORKLOAD));
            names.push(DEFAULT_WORKLOAD.into());
            Err(ConfigError::unknown("workload or throttle", name, names))
        }
    }
}

fn names_in(rules: &mut Item) -> Vec<String> {
    rules_of(rules, &LIMITED).iter().map(|rule| name_of(&**rule).to_owned()).collect()
}

/// A rule's name, after its kind if it occurs twice in `names`.
fn unambiguous(names: &[String], kind: &str, name: &str) -> String {
    let is_shared = names.iter().filter(|other| same(other, name)).count() > 1;
    if is_shared { format!("{kind}:{name}") } else { name.to_owned() }
}

fn defines(rules: &mut Item, name: &str) -> bool {
    rules_of(rules, &LIMITED).iter().any(|rule| same(name_of(&**rule), name))
}

fn add_default_workload(rules: &mut Item) -> Result<(), ConfigError> {
    let workload = InlineTable::from_iter([("name", DEFAULT_WORKLOAD)]);
    let none = if rules.is_inline_table() {
        toml_edit::value(toml_edit::Array::new())
    } else {
        ArrayOfTables::new().into()
    };
    match table_like(rules)?.entry("workload").or_insert(none) {
        Item::ArrayOfTables(tables) => tables.push(workload.into_table()),
        Item::Value(toml_edit::Value::Array(list)) => list.push(workload),
        _ => {
            return Err(ConfigError::new(format!(
                "write `[workload]` as `[[workload]]`, so that {DEFAULT_WORKLOAD} can join it"
            )));
        }
    }
    Ok(())
}

/// The rules of some kinds, whether written as `[[kind]]` or as `kind = [{ ... }]`.
fn rules_of<'a>(rules: &'a mut Item, kinds: &[&str]) -> Vec<&'a mut dyn TableLike> {
    let mut found: Vec<&mut dyn TableLike> = Vec::new();
    let lists = rules.as_table_like_mut().into_iter().flat_map(|rules| rules.iter_mut());
    for (_, list) in lists.filter(|(kind, _)| kinds.contains(&kind.get())) {
        match list {
            Item::ArrayOfTables(tables) => found.extend(tables.iter_mut().map(|table| table as _)),
            Item::Value(toml_edit::Value::Array(list)) => {
                found.extend(
                    list.iter_mut().filter_map(|value| Some(value.as_inline_table_mut()? as _)),
                );
            }
            single => found.extend(single.as_table_like_mut()),
        }
    }
    found
}

/// The table under `key`, which is added in its parent's style if it is missing.
fn child<'a>(parent: &'a mut Item, key: &str) -> Result<&'a mut Item, ConfigError> {
    let empty = if parent.is_inline_table() {
        toml_edit::value(InlineTable::new())
    } else {
        Table::new().into()
    };
    Ok(table_like(parent)?.entry(key).or_insert(empty))
}

fn table_like(item: &mut Item) -> Result<&mut dyn TableLike, ConfigError> {
    item.as_table_like_mut()
        .ok_or_else(|| ConfigError::new("the ruleset has a value where it needs a table"))
}

/// Sets a key, in any letter case, and keeps the spaces and the comment around its old value.
fn put(table: &mut dyn TableLike, key: &str, mut value: toml_edit::Value) {
    if let Some(old) =
        table.iter_mut().find(|(old, _)| same(old, key)).and_then(|(_, old)| old.as_value_mut())
    {
        *value.decor_mut() = old.decor().clone();
        *old = value;
        return;
    }
    // The space before an inline table's closing brace belongs to its last value.
    if let Some(last) = table.iter_mut().last().and_then(|(_, last)| last.as_value_mut())
        && last.decor().suffix().and_then(|suffix| suffix.as_str()) == Some(" ")
    {
        last.decor_mut().set_suffix("");
    }
    table.insert(key, Item::Value(value));
}

fn name_of(rule: &dyn TableLike) -> &str {
    rule.get("name").and_then(Item::as_str).unwrap_or_default()
}

fn same(a: &str, b: &str) -> bool {
    fold(a) == fold(b)
}

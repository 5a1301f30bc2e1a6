//! Finds every difference between two rulesets.
//!
//! It compares the keys and values of their files, so a new key or kind of rule is found without
//! any code here. Add a key to the tables below if it has a default that its file leaves out.

use std::fmt;

use ampgate_classify::fold;
use foldhash::HashMap;
use serde::{Serialize, Serializer};
use toml_edit::{InlineTable, Value};

use crate::ruleset::{
    DEFAULT_WORKLOAD, OTHER_STATES, RuleKind, RulesetSpec, Settings, WorkloadSpec,
};
use crate::tidy::{inline, unwrapped};

/// A key of one kind of rule or of any, and its value as TOML wherever a file leaves it out.
type Implied = (&'static str, &'static str, &'static str);

/// The keys whose value may be a table by state or by environment.
const VARYING: &[Implied] = &[
    ("settings", "reserved_awts", "0"),
    ("settings", "max_expedited_awts", "50"),
    ("settings", "cpu_limit", r#""unlimited""#),
    ("settings", "io_limit", r#""unlimited""#),
    ("workload", "flex", "false"),
    ("workload", "hard_limit", r#""unlimited""#),
    ("workload", "min_response", r#""0s""#),
    ("partition", "share", "0"),
    ("partition", "fixed", "false"),
    ("meter", "rate", r#""unlimited""#),
    ("", "limit", r#""unlimited""#),
    ("", "over_limit", r#""delay""#),
];
/// The other keys that have a default.
const CONSTANT: &[Implied] = &[
    ("settings", "timeshare_decay", "false"),
    ("settings", "high_mloadx_limit", "false"),
    ("workload", "priority", r#""medium""#),
    ("workload", "expedite", "false"),
    ("filter", "action", r#""reject""#),
    ("exception", "action", r#""log""#),
    ("", "counts", r#""requests""#),
    ("", "manual_release", "true"),
    ("", "shared", "false"),
    ("", "min_duration", r#""0s""#),
    ("", "qualify", r#""0s""#),
];

fn implied(among: &[Implied], kind: Option<RuleKind>, key: &str) -> Option<Value> {
    let kinds = [kind.map_or("settings", RuleKind::key), ""];
    let (.., value) = among.iter().find(|it| kinds.contains(&it.0) && it.1 == key)?;
    Some(value.parse().expect("the tables of defaults are TOML"))
}

/// One difference between two rulesets.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct RuleChange {
    /// The rule's kind. A setting has none.
    #[serde(serialize_with = "kind_as_key")]
    pub kind: Option<RuleKind>,
    /// The rule's name, or `settings`.
    pub rule: String,
    /// The part of the rule that differs.
    pub key: Part,
    /// That part in the first ruleset, if it is there.
    pub before: Option<Written>,
    /// That part in the second ruleset, if it is there.
    pub after: Option<Written>,
    /// For a whole rule, its place among those of its kind, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<usize>,
}

/// The part of a rule that differs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Part {
    /// The whole rule, which is added or removed.
    Rule,
    /// Its place among the rules of its kind, counted from 1.
    Order,
    /// The value of one key.
    #[serde(untagged)]
    Key(String),
}

/// A value of a ruleset file. It displays as TOML, and serializes as the data that it is.
#[derive(Debug, Clone)]
pub struct Written(Value);

/// A difference within a value, such as that of one state's limit.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Detail {
    /// The keys that lead from the value to the difference.
    pub path: Vec<String>,
    /// What holds there in the first ruleset.
    pub before: Option<Written>,
    /// What holds there in the second.
    pub after: Option<Written>,
}

/// Returns the differences: those of the settings, and then those of each kind of rule.
///
/// Rules are paired by kind and name, so a renamed rule is removed and added. As few rules as
/// possible count as moved.
///
/// # Panics
/// Panics if a spec has a whole number that is too large for TOML. No valid spec does.
pub fn diff(before: &RulesetSpec, after: &RulesetSpec) -> Vec<RuleChange> {
    let settings = [before, after].map(|spec| table(&in_force(&spec.settings)));
    let mut changes = Vec::new();
    keys(None, "settings", settings.each_ref(), &mut changes);
    let files = [before, after].map(|spec| {
        let mut spec = spec.clone();
        if spec.workloads.iter().all(|workload| fold(&workload.name) != fold(DEFAULT_WORKLOAD)) {
            spec.workloads.push(WorkloadSpec::new(DEFAULT_WORKLOAD));
        }
        table(&spec)
    });
    for &kind in RuleKind::ALL {
        let lists = files.each_ref().map(|file| {
            let rules = file.get(kind.key()).and_then(Value::as_array).into_iter().flatten();
            rules.filter_map(Value::as_inline_table).collect()
        });
        rules(kind, lists, &mut changes);
    }
    changes
}

/// Writes out the settings that the dialect supplies.
fn in_force(settings: &Settings) -> Settings {
    Settings {
        dialect: Some(settings.dialect()),
        queue_order: Some(settings.queue_order()),
        flow: settings.flow().into(),
        max_queued: Some(settings.max_queued()),
        bypass_users: Some(settings.bypass_users()),
        ..settings.clone()
    }
}

fn table(spec: &impl Serialize) -> InlineTable {
    let file = toml_edit::ser::to_document(spec).expect("TOML can hold a valid ruleset");
    file.into_table().into_inline_table()
}

fn name(rule: &InlineTable) -> &str {
    rule.get("name").and_then(Value::as_str).unwrap_or_default().trim()
}

/// Adds the differences between two lists of rules of one kind.
fn rules(kind: RuleKind, [old, new]: [Vec<&InlineTable>; 2], changes: &mut Vec<RuleChange>) {
    let change = |rule, key, [before, after]: [Option<Value>; 2], position| {
        let [before, after] = [before, after].map(|value| value.map(Written));
        RuleChange { kind: Some(kind), rule: name(rule).into(), key, before, after, position }
    };
    let mut unpaired: HashMap<_, _> = old.iter().map(|rule| fold(name(rule))).zip(0..).collect();
    let pairs: Vec<Option<usize>> = new.iter().map(|it| unpaired.remove(&fold(name(it)))).collect();
    let in_order = longest_rising(pairs.iter().flatten().copied());
    for (index, (&rule, pair)) in new.iter().zip(pairs).enumerate() {
        let Some(was) = pair else {
            changes.push(change(
                rule,
                Part::Rule,
                [None, Some(rule.clone().into())],
                Some(index + 1),
            ));
            continue;
        };
        if in_order.binary_search(&was).is_err() {
            let places = [was, index].map(|index| Some((index as i64 + 1).into()));
            changes.push(change(rule, Part::Order, places, None));
        }
        keys(Some(kind), name(rule), [old[was], rule], changes);
    }
    let removed = old.iter().zip(1..).filter(|(rule, _)| unpaired.contains_key(&fold(name(rule))));
    for (&rule, position) in removed {
        changes.push(change(rule, Part::Rule, [Some(rule.clone().into()), None], Some(position)));
    }
}

/// Returns as many of the numbers as can be had in rising order.
fn longest_rising(numbers: impl Iterator<Item = usize>) -> Vec<usize> {
    // For each length, the least number with which a rising run of that length ends.
    let mut ends: Vec<usize> = Vec::new();
    let mut previous = HashMap::default();
    for number in numbers {
        let length = ends.partition_point(|&end| end < number);
        previous.insert(number, ends[..length].last().copied());
        ends.splice(length..ends.len().min(length + 1), [number]);
    }
    let mut run: Vec<_> = std::iter::successors(ends.pop(), |number| previous[number]).collect();
    run.reverse();
    run
}

/// Adds the differences between the keys of one rule, or of the settings.
fn keys(kind: Option<RuleKind>, rule: &str, tables: [&InlineTable; 2], all: &mut Vec<RuleChange>) {
    for key in keys_of(tables, str::to_owned) {
        let default = implied(VARYING, kind, key).or_else(|| implied(CONSTANT, kind, key));
        let [before, after] =
            tables.map(|table| table.get(key).or(default.as_ref()).cloned().map(Written));
        let key = Part::Key(key.into());
        let change = RuleChange { kind, rule: rule.into(), key, before, after, position: None };
        if !change.details().is_empty() {
            all.push(change);
        }
    }
}

/// Returns the keys of both tables, with any default first. Two keys with the same `id` are one.
fn keys_of(tables: [&InlineTable; 2], id: impl Fn(&str) -> String) -> Vec<&str> {
    let mut seen = foldhash::HashSet::default();
    let default = tables.iter().any(|it| it.contains_key(OTHER_STATES)).then_some(OTHER_STATES);
    let keys = default.into_iter().chain(tables.into_iter().flatten().map(|(key, _)| key));
    keys.filter(|key| seen.insert(id(key))).collect()
}

impl RuleChange {
    /// Narrows the change down to the innermost values that differ.
    pub fn details(&self) -> Vec<Detail> {
        let mut details = Vec::new();
        let values = [&self.before, &self.after].map(|value| value.as_ref().map(|it| &it.0));
        self.narrow(&[], values, &mut details);
        details
    }

    /// Returns a change for each key that an added rule sets. Any other change has none.
    pub fn added_keys(&self) -> Vec<Self> {
        let mut changes = Vec::new();
        if let (Part::Rule, Some(Written(Value::InlineTable(rule)))) = (&self.key, &self.after) {
            let mut bare = rule.clone();
            bare.retain(|key, _| key == "name");
            keys(self.kind, &self.rule, [&bare, rule], &mut changes);
        }
        changes
    }

    fn narrow(&self, path: &[String], values: [Option<&Value>; 2], details: &mut Vec<Detail>) {
        let key = if let Part::Key(key) = &self.key { key } else { "" };
        let default = match (path, values) {
            ([], _) => implied(VARYING, self.kind, key),
            ([_], [Some(_), Some(_)]) if key == "limit_for" => implied(VARYING, self.kind, "limit"),
            _ => None,
        };
        let mut values = values.map(|value| value.map(unwrapped).cloned());
        let has_table = values.iter().flatten().any(Value::is_inline_table);
        if has_table && (path.is_empty() || default.is_some()) {
            values = values.map(|value| Some(as_table(value, default.as_ref())));
        }
        if let [Some(Value::InlineTable(old)), Some(Value::InlineTable(new))] = &values {
            // The names of rules match in any letter case, but those of tenants may not.
            let names_rules = default.is_some() || key == "priority";
            let id = |key: &str| if names_rules { fold(key).to_string() } else { key.into() };
            let by_id = [old, new].map(|it| HashMap::from_iter(it.iter().map(|(k, v)| (id(k), v))));
            for key in keys_of([old, new], id) {
                let inner = by_id.each_ref().map(|table| {
                    table.get(&id(key)).or(default.as_ref().and(table.get(OTHER_STATES))).copied()
                });
                self.narrow(&[path, &[key.into()]].concat(), inner, details);
            }
        } else {
            let [before, after] = values.map(|value| value.map(Written));
            details.extend((before != after).then(|| Detail { path: path.into(), before, after }));
        }
    }
}

/// Prepares a value to be compared with a table, key by key. A value that varies has a `default`,
/// and becomes a table that spells its default out.
fn as_table(value: Option<Value>, default: Option<&Value>) -> Value {
    match (value, default) {
        (None, _) => InlineTable::new().into(),
        (Some(value), None) => value,
        (Some(Value::InlineTable(mut table)), Some(default)) => {
            table.get_or_insert(OTHER_STATES, default.clone());
            table.into()
        }
        (Some(plain), Some(_)) => InlineTable::from_iter([(OTHER_STATES, plain)]).into(),
    }
}

impl fmt::Display for Written {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&inline(&self.0))
    }
}

impl PartialEq for Written {
    fn eq(&self, other: &Self) -> bool {
        inline(&self.0) == inline(&other.0)
    }
}

impl Serialize for Written {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        let inner = |value: &Value| Self(value.clone());
        match unwrapped(&self.0) {
            Value::String(text) => out.serialize_str(text.value()),
            Value::Integer(number) => out.serialize_i64(*number.value()),
            Value::Float(number) => out.serialize_f64(*number.value()),
            Value::Boolean(flag) => out.serialize_bool(*flag.value()),
            Value::Datetime(time) => out.collect_str(time.value()),
            Value::Array(list) => out.collect_seq(list.iter().map(inner)),
            Value::InlineTable(table) => out.collect_map(table.iter().map(|(k, v)| (k, inner(v)))),
        }
    }
}

fn kind_as_key<S: Serializer>(kind: &Option<RuleKind>, out: S) -> Result<S::Ok, S::Error> {
    out.serialize_str(kind.map_or("settings", RuleKind::key))
}

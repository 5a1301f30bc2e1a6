//! Reads and writes a ruleset as TOML.

use serde::Serialize;
use toml::Spanned;
use toml::de::DeValue;

use super::settings::Settings;
use super::spec::RulesetSpec;
use crate::file::{self, ConfigError};

/// The longest text that is read as a ruleset, in bytes.
pub const MAX_BYTES: usize = 4 << 20;
/// The most TOML tables in the text of a ruleset.
pub const MAX_TABLES: usize = 100_000;
const VALUES_PER_LINE: usize = 6;

impl RulesetSpec {
    /// Reads a ruleset file without compiling it.
    ///
    /// # Errors
    /// Fails if the text is too large, is not TOML, or has a key or a value of the wrong form.
    pub fn from_toml(text: &str) -> Result<Self, ConfigError> {
        if text.len() > MAX_BYTES {
            let limit = MAX_BYTES >> 20;
            return Err(ConfigError::new(format!("the ruleset is over the limit of {limit} MiB")));
        }
        if let Some(extra) = file::table_past(MAX_TABLES, text) {
            let message = format!("the ruleset is over the limit of {MAX_TABLES} tables");
            return Err(ConfigError::new(message).at(extra));
        }
        file::parse(text)
    }

    /// Writes a ruleset file that has a table for each rule, and leaves out what is the default.
    pub fn to_toml(&self) -> String {
        // toml would give each `match` a header of its own. So write one inline table, and lay out
        // its two outer levels.
        let text = inline(self);
        let whole = DeValue::parse(&text).expect("toml reads what it writes");
        let defaults = inline(&Settings::default());
        let defaults_value = DeValue::parse(&defaults).expect("toml reads what it writes");
        let default_lines = lines(&defaults_value, &defaults);
        let mut sections = Vec::new();
        for (key, value) in entries(&whole) {
            if key == "settings" {
                let mut changed = lines(value, &text);
                changed.retain(|line| !default_lines.contains(line));
                sections.push(format!("[settings]\n{}", changed.concat()));
                continue;
            }
            for rule in value.get_ref().as_array().map_or(std::slice::from_ref(value), |list| list)
            {
                sections.push(format!("[[{key}]]\n{}", lines(rule, &text).concat()));
            }
        }
        sections.join("\n")
    }
}

fn inline(value: &impl Serialize) -> String {
    let mut text = String::new();
    value.serialize(toml::ser::ValueSerializer::new(&mut text)).expect("TOML can hold any spec");
    text
}

/// Returns a table's keys and values in the order in which they are written.
fn entries<'a, 't>(table: &'a Spanned<DeValue<'t>>) -> Vec<(&'a str, &'a Spanned<DeValue<'t>>)> {
    let entries = table.get_ref().as_table().into_iter().flatten();
    let mut entries: Vec<_> = entries.map(|(key, value)| (&**key.get_ref(), value)).collect();
    entries.sort_by_key(|(_, value)| value.span().start);
    entries
}

fn lines(table: &Spanned<DeValue<'_>>, text: &str) -> Vec<String> {
    let line = |(key, value): (&str, &Spanned<DeValue<'_>>)| {
        let mut cuts = vec![value.span().start];
        add_line_starts(value, &mut cuts);
        cuts.push(value.span().end);
        let parts: Vec<_> = cuts.windows(2).map(|ends| text[ends[0]..ends[1]].trim_end()).collect();
        format!("{key} = {}\n", parts.join("\n  "))
    };
    entries(table).into_iter().map(line).collect()
}

/// Finds where the long lists in a value go on to a new line.
fn add_line_starts(value: &Spanned<DeValue<'_>>, cuts: &mut Vec<usize>) {
    for (_, inner) in entries(value) {
        add_line_starts(inner, cuts);
    }
    for (index, item) in value.get_ref().as_array().into_iter().flatten().enumerate() {
        if index > 0 && index % VALUES_PER_LINE == 0 {
            cuts.push(item.span().start);
        }
        add_line_starts(item, cuts);
    }
}

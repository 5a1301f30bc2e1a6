//! How what a log says is written into a ruleset's text.

use ampgate::ruleset::{MAX_NAME_CHARS, Priority};

/// A logged name as far as a ruleset allows it.
pub(crate) fn allowed_name(name: &str) -> String {
    name.trim().chars().map(|c| if c.is_control() { '_' } else { c }).take(MAX_NAME_CHARS).collect()
}

/// As a TOML string.
pub(crate) fn quoted(text: &str) -> String {
    toml_edit::Value::from(text).to_string()
}

/// The value of the key `priority`.
pub(crate) fn priority(priority: Priority) -> String {
    match priority {
        Priority::Slg { tier, share } => format!("{{ tier = {tier}, share = {share:?} }}"),
        level => format!("\"{level}\""),
    }
}

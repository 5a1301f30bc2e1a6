//! A limit that may differ from state to state.

use std::collections::BTreeMap;
use std::fmt;

use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};

use super::StateId;
use super::names::Names;
use crate::file::{ConfigError, PlainOr, Span, Spanned};

/// The key of a limit table that stands for every state not named.
pub(super) const OTHER_STATES: &str = "default";

/// How many may be counted at once. `None` is unlimited, and zero admits nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Limit {
    /// The limit in the states that are not listed.
    pub default: Option<u32>,
    /// The states that have a limit of their own.
    pub by_state: Vec<(StateId, Option<u32>)>,
    /// Where it is written.
    pub span: Option<Span>,
}

impl Limit {
    /// The limit in one state.
    pub fn in_state(&self, state: StateId) -> Option<u32> {
        self.by_state.iter().find(|own| own.0 == state).map_or(self.default, |own| own.1)
    }
}

pub(super) type LimitFile = Spanned<PlainOr<Count, BTreeMap<Spanned<String>, Count>>>;

pub(super) fn compile(written: &LimitFile, names: &Names) -> Result<Limit, ConfigError> {
    let mut limit = Limit { span: Some(written.span()), ..Limit::default() };
    let table = match &written.value {
        PlainOr::Plain(count) => return Ok(Limit { default: count.0, ..limit }),
        PlainOr::Table(table) if table.is_empty() => {
            return Err(written.error("`limit` is an empty table"));
        }
        PlainOr::Table(table) => table,
    };
    let mut seen = Vec::new();
    for (key, count) in table {
        let is_default = key.trim().eq_ignore_ascii_case(OTHER_STATES);
        let state = (!is_default).then(|| names.states.resolve(key)).transpose()?;
        if seen.contains(&state) {
            return Err(key.error(format!("`limit` gives `{}` twice", key.value)));
        }
        seen.push(state);
        match state {
            Some(state) => limit.by_state.push((state, count.0)),
            None => limit.default = count.0,
        }
    }
    Ok(limit)
}

/// A whole number, or the word for none: `"off"` if `OFF`, and otherwise `"unlimited"`.
#[derive(Debug, Clone, Copy)]
pub(super) struct Count<const OFF: bool = false>(pub(super) Option<u32>);

impl<const OFF: bool> Count<OFF> {
    const NONE: &str = if OFF { "off" } else { "unlimited" };
}

impl<const OFF: bool> Visitor<'_> for Count<OFF> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a whole number from 0 to a billion or \"{}\"", Self::NONE)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self, E> {
        match number {
            0..=1_000_000_000 => Ok(Self(Some(number as u32))),
            _ => Err(E::invalid_value(Unexpected::Signed(number), &self)),
        }
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Self, E> {
        match text.trim().parse() {
            Ok(number) => self.visit_i64(number),
            Err(_) if text.trim().eq_ignore_ascii_case(Self::NONE) => Ok(Self(None)),
            Err(_) => Err(E::invalid_value(Unexpected::Str(text), &self)),
        }
    }
}

impl<'de, const OFF: bool> Deserialize<'de> for Count<OFF> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self(None))
    }
}

#[cfg(feature = "schema")]
crate::file::inline_schema!([const OFF: bool] Count<OFF>, |_| {
    schemars::json_schema!({ "anyOf": [{ "type": "integer", "minimum": 0 }, { "const": Self::NONE }] })
});

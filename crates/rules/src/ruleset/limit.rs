//! A limit that may differ from state to state.

use std::collections::BTreeMap;

use ampgate_classify::fold;

use super::id::StateId;
use super::names::Names;
use crate::file::{ConfigError, Step, Under};

/// The key of a `limit` table that stands for every state that the table does not name.
pub const OTHER_STATES: &str = "default";
const MAX_LIMIT: u32 = 1_000_000_000;

/// How many may be counted at once. `None` is unlimited, and zero admits nothing.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Limit {
    /// The limit in the states that are not listed.
    pub default: Option<u32>,
    /// The states that have a limit of their own.
    pub by_state: Vec<(StateId, Option<u32>)>,
}

impl Limit {
    /// Returns the limit in one state.
    pub fn in_state(&self, state: StateId) -> Option<u32> {
        self.by_state.iter().find(|own| own.0 == state).map_or(self.default, |own| own.1)
    }
}

/// A limit as it is written. A number converts into the same limit for every state.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct LimitSpec {
    /// The limit in the states that are not listed. `None` is unlimited.
    pub default: Option<u32>,
    /// The names of the states that have a limit of their own.
    pub by_state: BTreeMap<String, Option<u32>>,
}

impl From<u32> for LimitSpec {
    fn from(limit: u32) -> Self {
        Self { default: Some(limit), by_state: BTreeMap::new() }
    }
}

impl LimitSpec {
    /// Returns the limit in a state, or the default limit if `state` is `None`.
    pub fn get(&self, state: Option<&str>) -> Option<u32> {
        state.and_then(|state| self.key_of(state)).map_or(self.default, |key| self.by_state[key])
    }

    /// Sets the limit in a state, or the default limit if `state` is `None` or `default`.
    pub fn set(&mut self, state: Option<&str>, limit: Option<u32>) {
        match state.filter(|state| !is_other_states(state)) {
            Some(state) => {
                let key = self.key_of(state).unwrap_or(state).to_owned();
                self.by_state.insert(key, limit);
            }
            None => self.default = limit,
        }
    }

    fn key_of(&self, state: &str) -> Option<&str> {
        self.by_state.keys().map(String::as_str).find(|key| fold(key) == fold(state))
    }

    pub(super) fn compile(&self, names: &Names) -> Result<Limit, ConfigError> {
        if self.by_state.values().chain([&self.default]).any(|&limit| limit > Some(MAX_LIMIT)) {
            return Err(ConfigError::over_limit("limit", "a billion"));
        }
        let mut by_state: Vec<(StateId, _)> = Vec::new();
        for (name, &limit) in &self.by_state {
            let twice = || Err(ConfigError::new(format!("`limit` gives `{name}` twice")));
            let state = match names.states.resolve(name) {
                Ok(state) if by_state.iter().any(|earlier| earlier.0 == state) => twice(),
                Err(_) if is_other_states(name) => twice(),
                state => state,
            };
            by_state.push((state.under(Step::Name(name.clone())).under("limit")?, limit));
        }
        Ok(Limit { default: self.default, by_state })
    }
}

pub(super) fn is_other_states(name: &str) -> bool {
    name.trim().eq_ignore_ascii_case(OTHER_STATES)
}

#[cfg(feature = "serde")]
pub(super) mod written {
    use std::collections::BTreeMap;
    use std::fmt;

    use serde::de::{self, Deserialize, Deserializer, Unexpected, Visitor};
    use serde::{Serialize, Serializer};

    use super::{LimitSpec, MAX_LIMIT, OTHER_STATES, is_other_states};
    use crate::form::{Form, NonEmpty, PlainOr, form};

    pub(crate) type LimitForm = PlainOr<Count, NonEmpty<BTreeMap<String, Count>>>;

    form!([] LimitForm => LimitSpec,
    |LimitSpec { default, mut by_state }| {
        if by_state.is_empty() {
            return Self::Plain(Count(default));
        }
        if default.is_some() {
            by_state.insert(OTHER_STATES.into(), default);
        }
        Self::Table(Form::write(by_state))
    },
    |form| match form {
        Self::Plain(Count(default)) => LimitSpec { default, by_state: BTreeMap::new() },
        Self::Table(table) => {
            let mut by_state = table.read();
            let key = by_state.keys().find(|key| is_other_states(key)).cloned();
            LimitSpec { default: key.and_then(|key| by_state.remove(&key)?), by_state }
        }
    });

    /// A whole number, or the word for none, which is `"off"` if `OFF` and else `"unlimited"`.
    #[derive(PartialEq)]
    pub(crate) struct Count<const OFF: bool = false>(Option<u32>);

    form!([const OFF: bool] Count<OFF> => Option<u32>, Self, |count| count.0);

    impl<const OFF: bool> Count<OFF> {
        const NONE: &str = if OFF { "off" } else { "unlimited" };
    }

    impl<const OFF: bool> Visitor<'_> for Count<OFF> {
        type Value = Self;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            write!(f, "a whole number from 0 to a billion or \"{}\"", Self::NONE)
        }

        fn visit_i64<E: de::Error>(self, number: i64) -> Result<Self, E> {
            match u32::try_from(number) {
                Ok(count @ ..=MAX_LIMIT) => Ok(Self(Some(count))),
                _ => Err(E::invalid_value(Unexpected::Signed(number), &self)),
            }
        }

        fn visit_u64<E: de::Error>(self, number: u64) -> Result<Self, E> {
            self.visit_i64(number.try_into().unwrap_or(i64::MAX))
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

    impl<const OFF: bool> Serialize for Count<OFF> {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match self.0 {
                Some(count) => serializer.serialize_u32(count),
                None => serializer.serialize_str(Self::NONE),
            }
        }
    }

    crate::file::shape::inline_schema!([const OFF: bool] Count<OFF>, |_| schemars::json_schema!({
        "anyOf": [{ "type": "integer", "minimum": 0 }, { "const": Self::NONE }]
    }));
}

//! Values that remember their position.

use std::fmt;
use std::marker::PhantomData;
use std::ops::Deref;
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::shape::visit_plain;
use super::{ConfigError, Span};

/// A value and its place in the file.
#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spanned<T> {
    /// The value.
    pub value: T,
    start: usize,
    end: usize,
}

impl<T> Spanned<T> {
    /// A value at a place.
    pub fn new(value: T, span: Span) -> Self {
        Self { value, start: span.start, end: span.end }
    }

    /// Its place.
    pub fn span(&self) -> Span {
        self.start..self.end
    }

    /// A mistake that points at it.
    pub fn error(&self, message: impl Into<String>) -> ConfigError {
        ConfigError::new(message).at(self.span())
    }
}

impl Spanned<String> {
    /// The text as a `T`, or a mistake at its place.
    pub fn parsed<T: FromStr<Err: Into<ConfigError>>>(&self) -> Result<T, ConfigError> {
        self.parse().map_err(|error: T::Err| error.into().at(self.span()))
    }
}

impl<T> Deref for Spanned<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Spanned<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::<T>::deserialize(deserializer)?;
        let span = spanned.span();
        Ok(Self::new(spanned.into_inner(), span))
    }
}

/// A list, for which a single value may stand: `"ann"` or `["ann", "bob"]`, a table or a list of them.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OneOrMany<T>(pub Vec<Spanned<T>>);

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Deref for OneOrMany<T> {
    type Target = [Spanned<T>];

    fn deref(&self) -> &[Spanned<T>] {
        &self.0
    }
}

enum Items<T> {
    One(T),
    Many(Vec<Spanned<T>>),
}

struct ItemsVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for ItemsVisitor<T> {
    type Value = Items<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value or a list")
    }

    visit_plain!(Items::One);

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Items<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Items::One)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<Items<T>, A::Error> {
        Vec::deserialize(SeqAccessDeserializer::new(list)).map(Items::Many)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Items<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(ItemsVisitor(PhantomData))
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, start, end } = Spanned::deserialize(deserializer)?;
        Ok(Self(match value {
            Items::One(value) => vec![Spanned { value, start, end }],
            Items::Many(values) => values,
        }))
    }
}

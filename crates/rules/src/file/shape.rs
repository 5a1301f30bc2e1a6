//! Values that may be written in more than one shape, and values that remember their place.
//!
//! These choose by the shape that they meet. serde's `untagged` tries each in turn, which loses
//! both the place and the reason of a mistake.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, Range};
use std::str::FromStr;

use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserialize, Deserializer, IntoDeserializer, MapAccess, SeqAccess, Visitor};

use super::ConfigError;

/// A place in a file's text, in bytes.
pub type Span = Range<usize>;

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

/// Forwards each kind of plain value to the `Deserialize` of what `$wrap` holds.
macro_rules! visit_plain {
    ($wrap:expr) => {
        visit_plain!($wrap; visit_str: &str, visit_i64: i64, visit_u64: u64, visit_f64: f64, visit_bool: bool);
    };
    ($wrap:expr; $($visit:ident: $plain:ty),*) => {$(
        fn $visit<E: de::Error>(self, value: $plain) -> Result<Self::Value, E> {
            Deserialize::deserialize(value.into_deserializer()).map($wrap)
        }
    )*};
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

/// Text or a number, or else a table: `"low"` or `{ tier = 1, share = 20 }`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlainOr<P, T> {
    /// It was text, a number or a boolean.
    Plain(P),
    /// It was a table.
    Table(T),
}

struct PlainOrVisitor<P, T>(PhantomData<(P, T)>);

impl<'de, P: Deserialize<'de>, T: Deserialize<'de>> Visitor<'de> for PlainOrVisitor<P, T> {
    type Value = PlainOr<P, T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a single value or a table")
    }

    visit_plain!(PlainOr::Plain);

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Self::Value, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(PlainOr::Table)
    }
}

impl<'de, P: Deserialize<'de>, T: Deserialize<'de>> Deserialize<'de> for PlainOr<P, T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(PlainOrVisitor(PhantomData))
    }
}

/// A struct that must be written as a table. A derived one would also take a list, field by field.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Table<T>(pub T);

impl<T> Deref for Table<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.0
    }
}

struct TableVisitor<T>(PhantomData<T>);

impl<'de, T: Deserialize<'de>> Visitor<'de> for TableVisitor<T> {
    type Value = Table<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a table")
    }

    fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<Table<T>, A::Error> {
        T::deserialize(MapAccessDeserializer::new(map)).map(Table)
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Table<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(TableVisitor(PhantomData))
    }
}

//! The JSON Schema of each value type.

use schemars::{JsonSchema, json_schema};

use super::{AnyCase, OneOrMany, OneOrMore, PlainOr, Size, Spanned, Table, TimeSpan, Word};

/// Implements `JsonSchema` for a type whose schema is written in place wherever it is used.
macro_rules! inline_schema {
    ([$($bounds:tt)*] $type:ty, |$generator:pat_param| $schema:expr) => {
        impl<$($bounds)*> schemars::JsonSchema for $type {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> std::borrow::Cow<'static, str> {
                std::any::type_name::<Self>().into()
            }

            fn json_schema($generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
                $schema
            }
        }
    };
}
pub(crate) use inline_schema;

inline_schema!([T: JsonSchema] Spanned<T>, |generator| generator.subschema_for::<T>());
inline_schema!([T: JsonSchema] Table<T>, |generator| generator.subschema_for::<T>());
inline_schema!([T: JsonSchema] OneOrMany<T>, |g| g.subschema_for::<OneOrMore<T>>());
inline_schema!([T: JsonSchema] OneOrMore<T>, |generator| {
    let one = generator.subschema_for::<T>();
    json_schema!({ "anyOf": [one, { "type": "array", "items": one }] })
});
inline_schema!([P: JsonSchema, T: JsonSchema] PlainOr<P, T>, |generator| {
    json_schema!({ "anyOf": [generator.subschema_for::<P>(), generator.subschema_for::<T>()] })
});
inline_schema!([T: Word] AnyCase<T>, |_| {
    let words: Vec<_> = T::WORDS.iter().map(|pair| pair.0).collect();
    json_schema!({ "type": "string", "enum": words })
});
inline_schema!([] TimeSpan, |_| json_schema!({ "type": "string", "examples": ["90s", "1h30m"] }));
inline_schema!([] Size, |_| json_schema!({ "type": ["string", "integer"], "examples": ["200MB"] }));
